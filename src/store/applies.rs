//! What has been applied of each task, and the decisions that follow from it.

use rusqlite::{Transaction, params};
use rusqlite_migration::HookResult;
use serde_json::{Value, json};

use super::{Durability, Part, Store, to_json};
use crate::task::{ApplyHistory, ApplyRecord, Result, Task, Workspace};

impl Store {
    /// Oldest first.
    pub fn applies(&self, seq: i64) -> Result<Vec<ApplyRecord>> {
        Ok(self.part(seq, Part::Applies)?.unwrap_or_default())
    }

    /// A turn counts as applied if it or a later one of its workspace is applied whole, since that includes it.
    pub fn put_applies(&self, workspace: &Workspace, seq: i64, records: &[ApplyRecord]) -> Result<()> {
        self.write(Durability::Synced, || {
            self.put_text(seq, Part::Applies, &to_json(&records))?;
            let mut last_whole = 0;
            for turn in self.tasks_in(workspace)?.iter().rev() {
                let applies = self.applies(turn.seq)?;
                if last_whole == 0 && applies.iter().any(ApplyRecord::is_whole) {
                    last_whole = turn.seq;
                }
                self.update_verdict(turn.seq, "is_applied = ?2", last_whole > 0 || !applies.is_empty())?;
            }
            let sql = "UPDATE tasks SET decision = iif(seq <= ?, 'applied', NULL) \
                       WHERE workspace_id = ? AND decision IS NOT 'discarded'";
            self.execute(sql, params![last_whole, workspace.id()]).map(drop)
        })
    }

    pub fn apply_history(&self, workspace: &Workspace, turn: i64) -> Result<ApplyHistory> {
        let mut turns = self.tasks_in(workspace)?;
        let mut fork = workspace.clone();
        while let Some((origin, _)) = self.forked_from(&fork, turns.first().map_or(i64::MAX, |first| first.seq))? {
            let Some(source) = origin.workspace else { break };
            let earlier = self.tasks_in(&source)?.into_iter().filter(|task| task.seq <= origin.seq);
            turns.splice(..0, earlier);
            fork = source;
        }
        let mut applies = Vec::new();
        for task in turns {
            for record in self.applies(task.seq)? {
                if let ApplyRecord::Files(apply) = record {
                    applies.push(apply);
                }
            }
        }
        Ok(ApplyHistory { turn, applies })
    }

    /// Another member of the workspace's group, or a follow-up of one, that has changed the user's files.
    pub fn applied_rival(&self, workspace: &Workspace) -> Result<Option<Task>> {
        let is_member = |one: &Workspace| one.forked_at.is_none();
        for task in self.tasks_at_site(workspace)? {
            let is_rival =
                task.workspace.as_ref().is_some_and(|other| is_member(other) && other.slot != workspace.slot);
            if is_member(workspace) && is_rival && self.has_changed_files(&task)? {
                return Ok(Some(task));
            }
        }
        Ok(None)
    }

    /// A later task in the same project that has changed the user's files.
    pub fn later_apply(&self, workspace: &Workspace, seq: i64) -> Result<Option<Task>> {
        let sql = "WHERE seq > ? AND workspace_id IS NOT NULL AND workspace ->> 'origin' = ? ->> 'origin' ORDER BY seq";
        for task in self.select(sql, params![seq, to_json(workspace)])? {
            if self.has_changed_files(&task)? {
                return Ok(Some(task));
            }
        }
        Ok(None)
    }

    fn has_changed_files(&self, task: &Task) -> Result<bool> {
        let changed_files =
            |record: &ApplyRecord| matches!(record, ApplyRecord::Files(apply) if apply.base != apply.landed);
        Ok(self.applies(task.seq)?.iter().any(changed_files))
    }
}

/// Part of the second migration. Version 1 stored only the decision. It uses no type that may change.
pub(super) fn migrate_decisions(transaction: &Transaction) -> HookResult {
    let mut tasks = transaction.prepare("SELECT seq FROM tasks WHERE decision = 'applied'")?;
    let tasks: Vec<i64> = tasks.query_map([], |row| row.get(0))?.collect::<Result<_, _>>()?;
    let mut read = transaction.prepare("SELECT body FROM texts WHERE task = ? AND part = 'changes' ORDER BY start")?;
    let mut write = transaction.prepare("INSERT INTO texts (task, part, start, body) VALUES (?, 'applies', 0, ?)")?;
    for task in tasks {
        let changes: Vec<Vec<u8>> = read.query_map([task], |row| row.get(0))?.collect::<Result<_, _>>()?;
        let changes: Value = serde_json::from_slice(&changes.concat()).unwrap_or_default();
        if let Some(trees) = changes.get("trees") {
            let apply = json!({"turn": task, "base": trees["before"], "landed": trees["after"], "is_whole": true});
            write.execute(params![task, json!([{"files": apply}]).to_string().as_bytes()])?;
        }
    }
    Ok(())
}
