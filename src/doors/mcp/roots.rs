//! The folders that a client has open. Editors start a server in the home directory, and name those only here.
#![expect(deprecated, reason = "the newest revision has no roots, and editors speak the older ones")]

use std::path::PathBuf;
use std::time::Duration;

use rmcp::RoleServer;
use rmcp::service::RequestContext;
use tokio::sync::Mutex;
use url::Url;

use super::elicitation::needs_round_trip;

/// A client that offers roots and names none in this time is taken to have none.
const PATIENCE: Duration = Duration::from_secs(2);

#[derive(Default)]
pub struct ClientRoots(Mutex<Option<Vec<PathBuf>>>);

impl ClientRoots {
    /// The client is asked once, and again after it has announced a change.
    pub async fn get(&self, context: &RequestContext<RoleServer>) -> Vec<PathBuf> {
        if context.client_capabilities().is_none_or(|can| can.roots.is_none()) || needs_round_trip(context) {
            return Vec::new();
        }
        let mut known = self.0.lock().await;
        if known.is_none() {
            *known = Some(ask(context).await);
        }
        known.clone().unwrap_or_default()
    }

    pub async fn forget(&self) {
        *self.0.lock().await = None;
    }
}

/// A root on another machine, as in a remote window, is left out.
async fn ask(context: &RequestContext<RoleServer>) -> Vec<PathBuf> {
    let Ok(Ok(listed)) = tokio::time::timeout(PATIENCE, context.peer.list_roots()).await else { return Vec::new() };
    let addresses = listed.roots.iter().filter_map(|root| Url::parse(&root.uri).ok());
    let paths =
        addresses.filter(|address| address.scheme() == "file").filter_map(|address| address.to_file_path().ok());
    paths.filter_map(|path| path.canonicalize().ok()).filter(|path| path.is_dir()).collect()
}
