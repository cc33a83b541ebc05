//! Whose process is at the other end of a connection. Any user of the machine can connect to loopback.

use std::net::{SocketAddr, SocketAddrV4};

use listeners::{Protocol, SocketState};
use sysinfo::{Pid, ProcessRefreshKind, ProcessesToUpdate, System, UpdateKind};

/// Root can read every secret anyway, and under WSL it carries the connections of a browser on Windows.
const ROOT: u32 = 0;
/// In the kernel's tables. A socket that has been closed is listed as root's.
const ESTABLISHED: &str = "01";

/// The two ends of a connection. Each request has them as an extension.
#[derive(Clone, Copy)]
pub struct ConnectionEnds {
    pub client: SocketAddr,
    pub server: SocketAddr,
}

impl ConnectionEnds {
    /// False also if the client cannot be found.
    pub fn is_from_own_user(self) -> bool {
        let owner = if cfg!(target_os = "linux") { self.owner_in_tables() } else { self.owner_among_processes() };
        owner.is_some_and(|owner| owner == rustix::process::geteuid().as_raw() || owner == ROOT)
    }

    fn owner_in_tables(self) -> Option<u32> {
        let (SocketAddr::V4(client), SocketAddr::V4(server)) = (self.client, self.server) else { return None };
        // A socket for both families is listed with a mapped address.
        let mapped = format!("{:024X}", 0xffff_u32.to_be());
        [("/proc/net/tcp", ""), ("/proc/net/tcp6", &mapped)].into_iter().find_map(|(table, prefix)| {
            let [client, server] = [client, server].map(|end| format!("{prefix}{}", as_listed(end)));
            owner_in(&std::fs::read_to_string(table).ok()?, &client, &server)
        })
    }

    /// macOS has no such table, and lists the sockets of the user's own processes.
    fn owner_among_processes(self) -> Option<u32> {
        let socket = listeners::get_all().ok()?.into_iter().find(|found| {
            let address = SocketAddr::new(found.socket.ip().to_canonical(), found.socket.port());
            found.protocol == Protocol::TCP && found.state == SocketState::Established && address == self.client
        })?;
        let pid = Pid::from_u32(socket.process.pid);
        let mut system = System::new().ok()?;
        let wanted = ProcessRefreshKind::nothing().with_user(UpdateKind::Always);
        system.refresh_processes_specifics(ProcessesToUpdate::Some(&[pid]), false, wanted);
        system.process(pid)?.user_id().map(|user| **user)
    }
}

fn as_listed(end: SocketAddrV4) -> String {
    format!("{:08X}:{:04X}", u32::from_ne_bytes(end.ip().octets()), end.port())
}

fn owner_in(table: &str, client: &str, server: &str) -> Option<u32> {
    table.lines().find_map(|row| match row.split_whitespace().collect::<Vec<_>>()[..] {
        [_, local, remote, ESTABLISHED, _, _, _, owner, ..] if (local, remote) == (client, server) => {
            owner.parse().ok()
        }
        _ => None,
    })
}

#[cfg(test)]
mod tests {
    use std::net::{Ipv4Addr, TcpListener, TcpStream};

    use super::*;

    #[test]
    fn a_client_is_known_until_it_hangs_up() {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).unwrap();
        let server = listener.local_addr().unwrap();
        let stream = TcpStream::connect(server).unwrap();
        let (_accepted, client) = listener.accept().unwrap();
        let ends = ConnectionEnds { client, server };

        assert!(ends.is_from_own_user());
        assert_eq!(ends.owner_among_processes(), Some(rustix::process::geteuid().as_raw()));
        stream.shutdown(std::net::Shutdown::Both).unwrap();
        assert!(!ends.is_from_own_user());
    }

    #[test]
    fn the_owner_is_that_of_the_clients_end() {
        let table = "0: 0100007F:0C1D 0100007F:A000 01 00000000:00000000 00:00000000 00000000 1000 0 7
                     1: 0100007F:A000 0100007F:0C1D 01 00000000:00000000 00:00000000 00000000 1001 0 8";
        assert_eq!(owner_in(table, "0100007F:A000", "0100007F:0C1D"), Some(1001));
    }
}
