//! The tools' arguments. Their schemas are derived from these types, so a field's comment is what a parent reads.

use std::path::PathBuf;

use rmcp::model::JsonObject;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value;
use utoipa::ToSchema;

use crate::router::Grouping;
use crate::task::{Access, Error, Interval, Result, State};

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct SubagentParams {
    pub prompt: String,
    pub description: Option<String>,
    #[schema(value_type = Option<String>)]
    pub cwd: Option<PathBuf>,
    pub model: Option<String>,
    pub effort: Option<String>,
    pub role: Option<String>,
    pub access: Option<Access>,
    pub check: Option<String>,
    /// A git ref
    pub diff: Option<String>,
    #[serde(default)]
    pub run_in_background: bool,
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct WaitParams {
    pub task_ids: Vec<String>,
    /// Return when the first has ended
    #[serde(default)]
    pub any: bool,
    /// At most this long, such as 0s
    pub timeout: Option<Interval>,
    /// Also wait for events after this. Start at 0
    pub cursor: Option<i64>,
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct ReadParams {
    pub task_id: String,
    #[serde(default)]
    pub part: ReadablePart,
    /// The last page's next_offset
    #[serde(default)]
    pub offset: usize,
    #[serde(default)]
    #[schema(value_type = Vec<String>)]
    pub paths: Vec<PathBuf>,
}

#[derive(Clone, Copy, Default, PartialEq, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum ReadablePart {
    #[default]
    Answer,
    Diff,
    Patch,
    Events,
    History,
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct SendParams {
    pub task_id: String,
    pub message: String,
    pub request_id: Option<String>,
    #[serde(default)]
    pub interrupt: bool,
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct BranchParams {
    pub task_id: String,
    #[serde(default)]
    pub force: bool,
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct TaskParams {
    pub task_id: String,
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct ListParams {
    /// Such as running or failed
    #[schema(value_type = Option<String>)]
    pub state: Option<State>,
    pub provider: Option<String>,
    pub search: Option<String>,
    /// A task id, for older ones
    pub before: Option<String>,
    pub limit: Option<u32>,
    /// A directory: list provider's own threads there instead
    #[schema(value_type = Option<String>)]
    pub threads_in: Option<PathBuf>,
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct StatusParams {
    /// Also show its login, models and dry run
    pub provider: Option<String>,
    #[schema(value_type = Option<String>)]
    pub cwd: Option<PathBuf>,
    /// Such as 7d or 2026-03-01. Default: today
    pub since: Option<String>,
    pub until: Option<String>,
    #[serde(default)]
    pub by: Grouping,
}

/// Models send null or "" for an option that they mean to leave out.
pub fn parse<T: DeserializeOwned>(mut arguments: JsonObject) -> Result<T> {
    arguments.retain(|name, value| !value.is_null() && (name == "prompt" || value != ""));
    serde_path_to_error::deserialize(Value::Object(arguments))
        .map_err(|cause| Error::invalid(format!("bad arguments: {cause}"), "Follow the tool's schema."))
}
