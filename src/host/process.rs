//! The one module that starts processes. None of them inherits errand's environment.
#![allow(unsafe_code, reason = "fork, signal dispositions and raw descriptors have no safe API")]

use std::ffi::OsStr;
use std::io;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Command, ExitStatus, Stdio};
use std::time::Duration;

use futures::StreamExt;
use tokio_process_stream::{Item, ProcessChunkStream};

use super::Environment;
use crate::task::limits::MESSAGE_BYTES;

/// As a shell reports a command that cannot be run.
#[cfg(target_os = "linux")]
pub const CANNOT_RUN: u8 = 126;
/// A shell reports an end by a signal as this plus its number.
pub const SIGNALLED: i32 = 128;

#[expect(clippy::disallowed_methods, reason = "this is the one place")]
pub fn command(program: impl AsRef<OsStr>, environment: &Environment, directory: &Path) -> Command {
    let mut command = Command::new(program);
    command.env_clear().envs(environment).current_dir(directory).stdin(Stdio::null());
    command
}

/// A [`command`] from a program followed by its arguments.
pub fn command_line(line: &[String], environment: &Environment, directory: &Path) -> Command {
    let mut command = command(line.first().map_or("", String::as_str), environment, directory);
    command.args(line.iter().skip(1));
    command
}

/// Makes the child lead its own process group and, on Linux, die with the calling thread.
pub fn tie_to_parent(command: &mut Command) {
    // SAFETY: it makes system calls only and allocates nothing.
    unsafe { command.pre_exec(tie_this_to_parent) };
}

/// Likewise, in the child.
pub fn tie_this_to_parent() -> io::Result<()> {
    // The parent waits for the exec, and its own alarm reaches no other group.
    super::alarm::set_for_good();
    rustix::process::setpgid(None, None)?;
    #[cfg(target_os = "linux")]
    rustix::process::set_parent_process_death_signal(Some(rustix::process::Signal::KILL))?;
    Ok(())
}

/// Has `ps` show a forked process with this in place of its parent's arguments, which must be no shorter.
///
/// # Safety
///
/// The process must have only one thread.
#[cfg(target_os = "linux")]
pub unsafe fn show_as_subcommand(subcommand: &str) {
    unsafe extern "C" {
        static program_invocation_name: *mut u8;
    }
    let lengths: Vec<usize> = std::env::args_os().map(|word| word.len() + 1).collect();
    // SAFETY: it points to the first of the words, which the kernel lays end to end. Nothing else is reading them.
    let words = unsafe { std::slice::from_raw_parts_mut(program_invocation_name, lengths.iter().sum()) };
    let arguments = &mut words[lengths[0]..];
    arguments.fill(0);
    arguments[..subcommand.len()].copy_from_slice(subcommand.as_bytes());
}

/// Duplicates this process. The parent gets the child's pid.
///
/// # Safety
///
/// The process must have only one thread.
pub unsafe fn fork() -> io::Result<Option<rustix::process::Pid>> {
    // SAFETY: with one thread, no lock can be held across the fork.
    match unsafe { libc::fork() } {
        -1 => Err(io::Error::last_os_error()),
        pid => Ok(rustix::process::Pid::from_raw(pid)),
    }
}

/// Closes whatever errand's parent leaked to it, so that no agent gets it and no pipe is held open.
///
/// # Safety
///
/// Nothing in the process may own a descriptor above stderr.
pub unsafe fn close_inherited_files() {
    // SAFETY: the caller vouches that none of them has an owner.
    unsafe { close_fds::close_open_fds(3, &[]) }
}

/// Leaves SIGKILL as the only way to end this process.
pub fn ignore_termination() {
    for signal in super::signals::ENDING {
        // SAFETY: no handler is installed.
        unsafe { libc::signal(signal, libc::SIG_IGN) };
    }
}

pub struct CapturedOutput {
    /// `None` if the process was killed for passing the limit on stdout.
    pub status: Option<ExitStatus>,
    pub stdout: Vec<u8>,
    /// Its start only.
    pub stderr: String,
}

impl CapturedOutput {
    pub fn code(&self) -> Option<i32> {
        self.status?.code()
    }

    pub fn succeeded(&self) -> bool {
        self.status.is_some_and(|status| status.success())
    }
}

/// Runs a short-lived program, such as git, within a size and a time limit.
pub async fn capture(command: Command, most_bytes: usize, time_limit: Duration) -> io::Result<CapturedOutput> {
    let mut command = tokio::process::Command::from(command);
    let mut chunks = ProcessChunkStream::try_from(command.kill_on_drop(true))?;
    let collect = async {
        let mut stdout = Vec::new();
        let mut stderr = Vec::new();
        let mut status = None;
        while let Some(item) = chunks.next().await {
            match item {
                Item::Stdout(chunk) if stdout.len() + chunk.len() > most_bytes => break,
                Item::Stdout(chunk) => stdout.extend_from_slice(&chunk),
                Item::Stderr(chunk) => stderr.extend(chunk.iter().take(MESSAGE_BYTES - stderr.len())),
                Item::Done(exit) => status = Some(exit?),
            }
        }
        Ok(CapturedOutput { status, stdout, stderr: String::from_utf8_lossy(&stderr).trim().to_owned() })
    };
    tokio::time::timeout(time_limit, collect).await?
}

/// Waits for a command whose output does not matter. Dropping the future kills it.
pub async fn run_quietly(mut command: Command) -> io::Result<ExitStatus> {
    command.stdout(Stdio::null()).stderr(Stdio::null());
    tie_to_parent(&mut command);
    tokio::process::Command::from(command).kill_on_drop(true).status().await
}
