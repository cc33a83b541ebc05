//! errand as the client of one MCP server.

use std::convert::Infallible;
use std::sync::OnceLock;

use rmcp::model::{
    CallToolRequest, CallToolRequestParams, CallToolResult, ClientCapabilities, ClientConfig, ClientJsonRpcMessage,
    ContentBlock, ErrorData, Implementation, JsonObject, RequestId, ServerJsonRpcMessage, ServerResult, Tool,
};
use rmcp::service::{ClientInitializeError, RunningService};
use rmcp::transport::Transport;
use rmcp::{RoleClient, ServiceError};
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::json;
use tokio::sync::Mutex;

use super::REVISION;
use crate::agent::{Wire, excerpt};

const MOST_PAGES: usize = 50;
const GONE: &str = "the server has exited, or sent too much at once";

pub struct RelayedServer {
    /// Until the server is opened.
    wire: Mutex<Option<Wire>>,
    /// `None` is all of its tools.
    wanted: Option<Vec<String>>,
    opened: OnceLock<OpenedServer>,
}

struct OpenedServer {
    /// Locked for a whole call, so that one runs at a time.
    client: Mutex<RunningService<RoleClient, ClientConfig>>,
    tools: Vec<Tool>,
}

impl RelayedServer {
    pub fn new(wire: Wire, wanted: Option<Vec<String>>) -> Self {
        Self { wire: Mutex::new(Some(wire)), wanted, opened: OnceLock::new() }
    }

    /// Greets the server, and learns its tools.
    pub(super) async fn open(&self) -> Result<(), String> {
        let Some(wire) = self.wire.lock().await.take() else { return Ok(()) };
        let errand = Implementation::new("errand", env!("CARGO_PKG_VERSION"));
        let config = ClientConfig::new(ClientCapabilities::default(), errand).with_protocol_version(REVISION);
        let client = rmcp::serve_client(config, WireTransport(wire)).await.map_err(|error| match error {
            ClientInitializeError::JsonRpcError(error) => error.message.into_owned(),
            ClientInitializeError::ConnectionClosed(_) => GONE.into(),
            other => other.to_string(),
        })?;
        let offered = client.list_all_tools_with_max_pages(MOST_PAGES).await.map_err(describe)?.items;
        let tools = self.choose(offered)?;
        self.opened.get_or_init(|| OpenedServer { client: Mutex::new(client), tools });
        Ok(())
    }

    fn choose(&self, offered: Vec<Tool>) -> Result<Vec<Tool>, String> {
        let Some(wanted) = &self.wanted else { return Ok(offered) };
        let find = |name: &String| offered.iter().find(|tool| tool.name == *name).cloned();
        wanted.iter().map(|name| find(name).ok_or_else(|| format!("it has no tool `{name}`"))).collect()
    }

    pub(super) fn tools(&self) -> &[Tool] {
        self.opened.get().map_or(&[], |opened| &opened.tools)
    }

    /// A result, also for a failure. `None` if the agent was given no such tool.
    pub(super) async fn call(&self, name: &str, arguments: JsonObject) -> Option<CallToolResult> {
        let opened = self.opened.get()?;
        let tool = opened.tools.iter().find(|tool| tool.name == name)?;
        let request = CallToolRequest::new(CallToolRequestParams::new(tool.name.clone()).with_arguments(arguments));
        let client = opened.client.lock().await;
        Some(match client.send_request(request.into()).await {
            Ok(ServerResult::CallToolResult(result)) => result,
            Ok(ServerResult::EmptyResult(_)) => CallToolResult::success(Vec::new()),
            Ok(_) => failed_call("the server's reply is no tool result".into()),
            Err(error) => failed_call(describe(error)),
        })
    }
}

pub(super) fn failed_call(cause: String) -> CallToolResult {
    CallToolResult::error(vec![ContentBlock::text(cause)])
}

fn describe(error: ServiceError) -> String {
    match error {
        ServiceError::McpError(error) => error.message.into_owned(),
        ServiceError::TransportClosed => GONE.into(),
        other => other.to_string(),
    }
}

/// [`Wire`] bounds memory and logs junk, which rmcp's own transports do not.
struct WireTransport(Wire);

#[derive(Deserialize)]
struct McpEnvelope {
    id: RequestId,
    method: Option<IgnoredAny>,
}

impl Transport<RoleClient> for WireTransport {
    type Error = Infallible;

    fn send(&mut self, message: ClientJsonRpcMessage) -> impl Future<Output = Result<(), Infallible>> + Send + 'static {
        self.0.send(&json!(message));
        std::future::ready(Ok(()))
    }

    async fn receive(&mut self) -> Option<ServerJsonRpcMessage> {
        loop {
            let message = self.0.receive().await.ok()?;
            // Without an id it is a notification, and errand has a use for none.
            let Ok(envelope) = McpEnvelope::deserialize(&message) else { continue };
            match serde_json::from_value(message) {
                Ok(message) => return Some(message),
                // Its request would wait for ever.
                Err(cause) if envelope.method.is_none() => {
                    let cause = format!("the server's reply cannot be read: {}", excerpt(&cause.to_string()));
                    return Some(ServerJsonRpcMessage::error(ErrorData::parse_error(cause, None), Some(envelope.id)));
                }
                Err(_) => {}
            }
        }
    }

    async fn close(&mut self) -> Result<(), Infallible> {
        Ok(())
    }
}
