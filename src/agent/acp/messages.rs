//! What errand reads of an ACP agent's messages, where the ACP crate's own type would not do.
//!
//! Those types lose a whole message over one value that is newer than the crate, or over a missing field that errand
//! has no use for. These hold only what errand reads, and are made of the crate's types wherever they can be.

use agent_client_protocol::schema::ProtocolVersion;
use agent_client_protocol::v1::schema::{
    AgentCapabilities, Cost, LoadSessionResponse, PermissionOptionId, PermissionOptionKind, SessionId, StopReason,
    ToolCallLocation, ToolCallStatus,
};
use serde::Deserialize;
use serde::de::{DeserializeOwned, IgnoredAny};
use serde_json::Value;

use crate::agent::{Link, Update, excerpt};
use crate::task::{Code, Error, Result, Spend};

/// Moves the strings out of `message`, so that a large one is not copied. `what` names it in the error.
pub fn parse<T: DeserializeOwned>(what: &str, message: Value) -> Result<T> {
    serde_json::from_value(message).map_err(|cause| {
        Error::new(Code::AgentError, format!("cannot read the agent's {what}: {}", excerpt(&cause.to_string())))
    })
}

/// For a message that the turn can go on without.
pub fn parse_or_log<T: DeserializeOwned>(method: &str, params: Value, link: &Link) -> Option<T> {
    parse(method, params).inspect_err(|error| link.report(Update::Log(format!("{error}\n")))).ok()
}

/// One of the crate's words, or one that it does not have yet.
#[derive(PartialEq, Deserialize)]
#[serde(untagged)]
pub enum OrNewer<T> {
    Known(T),
    Newer(String),
}

/// Enough of any line to tell a notification from the rest.
#[derive(Deserialize)]
pub struct AcpEnvelope {
    #[serde(rename = "jsonrpc")]
    _version: IgnoredAny,
    pub id: Option<IgnoredAny>,
    pub method: Option<String>,
    #[serde(default)]
    pub params: Value,
}

/// The reply to `initialize`.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct AcpHello {
    pub protocol_version: ProtocolVersion,
    pub agent_capabilities: Option<AgentCapabilities>,
    pub agent_info: Option<AcpAgentInfo>,
}

#[derive(Default, Deserialize)]
pub struct AcpAgentInfo {
    pub name: Option<String>,
    pub version: Option<String>,
}

/// The reply to any request that opens a session or changes its options.
#[derive(Deserialize)]
#[serde(try_from = "Value")]
pub struct SessionReply {
    /// Only for a session that is new.
    pub session_id: Option<SessionId>,
    /// Its modes and config options. The crate passes over an option of a kind that it does not know.
    pub offer: LoadSessionResponse,
    pub models: Option<LegacyModels>,
}

/// The crate's type cannot be flattened into another, so the reply is read twice.
impl TryFrom<Value> for SessionReply {
    type Error = serde_json::Error;

    fn try_from(reply: Value) -> serde_json::Result<Self> {
        #[derive(Default, Deserialize)]
        #[serde(rename_all = "camelCase")]
        struct BesideOffer {
            session_id: Option<SessionId>,
            models: Option<LegacyModels>,
        }
        let BesideOffer { session_id, models } = Option::deserialize(&reply)?.unwrap_or_default();
        let offer = Option::deserialize(reply)?.unwrap_or_default();
        Ok(Self { session_id, offer, models })
    }
}

/// How agents offered models before there were config options.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct LegacyModels {
    pub current_model_id: Option<String>,
    #[serde(default)]
    pub available_models: Vec<LegacyModel>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct LegacyModel {
    pub model_id: String,
    #[serde(default)]
    pub name: String,
}

/// The reply to `session/prompt`.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct PromptOutcome {
    pub stop_reason: OrNewer<StopReason>,
    pub usage: Option<AcpTokenCounts>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct AcpTokenCounts {
    input_tokens: Option<i64>,
    output_tokens: Option<i64>,
    thought_tokens: Option<i64>,
    total_tokens: Option<i64>,
    cached_read_tokens: Option<i64>,
}

