//! `run` and `retry`: the commands that start tasks and end with an answer.

use tokio::signal::unix::{Signal, SignalKind, signal};

use super::args::Run;
use super::output::{self, Output};
use super::results::{WatchedTasks, conclude};
use super::wait::Attendance;
use super::{Exit, caller, dry_run, request};
use crate::router::{Following, Router};
use crate::task::{Error, Result, Task};

pub async fn run(router: &Router, run: Run, output: Output) -> Result<Exit> {
    let is_dry_run = run.dry_run;
    let background = run.background;
    let request = request::read(run)?;
    if is_dry_run {
        return dry_run::show(router, request, output).await;
    }
    // Listening first means that a Ctrl-C during the start still cancels.
    let interrupts = interrupts()?;
    attend(router, &router.start_all(request, &caller()).await?, background, interrupts, output).await
}

pub async fn retry(router: &Router, id: &str, background: bool, output: Output) -> Result<Exit> {
    let interrupts = interrupts()?;
    attend(router, &[router.retry(id, &caller()).await?], background, interrupts, output).await
}

async fn attend(router: &Router, tasks: &[Task], background: bool, interrupts: Signal, output: Output) -> Result<Exit> {
    if background {
        let results = router.records().results(tasks.to_vec(), usize::MAX).await?;
        let ids = || tasks.iter().map(|task| task.id.as_str()).collect::<Vec<_>>().join("\n");
        output.report(&output::one_or_all(&results), ids)?;
        return Ok(Exit::success_if(results.iter().all(|result| result.error.is_none())));
    }
    match until_ended(router, tasks, interrupts).await? {
        Some(ended) => conclude(router, ended, output).await,
        None => Ok(Exit::Failure),
    }
}

/// Ctrl-C cancels them. A second one gives up the wait, and leaves the rest to their supervisors.
pub async fn until_ended(router: &Router, tasks: &[Task], mut interrupts: Signal) -> Result<Option<WatchedTasks>> {
    let mut attendance = Attendance::new(router, tasks)?;
    tokio::select! {
        ended = attendance.until(None, Following::all_ended) => ended.map(|_| ())?,
        _ = interrupts.recv() => {
            attendance.live.say("cancelling…");
            tokio::select! {
                biased;
                tasks = router.cancel_all(attendance.following.tasks.clone()) => attendance.following.tasks = tasks?,
                _ = interrupts.recv() => return Ok(None),
            }
        }
    }
    Ok(Some(attendance.end()))
}

pub fn interrupts() -> Result<Signal> {
    signal(SignalKind::interrupt()).map_err(|cause| Error::internal("listen for Ctrl-C", cause))
}
