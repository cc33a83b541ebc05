//! Lends a whole copy of the project to a turn, and afterwards keeps only what the turn made of it.
//!
//! ```text
//! resting   <name>/ has the changed and the new ignored files, and .errand-repository/ is the agent's `.git`
//! lent      <name>/ is the whole copy, and .errand-copy/ has its manifest and the loan
//! between   .errand-copy/files/ is the copy. With the loan it holds the turn's files, and can become lent again
//! ```

use std::ffi::OsString;
use std::fs::{self, File};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::collect::{Collection, CopyScan};
use super::files::{self, At, Below};
use super::ignored::{Furnishing, IgnoredFiles};
use super::mirror::{self, FILES, Mirror};
use super::pool::Pool;
use super::site::{self, Site};
use super::tree::{self, Renames};
use super::{names, python};
use crate::host;
use crate::task::{Changes, Error, Result};

pub(super) const COPY: &str = ".errand-copy";
pub(super) const LOAN: &str = "loan.json";

/// What a lent copy holds beyond its manifest.
#[derive(Default, Serialize, Deserialize)]
pub(super) struct Loan {
    /// `None` if the copy is of no use to another task.
    pub pool: Option<PathBuf>,
    /// The workspace's files that are not the user's present ones.
    pub written: Vec<OsString>,
    /// The user's ignored paths.
    pub ignored: Vec<OsString>,
    /// Those that are large or made by a build. They stay out of the changes, whatever happens to the ignore rules.
    pub set_apart: Vec<OsString>,
}

impl Loan {
    pub fn pool(&self) -> Option<Pool> {
        self.pool.clone().map(|folder| Pool { folder })
    }
}

/// What the sandbox must add to a copy.
#[derive(Clone)]
pub struct CopyExtras {
    /// The user's large ignored paths, from the root.
    pub borrowed: Vec<PathBuf>,
    /// Folders outside the project, to which its ignored links lead.
    pub linked: Vec<PathBuf>,
    /// What commands must not read of the user's checkout.
    pub closed: Vec<PathBuf>,
    /// The link by which the agent's repository finds the objects of its history, and where it leads.
    pub history_link: PathBuf,
    pub history: Option<PathBuf>,
}

