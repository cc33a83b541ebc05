//! Says on disk whose a workspace is, so that `gc` finds it again once its database is lost.
//! Several state directories may keep their workspaces in one folder.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::site::{self, REPOSITORY, Site};
use super::{files, pool, spare_copy};
use crate::task::{Result, Workspace};

#[derive(Serialize, Deserialize)]
pub struct WorkspaceLabel {
    pub workspace: Workspace,
    /// The state directory whose store has its tasks.
    pub state: PathBuf,
    /// Whose secrets its diff is searched for.
    pub provider: String,
}

pub struct WorkspaceOnDisk {
    /// It is also the workspace's id.
    pub folder: PathBuf,
    /// errand 0.1.0 wrote none.
    pub label: Option<WorkspaceLabel>,
}

impl Site<'_> {
    pub fn put_label(&self, state: &Path, provider: &str) -> Result<()> {
        self.reserve()?;
        let label =
            WorkspaceLabel { workspace: self.workspace.clone(), state: state.to_owned(), provider: provider.into() };
        files::write_json(&label_file(&self.workspace.site, &self.workspace.slot), &label)
    }
}

impl WorkspaceLabel {
    /// False if the project has all that the workspace held.
    pub fn may_hold_work(&self) -> bool {
        !self.workspace.is_in_place() && site::exists(&self.workspace) && !site::is_spent(&self.workspace)
    }
}

pub fn all_on_disk(workspaces: &Path) -> Vec<WorkspaceOnDisk> {
    let Ok(workspaces) = workspaces.canonicalize() else { return Vec::new() };
    let mut all = Vec::new();
    for site in pool::sites(&workspaces).filter(|site| !spare_copy::is_spares(site)) {
        for folder in site::workspace_folders(&site) {
            let slot = folder.file_name().unwrap_or_default().to_string_lossy();
            let label: Option<WorkspaceLabel> = files::read_json(&label_file(&site, &slot)).ok();
            // A workspace that was copied or moved here still names its old place.
            all.push(WorkspaceOnDisk { label: label.filter(|label| label.workspace.folder() == folder), folder });
        }
    }
    all
}

fn label_file(site: &Path, slot: &str) -> PathBuf {
    site.join(REPOSITORY).join(format!("{slot}.label.json"))
}
