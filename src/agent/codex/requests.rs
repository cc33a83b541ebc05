//! Answers Codex's requests. An approval widens nothing: the call still runs in errand's sandbox.

use serde_json::{Map, Value, json};

use super::messages::{CodexApproval, CodexQuestion, CodexRequest};
use super::relay;
use super::tools::pathless_call;
use crate::agent::toolbox::Toolbox;
use crate::agent::{Ask, Link, Update, excerpt};
use crate::policy::Turn;
use crate::task::{Access, ToolCall, ToolKind};

/// Follows the command in the reason that Codex gives for a `prompt` rule of the user's.
const ASKED_BY_RULE: &str = "` requires approval";

/// Answers one request, on the terms of the turn that it comes from.
pub struct CodexResponder<'a> {
    pub link: &'a Link,
    pub toolbox: &'a Toolbox,
    pub turn: &'a Turn,
    /// The call that the request names, where Codex has announced it.
    pub announced: Option<ToolCall>,
}

impl CodexResponder<'_> {
    /// The answer, if the method is known.
    pub async fn answer(self, request: CodexRequest) -> Option<Value> {
        let answer = match request {
            CodexRequest::ApproveCommand(approval) => decision(self.permits_command(&approval).await),
            CodexRequest::ApproveFileChange(approval) => decision(self.permits_patch(&approval)),
            CodexRequest::ApprovePermissions(approval) => {
                self.report_denied(self.call_to_approve(&approval, "request_permissions", ToolKind::Other));
                json!({"permissions": {}, "scope": "turn"})
            }
            CodexRequest::AskUser { item_id, questions } => self.ask_user(item_id.as_deref(), questions).await,
            CodexRequest::Elicit { server_name, url } => {
                let detail = url.as_deref().map(excerpt).unwrap_or_default();
                self.report_denied(self.call(None, &server_name, ToolKind::Other, detail));
                json!({"action": "decline"})
            }
            CodexRequest::CallTool { namespace, tool, arguments } => {
                self.call_tool(namespace.as_deref(), &tool, arguments).await
            }
            CodexRequest::Other => return None,
        };
        Some(answer)
    }

    /// Codex also asks about what merely looks dangerous, and when the model wants out of the sandbox.
    async fn permits_command(&self, approval: &CodexApproval) -> bool {
        let call = self.call_to_approve(approval, "shell", ToolKind::Execute);
        // Only errand's proxy can open a host.
        if approval.network_approval_context.is_some() {
            self.report_denied(call);
            return false;
        }
        let shown = json!({"command": approval.command, "cwd": approval.cwd, "reason": approval.reason});
        if approval.reason.as_ref().is_some_and(|reason| reason.contains(ASKED_BY_RULE)) {
            // A yes lifts only that rule, so it can be honoured.
            return self.link.permits(Ask::Exception(ToolCall { kind: ToolKind::Other, ..call }, shown)).await;
        }
        self.link.permits(Ask::Permission(call, shown)).await
    }

    fn permits_patch(&self, approval: &CodexApproval) -> bool {
        let may_edit = self.turn.access == Access::Write;
        if !may_edit {
            self.report_denied(self.call_to_approve(approval, "apply_patch", ToolKind::Edit));
        }
        may_edit
    }

    async fn ask_user(&self, item_id: Option<&str>, questions: Vec<CodexQuestion>) -> Value {
        let call = self.call(item_id, "request_user_input", ToolKind::Other, String::new());
        let mut by_id = Map::new();
        for CodexQuestion { id, asked } in questions {
            let Some(answer) = self.link.answer_to(&call, asked).await else { break };
            by_id.insert(id, json!({"answers": [answer]}));
        }
        json!({"answers": by_id})
    }

    async fn call_tool(&self, server: Option<&str>, tool: &str, arguments: Value) -> Value {
        if let Some(server) = server
            && let Some(result) = self.toolbox.call(server, tool, arguments).await
        {
            return relay::result(result);
        }
        self.report_denied(self.call(None, tool, ToolKind::Other, String::new()));
        relay::failure("This tool is not available.")
    }

    fn call_to_approve(&self, approval: &CodexApproval, name: &str, kind: ToolKind) -> ToolCall {
        let detail = approval.command.as_deref().map(excerpt).or_else(|| approval.reason.clone());
        self.call(Some(&approval.item_id), name, kind, detail.unwrap_or_default())
    }

    /// The call as Codex announced it, or else as the request describes it.
    fn call(&self, item_id: Option<&str>, name: &str, kind: ToolKind, detail: String) -> ToolCall {
        match &self.announced {
            Some(call) => call.clone(),
            None => pathless_call(item_id.unwrap_or_default(), name, kind, detail),
        }
    }

    fn report_denied(&self, call: ToolCall) {
        self.link.report(Update::Denied(call));
    }
}

fn decision(is_permitted: bool) -> Value {
    json!({"decision": if is_permitted { "accept" } else { "decline" }})
}