impl Site<'_> {
    pub(super) fn copy_folder(&self) -> PathBuf {
        self.workspace.folder().join(COPY)
    }

    pub(super) fn loan(&self) -> Result<Option<Loan>> {
        let file = self.copy_folder().join(LOAN);
        file.exists().then(|| files::read_json(&file)).transpose()
    }

    pub(super) fn save_loan(&self, loan: &Loan) -> Result<()> {
        files::write_json(&self.copy_folder().join(LOAN), loan)
    }

    /// Locks the workspace, and leaves it either resting or lent, wherever an earlier process was stopped.
    pub(super) async fn take_over(&self) -> Result<File> {
        let lock = files::lock(&self.workspace.folder()).await?;
        self.upgrade().await?;
        match self.loan()? {
            Some(_) if self.copy_folder().join(FILES).exists() => self.move_in()?,
            Some(_) => {}
            None => files::remove_folder(&self.copy_folder())?,
        }
        Ok(lock)
    }

    /// For a task that has to wait, and so holds no copy meanwhile.
    pub fn hand_back(&self, mirror: Mirror) -> Result<()> {
        mirror.pool.take_back(&self.copy_folder())
    }

    /// Gives a turn the whole project, as the workspace's last turn left it. `directory` is the user's.
    pub async fn open(
        &self,
        mirror: Option<Mirror>,
        furnishing: &Furnishing,
        directory: Option<&Path>,
    ) -> Result<CopyExtras> {
        let mirror = match mirror {
            Some(mirror) => mirror,
            None => {
                // A turn whose supervisor died still has its copy.
                self.put_away(Some(self.collect().await?)).await?;
                let _lock = self.take_over().await?;
                self.mirror(&self.snapshot()?.excluded, Some(furnishing)).await?
            }
        };
        let _lock = files::lock(&self.workspace.folder()).await?;
        let mut state = self.state()?;
        state.is_spent = false;
        self.save_state(&state)?;
        let trees = state.trees();
        if !self.has_agents_repository() {
            self.make_agents_repository(&mirror, &self.snapshot()?, Some(trees)).await?;
        }
        let copy = self.copy_folder().join(FILES);
        let written = tree::switch(self.git().await?, &copy, &mirror.tree, &trees.after).await.map_err(|error| {
            error
                .hint("git may have pruned the commit that this began from. Apply or discard it, and start a new task.")
        })?;
        site::restore_modes(&copy, &written, &trees.private)?;
        let mut below = Below::new(&copy);
        for folder in mirror.empty_folders.iter().chain(&mirror.ignored.folders) {
            if !below.is_folder(folder)? {
                // It fails where the workspace has a file of that name.
                let _ = super::journal::make_way(&copy, &folder.join("file"));
            }
        }
        let names = |paths: &[PathBuf]| paths.iter().map(OsString::from).collect();
        let pool = Some(mirror.pool.folder.clone());
        let IgnoredFiles { all, borrowed, .. } = &mirror.ignored;
        let set_apart =
            all.iter().filter(|path| names::is_build_output(path)).chain(borrowed).map(OsString::from).collect();
        self.save_loan(&Loan { pool, written: names(&written), ignored: names(all), set_apart })?;
        self.move_in()?;
        let root = self.workspace.root();
        let mut below = Below::new(&root);
        for path in &written {
            if below.metadata(path)?.is_some() {
                mirror::touch(&root.join(path)).at(path)?;
            }
        }
        let_through(&root, borrowed);
        python::prepare(self.workspace, furnishing.placement)?;
        let closed =
            python::checkouts_modules(self.workspace, furnishing.placement, self.git().await?, &mirror).await?;
        make_directory(&self.workspace.counterpart(directory))?;
        let history_link = mirror.pool.history_link();
        let history = history_link.canonicalize().ok();
        Ok(CopyExtras {
            borrowed: mirror.ignored.borrowed,
            linked: mirror.ignored.linked,
            closed,
            history_link,
            history,
        })
    }

    /// Lays the workspace's own files over the copy, and puts that in their place. It can be repeated.
    fn move_in(&self) -> Result<()> {
        let copy = self.copy_folder().join(FILES);
        let root = self.workspace.root();
        files::move_over(&root, &copy)?;
        files::move_over(&self.agents_repository(), &copy.join(".git"))?;
        fs::rename(&copy, &root).at(&root)
    }

    /// Gives the copy back once nothing runs in it. Without a `collection`, what has been done since the last
    /// one to files that git does not ignore is undone.
    pub async fn put_away(&self, collection: Option<Collection>) -> Result<()> {
        if !site::exists(self.workspace) {
            return Ok(());
        }
        let _lock = self.take_over().await?;
        let Some(loan) = self.loan()? else { return Ok(()) };
        let mut state = self.state()?;
        let CopyScan { tree, leftovers, .. } = match collection.and_then(|collection| collection.scan) {
            Some(scan) => scan,
            None => self.scan(&loan).await?,
        };
        let git = self.git().await?;
        let root = self.workspace.root();
        let trees = state.trees();
        tree::switch(git, &root, &tree, &trees.after).await?;
        let changed = tree::compare(git, &trees.before, &trees.after, Renames::Split).await?;
        let changed = changed.into_iter().filter_map(|entry| entry.after).map(|version| version.path);
        state.build_output = leftovers.iter().filter(|path| names::is_build_output(path)).map(OsString::from).collect();
        self.save_state(&state)?;
        self.disarm_agents_repository(&loan)?;

        let copy = self.copy_folder().join(FILES);
        fs::rename(&root, &copy).at(&root)?;
        fs::create_dir(&root).at(&root)?;
        files::move_over(&copy.join(".git"), &self.agents_repository())?;
        for path in changed.chain(leftovers) {
            if Below::new(&copy).metadata(&path)?.is_some() {
                super::journal::make_way(&root, &path)?;
                files::move_over(&copy.join(&path), &root.join(&path))?;
            }
        }
        files::remove_folder(&self.workspace.layer_scratch())?;
        fs::remove_file(self.copy_folder().join(LOAN)).at(&root)?;
        match loan.pool() {
            Some(pool) => pool.take_back(&self.copy_folder()),
            None => files::remove_folder(&self.copy_folder()),
        }
    }

    /// Frees the disk of a workspace whose changes are in the user's files now, or which has none.
    /// Its trees stay, for a fork or an undo.
    pub async fn spend(&self, changes: &Changes) -> Result<()> {
        self.clear(changes, true).await
    }

    /// Likewise once they are on a branch. A follow-up goes on from them.
    pub async fn shrink(&self, changes: &Changes) -> Result<()> {
        self.clear(changes, false).await
    }

    async fn clear(&self, changes: &Changes, is_in_project: bool) -> Result<()> {
        let _lock = files::lock(&self.workspace.folder()).await?;
        // A later turn may have begun, or have more in it.
        let Ok(mut state) = self.state() else { return Ok(()) };
        let last = state.trees();
        let is_same_turn =
            changes.trees.as_ref().is_some_and(|trees| trees.after == last.after && trees.tip == last.tip);
        if self.copy_folder().exists() || !is_same_turn {
            return Ok(());
        }
        let root = self.workspace.root();
        if names::has_own_ignored_files(&state.changes) || (is_in_project && !state.changes.set_aside.is_empty()) {
            let remove = |path: &OsString| files::remove_with_empty_folders(&root, path.as_ref());
            return state.build_output.iter().try_for_each(remove);
        }
        state.is_spent = is_in_project;
        self.save_state(&state)?;
        for entry in host::entries(&self.workspace.folder()) {
            files::remove(&entry)?;
        }
        Ok(())
    }

    /// After an undo the project lacks the changes again.
    pub(super) async fn revive(&self) -> Result<()> {
        let _lock = files::lock(&self.workspace.folder()).await?;
        let Ok(mut state) = self.state() else { return Ok(()) };
        state.is_spent = false;
        self.save_state(&state)
    }

    /// Whether the last turn left ignored files, such as installed packages, that the next one may want.
    pub fn has_leftovers(&self) -> bool {
        host::entries(&self.workspace.root()).next().is_some()
    }
}

/// An overlay marks a folder that a turn has made anew, and it would then cover what is borrowed from the project's.
fn let_through(root: &Path, borrowed: &[PathBuf]) {
    for folder in borrowed.iter().flat_map(|path| path.ancestors().skip(1)) {
        let in_copy = root.join(folder);
        if host::resolve(&in_copy).is_some_and(|real| real == in_copy) {
            let _ = rustix::fs::removexattr(in_copy, "user.overlay.opaque");
        }
    }
}

/// The task's directory may be missing, or be something else, at an older commit.
fn make_directory(directory: &Path) -> Result<()> {
    if host::resolve(directory).as_deref() != Some(directory) {
        let message = format!("{} is behind a symlink in the workspace", directory.display());
        return Err(Error::invalid(message, "Name the repository's root as the directory."));
    }
    fs::create_dir_all(directory).at(directory)
}

/// For a failure to free disk, which loses nothing and which `gc` makes up for. Its message may name a secret.
pub fn log_untidy(outcome: Result<()>) {
    if let Err(error) = outcome {
        tracing::warn!("a workspace could not be tidied: {}", error.code);
    }
}
