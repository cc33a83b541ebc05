//! How a task's changes are asked to land, and what is remembered once they have.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::{PrivateModes, Trees, text};

// As with a task's options, a field's comment goes into the schemas, and its `help` is for people.
#[derive(Clone, Debug, Default, Deserialize, ToSchema, clap::Args)]
#[serde(default, deny_unknown_fields)]
pub struct ApplyOptions {
    /// Only test it
    #[arg(long, visible_alias = "dry-run", help = "Only say whether it would work")]
    pub check: bool,

    /// A new branch for them; no file changes
    #[arg(long, value_name = "NAME", help = "Make a branch with the agent's commits, and touch no working file")]
    pub branch: Option<String>,

    /// Leave conflict markers
    #[arg(long, help = "Leave conflict markers where you and the task changed the same lines")]
    pub merge: bool,

    #[arg(long, help = "Take the last apply of this task back, and keep your later edits")]
    pub undo: bool,

    #[arg(long, help = "Apply also if the task or its check failed, or the branch has changed")]
    pub force: bool,

    /// If the project has moved
    #[schema(value_type = Option<String>)]
    #[arg(long, value_name = "DIR", help = "Where the project is now, if it has moved")]
    pub cwd: Option<PathBuf>,

    #[schema(value_type = Vec<String>)]
    #[arg(value_name = "PATH", help = "Only these files and folders")]
    pub paths: Vec<PathBuf>,

    #[serde(skip)]
    #[arg(skip)]
    pub path_form: PathForm,
}

/// How the paths that choose among a task's changes are read.
#[derive(Clone, Copy, Debug, Default, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum PathForm {
    /// As in a terminal, where a folder stands for all that it holds.
    #[default]
    Typed,
    /// Single files, from the project's root and spelled as in the diff. A rename needs both its names.
    Listed,
}

/// What `apply` did, or would do.
#[derive(Clone, Debug, Default, Serialize, ToSchema)]
pub struct Applied {
    pub task_id: String,
    /// False after a check.
    pub applied: bool,
    #[schema(value_type = String)]
    pub directory: PathBuf,
    /// Files that were not already as the task left them.
    pub files_changed: usize,
    /// Those among them that also hold edits of the user's.
    pub merged: Vec<String>,
    /// What `merge` has left for the user to settle, each with its reason.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    #[schema(required = false)]
    pub conflicts: Vec<String>,
    /// Changed files that `paths` left out.
    #[serde(skip_serializing_if = "super::workspace::is_zero")]
    #[schema(required = false)]
    pub remaining: usize,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub branch: Option<String>,
    /// Those for what the agent stashed or left on another branch.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    #[schema(required = false)]
    pub other_branches: Vec<String>,
    /// An earlier apply was taken back.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    #[schema(required = false)]
    pub undone: bool,
}

impl Applied {
    /// One sentence, with no name that an agent chose.
    pub fn summary(&self) -> String {
        let directory = self.directory.display();
        let files = text::count(self.files_changed, "file");
        let verb = |done, foreseen| if self.applied { done } else { foreseen };
        let rest = match self.remaining {
            0 => String::new(),
            remaining => format!(" That leaves {}.", text::count(remaining, "file")),
        };
        let sentence = match (&self.branch, self.undone) {
            (Some(branch), true) => format!("{} the branch {branch}", verb("Deleted", "Would delete")),
            (Some(branch), false) => format!("{} {files} on the new branch {branch}", verb("Changed", "Would change")),
            (None, _) if self.files_changed == 0 => "Nothing to change".into(),
            (None, true) => format!("{} {files}", verb("Restored", "Would restore")),
            (None, false) => format!("{} {files}", verb("Changed", "Would change")),
        };
        format!("{sentence} in {directory}.{rest}")
    }

    /// A line for each file or branch that needs a word.
    pub fn details(&self) -> Vec<String> {
        let merged = if self.branch.is_some() { "also holds your uncommitted work" } else { "merged with your edits" };
        let merged = self.merged.iter().map(|path| format!("{merged}: {path}"));
        let conflicts = self.conflicts.iter().map(|conflict| format!("for you to settle: {conflict}"));
        let branches = self.other_branches.iter().map(|name| format!("what the agent set aside: {name}"));
        merged.chain(conflicts).chain(branches).collect()
    }
}

/// One apply of a task, as it is stored.
#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ApplyRecord {
    Files(FilesApply),
    Branch(BranchApply),
}

impl ApplyRecord {
    /// Whether it left nothing of the task's changes to apply.
    pub fn is_whole(&self) -> bool {
        match self {
            Self::Files(apply) => apply.is_whole,
            Self::Branch(apply) => apply.is_whole,
        }
    }
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct FilesApply {
    /// The task, by its place in the order of acceptance.
    pub turn: i64,
    /// The workspace's tree as the user had it before, and has it since.
    pub base: String,
    pub landed: String,
    pub is_whole: bool,
    /// `None` if errand 0.1.0 applied it.
    pub undo: Option<ApplyUndo>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct ApplyUndo {
    pub directory: PathBuf,
    /// Trees of only those files of the user's that changed.
    pub before: String,
    pub after: String,
    pub private: PrivateModes,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct BranchApply {
    pub directory: PathBuf,
    /// The one that was asked for comes first.
    pub branches: Vec<MadeBranch>,
    pub is_whole: bool,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct MadeBranch {
    pub name: String,
    pub commit: String,
}

/// What has been applied to the user's files from a turn's workspace, and from those that it was forked from.
#[derive(Default, Serialize)]
pub struct ApplyHistory {
    pub turn: i64,
    /// Oldest first, which is also the order of their turns.
    pub applies: Vec<FilesApply>,
}

impl ApplyHistory {
    /// Whether the turn has nothing left to bring.
    pub fn has_landed(&self) -> bool {
        self.is_superseded() || self.applies.iter().any(|apply| apply.turn == self.turn && apply.is_whole)
    }

    /// Whether some of a later turn has been applied, which this one's files would take back.
    pub fn is_superseded(&self) -> bool {
        self.applies.iter().any(|apply| apply.turn > self.turn)
    }

    /// The tree that the user had before anything of this turn.
    pub fn own_base<'a>(&'a self, trees: &'a Trees) -> &'a str {
        let own = self.applies.iter().find(|apply| apply.turn == self.turn).map(|apply| &apply.base);
        let earlier = self.applies.iter().rfind(|apply| apply.turn < self.turn).map(|apply| &apply.landed);
        own.or(earlier).unwrap_or(&trees.before)
    }
}
