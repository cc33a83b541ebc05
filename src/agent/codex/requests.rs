//! Answers Codex's requests. Whatever stays inside its sandbox it does unasked, so a request is
//! always one to leave the sandbox, even when it names a file in the workspace, such as a git hook.

use serde_json::{Value, json};

use crate::agent::{text, tool_detail};
use crate::task::{ToolCall, ToolKind};

/// The answer, if the method is known, and the call that is refused by it. `started` is the call
/// that the request names, where Codex has announced it.
pub fn refuse(method: &str, params: &Value, started: Option<&ToolCall>) -> (Option<Value>, Option<ToolCall>) {
    let decline = json!({"decision": "decline"});
    let (answer, name) = match method {
        "item/commandExecution/requestApproval" => (decline, "shell"),
        "item/fileChange/requestApproval" => (decline, "apply_patch"),
        "item/permissions/requestApproval" => (json!({"permissions": {}, "scope": "turn"}), "request_permissions"),
        "item/tool/requestUserInput" => (json!({"answers": {}}), "request_user_input"),
        "mcpServer/elicitation/request" => {
            (json!({"action": "decline"}), params["serverName"].as_str().unwrap_or("mcp"))
        }
        "item/tool/call" => {
            let reason = json!({"type": "inputText", "text": "This tool is not available."});
            (json!({"success": false, "contentItems": [reason]}), params["tool"].as_str().unwrap_or("tool"))
        }
        _ => return (None, None),
    };
    let asked = || ToolCall {
        id: text(&params["itemId"]),
        name: name.into(),
        kind: ToolKind::Other,
        detail: tool_detail(params).unwrap_or_else(|| text(&params["reason"])),
        paths: Vec::new(),
    };
    (Some(answer), Some(started.cloned().unwrap_or_else(asked)))
}
