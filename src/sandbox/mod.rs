//! A task's sandbox. Policy says what each of its two rooms shows, and this makes it so.
//!
//! The agent's room has the login and the network. The commands' room has neither. Both show the same project.

mod backend;
#[cfg(target_os = "linux")]
mod held_calls;
pub mod hooks;
#[cfg(target_os = "linux")]
pub mod landlock;
#[cfg(target_os = "linux")]
pub mod namespaces;
mod path_gate;
mod plan;
mod private_settings;
mod rules;
mod seatbelt;
#[cfg(target_os = "linux")]
mod seccomp;
mod shortfall;
mod without_mounts;

use std::io;
use std::net::{TcpListener, UdpSocket};
use std::path::{Path, PathBuf};
use std::process::Command;

use futures::future::BoxFuture;

pub use backend::{Backend, Machine, SANDBOX_HINT};
pub use path_gate::PathGate;
pub use plan::{CommandRoom, CopyLayers, Exposure, Listeners, SandboxPlan, View};
pub use seatbelt::folders_outside;
pub use shortfall::Shortfall;

use crate::host::Environment;

/// In the scratch directory: all that the sandbox keeps on disk, which no agent sees.
const OWN_FOLDER: &str = "sandbox";

/// A running sandbox. Dropping it ends what its back end started.
pub trait Sandbox: Send + Sync {
    /// Runs a program of the agent's own.
    fn agent_command(&self, words: &[String], environment: &Environment, directory: &Path) -> io::Result<Command>;

    /// Runs a program in the commands' room, with that room's variables and in the task's directory.
    fn command(&self, words: &[String]) -> io::Result<Command>;

    /// Likewise, for the program through which an agent runs its commands.
    fn agents_server(&self, words: &[String]) -> io::Result<Command>;

    /// Kills all in the commands' room but such a server. Nothing may be collecting this process's children meanwhile.
    fn end_commands(&self) -> BoxFuture<'_, io::Result<()>>;

    /// A shell that runs in the agent's room, where every other leads to the commands' room.
    fn real_shell(&self) -> PathBuf;

    /// errand's own program, as the agent's room of a task with tools shows it.
    fn own_program(&self) -> PathBuf;

    /// Shows the project as it is now, under these masks. False if that takes a new sandbox.
    fn refresh<'a>(&'a self, masks: &'a View) -> BoxFuture<'a, io::Result<bool>>;

    /// Resolves once the commands' room stands, with the sockets at which commands ask for the network.
    fn room_sockets(&self) -> BoxFuture<'_, io::Result<Option<RoomSockets>>>;
}

/// The sockets of [`Listeners`], inside the commands' own network.
pub struct RoomSockets {
    pub dns: UdpSocket,
    pub http: Option<TcpListener>,
    pub forwarded: Vec<TcpListener>,
}

/// A process for a supervisor's first sandbox, made before any plan is known. Dropping it ends the process.
#[derive(Default)]
pub struct EarlyKeeper {
    #[cfg(target_os = "linux")]
    keeper: Option<namespaces::Keeper>,
}

impl EarlyKeeper {
    /// A fork takes a fifth of the time that a new start of errand does. If it fails, the sandbox makes that start.
    ///
    /// # Safety
    ///
    /// The process must have only one thread, own no descriptor above stderr, and know no secret yet.
    #[expect(unsafe_code, reason = "it forks")]
    pub unsafe fn fork() -> Self {
        Self {
            // SAFETY: the caller vouches for the same.
            #[cfg(target_os = "linux")]
            keeper: unsafe { namespaces::Keeper::fork() }.ok(),
        }
    }

    /// Has it begin the sandbox that [`start`] will probably be asked for. For another plan, `start` begins anew.
    #[cfg_attr(not(target_os = "linux"), expect(unused_variables))]
    pub fn begin(self, plan: SandboxPlan, scratch: &Path) -> Self {
        Self {
            #[cfg(target_os = "linux")]
            keeper: self
                .keeper
                .filter(|_| plan.backend == Backend::Namespaces)
                .and_then(|keeper| keeper.order_early(plan, make_own_folder(scratch).ok()?).ok()),
        }
    }
}

/// A later sandbox with the same scratch directory has the same `/tmp`, HOME and throwaway changes.
/// `masks` matter only to a back end without [mounts](Backend::has_mounts), which cannot add them later.
#[cfg_attr(not(target_os = "linux"), expect(unused_variables))]
pub async fn start(
    plan: SandboxPlan,
    scratch: &Path,
    masks: View,
    early: EarlyKeeper,
    gate: &PathGate,
) -> io::Result<Box<dyn Sandbox>> {
    let folder = make_own_folder(scratch)?;
    let gate = plan.commands.as_ref().is_some_and(|room| room.has_path_gate).then(|| gate.clone());
    match plan.backend {
        #[cfg(target_os = "linux")]
        Backend::Namespaces => {
            Ok(Box::new(namespaces::NamespaceSandbox::start(plan, folder, early.keeper, gate).await?))
        }
        _ => Ok(Box::new(without_mounts::RuleSandbox::start(plan, folder, masks, gate)?)),
    }
}

fn make_own_folder(scratch: &Path) -> io::Result<PathBuf> {
    let folder = scratch.join(OWN_FOLDER);
    for name in ["home", "tmp"] {
        std::fs::create_dir_all(folder.join(name))?;
    }
    Ok(folder)
}

fn no_room_for_commands() -> io::Error {
    io::Error::other("this task's access includes no commands")
}
