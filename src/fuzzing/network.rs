//! Network grants from callers, and what commands send to the proxy.

use hyper::Uri;
use hyper::http::uri::Scheme;

use super::FuzzTarget;
use crate::policy::network::{NetworkTarget, judge_target};
use crate::proxy::{dns, http, upstream};
use crate::task::{Network, NetworkGrant};

pub const TARGETS: &[FuzzTarget] = &[
    FuzzTarget { check: grant, seeds: &["all", "*.Bücher.example.:8443", "[::ffff:10.0.0.1]:80", "localhost:1"] },
    FuzzTarget { check: dns_query, seeds: &["id\x01\0\0\x01\0\0\0\0\0\0\x04pypi\x03org\0\0\x01\0\x01"] },
    FuzzTarget { check: proxy_target, seeds: &["http://me@PyPI.org.:81/a?b", "[::ffff:10.0.0.1]:443", "0x7f.1:1"] },
    FuzzTarget { check: users_proxy, seeds: &["http://me:p%40ss@proxy.example:3128/\n.corp.example, 10.0.0.0/8"] },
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

/// The next hop reads a request's target as it was judged, and only its own grant lets it pass.
fn proxy_target(written: &[u8]) -> bool {
    let target_of = |uri: Uri| http::target_of(&uri, uri.port_u16().unwrap_or(80)).ok();
    let Some(target) = Uri::try_from(written).ok().and_then(target_of) else { return false };
    let passed_on = Uri::try_from(target.to_string()).ok().and_then(target_of);
    assert!(passed_on.is_none_or(|again| (&again.host, again.port) == (&target.host, target.port)), "{target}");
    let allowed = Network(vec!["allowed.example:443".parse().unwrap()]);
    assert_eq!(judge_target(&allowed, &target, &[]).is_ok(), target.to_string() == "allowed.example:443", "{target}");
    true
}

/// `HTTPS_PROXY` and `NO_PROXY`, a line each. The address, which errors may show, has no password.
fn users_proxy(bytes: &[u8]) -> bool {
    let values = String::from_utf8_lossy(bytes);
    let variables = ["HTTPS_PROXY", "NO_PROXY"].map(String::from).into_iter().zip(values.lines().map(String::from));
    let target = NetworkTarget { host: url::Host::Domain("pypi.org".into()), port: 443 };
    let Ok(Some(proxy)) = upstream::choose(&variables.collect(), &Scheme::HTTPS, &target) else { return false };
    assert!(!proxy.address.contains(['@', '/']), "{}", proxy.address);
    true
}
