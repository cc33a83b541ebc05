//! Which tasks a caller reaches.

use std::path::{Path, PathBuf};

use crate::context::DoorContext;
use crate::host::{is_work_tree, work_tree};
use crate::planner::{AllowedDirectories, project_of};
use crate::task::{Caller, Code, Error, Result, TaskSites};

pub enum TaskScope {
    Everything,
    /// The tasks of these projects, and those that were started from there.
    Projects(Vec<PathBuf>),
    /// For a parent that has no workspace.
    Allowed(AllowedDirectories),
}

impl TaskScope {
    pub fn of(caller: &Caller, context: &DoorContext) -> Result<Self> {
        if !caller.is_parent() {
            return Ok(Self::Everything);
        }
        match Self::around(caller.workspaces(), context) {
            Some(projects) => Ok(projects),
            None => Ok(Self::Allowed(AllowedDirectories::new(caller, &*context.config()?, context))),
        }
    }

    /// The projects that hold these folders, if any does. The home directory and those above it are in none.
    pub(super) fn around<'a>(folders: impl IntoIterator<Item = &'a Path>, context: &DoorContext) -> Option<Self> {
        let home = &context.paths.home;
        let folders = folders.into_iter().filter(|folder| !home.starts_with(folder));
        let projects: Vec<PathBuf> = folders.map(|folder| project_of(folder, home)).collect();
        (!projects.is_empty()).then_some(Self::Projects(projects))
    }

    pub fn reaches(&self, task: &TaskSites) -> bool {
        match self {
            Self::Everything => true,
            Self::Projects(_) => task.cwd.iter().chain(&task.started_from).any(|folder| self.includes(folder)),
            // A task with neither came from a caller like this one, and read no project.
            Self::Allowed(_) => {
                task.cwd.as_ref().or(task.started_from.as_ref()).is_none_or(|folder| self.includes(folder))
            }
        }
    }

    pub fn includes(&self, directory: &Path) -> bool {
        match self {
            Self::Everything => true,
            Self::Projects(roots) => roots.iter().any(|root| is_in_project(directory, root)),
            Self::Allowed(allowed) => allowed.check(directory).is_ok(),
        }
    }

    /// An agent's own threads in a directory include the kept tasks that ran there.
    pub fn check_threads_in(&self, directory: &Path) -> Result<()> {
        if self.includes(directory) {
            return Ok(());
        }
        Err(Error::new(Code::DirectoryNotAllowed, format!("{} is not in your project", directory.display()))
            .hint("The user can run `errand threads` there."))
    }
}

/// A work tree inside another, such as a parent's own under `.claude/worktrees`, is a project of its own.
fn is_in_project(directory: &Path, root: &Path) -> bool {
    directory.starts_with(root) && (work_tree(directory) == Some(root) || !is_work_tree(root))
}
