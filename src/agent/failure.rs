//! Types the failures that agents report. Only what came on a protocol's error channel belongs here:
//! an answer that talks about a quota is still an answer.

use crate::task::{Code, Error};

/// The supervisor adds the exit status and the agent's last words.
pub fn closed() -> Error {
    Error::new(Code::AgentCrashed, "the agent ended before it finished")
}

/// By the model API's HTTP status where there is one, and else by the wording.
pub fn from_api(status: Option<i64>, message: &str) -> Error {
    let lower = message.to_lowercase();
    let says = |phrases: &[&str]| phrases.iter().any(|phrase| lower.contains(phrase));
    let mentioned = || {
        lower
            .split(|c: char| !c.is_ascii_alphanumeric())
            .find_map(|word| word.parse().ok().filter(|status| matches!(status, 401 | 402 | 429)))
    };
    let code = match status.or_else(mentioned) {
        Some(401) => Code::NotLoggedIn,
        Some(402 | 429) => Code::QuotaExhausted,
        Some(404) => Code::UnknownModel,
        Some(413) => Code::InputTooLarge,
        _ if says(&["authentication", "unauthorized", "not logged in", "invalid api key"]) => Code::NotLoggedIn,
        _ if says(&["quota", "rate limit", "usage limit", "too many requests", "insufficient balance"]) => {
            Code::QuotaExhausted
        }
        _ if says(&["model"])
            && says(&["not found", "not supported", "not available", "does not exist", "unknown model"]) =>
        {
            Code::UnknownModel
        }
        _ if says(&["context length", "context window", "prompt is too long"]) => Code::InputTooLarge,
        _ => Code::AgentError,
    };
    Error::new(code, message)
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
