//! A supervisor's socket. That it can be connected to is the proof of life.
//!
//! It mostly says "look at the store again": connecting tells the supervisor, and a byte tells a waiter.
//! It carries only the two things that must get through when the store cannot be written. Any byte
//! tells the supervisor to stop, and [`UNSTORED`] tells a waiter why the task does not end.

use std::io::{self, ErrorKind, Read, Write};
use std::os::unix::net::{UnixListener, UnixStream};
use std::time::Duration;

use tokio::time::{Instant, Interval, MissedTickBehavior};

use crate::config::Paths;
use crate::host::at_socket_address;

const CHANGED: u8 = 0;
pub const UNSTORED: u8 = 1;

/// A door may die or be stopped between its write and its ring, and a deleted directory rings nobody.
pub const PATROL: Duration = Duration::from_secs(1);

pub fn bind(paths: &Paths, supervisor: &str) -> io::Result<UnixListener> {
    paths.create_state()?;
    at_socket_address(&paths.sockets(), supervisor, |address| UnixListener::bind(address))
}

/// `None` if the supervisor and its guard are gone.
pub fn connect(paths: &Paths, supervisor: &str) -> io::Result<Option<UnixStream>> {
    match at_socket_address(&paths.sockets(), supervisor, |address| UnixStream::connect(address)) {
        Err(cause) if matches!(cause.kind(), ErrorKind::NotFound | ErrorKind::ConnectionRefused) => Ok(None),
        stream => stream.map(Some),
    }
}

/// Cancels a task without the store. The supervisor is sure to hear it while the connection stays open.
pub fn tell_to_stop(paths: &Paths, supervisor: &str) -> Option<UnixStream> {
    let mut bell = connect(paths, supervisor).ok()??;
    bell.write_all(&[0]).ok().map(|()| bell)
}

pub struct Bell {
    listener: tokio::net::UnixListener,
    /// The same socket, for accepting without a wait.
    backlog: UnixListener,
    waiters: Vec<UnixStream>,
    patrol: Interval,
    was_rung: bool,
    pub is_told_to_stop: bool,
}

impl Bell {
    pub fn new(backlog: UnixListener) -> io::Result<Self> {
        backlog.set_nonblocking(true)?;
        let listener = tokio::net::UnixListener::from_std(backlog.try_clone()?)?;
        let mut patrol = tokio::time::interval_at(Instant::now() + PATROL, PATROL);
        patrol.set_missed_tick_behavior(MissedTickBehavior::Delay);
        Ok(Self { listener, backlog, waiters: Vec::new(), patrol, was_rung: false, is_told_to_stop: false })
    }

    /// Resolves when someone has connected since it last did, and after [`PATROL`] at the latest. Safe to cancel.
    pub async fn rung(&mut self) {
        if !self.was_rung {
            tokio::select! {
                waiter = self.listener.accept() => {
                    waiter.and_then(|(waiter, _)| waiter.into_std()).into_iter().for_each(|waiter| self.admit(waiter));
                }
                _ = self.patrol.tick() => self.hear_waiters(),
            }
        }
        self.was_rung = false;
    }

    /// Wakes everyone who has connected by now. One who reads slowly delays nobody.
    pub fn ring(&mut self) {
        self.tell_waiters(CHANGED);
    }

    /// Likewise, with the news that the task is over and the store takes no writes.
    pub fn ring_unstored(&mut self) {
        self.tell_waiters(UNSTORED);
    }

    fn tell_waiters(&mut self, news: u8) {
        while let Ok((waiter, _)) = self.backlog.accept() {
            self.admit(waiter);
        }
        self.waiters.retain_mut(|waiter| is_open(waiter.write(&[news])));
    }

    fn admit(&mut self, waiter: UnixStream) {
        self.was_rung = true;
        if waiter.set_nonblocking(true).is_ok() {
            self.waiters.push(waiter);
        }
        self.hear_waiters();
    }

    fn hear_waiters(&mut self) {
        self.waiters.retain_mut(|waiter| {
            let read = waiter.read(&mut [0]);
            self.is_told_to_stop |= matches!(read, Ok(1));
            is_open(read)
        });
    }
}

pub fn is_open(transfer: io::Result<usize>) -> bool {
    transfer.map_or_else(|cause| cause.kind() == ErrorKind::WouldBlock, |bytes| bytes > 0)
}
