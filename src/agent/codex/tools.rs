//! Which of a turn's items are tool calls, and of what kind.

use std::path::PathBuf;

use super::messages::{CodexFileChange, CodexItem};
use crate::agent::excerpt;
use crate::task::{ToolCall, ToolKind};

pub fn call_of(item: &CodexItem) -> Option<ToolCall> {
    let call = match item {
        CodexItem::CommandExecution { id, command, .. } => {
            pathless_call(id, "shell", ToolKind::Execute, excerpt(command))
        }
        CodexItem::FileChange { id, changes, .. } => patch(id, changes),
        CodexItem::ImageView { id, path } => pathless_call(id, "view_image", ToolKind::Read, excerpt(path)),
        CodexItem::WebSearch { id, query } => pathless_call(id, "web_search", ToolKind::Fetch, excerpt(query)),
        CodexItem::NamedToolCall { id, tool, namespace, .. } => {
            let name = match namespace {
                Some(server) => &format!("{server}.{tool}"),
                None => tool,
            };
            pathless_call(id, name, ToolKind::Other, String::new())
        }
        CodexItem::UserMessage { .. }
        | CodexItem::AgentMessage { .. }
        | CodexItem::Reasoning { .. }
        | CodexItem::Other => return None,
    };
    Some(call)
}

fn patch(id: &str, changes: &[CodexFileChange]) -> ToolCall {
    let mut changed = Vec::new();
    for change in changes {
        changed.push(change.path.as_str());
        changed.extend(change.kind.move_path.as_deref());
    }
    let paths = changed.iter().map(PathBuf::from).collect();
    ToolCall { id: id.into(), name: "apply_patch".into(), kind: ToolKind::Edit, detail: changed.join(", "), paths }
}

pub fn pathless_call(id: &str, name: &str, kind: ToolKind, detail: String) -> ToolCall {
    ToolCall { id: id.into(), name: name.into(), kind, detail, paths: Vec::new() }
}
