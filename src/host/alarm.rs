//! Has the kernel continue this process within a second or so of being stopped.
//!
//! A stopped supervisor enforces nothing while its agent works on, and a process that is stopped with
//! a lock of the store holds up all others. SIGSTOP cannot be caught, but a timer can send SIGCONT.
//! Only Linux has such timers, so on macOS all this does nothing.
#![allow(unsafe_code, reason = "timers and signal dispositions have no safe API")]

use std::sync::{Mutex, Once, PoisonError};

/// How many [`Alarm`]s there are.
static HOLDERS: Mutex<usize> = Mutex::new(0);

/// While one exists, this process does not stay stopped.
pub struct Alarm(());

impl Alarm {
    pub fn set() -> Self {
        static CREATED: Once = Once::new();
        CREATED.call_once(|| timers::create(false));
        count(1);
        Self(())
    }
}

impl Drop for Alarm {
    fn drop(&mut self) {
        count(-1);
    }
}

fn count(change: isize) {
    let mut holders = HOLDERS.lock().unwrap_or_else(PoisonError::into_inner);
    *holders = holders.saturating_add_signed(change);
    timers::run(*holders > 0);
}

/// For a process that was just forked, and its process group. It lasts until the next fork or exec.
/// Makes system calls only.
pub fn set_for_good() {
    timers::create(true);
    timers::run(true);
}

#[cfg(target_os = "linux")]
mod timers {
    use std::sync::atomic::Ordering::SeqCst;
    use std::sync::atomic::{AtomicBool, AtomicI32};

    /// Each SIGCONT starts all of them anew. The later ones are for when a SIGSTOP discards a SIGCONT
    /// that was not handled yet.
    const SECONDS: [libc::time_t; 3] = [1, 4, 30];

    static IDS: [AtomicI32; SECONDS.len()] = [const { AtomicI32::new(-1) }; SECONDS.len()];
    static ARE_RUNNING: AtomicBool = AtomicBool::new(false);
    static REACH_GROUP: AtomicBool = AtomicBool::new(false);

    /// A timer that the kernel refuses keeps the id -1, which names none.
    pub fn create(reach_group: bool) {
        REACH_GROUP.store(reach_group, SeqCst);
        // SAFETY: all zeros is valid for both structures, the pointers are to locals, and the handler
        // only reads atomics and makes system calls.
        unsafe {
            let (mut action, mut event): (libc::sigaction, libc::sigevent) = std::mem::zeroed();
            action.sa_sigaction = continued as extern "C" fn(_, _, _) as libc::sighandler_t;
            action.sa_flags = libc::SA_RESTART | libc::SA_SIGINFO;
            libc::sigaction(libc::SIGCONT, &action, std::ptr::null_mut());
            (event.sigev_notify, event.sigev_signo) = (libc::SIGEV_SIGNAL, libc::SIGCONT);
            for slot in &IDS {
                let mut id: libc::c_int = -1;
                // The C library's wrapper may allocate, which is unsafe after a fork.
                libc::syscall(libc::SYS_timer_create, libc::CLOCK_MONOTONIC, &raw const event, &raw mut id);
                slot.store(id, SeqCst);
            }
        }
    }

    pub fn run(are_running: bool) {
        ARE_RUNNING.store(are_running, SeqCst);
        let timers = IDS.iter().map(|id| id.load(SeqCst)).zip(SECONDS);
        for (id, seconds) in timers.filter(|(id, _)| *id >= 0) {
            // SAFETY: all zeros is a timer that is off, and the pointer is to a local.
            unsafe {
                let mut setting: libc::itimerspec = std::mem::zeroed();
                setting.it_value.tv_sec = if are_running { seconds } else { 0 };
                libc::syscall(libc::SYS_timer_settime, id, 0, &raw const setting, std::ptr::null_mut::<u8>());
            }
        }
    }

    extern "C" fn continued(_: libc::c_int, cause: *mut libc::siginfo_t, _: *mut libc::c_void) {
        if ARE_RUNNING.load(SeqCst) {
            run(true);
        }
        // SAFETY: the kernel passes a valid `siginfo_t`, and `kill` touches no memory.
        unsafe {
            // That reaches a child which is stopped before it has an alarm of its own.
            if REACH_GROUP.load(SeqCst) && (*cause).si_code == libc::SI_TIMER {
                libc::kill(0, libc::SIGCONT);
            }
        }
    }
}

#[cfg(not(target_os = "linux"))]
mod timers {
    pub fn create(_reach_group: bool) {}
    pub fn run(_are_running: bool) {}
}
