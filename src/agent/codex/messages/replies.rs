//! The results of errand's requests.

use std::collections::BTreeMap;
use std::path::PathBuf;

use serde::de::IgnoredAny;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::CodexItem;

/// Of `initialize`.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct CodexServerInfo {
    /// Reads `errand/0.177.4 (Debian …`.
    pub user_agent: String,
    /// A Codex that is too old to send it must be refused for its version.
    pub codex_home: Option<PathBuf>,
}

/// Of `getAuthStatus`.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct CodexAuthStatus {
    /// `None` while logged out.
    pub auth_method: Option<String>,
    pub requires_openai_auth: Option<bool>,
}

/// Of `config/read`.
#[derive(Deserialize)]
pub struct CodexConfigReply {
    pub config: CodexSettings,
    pub origins: CodexSettingOrigins,
}

/// The user's config.toml with errand's flags over it, as Codex has read them. Any key may be unset.
#[derive(Deserialize)]
pub struct CodexSettings {
    pub model: Option<String>,
    model_provider: Option<String>,
    model_providers: Option<BTreeMap<String, CodexGateway>>,
    pub mcp_servers: Option<BTreeMap<String, IgnoredAny>>,
    /// The name of one of `permissions`.
    #[serde(default)]
    pub default_permissions: Value,
    /// The user's profiles, whose keys are names and paths.
    #[serde(default)]
    pub permissions: Value,
}

impl CodexSettings {
    pub const OPENAI: &str = "openai";

    pub fn model_provider(&self) -> &str {
        self.model_provider.as_deref().unwrap_or(Self::OPENAI)
    }

    /// The model provider that the user defined and chose, if any.
    pub fn gateway(&self) -> Option<&CodexGateway> {
        self.model_providers.as_ref()?.get(self.model_provider.as_ref()?)
    }
}

/// A model provider that the user defined.
#[derive(Deserialize)]
pub struct CodexGateway {
    /// The variable that holds its key.
    pub env_key: Option<String>,
    pub experimental_bearer_token: Option<IgnoredAny>,
}

/// Where each setting that is set comes from.
#[derive(Deserialize)]
pub struct CodexSettingOrigins {
    pub model: Option<CodexSettingOrigin>,
}

#[derive(Deserialize)]
pub struct CodexSettingOrigin {
    pub name: CodexConfigLayer,
}

#[derive(Deserialize, PartialEq)]
#[serde(tag = "type", rename_all = "camelCase")]
pub enum CodexConfigLayer {
    /// The command line, which is errand's.
    SessionFlags,
    #[serde(other)]
    Other,
}

/// Of each method whose name ends in `/list`.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct CodexPage<T> {
    pub data: Vec<T>,
    pub next_cursor: Option<String>,
}

/// An entry of `skills/list`: the skills that apply in one directory.
#[derive(Deserialize)]
pub struct CodexSkillFolder {
    pub skills: Vec<CodexSkill>,
}

#[derive(Deserialize)]
pub struct CodexSkill {
    pub path: String,
}

/// An entry of `model/list`.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct CodexModel {
    pub model: String,
    pub description: String,
    pub hidden: bool,
    pub supported_reasoning_efforts: Vec<CodexEffort>,
    pub input_modalities: Option<Vec<String>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct CodexEffort {
    pub reasoning_effort: String,
}

/// An entry of `thread/list`.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct CodexListedThread {
    pub id: String,
    pub name: Option<String>,
    /// The start of its first prompt.
    pub preview: String,
    /// In seconds since the epoch.
    pub updated_at: i64,
}

/// An entry of `thread/turns/list`.
#[derive(Deserialize)]
pub struct CodexStoredTurn {
    pub items: Vec<CodexItem>,
}

/// Of `command/exec`.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct CodexCommandExit {
    pub exit_code: i64,
    pub stderr: String,
}

/// Of `thread/start`, `thread/resume` and `thread/fork`: the settings that are in force.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct CodexThreadEcho {
    pub thread: CodexId,
    pub model: String,
    pub approvals_reviewer: String,
    pub active_permission_profile: Option<CodexId>,
    /// A [`CodexSandboxPolicy`], kept whole so that a refusal can quote it.
    pub sandbox: Value,
}

#[derive(Deserialize)]
#[serde(tag = "type", rename_all = "camelCase", rename_all_fields = "camelCase")]
pub enum CodexSandboxPolicy {
    /// Commands write nowhere.
    ReadOnly { network_access: bool },
    /// Commands write to the thread's directory and to these roots.
    WorkspaceWrite { network_access: bool, exclude_slash_tmp: bool, writable_roots: Vec<PathBuf> },
    /// Codex does not confine commands.
    #[serde(other)]
    Other,
}

/// Of `turn/start`.
#[derive(Deserialize)]
pub struct CodexStartedTurn {
    pub turn: CodexId,
}

/// An object of which only the id matters.
#[derive(Deserialize, Serialize)]
pub struct CodexId {
    pub id: String,
}
