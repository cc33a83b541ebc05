//! An attempt's tool calls: which are open, which were denied, and which a person approved.

use std::collections::{HashMap, HashSet};

use super::transcript::Transcript;
use crate::policy::{Turn, permission};
use crate::task::limits::DENIALS_PER_TASK;
use crate::task::{Code, Denial, Error, EventKind, Result, ToolCall};

/// Calls that are remembered at once, so that a flood of them costs no memory.
const MOST_CALLS: usize = 4096;

#[derive(Default)]
pub struct Calls {
    open: HashMap<String, ToolCall>,
    /// Denied while they were open.
    closed_early: HashSet<String>,
    denied: HashSet<String>,
    approved: HashSet<String>,
    denials: Vec<Denial>,
    has_new_denials: bool,
}

impl Calls {
    pub fn are_idle(&self) -> bool {
        self.open.is_empty()
    }

    /// Returns whether the call begins a round, which shows that a model has responded.
    pub fn start(&mut self, call: ToolCall, transcript: &mut Transcript) -> bool {
        let is_new = !self.closed_early.remove(&call.id) && !self.open.contains_key(&call.id);
        let begins_round = is_new && self.open.is_empty();
        if is_new {
            transcript.note_call(EventKind::Tool, &call);
        }
        if self.open.len() >= MOST_CALLS {
            self.open.clear();
        }
        self.open.insert(call.id.clone(), call);
        begins_round
    }

    /// Fails if the call shows that the agent went beyond its access.
    pub fn end(&mut self, id: &str, succeeded: bool, turn: &Turn, transcript: &mut Transcript) -> Result<()> {
        let Some(call) = self.open.remove(id) else { return Ok(()) };
        transcript.note(EventKind::ToolEnd, Some(id), if succeeded { "completed" } else { "failed" });
        if self.approved.remove(id) || permission::is_errands_shell(&call) || !permission::is_beyond(turn, call.kind) {
            return Ok(());
        }
        if succeeded {
            let what = transcript.label(&format!("{} {}", call.name, call.detail));
            let message = format!("the agent went beyond `{}` access: {what}", turn.access);
            return Err(Error::new(Code::PolicyViolation, message)
                .hint("Configure this agent to ask first, or to hide that tool."));
        }
        // The agent had hidden the tool, and the model called it all the same.
        self.deny(&call, transcript);
        Ok(())
    }

    /// An agent need not end the calls of a turn that was interrupted.
    pub fn end_turn(&mut self) {
        self.open.clear();
    }

    pub fn approve(&mut self, call: &ToolCall) {
        self.approved.insert(call.id.clone());
    }

    pub fn deny(&mut self, call: &ToolCall, transcript: &mut Transcript) {
        self.approved.remove(&call.id);
        // Not every agent ends a rejected call, and an open one would pause the stall limit for good.
        if self.closed_early.len() < MOST_CALLS && self.open.remove(&call.id).is_some() {
            self.closed_early.insert(call.id.clone());
        }
        let denial = Denial { tool: transcript.label(&call.name), detail: transcript.label(&call.detail) };
        let is_known = self.denials.contains(&denial)
            || (!call.id.is_empty() && call.detail.is_empty() && self.denied.contains(&call.id));
        if self.denied.len() < MOST_CALLS {
            self.denied.insert(call.id.clone());
        }
        if !is_known && self.denials.len() < DENIALS_PER_TASK {
            transcript.note_call(EventKind::Denied, call);
            self.denials.push(denial);
            self.has_new_denials = true;
        }
    }

    /// All denials so far, if there are new ones.
    pub fn take_denials(&mut self) -> Option<Vec<Denial>> {
        std::mem::take(&mut self.has_new_denials).then(|| self.denials.clone())
    }
}
