//! What a `write` task changed, and what became of it.

use rusqlite::params;

use super::{Durability, Part, Store, to_json};
use crate::task::{Changes, Check, Decision, Fingerprint, Result, Task, Trees, Workspace};
use crate::workspace::{Description, ReviewBasis};

impl Store {
    pub fn put_changes(&self, seq: i64, description: &Description) -> Result<()> {
        self.write(Durability::Buffered, || {
            self.put_text(seq, Part::Changes, &to_json(&description.changes))?;
            self.put_text(seq, Part::ReviewBasis, &to_json(&description.basis))?;
            self.put_text(seq, Part::Diff, &description.diff)?;
            let has_changes = description.changes.files_changed > 0 && !description.changes.in_place;
            self.update_verdict(seq, "has_changes = max(has_changes, ?2)", has_changes)
        })
    }

    pub fn put_check(&self, seq: i64, check: &Check) -> Result<()> {
        self.write(Durability::Buffered, || {
            self.put_text(seq, Part::Check, &to_json(check))?;
            self.update_verdict(seq, "check_state = ?2", <&str>::from(check.state))
        })
    }

    /// `assignment` has the value as `?2`.
    pub(super) fn update_verdict(&self, seq: i64, assignment: &str, value: impl rusqlite::ToSql) -> Result<()> {
        self.execute(
            "INSERT OR IGNORE INTO verdicts (task, provider) SELECT seq, provider FROM tasks WHERE seq = ?",
            [seq],
        )?;
        self.execute(&format!("UPDATE verdicts SET {assignment} WHERE task = ?1"), params![seq, value]).map(drop)
    }

    /// Synced, since the files that hold a secret may outlast a power cut.
    pub fn put_fingerprints(&self, seq: i64, fingerprints: &[Fingerprint]) -> Result<()> {
        self.write(Durability::Synced, || self.put_text(seq, Part::Fingerprints, &to_json(&fingerprints)))
    }

    /// Those of every task at the workspace's site, since a follow-up or a fork has the earlier turns' files.
    pub fn fingerprints(&self, workspace: &Workspace) -> Result<Vec<Fingerprint>> {
        let mut fingerprints: Vec<Fingerprint> = Vec::new();
        for task in self.tasks_at_site(workspace)? {
            let of_task: Option<Vec<Fingerprint>> = self.part(task.seq, Part::Fingerprints)?;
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

    pub fn review_basis(&self, seq: i64) -> Result<ReviewBasis> {
        Ok(self.part(seq, Part::ReviewBasis)?.unwrap_or_default())
    }

    pub fn check(&self, seq: i64) -> Result<Option<Check>> {
        self.part(seq, Part::Check)
    }

    /// The tasks that work or worked in it, oldest first.
    pub fn tasks_in(&self, workspace: &Workspace) -> Result<Vec<Task>> {
        self.select("WHERE workspace_id = ? ORDER BY seq", [workspace.id()])
    }

    /// Likewise for every workspace that was made from the same snapshot.
    pub fn tasks_at_site(&self, workspace: &Workspace) -> Result<Vec<Task>> {
        // `0` is the character after the slash.
        let sql = "WHERE workspace_id > ?1 || '/' AND workspace_id < ?1 || '0' ORDER BY seq";
        self.select(sql, [workspace.site.to_string_lossy()])
    }

    /// The turn whose files a fork's workspace began with, among those accepted before `seq`.
    pub fn forked_from(&self, fork: &Workspace, seq: i64) -> Result<Option<(Task, Trees)>> {
        let Some(tree) = &fork.forked_at else { return Ok(None) };
        for task in self.tasks_at_site(fork)?.into_iter().rev().filter(|task| task.seq < seq) {
            let trees = self.changes(task.seq)?.and_then(|changes| changes.trees);
            if let Some(trees) = trees.filter(|trees| trees.after == *tree) {
                return Ok(Some((task, trees)));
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
}
