//! Finds out from git what an agent changed.

use std::fs::{self, File};
use std::path::{Path, PathBuf};

use super::files::{self, At, unless_missing};
use super::git::{Git, failure};
use super::index::{self, Index};
use super::site::Site;
use crate::task::limits::{DIFF_BYTES, IGNORED_PATHS};
use crate::task::{Changes, FileChange, FileStatus, Result, Secrets, Trees, WorkspaceSecrets, text};

const DIFF_TREE: [&str; 5] = ["diff-tree", "-r", "--find-renames", "--no-ext-diff", "--no-textconv"];

/// A workspace's changes, safe to show.
pub struct Collected {
    pub changes: Changes,
    pub diff: String,
    /// What they were scrubbed of, which a check could print too.
    pub secrets: Secrets,
}

/// One file's change, exactly.
pub(crate) struct DiffEntry {
    pub before: Option<FileVersion>,
    pub after: Option<FileVersion>,
}

pub(crate) struct FileVersion {
    pub path: PathBuf,
    pub mode: String,
    pub id: String,
}

impl Site<'_> {
    /// Compares the workspace with its snapshot. Nothing may be running in it.
    pub async fn collect(&self, secrets: &WorkspaceSecrets) -> Result<Collected> {
        let (mut changes, patch) = self.compare().await.map_err(|error| secrets.scrub_error(error))?;
        let mut names: Vec<&mut String> = changes.ignored.iter_mut().collect();
        for file in &mut changes.files {
            names.push(&mut file.path);
            names.extend(&mut file.old_path);
        }
        let texts: Vec<&str> = names.iter().map(|name| name.as_str()).chain([patch.as_str()]).collect();
        let secrets = secrets.found_in(&texts);
        for name in names {
            *name = secrets.scrub(name);
        }
        Ok(Collected { changes, diff: secrets.scrub(&patch), secrets })
    }

    /// The changes and their patch, with any secrets still in them.
    async fn compare(&self) -> Result<(Changes, String)> {
        let mut changes =
            Changes { workspace: self.workspace.root(), in_place: self.workspace.is_in_place(), ..Changes::default() };
        if !self.exists() {
            return Ok((changes, String::new()));
        }
        let snapshot = self.snapshot()?;
        let (index, _lock) = self.take_index().await?;
        let trees = Trees { before: snapshot.tree, after: index.scan(&snapshot.excluded).await? };
        if !changes.in_place {
            let mut ignored = index::list(&index.git, &["--others", "--directory", "--no-empty-directory"]).await?;
            ignored.retain(|path| !snapshot.dependencies.iter().any(|folder| path.starts_with(folder)));
            ignored.retain(|path| !snapshot.lock_files.contains(path));
            changes.truncated = ignored.len() > IGNORED_PATHS;
            changes.ignored = ignored.iter().take(IGNORED_PATHS).map(|path| files::show(path)).collect();
        }
        let mut diff = String::new();
        if trees.before != trees.after {
            let git = &index.git;
            let (entries, counts, patch, ()) = tokio::try_join!(
                entries(git, &trees),
                counts(git, &trees),
                patch(git, &trees),
                self.keep(git, &trees)
            )?;
            changes.files = entries.iter().zip(counts).map(|(entry, counts)| entry.describe(counts)).collect();
            diff = patch;
        }
        changes.files_changed = changes.files.len();
        changes.added = changes.files.iter().filter_map(|file| file.added).sum();
        changes.removed = changes.files.iter().filter_map(|file| file.removed).sum();
        Ok((Changes { trees: Some(trees), ..changes }, diff))
    }

    /// Undoes what was done to a copy since its changes were collected. Ignored files stay.
    pub async fn restore(&self, trees: &Trees) -> Result<()> {
        if self.workspace.is_in_place() {
            return Ok(());
        }
        let (index, _lock) = self.take_index().await?;
        if index.scan(&self.snapshot()?.excluded).await? != trees.after {
            index.check_out(&trees.after).await?;
        }
        Ok(())
    }

    async fn take_index(&self) -> Result<(Index, File)> {
        let lock = files::lock(&self.workspace.folder()).await?;
        // Left by a git that was killed along with its supervisor.
        let stale = self.index_file().with_added_extension("lock");
        unless_missing(fs::remove_file(&stale)).at(&stale)?;
        let root = self.workspace.root();
        if !self.workspace.is_in_place() {
            files::open_up(&root)?;
        }
        Ok((Index::new(&self.git().await?, &root, &self.index_file()), lock))
    }

    /// Copies what `apply` will need out of the user's repository, where a rebase and `git gc` could drop it.
    async fn keep(&self, git: &Git, trees: &Trees) -> Result<()> {
        let listed = git.bytes(&["diff-tree", "-r", "-t", "-z", &trees.before, &trees.after], &[]).await?;
        let versions = parse(&listed).into_iter().flat_map(|entry| [entry.before, entry.after]).flatten();
        let ids = versions.map(|version| version.id).chain([trees.before.clone(), trees.after.clone()]);
        let ids = ids.map(|id| id + "\n").collect::<String>();
        let pack = self.repository().join("objects/pack/pack");
        git.bytes(&["pack-objects", "--quiet", "--window=0", &pack.to_string_lossy()], ids.as_bytes()).await?;
        Ok(())
    }
}

