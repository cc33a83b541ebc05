//! Resolves the paths that a sandbox is to show, and remembers how they were written.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use crate::host;

#[derive(Default)]
pub(super) struct PathFinder {
    /// Those with a symlink on the way.
    pub spellings: BTreeSet<PathBuf>,
}

impl PathFinder {
    /// Where it leads, if something is there.
    pub fn existing(&mut self, path: &Path) -> Option<PathBuf> {
        // Most usual places are missing, and this finds that out in one call.
        if !path.is_absolute() || !path.exists() {
            return None;
        }
        self.resolved(path)
    }

    pub fn all_existing(&mut self, paths: impl IntoIterator<Item = impl AsRef<Path>>) -> Vec<PathBuf> {
        paths.into_iter().filter_map(|path| self.existing(path.as_ref())).collect()
    }

    /// Where it leads, or would.
    pub fn resolved(&mut self, path: &Path) -> Option<PathBuf> {
        let real = host::resolve(path).filter(|real| real.to_str().is_some())?;
        if real != path && path.to_str().is_some() {
            self.spellings.insert(path.to_owned());
        }
        Some(real)
    }
}

/// Sorts them, and drops each that lies in another.
pub(super) fn outermost(mut paths: Vec<PathBuf>) -> Vec<PathBuf> {
    paths.sort();
    paths.dedup_by(|inner, outer| inner.starts_with(outer));
    paths
}

pub(super) fn entries(folder: &Path) -> impl Iterator<Item = std::fs::DirEntry> + use<> {
    std::fs::read_dir(folder).into_iter().flatten().flatten()
}

pub(super) fn links_in(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    entries(folder).filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_symlink())).map(|entry| entry.path())
}
