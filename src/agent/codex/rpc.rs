//! The app server's JSON-RPC, with several requests in flight at once.

use std::collections::HashMap;

use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Map, Value, json};

use super::errors;
use super::messages::{
    CodexEnvelope, CodexNotification, CodexNotificationScope, CodexRefusal, CodexRequest, CodexThreadSettings, decode,
    decode_params,
};
use super::usage::EarlierUsage;
use crate::agent::{Link, Update, Wire};
use crate::task::{Error, Result};

pub const METHOD_NOT_FOUND: i64 = -32601;
const INVALID_PARAMS: i64 = -32602;

pub enum CodexIncoming {
    Reply {
        id: u64,
        result: Result<Value>,
    },
    /// Codex numbers its requests by itself, so their ids overlap with errand's.
    Request {
        id: Value,
        request: CodexRequest,
    },
    Notification {
        thread_id: Option<String>,
        notification: CodexNotification,
    },
}

/// A request of errand's whose reply is still to be taken.
#[derive(Clone, Copy)]
pub struct SentCodexRequest {
    pub id: u64,
    method: &'static str,
}

impl SentCodexRequest {
    pub fn decode_reply<T: DeserializeOwned>(self, result: Value) -> Result<T> {
        decode(&format!("reply to `{}`", self.method), result)
    }
}

pub struct CodexRpc {
    wire: Wire,
    link: Link,
    last_id: u64,
    /// Replies that came while another was awaited.
    early: HashMap<u64, Result<Value>>,
    /// What Codex last announced of the thread, until it is taken.
    settings: Option<Result<CodexThreadSettings>>,
    /// Set for a thread that has had turns before.
    pub earlier_usage: Option<EarlierUsage>,
}

impl CodexRpc {
    pub fn new(wire: Wire, link: Link) -> Self {
        Self { wire, link, last_id: 0, early: HashMap::new(), settings: None, earlier_usage: None }
    }

    pub fn request(&mut self, method: &'static str, params: Value) -> SentCodexRequest {
        self.last_id += 1;
        self.wire.send(&json!({"id": self.last_id, "method": method, "params": params}));
        SentCodexRequest { id: self.last_id, method }
    }

    pub fn notify(&self, method: &str) {
        self.wire.send(&json!({"method": method}));
    }

    /// Without a result, says that errand does not know the method.
    pub fn answer(&self, id: &Value, result: Option<Value>) {
        match result {
            Some(result) => self.wire.send(&json!({"id": id, "result": result})),
            None => self.refuse(id, METHOD_NOT_FOUND, "not supported"),
        }
    }

    fn refuse(&self, id: &Value, code: i64, message: &str) {
        self.wire.send(&json!({"id": id, "error": {"code": code, "message": message}}));
    }

    /// Waits for one reply, outside a turn.
    pub async fn reply<T: DeserializeOwned>(&mut self, sent: SentCodexRequest) -> Result<T> {
        loop {
            if let Some(result) = self.early.remove(&sent.id) {
                return sent.decode_reply(result?);
            }
            self.read_ahead().await?;
        }
    }

    /// Waits for the announcement that follows `thread/settings/update`.
    pub async fn updated_settings(&mut self) -> Result<CodexThreadSettings> {
        loop {
            if let Some(settings) = self.settings.take() {
                return settings;
            }
            self.read_ahead().await?;
        }
    }

    async fn read_ahead(&mut self) -> Result<()> {
        match self.next().await? {
            CodexIncoming::Reply { id, result } if id <= self.last_id => {
                self.early.insert(id, result);
            }
            CodexIncoming::Request { id, .. } => self.answer(&id, None),
            CodexIncoming::Notification {
                notification: CodexNotification::SettingsUpdated { thread_settings },
                ..
            } => {
                self.settings = Some(decode("`thread/settings/updated`", thread_settings));
            }
            CodexIncoming::Reply { .. } | CodexIncoming::Notification { .. } => {}
        }
        Ok(())
    }

    /// Safe to cancel.
    pub async fn next(&mut self) -> Result<CodexIncoming> {
        loop {
            let message = self.wire.receive().await?;
            match decode("message", message) {
                Ok(envelope) => {
                    if let Some(incoming) = self.open(envelope) {
                        return Ok(incoming);
                    }
                }
                Err(error) => self.log(&error.message),
            }
        }
    }

    /// `None` for a message that needs nothing more.
    fn open(&mut self, envelope: CodexEnvelope) -> Option<CodexIncoming> {
        let params = envelope.params.unwrap_or_default();
        match (envelope.method, envelope.id) {
            (Some(method), Some(id)) => self.open_request(id, &method, params),
            (Some(method), None) => self.open_notification(&method, params),
            (None, Some(id)) => {
                let result = match envelope.error {
                    Some(error) => Err(refusal(error)),
                    None => Ok(envelope.result),
                };
                Some(CodexIncoming::Reply { id: id.as_u64()?, result })
            }
            (None, None) => None,
        }
    }

    fn open_request(&self, id: Value, method: &str, params: Map<String, Value>) -> Option<CodexIncoming> {
        match decode_params(method, params) {
            Ok(request) => Some(CodexIncoming::Request { id, request }),
            Err(error) => {
                self.log(&error.message);
                // Codex takes an error for a no.
                self.refuse(&id, INVALID_PARAMS, &error.message);
                None
            }
        }
    }

    fn open_notification(&mut self, method: &str, params: Map<String, Value>) -> Option<CodexIncoming> {
        let thread_id = CodexNotificationScope::deserialize(&params).ok().and_then(|scope| scope.thread_id);
        let mut notification = decode_params(method, params).unwrap_or_else(|error| self.stand_in(method, error));
        if let CodexNotification::Warning { message: warning } | CodexNotification::ConfigWarning { summary: warning } =
            &notification
        {
            self.log(warning);
            return None;
        }
        if let Some(earlier) = &mut self.earlier_usage {
            notification = earlier.leave_out(notification, self.link.is_stopping());
        }
        Some(CodexIncoming::Notification { thread_id, notification })
    }

    /// Logs a notification that cannot be read, and returns what its method alone tells.
    fn stand_in(&self, method: &str, error: Error) -> CodexNotification {
        self.log(&error.message);
        match method {
            "turn/completed" => CodexNotification::UnreadableTurnEnd(error),
            // A response of unknown cost still counts towards the cap.
            "rawResponse/completed" => CodexNotification::ResponseCompleted { usage: None },
            _ => CodexNotification::Other,
        }
    }

    fn log(&self, line: &str) {
        self.link.report(Update::Log(format!("{line}\n")));
    }
}

fn refusal(error: Value) -> Error {
    match decode::<CodexRefusal>("refusal of a request", error) {
        Ok(refusal) => errors::from_reply(&refusal),
        Err(unreadable) => unreadable,
    }
}
