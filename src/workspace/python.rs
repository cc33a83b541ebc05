//! An editable install names the user's checkout, so tests in a copy would pass on code that is not the copy's.
//! The environment may be anywhere and is read-only, so the paths are corrected as Python starts.

use std::path::PathBuf;

use serde_json::json;

use super::files;
use super::site::repository;
use crate::task::{Result, Workspace};

/// The folder that must come first in `PYTHONPATH`, if the workspace is a copy.
pub fn python_path(workspace: &Workspace) -> Option<PathBuf> {
    workspace.copied_from().map(|_| repository(workspace).join(format!("{}.python", workspace.slot)))
}

pub(super) fn prepare(workspace: &Workspace) -> Result<()> {
    let Some((folder, checkout)) = python_path(workspace).zip(workspace.copied_from()) else { return Ok(()) };
    let places = json!([checkout.to_string_lossy(), workspace.root().to_string_lossy()]);
    files::write(&folder.join("places.json"), places.to_string())?;
    files::write(&folder.join("sitecustomize.py"), include_str!("sitecustomize.py"))
}
