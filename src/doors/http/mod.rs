//! The HTTP door: MCP, a REST API and the dashboard, on loopback.

mod changes;
mod connections;
mod credentials;
mod dashboard;
mod files;
pub(crate) mod guard;
mod mcp;
mod openapi;
mod options;
mod peer;
mod projects;
mod related;
mod replies;
mod reports;
mod reviews;
mod stream;
mod tasks;
mod wire;

use std::net::Ipv4Addr;
use std::sync::Arc;
use std::time::Duration;

use axum::middleware::{from_fn, from_fn_with_state};
use axum::routing::{get, post};
use tokio::net::TcpListener;
use tokio::sync::{Semaphore, watch};

pub use credentials::{Credentials, TOKEN_VARIABLE, TicketRoute};
pub use openapi::document;

use crate::router::{Feed, Router};
use crate::task::limits::HTTP_STREAMS;
use crate::task::{Error, Result};

/// What every handler shares.
struct App {
    router: Arc<Router>,
    credentials: Credentials,
    changes: watch::Receiver<()>,
    streams: Arc<Semaphore>,
}

type Shared = axum::extract::State<Arc<App>>;

impl App {
    /// Runs a query that may read every task, on another thread, so that no stream waits for it.
    async fn scan<T: Send + 'static>(
        self: Arc<Self>,
        query: impl FnOnce(&Router) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let scan = tokio::task::spawn_blocking(move || query(&self.router));
        scan.await.map_err(|cause| Error::internal("read the store", cause))?
    }
}

pub struct HttpServer {
    /// Such as `http://127.0.0.1:3101`.
    pub url: String,
    listener: TcpListener,
    feed: Feed,
    app: Arc<App>,
}

impl HttpServer {
    /// Port 0 takes any free one.
    pub async fn bind(router: Arc<Router>, credentials: Credentials, port: u16) -> Result<Self> {
        let unusable = |cause| {
            Error::invalid(format!("cannot listen on 127.0.0.1:{port}: {cause}"), "Choose another with --port.")
        };
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, port)).await.map_err(unusable)?;
        let url = format!("http://{}", listener.local_addr().map_err(unusable)?);
        let feed = router.feed(&url)?;
        router.keep_spares();
        let streams = Arc::new(Semaphore::new(HTTP_STREAMS));
        let app = App { router, credentials, changes: feed.subscribe(), streams };
        Ok(Self { url, listener, feed, app: Arc::new(app) })
    }

    /// `wait` is how long an MCP call may block. Returns only on a failure.
    pub async fn run(self, wait: Duration) -> Result<()> {
        // As a task of its own, since the feed may wait for the store.
        tokio::spawn(connections::accept(self.listener, routes(&self.app, wait)));
        self.feed.run(&self.app.router).await
    }
}

fn routes(app: &Arc<App>, wait: Duration) -> axum::Router {
    // Each of these is also listed in `openapi`.
    let api = axum::Router::new()
        .route("/tasks", get(tasks::list).post(tasks::start))
        .route("/tasks/{id}", get(tasks::show))
        .route("/tasks/{id}/cancel", post(tasks::cancel))
        .route("/tasks/{id}/retry", post(tasks::retry))
        .route("/tasks/{id}/options", get(options::options))
        .route("/tasks/{id}/applies", get(changes::applies))
        .route("/tasks/{id}/related", get(related::related))
        .route("/tasks/{id}/send", post(replies::send))
        .route("/tasks/{id}/requests/{request}/approve", post(replies::approve))
        .route("/tasks/{id}/requests/{request}/deny", post(replies::deny))
        .route("/tasks/{id}/apply", post(changes::apply))
        .route("/tasks/{id}/discard", post(changes::discard))
        .route("/tasks/{id}/events", get(stream::events))
        .route("/tasks/{id}/files/{name}", get(files::file))
        .route("/groups/{id}", get(tasks::group))
        .route("/reviews", post(reviews::start_review))
        .route("/reviews/{id}", get(reviews::show_review))
        .route("/dry-run", post(tasks::dry_run))
        .route("/dry-run/review", post(tasks::dry_run_review))
        .route("/stream", get(stream::stream))
        .route("/usage", get(reports::usage))
        .route("/clock", get(reports::clock))
        .route("/projects", get(projects::projects))
        .route("/providers", get(reports::providers))
        .route_layer(from_fn(guard::run_to_the_end));
    axum::Router::new()
        .nest("/api/agents", api)
        .route("/mcp", mcp::endpoint(app.router.clone(), wait))
        .route_layer(from_fn_with_state(app.clone(), guard::authenticate))
        // The rest holds no data.
        .route("/api/agents/sign-in", post(guard::sign_in))
        .route("/health", get(reports::health))
        .route("/openapi.json", get(openapi::serve))
        .merge(dashboard::routes())
        .fallback(async || wire::no_such_route())
        .layer(from_fn(guard::same_origin))
        .with_state(app.clone())
}
