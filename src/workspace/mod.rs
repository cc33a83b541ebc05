//! What errand reads from a task's directory. None of it is run.

mod diff;
mod git;
mod instructions;

pub use diff::diff;
pub use git::Git;
pub use instructions::{Instructions, instructions};
