//! The MCP servers that an agent is given. errand is their client and relays the calls, so the agent
//! sees none of their secrets, and no tool that was not named.

mod endpoint;

use std::collections::BTreeMap;
use std::sync::{Arc, OnceLock};

use serde_json::{Value, json};
use tokio::sync::Mutex;

pub use endpoint::ToolboxEndpoint;

use super::{Wire, items, text};
use crate::task::{Code, Error, Result};

const REVISION: &str = "2025-06-18";
const METHOD_NOT_FOUND: i64 = -32601;
const MOST_PAGES: usize = 50;

#[derive(Clone, Default)]
pub struct Toolbox(Arc<BTreeMap<String, Server>>);

pub struct Server {
    /// With the last request's id. One call runs at a time.
    line: Mutex<(Wire, u64)>,
    /// `None` is all of them.
    wanted: Option<Vec<String>>,
    tools: OnceLock<Vec<Value>>,
}

impl Toolbox {
    pub fn new(servers: BTreeMap<String, Server>) -> Self {
        Self(Arc::new(servers))
    }

    pub(super) async fn open(&self) -> Result<()> {
        for (name, server) in &*self.0 {
            let tools = server.list().await.map_err(|cause| failed(name, &cause))?;
            server.tools.get_or_init(|| tools);
        }
        Ok(())
    }

    /// Each server's name and tools, as MCP describes them.
    pub(super) fn tools(&self) -> impl Iterator<Item = (&String, &[Value])> {
        self.0.iter().map(|(name, server)| (name, server.tools()))
    }

    /// Each tool's name, after its server's.
    pub(super) fn tool_names(&self) -> impl Iterator<Item = (&String, &str)> {
        self.tools()
            .flat_map(|(server, tools)| tools.iter().filter_map(move |tool| Some((server, tool["name"].as_str()?))))
    }

    /// An MCP tool result, also for a failure. `None` if the agent was given no such tool.
    pub(super) async fn call(&self, server: &str, tool: &Value, arguments: &Value) -> Option<Value> {
        let server = self.0.get(server).filter(|server| server.tools().iter().any(|known| known["name"] == *tool))?;
        let arguments = if arguments.is_null() { &json!({}) } else { arguments };
        let result = server.request("tools/call", json!({"name": tool, "arguments": arguments})).await;
        Some(result.unwrap_or_else(|cause| json!({"isError": true, "content": [{"type": "text", "text": cause}]})))
    }
}

impl Server {
    pub fn new(wire: Wire, wanted: Option<Vec<String>>) -> Self {
        Self { line: Mutex::new((wire, 0)), wanted, tools: OnceLock::new() }
    }

    fn tools(&self) -> &[Value] {
        self.tools.get().map_or(&[], Vec::as_slice)
    }

    async fn list(&self) -> Result<Vec<Value>, String> {
        let client = json!({"name": "errand", "version": env!("CARGO_PKG_VERSION")});
        self.request("initialize", json!({"protocolVersion": REVISION, "capabilities": {}, "clientInfo": client}))
            .await?;
        self.line.lock().await.0.send(&json!({"jsonrpc": "2.0", "method": "notifications/initialized"}));
        let (mut tools, mut place) = (Vec::new(), json!({}));
        for _ in 0..MOST_PAGES {
            let page = self.request("tools/list", place).await?;
            tools.extend_from_slice(items(&page["tools"]));
            let Some(cursor) = page["nextCursor"].as_str() else { break };
            place = json!({"cursor": cursor});
        }
        let Some(wanted) = &self.wanted else { return Ok(tools) };
        let find = |name: &String| tools.iter().find(|tool| tool["name"] == *name).cloned();
        wanted.iter().map(|name| find(name).ok_or_else(|| format!("it has no tool `{name}`"))).collect()
    }

    async fn request(&self, method: &str, params: Value) -> Result<Value, String> {
        let (wire, id) = &mut *self.line.lock().await;
        *id += 1;
        wire.send(&json!({"jsonrpc": "2.0", "id": id, "method": method, "params": params}));
        loop {
            let mut message = wire.receive().await.map_err(|_| "the server has exited, or sent too much at once")?;
            match (message["method"].as_str(), &message["id"]) {
                (None, replied) if *replied == *id && message["error"].is_null() => return Ok(message["result"].take()),
                (None, replied) if *replied == *id => return Err(text(&message["error"]["message"])),
                (None, _) | (_, Value::Null) => {}
                (Some(method), asked) => wire.send(&response(asked, (method == "ping").then(|| json!({})))),
            }
        }
    }
}

fn response(id: &Value, result: Option<Value>) -> Value {
    match result {
        Some(result) => json!({"jsonrpc": "2.0", "id": id, "result": result}),
        None => json!({"jsonrpc": "2.0", "id": id, "error": {"code": METHOD_NOT_FOUND, "message": "not available"}}),
    }
}

pub fn failed(server: &str, cause: &dyn std::fmt::Display) -> Error {
    Error::new(Code::ToolServerFailed, format!("the MCP server {server} cannot be used: {cause}"))
        .hint("Check its entry under `mcp_servers`. `errand logs` shows what it wrote to stderr.")
}
