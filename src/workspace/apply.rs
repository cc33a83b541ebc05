//! Carries out a landing in the user's files, and takes one back.

use std::fs::{File, Metadata};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use super::files;
use super::journal::Journal;
use super::landing::{Fit, Landing, Selection};
use super::site::{self, Site};
use super::transaction::{Addition, Transaction};
use super::tree::{self, DiffEntry, EntryMode, FileVersion};
use crate::host::signals::uninterrupted;
use crate::task::limits::NAMED_FILES;
use crate::task::{Applied, ApplyUndo, Code, Error, FilesApply, PrivateModes, Result, Trees};

/// The user's directory, held against other applies.
pub struct LockedTarget {
    journal: Journal,
    _lock: File,
}

impl LockedTarget {
    /// `state` is errand's state directory.
    pub async fn new(root: &Path, state: &Path) -> Result<Self> {
        Ok(Self { _lock: files::lock(root).await?, journal: Journal::of(root, state) })
    }

    pub fn root(&self) -> &Path {
        &self.journal.root
    }

    /// Undoes an apply that was killed midway, if there is one.
    pub fn mend(&self) -> Result<()> {
        uninterrupted(|| self.journal.undo())
    }
}

#[derive(Clone, Copy, PartialEq)]
pub enum OnConflict {
    Refuse,
    LeaveMarkers,
}

impl Landing {
    /// What carrying it out would do, unless a conflict is in the way.
    pub fn foresee(&self, target: &Path, on_conflict: OnConflict) -> Result<Applied> {
        let is_blocked = self.steps.iter().any(|step| matches!(step.fit, Fit::Blocked(_)));
        let conflicts: Vec<String> = self.conflicts().collect();
        if is_blocked || (on_conflict == OnConflict::Refuse && !conflicts.is_empty()) {
            let more = conflicts.len().saturating_sub(NAMED_FILES);
            let mut named: Vec<String> = conflicts.into_iter().take(NAMED_FILES).collect();
            named.extend((more > 0).then(|| format!("{more} more")));
            let message = format!("nothing was applied; conflicts: {}", named.join(", "));
            let markers = if is_blocked {
                ""
            } else {
                "`errand apply --merge` applies it with conflict markers for you to settle. "
            };
            let hint = format!(
                "{markers}`-- PATH…` applies only some files, and `errand apply --branch NAME` puts all on a branch."
            );
            return Err(Error::new(Code::ApplyConflict, message).hint(hint));
        }
        let merged = self.steps.iter().filter(|step| step.fit == Fit::Merged);
        Ok(Applied {
            directory: target.to_owned(),
            files_changed: self.effects().count(),
            merged: merged.take(NAMED_FILES).map(|step| files::show(step.change.path())).collect(),
            conflicts: conflicts.into_iter().take(NAMED_FILES).collect(),
            remaining: self.unselected,
            ..Applied::default()
        })
    }

    /// Whether no change is selected that is still to apply.
    pub fn is_empty(&self) -> bool {
        self.steps.is_empty()
    }

    fn effects(&self) -> impl Iterator<Item = &DiffEntry> {
        self.steps.iter().map(|step| &step.effect).filter(|effect| effect.paths().next().is_some())
    }
}

