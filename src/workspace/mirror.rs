//! Brings a copy up to date with the user's files, and records it as a tree.
//!
//! Files keep their modes and times, so that the user's build output is as fresh for the copy as for them. git reads
//! only the copy, which holds still.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::os::unix::fs::{MetadataExt, symlink};
use std::path::{Path, PathBuf};

use foldhash::HashMap;
use rustix::fs::{AtFlags, CWD, Timespec, Timestamps};
use serde::{Deserialize, Serialize};

use super::files::{self, At};
use super::git::Git;
use super::ignored::{self, Furnishing, IgnoredFiles};
use super::pool::Pool;
use super::project::Project;
use super::site::Site;
use super::tree::{self, FileVersion, Renames, TreeEdits};
use super::walk::{self, FolderOwner, Stamp};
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
    /// What the present update has found out.
    #[serde(skip)]
    is_intact: bool,
    #[serde(skip)]
    is_wanted: bool,
}

impl CopiedFile {
    pub fn new(source: Option<Stamp>, copy: Option<Stamp>, role: FileRole) -> Self {
        Self { source, copy, role, is_intact: false, is_wanted: false }
    }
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
        let (project, _) = tokio::try_join!(Project::open(self.program, self.workspace), self.git())?;
        let pool = self.join_pool(&project, excluded).await?;
        let git = self.git_at(&pool.repository()).await?;
        let folder = self.copy_folder();
        match self.spare_copy.filter(|spare| spare.is_from(&pool)) {
            Some(spare) => spare.move_to(&folder)?,
            None => pool.lend(&folder)?,
        }
        let head = project.user.as_ref().and_then(|user| user.head.as_deref());
        let mount_points = self.spare_copy.map_or(&[][..], |spare| &spare.extras.borrowed);
        let inspection = inspect(&git, &folder, head, mount_points);
        let (listing, mut manifest) = tokio::try_join!(project.list(&git, excluded), inspection)?;
        let mut ignored = ignored::choose(self.workspace, listing.ignored, excluded, furnishing, &folder);
        let original =
            |(path, stamp)| WantedFile { path, role: FileRole::Recorded, source: FileSource::Original(stamp) };
        let mut wanted: Vec<WantedFile> = listing.files.into_iter().map(original).collect();
        wanted.append(&mut ignored.copied);
        let origin = project.root.as_deref().unwrap_or(&folder);
        let mut left_out = update(&git, &mut manifest, &folder, origin, &wanted).await?;
        left_out.extend(listing.unreadable);
        left_out.append(&mut ignored.too_large);
        left_out.sort();
        let tree = manifest.tree.take().expect("an update leaves a tree");
        Ok(Mirror { pool, tree, ignored, empty_folders: listing.empty_folders, left_out, project })
    }
}

/// The copy's manifest, with each file marked that is still as it says. Whatever else is there is removed,
/// so it does not matter what an earlier task or a power cut did to the copy. A spare's sandbox may have mounts in it.
async fn inspect(git: &Git, folder: &Path, head: Option<&str>, mount_points: &[PathBuf]) -> Result<CopyManifest> {
    let mut manifest = CopyManifest::read(folder).unwrap_or_default();
    if let Some(tree) = &manifest.tree
        && !is_whole(git, tree, head).await.unwrap_or(false)
    {
        manifest = CopyManifest::default();
    }
    let root = folder.join(FILES);
    fs::create_dir_all(&root).at(&root)?;
    let mut found = walk::walk(&root, FolderOwner::Agent, None).await?;
    found.empty_folders.retain(|folder| !mount_points.contains(folder));
    let mut strays = [found.unrecordable, found.empty_folders].concat();
    for (path, stamp) in found.files {
        match manifest.files.get_mut(&path) {
            Some(copied) if copied.copy == Some(stamp) => copied.is_intact = true,
            _ => strays.push(path.into()),
        }
    }
    strays.iter().try_for_each(|stray| files::remove_with_empty_folders(&root, stray))?;
    Ok(manifest)
}

/// The tree borrows objects. Those that the user's commit does not hold may have gone with their `git gc`.
async fn is_whole(git: &Git, tree: &str, head: Option<&str>) -> Result<bool> {
    let uncommitted: Vec<FileVersion> = match head {
        Some(head) => {
            tree::compare(git, head, tree, Renames::Split).await?.into_iter().filter_map(|entry| entry.after).collect()
        }
        None => tree::list(git, tree).await?,
    };
    if uncommitted.is_empty() {
        return Ok(true);
    }
    let ids: String = uncommitted.iter().map(|version| format!("{}\n", version.id)).collect();
    let answers = git.lines(&["cat-file", "--batch-check=%(objectname)"], ids.as_bytes()).await?;
    Ok(!answers.iter().any(|answer| answer.ends_with("missing")))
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
    let outdated = clear_outdated(manifest, &root, wanted, &mut edits.removed)?;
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

/// Takes all out of the copy and its manifest that is not as wanted.
/// Returns the files that are to be copied, and adds those that leave the tree to `unrecorded`.
fn clear_outdated<'w>(
    manifest: &mut CopyManifest,
    root: &Path,
    wanted: &'w [WantedFile],
    unrecorded: &mut Vec<PathBuf>,
) -> Result<Vec<&'w WantedFile>> {
    let mut outdated = Vec::new();
    for file in wanted {
        match (manifest.files.get_mut(&file.path), &file.source) {
            (Some(copied), FileSource::Original(source))
                if copied.source == Some(*source) && copied.role == file.role =>
            {
                copied.is_wanted = copied.is_intact;
                outdated.extend((!copied.is_intact).then_some(file));
            }
            _ => outdated.push(file),
        }
    }
    for (path, copied) in manifest.files.extract_if(|_, copied| !copied.is_wanted) {
        if copied.is_intact {
            files::remove_with_empty_folders(root, path.as_ref())?;
        }
        unrecorded.extend((copied.role == FileRole::Recorded).then(|| path.into()));
    }
    Ok(outdated)
}

fn copy(file: &WantedFile, origin: &Path, root: &Path) -> io::Result<CopyOutcome> {
    let place = root.join(&file.path);
    let copied = |source| {
        let copy = Some(Stamp::of(&place.symlink_metadata()?));
        Ok(CopyOutcome::Copied(CopiedFile::new(source, copy, file.role)))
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
