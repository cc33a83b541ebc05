//! Answers the calls of a command that Landlock cannot judge as the rules do.
//!
//! A call that names a file is carried out here, since the command could alter the path in its memory after a verdict.

use std::io;
use std::os::unix::net::UnixStream;
use std::process::Command;

use rustix::io::Errno;
use seccompiler::{BpfProgram, SeccompAction};

use super::guarded::WritableFiles;
use super::kernel::{self, CallListener, HeldCall, Verdict};
use super::{attributes, entries, grants, signals};
use crate::sandbox::rules::Rules;
use crate::sandbox::seccomp::{self, Calls, always};

/// The broker's thread lasts as long as the command, or anything that it has started.
pub fn attach(command: &mut Command, rules: Rules) -> io::Result<()> {
    let writable = WritableFiles::new(rules);
    let mut held = signals::held();
    held.extend(always(attributes::CALLS.iter().copied()));
    if writable.has_guarded() || !grants::moves_between_folders() {
        held.extend(always(entries::MOVES.iter().copied()));
    }
    if writable.has_guarded() {
        held.extend(always(entries::OTHERS.iter().copied()));
    }
    let (socket, childs_socket) = UnixStream::pair()?;
    kernel::hold_calls_on_start(command, holding(held)?, childs_socket);
    let serve = move || {
        let Some(listener) = CallListener::receive(&socket) else { return };
        drop(socket);
        while let Some(call) = listener.next_call() {
            listener.answer(&call, judge(&call, &writable));
        }
    };
    std::thread::Builder::new().spawn(serve).map(drop)
}

fn judge(call: &HeldCall, writable: &WritableFiles) -> Result<Verdict, Errno> {
    if attributes::CALLS.contains(&call.number) {
        attributes::carry_out(call, writable)
    } else if entries::MOVES.contains(&call.number) || entries::OTHERS.contains(&call.number) {
        entries::carry_out(call, writable)
    } else {
        signals::judge(call)
    }
}

/// seccompiler has no action for a listener, so another stands in for it.
fn holding(calls: Calls) -> io::Result<BpfProgram> {
    let stand_in = SeccompAction::Trace(0);
    let mut filter = seccomp::compile(calls, stand_in.clone())?;
    let stand_in = u32::from(stand_in);
    for instruction in filter.iter_mut().filter(|instruction| instruction.k == stand_in) {
        instruction.k = libc::SECCOMP_RET_USER_NOTIF;
    }
    Ok(filter)
}
