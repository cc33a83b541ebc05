//! A landing as a list of files, as a diff to read, and as an exact patch.

use std::fs::{self, File, Metadata};
use std::io::{self, BufRead, BufReader, Read, Seek, SeekFrom};
use std::ops::Range;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::files::{self, At, Below};
use super::git::{Git, fields, nul_separated};
use super::landing::{Fit, Landing, LandingStep, Review, Selection};
use super::site::Site;
use super::tree::{self, DiffEntry, FIND_RENAMES, Renames};
use super::walk::Stamp;
use crate::task::limits::{DIFF_BYTES, NAMED_FILES};
use crate::task::{ApplyHistory, Changes, FileChange, Result, WorkspaceSecrets, text};

const DIFF_TREE: [&str; 6] = ["diff-tree", "-r", FIND_RENAMES[0], FIND_RENAMES[1], "--no-ext-diff", "--no-textconv"];
const FILE_HEADER: &[u8] = b"diff --git ";
const TOO_LARGE: &[u8] = b"[This file's changes are too large to show. `errand diff --patch` and `apply` have them.]\n";

/// A turn's changes, safe to show.
pub struct Description {
    pub changes: Changes,
    pub diff: String,
    pub basis: ReviewBasis,
}

/// A digest of what a description depends on. While that stays, it need not be worked out again.
#[derive(Default, PartialEq, Serialize, Deserialize)]
pub struct ReviewBasis(String);

impl ReviewBasis {
    fn new(history: &ApplyHistory, target: Option<&Path>, found: &[(PathBuf, Option<Metadata>)]) -> Self {
        let stamps = found.iter().map(|(path, file)| (path.as_os_str(), file.as_ref().map(Stamp::of)));
        let facts = (history, target, stamps.collect::<Vec<_>>());
        Self(text::digest(&serde_json::to_vec(&facts).expect("they are plain data")))
    }
}

impl Site<'_> {
    /// Whether [`Self::describe_all`] would come to the same as it did on this basis.
    pub fn is_current(&self, basis: &ReviewBasis, history: &ApplyHistory) -> bool {
        let Ok(paths) = fs::read(self.basis_file(history)) else { return false };
        let target = self.users_directory();
        let mut below = Below::new(target.unwrap_or(Path::new("/")));
        let look = |path: PathBuf| {
            let found = below.file(&path).ok().flatten();
            (path, found)
        };
        ReviewBasis::new(history, target, &fields(&paths).map(super::git::path).map(look).collect::<Vec<_>>()) == *basis
    }

    /// Lists the user's files that a turn's description depends on. A name may hold a secret, so it is not in the store.
    fn basis_file(&self, history: &ApplyHistory) -> PathBuf {
        self.repository().join(format!("turn-{}.paths", history.turn))
    }

    /// [`Self::describe`] for all of a turn's changes, in the directory that it was started for.
    pub async fn describe_all(
        &self,
        changes: Changes,
        history: &ApplyHistory,
        secrets: &WorkspaceSecrets,
    ) -> Result<Description> {
        let Some(trees) = changes.trees.clone() else {
            return Ok(Description { changes, diff: String::new(), basis: ReviewBasis::default() });
        };
        let review =
            Review { trees: &trees, history, target: self.users_directory(), selection: &Selection::default() };
        self.describe(changes, &review, secrets).await
    }

    /// Completes `changes` with the files that `apply` would change now.
    pub async fn describe(
        &self,
        changes: Changes,
        review: &Review<'_>,
        secrets: &WorkspaceSecrets,
    ) -> Result<Description> {
        let described = self.describe_plainly(changes, review).await;
        let (mut changes, patch, basis) = described.map_err(|error| secrets.scrub_error(error))?;
        let names = changes.names_mut();
        let texts: Vec<&str> = names.iter().map(|name| name.as_str()).chain([patch.as_str()]).collect();
        let secrets = secrets.found_in(&texts);
        for name in names {
            *name = secrets.scrub(name);
        }
        Ok(Description { changes, diff: secrets.scrub(&patch), basis })
    }

    /// With any secrets still in them.
    async fn describe_plainly(&self, changes: Changes, review: &Review<'_>) -> Result<(Changes, String, ReviewBasis)> {
        let (landing, basis) = match self.landing(review).await {
            Ok(landing) => {
                let mut found: Vec<_> = landing.found.clone().into_iter().collect();
                found.extend(self.applied_files(review).await?);
                if review.selection.paths.is_empty() && review.target == self.users_directory() {
                    let paths: Vec<PathBuf> = found.iter().map(|(path, _)| path.clone()).collect();
                    files::replace(&self.basis_file(review.history), nul_separated(&paths))?;
                }
                (landing, ReviewBasis::new(review.history, review.target, &found))
            }
            // A file of the user's that cannot be read must not withhold the task's work. `apply` names it.
            Err(_) => (self.landing(&Review { target: None, ..*review }).await?, ReviewBasis::default()),
        };
        let git = self.git().await?;
        let [before, after] = shown_trees(git, &landing).await?;
        let mut files = Vec::new();
        let mut patch = String::new();
        if before != after {
            let (entries, counts, readable) = tokio::try_join!(
                tree::compare(git, &before, &after, Renames::Found),
                counts(git, &before, &after),
                readable_patch(git, &before, &after),
            )?;
            patch = readable;
            files = entries.iter().zip(counts).map(|(entry, counts)| file_change(entry, counts)).collect();
        }
        let changes = Changes {
            files_changed: files.len(),
            added: files.iter().filter_map(|file| file.added).sum(),
            removed: files.iter().filter_map(|file| file.removed).sum(),
            files,
            conflicts: landing.conflicts().take(NAMED_FILES).collect(),
            ..changes
        };
        Ok((changes, patch, basis))
    }

    /// The user's files that tell whether an earlier apply has been backed out.
    async fn applied_files(&self, review: &Review<'_>) -> Result<Vec<(PathBuf, Option<Metadata>)>> {
        let Some(target) = review.target.filter(|_| !review.history.has_landed()) else { return Ok(Vec::new()) };
        let mut below = Below::new(target);
        let mut found = Vec::new();
        for undo in review.history.applies.iter().filter_map(|apply| apply.undo.as_ref()) {
            for entry in tree::compare(self.git().await?, &undo.before, &undo.after, Renames::Split).await? {
                found.push((entry.path().to_owned(), below.file(entry.path())?));
            }
        }
        Ok(found)
    }

    /// The same changes for `git apply`, with every byte.
    pub async fn exact_patch(&self, review: &Review<'_>) -> Result<Vec<u8>> {
        let git = self.git().await?;
        let [before, after] = shown_trees(git, &self.landing(review).await?).await?;
        git.bytes(&[&DIFF_TREE[..], &["--binary", "--full-index", &before, &after]].concat(), &[]).await
    }
}

