//! Tells that a process will run no more code. The kernel may then take 20 ms more to free an agent's memory and
//! file watches, and only after that does its parent hear of the exit.

/// `PF_EXITING`, among a thread's flags.
const EXITING: u32 = 0x4;

/// False where that cannot be known, as on macOS.
pub fn is_exiting(pid: u32) -> bool {
    let Ok(threads) = std::fs::read_dir(format!("/proc/{pid}/task")) else { return false };
    // A thread that cannot be read has just ended.
    let mut states = threads.flatten().filter_map(|thread| std::fs::read(thread.path().join("stat")).ok());
    states.all(|state| flags(&String::from_utf8_lossy(&state)).is_some_and(|flags| flags & EXITING != 0))
}

/// The seventh field after the program's name, which may itself hold brackets and spaces.
fn flags(state: &str) -> Option<u32> {
    state.rsplit_once(") ")?.1.split(' ').nth(6)?.parse().ok()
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
