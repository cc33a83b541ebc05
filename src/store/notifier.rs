//! Tells `errand serve` of every write to the store, whichever process made it.
//!
//! It is a datagram socket: sending never waits, and connecting proves that the server is alive
//! without waking it.

use std::fs::{File, OpenOptions, TryLockError};
use std::io::{self, Write};
use std::os::unix::net::UnixDatagram;
use std::path::Path;

use crate::host::{FileIdentity, at_socket_address};

const SOCKET: &str = "serve.sock";
/// Holds the server's address, and is locked for as long as it runs.
const ADDRESS: &str = "serve.url";

pub struct ChangeNotifier {
    socket: tokio::net::UnixDatagram,
    file: FileIdentity,
    _lock: File,
}

impl ChangeNotifier {
    /// `None` if another server has it.
    pub fn take(state: &Path, url: &str) -> io::Result<Option<Self>> {
        let mut address = OpenOptions::new().create(true).append(true).open(state.join(ADDRESS))?;
        match address.try_lock() {
            Err(TryLockError::WouldBlock) => return Ok(None),
            locked => locked?,
        }
        address.set_len(0)?;
        address.write_all(url.as_bytes())?;
        // The last server's may still be there.
        let _ = std::fs::remove_file(state.join(SOCKET));
        let socket = at_socket_address(state, SOCKET, |address| tokio::net::UnixDatagram::bind(address))?;
        Ok(Some(Self { socket, file: FileIdentity::at(state.join(SOCKET))?, _lock: address }))
    }

    /// Whether its socket was deleted, so that it hears of no more writes.
    pub fn is_gone(&self) -> bool {
        self.file.is_gone()
    }

    /// Resolves once for all the writes since it last did. Safe to cancel.
    pub async fn written(&self) -> io::Result<()> {
        self.socket.recv(&mut [0]).await?;
        while self.socket.try_recv(&mut [0]).is_ok() {}
        Ok(())
    }

    /// The address of the server that is running.
    pub fn url(state: &Path) -> Option<String> {
        connect(state).and_then(|_| std::fs::read_to_string(state.join(ADDRESS))).ok()
    }
}

pub(super) fn notify(state: &Path) {
    // Either nobody listens, or enough is queued to wake them.
    let _ = connect(state).and_then(|socket| socket.set_nonblocking(true).and_then(|()| socket.send(&[0])));
}

fn connect(state: &Path) -> io::Result<UnixDatagram> {
    let socket = UnixDatagram::unbound()?;
    at_socket_address(state, SOCKET, |address| socket.connect(address)).map(|()| socket)
}
