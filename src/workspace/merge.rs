//! Merges two sets of edits to one text file.

use std::fs;
use std::path::Path;

use super::files::{self, At};
use super::git::Git;
use super::tree::{self, FileVersion};
use crate::task::Result;

const OPENING: &[u8] = b"<<<<<<< yours";
const DIVIDER: &[u8] = b"=======";
const CLOSING: &[u8] = b">>>>>>> the task's";

pub(super) struct MergedText {
    pub id: String,
    /// The lines of the user's file at which it holds conflict markers, such as `3` or `10-12`.
    pub conflicts: Vec<String>,
}

/// `None` if one of them is binary or a symlink. Without a `base`, both sides made the file.
pub(super) async fn merge_text(
    git: &Git,
    base: Option<&FileVersion>,
    mine: &FileVersion,
    theirs: &FileVersion,
) -> Result<Option<MergedText>> {
    if base.into_iter().chain([mine, theirs]).any(FileVersion::is_link) {
        return Ok(None);
    }
    let scratch = files::scratch()?;
    let folder = scratch.path();
    let named = |version: &FileVersion, name: &str| FileVersion { path: name.into(), ..version.clone() };
    let mut versions = vec![named(mine, "mine"), named(theirs, "theirs")];
    versions.extend(base.map(|base| named(base, "base")));
    files::write(&folder.join("base"), "")?;
    tree::write_out(git, folder, &versions).await?;

    let mut git = git.in_work_tree(folder);
    git.set("merge.conflictStyle", "merge");
    let merge = ["merge-file", "--quiet", "-L", "yours", "-L", "base", "-L", "the task's", "mine", "base", "theirs"];
    // The status counts the conflicts.
    let Some(conflicts @ 0..=127) = git.output(&merge, 0).await?.code() else { return Ok(None) };
    let merged = tree::store(&git, folder, &["mine".into()]).await?.remove(0);
    let conflicts = if conflicts == 0 { Vec::new() } else { conflicting_lines(&folder.join("mine"))? };
    Ok(Some(MergedText { id: merged.id, conflicts }))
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
