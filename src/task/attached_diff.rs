//! The user's change, as a prompt carries it.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::{FileStatus, text};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct AttachedDiff {
    /// The revision as it was named.
    pub against: String,
    pub comparison: Comparison,
    /// The messages of the commits in between, oldest first.
    pub commits: Vec<String>,
    /// How many older ones had no room.
    pub older_commits: usize,
    /// By their paths, which start from the task's directory.
    pub files: Vec<DiffFile>,
    /// The files that had no room even for their names, counted by folder.
    pub unnamed: Vec<(String, usize)>,
    /// How many changed files of the work tree lie outside the task's directory.
    pub outside: usize,
    /// The same for the same change. A file that is only named counts by its id, or else by its time.
    pub digest: String,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Comparison {
    /// A commit, or the empty tree.
    pub from: String,
    pub to: DiffTarget,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum DiffTarget {
    /// With the untracked files.
    WorkTree,
    Index,
    Commit(String),
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct DiffFile {
    pub path: String,
    pub old_path: Option<String>,
    pub status: FileStatus,
    /// Its size in the work tree.
    pub bytes: Option<u64>,
    pub content: DiffContent,
    /// Tells two states of a file that is only named apart.
    #[serde(skip)]
    pub version: String,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum DiffContent {
    Patch(String),
    LeftOut(Omission),
}

/// Why a changed file is only named.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "snake_case")]
pub enum Omission {
    #[strum(to_string = "may hold keys or logins")]
    Hidden,
    #[strum(to_string = "large")]
    Large,
    #[strum(to_string = "binary")]
    Binary,
    #[strum(to_string = "generated")]
    Generated,
    #[strum(to_string = "stored by LFS or encrypted")]
    StoredApart,
    #[strum(to_string = "perhaps only touched, which git would need a filter to tell")]
    PerhapsUnchanged,
    #[strum(to_string = "a repository of its own")]
    Repository,
    #[strum(to_string = "unreadable")]
    Unreadable,
    #[strum(to_string = "no longer tracked, and still on disk")]
    NoLongerTracked,
    #[strum(to_string = "its name is not plain text")]
    OddName,
    #[strum(to_string = "this partial clone lacks its old text, which a `git diff` of yours would fetch")]
    NotFetched,
    #[strum(to_string = "no room in the diff")]
    NoRoom,
}

/// Where the text of a line is to be had.
#[derive(Debug, PartialEq)]
pub enum LineSource<'a> {
    Patch(&'a str),
    /// It is unchanged, and has this number in the file that the patch starts from.
    OldFile(u64),
}

impl AttachedDiff {
    pub fn patch(&self) -> String {
        self.files.iter().filter_map(DiffFile::patch).collect()
    }

    /// One line for each change that [`Self::patch`] lacks.
    pub fn left_out(&self) -> Vec<String> {
        let named = self.files.iter().filter(|file| file.patch().is_none()).map(DiffFile::to_string);
        let counted =
            self.unnamed.iter().map(|(folder, files)| format!("{} more in {folder}", text::count(*files, "file")));
        let outside =
            (self.outside > 0).then(|| format!("{} outside the task's directory", text::count(self.outside, "file")));
        named.chain(counted).chain(outside).collect()
    }

    /// Such as `3 files and 2 commits against main`.
    pub fn summary(&self) -> String {
        let files = self.files.len() + self.unnamed.iter().map(|(_, files)| files).sum::<usize>();
        let kind = if self.comparison.to == DiffTarget::Index { "staged file" } else { "file" };
        let commits = match self.commits.len() + self.older_commits {
            0 => String::new(),
            commits => format!(" and {}", text::count(commits, "commit")),
        };
        format!("{}{commits} against {}", text::count(files, kind), self.against)
    }
}

impl DiffFile {
    pub fn patch(&self) -> Option<&str> {
        match &self.content {
            DiffContent::Patch(patch) => Some(patch),
            DiffContent::LeftOut(_) => None,
        }
    }

    /// For a line of the file as the change leaves it, or as it was if the change deletes it. `None` without a patch.
    pub fn line_source(&self, line: u64) -> Option<LineSource<'_>> {
        let patch = self.patch()?;
        if self.status == FileStatus::Deleted {
            return Some(LineSource::OldFile(line));
        }
        // The numbers of the next line on each side.
        let mut old = 1;
        let mut new = 1;
        for row in patch.lines().skip_while(|row| !row.starts_with("@@ ")) {
            match row.split_at_checked(1) {
                Some(("@", _)) => match hunk_start(row) {
                    Some((_, new_start)) if line < new_start => break,
                    Some(start) => (old, new) = start,
                    None => {}
                },
                Some((" " | "+", code)) if new == line => return Some(LineSource::Patch(code)),
                Some((" ", _)) => (old, new) = (old + 1, new + 1),
                Some(("+", _)) => new += 1,
                Some(("-", _)) => old += 1,
                _ => {}
            }
        }
        Some(LineSource::OldFile(line.saturating_add(old).saturating_sub(new)))
    }
}

/// Reads `@@ -12,7 +14,9 @@`. An empty side starts at 0.
fn hunk_start(header: &str) -> Option<(u64, u64)> {
    let mut starts = header.split(' ').skip(1).map(|side| side.get(1..)?.split(',').next()?.parse::<u64>().ok());
    Some((starts.next()??.max(1), starts.next()??.max(1)))
}

impl fmt::Display for DiffFile {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let from = self.old_path.as_ref().map_or(String::new(), |old| format!("{old} -> "));
        match (&self.content, self.bytes) {
            (
                DiffContent::LeftOut(
                    why @ (Omission::Hidden
                    | Omission::PerhapsUnchanged
                    | Omission::NoLongerTracked
                    | Omission::Unreadable),
                ),
                _,
            ) => {
                write!(formatter, "{} ({why})", self.path)
            }
            (DiffContent::LeftOut(why), Some(bytes)) => {
                write!(formatter, "{} {from}{} ({why}, {})", self.status, self.path, indicatif::HumanBytes(bytes))
            }
            (DiffContent::LeftOut(why), None) => write!(formatter, "{} {from}{} ({why})", self.status, self.path),
            (DiffContent::Patch(_), _) => write!(formatter, "{} {from}{}", self.status, self.path),
        }
    }
}
