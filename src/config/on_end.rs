//! The user's `on_end` command.

use serde::{Deserialize, Serialize};

use super::Paths;

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(untagged, expecting = "it must be a shell command in a string, or a list of a program and its arguments")]
pub enum OnEnd {
    Shell(String),
    Program(Vec<String>),
}

impl OnEnd {
    pub(super) fn is_blank(&self) -> bool {
        match self {
            Self::Shell(script) => script.trim().is_empty(),
            Self::Program(words) => words.first().is_none_or(|program| program.trim().is_empty()),
        }
    }

    /// The program and its arguments.
    pub fn command_line(&self, paths: &Paths) -> Vec<String> {
        match self {
            Self::Shell(script) => vec!["/bin/sh".into(), "-c".into(), script.clone()],
            Self::Program(words) => words.iter().map(|word| paths.expand_word(word)).collect(),
        }
    }
}
