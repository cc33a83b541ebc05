//! The operating system's sandboxes. Policy says what a process may touch; this makes it so.

mod bubblewrap;
mod machine;
mod rules;
mod seatbelt;

use std::io;
use std::path::{Path, PathBuf};
use std::process::Command;

use serde::{Deserialize, Serialize};

pub use machine::{INSTALL_HINT, Machine};
pub use rules::{Permit, Rules, Sockets};

use crate::host::{Environment, process};
use crate::task::{Code, Error, Result};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Mechanism {
    /// With the path of `bwrap`.
    Bubblewrap(PathBuf),
    Seatbelt,
}

impl Mechanism {
    /// The mechanism that can hold arbitrary commands on this machine, or a refusal.
    pub fn for_commands(ambient: &Environment) -> Result<Self> {
        Machine::new(ambient).for_commands().map_err(|cause| {
            Error::new(Code::Unsupported, format!("commands cannot be sandboxed here: {cause}")).hint(INSTALL_HINT)
        })
    }

    /// A command that runs `arguments` under the rules. The paths that they name must exist by now.
    pub fn command(
        &self,
        rules: &Rules,
        arguments: &[String],
        environment: &Environment,
        directory: &Path,
    ) -> io::Result<Command> {
        let rules = &rules.resolved();
        let start = |program: &Path| process::command(program, environment, directory);
        let mut command = match self {
            Self::Bubblewrap(program) => bubblewrap::wrap(start(program), rules)?,
            Self::Seatbelt => seatbelt::wrap(start(Path::new(seatbelt::PROGRAM)), rules),
        };
        command.arg("--").args(arguments);
        Ok(command)
    }
}
