//! An editable install names the user's checkout, so tests in a copy at another path would pass on code that is not
//! the copy's. The environment may be anywhere and is read-only, so the paths are corrected as Python starts.

use std::path::PathBuf;

use serde_json::json;

use super::files;
use crate::task::{Placement, Result, Workspace};

/// The folder that must come first in `PYTHONPATH`, if the task sees a copy at another path than the project's.
pub fn python_path(workspace: &Workspace, placement: Placement) -> Option<PathBuf> {
    let is_needed = placement == Placement::Apart && workspace.copied_from().is_some();
    is_needed.then(|| workspace.folder().join(".errand-python"))
}

pub(super) fn prepare(workspace: &Workspace, placement: Placement) -> Result<()> {
    let Some((folder, checkout)) = python_path(workspace, placement).zip(workspace.copied_from()) else {
        return Ok(());
    };
    let places = json!([checkout.to_string_lossy(), workspace.root().to_string_lossy()]);
    files::write(&folder.join("places.json"), places.to_string())?;
    files::write(&folder.join("sitecustomize.py"), include_str!("sitecustomize.py"))
}
