//! The connection, and how parameters and errors cross it.

use std::io;

use agent_client_protocol::v1::ConnectionTo;
use agent_client_protocol::{self as acp, Agent, Client, ErrorCode, UntypedMessage};
use futures::StreamExt;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use crate::doors::json_rpc::{self, Outbox};
use crate::task::{Code, Error, Result, Task};

pub struct Peer(pub ConnectionTo<Client>);

impl Peer {
    /// A client that has gone misses nothing that the store does not hold.
    pub fn update(&self, session: &str, task: Option<&Task>, update: Value) {
        let mut params = json!({"sessionId": session, "update": update});
        if let Some(task) = task {
            params["_meta"] = meta(json!({"taskId": task.id}));
        }
        let _ = self.0.send_notification(UntypedMessage { method: "session/update".into(), params });
    }
}

/// Stdin, and the outbox that leads to stdout.
pub fn stdio(outbox: Outbox) -> impl acp::ConnectTo<Agent> {
    let incoming = json_rpc::messages(tokio::io::stdin(), outbox.clone()).map(|message| Ok(message.to_string()));
    // It waits for no write, or lines would pile up in the crate's queue, where nothing counts them.
    let outgoing = futures::sink::unfold(outbox, |outbox, line: String| async move {
        drop(outbox.send(line));
        if outbox.is_broken() { Err(io::Error::from(io::ErrorKind::BrokenPipe)) } else { Ok(outbox) }
    });
    acp::Lines::new(Box::pin(outgoing), incoming.boxed())
}

pub fn parse<T: DeserializeOwned>(params: Value) -> Result<T> {
    serde_path_to_error::deserialize(params).map_err(|cause| {
        Error::invalid(format!("the parameters are not valid: {cause}"), "docs/acp.md describes each method.")
    })
}

pub fn meta(ours: Value) -> Value {
    json!({"errand": ours})
}

/// What a request holds for errand, under `_meta.errand`.
#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ErrandMeta {
    pub task_id: Option<String>,
    pub description: Option<String>,
    pub depth: Option<u32>,
}

impl ErrandMeta {
    pub fn of(params: &Value) -> Result<Self> {
        let ours: Option<Self> = parse(params.pointer("/_meta/errand").cloned().unwrap_or_default())?;
        Ok(ours.unwrap_or_default())
    }
}

pub fn failure(error: Error, task: Option<&Task>) -> acp::Error {
    let code = match error.code {
        Code::NotLoggedIn => ErrorCode::AUTH_REQUIRED,
        Code::NotFound => ErrorCode::RESOURCE_NOT_FOUND,
        Code::InvalidRequest | Code::InputTooLarge | Code::UnknownModel => ErrorCode::INVALID_PARAMS,
        _ => ErrorCode::INTERNAL_ERROR,
    };
    let mut data = json!(error);
    if let Some(task) = task {
        data["task_id"] = json!(task.id);
    }
    // Most clients show only the message.
    let message = format!("{}. {}", error.message.trim_end_matches('.'), error.hint);
    acp::Error::new(code, message.trim_end()).data(data)
}
