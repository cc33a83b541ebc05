//! The one way to start an agent's program. It always confines the process, and ties it to the supervisor.

use std::io;
use std::path::PathBuf;
use std::process::Command;

use crate::host::{Environment, process};
use crate::policy::SCRATCH;
use crate::sandbox::{Mechanism, Rules};

/// A launch's environment and sandbox, ready for use.
#[derive(Default)]
pub struct Launcher {
    pub environment: Environment,
    pub directory: PathBuf,
    pub scratch: PathBuf,
    /// `None` only for an agent that confines its tools itself.
    pub sandbox: Option<(Mechanism, Rules)>,
}

impl Launcher {
    /// Takes a program and its arguments, in which `{scratch}` is still to be filled in.
    pub fn command<'a>(&self, words: impl IntoIterator<Item = &'a str>) -> io::Result<Command> {
        let scratch = self.scratch.to_string_lossy();
        let words: Vec<String> = words.into_iter().map(|word| word.replace(SCRATCH, &scratch)).collect();
        let mut command = match &self.sandbox {
            Some((mechanism, rules)) => mechanism.command(rules, &words, &self.environment, &self.directory)?,
            None => process::command_line(&words, &self.environment, &self.directory),
        };
        process::tie_to_parent(&mut command);
        Ok(command)
    }
}
