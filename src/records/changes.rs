//! What a task changed in its workspace.

use super::TaskRecords;
use crate::policy::environment;
use crate::store::Part;
use crate::task::{Access, Changes, Code, Error, Page, Result, Task, Workspace, WorkspaceSecrets};
use crate::workspace::Site;

impl TaskRecords<'_> {
    /// What an ended `write` task changed. If its supervisor could not find out, that is done now.
    pub async fn changes(self, task: &Task) -> Result<Changes> {
        let workspace = ended_workspace(task)?;
        let stored = self.context.store()?.changes(task.seq)?;
        let changes = match stored {
            Some(changes) => changes,
            None if task.decision.is_some() => return Err(gone(task)),
            None => {
                let secrets = self.secrets(task, workspace)?;
                let collected = Site::new(workspace, &self.context.git()?).collect(&secrets).await?;
                self.context.store()?.put_changes(task.seq, &collected)?;
                collected.changes
            }
        };
        Ok(Changes { decision: task.decision, ..changes })
    }

    /// A page of the changes as a patch, safe to show.
    pub async fn diff(self, task: &Task, offset: usize, most_bytes: usize) -> Result<Page> {
        self.changes(task).await?;
        self.read(task, Part::Diff, offset, most_bytes)
    }

    /// Those of the tasks whose workspace may hold work that was neither applied nor discarded.
    pub async fn undecided(self, tasks: &[Task]) -> Vec<&Task> {
        let mut undecided = Vec::new();
        for task in tasks.iter().filter(|task| task.decision.is_none() && copy_of(task).is_ok()) {
            if !self.changes(task).await.is_ok_and(|changes| changes.is_empty()) {
                undecided.push(task);
            }
        }
        undecided
    }

    /// Secrets are never stored, so a door knows only the ones that the task's provider would be given now.
    pub fn secrets(self, task: &Task, workspace: &Workspace) -> Result<WorkspaceSecrets> {
        let config = self.context.config().ok();
        let provider = config.as_ref().and_then(|config| config.provider(&task.provider));
        let known = provider.map(|provider| environment::configured_secrets(provider, &self.context.ambient));
        Ok(WorkspaceSecrets {
            known: known.unwrap_or_default(),
            fingerprints: self.context.store()?.fingerprints(workspace)?,
        })
    }
}

fn ended_workspace(task: &Task) -> Result<&Workspace> {
    let (Some(workspace), Access::Write) = (&task.workspace, task.access) else {
        return Err(Error::invalid(
            format!("task {} has `{}` access, so it changes nothing", task.id, task.access),
            "Only a `write` task has a workspace.",
        ));
    };
    task.require_ended()?;
    Ok(workspace)
}

/// The workspace of an ended task that did not edit in place.
pub fn copy_of(task: &Task) -> Result<&Workspace> {
    Some(ended_workspace(task)?).filter(|workspace| !workspace.is_in_place()).ok_or_else(|| {
        Error::invalid(
            format!("task {} edited its directory in place", task.id),
            "Its changes are there already. `errand diff` shows them.",
        )
    })
}

pub fn gone(task: &Task) -> Error {
    Error::new(Code::NotFound, format!("the workspace of task {} has been discarded", task.id))
        .hint("`errand retry` starts the task again.")
}
