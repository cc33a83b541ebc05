//! Shows a workspace's copy at the project's own path, together with the user's large ignored folders.
//!
//! ```text
//! the copy       takes every change, also those to an ignored folder
//! a filter       covers all of the project but those folders
//! the project
//! ```
//!
//! No folder is a mount of its own, so a build can remove it. A folder that is only in the copy can be renamed.

use std::collections::BTreeSet;
use std::path::Path;
use std::{fs, io};

use rustix::fs::{CWD, FileType, Mode};

use super::mounts::{Mount, MountMaker};
use crate::sandbox::{CopyLayers, Exposure};

/// An overlay leaves this on a folder that was made anew, and it would cover the project's.
const OPAQUE: &str = "user.overlay.opaque";

pub fn stage(project: &Path, copy: &CopyLayers, maker: &MountMaker, place: &Path) -> io::Result<()> {
    if !copy.borrowed.is_empty() {
        match layered(project, copy, maker) {
            Ok(mount) => return mount.put_at(place),
            Err(cause) => tracing::debug!("the ignored folders get mounts of their own: {cause}"),
        }
    }
    let own = if copy.keeps_changes { Exposure::Writable } else { Exposure::Throwaway };
    maker.make(&copy.files, &own)?.put_at(place)?;
    for folder in copy.borrowed.iter().filter(|path| project.join(path).is_dir()) {
        // The task may have put something else there.
        let _ = maker.make(&project.join(folder), &Exposure::Throwaway)?.put_at(&place.join(folder));
    }
    Ok(())
}

/// It fails if the project has mounts in it, or the copy is on a file system such as NFS.
fn layered(project: &Path, copy: &CopyLayers, maker: &MountMaker) -> io::Result<Mount> {
    let filter = maker.stage.join("filter");
    let borrowed: BTreeSet<&Path> = copy.borrowed.iter().map(AsRef::as_ref).collect();
    let on_the_way: BTreeSet<&Path> = borrowed.iter().flat_map(|path| path.ancestors().skip(1)).collect();
    for folder in &on_the_way {
        fs::create_dir_all(filter.join(folder))?;
        let in_copy = copy.files.join(folder);
        if crate::host::resolve(&in_copy).is_some_and(|real| real == in_copy) {
            let _ = rustix::fs::removexattr(in_copy, OPAQUE);
        }
        for entry in fs::read_dir(project.join(folder))? {
            let path = folder.join(entry?.file_name());
            if !borrowed.contains(&*path) && !on_the_way.contains(&*path) {
                // To an overlay, this device means that there is nothing of that name below.
                rustix::fs::mknodat(CWD, filter.join(path), FileType::CharacterDevice, Mode::empty(), 0)?;
            }
        }
    }
    if copy.keeps_changes {
        maker.overlay(&[&filter, project], Some((&copy.files, &copy.scratch)))
    } else {
        maker.throwaway_overlay(&[&copy.files, &filter, project])
    }
}
