//! Finds out what a turn did to its workspace, and records it.

use std::collections::HashSet;
use std::ffi::{OsStr, OsString};
use std::fs;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};

use super::copy::Loan;
use super::files::{self, At, Below};
use super::mirror::{CopyManifest, FileRole};
use super::names;
use super::site::{self, Site, Snapshot, WorkspaceState};
use super::tree::{self, Renames, TreeEdits};
use super::walk::{self, FolderOwner, IgnoreRules};
use crate::task::limits::IGNORED_PATHS;
use crate::task::{Changes, Error, Result, SetAsideWork, Trees};

pub struct Collection {
    /// All but the list of files, which depends on the user's own. Its names may hold secrets.
    pub changes: Changes,
    pub(super) scan: Option<CopyScan>,
}

/// A lent copy as it is now.
pub(super) struct CopyScan {
    pub tree: String,
    /// What is there beside the tree and the user's unchanged ignored files.
    pub leftovers: Vec<PathBuf>,
    /// Those among them that git ignores.
    pub ignored: Vec<PathBuf>,
}

impl Site<'_> {
    /// Compares the workspace with its snapshot. Nothing may be running in it.
    pub async fn collect(&self) -> Result<Collection> {
        let place =
            Changes { workspace: self.workspace.root(), in_place: self.workspace.is_in_place(), ..Changes::default() };
        if !self.workspace.folder().exists() {
            return Ok(Collection { changes: place, scan: None });
        }
        let _lock = self.take_over().await?;
        if !site::exists(self.workspace) {
            return Ok(Collection { changes: place, scan: None });
        }
        self.roll_back().await?;
        let snapshot = self.snapshot()?;
        let mut state = self.state()?;
        let mut scan = None;
        if self.workspace.is_in_place() {
            let after = self.record_in_place(&snapshot).await?;
            state.changes.trees = Some(Trees { after, ..Trees::unchanged(&snapshot.tree) });
        } else if let Some(loan) = self.loan()? {
            let mut found = self.scan(&loan).await?;
            state.changes = self.sum_up(&mut found, &loan, &snapshot, state.trees()).await?;
            scan = Some(found);
        }
        let Trees { before, after, .. } = state.trees();
        if before != after {
            tree::keep(self.git().await?, &self.repository(), before, after).await?;
        }
        self.save_state(&state)?;
        let WorkspaceState { changes, .. } = state;
        let changes =
            Changes { workspace: place.workspace, in_place: place.in_place, left_out: snapshot.left_out, ..changes };
        Ok(Collection { changes, scan })
    }

    pub(super) async fn scan(&self, loan: &Loan) -> Result<CopyScan> {
        let root = self.workspace.root();
        let manifest = CopyManifest::read(&self.copy_folder())
            .ok_or_else(|| Error::internal("read the workspace", "the list of its files is damaged"))?;
        let excluded = self.snapshot()?.excluded;
        let set_apart = loan.set_apart.iter().map(Path::new).chain(excluded.iter().map(PathBuf::as_path));
        let written: HashSet<&OsStr> = loan.written.iter().map(OsString::as_os_str).collect();
        let git = self.git().await?;
        let over_root = git.in_work_tree(&root);
        let known = manifest.files.keys().chain(&loan.written).map(OsString::as_os_str);
        let found =
            walk::walk(&root, FolderOwner::Agent, Some(&IgnoreRules::new(&over_root, known, set_apart))).await?;

        let mut ignored = found.ignored;
        let mut changed = Vec::new();
        let mut seen = 0;
        for (path, stamp) in &found.files {
            let copied = manifest.files.get(path);
            seen += usize::from(copied.is_some());
            match copied {
                Some(copied) if copied.role == FileRole::Ignored && !written.contains(path.as_os_str()) => {
                    ignored.extend((copied.copy != Some(*stamp)).then(|| path.into()));
                }
                Some(copied) if copied.copy == Some(*stamp) => {}
                _ => changed.push(PathBuf::from(path)),
            }
        }
        let mut edits = TreeEdits::default();
        if seen < manifest.files.len() {
            let present: HashSet<&OsString> = found.files.iter().map(|(path, _)| path).collect();
            let recorded = manifest.files.iter().filter(|(_, copied)| copied.role == FileRole::Recorded);
            edits.removed = recorded.filter(|(path, _)| !present.contains(path)).map(|(path, _)| path.into()).collect();
        }
        changed.sort();
        changed.iter().try_for_each(|path| make_link_relative(&root, path).at(path))?;
        edits.written = tree::store(git, &root, &changed).await?;
        let tree = tree::edit(git, manifest.tree.as_deref(), &edits).await?;

        ignored.sort();
        let unrecordable = found.unrecordable.into_iter().filter(|path| path != Path::new(".git"));
        Ok(CopyScan { tree, leftovers: unrecordable.chain(ignored.iter().cloned()).collect(), ignored })
    }

    async fn sum_up(&self, scan: &mut CopyScan, loan: &Loan, snapshot: &Snapshot, earlier: &Trees) -> Result<Changes> {
        let root = self.workspace.root();
        let git = self.git().await?;
        let mut commits = self.collect_commits(loan, snapshot, earlier.tip.as_deref()).await;
        let entries = tree::compare(git, &snapshot.tree, &scan.tree, Renames::Found).await?;
        let mut adopted = self.moved_into_ignored(&entries, &scan.ignored, snapshot).await?;
        adopted.extend(self.committed_though_ignored(commits.tip.as_deref(), &scan.ignored, snapshot).await?);
        let adopted_paths: HashSet<PathBuf> = adopted.iter().map(|version| version.path.clone()).collect();
        scan.tree = tree::edit(git, Some(&scan.tree), &TreeEdits { removed: Vec::new(), written: adopted }).await?;
        let present = entries.iter().filter_map(|entry| entry.after.as_ref()).map(|version| &version.path);
        let private = site::private_modes(&root, present.chain(&adopted_paths).map(PathBuf::as_path));

        let mut ignored = list_ignored(&root, &scan.ignored, &adopted_paths, loan);
        let truncated = ignored.len() > IGNORED_PATHS;
        ignored.truncate(IGNORED_PATHS);
        // Whatever those commits did, the files no longer show it.
        if snapshot.tree == scan.tree && commits.tip.is_some() {
            commits.set_aside.push(SetAsideWork { name: "HEAD".into(), commit: commits.tip.clone() });
        }
        let set_aside = commits.set_aside.iter().map(|work| work.name.clone()).collect();
        let trees = Trees {
            before: snapshot.tree.clone(),
            after: scan.tree.clone(),
            private,
            tip: commits.tip,
            set_aside: commits.set_aside,
        };
        Ok(Changes { ignored, truncated, commits: commits.count, set_aside, trees: Some(trees), ..Changes::default() })
    }

    /// The tree of the user's own files now. One that git has come to ignore, or that cannot be read, is not gone.
    async fn record_in_place(&self, snapshot: &Snapshot) -> Result<String> {
        let root = self.workspace.root();
        let mirror = self.mirror(&snapshot.excluded, None).await?;
        let git = self.git().await?;
        let mut entries = tree::compare(git, &snapshot.tree, &mirror.tree, Renames::Split).await?;
        let unrecorded: HashSet<&Path> =
            snapshot.ignored.iter().chain(&mirror.left_out).map(PathBuf::as_path).collect();
        entries.retain(|entry| !entry.path().ancestors().any(|step| unrecorded.contains(step)));
        let mut below = Below::new(&root);
        let mut newly_ignored = Vec::new();
        for entry in entries.iter().filter(|entry| entry.after.is_none()) {
            if below.file(entry.path())?.is_some() {
                newly_ignored.push(entry.path().to_owned());
            }
        }
        let mut edits: TreeEdits = entries.iter().collect();
        edits.written.extend(tree::store(git, &root, &newly_ignored).await?);
        let tree = tree::edit(git, Some(&snapshot.tree), &edits).await?;
        self.hand_back(mirror)?;
        Ok(tree)
    }
}