impl AcpTokenCounts {
    /// Agents differ in whether cached input is part of `inputTokens`; their total settles it.
    pub fn spend(&self) -> Spend {
        let output_tokens = self.output_tokens.map(|output| output.saturating_add(self.thought_tokens.unwrap_or(0)));
        let by_total = self.total_tokens.zip(output_tokens).map(|(total, output)| total.saturating_sub(output));
        Spend {
            input_tokens: self.input_tokens.max(by_total),
            output_tokens,
            cached_tokens: self.cached_read_tokens,
            ..Spend::default()
        }
    }
}

#[derive(Deserialize)]
pub struct UpdateNotification {
    pub update: AcpUpdate,
}

impl UpdateNotification {
    pub const METHOD: &str = "session/update";
}

#[derive(Deserialize)]
#[serde(tag = "sessionUpdate", rename_all = "snake_case")]
pub enum AcpUpdate {
    /// A piece of what the user asked, when a session's history is read.
    UserMessageChunk { content: MaybeText },
    /// A piece of the answer.
    AgentMessageChunk { content: MaybeText },
    /// A piece of the model's reasoning.
    AgentThoughtChunk { content: MaybeText },
    /// A call begins.
    ToolCall(AcpToolCall),
    /// What has changed about a call.
    ToolCallUpdate(AcpToolCall),
    /// What the whole session has cost so far, if the agent knows.
    UsageUpdate { cost: Option<Cost> },
    #[serde(other)]
    Unknown,
}

/// A content block. An image or a link has no text.
#[derive(Deserialize)]
pub struct MaybeText {
    pub text: Option<String>,
}

/// Any message about a call may leave out what an earlier one said.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct AcpToolCall {
    pub tool_call_id: String,
    /// The agent's own word, which also serves as the call's name.
    pub kind: Option<String>,
    pub status: Option<OrNewer<ToolCallStatus>>,
    pub title: Option<String>,
    pub content: Option<Vec<ToolOutputPart>>,
    pub locations: Option<Vec<ToolCallLocation>>,
    #[serde(default)]
    pub raw_input: Value,
    #[serde(default)]
    pub raw_output: Value,
    #[serde(default, rename = "_meta")]
    pub meta: Value,
}

/// A diff or a terminal has no content.
#[derive(Deserialize)]
pub struct ToolOutputPart {
    content: Option<MaybeText>,
}

impl ToolOutputPart {
    pub fn into_text(self) -> Option<String> {
        self.content?.text
    }
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct AcpPermissionRequest {
    pub tool_call: AcpToolCall,
    options: Vec<OfferedVerdict>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct OfferedVerdict {
    option_id: PermissionOptionId,
    kind: OrNewer<PermissionOptionKind>,
}

impl AcpPermissionRequest {
    pub const METHOD: &str = "session/request_permission";

    /// Neither an option's id nor its place says what it does.
    pub fn option(&self, kind: PermissionOptionKind) -> Option<PermissionOptionId> {
        let option = self.options.iter().find(|option| option.kind == OrNewer::Known(kind))?;
        Some(option.option_id.clone())
    }
}

/// ACP has usage only for a whole prompt. Any agent, or a plugin in it, may send this after each model response.
#[derive(Deserialize)]
pub struct ResponseUsageNotification {
    #[serde(flatten)]
    pub tokens: AcpTokenCounts,
    pub usd: Option<f64>,
    /// Unset, it is the session's.
    pub model: Option<String>,
}

impl ResponseUsageNotification {
    pub const METHOD: &str = "_errand/usage";
}

/// Any agent may send this after a model request that failed.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ApiErrorNotification {
    pub message: String,
    /// The HTTP status.
    pub status: Option<i64>,
    /// It takes precedence over the status.
    pub kind: Option<ApiErrorKind>,
    pub will_retry: Option<bool>,
}

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ApiErrorKind {
    /// The vendor is busy.
    RateLimited,
    /// The plan is used up.
    QuotaExhausted,
    #[serde(other)]
    Other,
}

impl ApiErrorNotification {
    pub const METHOD: &str = "_errand/api_error";
}
