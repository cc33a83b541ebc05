//! Messages between the sandbox's processes: a length, open files, and JSON.

use std::io::{self, IoSlice, IoSliceMut, Read, Write};
use std::mem::MaybeUninit;
use std::os::fd::{BorrowedFd, OwnedFd};
use std::os::unix::net::UnixStream;

use rustix::net::{
    RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags, SendAncillaryBuffer, SendAncillaryMessage, SendFlags,
};
use serde::Serialize;
use serde::de::DeserializeOwned;

const FILES_BYTES: usize = rustix::cmsg_space!(ScmRights(250));
const MOST_BYTES: u32 = 64 << 20;

pub fn send(mut socket: &UnixStream, message: &impl Serialize, files: &[BorrowedFd]) -> io::Result<()> {
    let body = serde_json::to_vec(message)?;
    let length = u32::try_from(body.len()).map_err(io::Error::other)?.to_le_bytes();
    let mut space = [MaybeUninit::uninit(); FILES_BYTES];
    let mut attached = SendAncillaryBuffer::new(&mut space);
    if !attached.push(SendAncillaryMessage::ScmRights(files)) {
        return Err(io::Error::other("too many sockets"));
    }
    rustix::io::retry_on_intr(|| {
        rustix::net::sendmsg(socket, &[IoSlice::new(&length)], &mut attached, SendFlags::NOSIGNAL)
    })?;
    socket.write_all(&body)
}

pub fn receive<T: DeserializeOwned>(mut socket: &UnixStream) -> io::Result<(T, Vec<OwnedFd>)> {
    let mut length = [0; 4];
    let mut space = [MaybeUninit::uninit(); FILES_BYTES];
    let mut attached = RecvAncillaryBuffer::new(&mut space);
    let flags = RecvFlags::CMSG_CLOEXEC | RecvFlags::WAITALL;
    let header = rustix::io::retry_on_intr(|| {
        rustix::net::recvmsg(socket, &mut [IoSliceMut::new(&mut length)], &mut attached, flags)
    })?;
    let mut files = Vec::new();
    for part in attached.drain() {
        if let RecvAncillaryMessage::ScmRights(received) = part {
            files.extend(received);
        }
    }
    if header.bytes < length.len() {
        return Err(io::ErrorKind::UnexpectedEof.into());
    }
    let mut body = vec![0; u32::from_le_bytes(length).min(MOST_BYTES) as usize];
    socket.read_exact(&mut body)?;
    Ok((serde_json::from_slice(&body)?, files))
}
