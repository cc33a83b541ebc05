//! Tells which of the machine's files a command may change.

use std::collections::HashSet;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use crate::sandbox::rules::{Permit, Rules};

/// A device and an inode. A file system that ignores case has many names for one.
type Inode = (u64, u64);

pub struct WritableFiles {
    rules: Rules,
    /// What lies in a writable folder and may not be written itself.
    guarded: HashSet<Inode>,
    /// The folders around those. If one were renamed, it would take them out of their rule.
    around_guarded: HashSet<Inode>,
}

impl WritableFiles {
    pub fn new(rules: Rules) -> Self {
        let mut guarded = HashSet::new();
        let mut around_guarded = HashSet::new();
        for (path, _) in rules.paths.iter().filter(|(_, permit)| **permit < Permit::Write) {
            if path.parent().is_some_and(|folder| rules.permit_at(folder) == Permit::Write)
                && let Some(found) = inode(path)
            {
                guarded.insert(found);
                around_guarded.extend(path.ancestors().skip(1).filter_map(inode));
            }
        }
        Self { rules, guarded, around_guarded }
    }

    /// If so, Landlock grants that folder entry by entry, and by itself allows no new one.
    pub fn has_guarded(&self) -> bool {
        !self.guarded.is_empty()
    }

    /// No symlink lies on the way to the path, which need not exist.
    pub fn contains(&self, path: &Path) -> bool {
        let Some((top, Permit::Write)) = self.rules.around(path) else { return false };
        let below_top = path.ancestors().take_while(|step| *step != top);
        !self.has_guarded() || !below_top.filter_map(inode).any(|step| self.guarded.contains(&step))
    }

    /// Whether an entry at the path may come, go or be renamed.
    pub fn may_replace(&self, path: &Path) -> bool {
        let holds_guarded = inode(path).is_some_and(|entry| self.around_guarded.contains(&entry));
        self.contains(path) && path.parent().is_some_and(|folder| self.contains(folder)) && !holds_guarded
    }
}

fn inode(path: &Path) -> Option<Inode> {
    path.symlink_metadata().ok().map(|found| (found.dev(), found.ino()))
}
