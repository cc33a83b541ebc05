//! Types Codex's failures.

use super::messages::{CodexErrorKind, CodexRefusal, CodexTurnError};
use crate::agent::failure;
use crate::task::{Code, Error};

/// A refused request. Nearly all have the same code, so only the wording points to the config.
pub fn from_reply(CodexRefusal { message }: &CodexRefusal) -> Error {
    if message.contains("config") {
        Error::new(Code::InvalidConfig, format!("Codex: {message}")).hint("Correct Codex's config.toml.")
    } else {
        failure::from_api(None, message)
    }
}

/// A failed turn, or an attempt that Codex means to repeat.
pub fn from_turn(error: &CodexTurnError) -> Error {
    let parts = [Some(error.message.as_str()), error.additional_details.as_deref()];
    let parts: Vec<&str> = parts.into_iter().flatten().filter(|part| !part.starts_with("Reconnecting")).collect();
    let message = parts.join(": ");
    let status = http_status(error);
    let code = match error.kind {
        Some(CodexErrorKind::Unauthorized) => Code::NotLoggedIn,
        Some(CodexErrorKind::ContextWindowExceeded) => Code::InputTooLarge,
        Some(CodexErrorKind::ModelNotFound) => Code::UnknownModel,
        Some(CodexErrorKind::UsageLimitExceeded) => Code::QuotaExhausted,
        Some(CodexErrorKind::RateLimitExceeded) => Code::RateLimited,
        _ => return failure::from_api(status, &message),
    };
    Error::new(code, failure::in_words(&message))
}

/// Whether the API turned the request down, so that it cost nothing.
pub fn is_refusal(error: &CodexTurnError) -> bool {
    http_status(error).is_some() || matches!(error.kind, Some(CodexErrorKind::InternalServerError))
}

fn http_status(error: &CodexTurnError) -> Option<i64> {
    match &error.kind {
        Some(CodexErrorKind::Http(failures)) => failures.values().next()?.http_status_code,
        _ => None,
    }
}
