//! Hands a child's exit status from the one place that collects every child to the code that started it.

use std::collections::HashMap;
use std::io;
use std::process::{Command, ExitStatus};
use std::sync::{Arc, Mutex, MutexGuard};

use tokio::sync::oneshot;

#[derive(Clone, Default)]
pub struct ExitClaims(Arc<Mutex<HashMap<u32, oneshot::Sender<ExitStatus>>>>);

impl ExitClaims {
    /// Returns the child's pid and its future status.
    pub fn spawn(&self, mut command: Command) -> io::Result<(u32, oneshot::Receiver<ExitStatus>)> {
        // Held across the start, so that the child's end finds its claim.
        let mut claims = self.claims();
        let pid = command.spawn()?.id();
        let (sender, status) = oneshot::channel();
        claims.insert(pid, sender);
        Ok((pid, status))
    }

    pub fn deliver(&self, pid: u32, status: ExitStatus) {
        if let Some(claim) = self.claims().remove(&pid) {
            // Its starter may have given it up.
            let _ = claim.send(status);
        }
    }

    fn claims(&self) -> MutexGuard<'_, HashMap<u32, oneshot::Sender<ExitStatus>>> {
        super::lock(&self.0)
    }
}
