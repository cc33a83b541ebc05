//! Keeps commands from changing where a path leads while one of the agent's file tools is at work.
//!
//! Such a tool runs beside the agent's login, and opens a path some time after the path was checked. A command could
//! put a symlink to the login there in between. So its renames, links and new folders wait.

use std::collections::{HashMap, HashSet};
use std::sync::{Arc, Condvar, Mutex};
use std::time::Duration;

use crate::host::{ThreadState, lock};

/// After this, a file tool is refused since a command's call may still be under way.
const CLOSING_LIMIT: Duration = Duration::from_secs(120);
/// A thread that has run its own code for so many ticks, of 10 ms each, has left the call that it was in.
const TICKS_PAST_CALL: u64 = 10;

#[derive(Clone, Default)]
pub struct PathGate(Arc<SharedGate>);

#[derive(Default)]
struct SharedGate {
    state: Mutex<GateState>,
    opened: Condvar,
}

#[derive(Default)]
struct GateState {
    /// The gate is closed while there is one.
    file_calls: HashSet<String>,
    /// The threads whose call has passed and may not be over, each with its ticks when it was first seen after that.
    passing: HashMap<u32, Option<u64>>,
}

impl PathGate {
    /// Once this returns true, no command changes a path until the call has ended.
    pub async fn close_for(&self, file_call: &str) -> bool {
        self.begin_closing_for(file_call);
        let drained = async {
            while !self.is_drained() {
                tokio::time::sleep(Duration::from_millis(1)).await;
            }
        };
        tokio::time::timeout(CLOSING_LIMIT, drained).await.is_ok()
    }

    /// No further command passes, but one that has may still be changing a path.
    pub fn begin_closing_for(&self, file_call: &str) {
        lock(&self.0.state).file_calls.insert(file_call.into());
    }

    pub fn awaits_end_of(&self, file_call: &str) -> bool {
        lock(&self.0.state).file_calls.contains(file_call)
    }

    pub fn open_for(&self, file_call: &str) {
        if lock(&self.0.state).file_calls.remove(file_call) {
            self.0.opened.notify_all();
        }
    }

    /// For the end of a turn, whose calls an agent need not end.
    pub fn open(&self) {
        lock(&self.0.state).file_calls.clear();
        self.0.opened.notify_all();
    }

    /// Blocks until the gate is open, and then has `release` set the thread's call going. False if it stays closed.
    #[cfg(target_os = "linux")]
    pub(super) fn pass(&self, thread: u32, patience: Duration, release: impl FnOnce()) -> bool {
        let mut state = lock(&self.0.state);
        state.passing.remove(&thread);
        let waited = self.0.opened.wait_timeout_while(state, patience, |state| !state.file_calls.is_empty());
        let (mut state, _) = waited.unwrap_or_else(std::sync::PoisonError::into_inner);
        if !state.file_calls.is_empty() {
            return false;
        }
        state.passing.insert(thread, None);
        release();
        true
    }

    /// The kernel does not say when a call has ended, but a thread that sleeps, or runs its own code, is in none.
    /// Only on FUSE may it sleep within the call.
    fn is_drained(&self) -> bool {
        let mut state = lock(&self.0.state);
        state.passing.retain(|thread, first_ticks| {
            let Some(now) = ThreadState::of(*thread) else { return false };
            now.is_busy && now.own_ticks < *first_ticks.get_or_insert(now.own_ticks) + TICKS_PAST_CALL
        });
        state.passing.is_empty()
    }
}

#[cfg(all(test, target_os = "linux"))]
mod tests {
    use std::sync::atomic::AtomicBool;
    use std::sync::atomic::Ordering::Relaxed;

    use super::*;

    const NO_THREAD: u32 = u32::MAX;

    #[tokio::test]
    async fn a_call_passes_only_once_every_file_call_has_ended() {
        let gate = PathGate::default();
        let passes = || gate.pass(NO_THREAD, Duration::ZERO, || {});
        assert!(passes() && gate.close_for("one").await && gate.close_for("two").await);
        gate.open_for("one");
        assert!(!passes());
        gate.open_for("two");
        assert!(passes() && gate.close_for("never ended").await);
        gate.open();
        assert!(passes());
    }

    #[tokio::test]
    async fn the_gate_closes_only_once_a_thread_that_passed_has_run_its_own_code() {
        let gate = PathGate::default();
        let is_done = Arc::new(AtomicBool::new(false));
        let (tell, told) = std::sync::mpsc::channel();
        let seen_done = is_done.clone();
        std::thread::spawn(move || {
            tell.send(rustix::thread::gettid().as_raw_pid().cast_unsigned()).unwrap();
            while !seen_done.load(Relaxed) {}
        });
        let thread = told.recv().unwrap();
        let ticks = || ThreadState::of(thread).unwrap().own_ticks;
        while ticks() == 0 {}
        let before = ticks();
        assert!(gate.pass(thread, Duration::ZERO, || {}) && gate.close_for("read").await);
        assert!(ticks() >= before + TICKS_PAST_CALL);
        is_done.store(true, Relaxed);
    }
}
