//! The MCP servers that an agent is given. errand is their client and relays the calls, so the agent
//! sees none of their secrets, and no tool that was not named.

mod client;
mod endpoint;

use std::collections::BTreeMap;
use std::sync::{Arc, OnceLock};

use rmcp::model::{JsonObject, ProtocolVersion};
use serde_json::{Value, json};

pub use client::RelayedServer;
pub use endpoint::ToolboxEndpoint;

use crate::task::{Code, Error, Result};

/// Spoken on both sides, so that a result needs no translation.
const REVISION: ProtocolVersion = ProtocolVersion::V_2025_06_18;

#[derive(Clone, Default)]
pub struct Toolbox {
    servers: Arc<BTreeMap<String, RelayedServer>>,
    /// Each server's tools as JSON, for an agent that takes them without MCP.
    described: Arc<OnceLock<BTreeMap<String, Vec<Value>>>>,
}

impl Toolbox {
    pub fn new(servers: BTreeMap<String, RelayedServer>) -> Self {
        Self { servers: Arc::new(servers), described: Arc::default() }
    }

    pub(super) async fn open(&self) -> Result<()> {
        let mut described = BTreeMap::new();
        for (name, server) in self.servers.iter() {
            server.open().await.map_err(|cause| failed(name, &cause))?;
            described.insert(name.clone(), server.tools().iter().map(|tool| json!(tool)).collect());
        }
        self.described.get_or_init(|| described);
        Ok(())
    }

    /// Each server's name and tools, as MCP describes them.
    pub(super) fn tools(&self) -> impl Iterator<Item = (&String, &[Value])> {
        self.described.get().into_iter().flatten().map(|(name, tools)| (name, tools.as_slice()))
    }

    /// Each tool's name, after its server's.
    pub(super) fn tool_names(&self) -> impl Iterator<Item = (&String, &str)> {
        self.servers.iter().flat_map(|(name, server)| server.tools().iter().map(move |tool| (name, &*tool.name)))
    }

    /// An MCP tool result, also for a failure. `None` if the agent was given no such tool.
    pub(super) async fn call(&self, server: &str, tool: &Value, arguments: &Value) -> Option<Value> {
        let arguments = match arguments {
            Value::Object(arguments) => arguments.clone(),
            Value::Null => JsonObject::new(),
            _ => return Some(json!(client::failed_call("the arguments must be an object".into()))),
        };
        let result = self.servers.get(server)?.call(tool.as_str()?, arguments).await?;
        Some(json!(result))
    }
}

pub fn failed(server: &str, cause: &dyn std::fmt::Display) -> Error {
    Error::new(Code::ToolServerFailed, format!("the MCP server {server} cannot be used: {cause}"))
        .hint("Check its entry under `mcp_servers`. `errand logs` shows what it wrote to stderr.")
}
