//! What a call tells of the parent: who it is, where it works and what it may do.

use rmcp::RoleServer;
use rmcp::service::RequestContext;
use serde_json::Value;

use crate::task::{Access, Caller};

/// Codex sends its sandbox with each call to a server that advertises this.
pub const CODEX_SANDBOX_STATE: &str = "codex/sandbox-state";
/// One server serves all of DSH's sessions, from wherever DSH was launched.
const DSH_CLIENT: &str = "dsh-mcp-client";

pub fn caller(context: &RequestContext<RoleServer>) -> Caller {
    let name = context.client_info().map_or("mcp".into(), |client| client.name);
    let sandbox = context.meta.get(CODEX_SANDBOX_STATE).unwrap_or(&Value::Null);
    let workspace = match sandbox["sandboxCwd"].as_str() {
        Some(address) => url::Url::parse(address).ok().and_then(|address| address.to_file_path().ok()),
        None => std::env::current_dir().ok().filter(|_| name != DSH_CLIENT),
    };
    Caller { name, is_person: false, workspace, access: codex_access(&sandbox["permissionProfile"]) }
}

fn codex_access(profile: &Value) -> Option<Access> {
    let files = &profile["file_system"];
    let is_unconfined = matches!(profile["type"].as_str()?, "disabled" | "external") || files["type"] == "unrestricted";
    let may_write =
        files["entries"].as_array().is_some_and(|entries| entries.iter().any(|entry| entry["access"] == "write"));
    Some(if is_unconfined || may_write { Access::Write } else { Access::Read })
}
