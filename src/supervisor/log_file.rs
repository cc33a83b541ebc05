//! A supervisor's stderr. The file is named after the supervisor, so it holds what a spare logged before its task.

use std::fs::{File, OpenOptions};
use std::io::{self, ErrorKind};
use std::path::PathBuf;

use crate::config::Paths;
use crate::store::Store;
use crate::task::{Error, Result};

fn folder(paths: &Paths) -> PathBuf {
    paths.state.join("logs")
}

pub fn path(paths: &Paths, supervisor: &str) -> PathBuf {
    folder(paths).join(format!("{supervisor}.log"))
}

/// Only once the supervisor's bell is bound, or `gc` could take the log for a dead one's.
pub fn create(paths: &Paths, supervisor: &str) -> io::Result<File> {
    std::fs::create_dir_all(folder(paths))?;
    OpenOptions::new().create(true).append(true).open(path(paths, supervisor))
}

/// Empty if the supervisor has logged nothing.
pub fn read_log(paths: &Paths, supervisor: &str) -> Result<String> {
    match std::fs::read(path(paths, supervisor)) {
        Ok(bytes) => Ok(String::from_utf8_lossy(&bytes).into_owned()),
        Err(cause) if cause.kind() == ErrorKind::NotFound => Ok(String::new()),
        Err(cause) => Err(Error::internal("read the supervisor's log", cause)),
    }
}

/// Most supervisors log nothing, and leave no file.
pub fn remove_if_empty(paths: &Paths, supervisor: &str) {
    let path = path(paths, supervisor);
    if path.metadata().is_ok_and(|file| file.len() == 0) {
        let _ = std::fs::remove_file(path);
    }
}

/// Removes the log of each supervisor that has exited, and whose task is gone or never came.
pub fn remove_logs_without_task(paths: &Paths, store: &Store) -> Result<()> {
    let files = std::fs::read_dir(folder(paths)).into_iter().flatten().flatten();
    let supervisors = files.filter_map(|file| Some(file.file_name().to_str()?.strip_suffix(".log")?.to_owned()));
    // The store is asked second, since a live supervisor may get its task at any moment.
    let exited: Vec<String> = supervisors.filter(|supervisor| !paths.sockets().join(supervisor).exists()).collect();
    let with_task = store.supervisors()?;
    for supervisor in exited.iter().filter(|supervisor| !with_task.contains(*supervisor)) {
        let _ = std::fs::remove_file(path(paths, supervisor));
    }
    Ok(())
}
