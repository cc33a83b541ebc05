//! What a follow-up takes over from the turn before it, and which thread it runs on.

use std::path::PathBuf;

use super::capabilities::HistorySource;
use super::spec::{Candidate, TaskSpec};
use crate::config::Provider;
use crate::task::{
    Access, Caller, Code, Conversation, Error, ForkPoint, Purpose, Result, Source, Task, TaskOptions, Workspace,
};

/// What a conversation, or a task that was not kept, hands on to its next turn.
pub struct Inheritance {
    pub provider: String,
    pub cwd: Option<PathBuf>,
    pub options: TaskOptions,
    pub workspace: Option<Workspace>,
}

/// Fills in what a follow-up leaves out. Access that is not asked for is never more than before.
pub fn inherit(
    named_provider: Option<&str>,
    asked: TaskOptions,
    earlier: &Inheritance,
    caller: &Caller,
    provider: &Provider,
) -> Result<TaskOptions> {
    if named_provider.is_some_and(|named| named != earlier.provider) {
        return Err(Error::invalid(
            format!("this conversation is with {}, and cannot move to another provider", earlier.provider),
            "Leave the provider out, or start a new task.",
        ));
    }
    if let (Some(asked), Some(cwd)) = (&asked.cwd, &earlier.cwd)
        && asked != cwd
    {
        return Err(Error::invalid(
            format!("this conversation works in {}, and cannot move to another directory", cwd.display()),
            "Leave `cwd` out, or start a new task.",
        ));
    }
    let cwd = asked.cwd.clone().or(earlier.cwd.clone());
    let ceiling = caller.access_in(cwd.as_deref()).unwrap_or(Access::Write).min(provider.max_access);
    let inherited_access = earlier.options.access.unwrap_or(provider.default_access).min(ceiling);
    let access = asked.access.or(Some(inherited_access));
    let mut handed_on = earlier.options.clone();
    if !caller.is_person() || access == Some(Access::None) {
        // What a person opened for their own turn is not a model's to use.
        handed_on.network.clear();
        handed_on.web = false;
    }
    if access == Some(Access::None) {
        handed_on.add_dir.clear();
    }
    if access < Some(Access::Write) {
        handed_on.check = None;
        handed_on.check_retries = None;
    }
    let options = TaskOptions { cwd, access, ..asked.inheriting(&handed_on) };
    match &earlier.workspace {
        Some(workspace) => stay_in(options, workspace),
        None => Ok(options),
    }
}

/// The options come to say what kind of workspace it is, so that a retry after a discard gets the same kind.
fn stay_in(options: TaskOptions, workspace: &Workspace) -> Result<TaskOptions> {
    let is_in_place = workspace.is_in_place();
    let is_blank = workspace.source == Source::Blank;
    if options.revision.is_some() || (options.in_place && !is_in_place) || (options.blank && !is_blank) {
        return Err(Error::invalid(
            format!("this conversation has its workspace already, {}", workspace.root().display()),
            "Leave `ref`, `blank` and `in_place` out, or discard that workspace first.",
        ));
    }
    let may_write = options.access == Some(Access::Write);
    Ok(TaskOptions { in_place: is_in_place && may_write, blank: is_blank && may_write, ..options })
}

/// What the conversation's next turn opens. One that has had a thread never gets a fresh one.
pub fn purpose(conversation: &Conversation, has_reached_agent: bool) -> Result<Purpose> {
    match (&conversation.thread, &conversation.beginning.fork) {
        (Some(thread), _) => Ok(Purpose::Resume(thread.clone())),
        (None, _) if has_reached_agent => Err(Error::new(
            Code::ResumeFailed,
            format!("{} gave this conversation a thread that another one is bound to", conversation.provider),
        )
        .hint("Start a new task.")),
        (None, Some(fork)) => Ok(Purpose::Fork { thread: fork.thread.clone(), mark: fork.mark.clone() }),
        (None, None) => Ok(Purpose::Keep),
    }
}

/// `reached` is the last turn, up to the chosen one, that got to the agent, with its mark.
pub fn fork_point(source: &Conversation, reached: Option<(i64, Option<String>)>) -> Result<Option<ForkPoint>> {
    if reached.is_none() && !source.beginning.is_imported {
        return Ok(source.beginning.fork.clone());
    }
    let (turn, mark) = reached.unzip();
    let thread = purpose(source, true)?.thread().unwrap_or_default().to_owned();
    Ok(Some(ForkPoint { conversation: source.id.clone(), thread, turn, mark: mark.flatten() }))
}

/// Refuses what the candidate's protocol has no way to say.
pub(super) fn check_support(spec: &TaskSpec, candidate: &Candidate) -> Result<()> {
    let Candidate { provider, capabilities, .. } = candidate;
    let refuse =
        |what: &str, hint: &str| Err(Error::new(Code::Unsupported, format!("{} {what}", provider.name)).hint(hint));
    if !spec.images.is_empty() && !capabilities.takes_images {
        return refuse("takes no images", "Leave them out, or use another provider.");
    }
    match spec.thread.purpose() {
        Purpose::List(_) if !provider.imports => refuse(
            "cannot open a directory's threads without running that directory's code",
            "Go on with them in the agent itself, or start a task with `keep`.",
        ),
        Purpose::List(_) | Purpose::Read(_) if capabilities.history == HistorySource::Unavailable => {
            refuse("does not show its threads", "Open them in the agent itself, or use a provider that shows them.")
        }
        Purpose::Keep | Purpose::Resume(_) | Purpose::Fork { .. } if !capabilities.keeps_threads() => {
            refuse("cannot keep a conversation", REPLAY_HINT)
        }
        _ => Ok(()),
    }
}

pub const REPLAY_HINT: &str =
    "Choose another provider, or run a task without `keep`. Continuing the task then replays its prompt and answer.";

pub fn busy(task: &Task) -> Error {
    Error::new(Code::ThreadBusy, format!("task {} is still {}, and one turn runs at a time", task.id, task.state))
        .hint(task.wait_or_cancel())
}

pub fn overtaken() -> Error {
    Error::new(Code::ThreadBusy, "the conversation changed while this turn was being started")
        .hint("Look at its history, and send the turn again if it still applies.")
}

pub fn fork_point_passed(provider: &str) -> Error {
    Error::new(Code::Unsupported, format!("{provider} cannot fork at that point, since the thread has gone on"))
        .hint("Fork the conversation's latest turn.")
}
