//! Agents run git by themselves, and git runs what a repository's config names, which a command may have written.
//! Under Landlock, the `git` on an agent's PATH therefore takes on the limits of the commands' room as well.

use std::ffi::OsString;
use std::io::{self, Write};
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{ExitCode, Stdio};

use serde::{Deserialize, Serialize};

use super::private_settings::{quote, write_git_script};
use super::rules::Rules;
use crate::host::{Environment, process};

/// The hidden subcommand.
const CONFINED_GIT: &str = "__git";
/// As a shell reports a command that cannot be run.
const CANNOT_RUN: u8 = 126;

#[derive(Serialize, Deserialize)]
pub struct GitLimits {
    pub rules: Rules,
    pub environment: Environment,
}

impl GitLimits {
    /// Makes `folder`, with a `git` in it that runs under these limits.
    pub fn install(&self, folder: &Path, own_program: &Path) -> io::Result<()> {
        let limits = folder.join("limits.json");
        let script = format!("#!/bin/sh\nexec {} {CONFINED_GIT} {} \"$@\"\n", quote(own_program)?, quote(&limits)?);
        write_git_script(folder, &script)?;
        std::fs::write(limits, serde_json::to_vec(self)?)
    }
}

/// Becomes git, if that is what this process was started for.
pub fn main(arguments: &[OsString]) -> Option<ExitCode> {
    let [_, first, limits, git_arguments @ ..] = arguments else { return None };
    if first != CONFINED_GIT {
        return None;
    }
    let Err(cause) = become_git(Path::new(limits), git_arguments);
    let _ = writeln!(io::stderr(), "errand cannot run git in its sandbox: {cause}");
    Some(ExitCode::from(CANNOT_RUN))
}

fn become_git(limits: &Path, arguments: &[OsString]) -> io::Result<std::convert::Infallible> {
    let GitLimits { rules, environment } = serde_json::from_slice(&std::fs::read(limits)?)?;
    let mut git = process::command("git", &environment, Path::new("."));
    git.args(arguments).stdin(Stdio::inherit());
    Err(super::landlock::wrap(git, &rules, &environment)?.exec())
}
