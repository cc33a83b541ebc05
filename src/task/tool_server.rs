//! An MCP server whose tools errand relays to an agent.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

/// An MCP server on stdio, whose tools an agent is given.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct ToolServer {
    pub command: Vec<String>,
    pub env: BTreeMap<String, String>,
    pub pass_env: Vec<String>,
    /// Only these. Unset is all of them.
    pub tools: Option<Vec<String>>,
}
