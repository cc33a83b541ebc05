//! One detached process for each task. It owns the agent's process tree, the deadline and the cap.
//!
//! ```text
//! door ── starts ──> guard ── forks ──> supervisor ── starts ──> agent ──> its children
//! ```
//!
//! The guard only waits, and kills what is left when the supervisor exits, however it exits.
//! Neither stays stopped: see [`crate::host::alarm`]. Both hold the task's [`bell`], so a task reads as
//! orphaned only once its processes are gone.

mod attempt;
mod bell;
mod calls;
mod check;
mod child;
mod clock;
mod confined;
mod guard;
mod handle;
mod history_query;
mod inbox;
mod job;
mod log_file;
mod queue;
mod secret_scan;
mod spare;
mod stand_ins;
mod structured;
mod transcript;
mod tree;
mod watch;
mod workspace_steps;

use std::cell::Cell;
use std::os::fd::AsFd;
use std::path::PathBuf;
use std::process::ExitCode;

use futures::future::OptionFuture;
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio::net::UnixStream;
use tracing::debug;

pub use bell::tell_to_stop;
pub use guard::scratch_directory;
pub use handle::Handle;
pub use history_query::Findings;
pub use log_file::{create as open_log, read_log, remove_logs_without_task};
pub use watch::{Watcher, exited, remove_dead_sockets};

use crate::config::Paths;
use crate::policy::{Handshake, Plan};
use crate::sandbox::EarlyKeeper;
use crate::store::Store;
use crate::task::{Error, Result};
use bell::Bell;
use child::Child;
use handle::Order;
use spare::Spare;

/// What a supervisor is given at birth.
pub struct SupervisorContext {
    id: String,
    paths: Paths,
    /// Private to this supervisor and its agents, and removed with it.
    scratch: PathBuf,
    keeper: Cell<EarlyKeeper>,
}

impl SupervisorContext {
    /// Only the first call gets a process.
    fn take_keeper(&self) -> EarlyKeeper {
        self.keeper.take()
    }

    /// Without its socket, nobody can cancel a supervisor's task, and readers take it for dead.
    fn has_bell(&self) -> bool {
        self.paths.sockets().join(&self.id).try_exists().unwrap_or(true)
    }
}

/// The body of `errand __supervise ID`. Stdin is a socket to the door, and stdout is the bell.
///
/// # Safety
///
/// The process must have only one thread, and own no descriptor above stderr.
#[expect(unsafe_code, reason = "it forks")]
pub unsafe fn main(id: String) -> ExitCode {
    if crate::logging::start_in_supervisor().is_err() {
        // The door has accepted the same filter.
        return ExitCode::FAILURE;
    }
    // A supervisor has one thread and at most one task, so one span covers all that it does.
    let _span = tracing::error_span!("task", supervisor = %id, id = tracing::field::Empty).entered();
    let supervise = || {
        let scratch = guard::scratch_directory(&id);
        let context = SupervisorContext { id, paths: Paths::find()?, scratch, keeper: Cell::default() };
        // SAFETY: nothing above starts a thread or keeps a file open.
        let is_supervisor =
            unsafe { guard::split(&context) }.map_err(|cause| Error::internal("start the supervisor", cause))?;
        if !is_supervisor {
            return Ok(());
        }
        // SAFETY: likewise, and no order has been read.
        context.keeper.set(unsafe { EarlyKeeper::fork() });
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
        let runtime = runtime.map_err(|cause| Error::internal("start the supervisor", cause))?;
        let served = runtime.block_on(serve(&context));
        // A lookup of a host, or a scan for secrets, may still hold a thread.
        runtime.shutdown_background();
        guard::stand_in_if_gone(&context);
        served
    };
    supervise()
        .inspect_err(|error| tracing::error!("the supervisor failed: {error}"))
        .map_or(ExitCode::FAILURE, |()| ExitCode::SUCCESS)
}

