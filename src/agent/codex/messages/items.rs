//! The items of a turn, as it runs and as it is stored.

use serde::Deserialize;

#[derive(Deserialize)]
#[serde(tag = "type", rename_all = "camelCase", rename_all_fields = "camelCase")]
pub enum CodexItem {
    /// The prompt, or a message that was steered into the turn.
    UserMessage { content: Vec<CodexContentPart> },
    /// The answer, or a comment on the way to it.
    AgentMessage { text: String, delivery: Option<CodexDelivery> },
    /// What the model shows of its thinking.
    Reasoning {
        #[serde(default)]
        summary: Vec<String>,
    },
    /// A shell command. Its output is there once it has ended.
    CommandExecution { id: String, status: CodexCallStatus, command: String, aggregated_output: Option<String> },
    /// A patch.
    FileChange { id: String, status: CodexCallStatus, changes: Vec<CodexFileChange> },
    /// The model looks at an image file.
    ImageView { id: String, path: String },
    /// A search by the model's own provider.
    WebSearch { id: String, query: String },
    /// A call of a tool that errand relays, of one of Codex's MCP servers, or to a subagent.
    #[serde(rename = "dynamicToolCall", alias = "mcpToolCall", alias = "collabAgentToolCall")]
    NamedToolCall {
        id: String,
        status: CodexCallStatus,
        tool: String,
        namespace: Option<String>,
        content_items: Option<Vec<CodexContentPart>>,
    },
    #[serde(other)]
    Other,
}

/// A part of a message or of a tool's result. An image has no text.
#[derive(Deserialize)]
pub struct CodexContentPart {
    pub text: Option<String>,
}

#[derive(Deserialize, PartialEq)]
#[serde(rename_all = "camelCase")]
pub enum CodexDelivery {
    /// A question or an aside in passing, which is not the answer.
    Async,
    #[serde(other)]
    Other,
}

#[derive(Deserialize, PartialEq)]
#[serde(rename_all = "camelCase")]
pub enum CodexCallStatus {
    Completed,
    /// Running, failed or declined.
    #[serde(other)]
    Other,
}

#[derive(Deserialize)]
pub struct CodexFileChange {
    pub path: String,
    pub kind: CodexChangeKind,
}

#[derive(Deserialize)]
pub struct CodexChangeKind {
    /// Where an update also moves the file to.
    pub move_path: Option<String>,
}
