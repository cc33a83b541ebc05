//! Accepts connections, within limits that `axum::serve` does not offer.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use axum::serve::Listener;
use hyper::server::conn::http1;
use hyper::service::{Service, service_fn};
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::service::TowerToHyperService;
use tokio::net::TcpListener;
use tokio::sync::Semaphore;

use super::peer::ConnectionEnds;
use crate::task::limits::{HTTP_CONNECTIONS, HTTP_HEADER_BYTES};

/// How long a connection may take over a request's headers, or sit idle between two.
const IDLE_LIMIT: Duration = Duration::from_secs(15);

/// Connections past the limit wait in the kernel's backlog.
pub async fn accept(mut listener: TcpListener, routes: axum::Router) -> Infallible {
    let places = Arc::new(Semaphore::new(HTTP_CONNECTIONS));
    let mut http = http1::Builder::new();
    http.timer(TokioTimer::new()).header_read_timeout(IDLE_LIMIT).max_buf_size(HTTP_HEADER_BYTES);
    loop {
        let place = places.clone().acquire_owned().await;
        let (socket, client) = Listener::accept(&mut listener).await;
        let Ok(server) = socket.local_addr() else { continue };
        let routes = TowerToHyperService::new(routes.clone());
        let service = service_fn(move |mut request| {
            request.extensions_mut().insert(ConnectionEnds { client, server });
            routes.call(request)
        });
        // An event must not wait for the next one to fill its packet.
        let _ = socket.set_nodelay(true);
        let connection = http.serve_connection(TokioIo::new(socket), service);
        tokio::spawn(async move {
            // A client that hangs up or talks nonsense concerns nobody else.
            let _ = connection.await;
            drop(place);
        });
    }
}
