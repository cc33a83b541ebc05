//! An editable install names the user's checkout, so tests in a copy at another path would pass on code that is not
//! the copy's. The environment may be anywhere and is read-only, so the paths are corrected as Python starts.
//! A command may pass over that correction, as `python -I` does, so it is also kept from the checkout's modules.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use serde_json::json;

use super::git::Git;
use super::mirror::Mirror;
use super::{files, names, tree};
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

/// The files and folders of the user's checkout that hold its Python code. Commands must not read them.
pub(super) async fn checkouts_modules(
    workspace: &Workspace,
    placement: Placement,
    git: &Git,
    mirror: &Mirror,
) -> Result<Vec<PathBuf>> {
    let Some(checkout) = workspace.copied_from().filter(|_| placement == Placement::Apart) else {
        return Ok(Vec::new());
    };
    // The copy's links and scripts lead to these, as to `.venv`.
    let is_needed = |path: &&PathBuf| !names::is_cache(path) && checkout.join(path).is_dir();
    let needed = mirror.ignored.all.iter().filter(is_needed);
    let open: BTreeSet<&Path> = needed.flat_map(|path| path.ancestors()).chain([Path::new("")]).collect();

    let mut closed = BTreeSet::new();
    for file in tree::list(git, &mirror.tree).await? {
        if file.path.extension().is_none_or(|ending| ending != "py") {
            continue;
        }
        let Some(outermost) = file.path.ancestors().take_while(|path| !open.contains(path)).last() else { continue };
        closed.insert(checkout.join(outermost));
        if outermost == file.path {
            // Python takes a module's compiled form without reading its source.
            closed.insert(checkout.join(outermost).with_file_name("__pycache__"));
        }
    }
    Ok(closed.into_iter().filter(|path| path.symlink_metadata().is_ok_and(|found| !found.is_symlink())).collect())
}
