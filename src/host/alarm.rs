//! Keeps a process from staying stopped when that would hold up others.
//!
//! A stopped supervisor enforces nothing while its agent works on, and a door that is stopped with a lock of the
//! store holds up every writer. Ctrl-Z is put off until the door has left the store. SIGSTOP cannot be caught, but a
//! timer can send SIGCONT a second later. Only Linux has such timers.
#![allow(unsafe_code, reason = "timers and signal dispositions have no safe API")]

use std::sync::{Mutex, MutexGuard, Once};

use super::suspension::DeferredSuspension;

struct Alarms {
    count: usize,
    suspension: Option<DeferredSuspension>,
}

fn alarms() -> MutexGuard<'static, Alarms> {
    static ALARMS: Mutex<Alarms> = Mutex::new(Alarms { count: 0, suspension: None });
    super::lock(&ALARMS)
}

/// While one exists, on any thread, SIGSTOP does not last and Ctrl-Z waits.
pub struct Alarm(());

impl Alarm {
    pub fn set() -> Self {
        static CREATED: Once = Once::new();
        CREATED.call_once(|| timers::create(false));
        let mut alarms = alarms();
        if alarms.count == 0 {
            // Before the timers run, since they would undo a Ctrl-Z.
            alarms.suspension = Some(DeferredSuspension::begin());
            timers::run(true);
        }
        alarms.count += 1;
        Self(())
    }
}

impl Drop for Alarm {
    fn drop(&mut self) {
        let mut alarms = alarms();
        alarms.count -= 1;
        if alarms.count == 0 {
            timers::run(false);
            // The process may stop here. The mutex keeps other threads out of the store until it has.
            alarms.suspension = None;
        }
    }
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
        // only uses atomics and makes system calls.
        unsafe {
            let mut action: libc::sigaction = std::mem::zeroed();
            action.sa_sigaction = continued as extern "C" fn(_, _, _) as libc::sighandler_t;
            action.sa_flags = libc::SA_RESTART | libc::SA_SIGINFO;
            libc::sigaction(libc::SIGCONT, &action, std::ptr::null_mut());
            let mut event: libc::sigevent = std::mem::zeroed();
            event.sigev_notify = libc::SIGEV_SIGNAL;
            event.sigev_signo = libc::SIGCONT;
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
        restart();
    }

    /// The handler calls this too, perhaps on one thread while another turns the timers on or off.
    fn restart() {
        loop {
            let are_running = ARE_RUNNING.load(SeqCst);
            set_all(are_running);
            if ARE_RUNNING.load(SeqCst) == are_running {
                return;
            }
        }
    }

    fn set_all(are_running: bool) {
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
            restart();
        }
        // SAFETY: the kernel passes a valid `siginfo_t`.
        let is_from_timer = unsafe { (*cause).si_code == libc::SI_TIMER };
        if !is_from_timer {
            crate::host::suspension::call_off();
        } else if REACH_GROUP.load(SeqCst) {
            // That reaches a child which is stopped before it has an alarm of its own.
            let _ = rustix::process::kill_current_process_group(rustix::process::Signal::CONT);
        }
    }
}

#[cfg(not(target_os = "linux"))]
mod timers {
    pub fn create(_reach_group: bool) {
        crate::host::signals::catch(libc::SIGCONT, continued);
    }

    pub fn run(_are_running: bool) {}

    extern "C" fn continued(_: libc::c_int) {
        crate::host::suspension::call_off();
    }
}
