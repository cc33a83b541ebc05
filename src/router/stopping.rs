//! Cancelling tasks.

use std::time::Duration;

use super::Router;
use crate::supervisor;
use crate::task::{Result, Task};

/// Well past the whole stop ladder.
const CANCEL_LIMIT: Duration = Duration::from_secs(15);

impl Router {
    /// Asks the task to stop, and returns it once its processes are gone. An ended task stays as it is.
    pub async fn cancel(&self, task: Task) -> Result<Task> {
        Ok(self.cancel_all(vec![task]).await?.remove(0))
    }

    pub async fn cancel_all(&self, tasks: Vec<Task>) -> Result<Vec<Task>> {
        // Neither a lock nor a full disk may keep an agent at work, so each is told before any write waits.
        let mut asked = Vec::new();
        let mut told = Vec::new();
        for task in tasks {
            let is_recorded = self.context.store()?.try_request_cancel(&task) == Ok(true);
            if !is_recorded {
                told.push(supervisor::tell_to_stop(&self.context.paths, &task.supervisor));
            }
            asked.push(self.await_cancelled(task, is_recorded));
        }
        futures::future::try_join_all(asked).await
    }

    async fn await_cancelled(&self, task: Task, is_recorded: bool) -> Result<Task> {
        let recorded = if is_recorded { Ok(()) } else { self.context.store()?.request_cancel(&task) };
        // Following it rings its bell.
        let mut following = self.records().follow(&[task])?;
        tokio::time::timeout(CANCEL_LIMIT, following.until_ended()).await.unwrap_or(Ok(()))?;
        let task = following.tasks.remove(0);
        if task.state.is_final() { Ok(task) } else { recorded.map(|()| task) }
    }
}
