//! Merges two sets of edits to each of some text files.

use std::collections::{BTreeSet, HashMap};
use std::fs;
use std::path::{Path, PathBuf};

use futures::{StreamExt, TryStreamExt, stream};

use super::files::{self, At};
use super::git::Git;
use super::tree::{self, EntryMode, FileVersion};
use crate::task::Result;

const OPENING: &[u8] = b"<<<<<<< yours";
const DIVIDER: &[u8] = b"=======";
const CLOSING: &[u8] = b">>>>>>> the task's";
/// This many files are written out at a time, each in its three versions.
const MERGES_IN_A_BATCH: usize = 256;
const MERGES_AT_ONCE: usize = 8;

/// A file that the user and the task both have. Without a `base`, both made it.
#[derive(Clone, Copy)]
pub(super) struct MergeSides<'a> {
    pub base: Option<&'a FileVersion>,
    pub mine: &'a FileVersion,
    pub theirs: &'a FileVersion,
}

pub(super) struct MergedText {
    pub id: String,
    /// The lines of the user's file at which it holds conflict markers, such as `3` or `10-12`.
    pub conflicts: Vec<String>,
}

/// The outcomes of many merges, which share the gits that read and store their files.
pub(super) struct TextMerges(HashMap<MergeBlobs, MergedText>);

/// All that the outcome of a merge depends on.
#[derive(Clone, PartialEq, Eq, Hash, PartialOrd, Ord)]
struct MergeBlobs {
    base: Option<String>,
    mine: String,
    theirs: String,
}

impl MergeSides<'_> {
    /// `None` if one of them is a symlink or a submodule.
    fn blobs(self) -> Option<MergeBlobs> {
        let Self { base, mine, theirs } = self;
        if base.into_iter().chain([mine, theirs]).any(|side| side.is_link() || side.mode == EntryMode::Submodule) {
            return None;
        }
        Some(MergeBlobs { base: base.map(|base| base.id.clone()), mine: mine.id.clone(), theirs: theirs.id.clone() })
    }
}

impl TextMerges {
    pub async fn run(git: &Git, files: &[MergeSides<'_>]) -> Result<Self> {
        let distinct: BTreeSet<MergeBlobs> = files.iter().filter_map(|sides| sides.blobs()).collect();
        let mut merged = HashMap::new();
        for batch in Vec::from_iter(distinct).chunks(MERGES_IN_A_BATCH) {
            merged.extend(merge_batch(git, batch).await?);
        }
        Ok(Self(merged))
    }

    /// `None` if one of the sides is not text.
    pub fn get(&self, sides: MergeSides<'_>) -> Option<&MergedText> {
        self.0.get(&sides.blobs()?)
    }
}

/// Those with a binary side are left out.
async fn merge_batch(git: &Git, batch: &[MergeBlobs]) -> Result<Vec<(MergeBlobs, MergedText)>> {
    let scratch = files::scratch()?;
    let folder = scratch.path();
    let mut versions = Vec::new();
    for (number, blobs) in batch.iter().enumerate() {
        let ids = [Some(&blobs.mine), blobs.base.as_ref(), Some(&blobs.theirs)];
        for (name, id) in scratch_names(number).into_iter().zip(ids) {
            match id {
                Some(id) => versions.push(FileVersion { path: name.into(), mode: EntryMode::Plain, id: id.clone() }),
                None => files::write(&folder.join(name), "")?,
            }
        }
    }
    tree::write_out(git, folder, &versions).await?;

    let mut git = git.in_work_tree(folder);
    git.set("merge.conflictStyle", "merge");
    let merges = stream::iter(0..batch.len()).map(|number| merge_file(&git, number));
    let outcomes: Vec<Option<MergedFile>> = merges.buffered(MERGES_AT_ONCE).try_collect().await?;

    let paths: Vec<PathBuf> = outcomes.iter().flatten().map(|file| file.path.clone()).collect();
    let stored = tree::store(&git, folder, &paths).await?;
    let texts = batch.iter().zip(outcomes).filter_map(|(blobs, file)| Some((blobs, file?)));
    let mut merged = Vec::new();
    for ((blobs, file), version) in texts.zip(stored) {
        let conflicts = if file.has_conflicts { conflicting_lines(&folder.join(file.path))? } else { Vec::new() };
        merged.push((blobs.clone(), MergedText { id: version.id, conflicts }));
    }
    Ok(merged)
}

/// In the order in which `git merge-file` takes them.
fn scratch_names(number: usize) -> [String; 3] {
    ["mine", "base", "theirs"].map(|side| format!("{number}.{side}"))
}

struct MergedFile {
    path: PathBuf,
    has_conflicts: bool,
}

/// `None` if a side is binary.
async fn merge_file(git: &Git, number: usize) -> Result<Option<MergedFile>> {
    let [mine, base, theirs] = scratch_names(number);
    let merge = ["merge-file", "--quiet", "-L", "yours", "-L", "base", "-L", "the task's", &mine, &base, &theirs];
    // The status counts the conflicts.
    let Some(conflicts @ 0..=127) = git.output(&merge, 0).await?.code() else { return Ok(None) };
    Ok(Some(MergedFile { path: mine.into(), has_conflicts: conflicts > 0 }))
}

/// The lines are counted as if each conflict were settled for the user.
fn conflicting_lines(marked: &Path) -> Result<Vec<String>> {
    enum Region {
        Shared,
        Mine { first: usize },
        Theirs,
    }
    let mut ranges = Vec::new();
    let mut region = Region::Shared;
    let mut count = 0;
    for line in fs::read(marked).at(marked)?.split(|byte| *byte == b'\n').map(<[u8]>::trim_ascii_end) {
        match region {
            Region::Shared if line == OPENING => region = Region::Mine { first: count + 1 },
            Region::Mine { first } if line == DIVIDER => {
                ranges.push(if count > first { format!("{first}-{count}") } else { first.to_string() });
                region = Region::Theirs;
            }
            Region::Theirs if line == CLOSING => region = Region::Shared,
            Region::Theirs => {}
            _ => count += 1,
        }
    }
    Ok(ranges)
}
