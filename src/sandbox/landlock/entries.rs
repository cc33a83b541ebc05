//! Makes, opens, renames and removes files for a command, where Landlock would refuse what the rules allow.
//!
//! That is so in a folder that holds a guarded path, and before Linux 5.19 for any move to another folder. Whatever
//! the broker does not carry out goes on to Landlock, which can only refuse more than the rules do.

use rustix::fs::{AtFlags, FileType, Mode, OFlags, RenameFlags};
use rustix::io::Errno;

use super::caller::{CallingThread, HERE, NamedEntry};
use super::guarded::WritableFiles;
use crate::sandbox::held_calls::{HeldCall, Verdict};

pub const MOVES: &[i64] = &[
    libc::SYS_renameat,
    libc::SYS_renameat2,
    libc::SYS_linkat,
    #[cfg(target_arch = "x86_64")]
    libc::SYS_rename,
    #[cfg(target_arch = "x86_64")]
    libc::SYS_link,
];
pub const OTHERS: &[i64] = &[
    libc::SYS_openat,
    libc::SYS_mkdirat,
    libc::SYS_mknodat,
    libc::SYS_unlinkat,
    libc::SYS_symlinkat,
    #[cfg(target_arch = "x86_64")]
    libc::SYS_open,
    #[cfg(target_arch = "x86_64")]
    libc::SYS_creat,
    #[cfg(target_arch = "x86_64")]
    libc::SYS_mkdir,
    #[cfg(target_arch = "x86_64")]
    libc::SYS_unlink,
    #[cfg(target_arch = "x86_64")]
    libc::SYS_rmdir,
    #[cfg(target_arch = "x86_64")]
    libc::SYS_symlink,
];

/// `None` leaves the call to Landlock.
type Carried = Option<Result<Verdict, Errno>>;

pub fn carry_out(call: &HeldCall, writable: &WritableFiles) -> Result<Verdict, Errno> {
    let work = EntryWork { caller: CallingThread::new(call.thread), writable };
    let (number, arguments) = in_newest_form(call);
    work.carry_out(number, arguments).unwrap_or(Ok(Verdict::Proceed))
}

fn in_newest_form(call: &HeldCall) -> (i64, [u64; 5]) {
    let [a, b, c, d, e, _] = call.arguments;
    match call.number {
        libc::SYS_renameat => (libc::SYS_renameat2, [a, b, c, d, 0]),
        #[cfg(target_arch = "x86_64")]
        libc::SYS_rename => (libc::SYS_renameat2, [HERE, a, HERE, b, 0]),
        #[cfg(target_arch = "x86_64")]
        libc::SYS_link => (libc::SYS_linkat, [HERE, a, HERE, b, 0]),
        #[cfg(target_arch = "x86_64")]
        libc::SYS_open => (libc::SYS_openat, [HERE, a, b, c, 0]),
        #[cfg(target_arch = "x86_64")]
        libc::SYS_creat => (libc::SYS_openat, [HERE, a, (libc::O_CREAT | libc::O_WRONLY | libc::O_TRUNC) as u64, b, 0]),
        #[cfg(target_arch = "x86_64")]
        libc::SYS_mkdir => (libc::SYS_mkdirat, [HERE, a, b, 0, 0]),
        #[cfg(target_arch = "x86_64")]
        libc::SYS_unlink => (libc::SYS_unlinkat, [HERE, a, 0, 0, 0]),
        #[cfg(target_arch = "x86_64")]
        libc::SYS_rmdir => (libc::SYS_unlinkat, [HERE, a, libc::AT_REMOVEDIR as u64, 0, 0]),
        #[cfg(target_arch = "x86_64")]
        libc::SYS_symlink => (libc::SYS_symlinkat, [a, HERE, b, 0, 0]),
        number => (number, [a, b, c, d, e]),
    }
}

struct EntryWork<'a> {
    caller: CallingThread,
    writable: &'a WritableFiles,
}

