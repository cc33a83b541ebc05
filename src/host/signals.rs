//! Puts off the signals that end a process.
#![allow(unsafe_code, reason = "signal dispositions have no safe API")]

use std::sync::Mutex;
use std::sync::atomic::{AtomicU32, Ordering};

pub(super) const ENDING: [libc::c_int; 4] = [libc::SIGHUP, libc::SIGINT, libc::SIGQUIT, libc::SIGTERM];

/// A bit for each signal.
static ARRIVED: AtomicU32 = AtomicU32::new(0);
static ONE_AT_A_TIME: Mutex<()> = Mutex::new(());

/// Signals that arrive during the work take their usual effect after it. A mask would cover only one thread.
pub fn uninterrupted<T>(work: impl FnOnce() -> T) -> T {
    super::blocking(|| with_signals_put_off(work))
}

/// For a process that is about to exit: waits for [`uninterrupted`] work on other threads, and lets no more begin.
pub fn finish_uninterrupted_work() {
    std::mem::forget(ONE_AT_A_TIME.lock());
}

fn with_signals_put_off<T>(work: impl FnOnce() -> T) -> T {
    let _turn = super::lock(&ONE_AT_A_TIME);
    let usual = ENDING.map(|signal| catch(signal, note));
    let outcome = work();
    for (signal, action) in ENDING.into_iter().zip(&usual) {
        replace(signal, action);
    }
    let arrived = ARRIVED.swap(0, Ordering::SeqCst);
    for signal in ENDING.into_iter().filter(|signal| arrived & (1 << signal) != 0) {
        // SAFETY: it touches no memory.
        unsafe { libc::raise(signal) };
    }
    outcome
}

extern "C" fn note(signal: libc::c_int) {
    ARRIVED.fetch_or(1 << signal, Ordering::SeqCst);
}

/// Returns the earlier action. The handler may only use atomics and make system calls.
pub(super) fn catch(signal: libc::c_int, handler: extern "C" fn(libc::c_int)) -> libc::sigaction {
    // SAFETY: all zeros is a valid `sigaction`.
    let mut action: libc::sigaction = unsafe { std::mem::zeroed() };
    action.sa_sigaction = handler as libc::sighandler_t;
    action.sa_flags = libc::SA_RESTART;
    replace(signal, &action)
}

pub(super) fn replace(signal: libc::c_int, action: &libc::sigaction) -> libc::sigaction {
    let mut earlier = *action;
    // SAFETY: both pointers are valid, and the handler is the earlier one or one that `catch` was given.
    unsafe { libc::sigaction(signal, action, &mut earlier) };
    earlier
}
