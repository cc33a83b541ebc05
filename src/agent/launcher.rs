//! The one way to start an agent's program. It always confines the process, and ties it to the supervisor.

use std::io;
use std::path::PathBuf;
use std::process::Command;

use crate::host::{Environment, process};

use crate::sandbox::{Mechanism, Rules};

/// A launch's environment and sandbox, ready for use.
#[derive(Default)]
pub struct Launcher {
    /// The agent's program and its arguments.
    pub words: Vec<String>,
    pub environment: Environment,
    pub directory: PathBuf,

    /// `None` only for an agent that confines its tools itself.
    pub sandbox: Option<(Mechanism, Rules)>,
}

impl Launcher {
    /// Takes a program and its arguments.
    pub fn command(&self, words: &[String]) -> io::Result<Command> {
        let mut command = match &self.sandbox {
            Some((mechanism, rules)) => mechanism.command(rules, words, &self.environment, &self.directory)?,
            None => process::command_line(words, &self.environment, &self.directory),
        };
        process::tie_to_parent(&mut command);
        Ok(command)
    }
}
