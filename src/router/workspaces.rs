//! Applying and discarding what a task did in its workspace.

use std::path::{Path, PathBuf};

use super::Router;
use crate::config::Config;
use crate::host;
use crate::planner::{self, Planner};
use crate::policy::workspace_plan;
use crate::records::{copy_of, gone};
use crate::task::{Applied, Caller, Changes, Decision, Error, Result, Task, Workspace};
use crate::workspace::{self, Destination, Site};

impl Router {
    /// Brings the task's changes into the directory that it was started for, all of them or none.
    pub async fn apply(&self, task: &Task, caller: &Caller, is_check: bool) -> Result<Applied> {
        let config = self.config()?;
        workspace_plan::check_decision(caller, &config, &[])?;
        let workspace = copy_of(task)?;
        let changes = self.records().changes(task).await?;
        let target = workspace.origin.as_deref().ok_or_else(|| {
            Error::invalid(
                format!("task {} was started without a directory", task.id),
                format!("Copy its files from {}.", workspace.root().display()),
            )
        })?;
        let changes = self.since_last_apply(task, workspace, changes)?;
        let target = self.check_target(task, target, &changes, caller, &config)?;
        let git = self.context.git()?;
        let site = Site::new(workspace, &git);
        let record = || self.context.store()?.decide(workspace, task.seq, Decision::Applied);
        let applied = match &changes.trees {
            Some(_) if !site.exists() => return Err(gone(task)),
            Some(trees) => {
                let destination = Destination { target: &target, state: &self.context.paths.state, is_check };
                let secrets = self.records().secrets(task, workspace)?;
                let applying = site.apply(trees, destination, &secrets, record);
                host::blocking_between_awaits(applying).await.map_err(|error| secrets.scrub_error(error))?
            }
            None if is_check => Applied { directory: target, ..Applied::default() },
            None => record().map(|()| Applied { applied: true, directory: target, ..Applied::default() })?,
        };
        Ok(Applied { task_id: task.id.clone(), ..applied })
    }

    /// Removes the workspaces of these tasks, or of none if one is refused. Their results and diffs stay.
    pub async fn discard(&self, tasks: &[Task], caller: &Caller) -> Result<()> {
        let config = self.config()?;
        workspace_plan::check_decision(caller, &config, &[])?;
        let workspaces: Vec<&Workspace> = tasks.iter().map(copy_of).collect::<Result<_>>()?;
        for (task, workspace) in tasks.iter().zip(&workspaces) {
            // A person may clear up after a project that is gone.
            if caller.is_bound_by_config()
                && let Some(origin) = &workspace.origin
            {
                let changes = self.records().changes(task).await.unwrap_or_default();
                self.check_target(task, origin, &changes, caller, &config)?;
            }
            let mut turns = self.context.store()?.tasks_in(workspace)?;
            turns.iter().try_for_each(Task::require_ended)?;
            turns.retain(|turn| turn.seq > task.seq && tasks.iter().all(|named| named.seq != turn.seq));
            if let Some(later) = self.records().undecided(&turns).await.last() {
                return Err(Error::invalid(
                    format!("the workspace of {} also holds the work of its follow-up {}", task.id, later.id),
                    format!("Apply or discard {}.", later.id),
                ));
            }
        }
        for (task, workspace) in tasks.iter().zip(workspaces) {
            // The last chance to record an orphan's work. A workspace that git cannot read must still go.
            let _ = self.records().changes(task).await;
            self.context.store()?.decide(workspace, i64::MAX, Decision::Discarded)?;
            workspace::remove(workspace)?;
        }
        Ok(())
    }

    /// A later turn's changes include those of one that was applied, and would conflict with them.
    fn since_last_apply(&self, task: &Task, workspace: &Workspace, mut changes: Changes) -> Result<Changes> {
        let store = self.context.store()?;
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
        workspace_plan::check_decision(caller, config, &paths)?;
        let narrower = task.cwd.as_deref().filter(|cwd| cwd.is_dir() && paths.iter().all(|path| path.starts_with(cwd)));
        Planner::new(&self.context, caller)?.directory(Some(narrower.unwrap_or(root)))?;
        planner::existing_directory(root)
    }
}
