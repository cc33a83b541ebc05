//! Where an agent finds instruction files and skills. `docs/instructions.md` explains each key.

use serde::{Deserialize, Serialize};

/// A name may have `*` and `**` in it. Those of the project start at each of its folders.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct InstructionSources {
    pub project_files: Vec<InstructionName>,
    pub user_files: Vec<InstructionName>,
    pub project_skills: Vec<String>,
    pub user_skills: Vec<String>,
    /// Files and folders of the user's whose instructions the agent still reads by itself, and must not get twice.
    pub read_by_agent: Vec<String>,
    /// Whether the folders above the project count.
    pub above: bool,
    /// Whether the folders below the task's directory count.
    pub below: bool,
    /// How many `@path` imports in a row are followed.
    pub import_depth: usize,
    /// The endings of the names of files in which `@path` is only text.
    pub no_imports_in: Vec<String>,
    /// For the files that always apply. Those for some paths get a quarter of it more, and so do the lists.
    pub max_bytes: usize,
    /// More files of the project, which the vendor's settings name. They start at no folder below the task's.
    #[serde(skip)]
    pub configured_files: Vec<String>,
    /// Globs of the absolute paths that the vendor's settings turn off.
    #[serde(skip)]
    pub turned_off: Vec<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(untagged, expecting = "a file's name, or a list of names of which the first that exists counts")]
pub enum InstructionName {
    One(String),
    FirstOf(Vec<String>),
}

impl InstructionName {
    pub fn choices(&self) -> &[String] {
        match self {
            Self::One(name) => std::slice::from_ref(name),
            Self::FirstOf(names) => names,
        }
    }
}
