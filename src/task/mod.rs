//! The vocabulary that every layer shares. Nothing here does I/O.

mod apply;
mod approvals;
mod attached_diff;
mod caller;
mod conversation;
mod error;
mod event;
mod fingerprint;
pub mod front_matter;
mod interval;
pub mod limits;
mod network;
mod options;
mod request;
mod result;
mod review;
mod role;
mod scrub;
mod spend;
pub mod text;
mod tool_server;
mod workspace;

use std::path::PathBuf;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use strum::{Display, EnumString, IntoStaticStr};
use utoipa::ToSchema;

pub use apply::{
    Applied, ApplyHistory, ApplyOptions, ApplyRecord, ApplyUndo, BranchApply, FilesApply, MadeBranch, PathForm,
};
pub use approvals::{Approvals, Pending, Reply, RequestKind, SteerMessage};
pub use attached_diff::{AttachedDiff, Comparison, DiffContent, DiffFile, DiffTarget, LineSource, Omission};
pub use caller::{Caller, Grants};
pub use conversation::{
    Beginning, Conversation, Entry, Exchange, ForkPoint, History, Image, NativeThread, Position, Purpose,
};
pub use error::{Code, Error, Result};
pub use event::{Event, EventKind};
pub use fingerprint::{Fingerprint, WorkspaceSecrets};
pub use interval::Interval;
pub use network::{HostPattern, Network, NetworkGrant, is_loopback_host, loopback_addresses, parse_host};
pub use options::{OptionName, TaskOptions};
pub use request::{Request, RequestHead};
pub use result::{Page, TaskResult};
pub use review::{Finding, OtherView, ReviewRequest, ReviewResult, ReviewScope, ReviewSummary, Severity};
pub use role::Role;
pub use scrub::{Scrubber, Secrets};
pub use spend::{Cap, PlanWindow, Spend, Unit, Usage, UsageFigures};
pub use tool_server::ToolServer;
pub use workspace::{
    Changes, Check, CheckState, Decision, FileChange, FileStatus, Placement, PrivateModes, SetAsideWork, Source, Trees,
    Workspace,
};

/// A task as the store knows it, without its large texts.
#[derive(Clone, Debug, Serialize, ToSchema)]
pub struct Task {
    /// The order of acceptance, which is also the queue's order.
    #[serde(skip)]
    pub seq: i64,
    #[serde(rename = "task_id")]
    pub id: String,
    /// Names the supervisor's socket and marks its processes.
    #[serde(skip)]
    pub supervisor: String,
    pub state: State,
    pub provider: String,
    pub model: Option<String>,
    pub access: Access,
    #[schema(value_type = Option<String>)]
    pub cwd: Option<PathBuf>,
    pub description: String,
    /// The client that started the task.
    pub parent: String,
    #[schema(value_type = String, format = DateTime)]
    pub created_at: Timestamp,
    #[schema(value_type = Option<String>, format = DateTime)]
    pub started_at: Option<Timestamp>,
    #[schema(value_type = Option<String>, format = DateTime)]
    pub finished_at: Option<Timestamp>,
    /// The agent's process, for people to look at. No door ever signals it.
    pub pid: Option<u32>,
    #[serde(skip)]
    pub cap: Cap,
    #[serde(skip)]
    pub outcome: Outcome,
    /// Shared by the tasks that were started together, to be compared.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub group_id: Option<String>,
    #[serde(skip)]
    pub workspace: Option<Workspace>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub decision: Option<Decision>,
    /// The kept conversation that it is a turn of.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub conversation_id: Option<String>,
    /// It follows a task that was not kept, and got that one's prompt and answer as text.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub replayed: bool,
    /// The task that it continues, forks or replays.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub follows: Option<String>,
    /// The task that it runs again.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub retry_of: Option<String>,
    /// What its commands may reach unasked.
    #[serde(skip_serializing_if = "Network::is_off")]
    #[schema(value_type = Vec<String>, required = false)]
    pub network: Network,
    /// How its check ended, if it had one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub check_state: Option<CheckState>,
    /// It is one reviewer's part of a review.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    #[schema(required = false)]
    pub is_review: bool,
}

