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
use std::os::fd::OwnedFd;
use std::path::{Path, PathBuf};
use std::{fs, io};

use rustix::fs::inotify::{self, CreateFlags, WatchFlags};
use rustix::fs::{AtFlags, CWD, FileType, Mode, StatxAttributes, StatxFlags};
use rustix::io::Errno;

use super::mounts::{Mount, MountMaker};
use crate::sandbox::{CopyLayers, Exposure};

/// It covers name by name, so it has to follow what the user adds to the project while the task runs.
pub struct ProjectFilter {
    project: PathBuf,
    folder: PathBuf,
    borrowed: BTreeSet<PathBuf>,
    /// The folders that hold the borrowed paths, at any depth.
    on_the_way: BTreeSet<PathBuf>,
    /// Readable once one of those has a new name.
    pub news: OwnedFd,
}

/// How the borrowed folders show.
pub enum Borrowing {
    Filtered(ProjectFilter),
    /// At these places. Such a mount ends when its folder is removed from the copy.
    Mounted(Vec<PathBuf>),
}

impl Borrowing {
    pub const NOTHING: Self = Self::Mounted(Vec::new());

    pub fn is_intact(&self) -> bool {
        let is_mount = |place: &PathBuf| {
            let found = rustix::fs::statx(CWD, place, AtFlags::SYMLINK_NOFOLLOW, StatxFlags::empty());
            found.is_ok_and(|found| found.stx_attributes.contains(StatxAttributes::MOUNT_ROOT))
        };
        match self {
            Self::Filtered(_) => true,
            Self::Mounted(places) => places.iter().all(is_mount),
        }
    }
}

pub fn stage(project: &Path, copy: &CopyLayers, maker: &MountMaker, place: &Path) -> io::Result<Borrowing> {
    if !copy.borrowed.is_empty() {
        match layered(project, copy, maker) {
            Ok((mount, filter)) => return mount.put_at(place).map(|()| Borrowing::Filtered(filter)),
            Err(cause) => tracing::debug!("the ignored folders get mounts of their own: {cause}"),
        }
    }
    let own = if copy.keeps_changes { Exposure::Writable } else { Exposure::Throwaway };
    maker.make(&copy.files, &own)?.put_at(place)?;
    let mut mounted = Vec::new();
    for folder in copy.borrowed.iter().filter(|path| project.join(path).is_dir()) {
        // The task may have put something else there.
        if maker.make(&project.join(folder), &Exposure::Throwaway)?.put_at(&place.join(folder)).is_ok() {
            mounted.push(place.join(folder));
        }
    }
    Ok(Borrowing::Mounted(mounted))
}

/// It fails if the project has mounts in it, or the copy is on a file system such as NFS.
fn layered(project: &Path, copy: &CopyLayers, maker: &MountMaker) -> io::Result<(Mount, ProjectFilter)> {
    let filter = ProjectFilter {
        project: project.to_owned(),
        folder: maker.stage.join("filter"),
        borrowed: copy.borrowed.iter().cloned().collect(),
        on_the_way: copy.borrowed.iter().flat_map(|path| path.ancestors().skip(1)).map(Path::to_owned).collect(),
        news: inotify::init(CreateFlags::CLOEXEC | CreateFlags::NONBLOCK)?,
    };
    for folder in &filter.on_the_way {
        fs::create_dir_all(filter.folder.join(folder))?;
        inotify::add_watch(&filter.news, project.join(folder), WatchFlags::CREATE | WatchFlags::MOVED_TO)?;
    }
    filter.cover()?;
    let mount = if copy.keeps_changes {
        maker.overlay(&[&filter.folder, project], Some((&copy.files, &copy.scratch)))?
    } else {
        maker.throwaway_overlay(&[&copy.files, &filter.folder, project])?
    };
    Ok((mount, filter))
}

impl ProjectFilter {
    /// Covers each name that is there now.
    pub fn cover(&self) -> io::Result<()> {
        while rustix::io::read(&self.news, &mut [0; 4096]).is_ok() {}
        for folder in &self.on_the_way {
            // The user may have removed it.
            for entry in fs::read_dir(self.project.join(folder)).into_iter().flatten().flatten() {
                let path = folder.join(entry.file_name());
                if self.borrowed.contains(&path) {
                    continue;
                }
                // To an overlay, this device means that there is nothing of that name below.
                match rustix::fs::mknodat(CWD, self.folder.join(path), FileType::CharacterDevice, Mode::empty(), 0) {
                    Ok(()) | Err(Errno::EXIST) => {}
                    Err(cause) => return Err(cause.into()),
                }
            }
        }
        Ok(())
    }
}
