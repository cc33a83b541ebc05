//! The app server's JSON-RPC, with several requests in flight at once.

use std::collections::HashMap;

use serde_json::{Value, json};

use super::errors;
use super::history::EarlierUsage;
use crate::agent::{Link, Update, Wire, take_text};
use crate::task::Result;

const METHOD_NOT_FOUND: i64 = -32601;

pub enum Incoming {
    Reply(u64, Result<Value>),
    /// Codex numbers its requests by itself, so their ids overlap with errand's.
    Request {
        id: Value,
        method: String,
        params: Value,
    },
    Notification {
        method: String,
        params: Value,
    },
}

pub struct Rpc {
    wire: Wire,
    link: Link,
    last_id: u64,
    /// Replies that came while another was awaited.
    early: HashMap<u64, Result<Value>>,
    /// Set for a thread that has had turns before.
    pub earlier_usage: Option<EarlierUsage>,
}

impl Rpc {
    pub fn new(wire: Wire, link: Link) -> Self {
        Self { wire, link, last_id: 0, early: HashMap::new(), earlier_usage: None }
    }

    /// Returns the id that the reply will carry.
    pub fn request(&mut self, method: &str, params: Value) -> u64 {
        self.last_id += 1;
        self.wire.send(&json!({"id": self.last_id, "method": method, "params": params}));
        self.last_id
    }

    pub fn notify(&self, method: &str) {
        self.wire.send(&json!({"method": method}));
    }

    /// Without a result, says that errand does not know the method.
    pub fn answer(&self, id: &Value, result: Option<Value>) {
        self.wire.send(&match result {
            Some(result) => json!({"id": id, "result": result}),
            None => json!({"id": id, "error": {"code": METHOD_NOT_FOUND, "message": "not supported"}}),
        });
    }

    /// Waits for one reply, outside a turn.
    pub async fn reply(&mut self, id: u64) -> Result<Value> {
        loop {
            if let Some(reply) = self.early.remove(&id) {
                return reply;
            }
            match self.next().await? {
                Incoming::Reply(id, reply) if id <= self.last_id => drop(self.early.insert(id, reply)),
                Incoming::Request { id, .. } => self.answer(&id, None),
                Incoming::Reply(..) | Incoming::Notification { .. } => {}
            }
        }
    }

    /// Safe to cancel.
    pub async fn next(&mut self) -> Result<Incoming> {
        loop {
            let mut message = self.wire.receive().await?;
            let (id, mut params) = (message["id"].take(), message["params"].take());
            match (take_text(&mut message, "/method"), id.as_u64()) {
                (Some(method), _) if !id.is_null() => return Ok(Incoming::Request { id, method, params }),
                (Some(method), _) if matches!(method.as_str(), "warning" | "configWarning") => {
                    let warning = take_text(&mut params, "/message").or_else(|| take_text(&mut params, "/summary"));
                    self.link.report(Update::Log(warning.unwrap_or_default() + "\n"));
                }
                (Some(method), _) => {
                    if let Some(earlier) = &mut self.earlier_usage {
                        earlier.deduct(&method, &mut params, self.link.is_stopping());
                    }
                    return Ok(Incoming::Notification { method, params });
                }
                (None, Some(id)) if message["error"].is_object() => {
                    return Ok(Incoming::Reply(id, Err(errors::from_reply(&message["error"]))));
                }
                (None, Some(id)) => return Ok(Incoming::Reply(id, Ok(message["result"].take()))),
                (None, None) => {}
            }
        }
    }
}
