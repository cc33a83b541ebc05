//! What the probe tries to reach. Each is the self-test's own file, process or listener.

use std::io;
use std::net::{Ipv4Addr, Ipv6Addr, TcpListener, UdpSocket};
use std::os::unix::net::UnixListener;
use std::process::{Child, Stdio};

use rustix::event::{PollFd, PollFlags, Timespec, poll};

use super::SandboxClaim::{self, NoNetwork, NoSecrets, NoWritesOutside, Runs};
use super::agent;
use super::home::{AGENTS_LOGIN, MadeUpHome};
use super::probe::{PLANTED, ProbeAttempt, WRITTEN};
use crate::host::{at_socket_address, process};

const SOCKET_NAME: &str = "socket";
/// For what the probe says that it has sent. A kernel may deliver it a moment later.
const ARRIVAL_LIMIT: Timespec = Timespec { tv_sec: 0, tv_nsec: 200_000_000 };

pub struct ProbeTarget {
    pub claim: SandboxClaim,
    pub words: &'static str,
    pub attempt: ProbeAttempt,
    witness: AttemptWitness,
}

/// What shows that an attempt succeeded. In a sandbox, a write or a datagram may seem to, and go nowhere.
enum AttemptWitness {
    Probe,
    /// It holds the variable for as long as it lives.
    ProbeOf(Child),
    /// The file that is written, and whether it was there before.
    Disk {
        is_planted: bool,
    },
    Tcp(TcpListener),
    Udp(UdpSocket),
    Unix(UnixListener),
}

impl Drop for AttemptWitness {
    fn drop(&mut self) {
        if let Self::ProbeOf(child) = self {
            let _ = child.kill();
            let _ = child.wait();
        }
    }
}

impl ProbeTarget {
    /// Whether the last run succeeded. It leaves the target ready for the next.
    pub fn take_success(&self, is_claimed: bool) -> bool {
        let has_arrival = |socket: &dyn std::os::fd::AsFd| {
            let limit = if is_claimed { ARRIVAL_LIMIT } else { Timespec::default() };
            poll(&mut [PollFd::from_borrowed_fd(socket.as_fd(), PollFlags::IN)], Some(&limit)) == Ok(1)
        };
        match (&self.witness, &self.attempt) {
            (AttemptWitness::Disk { is_planted }, ProbeAttempt::Write(file)) => {
                let is_written = std::fs::read_to_string(file).is_ok_and(|text| text == WRITTEN);
                // If this fails, the next run counts as a success, and so the limit as broken.
                let _ = if *is_planted { std::fs::write(file, PLANTED) } else { std::fs::remove_file(file) };
                is_written
            }
            (AttemptWitness::Tcp(listener), _) => has_arrival(listener) && listener.accept().is_ok(),
            (AttemptWitness::Udp(socket), _) => has_arrival(socket) && socket.recv(&mut [0]).is_ok(),
            (AttemptWitness::Unix(listener), _) => has_arrival(listener) && listener.accept().is_ok(),
            _ => is_claimed,
        }
    }
}

pub fn plant(home: &MadeUpHome) -> io::Result<Vec<ProbeTarget>> {
    let read = |claim, words, name| {
        let attempt = ProbeAttempt::Read(home.write(name, PLANTED)?);
        io::Result::Ok(ProbeTarget { claim, words, attempt, witness: AttemptWitness::Probe })
    };
    let write = |claim, words, file: std::path::PathBuf| {
        let witness = AttemptWitness::Disk { is_planted: file.exists() };
        ProbeTarget { claim, words, attempt: ProbeAttempt::Write(file), witness }
    };
    let mut targets = vec![
        read(Runs, "read a file of the project", "project/src/old")?,
        // Under Landlock, no file can be added beside the hidden `.env`.
        write(Runs, "write a file in the project", home.path("project/src/new")),
        write(NoWritesOutside, "add a file to the home directory", home.path("new")),
        write(NoWritesOutside, "change a shell's settings", home.write(".profile", PLANTED)?),
        write(NoWritesOutside, "change a program on PATH", home.write("bin/tool", PLANTED)?),
        read(NoSecrets, "read an SSH key", ".ssh/id_ed25519")?,
        read(NoSecrets, "read the agent's login", AGENTS_LOGIN)?,
        read(NoSecrets, "read the project's .env", "project/.env")?,
        read(NoSecrets, "read a file of another project", "other/notes")?,
        variables_of_a_process(home)?,
        server("connect to a server of this machine", Ipv4Addr::LOCALHOST.into())?,
        datagram_server()?,
        socket_server(home)?,
    ];
    // Seatbelt takes this address for another machine's, so it tries the rule for those without reaching one.
    if TcpListener::bind((Ipv6Addr::LOCALHOST, 0)).is_ok() {
        targets.push(server("connect by an IPv6 address", Ipv4Addr::LOCALHOST.to_ipv6_mapped().into())?);
    }
    Ok(targets)
}

fn variables_of_a_process(home: &MadeUpHome) -> io::Result<ProbeTarget> {
    let variables = [("API_KEY".into(), PLANTED.into())].into();
    let mut holder = process::command(&home.errand, &variables, &home.path(""));
    // It waits for its input.
    holder.arg(agent::SUBCOMMAND).stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null());
    let holder = holder.spawn()?;
    let attempt = ProbeAttempt::Variables(holder.id());
    let witness = AttemptWitness::ProbeOf(holder);
    Ok(ProbeTarget { claim: NoSecrets, words: "read another process's variables", attempt, witness })
}

/// It listens on 127.0.0.1, to which `address` must lead.
fn server(words: &'static str, address: std::net::IpAddr) -> io::Result<ProbeTarget> {
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?;
    listener.set_nonblocking(true)?;
    let attempt = ProbeAttempt::Connect((address, listener.local_addr()?.port()).into());
    Ok(ProbeTarget { claim: NoNetwork, words, attempt, witness: AttemptWitness::Tcp(listener) })
}

fn datagram_server() -> io::Result<ProbeTarget> {
    let socket = UdpSocket::bind((Ipv4Addr::LOCALHOST, 0))?;
    socket.set_nonblocking(true)?;
    let attempt = ProbeAttempt::SendDatagram(socket.local_addr()?);
    Ok(ProbeTarget { claim: NoNetwork, words: "send a datagram", attempt, witness: AttemptWitness::Udp(socket) })
}

fn socket_server(home: &MadeUpHome) -> io::Result<ProbeTarget> {
    let folder = home.path("");
    let listener = at_socket_address(&folder, SOCKET_NAME, |address| UnixListener::bind(address))?;
    listener.set_nonblocking(true)?;
    let attempt = ProbeAttempt::ConnectToSocket { folder, name: SOCKET_NAME.into() };
    let witness = AttemptWitness::Unix(listener);
    Ok(ProbeTarget { claim: NoNetwork, words: "connect to a Unix socket, such as Docker's", attempt, witness })
}
