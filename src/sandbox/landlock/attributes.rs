//! Changes a file's mode, owner, times or length for a command, since Landlock would let it change any file's.

use rustix::fs::{AtFlags, CWD, Gid, Mode, OFlags, Timestamps, Uid};
use rustix::io::Errno;

use super::caller::{CallingThread, HERE, NamedFile};
use super::guarded::WritableFiles;
use crate::sandbox::held_calls::{HeldCall, Verdict};

/// It is too new for `libc`, and the same on every architecture.
const FCHMODAT2: i64 = 452;
/// As an owner or a group, it leaves the present one.
const UNCHANGED: u32 = u32::MAX;

pub const CALLS: &[i64] = &[
    libc::SYS_fchmod,
    libc::SYS_fchmodat,
    FCHMODAT2,
    libc::SYS_fchown,
    libc::SYS_fchownat,
    libc::SYS_utimensat,
    libc::SYS_truncate,
    #[cfg(target_arch = "x86_64")]
    libc::SYS_chmod,
    #[cfg(target_arch = "x86_64")]
    libc::SYS_chown,
    #[cfg(target_arch = "x86_64")]
    libc::SYS_lchown,
];

enum AttributeChange {
    Mode(u64),
    Owner { user: u64, group: u64 },
    Times(Timestamps),
    Length(u64),
}

pub fn carry_out(call: &HeldCall, writable: &WritableFiles) -> Result<Verdict, Errno> {
    let (file, change) = read_change(call)?;
    if !writable.contains(&file.real_path()?) {
        return Err(Errno::PERM);
    }
    apply(&file, change).map(|()| Verdict::Done)
}

fn read_change(call: &HeldCall) -> Result<(NamedFile, AttributeChange), Errno> {
    use AttributeChange::{Length, Mode, Owner, Times};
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

fn apply(file: &NamedFile, change: AttributeChange) -> Result<(), Errno> {
    let path = file.handle();
    match change {
        AttributeChange::Mode(mode) => rustix::fs::chmod(path, Mode::from_raw_mode(mode as u32)),
        AttributeChange::Owner { user, group } => {
            let user = (user as u32 != UNCHANGED).then(|| Uid::from_raw(user as u32));
            let group = (group as u32 != UNCHANGED).then(|| Gid::from_raw(group as u32));
            rustix::fs::chown(path, user, group)
        }
        AttributeChange::Times(times) => rustix::fs::utimensat(CWD, path, &times, AtFlags::empty()),
        AttributeChange::Length(length) => {
            // A named pipe must not hold the broker up.
            let flags = OFlags::WRONLY | OFlags::NONBLOCK | OFlags::CLOEXEC;
            rustix::fs::ftruncate(rustix::fs::open(path, flags, Mode::empty())?, length)
        }
    }
}
