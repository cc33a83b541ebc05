//! What an apply is about to do, written down first, so that any later errand can undo the part that was done.

use std::ffi::OsString;
use std::fs::{self, Metadata};
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::path::{Component, Path, PathBuf};

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use super::files::{self, At, Below, unless_missing};
use crate::host;
use crate::task::limits::NAMED_FILES;
use crate::task::{Code, Error, Result};

/// Tells one version of a file from the next, and survives a rename.
pub type FileStamp = (u64, u64, i64, i64);

pub fn stamp(file: &Metadata) -> FileStamp {
    (file.ino(), file.len(), file.mtime(), file.mtime_nsec())
}

/// It is kept in errand's state, since a project or an agent could forge one among the user's files.
pub struct Journal {
    pub root: PathBuf,
    /// Beside the files, so that a full disk shows before any is touched and the rest is renaming.
    pub staging: PathBuf,
    file: PathBuf,
}

/// Paths are from the root, and need not be UTF-8.
#[derive(Default, Serialize, Deserialize)]
pub struct Steps {
    pub removals: Vec<OsString>,
    pub additions: Vec<(OsString, FileStamp)>,
    /// Outer ones first.
    pub new_folders: Vec<OsString>,
}

impl Steps {
    /// `None` if the file is damaged. Undoing removes and renames, so no path may lead out of the root.
    pub fn parse(bytes: &[u8]) -> Option<Self> {
        let steps: Self = serde_json::from_slice(bytes).ok()?;
        let is_inside = |path: &OsString| {
            !path.is_empty() && Path::new(path).components().all(|part| matches!(part, Component::Normal(_)))
        };
        let added = steps.additions.iter().map(|(path, _)| path);
        added.chain(&steps.removals).chain(&steps.new_folders).all(is_inside).then_some(steps)
    }
}

impl Journal {
    /// The root must be locked for as long as this is used.
    pub fn of(root: &Path, state: &Path) -> Self {
        let name = base16ct::lower::encode_string(&Sha256::digest(root.as_os_str().as_encoded_bytes())[..16]);
        let staging = root.join(format!(".errand-apply-{name}"));
        Self { root: root.to_owned(), staging, file: state.join("applying").join(name) }
    }

    pub fn begin(&self) -> Result<()> {
        if self.staging.symlink_metadata().is_ok() {
            let message = format!("{} is from an apply that errand has no record of", self.staging.display());
            return Err(Error::new(Code::ApplyConflict, message).hint("Take what you need from it, and remove it."));
        }
        self.write(&Steps::default())?;
        // A private file waits here before it has its mode.
        fs::DirBuilder::new().mode(0o700).create(&self.staging).at(&self.staging)?;
        files::write(&self.staging.join(".gitignore"), "*\n")
    }

    pub fn write(&self, steps: &Steps) -> Result<()> {
        let draft = self.file.with_extension("new");
        files::write(&draft, serde_json::to_vec(steps).expect("steps are plain data"))?;
        files::sync(&draft).and_then(|()| fs::rename(&draft, &self.file)).at(&self.file)?;
        self.file.parent().map_or(Ok(()), files::sync).at(&self.file)
    }

    /// Makes final whatever was done.
    pub fn end(&self) -> Result<()> {
        self.write(&Steps::default())?;
        // Freeing a file's blocks can wait for the disk. Whatever this leaves, `remove_folder` removes or reports.
        let waiting: Vec<PathBuf> = files::files_at(&self.root, &self.staging).collect();
        let _ = files::overlap_disk_waits(&waiting, |path| fs::remove_file(self.root.join(path)).at(path));
        files::remove_folder(&self.staging)?;
        fs::remove_file(&self.file).at(&self.file)
    }

    /// Where one of the user's files waits until the end.
    pub fn set_aside(&self, path: &Path) -> PathBuf {
        self.staging.join("old").join(path)
    }

    /// Likewise, an empty folder that stood where this addition goes.
    pub fn emptied(&self, number: usize) -> PathBuf {
        self.staging.join(format!("{number}.emptied"))
    }

    /// Undoes an apply that did not end, if there is one. This may itself be interrupted and repeated.
    pub fn undo(&self) -> Result<()> {
        let Some(bytes) = unless_missing(fs::read(&self.file)).at(&self.file)? else { return Ok(()) };
        let steps = Steps::parse(&bytes).ok_or_else(|| {
            let file = self.file.display();
            let staging = self.staging.display();
            Error::new(Code::ApplyConflict, format!("{file}, the record of an unfinished apply, is damaged"))
                .hint(format!("Take what you need from {staging}, remove both, and apply again."))
        })?;
        let spared = self.reverse(&steps).map_err(|error| {
            let old = self.set_aside("".as_ref());
            error.hint(format!("Not all could be undone. Move your files out of {}, and apply again.", old.display()))
        })?;
        self.end()?;
        if spared.is_empty() {
            return Ok(());
        }
        let named: Vec<String> = spared.iter().take(NAMED_FILES).map(|path| files::show(path)).collect();
        let message = format!(
            "an unfinished apply was undone, except in files that changed since; what they held before it is in {}",
            named.join(", ")
        );
        Err(Error::new(Code::ApplyConflict, message).hint("Keep the version that you want, and apply again."))
    }

    /// Returns the originals that had to take another name.
    fn reverse(&self, steps: &Steps) -> Result<Vec<PathBuf>> {
        let root = &self.root;
        let find = |path: &OsString| Below::new(root).metadata(path.as_ref());
        for (path, staged) in &steps.additions {
            if find(path)?.is_some_and(|found| stamp(&found) == *staged) {
                fs::remove_file(root.join(path)).at(path.as_ref())?;
            }
        }
        for folder in steps.new_folders.iter().rev() {
            if find(folder)?.is_some() {
                // One that has come to hold something else stays.
                let _ = fs::remove_dir(root.join(folder));
            }
        }
        for (number, (path, _)) in steps.additions.iter().enumerate() {
            if self.emptied(number).exists() && find(path)?.is_none() {
                make_way(root, path.as_ref())?;
                fs::rename(self.emptied(number), root.join(path)).at(path.as_ref())?;
            }
        }
        let mut spared = Vec::new();
        for path in &steps.removals {
            let old = self.set_aside(path.as_ref());
            let mut place = PathBuf::from(path);
            if unless_missing(old.symlink_metadata()).at(&old)?.is_none() {
                continue;
            }
            make_way(root, &place)?;
            if find(path)?.is_some() {
                place.add_extension(format!("{}.orig", host::random_id()));
                spared.push(place.clone());
            }
            fs::rename(old, root.join(&place)).at(&place)?;
        }
        Ok(spared)
    }
}

/// Makes the folders above a path. Each is looked at afresh, so that no write goes through a symlink.
pub fn make_way(root: &Path, path: &Path) -> Result<()> {
    let mut folder = root.to_owned();
    for name in path.parent().unwrap_or(Path::new("")) {
        folder.push(name);
        match unless_missing(folder.symlink_metadata()).at(&folder)? {
            Some(found) if found.is_dir() => {}
            Some(_) => return Err(changed_meanwhile(path)),
            None => fs::create_dir(&folder).at(&folder)?,
        }
    }
    Ok(())
}

pub fn changed_meanwhile(path: &Path) -> Error {
    Error::new(Code::ApplyConflict, format!("{} changed while it was being applied", files::show(path)))
        .hint("Apply again.")
}
