//! Looks into the process whose call is held: its memory, and the files that its arguments name.

use std::ffi::{CStr, OsStr, OsString};
use std::fs::File;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use rustix::fs::{Mode, OFlags, Timespec, Timestamps, UTIME_NOW};
use rustix::io::Errno;

/// As the folder of an `*at` call, it is the caller's directory.
pub const HERE: u64 = libc::AT_FDCWD as u64;

const OWN_FILES: &[(&str, &str)] = &[
    ("/proc/self", ""),
    ("/proc/thread-self", ""),
    ("/dev/fd", "fd"),
    ("/dev/stdin", "fd/0"),
    ("/dev/stdout", "fd/1"),
    ("/dev/stderr", "fd/2"),
];

/// The thread whose call is held, by its folder in `/proc`.
pub struct CallingThread(PathBuf);

/// A file that a call names. It is held open, so nothing can take its place once it is judged.
pub struct NamedFile(OwnedFd);

/// A name in a folder, which need not be there.
pub struct NamedEntry {
    pub folder: NamedFile,
    /// With the slash that the caller has put after it, by which it must be a folder.
    pub name: OsString,
}

impl NamedEntry {
    pub fn real_path(&self) -> Option<PathBuf> {
        Some(self.folder.real_path().ok()?.join(Path::new(&self.name).file_name()?))
    }
}

impl AsFd for NamedFile {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.0.as_fd()
    }
}

impl NamedFile {
    /// A path that leads to this very file, even if that is a symlink.
    pub fn handle(&self) -> PathBuf {
        format!("/proc/self/fd/{}", self.0.as_raw_fd()).into()
    }

    pub fn real_path(&self) -> Result<PathBuf, Errno> {
        self.handle().read_link().map_err(|_| Errno::PERM)
    }
}

impl CallingThread {
    pub fn new(thread: u32) -> Self {
        Self(format!("/proc/{thread}").into())
    }

    pub fn open_file(&self, descriptor: u64) -> Result<NamedFile, Errno> {
        open(&self.descriptor_path(descriptor), OFlags::empty()).map_err(|_| Errno::BADF)
    }

    /// As the `*at` calls take a folder, the address of a path, and flags.
    pub fn file_at(&self, folder: u64, address: u64, flags: u64) -> Result<NamedFile, Errno> {
        let has = |flag: i32| flags as i32 & flag != 0;
        let path = self.path(address)?;
        if path.as_os_str().is_empty() {
            return if has(libc::AT_EMPTY_PATH) { self.open_file(folder) } else { Err(Errno::NOENT) };
        }
        let flags = if has(libc::AT_SYMLINK_NOFOLLOW) { OFlags::NOFOLLOW } else { OFlags::empty() };
        open(&self.as_seen_from_here(folder, &path), flags)
    }

    /// `None` unless the path ends in a name, in a folder that exists.
    pub fn entry_at(&self, folder: u64, address: u64) -> Option<NamedEntry> {
        let path = self.path(address).ok().filter(|path| !path.as_os_str().as_bytes().ends_with(b"/."))?;
        let mut name = path.file_name()?.to_owned();
        if path.as_os_str().as_bytes().ends_with(b"/") {
            name.push("/");
        }
        let folder = open(&self.as_seen_from_here(folder, path.parent()?), OFlags::DIRECTORY).ok()?;
        Some(NamedEntry { folder, name })
    }

    pub fn path(&self, address: u64) -> Result<PathBuf, Errno> {
        let bytes = self.read(address, libc::PATH_MAX as usize)?;
        let path = CStr::from_bytes_until_nul(&bytes).map_err(|_| Errno::NAMETOOLONG)?;
        Ok(OsStr::from_bytes(path.to_bytes()).into())
    }

    pub fn after_umask(&self, mode: u64) -> Option<Mode> {
        let status = std::fs::read(self.0.join("status")).ok()?;
        let status = String::from_utf8_lossy(&status);
        let umask = status.lines().find_map(|line| line.strip_prefix("Umask:"))?;
        Some(Mode::from_raw_mode(mode as u32 & !u32::from_str_radix(umask.trim(), 8).ok()?))
    }

    /// The usual names of the caller's own open files would lead to the broker's.
    fn as_seen_from_here(&self, folder: u64, path: &Path) -> PathBuf {
        let own = OWN_FILES.iter().find_map(|(start, own)| Some((own, path.strip_prefix(start).ok()?)));
        match own {
            Some((own, rest)) => self.0.join(own).iter().chain(rest).collect(),
            None => self.descriptor_path(folder).join(path),
        }
    }

    /// As `utimensat` takes them.
    pub fn times(&self, address: u64) -> Result<Timestamps, Errno> {
        if address == 0 {
            let now = Timespec { tv_sec: 0, tv_nsec: UTIME_NOW };
            return Ok(Timestamps { last_access: now, last_modification: now });
        }
        let bytes = self.read(address, 2 * size_of::<libc::timespec>())?;
        let numbers: Vec<i64> = bytes.as_chunks().0.iter().map(|number| i64::from_ne_bytes(*number)).collect();
        let [access_seconds, access_nanoseconds, seconds, nanoseconds] = numbers[..] else { return Err(Errno::FAULT) };
        Ok(Timestamps {
            last_access: Timespec { tv_sec: access_seconds, tv_nsec: access_nanoseconds },
            last_modification: Timespec { tv_sec: seconds, tv_nsec: nanoseconds },
        })
    }

    fn descriptor_path(&self, descriptor: u64) -> PathBuf {
        match descriptor as i32 {
            libc::AT_FDCWD => self.0.join("cwd"),
            number => self.0.join(format!("fd/{number}")),
        }
    }

    /// Returns less where the memory ends.
    fn read(&self, address: u64, most_bytes: usize) -> Result<Vec<u8>, Errno> {
        let memory = File::open(self.0.join("mem")).map_err(|_| Errno::PERM)?;
        let mut bytes = vec![0; most_bytes];
        let count = memory.read_at(&mut bytes, address).map_err(|_| Errno::FAULT)?;
        bytes.truncate(count);
        Ok(bytes)
    }
}

fn open(path: &Path, flags: OFlags) -> Result<NamedFile, Errno> {
    rustix::fs::open(path, OFlags::PATH | OFlags::CLOEXEC | flags, Mode::empty()).map(NamedFile)
}
