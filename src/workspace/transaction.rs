//! Changes several of the user's files as one step: if any part fails, the earlier ones are undone.

use std::collections::HashMap;
use std::fs::{self, Metadata};
use std::io;
use std::os::unix::fs::{MetadataExt, PermissionsExt, symlink};
use std::path::{Path, PathBuf};

use super::files::{self, At, unless_missing};
use crate::task::{Code, Error, Result};

/// Paths are from the root. A file that is replaced is in both lists.
#[derive(Default)]
pub struct Transaction {
    /// Each with what it was like when it was judged.
    pub removals: Vec<(PathBuf, Metadata)>,
    pub additions: Vec<Addition>,
}

pub struct Addition {
    pub path: PathBuf,
    pub source: PathBuf,
    /// `None` keeps the source's.
    pub mode: Option<u32>,
}

enum Step {
    Moved { from: PathBuf, to: PathBuf },
    MadeFolder(PathBuf),
}

impl Transaction {
    pub fn commit(&self, root: &Path) -> Result<()> {
        // Beside the files, so that a full disk shows before any is touched and the rest is renaming.
        let staging = tempfile::Builder::new().prefix(".errand-apply-").tempdir_in(root).at(root)?;
        for (number, addition) in self.additions.iter().enumerate() {
            addition.stage(&staging.path().join(number.to_string())).at(&root.join(&addition.path))?;
        }
        let mut steps = Vec::new();
        if let Err(error) = self.swap(root, staging.path(), &mut steps) {
            let failures = steps.iter().rev().filter(|step| step.undo().is_err()).count();
            return Err(match failures {
                0 => Error { message: format!("nothing was applied: {}", error.message), ..error },
                _ => {
                    error.hint(format!("Not all could be undone. Your files are in {}/old.", staging.keep().display()))
                }
            });
        }
        for (path, _) in &self.removals {
            // As git does, a folder goes with its last file.
            let mut folders = path.ancestors().skip(1).filter(|folder| !folder.as_os_str().is_empty());
            let is_real = |folder: &Path| folder.canonicalize().is_ok_and(|real| real == folder);
            folders.all(|folder| is_real(&root.join(folder)) && fs::remove_dir(root.join(folder)).is_ok());
        }
        Ok(())
    }

    fn swap(&self, root: &Path, staging: &Path, steps: &mut Vec<Step>) -> Result<()> {
        let mut leaving: HashMap<&Path, &Metadata> = self.removals.iter().map(|(path, was)| (&**path, was)).collect();
        // A replaced file waits for its successor, so that it is missing only for an instant.
        let replaced: Vec<_> = self.additions.iter().map(|addition| leaving.remove(&*addition.path)).collect();
        let set_aside = |path: &Path, was: &Metadata, steps: &mut Vec<Step>| {
            let (file, kept) = (root.join(path), staging.join("old").join(path));
            let stamp = |file: &Metadata| (file.ino(), file.len(), file.mtime(), file.mtime_nsec());
            if stamp(&file.symlink_metadata().at(&file)?) != stamp(was) {
                return Err(changed_meanwhile(path));
            }
            kept.parent().map_or(Ok(()), fs::create_dir_all).at(&kept)?;
            rename(&file, &kept, steps).at(&file)
        };
        leaving.into_iter().try_for_each(|(path, was)| set_aside(path, was, steps))?;
        for (number, (Addition { path, .. }, was)) in self.additions.iter().zip(replaced).enumerate() {
            make_way(root, path, steps)?;
            was.map_or(Ok(()), |was| set_aside(path, was, steps))?;
            let file = root.join(path);
            match unless_missing(file.symlink_metadata()).at(&file)? {
                Some(found) if found.is_dir() && holds_no_file(&file).at(&file)? => {
                    rename(&file, &staging.join(format!("{number}.emptied")), steps).at(&file)?;
                }
                Some(_) => return Err(changed_meanwhile(path)),
                None => {}
            }
            rename(&staging.join(number.to_string()), &file, steps).at(&file)?;
        }
        Ok(())
    }
}

impl Addition {
    fn stage(&self, staged: &Path) -> io::Result<()> {
        if self.source.is_symlink() {
            return symlink(self.source.read_link()?, staged);
        }
        fs::copy(&self.source, staged)?;
        self.mode.map_or(Ok(()), |mode| fs::set_permissions(staged, PermissionsExt::from_mode(mode)))
    }
}

impl Step {
    fn undo(&self) -> io::Result<()> {
        match self {
            Self::Moved { from, to } => fs::rename(to, from),
            Self::MadeFolder(folder) => fs::remove_dir(folder),
        }
    }
}

fn rename(from: &Path, to: &Path, steps: &mut Vec<Step>) -> io::Result<()> {
    fs::rename(from, to)?;
    steps.push(Step::Moved { from: from.to_owned(), to: to.to_owned() });
    Ok(())
}

/// Makes the folders above a path. Each is looked at afresh, so that no write goes through a symlink.
fn make_way(root: &Path, path: &Path, steps: &mut Vec<Step>) -> Result<()> {
    let mut folder = root.to_owned();
    for name in path.parent().unwrap_or(Path::new("")) {
        folder.push(name);
        match unless_missing(folder.symlink_metadata()).at(&folder)? {
            Some(found) if found.is_dir() => {}
            Some(_) => return Err(changed_meanwhile(path)),
            None => {
                fs::create_dir(&folder).at(&folder)?;
                steps.push(Step::MadeFolder(folder.clone()));
            }
        }
    }
    Ok(())
}

fn holds_no_file(folder: &Path) -> io::Result<bool> {
    for entry in fs::read_dir(folder)? {
        let entry = entry?;
        if !entry.file_type()?.is_dir() || !holds_no_file(&entry.path())? {
            return Ok(false);
        }
    }
    Ok(true)
}

fn changed_meanwhile(path: &Path) -> Error {
    Error::new(Code::ApplyConflict, format!("{} changed while it was being applied", files::show(path)))
        .hint("Apply again.")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_failure_halfway_undoes_every_step() {
        let (root, sources) = (tempfile::tempdir().unwrap(), tempfile::tempdir().unwrap());
        let (root, source) = (root.path(), sources.path().join("new"));
        fs::write(&source, "new").unwrap();
        let mut transaction = Transaction::default();
        for name in ["deleted", "replaced", "saved meanwhile"] {
            fs::write(root.join(name), "old").unwrap();
            transaction.removals.push((name.into(), root.join(name).metadata().unwrap()));
        }
        for name in ["replaced", "folder/added", "saved meanwhile"] {
            transaction.additions.push(Addition { path: name.into(), source: source.clone(), mode: None });
        }
        fs::write(root.join("saved meanwhile"), "the user's").unwrap();

        assert_eq!(transaction.commit(root).unwrap_err().code, Code::ApplyConflict);
        let read = |name| fs::read_to_string(root.join(name)).unwrap();
        assert_eq!(["deleted", "replaced", "saved meanwhile"].map(read), ["old", "old", "the user's"]);
        assert_eq!(fs::read_dir(root).unwrap().count(), 3);
    }
}
