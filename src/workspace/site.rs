//! A workspace's place on disk, and what errand notes there.

use std::ffi::OsString;
use std::fs::{self, DirBuilder};
use std::os::unix::fs::{DirBuilderExt, MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use tokio::sync::OnceCell;

use super::copy::COPY;
use super::files::{self, At, unless_missing};
use super::git::{Git, GitProgram};
use super::mirror::CopyManifest;
use super::project::Project;
use super::spare_copy::SpareCopy;
use super::upgrade;
use crate::host;
use crate::task::{Changes, PrivateModes, Result, Source, Trees, Workspace};

pub(super) const REPOSITORY: &str = "git";
const SNAPSHOT: &str = "git/snapshot.json";
pub(super) const ALTERNATES: &str = "objects/info/alternates";

/// `info/attributes` outranks every `.gitattributes`, so bytes are taken as they are and no diff is hidden.
const PLAIN_BYTES: &str =
    "* -text -filter -ident -working-tree-encoding -export-ignore -export-subst !eol !diff !merge\n";

/// Everything that can be done with one workspace.
pub struct Site<'a> {
    pub(super) workspace: &'a Workspace,
    pub(super) program: &'a GitProgram,
    /// A turn takes this one, and borrows none from the pool.
    pub(super) spare_copy: Option<&'a SpareCopy>,
    git: Arc<OnceCell<Git>>,
}

/// What all workspaces of a site start from.
#[derive(Serialize, Deserialize)]
pub(super) struct Snapshot {
    pub tree: String,
    /// The commit that was checked out, or that the request named.
    #[serde(default)]
    pub head: Option<String>,
    #[serde(default)]
    pub checked_out: Option<CheckedOut>,
    /// What no tree may hold, from the root.
    pub excluded: Vec<PathBuf>,
    /// In place: they were there before, whatever happens to the ignore rules.
    #[serde(default)]
    pub ignored: Vec<PathBuf>,
    #[serde(default)]
    pub left_out: Vec<String>,
}

/// Where the user's own work tree stood.
#[derive(Serialize, Deserialize)]
pub(super) struct CheckedOut {
    pub branch: Option<String>,
}

/// A workspace as its last turn left it.
#[derive(Serialize, Deserialize)]
pub(super) struct WorkspaceState {
    /// With its trees, and without the list of files.
    pub changes: Changes,
    /// Those of its ignored files that a tool can make again.
    pub build_output: Vec<OsString>,
    /// The user's project has all that it held.
    pub is_spent: bool,
}

impl WorkspaceState {
    pub fn at(trees: Trees) -> Self {
        Self {
            changes: Changes { trees: Some(trees), ..Changes::default() },
            build_output: Vec::new(),
            is_spent: false,
        }
    }

    pub fn trees(&self) -> &Trees {
        self.changes.trees.as_ref().expect("a state is made with trees")
    }
}

impl<'a> Site<'a> {
    pub fn new(workspace: &'a Workspace, program: &'a GitProgram) -> Self {
        Self { workspace, program, spare_copy: None, git: Arc::default() }
    }

    #[must_use]
    pub fn with_spare_copy<'s>(&'s self, spare_copy: Option<&'s SpareCopy>) -> Site<'s> {
        Site { spare_copy, git: self.git.clone(), ..*self }
    }

    /// Makes the workspace's folder, which also tells siblings that the site is still in use.
    pub(super) fn reserve(&self) -> Result<()> {
        let folder = self.workspace.folder();
        DirBuilder::new().recursive(true).mode(0o700).create(&folder).at(&folder)
    }

    pub(super) fn repository(&self) -> PathBuf {
        self.workspace.site.join(REPOSITORY)
    }

    pub(super) async fn git(&self) -> Result<&Git> {
        self.git.get_or_try_init(async || self.program.open_own(&self.repository()).await).await
    }

    /// The same git, with another repository whose config errand wrote.
    pub(super) async fn git_at(&self, repository: &Path) -> Result<Git> {
        Ok(self.git().await?.bound_to(repository))
    }

    pub(super) fn snapshot_file(&self) -> PathBuf {
        self.workspace.site.join(SNAPSHOT)
    }

    pub(super) fn snapshot(&self) -> Result<Snapshot> {
        files::read_json(&self.snapshot_file())
    }

    pub(super) fn state(&self) -> Result<WorkspaceState> {
        files::read_json(&state_file(self.workspace))
    }

    pub(super) fn save_state(&self, state: &WorkspaceState) -> Result<()> {
        files::write_json(&state_file(self.workspace), state)
    }

    /// The branch that the user was on at the start and the one in `root` now, if they differ.
    pub async fn branch_change(&self, root: &Path) -> Result<Option<[Option<String>; 2]>> {
        let Some(then) = self.snapshot()?.checked_out.filter(|_| host::is_work_tree(root)) else {
            return Ok(None);
        };
        let now = self.program.open(root).await?.branch().await?;
        Ok((then.branch != now).then_some([then.branch, now]))
    }

    /// Where `apply` goes unless it is told otherwise, if that is still there.
    pub fn users_directory(&self) -> Option<&'a Path> {
        self.workspace.origin.as_deref().filter(|origin| !self.workspace.is_in_place() && origin.is_dir())
    }
}

