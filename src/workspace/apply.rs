//! Works out how a task's changes fit into the user's files as they are now.

use std::collections::{BTreeSet, HashSet};
use std::fs::{self, File, Metadata};
use std::io::{BufRead, BufReader};
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Component, Path, PathBuf};

use super::changes::{self, DiffEntry, FileVersion};
use super::files::{self, At, Below};
use super::git::Git;
use super::index::Index;
use super::journal::Journal;
use super::site::Site;
use super::transaction::{Addition, Transaction};
use crate::host::signals::uninterrupted;
use crate::task::limits::{LABEL_BYTES, NAMED_FILES};
use crate::task::{Applied, Code, Error, Result, Trees, WorkspaceSecrets, text};

pub struct Destination<'a> {
    pub target: &'a Path,
    /// errand's state directory.
    pub state: &'a Path,
    pub is_check: bool,
}

impl Site<'_> {
    /// Brings the changes into `target`, all of them or none. git's own files there are neither read nor written.
    /// No signal that can be caught comes between the first file and the end of `record`.
    pub async fn apply(
        &self,
        trees: &Trees,
        Destination { target, state, is_check }: Destination<'_>,
        secrets: &WorkspaceSecrets,
        record: impl FnOnce() -> Result<()>,
    ) -> Result<Applied> {
        let _lock = files::lock(target).await?;
        let journal = Journal::of(target, state);
        if !is_check {
            uninterrupted(|| journal.undo())?;
        }
        let git = self.git().await?;
        let entries = changes::entries(&git, trees).await?;
        let scratch = tempfile::tempdir_in(self.repository()).at(&self.repository())?;
        let before = scratch.path().join("before");
        let after = scratch.path().join("after");
        write_out(&git, &before, entries.iter().filter_map(|entry| entry.before.as_ref())).await?;
        write_out(&git, &after, entries.iter().filter_map(|entry| entry.after.as_ref())).await?;

        let (transaction, conflicts, merged) = Default::default();
        let mut merge = Merge { git, target, below: Below::new(target), before, after, transaction, conflicts, merged };
        let mut files_changed = 0;
        for entry in &entries {
            files_changed += usize::from(merge.take(entry).await?);
        }
        merge.check_room()?;
        let show = |path: &Path| text::cut(&secrets.scrub(&files::show(path)), LABEL_BYTES).to_owned();
        if !merge.conflicts.is_empty() {
            let named = merge.conflicts.iter().map(|(path, why)| format!("{} ({why})", show(path)));
            let mut named: Vec<String> = named.take(NAMED_FILES).collect();
            named.extend(merge.conflicts.len().checked_sub(NAMED_FILES + 1).map(|more| format!("{} more", more + 1)));
            return Err(Error::new(
                Code::ApplyConflict,
                format!("nothing was applied; conflicts: {}", named.join(", ")),
            )
            .hint("Undo your own edits to those files and apply again, or take what you need from the diff."));
        }
        let merged = merge.merged.iter().take(NAMED_FILES).map(|path| show(path)).collect();
        if !is_check {
            uninterrupted(|| merge.transaction.commit(&journal).and_then(|()| record()))?;
        }
        Ok(Applied { applied: !is_check, directory: target.to_owned(), files_changed, merged, ..Applied::default() })
    }
}

async fn write_out(git: &Git, folder: &Path, versions: impl Iterator<Item = &FileVersion>) -> Result<()> {
    fs::create_dir(folder).at(folder)?;
    let index = Index::new(git, folder, &folder.with_extension("index"));
    index.put(versions.map(|version| (&*version.mode, &*version.id, &*version.path))).await?;
    index.git.text(&["checkout-index", "--all"]).await?;
    Ok(())
}

struct Merge<'a> {
    git: Git,
    target: &'a Path,
    below: Below<'a>,
    /// Folders with the changed files as the task found them, and as it left them.
    before: PathBuf,
    after: PathBuf,
    transaction: Transaction,
    conflicts: BTreeSet<(PathBuf, &'static str)>,
    merged: Vec<PathBuf>,
}

