//! What Claude Code writes: on its wire, in its stored sessions, and in the user's settings.
//!
//! Only what errand reads is named. A field is optional only where it may really be absent, so that a renamed one
//! is noticed.

use std::collections::BTreeMap;
use std::path::PathBuf;

use serde::de::{DeserializeOwned, Error as _};
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::{Map, Value};

use crate::agent::excerpt;
use crate::task::{Code, Error, Result};

/// Moves the strings out of `message`, so that a large one is not copied. `what` names it in the error.
pub fn parse<T: DeserializeOwned>(what: &str, message: Value) -> Result<T> {
    serde_json::from_value(message).map_err(|cause| {
        Error::new(Code::AgentError, format!("cannot read Claude Code's {what}: {}", excerpt(&cause.to_string())))
    })
}

/// A line of Claude Code's output.
#[derive(Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum ClaudeMessage {
    /// News of the session itself.
    System(SystemEvent),
    /// A piece of the model's response, as the API streams it.
    StreamEvent { event: ApiStreamEvent },
    /// Whole blocks of the model's response.
    Assistant(AssistantMessage),
    /// The results of tool calls or, in a stored session, what the user typed.
    User { message: MessageBody },
    /// How much of the plan is used.
    RateLimitEvent { rate_limit_info: RateLimitInfo },
    /// What has become of a message that errand sent.
    CommandLifecycle { state: String, command_uuid: String },
    /// Claude Code waits for a reply. The request is parsed later, so that an unreadable one gets a reply too.
    ControlRequest {
        request_id: Value,
        #[serde(default)]
        request: Value,
    },
    /// The reply to a [`ControlCommand`].
    ControlResponse { response: ControlReply },
    /// The end of a turn.
    Result(Box<ClaudeTurnResult>),
    #[serde(other)]
    Unknown,
}

/// What can be told of a message before it is parsed, and so also of one that cannot be.
#[derive(Default, Deserialize)]
pub struct MessageLabel {
    #[serde(default, rename = "type")]
    pub kind: String,
}

impl MessageLabel {
    pub fn of(message: &Value) -> Self {
        Self::deserialize(message).unwrap_or_default()
    }

    pub fn ends_turn(&self) -> bool {
        self.kind == "result"
    }

    pub fn is_reply(&self) -> bool {
        self.kind == "control_response"
    }

    pub fn describe(&self) -> String {
        format!("`{}` message", excerpt(&self.kind))
    }
}

#[derive(Deserialize)]
#[serde(tag = "subtype", rename_all = "snake_case")]
pub enum SystemEvent {
    /// A turn begins.
    Init { model: String, session_id: String },
    /// Claude Code's own rules refused a call.
    PermissionDenied { tool_use_id: String, tool_name: String },
    /// A model request failed and will be sent again. It has no status if the connection failed.
    ApiRetry { error_status: Option<i64>, error: String },
    #[serde(other)]
    Unknown,
}

/// A gateway may stand in for the API, and leave out the model or the counts.
#[derive(Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum ApiStreamEvent {
    /// A response begins, and tells its input.
    MessageStart { message: ResponseStart },
    /// More of one block.
    ContentBlockDelta { delta: BlockDelta },
    /// A response ends, and tells its output.
    MessageDelta { delta: ResponseEnd, usage: Option<ApiUsage> },
    #[serde(other)]
    Unknown,
}

#[derive(Deserialize)]
pub struct ResponseStart {
    pub id: Option<String>,
    pub model: Option<String>,
    pub usage: Option<ApiUsage>,
}

/// A piece of a tool's arguments, or of a signature, has neither.
#[derive(Deserialize)]
pub struct BlockDelta {
    pub text: Option<String>,
    pub thinking: Option<String>,
}

#[derive(Deserialize)]
pub struct ResponseEnd {
    pub stop_reason: Option<ApiStopReason>,
}

#[derive(Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ApiStopReason {
    /// The output limit. Claude Code has the model continue.
    MaxTokens,
    /// The model waits for the results of its calls.
    ToolUse,
    /// The model declined the task.
    Refusal,
    #[serde(other)]
    Other,
}

#[derive(Default, Deserialize)]
pub struct ApiUsage {
    pub input_tokens: Option<i64>,
    pub cache_read_input_tokens: Option<i64>,
    pub cache_creation_input_tokens: Option<i64>,
    pub output_tokens: Option<i64>,
}

