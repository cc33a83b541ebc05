//! `discard`: removing workspaces whose changes are not wanted.

use super::Router;
use crate::policy::apply;
use crate::records::copy_of;
use crate::task::{Caller, Decision, Error, Result, Task, Workspace};
use crate::workspace;

impl Router {
    /// Removes the workspaces of these tasks, or of none if one is refused. Their results and diffs stay.
    pub async fn discard(&self, tasks: &[Task], caller: &Caller) -> Result<()> {
        let config = self.config()?;
        for task in tasks {
            apply::check_decision(caller, &config, &[]).map_err(|error| error.about(&task.id))?;
        }
        let workspaces: Vec<&Workspace> = tasks.iter().map(copy_of).collect::<Result<_>>()?;
        for (task, workspace) in tasks.iter().zip(&workspaces) {
            // A person may clear up after a project that is gone.
            if caller.is_bound_by_config()
                && let Some(origin) = &workspace.origin
            {
                let changes = self.records().changes(task).await.unwrap_or_default();
                self.check_target(task, origin, changes.paths(), caller, &config)
                    .map_err(|error| error.about(&task.id))?;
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
}
