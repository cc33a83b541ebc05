//! Makes mounts, and puts them in place.

use std::fs::{self, File};
use std::io;
use std::os::fd::{AsRawFd, OwnedFd};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use rustix::fs::{CWD, FileType};
use rustix::mount::{FsMountFlags, FsOpenFlags, FsPickFlags, MountAttrFlags, MoveMountFlags, OpenTreeFlags};

use super::kernel;
use crate::host;
use crate::sandbox::Exposure;
use crate::task::text;

/// A comment to most programs that read such files, so that they go on as with an empty one.
const HIDDEN_TEXT: &str = "# errand hides this file from agents. The real one is unchanged, whatever git says here.\n";

/// A mount that is in no place yet.
pub struct Mount(OwnedFd);

impl Mount {
    /// What is at the path, with the mounts below it.
    pub fn of(path: &Path) -> io::Result<Self> {
        let flags = OpenTreeFlags::OPEN_TREE_CLONE | OpenTreeFlags::OPEN_TREE_CLOEXEC | OpenTreeFlags::AT_RECURSIVE;
        Ok(Self(rustix::mount::open_tree(CWD, path, flags)?))
    }

    pub fn new(file_system: &str, options: &[(&str, &str)]) -> io::Result<Self> {
        let context = rustix::mount::fsopen(file_system, FsOpenFlags::FSOPEN_CLOEXEC)?;
        for (key, value) in options {
            match *value {
                "" => rustix::mount::fsconfig_set_flag(&context, *key)?,
                value => rustix::mount::fsconfig_set_string(&context, *key, value)?,
            }
        }
        rustix::mount::fsconfig_create(&context)?;
        Ok(Self(rustix::mount::fsmount(context, FsMountFlags::FSMOUNT_CLOEXEC, MountAttrFlags::MOUNT_ATTR_NOSUID)?))
    }

    pub fn empty_folder() -> io::Result<Self> {
        Self::new("tmpfs", &[("mode", "755")])
    }

    pub fn read_only(self) -> io::Result<Self> {
        kernel::restrict_mount(&self.0, MountAttrFlags::MOUNT_ATTR_RDONLY)?;
        Ok(self)
    }

    pub fn without_programs(self) -> io::Result<Self> {
        kernel::restrict_mount(&self.0, MountAttrFlags::MOUNT_ATTR_NOEXEC)?;
        Ok(self)
    }

    pub fn without_symlinks(self) -> io::Result<Self> {
        kernel::restrict_mount(&self.0, MountAttrFlags::MOUNT_ATTR_NOSYMFOLLOW)?;
        Ok(self)
    }

    /// Onto the very entry at the path, even if that is a symlink.
    pub fn put_over(self, place: &Path) -> io::Result<()> {
        Ok(rustix::mount::move_mount(self.0, "", CWD, place, MoveMountFlags::MOVE_MOUNT_F_EMPTY_PATH)?)
    }

    /// Likewise, and makes the place if it is missing.
    pub fn put_at(self, place: &Path) -> io::Result<()> {
        make_place(place, FileType::from_raw_mode(rustix::fs::fstat(&self.0)?.st_mode))?;
        self.put_over(place)
    }
}

/// Makes an empty file or folder unless something is there. No symlink may lie on the way, since an earlier
/// command may have left it.
pub fn make_place(place: &Path, kind: FileType) -> io::Result<()> {
    let parent = place.parent().unwrap_or(place);
    if host::resolve(parent).as_deref() != Some(parent) {
        return Err(io::Error::other("a symlink lies on the way to it"));
    }
    match place.symlink_metadata() {
        Ok(_) => Ok(()),
        Err(_) if kind == FileType::Directory => fs::create_dir_all(place),
        Err(_) => {
            fs::create_dir_all(parent)?;
            File::options().append(true).create(true).open(place).map(|_| ())
        }
    }
}

/// Has an overlay look its files up again, since the user may have changed them underneath.
pub fn forget_lookups(overlay: &Path) -> io::Result<()> {
    let context = rustix::mount::fspick(CWD, overlay, FsPickFlags::FSPICK_CLOEXEC)?;
    Ok(rustix::mount::fsconfig_reconfigure(context)?)
}