#[derive(Deserialize)]
pub struct AssistantMessage {
    pub message: MessageBody,
    /// With this, the text is the error's and not the model's.
    pub error: Option<ClaudeErrorKind>,
    /// A stored session has its ids in [`RowLinks`] instead.
    pub session_id: Option<String>,
    pub uuid: Option<String>,
    /// Set on a subagent's messages.
    pub parent_tool_use_id: Option<String>,
}

#[derive(Clone, Copy, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ClaudeErrorKind {
    /// There is no login, or it was refused.
    AuthenticationFailed,
    /// The plan is used up for now.
    RateLimit,
    /// The account has no credit.
    BillingError,
    /// The model does not exist, or the account lacks it.
    ModelNotFound,
    #[serde(other)]
    Other,
}

#[derive(Deserialize)]
pub struct MessageBody {
    /// The API's id for a response.
    pub id: Option<String>,
    #[serde(default, deserialize_with = "text_or_blocks")]
    pub content: Vec<MessageBlock>,
}

#[derive(Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum MessageBlock {
    /// Words of the model, the user or a tool.
    Text { text: String },
    /// The model calls a tool.
    ToolUse {
        id: String,
        name: String,
        #[serde(default)]
        input: Value,
    },
    /// What came of a call.
    ToolResult {
        tool_use_id: String,
        #[serde(default, deserialize_with = "text_or_blocks")]
        content: Vec<MessageBlock>,
        is_error: Option<bool>,
    },
    #[serde(other)]
    Unknown,
}

impl MessageBlock {
    pub fn into_text(self) -> Option<String> {
        match self {
            Self::Text { text } => Some(text),
            _ => None,
        }
    }
}

