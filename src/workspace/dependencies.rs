//! Makes the user's installed packages available in a workspace, without copying them.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};

use super::files::{At, Below};
use crate::task::Result;

const FOLDERS: &[&str] = &["node_modules", "bower_components", ".venv", "venv", "vendor", "deps", "Pods"];
/// Libraries often have git ignore these. Without one, a tool asks its registry even for what is installed.
const LOCK_FILES: &[&str] = &["Cargo.lock", "uv.lock", "pnpm-lock.yaml"];
/// Caches that tools must be able to make afresh, and files that are not for sharing.
const LEFT_OUT: &[&str] = &[".cache", ".vite", ".vite-temp", ".vitest", ".tmp", ".gitignore", ".git", ".env"];

pub fn has_known_name(path: &Path) -> bool {
    path.to_str().is_some() && FOLDERS.iter().any(|name| path.ends_with(name))
}

/// The dependency folders among the ignored paths.
pub fn among(ignored: Vec<PathBuf>, origin: &Path, hidden: &[PathBuf]) -> Vec<PathBuf> {
    let is_usable = |real: PathBuf| real.is_dir() && !hidden.iter().any(|hidden| hides(hidden, &real, origin));
    let is_dependency = |path: &PathBuf| has_known_name(path) && origin.join(path).canonicalize().is_ok_and(is_usable);
    let mut folders: Vec<PathBuf> =
        ignored.into_iter().filter(is_dependency).map(|path| path.iter().collect()).collect();
    folders.sort();
    folders.dedup_by(|inner, outer| inner.starts_with(outer));
    folders
}

/// The lock files among the ignored paths.
pub fn lock_files_among(ignored: &[PathBuf], origin: &Path, hidden: &[PathBuf]) -> Vec<PathBuf> {
    let is_lock_file = |path: &&PathBuf| path.to_str().is_some() && LOCK_FILES.iter().any(|name| path.ends_with(name));
    let is_shown = |path: &&PathBuf| !hidden.iter().any(|hidden| hides(hidden, &origin.join(path), origin));
    ignored.iter().filter(is_lock_file).filter(is_shown).cloned().collect()
}

/// The project itself shows through a hidden folder around it.
fn hides(hidden: &Path, real: &Path, origin: &Path) -> bool {
    real.starts_with(hidden) && !(origin.starts_with(hidden) && real.starts_with(origin))
}

pub fn copy_lock_files(lock_files: &[PathBuf], origin: &Path, root: &Path) -> Result<()> {
    let mut in_origin = Below::new(origin);
    let mut in_copy = Below::new(root);
    for file in lock_files {
        if has_place(&mut in_copy, file)? && in_origin.metadata(file)?.is_some_and(|found| found.is_file()) {
            fs::copy(origin.join(file), root.join(file)).at(file)?;
        }
    }
    Ok(())
}

fn has_place(below: &mut Below, path: &Path) -> Result<bool> {
    Ok(below.is_folder(path.parent().unwrap_or(Path::new("")))? && below.metadata(path)?.is_none())
}

/// Links to what is in each folder. The sandbox keeps the links' targets read-only.
pub fn link(folders: &[PathBuf], origin: &Path, root: &Path) -> Result<()> {
    let mut below = Below::new(root);
    for folder in folders {
        if has_place(&mut below, folder)? && origin.join(folder).is_dir() {
            mirror(&origin.join(folder), &root.join(folder), origin, root)?;
        }
    }
    Ok(())
}

/// A real folder of links, not one link: tools can add caches to it, and a monorepo's links to its own
/// packages lead to the workspace's.
fn mirror(from: &Path, to: &Path, origin: &Path, root: &Path) -> Result<()> {
    fs::create_dir(to).at(to)?;
    for entry in fs::read_dir(from).at(from)? {
        let entry = entry.at(from)?;
        let source = entry.path();
        let name = entry.file_name();
        let link = to.join(&name);
        let name = name.to_string_lossy();
        let kind = entry.file_type().at(&source)?;
        if LEFT_OUT.contains(&&*name) || name.starts_with(".env.") {
            continue;
        }
        if kind.is_dir() && (name.starts_with('@') || name == ".bin") {
            mirror(&source, &link, origin, root)?;
            continue;
        }
        let real = if kind.is_symlink() { source.canonicalize().ok() } else { None };
        let own = real.and_then(|real| Some(root.join(real.strip_prefix(origin).ok()?))).filter(|own| own.exists());
        symlink(own.unwrap_or(source), &link).at(&link)?;
    }
    Ok(())
}

/// The folders as lines of an ignore file.
pub fn ignore_rules(folders: &[PathBuf]) -> String {
    let escape = |c: char| (!c.is_alphanumeric() && c != '/').then_some('\\').into_iter().chain([c]);
    let rule =
        |folder: &PathBuf| format!("\n/{}\n", folder.to_string_lossy().chars().flat_map(escape).collect::<String>());
    folders.iter().map(rule).collect()
}
