//! Process 1 of the commands' room. It starts each command for a relay, and collects every process that ends.

use std::collections::HashMap;
use std::ffi::OsStr;
use std::fs::File;
use std::io::{self, Read, Write};
use std::os::fd::OwnedFd;
use std::os::unix::net::{UnixListener, UnixStream};
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::sync::{Condvar, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use rustix::io::Errno;
use rustix::process::{Pid, Signal, WaitId, WaitIdOptions, WaitOptions};

use super::relay::{CommandKind, CommandRequest};
use super::{frames, kernel};
use crate::host;
use crate::host::process::{self, CANNOT_RUN, SIGNALLED};
use crate::sandbox::{CommandRoom, View};

/// From SIGTERM to SIGKILL, for a command whose relay has gone.
const TERM_GRACE: Duration = Duration::from_millis(500);
/// A process may fork while it is being killed, or be stuck in the kernel.
const KILL_ROUNDS: usize = 2000;

pub struct CommandServer<'a> {
    room: &'a CommandRoom,
    agent_view: &'a View,
    /// Each command that runs, with its relay.
    running: Mutex<HashMap<Pid, UnixStream>>,
    started: Condvar,
    agents_server: Mutex<Option<Pid>>,
}

impl<'a> CommandServer<'a> {
    pub fn new(room: &'a CommandRoom, agent_view: &'a View) -> Self {
        Self { room, agent_view, running: Mutex::default(), started: Condvar::new(), agents_server: Mutex::default() }
    }

    pub fn run(&self, listener: UnixListener) {
        std::thread::scope(|scope| {
            scope.spawn(|| self.collect_ended());
            for relay in listener.incoming().flatten() {
                // Without a thread the socket closes, and the relay says so.
                let _ = std::thread::Builder::new().spawn_scoped(scope, move || self.serve(&relay));
            }
        });
    }

    fn serve(&self, mut relay: &UnixStream) -> io::Result<()> {
        let (request, files): (CommandRequest, _) = frames::receive(relay)?;
        if request.kind == CommandKind::EndOthers {
            kill_all_but(*host::lock(&self.agents_server));
            return frames::send(relay, &0_u8, &[]);
        }
        let files: [OwnedFd; 3] = files.try_into().map_err(|_| io::ErrorKind::InvalidData)?;
        let mut complaints = File::from(files[2].try_clone()?);
        let command = match self.start(&request, files, relay) {
            Ok(command) => command,
            Err(cause) => {
                writeln!(
                    complaints,
                    "errand's sandbox cannot run {:?}: {cause}",
                    request.words.first().map_or(OsStr::new(""), |word| word)
                )?;
                return frames::send(relay, &CANNOT_RUN, &[]);
            }
        };
        drop(complaints);
        if request.kind == CommandKind::AgentsServer {
            *host::lock(&self.agents_server) = Some(command);
        }
        // A relay says no more, so this returns when it has ended.
        let _ = relay.read(&mut [0]);
        if self.running().contains_key(&command) {
            signal_session(command, Signal::TERM);
            std::thread::sleep(TERM_GRACE);
            signal_session(command, Signal::KILL);
        }
        Ok(())
    }

    fn start(
        &self,
        request: &CommandRequest,
        [stdin, stdout, stderr]: [OwnedFd; 3],
        relay: &UnixStream,
    ) -> io::Result<Pid> {
        let (name, arguments) = request.words.split_first().ok_or(io::ErrorKind::InvalidData)?;
        let program = name.to_str().and_then(|name| name.strip_prefix('-')).map_or(name.as_os_str(), OsStr::new);
        let mut command = process::command(program, &self.room.environment, self.directory_for(request));
        command.arg0(name).args(arguments).envs(&request.variables).stdin(stdin).stdout(stdout).stderr(stderr);
        kernel::own_session_on_start(&mut command);
        let relay = relay.try_clone()?;
        // Held across the start, so that the command's end finds its entry.
        let mut running = self.running();
        let pid = Pid::from_child(&command.spawn()?);
        running.insert(pid, relay);
        self.started.notify_one();
        Ok(pid)
    }

    /// Some agents stand in an empty folder of their own. Their commands belong in the task's directory, but their
    /// own git must not find the project there, or they would load its settings.
    fn directory_for<'r>(&'r self, request: &'r CommandRequest) -> &'r Path {
        let is_agents_own =
            |directory: &Path| self.agent_view.0.contains_key(directory) && !self.room.view.0.contains_key(directory);
        match request.directory.as_deref() {
            Some(directory) if directory == self.room.directory => directory,
            Some(directory) if directory.is_dir() && !is_agents_own(directory) => directory,
            _ if request.is_git() => Path::new("/"),
            _ => &self.room.directory,
        }
    }

    fn collect_ended(&self) {
        loop {
            // It collects only under the lock, since a start that fails collects its own child.
            let ended = rustix::process::waitid(WaitId::All, WaitIdOptions::EXITED | WaitIdOptions::NOWAIT);
            let mut running = self.running();
            if matches!(ended, Err(Errno::CHILD)) && running.is_empty() {
                running = self.started.wait(running).unwrap_or_else(PoisonError::into_inner);
            }
            while let Ok(Some((pid, status))) = rustix::process::wait(WaitOptions::NOHANG) {
                let code = status.exit_status().or(status.terminating_signal().map(|signal| SIGNALLED + signal));
                if let Some(relay) = running.remove(&pid) {
                    // The relay may have been killed.
                    let _ = frames::send(&relay, &code.map_or(CANNOT_RUN, |code| code as u8), &[]);
                }
            }
        }
    }

    fn running(&self) -> MutexGuard<'_, HashMap<Pid, UnixStream>> {
        host::lock(&self.running)
    }
}

/// The room's own, since it has its own /proc.
fn processes() -> impl Iterator<Item = Pid> {
    let entries = std::fs::read_dir("/proc").into_iter().flatten().flatten();
    entries.filter_map(|entry| Pid::from_raw(entry.file_name().to_str()?.parse().ok()?))
}

/// Spares a process group, since a launcher may stand before the server. Returns once the others' ports are free.
fn kill_all_but(spared: Option<Pid>) {
    let is_spared =
        |pid: Pid| pid.is_init() || (spared.is_some() && rustix::process::getpgid(Some(pid)).ok() == spared);
    // One that has ended, and that its parent has not collected, has no program.
    let is_alive = |pid: Pid| {
        !std::fs::read_link(format!("/proc/{}/exe", pid.as_raw_pid()))
            .is_err_and(|cause| cause.kind() == io::ErrorKind::NotFound)
    };
    for _ in 0..KILL_ROUNDS {
        let others: Vec<Pid> = processes().filter(|pid| !is_spared(*pid) && is_alive(*pid)).collect();
        if others.is_empty() {
            return;
        }
        for pid in others {
            // It may have ended since.
            let _ = rustix::process::kill_process(pid, Signal::KILL);
        }
        std::thread::sleep(Duration::from_millis(1));
    }
}

/// An interactive shell gives each job a process group of its own.
fn signal_session(leader: Pid, signal: Signal) {
    for member in processes().filter(|pid| session_of(*pid) == leader.as_raw_pid()) {
        // It may have ended since.
        let _ = rustix::process::kill_process(member, signal);
    }
}

/// Zero for this process, whose session lies outside the room.
fn session_of(process: Pid) -> i32 {
    if process.is_init() { 0 } else { rustix::process::getsid(Some(process)).map_or(0, Pid::as_raw_pid) }
}
