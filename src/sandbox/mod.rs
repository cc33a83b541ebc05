//! The operating system's sandboxes. Policy says what a process may touch; this makes it so.

mod bubblewrap;
#[cfg(target_os = "linux")]
mod landlock;
mod machine;
mod rules;
mod seatbelt;

use std::io;
use std::path::{Path, PathBuf};
use std::process::Command;

use serde::{Deserialize, Serialize};

pub use machine::{INSTALL_HINT, Machine};
pub use rules::{Permit, Rules, Sockets, follow_links};

use crate::host::{Environment, process};
use crate::task::{Code, Error, Result};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, strum::Display)]
pub enum Mechanism {
    /// It cannot cut off the network, nor every socket, so it is not for commands.
    Landlock,
    /// With the path of `bwrap`.
    #[strum(to_string = "bubblewrap")]
    Bubblewrap(PathBuf),
    Seatbelt,
}

impl Mechanism {
    /// The mechanism that can hold arbitrary commands on this machine, or a refusal.
    pub fn for_commands(ambient: &Environment) -> Result<Self> {
        machine::for_commands(ambient).map_err(|cause| {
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
            #[cfg(target_os = "linux")]
            Self::Landlock => {
                return landlock::wrap(process::command_line(arguments, environment, directory), rules, environment);
            }
            #[cfg(not(target_os = "linux"))]
            Self::Landlock => return Err(io::ErrorKind::Unsupported.into()),
            Self::Bubblewrap(program) => bubblewrap::wrap(start(program), rules)?,
            Self::Seatbelt => seatbelt::wrap(start(Path::new(seatbelt::PROGRAM)), rules),
        };
        command.arg("--").args(arguments);
        Ok(command)
    }
}
