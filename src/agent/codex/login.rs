//! Has Codex renew its login while no other Codex of errand's can.

use serde_json::{Value, json};
use tokio::time::timeout;

use super::rpc::Rpc;
use crate::agent::renewal::{RENEWAL_LIMIT, RenewalPermit};
use crate::task::Result;

/// As it starts, Codex renews a login that looks stale, and then one that its backend refuses. Returns who is
/// logged in once both are over.
pub async fn settle_at_start(rpc: &mut Rpc, permit: RenewalPermit) -> Result<Value> {
    let login = renew_if_stale(rpc, &permit).await?;
    if login["authMethod"] == "chatgpt" {
        let account = rpc.request("account/read", json!({"refreshToken": false}));
        // A backend that is out of reach is for the turn to ride out.
        let _ = timeout(RENEWAL_LIMIT, rpc.reply(account)).await;
    }
    Ok(login)
}

/// Asks who is logged in, which has Codex renew a stale login first. Otherwise it needs no network.
pub async fn renew_if_stale(rpc: &mut Rpc, _permit: &RenewalPermit) -> Result<Value> {
    let login = rpc.request("getAuthStatus", json!({"includeToken": false, "refreshToken": false}));
    rpc.reply(login).await
}
