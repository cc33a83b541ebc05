//! Answers the calls of a command that Landlock cannot judge as the rules do.
//!
//! A call that names a file is carried out here, since the command could alter the path in its memory after a verdict.

use std::io;
use std::os::unix::net::UnixStream;
use std::process::Command;

use rustix::io::Errno;

use super::guarded::WritableFiles;
use super::{attributes, entries, grants, signals};
use crate::sandbox::PathGate;
use crate::sandbox::held_calls::{self, CallListener, HeldCall, PATH_CHANGES, Verdict};
use crate::sandbox::rules::Rules;
use crate::sandbox::seccomp::always;

/// The broker's thread lasts as long as the command, or anything that it has started.
pub fn attach(command: &mut Command, rules: Rules, gate: Option<PathGate>) -> io::Result<()> {
    let writable = WritableFiles::new(rules);
    let mut held = signals::held();
    held.extend(always(attributes::CALLS.iter().copied()));
    if writable.has_guarded() || !grants::moves_between_folders() {
        held.extend(always(entries::MOVES.iter().copied()));
    }
    if writable.has_guarded() {
        held.extend(always(entries::OTHERS.iter().copied()));
    }
    let only_gated: Vec<i64> =
        PATH_CHANGES.iter().copied().filter(|call| gate.is_some() && !held.contains_key(call)).collect();
    held.extend(always(only_gated.iter().copied()));
    let (socket, childs_socket) = UnixStream::pair()?;
    held_calls::hold_on_start(command, held_calls::filter(held)?, childs_socket);
    let serve = move || {
        let Some(listener) = CallListener::receive(&socket) else { return };
        drop(socket);
        listener.serve(&gate.unwrap_or_default(), |call| {
            if only_gated.contains(&call.number) { Ok(Verdict::Proceed) } else { judge(call, &writable) }
        });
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
