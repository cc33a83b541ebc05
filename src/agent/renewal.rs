//! Keeps an agent from losing its login. A refresh token works once, so it must not be sent by two agents, and
//! the agent that has sent it must live until it has saved the next.

use std::fs::{File, TryLockError};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, Weak};
use std::time::Duration;

use tokio::time::{Instant, sleep};

use crate::config::LoginRenewal;
use crate::host;

/// Longer than agents wait for their vendor's answer. After that, a renewal is taken for dead.
pub const RENEWAL_LIMIT: Duration = Duration::from_secs(35);
/// No kernel interface tells of a free `flock` without blocking a thread.
const POLL_INTERVAL: Duration = Duration::from_millis(2);
const LONGEST_POLL_INTERVAL: Duration = Duration::from_millis(100);

/// Knows whether one agent may be renewing its login.
#[derive(Clone, Default)]
pub struct RenewalWatch {
    kind: Option<LoginRenewal<PathBuf>>,
    latest: Arc<Mutex<Weak<RenewalLock>>>,
}

/// While it lasts, the agent may renew its login: no other of errand's does, and this one is not stopped.
pub struct RenewalPermit {
    _lock: Option<Arc<RenewalLock>>,
}

struct RenewalLock {
    _folder: Option<File>,
    since: Instant,
}

impl RenewalWatch {
    pub fn new(kind: Option<LoginRenewal<PathBuf>>) -> Self {
        Self { kind, latest: Arc::default() }
    }

    /// Waits for the turn of an agent that has no lock of its own. Safe to cancel.
    pub async fn permit(&self) -> RenewalPermit {
        let Some(LoginRenewal::OneAtATime(folder)) = &self.kind else { return RenewalPermit { _lock: None } };
        let folder = lock(folder).await;
        let lock = Arc::new(RenewalLock { _folder: folder, since: Instant::now() });
        *host::lock(&self.latest) = Arc::downgrade(&lock);
        RenewalPermit { _lock: Some(lock) }
    }

    /// Returns once stopping the agent costs no login.
    pub async fn settled(&self) {
        let began = Instant::now();
        while self.is_under_way() && began.elapsed() < RENEWAL_LIMIT {
            pause(began).await;
        }
    }

    fn is_under_way(&self) -> bool {
        let age = match &self.kind {
            None => None,
            // A killed agent leaves its lock behind.
            Some(LoginRenewal::OwnLock(lock)) => {
                lock.metadata().and_then(|lock| lock.modified()).ok().map(|time| time.elapsed().unwrap_or_default())
            }
            Some(LoginRenewal::OneAtATime(_)) => host::lock(&self.latest).upgrade().map(|lock| lock.since.elapsed()),
        };
        age.is_some_and(|age| age < RENEWAL_LIMIT)
    }
}

/// The folder itself is locked, so that nothing is left in it and every errand on this login meets the same lock.
/// `None` if it is missing, and so holds no login, or if it cannot be locked in time.
async fn lock(folder: &Path) -> Option<File> {
    let folder = File::open(folder).ok()?;
    let began = Instant::now();
    loop {
        match folder.try_lock() {
            Ok(()) => return Some(folder),
            Err(TryLockError::WouldBlock) if began.elapsed() < RENEWAL_LIMIT => pause(began).await,
            Err(_) => return None,
        }
    }
}

/// A short wait stays short, and one for a slow vendor keeps no processor busy.
async fn pause(waiting_since: Instant) {
    let share = waiting_since.elapsed() / 20;
    sleep(share.clamp(POLL_INTERVAL, LONGEST_POLL_INTERVAL)).await;
}
