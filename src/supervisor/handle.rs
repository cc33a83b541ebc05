//! A door's end of a new supervisor.

use std::fs::File;
use std::io;
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixListener;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::time::Duration;

use rustix::process::{Pid, Signal};
use serde::{Deserialize, Serialize};
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::UnixStream;
use tokio::process::Child;

use super::{Findings, bell, log_file, watch};
use crate::config::{CONFIG_VARIABLE, Paths, STATE_VARIABLE, Spares};
use crate::host::supervised::SUPERVISE;
use crate::host::{self, Environment, locate, process};
use crate::logging::LOG_VARIABLE;
use crate::policy::early_start::EarlyStart;
use crate::policy::{Handshake, Plan};
use crate::store;
use crate::task::{Error, Result};

/// A spare that takes longer to answer is passed over.
const CLAIM_LIMIT: Duration = Duration::from_secs(2);
/// A new supervisor that takes longer to greet was stopped before it had an alarm, and has lost its guard.
const GREETING_LIMIT: Duration = Duration::from_secs(30);
const KEPT_VARIABLES: &[&str] = &["HOME", "XDG_DATA_HOME", "TMPDIR", "TZ", "TZDIR", LOG_VARIABLE];

#[derive(Serialize, Deserialize)]
pub enum Order {
    /// The task's row says which of the plans is first.
    Run {
        task_id: String,
        plans: Vec<Plan>,
    },
    Probe(Box<Plan>),
    QueryHistory(Box<Plan>),
    /// Start this agent now. `Run` may follow, and is then confirmed with an empty line.
    Warm(Box<EarlyStart>, Spares),
}

/// A supervisor that has no task yet. Once this is dropped, it runs its task if the store holds one
/// in its name, and exits if not. So a door that dies at any point neither loses nor invents a task.
pub struct Handle {
    pub id: String,
    line: BufReader<UnixStream>,
}

impl Handle {
    /// Returns once the supervisor runs, from when on no SIGSTOP can hold it.
    pub async fn spawn(paths: &Paths, ambient: &Environment) -> Result<Self> {
        let id = host::random_id();
        let kept = ambient.iter().filter(|(name, _)| KEPT_VARIABLES.contains(&name.as_str()));
        let environment = kept.map(|(name, value)| (name.clone(), value.clone())).collect();
        // A new process starts on its parent's core, where it would have to wait for the task's planning.
        let launching = tokio::task::spawn_blocking({
            let (id, paths) = (id.clone(), paths.clone());
            move || launch(&id, &paths, &environment)
        });
        let (mut launcher, mut line) =
            launching.await.map_err(|cause| Error::internal("start a supervisor", cause))??;
        let greeting = tokio::time::timeout(GREETING_LIMIT, await_greeting(&launcher, &mut line)).await;
        // A launcher that was stopped on its way out would hold the bell, and so keep a dead supervisor's waiters.
        let _ = launcher.start_kill();
        if !matches!(greeting, Ok(Ok(()))) {
            watch::clean_up_after_dead_supervisor(paths, &id);
            return Err(Error::internal("start a supervisor", "it did not come up").hint(format!(
                "Check that {} has room, and try again. {} may say more.",
                std::env::temp_dir().display(),
                log_file::path(paths, &id).display()
            )));
        }
        tracing::debug!(supervisor = %id, "started a supervisor");
        Ok(Self { id, line: BufReader::new(line) })
    }

    pub async fn prepare(&mut self, task_id: &str, plans: &[Plan]) -> Result<()> {
        tracing::debug!(supervisor = %self.id, id = %task_id, "handing over a task");
        self.send(&Order::Run { task_id: task_id.into(), plans: plans.to_vec() }).await
    }

    /// Makes it a spare.
    pub async fn warm(&mut self, start: EarlyStart, limits: Spares) -> Result<()> {
        self.send(&Order::Warm(Box::new(start), limits)).await
    }

    /// Like [`Self::prepare`] for a spare. Once it has said yes it no longer leaves by itself.
    pub async fn claim(&mut self, task_id: &str, plans: &[Plan]) -> bool {
        let confirmation = async { self.prepare(task_id, plans).await.is_ok() && self.line.read_u8().await.is_ok() };
        tokio::time::timeout(CLAIM_LIMIT, confirmation).await.unwrap_or(false)
    }

