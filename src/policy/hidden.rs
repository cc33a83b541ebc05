//! What errand itself must not pass on from a task's directory: the paths that it hides from agents.

use std::path::{Path, PathBuf};

use crate::task::{Code, Error, Result};

/// The user's keys, the agents' logins, errand's own files, and what the caller's own sandbox closes.
pub struct HiddenPaths(pub Vec<PathBuf>);

impl HiddenPaths {
    /// What a diff of the directory leaves out, from that directory. A hidden folder around it does not count,
    /// just as a sandbox shows the task's directory there.
    pub fn left_out_of_diff(&self, directory: &Path) -> Result<Vec<PathBuf>> {
        if self.contains(directory) {
            return Err(Error::new(Code::DirectoryNotAllowed, format!("{} holds keys or logins", directory.display()))
                .hint("Name another directory, or leave `diff` out."));
        }
        let inside = self.0.iter().filter_map(|path| path.strip_prefix(directory).ok());
        Ok(inside.map(Path::to_owned).collect())
    }

    /// Whether a file is hidden from a task in this directory and work tree. Each of the two shows through
    /// a hidden folder around it.
    pub fn hides(&self, file: &Path, directory: &Path, work_tree: Option<&Path>) -> bool {
        let folders = [directory].into_iter().chain(work_tree);
        let open: Vec<PathBuf> = folders.filter(|folder| !self.contains(folder)).map(Path::to_owned).collect();
        let depth = |around: &[PathBuf]| {
            around.iter().filter(|outer| file.starts_with(outer)).map(|outer| outer.iter().count()).max()
        };
        depth(&self.0) > depth(&open)
    }

    fn contains(&self, path: &Path) -> bool {
        self.0.iter().any(|hidden| hidden == path)
    }
}
