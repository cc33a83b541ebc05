//! The one API behind every door. It looks facts up, lets policy decide, and acts through the store
//! and supervisors.

mod attachments;
mod cleanup;
mod confining;
mod conversations;
mod dialogue;
mod images;
mod parents;
mod planning;
mod serving;
mod sessions;
mod spares;
pub(crate) mod spending;
mod stamps;
mod starting;
mod status;
mod tasks;
mod threads;
mod workspaces;
mod writing;

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError};

pub use cleanup::Swept;
pub use serving::{Feed, dashboard_url};
pub use spending::{AccountStatus, UsageQuery, UsageReport};
pub use status::{Checkup, ProviderStatus};
pub use tasks::Following;

pub use crate::store::{Filter, Grouping, Part, ReportRow, Span};

use crate::config::{Config, LatestConfig, Paths};
use crate::host::alarm::Alarm;
use crate::host::{self, Environment, family};
use crate::store::Store;
use crate::task::{Code, Error, Result};

pub struct Router {
    paths: Paths,
    ambient: Environment,
    /// Read on first use, so that a mistake in it keeps nobody from watching or stopping a task.
    config: Mutex<LatestConfig>,
    /// Opened on first use, so that listing tools and dry runs write nothing.
    store: Mutex<Option<Store>>,
    limiters: Mutex<HashMap<String, starting::Limiter>>,
    /// Set in doors that live long enough to use them.
    spares: OnceLock<spares::Pool>,
    is_delegated: bool,
}

impl Router {
    pub fn open() -> Result<Self> {
        let paths = Paths::find()?;
        host::locate::own_binary();
        Ok(Self {
            paths,
            ambient: host::environment(),
            config: Mutex::default(),
            store: Mutex::default(),
            limiters: Mutex::default(),
            spares: OnceLock::new(),
            is_delegated: family::is_delegated(),
        })
    }

    /// For a server, which must refuse a broken config at its start, where the user sees it.
    pub fn open_with_valid_config() -> Result<Self> {
        let router = Self::open()?;
        router.config()?;
        Ok(router)
    }

    pub fn paths(&self) -> &Paths {
        &self.paths
    }

    /// The config as its file is now, so that a long-lived door never applies a stale cap.
    pub fn config(&self) -> Result<Arc<Config>> {
        if self.is_delegated {
            // A delegated agent may be unable to read the config, and must still learn why it is refused.
            return Config::parse(&self.paths.config_file, String::new()).map(Arc::new);
        }
        lock(&self.config).get(&self.paths)
    }

    fn store(&self) -> Result<StoreInUse<'_>> {
        self.check_depth()?;
        let (mut store, _alarm) = (lock(&self.store), Alarm::set());
        store.take_if(|store| store.is_gone());
        if store.is_none() {
            *store = Some(Store::open(&self.paths)?);
        }
        Ok(StoreInUse { store, _alarm })
    }

    fn check_depth(&self) -> Result<()> {
        if self.is_delegated {
            return Err(
                Error::new(Code::DepthExceeded, "a delegated agent cannot use errand").hint("Do the task yourself.")
            );
        }
        Ok(())
    }
}

/// The store, for as long as this process may hold one of its locks.
struct StoreInUse<'a> {
    store: MutexGuard<'a, Option<Store>>,
    _alarm: Alarm,
}

impl std::ops::Deref for StoreInUse<'_> {
    type Target = Store;

    fn deref(&self) -> &Store {
        self.store.as_ref().expect("it was opened")
    }
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
