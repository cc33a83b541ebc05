//! Where a `write` task works, what it changed there, and what became of that.

use std::collections::BTreeMap;
use std::fmt;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use strum::{Display, EnumString, IntoStaticStr};
use utoipa::ToSchema;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Workspace {
    /// Holds one snapshot in errand's own git data, and a folder for each workspace made from it.
    pub site: PathBuf,
    /// The name of this workspace's folder.
    pub slot: String,
    /// The user's directory that the workspace stands for. Only a blank one can do without.
    pub origin: Option<PathBuf>,
    /// Whether `origin` is the root of a git work tree.
    pub is_repository: bool,
    pub source: Source,
    /// The git tree that a fork's copy starts with, in place of the snapshot.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub forked_at: Option<String>,
}

/// What a workspace holds at first.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Source {
    /// A copy of the files as they are.
    Current,
    Commit(String),
    Blank,
    /// The user's files themselves.
    InPlace,
}

/// The path at which a task sees its copy.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Placement {
    /// The project's own, which takes a sandbox with mounts.
    AtProject,
    /// Where the copy is on disk.
    Apart,
}

impl Workspace {
    /// The same for every task that works in it, whatever else is stored of it. The store derives it likewise.
    pub fn id(&self) -> String {
        format!("{}/{}", self.site.display(), self.slot)
    }

    pub fn is_in_place(&self) -> bool {
        self.source == Source::InPlace
    }

    /// The user's directory, if the workspace holds a copy of its files.
    pub fn copied_from(&self) -> Option<&Path> {
        match self.source {
            Source::Current | Source::Commit(_) => self.origin.as_deref(),
            Source::Blank | Source::InPlace => None,
        }
    }

    /// The top of the files that the agent edits. A copy keeps the project's name, which some tools use.
    pub fn root(&self) -> PathBuf {
        match &self.origin {
            Some(origin) if self.is_in_place() => origin.clone(),
            origin => self.folder().join(origin.as_deref().and_then(Path::file_name).unwrap_or("work".as_ref())),
        }
    }

    pub fn folder(&self) -> PathBuf {
        self.site.join(&self.slot)
    }

    /// Where the sandbox keeps what it needs to lay the copy over the project.
    pub fn layer_scratch(&self) -> PathBuf {
        self.folder().join(".errand-layers")
    }

    /// The path by which a task knows one of the user's.
    pub fn seen_path(&self, path: Option<&Path>, placement: Placement) -> PathBuf {
        match (placement, path) {
            (Placement::AtProject, Some(path)) => path.to_owned(),
            _ => self.counterpart(path),
        }
    }

    /// The workspace's counterpart of one of the user's paths.
    pub fn counterpart(&self, path: Option<&Path>) -> PathBuf {
        let inside = path.zip(self.origin.as_ref()).and_then(|(path, origin)| path.strip_prefix(origin).ok());
        let mut counterpart = self.root();
        counterpart.extend(inside.unwrap_or(Path::new("")));
        counterpart
    }
}

/// What `apply` would change in the project now. Once the task is applied, what it brought.
#[derive(Clone, Debug, Default, Serialize, Deserialize, ToSchema)]
pub struct Changes {
    pub files: Vec<FileChange>,
    pub files_changed: usize,
    pub added: u64,
    pub removed: u64,
    /// New files and folders that git ignores. They are in the workspace only, and are never applied.
    pub ignored: Vec<String>,
    /// `files` or `ignored` is not the whole list.
    pub truncated: bool,
    /// The files that `apply` would refuse, each with its reason.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub conflicts: Vec<String>,
    /// The user's files that the task did not get, since they were unreadable, kept changing or were too large.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub left_out: Vec<String>,
    /// How many commits the agent made, which a branch gets.
    #[serde(default, skip_serializing_if = "is_zero")]
    pub commits: usize,
    /// The agent's stash entries and other branches. Their work is not in `files`, and only a branch gets it.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub set_aside: Vec<String>,
    /// A folder with the changed files and the new ignored ones, until they are applied or discarded.
    #[schema(value_type = String)]
    pub workspace: PathBuf,
    pub in_place: bool,
    pub decision: Option<Decision>,
    /// The git trees that were compared. `None` if the agent never started.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schema(ignore, value_type = String)]
    pub trees: Option<Trees>,
}

pub(super) fn is_zero(count: &usize) -> bool {
    *count == 0
}

/// A turn's result in errand's own repository.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Trees {
    pub before: String,
    pub after: String,
    pub private: PrivateModes,
    /// The agent's last commit.
    pub tip: Option<String>,
    pub set_aside: Vec<SetAsideWork>,
}

impl Trees {
    pub fn unchanged(tree: &str) -> Self {
        Self { before: tree.to_owned(), after: tree.to_owned(), ..Self::default() }
    }
}

/// The permissions of the files that others may not read, which a tree cannot hold. A name could hold a secret,
/// so only its digest is kept.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct PrivateModes(BTreeMap<String, u32>);

impl PrivateModes {
    pub fn note(&mut self, path: &Path, mode: u32) {
        if mode & 0o004 == 0 {
            self.0.insert(Self::key(path), mode & 0o777);
        }
    }

    pub fn of(&self, path: &Path) -> Option<u32> {
        self.0.get(&Self::key(path)).copied()
    }

