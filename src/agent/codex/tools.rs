//! Which of a turn's items are tool calls, and of what kind.

use std::path::PathBuf;

use serde_json::Value;

use super::sandbox;
use crate::agent::{Start, items, text, tool_detail};
use crate::task::{Access, ToolCall, ToolKind};

pub struct Tools {
    access: Access,
    temporary: PathBuf,
}

impl Tools {
    pub fn new(start: &Start) -> Self {
        Self { access: start.launch.access, temporary: sandbox::private_temporary(start) }
    }

    pub fn call(&self, item: &Value) -> Option<ToolCall> {
        let ends = items(&item["changes"]).iter().flat_map(|change| [&change["path"], &change["kind"]["move_path"]]);
        let changed: Vec<String> = ends.filter_map(Value::as_str).map(String::from).collect();
        let paths: Vec<PathBuf> = changed.iter().map(PathBuf::from).collect();
        let is_scratch_work = !paths.is_empty() && paths.iter().all(|path| path.starts_with(&self.temporary));
        let (name, kind) = match item["type"].as_str()? {
            // Codex has no other way to read, and the sandbox lets such a command do no more.
            "commandExecution" if self.access == Access::Read => ("shell", ToolKind::Read),
            "commandExecution" => ("shell", ToolKind::Execute),
            "fileChange" if is_scratch_work => ("apply_patch", ToolKind::Other),
            "fileChange" => ("apply_patch", ToolKind::Edit),
            "imageView" => ("view_image", ToolKind::Read),
            "webSearch" => ("web_search", ToolKind::Fetch),
            "mcpToolCall" | "dynamicToolCall" | "collabAgentToolCall" => (item["tool"].as_str()?, ToolKind::Other),
            _ => return None,
        };
        let detail = tool_detail(item).unwrap_or_else(|| changed.join(", "));
        let name = item["namespace"].as_str().map_or_else(|| name.into(), |server| format!("{server}.{name}"));
        Some(ToolCall { id: text(&item["id"]), name, kind, detail, paths })
    }
}
