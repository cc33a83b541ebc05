//! Decides how each of the user's ignored files and folders gets into a copy.

use std::fs;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use walkdir::WalkDir;

use super::mirror::{FileRole, FileSource, WantedFile};
use super::names;
use super::walk::Stamp;
use crate::task::{Placement, Workspace};

/// One ignored path is copied if it is no larger than this.
const SMALL: CopyAllowance = CopyAllowance { files: 500, bytes: 8 << 20 };
const ALL_SMALL: CopyAllowance = CopyAllowance { files: 20_000, bytes: 128 << 20 };
const UNLIMITED: CopyAllowance = CopyAllowance { files: u64::MAX, bytes: u64::MAX };
/// Caches that tools must be able to make afresh.
const NEVER_LINKED: &[&str] = &[".cache", ".vite", ".vite-temp", ".vitest", ".tmp", ".gitignore"];

/// What a turn's copy is to show, and where.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Furnishing {
    pub placement: Placement,
    /// Kept out of the workspace.
    pub hidden: Vec<PathBuf>,
    /// The user has named these, so they are there even if they look like secrets.
    pub named: Vec<PathBuf>,
}

/// Its paths are from the project's root.
#[derive(Default)]
pub(super) struct IgnoredFiles {
    /// Each of them but the secrets, however it gets there.
    pub all: Vec<PathBuf>,
    pub copied: Vec<WantedFile>,
    /// Those of the copied paths, of which some may be empty.
    pub folders: Vec<PathBuf>,
    /// The sandbox shows the user's own, under a layer that takes the changes.
    pub borrowed: Vec<PathBuf>,
    /// Folders outside the project, to which a link such as `.venv` leads.
    pub linked: Vec<PathBuf>,
    pub too_large: Vec<PathBuf>,
}

#[derive(Clone, Copy)]
struct CopyAllowance {
    files: u64,
    bytes: u64,
}

impl CopyAllowance {
    fn after(self, stamp: Stamp) -> Option<Self> {
        Some(Self { files: self.files.checked_sub(1)?, bytes: self.bytes.checked_sub(stamp.bytes)? })
    }
}

struct IgnoredContents {
    files: Vec<WantedFile>,
    folders: Vec<PathBuf>,
    unused: CopyAllowance,
}

impl IgnoredFiles {
    fn copy(&mut self, contents: IgnoredContents) {
        self.copied.extend(contents.files);
        self.folders.extend(contents.folders);
    }
}

struct IgnoredSurvey<'a> {
    origin: &'a Path,
    hidden: Vec<PathBuf>,
    named: &'a [PathBuf],
}

/// `scratch` is a folder on the copy's file system.
pub(super) fn choose(
    workspace: &Workspace,
    mut ignored: Vec<PathBuf>,
    excluded: &[PathBuf],
    furnishing: Option<&Furnishing>,
    scratch: &Path,
) -> IgnoredFiles {
    let Some((origin, furnishing)) = workspace.copied_from().zip(furnishing) else {
        return IgnoredFiles { all: ignored, ..IgnoredFiles::default() };
    };
    let mut hidden: Vec<PathBuf> = excluded.iter().map(|path| origin.join(path)).collect();
    hidden.extend(furnishing.hidden.iter().cloned());
    let survey = IgnoredSurvey { origin, hidden, named: &furnishing.named };
    ignored.retain(|path| survey.shows(&origin.join(path)));
    ignored.sort();

    let mut chosen = IgnoredFiles::default();
    let mut left = ALL_SMALL;
    for path in &ignored {
        let place = origin.join(path);
        if names::is_dependency_folder(path)
            && let Ok(real) = place.canonicalize()
            && !real.starts_with(origin)
        {
            if !survey.shows(&real) || survey.hidden.iter().any(|hidden| hidden.starts_with(&real)) {
                continue;
            }
            chosen.linked.push(real);
        }
        let allowance = CopyAllowance { files: left.files.min(SMALL.files), bytes: left.bytes.min(SMALL.bytes) };
        if let Some(contents) = survey.contents(&place, allowance) {
            left.files -= allowance.files - contents.unused.files;
            left.bytes -= allowance.bytes - contents.unused.bytes;
            chosen.copy(contents);
        } else if furnishing.placement == Placement::AtProject && path.to_str().is_some() {
            chosen.borrowed.push(path.clone());
        } else if can_clone(&place, scratch) {
            chosen.copy(survey.contents(&place, UNLIMITED).expect("nothing exceeds that"));
        } else if names::is_dependency_folder(path) {
            survey.link_entries(path, &workspace.root(), &ignored, &mut chosen.copied);
        } else if !names::is_build_output(path) {
            chosen.too_large.push(path.clone());
        }
    }
    IgnoredFiles { all: ignored, ..chosen }
}

