//! The connection, and how parameters and errors cross it.

use std::io;

use agent_client_protocol::v1::ConnectionTo;
use agent_client_protocol::{self as acp, Agent, Client, ErrorCode, UntypedMessage};
use futures::{SinkExt, TryStreamExt};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use tokio_util::codec::{FramedRead, FramedWrite, LinesCodec};

use crate::task::limits::LINE_BYTES;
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

/// The crate's own transports put no limit on a line.
pub fn stdio() -> impl acp::ConnectTo<Agent> {
    let incoming = FramedRead::new(tokio::io::stdin(), LinesCodec::new_with_max_length(LINE_BYTES));
    let incoming = incoming.map_err(io::Error::other).try_filter(|line| std::future::ready(!line.trim().is_empty()));
    let outgoing = FramedWrite::new(tokio::io::stdout(), LinesCodec::new());
    acp::Lines::new(SinkExt::<String>::sink_map_err(outgoing, io::Error::other), incoming)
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
