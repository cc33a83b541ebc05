//! A state directory that several machines mount holds one store for each of them.
//!
//! They cannot share one. SQLite's log needs shared memory, and a supervisor's socket answers only on its own
//! machine, so the others would take its task for orphaned.

use std::path::{Path, PathBuf};

use crate::host::machine;
use crate::task::text;

/// Holds each machine's folder. The file server knows by it that its own disk is shared.
const BY_HOST: &str = "by-host";
/// In [`BY_HOST`], a link that names the machine that goes on with a store from before the directory was divided.
const HEIR: &str = "first";

/// The folder of this machine's store. For a folder that this has returned, it is that folder.
pub fn own_folder(root: &Path) -> PathBuf {
    if is_one_machines(root) || !is_shared(root) {
        return root.to_owned();
    }
    let name = &text::digest(&machine::identity())[..12];
    let folder = root.join(BY_HOST).join(name);
    if !folder.exists() && inherits_store(root, name) { root.to_owned() } else { folder }
}

/// Whether other machines may reach the folder.
pub fn is_shared(folder: &Path) -> bool {
    is_one_machines(folder) || folder.join(BY_HOST).is_dir() || machine::is_on_network(folder)
}

fn is_one_machines(folder: &Path) -> bool {
    folder.parent().is_some_and(|parent| parent.ends_with(BY_HOST))
}

/// The first machine that asks gets it, unless another is using it.
fn inherits_store(root: &Path, name: &str) -> bool {
    let database = root.join(super::paths::DATABASE);
    let heir = root.join(BY_HOST).join(HEIR);
    if !heir.is_symlink() && database.exists() && !machine::is_locked_from_elsewhere(&database).unwrap_or(false) {
        // Making a link is atomic, also over NFS. Where nothing can be written, opening the store says so.
        let _ = std::fs::create_dir(root.join(BY_HOST));
        let _ = std::os::unix::fs::symlink(name, &heir);
    }
    heir.read_link().is_ok_and(|named| named == Path::new(name))
}
