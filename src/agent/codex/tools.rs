//! Which of a turn's items are tool calls, and of what kind.

use std::path::PathBuf;

use super::messages::{CodexFileChange, CodexItem};
use super::sandbox;
use crate::agent::{Start, excerpt};
use crate::task::{Access, ToolCall, ToolKind};

pub struct CodexToolClassifier {
    access: Access,
    temporary: PathBuf,
}

impl CodexToolClassifier {
    pub fn new(start: &Start) -> Self {
        Self { access: start.launch.access, temporary: sandbox::private_temporary(start) }
    }

    pub fn call(&self, item: &CodexItem) -> Option<ToolCall> {
        let call = match item {
            CodexItem::CommandExecution { id, command, .. } => {
                // Codex has no other way to read, and the sandbox lets such a command do no more.
                let kind = if self.access == Access::Read { ToolKind::Read } else { ToolKind::Execute };
                pathless_call(id, "shell", kind, excerpt(command))
            }
            CodexItem::FileChange { id, changes, .. } => self.patch(id, changes),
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

    fn patch(&self, id: &str, changes: &[CodexFileChange]) -> ToolCall {
        let mut changed = Vec::new();
        for change in changes {
            changed.push(change.path.as_str());
            changed.extend(change.kind.move_path.as_deref());
        }
        let paths: Vec<PathBuf> = changed.iter().map(PathBuf::from).collect();
        let is_scratch_work = !paths.is_empty() && paths.iter().all(|path| path.starts_with(&self.temporary));
        let kind = if is_scratch_work { ToolKind::Other } else { ToolKind::Edit };
        ToolCall { id: id.into(), name: "apply_patch".into(), kind, detail: changed.join(", "), paths }
    }
}

pub fn pathless_call(id: &str, name: &str, kind: ToolKind, detail: String) -> ToolCall {
    ToolCall { id: id.into(), name: name.into(), kind, detail, paths: Vec::new() }
}
