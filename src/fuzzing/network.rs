//! Network grants from callers, and DNS packets from commands.

use super::FuzzTarget;
use crate::proxy::dns;
use crate::task::{Network, NetworkGrant};

pub const TARGETS: &[FuzzTarget] = &[
    FuzzTarget { check: grant, seeds: &["all", "*.Bücher.example.:8443", "[::ffff:10.0.0.1]:80", "localhost:1"] },
    FuzzTarget { check: dns_query, seeds: &["id\x01\0\0\x01\0\0\0\0\0\0\x04pypi\x03org\0\0\x01\0\x01"] },
];

/// A grant is stored and sent as text, and must come back as it was.
fn grant(bytes: &[u8]) -> bool {
    let Ok(grant) = String::from_utf8_lossy(bytes).parse::<NetworkGrant>() else { return false };
    assert_eq!(grant.to_string().parse().as_ref(), Ok(&grant));
    assert!(Network(vec![grant.clone()]).covers(&grant));
    true
}

/// A reply has its query's id, and is never answered in turn.
fn dns_query(query: &[u8]) -> bool {
    let Some(answer) = dns::answer(query) else { return false };
    assert_eq!(answer.reply[..2], query[..2]);
    assert!(dns::answer(&answer.reply).is_none());
    answer.wanted.is_some()
}
