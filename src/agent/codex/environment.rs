//! Ties a thread to errand's exec-server and to nothing else, and checks that Codex has done so.
//!
//! A thread opens in Codex's read-only sandbox. It leaves that in the same step that names its environment.

use std::time::Duration;

use serde::de::IgnoredAny;
use serde_json::json;
use tokio::time::timeout;

use super::exec_server::ENVIRONMENT;
use super::messages::{CodexEnvironment, CodexNetworkAccess, CodexSandboxPolicy, CodexThreadEcho};
use super::rpc::CodexRpc;
use crate::agent::Start;
use crate::task::{Access, Code, Error, Result};

pub const REVIEWER: &str = "user";
/// Codex announces a change at once, and says nothing if it has made none.
const ANNOUNCEMENT_LIMIT: Duration = Duration::from_secs(10);

/// Where the thread's tools run. Without access they have nowhere to.
pub fn wanted(start: &Start) -> Vec<CodexEnvironment> {
    if start.launch.access == Access::None {
        return Vec::new();
    }
    vec![CodexEnvironment { environment_id: ENVIRONMENT.into(), cwd: start.directory.clone() }]
}

/// Codex passes over params that it does not know, and a reopened thread starts in the user's default environment.
pub async fn bind(rpc: &mut CodexRpc, start: &Start, opened: &CodexThreadEcho) -> Result<()> {
    let environments = wanted(start);
    let policy = sandbox_policy(start);
    let is_bound = |selected: &Option<Vec<CodexEnvironment>>| selected.as_ref() == Some(&environments);
    if policy.is_none() && is_bound(&opened.thread.environments) {
        return Ok(());
    }
    let params = json!({"threadId": opened.thread.id, "environments": environments, "sandboxPolicy": policy});
    let update = rpc.request("thread/settings/update", params);
    rpc.reply::<IgnoredAny>(update).await.map_err(refused)?;
    let announced = timeout(ANNOUNCEMENT_LIMIT, rpc.updated_settings()).await;
    let settings = announced.map_err(|_| not_taken("it did not confirm the thread's settings"))??;
    if !is_bound(&settings.environments) {
        return Err(not_taken(&format!("its environments are {}", json!(settings.environments))));
    }
    if policy.is_some_and(|policy| json!(policy)["type"] != settings.sandbox_policy["type"]) {
        return Err(not_taken(&format!("its sandboxPolicy is {}", settings.sandbox_policy)));
    }
    if settings.approvals_reviewer != REVIEWER {
        return Err(not_taken(&format!("its approvalsReviewer is {}", settings.approvals_reviewer)));
    }
    Ok(())
}

fn sandbox_policy(start: &Start) -> Option<CodexSandboxPolicy> {
    if start.launch.access == Access::None {
        return None;
    }
    let has_network = start.launch.confinement.network.has_proxy();
    let network_access = if has_network { CodexNetworkAccess::Enabled } else { CodexNetworkAccess::Restricted };
    Some(CodexSandboxPolicy::ExternalSandbox { network_access })
}

/// Takes the error of a request that sets up the environment.
pub fn refused(error: Error) -> Error {
    if error.code == Code::AgentCrashed { error } else { not_taken(&error.message) }
}

fn not_taken(cause: &str) -> Error {
    Error::new(Code::Unsupported, format!("Codex will not work in errand's sandbox: {cause}")).hint(
        "Update Codex. If an administrator's requirements.toml has `allowed_sandbox_modes`, it must list \
         `external-sandbox`. `--access none` needs no sandbox.",
    )
}
