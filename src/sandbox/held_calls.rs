//! System calls that seccomp holds until a thread of errand's has answered them.
#![allow(unsafe_code, reason = "seccomp's listener, and work between fork and exec")]

use std::io::{self, IoSlice, IoSliceMut};
use std::mem::MaybeUninit;
use std::os::fd::{AsFd, AsRawFd, FromRawFd, OwnedFd, RawFd};
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::process::Command;
use std::time::Duration;

use rustix::event::{PollFd, PollFlags};
use rustix::fs::OFlags;
use rustix::io::Errno;
use rustix::net::{
    RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags, SendAncillaryBuffer, SendAncillaryMessage, SendFlags,
};
use seccompiler::{BpfProgram, SeccompAction};

use super::PathGate;
use super::seccomp::{self, Calls};

const ONE_FILE_BYTES: usize = rustix::cmsg_space!(ScmRights(1));
/// After this, a call that waits at the [`PathGate`] fails.
const GATE_LIMIT: Duration = Duration::from_secs(30);

/// The calls that can make a path lead to another file. A new folder in a link's place changes where `..` leads.
pub const PATH_CHANGES: &[i64] = &[
    libc::SYS_renameat,
    libc::SYS_renameat2,
    libc::SYS_linkat,
    libc::SYS_symlinkat,
    libc::SYS_mkdirat,
    #[cfg(target_arch = "x86_64")]
    libc::SYS_rename,
    #[cfg(target_arch = "x86_64")]
    libc::SYS_link,
    #[cfg(target_arch = "x86_64")]
    libc::SYS_symlink,
    #[cfg(target_arch = "x86_64")]
    libc::SYS_mkdir,
];

/// seccompiler has no action for a listener, so another stands in for it.
pub fn filter(calls: Calls) -> io::Result<BpfProgram> {
    let stand_in = SeccompAction::Trace(0);
    let mut filter = seccomp::compile(calls, stand_in.clone())?;
    let stand_in = u32::from(stand_in);
    for instruction in filter.iter_mut().filter(|instruction| instruction.k == stand_in) {
        instruction.k = libc::SECCOMP_RET_USER_NOTIF;
    }
    Ok(filter)
}

/// Has this thread take the filter, and returns the listener. Makes system calls only.
pub fn hold(filter: &BpfProgram) -> io::Result<OwnedFd> {
    let program = libc::sock_fprog { len: filter.len() as u16, filter: filter.as_ptr().cast_mut().cast() };
    let install = |flags: libc::c_ulong| {
        let flags = flags | libc::SECCOMP_FILTER_FLAG_NEW_LISTENER;
        // SAFETY: the kernel only reads the program, whose instructions have the layout of its own.
        unsafe { libc::syscall(libc::SYS_seccomp, libc::SECCOMP_SET_MODE_FILTER, flags, &raw const program) }
    };
    // From Linux 5.19 on, a signal need not restart a call that the broker is carrying out.
    let listener = match install(libc::SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV) {
        -1 => install(0),
        listener => listener,
    };
    if listener < 0 {
        return Err(io::Error::last_os_error());
    }
    // SAFETY: the descriptor is new.
    Ok(unsafe { OwnedFd::from_raw_fd(listener as RawFd) })
}

/// Has the child take the filter, and send the listener through the socket.
pub fn hold_on_start(command: &mut Command, filter: BpfProgram, socket: UnixStream) {
    let apply = move || {
        let listener = hold(&filter)?;
        let files = [listener.as_fd()];
        let mut space = [MaybeUninit::uninit(); ONE_FILE_BYTES];
        let mut attached = SendAncillaryBuffer::new(&mut space);
        attached.push(SendAncillaryMessage::ScmRights(&files));
        rustix::net::sendmsg(&socket, &[IoSlice::new(&[0])], &mut attached, SendFlags::NOSIGNAL)?;
        Ok(())
    };
    // SAFETY: the closure makes system calls only and allocates nothing.
    unsafe { command.pre_exec(apply) };
}

/// Where the calls that a filter holds arrive.
pub struct CallListener(pub OwnedFd);

/// A call that waits for its answer.
#[derive(Clone, Copy)]
pub struct HeldCall {
    id: u64,
    pub thread: u32,
    pub number: libc::c_long,
    pub arguments: [u64; 6],
}

pub enum Verdict {
    /// The kernel carries it out, as far as the sandbox allows.
    Proceed,
    /// The broker has carried it out.
    Done,
    /// Likewise, and the caller gets this file.
    Opened { file: OwnedFd, flags: OFlags },
}

