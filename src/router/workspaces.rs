//! Reading, applying and discarding what a task did in its workspace.

use std::path::{Path, PathBuf};

use super::{Part, Router};
use crate::config::Config;
use crate::policy::writing;
use crate::task::{
    Access, Applied, Caller, Changes, Code, Decision, Error, Page, Request, Result, Task, Workspace, WorkspaceSecrets,
};
use crate::workspace::{self, Destination, GitProgram, Site};

impl Router {
    /// What an ended `write` task changed. If its supervisor could not find out, that is done now.
    pub async fn changes(&self, task: &Task) -> Result<Changes> {
        let workspace = ended_workspace(task)?;
        let stored = self.store()?.changes(task.seq)?;
        let changes = match stored {
            Some(changes) => changes,
            None if task.decision.is_some() => return Err(gone(task)),
            None => {
                let secrets = self.secrets(task, workspace).await?;
                let collected = Site::new(workspace, &self.git()?).collect(&secrets).await?;
                self.store()?.put_changes(task.seq, &collected)?;
                collected.changes
            }
        };
        Ok(Changes { decision: task.decision, ..changes })
    }

    /// A page of the changes as a patch, safe to show.
    pub async fn diff(&self, task: &Task, offset: usize, most_bytes: usize) -> Result<Page> {
        self.changes(task).await?;
        self.read(task, Part::Diff, offset, most_bytes)
    }

    /// Brings the task's changes into the directory that it was started for, all of them or none.
    pub async fn apply(&self, task: &Task, caller: &Caller, is_check: bool) -> Result<Applied> {
        let config = self.config()?;
        writing::check_decision(caller, &config, &[])?;
        let (workspace, changes) = (copy_of(task)?, self.changes(task).await?);
        let target = workspace.origin.as_deref().ok_or_else(|| {
            Error::invalid(
                format!("task {} was started without a directory", task.id),
                format!("Copy its files from {}.", workspace.root().display()),
            )
        })?;
        let changes = self.since_last_apply(task, workspace, changes)?;
        let target = self.check_target(task, target, &changes, caller, &config)?;
        let git = self.git()?;
        let site = Site::new(workspace, &git);
        let record = || self.store()?.decide(workspace, task.seq, Decision::Applied);
        let applied = match &changes.trees {
            Some(_) if !site.exists() => return Err(gone(task)),
            Some(trees) => {
                let destination = Destination { target: &target, state: &self.paths.state, is_check };
                let secrets = self.secrets(task, workspace).await?;
                site.apply(trees, destination, &secrets, record).await.map_err(|error| secrets.scrub_error(error))?
            }
            None if is_check => Applied { directory: target, ..Applied::default() },
            None => record().map(|()| Applied { applied: true, directory: target, ..Applied::default() })?,
        };
        Ok(Applied { task_id: task.id.clone(), ..applied })
    }

    /// Removes the workspaces of these tasks, or of none if one is refused. Their results and diffs stay.
    pub async fn discard(&self, tasks: &[Task], caller: &Caller) -> Result<()> {
        let config = self.config()?;
        writing::check_decision(caller, &config, &[])?;
        let workspaces: Vec<&Workspace> = tasks.iter().map(copy_of).collect::<Result<_>>()?;
        for (task, workspace) in tasks.iter().zip(&workspaces) {
            // A person may clear up after a project that is gone.
            if let Some(origin) = workspace.origin.as_deref().filter(|_| !caller.is_person) {
                self.check_target(task, origin, &self.changes(task).await.unwrap_or_default(), caller, &config)?;
            }
            let mut turns = self.store()?.tasks_in(workspace)?;
            turns.iter().try_for_each(Task::require_ended)?;
            turns.retain(|turn| turn.seq > task.seq && tasks.iter().all(|named| named.seq != turn.seq));
            if let Some(later) = self.undecided(&turns).await.last() {
                return Err(Error::invalid(
                    format!("the workspace of {} also holds the work of its follow-up {}", task.id, later.id),
                    format!("Apply or discard {}.", later.id),
                ));
            }
        }
        for (task, workspace) in tasks.iter().zip(workspaces) {
            // The last chance to record an orphan's work. A workspace that git cannot read must still go.
            let _ = self.changes(task).await;
            self.store()?.decide(workspace, i64::MAX, Decision::Discarded)?;
            workspace::remove(workspace)?;
        }
        Ok(())
    }