    /// Whether a spare is still there.
    pub fn is_waiting(&self) -> bool {
        bell::is_open(self.line.get_ref().try_read(&mut [0]))
    }

    /// Starts the plan's agent, and stops it after its handshake.
    pub async fn probe(self, plan: Plan) -> Result<Handshake> {
        self.ask(&Order::Probe(Box::new(plan))).await
    }

    /// Starts the plan's agent to list its threads or read one.
    pub async fn query_history(self, plan: Plan) -> Result<Findings> {
        self.ask(&Order::QueryHistory(Box::new(plan))).await
    }

    async fn ask<T: serde::de::DeserializeOwned>(mut self, order: &Order) -> Result<T> {
        self.send(order).await?;
        let mut reply = String::new();
        self.line.read_line(&mut reply).await.map_err(|cause| Error::internal("hear from the supervisor", cause))?;
        serde_json::from_str(&reply).map_err(|cause| Error::internal("hear from the supervisor", cause))?
    }

    async fn send(&mut self, order: &Order) -> Result<()> {
        let line = serde_json::to_string(order)
            .map_err(|cause| Error::invalid(cause.to_string(), "Use paths that are valid UTF-8."))?;
        self.line
            .write_all((line + "\n").as_bytes())
            .await
            .map_err(|cause| Error::internal("reach the supervisor", cause))
    }
}

/// Until it has detached, a supervisor has no alarm of its own.
async fn await_greeting(launcher: &Child, line: &mut UnixStream) -> io::Result<()> {
    loop {
        if let Ok(greeting) = tokio::time::timeout(bell::PATROL, line.read_u8()).await {
            return greeting.map(drop);
        }
        // The launcher is not collected yet, so no other process can have its id.
        if let Some(group) = launcher.id().and_then(|id| Pid::from_raw(id.cast_signed())) {
            let _ = rustix::process::kill_process_group(group, Signal::CONT);
        }
    }
}

fn launch(id: &str, paths: &Paths, environment: &Environment) -> Result<(Child, UnixStream)> {
    let temporary = std::env::temp_dir();
    rustix::fs::access(&temporary, rustix::fs::Access::WRITE_OK).map_err(|cause| {
        Error::internal(&format!("use {}", temporary.display()), cause).hint(
            "Set TMPDIR to a directory that you can write. In an agent's sandboxed shell, use errand's MCP tools.",
        )
    })?;
    let in_state = |cause| store::failure(format!("{}: {cause}", paths.state.display()));
    let bell = bell::bind(paths, id).map_err(in_state)?;
    let log = log_file::create(paths, id).map_err(in_state)?;
    start(id, paths, environment, bell, log).map_err(|cause| Error::internal("start a supervisor", cause))
}

fn start(
    id: &str,
    paths: &Paths,
    environment: &Environment,
    bell: UnixListener,
    log: File,
) -> io::Result<(Child, UnixStream)> {
    let program = locate::running_binary();
    let (ours, theirs) = std::os::unix::net::UnixStream::pair()?;
    let mut command = process::command(program.ok_or(io::ErrorKind::NotFound)?, environment, Path::new("/"));
    command
        .arg0("errand")
        .args([SUPERVISE, id])
        .env(STATE_VARIABLE, &paths.state)
        .env(CONFIG_VARIABLE, &paths.config_file)
        .envs(locate::own_binary().map(|path| (locate::BINARY_VARIABLE, path)))
        // Has glibc hand large buffers back at once, where it would keep them after the first.
        .env("MALLOC_MMAP_THRESHOLD_", "262144")
        .process_group(0)
        .stdin(OwnedFd::from(theirs))
        .stdout(OwnedFd::from(bell))
        .stderr(log);
    // It exits at once, having detached, and tokio collects it.
    let launcher = tokio::process::Command::from(command).spawn()?;
    ours.set_nonblocking(true)?;
    Ok((launcher, UnixStream::from_std(ours)?))
}
