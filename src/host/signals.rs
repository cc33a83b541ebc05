//! Puts off the signals that end a process.
#![allow(unsafe_code, reason = "signal dispositions have no safe API")]

use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::{Mutex, PoisonError};

const ENDING: [libc::c_int; 4] = [libc::SIGHUP, libc::SIGINT, libc::SIGQUIT, libc::SIGTERM];

/// A bit for each signal.
static ARRIVED: AtomicU32 = AtomicU32::new(0);
static ONE_AT_A_TIME: Mutex<()> = Mutex::new(());

/// Signals that arrive during the work take their usual effect after it. A mask would cover only one thread.
pub fn uninterrupted<T>(work: impl FnOnce() -> T) -> T {
    let _turn = ONE_AT_A_TIME.lock().unwrap_or_else(PoisonError::into_inner);
    // SAFETY: all zeros is a valid `sigaction`.
    let mut noting: libc::sigaction = unsafe { std::mem::zeroed() };
    noting.sa_sigaction = note as extern "C" fn(libc::c_int) as libc::sighandler_t;
    noting.sa_flags = libc::SA_RESTART;
    let usual = ENDING.map(|signal| replace(signal, &noting));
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

fn replace(signal: libc::c_int, action: &libc::sigaction) -> libc::sigaction {
    let mut earlier = *action;
    // SAFETY: both pointers are valid, and the handler is the earlier one or only sets an atomic.
    unsafe { libc::sigaction(signal, action, &mut earlier) };
    earlier
}
