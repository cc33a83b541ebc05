//! Stands where a shell would, and has the commands' room run it with the same arguments and open files.

use std::ffi::{OsStr, OsString};
use std::io::{self, Write};
use std::os::fd::AsFd;
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode, Stdio};

use serde::{Deserialize, Serialize};

use super::{DOOR, REAL_SHELLS, SOCKET, frames, kernel};
use crate::host::process::CANNOT_RUN;
use crate::host::{self, Environment, process};
use crate::sandbox::hooks::{HOOK_MARK_VARIABLE, OWN_SHELLS_VARIABLE, RUN_HOOK};

const SHELLS: &[&str] = &["sh", "bash", "rbash", "dash", "ash", "zsh", "ksh", "fish", "nu", "pwsh"];
/// Agents run git by themselves, and git runs what a repository's config names.
const GIT: &str = "git";

/// What an agent sets to run a shell unattended. Any other variable of its process may be a login.
const PASSED_VARIABLES: &[&str] = &[
    "TERM",
    "COLUMNS",
    "LINES",
    "NO_COLOR",
    "PS1",
    "PS2",
    "PROMPT_COMMAND",
    "HISTFILE",
    "HISTCONTROL",
    "PAGER",
    "GIT_PAGER",
    "GIT_EDITOR",
    "GIT_TERMINAL_PROMPT",
    "GIT_OPTIONAL_LOCKS",
];

/// It comes with stdin, stdout and stderr, and is answered with an exit status.
#[derive(Serialize, Deserialize)]
pub struct CommandRequest {
    pub kind: CommandKind,
    pub words: Vec<OsString>,
    pub directory: Option<PathBuf>,
    pub variables: Environment,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize, strum::Display, strum::EnumString)]
pub enum CommandKind {
    Ordinary,
    /// The agent's own program that runs its commands.
    AgentsServer,
    /// It has no words, and kills all in the room but such a server.
    EndOthers,
}

impl CommandRequest {
    pub fn is_git(&self) -> bool {
        self.words.first().and_then(|program| program_name(program)) == Some(GIT)
    }
}

pub fn relayed_names() -> impl Iterator<Item = &'static str> {
    SHELLS.iter().copied().chain([GIT])
}

pub fn stands_in_for(program: &OsStr) -> bool {
    relayed_names().any(|name| program_name(program) == Some(name))
}

pub fn shell_name(program: &OsStr) -> Option<&'static str> {
    SHELLS.iter().copied().find(|name| program_name(program) == Some(name))
}

/// A login shell is started with a dash before its name.
fn program_name(program: &OsStr) -> Option<&str> {
    Some(Path::new(program).file_name()?.to_str()?.trim_start_matches('-'))
}

/// In the agent's room, in place of a shell or git.
pub fn stand_in(words: &[OsString]) -> ExitCode {
    if is_hooks_shell(&words[0]) {
        return failure(
            &in_own_place(&Path::new(DOOR).join("errand"), hooks_directory()).arg(RUN_HOOK).args(words).exec(),
        );
    }
    if let Some(shell) = real_shell_for(words) {
        return failure(&in_own_place(&shell, Path::new(".")).arg0(&words[0]).args(&words[1..]).exec());
    }
    let mut variables = Environment::new();
    for name in PASSED_VARIABLES {
        variables.extend(std::env::var(name).map(|value| ((*name).to_owned(), value)));
    }
    relay(
        Path::new(DOOR),
        &CommandRequest {
            kind: CommandKind::Ordinary,
            words: words.to_vec(),
            directory: std::env::current_dir().ok(),
            variables,
        },
    )
}

fn in_own_place(program: &Path, directory: &Path) -> Command {
    let mut command = process::command(program, &Environment::new(), directory);
    command.envs(std::env::vars_os()).stdin(Stdio::inherit());
    command
}

fn is_hooks_shell(program: &OsStr) -> bool {
    shell_name(program).is_some() && std::env::var_os(HOOK_MARK_VARIABLE).and_then(std::env::var_os).is_some()
}

/// Tools such as npx look for settings in the folders above their own, and commands can write to `/tmp`.
fn hooks_directory() -> &'static Path {
    let is_below_tmp = std::env::current_dir().is_ok_and(|directory| directory.starts_with("/tmp"));
    Path::new(if is_below_tmp { "/var/tmp" } else { "." })
}

/// The body of `errand __relay FOLDER KIND WORD…`, by which errand itself runs a command.
pub fn run_in_task_directory(folder: &Path, kind: &OsStr, words: &[OsString]) -> ExitCode {
    let Some(kind) = kind.to_str().and_then(|kind| kind.parse().ok()) else { return ExitCode::from(CANNOT_RUN) };
    relay(folder, &CommandRequest { kind, words: words.to_vec(), directory: None, variables: Environment::new() })
}

/// Three things belong to the agent itself: a script that its room may run, which no command can have written, a helper
/// that errand has given it, which starts with a path that only errand knows, and a user's hook.
fn real_shell_for(words: &[OsString]) -> Option<PathBuf> {
    let name = shell_name(&words[0])?;
    let folder = std::fs::read_dir(REAL_SHELLS).ok()?.next()?.ok()?.path();
    let is_script =
        |word: &OsString| Path::new(word).is_file() && rustix::fs::access(word, rustix::fs::Access::EXEC_OK).is_ok();
    let is_own = match &words[1..] {
        [flag, line, ..] if flag == "-c" => line.as_encoded_bytes().starts_with(folder.as_os_str().as_encoded_bytes()),
        // As from a first line such as `#!/bin/sh -eu`.
        [flags, script, ..]
            if flags.to_str().is_some_and(|flags| {
                flags.starts_with('-') && flags[1..].chars().all(|flag| "eufx".contains(flag))
            }) =>
        {
            is_script(script)
        }
        [script, ..] => is_script(script),
        [] => false,
    };
    (is_own || std::env::var_os(OWN_SHELLS_VARIABLE).is_some()).then(|| folder.join(name))
}

/// Whatever ends this process closes the socket, and that ends the command.
fn relay(folder: &Path, request: &CommandRequest) -> ExitCode {
    let run = || {
        let socket = host::at_socket_address(folder, SOCKET, |address| UnixStream::connect(address))?;
        kernel::release_terminal();
        frames::send(&socket, request, &[io::stdin().as_fd(), io::stdout().as_fd(), io::stderr().as_fd()])?;
        frames::receive::<u8>(&socket)
    };
    match run() {
        Ok((status, _)) => ExitCode::from(status),
        Err(cause) => failure(&cause),
    }
}

fn failure(cause: &io::Error) -> ExitCode {
    let _ = writeln!(io::stderr(), "errand runs commands only in its sandbox, which cannot be reached: {cause}");
    ExitCode::from(CANNOT_RUN)
}
