//! Types the failures that agents report. Only what came on a protocol's error channel belongs here:
//! an answer that talks about a quota is still an answer.

use serde_json::Value;

use super::excerpt;
use crate::task::{Code, Error, Result};

/// The supervisor adds the exit status and the agent's last words.
pub fn closed() -> Error {
    Error::new(Code::AgentCrashed, "the agent ended before it finished")
}

/// A message that does not have the form of the agent's protocol. `subject` names the message.
pub fn unreadable(agent: &str, subject: &str, cause: &str) -> Error {
    Error::new(Code::AgentError, format!("errand cannot read {agent}'s {subject}: {}", excerpt(cause))).hint(format!(
        "{agent} may have changed its protocol. `errand doctor` says whether its version is a tested one."
    ))
}

/// By the model API's HTTP status. A refused login or a used-up plan sends a route's task to another vendor, so
/// neither is ever guessed from the wording, which only tells apart failures that end the task where it is.
pub fn from_api(status: Option<i64>, message: &str) -> Error {
    let lower = message.to_lowercase();
    let says = |phrases: &[&str]| phrases.iter().any(|phrase| lower.contains(phrase));
    let is_absent = says(&["not found", "not supported", "not available", "does not exist", "unknown model"]);
    let code = match status {
        Some(401) => Code::NotLoggedIn,
        Some(402) => Code::QuotaExhausted,
        Some(404) => Code::UnknownModel,
        Some(413) => Code::InputTooLarge,
        // A busy server answers so too. Only the agent can tell that the plan is used up.
        Some(429) => Code::RateLimited,
        _ if says(&["model"]) && is_absent => Code::UnknownModel,
        _ if says(&["context length", "context window", "prompt is too long"]) => Code::InputTooLarge,
        _ => Code::AgentError,
    };
    Error::new(code, in_words(message))
}

/// Some agents pass on the body of the API's response. This puts what such JSON says in its place.
pub fn in_words(message: &str) -> String {
    let Some(start) = message.find('{') else { return message.into() };
    let (before, rest) = message.split_at(start);
    let mut values = serde_json::Deserializer::from_str(rest).into_iter::<Value>();
    match values.next().and_then(Result::ok).as_ref().and_then(wording) {
        Some(words) => format!("{before}{words}{}", &rest[values.byte_offset()..]),
        None => message.into(),
    }
}

/// An error's text, with its code if that is a name. A gateway may have wrapped its upstream's error in its own.
fn wording(body: &Value) -> Option<String> {
    if let Value::String(text) = body {
        return (!text.trim().is_empty()).then(|| in_words(text));
    }
    let says = |field: &str| wording(body.get(field)?);
    if body["error"].is_object() {
        return says("error");
    }
    let words = ["message", "error_description", "detail", "details", "error"].into_iter().find_map(says)?;
    match ["code", "type", "error"].into_iter().find_map(|field| body[field].as_str()) {
        Some(name) if !words.contains(name) && !name.contains('{') => Some(format!("{words} ({name})")),
        _ => Some(words),
    }
}

/// Counts how often in a row a login was refused. Agents retry that for minutes, like any other failure.
#[derive(Default)]
pub struct LoginRefusals(usize);

impl LoginRefusals {
    /// The first ones may be cured by renewing the login.
    const MOST: usize = 3;

    /// Takes the cause of a retry, and fails with it once the login is beyond help.
    pub fn note_retry(&mut self, cause: Error) -> Result<()> {
        self.0 = if cause.code == Code::NotLoggedIn { self.0 + 1 } else { 0 };
        if self.0 < Self::MOST { Ok(()) } else { Err(cause) }
    }

    pub fn note_response(&mut self) {
        self.0 = 0;
    }
}

/// The model stopped, but not because it was done.
pub fn cut_short(reason: &str) -> Error {
    Error::new(Code::AgentError, format!("the agent stopped before it finished: {reason}"))
        .hint("What it had said is kept. Narrow or reword the task, and try again.")
}

/// The agent would not open a thread that it once had. Errors with a cause of their own stay as they are.
pub fn not_resumed(thread: &str, cause: Error) -> Error {
    if !matches!(cause.code, Code::AgentError | Code::UnknownModel) {
        return cause;
    }
    Error::new(Code::ResumeFailed, format!("the agent could not open its thread {thread}: {cause}"))
        .hint(NOT_RESUMED_HINT)
}

pub const NOT_RESUMED_HINT: &str =
    "No new thread was started, and the conversation stays bound to this one. Restore it, or start a new task.";

pub fn held(thread: &str, holder: &str) -> Error {
    Error::new(Code::ThreadBusy, format!("the thread {thread} is open in {holder}"))
        .hint("Close it there, or quit that program, and try again.")
}

pub fn takes_no_images(who: &str) -> Error {
    Error::new(Code::Unsupported, format!("{who} takes no images")).hint("Leave them out, or choose another that does.")
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::policy::failover::may_fail_over;

    #[test]
    fn a_response_body_becomes_its_words() {
        for (reported, shown) in [
            (r#"{"type":"error","error":{"type":"bad_request","message":"No \"x\"."}}"#, r#"No "x". (bad_request)"#),
            (r#"API Error: 500 {"error":{"code":500,"message":"Down"}}, id: 7"#, "API Error: 500 Down, id: 7"),
            (r#"{"error":{"message":"{\"error\":{\"message\":\"Inner\"}}"}}"#, "Inner"),
            (r#"{"detail":"Not for this plan"}"#, "Not for this plan"),
            (r#"{"error":"invalid_grant","error_description":"Expired"}"#, "Expired (invalid_grant)"),
            (r#"Internal error ({"details":"No disk"})"#, "Internal error (No disk)"),
            (r#"Unknown {"a":1}"#, r#"Unknown {"a":1}"#),
            ("expected `{`", "expected `{`"),
        ] {
            assert_eq!(from_api(None, reported).message, shown);
        }
    }

    #[test]
    fn only_a_status_moves_a_route() {
        for (status, message, code, moves) in [
            (Some(401), "no", Code::NotLoggedIn, true),
            (Some(402), "no", Code::QuotaExhausted, true),
            (Some(429), "You have exceeded your quota", Code::RateLimited, false),
            (Some(503), "Unavailable", Code::AgentError, false),
            (Some(403), "Unauthorized", Code::AgentError, false),
            (Some(404), "no", Code::UnknownModel, false),
            (Some(413), "no", Code::InputTooLarge, false),
            (Some(500), "the quota service failed: 429", Code::AgentError, false),
            (Some(529), "Overloaded", Code::AgentError, false),
            (Some(400), "That model does not exist", Code::UnknownModel, false),
            (Some(400), "over the context window", Code::InputTooLarge, false),
            (None, "TypeError at /app/index.js:401:7", Code::AgentError, false),
            (None, "Disk quota exceeded", Code::AgentError, false),
            (None, "API error 429: too many requests, rate limit", Code::AgentError, false),
            (None, "git: Authentication failed, not logged in", Code::AgentError, false),
        ] {
            let error = from_api(status, message);
            assert_eq!((error.code, may_fail_over(&error)), (code, moves), "{status:?} {message}");
        }
    }
}
