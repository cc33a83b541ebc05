//! The two rooms as Linux namespaces.
//!
//! ```text
//! supervisor ──> keeper ──> command server (process 1 of the commands' room) ──> each command
//!      └───────> agent, in the agent's room ──> relay, in place of a shell ── socket ──┘
//! ```
//!
//! The keeper makes the namespaces and is the only process that can still mount in them.

mod copy_mount;
pub(crate) mod frames;
mod keeper;
mod kernel;
mod mounts;
pub(crate) mod relay;
mod rooms;
mod server;

use std::ffi::OsString;
use std::io;
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode};

use futures::future::BoxFuture;
use serde::{Deserialize, Serialize};

pub use kernel::probe;

use super::held_calls::{CallListener, Verdict};
use super::{PathGate, RoomSockets, Sandbox, SandboxPlan, View};
use crate::host::locate::OWN_PROGRAM;
use crate::host::supervised::MARK_VARIABLE;
use crate::host::{self, Environment, process};
use relay::CommandKind;

/// The hidden subcommands.
const KEEP: &str = "__sandbox";
const RELAY: &str = "__relay";

const SOCKET: &str = "commands.sock";
/// In the agent's room: the socket, and under [`REAL_SHELLS`] one folder with a random name.
const DOOR: &str = "/run/errand";
const REAL_SHELLS: &str = "/run/errand/shells";

/// What the keeper is told first.
#[derive(Serialize, Deserialize)]
struct KeeperOrder {
    plan: SandboxPlan,
    /// It outlasts this sandbox.
    folder: PathBuf,
    /// Names what belongs to this sandbox alone. No command learns it.
    id: String,
}

/// What a room or the keeper answers. The error is for people.
type KeeperReply = Result<(), String>;

/// The supervisor's end of a keeper's two sockets.
pub struct Keeper {
    orders: UnixStream,
    command_room: UnixStream,
    /// What it was told to build before a sandbox was started with it.
    early_order: Option<KeeperOrder>,
}

pub struct NamespaceSandbox {
    order: KeeperOrder,
    keeper: Keeper,
    user_namespace: OwnedFd,
    agent_room: OwnedFd,
    gate: Option<PathGate>,
}

/// Runs the keeper or a relay, if that is what this process was started as.
///
/// # Safety
///
/// The process must have only one thread.
#[expect(unsafe_code, reason = "the keeper forks")]
pub unsafe fn main(arguments: &[OsString]) -> Option<ExitCode> {
    match arguments {
        [program, ..] if relay::stands_in_for(program) => Some(relay::stand_in(arguments)),
        // SAFETY: the caller has one thread.
        [_, first] if first == KEEP => Some(unsafe { keeper::main() }),
        [_, first, folder, kind, words @ ..] if first == RELAY => {
            Some(relay::run_in_task_directory(Path::new(folder), kind, words))
        }
        _ => None,
    }
}

impl KeeperOrder {
    fn own_folder(&self) -> PathBuf {
        self.folder.join(&self.id)
    }
}

/// The supervisor collects a keeper, along with the orphans that it adopts.
impl Keeper {
    /// With the keeper's ends, which become its stdin and stdout.
    fn with_sockets() -> io::Result<(Self, [OwnedFd; 2])> {
        let (orders, its_orders) = UnixStream::pair()?;
        let (command_room, its_report) = UnixStream::pair()?;
        Ok((Self { orders, command_room, early_order: None }, [its_orders.into(), its_report.into()]))
    }

    fn spawn(plan: &SandboxPlan) -> io::Result<Self> {
        let (keeper, [stdin, stdout]) = Self::with_sockets()?;
        let mut command = own_command(plan, KEEP);
        process::tie_to_parent(command.stdin(stdin).stdout(stdout));
        command.spawn()?;
        Ok(keeper)
    }

    fn order(&self, plan: SandboxPlan, folder: PathBuf) -> io::Result<KeeperOrder> {
        let order = KeeperOrder { plan, folder, id: host::random_id() };
        std::fs::create_dir(order.own_folder())?;
        frames::send(&self.orders, &order, &[])?;
        Ok(order)
    }

    pub fn order_early(self, plan: SandboxPlan, folder: PathBuf) -> io::Result<Self> {
        Ok(Self { early_order: Some(self.order(plan, folder)?), ..self })
    }

    /// # Safety
    ///
    /// See [`super::EarlyKeeper::fork`].
    #[expect(unsafe_code, reason = "it forks")]
    pub unsafe fn fork() -> io::Result<Self> {
        let (keeper, [stdin, stdout]) = Self::with_sockets()?;
        // SAFETY: the caller has one thread.
        if unsafe { process::fork() }?.is_some() {
            return Ok(keeper);
        }
        let become_keeper = move || {
            drop(keeper);
            rustix::stdio::dup2_stdin(stdin)?;
            rustix::stdio::dup2_stdout(stdout)?;
            // SAFETY: likewise.
            unsafe { process::show_as_subcommand(KEEP) };
            process::tie_this_to_parent()
        };
        // SAFETY: likewise.
        let has_failed = become_keeper().is_err() || unsafe { keeper::main() } != ExitCode::SUCCESS;
        std::process::exit(has_failed.into())
    }
}

