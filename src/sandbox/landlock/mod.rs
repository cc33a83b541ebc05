//! The two rooms where there are no namespaces.
//!
//! Landlock says which files may be opened, and seccomp closes the sockets. What neither can judge, such as a
//! signal's target or a change to a file's mode, goes to a [`broker`].

pub mod agents_git;
mod attributes;
mod broker;
mod caller;
mod entries;
mod filters;
mod grants;
mod guarded;
mod kernel;
mod signals;

use std::io;
use std::path::Path;
use std::process::Command;

use super::PathGate;
use super::rules::{Reach, Rules};
use super::seccomp::Sockets;
use crate::host::{Environment, process};

/// Tries what a command needs, in a process that ends at once.
pub fn probe() -> io::Result<()> {
    let nothing = Rules { paths: Default::default(), reach: Reach::Nothing };
    let start = process::command("/", &Environment::new(), Path::new("/"));
    let mut command = wrap(start, &nothing, &Environment::new(), None)?;
    kernel::exit_on_start(&mut command);
    // tokio collects it.
    tokio::process::Command::from(command).spawn().map(drop)
}

pub fn wrap(
    mut command: Command,
    rules: &Rules,
    environment: &Environment,
    gate: Option<PathGate>,
) -> io::Result<Command> {
    kernel::restrict_on_start(&mut command, grants::ruleset(rules, environment)?);
    let sockets = match rules.reach {
        Reach::Nothing => Sockets::None,
        Reach::Network => Sockets::Internet,
        // The agent's own process runs nothing of the model's.
        Reach::NetworkAndKeyring => return Ok(command),
    };
    kernel::filter_on_start(&mut command, filters::refusals(sockets)?);
    broker::attach(&mut command, rules.clone(), gate)?;
    Ok(command)
}
