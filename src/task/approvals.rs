//! What passes between a running agent and the people who attend to it.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use strum::{Display, EnumString};
use utoipa::ToSchema;

use super::{ToolKind, text};

/// What becomes of a request that the task's access does not settle.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, Display, EnumString, ToSchema)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Approvals {
    Reject,
    Ask,
}

/// A request of an agent that waits for its reply. The texts are the agent's.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Pending {
    /// Random, so that a reply cannot fit any other request.
    pub request_id: String,
    pub kind: RequestKind,
    /// The `call` of the events that tell of its tool call.
    pub call: String,
    pub tool: String,
    pub tool_kind: ToolKind,
    /// The call's arguments, or the question.
    pub detail: String,
    /// Suggested answers to a question.
    pub options: Vec<String>,
    /// When silence becomes a rejection.
    #[schema(value_type = String, format = DateTime)]
    pub expires_at: Timestamp,
}

impl Pending {
    /// Shortens the detail, and says so.
    pub fn bound(&mut self, most_bytes: usize) {
        if self.detail.len() > most_bytes {
            self.detail = format!("{}\n[The rest is too long to show.]", text::cut(&self.detail, most_bytes));
        }
    }

    /// For a person. The agent's lines are indented, so that none passes for errand's.
    pub fn describe(&self, provider: &str) -> String {
        let options = self.options.iter().map(|option| format!("- {option}"));
        let lines = self.detail.lines().map(String::from).chain(options);
        let heading = match self.kind {
            RequestKind::Permission => format!("{provider} asks to use {}:", self.tool),
            RequestKind::Question => format!("{provider} asks:"),
        };
        lines.fold(heading, |text, line| format!("{text}\n    {line}"))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, Display, ToSchema)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum RequestKind {
    Permission,
    Question,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Reply {
    Approve,
    Deny,
    Answer(String),
}

/// A message for a running task.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct SteerMessage {
    pub message: String,
    /// Stops what the agent is doing first. The conversation goes on.
    #[serde(default)]
    pub interrupt: bool,
    /// Makes the message the answer to this question.
    pub request_id: Option<String>,
}
