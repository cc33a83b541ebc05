//! What Codex reports unasked.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::Value;

use super::{CodexEnvironment, CodexItem};
use crate::task::Error;

#[derive(Deserialize)]
#[serde(tag = "method", rename_all_fields = "camelCase")]
pub enum CodexNotification {
    /// Usage from here on is this turn's.
    #[serde(rename = "turn/started")]
    TurnStarted,
    /// The turn is over, for whatever reason.
    #[serde(rename = "turn/completed")]
    TurnCompleted { turn: CodexTurnEnd },
    /// Stands for a `turn/completed` that errand cannot read.
    #[serde(skip)]
    UnreadableTurnEnd(Error),
    /// A message or a call begins.
    #[serde(rename = "item/started")]
    ItemStarted { item: CodexItem },
    /// The same item again, now whole.
    #[serde(rename = "item/completed")]
    ItemCompleted { item: CodexItem },
    /// More of the current message.
    #[serde(rename = "item/agentMessage/delta")]
    MessageDelta { delta: String },
    /// More of the model's thinking, or of its summary.
    #[serde(rename = "item/reasoning/textDelta", alias = "item/reasoning/summaryTextDelta")]
    ReasoningDelta { delta: String },
    /// More of a command's output.
    #[serde(rename = "item/commandExecution/outputDelta")]
    CommandOutputDelta { item_id: String, delta: String },
    /// One model response is over. The API may have given no usage.
    #[serde(rename = "rawResponse/completed")]
    ResponseCompleted { usage: Option<CodexTokenCounts> },
    /// The thread's usage, after a response and its tools.
    #[serde(rename = "thread/tokenUsage/updated")]
    TokenUsageUpdated { token_usage: CodexThreadUsage },
    /// How much of the plan is used.
    #[serde(rename = "account/rateLimits/updated")]
    RateLimitsUpdated { rate_limits: CodexRateLimits },
    /// Another model answers than the one that was asked for.
    #[serde(rename = "model/rerouted")]
    ModelRerouted { to_model: String },
    /// A model request failed. Unless Codex tries again, the turn's end repeats the error.
    #[serde(rename = "error")]
    RequestFailed { error: CodexTurnError, will_retry: bool },
    /// A [`CodexThreadSettings`]. It is read later, so that an unreadable one still ends the wait for it.
    #[serde(rename = "thread/settings/updated")]
    SettingsUpdated {
        #[serde(default)]
        thread_settings: Value,
    },
    /// A line for the log.
    #[serde(rename = "warning")]
    Warning { message: String },
    /// A line for the log, about config.toml.
    #[serde(rename = "configWarning")]
    ConfigWarning { summary: String },
    #[serde(other)]
    Other,
}

/// The thread that a notification is about. Those about the account name none.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct CodexNotificationScope {
    pub thread_id: Option<String>,
}

/// What holds for a thread's next turns.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct CodexThreadSettings {
    /// `None` if Codex does not say.
    pub environments: Option<Vec<CodexEnvironment>>,
    /// Kept whole, so that a refusal can quote it.
    pub sandbox_policy: Value,
    pub approvals_reviewer: String,
}

#[derive(Deserialize)]
pub struct CodexTurnEnd {
    pub status: CodexTurnStatus,
    pub error: Option<CodexTurnError>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum CodexTurnStatus {
    Completed,
    Failed,
    /// Such as `interrupted`.
    #[serde(untagged)]
    Other(String),
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct CodexTurnError {
    pub message: String,
    pub additional_details: Option<String>,
    #[serde(rename = "codexErrorInfo")]
    pub kind: Option<CodexErrorKind>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum CodexErrorKind {
    Unauthorized,
    ContextWindowExceeded,
    ModelNotFound,
    /// The plan is used up.
    UsageLimitExceeded,
    /// Too many requests for the moment.
    RateLimitExceeded,
    InternalServerError,
    /// One entry, whose key names the step that failed, such as `httpConnectionFailed`.
    #[serde(untagged)]
    Http(BTreeMap<String, CodexHttpFailure>),
    #[serde(untagged)]
    Other(IgnoredAny),
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct CodexHttpFailure {
    /// A connection that broke has none.
    pub http_status_code: Option<i64>,
}

#[derive(Deserialize)]
pub struct CodexThreadUsage {
    /// Of all the thread's turns, in this process or an earlier one.
    pub total: CodexTokenCounts,
    /// Of the latest response.
    pub last: CodexTokenCounts,
}

#[derive(Clone, Copy, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct CodexTokenCounts {
    /// With the cached ones.
    pub input_tokens: i64,
    pub cached_input_tokens: i64,
    pub output_tokens: i64,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct CodexRateLimits {
    pub limit_id: Option<String>,
    pub limit_name: Option<String>,
    pub primary: Option<CodexRateWindow>,
    pub secondary: Option<CodexRateWindow>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct CodexRateWindow {
    pub used_percent: f64,
    pub window_duration_mins: Option<i64>,
    /// In seconds since the epoch.
    pub resets_at: Option<i64>,
}
