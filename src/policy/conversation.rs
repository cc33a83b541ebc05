//! What a follow-up takes over from the turn before it, and which thread it runs on.

use std::path::PathBuf;

use crate::config::{Protocol, Provider, Vendor};
use crate::task::{
    Access, Caller, Code, Conversation, Error, ForkPoint, Purpose, Request, Result, Settings, Source, Task, Workspace,
};

/// Where a conversation, or a task that was not kept, stands.
pub struct Standing {
    pub provider: String,
    pub cwd: Option<PathBuf>,
    pub settings: Settings,
}

/// Fills in what the request leaves out. Access that is not asked for is never more than before.
pub fn inherit(mut request: Request, earlier: &Standing, caller: &Caller, provider: &Provider) -> Result<Request> {
    let Standing { provider: name, cwd, settings } = earlier;
    if request.provider.as_ref().is_some_and(|asked| asked != name) {
        return Err(Error::invalid(
            format!("this conversation is with {name}, and cannot move to another provider"),
            "Leave the provider out, or start a new task.",
        ));
    }
    if let Some((_, cwd)) = request.cwd.as_ref().zip(cwd.as_ref()).filter(|(asked, cwd)| asked != cwd) {
        return Err(Error::invalid(
            format!("this conversation works in {}, and cannot move to another directory", cwd.display()),
            "Leave `cwd` out, or start a new task.",
        ));
    }
    request.provider = Some(name.clone());
    request.cwd = request.cwd.or(cwd.clone());
    request.preset = request.preset.or(settings.preset.clone());
    if request.model.is_none() || request.model == settings.model {
        // Another model may not have that effort.
        request.effort = request.effort.or(settings.effort.clone());
        request.model = settings.model.clone();
    }
    let ceiling = caller.access_in(request.cwd.as_deref()).unwrap_or(Access::Write).min(provider.max_access);
    let access = request.access.unwrap_or(settings.access.unwrap_or(provider.default_access).min(ceiling));
    request.access = Some(access);
    match &settings.workspace {
        Some(workspace) => stay_in(request, workspace, access),
        None => Ok(request),
    }
}

/// The request says what kind of workspace it has, so that it is judged like one that asks for it.
fn stay_in(request: Request, workspace: &Workspace, access: Access) -> Result<Request> {
    let (is_in_place, is_blank) = (workspace.is_in_place(), workspace.source == Source::Blank);
    if request.revision.is_some() || (request.in_place && !is_in_place) || (request.blank && !is_blank) {
        return Err(Error::invalid(
            format!("this conversation has its workspace already, {}", workspace.root().display()),
            "Leave `ref`, `blank` and `in_place` out, or discard that workspace first.",
        ));
    }
    let may_write = access == Access::Write;
    Ok(Request { in_place: is_in_place && may_write, blank: is_blank && may_write, ..request })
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

/// Refuses what a protocol has no way to say. What only some of its agents lack, the adapter refuses.
pub fn check_support(request: &Request, provider: &Provider) -> Result<()> {
    let name = &provider.name;
    let refuse = |what: &str, hint: &str| Err(Error::new(Code::Unsupported, format!("{name} {what}")).hint(hint));
    let purpose = &request.lookups.purpose;
    match provider.protocol {
        _ if matches!(purpose, Purpose::List(_)) && !provider.imports => refuse(
            "cannot open a directory's threads without running that directory's code",
            "Go on with them in the agent itself, or start a task with `keep`.",
        ),
        Protocol::Dsh | Protocol::DshDesktop if !request.images.is_empty() => {
            refuse("takes no images", "Leave them out, or use another provider.")
        }
        Protocol::Dsh if purpose.is_inquiry() => {
            refuse("does not show its threads", "Use dsh_desktop, or open them in DSH itself.")
        }
        Protocol::Dsh if *purpose != Purpose::OneShot => refuse("cannot keep a conversation", REPLAY_HINT),
        // Its set-up adds the flags that choose the session.
        Protocol::Claude if *purpose != Purpose::OneShot && provider.vendor_settings != Some(Vendor::Claude) => {
            refuse("cannot keep a conversation", "Let the provider extend claude_code.")
        }
        _ => Ok(()),
    }
}

pub const REPLAY_HINT: &str =
    "Choose another provider, or run a task without `keep`. Continuing the task then replays its prompt and answer.";

pub fn busy(task: &Task) -> Error {
    Error::new(Code::ThreadBusy, format!("task {} is still {}, and one turn runs at a time", task.id, task.state))
        .hint("Wait for it, or cancel it first.")
}

pub fn overtaken() -> Error {
    Error::new(Code::ThreadBusy, "the conversation changed while this turn was being started")
        .hint("Look at its history, and send the turn again if it still applies.")
}

pub fn fork_point_passed(provider: &str) -> Error {
    Error::new(Code::Unsupported, format!("{provider} cannot fork at that point, since the thread has gone on"))
        .hint("Fork the conversation's latest turn.")
}
