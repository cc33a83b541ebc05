//! Commands share the machine's loopback, so the ports of its servers are closed to them one by one.

use std::collections::BTreeSet;
use std::io;

use listeners::{Protocol, SocketState};

use crate::sandbox::Listeners;

/// Only the user's own processes can be asked for their sockets. These are the system's: SSH, DNS, Kerberos, file
/// sharing, printing, remote events, remote management and screen sharing.
const SYSTEM_PORTS: [u16; 9] = [22, 53, 88, 445, 548, 631, 3031, 3283, 5900];

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, strum::Display)]
#[strum(serialize_all = "lowercase")]
pub enum PortTransport {
    Tcp,
    Udp,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct MachinePort {
    pub transport: PortTransport,
    pub number: u16,
}

/// Those at which something listens now, except for the task's proxy and the ports that it was granted.
pub fn closed_ports(granted: &Listeners) -> io::Result<BTreeSet<MachinePort>> {
    let sockets = listeners::get_all()
        .map_err(|cause| io::Error::other(format!("the machine's servers cannot be listed: {cause}")))?;
    let mut ports = BTreeSet::new();
    for socket in sockets {
        let transport = match socket.protocol {
            Protocol::TCP if socket.state == SocketState::Listen => PortTransport::Tcp,
            Protocol::TCP => continue,
            Protocol::UDP => PortTransport::Udp,
        };
        ports.insert(MachinePort { transport, number: socket.socket.port() });
    }
    for transport in [PortTransport::Tcp, PortTransport::Udp] {
        ports.extend(SYSTEM_PORTS.map(|number| MachinePort { transport, number }));
    }
    for number in granted.forwarded.iter().copied().chain(granted.http.map(|proxy| proxy.port())) {
        ports.remove(&MachinePort { transport: PortTransport::Tcp, number });
    }
    // A socket that is not bound yet has this one, which is an error in a profile.
    ports.retain(|port| port.number != 0);
    Ok(ports)
}
