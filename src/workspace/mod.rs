//! A task's files: what errand reads from its directory, and the workspace of a `write` task. None of it is run.
//!
//! ```text
//! workspaces/<site>/git/          errand's own repository, which no agent can write
//! workspaces/<site>/<slot>/<name> one agent's files, with a `.git` of its own that errand never reads
//! ```
//!
//! A snapshot records the bytes on disk, with no line-ending conversion and no filter, and with
//! submodules as plain folders. So the copy, the diff and the merge all deal in what the user sees.

mod apply;
pub(crate) mod changes;
mod checkout;
mod dependencies;
mod diff;
mod files;
mod git;
mod index;
mod instructions;
pub(crate) mod journal;
mod python;
mod site;
mod snapshot;
mod transaction;

pub use apply::Destination;
pub use changes::Collected;
pub use diff::diff;
pub use files::remove_folder;
pub use git::GitProgram;
pub use instructions::{Instructions, instructions};
pub use python::python_path;
pub use site::{Site, has_snapshot, layers, left_out, remove, repository as own_repository};
pub use snapshot::{Origin, origin};
