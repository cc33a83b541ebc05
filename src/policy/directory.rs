//! Which directories a task may be given.

use std::path::{Path, PathBuf};

use crate::config::{ANY_WORK_TREE, PARENT_WORKSPACE};
use crate::task::{Access, Caller, Code, Error, Result};

/// Paths with their symlinks resolved.
pub struct Surroundings<'a> {
    pub home: &'a Path,
    pub workspaces: &'a [PathBuf],
    pub work_tree: Option<&'a Path>,
    /// The entries of `allowed_dirs` that are paths.
    pub listed: &'a [PathBuf],
}

/// Judges a directory that a model chose.
pub fn check(directory: &Path, allowed_dirs: &[String], around: &Surroundings) -> Result<()> {
    let is_too_wide = |path: &Path| around.home.starts_with(path);
    let refuse = |problem: &str, hint: String| {
        Err(Error::new(Code::DirectoryNotAllowed, format!("{} {problem}", directory.display())).hint(hint))
    };
    if is_too_wide(directory) {
        return refuse("holds the whole home directory", "Pass the project's own directory as `cwd`.".into());
    }
    // A parent started in home, or dotfiles kept in git there, must not open up ~/.ssh.
    let workspaces = around.workspaces.iter().map(|folder| (PARENT_WORKSPACE, folder.as_path()));
    let implied = workspaces
        .chain(around.work_tree.map(|root| (ANY_WORK_TREE, root)))
        .filter(|(word, _)| allowed_dirs.iter().any(|entry| entry == word))
        .map(|(_, root)| root)
        .filter(|root| !is_too_wide(root));
    if implied.chain(around.listed.iter().map(PathBuf::as_path)).any(|root| directory.starts_with(root)) {
        return Ok(());
    }
    let entries = allowed_dirs.iter().map(String::as_str).chain(directory.to_str());
    let quoted: Vec<String> = entries.map(|entry| serde_json::Value::from(entry).to_string()).collect();
    refuse(
        "is outside the allowed directories",
        format!(
            "The user can allow it with this line at the top of errand's config: allowed_dirs = [{}]",
            quoted.join(", ")
        ),
    )
}

/// A model cannot have read for it what its own sandbox hides.
pub fn check_visible(directory: &Path, caller: &Caller) -> Result<()> {
    if caller.access_in(Some(directory)) == Some(Access::None) {
        let message = format!("the caller's own sandbox hides {} or a part of it", directory.display());
        return Err(Error::new(Code::AccessNotAllowed, message)
            .hint("Pass a `cwd` that you can read whole, or leave it out and ask for `none` access."));
    }
    Ok(())
}
