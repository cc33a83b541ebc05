//! Works out how a turn's changes fit into the user's files as they are now. The list of changes, the diff and
//! `apply` all come from this.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::fs::{self, Metadata};
use std::path::{Component, Path, PathBuf};

use super::files::{self, At, Below};
use super::git::Git;
use super::merge::{MergeSides, TextMerges};
use super::site::Site;
use super::tree::{self, DiffEntry, FileVersion, Renames};
use crate::host;
use crate::task::{ApplyHistory, Error, FilesApply, PathForm, Result, Trees};

const MOST_NAMED_LINES: usize = 5;

/// A turn, and what has become of its workspace's changes so far.
pub struct Review<'a> {
    pub trees: &'a Trees,
    pub history: &'a ApplyHistory,
    /// The user's directory. Without it, the changes are as the task made them.
    pub target: Option<&'a Path>,
    pub selection: &'a Selection,
}

/// Which of the changes are meant. No paths means all.
#[derive(Default)]
pub struct Selection {
    pub paths: Vec<PathBuf>,
    pub form: PathForm,
    /// Where the caller is. A typed relative path is tried from here, and then from the project's root.
    pub directory: Option<PathBuf>,
}

pub struct Landing {
    /// The workspace's trees between which the changes lie.
    pub(super) base: String,
    pub(super) after: String,
    pub(super) steps: Vec<LandingStep>,
    /// The changes that the selection leaves out.
    pub unselected: usize,
    /// Each of the user's files that a step depends on, as it was found.
    pub(super) found: BTreeMap<PathBuf, Option<Metadata>>,
}

pub(super) struct LandingStep {
    /// What the task did.
    pub change: DiffEntry,
    /// What is to happen to the user's files for it.
    pub effect: DiffEntry,
    pub fit: Fit,
}

#[derive(PartialEq)]
pub(super) enum Fit {
    /// The user has it already.
    Done,
    Exact,
    Merged,
    /// The effect leaves the choice to the user, by markers or by keeping the file.
    Conflict(String),
    /// Nothing can be written for it.
    Blocked(String),
}

impl Landing {
    /// Each changed path, from the root.
    pub fn paths(&self) -> impl Iterator<Item = &Path> {
        self.steps.iter().flat_map(|step| step.change.paths())
    }

    /// Each as its path and the reason.
    pub(super) fn conflicts(&self) -> impl Iterator<Item = String> {
        self.steps.iter().filter_map(|step| match &step.fit {
            Fit::Conflict(why) | Fit::Blocked(why) => Some(format!("{} ({why})", files::show(step.change.path()))),
            _ => None,
        })
    }
}

impl Selection {
    /// Parts the entries into those that are meant and the rest.
    pub(super) fn split(&self, entries: Vec<DiffEntry>, root: &Path) -> Result<(Vec<DiffEntry>, Vec<DiffEntry>)> {
        match self.form {
            _ if self.paths.is_empty() => Ok((entries, Vec::new())),
            PathForm::Typed => self.split_typed(entries, root),
            PathForm::Listed => self.split_listed(entries),
        }
    }

    fn split_typed(&self, entries: Vec<DiffEntry>, root: &Path) -> Result<(Vec<DiffEntry>, Vec<DiffEntry>)> {
        let holds = |entry: &DiffEntry, chosen: &Path| entry.paths().any(|path| path.starts_with(chosen));
        let mut chosen = Vec::new();
        for named in &self.paths {
            let starts = self.directory.as_deref().into_iter().chain([root]);
            let readings = starts.filter_map(|start| from_root(&start.join(named), root));
            let mut readings = readings.filter(|path| entries.iter().any(|entry| holds(entry, path)));
            chosen.push(readings.next().ok_or_else(|| no_changes_at(named))?);
        }
        Ok(entries.into_iter().partition(|entry| chosen.iter().any(|path| holds(entry, path))))
    }

    fn split_listed(&self, entries: Vec<DiffEntry>) -> Result<(Vec<DiffEntry>, Vec<DiffEntry>)> {
        let listed: HashSet<&PathBuf> = self.paths.iter().collect();
        let is_listed = |entry: &DiffEntry| entry.paths().all(|path| listed.contains(&as_in_diff(path)));
        let (chosen, rest): (Vec<_>, Vec<_>) = entries.into_iter().partition(is_listed);
        let found: HashSet<PathBuf> = chosen.iter().flat_map(DiffEntry::paths).map(as_in_diff).collect();
        if let Some(missing) = self.paths.iter().find(|path| !found.contains(*path)) {
            return Err(no_changes_at(missing));
        }
        check_none_displaced(&chosen, &rest)?;
        Ok((chosen, rest))
    }
}

