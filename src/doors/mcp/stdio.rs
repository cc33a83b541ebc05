//! Stdin and stdout as rmcp's transport.

use std::io;
use std::time::Duration;

use futures::StreamExt;
use futures::stream::BoxStream;
use rmcp::model::{ClientJsonRpcMessage, RequestId, ServerJsonRpcMessage};
use rmcp::transport::Transport;
use rmcp::{ErrorData, RoleServer};
use serde::Deserialize;
use serde_json::Value;

use crate::doors::json_rpc::{self, Outbox};

/// How long a client that has hung up gets to read the last replies.
const LAST_REPLIES_LIMIT: Duration = Duration::from_secs(5);

pub struct StdioTransport {
    incoming: BoxStream<'static, Value>,
    outbox: Outbox,
}

impl StdioTransport {
    pub fn open() -> Self {
        let (stdin, stdout) = rmcp::transport::io::stdio_pipes();
        let outbox = Outbox::new(stdout);
        Self { incoming: json_rpc::messages(stdin, outbox.clone()).boxed(), outbox }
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
                Ok(message) => return Some(message),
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
