//! Puts a turn's changes on a new branch of the user's repository. No working file is touched, and no hook runs.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::path::{Path, PathBuf};

use super::files;
use super::git::{Git, nul_separated};
use super::landing::{self, Fit, Selection, UsersFiles};
use super::merge::MergeSides;
use super::project::UsersRepository;
use super::site::{self, Site};
use super::tree::{self, DiffEntry, EntryMode, FileVersion, Renames};
use crate::host;
use crate::task::limits::NAMED_FILES;
use crate::task::{Applied, BranchApply, Code, Error, MadeBranch, Result, Trees, text};

pub struct BranchRequest<'a> {
    pub name: &'a str,
    /// For the commit of what the agent left uncommitted.
    pub message: &'a str,
    pub trees: &'a Trees,
    pub selection: &'a Selection,
    pub target: &'a Path,
}

/// A branch that can be made.
pub struct PlannedBranch {
    user: UsersRepository,
    /// The commit that the task started from, and the one on which errand's own commit goes.
    base: Option<String>,
    parent: Option<String>,
    /// What that commit holds at each path that the task or its commits touched.
    files: BTreeMap<PathBuf, Option<FileVersion>>,
    /// Those of them that are as in `base`, whatever the agent's commits made of them.
    restored: Vec<FileVersion>,
    other_branches: Vec<MadeBranch>,
    changed: Vec<PathBuf>,
    pub outcome: Applied,
}

impl PlannedBranch {
    /// Each changed path, from the root.
    pub fn paths(&self) -> impl Iterator<Item = &Path> {
        self.changed.iter().map(PathBuf::as_path)
    }
}