impl CallListener {
    /// `None` if the child never started.
    pub fn receive(socket: &UnixStream) -> Option<Self> {
        let mut space = [MaybeUninit::uninit(); ONE_FILE_BYTES];
        let mut attached = RecvAncillaryBuffer::new(&mut space);
        rustix::io::retry_on_intr(|| {
            rustix::net::recvmsg(socket, &mut [IoSliceMut::new(&mut [0])], &mut attached, RecvFlags::CMSG_CLOEXEC)
        })
        .ok()?;
        match attached.drain().next()? {
            RecvAncillaryMessage::ScmRights(mut files) => files.next().map(Self),
            _ => None,
        }
    }

    /// Returns once no process has the filter any more.
    pub fn serve(&self, gate: &PathGate, judge: impl Fn(&HeldCall) -> Result<Verdict, Errno> + Sync) {
        let answer = |call: HeldCall| self.answer(&call, judge(&call));
        let passes = |call: HeldCall, patience| gate.pass(call.thread, patience, || answer(call));
        let refuse = |call: HeldCall| self.answer(&call, Err(Errno::BUSY));
        std::thread::scope(|scope| {
            while let Some(call) = self.next_call() {
                if !PATH_CHANGES.contains(&(call.number & !seccomp::X32_CALL)) {
                    answer(call);
                } else if !passes(call, Duration::ZERO) {
                    // On a thread of its own, so that other calls are still taken.
                    let wait = move || {
                        if !passes(call, GATE_LIMIT) {
                            refuse(call);
                        }
                    };
                    if std::thread::Builder::new().spawn_scoped(scope, wait).is_err() {
                        refuse(call);
                    }
                }
            }
        });
    }

    fn next_call(&self) -> Option<HeldCall> {
        loop {
            let mut listener = [PollFd::new(&self.0, PollFlags::IN)];
            rustix::io::retry_on_intr(|| rustix::event::poll(&mut listener, None)).ok()?;
            if !listener[0].revents().contains(PollFlags::IN) {
                return None;
            }
            // SAFETY: the kernel wants all zeros, and fills that local.
            let (outcome, notice) = unsafe {
                let mut notice: libc::seccomp_notif = std::mem::zeroed();
                (libc::ioctl(self.0.as_raw_fd(), libc::SECCOMP_IOCTL_NOTIF_RECV, &raw mut notice), notice)
            };
            // It fails if the caller was killed or interrupted meanwhile.
            if outcome == 0 {
                let libc::seccomp_notif { id, pid: thread, data, .. } = notice;
                return Some(HeldCall { id, thread, number: data.nr.into(), arguments: data.args });
            }
        }
    }

    fn answer(&self, call: &HeldCall, verdict: Result<Verdict, Errno>) {
        let mut response = libc::seccomp_notif_resp { id: call.id, val: 0, error: 0, flags: 0 };
        match verdict {
            Ok(Verdict::Proceed) => response.flags = libc::SECCOMP_USER_NOTIF_FLAG_CONTINUE as u32,
            Ok(Verdict::Done) => {}
            Ok(Verdict::Opened { file, flags }) => match self.hand_over(call, &file, flags) {
                Ok(descriptor) => response.val = descriptor.into(),
                Err(cause) => response.error = -cause.raw_os_error(),
            },
            Err(cause) => response.error = -cause.raw_os_error(),
        }
        // SAFETY: the pointer is to that local. The request fails if the caller no longer waits.
        unsafe { libc::ioctl(self.0.as_raw_fd(), libc::SECCOMP_IOCTL_NOTIF_SEND, &raw mut response) };
    }

    /// Returns the file's number in the caller.
    fn hand_over(&self, call: &HeldCall, file: &OwnedFd, flags: OFlags) -> Result<RawFd, Errno> {
        let srcfd = file.as_raw_fd().cast_unsigned();
        let request = libc::seccomp_notif_addfd { id: call.id, flags: 0, srcfd, newfd: 0, newfd_flags: flags.bits() };
        rustix::io::retry_on_intr(|| {
            // SAFETY: the pointer is to that local.
            match unsafe { libc::ioctl(self.0.as_raw_fd(), libc::SECCOMP_IOCTL_NOTIF_ADDFD, &raw const request) } {
                -1 => Err(Errno::from_io_error(&io::Error::last_os_error()).unwrap_or(Errno::IO)),
                descriptor => Ok(descriptor),
            }
        })
    }
}
