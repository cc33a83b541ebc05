//! The one API behind every door. It looks facts up, lets policy decide, and acts through the store
//! and supervisors.

mod confining;
mod conversations;
mod dialogue;
mod images;
mod parents;
mod planning;
mod serving;
mod sessions;
mod spares;
mod spending;
mod starting;
mod status;
mod tasks;
mod threads;
mod workspaces;

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError};

pub use planning::Planned;
pub use serving::{Feed, dashboard_url};
pub use spending::{AccountStatus, UsageQuery, UsageReport};
pub use status::{Checkup, ProviderStatus};
pub use tasks::{Following, Swept};
pub use threads::Threads;

pub use crate::store::{Filter, Grouping, Part, ReportRow, Span};

use crate::config::{Config, Paths};
use crate::host::{self, Environment, family};
use crate::store::Store;
use crate::task::{Code, Error, Result};

pub struct Router {
    paths: Paths,
    ambient: Environment,
    config: Mutex<Arc<Config>>,
    /// Opened on first use, so that listing tools and dry runs write nothing.
    store: OnceLock<Mutex<Store>>,
    limiters: Mutex<HashMap<String, starting::Limiter>>,
    /// Set in doors that live long enough to use them.
    spares: OnceLock<spares::Pool>,
    is_delegated: bool,
}

impl Router {
    pub fn open() -> Result<Self> {
        let paths = Paths::find()?;
        host::locate::own_binary();
        let is_delegated = family::is_delegated();
        // A delegated agent may be unable to read the config, and must still learn why it is refused.
        let config = if is_delegated {
            Config::parse(&paths.config_file, String::new())
        } else {
            Config::load(&paths.config_file)
        }?;
        let (store, limiters, spares) = Default::default();
        Ok(Self {
            paths,
            ambient: host::environment(),
            config: Mutex::new(Arc::new(config)),
            store,
            limiters,
            spares,
            is_delegated,
        })
    }

    pub fn paths(&self) -> &Paths {
        &self.paths
    }

    /// The config as its file is now, so that a long-lived door never applies a stale cap.
    pub fn config(&self) -> Result<Arc<Config>> {
        let mut config = lock(&self.config);
        if !self.is_delegated && !config.is_current(&self.paths.config_file) {
            *config = Arc::new(Config::load(&self.paths.config_file)?);
        }
        Ok(config.clone())
    }

    fn store(&self) -> Result<MutexGuard<'_, Store>> {
        self.check_depth()?;
        if let Some(store) = self.store.get() {
            return Ok(lock(store));
        }
        let store = Store::open(&self.paths)?;
        Ok(lock(self.store.get_or_init(|| Mutex::new(store))))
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

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
