//! Types Codex's failures.

use serde_json::Value;

use crate::agent::{failure, text};
use crate::task::{Code, Error};

/// A refused request. Nearly all have the same code, so the wording decides.
pub fn from_reply(error: &Value) -> Error {
    let message = text(&error["message"]);
    if message.contains("unknown variant") && message.starts_with("Invalid request") {
        Error::new(Code::UnsupportedVersion, message)
    } else if message.contains("config") {
        Error::new(Code::InvalidConfig, format!("Codex: {message}")).hint("Correct Codex's config.toml.")
    } else {
        failure::from_api(None, &message)
    }
}

/// A failed turn, or an attempt that Codex means to repeat.
pub fn from_turn(error: &Value) -> Error {
    let parts = ["message", "additionalDetails"].into_iter().filter_map(|field| error[field].as_str());
    let message = parts.filter(|part| !part.starts_with("Reconnecting")).collect::<Vec<_>>().join(": ");
    let code = match error["codexErrorInfo"].as_str().unwrap_or_default() {
        "unauthorized" => Code::NotLoggedIn,
        "contextWindowExceeded" => Code::InputTooLarge,
        "modelNotFound" => Code::UnknownModel,
        kind if kind.ends_with("LimitExceeded") => Code::QuotaExhausted,
        _ => return failure::from_api(status(error), &message),
    };
    Error::new(code, message)
}

/// Whether the API itself turned the request down. Other failures may be the websocket's, and
/// Codex falls back to plain HTTP only after its last retry.
pub fn is_from_api(error: &Value) -> bool {
    matches!(status(error), Some(401 | 500..)) || error["codexErrorInfo"] == "internalServerError"
}

fn status(error: &Value) -> Option<i64> {
    error["codexErrorInfo"].as_object()?.values().next()?["httpStatusCode"].as_i64()
}
