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
    /// What each of `options` means, in their order. Empty for one that the agent did not describe.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub option_descriptions: Vec<String>,
    /// The answer may name several options, with commas between them.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub multi_select: bool,
    /// When silence becomes a rejection.
    #[schema(value_type = String, format = DateTime)]
    pub expires_at: Timestamp,
}

impl Pending {
    /// Shortens the detail and the descriptions, and says so.
    pub fn bound(&mut self, most_bytes: usize) {
        if self.detail.len() > most_bytes {
            self.detail = format!("{}\n[The rest is too long to show.]", text::cut(&self.detail, most_bytes));
        }
        let share = most_bytes / self.option_descriptions.len().max(1);
        for description in self.option_descriptions.iter_mut().filter(|description| description.len() > share) {
            *description = format!("{}…", text::cut(description, share));
        }
    }

    /// For a person. The agent's lines are indented, so that none passes for errand's.
    pub fn describe(&self, provider: &str) -> String {
        let mut said = self.detail.trim_end_matches('\n').to_owned();
        for (at, option) in self.options.iter().enumerate() {
            said += &format!("\n- {option}");
            if let Some(description) = self.option_descriptions.get(at).filter(|text| !text.is_empty()) {
                said += &format!(": {}", description.replace('\n', "\n  "));
            }
        }
        let heading = match self.kind {
            RequestKind::Permission => format!("{provider} asks to use {}:", self.tool),
            RequestKind::Question => format!("{provider} asks:"),
        };
        let described = said.lines().fold(heading, |text, line| format!("{text}\n    {line}"));
        if self.multi_select { described + "\nSeveral may be chosen, with commas between them." } else { described }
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

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_question_is_described_with_what_its_options_mean() {
        let mut question: Pending = serde_json::from_value(json!({
            "request_id": "r", "kind": "question", "call": "c", "tool": "ask", "tool_kind": "other",
            "detail": "Which?", "options": ["A", "B", "C"], "expires_at": "2030-01-01T00:00:00Z",
            "option_descriptions": ["One\nTwo", "", "x".repeat(100)], "multi_select": true,
        }))
        .unwrap();
        question.bound(30);

        let lines = ["p asks:", "Which?", "- A: One", "  Two", "- B", "- C: xxxxxxxxxx…"].join("\n    ");
        assert_eq!(question.describe("p"), lines + "\nSeveral may be chosen, with commas between them.");
    }
}