/// Where a task works, and where its caller did. They say which project it belongs to.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct TaskSites {
    pub cwd: Option<PathBuf>,
    pub started_from: Option<PathBuf>,
}

impl Task {
    pub fn require_ended(&self) -> Result<()> {
        if self.state.is_final() {
            return Ok(());
        }
        Err(Error::invalid(format!("task {} is still {}", self.id, self.state), self.wait_or_cancel()))
    }

    /// The hint for what cannot be done while it runs.
    pub fn wait_or_cancel(&self) -> String {
        format!("Wait for it, or cancel it first: `errand wait {0}` or `errand cancel {0}`.", self.id)
    }

    /// From its launch until its end, or until now.
    pub fn duration_ms(&self) -> Option<u64> {
        let took = self.finished_at.unwrap_or_else(Timestamp::now).duration_since(self.started_at?);
        Some(took.as_millis().try_into().unwrap_or(0))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, Display, EnumString, IntoStaticStr, ToSchema)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum State {
    Queued,
    Running,
    Waiting,
    Cancelling,
    Succeeded,
    Failed,
    TimedOut,
    Cancelled,
    Orphaned,
}

impl State {
    pub fn is_final(self) -> bool {
        !matches!(self, Self::Queued | Self::Running | Self::Waiting | Self::Cancelling)
    }

    /// Work that does not pass its check must not read as a success.
    pub fn in_words(self, check: Option<CheckState>) -> String {
        match check {
            Some(check) if self == Self::Succeeded && check != CheckState::Passed => format!("check {check}"),
            _ => self.to_string(),
        }
    }

    /// The state in which a task ends with this error, so that the two can never disagree.
    pub fn after(error: Option<&Error>) -> Self {
        match error.map(|error| error.code) {
            None => Self::Succeeded,
            Some(Code::Cancelled) => Self::Cancelled,
            Some(Code::TimedOut | Code::Stalled) => Self::TimedOut,
            Some(Code::Orphaned) => Self::Orphaned,
            Some(_) => Self::Failed,
        }
    }
}

/// What an agent may do, from least to most.
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Serialize,
    Deserialize,
    Display,
    EnumString,
    IntoStaticStr,
    ToSchema,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Access {
    None,
    Read,
    Write,
}

/// What a tool does, in terms that every protocol maps to.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, Display, EnumString, IntoStaticStr, ToSchema)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum ToolKind {
    Read,
    Edit,
    Execute,
    Fetch,
    /// Touches nothing outside the agent, such as a to-do list.
    Think,
    Other,
}

/// A tool call that an agent makes or asks permission for.
#[derive(Clone, Debug)]
pub struct ToolCall {
    pub id: String,
    pub name: String,
    pub kind: ToolKind,
    /// The command, path or address, for people.
    pub detail: String,
    pub paths: Vec<PathBuf>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct Denial {
    pub tool: String,
    pub detail: String,
}

/// A provider of a route that was skipped or failed before the one in the result.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Attempt {
    pub provider: String,
    pub error: Error,
}

/// The config's `sandbox`, and a result's.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum SandboxChoice {
    /// The best of errand's own that works.
    #[default]
    Errand,
    /// None: the user states that errand runs in a container or VM that is the sandbox.
    External,
}

impl SandboxChoice {
    pub fn is_errands(&self) -> bool {
        *self == Self::Errand
    }
}

/// What is known of a task's end so far, besides its answer and usage.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Outcome {
    pub error: Option<Error>,
    pub denied: Vec<Denial>,
    pub attempts: Vec<Attempt>,
    /// The agent said more than [`limits::ANSWER_BYTES`], and the rest was dropped.
    pub answer_cut: bool,
    #[serde(skip_serializing_if = "SandboxChoice::is_errands")]
    pub sandbox: SandboxChoice,
}
