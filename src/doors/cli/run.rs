//! `run`, `retry` and `wait`: the commands that end with an answer.

use tokio::signal::unix::{Signal, SignalKind, signal};

use super::args::Run;
use super::live::Live;
use super::output::{self, Output};
use super::replies::Attendant;
use super::{Exit, caller, changes, dry_run, request, review};
use crate::router::{Following, Router};
use crate::task::{Error, Interval, Result, Task, TaskResult};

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

pub async fn wait(router: &Router, ids: &[String], timeout: Option<Interval>, output: Output) -> Result<Exit> {
    let records = router.records();
    let mut following = records.follow(&records.find_all(ids)?)?;
    let mut live = Live::new();
    match timeout {
        Some(limit) => {
            tokio::time::timeout(limit.0, watch(router, &mut following, &mut live)).await.unwrap_or(Ok(()))?
        }
        None => watch(router, &mut following, &mut live).await?,
    }
    let was_live = live.is_shown();
    drop(live);
    conclude(router, WatchedTasks { tasks: following.tasks, was_live }, output).await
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

pub struct WatchedTasks {
    pub tasks: Vec<Task>,
    /// Their progress was shown meanwhile.
    was_live: bool,
}

/// Ctrl-C cancels them. A second one gives up the wait, and leaves the rest to their supervisors.
pub async fn until_ended(router: &Router, tasks: &[Task], mut interrupts: Signal) -> Result<Option<WatchedTasks>> {
    let mut following = router.records().follow(tasks)?;
    let mut live = Live::new();
    let tasks = tokio::select! {
        watched = watch(router, &mut following, &mut live) => watched.map(|()| following.tasks)?,
        _ = interrupts.recv() => {
            live.say("cancelling…");
            tokio::select! {
                biased;
                tasks = router.cancel_all(following.tasks) => tasks?,
                _ = interrupts.recv() => return Ok(None),
            }
        }
    };
    Ok(Some(WatchedTasks { tasks, was_live: live.is_shown() }))
}

async fn conclude(router: &Router, WatchedTasks { tasks, was_live }: WatchedTasks, output: Output) -> Result<Exit> {
    if let Some(review) = router.review_of(&tasks, usize::MAX, &caller()).await? {
        return review::report(&review, output);
    }
    let results = router.records().results(tasks, usize::MAX).await?;
    if output.json {
        output::json(&output::one_or_all(&results))?;
    } else {
        print_results(&results, was_live)?;
    }
    Ok(Exit::success_if(results.iter().all(TaskResult::is_success)))
}

fn print_results(results: &[TaskResult], was_live: bool) -> Result<()> {
    let is_several = results.len() > 1;
    for result in results {
        if is_several {
            output::data(format_args!("== {} ({}): {}", result.task_id, result.provider, result.state_in_words()))?;
        }
        print_result(result, was_live)?;
    }
    if is_several && results.iter().all(|result| result.group_id.is_some()) {
        output::data(format_args!("\n{}", changes::comparison(results)))?;
    }
    changes::next_step(results).into_iter().for_each(output::note);
    Ok(())
}

async fn watch(router: &Router, following: &mut Following<'_>, live: &mut Live) -> Result<()> {
    let mut attendant = Attendant::new();
    loop {
        live.update(router, &following.tasks)?;
        if following.all_ended() {
            return Ok(());
        }
        if !attendant.attend(router, following, live).await? {
            following.advance().await?;
        }
    }
}

fn print_result(result: &TaskResult, was_live: bool) -> Result<()> {
    let answer = &result.page.output;
    if !answer.is_empty() {
        output::data(answer.strip_suffix('\n').unwrap_or(answer))?;
    }
    result
        .attempts
        .iter()
        .for_each(|attempt| output::note(format_args!("passed over {}: {}", attempt.provider, attempt.error)));
    if !was_live {
        result.denied.iter().for_each(|denial| output::note(format_args!("denied: {} {}", denial.tool, denial.detail)));
    }
    diff_note(result).into_iter().for_each(output::note);
    if result.page.truncated {
        output::note("The answer passed 8 MiB, and the rest was not stored.");
    }
    Some(changes::summary(result)).filter(|summary| !summary.is_empty()).into_iter().for_each(output::note);
    result.error.iter().for_each(|error| output::note(output::explain(error)));
    if result.replayed {
        output::note("The earlier task was not kept, so a fresh agent was told its prompt and answer.");
    }
    if let Some(conversation) = &result.conversation_id {
        output::note(format_args!("To go on: errand run --continue {conversation} PROMPT"));
    }
    if was_live || !result.is_success() {
        let state = result.state_in_words();
        output::note(format_args!("task {} ({}): {state}; {}", result.task_id, result.provider, result.usage));
    }
    Ok(())
}

/// What the agent was not sent of the user's changes.
pub fn diff_note(result: &TaskResult) -> Option<String> {
    (!result.not_attached.is_empty())
        .then(|| format!("Named, and not sent in the diff:\n  {}", result.not_attached.join("\n  ")))
}

pub fn interrupts() -> Result<Signal> {
    signal(SignalKind::interrupt()).map_err(|cause| Error::internal("listen for Ctrl-C", cause))
}
