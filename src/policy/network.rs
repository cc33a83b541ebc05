//! Which hosts a task's commands may reach through errand's proxy.

mod denial;
mod private;
mod registries;
#[cfg(test)]
mod tests;
mod variables;

use std::fmt;
use std::net::{IpAddr, Ipv4Addr, SocketAddr, SocketAddrV4};

use serde::{Deserialize, Serialize};
use url::Host;

pub use denial::{DenialCause, NetworkDenial};
pub use variables::{PROXY_USER, ProxyContact, command_variables};

use crate::host::Environment;
use crate::task::{Network, NetworkGrant};

/// In the sandbox. The address leaves every port of 127.0.0.1 to the commands' own servers.
pub const PROXY_ADDRESS: SocketAddrV4 = SocketAddrV4::new(Ipv4Addr::new(127, 0, 0, 77), 13128);
pub const DNS_ADDRESS: SocketAddrV4 = SocketAddrV4::new(*PROXY_ADDRESS.ip(), 53);

const WEB_PORTS: [u16; 2] = [80, 443];

/// No such name is on the internet. Tests and resolvers look them up in passing, and expect to find nothing.
const UNREPORTED_ENDINGS: &[&str] = &["local", "localhost", "localdomain", "invalid", "test", "example", "arpa"];

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct NetworkPlan {
    pub allowed: Network,
    /// Whether a person is asked about a host that is not granted.
    pub asks: bool,
    /// The user's own proxy variables. They may hold a password.
    pub upstream: Environment,
}

impl NetworkPlan {
    pub fn new(allowed: Network, asks: bool, ambient: &Environment) -> Self {
        let mut plan = Self { allowed, asks, upstream: Environment::new() };
        if plan.has_proxy() {
            plan.upstream = variables::upstream_variables(ambient);
        }
        plan
    }

    pub fn has_proxy(&self) -> bool {
        self.asks || !self.allowed.is_off()
    }
}

/// Where a command wants to connect.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct NetworkTarget {
    pub host: Host,
    pub port: u16,
}

impl fmt::Display for NetworkTarget {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}:{}", self.host, self.port)
    }
}

/// Which of a granted host's addresses are open.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum AddressScope {
    Public,
    Any,
}

/// Judges a target before its name is resolved, since a lookup alone carries data out.
/// `own` are the addresses of the machine's interfaces.
pub fn judge_target(allowed: &Network, target: &NetworkTarget, own: &[IpAddr]) -> Result<AddressScope, NetworkDenial> {
    let NetworkTarget { host, port } = target;
    let mut grants = allowed.0.iter().filter(|grant| opens_host(grant, host) && opens_port(grant, *port)).peekable();
    let is_granted = grants.peek().is_some();
    if grants.any(|grant| matches!(grant, NetworkGrant::Host { .. })) {
        return Ok(AddressScope::Any);
    }
    if private::is_private_host(host, own) {
        return Err(NetworkDenial::new(target, DenialCause::PrivateHost));
    }
    if is_granted { Ok(AddressScope::Public) } else { Err(NetworkDenial::new(target, DenialCause::NotGranted)) }
}

/// Those of a target's resolved addresses that are open.
pub fn judge_addresses(
    target: &NetworkTarget,
    scope: AddressScope,
    resolved: &[IpAddr],
    own: &[IpAddr],
) -> Result<Vec<IpAddr>, NetworkDenial> {
    let is_open = |address: &IpAddr| scope == AddressScope::Any || !private::is_private_address(*address, own);
    let open: Vec<IpAddr> = resolved.iter().copied().filter(is_open).collect();
    if open.is_empty() {
        let addresses = resolved.iter().copied().collect();
        return Err(NetworkDenial::new(target, DenialCause::PrivateAddresses(addresses)));
    }
    Ok(open)
}

/// The denial to report when a command looks a name up by itself, if the user could act on it.
pub fn judge_lookup(allowed: &Network, host: &Host) -> Option<NetworkDenial> {
    let Host::Domain(domain) = host else { return None };
    let (_, ending) = domain.rsplit_once('.')?;
    let is_private = private::is_private_host(host, &[]);
    let is_granted_by =
        |grant: &NetworkGrant| opens_host(grant, host) && (!is_private || matches!(grant, NetworkGrant::Host { .. }));
    if UNREPORTED_ENDINGS.contains(&ending) || allowed.0.iter().any(is_granted_by) {
        return None;
    }
    let cause = if is_private { DenialCause::PrivateHost } else { DenialCause::NotGranted };
    Some(NetworkDenial { host: host.clone(), port: None, cause })
}

/// Where a forwarded port leads on the machine's loopback: only to the addresses that were named with it.
pub fn forwarded_addresses(allowed: &Network, port: u16) -> Vec<SocketAddr> {
    let addresses = allowed.0.iter().flat_map(|grant| match grant {
        NetworkGrant::Host { name, port: Some(named) } if *named == port => name.loopback_addresses(),
        _ => Vec::new(),
    });
    addresses.map(|address| SocketAddr::new(address, port)).collect()
}

fn opens_host(grant: &NetworkGrant, host: &Host) -> bool {
    match grant {
        NetworkGrant::Packages => registries::is_registry(host),
        NetworkGrant::All => true,
        NetworkGrant::Host { name, .. } => name.matches(host),
    }
}

fn opens_port(grant: &NetworkGrant, port: u16) -> bool {
    match grant {
        NetworkGrant::Packages => WEB_PORTS.contains(&port),
        NetworkGrant::All => true,
        NetworkGrant::Host { port: named, .. } => named.is_none_or(|named| named == port),
    }
}
