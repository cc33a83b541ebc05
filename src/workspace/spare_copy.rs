//! The copy of the project in which a spare's agent starts.
//!
//! A mount follows its folder wherever that is moved. So the task's workspace takes this very folder, and brings it up
//! to date like any copy from the pool, while the agent goes on seeing it at the project's path.

use std::fs::{self, File};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::copy::{CopyExtras, LOAN};
use super::files::At;
use super::git::GitProgram;
use super::ignored::Furnishing;
use super::mirror::FILES;
use super::pool::Pool;
use super::site::Site;
use crate::task::{Result, Source, Workspace};

const SITE_PREFIX: &str = "spare-";

/// What a copy is made from, whichever workspace it is for.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct CopyRecipe {
    pub workspaces: PathBuf,
    pub origin: PathBuf,
    pub is_repository: bool,
    /// The task's directory, as the user has it.
    pub directory: Option<PathBuf>,
    pub git: GitProgram,
    pub furnishing: Furnishing,
}

pub struct SpareCopy {
    /// No task ever runs in it.
    pub workspace: Workspace,
    pub extras: CopyExtras,
    recipe: CopyRecipe,
    /// Where the agent stands. While it is open, no other folder can get its number.
    directory: File,
}

impl SpareCopy {
    pub async fn make(recipe: CopyRecipe, supervisor: &str) -> Result<Self> {
        let workspace = Workspace {
            site: site_of_spare(&recipe.workspaces, supervisor),
            slot: "1".into(),
            origin: Some(recipe.origin.clone()),
            is_repository: recipe.is_repository,
            source: Source::Current,
            forked_at: None,
        };
        let site = Site::new(&workspace, &recipe.git);
        let mirror = site.take_snapshot(&recipe.furnishing).await?;
        let extras = site.open(mirror, &recipe.furnishing, recipe.directory.as_deref()).await?;
        let directory = workspace.counterpart(recipe.directory.as_deref());
        let directory = File::open(&directory).at(&directory)?;
        Ok(Self { workspace, extras, recipe, directory })
    }

    /// Whether the agent stands in that workspace now. An update may have replaced the task's directory.
    pub fn has_become(&self, workspace: &Workspace) -> bool {
        let identity = |folder: std::io::Result<fs::Metadata>| folder.ok().map(|folder| (folder.dev(), folder.ino()));
        let directory = workspace.counterpart(self.recipe.directory.as_deref());
        identity(directory.symlink_metadata()).is_some_and(|now| Some(now) == identity(self.directory.metadata()))
    }

    /// Gives the copy back to its pool, unless a task has taken it. The agent must have stopped.
    pub async fn put_away(self) -> Result<()> {
        self.site().put_away(None).await
    }

    pub(super) fn is_from(&self, pool: &Pool) -> bool {
        self.site().loan().ok().flatten().is_some_and(|loan| loan.pool.as_ref() == Some(&pool.folder))
    }

    /// Leaves at `place` what [`Pool::lend`] would.
    pub(super) fn move_to(&self, place: &Path) -> Result<()> {
        let folder = self.site().copy_folder();
        fs::remove_file(folder.join(LOAN)).at(&folder)?;
        fs::rename(self.workspace.root(), folder.join(FILES)).at(&folder)?;
        fs::rename(&folder, place).at(place)
    }

    fn site(&self) -> Site<'_> {
        Site::new(&self.workspace, &self.recipe.git)
    }
}

/// Its supervisor's guard removes it.
pub fn site_of_spare(workspaces: &Path, supervisor: &str) -> PathBuf {
    workspaces.join(format!("{SITE_PREFIX}{supervisor}"))
}

pub(super) fn is_spares(site: &Path) -> bool {
    site.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(SITE_PREFIX.as_bytes()))
}
