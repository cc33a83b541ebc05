//! A supervisor that has started its agent and has no task yet.
//!
//! Spares are counted across all errand processes by one marker file each. A new spare removes the
//! oldest markers beyond the limit and rings their owners, who then leave.

use std::path::PathBuf;
use std::pin::pin;
use std::time::SystemTime;

use futures::future::{OptionFuture, maybe_done};
use tokio::io::{AsyncWriteExt, BufReader};
use tokio::net::UnixStream;
use tokio_util::sync::CancellationToken;

use super::bell::{self, Bell};
use super::child::Child;
use super::handle::Order;
use super::{SupervisorContext, confined, job, next_order};
use crate::config::{Paths, Spares};
use crate::policy::Launch;
use crate::policy::early_start::EarlyStart;
use crate::store::Store;
use crate::task::{Purpose, Result, Workspace};
use crate::workspace::{SpareCopy, log_untidy};

/// An agent that was started for this launch, and knows nothing of any task.
pub struct Spare {
    launch: Launch,
    child: Child,
    copy: Option<SpareCopy>,
}

impl Spare {
    /// Only its copy can be given up, since an agent that has started must be stopped in good order.
    async fn start(context: &SupervisorContext, start: EarlyStart, give_up: &CancellationToken) -> Result<Self> {
        let EarlyStart { launch, copy } = start;
        tracing::debug!("starting an agent as a spare");
        let copying = OptionFuture::from(copy.map(|recipe| SpareCopy::make(recipe, &context.id)));
        let copy = give_up.run_until_cancelled(copying).await.ok_or_else(job::cancelled)?.transpose()?;
        let mut in_own_copy = launch.clone();
        if let Some(copy) = &copy {
            confined::add_layers(&mut in_own_copy.confinement, &copy.workspace, copy.extras.clone());
        }
        let mut child = Child::start(context, &in_own_copy).await?;
        child.scan_ahead().await;
        Ok(Self { launch, child, copy })
    }

    /// Hides the project's secrets while the door stores the task. A copy's must wait until it is up to date.
    async fn get_ready(mut self) -> Option<Self> {
        if self.copy.is_some() || self.child.mask_secrets(&self.launch.confinement).await == Ok(true) {
            return Some(self);
        }
        self.dismiss().await;
        None
    }

    pub fn copy(&self) -> Option<&SpareCopy> {
        self.copy.as_ref()
    }

    /// Notes that a workspace has been opened. Unless it has taken the spare's copy, no launch fits from here on.
    pub fn follow_copy(&mut self, workspace: &Workspace) {
        if let Some(copy) = self.copy.as_ref().filter(|copy| copy.has_become(workspace)) {
            confined::add_layers(&mut self.launch.confinement, workspace, copy.extras.clone());
        }
    }

    /// The agent, with the project's secrets hidden, if it was started for this very launch.
    pub async fn take_for(mut self, launch: &Launch) -> Option<Child> {
        let fits = self.launch == launch.ahead_of_task();
        if !fits || (self.copy.is_some() && self.child.mask_secrets(&launch.confinement).await != Ok(true)) {
            self.dismiss().await;
            return None;
        }
        if self.launch.purpose == Purpose::NamedLater {
            self.child.name_purpose(&launch.purpose);
        }
        Some(self.child)
    }

    pub async fn dismiss(self) {
        match self.launch.loaded_thread.zip(self.child.traits().pid) {
            Some((thread, pid)) => {
                // It would add its old totals to a thread that may have gone on.
                self.child.kill().await;
                let _ = std::fs::remove_file(thread.registry.join(format!("{pid}.json")));
            }
            None => self.child.stop().await,
        }
        if let Some(copy) = self.copy {
            log_untidy(copy.put_away().await);
        }
    }
}

/// Starts the agent and waits for a task. `None` once the owner is gone, the spare has idled too long
/// or made way, or its agent has ended.
pub async fn wait(
    context: &SupervisorContext,
    store: &Store,
    start: EarlyStart,
    limits: &Spares,
    door: &mut BufReader<UnixStream>,
    bell: &mut Bell,
) -> Option<(Order, Option<Spare>)> {
    enrol(context, limits.max).ok()?;
    let marker = marker(&context.paths, &context.id);
    let give_up = CancellationToken::new();
    // A task that comes while a large project is being copied waits for that copy, and makes no second one.
    let mut starting = pin!(maybe_done(Spare::start(context, start, &give_up)));
    let agents_end = async {
        starting.as_mut().await;
        if let Some(Ok(spare)) = starting.as_mut().output_mut() {
            spare.child.idle().await;
        }
    };
    let order = tokio::select! {
        biased;
        () = agents_end => None,
        order = next_order(door) => order,
        () = tokio::time::sleep(limits.idle.0) => None,
        () = async { while marker.exists() { bell.rung().await } } => None,
    };
    // After a deletion, no door could find this supervisor, nor it the task.
    let is_enrolled = std::fs::remove_file(marker).is_ok();
    let order = order.filter(|_| is_enrolled && !store.is_gone() && context.has_bell());
    // Without the empty line, a door that is just handing over a task starts another supervisor.
    let _ = if order.is_some() { door.write_all(b"\n").await } else { door.shutdown().await };
    tokio::select! {
        biased;
        () = starting.as_mut() => {}
        () = until_unwanted(order.as_ref(), store, bell) => give_up.cancel(),
    }
    starting.as_mut().await;
    let spare = starting.take_output().and_then(Result::ok);
    match (order, spare) {
        (Some(order), Some(spare)) => Some((order, spare.get_ready().await)),
        (Some(order), None) => Some((order, None)),
        (None, spare) => {
            tracing::debug!("the spare leaves unused");
            spare?.dismiss().await;
            None
        }
    }
}

/// Resolves if there is no task, or once it is cancelled.
async fn until_unwanted(order: Option<&Order>, store: &Store, bell: &mut Bell) {
    let Some(Order::Run { task_id, .. }) = order else { return };
    while store.task_with_id(task_id).is_ok_and(|stored| stored.is_none_or(|task| job::is_wanted(&task, bell))) {
        bell.rung().await;
    }
}

pub fn marker(paths: &Paths, supervisor: &str) -> PathBuf {
    paths.state.join("spares").join(supervisor)
}

fn enrol(context: &SupervisorContext, most: usize) -> std::io::Result<()> {
    let folder = marker(&context.paths, "");
    std::fs::create_dir_all(&folder)?;
    // A file's own time is too coarse to order two spares that start together.
    std::fs::File::create(folder.join(&context.id))?.set_modified(SystemTime::now())?;
    let born = |entry: std::fs::DirEntry| {
        Some((entry.metadata().ok()?.modified().ok()?, entry.file_name().into_string().ok()?))
    };
    let mut spares: Vec<_> = std::fs::read_dir(&folder)?.flatten().filter_map(born).collect();
    // One that is dated ahead was made before the clock was set back.
    let now = SystemTime::now();
    spares.sort_by_key(|(born, name)| (*born <= now, *born, name.clone()));
    for (_, oldest) in spares.iter().rev().skip(most) {
        let _ = std::fs::remove_file(folder.join(oldest));
        let _ = bell::connect(&context.paths, oldest);
    }
    Ok(())
}
