//! The ignored files that belong to a task's changes all the same.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use super::site::{Site, Snapshot};
use super::tree::{self, DiffEntry, FileVersion, Renames};
use super::{files, names};
use crate::task::Result;

impl Site<'_> {
    /// The new ones that the agent has committed.
    pub(super) async fn committed_though_ignored(
        &self,
        tip: Option<&str>,
        ignored: &[PathBuf],
        snapshot: &Snapshot,
    ) -> Result<Vec<FileVersion>> {
        let Some((head, tip)) = snapshot.head.as_deref().zip(tip) else { return Ok(Vec::new()) };
        let git = self.git().await?;
        let root = self.workspace.root();
        let ignored: HashSet<&Path> = ignored.iter().map(PathBuf::as_path).collect();
        let mut below = files::Below::new(&root);
        let mut paths = Vec::new();
        for added in tree::compare(git, head, tip, Renames::Split).await?.into_iter().filter_map(|entry| entry.after) {
            let is_ignored = added.path.ancestors().any(|step| ignored.contains(step));
            if is_ignored && self.is_new(&added.path, snapshot) && below.file(&added.path)?.is_some() {
                paths.push(added.path);
            }
        }
        tree::store(git, &root, &paths).await
    }

    fn is_new(&self, path: &Path, snapshot: &Snapshot) -> bool {
        let is_users = self.workspace.copied_from().is_some_and(|origin| origin.join(path).exists());
        !is_users && !snapshot.excluded.iter().any(|excluded| path.starts_with(excluded))
    }

    /// The new ones with the contents or the name of a deleted file, whose only copy `apply` would otherwise remove.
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
        let may_be_moved = |path: &PathBuf| {
            let has_old_size = root.join(path).symlink_metadata().is_ok_and(|found| sizes.contains(&found.len()));
            (has_old_size || has_old_name(path)) && self.is_new(path, snapshot)
        };
        let candidates: Vec<PathBuf> =
            ignored.iter().flat_map(|path| files::files_at(&root, path)).filter(may_be_moved).collect();
        if candidates.is_empty() {
            return Ok(Vec::new());
        }

        let uncommitted = self.uncommitted_objects(snapshot).await?;
        let is_moved = |found: &FileVersion| {
            // A build copies files too, so its output counts only for what git's history lacks.
            let is_precious = |old: &FileVersion| uncommitted.as_ref().is_none_or(|objects| objects.contains(&old.id));
            let is_output = names::is_build_output(&found.path);
            let is_alike = |old: &FileVersion| old.id == found.id || old.path.file_name() == found.path.file_name();
            deleted.iter().any(|old| is_alike(old) && (!is_output || is_precious(old)))
        };
        let found = tree::hash(git, &root, &candidates).await?;
        let moved: Vec<PathBuf> = found.into_iter().filter(is_moved).map(|version| version.path).collect();
        tree::store(git, &root, &moved).await
    }

    /// The contents of the files that the user had not committed. `None` if they had no commit.
    async fn uncommitted_objects(&self, snapshot: &Snapshot) -> Result<Option<HashSet<String>>> {
        let Some(head) = &snapshot.head else { return Ok(None) };
        let entries = tree::compare(self.git().await?, head, &snapshot.tree, Renames::Split).await?;
        Ok(Some(entries.into_iter().filter_map(|entry| entry.after).map(|version| version.id).collect()))
    }
}
