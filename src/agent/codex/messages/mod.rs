//! The app server's messages, with only the fields that errand uses. Unknown kinds and fields are passed over.

mod items;
mod notifications;
mod params;
mod replies;
mod requests;

pub use items::*;
pub use notifications::*;
pub use params::*;
pub use replies::*;
pub use requests::*;

use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Map, Value};

use crate::agent::failure;
use crate::task::{Error, Result};

/// A line of JSON-RPC. A request has an id and a method, a notification only a method, and a reply only an id.
#[derive(Deserialize)]
pub struct CodexEnvelope {
    pub id: Option<Value>,
    pub method: Option<String>,
    pub params: Option<Map<String, Value>>,
    #[serde(default)]
    pub result: Value,
    /// A [`CodexRefusal`]. It is read later, so that an unreadable one still ends the wait for its reply.
    pub error: Option<Value>,
}

/// Why Codex refused a request.
#[derive(Deserialize)]
pub struct CodexRefusal {
    pub message: String,
}

/// Moves the texts out of `message`, so that a large one is not copied. `subject` names it in the error.
pub fn decode<T: DeserializeOwned>(subject: &str, message: Value) -> Result<T> {
    serde_json::from_value(message).map_err(|cause| unreadable(subject, &cause.to_string()))
}

/// Decodes a request or a notification. The method joins the params as their tag, since `#[serde(other)]`
/// takes no content from beside a tag.
pub fn decode_params<T: DeserializeOwned>(method: &str, mut params: Map<String, Value>) -> Result<T> {
    params.insert("method".into(), method.into());
    decode(&format!("`{method}`"), params.into())
}

pub fn unreadable(subject: &str, cause: &str) -> Error {
    failure::unreadable("Codex", subject, cause)
}
