//! The folders that a client has open. Editors start a server in the home directory, and name those only here.
#![expect(deprecated, reason = "the newest revision has no roots, and editors speak the older ones")]

use std::path::PathBuf;
use std::sync::Mutex;
use std::time::Duration;

use futures::FutureExt;
use futures::future::{BoxFuture, Shared};
use rmcp::service::RequestContext;
use rmcp::{Peer, RoleServer};
use tokio::time::{Instant, timeout_at};
use url::Url;

use super::elicitation::needs_round_trip;
use crate::host::lock;

/// How long after the question a call waits for the answer.
const PATIENCE: Duration = Duration::from_secs(5);

#[derive(Default)]
pub struct ClientRoots(Mutex<Option<RootsQuestion>>);

#[derive(Clone)]
struct RootsQuestion {
    asked_at: Instant,
    answer: Shared<BoxFuture<'static, Vec<PathBuf>>>,
}

impl ClientRoots {
    /// The client is asked once, and again after it has announced a change. `None` while its answer is overdue.
    pub async fn get(&self, context: &RequestContext<RoleServer>) -> Option<Vec<PathBuf>> {
        if context.client_capabilities().is_none_or(|can| can.roots.is_none()) || needs_round_trip(context) {
            return Some(Vec::new());
        }
        let new = || RootsQuestion { asked_at: Instant::now(), answer: ask(context.peer.clone()).boxed().shared() };
        let RootsQuestion { asked_at, answer } = lock(&self.0).get_or_insert_with(new).clone();
        timeout_at(asked_at + PATIENCE, answer).await.ok()
    }

    pub fn forget(&self) {
        *lock(&self.0) = None;
    }
}

/// A client that refuses has none. A root on another machine, as in a remote window, is left out.
async fn ask(client: Peer<RoleServer>) -> Vec<PathBuf> {
    let Ok(listed) = client.list_roots().await else { return Vec::new() };
    let addresses = listed.roots.iter().filter_map(|root| Url::parse(&root.uri).ok());
    let paths =
        addresses.filter(|address| address.scheme() == "file").filter_map(|address| address.to_file_path().ok());
    paths.filter_map(|path| path.canonicalize().ok()).filter(|path| path.is_dir()).collect()
}
