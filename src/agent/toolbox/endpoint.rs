//! Offers the toolbox to one agent as MCP over HTTP, on loopback and behind a token.

use std::time::Duration;

use axum::extract::{DefaultBodyLimit, Path};
use axum::http::{HeaderMap, StatusCode, header};
use axum::response::IntoResponse;
use axum::response::sse::{Event, KeepAlive, Sse};
use axum::{Json, routing};
use futures::{FutureExt, Stream, StreamExt, stream};
use serde_json::{Value, json};
use subtle::ConstantTimeEq;
use tokio::net::TcpListener;
use tokio::task::JoinSet;

use super::{REVISION, Toolbox, response};
use crate::task::limits::LINE_BYTES;
use crate::task::{Error, Result};

/// Agents give a call up after a minute without news of it.
const PROGRESS_INTERVAL: Duration = Duration::from_secs(10);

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
        if self.0.is_empty() {
            return Ok(endpoint);
        }
        let unavailable = |cause| Error::internal("offer the agent its MCP servers", cause);
        let listener = TcpListener::bind("127.0.0.1:0").await.map_err(unavailable)?;
        let address = listener.local_addr().map_err(unavailable)?;
        endpoint.addresses = self.0.keys().map(|name| (name.clone(), format!("http://{address}/{name}"))).collect();
        endpoint.authorization = format!("Bearer {}", uuid::Uuid::new_v4().simple());

        let (toolbox, expected) = (self.clone(), endpoint.authorization.clone());
        let handle = async move |Path(server): Path<String>, headers: HeaderMap, Json(request): Json<Value>| {
            let given = headers.get(header::AUTHORIZATION).map_or(&[][..], |value| value.as_bytes());
            if !bool::from(given.ct_eq(expected.as_bytes())) {
                return Err(StatusCode::UNAUTHORIZED);
            }
            // A notification has no reply.
            let id = request.get("id").ok_or(StatusCode::ACCEPTED)?.clone();
            let (is_call, token) =
                (request["method"] == "tools/call", request["params"]["_meta"]["progressToken"].clone());
            let reply = async move { response(&id, toolbox.answer(&server, &request).await) };
            if !is_call {
                return Ok(Json(reply.await).into_response());
            }
            let events = with_progress(token, reply).map(|message| Event::default().json_data(message));
            Ok(Sse::new(events).keep_alive(KeepAlive::default()).into_response())
        };
        let routes =
            axum::Router::new().route("/{server}", routing::post(handle)).layer(DefaultBodyLimit::max(LINE_BYTES));
        endpoint.listening.spawn(axum::serve(listener, routes).into_future());
        Ok(endpoint)
    }

    async fn answer(&self, server: &str, request: &Value) -> Option<Value> {
        let params = &request["params"];
        match request["method"].as_str()? {
            "initialize" => {
                let info = json!({"name": server, "version": env!("CARGO_PKG_VERSION")});
                Some(json!({"protocolVersion": REVISION, "capabilities": {"tools": {}}, "serverInfo": info}))
            }
            "ping" => Some(json!({})),
            "tools/list" => Some(json!({"tools": self.0.get(server)?.tools()})),
            "tools/call" => self.call(server, &params["name"], &params["arguments"]).await,
            _ => None,
        }
    }
}

/// The reply, and until then signs of life for a client that gave a token for them.
fn with_progress(token: Value, reply: impl Future<Output = Value>) -> impl Stream<Item = Value> {
    let (reply, is_wanted) = (reply.shared(), !token.is_null());
    let ticks =
        stream::unfold(tokio::time::interval(PROGRESS_INTERVAL), async |mut clock| Some((clock.tick().await, clock)));
    let progress = ticks.filter(move |_| std::future::ready(is_wanted)).enumerate().map(move |(count, _)| {
        json!({"jsonrpc": "2.0", "method": "notifications/progress", "params": {"progressToken": token, "progress": count}})
    });
    progress.take_until(reply.clone()).chain(reply.into_stream())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn a_call_reports_progress_until_its_reply() {
        let (finish, finished) = tokio::sync::oneshot::channel();
        let mut messages = std::pin::pin!(with_progress(json!(7), async { finished.await.unwrap() }));
        assert_eq!(messages.next().await.unwrap()["params"], json!({"progressToken": 7, "progress": 0}));
        finish.send(json!("the reply")).unwrap();
        assert_eq!(messages.collect::<Vec<_>>().await, ["the reply"]);
    }
}
