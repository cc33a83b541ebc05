//! Runs git in a repository that may be a stranger's, with every way to start a program switched off.

use std::ffi::OsStr;
use std::io::{Seek, Write};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::config::Paths;
use crate::host::process::{self, CapturedOutput};
use crate::host::{self, Environment, locate};
use crate::policy::git_settings::{self, GLOBAL_FILE, PARAMETERS, SYSTEM_FILE};
use crate::task::{Code, Error, Result};

const TIME_LIMIT: Duration = Duration::from_secs(600);
const SMALL_OUTPUT: usize = 1 << 20;
/// Room for the names of a few million files.
const LARGE_OUTPUT: usize = 512 << 20;

/// Where git finds the user's own settings, such as their global ignore file.
const KEPT_VARIABLES: &[&str] = &["HOME", "XDG_CONFIG_HOME", GLOBAL_FILE, SYSTEM_FILE, "TMPDIR", "DEVELOPER_DIR"];

/// The first that reads `GIT_CONFIG_COUNT`.
const LEAST_VERSION: &str = "2.31";
/// Reading the index starts the monitor, so this must hold for a git of any age. Before 2.36, `false` names a program.
const NO_FILE_MONITOR: &str = "'core.fsmonitor='";

const SETTINGS: &[(&str, &str)] = &[
    ("core.hooksPath", "/dev/null"),
    ("core.splitIndex", "false"),
    ("core.quotePath", "false"),
    ("core.safecrlf", "false"),
    ("core.ignoreStat", "false"),
    ("core.untrackedCache", "false"),
    ("gc.auto", "0"),
    ("maintenance.auto", "false"),
    ("submodule.recurse", "false"),
];

/// For errand's own repositories, whatever the user's config says.
const OWN_SETTINGS: &[(&str, &str)] = &[
    ("core.autocrlf", "false"),
    ("core.fileMode", "true"),
    ("core.symlinks", "true"),
    ("core.sparseCheckout", "false"),
    ("core.protectHFS", "true"),
    ("core.protectNTFS", "false"),
    ("core.compression", "1"),
    ("core.useReplaceRefs", "false"),
    ("checkout.workers", "0"),
    ("fastimport.unpackLimit", "1000000"),
];

/// The installed git, and the environment that it runs in.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct GitProgram {
    path: PathBuf,
    environment: Environment,
}

impl GitProgram {
    pub fn find(ambient: &Environment, paths: &Paths) -> Result<Self> {
        let program = locate::find_real("git", ambient, paths).ok_or_else(|| {
            Error::new(Code::NotInstalled, "git is not installed")
                .hint("Install git. A version manager's shim does not count.")
        })?;
        let kept = ambient.iter().filter(|(name, _)| KEPT_VARIABLES.contains(&name.as_str()));
        let mut environment: Environment = kept.map(|(name, value)| (name.clone(), value.clone())).collect();
        environment.insert("PATH".into(), program.search_path);
        let safe = git_settings::safe_directories(ambient).map(|(_, settings)| settings + " ").unwrap_or_default();
        environment.insert(PARAMETERS.into(), safe + NO_FILE_MONITOR);
        Ok(Self { path: program.path, environment })
    }

    /// Its version and path, if errand can work with it.
    pub async fn check(&self) -> Result<String> {
        let mut git = self.at(Path::new("/"));
        git.disable_programs().await?;
        git.describe().await
    }

    /// git in a directory of one of the user's work trees.
    pub async fn open(&self, directory: &Path) -> Result<Git> {
        let root = host::work_tree(directory).ok_or_else(|| {
            Error::invalid(
                format!("{} is not in a git work tree", directory.display()),
                "Name a directory in a repository.",
            )
        })?;
        let mut git = self.at(directory);
        // `core.worktree` could point anywhere.
        git.set_variable("GIT_WORK_TREE", root);
        git.disable_programs().await?;
        Ok(git)
    }

    /// Those of a work tree's paths that are ignored and not tracked. Asking runs no filter or hook, so any git will do.
    pub async fn ignored_among(&self, root: &Path, paths: &[PathBuf]) -> Result<Vec<PathBuf>> {
        let mut git = self.at(root);
        git.set_variable("GIT_WORK_TREE", root);
        git.check_ignore(paths, &[]).await
    }

    /// git with this repository, whatever `.git` it may come across.
    pub(super) async fn open_own(&self, repository: &Path) -> Result<Git> {
        let mut git = self.at(Path::new("/"));
        git.disable_programs().await?;
        git.set_variable("GIT_DIR", repository);
        OWN_SETTINGS.iter().for_each(|(key, value)| git.set(key, value));
        git.act_as_errand();
        Ok(git)
    }

