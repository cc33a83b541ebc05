//! macOS gives each user a folder for temporary files and one for caches. `mktemp`, `xcrun`, the compilers and
//! Foundation use them whatever TMPDIR says, and programs outside the sandbox trust what is in them.
//!
//! A variable moves both into a subfolder, so each room has its own.

use std::io;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};

use crate::host::Environment;

const SUBFOLDER_VARIABLE: &str = "DIRHELPER_USER_DIR_SUFFIX";

#[derive(Clone, Copy, strum::Display)]
#[strum(serialize_all = "lowercase")]
pub enum SeatbeltRoom {
    Agent,
    Commands,
}

/// The folder that holds the user's `T` and `C`, and the start of a task's names in them.
pub struct UserFolders {
    root: PathBuf,
    task: String,
}

impl UserFolders {
    pub fn new(root: PathBuf, scratch: &Path) -> Self {
        Self { root, task: scratch.file_name().unwrap_or_default().to_string_lossy().into_owned() }
    }

    pub fn of_this_user(scratch: &Path) -> io::Result<Self> {
        let temporary = system_temporary_folder()?.canonicalize()?;
        Ok(Self::new(temporary.with_file_name(""), scratch))
    }

    pub fn create(&self) -> io::Result<()> {
        self.all().try_for_each(|folder| std::fs::DirBuilder::new().recursive(true).mode(0o700).create(folder))
    }

    /// Those of both rooms.
    pub fn all(&self) -> impl Iterator<Item = PathBuf> {
        [SeatbeltRoom::Agent, SeatbeltRoom::Commands].into_iter().flat_map(|room| self.of(room))
    }

    /// The temporary folder and the cache.
    pub fn of(&self, room: SeatbeltRoom) -> [PathBuf; 2] {
        ["T", "C"].map(|kind| self.root.join(kind).join(self.subfolder(room)))
    }

    /// The keychain's library locks a database there.
    pub fn keychain_cache(&self) -> PathBuf {
        self.root.join("C/mds")
    }

    pub fn variables(&self, room: SeatbeltRoom) -> Environment {
        let [temporary, _] = self.of(room);
        // `git`, `cc` and `python3` in /usr/bin look Xcode's programs up there.
        let tool_cache = temporary.join("xcrun_db").to_string_lossy().into_owned();
        [(SUBFOLDER_VARIABLE.into(), self.subfolder(room)), ("xcrun_db".into(), tool_cache)].into()
    }

    fn subfolder(&self, room: SeatbeltRoom) -> String {
        format!("{}-{room}", self.task)
    }
}

#[cfg(target_os = "macos")]
#[expect(unsafe_code, reason = "std asks for this folder only when TMPDIR is not set")]
fn system_temporary_folder() -> io::Result<PathBuf> {
    let mut buffer = [0_u8; libc::PATH_MAX as usize];
    // SAFETY: it writes no more than the buffer's length.
    if unsafe { libc::confstr(libc::_CS_DARWIN_USER_TEMP_DIR, buffer.as_mut_ptr().cast(), buffer.len()) } == 0 {
        return Err(io::Error::last_os_error());
    }
    let path = std::ffi::CStr::from_bytes_until_nul(&buffer).map_err(io::Error::other)?;
    Ok(path.to_string_lossy().into_owned().into())
}

#[cfg(not(target_os = "macos"))]
fn system_temporary_folder() -> io::Result<PathBuf> {
    Err(io::ErrorKind::Unsupported.into())
}
