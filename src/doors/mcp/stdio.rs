//! Stdin and stdout as rmcp's transport.

use std::io;
use std::sync::Arc;
use std::time::Duration;

use futures::StreamExt;
use futures::stream::BoxStream;
use rmcp::model::{ClientJsonRpcMessage, ClientRequest, JsonRpcMessage, RequestId, ServerJsonRpcMessage};
use rmcp::service::RequestContext;
use rmcp::transport::Transport;
use rmcp::{ErrorData, RoleServer};
use serde::Deserialize;
use serde_json::Value;

use crate::doors::arrival_order::{ArrivalOrder, Ticket};
use crate::doors::json_rpc::{self, Outbox};

/// How long a client that has hung up gets to read the last replies.
const LAST_REPLIES_LIMIT: Duration = Duration::from_secs(5);
/// One queue serves all tasks, since a task can be named by any unique start of its id.
const ORDERED_TOOL: &str = "task_send";

pub struct StdioTransport {
    incoming: BoxStream<'static, Value>,
    outbox: Outbox,
    order: ArrivalOrder,
}

/// Waits for the calls that must come before this one. Those after it wait until its context is dropped.
/// Over HTTP each message is a request of its own, and there is no order to keep.
pub async fn until_first(context: &RequestContext<RoleServer>) {
    if let Some(ticket) = context.extensions.get::<Arc<Ticket>>() {
        ticket.until_first().await;
    }
}

impl StdioTransport {
    pub fn open() -> Self {
        let (stdin, stdout) = rmcp::transport::io::stdio_pipes();
        let outbox = Outbox::new(stdout);
        Self { incoming: json_rpc::messages(stdin, outbox.clone()).boxed(), outbox, order: ArrivalOrder::default() }
    }

    /// Gives a `task_send` its place in line as it is read, since rmcp runs its handlers in any order.
    fn with_ticket(&self, mut message: ClientJsonRpcMessage) -> ClientJsonRpcMessage {
        if let JsonRpcMessage::Request(request) = &mut message
            && let ClientRequest::CallToolRequest(call) = &mut request.request
            && call.params.name == ORDERED_TOOL
        {
            call.extensions.insert(Arc::new(self.order.ticket(ORDERED_TOOL)));
        }
        message
    }

    fn refuse(&mut self, message: &Value, cause: &serde_json::Error) {
        let is_notification = message.get("id").is_none() && message.get("method").is_some();
        let is_reply = message.get("result").or(message.get("error")).is_some();
        if !is_notification && !is_reply {
            let error = ErrorData::invalid_request(format!("this is no MCP request: {cause}"), None);
            drop(self.send(ServerJsonRpcMessage::error(error, RequestId::deserialize(&message["id"]).ok())));
        }
    }
}

impl Transport<RoleServer> for StdioTransport {
    type Error = io::Error;

    async fn receive(&mut self) -> Option<ClientJsonRpcMessage> {
        loop {
            let message = self.incoming.next().await?;
            match ClientJsonRpcMessage::deserialize(&message) {
                Ok(message) => return Some(self.with_ticket(message)),
                Err(cause) => self.refuse(&message, &cause),
            }
        }
    }

    fn send(&mut self, message: ServerJsonRpcMessage) -> impl Future<Output = io::Result<()>> + Send + 'static {
        let written = serde_json::to_string(&message).map(|line| self.outbox.send(line));
        async { written?.await }
    }

    async fn close(&mut self) -> io::Result<()> {
        Ok(tokio::time::timeout(LAST_REPLIES_LIMIT, self.outbox.until_unwritten_is_at_most(0)).await?)
    }
}
