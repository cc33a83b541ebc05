//! What a `write` task changed, and what became of it.

use rusqlite::params;

use super::{Durability, Part, Store, to_json};
use crate::task::{Changes, Check, Decision, Fingerprint, Result, Task, Workspace};
use crate::workspace::Collected;

impl Store {
    pub fn put_changes(&self, seq: i64, collected: &Collected) -> Result<()> {
        self.write(Durability::Buffered, || {
            self.put_text(seq, Part::Changes, &to_json(&collected.changes))?;
            self.put_text(seq, Part::Diff, &collected.diff)
        })
    }

    pub fn put_check(&self, seq: i64, check: &Check) -> Result<()> {
        self.write(Durability::Buffered, || self.put_text(seq, Part::Check, &to_json(check)))
    }

    /// Synced, since the files that hold a secret may outlast a power cut.
    pub fn put_fingerprints(&self, seq: i64, fingerprints: &[Fingerprint]) -> Result<()> {
        self.write(Durability::Synced, || self.put_text(seq, Part::Fingerprints, &to_json(&fingerprints)))
    }

    /// Those of every task at the workspace's site, since a follow-up or a fork has the earlier turns' files.
    pub fn fingerprints(&self, workspace: &Workspace) -> Result<Vec<Fingerprint>> {
        let sql = "SELECT seq FROM tasks WHERE workspace_id IS NOT NULL AND workspace ->> 'site' = ? ->> 'site'";
        let mut fingerprints: Vec<Fingerprint> = Vec::new();
        for seq in self.rows(sql, [to_json(workspace)], |row| row.get(0))? {
            let of_task: Option<Vec<Fingerprint>> = self.part(seq, Part::Fingerprints)?;
            fingerprints.extend(of_task.unwrap_or_default());
        }
        fingerprints.sort();
        fingerprints.dedup();
        Ok(fingerprints)
    }

    /// `None` until they have been collected.
    pub fn changes(&self, seq: i64) -> Result<Option<Changes>> {
        self.part(seq, Part::Changes)
    }

    pub fn check(&self, seq: i64) -> Result<Option<Check>> {
        self.part(seq, Part::Check)
    }

    /// The tasks that work or worked in it, oldest first.
    pub fn tasks_in(&self, workspace: &Workspace) -> Result<Vec<Task>> {
        self.select("WHERE workspace_id = ? ORDER BY seq", [workspace.id()])
    }

    /// The applied task whose files this workspace was forked from, if there is one.
    pub fn applied_origin(&self, workspace: &Workspace) -> Result<Option<Task>> {
        let Some(tree) = &workspace.forked_at else { return Ok(None) };
        let sql = "WHERE workspace_id IS NOT NULL AND decision = 'applied' AND workspace ->> 'site' = ? ->> 'site'";
        for task in self.select(sql, [to_json(workspace)])? {
            if self.changes(task.seq)?.and_then(|changes| changes.trees).is_some_and(|trees| trees.after == *tree) {
                return Ok(Some(task));
            }
        }
        Ok(None)
    }

    /// Decides for the workspace's tasks up to this one, since its changes include theirs. A decision stays.
    pub fn decide(&self, workspace: &Workspace, seq: i64, decision: Decision) -> Result<()> {
        let sql = "UPDATE tasks SET decision = ? WHERE workspace_id = ? AND seq <= ? AND decision IS NULL";
        self.write(Durability::Synced, || {
            self.execute(sql, params![<&str>::from(decision), workspace.id(), seq]).map(drop)
        })
    }

    /// In the order of their providers.
    pub fn group(&self, id: &str) -> Result<Vec<Task>> {
        self.select("WHERE group_id = ? ORDER BY seq", [id])
    }
}
