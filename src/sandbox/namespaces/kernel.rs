//! The calls for namespaces that have no safe API.
#![allow(unsafe_code, reason = "unshare, mount_setattr and work between fork and exec")]

use std::ffi::{CStr, CString};
use std::io;
use std::os::fd::{AsFd, AsRawFd, OwnedFd};
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::Command;

use rustix::fs::{Mode, OFlags};
use rustix::mount::{MountAttrFlags, OpenTreeFlags};
use rustix::thread::{CapabilitySet, CapabilitySets, LinkNameSpaceType, UnshareFlags};

use crate::host::process;

/// Tries what a sandbox needs, in a process that ends at once.
pub fn probe() -> io::Result<()> {
    // The kernel gives no new /proc where a container has covered parts of the old one.
    let mounts = std::fs::read("/proc/self/mountinfo")?;
    let mounts = String::from_utf8_lossy(&mounts);
    let mut places = mounts.lines().filter_map(|line| line.split(' ').nth(4));
    if places
        .any(|place| place.starts_with("/proc/") && !["/proc/sys/fs/binfmt_misc", "/proc/fs/nfsd"].contains(&place))
    {
        return Err(io::Error::other("a container covers parts of /proc"));
    }
    let identity = IdentityMaps::of_this_user();
    let attempt = move || {
        identity.enter_new_namespaces()?;
        let tree = rustix::mount::open_tree(rustix::fs::CWD, c"/dev/null", OpenTreeFlags::OPEN_TREE_CLONE)?;
        restrict_mount(&tree, MountAttrFlags::MOUNT_ATTR_RDONLY)?;
        // SAFETY: it ends the forked process without running anything.
        unsafe { libc::_exit(0) }
    };
    let mut command = process::command("/", &Default::default(), Path::new("/"));
    // SAFETY: the closure makes system calls only and allocates nothing.
    unsafe { command.pre_exec(attempt) };
    // Nobody waits while its namespaces are torn down. tokio collects it.
    tokio::process::Command::from(command).spawn().map(|_| ())
}

/// Makes this user the same user inside a new namespace.
pub struct IdentityMaps {
    user: String,
    group: String,
}

impl IdentityMaps {
    pub fn of_this_user() -> Self {
        let map = |id: u32| format!("{id} {id} 1");
        Self { user: map(rustix::process::geteuid().as_raw()), group: map(rustix::process::getegid().as_raw()) }
    }

    /// A user namespace and a mount namespace. It allocates nothing.
    pub fn enter_new_namespaces(&self) -> io::Result<()> {
        unshare(UnshareFlags::NEWUSER | UnshareFlags::NEWNS)?;
        write(c"/proc/self/setgroups", "deny")?;
        write(c"/proc/self/uid_map", &self.user)?;
        write(c"/proc/self/gid_map", &self.group)
    }
}

fn write(path: &CStr, text: &str) -> io::Result<()> {
    let file = rustix::fs::open(path, OFlags::WRONLY | OFlags::CLOEXEC, Mode::empty())?;
    rustix::io::write(file, text.as_bytes())?;
    Ok(())
}

pub fn unshare(namespaces: UnshareFlags) -> io::Result<()> {
    // SAFETY: only the table of open files is unsafe to unshare.
    Ok(unsafe { rustix::thread::unshare_unsafe(namespaces - UnshareFlags::FILES) }?)
}

/// Adds restrictions to a mount and to all mounts below it.
pub fn restrict_mount(mount: impl AsFd, restrictions: MountAttrFlags) -> io::Result<()> {
    let change = libc::mount_attr { attr_set: restrictions.bits().into(), attr_clr: 0, propagation: 0, userns_fd: 0 };
    let flags = libc::AT_EMPTY_PATH | libc::AT_RECURSIVE;
    let mount = mount.as_fd().as_raw_fd();
    // SAFETY: the pointers are to a literal and to a local of the stated size.
    match unsafe {
        libc::syscall(libc::SYS_mount_setattr, mount, c"".as_ptr(), flags, &raw const change, size_of_val(&change))
    } {
        0 => Ok(()),
        _ => Err(io::Error::last_os_error()),
    }
}

pub fn raise_loopback() -> io::Result<()> {
    let socket = std::os::unix::net::UnixDatagram::unbound()?;
    // SAFETY: all zeros is a valid request, and the pointer is to that local.
    let outcome = unsafe {
        let mut request: libc::ifreq = std::mem::zeroed();
        request.ifr_name[..2].copy_from_slice(&[b'l' as _, b'o' as _]);
        request.ifr_ifru.ifru_flags = (libc::IFF_UP | libc::IFF_LOOPBACK | libc::IFF_RUNNING) as _;
        libc::ioctl(socket.as_raw_fd(), libc::SIOCSIFFLAGS as _, &raw const request)
    };
    if outcome == 0 { Ok(()) } else { Err(io::Error::last_os_error()) }
}

/// For good: no program that it starts gets one back, not even as root.
pub fn drop_capabilities() -> io::Result<()> {
    let none = CapabilitySet::empty();
    rustix::thread::set_capabilities(None, CapabilitySets { effective: none, permitted: none, inheritable: none })?;
    Ok(rustix::thread::set_no_new_privs(true)?)
}

/// Has the child start in a room, or fail to start.
pub fn enter_on_start(command: &mut Command, user: OwnedFd, room: OwnedFd, directory: &Path) -> io::Result<()> {
    let directory = CString::new(directory.as_os_str().as_encoded_bytes())?;
    let enter = move || {
        rustix::thread::move_into_link_name_space(user.as_fd(), Some(LinkNameSpaceType::User))?;
        rustix::thread::move_into_link_name_space(room.as_fd(), Some(LinkNameSpaceType::Mount))?;
        rustix::process::chdir(directory.as_c_str())?;
        drop_capabilities()
    };
    // SAFETY: the closure makes system calls only and allocates nothing.
    unsafe { command.pre_exec(enter) };
    Ok(())
}

/// Has the child lead a session, with its stdin as its terminal if that is one and is free.
pub fn own_session_on_start(command: &mut Command) {
    let lead = || {
        rustix::process::setsid()?;
        let _ = rustix::process::ioctl_tiocsctty(rustix::stdio::stdin());
        Ok(())
    };
    // SAFETY: the closure makes system calls only and allocates nothing.
    unsafe { command.pre_exec(lead) };
}

/// Frees the terminal on stdin for a command, if this process leads its session.
pub fn release_terminal() {
    if rustix::process::getsid(None) == Ok(rustix::process::getpid()) && rustix::termios::isatty(rustix::stdio::stdin())
    {
        // SAFETY: no handler is installed, and the request takes no pointer. The release sends a hang-up.
        unsafe {
            libc::signal(libc::SIGHUP, libc::SIG_IGN);
            libc::ioctl(libc::STDIN_FILENO, libc::TIOCNOTTY as _);
            libc::signal(libc::SIGHUP, libc::SIG_DFL);
        }
    }
}
