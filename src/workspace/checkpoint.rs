//! A copy's files as they were before a check, so that nothing the check writes is among the agent's changes.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::collect::CopyScan;
use super::files;
use super::git::nul_separated;
use super::site::{self, Site};
use super::tree::{self, DiffEntry, FileVersion, Renames, TreeEdits};
use crate::task::{PrivateModes, Result};

/// In the workspace's folder for as long as the copy may hold what a check wrote, since the supervisor may die.
const SAVED: &str = ".errand-checkpoint.json";

#[derive(Serialize, Deserialize)]
pub struct Checkpoint {
    tree: String,
    leftovers: Vec<OsString>,
    /// Of the files that the agent changed. A tree cannot hold them.
    private: PrivateModes,
}

/// What takes a copy back to a checkpoint, in forms that `xargs -0` and `tar` read.
pub struct WayBack {
    pub removed_files: Vec<u8>,
    /// Those that may be empty afterwards.
    pub their_folders: Vec<u8>,
    pub archive: Vec<u8>,
    /// A mode and a file in turn.
    pub private_modes: Vec<u8>,
}

/// Nothing may be running in the copy during any of these.
impl Site<'_> {
    /// `None` for the user's own files, in which nothing is undone.
    pub async fn checkpoint(&self) -> Result<Option<Checkpoint>> {
        let Some(scan) = self.scan_lent().await? else { return Ok(None) };
        let changed = tree::compare(self.git().await?, &self.snapshot()?.tree, &scan.tree, Renames::Split).await?;
        let private = site::private_modes(&self.workspace.root(), changed.iter().map(DiffEntry::path));
        let leftovers = scan.leftovers.into_iter().map(OsString::from).collect();
        let checkpoint = Checkpoint { tree: scan.tree, leftovers, private };
        files::write_json(&self.saved_checkpoint(), &checkpoint)?;
        Ok(Some(checkpoint))
    }

    pub async fn is_back_at(&self, checkpoint: &Checkpoint) -> Result<bool> {
        Ok(self.scan_lent().await?.is_none_or(|now| now.tree == checkpoint.tree))
    }

    /// Before the agent goes on, whose next edits must not be rolled back.
    pub fn forget_checkpoint(&self) -> Result<()> {
        files::remove(&self.saved_checkpoint())
    }

    fn saved_checkpoint(&self) -> PathBuf {
        self.workspace.folder().join(SAVED)
    }

    async fn scan_lent(&self) -> Result<Option<CopyScan>> {
        let Some(loan) = self.loan()? else { return Ok(None) };
        self.scan(&loan).await.map(Some)
    }

    /// For a copy that a sandbox still has mounted, and that can therefore be changed only from inside that.
    /// Ignored files stay, since the next check builds on them.
    pub async fn way_back_to(&self, Checkpoint { tree: then, private, .. }: &Checkpoint) -> Result<WayBack> {
        let git = &mut self.git().await?.clone();
        git.set("tar.umask", "022");
        let now = self.scan_lent().await?.map_or(then.clone(), |now| now.tree);
        let entries = tree::compare(git, &now, then, Renames::Split).await?;
        let TreeEdits { mut removed, written } = entries.iter().collect();
        // The archive replaces the others.
        removed.retain(|path| !written.iter().any(|version| version.path == *path));
        let folders: BTreeSet<PathBuf> = removed.iter().filter_map(|path| path.parent()).map(PathBuf::from).collect();
        let folders: Vec<PathBuf> = folders.into_iter().rev().filter(|folder| folder.file_name().is_some()).collect();
        let with_mode = |file: &FileVersion| Some([format!("{:o}", private.of(&file.path)?).into(), file.path.clone()]);
        let private_modes = nul_separated(&written.iter().filter_map(with_mode).flatten().collect::<Vec<_>>());
        let archive = match written.is_empty() {
            true => Vec::new(),
            false => git.bytes(&["archive", "--format=tar", &tree::of(git, written).await?], &[]).await?,
        };
        Ok(WayBack {
            removed_files: nul_separated(&removed),
            their_folders: nul_separated(&folders),
            archive,
            private_modes,
        })
    }

    /// Undoes the last check, if that is still to do. For a copy that no sandbox shows any more.
    pub(super) async fn roll_back(&self) -> Result<()> {
        if !self.saved_checkpoint().exists() {
            return Ok(());
        }
        let then: Checkpoint = files::read_json(&self.saved_checkpoint())?;
        if let Some(now) = self.scan_lent().await? {
            let root = self.workspace.root();
            let was_there = |path: &&PathBuf| {
                then.leftovers.iter().map(Path::new).any(|old| path.starts_with(old) || old.starts_with(path))
            };
            for path in now.leftovers.iter().filter(|path| !was_there(path)) {
                files::remove(&root.join(path))?;
            }
            let written = tree::switch(self.git().await?, &root, &now.tree, &then.tree).await?;
            site::restore_modes(&root, &written, &then.private)?;
        }
        self.forget_checkpoint()
    }
}
