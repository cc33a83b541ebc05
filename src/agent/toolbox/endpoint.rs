//! Offers the toolbox to one agent as MCP over HTTP, on loopback and behind a token.

use axum::extract::Path;
use axum::http::{HeaderMap, StatusCode, header};
use axum::{Json, routing};
use serde_json::{Value, json};
use subtle::ConstantTimeEq;
use tokio::net::TcpListener;
use tokio::task::JoinSet;

use super::{REVISION, Toolbox, response};
use crate::task::{Error, Result};

/// It serves until it is dropped.
#[derive(Default)]
pub struct Endpoint {
    /// Each server's name and URL.
    pub addresses: Vec<(String, String)>,
    pub authorization: String,
    listening: JoinSet<std::io::Result<()>>,
}

impl Toolbox {
    pub(in crate::agent) async fn serve(&self) -> Result<Endpoint> {
        let mut endpoint = Endpoint::default();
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
            let id = request.get("id").ok_or(StatusCode::ACCEPTED)?;
            Ok(Json(response(id, toolbox.answer(&server, &request).await)))
        };
        let routes = axum::Router::new().route("/{server}", routing::post(handle));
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
