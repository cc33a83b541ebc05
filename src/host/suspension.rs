//! Puts off Ctrl-Z, which is SIGTSTP, for the whole process. A signal mask would cover only one thread.
#![allow(unsafe_code, reason = "signal dispositions have no safe API")]

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::SeqCst;

use super::signals;

static IS_DEFERRED: AtomicBool = AtomicBool::new(false);
static HAS_ARRIVED: AtomicBool = AtomicBool::new(false);

/// At most one may exist. A SIGTSTP that arrives during its life takes effect when it is dropped.
pub struct DeferredSuspension {
    usual: libc::sigaction,
}

impl DeferredSuspension {
    pub fn begin() -> Self {
        IS_DEFERRED.store(true, SeqCst);
        Self { usual: signals::catch(libc::SIGTSTP, on_suspend) }
    }
}

impl Drop for DeferredSuspension {
    fn drop(&mut self) {
        signals::replace(libc::SIGTSTP, &self.usual);
        IS_DEFERRED.store(false, SeqCst);
        suspend_if_asked();
    }
}

/// For when the user has continued the job before this process got to stop. Safe in a signal handler.
pub fn call_off() {
    HAS_ARRIVED.store(false, SeqCst);
}

extern "C" fn on_suspend(_: libc::c_int) {
    HAS_ARRIVED.store(true, SeqCst);
    // Another thread may have ended the deferral since the kernel chose this handler.
    if !IS_DEFERRED.load(SeqCst) {
        suspend_if_asked();
    }
}

fn suspend_if_asked() {
    if HAS_ARRIVED.swap(false, SeqCst) {
        // SAFETY: it touches no memory.
        unsafe { libc::raise(libc::SIGTSTP) };
    }
}
