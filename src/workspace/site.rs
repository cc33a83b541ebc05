//! A workspace's place on disk, and errand's own repository there.

use std::fs::{self, DirBuilder};
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::files::{self, At, unless_missing};
use super::git::{Git, GitProgram};
use crate::task::{Error, Result, Workspace, text};

const REPOSITORY: &str = "git";
const LAYERS: &str = ".errand-layers";

/// `info/attributes` outranks every `.gitattributes`, so bytes are taken as they are and no diff is hidden.
const PLAIN_BYTES: &str = "* -text -filter -ident -working-tree-encoding !eol !diff !merge\n";

const SETTINGS: &[(&str, &str)] = &[
    ("core.autocrlf", "false"),
    ("core.sparseCheckout", "false"),
    ("core.trustctime", "true"),
    ("core.checkStat", "default"),
    ("core.protectHFS", "true"),
    ("core.compression", "1"),
    ("checkout.workers", "0"),
    ("user.name", "errand"),
    ("user.email", "errand@localhost"),
];

/// Everything that can be done with one workspace.
pub struct Site<'a> {
    pub(super) workspace: &'a Workspace,
    pub(super) program: &'a GitProgram,
}

/// What all workspaces of a site start from.
#[derive(Serialize, Deserialize)]
pub(super) struct Snapshot {
    pub tree: String,
    /// Holds the tree, on top of the user's history.
    pub commit: String,
    pub object_format: String,
    /// Ignored folders to link to, from the root.
    pub dependencies: Vec<PathBuf>,
    /// Ignored files to copy.
    #[serde(default)]
    pub lock_files: Vec<PathBuf>,
    /// Those, and whatever else no tree may hold.
    pub excluded: Vec<PathBuf>,
}

impl<'a> Site<'a> {
    pub fn new(workspace: &'a Workspace, program: &'a GitProgram) -> Self {
        Self { workspace, program }
    }

    /// Makes the workspace's folder, which also tells siblings that the site is still in use.
    pub(super) fn reserve(&self) -> Result<()> {
        let folder = self.workspace.folder();
        DirBuilder::new().recursive(true).mode(0o700).create(&folder).at(&folder)
    }

    pub(super) fn repository(&self) -> PathBuf {
        repository(self.workspace)
    }

    pub(super) fn index_file(&self) -> PathBuf {
        index_file(self.workspace)
    }

    pub(super) async fn git(&self) -> Result<Git> {
        self.open(&self.repository()).await
    }

    /// Makes a repository that takes files as they are, and borrows the objects in these folders.
    pub(super) async fn init(&self, repository: &Path, object_format: &str, borrowed: &[PathBuf]) -> Result<Git> {
        let mut git = self.open(repository).await?;
        git.set_variable("GIT_DEFAULT_REF_FORMAT", "files");
        git.text(&["init", "--quiet", "--template=", &format!("--object-format={object_format}")]).await?;
        files::write(&repository.join("info/attributes"), PLAIN_BYTES)?;
        let lines: Vec<_> = borrowed.iter().map(|path| [path.as_os_str().as_encoded_bytes(), b"\n"].concat()).collect();
        files::write(&repository.join("objects/info/alternates"), lines.concat())?;
        Ok(git)
    }

    async fn open(&self, repository: &Path) -> Result<Git> {
        let mut git = self.program.open_own(repository).await?;
        SETTINGS.iter().for_each(|(key, value)| git.set(key, value));
        Ok(git)
    }

    pub(super) fn snapshot(&self) -> Result<Snapshot> {
        read_snapshot(self.workspace)
    }

    /// The last step of a snapshot: once the file is there, all of it is.
    pub(super) fn publish(&self, snapshot: &Snapshot) -> Result<()> {
        let file = snapshot_file(self.workspace);
        let draft = file.with_extension("new");
        files::write(&draft, serde_json::to_vec(snapshot).expect("its paths are UTF-8"))?;
        fs::rename(draft, &file).at(&file)
    }

    /// Whether the workspace was completed, and has not been removed since.
    pub fn exists(&self) -> bool {
        self.index_file().exists()
    }
}

pub fn has_snapshot(workspace: &Workspace) -> bool {
    snapshot_file(workspace).exists()
}

/// The paths that the workspace's snapshot does not hold, from its root.
pub fn left_out(workspace: &Workspace) -> Result<Vec<PathBuf>> {
    Ok(read_snapshot(workspace)?.excluded)
}

fn read_snapshot(workspace: &Workspace) -> Result<Snapshot> {
    let file = snapshot_file(workspace);
    serde_json::from_slice(&fs::read(&file).at(&file)?).map_err(|cause| Error::internal("read the snapshot", cause))
}

/// Removes the workspace, and its site with the last one. The user's own files are never inside either.
pub fn remove(workspace: &Workspace) -> Result<()> {
    crate::host::blocking(|| remove_files(workspace))
}

fn remove_files(workspace: &Workspace) -> Result<()> {
    let site = &workspace.site;
    let index = index_file(workspace);
    unless_missing(fs::remove_file(&index)).at(&index)?;
    files::remove_folder(&workspace.folder())?;
    let mut entries = unless_missing(fs::read_dir(site)).at(site)?.into_iter().flatten().flatten();
    let is_in_use = entries.any(|entry| entry.file_name() != REPOSITORY && entry.path().is_dir());
    if is_in_use { Ok(()) } else { files::remove_folder(site) }
}

/// What a copy gets as layers where there are mounts: its `.git`, so that nothing planted there is on disk when the
/// user runs git in it, and the user's dependency folders, in the copy and in their own place.
pub fn layers(workspace: &Workspace) -> Result<Vec<WorkspaceLayer>> {
    let changes = |name: &Path| workspace.folder().join(LAYERS).join(text::digest(name.as_os_str().as_encoded_bytes()));
    let git = workspace.root().join(".git");
    let mut layers = vec![WorkspaceLayer { places: vec![git.clone()], lower: git, changes: changes(".git".as_ref()) }];
    if let Some(origin) = &workspace.origin {
        for folder in read_snapshot(workspace)?.dependencies {
            let Ok(lower) = origin.join(&folder).canonicalize() else { continue };
            layers.push(WorkspaceLayer {
                places: vec![workspace.root().join(&folder), lower.clone()],
                lower,
                changes: changes(&folder),
            });
        }
    }
    for layer in &mut layers {
        // An agent may have removed one, or put a link there.
        layer.places.retain(|place| place.is_dir() && place.canonicalize().is_ok_and(|real| real == *place));
    }
    Ok(layers)
}

pub struct WorkspaceLayer {
    pub places: Vec<PathBuf>,
    pub lower: PathBuf,
    /// They last as long as the workspace.
    pub changes: PathBuf,
}

/// errand's own, from which a copy borrows its history.
pub fn repository(workspace: &Workspace) -> PathBuf {
    workspace.site.join(REPOSITORY)
}

fn snapshot_file(workspace: &Workspace) -> PathBuf {
    repository(workspace).join("snapshot.json")
}

fn index_file(workspace: &Workspace) -> PathBuf {
    repository(workspace).join(format!("{}.index", workspace.slot))
}
