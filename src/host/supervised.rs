//! Finds the processes that belong to a supervisor, and tells whether errand itself runs under one.

use std::collections::{HashMap, HashSet};
use std::ffi::OsString;
use std::path::Path;
use std::time::{Duration, Instant};

use rustix::process::Signal;
use sha2::{Digest, Sha256};
use sysinfo::{Pid, Process, ProcessRefreshKind, ProcessStatus, ProcessesToUpdate, System, UpdateKind};

/// The hidden subcommand that a supervisor runs under.
pub const SUPERVISE: &str = "__supervise";
/// Set for every agent, to its supervisor's id. DSH drops names that look secret or start with `DSH_`.
pub const MARK_VARIABLE: &str = "ERRAND_DELEGATED";
/// A PID namespace hides ancestry, and a command may clear its environment. So on Linux a supervisor's descendants
/// also inherit this as their hard limit on file locks, which the kernel no longer applies. The soft one says whose
/// they are.
const MARK_LIMIT: u64 = 0x6572_7261;

/// Whether this process was started by a delegated agent. An agent can clear its environment, but not
/// its ancestry: the supervisor adopts whatever tries to leave.
pub fn is_delegated() -> bool {
    if std::env::var_os(MARK_VARIABLE).is_some() {
        return true;
    }
    #[cfg(target_os = "linux")]
    if rustix::process::getrlimit(rustix::process::Resource::Locks).maximum == Some(MARK_LIMIT) {
        return true;
    }
    let mut system = system();
    let mut next = Some(Pid::from_u32(std::os::unix::process::parent_id()));
    while let Some(pid) = next {
        let details = ProcessRefreshKind::nothing().without_tasks().with_cmd(UpdateKind::Always);
        system.refresh_processes_specifics(ProcessesToUpdate::Some(&[pid]), false, details);
        let Some(ancestor) = system.process(pid) else { break };
        if ancestor.cmd().get(1).is_some_and(|argument| argument == SUPERVISE) {
            return true;
        }
        next = ancestor.parent().filter(|parent| *parent != pid);
    }
    false
}

/// The processes started under one supervisor.
#[derive(Default)]
pub struct SupervisedProcesses {
    mark: Option<OsString>,
    soft_limit: Option<u64>,
    /// Whose descendants belong to it. A door that cleans up after a dead supervisor has only the mark.
    head: Option<Pid>,
    /// The session that the head's guard leads.
    session: Option<Pid>,
    /// Pids with their start times, since without a subreaper an orphan no longer looks like a descendant.
    seen: HashSet<(Pid, u64)>,
}

impl SupervisedProcesses {
    pub fn marked(supervisor: &str) -> Self {
        Self {
            soft_limit: Some(soft_limit_of(supervisor)),
            ..Self::with_variable(format!("{MARK_VARIABLE}={supervisor}"))
        }
    }

    /// Those that have this `NAME=value`, and their descendants.
    pub fn with_variable(mark: String) -> Self {
        Self { mark: Some(mark.into()), ..Self::default() }
    }

    /// Those under this process, in a session that its guard made. On Linux it adopts every orphan from here on.
    pub fn adopt(supervisor: &str) -> std::io::Result<Self> {
        #[cfg(target_os = "linux")]
        {
            rustix::process::set_child_subreaper(Some(rustix::process::getpid()))?;
            // It fails only under a lower limit, and then the other marks remain.
            let limit = rustix::process::Rlimit { current: Some(soft_limit_of(supervisor)), maximum: Some(MARK_LIMIT) };
            let _ = rustix::process::setrlimit(rustix::process::Resource::Locks, limit);
        }
        let session = Pid::from_u32(rustix::process::getsid(None)?.as_raw_pid().cast_unsigned());
        Ok(Self { head: Some(Pid::from_u32(std::process::id())), session: Some(session), ..Self::marked(supervisor) })
    }

    /// The live members, as of now.
    pub fn members(&mut self) -> Vec<Pid> {
        let adopts_orphans = cfg!(target_os = "linux") && self.head.is_some();
        if adopts_orphans && !has_children() {
            return Vec::new();
        }
        let environment = if adopts_orphans { UpdateKind::Never } else { UpdateKind::Always };
        let mut system = system();
        let details = ProcessRefreshKind::nothing().without_tasks().with_environ(environment);
        // Looking at every process of the machine would take longer than all else that a task needs.
        let family = self.head.filter(|_| adopts_orphans).and_then(|head| self.family_of(head));
        let wanted = family.as_deref().map_or(ProcessesToUpdate::All, ProcessesToUpdate::Some);
        system.refresh_processes_specifics(wanted, true, details);

        let mut children: HashMap<Pid, Vec<&Process>> = HashMap::new();
        let mut pending = Vec::new();
        for process in system.processes().values() {
            let known = self.seen.contains(&(process.pid(), process.start_time())) || self.shares_session(process);
            let is_marked = self.mark.as_ref().is_some_and(|mark| process.environ().contains(mark))
                || (!adopts_orphans && self.soft_limit.is_some_and(|soft| has_limits(process.pid(), soft)));
            match process.parent() {
                parent if known || is_marked || (parent.is_some() && parent == self.head) => {
                    pending.push(process);
                }
                Some(parent) => children.entry(parent).or_default().push(process),
                None => {}
            }
        }
        self.seen.clear();
        let mut members = Vec::new();
        while let Some(process) = pending.pop() {
            pending.extend(children.remove(&process.pid()).unwrap_or_default());
            self.seen.insert((process.pid(), process.start_time()));
            if process.status() != ProcessStatus::Zombie && process.pid().as_u32() != std::process::id() {
                members.push(process.pid());
            }
        }
        members
    }

