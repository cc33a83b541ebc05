//! How Codex's commands and edits reach errand's sandbox.

use std::path::PathBuf;

use crate::agent::Start;

pub fn private_temporary(start: &Start) -> PathBuf {
    start.scratch.join("tmp")
}