async fn serve(context: &SupervisorContext) -> Result<()> {
    let inherited = || {
        let mut door = std::os::unix::net::UnixStream::from(std::io::stdin().as_fd().try_clone_to_owned()?);
        // The door waits for this. If it has died, no order follows.
        let _ = std::io::Write::write_all(&mut door, b"\n");
        door.set_nonblocking(true)?;
        let bell = Bell::new(std::io::stdout().as_fd().try_clone_to_owned()?.into())?;
        std::io::Result::Ok((BufReader::new(UnixStream::from_std(door)?), bell))
    };
    let (mut door, mut bell) = inherited().map_err(|cause| Error::internal("take over the door's sockets", cause))?;
    let store = Store::open(&context.paths)?;
    store.warm_up()?;
    let (order, spare) = match next_order(&mut door).await {
        Some(Order::Warm(start, limits)) => {
            match spare::wait(context, &store, *start, &limits, &mut door, &mut bell).await {
                Some((order, spare)) => (Some(order), spare),
                None => (None, None),
            }
        }
        order => (order, None),
    };
    match order {
        None | Some(Order::Warm(..)) => Ok(()),
        Some(Order::Probe(plan)) => {
            debug!(provider = %plan.provider, "probing the agent");
            let (handshake, child) = probe(context, &plan).await;
            let reply = serde_json::to_string(&handshake).expect("plain data") + "\n";
            let _ = door.write_all(reply.as_bytes()).await;
            if let Some(child) = child {
                child.stop().await;
            }
            Ok(())
        }
        Some(Order::QueryHistory(plan)) => {
            debug!(provider = %plan.provider, "asking the agent about its history");
            let reply = serde_json::to_string(&history_query::run(context, &plan).await).expect("plain data") + "\n";
            let _ = door.write_all(reply.as_bytes()).await;
            Ok(())
        }
        Some(Order::Run { task_id, plans }) => {
            // A workspace's sandbox must wait for its copy.
            if let Some(plan) = plans.first().filter(|plan| spare.is_none() && plan.workspace_plan.is_none()) {
                confined::begin_sandbox(plan.launch.clone(), context);
            }
            // The door hangs up once it has stored the task, or by dying. The store says which.
            let ours = || store.task_with_id(&task_id).map(|task| task.filter(|task| task.supervisor == context.id));
            // A door that is stopped in between does neither.
            let stored = async {
                bell.rung().await;
                while matches!(ours(), Ok(None)) {
                    bell.rung().await;
                }
            };
            tokio::select! {
                _ = next_order(&mut door) => {}
                () = stored => {}
            }
            match ours()? {
                Some(task) => {
                    tracing::Span::current().record("id", tracing::field::display(&task.id));
                    debug!(version = %env!("CARGO_PKG_VERSION"), is_spare = spare.is_some(), "took the task");
                    job::Job { context, store, bell, seq: task.seq, spare }.run(task, plans).await
                }
                None => {
                    debug!("the door stored no task for this supervisor");
                    OptionFuture::from(spare.map(Spare::dismiss)).await;
                    Ok(())
                }
            }
        }
    }
}

async fn next_order(door: &mut BufReader<UnixStream>) -> Option<Order> {
    let mut line = Vec::new();
    door.read_until(b'\n', &mut line).await.ok()?;
    serde_json::from_slice(&line).ok()
}

/// Goes as far as the handshake, which costs no model request.
async fn probe(context: &SupervisorContext, plan: &Plan) -> (Result<Handshake>, Option<Child>) {
    let mut child = match Child::start(context, &plan.launch).await {
        Ok(child) => child,
        Err(error) => return (Err(plan.expects.advise(error)), None),
    };
    let secrets = crate::task::Secrets::new(plan.launch.secrets.clone());
    let handshake =
        child.handshake().await.map_err(|error| plan.expects.advise(transcript::scrub_error(error, &secrets)));
    (handshake.map(|handshake| transcript::scrub_handshake(handshake, &secrets)), Some(child))
}
