//! Records what the user sees, without writing to their repository.

use std::path::{Path, PathBuf};

use super::files;
use super::git::Git;
use super::ignored::Furnishing;
use super::mirror::Mirror;
use super::site::{self, CheckedOut, Site, Snapshot, WorkspaceState};
use super::tree::{self, EntryMode};
use crate::host;
use crate::task::limits::IGNORED_PATHS;
use crate::task::{Result, Source, Trees};

impl Site<'_> {
    /// Starts the workspace, unless an earlier turn has. Returns the copy that this took, for [`Self::open`].
    pub async fn take_snapshot(&self, furnishing: &Furnishing) -> Result<Option<Mirror>> {
        if site::exists(self.workspace) {
            return Ok(None);
        }
        self.reserve()?;
        let _lock = self.take_over().await?;
        let excluded = self.excluded(&furnishing.hidden);
        let mirror = self.mirror(&excluded, Some(furnishing)).await?;
        let snapshot = self.publish(&mirror, excluded).await?;
        let trees = Trees::unchanged(&snapshot.tree);
        if self.workspace.is_in_place() {
            self.hand_back(mirror)?;
            return self.save_state(&WorkspaceState::at(trees)).map(|()| None);
        }
        self.make_agents_repository(&mirror, &snapshot, None).await?;
        self.save_state(&WorkspaceState::at(trees))?;
        Ok(Some(mirror))
    }

    /// Starts a fork's workspace where a turn left off. Its changes count from the same snapshot.
    pub fn fork(&self, turn: Option<Trees>) -> Result<()> {
        self.reserve()?;
        let before = self.snapshot()?.tree;
        let after = self.workspace.forked_at.clone().unwrap_or(before.clone());
        let trees = Trees { before, after, set_aside: Vec::new(), ..turn.unwrap_or_default() };
        self.save_state(&WorkspaceState::at(trees))
    }

    /// The hidden paths that lie in the project, from its root. errand's own workspaces may be among them.
    fn excluded(&self, hidden: &[PathBuf]) -> Vec<PathBuf> {
        let Some(origin) = &self.workspace.origin else { return Vec::new() };
        let hidden = hidden.iter().filter_map(|path| host::resolve(path));
        let hidden = hidden.chain(self.workspace.site.parent().map(Path::to_owned));
        let mut excluded: Vec<PathBuf> =
            hidden.filter_map(|path| Some(path.strip_prefix(origin).ok()?.to_str()?.into())).collect();
        excluded.sort();
        excluded.dedup();
        excluded
    }

    /// The site's snapshot. The first of its tasks to come here makes it.
    async fn publish(&self, mirror: &Mirror, excluded: Vec<PathBuf>) -> Result<Snapshot> {
        let _lock = files::lock(&self.workspace.site).await?;
        if self.snapshot_file().exists() {
            return self.snapshot();
        }
        let mut snapshot = Snapshot {
            tree: mirror.tree.clone(),
            head: None,
            checked_out: None,
            excluded,
            ignored: Vec::new(),
            left_out: mirror.left_out.iter().take(IGNORED_PATHS).map(|path| files::show(path)).collect(),
        };
        match (&mirror.project.user, &self.workspace.source) {
            (Some(user), Source::Commit(commit)) => {
                snapshot.tree = self.record_commit(&user.git, commit, &snapshot.excluded).await?;
                snapshot.head = Some(commit.clone());
                snapshot.left_out.clear();
            }
            (Some(user), _) => {
                snapshot.head = user.head.clone();
                snapshot.checked_out = Some(CheckedOut { branch: user.branch.clone() });
            }
            (None, _) => {}
        }
        if self.workspace.is_in_place() {
            let unrecorded = mirror.ignored.all.iter().chain(&mirror.left_out);
            snapshot.ignored = unrecorded.filter(|path| path.to_str().is_some()).cloned().collect();
        }
        files::write_json(&self.snapshot_file(), &snapshot)?;
        Ok(snapshot)
    }

    /// The tree of a commit as a checkout would write it.
    async fn record_commit(&self, user: &Git, commit: &str, excluded: &[PathBuf]) -> Result<String> {
        let origin = self.workspace.origin.as_deref().expect("a commit is of a repository");
        let staging = files::scratch_in(&self.workspace.folder())?;
        let mut paths = self.export(user, origin, commit, staging.path()).await?;
        paths.retain(|path| !excluded.iter().any(|excluded| path.starts_with(excluded)));
        let git = self.git().await?;
        tree::of(git, tree::store(git, staging.path(), &paths).await?).await
    }

    /// Writes out a commit, line endings included, with the submodules that are at hand. Returns its files.
    async fn export(&self, git: &Git, origin: &Path, commit: &str, target: &Path) -> Result<Vec<PathBuf>> {
        let scratch = files::scratch()?;
        let mut checkout = git.in_work_tree(target);
        checkout.set_variable("GIT_INDEX_FILE", scratch.path().join("index"));
        checkout.text(&["read-tree", "--reset", "-u", commit]).await?;
        let mut files = Vec::new();
        for entry in tree::list(git, commit).await? {
            let origin = origin.join(&entry.path);
            if entry.mode != EntryMode::Submodule {
                // A sparse checkout leaves some out.
                files.extend(target.join(&entry.path).symlink_metadata().is_ok().then_some(entry.path));
            } else if host::is_work_tree(&origin) {
                let submodule = self.program.open(&origin).await?;
                if submodule.commit(&entry.id).await?.is_some() {
                    let place = target.join(&entry.path);
                    let inside = Box::pin(self.export(&submodule, &origin, &entry.id, &place)).await?;
                    files.extend(inside.iter().map(|file| entry.path.join(file)));
                }
            }
        }
        Ok(files)
    }
}
