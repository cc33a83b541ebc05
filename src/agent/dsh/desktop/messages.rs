//! The socket's replies, with only the fields that errand uses, and the params that it puts together in steps.

use std::path::Path;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::agent::dsh::messages::{DshCatalog, DshErrorReport, DshTaskStatus};

/// Around every reply. It has a result if `ok`, and else an error.
#[derive(Deserialize)]
pub struct DshEnvelope {
    pub ok: bool,
    #[serde(default)]
    pub result: Value,
    pub error: Option<DshErrorReport>,
}

/// `ready.json`, which the adapter writes each time it is loaded.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct DshReadyFile {
    pub instance_id: String,
    #[serde(default)]
    pub extras: Vec<DshExtra>,
}

/// What an adapter can do beyond protocol v1.
#[derive(Clone, Copy, Deserialize, PartialEq)]
#[serde(rename_all = "snake_case")]
pub enum DshExtra {
    /// A session can have its own model.
    Model,
    /// A session can have its own reasoning effort.
    Effort,
    /// A session can work in a given directory.
    Directory,
    /// A session can have its own tools and sandbox mode.
    Tools,
    /// A task's events can be read as it runs.
    Streaming,
    /// A task's tokens are counted.
    Usage,
    /// A session can end with its client's connection.
    Lease,
    /// DSH's stored sessions can be listed, read and opened.
    Threads,
    #[serde(other)]
    Other,
}

/// The one field of `connection_info` that every protocol has.
#[derive(Deserialize)]
pub struct DshProtocolNumber {
    pub protocol: u64,
}

/// The result of `connection_info`.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct DshConnectionInfo {
    /// Reads `dsh-v0.2.0`.
    pub adapter: String,
    pub allowed_tools: Vec<String>,
    #[serde(default)]
    pub extras: Vec<DshExtra>,
    #[serde(flatten)]
    pub catalog: DshCatalog,
}

/// The params of `create_session`. The client leaves out those that are `None`.
#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct DshSessionParams<'a> {
    pub directory: Option<&'a Path>,
    pub repository: Option<&'a Path>,
    #[serde(rename = "ref")]
    pub revision: Option<&'a str>,
    pub tools: Option<Vec<String>>,
    pub permission_mode: Option<&'a str>,
    pub preset: Option<&'a str>,
    pub model: Option<&'a str>,
    pub effort: Option<&'a str>,
    pub thread: Option<&'a str>,
    pub fork: Option<bool>,
    pub mark: Option<u64>,
    pub lease_id: Option<String>,
}

/// The result of `create_session`.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct DshSession {
    pub session_id: String,
    /// Its thread in DSH's own history.
    pub runtime_session_id: String,
    pub cwd: String,
}

/// An entry of `list_sessions`.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct DshListedSession {
    pub session_id: String,
    pub active_task_id: Option<String>,
}

/// The result of `hold_lease`.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct DshConnectionLease {
    pub lease_id: String,
}

/// The result of `submit_task`.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct DshSubmittedTask {
    pub task_id: String,
}

/// The result of `read_events`.
#[derive(Deserialize)]
pub struct DshEventPage {
    /// Each is decoded by itself, so that an unreadable one does not take the page with it.
    pub events: Vec<Value>,
    pub cursor: u64,
    /// How many events the plugin no longer had.
    pub dropped: u64,
    pub task: DshTaskStatus,
}

/// The result of `get_result`.
#[derive(Deserialize)]
pub struct DshTaskResult {
    pub output: String,
    pub truncated: bool,
    #[serde(flatten)]
    pub task: DshTaskStatus,
}

/// An entry of `list_threads`.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct DshListedThread {
    pub thread: String,
    pub title: String,
    /// In ISO 8601.
    pub updated_at: String,
}
