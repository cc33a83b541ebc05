//! Protocol v1's envelope: one HTTP request for each call, to one instance of the adapter.

use std::time::Duration;

use http_body_util::{BodyExt, Limited};
use hyper::header::{AUTHORIZATION, CONTENT_TYPE, HOST};
use hyper_util::rt::TokioIo;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use tokio::task::JoinSet;
use tokio::time::{sleep, timeout};

use super::bridge::Bridge;
use super::messages::DshEnvelope;
use crate::agent::dsh::messages::{DshErrorReport, decode};
use crate::agent::dsh::without_nulls;
use crate::agent::failure;
use crate::task::limits::LINE_BYTES;
use crate::task::{Code, Error, Result};

const CALL_LIMIT: Duration = Duration::from_secs(45);
const RESENDS: usize = 3;
const RESEND_PAUSE: Duration = Duration::from_millis(100);

pub struct DshClient {
    pub bridge: Bridge,
    /// The `instanceId` of the load of the adapter that this client met first.
    instance: Option<String>,
}

/// Why a call gave no result.
pub enum DshCallFault {
    /// The adapter never got it, or refused it.
    Refused(Error),
    /// The adapter may have carried it out.
    Unknown(Error),
}

impl From<DshCallFault> for Error {
    fn from((DshCallFault::Refused(error) | DshCallFault::Unknown(error)): DshCallFault) -> Self {
        error
    }
}

/// A reply that is still arriving. Dropping it closes its connection.
pub struct OpenDshReply {
    _body: Limited<hyper::body::Incoming>,
    _connection: JoinSet<hyper::Result<()>>,
}

impl DshClient {
    pub fn new(bridge: Bridge) -> Self {
        Self { instance: bridge.instance_id(), bridge }
    }

    /// For an operation that is harmless to repeat.
    pub async fn call<T: DeserializeOwned>(&self, operation: &str, params: Value) -> Result<T, DshCallFault> {
        decode_result(operation, self.send_until_answered(operation, params).await?)
    }

    pub async fn call_once<T: DeserializeOwned>(&self, operation: &str, params: Value) -> Result<T, DshCallFault> {
        decode_result(operation, self.send(operation, params).await?)
    }

    /// For an operation whose reply is one line, and then stays open.
    pub async fn hold<T: DeserializeOwned>(&self, operation: &str) -> Result<(T, OpenDshReply), DshCallFault> {
        let (result, open) = self.exchange(operation, json!({}), true).await?;
        Ok((decode_result(operation, result)?, open))
    }

    /// A new instance would not know a `requestId`, and would run its task again, so nothing is resent to one.
    async fn send_until_answered(&self, operation: &str, params: Value) -> Result<Value, DshCallFault> {
        let mut lost = match self.send(operation, params.clone()).await {
            Err(DshCallFault::Unknown(lost)) => lost,
            outcome => return outcome,
        };
        for _ in 0..RESENDS {
            sleep(RESEND_PAUSE).await;
            if self.instance.is_none() || self.bridge.instance_id() != self.instance {
                let message = format!("DSH was closed or restarted during `{operation}`, so its outcome is unknown");
                return Err(DshCallFault::Unknown(crashed(message)));
            }
            match self.send(operation, params.clone()).await {
                Err(DshCallFault::Refused(error)) if error.code == Code::NotRunning => {}
                Err(DshCallFault::Refused(error)) => return Err(DshCallFault::Unknown(error)),
                Err(DshCallFault::Unknown(error)) => lost = error,
                outcome => return outcome,
            }
        }
        Err(DshCallFault::Unknown(lost))
    }

    async fn send(&self, operation: &str, params: Value) -> Result<Value, DshCallFault> {
        let (result, _open) = self.exchange(operation, params, false).await?;
        Ok(result)
    }

