//! Changes several of the user's files as one step: if any part fails, the earlier ones are undone.

use std::collections::{BTreeSet, HashMap};
use std::fs::{self, Metadata};
use std::io;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};

use super::files::{self, At, Below, unless_missing};
use super::journal::{Journal, Steps, changed_meanwhile, make_way, stamp};
use crate::task::{Error, Result};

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

impl Transaction {
    pub fn commit(&self, journal: &Journal) -> Result<()> {
        let root = &journal.root;
        if self.removals.is_empty() && self.additions.is_empty() {
            return Ok(());
        }
        journal.begin()?;
        if let Err(error) = self.prepare(journal).and_then(|()| self.swap(journal)).and_then(|()| self.sync(root)) {
            journal.undo()?;
            return Err(Error { message: format!("nothing was applied: {}", error.message), ..error });
        }
        journal.end()?;
        for (path, _) in &self.removals {
            // As git does, a folder goes with its last file.
            let mut folders = path.ancestors().skip(1).filter(|folder| !folder.as_os_str().is_empty());
            let is_real = |folder: &Path| folder.canonicalize().is_ok_and(|real| real == folder);
            folders.all(|folder| is_real(&root.join(folder)) && fs::remove_dir(root.join(folder)).is_ok());
        }
        Ok(())
    }

    /// The new names must be on disk before the journal forgets the old files.
    fn sync(&self, root: &Path) -> Result<()> {
        let paths =
            self.removals.iter().map(|(path, _)| path).chain(self.additions.iter().map(|addition| &addition.path));
        let folders: BTreeSet<&Path> = paths.flat_map(|path| path.ancestors().skip(1)).collect();
        let folders: Vec<PathBuf> = folders
            .into_iter()
            .map(|folder| root.join(folder))
            .filter(|folder| files::is_real_folder(folder))
            .collect();
        files::overlap_disk_waits(&folders, |folder| files::sync(folder).at(folder))
    }

    fn prepare(&self, journal: &Journal) -> Result<()> {
        let mut below = Below::new(&journal.root);
        let mut additions = Vec::new();
        let mut copies = Vec::new();
        let mut new_folders = BTreeSet::new();
        for (number, addition) in self.additions.iter().enumerate() {
            let staged = journal.staging.join(number.to_string());
            let found = addition.stage(&staged).at(&journal.root.join(&addition.path))?;
            additions.push((addition.path.clone().into(), stamp(&found)));
            if found.is_file() {
                copies.push((addition, staged));
            }
            for folder in addition.path.ancestors().skip(1) {
                if !below.is_folder(folder)? {
                    new_folders.insert(folder);
                }
            }
        }
        // Every copy is on disk before the journal names it, and so before any of the user's files is touched.
        files::overlap_disk_waits(&copies, |(addition, staged)| {
            addition.make_durable(staged).at(&journal.root.join(&addition.path))
        })?;
        let removals = self.removals.iter().map(|(path, _)| path.into()).collect();
        journal.write(&Steps { removals, additions, new_folders: new_folders.into_iter().map(Into::into).collect() })
    }

    fn swap(&self, journal: &Journal) -> Result<()> {
        let root = &journal.root;
        let mut leaving: HashMap<&Path, &Metadata> = self.removals.iter().map(|(path, was)| (&**path, was)).collect();
        // A replaced file waits for its successor, so that it is missing only for an instant.
        let replaced: Vec<_> = self.additions.iter().map(|addition| leaving.remove(&*addition.path)).collect();
        let set_aside = |path: &Path, was: &Metadata| {
            let file = root.join(path);
            let kept = journal.set_aside(path);
            if stamp(&file.symlink_metadata().at(&file)?) != stamp(was) {
                return Err(changed_meanwhile(path));
            }
            kept.parent().map_or(Ok(()), fs::create_dir_all).at(&kept)?;
            fs::rename(&file, &kept).at(&file)
        };
        leaving.into_iter().try_for_each(|(path, was)| set_aside(path, was))?;
        for (number, (Addition { path, .. }, was)) in self.additions.iter().zip(replaced).enumerate() {
            make_way(root, path)?;
            was.map_or(Ok(()), |was| set_aside(path, was))?;
            let file = root.join(path);
            match unless_missing(file.symlink_metadata()).at(&file)? {
                Some(found) if found.is_dir() && holds_no_file(&file).at(&file)? => {
                    fs::rename(&file, journal.emptied(number)).at(&file)?;
                }
                Some(_) => return Err(changed_meanwhile(path)),
                None => {}
            }
            fs::rename(journal.staging.join(number.to_string()), &file).at(&file)?;
        }
        Ok(())
    }
}

impl Addition {
    fn stage(&self, staged: &Path) -> io::Result<Metadata> {
        if self.source.is_symlink() {
            symlink(self.source.read_link()?, staged)?;
        } else {
            fs::copy(&self.source, staged)?;
        }
        staged.symlink_metadata()
    }

    /// The mode is set on the open file, since it may forbid opening it.
    fn make_durable(&self, staged: &Path) -> io::Result<()> {
        let file = fs::File::open(staged)?;
        self.mode.map_or(Ok(()), |mode| file.set_permissions(PermissionsExt::from_mode(mode)))?;
        file.sync_all()
    }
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

#[cfg(test)]
mod tests {
    use tempfile::TempDir;

    use super::*;
    use crate::task::Code;

    const FILES: [&str; 3] = ["deleted", "replaced", "saved meanwhile"];

    /// Its last step will fail.
    fn doomed() -> (TempDir, Journal, Transaction) {
        let folder = tempfile::tempdir().unwrap();
        let root = folder.path().join("root");
        let source = folder.path().join("new");
        fs::create_dir(&root).unwrap();
        fs::write(&source, "new").unwrap();
        let mut transaction = Transaction::default();
        for name in FILES {
            fs::write(root.join(name), "old").unwrap();
            transaction.removals.push((name.into(), root.join(name).metadata().unwrap()));
        }
        for name in ["replaced", "folder/added", "deleted/inside", "saved meanwhile"] {
            transaction.additions.push(Addition { path: name.into(), source: source.clone(), mode: None });
        }
        fs::write(root.join("saved meanwhile"), "the user's").unwrap();
        let journal = Journal::of(&root, folder.path());
        (folder, journal, transaction)
    }

    /// What each entry of the root holds, in the order of their names.
    fn contents(journal: &Journal) -> Vec<String> {
        let paths: BTreeSet<_> = journal.root.read_dir().unwrap().map(|entry| entry.unwrap().path()).collect();
        paths.iter().map(|path| fs::read_to_string(path).unwrap()).collect()
    }

    #[test]
    fn a_failure_halfway_undoes_every_step() {
        let (_folder, journal, transaction) = doomed();
        assert_eq!(transaction.commit(&journal).unwrap_err().code, Code::ApplyConflict);
        assert_eq!(contents(&journal), ["old", "old", "the user's"]);
    }

    #[test]
    fn undoing_an_abandoned_apply_keeps_both_versions_of_a_file_edited_since() {
        let (_folder, journal, transaction) = doomed();
        journal.begin().unwrap();
        transaction.prepare(&journal).unwrap();
        transaction.swap(&journal).unwrap_err();
        fs::write(journal.root.join("replaced"), "edited since").unwrap();

        assert!(journal.undo().unwrap_err().message.ends_with(".orig"));
        assert_eq!(contents(&journal), ["old", "edited since", "old", "the user's"]);
        journal.undo().unwrap();
    }
}
