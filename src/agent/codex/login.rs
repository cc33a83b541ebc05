//! Has Codex renew its login while no other Codex of errand's can.

use serde::de::IgnoredAny;
use serde_json::json;
use tokio::time::timeout;

use super::messages::CodexAuthStatus;
use super::rpc::CodexRpc;
use crate::agent::renewal::{RENEWAL_LIMIT, RenewalPermit};
use crate::task::Result;

/// As it starts, Codex renews a login that looks stale, and then one that its backend refuses. Returns who is
/// logged in once both are over.
pub async fn settle_at_start(rpc: &mut CodexRpc, permit: RenewalPermit) -> Result<CodexAuthStatus> {
    let login = renew_if_stale(rpc, &permit).await?;
    if login.auth_method.as_deref() == Some("chatgpt") {
        let account = rpc.request("account/read", json!({"refreshToken": false}));
        // A backend that is out of reach is for the turn to ride out.
        let _ = timeout(RENEWAL_LIMIT, rpc.reply::<IgnoredAny>(account)).await;
    }
    Ok(login)
}

/// Asks who is logged in, which has Codex renew a stale login first. Otherwise it needs no network.
pub async fn renew_if_stale(rpc: &mut CodexRpc, _permit: &RenewalPermit) -> Result<CodexAuthStatus> {
    let login = rpc.request("getAuthStatus", json!({"includeToken": false, "refreshToken": false}));
    rpc.reply(login).await
}
