//! A transcript's events as session updates.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::wire::{Peer, meta};
use crate::task::{Entry, EventKind, Task, ToolKind};

pub struct Updates<'a> {
    peer: &'a Peer,
    session: &'a str,
    /// `None` in a history.
    task: Option<&'a Task>,
    prompts: usize,
    /// The output so far of each call that has not ended, since an update replaces a call's content.
    open: BTreeMap<String, String>,
    /// A call that failed may turn out to have been denied.
    last_ended: Option<String>,
    /// The text that was sent, without white space, which agents trim and add as they join an answer.
    said: String,
    /// Where in `said` the text begins that no tool call or message has followed. A retry voids that text.
    open_text_from: usize,
}

impl<'a> Updates<'a> {
    pub fn new(peer: &'a Peer, session: &'a str, task: Option<&'a Task>) -> Self {
        Self {
            peer,
            session,
            task,
            prompts: 0,
            open: BTreeMap::new(),
            last_ended: None,
            said: String::new(),
            open_text_from: 0,
        }
    }

    pub fn send(&mut self, Entry { kind, call, tool_kind, text }: &Entry) {
        let call = self.call_id(call.as_deref().unwrap_or_default());
        if matches!(kind, EventKind::Prompt | EventKind::Sent | EventKind::Tool) {
            self.open_text_from = self.said.len();
        }
        match kind {
            EventKind::Prompt => {
                self.end_calls();
                self.prompts += 1;
                self.update(chunk("user_message_chunk", text));
            }
            EventKind::Sent => self.update(chunk("user_message_chunk", text)),
            EventKind::Text => {
                self.said.extend(text.split_whitespace());
                self.update(chunk("agent_message_chunk", text));
            }
            EventKind::Reasoning => self.update(chunk("agent_thought_chunk", text)),
            EventKind::Notice => self.notice(text),
            EventKind::Retry => {
                self.retract_open_text();
                // Clients show a thought as activity, and keep it out of the answer.
                self.update(chunk("agent_thought_chunk", &format!("\n{text}\n")));
            }
            EventKind::Tool => self.begin_call(&call, *tool_kind, text),
            EventKind::ToolOutput => {
                let Some(output) = self.open.get_mut(&call) else { return };
                *output += text;
                let content = shown(output);
                self.update_call(&call, json!({"content": content, "_meta": meta(json!({"outputDelta": text}))}));
            }
            EventKind::ToolEnd => {
                self.end_call(&call, json!({"status": text}));
                self.last_ended = Some(call);
            }
            EventKind::Denied => {
                if self.last_ended.as_ref() != Some(&call) {
                    self.begin_call(&call, *tool_kind, text);
                }
                self.open.remove(&call);
                self.update_call(&call, json!({"status": "failed", "_meta": meta(json!({"denied": true}))}));
            }
            EventKind::State | EventKind::Log | EventKind::Asked | EventKind::Replied => {}
        }
    }

    /// Sends an answer that the events lack: the agent gave it only at its end, or the transcript was full.
    pub fn end_answer(&self, answer: &str) {
        if !self.said.contains(&answer.split_whitespace().collect::<String>()) {
            self.update(chunk("agent_message_chunk", &format!("\n\n{answer}")));
        }
    }

    /// errand's own words, as a paragraph of their own.
    pub fn notice(&self, text: &str) {
        self.update(notice_chunk(text));
    }

    /// ACP cannot take text back. So a client is told in words, and in `_meta` if it can remove the text.
    fn retract_open_text(&mut self) {
        if self.said.len() == self.open_text_from {
            return;
        }
        self.said.truncate(self.open_text_from);
        let mut update = notice_chunk("[The response broke off here, and starts again.]");
        update["_meta"]["errand"]["retracts"] = true.into();
        self.update(update);
    }

    /// A turn that was stopped leaves calls open, which a client would show as running for ever.
    pub fn end_calls(&mut self) {
        for call in std::mem::take(&mut self.open).into_keys() {
            self.update_call(&call, json!({"status": "failed"}));
        }
    }

    /// Unique in the session, which an agent's own ids need not be.
    pub fn call_id(&self, call: &str) -> String {
        self.task.map_or_else(|| format!("{}:{call}", self.prompts), |task| format!("{}:{call}", task.id))
    }

    fn begin_call(&mut self, call: &str, kind: Option<ToolKind>, title: &str) {
        if self.open.contains_key(call) {
            return;
        }
        self.open.insert(call.into(), String::new());
        let tool = title.split(' ').next().unwrap_or_default();
        self.update(json!({
            "sessionUpdate": "tool_call",
            "toolCallId": call,
            "title": title,
            "kind": kind.unwrap_or(ToolKind::Other),
            "status": "in_progress",
            "_meta": meta(json!({"tool": tool})),
        }));
    }

    fn end_call(&mut self, call: &str, fields: Value) {
        if self.open.remove(call).is_some() {
            self.update_call(call, fields);
        }
    }

    fn update_call(&self, call: &str, mut fields: Value) {
        fields["sessionUpdate"] = "tool_call_update".into();
        fields["toolCallId"] = call.into();
        self.update(fields);
    }

    fn update(&self, update: Value) {
        self.peer.update(self.session, self.task, update);
    }
}

fn chunk(kind: &str, text: &str) -> Value {
    json!({"sessionUpdate": kind, "content": {"type": "text", "text": text}})
}

fn notice_chunk(text: &str) -> Value {
    let mut update = chunk("agent_message_chunk", &format!("\n\n{text}\n\n"));
    update["_meta"] = meta(json!({"notice": true}));
    update
}

/// A text as a tool call's content.
pub fn shown(text: &str) -> Value {
    json!([{"type": "content", "content": {"type": "text", "text": text}}])
}
