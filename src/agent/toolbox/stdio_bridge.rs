//! Runs in the agent's room as an MCP server on stdio, and passes each message on to the toolbox's endpoint.

use std::io;

use futures::{AsyncBufReadExt as _, TryStreamExt};
use http_body_util::{BodyExt, Full};
use hyper::body::Bytes;
use hyper::{Request, header};
use hyper_util::rt::TokioIo;
use rmcp::model::{ErrorData, RequestId, ServerJsonRpcMessage};
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::json;
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio::net::TcpStream;
use tokio::sync::mpsc::{UnboundedSender, unbounded_channel};
use url::Url;

/// The hidden subcommand. Its argument is the server's URL.
pub const SUBCOMMAND: &str = "__toolbox";
/// Holds the endpoint's token, which every local user could read in an argument.
pub const AUTHORIZATION_VARIABLE: &str = "ERRAND_TOOLBOX_AUTHORIZATION";

#[derive(Deserialize)]
struct BridgedRequest {
    id: RequestId,
    #[serde(rename = "method")]
    _method: IgnoredAny,
}

/// Returns at the end of stdin. The exit then hangs up on every call that is still open.
pub async fn serve(url: Url) -> io::Result<()> {
    let authorization = std::env::var(AUTHORIZATION_VARIABLE).map_err(io::Error::other)?;
    let (replies, mut outgoing) = unbounded_channel();
    let mut incoming = BufReader::new(tokio::io::stdin()).lines();
    let mut stdout = tokio::io::stdout();
    loop {
        tokio::select! {
            biased;
            Some(reply) = outgoing.recv() => {
                stdout.write_all(format!("{reply}\n").as_bytes()).await?;
                stdout.flush().await?;
            }
            line = incoming.next_line() => {
                let Some(message) = line? else { return Ok(()) };
                tokio::spawn(pass_on(message, url.clone(), authorization.clone(), replies.clone()));
            }
        }
    }
}

async fn pass_on(message: String, url: Url, authorization: String, replies: UnboundedSender<String>) {
    let request = serde_json::from_str::<BridgedRequest>(&message);
    let outcome = post(message, &url, &authorization, &replies).await;
    if let Err(cause) = outcome
        && let Ok(request) = request
    {
        let error = ErrorData::internal_error(format!("errand did not take the request: {cause}"), None);
        let _ = replies.send(json!(ServerJsonRpcMessage::error(error, Some(request.id))).to_string());
    }
}

async fn post(message: String, url: &Url, authorization: &str, replies: &UnboundedSender<String>) -> io::Result<()> {
    let request = Request::post(url.path())
        .header(header::HOST, url.authority())
        .header(header::AUTHORIZATION, authorization)
        .header(header::CONTENT_TYPE, "application/json")
        .header(header::ACCEPT, "application/json, text/event-stream")
        .body(Full::new(Bytes::from(message)))
        .map_err(io::Error::other)?;
    let stream = TokioIo::new(TcpStream::connect(url.authority()).await?);
    let (mut sender, connection) = hyper::client::conn::http1::handshake(stream).await.map_err(io::Error::other)?;
    tokio::spawn(connection);
    let response = sender.send_request(request).await.map_err(io::Error::other)?;
    let is_json = response.headers().get(header::CONTENT_TYPE).is_some_and(|kind| kind == "application/json");
    if !is_json && !response.status().is_success() {
        return Err(io::Error::other(response.status().to_string()));
    }
    // The endpoint writes each message on one line, alone or as an event.
    let mut lines = response.into_body().into_data_stream().map_err(io::Error::other).into_async_read().lines();
    while let Some(line) = lines.try_next().await? {
        let message = line.strip_prefix("data:").unwrap_or(&line).trim();
        if message.starts_with('{') {
            let _ = replies.send(message.to_owned());
        }
    }
    Ok(())
}