/// Trees that differ by what would happen to the user's files. A conflict stands as the task left it.
async fn shown_trees(git: &Git, landing: &Landing) -> Result<[String; 2]> {
    let is_as_the_task_left_it = |step: &LandingStep| step.effect == step.change;
    if landing.unselected == 0 && landing.steps.iter().all(is_as_the_task_left_it) {
        return Ok([landing.base.clone(), landing.after.clone()]);
    }
    let shown = landing.steps.iter().map(|step| match step.fit {
        Fit::Conflict(_) | Fit::Blocked(_) => &step.change,
        _ => &step.effect,
    });
    tree::of_both_sides(git, &shown.collect::<Vec<_>>()).await
}

fn file_change(entry: &DiffEntry, [added, removed]: [Option<u64>; 2]) -> FileChange {
    let status = entry.status();
    let old_path = entry.old_path().map(files::show);
    FileChange { path: files::show(entry.path()), status, old_path, added, removed }
}

/// The lines added and removed, in the order of [`tree::compare`].
async fn counts(git: &Git, before: &str, after: &str) -> Result<Vec<[Option<u64>; 2]>> {
    let read = |line: &String| {
        let mut numbers = line.split('\t').map(|number| number.parse().ok());
        [numbers.next().flatten(), numbers.next().flatten()]
    };
    Ok(git.lines(&[&DIFF_TREE[..], &["--numstat", before, after]].concat(), &[]).await?.iter().map(read).collect())
}

async fn readable_patch(git: &Git, before: &str, after: &str) -> Result<String> {
    let scratch = files::scratch()?;
    let file = scratch.path().join("patch");
    let output = format!("--output={}", file.display());
    git.text(&[&DIFF_TREE[..], &["--patch", &output, before, after]].concat()).await?;
    let patch = File::open(&file).and_then(|patch| within_limit(BufReader::new(patch))).at(&file)?;
    Ok(text::visible(&String::from_utf8_lossy(&patch)))
}

/// Where one file's part of a patch lies.
struct PatchSection {
    header: Range<u64>,
    end: u64,
}

/// The smallest files whole, as far as the limit allows, and each other one by its name.
fn within_limit(mut patch: BufReader<File>) -> io::Result<Vec<u8>> {
    let mut sections: Vec<PatchSection> = Vec::new();
    let mut at = 0;
    loop {
        let mut start = Vec::new();
        let mut length = patch.by_ref().take(FILE_HEADER.len() as u64).read_until(b'\n', &mut start)?;
        if length == 0 {
            break;
        } else if !start.ends_with(b"\n") {
            length += patch.skip_until(b'\n')?;
        }
        let line = at..at + length as u64;
        at = line.end;
        match sections.last_mut() {
            Some(section) if start != FILE_HEADER => section.end = at,
            _ => sections.push(PatchSection { header: line, end: at }),
        }
    }
    let size = |number: usize| sections[number].end - sections[number].header.start;
    let mut by_size: Vec<usize> = (0..sections.len()).collect();
    by_size.sort_by_key(|number| size(*number));
    let mut is_whole = vec![false; sections.len()];
    let mut room = DIFF_BYTES as u64;
    for number in by_size {
        let Some(rest) = room.checked_sub(size(number)) else { break };
        room = rest;
        is_whole[number] = true;
    }

    let mut shown = Vec::new();
    let mut patch = patch.into_inner();
    for (PatchSection { header, end }, is_whole) in sections.into_iter().zip(is_whole) {
        patch.seek(SeekFrom::Start(header.start))?;
        (&mut patch).take(if is_whole { end } else { header.end } - header.start).read_to_end(&mut shown)?;
        if !is_whole {
            shown.extend(TOO_LARGE);
        }
    }
    Ok(shown)
}
