//! File operations that hold up against whatever an agent left behind.

use std::collections::HashSet;
use std::fs::{self, File, Metadata, TryLockError};
use std::io::{self, ErrorKind};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use crate::task::{Code, Error, Result, text};

const LOCK_RETRY: Duration = Duration::from_millis(10);

/// Turns an I/O error into one that names its path.
pub trait At<T> {
    fn at(self, path: &Path) -> Result<T>;
}

impl<T> At<T> for io::Result<T> {
    fn at(self, path: &Path) -> Result<T> {
        self.map_err(|cause| {
            Error::new(Code::StorageFailed, format!("cannot use {}: {cause}", show(path)))
                .hint("Check the file's permissions, and that the disk has room.")
        })
    }
}

/// A file's name on one line.
pub fn show(path: &Path) -> String {
    text::visible(&path.to_string_lossy()).replace('\n', "␊").replace('\t', "␉")
}

/// Looks at the files under a root without ever passing through a symlink.
pub struct Below<'a> {
    root: &'a Path,
    real_folders: HashSet<PathBuf>,
}

impl<'a> Below<'a> {
    pub fn new(root: &'a Path) -> Self {
        Self { root, real_folders: HashSet::from([PathBuf::new()]) }
    }

    /// `None` if nothing is there, or the way there is not all real folders.
    pub fn metadata(&mut self, path: &Path) -> Result<Option<Metadata>> {
        if !self.is_folder(path.parent().unwrap_or(Path::new("")))? {
            return Ok(None);
        }
        let path = self.root.join(path);
        match path.symlink_metadata() {
            Err(cause) if cause.kind() == ErrorKind::NotFound => Ok(None),
            found => found.map(Some).at(&path),
        }
    }

    pub fn is_folder(&mut self, path: &Path) -> Result<bool> {
        if !self.real_folders.contains(path) && self.metadata(path)?.is_some_and(|found| found.is_dir()) {
            self.real_folders.insert(path.to_owned());
        }
        Ok(self.real_folders.contains(path))
    }
}

/// Holds a folder against other errand processes until the file is dropped. Safe to cancel.
pub async fn lock(folder: &Path) -> Result<File> {
    let file = File::open(folder).at(folder)?;
    loop {
        match file.try_lock() {
            Ok(()) => return Ok(file),
            Err(TryLockError::WouldBlock) => tokio::time::sleep(LOCK_RETRY).await,
            Err(TryLockError::Error(cause)) => return Err(cause).at(folder),
        }
    }
}

/// Gives the owner access to everything, since a closed folder would hide its files, and removes pipes and
/// sockets, on which git could wait forever.
pub fn open_up(root: &Path) -> Result<()> {
    let mut pending = vec![root.to_owned()];
    while let Some(path) = pending.pop() {
        let found = path.symlink_metadata().at(&path)?;
        let mode = found.permissions().mode();
        let needed = if found.is_dir() { 0o700 } else { 0o400 };
        if found.is_symlink() {
            continue;
        } else if !found.is_dir() && !found.is_file() {
            fs::remove_file(&path).at(&path)?;
        } else if mode & needed != needed {
            fs::set_permissions(&path, PermissionsExt::from_mode(mode | needed)).at(&path)?;
        }
        if found.is_dir() {
            for entry in fs::read_dir(&path).at(&path)? {
                pending.push(entry.at(&path)?.path());
            }
        }
    }
    Ok(())
}

/// Removes a folder, read-only parts included. It may be gone already.
pub fn remove_folder(folder: &Path) -> Result<()> {
    match fs::remove_dir_all(folder) {
        Err(cause) if cause.kind() == ErrorKind::PermissionDenied => {
            open_up(folder)?;
            fs::remove_dir_all(folder).at(folder)
        }
        removed => unless_missing(removed).map(drop).at(folder),
    }
}

pub fn unless_missing<T>(outcome: io::Result<T>) -> io::Result<Option<T>> {
    match outcome {
        Err(cause) if cause.kind() == ErrorKind::NotFound => Ok(None),
        outcome => outcome.map(Some),
    }
}

/// Writes a file, and the folders above it.
pub fn write(path: &Path, contents: impl AsRef<[u8]>) -> Result<()> {
    path.parent().map_or(Ok(()), fs::create_dir_all).and_then(|()| fs::write(path, contents)).at(path)
}

/// Copies a git index with its time: git trusts the times in an index only if they are older than the index.
pub fn copy_index(from: &Path, to: &Path) -> Result<()> {
    fs::copy(from, to).and_then(|_| File::open(to)?.set_modified(from.metadata()?.modified()?)).at(from)
}
