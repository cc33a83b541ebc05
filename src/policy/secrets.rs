//! Which files of a project no agent reads: ignored ones that look like secrets, and those that a deny rule names.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::deny_rules::DenyRules;
use crate::workspace::GitProgram;

/// What a sandbox is searched for as its task begins.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct SecretSearch {
    pub roots: Vec<SearchRoot>,
    /// The user has named these, so they are shown.
    pub named: Vec<PathBuf>,
    pub rules: DenyRules,
    /// What the rooms hide in the project. A mask on a folder around one would cover that up.
    pub private: Vec<PathBuf>,
    /// It tells which files are ignored. Without it, all count as that.
    pub git: Option<GitProgram>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct SearchRoot {
    pub path: PathBuf,
    /// For a workspace: the folder that deny rules know it as. A copy holds no ignored secret of the user's.
    pub copy_of: Option<PathBuf>,
    /// For a project that a copy covers: the only paths of it that show through.
    pub only: Option<Vec<PathBuf>>,
}

impl SearchRoot {
    pub fn of_copy(path: &Path, origin: &Path) -> Self {
        Self { path: path.to_owned(), copy_of: Some(origin.to_owned()), only: None }
    }
}