/// The ignored files that are worth a word. One of the user's build folders stands for all that changed in it, and
/// their installed packages are not named.
fn list_ignored(root: &Path, ignored: &[PathBuf], adopted: &HashSet<PathBuf>, loan: &Loan) -> Vec<String> {
    let mut listed = Vec::new();
    for path in ignored.iter().filter(|path| !names::is_cache(path)) {
        let users_build =
            loan.ignored.iter().map(Path::new).find(|users| path.starts_with(users) && names::is_build_output(users));
        let holds_a_file = || files::files_at(root, path).any(|file| !adopted.contains(&file));
        if !users_build.is_some_and(names::is_dependency_folder) && holds_a_file() {
            let named = users_build.unwrap_or(path);
            listed.push(files::show(named) + if root.join(named).is_dir() { "/" } else { "" });
        }
    }
    listed.dedup();
    listed
}

/// A link to the copy's own path would lead nowhere once the copy is gone.
fn make_link_relative(root: &Path, path: &Path) -> std::io::Result<()> {
    let link = root.join(path);
    let Ok(target) = link.read_link() else { return Ok(()) };
    let Ok(inside) = target.strip_prefix(root) else { return Ok(()) };
    let folder = path.parent().unwrap_or(Path::new(""));
    let shared = folder.iter().zip(inside).take_while(|(one, other)| one == other).count();
    let way_up = folder.iter().skip(shared).map(|_| OsStr::new(".."));
    let relative: PathBuf = way_up.chain(inside.iter().skip(shared)).collect();
    fs::remove_file(&link)?;
    symlink(if relative == Path::new("") { Path::new(".") } else { &relative }, link)
}
