//! What every part of a door's process shares: its paths, its environment, the config and the store.

use std::sync::{Arc, Mutex};

use crate::config::{Config, LatestConfig, Paths, Provider};
use crate::host::alarm::Alarm;
use crate::host::locate::Program;
use crate::host::{self, Environment, lock, supervised};
use crate::policy::{self, ProviderChoice};
use crate::store::Store;
use crate::task::{Code, Error, Result};
use crate::workspace::GitProgram;

/// A burst of requests may open many more, each with its own files and cache.
const MOST_IDLE_STORES: usize = 4;

pub struct DoorContext {
    pub paths: Paths,
    pub ambient: Environment,
    /// Where a command was typed. A server has none, since its callers are elsewhere.
    pub command_directory: Option<std::path::PathBuf>,
    /// Read on first use, so that a mistake in it keeps nobody from watching or stopping a task.
    config: Mutex<LatestConfig>,
    /// Opened on first use, so that listing tools and dry runs write nothing. A request that waits for a lock
    /// holds up only its own connection.
    idle_stores: Mutex<Vec<Store>>,
    is_delegated: bool,
}

impl DoorContext {
    pub fn open() -> Result<Self> {
        let paths = Paths::find()?;
        host::locate::own_binary();
        Ok(Self {
            paths,
            ambient: host::environment(),
            command_directory: None,
            config: Mutex::default(),
            idle_stores: Mutex::default(),
            is_delegated: supervised::is_delegated(),
        })
    }

    /// The config as its file is now, so that a long-lived door never applies a stale cap.
    pub fn config(&self) -> Result<Arc<Config>> {
        if self.is_delegated {
            // A delegated agent may be unable to read the config, and must still learn why it is refused.
            return Config::parse(&self.paths.config_file, String::new()).map(Arc::new);
        }
        lock(&self.config).get(&self.paths)
    }

    pub fn store(&self) -> Result<StoreInUse<'_>> {
        self.check_depth()?;
        let alarm = Alarm::set();
        let idle = lock(&self.idle_stores).pop();
        let store = match idle {
            Some(store) if !store.is_gone() => store,
            _ => Store::open_for_door(&self.paths)?,
        };
        Ok(StoreInUse { store: Some(store), idle_stores: &self.idle_stores, _alarm: alarm })
    }

    /// Makes the state directory and the store, which a supervisor expects to find.
    pub fn prepare_store(&self) -> Result<()> {
        self.store().map(|_| ())
    }

    pub fn check_depth(&self) -> Result<()> {
        if self.is_delegated {
            return Err(
                Error::new(Code::DepthExceeded, "a delegated agent cannot use errand").hint("Do the task yourself.")
            );
        }
        Ok(())
    }

    pub fn git(&self) -> Result<GitProgram> {
        GitProgram::find(&self.ambient, &self.paths)
    }

    pub fn locate(&self, provider: &Provider) -> Option<Program> {
        crate::agent::locate(provider, &self.ambient, &self.paths)
    }

    /// The providers behind a name, or behind none.
    pub fn choose<'a>(&self, name: Option<&str>, config: &'a Config) -> Result<ProviderChoice<'a>> {
        policy::choose(name, config, |provider| self.locate(provider).is_some())
    }
}

/// A connection to the store, for as long as this process may hold one of its locks.
pub struct StoreInUse<'a> {
    store: Option<Store>,
    idle_stores: &'a Mutex<Vec<Store>>,
    _alarm: Alarm,
}

impl std::ops::Deref for StoreInUse<'_> {
    type Target = Store;

    fn deref(&self) -> &Store {
        self.store.as_ref().expect("only a drop takes it")
    }
}

impl Drop for StoreInUse<'_> {
    fn drop(&mut self) {
        let store = self.store.take();
        let mut idle_stores = lock(self.idle_stores);
        if idle_stores.len() < MOST_IDLE_STORES {
            idle_stores.extend(store);
        }
    }
}
