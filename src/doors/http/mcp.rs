//! The MCP door's tools, over Streamable HTTP.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Duration;

use axum::Json;
use axum::body::Body;
use axum::extract::Request;
use axum::http::{HeaderMap, Method, StatusCode};
use axum::response::{IntoResponse, Response};
use axum::routing::{MethodRouter, any};
use rmcp::transport::streamable_http_server::session::local::LocalSessionManager;
use rmcp::transport::streamable_http_server::session::{SessionId, SessionManager};
use rmcp::transport::{StreamableHttpServerConfig, StreamableHttpService};
use tokio::sync::Mutex;

use super::wire;
use crate::doors::json_rpc::{self, ClientInput};
use crate::doors::mcp::{ChangeReadings, McpServer, Transport};
use crate::router::Router;
use crate::task::limits::{HTTP_BODY_BYTES, MCP_SESSIONS};

/// A client whose stream broke comes back after this long, and may fetch the reply that it missed.
const RECONNECT_AFTER: Duration = Duration::from_secs(1);
/// Every reply stays in memory for this long. The library's minute would hold thousands.
const REPLY_KEPT: Duration = Duration::from_secs(3);

struct Endpoint {
    service: StreamableHttpService<McpServer, LocalSessionManager>,
    sessions: Arc<LocalSessionManager>,
    /// The least recently used comes first.
    by_use: Mutex<VecDeque<SessionId>>,
}

pub fn endpoint<S: Clone + Send + Sync + 'static>(router: Arc<Router>, wait: Duration) -> MethodRouter<S> {
    let mut sessions = LocalSessionManager::default();
    // A parent may sit idle for hours between two calls, so sessions are bounded by number instead.
    sessions.session_config.keep_alive = None;
    sessions.session_config.sse_retry = Some(RECONNECT_AFTER);
    sessions.session_config.completed_cache_ttl = REPLY_KEPT;
    let sessions = Arc::new(sessions);
    // Host and Origin are checked for all routes alike, in `guard`.
    let config =
        StreamableHttpServerConfig::default().disable_allowed_hosts().with_max_request_body_bytes(HTTP_BODY_BYTES);
    let readings = Arc::new(ChangeReadings::default());
    let server = move || Ok(McpServer::new(router.clone(), wait, Transport::Http, readings.clone()));
    let service = StreamableHttpService::new(server, sessions.clone(), config);
    let endpoint = Arc::new(Endpoint { service, sessions, by_use: Mutex::default() });
    any(move |request| endpoint.handle(request))
}

impl Endpoint {
    async fn handle(self: Arc<Self>, request: Request) -> Response {
        let used = session(request.headers());
        let response = match with_readable_body(request).await {
            Ok(request) => self.service.handle(request).await,
            Err(refusal) => return refusal,
        };
        if let Some(session) = used.or_else(|| session(response.headers())) {
            self.note_use(session).await;
        }
        response.map(Body::new)
    }

    /// Clients that were killed never close their sessions, so the stalest makes way.
    async fn note_use(&self, session: SessionId) {
        let mut by_use = self.by_use.lock().await;
        by_use.retain(|other| *other != session);
        if self.sessions.has_session(&session).await.unwrap_or(false) {
            by_use.push_back(session);
        }
        if by_use.len() > MCP_SESSIONS
            && let Some(stalest) = by_use.pop_front()
        {
            // It may have ended by itself.
            let _ = self.sessions.close_session(&stalest).await;
        }
    }
}

/// rmcp would refuse a text with half an emoji, and name no id in its refusal.
async fn with_readable_body(request: Request) -> Result<Request, Response> {
    if request.method() != Method::POST {
        return Ok(request);
    }
    let (head, body) = request.into_parts();
    let body = wire::read_body(body).await.map_err(IntoResponse::into_response)?;
    match json_rpc::read(body.into()) {
        ClientInput::Json(message) => Ok(Request::from_parts(head, message.to_string().into())),
        ClientInput::Refused(error) => Err((StatusCode::BAD_REQUEST, Json(error)).into_response()),
    }
}

fn session(headers: &HeaderMap) -> Option<SessionId> {
    headers.get("mcp-session-id")?.to_str().ok().map(Into::into)
}
