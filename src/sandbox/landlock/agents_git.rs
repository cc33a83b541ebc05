//! Agents run git by themselves, and git runs what a repository's config names, which a command may have written.
//! Under Landlock, the `git` on an agent's PATH therefore takes on the limits of the commands' room as well.

use std::ffi::OsString;
use std::io::{self, Write};
use std::path::Path;
use std::process::{ExitCode, Stdio};

use serde::{Deserialize, Serialize};

use crate::host::Environment;
use crate::host::process::{self, CANNOT_RUN};
use crate::sandbox::private_settings::{quote, write_git_script};
use crate::sandbox::rules::Rules;

/// The hidden subcommand.
const CONFINED_GIT: &str = "__git";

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

/// Runs git, if that is what this process was started for.
pub fn main(arguments: &[OsString]) -> Option<ExitCode> {
    let [_, first, limits, git_arguments @ ..] = arguments else { return None };
    if first != CONFINED_GIT {
        return None;
    }
    let status = run_git(Path::new(limits), git_arguments).unwrap_or_else(|cause| {
        let _ = writeln!(io::stderr(), "errand cannot run git in its sandbox: {cause}");
        CANNOT_RUN
    });
    Some(ExitCode::from(status))
}

/// This process stays, as git's broker.
fn run_git(limits: &Path, arguments: &[OsString]) -> io::Result<u8> {
    let GitLimits { rules, environment } = serde_json::from_slice(&std::fs::read(limits)?)?;
    let mut git = process::command("git", &environment, Path::new("."));
    git.args(arguments).stdin(Stdio::inherit());
    process::tie_to_parent(&mut git);
    let status = super::wrap(git, &rules, &environment, None)?.status()?;
    Ok(status.code().map_or(CANNOT_RUN, |code| code as u8))
}
