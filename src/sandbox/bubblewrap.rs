//! bubblewrap: the host's files mounted read-only, in namespaces of the command's own.

use std::io::{self, Write};
use std::path::Path;
use std::process::Command;

use super::{Permit, Rules, Sockets};
use crate::host::process;

/// The PID namespace takes every descendant with it when bubblewrap or its parent dies.
const ISOLATION: &[&str] = &["--unshare-all", "--die-with-parent", "--new-session", "--cap-drop", "ALL"];
const ROOT: &[&str] = &["--ro-bind", "/", "/", "--dev", "/dev", "--proc", "/proc"];

pub fn wrap(mut command: Command, rules: &Rules) -> io::Result<Command> {
    command.args(ISOLATION).args(rules.network.then_some("--share-net")).args(ROOT);
    if rules.nests && rustix::process::geteuid().is_root() {
        // Without it, root cannot map itself into a further user namespace.
        command.args(["--cap-add", "CAP_SETFCAP"]);
    }
    let mut masks = Vec::new();
    for (path, permit) in rules.paths.iter().filter(|(path, _)| path.exists()) {
        match permit {
            Permit::Write => command.arg("--bind").args([path, path]),
            Permit::Frozen if path.is_dir() => freeze(&mut command, path)?,
            Permit::Read | Permit::Frozen => command.arg("--ro-bind").args([path, path]),
            Permit::Hidden if path.is_dir() => {
                masks.push(path);
                command.arg("--tmpfs").arg(path)
            }
            Permit::Hidden => command.args(["--ro-bind", "/dev/null"]).arg(path),
        };
    }
    // Last, since what shows through a mask needs a mount point made in it.
    for mask in masks {
        command.arg("--remount-ro").arg(mask);
    }
    if rules.sockets == Sockets::None {
        let (filter, mut writer) = io::pipe()?;
        writer.write_all(&socket_filter()?)?;
        let descriptor = process::pass_file(&mut command, filter.into());
        command.arg("--seccomp").arg(descriptor.to_string());
    }
    Ok(command)
}

/// Agents fail if they cannot make their lock files and databases beside their settings.
fn freeze<'a>(command: &'a mut Command, folder: &Path) -> io::Result<&'a mut Command> {
    command.arg("--tmpfs").arg(folder);
    for entry in std::fs::read_dir(folder)? {
        let path = entry?.path();
        match path.read_link() {
            // A mount would follow the link, perhaps to what is hidden.
            Ok(target) => command.arg("--symlink").args([target, path]),
            // Agents rewrite these by renaming, which a mount forbids. The copy is thrown away.
            Err(_) if path.is_file() && path.extension().is_some_and(|ending| ending == "json") => {
                let descriptor = process::pass_file(command, std::fs::File::open(&path)?.into());
                command.arg("--file").arg(descriptor.to_string()).arg(&path)
            }
            Err(_) => command.arg("--ro-bind-try").args([&path, &path]),
        };
    }
    Ok(command)
}

/// A seccomp program that refuses new Unix sockets, since a read-only mount does not stop `connect`.
/// Connected stream pairs, which runtimes use for their children's pipes, are left alone.
fn socket_filter() -> io::Result<Vec<u8>> {
    const LOAD: u16 = 0x20;
    const AND: u16 = 0x54;
    const IF_EQUAL: u16 = 0x15;
    const IF_AT_LEAST: u16 = 0x35;
    const RETURN: u16 = 0x06;
    const ALLOW: u32 = 0x7fff_0000;
    const REFUSE: u32 = 0x0005_0000 | libc::EPERM as u32;
    const IO_URING_SETUP: u32 = 425;
    const X32_CALLS: u32 = 0x4000_0000;
    let (architecture, socket, socketpair) = match std::env::consts::ARCH {
        "x86_64" => (0xc000_003e, 41, 53),
        "aarch64" => (0xc000_00b7, 198, 199),
        other => return Err(io::Error::other(format!("errand has no socket filter for {other}"))),
    };
    // Each is an operation, how many to skip if it holds and if not, and its operand.
    let program: [(u16, u8, u8, u32); 15] = [
        (LOAD, 0, 0, 4), // the architecture
        (IF_EQUAL, 0, 12, architecture),
        (LOAD, 0, 0, 0), // the call
        (IF_AT_LEAST, 10, 0, X32_CALLS),
        (IF_EQUAL, 9, 0, IO_URING_SETUP), // a ring makes sockets unseen
        (IF_EQUAL, 0, 2, socket),
        (LOAD, 0, 0, 16), // the family
        (IF_EQUAL, 6, 5, libc::AF_UNIX as u32),
        (IF_EQUAL, 0, 4, socketpair),
        (LOAD, 0, 0, 24), // the type; a datagram pair can send to any path
        (AND, 0, 0, 0xf),
        (IF_EQUAL, 1, 0, libc::SOCK_STREAM as u32),
        (IF_EQUAL, 0, 1, libc::SOCK_SEQPACKET as u32),
        (RETURN, 0, 0, ALLOW),
        (RETURN, 0, 0, REFUSE),
    ];
    let encode = |(operation, if_so, if_not, operand): (u16, u8, u8, u32)| {
        [&operation.to_ne_bytes()[..], &[if_so, if_not], &operand.to_ne_bytes()].concat()
    };
    Ok(program.into_iter().flat_map(encode).collect())
}