impl DiffEntry {
    /// The file's name before and after, as far as it exists.
    pub(super) fn paths(&self) -> impl Iterator<Item = &Path> {
        self.before.iter().chain(&self.after).map(|version| version.path.as_path())
    }

    fn describe(&self, [added, removed]: [Option<u64>; 2]) -> FileChange {
        let (status, version, old_path) = match (&self.before, &self.after) {
            (Some(before), Some(after)) if before.path != after.path => {
                (FileStatus::Renamed, Some(after), Some(files::show(&before.path)))
            }
            (Some(_), Some(after)) => (FileStatus::Modified, Some(after), None),
            (None, after) => (FileStatus::Added, after.as_ref(), None),
            (before, None) => (FileStatus::Deleted, before.as_ref(), None),
        };
        let path = version.map(|version| files::show(&version.path)).unwrap_or_default();
        FileChange { path, status, old_path, added, removed }
    }
}

pub(super) async fn entries(git: &Git, trees: &Trees) -> Result<Vec<DiffEntry>> {
    Ok(parse(&git.bytes(&[&DIFF_TREE[..], &["-z", &trees.before, &trees.after]].concat(), &[]).await?))
}

/// Reads `:MODE MODE ID ID STATUS`, then a path, or two for a rename.
pub(crate) fn parse(output: &[u8]) -> Vec<DiffEntry> {
    let mut fields = index::fields(output);
    let next = || {
        let about = String::from_utf8_lossy(fields.next()?.strip_prefix(b":")?);
        let [old_mode, new_mode, old_id, new_id, status] = about.split(' ').collect::<Vec<_>>().try_into().ok()?;
        let old_path = fields.next()?;
        let new_path = if status.starts_with('R') { fields.next()? } else { old_path };
        let version = |path, mode: &str, id: &str| {
            (mode != "000000").then(|| FileVersion { path: index::path(path), mode: mode.into(), id: id.into() })
        };
        Some(DiffEntry { before: version(old_path, old_mode, old_id), after: version(new_path, new_mode, new_id) })
    };
    std::iter::from_fn(next).collect()
}

/// The lines added and removed, in the order of [`entries`].
async fn counts(git: &Git, trees: &Trees) -> Result<Vec<[Option<u64>; 2]>> {
    let output = git.text(&[&DIFF_TREE[..], &["--numstat", &trees.before, &trees.after]].concat()).await?;
    let read = |line: &str| {
        let mut numbers = line.split('\t').map(|number| number.parse().ok());
        [numbers.next().flatten(), numbers.next().flatten()]
    };
    Ok(output.lines().map(read).collect())
}

async fn patch(git: &Git, trees: &Trees) -> Result<String> {
    let output = git.output(&[&DIFF_TREE[..], &["--patch", &trees.before, &trees.after]].concat(), DIFF_BYTES).await?;
    let patch = text::visible(&String::from_utf8_lossy(&output.stdout));
    match output.status {
        Some(status) if status.success() => Ok(patch),
        Some(_) => Err(failure("diff-tree", &output.stderr)),
        // At a line's end, so that no secret is cut in two.
        None => Ok(format!(
            "{}\n[The diff is over 8 MiB, and is cut here. The workspace and `apply` have all of it.]\n",
            patch.rsplit_once('\n').unwrap_or_default().0
        )),
    }
}
