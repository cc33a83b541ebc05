//! `run`, `retry` and `wait`: the commands that end with an answer.

use tokio::signal::unix::{Signal, SignalKind, signal};

use super::args::Run;
use super::live::Live;
use super::output::{self, Output};
use super::replies::Attendant;
use super::{Exit, caller, changes, dry_run, request};
use crate::router::{Following, Router};
use crate::task::{Error, Interval, Result, State, Task, TaskResult};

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
    conclude(router, following.tasks, was_live, output).await
}

async fn attend(
    router: &Router,
    tasks: &[Task],
    background: bool,
    mut interrupts: Signal,
    output: Output,
) -> Result<Exit> {
    if background {
        let results = router.records().results(tasks.to_vec(), usize::MAX).await?;
        let ids = || tasks.iter().map(|task| task.id.as_str()).collect::<Vec<_>>().join("\n");
        output.report(&output::one_or_all(&results), ids)?;
        return Ok(Exit::success_if(results.iter().all(|result| result.error.is_none())));
    }
    let mut following = router.records().follow(tasks)?;
    let mut live = Live::new();
    let tasks = tokio::select! {
        watched = watch(router, &mut following, &mut live) => watched.map(|()| following.tasks)?,
        _ = interrupts.recv() => {
            live.say("cancelling…");
            tokio::select! {
                biased;
                tasks = router.cancel_all(following.tasks) => tasks?,
                // The supervisors finish the job.
                _ = interrupts.recv() => return Ok(Exit::Failure),
            }
        }
    };
    let was_live = live.is_shown();
    drop(live);
    conclude(router, tasks, was_live, output).await
}

async fn conclude(router: &Router, tasks: Vec<Task>, was_live: bool, output: Output) -> Result<Exit> {
    let results = router.records().results(tasks, usize::MAX).await?;
    if output.json {
        output::json(&output::one_or_all(&results))?;
    } else {
        print_results(&results, was_live)?;
    }
    Ok(Exit::success_if(results.iter().all(|result| result.state == State::Succeeded)))
}

fn print_results(results: &[TaskResult], was_live: bool) -> Result<()> {
    let is_several = results.len() > 1;
    for result in results {
        if is_several {
            output::data(format_args!("== {} ({}): {}", result.task_id, result.provider, result.state))?;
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
    if was_live || result.state != State::Succeeded {
        output::note(format_args!("task {} ({}): {}; {}", result.task_id, result.provider, result.state, result.usage));
    }
    Ok(())
}

fn interrupts() -> Result<Signal> {
    signal(SignalKind::interrupt()).map_err(|cause| Error::internal("listen for Ctrl-C", cause))
}
