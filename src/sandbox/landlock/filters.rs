//! The system calls that would reach past Landlock, and that a command is refused.

use std::io;

use seccompiler::{BpfProgram, SeccompCmpOp};

use crate::sandbox::seccomp::{self, Calls, Sockets, always, when};

// These are too new for `libc`, and the same on every architecture.
const SETXATTRAT: i64 = 463;
const REMOVEXATTRAT: i64 = 466;
const FILE_SETATTR: i64 = 469;

const F_SETOWN_EX: u64 = 15;
const FIOSETOWN: u64 = 0x8901;
const SIOCSPGRP: u64 = 0x8902;
const FS_IOC_FSSETXATTR: u64 = 0x401c_5820;

pub fn refusals(sockets: Sockets) -> io::Result<Vec<BpfProgram>> {
    Ok(vec![
        seccomp::filter(sockets)?,
        seccomp::refuse(forbidden(), libc::EPERM)?,
        seccomp::refuse(replaceable(), libc::ENOSYS)?,
        seccomp::refuse(extended_attributes(), libc::EOPNOTSUPP)?,
    ])
}

fn forbidden() -> Calls {
    // Before Linux 6.2, Landlock lets a file be emptied as it is opened for anything but writing.
    let emptying = |flags_at: u8| {
        let mask = SeccompCmpOp::MaskedEq((libc::O_TRUNC | libc::O_ACCMODE) as u64);
        [libc::O_RDONLY, libc::O_ACCMODE].map(|mode| when(flags_at, mask.clone(), (libc::O_TRUNC | mode) as u64)).into()
    };
    let requests = [FIOSETOWN, SIOCSPGRP, libc::FS_IOC_SETFLAGS, FS_IOC_FSSETXATTR];
    let mut calls = Calls::from([
        #[cfg(target_arch = "x86_64")]
        (libc::SYS_open, emptying(1)),
        (libc::SYS_openat, emptying(2)),
        // These have the kernel signal another process, or change a file's flags.
        (libc::SYS_fcntl, vec![when(1, SeccompCmpOp::Eq, F_SETOWN_EX)]),
        (libc::SYS_ioctl, requests.map(|request| when(1, SeccompCmpOp::Eq, request)).into()),
    ]);
    // The memory and queues of System V belong to the whole machine.
    calls.extend(always([libc::SYS_shmget, libc::SYS_shmat, libc::SYS_shmctl]));
    calls.extend(always([libc::SYS_semget, libc::SYS_semop, libc::SYS_semtimedop, libc::SYS_semctl]));
    calls.extend(always([libc::SYS_msgget, libc::SYS_msgsnd, libc::SYS_msgrcv, libc::SYS_msgctl]));
    calls
}

/// Programs take another call where these are missing, and that one can be judged.
fn replaceable() -> Calls {
    always([
        libc::SYS_openat2,
        libc::SYS_pidfd_send_signal,
        SETXATTRAT,
        REMOVEXATTRAT,
        FILE_SETATTR,
        #[cfg(target_arch = "x86_64")]
        libc::SYS_utime,
        #[cfg(target_arch = "x86_64")]
        libc::SYS_utimes,
        #[cfg(target_arch = "x86_64")]
        libc::SYS_futimesat,
    ])
}

/// Programs that copy files go on without them, as on a file system that has none.
fn extended_attributes() -> Calls {
    let mut calls = always([libc::SYS_setxattr, libc::SYS_lsetxattr, libc::SYS_fsetxattr]);
    calls.extend(always([libc::SYS_removexattr, libc::SYS_lremovexattr, libc::SYS_fremovexattr]));
    calls
}
