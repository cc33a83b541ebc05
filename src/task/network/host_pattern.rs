//! Hosts in one spelling, so that a grant and a request compare as equal when they mean the same.

use std::fmt;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

use url::Host;

const LONGEST_DOMAIN: usize = 253;

/// The host part of a grant.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum HostPattern {
    Exact(Host),
    /// `*.example.com`: the names under a domain at any depth, without the domain itself.
    Subdomains(String),
}

impl HostPattern {
    pub(super) fn parse(text: &str) -> Option<Self> {
        let Some(parent) = text.strip_prefix("*.") else { return parse_host(text).map(Self::Exact) };
        match parse_host(parent)? {
            Host::Domain(domain) => Some(Self::Subdomains(domain)),
            Host::Ipv4(_) | Host::Ipv6(_) => None,
        }
    }

    pub fn matches(&self, host: &Host) -> bool {
        match (self, host) {
            (Self::Exact(Host::Domain(own)), Host::Ipv4(Ipv4Addr::LOCALHOST) | Host::Ipv6(Ipv6Addr::LOCALHOST)) => {
                is_localhost(own)
            }
            (Self::Exact(own), _) => own == host,
            (Self::Subdomains(parent), Host::Domain(domain)) => is_subdomain(domain, parent),
            (Self::Subdomains(_), _) => false,
        }
    }

    pub(super) fn includes(&self, other: &Self) -> bool {
        match (self, other) {
            (_, Self::Exact(host)) => self.matches(host),
            (Self::Subdomains(parent), Self::Subdomains(domain)) => domain == parent || is_subdomain(domain, parent),
            (Self::Exact(_), Self::Subdomains(_)) => false,
        }
    }

    pub(super) fn is_loopback(&self) -> bool {
        !self.loopback_addresses().is_empty()
    }

    pub fn loopback_addresses(&self) -> Vec<IpAddr> {
        match self {
            Self::Exact(host) => loopback_addresses(host),
            Self::Subdomains(parent) => loopback_addresses(&Host::Domain(parent.clone())),
        }
    }
}

impl fmt::Display for HostPattern {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Exact(host) => write!(formatter, "{host}"),
            Self::Subdomains(parent) => write!(formatter, "*.{parent}"),
        }
    }
}

/// A name in lower-case ASCII without a trailing dot, or an address, however it was written.
pub fn parse_host(text: &str) -> Option<Host> {
    match Host::parse(text).ok()? {
        Host::Domain(domain) => {
            let domain = domain.strip_suffix('.').unwrap_or(&domain);
            let is_valid = domain.len() <= LONGEST_DOMAIN && domain.split('.').all(is_label);
            is_valid.then(|| Host::Domain(domain.to_owned()))
        }
        Host::Ipv6(address) => Some(address.to_ipv4_mapped().map_or(Host::Ipv6(address), Host::Ipv4)),
        address @ Host::Ipv4(_) => Some(address),
    }
}

/// The URL rules also allow quotes, commas and `$`, which must not reach a hint that the user pastes into a shell.
fn is_label(label: &str) -> bool {
    let is_plain = |byte: u8| byte.is_ascii_alphanumeric() || matches!(byte, b'-' | b'_');
    !label.is_empty() && label.bytes().all(is_plain)
}

pub fn is_loopback_host(host: &Host) -> bool {
    !loopback_addresses(host).is_empty()
}

/// Where a host is on the machine's loopback, if it is there. A connection to the unspecified address goes there too.
pub fn loopback_addresses(host: &Host) -> Vec<IpAddr> {
    match host {
        Host::Domain(domain) if is_localhost(domain) => vec![Ipv4Addr::LOCALHOST.into(), Ipv6Addr::LOCALHOST.into()],
        Host::Ipv4(address) if address.is_loopback() || address.is_unspecified() => vec![IpAddr::V4(*address)],
        Host::Ipv6(address) if address.is_loopback() || address.is_unspecified() => vec![IpAddr::V6(*address)],
        _ => Vec::new(),
    }
}

fn is_localhost(domain: &str) -> bool {
    domain == "localhost" || is_subdomain(domain, "localhost")
}

fn is_subdomain(domain: &str, parent: &str) -> bool {
    domain.strip_suffix(parent).is_some_and(|start| start.ends_with('.'))
}