impl Site<'_> {
    pub async fn plan_branch(&self, request: &BranchRequest<'_>) -> Result<PlannedBranch> {
        let &BranchRequest { name, trees, selection, target, .. } = request;
        if !self.workspace.is_repository || !host::is_work_tree(target) {
            let message = format!("the task did not work on a git repository at {}", target.display());
            return Err(Error::invalid(message, "Leave `--branch` out."));
        }
        self.upgrade_snapshot().await?;
        let user = UsersRepository::open(self.program, target).await?;
        site::borrow_objects(&self.repository(), &user.objects)?;
        let git = self.git().await?;
        let base = self.snapshot()?.head;
        if let Some(base) = &base
            && user.git.commit(base).await?.is_none()
        {
            let message = format!("{} lacks the commit {base}, from which the task started", target.display());
            return Err(Error::invalid(message, "Fetch that commit, or leave `--branch` out."));
        }
        let all = tree::compare(git, &trees.before, &trees.after, Renames::Found).await?;
        let (changes, unselected) = selection.split(all, target)?;
        let is_whole = unselected.is_empty();
        let parent = trees.tip.clone().filter(|_| is_whole).or(base.clone());

        let mut other_branches = Vec::new();
        for work in trees.set_aside.iter().filter(|work| is_whole && work.commit != parent) {
            let suffix = work
                .name
                .split(|c: char| !c.is_alphanumeric())
                .filter(|word| !word.is_empty())
                .collect::<Vec<_>>()
                .join("-");
            other_branches
                .extend(work.commit.clone().map(|commit| MadeBranch { name: format!("{name}-{suffix}"), commit }));
        }
        for name in other_branches.iter().map(|branch| branch.name.as_str()).chain([name]) {
            check_name(&user.git, name).await?;
        }
        let outcome = Applied {
            directory: target.to_owned(),
            files_changed: changes.len(),
            branch: Some(name.to_owned()),
            other_branches: other_branches.iter().map(|branch| branch.name.clone()).collect(),
            remaining: unselected.len(),
            ..Applied::default()
        };
        let changed = changes.iter().flat_map(DiffEntry::paths).map(Path::to_owned).collect();
        let mut plan = PlannedBranch {
            user,
            base,
            parent,
            files: BTreeMap::new(),
            restored: Vec::new(),
            other_branches,
            changed,
            outcome,
        };
        self.choose_files(&mut plan, &changes, trees).await?;
        Ok(plan)
    }

    /// The branch ends as the reviewed files are, whatever the agent's commits hold. The user's own uncommitted
    /// edits stay off it, unless the agent committed them or built on them.
    async fn choose_files(&self, plan: &mut PlannedBranch, changes: &[DiffEntry], trees: &Trees) -> Result<()> {
        let git = self.git().await?;
        let empty = tree::empty(git).await?;
        let base = &plan.base.clone().unwrap_or(empty.clone());
        let committed = tree::compare(git, base, plan.parent.as_ref().unwrap_or(&empty), Renames::Split).await?;
        let in_base = by_path(tree::list(git, base).await?);
        refuse_submodules(&plan.changed, &in_base)?;
        let changed: HashSet<PathBuf> = plan.changed.iter().cloned().collect();
        let (reviewed, unreviewed): (Vec<_>, Vec<_>) =
            committed.into_iter().partition(|entry| changed.contains(entry.path()));
        plan.files.extend(reviewed.iter().map(|entry| (entry.path().to_owned(), None)));
        self.settle_unreviewed(plan, unreviewed, trees).await?;

        let is_open = |change: &&DiffEntry| change.paths().all(|path| !plan.files.contains_key(path));
        let open: Vec<&DiffEntry> = changes.iter().filter(is_open).collect();
        let old_paths = || open.iter().filter_map(|change| change.before.as_ref()).map(|version| &version.path);
        let scratch = files::scratch()?;
        let checkout: Vec<FileVersion> = old_paths().filter_map(|path| in_base.get(path)).cloned().collect();
        check_out(&plan.user.git, base, &checkout, scratch.path()).await?;
        let as_committed = UsersFiles::read(git, scratch.path(), old_paths().map(PathBuf::as_path)).await?.versions;
        let edited = open.iter().filter_map(|change| change.before.as_ref().zip(change.after.as_ref()));
        let with_sides = edited.map(|(before, after)| {
            let committed = as_committed.get(&before.path);
            (after, committed.map(|mine| MergeSides { base: Some(before), mine, theirs: after }))
        });
        let edits: Vec<(&FileVersion, Option<MergeSides>)> = with_sides.collect();
        let merges = landing::merge_where_needed(git, edits.iter().filter_map(|(_, sides)| *sides).collect()).await?;
        let mut results = HashMap::new();
        for (after, sides) in edits {
            if let Some(sides) = sides
                && let (result, Fit::Exact | Fit::Merged) = landing::combine(sides, &merges)
            {
                results.insert(&after.path, result);
            } else if plan.outcome.merged.len() < NAMED_FILES {
                plan.outcome.merged.push(files::show(&after.path));
            }
        }
        plan.files.extend(changes.iter().filter_map(|change| Some((change.before.as_ref()?.path.clone(), None))));
        for after in changes.iter().filter_map(|change| change.after.as_ref()) {
            plan.files.insert(after.path.clone(), results.remove(&after.path).or(Some(after.clone())));
        }
        refuse_filtered(&plan.user.git, &plan.files).await
    }

    /// A committed change that is not in the diff stays only if it is the user's own, as the task found it.
    async fn settle_unreviewed(&self, plan: &mut PlannedBranch, entries: Vec<DiffEntry>, trees: &Trees) -> Result<()> {
        let Some(tip) = plan.parent.as_ref().filter(|_| !entries.is_empty()) else { return Ok(()) };
        let git = self.git().await?;
        let users = by_path(tree::list(git, &trees.before).await?);
        let excluded = self.snapshot()?.excluded;
        let committed = entries.iter().filter_map(|entry| entry.after.clone());
        let committed: Vec<FileVersion> = committed.filter(|version| users.contains_key(&version.path)).collect();
        let scratch = files::scratch()?;
        let mut user = plan.user.git.clone();
        user.set_variable(
            "GIT_ALTERNATE_OBJECT_DIRECTORIES",
            tree::quoted(self.repository().join("objects").as_os_str()),
        );
        check_out(&user, tip, &committed, scratch.path()).await?;
        let as_checked_out = UsersFiles::read(git, scratch.path(), entries.iter().map(DiffEntry::path)).await?.versions;
        for entry in entries {
            let path = entry.path().to_owned();
            let is_users = match (&entry.after, users.get(&path)) {
                (None, None) => !excluded.iter().any(|hidden| path.starts_with(hidden)),
                (Some(after), Some(users)) => after == users || as_checked_out.get(&path) == Some(users),
                _ => false,
            };
            match entry.before {
                _ if is_users => plan.outcome.merged.push(files::show(&path)),
                Some(before) => plan.restored.push(before),
                None => drop(plan.files.insert(path, None)),
            }
        }
        plan.outcome.merged.truncate(NAMED_FILES);
        Ok(())
    }

    pub async fn make_branch(&self, plan: &PlannedBranch, request: &BranchRequest<'_>) -> Result<BranchApply> {
        let mut tips: Vec<String> = plan.other_branches.iter().map(|branch| branch.commit.clone()).collect();
        tips.extend(plan.parent.clone().filter(|_| plan.parent != plan.base));
        if !tips.is_empty() {
            self.export_commits(&tips, plan.base.as_deref(), &plan.user.objects).await?;
        }
        // The user's git stores the files, so that their line endings are as in any other commit.
        let scratch = files::scratch()?;
        let folder = scratch.path().join("files");
        std::fs::create_dir(&folder).map_err(|cause| Error::internal("make a folder", cause))?;
        let written: Vec<FileVersion> = plan.files.values().flatten().cloned().collect();
        tree::write_out(self.git().await?, &folder, &written).await?;
        let mut git = plan.user.git.over(&folder, &scratch.path().join("index"));
        git.text(&["read-tree", plan.parent.as_deref().unwrap_or("--empty")]).await?;
        let gone: Vec<PathBuf> =
            plan.files.iter().filter(|(_, file)| file.is_none()).map(|(path, _)| path.clone()).collect();
        git.bytes(&["update-index", "--force-remove", "-z", "--stdin"], &nul_separated(&gone)).await?;
        tree::put_in_index(&git, &plan.restored).await?;
        let paths: Vec<PathBuf> = written.into_iter().map(|version| version.path).collect();
        git.bytes(&["update-index", "--add", "--replace", "-z", "--stdin"], &nul_separated(&paths)).await?;
        let tree = git.text(&["write-tree", "--missing-ok"]).await?;

        if git.text(&["var", "GIT_COMMITTER_IDENT"]).await.is_err() {
            git.act_as_errand();
        }
        let commit = match &plan.parent {
            Some(parent) if git.text(&["rev-parse", &format!("{parent}^{{tree}}")]).await? == tree => parent.clone(),
            parent => {
                let mut arguments = vec!["commit-tree", "--no-gpg-sign", "-m", request.message, &tree];
                arguments.extend(parent.iter().flat_map(|parent| ["-p", parent]));
                git.text(&arguments).await?
            }
        };
        let mut branches = vec![MadeBranch { name: request.name.to_owned(), commit }];
        branches.extend(plan.other_branches.iter().cloned());
        update_refs(&git, "create", &branches).await?;
        Ok(BranchApply { directory: request.target.to_owned(), branches, is_whole: plan.outcome.remaining == 0 })
    }

    /// Refuses unless each of the branches is gone, or is as errand made it and not checked out.
    /// Returns those that are still there.
    pub async fn unchanged_branches(&self, apply: &BranchApply, target: &Path) -> Result<Vec<MadeBranch>> {
        let git = self.program.open(target).await?;
        let mut present = Vec::new();
        for branch in &apply.branches {
            let list =
                ["for-each-ref", "--format=%(objectname)%(worktreepath)", &format!("refs/heads/{}", branch.name)];
            match git.text(&list).await? {
                found if found.is_empty() => {}
                found if found == branch.commit => present.push(branch.clone()),
                _ => {
                    let message = format!("the branch {} has new commits, or is checked out", branch.name);
                    return Err(Error::new(Code::ApplyConflict, message).hint("Delete it with git, if it is to go."));
                }
            }
        }
        Ok(present)
    }

    pub async fn delete_branches(&self, branches: &[MadeBranch], target: &Path) -> Result<()> {
        update_refs(&self.program.open(target).await?, "delete", branches).await
    }
}

