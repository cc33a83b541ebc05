//! Reads and replaces other programs' files, keeping their links, modes and owners.

use std::fmt::Display;
use std::fs::{self, DirBuilder};
use std::io::{self, ErrorKind, Write};
use std::os::unix::fs::{DirBuilderExt, MetadataExt, fchown};
use std::path::{Path, PathBuf};

use tempfile::NamedTempFile;

use crate::task::{Code, Error, Result};

/// The text exactly as it is saved, byte-order mark included. `None` if there is no such file.
pub fn read(path: &Path) -> Result<Option<String>> {
    match fs::read(path).map(String::from_utf8) {
        Ok(Ok(text)) if !text.contains('\0') => Ok(Some(text)),
        Ok(_) => Err(unusable(path, "it is not UTF-8 text").hint("Save the file as UTF-8, then try again.")),
        Err(cause) if cause.kind() != ErrorKind::NotFound => Err(unusable(path, cause)),
        Err(_) if path.is_symlink() => Err(unusable(path, "it is a link to a file that does not exist")),
        Err(_) => Ok(None),
    }
}

/// Replacing a file needs no permission on the file itself, but its owner's wish counts.
pub fn require_writable(path: &Path) -> Result<()> {
    if fs::metadata(path).is_ok_and(|metadata| metadata.permissions().readonly()) {
        return Err(unusable(path, "it is read-only").hint("Make it writable, then try again."));
    }
    Ok(())
}

pub fn missing_directories(directory: &Path) -> Vec<PathBuf> {
    directory.ancestors().take_while(|ancestor| !ancestor.exists()).map(Path::to_owned).collect()
}

pub fn create_directory(directory: &Path) -> Result<()> {
    DirBuilder::new().recursive(true).mode(0o700).create(directory).map_err(|cause| unwritable(directory, cause))
}

/// A replacement or removal that needs only its last, atomic step. New files are private.
pub struct Staged<'a> {
    path: &'a Path,
    before: Option<&'a str>,
    /// The new text, and the file that the path leads to.
    replacement: Option<(NamedTempFile, PathBuf)>,
}

impl<'a> Staged<'a> {
    pub fn new(path: &'a Path, before: Option<&'a str>, after: Option<&str>) -> Result<Self> {
        let stage = |text: &str| -> io::Result<_> {
            let target = if before.is_some() { path.canonicalize()? } else { path.to_owned() };
            let mut file = NamedTempFile::with_prefix_in(".errand-", target.parent().unwrap_or(&target))?;
            file.write_all(text.as_bytes())?;
            if before.is_some() {
                let old = target.metadata()?;
                fchown(&file, Some(old.uid()), Some(old.gid()))?;
                file.as_file().set_permissions(old.permissions())?;
            }
            file.as_file().sync_all()?;
            Ok((file, target))
        };
        Ok(Self { path, before, replacement: after.map(stage).transpose().map_err(|cause| unwritable(path, cause))? })
    }

    pub fn commit(self) -> Result<()> {
        // A running parent rewrites its own config at any time.
        if read(self.path)?.as_deref() != self.before {
            return Err(unwritable(self.path, "another program changed it meanwhile").hint("Try again."));
        }
        match self.replacement {
            Some((file, target)) => file.persist(target).map(drop).map_err(|failure| failure.error),
            None => fs::remove_file(self.path),
        }
        .map_err(|cause| unwritable(self.path, cause))
    }
}

pub fn unusable(path: &Path, cause: impl Display) -> Error {
    Error::new(Code::InvalidConfig, format!("cannot use {}: {cause}", path.display()))
        .hint("Nothing was changed. Fix the file or move it away, then try again.")
}

pub fn unwritable(path: &Path, cause: impl Display) -> Error {
    Error::new(Code::StorageFailed, format!("cannot write {}: {cause}", path.display()))
        .hint("Check the directory's permissions and free space, then try again.")
}
