//! An attempt's events in errand's log. They are only named, since an agent's words are not scrubbed yet.

use tracing::{debug, trace};

use super::machine::AttemptEvent;
use crate::agent::{Message, Update};
use crate::task::Result;

pub fn log_event(event: &AttemptEvent) {
    match event {
        AttemptEvent::Agent(Message::Update(update)) => log_update(update),
        AttemptEvent::Agent(Message::Ready(..)) => debug!("the agent is ready for its task"),
        AttemptEvent::Agent(Message::Ask(..)) => debug!("the agent asks for a permission or an answer"),
        AttemptEvent::Agent(Message::TurnEnded(outcome, _)) => debug!(outcome = %name(outcome), "the turn ended"),
        AttemptEvent::Agent(Message::Ended(outcome)) => debug!(outcome = %name(outcome), "the adapter ended"),
        AttemptEvent::MustStop(reason) => debug!(reason = %reason.code, "the task must stop"),
        AttemptEvent::Woke => debug!("the machine has slept"),
        AttemptEvent::Validated(_) => debug!("the answer was held against the schema"),
        AttemptEvent::Checked(check) => debug!(state = %check.state, "the work was checked"),
        AttemptEvent::CheckUndone(undone) => debug!(is_done = undone.is_ok(), "undoing what the check wrote has ended"),
        // These come every second or more often.
        AttemptEvent::StoreChanged => trace!("looking at the store"),
        AttemptEvent::TimerDue => trace!("a timer is due"),
    }
}

fn log_update(update: &Update) {
    match update {
        Update::ToolStarted(call) => debug!(kind = ?call.kind, "a tool call started"),
        Update::ToolEnded { succeeded, .. } => debug!(succeeded, "a tool call ended"),
        Update::Denied(call) => debug!(kind = ?call.kind, "the agent refused a tool call"),
        Update::Spent { spend, .. } => debug!(?spend, "a response was paid for"),
        Update::SpentInAll { total, .. } => debug!(?total, "the agent reported its spend so far"),
        Update::Uncounted => debug!("a response may have gone uncounted"),
        Update::Retrying(_) => debug!("the agent retries a model request"),
        Update::Window(_) => debug!("the agent reported a window of its plan"),
        Update::Position(_) => debug!("the agent reported its place in the thread"),
        Update::Model(_) => debug!("the agent named its model"),
        Update::Answer(answer) => debug!(bytes = answer.len(), "the agent gave its whole answer"),
        _ => trace!("the agent's output goes on"),
    }
}

fn name(outcome: &Result<()>) -> String {
    match outcome {
        Ok(()) => "success".into(),
        Err(error) => error.code.to_string(),
    }
}
