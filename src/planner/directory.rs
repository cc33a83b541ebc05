//! Finds a task's directory, and whether the caller may send an agent there.

use std::path::{Path, PathBuf};

use super::Planner;
use crate::config::Config;
use crate::context::DoorContext;
use crate::policy::directory::{self, Surroundings};
use crate::task::{Access, Caller, Code, Error, Result, TaskOptions};
use crate::{host, parents};

const HINT: &str = "Pass `cwd`, the absolute path of the project's directory.";

impl Planner<'_> {
    /// Makes `cwd` canonical and known to be allowed. A task that reads nothing may go without one.
    pub fn with_directory(&self, provider: Option<&str>, options: TaskOptions) -> Result<TaskOptions> {
        let providers = self.context.choose(provider, &self.config)?.providers;
        let reads =
            |provider| self.candidate(provider, &options).is_ok_and(|candidate| candidate.access > Access::None);
        let is_needed =
            options.cwd.is_some() || options.diff.is_some() || (!options.blank && providers.into_iter().any(reads));
        let cwd = match self.directory(options.cwd.as_deref()) {
            Ok(directory) => Some(directory),
            Err(error) if is_needed => return Err(error),
            Err(_) => None,
        };
        Ok(TaskOptions { cwd, ..options })
    }

    /// The named directory, or else the caller's own.
    pub fn directory(&self, named: Option<&Path>) -> Result<PathBuf> {
        let path = match (named.map(|path| self.context.paths.expand(path)), &self.caller.workspace) {
            (Some(path), _) if path.is_absolute() => path,
            (path, Some(workspace)) => workspace.join(path.unwrap_or_default()),
            (_, None) => return Err(Error::invalid("errand does not know which directory you work in", HINT)),
        };
        host::blocking(|| {
            let directory = existing_directory(&path)?;
            if self.caller.is_bound_by_config() {
                self.check_allowed(&directory)?;
            }
            Ok(directory)
        })
    }

    /// `add_dir`, with absolute paths. A model names only folders, since naming a file shows it even if it is a secret.
    pub(super) fn added_paths(&self, options: &TaskOptions) -> Result<Vec<PathBuf>> {
        let base = self.caller.workspace.as_deref().or(options.cwd.as_deref()).unwrap_or(Path::new("/"));
        let check = |named: &PathBuf| {
            let path = base.join(self.context.paths.expand(named));
            if !self.caller.is_person() || !path.is_file() {
                self.directory(Some(&path)).map_err(|error| {
                    match error.code {
                        Code::InvalidRequest => {
                            error.hint("Give `add_dir` a folder that exists. Only a person can name a file.")
                        }
                        _ => error,
                    }
                    .field("add_dir")
                })?;
            }
            Ok(path)
        };
        options.add_dir.iter().map(check).collect()
    }

    fn check_allowed(&self, directory: &Path) -> Result<()> {
        AllowedDirectories::new(self.caller, &self.config, self.context).check(directory)?;
        directory::check_visible(directory, self.caller)
    }
}

/// The config's `allowed_dirs` for one caller, with their symlinks resolved.
pub struct AllowedDirectories {
    entries: Vec<String>,
    home: PathBuf,
    workspaces: Vec<PathBuf>,
    listed: Vec<PathBuf>,
}

impl AllowedDirectories {
    pub fn new(caller: &Caller, config: &Config, context: &DoorContext) -> Self {
        let DoorContext { paths, ambient, .. } = context;
        let saved = parents::saved_workspaces(&caller.name, &parents::SetupContext { paths, ambient, config });
        let entries = config.general.allowed_dirs.clone();
        let listed = entries.iter().map(|entry| paths.expand(entry)).filter(|path| path.is_absolute());
        Self {
            home: paths.home.clone(),
            workspaces: caller.workspaces().filter_map(|folder| folder.canonicalize().ok()).chain(saved).collect(),
            listed: listed.filter_map(|path| path.canonicalize().ok()).collect(),
            entries,
        }
    }

    pub fn check(&self, directory: &Path) -> Result<()> {
        let Self { entries, home, workspaces, listed } = self;
        directory::check(
            directory,
            entries,
            &Surroundings { home, workspaces, work_tree: host::work_tree(directory), listed },
        )
    }
}

/// The root of the project that holds the folder.
pub fn project_of(folder: &Path, home: &Path) -> PathBuf {
    super::project::root(&folder.canonicalize().unwrap_or_else(|_| folder.to_owned()), home).to_owned()
}

/// Its canonical path, whoever asks.
pub fn existing_directory(path: &Path) -> Result<PathBuf> {
    let unusable = |cause: &dyn std::fmt::Display| {
        Error::invalid(format!("cannot use {}: {cause}", path.display()), HINT).field("cwd")
    };
    let directory = path.canonicalize().map_err(|cause| unusable(&cause))?;
    if !directory.is_dir() || directory.to_str().is_none() {
        return Err(unusable(&"it is not a directory with a UTF-8 name"));
    }
    Ok(directory)
}
