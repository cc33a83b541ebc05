//! The system calls that no command may make, since they lead past files and the network to a login.

use std::collections::BTreeMap;
use std::io;

use seccompiler::{
    BackendError, BpfProgram, SeccompAction, SeccompCmpArgLen, SeccompCmpOp, SeccompCondition, SeccompFilter,
    SeccompRule,
};

/// The bit that marks a call of x86-64's other, 32-bit interface.
const X32_CALL: i64 = 0x4000_0000;
/// The rest of a socket's type is flags.
const SOCKET_TYPE_MASK: u64 = 0xf;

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
    build(sockets).map_err(io::Error::other)
}

fn build(sockets: Sockets) -> Result<BpfProgram, BackendError> {
    let when = |argument: u8, comparison: SeccompCmpOp, value: u64| {
        SeccompRule::new(vec![SeccompCondition::new(argument, SeccompCmpArgLen::Dword, comparison, value)?])
    };
    let family = |family: i32| when(0, SeccompCmpOp::Eq, family as u64);
    let pair_of = |kind: i32| when(1, SeccompCmpOp::MaskedEq(SOCKET_TYPE_MASK), kind as u64);
    let request = |request: libc::Ioctl| when(1, SeccompCmpOp::Eq, request as _);

    // A call with no rule is always refused.
    let mut refused = BTreeMap::from([
        // The kernel's keyring.
        (libc::SYS_add_key, Vec::new()),
        (libc::SYS_keyctl, Vec::new()),
        (libc::SYS_request_key, Vec::new()),
        // A ring opens sockets unseen.
        (libc::SYS_io_uring_setup, Vec::new()),
        // These type into a terminal.
        (libc::SYS_ioctl, vec![request(libc::TIOCSTI)?, request(libc::TIOCLINUX)?]),
    ]);
    let closed_families = match sockets {
        // It leads to a virtual machine's host, from any namespace.
        Sockets::Contained => vec![family(libc::AF_VSOCK)?],
        Sockets::Internet => vec![family(libc::AF_VSOCK)?, family(libc::AF_UNIX)?],
        Sockets::None => Vec::new(),
    };
    refused.insert(libc::SYS_socket, closed_families);
    if sockets != Sockets::Contained {
        // A datagram pair can send to any path.
        refused.insert(libc::SYS_socketpair, vec![pair_of(libc::SOCK_DGRAM)?, pair_of(libc::SOCK_RAW)?]);
    }
    if cfg!(target_arch = "x86_64") {
        let twins: Vec<i64> = refused.keys().map(|call| call | X32_CALL).collect();
        refused.extend(twins.into_iter().map(|call| (call, Vec::new())));
    }
    let refusal = SeccompAction::Errno(libc::EPERM as u32);
    SeccompFilter::new(refused, SeccompAction::Allow, refusal, std::env::consts::ARCH.try_into()?)?.try_into()
}