    async fn exchange(
        &self,
        operation: &str,
        params: Value,
        is_held: bool,
    ) -> Result<(Value, OpenDshReply), DshCallFault> {
        let stream = self.bridge.connect().await.map_err(DshCallFault::Refused)?;
        let exchange = async {
            let request = hyper::Request::post("/v1/call")
                .header(HOST, "localhost")
                .header(AUTHORIZATION, format!("Bearer {}", self.bridge.token))
                .header(CONTENT_TYPE, "application/json")
                .body(json!({"version": 1, "operation": operation, "params": without_nulls(params)}).to_string())?;
            let (mut sender, connection) = hyper::client::conn::http1::handshake(TokioIo::new(stream)).await?;
            let _connection = JoinSet::from_iter([connection]);
            let mut body = Limited::new(sender.send_request(request).await?.into_body(), LINE_BYTES);
            let mut bytes = Vec::new();
            while !(is_held && bytes.ends_with(b"\n"))
                && let Some(frame) = body.frame().await
            {
                bytes.extend_from_slice(&frame?.into_data().unwrap_or_default());
            }
            let reply: Value = serde_json::from_slice(&bytes)?;
            Ok::<_, Box<dyn std::error::Error + Send + Sync>>((reply, OpenDshReply { _body: body, _connection }))
        };
        let exchanged = timeout(CALL_LIMIT, exchange).await.unwrap_or_else(|late| Err(late.into()));
        let lost = |cause| DshCallFault::Unknown(crashed(format!("DSH gave no answer to `{operation}`: {cause}")));
        let (reply, open) = exchanged.map_err(lost)?;
        match serde_json::from_value(reply) {
            Ok(DshEnvelope { ok: true, result, .. }) => Ok((result, open)),
            Ok(DshEnvelope { error: Some(error), .. }) => Err(DshCallFault::Refused(self.refusal(&error))),
            _ => Err(lost("its reply is not protocol v1".into())),
        }
    }

    fn refusal(&self, error: &DshErrorReport) -> Error {
        let config = self.bridge.config_file.display();
        let (code, hint) = match error.code.as_str() {
            "UNAUTHORIZED" => (
                Code::NotLoggedIn,
                format!("The running DSH has another token than the auth.token beside {config}. Restart DSH."),
            ),
            "PERMISSION_DENIED" => (Code::AccessNotAllowed, format!("Allow it in {config}, and restart DSH.")),
            "CAPACITY" => (
                Code::QueueFull,
                format!("Wait for other tasks, or raise `maxSessions` and `maxTasks` in {config} and restart DSH."),
            ),
            "PAYLOAD_TOO_LARGE" => (Code::InputTooLarge, "Shorten the prompt.".into()),
            "UNSAFE_PATH" => (Code::DirectoryNotAllowed, "Choose a project's own directory.".into()),
            "WORKSPACE_FAILED" => (Code::GitFailed, "Check that `ref` names a commit of the repository.".into()),
            "SHUTTING_DOWN" => (Code::NotRunning, "Open DSH again.".into()),
            "THREAD_BUSY" => (Code::ThreadBusy, "Close it by restarting DSH, or fork the conversation.".into()),
            "THREAD_LOST" => (Code::ResumeFailed, failure::NOT_RESUMED_HINT.into()),
            "THREAD_FIXED" => (Code::Unsupported, "Fork the conversation: a fork can have another directory.".into()),
            "NOT_FOUND" => (Code::NotFound, RETRY_HINT.into()),
            _ => (Code::AgentError, "DSH's own log may say more.".into()),
        };
        Error::new(code, format!("DSH answered {}: {}", error.code, error.message)).hint(hint)
    }
}

/// The adapter has carried out a call whose result cannot be read, with an unknown outcome.
fn decode_result<T: DeserializeOwned>(operation: &str, result: Value) -> Result<T, DshCallFault> {
    decode(&format!("reply to `{operation}`"), result).map_err(DshCallFault::Unknown)
}

const RETRY_HINT: &str = "Check that DSH is running; `errand retry` then starts the task afresh.";

pub fn crashed(message: String) -> Error {
    Error::new(Code::AgentCrashed, message).hint(RETRY_HINT)
}
