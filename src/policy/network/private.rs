//! What belongs to the machine or its network, and not to the internet.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

use ipnet::{Ipv4Net, Ipv6Net};
use url::Host;

/// Top-level names that are reserved for local networks, or used there by custom and never delegated.
const LOCAL_ENDINGS: &[&str] =
    &["localhost", "local", "localdomain", "internal", "intranet", "private", "corp", "home", "lan", "arpa"];

const PRIVATE_IPV4: &[Ipv4Net] = &[
    // Unspecified, and loopback.
    Ipv4Net::new_assert(Ipv4Addr::new(0, 0, 0, 0), 8),
    Ipv4Net::new_assert(Ipv4Addr::new(127, 0, 0, 0), 8),
    // RFC 1918.
    Ipv4Net::new_assert(Ipv4Addr::new(10, 0, 0, 0), 8),
    Ipv4Net::new_assert(Ipv4Addr::new(172, 16, 0, 0), 12),
    Ipv4Net::new_assert(Ipv4Addr::new(192, 168, 0, 0), 16),
    // Carrier-grade NAT and the benchmarking range, which VPNs and virtual machines use.
    Ipv4Net::new_assert(Ipv4Addr::new(100, 64, 0, 0), 10),
    Ipv4Net::new_assert(Ipv4Addr::new(198, 18, 0, 0), 15),
    // Link-local, protocol assignments and Azure's host agent: where clouds serve metadata.
    Ipv4Net::new_assert(Ipv4Addr::new(169, 254, 0, 0), 16),
    Ipv4Net::new_assert(Ipv4Addr::new(192, 0, 0, 0), 24),
    Ipv4Net::new_assert(Ipv4Addr::new(168, 63, 129, 16), 32),
    // Multicast, reserved and broadcast.
    Ipv4Net::new_assert(Ipv4Addr::new(224, 0, 0, 0), 3),
];

/// Loopback, unique local, link-local and multicast addresses all lie outside of this.
const GLOBAL_UNICAST: Ipv6Net = Ipv6Net::new_assert(Ipv6Addr::new(0x2000, 0, 0, 0, 0, 0, 0, 0), 3);
/// A tunnel to an IPv4 address behind a NAT.
const TEREDO: Ipv6Net = Ipv6Net::new_assert(Ipv6Addr::new(0x2001, 0, 0, 0, 0, 0, 0, 0), 32);
/// IPv6 gives a local network global addresses, which share this many bits.
const LOCAL_PREFIX_BITS: u8 = 64;

/// Whether a host is private by its spelling alone.
pub(super) fn is_private_host(host: &Host, own: &[IpAddr]) -> bool {
    match host {
        Host::Domain(domain) => domain.rsplit_once('.').is_none_or(|(_, ending)| LOCAL_ENDINGS.contains(&ending)),
        Host::Ipv4(address) => is_private_address(IpAddr::V4(*address), own),
        Host::Ipv6(address) => is_private_address(IpAddr::V6(*address), own),
    }
}

pub(super) fn is_private_address(address: IpAddr, own: &[IpAddr]) -> bool {
    match address {
        IpAddr::V4(ipv4) => own.contains(&address) || PRIVATE_IPV4.iter().any(|range| range.contains(&ipv4)),
        IpAddr::V6(ipv6) if is_on_own_network(ipv6, own) => true,
        IpAddr::V6(ipv6) => match embedded_ipv4(ipv6) {
            Some(ipv4) => is_private_address(IpAddr::V4(ipv4), own),
            None => !GLOBAL_UNICAST.contains(&ipv6) || TEREDO.contains(&ipv6),
        },
    }
}

fn is_on_own_network(address: Ipv6Addr, own: &[IpAddr]) -> bool {
    let network = Ipv6Net::new_assert(address, LOCAL_PREFIX_BITS);
    // Every machine has ::1, whose prefix is also that of the IPv4-mapped addresses.
    own.iter().any(|own| matches!(own, IpAddr::V6(own) if !own.is_loopback() && network.contains(own)))
}

/// The IPv4 address that an IPv4-mapped, NAT64 or 6to4 address leads to.
fn embedded_ipv4(address: Ipv6Addr) -> Option<Ipv4Addr> {
    match address.segments() {
        [0, 0, 0, 0, 0, 0xffff, high, low] | [0x64, 0xff9b, 0, 0, 0, 0, high, low] | [0x2002, high, low, ..] => {
            Some(Ipv4Addr::from_bits(u32::from(high) << 16 | u32::from(low)))
        }
        _ => None,
    }
}
