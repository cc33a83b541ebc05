//! When a person is asked, about what, and who may reply or steer.

use std::path::PathBuf;

use super::capabilities::Capabilities;
use crate::config::Provider;
use crate::task::limits::STEER_MESSAGE_BYTES;
use crate::task::{
    Access, Approvals, Caller, Code, Error, Reply, RequestKind, Result, SteerMessage, Task, TaskOptions, ToolKind,
    Workspace, text,
};

/// Whether the task's requests go to a person. An agent without tools makes none.
pub(super) fn asks(
    options: &TaskOptions,
    caller: &Caller,
    provider: &Provider,
    capabilities: &Capabilities,
    access: Access,
) -> Result<bool> {
    let name = &provider.name;
    if options.approvals.unwrap_or(provider.approvals) == Approvals::Reject || access == Access::None {
        return Ok(false);
    }
    if provider.approvals == Approvals::Reject && caller.is_bound_by_config() && !caller.grants.approvals {
        return Err(Error::new(Code::AccessNotAllowed, "only a person can turn approvals on")
            .hint(format!("Have the user set `providers.{name}.approvals = \"ask\"` in errand's config.")));
    }
    if !capabilities.can_ask {
        return Err(Error::new(Code::Unsupported, format!("{name} cannot ask for approvals"))
            .hint("Leave `approvals` at `reject`, or choose another provider."));
    }
    Ok(true)
}

/// Whether a person's yes would be honoured. It could not show a file that the sandbox lacks, keep an edit that the
/// sandbox throws away, or put a shell in it that is outside.
pub fn may_ask(kind: ToolKind) -> bool {
    matches!(kind, ToolKind::Fetch | ToolKind::Think | ToolKind::Other)
}

pub fn check_reply(kind: RequestKind, reply: &Reply, caller: &Caller) -> Result<()> {
    match (kind, reply) {
        (_, Reply::Deny) => Ok(()),
        (RequestKind::Question, Reply::Answer(answer)) => check_message(answer),
        (RequestKind::Question, Reply::Approve) => {
            Err(Error::invalid("that request is a question", "Answer it with `errand send --request`."))
        }
        (RequestKind::Permission, _) if !caller.is_person() => {
            Err(Error::new(Code::AccessNotAllowed, "only a person can grant a permission")
                .hint("Tell the user, who can run `errand approve` in a terminal of their own, or use the dashboard."))
        }
        (RequestKind::Permission, Reply::Approve) => Ok(()),
        (RequestKind::Permission, Reply::Answer(_)) => {
            Err(Error::invalid("that request is for a permission", "Use `errand approve` or `errand deny`."))
        }
    }
}

/// To steer a task is to use its access. `places` are those of the caller that started it.
pub fn check_steering(task: &Task, places: Vec<(PathBuf, Access)>, caller: &Caller) -> Result<()> {
    let is_in_place = task.workspace.as_ref().is_some_and(Workspace::is_in_place);
    let edits_for_another = is_in_place && caller.is_bound_by_config() && task.parent != text::label(&caller.name);
    let reads_more = task.access > Access::None && !caller.reads_all_of(places);
    let may_do_more = caller.access_in(task.cwd.as_deref()).is_some_and(|own| own < task.access);
    if edits_for_another || reads_more || may_do_more {
        return Err(Error::new(Code::AccessNotAllowed, "the task may do more than the caller may ask for")
            .hint("Have the user send the message with `errand send`."));
    }
    Ok(())
}

pub fn check_sign_in(caller: &Caller) -> Result<()> {
    if caller.is_person() {
        return Ok(());
    }
    Err(Error::new(Code::AccessNotAllowed, "only a person may sign a browser in, since it can approve")
        .hint("Run this in your own terminal, not in an agent's."))
}

/// An answer is judged with its question, by [`check_reply`].
pub fn check_steer_message(steer: &SteerMessage) -> Result<()> {
    match steer.request_id {
        Some(_) if steer.interrupt => Err(Error::invalid("an answer cannot interrupt", "Leave one of them out.")),
        Some(_) => Ok(()),
        None => check_message(&steer.message),
    }
}

fn check_message(message: &str) -> Result<()> {
    if message.len() > STEER_MESSAGE_BYTES {
        return Err(Error::new(Code::InputTooLarge, "the message is over 64 KiB").hint("Shorten it."));
    }
    if message.trim().is_empty() {
        return Err(Error::invalid("the message is empty", "Say what the agent should know."));
    }
    Ok(())
}
