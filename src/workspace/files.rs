//! File operations that hold up against whatever an agent left behind.

use std::collections::HashSet;
use std::fs::{self, File, Metadata, TryLockError};
use std::io::{self, ErrorKind};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::thread;
use std::time::Duration;

use serde::Serialize;
use serde::de::DeserializeOwned;
use tempfile::TempDir;

use crate::host;
use crate::task::{Code, Error, Result, text};

const LOCK_RETRY: Duration = Duration::from_millis(10);
/// These threads wait for the disk, so their number does not follow the cores.
const DISK_WAITS_AT_ONCE: usize = 32;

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
        unless_missing(path.symlink_metadata()).at(&path)
    }

    /// Likewise, if it is a file or a symlink.
    pub fn file(&mut self, path: &Path) -> Result<Option<Metadata>> {
        Ok(self.metadata(path)?.filter(|found| found.is_file() || found.is_symlink()))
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
        if found.is_symlink() {
            continue;
        } else if !found.is_dir() && !found.is_file() {
            fs::remove_file(&path).at(&path)?;
        } else {
            give_owner_access(&path, &found).at(&path)?;
        }
        if found.is_dir() {
            for entry in fs::read_dir(&path).at(&path)? {
                pending.push(entry.at(&path)?.path());
            }
        }
    }
    Ok(())
}

pub fn give_owner_access(path: &Path, found: &Metadata) -> io::Result<()> {
    let mode = found.permissions().mode();
    let needed = if found.is_dir() { 0o700 } else { 0o400 };
    if mode & needed == needed { Ok(()) } else { fs::set_permissions(path, PermissionsExt::from_mode(mode | needed)) }
}

pub fn is_real_folder(path: &Path) -> bool {
    path.symlink_metadata().is_ok_and(|found| found.is_dir())
}

/// The files and symlinks at or below a path, from the root.
pub fn files_at<'a>(root: &'a Path, path: &Path) -> impl Iterator<Item = PathBuf> + use<'a> {
    let entries = walkdir::WalkDir::new(root.join(path)).follow_root_links(false).into_iter().flatten();
    let files = entries.filter(|entry| entry.file_type().is_file() || entry.file_type().is_symlink());
    files.filter_map(move |entry| entry.path().strip_prefix(root).ok().map(Path::to_owned))
}

/// Removes whatever is there, if anything.
pub fn remove(path: &Path) -> Result<()> {
    if is_real_folder(path) { remove_folder(path) } else { unless_missing(fs::remove_file(path)).map(drop).at(path) }
}

/// Likewise below a root, and through no symlink. As in git, a folder goes with its last file.
pub fn remove_with_empty_folders(root: &Path, path: &Path) -> Result<()> {
    if Below::new(root).is_folder(path.parent().unwrap_or(Path::new("")))? && path != Path::new("") {
        remove(&root.join(path))?;
        let mut folders = path.ancestors().skip(1).filter(|folder| !folder.as_os_str().is_empty());
        folders.all(|folder| fs::remove_dir(root.join(folder)).is_ok());
    }
    Ok(())
}

/// Moves what is at `from`, if anything. Two folders are merged, and whatever else is in the way goes.
pub fn move_over(from: &Path, to: &Path) -> Result<()> {
    let Some(found) = unless_missing(from.symlink_metadata()).at(from)? else { return Ok(()) };
    if found.is_dir() {
        // Moving a folder rewrites its `..`.
        give_owner_access(from, &found).at(from)?;
    }
    if found.is_dir() && is_real_folder(to) {
        for entry in fs::read_dir(from).at(from)? {
            let name = entry.at(from)?.file_name();
            move_over(&from.join(&name), &to.join(name))?;
        }
        return fs::remove_dir(from).at(from);
    }
    remove(to)?;
    fs::rename(from, to).at(from)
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

/// Likewise in one step, so that no reader finds a part of it.
pub fn replace(path: &Path, contents: impl AsRef<[u8]>) -> Result<()> {
    let draft = path.with_added_extension(host::random_id());
    write(&draft, contents)?;
    fs::rename(draft, path).at(path)
}

pub fn write_json(path: &Path, value: &impl Serialize) -> Result<()> {
    replace(path, serde_json::to_vec(value).map_err(io::Error::other).at(path)?)
}

pub fn read_json<T: DeserializeOwned>(path: &Path) -> Result<T> {
    serde_json::from_slice(&fs::read(path).at(path)?).map_err(io::Error::other).at(path)
}

/// git trusts the times in an index only if they are older than the index.
pub fn copy_with_time(from: &Path, to: &Path) -> Result<()> {
    let copy = || {
        let time = from.metadata()?.modified()?;
        to.parent().map_or(Ok(()), fs::create_dir_all)?;
        fs::copy(from, to)?;
        File::open(to)?.set_modified(time)
    };
    copy().at(from)
}

/// Has a file or a folder's entries survive a power cut.
pub fn sync(path: &Path) -> io::Result<()> {
    File::open(path)?.sync_all()
}

/// Does work that mostly waits for the disk, for many items at once. A file system commits waiting syncs together.
pub fn overlap_disk_waits<T: Sync>(items: &[T], work: impl Fn(&T) -> Result<()> + Sync) -> Result<()> {
    let next = AtomicUsize::new(0);
    let take_turns = || std::iter::from_fn(|| items.get(next.fetch_add(1, Ordering::Relaxed))).try_for_each(&work);
    thread::scope(|scope| {
        // This thread works too, so all is done even if the system grants no other.
        let spawn = |_| thread::Builder::new().spawn_scoped(scope, take_turns).ok();
        let others: Vec<_> = (1..items.len().min(DISK_WAITS_AT_ONCE)).map_while(spawn).collect();
        take_turns()?;
        others.into_iter().try_for_each(|other| other.join().expect("the work does not panic"))
    })
}

pub fn scratch() -> Result<TempDir> {
    scratch_in(&std::env::temp_dir())
}

/// A private folder that goes when it is dropped.
pub fn scratch_in(folder: &Path) -> Result<TempDir> {
    tempfile::Builder::new().permissions(PermissionsExt::from_mode(0o700)).tempdir_in(folder).at(folder)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn overlapped_work_reaches_each_item_once_and_loses_no_failure() {
        let visits: Vec<AtomicUsize> = (0..200).map(|_| AtomicUsize::new(0)).collect();
        let visit = |count: &AtomicUsize| {
            count.fetch_add(1, Ordering::Relaxed);
            Ok(())
        };
        overlap_disk_waits(&visits, visit).unwrap();
        assert!(visits.iter().all(|count| count.load(Ordering::Relaxed) == 1));

        let folder = scratch().unwrap();
        for missing in [0, 20, 39] {
            let mut paths = vec![folder.path().to_owned(); 40];
            paths[missing].push("missing");
            let failure = overlap_disk_waits(&paths, |path| sync(path).at(path)).unwrap_err();
            assert!(failure.message.contains("missing"));
        }
    }
}
