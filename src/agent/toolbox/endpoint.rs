//! Offers the toolbox to one agent as MCP over HTTP, on loopback and behind a token.

use std::borrow::Cow;
use std::sync::Arc;
use std::time::Duration;

use axum::body::Body;
use axum::extract::{Path, Request};
use axum::http::{StatusCode, header};
use axum::routing;
use rmcp::model::{
    CallToolRequestParams, CallToolResponse, CancelledNotificationMethod, ErrorCode, Implementation, ListToolsResult,
    PaginatedRequestParams, ProgressNotificationParam, ProtocolVersion, RequestId, ServerCapabilities, ServerConfig,
};
use rmcp::service::RequestContext;
use rmcp::transport::streamable_http_server::session::never::NeverSessionManager;
use rmcp::transport::{StreamableHttpServerConfig, StreamableHttpService};
use rmcp::{ErrorData, RoleServer, ServerHandler};
use serde::Deserialize;
use subtle::ConstantTimeEq;
use tokio::net::TcpListener;
use tokio::sync::broadcast;
use tokio::task::JoinSet;

use super::{OfferedServer, REVISION, Toolbox};
use crate::task::limits::LINE_BYTES;
use crate::task::{Error, Result};

/// Agents give a call up after a minute without news of it.
const PROGRESS_INTERVAL: Duration = Duration::from_secs(10);
/// Cancellations that an open call has yet to look at.
const UNREAD_CANCELLATIONS: usize = 256;

/// It serves until it is dropped.
#[derive(Default)]
pub struct ToolboxEndpoint {
    /// Each server's name and URL.
    pub addresses: Vec<(String, String)>,
    pub authorization: String,
    listening: JoinSet<std::io::Result<()>>,
}

impl Toolbox {
    pub(in crate::agent) async fn serve(&self) -> Result<ToolboxEndpoint> {
        let mut endpoint = ToolboxEndpoint::default();
        if self.servers.is_empty() {
            return Ok(endpoint);
        }
        let unavailable = |cause| Error::internal("offer the agent its MCP servers", cause);
        let listener = TcpListener::bind("127.0.0.1:0").await.map_err(unavailable)?;
        let address = listener.local_addr().map_err(unavailable)?;
        endpoint.addresses =
            self.servers.keys().map(|name| (name.clone(), format!("http://{address}/{name}"))).collect();
        endpoint.authorization = format!("Bearer {}", uuid::Uuid::new_v4().simple());

        let toolbox = self.clone();
        let expected = endpoint.authorization.clone();
        let cancellations = broadcast::Sender::new(UNREAD_CANCELLATIONS);
        let handle = async move |Path(name): Path<String>, request: Request| {
            let given = request.headers().get(header::AUTHORIZATION).map_or(&[][..], |value| value.as_bytes());
            if !bool::from(given.ct_eq(expected.as_bytes())) {
                return Err(StatusCode::UNAUTHORIZED);
            }
            let (head, body) = request.into_parts();
            let body = axum::body::to_bytes(body, LINE_BYTES).await.map_err(|_| StatusCode::PAYLOAD_TOO_LARGE)?;
            if let Ok(CancelNotice { params, .. }) = serde_json::from_slice(&body) {
                // The call may be over.
                let _ = cancellations.send((name.clone(), params.request_id));
            }
            let service = ToolRelay { toolbox, name, cancellations }.into_service();
            Ok(service.handle(Request::from_parts(head, Body::from(body))).await.map(Body::new))
        };
        let routes = axum::Router::new().route("/{server}", routing::post(handle));
        endpoint.listening.spawn(axum::serve(listener, routes).into_future());
        Ok(endpoint)
    }
}

/// Without sessions, rmcp cannot find the call that this is about.
#[derive(Deserialize)]
struct CancelNotice {
    #[serde(rename = "method")]
    _method: CancelledNotificationMethod,
    params: CancelledCall,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct CancelledCall {
    request_id: RequestId,
}

/// One of the toolbox's servers, as the agent sees it.
#[derive(Clone)]
struct ToolRelay {
    toolbox: Toolbox,
    name: String,
    /// The server and the id of each call that the agent gives up.
    cancellations: broadcast::Sender<(String, RequestId)>,
}

impl ToolRelay {
    /// It keeps no sessions, so an agent cannot pile them up. The token, which no web page has, stands in for a
    /// check of the host.
    fn into_service(self) -> StreamableHttpService<Self, NeverSessionManager> {
        let config = StreamableHttpServerConfig::default()
            .with_legacy_session_mode(false)
            .disable_allowed_hosts()
            .with_max_request_body_bytes(LINE_BYTES);
        StreamableHttpService::new(move || Ok(self.clone()), Arc::default(), config)
    }

    fn server(&self) -> Result<&OfferedServer, ErrorData> {
        self.toolbox.servers.get(&self.name).ok_or_else(not_available)
    }

    async fn cancelled(&self, call: &RequestId) {
        let mut cancellations = self.cancellations.subscribe();
        while !cancellations.recv().await.is_ok_and(|(server, id)| server == self.name && id == *call) {}
    }
}

impl ServerHandler for ToolRelay {
    fn get_info(&self) -> ServerConfig {
        ServerConfig::new(ServerCapabilities::builder().enable_tools().build())
            .with_protocol_version(REVISION)
            .with_server_info(Implementation::new(&self.name, env!("CARGO_PKG_VERSION")))
    }

    fn supported_protocol_versions(&self) -> Cow<'static, [ProtocolVersion]> {
        Cow::Owned(vec![REVISION])
    }

