//! What becomes of each system call that reaches past Landlock.

use std::io;

use seccompiler::{BpfProgram, SeccompAction, SeccompCmpOp};

use crate::sandbox::seccomp::{self, Calls, Sockets, always, when};

// These are too new for `libc`, and the same on every architecture.
pub const FCHMODAT2: i64 = 452;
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
    let mut calls = always([libc::SYS_openat2, libc::SYS_pidfd_send_signal, SETXATTRAT, REMOVEXATTRAT, FILE_SETATTR]);
    #[cfg(target_arch = "x86_64")]
    calls.extend(always([libc::SYS_utime, libc::SYS_utimes, libc::SYS_futimesat]));
    calls
}

/// Programs that copy files go on without them, as on a file system that has none.
fn extended_attributes() -> Calls {
    let mut calls = always([libc::SYS_setxattr, libc::SYS_lsetxattr, libc::SYS_fsetxattr]);
    calls.extend(always([libc::SYS_removexattr, libc::SYS_lremovexattr, libc::SYS_fremovexattr]));
    calls
}

/// Holds the calls that the broker answers.
pub fn held() -> io::Result<BpfProgram> {
    let mut calls = always([libc::SYS_fchmod, libc::SYS_fchmodat, FCHMODAT2, libc::SYS_fchown, libc::SYS_fchownat]);
    calls.extend(always([libc::SYS_utimensat, libc::SYS_truncate]));
    #[cfg(target_arch = "x86_64")]
    calls.extend(always([libc::SYS_chmod, libc::SYS_chown, libc::SYS_lchown]));
    calls.extend(always([libc::SYS_kill, libc::SYS_tkill, libc::SYS_rt_sigqueueinfo, libc::SYS_rt_tgsigqueueinfo]));
    calls.extend([
        // Go interrupts its own threads with SIGURG all the time, and it ends no process.
        (libc::SYS_tgkill, vec![when(2, SeccompCmpOp::Ne, libc::SIGURG as u64)]),
        (libc::SYS_fcntl, vec![when(1, SeccompCmpOp::Eq, libc::F_SETOWN as u64)]),
        (libc::SYS_prlimit64, vec![when(0, SeccompCmpOp::Ne, 0)]),
    ]);
    // seccompiler has no action for a listener, so another stands in for it.
    let stand_in = SeccompAction::Trace(0);
    let mut filter = seccomp::compile(calls, stand_in.clone())?;
    let stand_in = u32::from(stand_in);
    for instruction in filter.iter_mut().filter(|instruction| instruction.k == stand_in) {
        instruction.k = libc::SECCOMP_RET_USER_NOTIF;
    }
    Ok(filter)
}
