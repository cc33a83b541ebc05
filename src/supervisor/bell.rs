//! A supervisor's socket. It carries no data, only "look at the store again": connecting tells the
//! supervisor, and a byte tells a waiter. That it can be connected to is the proof of life.

use std::io::{self, ErrorKind, Read, Write};
use std::os::unix::net::{UnixListener, UnixStream};

use crate::config::Paths;
use crate::host::at_socket_address;

pub fn bind(paths: &Paths, supervisor: &str) -> io::Result<UnixListener> {
    at_socket_address(&paths.sockets(), supervisor, |address| UnixListener::bind(address))
}

/// `None` if the supervisor and its guard are gone.
pub fn connect(paths: &Paths, supervisor: &str) -> io::Result<Option<UnixStream>> {
    match at_socket_address(&paths.sockets(), supervisor, |address| UnixStream::connect(address)) {
        Err(cause) if matches!(cause.kind(), ErrorKind::NotFound | ErrorKind::ConnectionRefused) => Ok(None),
        stream => stream.map(Some),
    }
}

pub struct Bell {
    listener: tokio::net::UnixListener,
    /// The same socket, for accepting without a wait.
    backlog: UnixListener,
    waiters: Vec<UnixStream>,
    was_rung: bool,
}

impl Bell {
    pub fn new(backlog: UnixListener) -> io::Result<Self> {
        backlog.set_nonblocking(true)?;
        let listener = tokio::net::UnixListener::from_std(backlog.try_clone()?)?;
        Ok(Self { listener, backlog, waiters: Vec::new(), was_rung: false })
    }

    /// Resolves when someone has connected since it last did. Safe to cancel.
    pub async fn rung(&mut self) {
        if !self.was_rung {
            let waiter = self.listener.accept().await.and_then(|(waiter, _)| waiter.into_std());
            waiter.into_iter().for_each(|waiter| self.admit(waiter));
        }
        self.was_rung = false;
    }

    /// Wakes everyone who has connected by now. One who reads slowly delays nobody.
    pub fn ring(&mut self) {
        while let Ok((waiter, _)) = self.backlog.accept() {
            self.admit(waiter);
        }
        self.waiters.retain_mut(|waiter| is_open(waiter.write(&[0])));
    }

    fn admit(&mut self, waiter: UnixStream) {
        self.was_rung = true;
        self.waiters.retain_mut(|waiter| is_open(waiter.read(&mut [0])));
        if waiter.set_nonblocking(true).is_ok() {
            self.waiters.push(waiter);
        }
    }
}

pub fn is_open(transfer: io::Result<usize>) -> bool {
    transfer.map_or_else(|cause| cause.kind() == ErrorKind::WouldBlock, |bytes| bytes > 0)
}