fn no_changes_at(path: &Path) -> Error {
    let message = format!("the task has no changes left at {}", files::show(path));
    Error::invalid(message, "`errand diff --stat` lists the files.")
}

/// git escapes ASCII's control characters, but the others, and bytes that are not UTF-8, are lost in a readable diff.
fn as_in_diff(path: &Path) -> PathBuf {
    let is_lost = |c: char| c.is_control() && !c.is_ascii();
    path.to_string_lossy().replace(is_lost, "\u{fffd}").into()
}

/// Where a file became a folder or the reverse, what comes would remove what was there, though that is left out.
fn check_none_displaced(chosen: &[DiffEntry], rest: &[DiffEntry]) -> Result<()> {
    let coming: HashSet<&Path> = chosen.iter().filter_map(|entry| Some(&*entry.after.as_ref()?.path)).collect();
    let needed: HashSet<&Path> = coming.iter().flat_map(|path| path.ancestors()).collect();
    let mut staying = rest.iter().filter_map(|entry| Some(&*entry.before.as_ref()?.path));
    match staying.find(|path| needed.contains(path) || path.ancestors().any(|folder| coming.contains(folder))) {
        Some(path) => {
            let message = format!("{} is left out, but a chosen file takes its place", files::show(path));
            Err(Error::invalid(message, "Choose both, or neither."))
        }
        None => Ok(()),
    }
}

/// No symlink in the project is followed, since the link itself may be what changed.
fn from_root(path: &Path, root: &Path) -> Option<PathBuf> {
    let plain = crate::policy::places::without_dots(path);
    let top = plain.ancestors().find(|top| *top == root || host::resolve(top).as_deref() == Some(root))?;
    plain.strip_prefix(top).ok().map(Path::to_owned)
}

impl Site<'_> {
    /// What `apply` would do now. For a turn that has landed, it is what that turn brought.
    pub async fn landing(&self, review: &Review<'_>) -> Result<Landing> {
        match review.target {
            Some(target) if !review.history.has_landed() => self.pending(review, target).await,
            _ => self.fit(review.history.own_base(review.trees), &review.trees.after, None, review.selection).await,
        }
    }

    /// The changes since the last apply that the user has not backed out.
    pub async fn pending(&self, review: &Review<'_>, target: &Path) -> Result<Landing> {
        let standing = self.standing(review.history, target).await?;
        let base = standing.last().map_or(&review.trees.before, |apply| &apply.landed);
        self.fit(base, &review.trees.after, Some(target), review.selection).await
    }

    /// The applies that still show in the user's files. Those after them have been backed out, as by `git stash`.
    pub async fn standing<'h>(&self, history: &'h ApplyHistory, target: &Path) -> Result<&'h [FilesApply]> {
        let applies = &history.applies[..];
        let git = self.git().await?;
        let mut standing = applies;
        let mut before_them: BTreeMap<PathBuf, Option<FileVersion>> = BTreeMap::new();
        for (number, apply) in applies.iter().enumerate().rev() {
            let Some(undo) = &apply.undo else { break };
            let entries = tree::compare(git, &undo.before, &undo.after, Renames::Split).await?;
            before_them.extend(entries.into_iter().map(|entry| (entry.path().to_owned(), entry.before)));
            let now = UsersFiles::read(git, target, before_them.keys().map(PathBuf::as_path)).await?;
            let is_back =
                |(path, version): (&PathBuf, &Option<FileVersion>)| now.versions.get(path) == version.as_ref();
            if !before_them.is_empty() && before_them.iter().all(is_back) {
                standing = &applies[..number];
            }
        }
        Ok(standing)
    }

    pub(super) async fn fit(
        &self,
        base: &str,
        after: &str,
        target: Option<&Path>,
        selection: &Selection,
    ) -> Result<Landing> {
        let git = self.git().await?;
        let root = target.or(self.workspace.origin.as_deref()).unwrap_or(Path::new("/"));
        let (changes, unselected) = selection.split(tree::compare(git, base, after, Renames::Found).await?, root)?;
        let mut landing = Landing {
            base: base.to_owned(),
            after: after.to_owned(),
            steps: Vec::new(),
            unselected: unselected.len(),
            found: BTreeMap::new(),
        };
        let Some(target) = target else {
            landing.steps = changes.into_iter().map(|change| LandingStep::same(change, Fit::Exact)).collect();
            return Ok(landing);
        };
        let users = UsersFiles::read(git, target, changes.iter().flat_map(DiffEntry::paths)).await?;
        let shared = changes.iter().filter_map(|change| sides_of(change, &users.versions)).collect();
        let merges = merge_where_needed(git, shared).await?;
        for change in changes {
            let is_off_limits = change.paths().any(|path| is_off_limits(target, path));
            let step = if is_off_limits {
                LandingStep::same(change, Fit::Blocked("inside git's own files".into()))
            } else {
                judge(change, &users.versions, &merges)
            };
            landing.steps.push(step);
        }
        check_room(target, &mut landing.steps)?;
        Ok(Landing { found: users.found, ..landing })
    }
}

