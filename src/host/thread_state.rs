//! What Linux says of a thread.

use std::path::Path;

/// `PF_EXITING`, among a thread's flags.
const EXITING: u32 = 0x4;

pub struct ThreadState {
    /// It runs, or waits for a processor, a lock or the disk.
    pub is_busy: bool,
    /// How long it has run outside the kernel.
    pub own_ticks: u64,
    is_exiting: bool,
}

impl ThreadState {
    /// `None` once it has ended.
    pub fn of(thread: u32) -> Option<Self> {
        Self::read(Path::new(&format!("/proc/{thread}/task/{thread}")))
    }

    fn read(folder: &Path) -> Option<Self> {
        let line = std::fs::read(folder.join("stat")).ok()?;
        let line = String::from_utf8_lossy(&line);
        // The fields follow the program's name, which may itself hold brackets and spaces.
        let fields: Vec<&str> = line.rsplit_once(") ")?.1.split(' ').collect();
        let [state, _, _, _, _, _, flags, _, _, _, _, own_ticks, ..] = fields[..] else { return None };
        Some(Self {
            is_busy: matches!(state, "R" | "D"),
            own_ticks: own_ticks.parse().ok()?,
            is_exiting: flags.parse::<u32>().ok()? & EXITING != 0,
        })
    }
}

/// Whether a process will run no more code. The kernel may then take 20 ms more to free an agent's memory and file
/// watches, and only after that does its parent hear of the exit. False where that cannot be known, as on macOS.
pub fn is_exiting(pid: u32) -> bool {
    let Ok(threads) = std::fs::read_dir(format!("/proc/{pid}/task")) else { return false };
    threads.flatten().filter_map(|thread| ThreadState::read(&thread.path())).all(|state| state.is_exiting)
}

#[cfg(all(test, target_os = "linux"))]
mod tests {
    use rustix::process::{Pid, WaitId, WaitIdOptions, waitid};

    use super::*;

    #[test]
    fn a_process_is_exiting_only_once_it_has_been_killed() {
        let mut command = crate::host::process::command("/bin/cat", &Default::default(), "/".as_ref());
        let mut child = command.stdin(std::process::Stdio::piped()).spawn().unwrap();
        assert!(!is_exiting(child.id()) && !is_exiting(std::process::id()));
        child.kill().unwrap();
        waitid(WaitId::Pid(Pid::from_child(&child)), WaitIdOptions::EXITED | WaitIdOptions::NOWAIT).unwrap();
        assert!(is_exiting(child.id()));
        child.wait().unwrap();
    }
}
