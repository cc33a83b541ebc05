//! Brings a copy up to date with the user's files, and records it as a tree.
//!
//! Files keep their modes and times, so that the user's build output is as fresh for the copy as for them. git reads
//! only the copy, which holds still.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::ffi::{OsStr, OsString};
use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::os::unix::fs::{MetadataExt, symlink};
use std::path::{Path, PathBuf};

use rustix::fs::{AtFlags, CWD, Timespec, Timestamps};
use serde::{Deserialize, Serialize};

use super::files::{self, At};
use super::git::Git;
use super::ignored::{self, Furnishing, IgnoredFiles};
use super::pool::Pool;
use super::project::Project;
use super::site::Site;
use super::tree::{self, TreeEdits};
use super::walk::{self, FolderOwner, KnownPaths, Stamp};
use crate::task::Result;

pub(super) const FILES: &str = "files";
const MANIFEST: &str = "manifest";
const COPY_ATTEMPTS: usize = 5;

/// A borrowed copy that holds the user's files as they are now. No agent has it yet.
pub struct Mirror {
    pub(super) pool: Pool,
    pub(super) tree: String,
    pub(super) ignored: IgnoredFiles,
    pub(super) empty_folders: Vec<PathBuf>,
    /// They could not be read, or never stopped changing.
    pub(super) left_out: Vec<PathBuf>,
    pub(super) project: Project,
}

/// What was put into a copy.
#[derive(Default, Serialize, Deserialize)]
pub(super) struct CopyManifest {
    /// Of the recorded files.
    pub tree: Option<String>,
    pub files: HashMap<OsString, CopiedFile>,
}

#[derive(Serialize, Deserialize)]
pub(super) struct CopiedFile {
    /// The user's file, when it was copied. `None` if that cannot be relied on.
    pub source: Option<Stamp>,
    pub copy: Option<Stamp>,
    pub role: FileRole,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub(super) enum FileRole {
    Recorded,
    Ignored,
}

pub(super) struct WantedFile {
    pub path: OsString,
    pub role: FileRole,
    pub source: FileSource,
}

pub(super) enum FileSource {
    /// The user's file of the same name.
    Original(Stamp),
    LinkTo(PathBuf),
}

enum CopyOutcome {
    Copied(CopiedFile),
    Gone,
    LeftOut,
}

impl CopyManifest {
    /// `None` if it is missing or damaged.
    pub fn read(folder: &Path) -> Option<Self> {
        postcard::from_bytes(&fs::read(folder.join(MANIFEST)).ok()?).ok()
    }

    pub fn write(&self, folder: &Path) -> Result<()> {
        files::replace(&folder.join(MANIFEST), postcard::to_stdvec(self).expect("it is plain data"))
    }
}

impl Site<'_> {
    /// Nothing under the `excluded` paths gets into the copy. Without `furnishing`, no ignored file does.
    pub(super) async fn mirror(&self, excluded: &[PathBuf], furnishing: Option<&Furnishing>) -> Result<Mirror> {
        let project = Project::open(self.program, self.workspace).await?;
        let pool = self.join_pool(&project, excluded).await?;
        let git = self.git_at(&pool.repository()).await?;
        let folder = self.copy_folder();
        pool.lend(&folder)?;
        let listing = project.list(&git, excluded).await?;
        let mut ignored = ignored::choose(self.workspace, listing.ignored, excluded, furnishing, &folder);
        let original =
            |(path, stamp)| WantedFile { path, role: FileRole::Recorded, source: FileSource::Original(stamp) };
        let mut wanted: Vec<WantedFile> = listing.files.into_iter().map(original).collect();
        wanted.append(&mut ignored.copied);

        let origin = project.root.as_deref().unwrap_or(&folder);
        let head = project.user.as_ref().and_then(|user| user.head.as_deref());
        let mut manifest = CopyManifest::read(&folder).unwrap_or_default();
        if let Some(tree) = &manifest.tree
            && !is_whole(&git, tree, head).await?
        {
            manifest = CopyManifest::default();
        }
        let mut left_out = update(&git, &mut manifest, &folder, origin, &wanted).await?;
        left_out.extend(listing.unreadable);
        left_out.append(&mut ignored.too_large);
        left_out.sort();
        let tree = manifest.tree.take().expect("an update leaves a tree");
        Ok(Mirror { pool, tree, ignored, empty_folders: listing.empty_folders, left_out, project })
    }
}

/// The tree borrows objects, which the user's `git gc` may have dropped since it was made.
async fn is_whole(git: &Git, tree: &str, head: Option<&str>) -> Result<bool> {
    let committed = head.map(|head| format!("^{head}^{{tree}}"));
    let arguments = ["rev-list", "--objects", "--quiet", tree].into_iter().chain(committed.as_deref());
    Ok(git.output(&arguments.collect::<Vec<_>>(), 0).await?.succeeded())
}

