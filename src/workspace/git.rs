//! Runs git in a repository that may be a stranger's, with every way to start a program switched off.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::time::Duration;

use crate::config::Paths;
use crate::host::process::{self, Output};
use crate::host::{self, Environment, locate};
use crate::task::{Code, Error, Result};

const TIME_LIMIT: Duration = Duration::from_secs(120);
const SMALL_OUTPUT: usize = 1 << 20;

/// Where git finds the user's own settings, such as their global ignore file.
const KEPT_VARIABLES: &[&str] = &["HOME", "XDG_CONFIG_HOME", "GIT_CONFIG_GLOBAL", "TMPDIR", "DEVELOPER_DIR"];

const SETTINGS: &[(&str, &str)] = &[
    ("core.hooksPath", "/dev/null"),
    ("core.fsmonitor", "false"),
    ("core.splitIndex", "false"),
    ("core.quotePath", "false"),
    ("core.safecrlf", "false"),
    ("gc.auto", "0"),
    ("maintenance.auto", "false"),
    ("submodule.recurse", "false"),
];

#[derive(Clone)]
pub struct Git {
    program: PathBuf,
    environment: Environment,
    directory: PathBuf,
    settings: usize,
}

impl Git {
    pub async fn open(directory: &Path, ambient: &Environment, paths: &Paths) -> Result<Self> {
        let root = host::work_tree(directory).ok_or_else(|| {
            Error::invalid(
                format!("{} is not in a git work tree", directory.display()),
                "Name a directory in a repository.",
            )
        })?;
        let program = locate::find("git", ambient, paths)
            .ok_or_else(|| Error::new(Code::NotInstalled, "git is not installed").hint("Install git."))?;
        let kept = ambient.iter().filter(|(name, _)| KEPT_VARIABLES.contains(&name.as_str()));
        let environment = kept.map(|(name, value)| (name.clone(), value.clone())).collect();
        let mut git = Self { program: program.path, environment, directory: directory.to_owned(), settings: 0 };
        git.set_variable("PATH", program.search_path);
        // `core.worktree` could point anywhere, and a partial clone would fetch through a configured command.
        git.set_variable("GIT_WORK_TREE", root);
        git.set_variable("GIT_ALLOW_PROTOCOL", "");
        git.set_variable("GIT_NO_LAZY_FETCH", "1");
        git.set_variable("GIT_OPTIONAL_LOCKS", "0");
        for (key, value) in SETTINGS {
            git.set(key, value);
        }
        git.disable_filters().await?;
        Ok(git)
    }

    /// git has no switch for filters, so each configured one is emptied by name.
    async fn disable_filters(&mut self) -> Result<()> {
        let listed =
            self.output(&["config", "--null", "--name-only", "--get-regexp", r"^filter\."], SMALL_OUTPUT).await?;
        let none_or_all = listed.status.is_some_and(|status| matches!(status.code(), Some(0 | 1)));
        let keys = String::from_utf8(listed.stdout).ok().filter(|_| none_or_all);
        let keys =
            keys.ok_or_else(|| failure("config", &format!("its filters cannot be listed. {}", listed.stderr)))?;
        for key in keys.split_terminator('\0') {
            self.set(key, if key.ends_with(".required") { "false" } else { "" });
        }
        Ok(())
    }

    pub fn set_variable(&mut self, name: &str, value: impl AsRef<OsStr>) {
        self.environment.insert(name.to_owned(), value.as_ref().to_string_lossy().into_owned());
    }

    /// Through the environment, where a key with `=` in it cannot be misread.
    fn set(&mut self, key: &str, value: &str) {
        self.set_variable(&format!("GIT_CONFIG_KEY_{}", self.settings), key);
        self.set_variable(&format!("GIT_CONFIG_VALUE_{}", self.settings), value);
        self.settings += 1;
        self.set_variable("GIT_CONFIG_COUNT", self.settings.to_string());
    }

    pub async fn output(&self, arguments: &[&str], most_bytes: usize) -> Result<Output> {
        let mut command = process::command(&self.program, &self.environment, &self.directory);
        command.args(arguments);
        process::capture(command, most_bytes, TIME_LIMIT)
            .await
            .map_err(|cause| failure(arguments[0], &cause.to_string()))
    }

    /// The short answer of a command that must succeed.
    pub async fn text(&self, arguments: &[&str]) -> Result<String> {
        let output = self.output(arguments, SMALL_OUTPUT).await?;
        if !output.succeeded() {
            return Err(failure(arguments[0], &output.stderr));
        }
        Ok(String::from_utf8_lossy(&output.stdout).trim_end_matches('\n').to_owned())
    }

    /// The absolute path of one of git's own files, such as `index`.
    pub async fn path(&self, name: &str) -> Result<PathBuf> {
        Ok(self.directory.join(self.text(&["rev-parse", "--git-path", name]).await?))
    }
}

pub fn failure(subcommand: &str, cause: &str) -> Error {
    Error::new(Code::GitFailed, format!("git {subcommand} failed: {}", crate::task::text::label(cause)))
        .hint("Check that the revision exists and that `git status` works in the directory.")
}
