//! The MCP servers that an agent is given. errand is their client and relays the calls, so the agent
//! sees none of their secrets, and no tool that was not named. errand's own shell tool is one more server.

mod client;
mod endpoint;
mod output;
mod shell;
pub mod stdio_bridge;

use std::collections::BTreeMap;
use std::sync::{Arc, OnceLock};

use rmcp::model::{CallToolResult, JsonObject, ProtocolVersion, Tool};
use serde_json::{Value, json};

pub use client::RelayedServer;
pub use endpoint::ToolboxEndpoint;
pub use shell::ShellTool;

use crate::policy::tools::{SHELL_SERVER, SHELL_TOOL};
use crate::task::{Code, Error, Result};

/// Spoken on both sides, so that a result needs no translation.
const REVISION: ProtocolVersion = ProtocolVersion::V_2025_06_18;

#[derive(Clone, Default)]
pub struct Toolbox {
    servers: Arc<BTreeMap<String, OfferedServer>>,
    /// Each server's tools as JSON, for an agent that takes them without MCP.
    described: Arc<OnceLock<BTreeMap<String, Vec<Value>>>>,
}

enum OfferedServer {
    Relayed(Box<RelayedServer>),
    Shell(Box<ShellTool>),
}

impl OfferedServer {
    fn tools(&self) -> &[Tool] {
        match self {
            Self::Relayed(server) => server.tools(),
            Self::Shell(shell) => std::slice::from_ref(&shell.definition),
        }
    }

    /// A result, also for a failure. `None` if the agent was given no such tool.
    async fn call(&self, tool: &str, arguments: JsonObject) -> Option<CallToolResult> {
        match self {
            Self::Relayed(server) => server.call(tool, arguments).await,
            Self::Shell(shell) if tool == SHELL_TOOL => Some(shell.call(arguments).await),
            Self::Shell(_) => None,
        }
    }
}

impl Toolbox {
    pub fn new(relayed: BTreeMap<String, RelayedServer>, shell: Option<ShellTool>) -> Self {
        let mut servers = BTreeMap::new();
        servers.extend(relayed.into_iter().map(|(name, server)| (name, OfferedServer::Relayed(server.into()))));
        servers.extend(shell.map(|shell| (SHELL_SERVER.to_owned(), OfferedServer::Shell(shell.into()))));
        Self { servers: Arc::new(servers), described: Arc::default() }
    }

    pub(super) async fn open(&self) -> Result<()> {
        let mut described = BTreeMap::new();
        for (name, server) in self.servers.iter() {
            if let OfferedServer::Relayed(server) = server {
                server.open().await.map_err(|cause| failed(name, &cause))?;
            }
            described.insert(name.clone(), server.tools().iter().map(|tool| json!(tool)).collect());
        }
        self.described.get_or_init(|| described);
        Ok(())
    }

    /// Each server's name and tools, as MCP describes them.
    pub(super) fn tools(&self) -> impl Iterator<Item = (&String, &[Value])> {
        self.described.get().into_iter().flatten().map(|(name, tools)| (name, tools.as_slice()))
    }

    pub(super) fn has_shell(&self) -> bool {
        self.servers.contains_key(SHELL_SERVER)
    }

    /// Each relayed tool's name, after its server's.
    pub(super) fn relayed_tool_names(&self) -> impl Iterator<Item = (&String, &str)> {
        let relayed = self.servers.iter().filter(|(_, server)| matches!(server, OfferedServer::Relayed(_)));
        relayed.flat_map(|(name, server)| server.tools().iter().map(move |tool| (name, &*tool.name)))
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