impl NamespaceSandbox {
    /// Returns once the agent's room stands. The commands' room is made while the agent starts.
    pub async fn start(
        plan: SandboxPlan,
        folder: PathBuf,
        early: Option<Keeper>,
        gate: Option<PathGate>,
    ) -> io::Result<Self> {
        let fits = |keeper: &Keeper| keeper.early_order.as_ref().is_none_or(|order| order.plan == plan);
        let mut keeper = early.filter(fits).map_or_else(|| Keeper::spawn(&plan), Ok)?;
        let order = keeper.early_order.take().map_or_else(|| keeper.order(plan, folder), Ok)?;
        let namespaces = reply(&keeper.orders).await?;
        let [user_namespace, agent_room] = namespaces.try_into().map_err(|_| io::ErrorKind::InvalidData)?;
        Ok(Self { order, keeper, user_namespace, agent_room, gate })
    }

    fn relayed(&self, kind: CommandKind, words: &[String]) -> io::Result<Command> {
        if self.order.plan.commands.is_none() {
            return Err(super::no_room_for_commands());
        }
        let mut command = own_command(&self.order.plan, RELAY);
        command.arg(self.order.own_folder()).arg(kind.to_string()).args(words);
        Ok(command)
    }
}

impl Sandbox for NamespaceSandbox {
    fn agent_command(&self, words: &[String], environment: &Environment, directory: &Path) -> io::Result<Command> {
        let mut words = words.to_vec();
        // A shell that wraps the agent belongs to the agent.
        if self.order.plan.commands.is_some()
            && let Some(program) = words.first_mut()
            && let Some(name) = relay::shell_name(program.as_ref())
        {
            *program = self.real_shell().with_file_name(name).to_string_lossy().into_owned();
        }
        let mut command = process::command_line(&words, environment, Path::new("/"));
        kernel::enter_on_start(
            &mut command,
            self.user_namespace.try_clone()?,
            self.agent_room.try_clone()?,
            directory,
        )?;
        Ok(command)
    }

    fn command(&self, words: &[String]) -> io::Result<Command> {
        self.relayed(CommandKind::Ordinary, words)
    }

    fn agents_server(&self, words: &[String]) -> io::Result<Command> {
        self.relayed(CommandKind::AgentsServer, words)
    }

    fn end_commands(&self) -> BoxFuture<'_, io::Result<()>> {
        Box::pin(async { process::run_quietly(self.relayed(CommandKind::EndOthers, &[])?).await.map(drop) })
    }

    fn real_shell(&self) -> PathBuf {
        match self.order.plan.commands {
            Some(_) => Path::new(REAL_SHELLS).join(&self.order.id).join("sh"),
            None => "/bin/sh".into(),
        }
    }

    fn own_program(&self) -> PathBuf {
        Path::new(DOOR).join("errand")
    }

    fn refresh<'a>(&'a self, masks: &'a View) -> BoxFuture<'a, io::Result<bool>> {
        Box::pin(async {
            frames::send(&self.keeper.orders, masks, &[])?;
            reply(&self.keeper.orders).await?;
            Ok(true)
        })
    }

    fn room_sockets(&self) -> BoxFuture<'_, io::Result<Option<RoomSockets>>> {
        Box::pin(async {
            let Some(room) = &self.order.plan.commands else { return Ok(None) };
            let mut sockets = reply(&self.keeper.command_room).await?.into_iter();
            let dns = sockets.next().ok_or(io::ErrorKind::InvalidData)?.into();
            let http = if room.listeners.http.is_some() { sockets.next().map(Into::into) } else { None };
            let forwarded = sockets.by_ref().take(room.listeners.forwarded.len()).map(Into::into).collect();
            if let Some((listener, gate)) = sockets.next().map(CallListener).zip(self.gate.clone()) {
                std::thread::Builder::new().spawn(move || listener.serve(&gate, |_| Ok(Verdict::Proceed)))?;
            }
            Ok(Some(RoomSockets { dns, http, forwarded }))
        })
    }
}

/// It carries the supervisor's mark, by which a reader finds what a dead supervisor has left.
fn own_command(plan: &SandboxPlan, subcommand: &str) -> Command {
    let mut environment = plan.commands.as_ref().map(|room| room.environment.clone()).unwrap_or_default();
    environment.retain(|name, _| name == MARK_VARIABLE || name == "HOME");
    let mut command = process::command(OWN_PROGRAM, &environment, Path::new("/"));
    command.arg0("errand").arg(subcommand);
    command
}

async fn reply(socket: &UnixStream) -> io::Result<Vec<OwnedFd>> {
    // Only the wait is asynchronous. A reply is short, and sent whole.
    socket.set_nonblocking(true)?;
    tokio::net::UnixStream::from_std(socket.try_clone()?)?.readable().await?;
    socket.set_nonblocking(false)?;
    let (reply, files): (KeeperReply, _) = frames::receive(socket).map_err(|_| io::ErrorKind::BrokenPipe)?;
    reply.map_err(io::Error::other)?;
    Ok(files)
}
