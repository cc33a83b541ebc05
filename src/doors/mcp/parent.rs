//! What a call tells of the parent: who it is, where it works and what it may do.

use std::path::{Path, PathBuf};

use rmcp::RoleServer;
use rmcp::service::RequestContext;
use serde_json::Value;

use crate::host;
use crate::task::{Access, Caller};

/// Codex sends its sandbox with each call to a server that advertises this.
pub const CODEX_SANDBOX_STATE: &str = "codex/sandbox-state";
const CODEX_CLIENT: &str = "codex-mcp-client";
/// One server serves all of DSH's sessions, from wherever DSH was launched.
const DSH_CLIENT: &str = "dsh-mcp-client";

pub fn caller(context: &RequestContext<RoleServer>) -> Caller {
    let name = context.client_info().map_or("mcp".into(), |client| client.name);
    let sandbox = context.meta.get(CODEX_SANDBOX_STATE).unwrap_or(&Value::Null);
    let workspace = match sandbox["sandboxCwd"].as_str() {
        Some(address) => url::Url::parse(address).ok().and_then(|address| address.to_file_path().ok()),
        None => std::env::current_dir().ok().filter(|_| name != DSH_CLIENT),
    };
    let profile = &sandbox["permissionProfile"];
    let places = codex_places(profile, workspace.as_deref());
    let is_unconfined = matches!(profile["type"].as_str(), Some("disabled" | "external"))
        || profile["file_system"]["type"] == "unrestricted";
    let may_write = is_unconfined || places.iter().any(|(_, access)| *access == Access::Write);
    // A Codex whose sandbox errand cannot make out counts as read-only.
    let is_codex = name == CODEX_CLIENT || !sandbox.is_null();
    let access = is_codex.then_some(if may_write { Access::Write } else { Access::Read });
    let mut caller = Caller::model(&name);
    caller.workspace = workspace;
    caller.access = access;
    caller.places = places;
    caller
}

fn codex_places(profile: &Value, workspace: Option<&Path>) -> Vec<(PathBuf, Access)> {
    let workspace = workspace.unwrap_or(Path::new("/"));
    let (mut places, mut denied_below) = (Vec::new(), Vec::new());
    for entry in profile["file_system"]["entries"].as_array().into_iter().flatten() {
        let access = match entry["access"].as_str() {
            Some("write") => Access::Write,
            Some("read") => Access::Read,
            _ => Access::None,
        };
        let Some(path) = codex_path(&entry["path"], workspace) else {
            // A denial that errand cannot place may be anywhere.
            denied_below.extend((access == Access::None).then(|| "/".into()));
            continue;
        };
        let path = host::resolve(&path).unwrap_or(path);
        match (entry["path"]["pattern"].is_string(), access) {
            (false, _) => places.push((path, access)),
            (true, Access::None) => denied_below.push(path),
            (true, _) => {}
        }
    }
    // A pattern may match in any directory below its fixed start.
    places.retain(|(path, _)| !denied_below.iter().any(|root| path.starts_with(root)));
    places.extend(denied_below.into_iter().map(|root| (root, Access::None)));
    // No places would mean that nothing is known, and this list is known to hold system files at most.
    if places.is_empty() && profile["file_system"]["entries"].is_array() {
        places.push(("/".into(), Access::None));
    }
    places
}

/// Of a pattern, the directories before its first wildcard. `None` for system files.
fn codex_path(path: &Value, workspace: &Path) -> Option<PathBuf> {
    if let Some(pattern) = path["pattern"].as_str() {
        let parts = Path::new(pattern).iter().take_while(|part| !part.to_string_lossy().contains(['*', '?', '[', '{']));
        return Some(workspace.join(parts.collect::<PathBuf>()));
    }
    let special = &path["value"];
    match special["kind"].as_str() {
        None => Some(workspace.join(path["path"].as_str()?)),
        Some("root") => Some("/".into()),
        Some("slash_tmp") => Some("/tmp".into()),
        Some("tmpdir") => Some(std::env::temp_dir()),
        Some("project_roots") => Some(workspace.join(special["subpath"].as_str().unwrap_or_default())),
        Some(_) => None,
    }
}
