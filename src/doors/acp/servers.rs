//! The MCP servers that a client supplies.

use serde::Deserialize;

use crate::task::ToolServer;

#[derive(Deserialize)]
pub struct Supplied {
    pub name: String,
    /// Only a server on stdio has one.
    command: Option<String>,
    #[serde(default)]
    args: Vec<String>,
    #[serde(default)]
    env: Vec<Variable>,
}

#[derive(Deserialize)]
struct Variable {
    name: String,
    value: String,
}

impl Supplied {
    pub fn on_stdio(&self) -> Option<ToolServer> {
        Some(ToolServer {
            command: [self.command.clone()?].into_iter().chain(self.args.clone()).collect(),
            env: self.env.iter().map(|Variable { name, value }| (name.clone(), value.clone())).collect(),
            ..ToolServer::default()
        })
    }
}
