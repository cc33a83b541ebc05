//! Has Codex renew its login while no other Codex of errand's can.

use std::path::Path;
use std::time::{Duration, SystemTime};

use serde::de::IgnoredAny;
use serde_json::json;
use tokio::time::{sleep, timeout};

use super::messages::CodexAuthStatus;
use super::rpc::CodexRpc;
use crate::agent::renewal::{RENEWAL_LIMIT, RenewalPermit, RenewalWatch};
use crate::task::Result;

/// How long another Codex gets to save the login that it has renewed.
const SAVE_LIMIT: Duration = Duration::from_secs(10);
const SAVE_POLL_INTERVAL: Duration = Duration::from_millis(50);

pub const CONTINUATION: &str = "A login error interrupted you. Go on with the task from where you were.";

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

/// Codexes that renew in mid-turn do so without the permit, and all but one are refused, maybe before that one has
/// its answer. A login in the keyring shows no change, and so takes the whole wait.
pub async fn wait_for_save(codex_home: Option<&Path>, since: SystemTime) {
    let is_saved = || {
        let Some(metadata) = codex_home.and_then(|home| home.join("auth.json").metadata().ok()) else { return false };
        metadata.len() > 0 && metadata.modified().is_ok_and(|time| time >= since)
    };
    let saved = async {
        while !is_saved() {
            sleep(SAVE_POLL_INTERVAL).await;
        }
    };
    let _ = timeout(SAVE_LIMIT, saved).await;
}

/// Asked to renew, Codex first reads the saved login, and takes that if it has changed.
pub async fn reload(rpc: &mut CodexRpc, renewal: &RenewalWatch) -> Result<()> {
    let _permit = renewal.permit().await;
    let login = rpc.request("getAuthStatus", json!({"includeToken": false, "refreshToken": true}));
    rpc.reply::<IgnoredAny>(login).await?;
    Ok(())
}

/// Asks who is logged in, which has Codex renew a stale login first. Otherwise it needs no network.
pub async fn renew_if_stale(rpc: &mut CodexRpc, _permit: &RenewalPermit) -> Result<CodexAuthStatus> {
    let login = rpc.request("getAuthStatus", json!({"includeToken": false, "refreshToken": false}));
    rpc.reply(login).await
}
