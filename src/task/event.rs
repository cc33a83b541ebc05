//! What a task's transcript is made of.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use strum::{Display, EnumString, IntoStaticStr};
use utoipa::ToSchema;

use super::ToolKind;

/// One entry of a task's transcript.
#[derive(Clone, Debug, Serialize, ToSchema)]
pub struct Event {
    /// Rises across all tasks, so one cursor serves several.
    pub cursor: i64,
    pub task_id: String,
    #[schema(value_type = String, format = DateTime)]
    pub at: Timestamp,
    pub kind: EventKind,
    /// Ties a tool's output and end to its start.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub call: Option<String>,
    /// Of a `tool` or `denied` event.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tool_kind: Option<ToolKind>,
    pub text: String,
}

#[derive(
    Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, Display, EnumString, IntoStaticStr, ToSchema,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum EventKind {
    State,
    /// What the agent was asked. Only in a conversation's history.
    Prompt,
    Text,
    Reasoning,
    Tool,
    ToolOutput,
    /// The text is `completed` or `failed`.
    ToolEnd,
    Denied,
    /// A request went to a person.
    Asked,
    Replied,
    /// A message for the agent.
    Sent,
    /// A model request failed, and the agent sends it again.
    Retry,
    Notice,
    /// The agent's stderr, and whatever on its stdout was not protocol.
    Log,
}

impl EventKind {
    /// Whether consecutive events are pieces of one text.
    pub fn is_stream(self) -> bool {
        matches!(self, Self::Text | Self::Reasoning | Self::ToolOutput | Self::Log)
    }
}