impl Merge<'_> {
    /// Plans one change, and says whether there is anything to do for it.
    async fn take(&mut self, entry: &DiffEntry) -> Result<bool> {
        let [old, new] = [&entry.before, &entry.after].map(|version| version.as_ref().map(|version| &*version.path));
        if let Some(path) = old.into_iter().chain(new).find(|path| self.is_off_limits(path)) {
            return self.conflict(path, "inside git's own files");
        }
        let found = old.map(|old| self.below.metadata(old)).transpose()?.flatten().filter(|found| !found.is_dir());
        let Some((old, found)) = old.zip(found) else {
            return match new {
                None => Ok(false),
                Some(new) if self.is_done(new)? => Ok(false),
                Some(new) if old.is_some() => self.conflict(old.unwrap_or(new), "deleted here, changed by the task"),
                Some(new) => self.add(new, None),
            };
        };
        let mine = self.target.join(old);
        let base = self.before.join(old);
        let is_untouched = is_same(&mine, &base)?;
        let Some(new) = new else {
            if !is_untouched {
                return self.conflict(old, "changed here, deleted by the task");
            }
            self.transaction.removals.push((old.to_owned(), found));
            return Ok(true);
        };
        let theirs = self.after.join(new);
        if !is_untouched && !is_same(&mine, &theirs)? {
            if !self.merge_text(&mine, &base, &theirs).await? {
                return self.conflict(old, "changed on both sides");
            }
            self.merged.push(new.to_owned());
        }
        let mode = merged_mode(&found, &base, &theirs)?;
        if old == new && is_same(&mine, &theirs)? && mode.is_none_or(|mode| mode == found.mode() & 0o777) {
            self.merged.pop_if(|merged| merged == new);
            return Ok(false);
        }
        self.transaction.removals.push((old.to_owned(), found));
        self.add(new, mode)
    }

    fn add(&mut self, path: &Path, mode: Option<u32>) -> Result<bool> {
        self.transaction.additions.push(Addition { path: path.to_owned(), source: self.after.join(path), mode });
        Ok(true)
    }

    fn conflict(&mut self, path: &Path, why: &'static str) -> Result<bool> {
        self.conflicts.insert((path.to_owned(), why));
        Ok(false)
    }

    fn is_done(&mut self, path: &Path) -> Result<bool> {
        Ok(self.below.metadata(path)?.is_some() && is_same(&self.target.join(path), &self.after.join(path))?)
    }

    /// Under any name: a `.git` file can point to a folder of the work tree.
    fn is_off_limits(&self, path: &Path) -> bool {
        let is_plain = |part| matches!(part, Component::Normal(name) if !name.eq_ignore_ascii_case(".git"));
        let is_repository =
            |folder: &Path| ["HEAD", "objects", "refs"].iter().all(|name| self.target.join(folder).join(name).exists());
        !path.components().all(is_plain) || path.ancestors().skip(1).any(is_repository)
    }

    /// Merges the user's edits into `theirs`, and says whether that worked.
    async fn merge_text(&self, mine: &Path, base: &Path, theirs: &Path) -> Result<bool> {
        if ![mine, base, theirs].iter().all(|path| path.symlink_metadata().is_ok_and(|found| found.is_file())) {
            return Ok(false);
        }
        if is_same(base, theirs)? {
            // Only renamed or made executable, which a binary file can be too.
            return fs::read(mine).and_then(|bytes| fs::write(theirs, bytes)).at(mine).map(|()| true);
        }
        // Under plain names, since these may not be UTF-8.
        let copies = ["theirs", "base", "mine"].map(|name| self.after.with_file_name(name));
        for (from, copy) in [theirs, base, mine].into_iter().zip(&copies) {
            fs::read(from).and_then(|bytes| fs::write(copy, bytes)).at(from)?;
        }
        let names = copies.each_ref().map(|copy| copy.to_string_lossy());
        let is_clean =
            self.git.output(&["merge-file", "--quiet", &names[0], &names[1], &names[2]], 0).await?.succeeded();
        fs::read(&copies[0]).and_then(|bytes| fs::write(theirs, bytes)).at(theirs)?;
        Ok(is_clean)
    }

    /// Whatever stands where a file is to go, or on the way there, must be on its way out.
    fn check_room(&mut self) -> Result<()> {
        let leaving: HashSet<&Path> = self.transaction.removals.iter().map(|(path, _)| path.as_path()).collect();
        for Addition { path, .. } in &self.transaction.additions {
            for step in path.ancestors().filter(|step| !step.as_os_str().is_empty() && !leaving.contains(step)) {
                let why = match self.below.metadata(step)? {
                    None => continue,
                    Some(found) if found.is_dir() && (step != path || is_emptied(self.target, step, &leaving)?) => {
                        continue;
                    }
                    Some(_) if step == path => "exists here already",
                    Some(found) if found.is_symlink() => "behind a symlink",
                    Some(_) => "a file is in the way",
                };
                self.conflicts.insert((path.clone(), why));
            }
        }
        Ok(())
    }
}

fn is_emptied(root: &Path, folder: &Path, leaving: &HashSet<&Path>) -> Result<bool> {
    for entry in fs::read_dir(root.join(folder)).at(folder)? {
        let entry = entry.at(folder)?;
        let path = folder.join(entry.file_name());
        let is_folder = entry.file_type().at(folder)?.is_dir();
        if !(leaving.contains(&*path) || (is_folder && is_emptied(root, &path, leaving)?)) {
            return Ok(false);
        }
    }
    Ok(true)
}

/// The user's permissions, with the task's change to the executable bit. `None` if either is a symlink.
fn merged_mode(mine: &Metadata, base: &Path, theirs: &Path) -> Result<Option<u32>> {
    let base = base.symlink_metadata().at(base)?;
    let theirs = theirs.symlink_metadata().at(theirs)?;
    let is_executable = |file: &Metadata| file.permissions().mode() & 0o100 != 0;
    let mode = mine.permissions().mode() & 0o777;
    let mode = match (is_executable(&base), is_executable(&theirs)) {
        (false, true) => mode | (mode & 0o444) >> 2,
        (true, false) => mode & !0o111,
        _ => mode,
    };
    Ok((mine.is_file() && theirs.is_file()).then_some(mode))
}

/// Whether both are files with the same bytes, or symlinks with the same target.
fn is_same(one: &Path, other: &Path) -> Result<bool> {
    let compare = || {
        let a = one.symlink_metadata()?;
        let b = other.symlink_metadata()?;
        if a.is_symlink() && b.is_symlink() {
            return Ok(one.read_link()?.as_os_str() == other.read_link()?.as_os_str());
        }
        if !a.is_file() || !b.is_file() || a.len() != b.len() {
            return Ok(false);
        }
        let mut a = BufReader::new(File::open(one)?);
        let mut b = BufReader::new(File::open(other)?);
        loop {
            let left = a.fill_buf()?;
            let right = b.fill_buf()?;
            let length = left.len().min(right.len());
            if length == 0 || left[..length] != right[..length] {
                return Ok(left.is_empty() && right.is_empty());
            }
            a.consume(length);
            b.consume(length);
        }
    };
    compare().at(one)
}
