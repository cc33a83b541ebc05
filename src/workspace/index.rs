//! Keeps a git index of errand's own in step with a folder.

use std::collections::HashSet;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use super::files::Below;
use super::git::Git;
use crate::host;
use crate::task::Result;

pub struct Index {
    pub git: Git,
    pub root: PathBuf,
}

impl Index {
    pub fn new(git: &Git, root: &Path, file: &Path) -> Self {
        Self { git: git.over(root, file), root: root.to_owned() }
    }

    /// Brings the index up to date with the folder, apart from the `excluded` paths, and returns its tree.
    pub async fn scan(&self, excluded: &[PathBuf]) -> Result<String> {
        let (mut files, gone) = self.sort_out(list(&self.git, &[]).await?)?;
        // First, since a file that is gone may have become a folder.
        self.forget(gone).await?;
        files.extend(self.untracked().await?);
        self.record(files, excluded).await
    }

    /// Adds those of the paths that are files or symlinks, and returns the index's tree.
    pub async fn record(&self, mut paths: Vec<PathBuf>, excluded: &[PathBuf]) -> Result<String> {
        let excluded: HashSet<&Path> = excluded.iter().map(PathBuf::as_path).collect();
        paths.retain(|path| !path.ancestors().any(|step| excluded.contains(step)));
        let (mut files, _) = self.sort_out(paths)?;
        // In git's own order, each entry is appended.
        files.sort_unstable_by(|a, b| a.as_os_str().cmp(b.as_os_str()));
        files.dedup();
        self.git.bytes(&["update-index", "--add", "--remove", "--replace", "-z", "--stdin"], &join(files)).await?;
        self.git.text(&["write-tree"]).await
    }

    /// The files that are neither in the index nor ignored, also inside nested repositories.
    pub async fn untracked(&self) -> Result<Vec<PathBuf>> {
        let mut placeholders = Vec::new();
        let name = host::random_id();
        loop {
            let found = list(&self.git, &["--others", "--exclude-standard"]).await?;
            // git stops at a nested repository, unless the index has an entry below it.
            let nested = found.iter().filter(|path| path.as_os_str().as_bytes().ends_with(b"/"));
            let new: Vec<PathBuf> =
                nested.map(|folder| folder.join(&name)).filter(|path| !placeholders.contains(path)).collect();
            if new.is_empty() {
                self.forget(placeholders).await?;
                return Ok(found);
            }
            let empty = self.git.text(&["hash-object", "--stdin"]).await?;
            self.put(new.iter().map(|path| ("100644", empty.as_str(), path.as_path()))).await?;
            placeholders.extend(new);
        }
    }

    /// Adds entries by mode and object id.
    pub async fn put(&self, entries: impl Iterator<Item = (&str, &str, &Path)>) -> Result<()> {
        let line = |(mode, id, path): (&str, &str, &Path)| {
            [format!("{mode} {id}\t").as_bytes(), path.as_os_str().as_bytes(), b"\0"].concat()
        };
        let lines: Vec<u8> = entries.flat_map(line).collect();
        self.git.bytes(&["update-index", "-z", "--index-info"], &lines).await?;
        Ok(())
    }

    /// Makes the folder hold this tree. Files that the index does not know stay.
    pub async fn check_out(&self, tree: &str) -> Result<()> {
        self.git.text(&["read-tree", "--reset", "-u", "--no-sparse-checkout", tree]).await?;
        Ok(())
    }

    async fn forget(&self, mut paths: Vec<PathBuf>) -> Result<()> {
        if !paths.is_empty() {
            // From the end, no entry has to move.
            paths.reverse();
            self.git.bytes(&["update-index", "--force-remove", "-z", "--stdin"], &join(paths)).await?;
        }
        Ok(())
    }

    /// Parts the paths into those that git can record, and the rest.
    fn sort_out(&self, paths: Vec<PathBuf>) -> Result<(Vec<PathBuf>, Vec<PathBuf>)> {
        let mut below = Below::new(&self.root);
        let mut files = Vec::new();
        let mut rest = Vec::new();
        for path in paths {
            let is_file = below.metadata(&path)?.is_some_and(|found| found.is_file() || found.is_symlink());
            if is_file { &mut files } else { &mut rest }.push(path);
        }
        Ok((files, rest))
    }
}

/// What `git ls-files` prints with these options.
pub async fn list(git: &Git, options: &[&str]) -> Result<Vec<PathBuf>> {
    Ok(fields(&git.bytes(&[&["ls-files", "-z"], options].concat(), &[]).await?).map(path).collect())
}

/// The parts of an output under `-z`.
pub fn fields(output: &[u8]) -> impl Iterator<Item = &[u8]> {
    output.split(|byte| *byte == 0).filter(|field| !field.is_empty())
}

pub fn path(bytes: &[u8]) -> PathBuf {
    OsStr::from_bytes(bytes).into()
}

fn join(paths: Vec<PathBuf>) -> Vec<u8> {
    paths.iter().flat_map(|path| path.as_os_str().as_bytes().iter().chain(b"\0")).copied().collect()
}