/// Makes a repository that takes files as they are, unless it is there.
pub(super) fn make_own_repository(repository: &Path, project: &Project) -> Result<()> {
    if repository.join("HEAD").exists() {
        return Ok(());
    }
    files::write(&repository.join("info/attributes"), PLAIN_BYTES)?;
    files::write(&repository.join("info/exclude"), project.ignore_rules())?;
    if let Some(shallow) = project.user.as_ref().and_then(|user| user.shared_file("shallow")) {
        files::write(&repository.join("shallow"), shallow)?;
    }
    make_repository(repository, project.object_format(), "", "ref: refs/heads/main")
}

/// What `git init` would make. `head` comes last, since git takes a folder without it for no repository.
pub(super) fn make_repository(repository: &Path, object_format: &str, settings: &str, head: &str) -> Result<()> {
    for folder in ["objects/info", "objects/pack", "refs"].map(|name| repository.join(name)) {
        fs::create_dir_all(&folder).at(&folder)?;
    }
    // Some libraries for git know only version 0.
    let format = match object_format {
        "sha1" => "[core]\n\trepositoryformatversion = 0\n".into(),
        other => format!("[core]\n\trepositoryformatversion = 1\n[extensions]\n\tobjectformat = {other}\n"),
    };
    files::write(&repository.join("config"), format + settings)?;
    files::write(&repository.join("HEAD"), format!("{head}\n"))
}

/// Adds a folder of objects to those that a repository reads.
pub(super) fn borrow_objects(repository: &Path, objects: &Path) -> Result<()> {
    let mut borrowed = borrowed_objects(repository);
    if !borrowed.iter().any(|folder| folder == objects) {
        borrowed.push(objects.to_owned());
        let lines: Vec<_> = borrowed.iter().map(|path| [path.as_os_str().as_encoded_bytes(), b"\n"].concat()).collect();
        files::replace(&repository.join(ALTERNATES), lines.concat())?;
    }
    Ok(())
}

fn borrowed_objects(repository: &Path) -> Vec<PathBuf> {
    let lines = fs::read(repository.join(ALTERNATES)).unwrap_or_default();
    lines.split(|byte| *byte == b'\n').filter(|line| !line.is_empty()).map(super::git::path).collect()
}

pub(super) fn borrows(site: &Path, objects: &Path) -> bool {
    borrowed_objects(&site.join(REPOSITORY)).iter().any(|folder| folder == objects)
}

/// The trees that a site needs from its pool: its snapshot, and what each copy that it has borrowed started with.
pub(super) fn borrowed_trees(site: &Path) -> impl Iterator<Item = String> + use<> {
    let snapshot = files::read_json(&site.join(SNAPSHOT)).ok().map(|snapshot: Snapshot| snapshot.tree);
    host::entries(site).filter_map(|slot| CopyManifest::read(&slot.join(COPY))?.tree).chain(snapshot)
}

/// Whether the workspace has its snapshot, and has not been removed since.
pub fn exists(workspace: &Workspace) -> bool {
    state_file(workspace).exists() || upgrade::released_index(workspace).exists()
}

/// Whether a follow-up works in it. Once the project has all that a copy of it held, a fresh copy serves better.
pub fn goes_on(workspace: &Workspace) -> bool {
    exists(workspace) && !(workspace.source == Source::Current && is_spent(workspace))
}

pub(super) fn is_spent(workspace: &Workspace) -> bool {
    files::read_json(&state_file(workspace)).is_ok_and(|state: WorkspaceState| state.is_spent)
}

/// The paths that the workspace's snapshot was kept from holding, from its root.
pub fn left_out(workspace: &Workspace) -> Result<Vec<PathBuf>> {
    let snapshot: Snapshot = files::read_json(&workspace.site.join(SNAPSHOT))?;
    Ok([snapshot.excluded, snapshot.ignored].concat())
}

/// Removes the workspace, and its site with the last one. The user's own files are never inside either.
pub fn remove(workspace: &Workspace) -> Result<()> {
    host::blocking(|| remove_files(workspace))
}

fn remove_files(workspace: &Workspace) -> Result<()> {
    let site = &workspace.site;
    for marker in [state_file(workspace), upgrade::released_index(workspace)] {
        unless_missing(fs::remove_file(&marker)).at(&marker)?;
    }
    files::remove_folder(&workspace.folder())?;
    let is_in_use = workspace_folders(site).next().is_some();
    if is_in_use { Ok(()) } else { files::remove_folder(site) }
}

pub(super) fn workspace_folders(site: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    host::entries(site).filter(|entry| !entry.ends_with(REPOSITORY) && entry.is_dir())
}

fn state_file(workspace: &Workspace) -> PathBuf {
    workspace.site.join(REPOSITORY).join(format!("{}.json", workspace.slot))
}

pub(super) fn private_modes<'p>(root: &Path, paths: impl Iterator<Item = &'p Path>) -> PrivateModes {
    let mut modes = PrivateModes::default();
    for path in paths {
        if let Some(found) = root.join(path).symlink_metadata().ok().filter(fs::Metadata::is_file) {
            modes.note(path, found.mode());
        }
    }
    modes
}

pub(super) fn restore_modes(root: &Path, written: &[PathBuf], private: &PrivateModes) -> Result<()> {
    for (path, mode) in written.iter().filter_map(|path| Some((path, private.of(path)?))) {
        fs::set_permissions(root.join(path), PermissionsExt::from_mode(mode)).at(path)?;
    }
    Ok(())
}
