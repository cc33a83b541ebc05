//! What a call tells of the parent: who it is, where it works and what it may do.

use rmcp::RoleServer;
use rmcp::service::RequestContext;
use serde::Deserialize;
use url::Url;

use crate::parents::recognition;
use crate::parents::sandbox_state::{SANDBOX_STATE, SandboxState};
use crate::task::Caller;

pub fn caller(context: &RequestContext<RoleServer>) -> Caller {
    let name = context.client_info().map_or("mcp".into(), |client| client.name);
    let mut caller = Caller::model(&name);
    if recognition::starts_server_in_workspace(&name) {
        caller.workspace = std::env::current_dir().ok();
    }
    let told = context.meta.get(SANDBOX_STATE).filter(|state| !state.is_null());
    if told.is_none() && !recognition::has_sandbox(&name) {
        return caller;
    }
    let sandbox = told.and_then(|state| SandboxState::deserialize(state).ok()).unwrap_or_default();
    if let Some(address) = &sandbox.sandbox_cwd {
        caller.workspace = Url::parse(address).ok().and_then(|address| address.to_file_path().ok());
    }
    caller.places = sandbox.places(caller.workspace.as_deref());
    caller.access = Some(sandbox.access(&caller.places));
    caller
}
