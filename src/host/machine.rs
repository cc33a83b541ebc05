//! Tells this machine from the others that mount the same folders.

use std::fs::File;
use std::io;
use std::path::Path;

use rustix::process::{Flock, FlockType};

/// What stays the same when the machine restarts or is renamed. Most containers have only their name.
pub fn identity() -> Vec<u8> {
    lasting_id().unwrap_or_else(|| rustix::system::uname().nodename().to_bytes().to_vec())
}

#[cfg(target_os = "linux")]
fn lasting_id() -> Option<Vec<u8>> {
    let id = std::fs::read("/etc/machine-id").ok()?.trim_ascii().to_vec();
    (!id.is_empty() && id.iter().all(u8::is_ascii_hexdigit)).then_some(id)
}

#[cfg(target_os = "macos")]
#[expect(unsafe_code, reason = "only libc has it")]
fn lasting_id() -> Option<Vec<u8>> {
    let mut id = [0; 16];
    let no_time_limit = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: it writes 16 bytes, and only reads the time limit.
    let status = unsafe { libc::gethostuuid(id.as_mut_ptr(), &no_time_limit) };
    (status == 0).then(|| id.to_vec())
}

/// Whether the path, which need not exist yet, is on a file system that several machines mount.
pub fn is_on_network(path: &Path) -> bool {
    path.ancestors().find_map(|folder| rustix::fs::statfs(folder).ok()).is_some_and(|mount| is_network(&mount))
}

#[cfg(target_os = "linux")]
fn is_network(mount: &rustix::fs::StatFs) -> bool {
    const NETWORK_TYPES: &[u32] = &[
        0x0000_6969, // NFS
        0xff53_4d42, // CIFS
        0xfe53_4d42, // SMB 2
        0x5346_414f, // OpenAFS
        0x6b41_4653, // The kernel's AFS
        0x00c3_6400, // Ceph
        0x0bd0_0bd0, // Lustre
        0x4750_4653, // GPFS
        0x1983_0326, // BeeGFS
        0x0116_1970, // GFS2
        0x7461_636f, // OCFS2
    ];
    NETWORK_TYPES.contains(&(mount.f_type as u32))
}

#[cfg(target_os = "macos")]
fn is_network(mount: &rustix::fs::StatFs) -> bool {
    mount.f_flags & libc::MNT_LOCAL as u32 == 0
}

/// Whether a process that this one cannot see has a POSIX lock on the file. The kernel gives such a holder no pid.
///
/// Asking closes the file, which drops every POSIX lock that this process has on it.
pub fn is_locked_from_elsewhere(file: &Path) -> io::Result<bool> {
    let file = match File::open(file) {
        Err(cause) if cause.kind() == io::ErrorKind::NotFound => return Ok(false),
        file => file?,
    };
    let holder = rustix::process::fcntl_getlk(&file, &Flock::from(FlockType::WriteLock))?;
    Ok(holder.is_some_and(|lock| lock.pid.is_none()))
}