    /// Those of the tasks whose workspace may hold work that was neither applied nor discarded.
    pub(super) async fn undecided<'a>(&self, tasks: &'a [Task]) -> Vec<&'a Task> {
        let mut undecided = Vec::new();
        for task in tasks.iter().filter(|task| task.decision.is_none() && copy_of(task).is_ok()) {
            if !self.changes(task).await.is_ok_and(|changes| changes.is_empty()) {
                undecided.push(task);
            }
        }
        undecided
    }

    pub(super) fn git(&self) -> Result<GitProgram> {
        GitProgram::find(&self.ambient, &self.paths)
    }

    /// A later turn's changes include those of one that was applied, and would conflict with them.
    fn since_last_apply(&self, task: &Task, workspace: &Workspace, mut changes: Changes) -> Result<Changes> {
        let store = self.store()?;
        let is_applied = |turn: &Task| turn.seq < task.seq && turn.decision == Some(Decision::Applied);
        let earlier = store.tasks_in(workspace)?.into_iter().rfind(is_applied).or(store.applied_origin(workspace)?);
        let applied = earlier.map(|turn| store.changes(turn.seq)).transpose()?.flatten();
        if let (Some(Changes { trees: Some(applied), files, .. }), Some(trees)) = (applied, &mut changes.trees)
            && task.decision.is_none()
        {
            trees.before = applied.after;
            // The later turn may have put one of them back.
            changes.files.extend(files);
        }
        Ok(changes)
    }

    /// A model applies and discards only where it could send an agent.
    fn check_target(
        &self,
        task: &Task,
        root: &Path,
        changes: &Changes,
        caller: &Caller,
        config: &Config,
    ) -> Result<PathBuf> {
        let names = changes.files.iter().flat_map(|file| file.old_path.iter().chain([&file.path]));
        let paths: Vec<PathBuf> = names.map(|name| root.join(name)).collect();
        writing::check_decision(caller, config, &paths)?;
        let narrower = task.cwd.as_deref().filter(|cwd| cwd.is_dir() && paths.iter().all(|path| path.starts_with(cwd)));
        self.directory(Some(narrower.unwrap_or(root)), caller, config)?;
        self.directory(Some(root), &Caller { is_person: true, ..caller.clone() }, config)
    }

    /// Secrets are never stored, so a door knows only the ones that the task's provider would be given now.
    async fn secrets(&self, task: &Task, workspace: &Workspace) -> Result<WorkspaceSecrets> {
        let request = Request {
            // Under `none`, those of its MCP servers would be missing.
            access: Some(task.access.min(Access::Read)),
            ..Request::stand_in(Some(&task.provider))
        };
        let plans = self.plan(&request, &Caller::default()).await.map(|planned| planned.plans).unwrap_or_default();
        let known = plans.into_iter().flat_map(|plan| plan.launch.secrets).collect();
        Ok(WorkspaceSecrets { known, fingerprints: self.store()?.fingerprints(workspace)? })
    }
}

fn ended_workspace(task: &Task) -> Result<&Workspace> {
    let workspace = task.workspace.as_ref().filter(|_| task.access == Access::Write).ok_or_else(|| {
        Error::invalid(
            format!("task {} has `{}` access, so it changes nothing", task.id, task.access),
            "Only a `write` task has a workspace.",
        )
    })?;
    task.require_ended().map(|()| workspace)
}

fn copy_of(task: &Task) -> Result<&Workspace> {
    Some(ended_workspace(task)?).filter(|workspace| !workspace.is_in_place()).ok_or_else(|| {
        Error::invalid(
            format!("task {} edited its directory in place", task.id),
            "Its changes are there already. `errand diff` shows them.",
        )
    })
}

fn gone(task: &Task) -> Error {
    Error::new(Code::NotFound, format!("the workspace of task {} has been discarded", task.id))
        .hint("`errand retry` starts the task again.")
}
