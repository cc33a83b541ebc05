//! What an adapter asks during a turn.

use serde::Deserialize;
use serde_json::Value;
use tokio::sync::oneshot;

use super::{Link, Message, Update};
use crate::task::{Reply, ToolCall};

pub enum Ask {
    /// The task's access may settle it. With the call's arguments.
    Permission(ToolCall, Value),
    /// The agent has already allowed itself all that its access does, so only a person can allow this.
    Exception(ToolCall, Value),
    Question(ToolCall, AgentQuestion),
}

/// A question in the form that Claude Code and Codex share.
#[serde_with::serde_as]
#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct AgentQuestion {
    pub question: String,
    #[serde(default)]
    #[serde_as(as = "serde_with::DefaultOnNull")]
    pub options: Vec<SuggestedAnswer>,
    #[serde(default)]
    #[serde_as(as = "serde_with::DefaultOnNull")]
    pub multi_select: bool,
}

#[derive(Deserialize)]
pub struct SuggestedAnswer {
    pub label: String,
    pub description: Option<String>,
}

impl Link {
    /// A refusal is recorded for the result.
    pub async fn permits(&self, ask: Ask) -> bool {
        self.ask(ask).await == Reply::Approve
    }

    /// Puts a list of [`AgentQuestion`]s one by one. Returns each with its answer, up to the first that gets none.
    pub(super) async fn answers<'a>(&self, call: &ToolCall, questions: &'a Value) -> Vec<(&'a Value, String)> {
        let mut answers = Vec::new();
        for question in questions.as_array().into_iter().flatten() {
            let asked = match AgentQuestion::deserialize(question) {
                Ok(asked) => asked,
                Err(cause) => {
                    self.report(Update::Log(format!("cannot read the agent's question: {cause}\n")));
                    break;
                }
            };
            match self.ask(Ask::Question(call.clone(), asked)).await {
                Reply::Answer(answer) => answers.push((question, answer)),
                Reply::Approve | Reply::Deny => break,
            }
        }
        answers
    }

    async fn ask(&self, ask: Ask) -> Reply {
        let (sender, reply) = oneshot::channel();
        self.send(Message::Ask(ask, sender));
        reply.await.unwrap_or(Reply::Deny)
    }
}