/// All of them or none. git makes none that exists, and deletes none that has moved.
async fn update_refs(git: &Git, verb: &str, branches: &[MadeBranch]) -> Result<()> {
    let orders: String =
        branches.iter().map(|MadeBranch { name, commit }| format!("{verb} refs/heads/{name} {commit}\n")).collect();
    git.bytes(&["update-ref", "-m", "errand apply", "--stdin"], orders.as_bytes()).await.map(drop)
}

fn by_path(versions: Vec<FileVersion>) -> HashMap<PathBuf, FileVersion> {
    versions.into_iter().map(|version| (version.path.clone(), version)).collect()
}

async fn check_name(git: &Git, name: &str) -> Result<()> {
    let full = format!("refs/heads/{name}");
    let shown = text::label(name);
    let is_plain = !name.starts_with('-') && name != "HEAD" && !name.contains('\0');
    if !is_plain || !git.output(&["check-ref-format", &full], 0).await?.succeeded() {
        return Err(Error::invalid(
            format!("`{shown}` cannot be the name of a branch"),
            "Give one such as fix/parser.",
        ));
    }
    if git.commit(&full).await?.is_some() || git.branch().await?.as_deref() == Some(name) {
        return Err(Error::invalid(format!("the branch {shown} exists already"), "Give a new name."));
    }
    Ok(())
}

