//! Takes over a workspace of errand 0.1.0, which was a whole copy for good, with a git index in place of a manifest.

use std::fs;
use std::path::PathBuf;

use serde::Deserialize;

use super::copy::Loan;
use super::files::{self, At};
use super::mirror::{CopiedFile, CopyManifest, FileRole};
use super::site::{Site, WorkspaceState};
use super::tree;
use crate::task::{Result, Trees, Workspace};

/// The subject of the commit that held the user's uncommitted files.
const UNCOMMITTED: &str = "Uncommitted files at the start of the task";

#[derive(Deserialize)]
pub(super) struct ReleasedSnapshot {
    commit: String,
    /// Folders of links to the user's packages.
    dependencies: Vec<PathBuf>,
}

pub(super) fn released_index(workspace: &Workspace) -> PathBuf {
    workspace.site.join("git").join(format!("{}.index", workspace.slot))
}

impl Site<'_> {
    /// Makes it a workspace whose copy is lent. The caller holds its lock.
    pub(super) async fn upgrade(&self) -> Result<()> {
        let Some(released) = self.upgrade_snapshot().await? else { return Ok(()) };
        let index = released_index(self.workspace);
        if !index.exists() {
            return Ok(());
        }
        let root = self.workspace.root();
        let git = self.git().await?;
        files::remove(&index.with_added_extension("lock"))?;
        let after = git.over(&self.workspace.folder(), &index).text(&["write-tree"]).await?;
        if !self.workspace.is_in_place() {
            let unverified = || CopiedFile::new(None, None, FileRole::Recorded);
            let listed = tree::list(git, &after).await?.into_iter();
            let files = listed.map(|version| (version.path.into(), unverified())).collect();
            CopyManifest { tree: Some(after.clone()), files }.write(&self.copy_folder())?;
            // At the project's own path, such a link would lead to itself.
            released.dependencies.iter().try_for_each(|folder| files::remove_with_empty_folders(&root, folder))?;
            files::move_over(&root.join(".git"), &self.workspace.folder().join(".errand-released-repository"))?;
            self.save_loan(&Loan::default())?;
        }
        self.save_state(&WorkspaceState::at(Trees { after, ..Trees::unchanged(&self.snapshot()?.tree) }))?;
        fs::remove_file(&index).at(&index)
    }

    /// `None` if the site is a newer one. The released fields stay, for its other workspaces.
    pub(super) async fn upgrade_snapshot(&self) -> Result<Option<ReleasedSnapshot>> {
        let Ok(released) = files::read_json::<ReleasedSnapshot>(&self.snapshot_file()) else { return Ok(None) };
        let _lock = files::lock(&self.workspace.site).await?;
        let mut fields: serde_json::Map<String, serde_json::Value> = files::read_json(&self.snapshot_file())?;
        if fields.contains_key("head") {
            return Ok(Some(released));
        }
        let mut snapshot = self.snapshot()?;
        snapshot.excluded.retain(|path| !released.dependencies.contains(path));
        if self.workspace.is_repository {
            snapshot.head = Some(released.commit.clone());
            let show = ["show", "--no-patch", "--format=%s%n%P", &released.commit];
            let about = self.git().await?.lines(&show, &[]).await.unwrap_or_default();
            if about.first().is_some_and(|subject| subject == UNCOMMITTED) {
                snapshot.head = about.get(1).filter(|parent| !parent.is_empty()).cloned();
            }
        }
        fields.extend(serde_json::json!(snapshot).as_object().cloned().unwrap_or_default());
        files::write_json(&self.snapshot_file(), &fields)?;
        Ok(Some(released))
    }
}
