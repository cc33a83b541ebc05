//! Answers a command's held calls. It may signal only the task's commands, and change only files that it may write.

use std::io;
use std::os::unix::net::UnixStream;
use std::process::Command;

use rustix::fs::{AtFlags, CWD, Gid, Mode, OFlags, Timestamps, Uid};
use rustix::io::Errno;

use super::caller::{CallingThread, NamedFile};
use super::filters::{self, FCHMODAT2};
use super::kernel::{self, CallListener, HeldCall, Verdict};
use crate::sandbox::rules::{Permit, Rules};

const HERE: u64 = libc::AT_FDCWD as u64;
/// As an owner or a group, it leaves the present one.
const UNCHANGED: u32 = u32::MAX;

enum FileChange {
    Mode(u64),
    Owner { user: u64, group: u64 },
    Times(Timestamps),
    Length(u64),
}

/// The broker's thread lasts as long as the command, or anything that it has started.
pub fn attach(command: &mut Command, rules: Rules) -> io::Result<()> {
    let (socket, childs_socket) = UnixStream::pair()?;
    kernel::hold_calls_on_start(command, filters::held()?, childs_socket);
    let serve = move || {
        let Some(listener) = CallListener::receive(&socket) else { return };
        drop(socket);
        while let Some(call) = listener.next_call() {
            listener.answer(&call, judge(&call, &rules));
        }
    };
    std::thread::Builder::new().spawn(serve).map(drop)
}

fn judge(call: &HeldCall, rules: &Rules) -> Result<Verdict, Errno> {
    let [first, _, third, ..] = call.arguments;
    match call.number {
        libc::SYS_kill if first as i32 == 0 => judge_group(ProcessFacts::of(call.thread as i32)?.group),
        libc::SYS_kill => judge_recipients(first as i32),
        libc::SYS_fcntl if third as i32 == 0 => Ok(Verdict::Proceed),
        libc::SYS_fcntl => judge_recipients(third as i32),
        libc::SYS_tkill
        | libc::SYS_tgkill
        | libc::SYS_rt_sigqueueinfo
        | libc::SYS_rt_tgsigqueueinfo
        | libc::SYS_prlimit64 => judge_process(first as i32),
        _ => {
            let (file, change) = read_change(call)?;
            if rules.permit_for(&file.real_path()?) != Permit::Write {
                return Err(Errno::PERM);
            }
            apply(&file, change).map(|()| Verdict::Done)
        }
    }
}

fn read_change(call: &HeldCall) -> Result<(NamedFile, FileChange), Errno> {
    use FileChange::{Length, Mode, Owner, Times};
    let caller = CallingThread::new(call.thread);
    Ok(match (call.number, call.arguments) {
        #[cfg(target_arch = "x86_64")]
        (libc::SYS_chmod, [path, mode, ..]) => (caller.file_at(HERE, path, 0)?, Mode(mode)),
        (libc::SYS_fchmod, [file, mode, ..]) => (caller.open_file(file)?, Mode(mode)),
        (libc::SYS_fchmodat, [folder, path, mode, ..]) => (caller.file_at(folder, path, 0)?, Mode(mode)),
        (FCHMODAT2, [folder, path, mode, flags, ..]) => (caller.file_at(folder, path, flags)?, Mode(mode)),
        #[cfg(target_arch = "x86_64")]
        (libc::SYS_chown, [path, user, group, ..]) => (caller.file_at(HERE, path, 0)?, Owner { user, group }),
        #[cfg(target_arch = "x86_64")]
        (libc::SYS_lchown, [path, user, group, ..]) => {
            (caller.file_at(HERE, path, libc::AT_SYMLINK_NOFOLLOW as u64)?, Owner { user, group })
        }
        (libc::SYS_fchown, [file, user, group, ..]) => (caller.open_file(file)?, Owner { user, group }),
        (libc::SYS_fchownat, [folder, path, user, group, flags, _]) => {
            (caller.file_at(folder, path, flags)?, Owner { user, group })
        }
        (libc::SYS_utimensat, [file, 0, times, ..]) => (caller.open_file(file)?, Times(caller.times(times)?)),
        (libc::SYS_utimensat, [folder, path, times, flags, ..]) => {
            (caller.file_at(folder, path, flags)?, Times(caller.times(times)?))
        }
        (libc::SYS_truncate, [path, length, ..]) => (caller.file_at(HERE, path, 0)?, Length(length)),
        _ => return Err(Errno::NOSYS),
    })
}

/// The broker does it, since the command could alter the path in its memory after the verdict.
fn apply(file: &NamedFile, change: FileChange) -> Result<(), Errno> {
    let path = file.handle();
    match change {
        FileChange::Mode(mode) => rustix::fs::chmod(path, Mode::from_raw_mode(mode as u32)),
        FileChange::Owner { user, group } => {
            let user = (user as u32 != UNCHANGED).then(|| Uid::from_raw(user as u32));
            let group = (group as u32 != UNCHANGED).then(|| Gid::from_raw(group as u32));
            rustix::fs::chown(path, user, group)
        }
        FileChange::Times(times) => rustix::fs::utimensat(CWD, path, &times, AtFlags::empty()),
        FileChange::Length(length) => {
            // A named pipe must not hold the broker up.
            let flags = OFlags::WRONLY | OFlags::NONBLOCK | OFlags::CLOEXEC;
            rustix::fs::ftruncate(rustix::fs::open(path, flags, Mode::empty())?, length)
        }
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
