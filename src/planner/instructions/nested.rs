//! Finds the folders below a task's directory that have instruction files, without walking a large tree.

use std::collections::{BTreeSet, VecDeque};
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use super::git_index;
use crate::host;
use crate::planner::finder::entries;
use crate::workspace::names;

/// How many entries are looked at, nearest first. In a repository, that is only for the files that git does not track.
const WALKED_IN_REPOSITORY: usize = 1_000;
const WALKED_ELSEWHERE: usize = 5_000;

pub(super) struct NestedFolders {
    pub folders: BTreeSet<PathBuf>,
    pub is_complete: bool,
}

/// The folders below the directory that hold one of the names, or did when git last looked.
pub(super) fn folders_holding(names: &[&str], root: &Path, directory: &Path) -> NestedFolders {
    let mut folders = BTreeSet::new();
    if names.is_empty() {
        return NestedFolders { folders, is_complete: true };
    }
    let is_repository = host::is_work_tree(root);
    if is_repository {
        // A submodule sorts after its repository, so none is read twice.
        let mut repositories = BTreeSet::from([root.to_owned()]);
        while let Some(repository) = repositories.pop_first() {
            repositories.extend(add_tracked(names, &repository, &mut folders));
        }
    }
    let allowance = if is_repository { WALKED_IN_REPOSITORY } else { WALKED_ELSEWHERE };
    let is_complete = add_nearest(names, directory, allowance, &mut folders);
    folders.retain(|folder| folder.starts_with(directory) && folder != directory);
    NestedFolders { folders, is_complete }
}

/// Returns the submodules.
fn add_tracked(names: &[&str], root: &Path, folders: &mut BTreeSet<PathBuf>) -> Vec<PathBuf> {
    let is_wanted = |name: &[u8]| names.iter().any(|wanted| wanted.as_bytes() == name);
    let mut submodules = Vec::new();
    let mut last_folder = Vec::new();
    git_index::for_each_entry(root, &mut |path, is_submodule| {
        let (folder, name) = path.split_at(memchr::memrchr(b'/', path).map_or(0, |slash| slash + 1));
        if is_wanted(name) {
            folders.extend(inside(root, folder));
        }
        // The index is sorted, so most entries share their folder with the one before.
        if folder != last_folder {
            let mut start = 0;
            for name in folder.split(|byte| *byte == b'/') {
                if is_wanted(name) {
                    folders.extend(inside(root, &folder[..start]));
                }
                start += name.len() + 1;
            }
            folder.clone_into(&mut last_folder);
        }
        if is_submodule {
            submodules.extend(inside(root, path));
        }
    });
    // A link could lead back to this repository.
    submodules.retain(|folder| folder != root && host::resolve(folder).as_ref() == Some(folder));
    submodules
}

/// An index may be a stranger's, and name any path.
fn inside(root: &Path, path: &[u8]) -> Option<PathBuf> {
    let parts = Path::new(OsStr::from_bytes(path)).components();
    let is_plain = parts.clone().all(|part| matches!(part, std::path::Component::Normal(_)));
    is_plain.then(|| root.components().chain(parts).collect())
}

/// Tells whether it has seen everything.
fn add_nearest(names: &[&str], directory: &Path, mut allowance: usize, folders: &mut BTreeSet<PathBuf>) -> bool {
    let mut pending = VecDeque::from([directory.to_owned()]);
    while let Some(folder) = pending.pop_front() {
        for entry in entries(&folder) {
            let Some(left) = allowance.checked_sub(1) else { return false };
            allowance = left;
            let name = entry.file_name();
            if names.iter().any(|wanted| name == *wanted) {
                folders.insert(folder.clone());
            }
            let is_folder = entry.file_type().is_ok_and(|kind| kind.is_dir());
            if is_folder && !name.as_bytes().starts_with(b".") && !names::is_build_output(name.as_ref()) {
                pending.push_back(entry.path());
            }
        }
    }
    true
}
