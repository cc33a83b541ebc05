//! A supervisor that has started its agent and has no task yet.
//!
//! Spares are counted across all errand processes by one marker file each. A new spare removes the
//! oldest markers beyond the limit and rings their owners, who then leave.

use std::path::PathBuf;
use std::time::SystemTime;

use tokio::io::{AsyncWriteExt, BufReader};
use tokio::net::UnixStream;

use super::bell::{self, Bell};
use super::child::Child;
use super::handle::Order;
use super::{SupervisorContext, next_order};
use crate::config::{Paths, Spares};
use crate::policy::Launch;
use crate::store::Store;

/// An agent that was started for this launch, and knows nothing of any task.
pub struct Spare {
    pub launch: Launch,
    pub child: Child,
    /// Whether its sandbox shows the project as it is now, without secrets.
    pub is_ready: bool,
}

/// Starts the agent and waits for a task. `None` once the owner is gone, the spare has idled too long
/// or made way, or its agent has ended.
pub async fn wait(
    context: &SupervisorContext,
    store: &Store,
    launch: Launch,
    limits: &Spares,
    door: &mut BufReader<UnixStream>,
    bell: &mut Bell,
) -> Option<(Order, Spare)> {
    enrol(context, limits.max).ok()?;
    tracing::debug!("starting an agent as a spare");
    let mut child = Child::start(context, &launch).await.ok()?;
    child.scan_ahead().await;
    let marker = marker(&context.paths, &context.id);
    let order = tokio::select! {
        biased;
        () = child.idle() => None,
        order = next_order(door) => order,
        () = tokio::time::sleep(limits.idle.0) => None,
        () = async { while marker.exists() { bell.rung().await } } => None,
    };
    // After a deletion, no door could find this supervisor, nor it the task.
    let is_enrolled = std::fs::remove_file(marker).is_ok();
    match order {
        Some(order) if is_enrolled && !store.is_gone() && context.has_bell() => {
            let _ = door.write_all(b"\n").await;
            // Meanwhile the door stores the task.
            let is_ready = child.mask_secrets().await == Ok(true);
            Some((order, Spare { launch, child, is_ready }))
        }
        _ => {
            tracing::debug!("the spare leaves unused");
            // Tells a door that is just handing over a task to start another supervisor.
            let _ = door.shutdown().await;
            child.stop().await;
            None
        }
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
