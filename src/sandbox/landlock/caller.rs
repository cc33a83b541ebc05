//! Looks into the process whose call is held: its memory, and the files that its arguments name.

use std::ffi::{CStr, OsStr};
use std::fs::File;
use std::os::fd::{AsRawFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use rustix::fs::{Mode, OFlags, Timespec, Timestamps, UTIME_NOW};
use rustix::io::Errno;

/// Its folder in `/proc`.
pub struct CallingThread(PathBuf);

/// A file that a call names. It is held open, so nothing can take its place once it is judged.
pub struct NamedFile(OwnedFd);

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
        let bytes = self.read(address, libc::PATH_MAX as usize)?;
        let path = CStr::from_bytes_until_nul(&bytes).map_err(|_| Errno::NAMETOOLONG)?;
        let path = Path::new(OsStr::from_bytes(path.to_bytes()));
        if path.as_os_str().is_empty() {
            return if has(libc::AT_EMPTY_PATH) { self.open_file(folder) } else { Err(Errno::NOENT) };
        }
        // The C library names an open file by such a path.
        let path = match path.strip_prefix("/proc/self") {
            Ok(own) => self.0.join(own),
            Err(_) => self.descriptor_path(folder).join(path),
        };
        open(&path, if has(libc::AT_SYMLINK_NOFOLLOW) { OFlags::NOFOLLOW } else { OFlags::empty() })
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