/// Makes the mount for each kind of exposure.
pub struct MountMaker {
    /// In memory, and gone with the sandbox.
    pub stage: PathBuf,
    /// On disk, for throwaway changes.
    pub changes: PathBuf,
}

impl MountMaker {
    pub fn make(&self, path: &Path, exposure: &Exposure) -> io::Result<Mount> {
        match exposure {
            Exposure::Hidden if path.is_dir() => Mount::empty_folder(),
            Exposure::Hidden => self.file_with(HIDDEN_TEXT.as_bytes())?.read_only(),
            Exposure::ReadOnly => Mount::of(path)?.read_only(),
            Exposure::Writable => Mount::of(path),
            Exposure::Text(text) => self.file_with(text.as_bytes())?.read_only(),
            Exposure::Copied => self.file_with(&fs::read(path)?),
            Exposure::Throwaway => self.throwaway_overlay(&[path]).or_else(|cause| {
                // A file, or a folder with mounts in it, takes no overlay.
                tracing::debug!("{} is read-only, since it takes no overlay: {cause}", path.display());
                Mount::of(path)?.read_only()
            }),
            Exposure::Copy(_) => Err(io::Error::other("a copy belongs to both rooms")),
        }
    }

    /// Unlike a plain read-only mount, it keeps a mask on a file that the user replaces, and leads to no socket.
    pub fn steady_read_only(&self, path: &Path) -> io::Result<Mount> {
        let empty = self.stage.join("empty");
        fs::create_dir_all(&empty)?;
        self.overlay(&[path, &empty], None).or_else(|_| Mount::of(path)?.read_only())
    }

    /// Not every file system can hold an overlay's changes. Then they are kept in memory.
    pub fn throwaway_overlay(&self, lower: &[&Path]) -> io::Result<Mount> {
        let name = text::digest(lower[0].as_os_str().as_encoded_bytes());
        let with_changes_in = |folder: &Path| self.overlay(lower, Some((&folder.join(&name), &folder.join("work"))));
        with_changes_in(&self.changes).or_else(|_| with_changes_in(&self.stage))
    }

    /// The topmost layer comes first. `changes` is the folder for them, and a scratch folder beside it.
    pub fn overlay(&self, lower: &[&Path], changes: Option<(&Path, &Path)>) -> io::Result<Mount> {
        // By descriptor, so that no name needs escaping.
        let mut open = Vec::new();
        let mut name = |folder: &Path| {
            let file = File::open(folder)?;
            let name = format!("/proc/self/fd/{}", file.as_raw_fd());
            open.push(file);
            io::Result::Ok(name)
        };
        let layers = lower.iter().map(|folder| name(folder)).collect::<io::Result<Vec<_>>>()?.join(":");
        let Some((changes, scratch)) = changes else {
            return Mount::new("overlay", &[("lowerdir", &layers), ("userxattr", "")]);
        };
        // Without `volatile`, the end of a sandbox would sync the whole disk. It spoils its work folder for another mount.
        let work = scratch.join(host::random_id());
        fs::create_dir_all(changes)?;
        fs::create_dir_all(&work)?;
        let upper = name(changes)?;
        let work_name = name(&work)?;
        let options = [
            ("lowerdir", &*layers),
            ("upperdir", &upper),
            ("workdir", &work_name),
            ("userxattr", ""),
            ("volatile", ""),
            // With an index, the kernel would refuse folders that a sandbox which is just ending still has.
            ("index", "off"),
        ];
        let mount = Mount::new("overlay", &options);
        // The kernel makes these closed to all, and the user could not remove what a killed task has left.
        for folder in ["work", "work/incompat", "work/incompat/volatile"] {
            let _ = fs::set_permissions(work.join(folder), PermissionsExt::from_mode(0o700));
        }
        mount
    }

    fn file_with(&self, contents: &[u8]) -> io::Result<Mount> {
        let file = self.stage.join(host::random_id());
        fs::write(&file, contents)?;
        Mount::of(&file)
    }
}

/// Names the path in an error.
pub fn at(path: &Path) -> impl FnOnce(io::Error) -> io::Error {
    move |cause| io::Error::new(cause.kind(), format!("{}: {cause}", path.display()))
}
