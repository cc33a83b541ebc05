//! The one API behind every door: the verbs that start, steer, stop and settle tasks. What only reads is in
//! [`TaskRecords`] and [`Conversations`].

mod applying;
mod cleanup;
mod discarding;
mod messages;
mod on_end;
mod parents;
mod reviews;
mod serving;
mod spare_keeper;
mod spares;
pub(crate) mod spending;
mod start_files;
mod starting;
mod status;
mod stopping;

use std::collections::HashMap;
use std::sync::{Arc, Mutex, OnceLock};

pub use cleanup::Swept;
pub use on_end::{NOTIFY, notifier_main};
pub use serving::Feed;
pub use spending::{AccountStatus, UsageQuery, UsageReport};
pub use status::{Checkup, ProviderStatus};

pub use crate::records::{DiffQuery, Following, TaskScope, dashboard_url};
pub use crate::store::{Filter, Grouping, Part, ReportRow, Span, page_of};

use crate::config::{Config, Paths};
use crate::context::DoorContext;
use crate::conversation::Conversations;
use crate::records::TaskRecords;
use crate::task::{Caller, Result};

pub struct Router {
    context: DoorContext,
    limiters: Mutex<HashMap<String, starting::Limiter>>,
    /// Set in doors that live long enough to use them.
    spares: OnceLock<spares::SparePool>,
}

impl Router {
    pub fn open() -> Result<Self> {
        Ok(Self { context: DoorContext::open()?, limiters: Mutex::default(), spares: OnceLock::new() })
    }

    /// For a command, whose directory says which project `last` is about.
    pub fn open_here() -> Result<Self> {
        let mut router = Self::open()?;
        router.context.command_directory = std::env::current_dir().ok();
        Ok(router)
    }

    /// For a server, which must refuse a broken config at its start, where the user sees it.
    pub fn open_with_valid_config() -> Result<Self> {
        let router = Self::open()?;
        router.config()?;
        Ok(router)
    }

    pub fn paths(&self) -> &Paths {
        &self.context.paths
    }

    pub fn config(&self) -> Result<Arc<Config>> {
        self.context.config()
    }

    /// For the `within` of [`Self::records`] and [`Self::conversations`].
    pub fn scope_of(&self, caller: &Caller) -> Result<TaskScope> {
        TaskScope::of(caller, &self.context)
    }

    pub fn records(&self) -> TaskRecords<'_> {
        TaskRecords::new(&self.context)
    }

    pub fn conversations(&self) -> Conversations<'_> {
        Conversations::new(&self.context)
    }
}
