//! What a server needs in order to show the tasks of every process as they change.

use std::path::Path;
use std::time::Duration;

use tokio::sync::watch;

use super::Router;
use crate::store::ChangeNotifier;
use crate::supervisor::Watcher;
use crate::task::{Code, Error, Result};

/// Busy tasks ring many times a second, and looking for dead ones is not worth doing as often.
const ORPHAN_PAUSE: Duration = Duration::from_millis(250);
/// How often a server looks whether its files are still there.
const PATROL: Duration = Duration::from_secs(2);

/// Wakes its subscribers whenever the store has changed. A state directory has one at most.
pub struct Feed {
    notifier: ChangeNotifier,
    changes: watch::Sender<()>,
}

impl Feed {
    pub fn subscribe(&self) -> watch::Receiver<()> {
        self.changes.subscribe()
    }

    /// Returns only on a failure.
    pub async fn run(&self, router: &Router) -> Result<()> {
        tokio::select! {
            failed = self.relay() => failed,
            failed = self.notice_orphans(router) => failed,
            error = self.notice_deletion() => Err(error),
        }
    }

    /// The token went with the directory, and every cursor that a client holds is void.
    async fn notice_deletion(&self) -> Error {
        while !self.notifier.is_gone() {
            tokio::time::sleep(PATROL).await;
        }
        Error::new(Code::StorageFailed, "errand's state directory was deleted while the server ran")
            .hint("Start `errand serve` again, and give its clients the new `errand token`.")
    }

    async fn relay(&self) -> Result<()> {
        loop {
            self.notifier.written().await.map_err(|cause| Error::internal("hear of changes", cause))?;
            self.changes.send_replace(());
        }
    }

    /// A supervisor that dies writes nothing, but its bell closes.
    async fn notice_orphans(&self, router: &Router) -> Result<()> {
        let mut watcher = Watcher::new(router.paths());
        let mut changes = self.subscribe();
        loop {
            if let Err(error) = router.context.store().and_then(|store| watcher.observe(&store, &store.live_tasks()?)) {
                tracing::warn!("looking for orphaned tasks: {error}");
            }
            tokio::time::sleep(ORPHAN_PAUSE).await;
            tokio::select! {
                () = watcher.changed() => {}
                _ = changes.changed() => {}
            }
        }
    }
}

impl Router {
    /// Makes this process the server at `url`. Results link to it until the feed is dropped.
    pub fn feed(&self, url: &str) -> Result<Feed> {
        let notifier = ChangeNotifier::take(self.private_directory()?, url)
            .map_err(|cause| Error::internal("listen for changes", cause))?
            .ok_or_else(|| self.served_already())?;
        Ok(Feed { notifier, changes: watch::Sender::new(()) })
    }

    pub fn served_already(&self) -> Error {
        let place = self.records().server_url().map(|url| format!(", at {url}")).unwrap_or_default();
        Error::invalid(
            format!("`errand serve` is running already{place}"),
            "`errand serve --open` opens its dashboard.",
        )
    }

    /// The state directory, made and closed to others. A delegated agent is refused.
    pub fn private_directory(&self) -> Result<&Path> {
        self.context.prepare_store()?;
        Ok(&self.context.paths.state)
    }
}