impl EntryWork<'_> {
    fn carry_out(&self, number: i64, arguments: [u64; 5]) -> Carried {
        let outcome = match (number, arguments) {
            (libc::SYS_openat, [folder, path, flags, mode, _]) => return self.open(folder, path, flags, mode),
            (libc::SYS_mkdirat, [folder, path, mode, ..]) => {
                let new = self.entry(folder, path)?;
                rustix::fs::mkdirat(&new.folder, &new.name, self.caller.after_umask(mode)?)
            }
            (libc::SYS_mknodat, [folder, path, mode, ..]) if FileType::from_raw_mode(mode as u32).is_fifo() => {
                let new = self.entry(folder, path)?;
                rustix::fs::mknodat(&new.folder, &new.name, FileType::Fifo, self.caller.after_umask(mode)?, 0)
            }
            (libc::SYS_unlinkat, [folder, path, flags, ..]) => {
                let old = self.entry(folder, path)?;
                rustix::fs::unlinkat(&old.folder, &old.name, AtFlags::from_bits_retain(flags as u32))
            }
            (libc::SYS_symlinkat, [target, folder, path, ..]) => {
                let new = self.entry(folder, path)?;
                rustix::fs::symlinkat(self.caller.path(target).ok()?, &new.folder, &new.name)
            }
            (libc::SYS_renameat2, [old_folder, old_path, folder, path, flags]) => {
                let old = self.entry(old_folder, old_path)?;
                let new = self.entry(folder, path)?;
                let flags = RenameFlags::from_bits(flags as u32)? - RenameFlags::WHITEOUT;
                rustix::fs::renameat_with(&old.folder, &old.name, &new.folder, &new.name, flags)
            }
            (libc::SYS_linkat, [old_folder, old_path, folder, path, flags]) if flags as u32 == 0 => {
                let old = self.entry(old_folder, old_path)?;
                let new = self.entry(folder, path)?;
                rustix::fs::linkat(&old.folder, &old.name, &new.folder, &new.name, AtFlags::empty())
            }
            _ => return None,
        };
        Some(outcome.map(|()| Verdict::Done))
    }

    fn open(&self, folder: u64, path: u64, flags: u64, mode: u64) -> Carried {
        let flags = OFlags::from_bits_retain(flags as u32);
        if flags.intersects(OFlags::PATH | OFlags::DIRECTORY) {
            return None;
        }
        let lookup = if flags.contains(OFlags::NOFOLLOW) { libc::AT_SYMLINK_NOFOLLOW } else { 0 };
        let opened = match self.caller.file_at(folder, path, lookup as u64) {
            Ok(file) => {
                let is_plain = FileType::from_raw_mode(rustix::fs::fstat(&file).ok()?.st_mode).is_file();
                if !is_plain || !self.writable.contains(&file.real_path().ok()?) {
                    return None;
                }
                rustix::fs::open(file.handle(), (flags - OFlags::NOFOLLOW) | OFlags::CLOEXEC, Mode::empty())
            }
            Err(Errno::NOENT) if flags.contains(OFlags::CREATE) => {
                let new = self.entry(folder, path)?;
                let own_flags = flags | OFlags::EXCL | OFlags::CLOEXEC;
                match rustix::fs::openat(&new.folder, &new.name, own_flags, self.caller.after_umask(mode)?) {
                    // Another process has been faster, or a link leads to a file that is missing.
                    Err(Errno::EXIST) if !flags.contains(OFlags::EXCL) => {
                        return self.open(folder, path, (flags - OFlags::CREATE).bits().into(), mode);
                    }
                    opened => opened,
                }
            }
            Err(_) => return None,
        };
        Some(opened.map(|file| Verdict::Opened { file, flags: flags & OFlags::CLOEXEC }))
    }

    fn entry(&self, folder: u64, address: u64) -> Option<NamedEntry> {
        let entry = self.caller.entry_at(folder, address)?;
        self.writable.may_replace(&entry.real_path()?).then_some(entry)
    }
}
