//! A file that a task moved to an ignored path would look deleted, and `apply` would remove its only copy.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use super::site::{Site, Snapshot};
use super::tree::{self, DiffEntry, FileVersion, Renames};
use super::{files, names};
use crate::task::Result;

impl Site<'_> {
    /// The new ignored files that have the contents or the name of a deleted one. They belong to the changes.
    pub(super) async fn moved_into_ignored(
        &self,
        entries: &[DiffEntry],
        ignored: &[PathBuf],
        snapshot: &Snapshot,
    ) -> Result<Vec<FileVersion>> {
        let deleted: Vec<&FileVersion> =
            entries.iter().filter(|entry| entry.after.is_none()).filter_map(|entry| entry.before.as_ref()).collect();
        if deleted.is_empty() || ignored.is_empty() {
            return Ok(Vec::new());
        }
        let git = self.git().await?;
        let root = self.workspace.root();
        let ids: String = deleted.iter().map(|version| format!("{}\n", version.id)).collect();
        let sizes = git.lines(&["cat-file", "--batch-check=%(objectsize)"], ids.as_bytes()).await?;
        let sizes: HashSet<u64> = sizes.iter().filter_map(|size| size.parse().ok()).filter(|size| *size > 0).collect();
        let old_names: HashSet<_> = deleted.iter().filter_map(|version| version.path.file_name()).collect();
        let has_old_name = |path: &Path| path.file_name().is_some_and(|name| old_names.contains(name));
        let is_users = |path: &Path| self.workspace.copied_from().is_some_and(|origin| origin.join(path).exists());
        let is_excluded = |path: &Path| snapshot.excluded.iter().any(|excluded| path.starts_with(excluded));
        let may_be_moved = |path: &PathBuf| {
            let has_old_size = root.join(path).symlink_metadata().is_ok_and(|found| sizes.contains(&found.len()));
            (has_old_size || has_old_name(path)) && !is_users(path) && !is_excluded(path)
        };
        let candidates: Vec<PathBuf> =
            ignored.iter().flat_map(|path| files::files_at(&root, path)).filter(may_be_moved).collect();
        if candidates.is_empty() {
            return Ok(Vec::new());
        }

        let uncommitted = self.uncommitted_objects(snapshot).await?;
        let is_moved = |found: &FileVersion| {
            let has_old_contents = deleted.iter().any(|old| old.id == found.id);
            // A build copies files too, so its output counts only for what git's history lacks.
            if names::is_build_output(&found.path) {
                has_old_contents && uncommitted.as_ref().is_none_or(|objects| objects.contains(&found.id))
            } else {
                has_old_contents || has_old_name(&found.path)
            }
        };
        let found = tree::hash(git, &root, &candidates).await?;
        let moved: Vec<PathBuf> = found.into_iter().filter(is_moved).map(|version| version.path).collect();
        tree::store(git, &root, &moved).await
    }

    /// The contents of the files that the user had not committed. `None` if they had no commit.
    async fn uncommitted_objects(&self, snapshot: &Snapshot) -> Result<Option<HashSet<String>>> {
        let Some(head) = snapshot.head.as_ref().filter(|_| snapshot.own_history.is_none()) else { return Ok(None) };
        let entries = tree::compare(self.git().await?, head, &snapshot.tree, Renames::Split).await?;
        Ok(Some(entries.into_iter().filter_map(|entry| entry.after).map(|version| version.id).collect()))
    }
}