/// A bare string stands for one block of text. An untagged enum would copy it.
fn text_or_blocks<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<MessageBlock>, D::Error> {
    match Value::deserialize(deserializer)? {
        Value::Null => Ok(Vec::new()),
        Value::String(text) => Ok(vec![MessageBlock::Text { text }]),
        blocks => serde_json::from_value(blocks).map_err(D::Error::custom),
    }
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct RateLimitInfo {
    pub status: String,
    /// The name of the window that the status and the figures are about.
    pub rate_limit_type: Option<String>,
    #[serde(flatten)]
    pub figures: WindowFigures,
    pub is_using_overage: Option<bool>,
    pub unified_windows: Option<BTreeMap<String, WindowFigures>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct WindowFigures {
    /// From 0 to 1.
    pub utilization: Option<f64>,
    /// In seconds since the epoch.
    pub resets_at: Option<f64>,
}

#[derive(Deserialize)]
pub struct ClaudeTurnResult {
    /// `success`, also after an API failure, or the name of an error.
    pub subtype: String,
    pub is_error: bool,
    /// The last message. Only `success` has it; the others have `errors`.
    pub result: Option<String>,
    #[serde(default)]
    pub errors: Vec<String>,
    pub structured_output: Option<Value>,
    pub stop_reason: Option<ApiStopReason>,
    pub terminal_reason: Option<String>,
    pub api_error_status: Option<i64>,
    /// Of the whole session, as is `model_usage`.
    pub total_cost_usd: Option<f64>,
    #[serde(rename = "modelUsage")]
    pub model_usage: Option<BTreeMap<String, ModelTotals>>,
    #[serde(default)]
    pub permission_denials: Vec<DeniedToolUse>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ModelTotals {
    pub input_tokens: i64,
    pub output_tokens: i64,
    pub cache_read_input_tokens: Option<i64>,
    pub cache_creation_input_tokens: Option<i64>,
    #[serde(rename = "costUSD")]
    pub cost_usd: Option<f64>,
}

#[derive(Deserialize)]
pub struct DeniedToolUse {
    pub tool_use_id: String,
    pub tool_name: String,
    #[serde(default)]
    pub tool_input: Value,
}

/// What Claude Code asks of errand.
#[derive(Deserialize)]
#[serde(tag = "subtype", rename_all = "snake_case")]
pub enum ClaudeRequest {
    /// Permission for a call, or answers to the questions in one.
    CanUseTool(ToolUseRequest),
    #[serde(other)]
    Unknown,
}

#[derive(Deserialize)]
pub struct ToolUseRequest {
    #[serde(default)]
    pub tool_use_id: String,
    pub tool_name: String,
    pub input: Map<String, Value>,
}

/// What errand asks of Claude Code.
#[derive(Serialize, strum::IntoStaticStr)]
#[serde(tag = "subtype", rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum ControlCommand {
    /// Answered with [`ClaudeHello`].
    Initialize,
    /// Answered with [`SessionUsageReply`].
    GetUsage { skip_behaviors: bool },
    /// Answered with [`SetServersReply`].
    McpSetServers { servers: Map<String, Value> },
    /// Answered with nothing. An alias costs no model request.
    SetModel { model: &'static str },
    /// Answered, in effect, by the turn's result.
    Interrupt { cancel_queued: bool },
}

#[derive(Deserialize)]
pub struct ControlReply {
    pub request_id: String,
    pub error: Option<String>,
    /// Its type depends on the command.
    #[serde(default)]
    pub response: Value,
}

/// Comes in place of any reply when Claude Code cannot start.
#[derive(Deserialize)]
pub struct StartupFailure {
    #[serde(rename = "startup_failure_reason")]
    _reason: String,
    #[serde(default)]
    pub errors: Vec<String>,
}

#[derive(Deserialize)]
pub struct ClaudeHello {
    /// Old releases do not say.
    pub claude_code_version: Option<String>,
    pub account: ClaudeAccount,
    pub models: Vec<ClaudeModel>,
}

/// Which fields are there depends on the kind of login.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ClaudeAccount {
    pub api_provider: Option<String>,
    pub api_key_source: Option<String>,
    pub token_source: Option<String>,
    pub subscription_type: Option<String>,
    pub email: Option<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ClaudeModel {
    pub value: String,
    #[serde(default)]
    pub description: String,
    #[serde(default)]
    pub supported_effort_levels: Vec<String>,
}

#[derive(Deserialize)]
pub struct SessionUsageReply {
    pub session: SessionTotals,
}

#[derive(Deserialize)]
pub struct SessionTotals {
    pub total_cost_usd: f64,
    pub model_usage: BTreeMap<String, ModelTotals>,
}

#[derive(Deserialize)]
pub struct SetServersReply {
    /// By the name of each server that could not be used.
    #[serde(default)]
    pub errors: Map<String, Value>,
}

/// A row of a stored session that holds a message.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct HistoryRow {
    #[serde(flatten)]
    pub links: RowLinks,
    /// On a tool's result: the row that holds the call.
    #[serde(rename = "sourceToolAssistantUUID")]
    pub call_row: Option<String>,
    pub cwd: Option<PathBuf>,
    /// Claude Code wrote this in the user's name, as it does a summary.
    #[serde(default)]
    pub is_meta: bool,
    #[serde(default)]
    pub is_compact_summary: bool,
    #[serde(flatten)]
    pub message: ClaudeMessage,
}

/// A row's place in its session's tree.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct RowLinks {
    pub uuid: String,
    pub parent_uuid: Option<String>,
    /// After a compaction, the link to what came before has this name.
    pub logical_parent_uuid: Option<String>,
    /// The row is a subagent's.
    #[serde(default)]
    pub is_sidechain: bool,
}

/// A row that names its session, in the user's words or the model's.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct TitleRow {
    pub custom_title: Option<String>,
    pub ai_title: Option<String>,
}

/// The file that each running Claude Code keeps under `sessions`.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct SessionRegistration {
    pub pid: u32,
    pub session_id: String,
    /// In milliseconds since the epoch.
    pub started_at: u64,
}

/// The user's `settings.json`. Each helper is a command of the user's.
#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ClaudeUserSettings {
    pub model: Option<String>,
    pub effort_level: Option<String>,
    /// Numbers and booleans occur too.
    pub env: Option<BTreeMap<String, Value>>,
    pub api_key_helper: Option<String>,
    pub custom_headers_helper: Option<String>,
    pub proxy_auth_helper: Option<String>,
    pub aws_auth_refresh: Option<String>,
    pub aws_credential_export: Option<String>,
    pub gcp_auth_refresh: Option<String>,
}