impl IgnoredSurvey<'_> {
    fn shows(&self, place: &Path) -> bool {
        // The project itself shows through a hidden folder around it.
        let is_in_project = place.starts_with(self.origin);
        let hides = |hidden: &PathBuf| place.starts_with(hidden) && !(is_in_project && self.origin.starts_with(hidden));
        let is_secret = place.strip_prefix(self.origin).is_ok_and(|inside| names::looks_secret(self.origin, inside));
        let is_named = || self.named.iter().any(|named| named.starts_with(place));
        !self.hidden.iter().any(hides) && !place.ends_with(".git") && (!is_secret || is_named())
    }

    /// What is at or below the place, unless it exceeds the allowance.
    fn contents(&self, place: &Path, allowance: CopyAllowance) -> Option<IgnoredContents> {
        let entries = WalkDir::new(place).follow_root_links(false).into_iter();
        let mut contents = IgnoredContents { files: Vec::new(), folders: Vec::new(), unused: allowance };
        for entry in entries.filter_entry(|entry| self.shows(entry.path())).flatten() {
            let Ok(found) = entry.path().symlink_metadata() else { continue };
            let stamp = Stamp::of(&found);
            let path = entry.path().strip_prefix(self.origin).ok()?;
            contents.unused = contents.unused.after(stamp)?;
            if found.is_dir() {
                contents.folders.push(path.to_owned());
            } else if found.is_file() || found.is_symlink() {
                let source = FileSource::Original(stamp);
                contents.files.push(WantedFile { path: path.into(), role: FileRole::Ignored, source });
            }
        }
        Some(contents)
    }

    /// A real folder of links, not one link: tools can add caches to it, and a monorepo's links to its own
    /// packages lead to the copy's. The sandbox keeps the links' targets read-only.
    fn link_entries(&self, folder: &Path, root: &Path, ignored: &[PathBuf], links: &mut Vec<WantedFile>) {
        for entry in fs::read_dir(self.origin.join(folder)).into_iter().flatten().flatten() {
            let source = entry.path();
            let path = folder.join(entry.file_name());
            let name = entry.file_name().to_string_lossy().into_owned();
            if NEVER_LINKED.contains(&&*name) || !self.shows(&source) {
                continue;
            }
            if !source.is_symlink() && source.is_dir() && (name.starts_with('@') || name == ".bin") {
                self.link_entries(&path, root, ignored, links);
                continue;
            }
            let real = if source.is_symlink() { source.canonicalize().unwrap_or_default() } else { source.clone() };
            let target = match real.strip_prefix(self.origin) {
                Ok(inside) if !ignored.iter().any(|ignored| inside.starts_with(ignored)) => root.join(inside),
                _ => source,
            };
            links.push(WantedFile { path: path.into(), role: FileRole::Ignored, source: FileSource::LinkTo(target) });
        }
    }
}

/// Whether copies of the files there would share their blocks, and so cost next to nothing.
fn can_clone(place: &Path, scratch: &Path) -> bool {
    let sample = WalkDir::new(place).into_iter().flatten().find(|entry| entry.file_type().is_file());
    let clone = scratch.join("clone");
    let is_cloned = sample.is_some_and(|sample| reflink_copy::reflink(sample.path(), &clone).is_ok());
    let _ = fs::remove_file(clone);
    is_cloned
}