    fn key(path: &Path) -> String {
        super::text::digest(path.as_os_str().as_encoded_bytes())[..16].to_owned()
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct SetAsideWork {
    pub name: String,
    /// `None` if it could not be read.
    pub commit: Option<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct FileChange {
    /// From the workspace's root.
    pub path: String,
    pub status: FileStatus,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub old_path: Option<String>,
    /// Lines; `None` for a binary file.
    pub added: Option<u64>,
    pub removed: Option<u64>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, Display, ToSchema)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum FileStatus {
    Added,
    Modified,
    Deleted,
    Renamed,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, Display, EnumString, IntoStaticStr, ToSchema)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Decision {
    Applied,
    Discarded,
}

impl Changes {
    pub fn is_empty(&self) -> bool {
        self.files_changed == 0 && self.ignored.is_empty() && self.set_aside.is_empty()
    }

    /// Each listed file's names, as they are shown.
    pub fn paths(&self) -> impl Iterator<Item = &Path> {
        self.files.iter().flat_map(|file| file.old_path.iter().chain([&file.path])).map(Path::new)
    }

    /// Every text in it that an agent may have chosen.
    pub fn names_mut(&mut self) -> Vec<&mut String> {
        let files = self.files.iter_mut().flat_map(|file| file.old_path.iter_mut().chain([&mut file.path]));
        let others = [&mut self.ignored, &mut self.conflicts, &mut self.left_out, &mut self.set_aside];
        let set_aside = self.trees.iter_mut().flat_map(|trees| &mut trees.set_aside).map(|work| &mut work.name);
        files.chain(others.into_iter().flatten()).chain(set_aside).collect()
    }

    /// What a reader must know beside the list of files, each with the names that it is about.
    pub fn remarks(&self) -> impl Iterator<Item = (&'static str, &[String])> {
        let remarks = [
            ("in conflict with the project", &self.conflicts),
            ("ignored by git, so never applied", &self.ignored),
            ("set aside by the agent, so only a branch gets it", &self.set_aside),
            ("left out of the task's copy", &self.left_out),
        ];
        remarks.into_iter().filter(|(_, names)| !names.is_empty()).map(|(remark, names)| (remark, &names[..]))
    }

    pub fn awaits_decision(&self) -> bool {
        (self.files_changed > 0 || !self.set_aside.is_empty()) && !self.in_place && self.decision.is_none()
    }

    /// Shortens the lists to about this many bytes of JSON. The totals stay.
    pub fn bound(&mut self, mut room: usize) {
        const BYTES_AROUND_A_PATH: usize = 64;
        /// However many files there are, since a remark with no name is not made.
        const KEPT_OF_A_REMARK: usize = 3;
        let mut fits = |bytes: usize| {
            room = room.saturating_sub(bytes + BYTES_AROUND_A_PATH);
            room > 0
        };
        let listed = self.files.len();
        self.files.retain(|file| fits(file.path.len() + file.old_path.as_ref().map_or(0, String::len)));
        self.truncated |= self.files.len() < listed;
        for names in [&mut self.conflicts, &mut self.set_aside, &mut self.ignored, &mut self.left_out] {
            let kept =
                KEPT_OF_A_REMARK + names.iter().skip(KEPT_OF_A_REMARK).take_while(|name| fits(name.len())).count();
            self.truncated |= kept < names.len();
            names.truncate(kept);
        }
    }
}

impl fmt::Display for Changes {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.files_changed {
            0 => write!(formatter, "no changes"),
            files => write!(formatter, "{}, +{} -{}", super::text::count(files, "file"), self.added, self.removed),
        }
    }
}

impl fmt::Display for FileChange {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let from = self.old_path.as_ref().map_or(String::new(), |old| format!("{old} -> "));
        let size =
            self.added.zip(self.removed).map_or("binary".into(), |(added, removed)| format!("+{added} -{removed}"));
        write!(formatter, "{} {from}{} ({size})", self.status, self.path)
    }
}

/// How the user's check command fared in a workspace. The task's state does not depend on it.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Check {
    pub command: String,
    pub state: CheckState,
    pub exit_code: Option<i32>,
    pub duration_ms: u64,
    /// The end of its stdout and stderr.
    pub output: String,
    pub truncated: bool,
    /// How often it was run. The rest is about the last time.
    #[serde(default)]
    pub tries: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, Display, EnumString, IntoStaticStr, ToSchema)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum CheckState {
    Passed,
    Failed,
    TimedOut,
    Cancelled,
    /// The agent did not succeed, or the command could not be started.
    NotRun,
}

impl Check {
    pub fn not_run(command: &str) -> Self {
        let command = command.into();
        let output = String::new();
        Self { command, state: CheckState::NotRun, exit_code: None, duration_ms: 0, output, truncated: false, tries: 0 }
    }

    /// Keeps at most this much of the output's end.
    pub fn bound(&mut self, most_bytes: usize) {
        let start = self.output.ceil_char_boundary(self.output.len().saturating_sub(most_bytes));
        self.truncated |= start > 0;
        self.output.drain(..start);
    }
}

impl fmt::Display for Check {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.exit_code {
            Some(code @ 1..) => write!(formatter, "{} (exit {code})", self.state)?,
            _ => write!(formatter, "{}", self.state)?,
        }
        if self.tries > 1 { write!(formatter, " at try {}", self.tries) } else { Ok(()) }
    }
}
