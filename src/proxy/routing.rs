//! Has policy judge a target, and connects to it or to the user's proxy.

use std::io;
use std::net::{IpAddr, SocketAddr};
use std::sync::Arc;
use std::time::Duration;

use futures::FutureExt;
use hyper::header::HeaderValue;
use hyper::http::uri::Scheme;
use tokio::net::{TcpStream, lookup_host};
use url::Host;

use super::denials::DenialReporter;
use super::failure::ProxyFailure;
use super::upstream::{self, UpstreamProxy};
use crate::policy::network::{AddressScope, NetworkDenial, NetworkPlan, NetworkTarget, judge_addresses, judge_target};
use crate::task::{is_loopback_host, loopback_addresses};

const CONNECT_LIMIT: Duration = Duration::from_secs(30);
/// Each address gets this head start on the next, so that a dead IPv6 route costs little (RFC 8305).
const ADDRESS_HEAD_START: Duration = Duration::from_millis(250);

pub struct ProxyRouter {
    plan: NetworkPlan,
    denials: Arc<DenialReporter>,
}

pub enum NextHop {
    Target(TcpStream),
    /// The user's proxy, which has yet to be told the target.
    Upstream {
        stream: TcpStream,
        authorization: Option<HeaderValue>,
    },
}

impl ProxyRouter {
    pub fn new(plan: &NetworkPlan, denials: Arc<DenialReporter>) -> Self {
        Self { plan: plan.clone(), denials }
    }

    pub async fn connect(&self, scheme: &Scheme, target: &NetworkTarget) -> Result<NextHop, ProxyFailure> {
        let own = own_addresses()?;
        let scope = match judge_target(&self.plan.allowed, target, &own) {
            Ok(scope) => scope,
            Err(denial) => self.appeal(&denial, target).await?,
        };
        // To the user's proxy, loopback would mean its own machine.
        if !is_loopback_host(&target.host)
            && let Some(proxy) = upstream::choose(&self.plan.upstream, scheme, target)?
        {
            return connect_upstream(proxy).await;
        }
        let unreachable = |cause| ProxyFailure::gateway(format!("reach {target}"), cause);
        let resolved = resolve(&target.host).await.map_err(unreachable)?;
        let open = match judge_addresses(target, scope, &resolved, &own) {
            Ok(open) => open,
            Err(denial) => {
                self.appeal(&denial, target).await?;
                resolved
            }
        };
        // A second lookup could give other addresses than those that were judged.
        let addresses = open.into_iter().map(|address| SocketAddr::new(address, target.port)).collect();
        connect_to_any(addresses).await.map(NextHop::Target).map_err(unreachable)
    }

    async fn appeal(&self, denial: &NetworkDenial, target: &NetworkTarget) -> Result<AddressScope, ProxyFailure> {
        self.denials.appeal(denial, target).await.map_err(ProxyFailure::Denied)?;
        Ok(denial.scope_if_approved())
    }
}

/// Read for each request, since a laptop changes networks during a task.
fn own_addresses() -> Result<Vec<IpAddr>, ProxyFailure> {
    let interfaces = if_addrs::get_if_addrs();
    let interfaces = interfaces.map_err(|cause| ProxyFailure::gateway("list the machine's addresses", cause))?;
    Ok(interfaces.iter().map(if_addrs::Interface::ip).collect())
}

async fn resolve(host: &Host) -> io::Result<Vec<IpAddr>> {
    match host {
        Host::Ipv4(address) => Ok(vec![IpAddr::V4(*address)]),
        Host::Ipv6(address) => Ok(vec![IpAddr::V6(*address)]),
        // Not every resolver keeps the names under `localhost` to itself.
        Host::Domain(_) if is_loopback_host(host) => Ok(loopback_addresses(host)),
        Host::Domain(domain) => Ok(lookup_host((domain.as_str(), 0)).await?.map(|address| address.ip()).collect()),
    }
}

/// The user chose this proxy, so its address is not judged.
async fn connect_upstream(proxy: UpstreamProxy) -> Result<NextHop, ProxyFailure> {
    let unreachable = |cause| ProxyFailure::gateway("reach the user's proxy", cause);
    let addresses = lookup_host(proxy.address).await.map_err(unreachable)?.collect();
    let stream = connect_to_any(addresses).await.map_err(unreachable)?;
    Ok(NextHop::Upstream { stream, authorization: proxy.authorization })
}

async fn connect_to_any(addresses: Vec<SocketAddr>) -> io::Result<TcpStream> {
    if addresses.is_empty() {
        return Err(io::Error::other("it has no address"));
    }
    let mut attempts = Vec::new();
    for (position, address) in (0..).zip(addresses) {
        attempts.push(connect_after(ADDRESS_HEAD_START * position, address).boxed());
    }
    let (stream, _) = tokio::time::timeout(CONNECT_LIMIT, futures::future::select_ok(attempts)).await??;
    stream.set_nodelay(true)?;
    Ok(stream)
}

async fn connect_after(delay: Duration, address: SocketAddr) -> io::Result<TcpStream> {
    tokio::time::sleep(delay).await;
    TcpStream::connect(address).await
}