impl LandingStep {
    fn same(change: DiffEntry, fit: Fit) -> Self {
        Self { effect: change.clone(), change, fit }
    }
}

/// Some of the user's files, as they are now.
pub(super) struct UsersFiles {
    pub versions: HashMap<PathBuf, FileVersion>,
    found: BTreeMap<PathBuf, Option<Metadata>>,
}

impl UsersFiles {
    pub async fn read(git: &Git, root: &Path, paths: impl Iterator<Item = &Path>) -> Result<Self> {
        let mut below = Below::new(root);
        let mut found = BTreeMap::new();
        for path in paths.collect::<BTreeSet<_>>() {
            found.insert(path.to_owned(), below.file(path)?);
        }
        let present: Vec<PathBuf> =
            found.iter().filter(|(_, file)| file.is_some()).map(|(path, _)| path.clone()).collect();
        let versions = present.iter().cloned().zip(tree::store(git, root, &present).await?).collect();
        Ok(Self { versions, found })
    }
}

/// `None` unless the task leaves a file that the user has too, under its old name or else its new one.
fn sides_of<'a>(change: &'a DiffEntry, users: &'a HashMap<PathBuf, FileVersion>) -> Option<MergeSides<'a>> {
    let theirs = change.after.as_ref()?;
    let base = change.before.as_ref().filter(|base| users.contains_key(&base.path));
    Some(MergeSides { base, mine: users.get(&base.unwrap_or(theirs).path)?, theirs })
}

fn judge(change: DiffEntry, users: &HashMap<PathBuf, FileVersion>, merges: &TextMerges) -> LandingStep {
    let mine = change.before.as_ref().and_then(|base| users.get(&base.path));
    let in_its_place = change.after.as_ref().and_then(|theirs| users.get(&theirs.path));
    let effect =
        |before: Option<&FileVersion>, after: Option<FileVersion>| DiffEntry { before: before.cloned(), after };
    let nothing = effect(None, None);
    let (effect, fit) = match (&change.before, mine, &change.after, in_its_place) {
        (_, None, None, _) => (nothing, Fit::Done),
        (Some(base), Some(mine), None, _) if mine.has_same_contents(base) => (effect(Some(mine), None), Fit::Exact),
        (_, Some(_), None, _) => (nothing, Fit::Conflict("changed here, deleted by the task".into())),
        (_, None, Some(theirs), Some(other)) if other.has_same_contents(theirs) => (nothing, Fit::Done),
        (None, None, Some(theirs), None) => (effect(None, Some(theirs.clone())), Fit::Exact),
        (Some(_), None, Some(theirs), None) => {
            (effect(None, Some(theirs.clone())), Fit::Conflict("deleted here, changed by the task".into()))
        }
        (_, None, Some(theirs), Some(other)) => {
            let why = "exists here already".into();
            match merges.get(MergeSides { base: None, mine: other, theirs }) {
                Some(marked) => (
                    effect(Some(other), Some(FileVersion { id: marked.id.clone(), ..other.clone() })),
                    Fit::Conflict(why),
                ),
                None => (nothing, Fit::Blocked(why)),
            }
        }
        (base, Some(mine), Some(theirs), _) => {
            let (result, fit) = combine(MergeSides { base: base.as_ref(), mine, theirs }, merges);
            if result == *mine && !matches!(fit, Fit::Blocked(_)) {
                (nothing, Fit::Done)
            } else {
                (effect(Some(mine), Some(result)), fit)
            }
        }
    };
    LandingStep { change, effect, fit }
}

