//! The way out of the sandbox's network. The sandbox listens inside, and the supervisor serves those sockets from
//! outside. `policy::network` decides what may pass.

mod connections;
mod denials;
pub(crate) mod dns;
mod failure;
mod forwarding;
pub(crate) mod http;
mod password;
mod relay;
mod routing;
#[cfg(test)]
mod tests;
pub(crate) mod upstream;

use std::io;
use std::sync::Arc;

use tokio::io::{AsyncRead, AsyncWrite};
use tokio::task::JoinSet;

use crate::agent::Link;
use crate::policy::network::{NetworkPlan, forwarded_addresses};
use crate::sandbox::RoomSockets;
use connections::ConnectionLimit;
use denials::DenialReporter;
pub use password::listen_on_shared_loopback;
use routing::ProxyRouter;

/// For each direction of a connection. With tokio's 8 KiB, a download spends its time in system calls.
const RELAY_BUFFER_BYTES: usize = 64 * 1024;

/// Bound in the sandbox's network namespace, or else on the machine's loopback.
pub struct ProxySockets {
    pub dns: Option<std::net::UdpSocket>,
    pub http: Option<std::net::TcpListener>,
    /// One for each of `Network::forwarded_ports`, on that port.
    pub forwarded: Vec<std::net::TcpListener>,
    /// What a client of `http` must show.
    pub password: Option<String>,
}

impl From<RoomSockets> for ProxySockets {
    fn from(RoomSockets { dns, http, forwarded }: RoomSockets) -> Self {
        Self { dns: Some(dns), http, forwarded, password: None }
    }
}

/// Runs until it is dropped, which ends its connections too. It returns only if a socket fails.
pub async fn serve(sockets: ProxySockets, plan: NetworkPlan, link: Link) -> io::Result<()> {
    let limit = ConnectionLimit::new(crate::task::limits::PROXY_CONNECTIONS);
    let denials = Arc::new(DenialReporter::new(link, plan.asks));
    let mut listeners = JoinSet::new();
    for listener in sockets.forwarded {
        let addresses = forwarded_addresses(&plan.allowed, listener.local_addr()?.port());
        let forward = move |client| forwarding::forward(client, addresses.clone());
        listeners.spawn(limit.clone().accept(into_tokio(listener)?, forward));
    }
    if let Some(listener) = sockets.http {
        let router = Arc::new(ProxyRouter::new(&plan, denials.clone()));
        let serve_client = move |client| http::serve_client(client, router.clone(), sockets.password.clone());
        listeners.spawn(limit.accept(into_tokio(listener)?, serve_client));
    }
    let Some(dns) = sockets.dns else { return std::future::pending().await };
    dns.set_nonblocking(true)?;
    dns::serve(tokio::net::UdpSocket::from_std(dns)?, &plan.allowed, &denials).await
}

/// Passes bytes both ways until both sides have ended.
async fn copy_both_ways(
    mut client: impl AsyncRead + AsyncWrite + Unpin,
    mut server: impl AsyncRead + AsyncWrite + Unpin,
) -> io::Result<()> {
    tokio::io::copy_bidirectional_with_sizes(&mut client, &mut server, RELAY_BUFFER_BYTES, RELAY_BUFFER_BYTES).await?;
    Ok(())
}

fn into_tokio(listener: std::net::TcpListener) -> io::Result<tokio::net::TcpListener> {
    listener.set_nonblocking(true)?;
    tokio::net::TcpListener::from_std(listener)
}
