//! The one way to start an agent's program. It always confines the process, and ties it to the supervisor.

use std::io;
use std::path::PathBuf;
use std::process::Command;
use std::sync::Arc;

use crate::host::{Environment, process};
use crate::sandbox::Sandbox;

/// A launch's environment and sandbox, ready for use.
#[derive(Default)]
pub struct Launcher {
    /// The agent's program and its arguments.
    pub words: Vec<String>,
    pub environment: Environment,
    pub directory: PathBuf,
    pub sandbox: Option<Arc<dyn Sandbox>>,
}

impl Launcher {
    /// Takes a program and its arguments, for the agent's room.
    pub fn command(&self, words: &[String]) -> io::Result<Command> {
        let sandbox = self.sandbox.as_ref().ok_or_else(|| io::Error::other("there is no sandbox to start it in"))?;
        let mut command = sandbox.agent_command(words, &self.environment, &self.directory)?;
        process::tie_to_parent(&mut command);
        Ok(command)
    }
}