/// Runs the merges that [`combine`] will ask for.
pub(super) async fn merge_where_needed(git: &Git, mut files: Vec<MergeSides<'_>>) -> Result<TextMerges> {
    files.retain(|sides| prevailing_side(*sides).is_none());
    TextMerges::run(git, &files).await
}

/// The side whose contents hold the edits of both, if there is one.
fn prevailing_side(MergeSides { base, mine, theirs }: MergeSides<'_>) -> Option<(&FileVersion, Fit)> {
    let is_unedited = |side| base.is_some_and(|base| base.has_same_contents(side));
    if is_unedited(mine) || mine.has_same_contents(theirs) {
        return Some((theirs, Fit::Exact));
    }
    // Only renamed or made executable, which a binary file can be too.
    (is_unedited(theirs) && mine.is_link() == theirs.is_link()).then_some((mine, Fit::Merged))
}

/// The task's version of a file, with what the user has done to it meanwhile.
pub(super) fn combine(sides: MergeSides<'_>, merges: &TextMerges) -> (FileVersion, Fit) {
    let MergeSides { base, mine, theirs } = sides;
    let keeps_my_mode = base.is_some_and(|base| base.mode == theirs.mode) && mine.is_link() == theirs.is_link();
    let result = FileVersion { mode: if keeps_my_mode { mine.mode } else { theirs.mode }, ..theirs.clone() };
    if let Some((side, fit)) = prevailing_side(sides) {
        return (FileVersion { id: side.id.clone(), ..result }, fit);
    }
    let Some(merged) = merges.get(sides) else {
        return (result, Fit::Blocked("changed on both sides, and not text".into()));
    };
    let fit = match &merged.conflicts[..] {
        [] => Fit::Merged,
        lines => {
            let more = if lines.len() > MOST_NAMED_LINES { " and more" } else { "" };
            let lines = lines[..lines.len().min(MOST_NAMED_LINES)].join(", ");
            let noun = if lines.contains([',', '-']) { "lines" } else { "line" };
            Fit::Conflict(format!("changed on both sides at {noun} {lines}{more}"))
        }
    };
    (FileVersion { id: merged.id.clone(), ..result }, fit)
}

/// Under any name: a `.git` file can point to a folder of the work tree.
fn is_off_limits(target: &Path, path: &Path) -> bool {
    let is_plain = |part| matches!(part, Component::Normal(name) if !name.eq_ignore_ascii_case(".git"));
    let is_repository =
        |folder: &Path| ["HEAD", "objects", "refs"].iter().all(|name| target.join(folder).join(name).exists());
    !path.components().all(is_plain) || path.ancestors().skip(1).any(is_repository)
}

/// Whatever stands where a file is to go, or on the way there, must be on its way out.
fn check_room(target: &Path, steps: &mut [LandingStep]) -> Result<()> {
    let open = steps.iter().filter(|step| !matches!(step.fit, Fit::Blocked(_)));
    let leaving: HashSet<PathBuf> = open.filter_map(|step| Some(step.effect.before.as_ref()?.path.clone())).collect();
    let mut below = Below::new(target);
    for step in steps.iter_mut().filter(|step| !matches!(step.fit, Fit::Blocked(_))) {
        let Some(FileVersion { path, .. }) = &step.effect.after else { continue };
        for place in path.ancestors().filter(|place| !place.as_os_str().is_empty() && !leaving.contains(*place)) {
            let why = match below.metadata(place)? {
                None => continue,
                Some(found) if found.is_dir() && (place != path || is_emptied(target, place, &leaving)?) => continue,
                Some(_) if place == path => "exists here already",
                Some(found) if found.is_symlink() => "behind a symlink",
                Some(_) => "a file is in the way",
            };
            step.fit = Fit::Blocked(why.into());
        }
    }
    Ok(())
}

fn is_emptied(root: &Path, folder: &Path, leaving: &HashSet<PathBuf>) -> Result<bool> {
    for entry in fs::read_dir(root.join(folder)).at(folder)? {
        let entry = entry.at(folder)?;
        let path = folder.join(entry.file_name());
        let is_folder = entry.file_type().at(folder)?.is_dir();
        if !(leaving.contains(&path) || (is_folder && is_emptied(root, &path, leaving)?)) {
            return Ok(false);
        }
    }
    Ok(true)
}
