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
    /// The option of the request that is refused, where errand can tell. In a review, `diff` stands for `base`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub field: Option<String>,
}

/// Stable public names. `docs/troubleshooting.md` has an entry for each.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, Display, ToSchema)]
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

/// The commands that take a task's id first.
const TASK_COMMANDS: &[&str] = &["apply", "cancel", "diff", "discard", "logs", "retry", "show", "wait"];

impl Error {
    pub fn new(code: Code, message: impl Into<String>) -> Self {
        Self { code, message: message.into(), hint: String::new(), field: None }
    }

    #[must_use]
    pub fn hint(mut self, hint: impl Into<String>) -> Self {
        self.hint = hint.into();
        self
    }

    #[must_use]
    pub fn field(mut self, option: &str) -> Self {
        self.field = Some(option.into());
        self
    }

    /// Puts the task's id into each command of the hint that lacks one, so that it can be run as it stands. Most
    /// errors arise where no id is known, so a hint says `errand retry` or `errand diff --stat`.
    #[must_use]
    pub fn about(self, task: &str) -> Self {
        self.complete_commands(|command, arguments| match (command, arguments) {
            ("run", "--continue") => Some(format!("--continue {task} PROMPT")),
            ("send", "") => Some(format!("{task} MESSAGE")),
            _ if TASK_COMMANDS.contains(&command) && (arguments.is_empty() || arguments.starts_with("--")) => {
                Some(format!("{task} {arguments}"))
            }
            _ => None,
        })
    }

    /// Likewise for the commands that reply to a request.
    #[must_use]
    pub fn about_request(self, task: &str, request: &str) -> Self {
        self.complete_commands(|command, arguments| match (command, arguments) {
            ("approve" | "deny", "") => Some(format!("{task} {request}")),
            ("send", "--request") => Some(format!("{task} --request {request} ANSWER")),
            _ => None,
        })
    }

    /// For an agent that was started without a task, and so has left no log to point to.
    #[must_use]
    pub fn before_any_task(self, provider: &str) -> Self {
        let Some((advice, _)) = self.hint.split_once("`errand logs`") else { return self };
        let hint = format!("{advice}`errand run -p {provider} hello` and then `errand logs last` show what it prints.");
        self.hint(hint)
    }

    /// `complete` gets each quoted command of errand's with its arguments, and may give it others.
    fn complete_commands(self, complete: impl Fn(&str, &str) -> Option<String>) -> Self {
        let completed = |quoted: &str| {
            let words = quoted.strip_prefix("errand ")?;
            let (command, arguments) = words.split_once(' ').unwrap_or((words, ""));
            Some(format!("errand {command} {}", complete(command, arguments)?.trim_end()))
        };
        let mut pieces: Vec<String> = self.hint.split('`').map(String::from).collect();
        for quoted in pieces.iter_mut().skip(1).step_by(2) {
            if let Some(command) = completed(quoted) {
                *quoted = command;
            }
        }
        self.hint(pieces.join("`"))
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_hints_commands_get_the_id_once() {
        for (hint, expected) in [
            ("`errand retry` or `errand logs`.", "`errand retry t` or `errand logs t`."),
            ("`errand diff --stat` lists them.", "`errand diff t --stat` lists them."),
            (
                "`errand run --continue`, or `errand send`",
                "`errand run --continue t PROMPT`, or `errand send t MESSAGE`",
            ),
            (
                "`errand approve` or `errand send --request`",
                "`errand approve t r` or `errand send t --request r ANSWER`",
            ),
            ("`errand show other`, `errand gc`, errand diff", "`errand show other`, `errand gc`, errand diff"),
        ] {
            let error = Error::invalid("", hint).about_request("t", "r").about("t").about("u");
            assert_eq!(error.hint, expected);
        }
    }
}
