//! The system calls that no command may make, since they lead past files and the network to a login.

use std::collections::BTreeMap;
use std::io;

use seccompiler::{
    BpfProgram, SeccompAction, SeccompCmpArgLen, SeccompCmpOp, SeccompCondition, SeccompFilter, SeccompRule,
};

/// The bit that marks a call of x86-64's other, 32-bit interface.
pub const X32_CALL: i64 = 0x4000_0000;
/// The rest of a socket's type is flags.
const SOCKET_TYPE_MASK: u64 = 0xf;

/// System calls by number. One matches if any of its rules does, or if it has none.
pub type Calls = BTreeMap<i64, Vec<SeccompRule>>;

/// Which sockets a command may open.
#[derive(Clone, Copy, PartialEq)]
pub enum Sockets {
    /// Any that a network namespace contains.
    Contained,
    Internet,
    /// Only connected pairs, which runtimes use for their children's pipes.
    None,
}

pub fn filter(sockets: Sockets) -> io::Result<BpfProgram> {
    let family = |family: i32| when(0, SeccompCmpOp::Eq, family as u64);
    let pair_of = |kind: i32| when(1, SeccompCmpOp::MaskedEq(SOCKET_TYPE_MASK), kind as u64);
    let request = |request: libc::Ioctl| when(1, SeccompCmpOp::Eq, request as _);

    // The kernel's keyring, and a ring, which opens sockets unseen.
    let mut refused = always([libc::SYS_add_key, libc::SYS_keyctl, libc::SYS_request_key, libc::SYS_io_uring_setup]);
    // These type into a terminal.
    refused.insert(libc::SYS_ioctl, vec![request(libc::TIOCSTI), request(libc::TIOCLINUX)]);
    let closed_families = match sockets {
        // It leads to a virtual machine's host, from any namespace.
        Sockets::Contained => vec![family(libc::AF_VSOCK)],
        Sockets::Internet => vec![family(libc::AF_VSOCK), family(libc::AF_UNIX)],
        // Runtimes ask for the machine's addresses by routing's own protocol, which changes nothing without a capability.
        Sockets::None => {
            vec![
                when(0, SeccompCmpOp::Ne, libc::AF_NETLINK as u64),
                when(2, SeccompCmpOp::Ne, libc::NETLINK_ROUTE as u64),
            ]
        }
    };
    refused.insert(libc::SYS_socket, closed_families);
    if sockets != Sockets::Contained {
        // A datagram pair can send to any path.
        refused.insert(libc::SYS_socketpair, vec![pair_of(libc::SOCK_DGRAM), pair_of(libc::SOCK_RAW)]);
    }
    refuse(refused, libc::EPERM)
}

pub fn always(calls: impl IntoIterator<Item = i64>) -> Calls {
    calls.into_iter().map(|call| (call, Vec::new())).collect()
}

/// A rule on one of a call's arguments, which are counted from zero.
pub fn when(argument: u8, comparison: SeccompCmpOp, value: u64) -> SeccompRule {
    let condition = SeccompCondition::new(argument, SeccompCmpArgLen::Dword, comparison, value);
    SeccompRule::new(vec![condition.expect("a call has six arguments")]).expect("the rule has a condition")
}

pub fn refuse(calls: Calls, error: i32) -> io::Result<BpfProgram> {
    compile(calls, SeccompAction::Errno(error as u32))
}

/// Every other call is allowed.
pub fn compile(mut calls: Calls, action: SeccompAction) -> io::Result<BpfProgram> {
    if cfg!(target_arch = "x86_64") {
        calls.extend(always(calls.keys().map(|call| call | X32_CALL)));
    }
    let architecture = std::env::consts::ARCH.try_into().map_err(io::Error::other)?;
    let filter = SeccompFilter::new(calls, SeccompAction::Allow, action, architecture);
    filter.and_then(BpfProgram::try_from).map_err(io::Error::other)
}
