//! Tells whether a file that is in use has been deleted or replaced.

use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;

/// For a file that this process keeps open, so that no other can get its number.
pub struct FileIdentity {
    path: PathBuf,
    identity: (u64, u64),
}

impl FileIdentity {
    pub fn at(path: PathBuf) -> io::Result<Self> {
        path.metadata().map(|file| Self { path, identity: (file.dev(), file.ino()) })
    }

    /// A file that merely cannot be looked at is not gone.
    pub fn is_gone(&self) -> bool {
        match self.path.metadata() {
            Ok(file) => (file.dev(), file.ino()) != self.identity,
            Err(cause) => cause.kind() == io::ErrorKind::NotFound,
        }
    }
}
