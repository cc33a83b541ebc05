//! What Codex asks of errand during a turn.

use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::Value;

use crate::agent::asking::AgentQuestion;

#[derive(Deserialize)]
#[serde(tag = "method", rename_all_fields = "camelCase")]
pub enum CodexRequest {
    /// To run a command that looks dangerous, that the model marks as needing more, or that a rule asks about.
    #[serde(rename = "item/commandExecution/requestApproval")]
    ApproveCommand(CodexApproval),
    /// To apply a patch.
    #[serde(rename = "item/fileChange/requestApproval")]
    ApproveFileChange(CodexApproval),
    /// To widen the sandbox for the rest of the turn.
    #[serde(rename = "item/permissions/requestApproval")]
    ApprovePermissions(CodexApproval),
    /// The model has questions for the user. They can be put without the item's id.
    #[serde(rename = "item/tool/requestUserInput")]
    AskUser { item_id: Option<String>, questions: Vec<CodexQuestion> },
    /// An MCP server of Codex's own wants a form filled in, or a page visited.
    #[serde(rename = "mcpServer/elicitation/request")]
    Elicit { server_name: String, url: Option<String> },
    /// The model calls a tool that errand relays. The namespace is its MCP server.
    #[serde(rename = "item/tool/call")]
    CallTool { namespace: Option<String>, tool: String, arguments: Value },
    #[serde(other)]
    Other,
}

impl CodexRequest {
    /// The item of the turn that the request is about.
    pub fn item_id(&self) -> Option<&str> {
        match self {
            Self::ApproveCommand(approval) | Self::ApproveFileChange(approval) | Self::ApprovePermissions(approval) => {
                Some(&approval.item_id)
            }
            Self::AskUser { item_id, .. } => item_id.as_deref(),
            Self::Elicit { .. } | Self::CallTool { .. } | Self::Other => None,
        }
    }
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct CodexApproval {
    pub item_id: String,
    pub command: Option<String>,
    pub cwd: Option<String>,
    pub reason: Option<String>,
    /// Present if a command wants the network.
    pub network_approval_context: Option<IgnoredAny>,
}

#[derive(Deserialize)]
pub struct CodexQuestion {
    pub id: String,
    #[serde(flatten)]
    pub asked: AgentQuestion,
}