    fn at(&self, directory: &Path) -> Git {
        let mut git = Git {
            program: self.path.clone(),
            environment: self.environment.clone(),
            directory: directory.to_owned(),
            settings: 0,
            filter_keys: Vec::new(),
        };
        // A partial clone would fetch through a configured command.
        git.set_variable("GIT_ALLOW_PROTOCOL", "");
        git.set_variable("GIT_NO_LAZY_FETCH", "1");
        git.set_variable("GIT_OPTIONAL_LOCKS", "0");
        git.set_variable("GIT_FLUSH", "0");
        for (key, value) in SETTINGS {
            git.set(key, value);
        }
        git
    }
}

#[derive(Clone)]
pub struct Git {
    program: PathBuf,
    environment: Environment,
    directory: PathBuf,
    settings: usize,
    /// The keys of the filters that the config has, and that are turned off.
    filter_keys: Vec<String>,
}

impl Git {
    /// git has no switch for filters or for hooks in its config, so each one is turned off by name.
    async fn disable_programs(&mut self) -> Result<()> {
        // The same list shows whether git heeds `set`, by a key that no repository can foresee.
        let proof = format!("errand.proof{}", host::random_id());
        let mut asker = self.clone();
        asker.set(&proof, "true");
        let wanted = format!(r"^filter\.|^hook\..*\.command$|^{proof}$");
        let listed = asker.output(&["config", "--null", "--name-only", "--get-regexp", &wanted], SMALL_OUTPUT).await?;
        let none_or_all = matches!(listed.code(), Some(0 | 1));
        let keys = match String::from_utf8(listed.stdout) {
            Ok(keys) if none_or_all => keys,
            _ => return Err(failure("config", &format!("its filters cannot be listed. {}", listed.stderr))),
        };
        if !keys.split_terminator('\0').any(|key| key == proof) {
            let message = format!("{} cannot be kept from running a repository's programs", self.describe().await?);
            return Err(Error::new(Code::UnsupportedVersion, message)
                .hint(format!("Install git {LEAST_VERSION} or later, and put it first on PATH.")));
        }
        for key in keys.split_terminator('\0').filter(|key| *key != proof) {
            match key.strip_suffix(".command") {
                Some(hook) if key.starts_with("hook.") => self.set(&format!("{hook}.enabled"), "false"),
                _ => self.set(key, if key.ends_with(".required") { "false" } else { "" }),
            }
            self.filter_keys.push(key.to_owned());
        }
        Ok(())
    }

    async fn describe(&self) -> Result<String> {
        let version = self.text(&["version"]).await?.replacen(" version", "", 1);
        Ok(format!("{} at {}", crate::task::text::label(&version), self.program.display()))
    }

    /// Whether the user's own git would run a filter of this name on what it stores.
    pub(super) fn has_filter(&self, name: &str) -> bool {
        ["clean", "process"].iter().any(|key| self.filter_keys.contains(&format!("filter.{name}.{key}")))
    }

    /// For each path, the value of each attribute. One that is only set is `true`, and one that is unset `false`.
    pub(super) async fn attributes<const N: usize>(
        &self,
        paths: &[PathBuf],
        names: [&str; N],
    ) -> Result<Vec<[Option<String>; N]>> {
        if paths.is_empty() {
            return Ok(Vec::new());
        }
        let listed =
            self.bytes(&[&["check-attr", "-z", "--stdin"], &names[..]].concat(), &nul_separated(paths)).await?;
        let value = |word: &[u8]| match word {
            b"unspecified" => None,
            b"set" => Some("true".into()),
            b"unset" => Some("false".into()),
            other => Some(String::from_utf8_lossy(other).into_owned()),
        };
        // Each answer is a path, a name and a value.
        let values: Vec<_> = listed.split(|byte| *byte == 0).skip(2).step_by(3).map(value).collect();
        Ok(values.as_chunks().0.to_vec())
    }

    pub(super) fn act_as_errand(&mut self) {
        self.set("user.name", "errand");
        self.set("user.email", "errand@localhost");
    }

    /// The same settings, with another repository.
    pub(super) fn bound_to(&self, repository: &Path) -> Self {
        let mut git = self.clone();
        git.set_variable("GIT_DIR", repository);
        git
    }

    /// The same repository, with another work tree.
    pub(super) fn in_work_tree(&self, work_tree: &Path) -> Self {
        let mut git = self.clone();
        // Found by looking around, its path would be relative, and git would lose its packs on the way over.
        if !git.environment.contains_key("GIT_DIR") {
            git.set_variable("GIT_DIR", host::work_tree(&self.directory).unwrap_or(&self.directory).join(".git"));
        }
        git.set_variable("GIT_WORK_TREE", work_tree);
        git.directory = work_tree.to_owned();
        git
    }

    /// Likewise, and with another index, which has every file.
    pub(super) fn over(&self, work_tree: &Path, index: &Path) -> Self {
        let mut git = self.in_work_tree(work_tree);
        git.set_variable("GIT_INDEX_FILE", index);
        git.set("core.sparseCheckout", "false");
        git
    }

