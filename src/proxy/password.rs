//! On a loopback that other tasks and users share, the proxy serves only those who know its password.

use std::io;
use std::net::{Ipv4Addr, SocketAddrV4, TcpListener};

use base64::Engine;
use hyper::header::{HeaderMap, PROXY_AUTHORIZATION};
use subtle::ConstantTimeEq;

use super::ProxySockets;
use crate::policy::network::{PROXY_USER, ProxyContact};
use crate::sandbox::CommandRoom;

/// Listens on the machine's loopback, and tells the room's commands where and with which password. `None` for a
/// room that is to have no proxy.
pub fn listen_on_shared_loopback(room: &mut CommandRoom) -> io::Result<Option<ProxySockets>> {
    if room.listeners.http.is_none() {
        return Ok(None);
    }
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?;
    let address = SocketAddrV4::new(Ipv4Addr::LOCALHOST, listener.local_addr()?.port());
    let password = uuid::Uuid::new_v4().simple().to_string();
    room.listeners.http = Some(address);
    room.environment.extend(ProxyContact { address, password: Some(&password) }.variables());
    Ok(Some(ProxySockets { dns: None, http: Some(listener), forwarded: Vec::new(), password: Some(password) }))
}

pub(super) fn is_shown(password: &str, headers: &HeaderMap) -> bool {
    let expected = base64::engine::general_purpose::STANDARD.encode(format!("{PROXY_USER}:{password}"));
    let shown = headers.get(PROXY_AUTHORIZATION).and_then(|value| value.to_str().ok()?.split_once(' '));
    shown.is_some_and(|(scheme, credentials)| {
        scheme.eq_ignore_ascii_case("basic") && credentials.trim().as_bytes().ct_eq(expected.as_bytes()).into()
    })
}
