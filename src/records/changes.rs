//! What a task changed in its workspace.

use std::path::PathBuf;

use super::TaskRecords;
use crate::policy::environment;
use crate::store::{Part, page_of};
use crate::task::{
    Access, ApplyRecord, Caller, Changes, Code, Decision, Error, Page, Result, Task, Workspace, WorkspaceSecrets,
};
use crate::workspace::{self, Description, Review, Selection, Site, log_untidy, names};

/// Which of a task's changes are wanted, and against which directory.
#[derive(Default)]
pub struct DiffQuery {
    pub selection: Selection,
    /// A directory of the project, if that has moved. Its path is resolved.
    pub cwd: Option<PathBuf>,
}

impl DiffQuery {
    pub fn new(paths: Vec<PathBuf>, caller: &Caller) -> Self {
        Self { selection: Selection { paths, directory: caller.workspace.clone(), ..Selection::default() }, cwd: None }
    }

    pub fn is_plain(&self) -> bool {
        self.selection.paths.is_empty() && self.cwd.is_none()
    }
}

impl TaskRecords<'_> {
    /// What `apply` would do with an ended `write` task. It is worked out again once the project's files or the
    /// workspace's applies have changed, and for the first time if the task's supervisor could not.
    pub async fn changes(self, task: &Task) -> Result<Changes> {
        let workspace = ended_workspace(task)?;
        let decided = |changes| Changes { decision: task.decision, ..changes };
        let stored = self.context.store()?.changes(task.seq)?;
        match stored {
            Some(stored) if stored.trees.is_none() || stored.in_place || !workspace::exists(workspace) => {
                return Ok(decided(stored));
            }
            None if task.decision.is_some() => return Err(gone(task)),
            _ => {}
        }
        let git = self.context.git()?;
        let site = Site::new(workspace, &git);
        let history = self.context.store()?.apply_history(workspace, task.seq)?;
        let basis = self.context.store()?.review_basis(task.seq)?;
        if let Some(stored) = &stored
            && site.is_current(&basis, &history)
        {
            return Ok(decided(stored.clone()));
        }
        let secrets = self.secrets(task, workspace)?;
        let (changes, collection) = match stored {
            Some(stored) => (stored, None),
            None => {
                let collection = site.collect().await.map_err(|error| secrets.scrub_error(error))?;
                (collection.changes.clone(), Some(collection))
            }
        };
        let description = site.describe_all(changes, &history, &secrets).await?;
        self.context.store()?.put_changes(task.seq, &description)?;
        if collection.is_some() {
            log_untidy(site.put_away(collection).await);
        }
        Ok(decided(description.changes))
    }

    /// Those of the changes that the query means, with their diff, safe to show.
    pub async fn narrowed(self, task: &Task, query: &DiffQuery) -> Result<Description> {
        let describe = async |site: &Site<'_>, changes, review: &Review<'_>, secrets: &WorkspaceSecrets| {
            site.describe(changes, review, secrets).await
        };
        self.with_selection(task, query, describe).await
    }

    /// A page of the changes as a diff, safe to show.
    pub async fn diff(self, task: &Task, query: &DiffQuery, offset: usize, most_bytes: usize) -> Result<Page> {
        if !query.is_plain() {
            return page_of(&self.narrowed(task, query).await?.diff, offset, most_bytes);
        }
        self.changes(task).await?;
        self.read(task, Part::Diff, offset, most_bytes)
    }

    /// The changes for `git apply`. Nothing in it can be redacted, so a model gets none that holds a secret.
    pub async fn patch(self, task: &Task, query: &DiffQuery, caller: &Caller) -> Result<Vec<u8>> {
        let make = async |site: &Site<'_>, _, review: &Review<'_>, secrets: &WorkspaceSecrets| {
            let patch = site.exact_patch(review).await.map_err(|error| secrets.scrub_error(error))?;
            let text = String::from_utf8_lossy(&patch);
            if caller.is_bound_by_config() && secrets.scrub(&text) != text {
                return Err(Error::new(Code::AccessNotAllowed, "the patch holds a secret that the task was given")
                    .hint("Read the diff, in which it is redacted. The user can run `errand diff --patch`."));
            }
            Ok(patch)
        };
        self.with_selection(task, query, make).await
    }

    /// Runs `work` on the part of the changes that the query means.
    async fn with_selection<T>(
        self,
        task: &Task,
        query: &DiffQuery,
        work: impl AsyncFnOnce(&Site<'_>, Changes, &Review<'_>, &WorkspaceSecrets) -> Result<T>,
    ) -> Result<T> {
        let workspace = ended_workspace(task)?;
        let changes = self.changes(task).await?;
        if !workspace::exists(workspace) {
            return Err(gone(task));
        }
        let trees = changes.trees.clone().ok_or_else(|| gone(task))?;
        let git = self.context.git()?;
        let site = Site::new(workspace, &git);
        let history = self.context.store()?.apply_history(workspace, task.seq)?;
        let target = match &query.cwd {
            Some(cwd) if !workspace.is_in_place() => Some(workspace::project_root(workspace, cwd)),
            _ => site.users_directory(),
        };
        let review = Review { trees: &trees, history: &history, target, selection: &query.selection };
        work(&site, changes, &review, &self.secrets(task, workspace)?).await.map_err(|error| error.about(&task.id))
    }

    /// The task's applies that `undo` can take back, oldest first.
    pub fn undoable_applies(self, task: &Task) -> Result<Vec<ApplyRecord>> {
        let is_kept = task.workspace.as_ref().is_some_and(workspace::exists);
        if is_kept { self.context.store()?.applies(task.seq) } else { Ok(Vec::new()) }
    }

    /// Those of the tasks whose workspace may hold work that is nowhere else.
    pub async fn undecided(self, tasks: &[Task]) -> Vec<&Task> {
        let mut undecided = Vec::new();
        for task in tasks {
            if copy_of(task).is_ok() && self.holds_work(task).await.unwrap_or(true) {
                undecided.push(task);
            }
        }
        undecided
    }

    async fn holds_work(self, task: &Task) -> Result<bool> {
        match task.decision {
            None => {
                // Whatever is checked out today may happen to have the same files.
                let changes = self.changes(task).await?;
                let history = self.context.store()?.apply_history(ended_workspace(task)?, task.seq)?;
                let is_changed = changes.trees.as_ref().is_some_and(|trees| history.own_base(trees) != trees.after);
                Ok(is_changed
                    || changes.files_changed > 0
                    || !changes.set_aside.is_empty()
                    || names::has_own_ignored_files(&changes))
            }
            Some(Decision::Applied) if task.workspace.as_ref().is_some_and(workspace::exists) => {
                let store = self.context.store()?;
                let changes = store.changes(task.seq)?.unwrap_or_default();
                let is_branch = |record: &ApplyRecord| matches!(record, ApplyRecord::Branch(apply) if apply.is_whole);
                let is_on_branch = store.applies(task.seq)?.iter().any(is_branch);
                Ok(names::has_own_ignored_files(&changes) || (!changes.set_aside.is_empty() && !is_on_branch))
            }
            Some(_) => Ok(false),
        }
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
    let workspace = ended_workspace(task)?;
    if workspace.is_in_place() {
        let message = format!("task {} edited its directory in place", task.id);
        return Err(Error::invalid(message, "Its changes are there already. `errand diff` shows them.").about(&task.id));
    }
    Ok(workspace)
}

pub fn gone(task: &Task) -> Error {
    Error::new(Code::NotFound, format!("the workspace of task {} has been discarded", task.id))
        .hint("`errand retry` starts the task again.")
        .about(&task.id)
}
