//! Tells whether a process is one of the task's commands, which are all that a command may signal.

use rustix::io::Errno;
use seccompiler::SeccompCmpOp;

use crate::sandbox::held_calls::{HeldCall, Verdict};
use crate::sandbox::seccomp::{Calls, always, when};

pub fn held() -> Calls {
    let mut calls = always([libc::SYS_kill, libc::SYS_tkill, libc::SYS_rt_sigqueueinfo, libc::SYS_rt_tgsigqueueinfo]);
    calls.extend([
        // Go interrupts its own threads with SIGURG all the time, and it ends no process.
        (libc::SYS_tgkill, vec![when(2, SeccompCmpOp::Ne, libc::SIGURG as u64)]),
        (libc::SYS_fcntl, vec![when(1, SeccompCmpOp::Eq, libc::F_SETOWN as u64)]),
        (libc::SYS_prlimit64, vec![when(0, SeccompCmpOp::Ne, 0)]),
    ]);
    calls
}

/// Each of these calls names its process in a register, which cannot change after the verdict.
pub fn judge(call: &HeldCall) -> Result<Verdict, Errno> {
    let [first, _, third, ..] = call.arguments.map(|argument| argument as i32);
    match call.number {
        libc::SYS_kill if first == 0 => judge_group(ProcessFacts::of(call.thread as i32)?.group),
        libc::SYS_kill => judge_recipients(first),
        libc::SYS_fcntl if third == 0 => Ok(Verdict::Proceed),
        libc::SYS_fcntl => judge_recipients(third),
        libc::SYS_tkill
        | libc::SYS_tgkill
        | libc::SYS_rt_sigqueueinfo
        | libc::SYS_rt_tgsigqueueinfo
        | libc::SYS_prlimit64 => judge_process(first),
        _ => Err(Errno::NOSYS),
    }
}

/// As `kill` names them: a process, minus a group, or -1 for every process.
fn judge_recipients(number: i32) -> Result<Verdict, Errno> {
    match number {
        -1 => Err(Errno::PERM),
        ..0 => judge_group(number.wrapping_neg()),
        _ => judge_process(number),
    }
}

fn judge_group(group: i32) -> Result<Verdict, Errno> {
    let entries = std::fs::read_dir("/proc").map_err(|_| Errno::PERM)?.flatten();
    let processes = entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok());
    let members = processes.filter(|pid| ProcessFacts::of(*pid).is_ok_and(|process| process.group == group));
    let has_stranger = members.map(judge_process).any(|verdict| matches!(verdict, Err(Errno::PERM)));
    if has_stranger { Err(Errno::PERM) } else { Ok(Verdict::Proceed) }
}

/// A command descends from the broker's process, which adopts orphans, and has more filters than that has.
fn judge_process(pid: i32) -> Result<Verdict, Errno> {
    let own_pid = rustix::process::getpid().as_raw_pid();
    let mut process = ProcessFacts::of(pid)?;
    if process.filters <= ProcessFacts::of(own_pid)?.filters {
        return Err(Errno::PERM);
    }
    while process.parent != own_pid {
        if process.parent == 0 {
            return Err(Errno::PERM);
        }
        process = match ProcessFacts::of(process.parent) {
            Ok(parent) => parent,
            // If that one has just ended, its children have a new parent.
            Err(_) if ProcessFacts::of(process.pid)?.parent != process.parent => ProcessFacts::of(process.pid)?,
            Err(_) => return Err(Errno::PERM),
        };
    }
    Ok(Verdict::Proceed)
}

struct ProcessFacts {
    pid: i32,
    parent: i32,
    group: i32,
    filters: i32,
}

impl ProcessFacts {
    fn of(pid: i32) -> Result<Self, Errno> {
        let status = std::fs::read(format!("/proc/{pid}/status")).map_err(|_| Errno::SRCH)?;
        let status = String::from_utf8_lossy(&status);
        let number = |name: &str| {
            let values = status.lines().find_map(|line| line.strip_prefix(name));
            values.and_then(|values| values.split_whitespace().next()?.parse().ok()).ok_or(Errno::PERM)
        };
        Ok(Self { pid, parent: number("PPid:")?, group: number("NSpgid:")?, filters: number("Seccomp_filters:")? })
    }
}
