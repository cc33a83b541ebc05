//! The one error type, and its public codes.

use serde::{Deserialize, Serialize};
use strum::Display;
use utoipa::ToSchema;

pub type Result<T, E = Error> = std::result::Result<T, E>;

/// A refusal or a task's failure: what happened, and what to do next.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, thiserror::Error, ToSchema)]
#[error("{message}")]
pub struct Error {
    pub code: Code,
    pub message: String,
    #[serde(default)]
    pub hint: String,
}

/// Stable public names. `docs/troubleshooting.md` has an entry for each.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, Display, strum::VariantArray, ToSchema)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Code {
    InvalidConfig,
    InvalidRequest,
    Unauthorized,
    ForeignOrigin,
    UnknownProvider,
    NotFound,
    IdConflict,
    TooLate,
    ThreadBusy,
    ResumeFailed,
    InputTooLarge,
    DirectoryNotAllowed,
    AccessNotAllowed,
    Unsupported,
    DepthExceeded,
    QueueFull,
    RateLimited,
    BudgetExhausted,
    NotInstalled,
    NotRunning,
    UnsupportedVersion,
    NotLoggedIn,
    ApiKeyNotAllowed,
    QuotaExhausted,
    UnknownModel,
    CapReached,
    PolicyViolation,
    AgentCrashed,
    AgentError,
    ToolServerFailed,
    NoAnswer,
    SchemaMismatch,
    OutputTooLarge,
    TimedOut,
    Stalled,
    Cancelled,
    Orphaned,
    ApplyConflict,
    NeedsForce,
    GitFailed,
    StorageFailed,
    Internal,
}

impl Error {
    pub fn new(code: Code, message: impl Into<String>) -> Self {
        Self { code, message: message.into(), hint: String::new() }
    }

    #[must_use]
    pub fn hint(mut self, hint: impl Into<String>) -> Self {
        self.hint = hint.into();
        self
    }

    pub fn invalid(message: impl Into<String>, hint: impl Into<String>) -> Self {
        Self::new(Code::InvalidRequest, message).hint(hint)
    }

    /// A failure of the operating system or of errand, which the user's input did not cause.
    pub fn internal(doing: &str, cause: impl std::fmt::Display) -> Self {
        Self::new(Code::Internal, format!("could not {doing}: {cause}"))
            .hint("Check free disk space, memory and process limits, then try again.")
    }
}