impl Site<'_> {
    /// Changes the user's files, all of them or none. git's own files there are neither read nor written.
    /// No signal that can be caught comes between the first file and the end of `record`.
    pub async fn land(
        &self,
        turn: i64,
        landing: &Landing,
        trees: &Trees,
        target: &LockedTarget,
        record: impl FnOnce(FilesApply) -> Result<()>,
    ) -> Result<()> {
        let git = self.git().await?;
        let repository = self.repository();
        let effects: Vec<&DiffEntry> = landing.effects().collect();
        let [before, after] = tree::of_both_sides(git, &effects).await?;
        tree::keep(git, &repository, &before, &after).await?;
        let mut landed = landing.after.clone();
        if landing.unselected > 0 {
            landed =
                tree::edit(git, Some(&landing.base), &landing.steps.iter().map(|step| &step.change).collect()).await?;
            tree::keep(git, &repository, &landing.base, &landed).await?;
        }
        let replaced = effects.iter().filter_map(|effect| effect.before.as_ref());
        let private = site::private_modes(target.root(), replaced.map(|version| version.path.as_path()));
        let apply = FilesApply {
            turn,
            base: landing.base.clone(),
            landed,
            is_whole: landing.unselected == 0,
            undo: Some(ApplyUndo { directory: target.root().to_owned(), before, after, private }),
        };
        files::write_json(&self.announced_apply(), &apply)?;
        self.commit(landing, &trees.private, target, || record(apply)).await?;
        files::remove(&self.announced_apply())
    }

    /// Hands `record` the turn's apply that was killed once it had changed the files, if there is one.
    pub async fn record_killed_apply(
        &self,
        turn: i64,
        target: &LockedTarget,
        record: impl FnOnce(FilesApply) -> Result<()>,
    ) -> Result<()> {
        let announced: Option<FilesApply> = files::read_json(&self.announced_apply()).ok();
        let Some(apply) = announced.filter(|apply| apply.turn == turn) else { return Ok(()) };
        if let Some(undo) = apply.undo.as_ref().filter(|undo| undo.directory == target.root()) {
            let again = self.fit(&undo.before, &undo.after, Some(target.root()), &Selection::default()).await?;
            if again.effects().next().is_none() && again.conflicts().next().is_none() {
                record(apply)?;
            }
        }
        files::remove(&self.announced_apply())
    }

    /// Holds an apply's record from before its first file until the store has it.
    fn announced_apply(&self) -> PathBuf {
        self.repository().join(format!("{}.applying.json", self.workspace.slot))
    }

    /// What would take an apply back, and keep what the user has done since.
    pub async fn reversal(&self, undo: &ApplyUndo, target: &Path) -> Result<Landing> {
        self.fit(&undo.after, &undo.before, Some(target), &Selection::default()).await
    }

    pub async fn take_back(
        &self,
        reversal: &Landing,
        undo: &ApplyUndo,
        target: &LockedTarget,
        record: impl FnOnce() -> Result<()>,
    ) -> Result<()> {
        // First, so that no kill leaves the workspace marked as spent while the project lacks its work.
        self.revive().await?;
        self.commit(reversal, &undo.private, target, record).await
    }

    /// `private` has the permissions for new files that others may not read.
    async fn commit(
        &self,
        landing: &Landing,
        private: &PrivateModes,
        target: &LockedTarget,
        record: impl FnOnce() -> Result<()>,
    ) -> Result<()> {
        let results: Vec<FileVersion> = landing.effects().filter_map(|effect| effect.after.clone()).collect();
        let scratch = files::scratch_in(&self.repository())?;
        tree::write_out(self.git().await?, scratch.path(), &results).await?;
        let mut transaction = Transaction::default();
        for DiffEntry { before, after } in landing.effects() {
            let found = before.as_ref().and_then(|before| landing.found.get(&before.path)?.as_ref());
            transaction
                .removals
                .extend(before.iter().zip(found).map(|(before, found)| (before.path.clone(), found.clone())));
            let Some(after) = after else { continue };
            let mode = match found.filter(|found| found.is_file()) {
                Some(found) => Some(permissions(found, after.mode)),
                None => private.of(&after.path),
            };
            let path: PathBuf = after.path.clone();
            transaction.additions.push(Addition { source: scratch.path().join(&path), path, mode });
        }
        uninterrupted(|| transaction.commit(&target.journal).and_then(|()| record()))
    }
}

/// The user's permissions, with the task's change to the executable bit.
fn permissions(mine: &Metadata, wanted: EntryMode) -> u32 {
    let mode = mine.mode() & 0o777;
    match (mode & 0o100 != 0, wanted == EntryMode::Executable) {
        (false, true) => mode | (mode & 0o444) >> 2,
        (true, false) => mode & !0o111,
        _ => mode,
    }
}
