//! The params that errand puts together in steps. The rest are written out where they are sent.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

/// Of `thread/start`.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct CodexStartParams<'a> {
    #[serde(flatten)]
    pub terms: CodexThreadTerms<'a>,
    pub ephemeral: bool,
    pub experimental_raw_events: bool,
    pub dynamic_tools: Vec<Value>,
    pub environments: Vec<CodexEnvironment>,
}

/// A place where a thread's tools run.
#[derive(Deserialize, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct CodexEnvironment {
    pub environment_id: String,
    pub cwd: PathBuf,
}

#[derive(Serialize)]
#[serde(tag = "type", rename_all = "camelCase", rename_all_fields = "camelCase")]
pub enum CodexSandboxPolicy {
    /// Codex leaves it to another to confine its tools.
    ExternalSandbox { network_access: CodexNetworkAccess },
}

/// What the model is told of the network.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub enum CodexNetworkAccess {
    Restricted,
    Enabled,
}

/// Of `thread/resume` and `thread/fork`.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct CodexReopenParams<'a> {
    #[serde(flatten)]
    pub terms: CodexThreadTerms<'a>,
    pub thread_id: &'a str,
    pub exclude_turns: bool,
    pub model: Option<&'a str>,
    pub model_provider: &'a str,
    /// Where a fork ends, if not with the thread.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub last_turn_id: Option<&'a str>,
}

/// What a thread is told however it is opened.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct CodexThreadTerms<'a> {
    pub cwd: &'a Path,
    pub sandbox: &'a str,
    pub approval_policy: &'a str,
    pub approvals_reviewer: &'a str,
    pub config: CodexThreadConfig<'a>,
}

/// The keys of config.toml that errand sets for one thread.
#[derive(Serialize)]
pub struct CodexThreadConfig<'a> {
    pub mcp_servers: Map<String, Value>,
    #[serde(rename = "skills.config")]
    pub skills: Vec<Value>,
    pub shell_environment_policy: Value,
    #[serde(rename = "features.shell_tool", skip_serializing_if = "Option::is_none")]
    pub shell_tool: Option<bool>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub model_catalog_json: Option<&'a Path>,
}

/// Of a method that lists in pages.
#[derive(Serialize)]
pub struct CodexPageParams<'a> {
    #[serde(flatten)]
    pub query: &'a Value,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cursor: Option<String>,
}

/// A part of what the user says, in `turn/start` and `turn/steer`.
#[derive(Serialize)]
#[serde(tag = "type", rename_all = "camelCase")]
pub enum CodexInput<'a> {
    Text {
        text: &'a str,
    },
    /// As a `data:` URL.
    Image {
        url: String,
    },
}
