//! Types Codex's failures.

use serde_json::Value;

use crate::agent::{failure, text};
use crate::task::{Code, Error};

/// A refused request. Nearly all have the same code, so only the wording points to the config.
pub fn from_reply(error: &Value) -> Error {
    let message = text(&error["message"]);
    if message.contains("config") {
        Error::new(Code::InvalidConfig, format!("Codex: {message}")).hint("Correct Codex's config.toml.")
    } else {
        failure::from_api(None, &message)
    }
}

/// A failed turn, or an attempt that Codex means to repeat.
pub fn from_turn(error: &Value) -> Error {
    let parts = ["message", "additionalDetails"].into_iter().filter_map(|field| error[field].as_str());
    let message = parts.filter(|part| !part.starts_with("Reconnecting")).collect::<Vec<_>>().join(": ");
    let code = match (error["codexErrorInfo"].as_str().unwrap_or_default(), status(error)) {
        ("unauthorized", _) => Code::NotLoggedIn,
        ("contextWindowExceeded", _) => Code::InputTooLarge,
        ("modelNotFound", _) => Code::UnknownModel,
        ("usageLimitExceeded", _) => Code::QuotaExhausted,
        // A plan that is used up has the kind above.
        ("rateLimitExceeded", _) | (_, Some(429)) => Code::RateLimited,
        (_, status) => return failure::from_api(status, &message),
    };
    Error::new(code, message)
}

/// Whether the API turned the request down, so that it cost nothing.
pub fn is_refusal(error: &Value) -> bool {
    status(error).is_some() || error["codexErrorInfo"] == "internalServerError"
}

fn status(error: &Value) -> Option<i64> {
    error["codexErrorInfo"].as_object()?.values().next()?["httpStatusCode"].as_i64()
}
