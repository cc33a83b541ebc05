//! Turns a snapshot into the files that an agent works on.

use std::fs;
use std::path::Path;

use super::files::{self, At, unless_missing};
use super::index::Index;
use super::site::{Site, Snapshot};
use super::{dependencies, python};
use crate::host;
use crate::task::{Error, Result};

impl Site<'_> {
    /// Fills the workspace from the snapshot. One that exists stays as it is, for another turn.
    pub async fn check_out(&self, directory: &Path) -> Result<()> {
        let snapshot = self.snapshot()?;
        match self.exists() {
            true => {}
            false if self.workspace.is_in_place() => {
                files::copy_index(&self.repository().join("index"), &self.index_file())?;
            }
            false => self.fill(&snapshot, &snapshot.tree).await?,
        }
        // The task's directory may be empty, or be something else at an older commit.
        if host::resolve(directory).as_deref() != Some(directory) {
            let message = format!("{} is behind a symlink in the workspace", directory.display());
            return Err(Error::invalid(message, "Name the repository's root as the directory."));
        }
        fs::create_dir_all(directory).at(directory)
    }

    /// Fills a fork's workspace with the files as a turn left them. Its changes count from the same snapshot.
    pub async fn fork(&self) -> Result<()> {
        let snapshot = self.snapshot()?;
        self.fill(&snapshot, self.workspace.forked_at.as_ref().unwrap_or(&snapshot.tree)).await
    }

    async fn fill(&self, snapshot: &Snapshot, tree: &str) -> Result<()> {
        let root = self.workspace.root();
        let draft = self.index_file().with_extension("draft");
        self.reserve()?;
        fs::create_dir(&root).at(&root)?;
        Index::new(&self.git().await?, &root, &draft).check_out(tree).await?;
        if let Some(origin) = &self.workspace.origin {
            dependencies::link(&snapshot.dependencies, origin, &root)?;
            dependencies::copy_lock_files(&snapshot.lock_files, origin, &root)?;
        }
        python::prepare(self.workspace)?;
        self.give_repository(snapshot, &root.join(".git"), &draft).await?;
        fs::rename(&draft, self.index_file()).at(&draft)
    }

    /// The agent's own repository: the user's history to read, and nothing of their config or hooks.
    async fn give_repository(&self, snapshot: &Snapshot, theirs: &Path, index: &Path) -> Result<()> {
        let ours = self.repository();
        self.init(theirs, &snapshot.object_format, &[ours.join("objects")]).await?;
        let read = |name: &str| unless_missing(fs::read(ours.join(name))).at(&ours);
        for name in ["packed-refs", "shallow"] {
            read(name)?.map_or(Ok(()), |contents| files::write(&theirs.join(name), contents))?;
        }
        let rules = dependencies::ignore_rules(&snapshot.dependencies).into_bytes();
        files::write(&theirs.join("info/exclude"), [read("info/exclude")?.unwrap_or_default(), rules].concat())?;
        files::write(&theirs.join("HEAD"), format!("{}\n", snapshot.commit))?;
        files::copy_index(index, &theirs.join("index"))
    }
}
