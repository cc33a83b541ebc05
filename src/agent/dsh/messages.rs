//! What errand's plugins say both headless and in a running DSH, with only the fields that errand uses.

use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::agent::failure;
use crate::policy::Model;
use crate::task::Result;

/// Moves the texts out of `message`, so that a large one is not copied. `subject` names it in the error.
pub fn decode<T: DeserializeOwned>(subject: &str, message: Value) -> Result<T> {
    serde_json::from_value(message).map_err(|cause| failure::unreadable("DSH", subject, &cause.to_string()))
}

#[derive(Deserialize)]
#[serde(tag = "type", rename_all = "snake_case", rename_all_fields = "camelCase")]
pub enum DshEvent {
    /// More of the answer.
    Text { text: String },
    /// More of the model's thinking.
    Reasoning { text: String },
    /// The model calls a tool. Its arguments are JSON, cut if they are long.
    ToolCall { call_id: String, name: String, arguments: String },
    /// The plugin refused a call. Its result follows.
    Denied { call_id: String, name: String },
    /// A call has ended.
    ToolResult { call_id: String, is_error: bool, output: String },
    /// A model request failed, and DSH will send it again.
    Retrying { cause: String },
    /// What one model request cost.
    Usage(DshUsage),
    /// One model request whose cost is unknown.
    UnreportedUsage,
    /// Only in a stored thread: what the user asked.
    Prompt { text: String },
    /// Only headless: DSH has started, and waits for a task.
    Ready(DshReadiness),
    /// Only headless: the model calls errand's shell tool, and waits for the result.
    ShellCall { id: u64, arguments: Value },
    /// Only headless: the plugin is about to check a file tool's path, and waits until commands cannot change it.
    FileCall { id: u64, call_id: String },
    /// Only headless: the turn is over, or DSH could not start.
    End(DshTaskStatus),
    #[serde(other)]
    Other,
}

/// The tag of a [`DshEvent`], which can be read where the rest cannot.
#[derive(Deserialize)]
pub struct DshEventTag {
    #[serde(rename = "type")]
    pub kind: String,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct DshUsage {
    /// A task's total names none.
    pub model: Option<String>,
    /// Without the cached ones.
    pub input_tokens: i64,
    pub cache_read_tokens: i64,
    pub cache_write_tokens: i64,
    pub output_tokens: i64,
}

#[derive(Deserialize)]
pub struct DshReadiness {
    pub version: String,
    /// `None` for a model provider that names no key.
    pub key: Option<DshKey>,
    #[serde(flatten)]
    pub catalog: DshCatalog,
}

#[derive(Deserialize)]
pub struct DshKey {
    /// The variable's name.
    pub name: String,
    pub configured: bool,
    /// `file` for DSH's own credentials file.
    pub source: Option<String>,
}

/// The host's models. A plain v1 adapter names none.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct DshCatalog {
    default_model: Option<String>,
    #[serde(default)]
    models: Vec<DshModel>,
}

#[derive(Deserialize)]
struct DshModel {
    id: String,
    name: String,
}

impl DshCatalog {
    pub fn offered(&self) -> Vec<Model> {
        let model = |model: &DshModel| Model {
            id: model.id.clone(),
            description: model.name.clone(),
            is_default: self.default_model.as_ref() == Some(&model.id),
            ..Model::default()
        };
        self.models.iter().map(model).collect()
    }

    /// The model that will answer. It is empty if neither the task nor the host names one.
    pub fn model_for(&self, chosen: Option<&str>) -> String {
        chosen.or(self.default_model.as_deref()).unwrap_or_default().into()
    }
}

#[derive(Deserialize)]
pub struct DshTaskStatus {
    pub state: DshTaskState,
    pub error: Option<DshErrorReport>,
    /// The total so far, where it was asked for.
    pub usage: Option<DshUsage>,
}

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum DshTaskState {
    Running,
    /// From a cancel or the deadline until the agent and its tools have stopped.
    Cancelling,
    Completed,
    Cancelled,
    /// At the bridge's own deadline.
    TimedOut,
    /// Also any state that errand does not know.
    #[serde(other)]
    Failed,
}

/// Why a task failed, or a call was refused.
#[derive(Deserialize)]
pub struct DshErrorReport {
    pub code: String,
    pub message: String,
}
