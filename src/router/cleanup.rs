//! `gc`: removing old tasks, and the workspaces and conversations that only they needed.

use std::collections::HashSet;
use std::path::PathBuf;
use std::time::{Duration, SystemTime};

use jiff::Timestamp;

use super::Router;
use crate::task::{Conversation, Decision, Result, Task, text};
use crate::workspace::WorkspaceOnDisk;
use crate::{host, supervisor, workspace};

/// What `gc` did, or would do.
pub struct Swept {
    pub before: Timestamp,
    pub removed: usize,
    /// Old enough, but with work that was neither applied nor discarded.
    pub kept: Vec<String>,
    pub strays: StrayWorkspaces,
}

/// The workspaces on disk that no task had.
#[derive(Default)]
pub struct StrayWorkspaces {
    /// The new tasks of those that may hold work.
    pub recovered: Vec<String>,
    /// Those that held none.
    pub removed: usize,
    /// They may be another state directory's, so they are left alone.
    pub unknown: Vec<PathBuf>,
}

impl Router {
    /// Removes the tasks that ended longer ago than `age`, with their workspaces.
    pub async fn gc(&self, age: Duration, is_dry_run: bool) -> Result<Swept> {
        self.records().notice_orphans()?;
        let moment = Timestamp::now().checked_sub(age).unwrap_or(Timestamp::MIN);
        let mut old = self.context.store()?.finished_by(moment)?;
        let writers = self.context.store()?.with_workspace_finished_by(moment)?;
        let kept = self.records().undecided(&writers).await;
        self.spare(&mut old, kept.iter().map(|task| task.seq).collect(), moment)?;
        let remembered = self.applies_in_use(&writers, &old)?;
        self.spare(&mut old, remembered, moment)?;
        let strays = host::blocking(|| self.settle_strays(is_dry_run))?;
        if !is_dry_run {
            host::blocking(|| self.sweep(&writers, &old, moment))?;
            if let Ok(git) = self.context.git() {
                let idle_since = SystemTime::now().checked_sub(age).unwrap_or(SystemTime::UNIX_EPOCH);
                workspace::sweep_shared(&git, &self.context.paths.workspaces, idle_since).await?;
            }
            host::blocking(|| self.context.store()?.erase_removed())?;
        }
        let kept = kept.into_iter().map(|task| task.id.clone()).collect();
        Ok(Swept { before: moment, removed: old.len(), kept, strays })
    }

    /// Deals with the workspaces that a lost database has left.
    fn settle_strays(&self, is_dry_run: bool) -> Result<StrayWorkspaces> {
        let paths = &self.context.paths;
        let store = self.context.store()?;
        let mut strays = StrayWorkspaces::default();
        for WorkspaceOnDisk { folder, label } in workspace::all_on_disk(&paths.workspaces) {
            if store.knows_workspace(&folder.to_string_lossy())? {
                continue;
            }
            match label {
                Some(label) if label.state == paths.state && label.may_hold_work() => {
                    let id = format!("recovered-{}", &text::digest(label.workspace.id().as_bytes())[..8]);
                    if !is_dry_run {
                        store.recover(&id, &label)?;
                    }
                    strays.recovered.push(id);
                }
                Some(label) if label.state == paths.state => {
                    if !is_dry_run {
                        workspace::remove(&label.workspace)?;
                    }
                    strays.removed += 1;
                }
                Some(label) if label.state.exists() => {}
                _ => strays.unknown.push(folder),
            }
        }
        Ok(strays)
    }

    /// Takes the needed tasks off the list, with their conversations, since one goes as a whole.
    fn spare(&self, leaving: &mut Vec<i64>, needed: Vec<i64>, moment: Timestamp) -> Result<()> {
        let needed: HashSet<i64> =
            self.context.store()?.turns_in_use(moment, &needed)?.into_iter().chain(needed).collect();
        leaving.retain(|seq| !needed.contains(seq));
        Ok(())
    }

    /// The applied tasks that share a snapshot with one that stays, whose changes count from what they brought.
    fn applies_in_use(&self, writers: &[Task], leaving: &[i64]) -> Result<Vec<i64>> {
        let store = self.context.store()?;
        let leaving: HashSet<&i64> = leaving.iter().collect();
        let mut needed = Vec::new();
        for (task, workspace) in writers.iter().filter_map(|task| Some((task, task.workspace.as_ref()?))) {
            let stays = |other: &Task| !leaving.contains(&other.seq) && other.decision != Some(Decision::Discarded);
            if !store.applies(task.seq)?.is_empty() && store.tasks_at_site(workspace)?.iter().any(stays) {
                needed.push(task.seq);
            }
        }
        Ok(needed)
    }

    fn sweep(&self, writers: &[Task], leaving: &[i64], moment: Timestamp) -> Result<()> {
        self.remove_workspaces(writers, leaving)?;
        self.context.store()?.remove(leaving)?;
        self.remove_idle_conversations(moment)?;
        supervisor::remove_dead_sockets(&self.context.paths);
        supervisor::remove_logs_without_task(&self.context.paths, &*self.context.store()?)?;
        Ok(())
    }

    /// Removes each workspace that no task needs, once the `leaving` ones are gone.
    fn remove_workspaces(&self, tasks: &[Task], leaving: &[i64]) -> Result<()> {
        let leaving: HashSet<&i64> = leaving.iter().collect();
        for workspace in tasks.iter().filter_map(|task| task.workspace.as_ref()) {
            if self.context.store()?.tasks_in(workspace)?.iter().all(|task| leaving.contains(&task.seq)) {
                workspace::remove(workspace)?;
            }
        }
        Ok(())
    }

    /// Forgets the conversations whose turns are gone. Their threads stay in the agents' own history.
    fn remove_idle_conversations(&self, moment: Timestamp) -> Result<()> {
        let idle = self.context.store()?.remove_idle_conversations(moment)?;
        for Conversation { beginning, .. } in idle {
            let _ = std::fs::remove_dir(beginning.empty_directory);
            if let Some(copy) = &beginning.workspace
                && self.context.store()?.tasks_in(copy)?.is_empty()
            {
                workspace::remove(copy)?;
            }
        }
        Ok(())
    }
}
