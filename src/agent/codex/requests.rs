//! Answers Codex's requests. Whatever stays inside its sandbox it does unasked, so a request is
//! always one to leave the sandbox, even when it names a file in the workspace, such as a git hook.

use serde_json::{Map, Value, json};

use super::messages::{CodexApproval, CodexQuestion, CodexRequest};
use super::relay;
use super::thread::CodexThread;
use super::tools::pathless_call;
use super::turn::OpenCodexCall;
use crate::agent::toolbox::Toolbox;
use crate::agent::{Ask, Link, Update, excerpt};
use crate::policy::Turn;
use crate::task::{ToolCall, ToolKind};

const NOT_HELD: &str = "errand does not ask about commands here: Codex's program or a readable folder lies in \
    Codex's home, so an approved command could write there";

/// Answers one request, on the terms of the turn that it comes from.
pub struct CodexResponder<'a> {
    pub link: &'a Link,
    pub toolbox: &'a Toolbox,
    pub thread: &'a CodexThread,
    pub turn: &'a Turn,
    /// The call that the request names, where Codex has announced it.
    pub announced: Option<OpenCodexCall>,
}

impl CodexResponder<'_> {
    /// The answer, if the method is known.
    pub async fn answer(self, request: CodexRequest) -> Option<Value> {
        let answer = match request {
            CodexRequest::ApproveCommand(approval) => self.decide_command(&approval).await,
            CodexRequest::ApproveFileChange(approval) => self.decide(&approval, "apply_patch", ToolKind::Edit).await,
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
                self.call_tool(namespace.as_deref(), &tool, &arguments).await
            }
            CodexRequest::Other => return None,
        };
        Some(answer)
    }

    async fn decide_command(&self, approval: &CodexApproval) -> Value {
        // The sandbox around Codex must let it reach its model, and so would not hold a command off the network.
        if approval.network_approval_context.is_some() {
            return self.decline_command(approval);
        }
        self.decide(approval, "shell", ToolKind::Execute).await
    }

    fn decline_command(&self, approval: &CodexApproval) -> Value {
        self.report_denied(self.call_to_approve(approval, "shell", ToolKind::Other));
        json!({"decision": "decline"})
    }

    async fn decide(&self, approval: &CodexApproval, name: &str, kind: ToolKind) -> Value {
        let call = self.call_to_approve(approval, name, kind);
        let diff = self.announced.as_ref().map(|open| &open.diff).filter(|diff| !diff.is_empty());
        let shown = json!({"command": approval.command, "cwd": approval.cwd, "reason": approval.reason, "diff": diff});
        let is_permitted = self.link.permits(Ask::Exception(call, shown)).await;
        json!({"decision": if is_permitted { "accept" } else { "decline" }})
    }

    async fn ask_user(&self, item_id: Option<&str>, questions: Vec<CodexQuestion>) -> Value {
        let call = self.call(item_id, "request_user_input", ToolKind::Other, String::new());
        let asked = json!(questions);
        let answers = self.link.answers(&call, &asked).await;
        let mut by_id = Map::new();
        for (question, (_, answer)) in questions.into_iter().zip(answers) {
            by_id.insert(question.id, json!({"answers": [answer]}));
        }
        json!({"answers": by_id})
    }

    async fn call_tool(&self, server: Option<&str>, tool: &str, arguments: &Value) -> Value {
        if let Some(server) = server
            && let Some(result) = self.toolbox.call(server, &json!(tool), arguments).await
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
            Some(open) => open.call.clone(),
            None => pathless_call(item_id.unwrap_or_default(), name, kind, detail),
        }
    }

    fn report_denied(&self, call: ToolCall) {
        self.link.report(Update::Denied(call));
    }
}
