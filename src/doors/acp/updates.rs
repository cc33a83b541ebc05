//! A transcript's events as session updates.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::wire::{Peer, meta};
use crate::task::{EventKind, Task};

pub struct Updates<'a> {
    peer: &'a Peer,
    session: &'a str,
    /// `None` in a history.
    task: Option<&'a Task>,
    prompts: usize,
    /// The output so far of each call that has not ended, since an update replaces a call's content.
    open: BTreeMap<String, String>,
}

impl<'a> Updates<'a> {
    pub fn new(peer: &'a Peer, session: &'a str, task: Option<&'a Task>) -> Self {
        Self { peer, session, task, prompts: 0, open: BTreeMap::new() }
    }

    pub fn send(&mut self, kind: EventKind, call: Option<&str>, text: &str) {
        let call = self.call_id(call.unwrap_or_default());
        match kind {
            EventKind::Prompt => {
                self.end_calls();
                self.prompts += 1;
                self.update(chunk("user_message_chunk", text));
            }
            EventKind::Sent => self.update(chunk("user_message_chunk", text)),
            EventKind::Text => self.update(chunk("agent_message_chunk", text)),
            EventKind::Reasoning => self.update(chunk("agent_thought_chunk", text)),
            EventKind::Notice => self.notice(text),
            EventKind::Tool => self.begin_call(&call, text),
            EventKind::ToolOutput => {
                let Some(output) = self.open.get_mut(&call) else { return };
                *output += text;
                let content = shown(output);
                self.update_call(&call, json!({"content": content, "_meta": meta(json!({"outputDelta": text}))}));
            }
            EventKind::ToolEnd => self.end_call(&call, json!({"status": text})),
            EventKind::Denied => {
                self.begin_call(&call, text);
                self.end_call(&call, json!({"status": "failed", "_meta": meta(json!({"denied": true}))}));
            }
            EventKind::State | EventKind::Log | EventKind::Asked | EventKind::Replied => {}
        }
    }

    /// errand's own words, as a paragraph of their own.
    pub fn notice(&self, text: &str) {
        let mut update = chunk("agent_message_chunk", &format!("\n\n{text}\n\n"));
        update["_meta"] = meta(json!({"notice": true}));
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

    fn begin_call(&mut self, call: &str, title: &str) {
        if self.open.contains_key(call) {
            return;
        }
        self.open.insert(call.into(), String::new());
        let tool = title.split(' ').next().unwrap_or_default();
        self.update(json!({
            "sessionUpdate": "tool_call",
            "toolCallId": call,
            "title": title,
            "kind": kind_of(tool),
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
        (fields["sessionUpdate"], fields["toolCallId"]) = ("tool_call_update".into(), call.into());
        self.update(fields);
    }

    fn update(&self, update: Value) {
        self.peer.update(self.session, self.task, update);
    }
}

fn chunk(kind: &str, text: &str) -> Value {
    json!({"sessionUpdate": kind, "content": {"type": "text", "text": text}})
}

/// A text as a tool call's content.
pub fn shown(text: &str) -> Value {
    json!([{"type": "content", "content": {"type": "text", "text": text}}])
}

/// Only picks a client's icon.
pub fn kind_of(tool: &str) -> &'static str {
    match tool.to_ascii_lowercase().as_str() {
        "shell" | "bash" | "execute" => "execute",
        "read" | "view" | "view_image" => "read",
        "edit" | "write" | "create" | "apply_patch" | "notebookedit" => "edit",
        "grep" | "glob" | "search" => "search",
        "fetch" | "webfetch" | "web_search" | "websearch" => "fetch",
        _ => "other",
    }
}
