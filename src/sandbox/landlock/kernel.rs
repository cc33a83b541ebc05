//! What a child does between its fork and its program, under Landlock.
#![allow(unsafe_code, reason = "work between fork and exec")]

use std::os::unix::process::CommandExt;
use std::process::Command;

use landlock::{RulesetCreated, RulesetStatus};
use rustix::io::Errno;
use rustix::thread::{CapabilitySet, CapabilitySets};
use seccompiler::BpfProgram;

/// Has the child enter a Landlock domain, or fail to start.
pub fn restrict_on_start(command: &mut Command, ruleset: RulesetCreated) {
    let enter = move || {
        // Root could otherwise make a device for the disk. In a container, it often works on another user's files.
        let kept = rustix::thread::capabilities(None)?.permitted & CapabilitySet::DAC_OVERRIDE;
        let sets = CapabilitySets { effective: kept, permitted: kept, inheritable: CapabilitySet::empty() };
        rustix::thread::set_capabilities(None, sets)?;
        match ruleset.try_clone()?.restrict_self() {
            Ok(status) if status.ruleset != RulesetStatus::NotEnforced && status.no_new_privs => Ok(()),
            _ => Err(Errno::NOTSUP.into()),
        }
    };
    // SAFETY: the closure makes system calls only and allocates nothing.
    unsafe { command.pre_exec(enter) };
}

/// Has the child take these filters, or fail to start.
pub fn filter_on_start(command: &mut Command, filters: Vec<BpfProgram>) {
    let apply = move || {
        filters.iter().try_for_each(|filter| seccompiler::apply_filter(filter)).map_err(|_| Errno::NOTSUP.into())
    };
    // SAFETY: the closure makes system calls only and allocates nothing.
    unsafe { command.pre_exec(apply) };
}

/// Ends the child once all earlier steps of its start have worked.
pub fn exit_on_start(command: &mut Command) {
    // SAFETY: it ends the forked process without running anything.
    unsafe { command.pre_exec(|| libc::_exit(0)) };
}