/// Returns the files that had to be left out.
async fn update(
    git: &Git,
    manifest: &mut CopyManifest,
    folder: &Path,
    origin: &Path,
    wanted: &[WantedFile],
) -> Result<Vec<PathBuf>> {
    let root = folder.join(FILES);
    let mut edits = TreeEdits::default();
    let outdated = clear_outdated(manifest, &root, wanted, &mut edits.removed).await?;
    if outdated.is_empty() && edits.removed.is_empty() && manifest.tree.is_some() {
        return Ok(Vec::new());
    }
    let folders: BTreeSet<&Path> = outdated.iter().filter_map(|file| Path::new(&file.path).parent()).collect();
    for folder in folders {
        fs::create_dir_all(root.join(folder)).at(folder)?;
    }
    let outcomes = walk::in_parallel(&outdated, |file| copy(file, origin, &root)).await;
    let mut left_out = Vec::new();
    let mut recorded = Vec::new();
    for (file, outcome) in outdated.into_iter().zip(outcomes) {
        let path = PathBuf::from(&file.path);
        match outcome.at(&origin.join(&path))? {
            CopyOutcome::Copied(copied) => {
                manifest.files.insert(file.path.clone(), copied);
                recorded.extend((file.role == FileRole::Recorded).then_some(path));
            }
            CopyOutcome::Gone => {}
            CopyOutcome::LeftOut => left_out.push(path),
        }
    }
    recorded.sort();
    edits.written = tree::store(git, &root, &recorded).await?;
    manifest.tree = Some(tree::edit(git, manifest.tree.as_deref(), &edits).await?);
    manifest.write(folder)?;
    Ok(left_out)
}

/// Takes all out of the copy and its manifest that is not as wanted, whatever an earlier task did to it.
/// Returns the files that are to be copied, and adds those that leave the tree to `unrecorded`.
async fn clear_outdated<'w>(
    manifest: &mut CopyManifest,
    root: &Path,
    wanted: &'w [WantedFile],
    unrecorded: &mut Vec<PathBuf>,
) -> Result<Vec<&'w WantedFile>> {
    fs::create_dir_all(root).at(root)?;
    let known = KnownPaths::new(manifest.files.keys().map(OsString::as_os_str), []);
    let found = walk::walk(root, &known, FolderOwner::Agent, None).await?;
    for stray in found.ignored.iter().chain(&found.unrecordable).chain(&found.empty_folders) {
        files::remove_with_empty_folders(root, stray)?;
    }
    let stamps: HashMap<&OsStr, Stamp> = found.files.iter().map(|(path, stamp)| (path.as_os_str(), *stamp)).collect();
    let is_current = |file: &&WantedFile| {
        let FileSource::Original(source) = file.source else { return false };
        let stamp = stamps.get(file.path.as_os_str()).copied();
        let copied = manifest.files.get(&file.path).filter(|copied| copied.role == file.role);
        stamp.is_some() && copied.is_some_and(|copied| copied.source == Some(source) && copied.copy == stamp)
    };
    let (current, outdated): (Vec<_>, Vec<_>) = wanted.iter().partition(is_current);
    if current.len() < manifest.files.len() {
        let current: HashSet<&OsString> = current.iter().map(|file| &file.path).collect();
        for (path, copied) in manifest.files.extract_if(|path, _| !current.contains(path)) {
            if stamps.contains_key(path.as_os_str()) {
                files::remove_with_empty_folders(root, path.as_ref())?;
            }
            unrecorded.extend((copied.role == FileRole::Recorded).then(|| path.into()));
        }
    }
    Ok(outdated)
}

fn copy(file: &WantedFile, origin: &Path, root: &Path) -> io::Result<CopyOutcome> {
    let place = root.join(&file.path);
    let copied = |source| {
        let copy = Some(Stamp::of(&place.symlink_metadata()?));
        Ok(CopyOutcome::Copied(CopiedFile { source, copy, role: file.role }))
    };
    if let FileSource::LinkTo(target) = &file.source {
        symlink(target, &place)?;
        return copied(None);
    }
    for _ in 0..COPY_ATTEMPTS {
        let attempt = copy_once(&origin.join(&file.path), &place);
        if let Ok(Some(stamp)) = attempt {
            return copied(stamp.is_settled().then_some(stamp));
        }
        files::unless_missing(fs::remove_file(&place))?;
        match attempt {
            Err(cause) if cause.kind() == ErrorKind::NotFound => return Ok(CopyOutcome::Gone),
            Err(cause) if cause.kind() == ErrorKind::PermissionDenied => break,
            other => other?,
        };
    }
    Ok(CopyOutcome::LeftOut)
}

/// The original's stamp, unless it changed meanwhile. The copy shares its blocks where the file system can.
fn copy_once(original: &Path, place: &Path) -> io::Result<Option<Stamp>> {
    let before = original.symlink_metadata()?;
    if before.is_symlink() {
        symlink(original.read_link()?, place)?;
    } else if before.is_file() {
        fs::copy(original, place)?;
    } else {
        return Err(ErrorKind::NotFound.into());
    }
    let time = Timespec { tv_sec: before.mtime(), tv_nsec: before.mtime_nsec() };
    let times = Timestamps { last_access: time, last_modification: time };
    rustix::fs::utimensat(CWD, place, &times, AtFlags::SYMLINK_NOFOLLOW)?;
    let stamp = Stamp::of(&before);
    Ok((Stamp::of(&original.symlink_metadata()?) == stamp).then_some(stamp))
}

/// Marks a file as changed now, so that no build takes older output for its own.
pub(super) fn touch(file: &Path) -> io::Result<()> {
    if file.symlink_metadata()?.is_file() {
        File::open(file)?.set_modified(std::time::SystemTime::now())?;
    }
    Ok(())
}