    /// The descendants of the head and of those that were seen before. `None` if the kernel lists no children.
    fn family_of(&self, head: Pid) -> Option<Vec<Pid>> {
        if !Path::new("/proc/thread-self/children").exists() {
            return None;
        }
        let mut family: HashSet<Pid> = self.seen.iter().map(|(pid, _)| *pid).collect();
        let mut pending: Vec<Pid> = family.iter().copied().chain([head]).collect();
        while let Some(parent) = pending.pop() {
            for thread in std::fs::read_dir(format!("/proc/{parent}/task")).into_iter().flatten().flatten() {
                let children = std::fs::read_to_string(thread.path().join("children")).unwrap_or_default();
                let children = children.split_whitespace().filter_map(|pid| pid.parse::<Pid>().ok());
                pending.extend(children.filter(|pid| family.insert(*pid)));
            }
        }
        Some(family.into_iter().collect())
    }

    /// An orphan keeps the guard's session. On macOS that may be all that shows, since the system hides the
    /// environment of some programs.
    fn shares_session(&self, process: &Process) -> bool {
        self.session.is_some_and(|guard| process.pid() != guard && process.session_id() == Some(guard))
    }

    /// Signals every member, and says whether there was one.
    pub fn signal(&mut self, signal: Signal) -> bool {
        let members = self.members();
        send(&members, signal);
        !members.is_empty()
    }

    /// Spares those whose command line ends with these arguments, but not their children.
    pub fn kill_all_but(mut self, spared: Option<&[OsString]>) {
        let mut killed = HashSet::new();
        loop {
            let mut members = self.members();
            let mut system = system();
            let details = ProcessRefreshKind::nothing().without_tasks().with_cmd(UpdateKind::Always);
            system.refresh_processes_specifics(ProcessesToUpdate::Some(&members), false, details);
            let is_spared =
                |pid: Pid| spared.zip(system.process(pid)).is_some_and(|(words, one)| one.cmd().ends_with(words));
            members.retain(|pid| !is_spared(*pid) && killed.insert(*pid));
            if members.is_empty() {
                return;
            }
            send(&members, Signal::KILL);
        }
    }

    /// Stops every member until the returned value is dropped.
    pub fn pause(mut self) -> PausedProcesses {
        let mut paused = PausedProcesses(HashSet::new());
        loop {
            // One may have forked just before it was stopped.
            let running: Vec<Pid> = self.members().into_iter().filter(|pid| paused.0.insert(*pid)).collect();
            if running.is_empty() {
                return paused;
            }
            send(&running, Signal::STOP);
        }
    }

    /// Kills until no member is left. Returns false if one outlasts that, stuck in the kernel or another user's.
    pub fn kill(&mut self) -> bool {
        self.kill_until(|_| false)
    }

    /// Likewise, until none can act any more. Their ports and locks may be held a moment longer.
    pub fn kill_without_waiting(&mut self) -> bool {
        self.kill_until(|pid| super::is_exiting(pid.as_u32()))
    }

    fn kill_until(&mut self, is_done: impl Fn(Pid) -> bool) -> bool {
        let mut kill_some = || {
            let mut members = self.members();
            members.retain(|pid| !is_done(*pid));
            send(&members, Signal::KILL);
            !members.is_empty()
        };
        let start = Instant::now();
        // One look misses a process that forks and exits during it.
        while kill_some() || kill_some() {
            if start.elapsed() > Duration::from_secs(5) {
                return false;
            }
            std::thread::sleep((start.elapsed() / 2).min(Duration::from_millis(2)));
        }
        true
    }
}

pub struct PausedProcesses(HashSet<Pid>);

impl Drop for PausedProcesses {
    fn drop(&mut self) {
        send(&self.0, Signal::CONT);
    }
}

fn send<'a>(processes: impl IntoIterator<Item = &'a Pid>, signal: Signal) {
    for pid in processes.into_iter().filter_map(|pid| rustix::process::Pid::from_raw(pid.as_u32().cast_signed())) {
        // It may have exited since.
        let _ = rustix::process::kill_process(pid, signal);
    }
}

/// Kills a child that leads a process group, that group, and the child's descendants in other groups.
pub fn kill_family(leader: u32) {
    let mut descendants = SupervisedProcesses { head: Some(Pid::from_u32(leader)), ..Default::default() };
    // They are noted while their parents live, and killed after them, or a shell would go on to its next command.
    descendants.members();
    if let Some(group) = rustix::process::Pid::from_raw(leader.cast_signed()) {
        let _ = rustix::process::kill_process_group(group, Signal::KILL);
    }
    descendants.signal(Signal::KILL);
}

fn soft_limit_of(supervisor: &str) -> u64 {
    let digest = Sha256::digest(supervisor);
    u64::from(u32::from_le_bytes([digest[0], digest[1], digest[2], digest[3]])) % MARK_LIMIT
}

fn has_limits(process: Pid, soft: u64) -> bool {
    let limits = std::fs::read_to_string(format!("/proc/{process}/limits")).unwrap_or_default();
    let values = limits.lines().find_map(|line| line.strip_prefix("Max file locks")).unwrap_or_default();
    values.split_whitespace().map_while(|value| value.parse::<u64>().ok()).eq([soft, MARK_LIMIT])
}

fn has_children() -> bool {
    use rustix::process::{WaitId, WaitIdOptions, waitid};
    waitid(WaitId::All, WaitIdOptions::EXITED | WaitIdOptions::NOHANG | WaitIdOptions::NOWAIT).is_ok()
}

fn system() -> System {
    System::new().expect("Linux and macOS are supported")
}
