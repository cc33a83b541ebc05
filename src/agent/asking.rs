//! What an adapter asks during a turn.

use serde::Deserialize;
use serde_json::Value;
use tokio::sync::oneshot;

use super::{Link, Message};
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

    /// `None` if nobody answers.
    pub(super) async fn answer_to(&self, call: &ToolCall, question: AgentQuestion) -> Option<String> {
        match self.ask(Ask::Question(call.clone(), question)).await {
            Reply::Answer(answer) => Some(answer),
            Reply::Approve | Reply::Deny => None,
        }
    }

    async fn ask(&self, ask: Ask) -> Reply {
        let (sender, reply) = oneshot::channel();
        self.send(Message::Ask(ask, sender));
        reply.await.unwrap_or(Reply::Deny)
    }
}
