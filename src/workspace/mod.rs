//! A task's files: what errand reads from its directory, and the workspace of a `write` task. None of it is run.
//!
//! ```text
//! workspaces/<site>/git/            errand's own repository, with the snapshot and each turn's result
//! workspaces/<site>/<slot>/<name>   the whole project while a turn runs, and afterwards only what it changed
//! workspaces/shared/<project>/      idle copies of one project, which its tasks borrow
//! workspaces/spare-<supervisor>/    a site that holds a copy for a task that has not come yet
//! ```
//!
//! A tree records the bytes on disk, with no line-ending conversion and no filter, and with submodules as plain
//! folders. So the copy, the diff and the merge all deal in what the user sees.

mod adopted;
mod agents_commits;
mod agents_repository;
mod apply;
mod branch;
mod checkpoint;
mod collect;
mod copy;
mod describe;
mod diff;
mod files;
mod git;
mod ignored;
pub(crate) mod journal;
mod label;
mod landing;
mod merge;
mod mirror;
pub mod names;
mod pool;
mod project;
mod python;
mod site;
mod snapshot;
mod spare_copy;
mod transaction;
pub(crate) mod tree;
mod upgrade;
mod walk;

pub use apply::{LockedTarget, OnConflict};
pub use branch::BranchRequest;
pub use checkpoint::Checkpoint;
pub use collect::Collection;
pub use copy::{CopyExtras, log_untidy};
pub use describe::{Description, ReviewBasis};
pub use diff::{DiffRequest, default_base, diff, reviewed_lines};
pub use files::remove_folder;
pub use git::GitProgram;
pub use ignored::Furnishing;
pub use label::{WorkspaceLabel, WorkspaceOnDisk, all_on_disk};
pub use landing::{Review, Selection};
pub use pool::{DiskUse, disk_use, remove_surplus_copies, sweep_shared};
pub use project::{Origin, origin, project_root};
pub use python::python_path;
pub use site::{Site, exists, goes_on, left_out, remove};
pub use spare_copy::{CopyRecipe, SpareCopy, site_of_spare};
pub use walk::Stamp;