    async fn list_tools(
        &self,
        _: Option<PaginatedRequestParams>,
        _: RequestContext<RoleServer>,
    ) -> Result<ListToolsResult, ErrorData> {
        Ok(ListToolsResult::with_all_items(self.server()?.tools().to_vec()))
    }

    async fn call_tool(
        &self,
        request: CallToolRequestParams,
        context: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        let call = self.server()?.call(&request.name, request.arguments.unwrap_or_default());
        tokio::select! {
            result = call => result.map(Into::into).ok_or_else(not_available),
            () = self.cancelled(&context.id) => Err(ErrorData::internal_error("the call was cancelled", None)),
            () = report_progress(&context) => Err(ErrorData::internal_error("the agent has hung up", None)),
        }
    }
}

/// Sends signs of life to a client that gave a token for them. Returns once the client has given the call up.
async fn report_progress(context: &RequestContext<RoleServer>) {
    let token = context.meta.get_progress_token();
    let mut clock = tokio::time::interval(PROGRESS_INTERVAL);
    let mut count = 0.0;
    while context.ct.run_until_cancelled(clock.tick()).await.is_some() {
        if let Some(token) = &token {
            // A client that is gone needs no progress.
            let _ = context.peer.notify_progress(ProgressNotificationParam::new(token.clone(), count)).await;
            count += 1.0;
        }
    }
}

fn not_available() -> ErrorData {
    ErrorData::new(ErrorCode::METHOD_NOT_FOUND, "not available", None)
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};
    use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader, Lines};
    use tokio::net::TcpStream;
    use tokio::net::unix::pipe;
    use tokio_util::sync::CancellationToken;

    use super::*;
    use crate::agent::toolbox::RelayedServer;
    use crate::agent::{Link, Wire};

    /// errand's end of a server's pipes, and the server's.
    fn wires() -> (Wire, Wire) {
        let (link, _) = Link::new(CancellationToken::new());
        let (to_server, from_errand) = pipe::pipe().unwrap();
        let (to_errand, from_server) = pipe::pipe().unwrap();
        (Wire::new(to_server, from_server, link.clone()), Wire::new(to_errand, from_errand, link))
    }

    async fn request_id(server: &mut Wire, method: &str) -> Value {
        loop {
            let message = server.receive().await.unwrap();
            if message["method"] == method {
                return message["id"].clone();
            }
        }
    }

    async fn reply(server: &mut Wire, method: &str, result: Value) {
        let id = request_id(server, method).await;
        server.send(&json!({"jsonrpc": "2.0", "id": id, "result": result}));
    }

    /// An endpoint with the server `docs`, whose one tool is `fetch`.
    async fn serve() -> (ToolboxEndpoint, Wire) {
        let (wire, mut server) = wires();
        let toolbox = Toolbox::new([("docs".into(), RelayedServer::new(wire, None))].into(), None);
        let greet = async {
            let info = json!({"name": "docs", "version": "1"});
            let hello = json!({"protocolVersion": REVISION, "capabilities": {}, "serverInfo": info});
            reply(&mut server, "initialize", hello).await;
            reply(&mut server, "tools/list", json!({"tools": [{"name": "fetch", "inputSchema": {}}]})).await;
        };
        tokio::join!(toolbox.open(), greet).0.unwrap();
        (toolbox.serve().await.unwrap(), server)
    }

    async fn call(endpoint: &ToolboxEndpoint) -> Lines<BufReader<TcpStream>> {
        let url = url::Url::parse(&endpoint.addresses[0].1).unwrap();
        let params = json!({"name": "fetch", "_meta": {"progressToken": 7}});
        let body = json!({"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params}).to_string();
        let request = format!(
            "POST /docs HTTP/1.1\r\nHost: localhost\r\nAuthorization: {}\r\nContent-Type: application/json\r\n\
             Accept: application/json, text/event-stream\r\nContent-Length: {}\r\n\r\n{body}",
            endpoint.authorization,
            body.len()
        );
        let mut stream = TcpStream::connect(url.authority()).await.unwrap();
        stream.write_all(request.as_bytes()).await.unwrap();
        BufReader::new(stream).lines()
    }

    async fn next_event(response: &mut Lines<BufReader<TcpStream>>) -> Value {
        loop {
            let line = response.next_line().await.unwrap().unwrap();
            if let Some(data) = line.strip_prefix("data: ").filter(|data| !data.is_empty()) {
                return serde_json::from_str(data).unwrap();
            }
        }
    }

    #[tokio::test]
    async fn a_call_reports_progress_until_its_reply() {
        let (endpoint, mut server) = serve().await;
        let mut response = call(&endpoint).await;
        assert_eq!(next_event(&mut response).await["params"], json!({"progressToken": 7, "progress": 0.0}));
        let result = json!({"content": [{"type": "text", "text": "the reply"}]});
        reply(&mut server, "tools/call", result.clone()).await;
        assert_eq!(next_event(&mut response).await["result"], result);
    }

    #[tokio::test]
    async fn neither_an_abandoned_call_nor_an_unreadable_reply_leaves_the_agent_waiting() {
        let (endpoint, mut server) = serve().await;
        let abandoned = call(&endpoint).await;
        request_id(&mut server, "tools/call").await;
        drop(abandoned);

        let mut response = call(&endpoint).await;
        next_event(&mut response).await;
        let id = request_id(&mut server, "tools/call").await;
        server.send(&json!({"jsonrpc": "2.0", "id": id, "error": "no code"}));
        assert_eq!(next_event(&mut response).await["result"]["isError"], true);
    }
}