/// Writes files of a commit as a checkout would, line endings included.
async fn check_out(user: &Git, commit: &str, versions: &[FileVersion], folder: &Path) -> Result<()> {
    if versions.is_empty() {
        return Ok(());
    }
    let scratch = files::scratch()?;
    let git = user.over(folder, &scratch.path().join("index"));
    git.text(&["read-tree", commit]).await?;
    let paths: Vec<PathBuf> = versions.iter().map(|version| version.path.clone()).collect();
    git.bytes(&["checkout-index", "-z", "--stdin"], &nul_separated(&paths)).await.map(drop)
}

fn refuse_submodules(changed: &[PathBuf], in_base: &HashMap<PathBuf, FileVersion>) -> Result<()> {
    let is_submodule = |path: &Path| in_base.get(path).is_some_and(|version| version.mode == EntryMode::Submodule);
    let Some(path) = changed.iter().find(|path| path.ancestors().any(is_submodule)) else { return Ok(()) };
    Err(cannot_commit(path, "is in a submodule"))
}

/// errand runs no filter, and a commit without it would hold what LFS or git-crypt is there to keep out.
async fn refuse_filtered(user: &Git, files: &BTreeMap<PathBuf, Option<FileVersion>>) -> Result<()> {
    let paths: Vec<PathBuf> = files.values().flatten().map(|version| version.path.clone()).collect();
    let filters = user.attributes(&paths, ["filter"]).await?;
    match paths.iter().zip(filters).find(|(_, [filter])| filter.as_ref().is_some_and(|name| name != "false")) {
        Some((path, _)) => Err(cannot_commit(path, "needs a filter of git's, such as LFS")),
        None => Ok(()),
    }
}

fn cannot_commit(path: &Path, why: &str) -> Error {
    Error::new(Code::ApplyConflict, format!("no branch was made, since {} {why}", files::show(path)))
        .hint("Name the other files after `--`, or apply the changes to your files and commit them yourself.")
}
