//! What an adapter asks during a turn, and the messages that reach it.

use serde::Deserialize;
use serde_json::Value;
use tokio::sync::{oneshot, watch};

use super::{Link, Message, Update};
use crate::task::{Reply, ToolCall};

pub enum Ask {
    /// The task's access may settle it. With the call's arguments.
    Permission(ToolCall, Value),
    /// The agent has already allowed itself all that its access does, so only a person can allow this.
    Exception(ToolCall, Value),
    /// With suggested answers.
    Question(ToolCall, String, Vec<String>),
}

/// A question in the form that Claude Code and Codex share.
#[derive(Deserialize)]
pub(super) struct AgentQuestion {
    pub question: String,
    options: Option<Vec<SuggestedAnswer>>,
}

#[derive(Deserialize)]
struct SuggestedAnswer {
    label: String,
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
            let options = asked.options.into_iter().flatten().map(|option| option.label).collect();
            match self.ask(Ask::Question(call.clone(), asked.question, options)).await {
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

/// Messages on their way to the agent. An adapter that can may pass them into the running turn.
/// Whatever the agent has not taken up when the turn ends becomes the next prompt.
#[derive(Clone, Default)]
pub struct Steering(watch::Sender<SteeringQueue>);

#[derive(Default)]
struct SteeringQueue {
    unheard: Vec<Steer>,
    /// How many of those were passed to the agent.
    passed: usize,
    is_interrupted: bool,
}

#[derive(Clone)]
pub struct Steer {
    pub id: String,
    pub text: String,
}

impl Steering {
    pub fn push(&self, text: String, interrupts: bool) {
        self.0.send_modify(|queue| {
            queue.unheard.push(Steer { id: uuid::Uuid::new_v4().to_string(), text });
            queue.is_interrupted |= interrupts;
        });
    }

    /// Between turns: the unheard messages as one prompt. It also ends an interruption.
    pub fn take_prompt(&self) -> Option<String> {
        let texts = self.0.send_replace(SteeringQueue::default()).unheard.into_iter().map(|steer| steer.text);
        texts.reduce(|all, text| format!("{all}\n\n{text}"))
    }

    pub fn is_interrupted(&self) -> bool {
        self.0.borrow().is_interrupted
    }

    pub(super) async fn interrupted(&self) {
        let _ = self.0.subscribe().wait_for(|queue| queue.is_interrupted).await;
    }

    /// The next message to pass into the turn. Safe to cancel.
    pub(super) async fn next(&self) -> Steer {
        let _ = self.0.subscribe().wait_for(|queue| queue.passed < queue.unheard.len() && !queue.is_interrupted).await;
        self.0.send_modify(|queue| queue.passed += 1);
        let queue = self.0.borrow();
        queue.unheard[queue.passed - 1].clone()
    }

    /// The agent has taken up a message that it was passed.
    pub(super) fn note_heard(&self, is_it: impl Fn(&Steer) -> bool) {
        self.0.send_modify(|queue| {
            if let Some(at) = queue.unheard[..queue.passed].iter().position(is_it) {
                queue.unheard.remove(at);
                queue.passed -= 1;
            }
        });
    }

    pub(super) fn has_passed_unheard(&self) -> bool {
        self.0.borrow().passed > 0
    }
}
