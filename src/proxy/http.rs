//! Serves one connection of a command to the HTTP proxy. Each request on it is judged by itself.

use std::convert::Infallible;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use http_body_util::{Either, Full};
use hyper::body::{Bytes, Incoming};
use hyper::http::uri::Scheme;
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper::upgrade::OnUpgrade;
use hyper::{Method, Request, Response, Uri};
use hyper_util::rt::{TokioIo, TokioTimer};
use tokio::net::TcpStream;

use super::failure::ProxyFailure;
use super::password;
use super::relay::{self, RelayedBody, TunnelStream};
use super::routing::ProxyRouter;
use crate::policy::network::NetworkTarget;
use crate::task::limits::HTTP_HEADER_BYTES;
use crate::task::parse_host;

/// How long a client may take over a request's headers, or sit idle between two. A tunnel has no such limit.
const IDLE_LIMIT: Duration = Duration::from_secs(30);

type ProxyResponse = Response<Either<RelayedBody, Full<Bytes>>>;

struct ProxyClient {
    router: Arc<ProxyRouter>,
    password: Option<String>,
    /// Left by a CONNECT. The connection's own task runs it, so that it keeps its place under the limit.
    tunnel: Mutex<Option<PendingTunnel>>,
}

struct PendingTunnel {
    client: OnUpgrade,
    server: TunnelStream,
}

pub async fn serve_client(stream: TcpStream, router: Arc<ProxyRouter>, password: Option<String>) {
    let client = Arc::new(ProxyClient { router, password, tunnel: Mutex::default() });
    let responder = client.clone();
    let service = service_fn(move |request| responder.clone().respond(request));
    let mut http = http1::Builder::new();
    http.timer(TokioTimer::new()).header_read_timeout(IDLE_LIMIT).max_buf_size(HTTP_HEADER_BYTES);
    http.preserve_header_case(true);
    // A client that hangs up or talks nonsense concerns nobody else.
    let _ = http.serve_connection(TokioIo::new(stream), service).with_upgrades().await;
    let tunnel = client.tunnel.lock().unwrap().take();
    if let Some(tunnel) = tunnel
        && let Ok(upgraded) = tunnel.client.await
    {
        let _ = super::copy_both_ways(TokioIo::new(upgraded), tunnel.server).await;
    }
}

impl ProxyClient {
    async fn respond(self: Arc<Self>, request: Request<Incoming>) -> Result<ProxyResponse, Infallible> {
        let is_admitted = self.password.as_ref().is_none_or(|password| password::is_shown(password, request.headers()));
        let outcome = match *request.method() {
            _ if !is_admitted => Err(ProxyFailure::NoPassword),
            Method::CONNECT => self.open_tunnel(request).await,
            _ => self.pass_on(request).await,
        };
        Ok(outcome.unwrap_or_else(|failure| failure.response().map(Either::Right)))
    }

    async fn open_tunnel(&self, request: Request<Incoming>) -> Result<ProxyResponse, ProxyFailure> {
        let port = request.uri().port_u16().ok_or(ProxyFailure::BadRequest)?;
        let target = target_of(request.uri(), port)?;
        // Node tunnels plain HTTP too.
        let scheme = if port == 80 { Scheme::HTTP } else { Scheme::HTTPS };
        let hop = self.router.connect(&scheme, &target).await?;
        let server = relay::open_tunnel(hop, &target).await?;
        *self.tunnel.lock().unwrap() = Some(PendingTunnel { client: hyper::upgrade::on(request), server });
        Ok(Response::new(Either::Right(Full::default())))
    }

    async fn pass_on(&self, request: Request<Incoming>) -> Result<ProxyResponse, ProxyFailure> {
        if request.uri().scheme() != Some(&Scheme::HTTP) {
            return Err(ProxyFailure::BadRequest);
        }
        let target = target_of(request.uri(), request.uri().port_u16().unwrap_or(80))?;
        let hop = self.router.connect(&Scheme::HTTP, &target).await?;
        let response = relay::send_request(hop, &target, request).await?;
        Ok(response.map(Either::Left))
    }
}

pub fn target_of(uri: &Uri, port: u16) -> Result<NetworkTarget, ProxyFailure> {
    match uri.host().and_then(parse_host) {
        Some(host) if port != 0 => Ok(NetworkTarget { host, port }),
        _ => Err(ProxyFailure::BadRequest),
    }
}
