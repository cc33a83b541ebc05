//! The MCP servers that an agent is given. errand is their client and relays the calls, so the agent
//! sees none of their secrets, and no tool that was not named. errand's own shell tool is one more server.

mod client;
mod endpoint;
mod output;
mod shell;
pub mod stdio_bridge;

use std::collections::BTreeMap;
use std::sync::Arc;

use rmcp::model::{CallToolResult, JsonObject, ProtocolVersion, Tool};
use serde_json::Value;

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
        Self { servers: Arc::new(servers) }
    }

    pub(super) async fn open(&self) -> Result<()> {
        for (name, server) in self.servers.iter() {
            if let OfferedServer::Relayed(server) = server {
                server.open().await.map_err(|cause| failed(name, &cause))?;
            }
        }
        Ok(())
    }

    /// Each server's name and tools.
    pub(super) fn tools(&self) -> impl Iterator<Item = (&String, &[Tool])> {
        self.servers.iter().map(|(name, server)| (name, server.tools()))
    }

    pub(super) fn has_shell(&self) -> bool {
        self.servers.contains_key(SHELL_SERVER)
    }

    /// Each relayed tool's name, after its server's.
    pub(super) fn relayed_tool_names(&self) -> impl Iterator<Item = (&String, &str)> {
        let relayed = self.servers.iter().filter(|(_, server)| matches!(server, OfferedServer::Relayed(_)));
        relayed.flat_map(|(name, server)| server.tools().iter().map(move |tool| (name, &*tool.name)))
    }

    /// A result, also for a failure. `None` if the agent was given no such tool.
    pub(super) async fn call(&self, server: &str, tool: &str, arguments: Value) -> Option<CallToolResult> {
        let arguments = match arguments {
            Value::Object(arguments) => arguments,
            Value::Null => JsonObject::new(),
            _ => return Some(client::failed_call("the arguments must be an object".into())),
        };
        self.servers.get(server)?.call(tool, arguments).await
    }
}

pub fn failed(server: &str, cause: &dyn std::fmt::Display) -> Error {
    Error::new(Code::ToolServerFailed, format!("the MCP server {server} cannot be used: {cause}"))
        .hint("Check its entry under `mcp_servers`. `errand logs` shows what it wrote to stderr.")
}
