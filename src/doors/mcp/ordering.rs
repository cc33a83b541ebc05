//! Gives each `task_send` its place in line as it is read, since rmcp runs its handlers in any order.
//! Over HTTP each message is a request of its own, and there is no order to keep.

use std::sync::Arc;

use rmcp::RoleServer;
use rmcp::model::{ClientJsonRpcMessage, ClientRequest, JsonRpcMessage, ServerJsonRpcMessage};
use rmcp::service::RequestContext;
use rmcp::transport::Transport;

use crate::doors::arrival_order::{ArrivalOrder, Ticket};

/// One queue serves all tasks, since a task can be named by any unique start of its id.
const ORDERED_TOOL: &str = "task_send";

pub struct OrderedTransport<T> {
    inner: T,
    order: ArrivalOrder,
}

impl<T> OrderedTransport<T> {
    pub fn new(inner: T) -> Self {
        Self { inner, order: ArrivalOrder::default() }
    }
}

/// Waits for the calls that must come before this one. Those after it wait until its context is dropped.
pub async fn until_first(context: &RequestContext<RoleServer>) {
    if let Some(ticket) = context.extensions.get::<Arc<Ticket>>() {
        ticket.until_first().await;
    }
}

impl<T: Transport<RoleServer>> Transport<RoleServer> for OrderedTransport<T> {
    type Error = T::Error;

    async fn receive(&mut self) -> Option<ClientJsonRpcMessage> {
        let mut message = self.inner.receive().await?;
        if let JsonRpcMessage::Request(request) = &mut message
            && let ClientRequest::CallToolRequest(call) = &mut request.request
            && call.params.name == ORDERED_TOOL
        {
            call.extensions.insert(Arc::new(self.order.ticket(ORDERED_TOOL)));
        }
        Some(message)
    }

    fn send(&mut self, message: ServerJsonRpcMessage) -> impl Future<Output = Result<(), T::Error>> + Send + 'static {
        self.inner.send(message)
    }

    async fn close(&mut self) -> Result<(), T::Error> {
        self.inner.close().await
    }
}
