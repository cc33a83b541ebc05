//! The supervisor's parent. Agents go on spending after their pipes close, so something must outlive
//! a killed supervisor to stop them.

use std::io;
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::path::{Path, PathBuf};

use rustix::process::{Signal, WaitOptions};

use super::SupervisorContext;
use crate::host::supervised::SupervisedProcesses;
use crate::host::{alarm, process};
use crate::task::{Error, Result};

/// Outside the home directory, which may be a repository whose hooks an agent would find.
pub fn scratch_directory(supervisor: &str) -> PathBuf {
    let usual = std::env::temp_dir();
    // That of macOS is so deep that a socket in it would have no room for its name.
    let is_deep = ["/var/folders", "/private/var/folders"].iter().any(|folder| usual.starts_with(folder));
    let temporary = if is_deep { "/tmp".into() } else { usual };
    temporary.canonicalize().unwrap_or(temporary).join(format!("errand-{supervisor}"))
}

/// A conversation's empty directory. Its name is known by now, so someone else may have made it.
pub fn make_private(directory: &Path) -> Result<PathBuf> {
    let make = || {
        std::fs::DirBuilder::new().recursive(true).mode(0o700).create(directory)?;
        let found = directory.symlink_metadata()?;
        let is_ours = found.is_dir() && found.uid() == rustix::process::geteuid().as_raw();
        if is_ours { Ok(directory.to_owned()) } else { Err(io::Error::other("it is a link, or another user's")) }
    };
    make().map_err(|cause| Error::internal(&format!("use {}", directory.display()), cause).hint("Have it removed."))
}

/// Detaches, and splits into guard and supervisor. Returns true in the supervisor, at once; and false
/// in the guard, when all is over.
///
/// # Safety
///
/// The process must have only one thread, and own no descriptor above stderr.
#[expect(unsafe_code, reason = "it forks")]
pub unsafe fn split(context: &SupervisorContext) -> io::Result<bool> {
    // SAFETY: the caller owns no descriptor.
    unsafe { process::close_inherited_files() };
    // Leaves the door's process tree, which its parent may kill as a whole.
    // SAFETY: the caller has one thread.
    if unsafe { process::fork() }?.is_some() {
        return Ok(false);
    }
    alarm::set_for_good();
    rustix::process::setsid()?;
    #[cfg(target_os = "linux")]
    rustix::thread::set_name(c"errand")?;
    let mut processes = SupervisedProcesses::adopt(&context.id)?;
    std::fs::DirBuilder::new().mode(0o700).create(&context.scratch)?;
    // SAFETY: nothing since the first fork has started a thread.
    let Some(supervisor) = unsafe { process::fork() }? else {
        alarm::set_for_good();
        return Ok(true);
    };

    process::ignore_termination();
    loop {
        match rustix::process::wait(WaitOptions::UNTRACED) {
            Ok(Some((pid, status))) if pid == supervisor && status.stopped() => {
                // A stopped supervisor enforces nothing while its agent works on.
                rustix::process::kill_process(supervisor, Signal::CONT)?;
            }
            Ok(Some((pid, status))) if pid == supervisor => {
                if let Some(signal) = status.terminating_signal() {
                    tracing::warn!("the supervisor was killed by signal {signal}");
                }
                break;
            }
            Ok(_) | Err(rustix::io::Errno::INTR) => {}
            Err(_) => break,
        }
    }
    processes.kill();
    while let Ok(Some(_)) = rustix::process::wait(WaitOptions::NOHANG) {}
    clean_up(context);
    Ok(false)
}

/// Has a supervisor that is done clean up after itself, if its guard was killed.
pub fn stand_in_if_gone(context: &SupervisorContext) {
    // The guard leads the session.
    if rustix::process::getsid(None).ok() != rustix::process::getppid() {
        SupervisedProcesses::marked(&context.id).kill();
        clean_up(context);
    }
}

/// Removes what a supervisor leaves on disk. Any of it may be gone already.
pub fn clean_up(context: &SupervisorContext) {
    let spares_site = crate::workspace::site_of_spare(&context.paths.workspaces, &context.id);
    for folder in crate::sandbox::folders_outside(&context.scratch).iter().chain([&context.scratch, &spares_site]) {
        let _ = crate::workspace::remove_folder(folder);
    }
    let _ = std::fs::remove_file(super::spare::marker(&context.paths, &context.id));
    super::log_file::remove_if_empty(&context.paths, &context.id);
    let _ = std::fs::remove_file(context.paths.sockets().join(&context.id));
}
