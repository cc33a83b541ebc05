//! Finds what belongs to a task's project: its work tree, and the folders that hold its history.

use std::path::{Path, PathBuf};

use super::finder::{PathFinder, entries, links_in};
use crate::host;
use crate::policy::places::is_within;

/// Each is a mount. A project has one; only a task in the home directory or above it has more.
const MOST_PARTS: usize = 200;
const NOT_FILES: &[&str] = &["/proc", "/dev", "/run", "/tmp", "/var", "/boot", "/root", "/home", "/private"];

/// The work tree that holds the directory, or else the directory. Dotfiles kept in git do not make all of home that.
pub(super) fn root<'a>(directory: &'a Path, home: &Path) -> &'a Path {
    host::work_tree(directory).filter(|root| !home.starts_with(root)).unwrap_or(directory)
}

pub(super) fn is_shown_whole(folder: &Path, home: &Path) -> bool {
    let temporary = crate::supervisor::scratch_directory("");
    !home.starts_with(folder) && !temporary.starts_with(folder) && folder != Path::new("/tmp")
}

/// The folder itself, unless it holds the home or the temporary directory. Then it is what a person would
/// see in it, without the hidden files, where logins are, and without errand's own.
pub(super) fn parts(folder: &Path, home: &Path, system: &[PathBuf]) -> Vec<PathBuf> {
    if is_shown_whole(folder, home) {
        return vec![folder.to_owned()];
    }
    let is_plain = |entry: &std::fs::DirEntry| {
        let is_named_plainly =
            entry.file_name().to_str().is_some_and(|name| !name.starts_with('.') && !name.starts_with("errand-"));
        is_named_plainly && entry.file_type().is_ok_and(|kind| kind.is_dir() || kind.is_file())
    };
    let mut found = Vec::new();
    for path in entries(folder).filter(is_plain).map(|entry| entry.path()) {
        let is_machines = NOT_FILES.iter().any(|name| path == Path::new(name)) || is_within(&path, system);
        // macOS hides it by a flag, and keeps every application's logins in it.
        if path != home.join("Library") && (home.starts_with(&path) || !is_machines) {
            found.extend(parts(&path, home, system));
        }
    }
    found.sort();
    found.truncate(MOST_PARTS);
    found
}

/// The work tree's own git folder, which a `.git` file may point to.
pub(super) fn git_folder(root: &Path) -> PathBuf {
    let entry = root.join(".git");
    let pointer = if entry.is_file() { std::fs::read_to_string(&entry).unwrap_or_default() } else { String::new() };
    pointer.strip_prefix("gitdir: ").map_or(entry, |target| root.join(target.trim_end()))
}

/// `.git`, and where it leads in a linked work tree, a submodule or a clone that borrows objects. A repository
/// names those itself, so each counts only if it looks like what it is said to be.
pub(super) fn git_folders(root: &Path, finder: &mut PathFinder) -> Vec<PathBuf> {
    let Some(own) = finder.existing(&git_folder(root)).filter(|folder| folder.join("HEAD").is_file()) else {
        return Vec::new();
    };
    let common = std::fs::read_to_string(own.join("commondir"))
        .ok()
        .and_then(|text| finder.existing(&own.join(text.trim_end())));
    let common = common.unwrap_or(own.clone());
    let objects = common.join("objects");
    if !objects.is_dir() || !common.join("HEAD").is_file() || !own.starts_with(&common) {
        return Vec::new();
    }
    let alternates = std::fs::read_to_string(objects.join("info/alternates")).unwrap_or_default();
    let mut folders = finder.all_existing(alternates.lines().map(|line| objects.join(line)));
    folders.retain(|folder| folder.ends_with("objects") && folder.join("pack").is_dir());
    folders.push(common);
    folders.extend(Some(root.join(".git")).filter(|pointer| pointer.is_file()));
    folders
}

/// The symlinks by which people usually reach these folders, such as `~/code` for `/mnt/data/code`.
pub(super) fn usual_spellings(shown: &[PathBuf], home: &Path) -> Vec<PathBuf> {
    let leads_there = |link: &PathBuf| {
        let Ok(target) = link.read_link() else { return false };
        let target = link.with_file_name("").join(target);
        link.to_str().is_some() && shown.iter().any(|folder| folder.starts_with(&target) || target.starts_with(folder))
    };
    links_in(Path::new("/")).chain(links_in(home)).filter(leads_there).collect()
}