    /// Those of the paths that an ignore rule covers, tracked or not.
    pub(super) async fn ignored_by_rules(&self, paths: &[PathBuf]) -> Result<Vec<PathBuf>> {
        // A name that starts with a colon would be read as a pattern.
        let asked: Vec<PathBuf> = paths.iter().map(|path| Path::new(".").join(path)).collect();
        let ignored = self.check_ignore(&asked, &["--no-index"]).await?;
        Ok(ignored.iter().map(|path| path.iter().skip(1).collect()).collect())
    }

    async fn check_ignore(&self, paths: &[PathBuf], options: &[&str]) -> Result<Vec<PathBuf>> {
        if paths.is_empty() {
            return Ok(Vec::new());
        }
        let arguments = [&["check-ignore", "-z", "--stdin"], options].concat();
        let output = self.run(&arguments, &nul_separated(paths), LARGE_OUTPUT).await?;
        match output.code() {
            Some(0 | 1) => Ok(fields(&output.stdout).map(path).collect()),
            _ => Err(failure("check-ignore", &output.stderr)),
        }
    }

    /// The commit that a revision names, if any.
    pub(super) async fn commit(&self, revision: &str) -> Result<Option<String>> {
        self.answer(&["rev-parse", "--quiet", "--verify", "--end-of-options", &format!("{revision}^{{commit}}")]).await
    }

    /// The one that is checked out, by its short name.
    pub(super) async fn branch(&self) -> Result<Option<String>> {
        let name = self.answer(&["symbolic-ref", "--quiet", "HEAD"]).await?;
        Ok(name.and_then(|name| name.strip_prefix("refs/heads/").map(String::from)))
    }

    /// For a command that says "none" by its status.
    pub(super) async fn answer(&self, arguments: &[&str]) -> Result<Option<String>> {
        let output = self.output(arguments, SMALL_OUTPUT).await?;
        match output.code() {
            Some(0) => Ok(Some(String::from_utf8_lossy(&output.stdout).trim().to_owned())),
            Some(1) => Ok(None),
            _ => Err(failure(arguments[0], &output.stderr)),
        }
    }

    pub fn set_variable(&mut self, name: &str, value: impl AsRef<OsStr>) {
        self.environment.insert(name.to_owned(), value.as_ref().to_string_lossy().into_owned());
    }

    /// Through the environment, where a key with `=` in it cannot be misread.
    pub(super) fn set(&mut self, key: &str, value: &str) {
        self.set_variable(&format!("GIT_CONFIG_KEY_{}", self.settings), key);
        self.set_variable(&format!("GIT_CONFIG_VALUE_{}", self.settings), value);
        self.settings += 1;
        self.set_variable("GIT_CONFIG_COUNT", self.settings.to_string());
    }

    pub async fn output(&self, arguments: &[&str], most_bytes: usize) -> Result<CapturedOutput> {
        self.run(arguments, &[], most_bytes).await
    }

    /// All that a command prints, which must succeed.
    pub(super) async fn bytes(&self, arguments: &[&str], input: &[u8]) -> Result<Vec<u8>> {
        let output = self.run(arguments, input, LARGE_OUTPUT).await?;
        if output.succeeded() { Ok(output.stdout) } else { Err(failure(arguments[0], &output.stderr)) }
    }

    /// The short answer of a command that must succeed.
    pub async fn text(&self, arguments: &[&str]) -> Result<String> {
        Ok(String::from_utf8_lossy(&self.bytes(arguments, &[]).await?).trim_end_matches('\n').to_owned())
    }

    pub(super) async fn lines(&self, arguments: &[&str], input: &[u8]) -> Result<Vec<String>> {
        Ok(String::from_utf8_lossy(&self.bytes(arguments, input).await?).lines().map(String::from).collect())
    }

    async fn run(&self, arguments: &[&str], input: &[u8], most_bytes: usize) -> Result<CapturedOutput> {
        let run = async {
            let mut command = process::command(&self.program, &self.environment, &self.directory);
            command.args(arguments);
            if !input.is_empty() {
                let mut file = tempfile::tempfile()?;
                file.write_all(input)?;
                file.rewind()?;
                command.stdin(file);
            }
            process::capture(command, most_bytes, TIME_LIMIT).await
        };
        run.await.map_err(|cause| failure(arguments[0], &cause.to_string()))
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

/// The parts of an output under `-z`.
pub(super) fn fields(output: &[u8]) -> impl Iterator<Item = &[u8]> {
    output.split(|byte| *byte == 0).filter(|field| !field.is_empty())
}

pub(super) fn path(bytes: &[u8]) -> PathBuf {
    OsStr::from_bytes(bytes).into()
}

/// The input of a command under `-z`.
pub(super) fn nul_separated(paths: &[PathBuf]) -> Vec<u8> {
    paths.iter().flat_map(|path| path.as_os_str().as_bytes().iter().chain(b"\0")).copied().collect()
}
