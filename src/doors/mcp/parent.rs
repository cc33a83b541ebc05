//! What a call tells of the parent: who it is, where it works and what it may do.

use std::path::PathBuf;

use rmcp::RoleServer;
use rmcp::service::RequestContext;
use serde::Deserialize;
use url::Url;

use crate::parents::recognition;
use crate::parents::sandbox_state::{SANDBOX_STATE, SandboxState};
use crate::task::Caller;

/// `roots` are the folders that the client says it has open.
pub fn caller(context: &RequestContext<RoleServer>, roots: Vec<PathBuf>) -> Caller {
    let name = context.client_info().map_or("mcp".into(), |client| client.name);
    let mut caller = Caller::parent(&name);
    let started_in = if recognition::starts_server_in_workspace(&name) { std::env::current_dir().ok() } else { None };
    let mut folders = workspaces(roots, started_in);

    let told = context.meta.get(SANDBOX_STATE).filter(|state| !state.is_null());
    if told.is_some() || recognition::has_sandbox(&name) {
        let sandbox = told.and_then(|state| SandboxState::deserialize(state).ok()).unwrap_or_default();
        if let Some(address) = &sandbox.sandbox_cwd {
            folders = Vec::from_iter(Url::parse(address).ok().and_then(|address| address.to_file_path().ok()));
        }
        caller.places = sandbox.places(folders.first().map(PathBuf::as_path));
        caller.access = Some(sandbox.access(&caller.places));
    }
    let mut folders = folders.into_iter();
    caller.workspace = folders.next();
    caller.other_workspaces = folders.collect();
    caller
}

/// The roots. The server's own directory comes first if it lies in one, or if there are none.
fn workspaces(roots: Vec<PathBuf>, started_in: Option<PathBuf>) -> Vec<PathBuf> {
    let is_open = |directory: &PathBuf| roots.is_empty() || roots.iter().any(|root| directory.starts_with(root));
    started_in.filter(is_open).into_iter().chain(roots).collect()
}
