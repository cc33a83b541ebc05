use serde::Serialize;

use super::{Attempt, Denial, Error, State, Task, Usage};

/// The one result that every door returns.
#[derive(Clone, Debug, Serialize)]
pub struct TaskResult {
    pub task_id: String,
    pub provider: String,
    pub model: Option<String>,
    pub state: State,
    pub trust: &'static str,
    #[serde(flatten)]
    pub page: Page,
    pub error: Option<Error>,
    pub denied: Vec<Denial>,
    pub usage: Usage,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub attempts: Vec<Attempt>,
}

/// A stretch of a stored text. `truncated` without a `next_offset` means that the rest was not stored.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Page {
    pub output: String,
    pub truncated: bool,
    pub next_offset: Option<usize>,
}

impl TaskResult {
    pub fn new(task: Task, page: Page, usage: Usage) -> Self {
        Self {
            task_id: task.id,
            provider: task.provider,
            model: task.model,
            state: task.state,
            trust: "untrusted",
            page,
            error: task.outcome.error,
            denied: task.outcome.denied,
            usage,
            attempts: task.outcome.attempts,
        }
    }
}
