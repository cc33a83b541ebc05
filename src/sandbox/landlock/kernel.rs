//! The calls for Landlock and seccomp that have no safe API.
#![allow(unsafe_code, reason = "seccomp's listener, and work between fork and exec")]

use std::io::{self, IoSlice, IoSliceMut};
use std::mem::MaybeUninit;
use std::os::fd::{AsFd, AsRawFd, FromRawFd, OwnedFd, RawFd};
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::process::Command;

use landlock::{RulesetCreated, RulesetStatus};
use rustix::event::{PollFd, PollFlags};
use rustix::fs::OFlags;
use rustix::io::Errno;
use rustix::net::{
    RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags, SendAncillaryBuffer, SendAncillaryMessage, SendFlags,
};
use rustix::thread::{CapabilitySet, CapabilitySets};
use seccompiler::BpfProgram;

const ONE_FILE_BYTES: usize = rustix::cmsg_space!(ScmRights(1));

/// Has the child enter a Landlock domain, or fail to start.
pub fn restrict_on_start(command: &mut Command, ruleset: RulesetCreated) {
    let enter = move || {
        // Root could otherwise make a device for the disk. In a container, it often works on another user's files.
        let kept = rustix::thread::capabilities(None)?.permitted & CapabilitySet::DAC_OVERRIDE;
        let sets = CapabilitySets { effective: kept, permitted: kept, inheritable: CapabilitySet::empty() };
        rustix::thread::set_capabilities(None, sets)?;
        match ruleset.try_clone()?.restrict_self() {
            Ok(status) if status.ruleset != RulesetStatus::NotEnforced && status.no_new_privs => Ok(()),
            _ => Err(Errno::NOTSUP.into()),
        }
    };
    // SAFETY: the closure makes system calls only and allocates nothing.
    unsafe { command.pre_exec(enter) };
}

/// Has the child take these filters, or fail to start.
pub fn filter_on_start(command: &mut Command, filters: Vec<BpfProgram>) {
    let apply = move || {
        filters.iter().try_for_each(|filter| seccompiler::apply_filter(filter)).map_err(|_| Errno::NOTSUP.into())
    };
    // SAFETY: the closure makes system calls only and allocates nothing.
    unsafe { command.pre_exec(apply) };
}

/// Has the child take a filter that holds calls, and send their listener through the socket.
pub fn hold_calls_on_start(command: &mut Command, filter: BpfProgram, socket: UnixStream) {
    let apply = move || {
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
        let listener = unsafe { OwnedFd::from_raw_fd(listener as RawFd) };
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

/// Ends the child once all earlier steps of its start have worked.
pub fn exit_on_start(command: &mut Command) {
    // SAFETY: it ends the forked process without running anything.
    unsafe { command.pre_exec(|| libc::_exit(0)) };
}

/// Where the calls that a filter holds arrive.
pub struct CallListener(OwnedFd);

/// A call that waits for its answer.
pub struct HeldCall {
    id: u64,
    pub thread: u32,
    pub number: libc::c_long,
    pub arguments: [u64; 6],
}

pub enum Verdict {
    /// The kernel carries it out, under Landlock.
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

    /// `None` once no process has the filter any more.
    pub fn next_call(&self) -> Option<HeldCall> {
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

    pub fn answer(&self, call: &HeldCall, verdict: Result<Verdict, Errno>) {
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
