//! Answers Codex's requests. Whatever stays inside its sandbox it does unasked, so a request is
//! always one to leave the sandbox, even when it names a file in the workspace, such as a git hook.

use serde_json::{Value, json};

use super::thread::Thread;
use crate::agent::toolbox::Toolbox;
use crate::agent::{Ask, Link, Update, text, tool_detail};
use crate::policy::Turn;
use crate::task::{ToolCall, ToolKind};

const NOT_HELD: &str = "errand does not ask about commands here: Codex's program or a readable folder lies in \
    Codex's home, so an approved command could write there";

/// The turn that a request comes from.
pub struct Asked<'a> {
    pub link: &'a Link,
    pub toolbox: &'a Toolbox,
    pub thread: &'a Thread,
    pub turn: &'a Turn,
}

/// The answer, if the method is known. `started` is the call that the request names and its diff,
/// where Codex has announced it.
pub async fn answer(
    Asked { link, toolbox, thread, turn }: Asked<'_>,
    method: &str,
    params: &Value,
    started: Option<(ToolCall, String)>,
) -> Option<Value> {
    let (started, diff) = started.unzip();
    let call = |name: &str, kind| {
        started.clone().unwrap_or_else(|| ToolCall {
            id: text(&params["itemId"]),
            name: name.into(),
            kind,
            detail: tool_detail(params).unwrap_or_else(|| text(&params["reason"])),
            paths: Vec::new(),
        })
    };
    let decide = async |call: ToolCall| {
        let diff = diff.as_ref().filter(|diff| !diff.is_empty());
        let shown =
            json!({"command": params["command"], "cwd": params["cwd"], "reason": params["reason"], "diff": diff});
        Some(json!({"decision": if link.permits(Ask::Exception(call, shown)).await { "accept" } else { "decline" }}))
    };
    let (refusal, name) = match method {
        // The sandbox around Codex must let it reach its model, and so would not hold a command off the network.
        "item/commandExecution/requestApproval" if !params["networkApprovalContext"].is_null() => {
            (json!({"decision": "decline"}), "shell")
        }
        "item/commandExecution/requestApproval"
            if turn.approval_timeout.is_some() && !thread.holds_approved_commands =>
        {
            link.report(Update::Notice(NOT_HELD.into()));
            (json!({"decision": "decline"}), "shell")
        }
        "item/commandExecution/requestApproval" => return decide(call("shell", ToolKind::Execute)).await,
        "item/fileChange/requestApproval" => return decide(call("apply_patch", ToolKind::Edit)).await,
        "item/tool/requestUserInput" => {
            let answers = link.answers(&call("request_user_input", ToolKind::Other), &params["questions"]).await;
            let by_id = answers.into_iter().map(|(asked, answer)| (text(&asked["id"]), json!({"answers": [answer]})));
            return Some(json!({"answers": by_id.collect::<serde_json::Map<_, _>>()}));
        }
        "item/permissions/requestApproval" => (json!({"permissions": {}, "scope": "turn"}), "request_permissions"),
        "mcpServer/elicitation/request" => {
            (json!({"action": "decline"}), params["serverName"].as_str().unwrap_or("mcp"))
        }
        "item/tool/call" => {
            if let Some(result) = toolbox.call(&text(&params["namespace"]), &params["tool"], &params["arguments"]).await
            {
                return Some(super::relay::result(&result));
            }
            let reason = json!({"type": "inputText", "text": "This tool is not available."});
            (json!({"success": false, "contentItems": [reason]}), params["tool"].as_str().unwrap_or("tool"))
        }
        _ => return None,
    };
    link.report(Update::Denied(call(name, ToolKind::Other)));
    Some(refusal)
}
