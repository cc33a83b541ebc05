//! Speaks HTTP to the next hop. The hop gets the target as it was judged, never in the client's own spelling.

use std::error::Error;

use http_body_util::combinators::BoxBody;
use http_body_util::{BodyExt, Empty};
use hyper::body::{Body, Bytes, Incoming};
use hyper::client::conn::http1;
use hyper::header::{CONNECTION, HOST, HeaderMap, HeaderValue, PROXY_AUTHORIZATION};
use hyper::upgrade::Upgraded;
use hyper::{Method, Request, Response, StatusCode, Version};
use hyper_util::rt::TokioIo;
use tokio::net::TcpStream;
use tokio_util::either::Either;
use tokio_util::task::AbortOnDropHandle;

use super::failure::ProxyFailure;
use super::routing::NextHop;
use crate::policy::network::NetworkTarget;

/// These concern one connection only. hyper itself rewrites `Transfer-Encoding`.
const HOP_HEADERS: &[&str] =
    &["connection", "keep-alive", "proxy-authenticate", "proxy-authorization", "proxy-connection", "te", "upgrade"];

/// Dropping it closes the connection that it comes from.
pub type RelayedBody = BoxBody<Bytes, hyper::Error>;
pub type TunnelStream = Either<TcpStream, TokioIo<Upgraded>>;

/// hyper-util's `Tunnel` would drop what a server says along with the proxy's answer, and hide that answer's status.
pub async fn open_tunnel(hop: NextHop, target: &NetworkTarget) -> Result<TunnelStream, ProxyFailure> {
    let (stream, authorization) = match hop {
        NextHop::Target(stream) => return Ok(Either::Left(stream)),
        NextHop::Upstream { stream, authorization } => (stream, authorization),
    };
    let request = Request::builder().method(Method::CONNECT).uri(target.to_string()).header(HOST, target.to_string());
    let mut request = request.body(Empty::<Bytes>::new()).map_err(|_| ProxyFailure::BadRequest)?;
    authorize(request.headers_mut(), authorization);
    let mut response = exchange(stream, request).await.map_err(|cause| unreachable(target, cause))?;
    if !response.status().is_success() {
        return Err(refused_upstream(target, response.status()));
    }
    let upgraded = hyper::upgrade::on(&mut response).await.map_err(|cause| unreachable(target, cause))?;
    Ok(Either::Right(TokioIo::new(upgraded)))
}

pub async fn send_request(
    hop: NextHop,
    target: &NetworkTarget,
    mut request: Request<Incoming>,
) -> Result<Response<RelayedBody>, ProxyFailure> {
    let authority = if target.port == 80 { target.host.to_string() } else { target.to_string() };
    let query = request.uri().query().map(|query| format!("?{query}")).unwrap_or_default();
    let path = format!("{}{query}", request.uri().path());
    remove_hop_headers(request.headers_mut());
    // Another `Host` would reach another site on the same server.
    request.headers_mut().insert(HOST, authority.parse().map_err(|_| ProxyFailure::BadRequest)?);
    let (stream, uri) = match hop {
        NextHop::Target(stream) => (stream, path),
        NextHop::Upstream { stream, authorization } => {
            authorize(request.headers_mut(), authorization);
            (stream, format!("http://{authority}{path}"))
        }
    };
    *request.uri_mut() = uri.parse().map_err(|_| ProxyFailure::BadRequest)?;
    *request.version_mut() = Version::HTTP_11;
    let mut response = exchange(stream, request).await.map_err(|cause| unreachable(target, cause))?;
    // The client would take this for errand's own demand.
    if response.status() == StatusCode::PROXY_AUTHENTICATION_REQUIRED {
        return Err(refused_upstream(target, response.status()));
    }
    remove_hop_headers(response.headers_mut());
    *response.version_mut() = Version::HTTP_11;
    Ok(response)
}

async fn exchange<B>(stream: TcpStream, request: Request<B>) -> hyper::Result<Response<RelayedBody>>
where
    B: Body<Data = Bytes> + Send + 'static,
    B::Error: Into<Box<dyn Error + Send + Sync>>,
{
    let mut http = http1::Builder::new();
    http.preserve_header_case(true).title_case_headers(true);
    let (mut sender, connection) = http.handshake(TokioIo::new(stream)).await?;
    let connection = AbortOnDropHandle::new(tokio::spawn(connection.with_upgrades()));
    let response = sender.send_request(request).await?;
    // The body owns the task that feeds it, through a mapping that changes nothing.
    let hold_connection = move |error| {
        let _held = &connection;
        error
    };
    Ok(response.map(|body| body.map_err(hold_connection).boxed()))
}

fn authorize(headers: &mut HeaderMap, authorization: Option<HeaderValue>) {
    if let Some(authorization) = authorization {
        headers.insert(PROXY_AUTHORIZATION, authorization);
    }
}

fn remove_hop_headers(headers: &mut HeaderMap) {
    let lists = headers.get_all(CONNECTION).iter().filter_map(|list| list.to_str().ok());
    let listed: Vec<String> = lists.flat_map(|list| list.split(',')).map(|name| name.trim().to_owned()).collect();
    for name in listed.iter().map(String::as_str).chain(HOP_HEADERS.iter().copied()) {
        headers.remove(name);
    }
}

fn unreachable(target: &NetworkTarget, cause: hyper::Error) -> ProxyFailure {
    ProxyFailure::gateway(format!("reach {target}"), cause)
}

fn refused_upstream(target: &NetworkTarget, status: StatusCode) -> ProxyFailure {
    ProxyFailure::gateway(format!("reach {target}"), format!("the user's proxy answered {status}"))
}
