//! Why a host is refused, and the option that would allow it.

use std::collections::BTreeSet;
use std::fmt;
use std::net::IpAddr;

use url::Host;

use super::{AddressScope, NetworkTarget, WEB_PORTS, registries};
use crate::task::{HostPattern, NetworkGrant};

/// Requests with equal denials are one question to a person, and one approval opens them all.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct NetworkDenial {
    pub host: Host,
    /// `None` stands for ports 80 and 443 together, or for a lookup, which has no port.
    pub port: Option<u16>,
    pub cause: DenialCause,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum DenialCause {
    NotGranted,
    /// A private address, or a name that only a local network has.
    PrivateHost,
    /// A name that looks public and resolved to these.
    PrivateAddresses(BTreeSet<IpAddr>),
}

impl NetworkDenial {
    pub(super) fn new(target: &NetworkTarget, cause: DenialCause) -> Self {
        let is_web_site = cause == DenialCause::NotGranted && WEB_PORTS.contains(&target.port);
        let port = if is_web_site { None } else { Some(target.port) };
        Self { host: target.host.clone(), port, cause }
    }

    /// The agent chose the name, so an approval opens private addresses only if the question showed them as such.
    pub fn scope_if_approved(&self) -> AddressScope {
        match self.cause {
            DenialCause::NotGranted => AddressScope::Public,
            DenialCause::PrivateHost | DenialCause::PrivateAddresses(_) => AddressScope::Any,
        }
    }
}

impl fmt::Display for NetworkDenial {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let named = NetworkGrant::Host { name: HostPattern::Exact(self.host.clone()), port: self.port };
        match self.cause {
            DenialCause::NotGranted if self.port.is_none() && registries::is_registry(&self.host) => {
                write!(formatter, "{named} (allow it with --network {})", NetworkGrant::Packages)
            }
            DenialCause::NotGranted => write!(formatter, "{named} (allow it with --network {named})"),
            DenialCause::PrivateHost | DenialCause::PrivateAddresses(_) => {
                write!(formatter, "{named} (a private address; allow it with --network {named})")
            }
        }
    }
}
