//! What a door returns for a task.

use serde::Serialize;
use utoipa::ToSchema;

use super::{
    Attempt, Changes, Check, CheckState, Denial, Error, Pending, SandboxChoice, State, Task, Usage, UsageFigures,
};

/// The one result that every door returns.
#[derive(Clone, Debug, Serialize, ToSchema)]
pub struct TaskResult {
    pub task_id: String,
    pub provider: String,
    pub model: Option<String>,
    pub state: State,
    pub trust: &'static str,
    /// Only if it is `external`: errand did not confine the task.
    #[serde(skip_serializing_if = "SandboxChoice::is_errands")]
    #[schema(required = false)]
    pub sandbox: SandboxChoice,
    #[serde(flatten)]
    pub page: Page,
    pub error: Option<Error>,
    pub denied: Vec<Denial>,
    /// What a `waiting` task waits on.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub pending: Vec<Pending>,
    #[schema(value_type = UsageFigures)]
    pub usage: Usage,
    /// Only for a `write` task that has ended.
    pub changes: Option<Changes>,
    /// Those changes, if they are few.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub diff: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub check: Option<Check>,
    /// The user's changes that the attached diff only named.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    #[schema(required = false)]
    pub not_attached: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub group_id: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub conversation_id: Option<String>,
    /// It follows a task that was not kept, and got that one's prompt and answer as text.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub replayed: bool,
    /// Only in a group, for the comparison.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub duration_ms: Option<u64>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub attempts: Vec<Attempt>,
    /// The task's page, while `errand serve` runs.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub dashboard_url: Option<String>,
}

/// A stretch of a stored text. `truncated` without a `next_offset` means that the rest was not stored.
#[derive(Clone, Debug, Default, Serialize, ToSchema)]
pub struct Page {
    pub output: String,
    pub truncated: bool,
    pub next_offset: Option<usize>,
}

impl TaskResult {
    pub fn new(task: Task, page: Page, usage: Usage) -> Self {
        Self {
            duration_ms: if task.group_id.is_some() { task.duration_ms() } else { None },
            group_id: task.group_id,
            conversation_id: task.conversation_id,
            replayed: task.replayed,
            task_id: task.id,
            provider: task.provider,
            model: task.model,
            state: task.state,
            trust: "untrusted",
            sandbox: task.outcome.sandbox,
            page,
            error: task.outcome.error,
            denied: task.outcome.denied,
            pending: Vec::new(),
            usage,
            changes: None,
            diff: None,
            check: None,
            not_attached: Vec::new(),
            attempts: task.outcome.attempts,
            dashboard_url: None,
        }
    }

    /// The agent did its work, and that passed its check if it had one.
    pub fn is_success(&self) -> bool {
        self.state == State::Succeeded && !self.has_unpassed_check()
    }

    pub fn state_in_words(&self) -> String {
        self.state.in_words(self.check.as_ref().map(|check| check.state))
    }

    pub fn sandbox_notice(&self) -> Option<&'static str> {
        (!self.sandbox.is_errands()).then_some("The sandbox is external: errand did not confine this task.")
    }

    pub fn has_unpassed_check(&self) -> bool {
        self.check.as_ref().is_some_and(|check| check.state != CheckState::Passed)
    }
}
