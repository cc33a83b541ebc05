//! `run`, `retry` and `wait`: the commands that end with an answer.

use std::io::Read;

use serde_json::json;
use tokio::signal::unix::{Signal, SignalKind, signal};

use super::args::Run;
use super::dialogue::Attendant;
use super::live::Live;
use super::output::{self, Output};
use super::{Exit, changes, person};
use crate::policy::DryRun;
use crate::router::{Following, Router};
use crate::task::limits::{PROMPT_BYTES, SCHEMA_BYTES};
use crate::task::{Error, Interval, Request, Result, State, Task, TaskResult, text};

pub async fn run(router: &Router, run: Run, output: Output) -> Result<Exit> {
    let Run {
        prompt,
        revision,
        preset,
        in_place,
        blank,
        check,
        provider,
        access,
        cwd,
        model,
        effort,
        diff,
        timeout,
        cap,
        description,
        background,
        id,
        keep,
        continue_from,
        fork,
        images,
        dry_run,
        schema,
        approvals,
    } = run;
    let prompt = if prompt == "-" { read_prompt()? } else { prompt };
    let (provider, providers) =
        if provider.len() > 1 { (None, provider) } else { (provider.into_iter().next(), Vec::new()) };
    let request = Request {
        provider,
        providers,
        prompt,
        description,
        cwd,
        model,
        effort,
        access,
        diff,
        timeout,
        cap,
        revision,
        preset,
        in_place,
        blank,
        check,
        id,
        keep,
        continue_from,
        fork,
        images,
        output_schema: schema.as_deref().map(read_schema).transpose()?,
        approvals,
        background: Default::default(),
    };
    if dry_run {
        return show_plans(router, request, output).await;
    }
    // Listening first means that a Ctrl-C during the start still cancels.
    let interrupts = interrupts()?;
    attend(router, &router.start_all(request, &person()).await?, background, interrupts, output).await
}

async fn show_plans(router: &Router, request: Request, output: Output) -> Result<Exit> {
    let (mut values, mut texts) = (Vec::new(), Vec::new());
    for (plans, passed_over) in router.dry_run_all(request, &person()).await? {
        let mut value = json!(plans[0]);
        if plans.len() > 1 || !passed_over.is_empty() {
            (value["fallbacks"], value["attempts"]) = (json!(plans[1..]), json!(passed_over));
        }
        values.push(value);
        texts.extend(passed_over.iter().map(|attempt| format!("passed over: {}", attempt.error)));
        texts.extend(plans.iter().map(describe_plan));
    }
    output.report(&output::one_or_all(&values), || texts.join("\n\n"))?;
    Ok(Exit::Success)
}

pub async fn retry(router: &Router, id: &str, background: bool, output: Output) -> Result<Exit> {
    let interrupts = interrupts()?;
    attend(router, &[router.retry(id, &person()).await?], background, interrupts, output).await
}

pub async fn wait(router: &Router, ids: &[String], timeout: Option<Interval>, output: Output) -> Result<Exit> {
    let mut following = router.follow(&router.find_all(ids)?)?;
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
        let results = router.results(tasks.to_vec(), usize::MAX).await?;
        let ids = || tasks.iter().map(|task| task.id.as_str()).collect::<Vec<_>>().join("\n");
        output.report(&output::one_or_all(&results), ids)?;
        return Ok(Exit::success_if(results.iter().all(|result| result.error.is_none())));
    }
    let mut following = router.follow(tasks)?;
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
    let results = router.results(tasks, usize::MAX).await?;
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

fn describe_plan(plan: &DryRun) -> String {
    let path = |path: &std::path::PathBuf| path.display().to_string();
    let command = plan.command.iter().map(|word| shlex::try_quote(word).map_or(word.clone(), Into::into));
    output::fields([
        ("provider", plan.provider.clone()),
        ("model", plan.model.clone().unwrap_or("the agent's default".into())),
        ("command", command.collect::<Vec<_>>().join(" ")),
        ("starts in", plan.starts_in.as_ref().map_or("an empty directory".into(), path)),
        ("directory", plan.cwd.as_ref().map_or("none".into(), path)),
        (
            "workspace",
            plan.workspace
                .as_ref()
                .zip(plan.workspace_holds.as_ref())
                .map(|(root, holds)| format!("{}: {holds}", path(root)))
                .unwrap_or_default(),
        ),
        ("check", plan.check.clone().unwrap_or_default()),
        ("access", plan.access.to_string()),
        ("enforced by", plan.enforced_by.join("\n")),
        ("cap", plan.cap_enforced_by.join("\n")),
        ("deadline", format!("{}, or {} without activity", plan.timeout, plan.stall_timeout)),
        ("at once", format!("{} tasks", plan.max_concurrent)),
        ("prompt", format!("{} bytes, on stdin", plan.prompt_bytes)),
        ("env kept", plan.env_kept.join(" ")),
        ("env dropped", plan.env_dropped.join(" ")),
    ])
}

fn interrupts() -> Result<Signal> {
    signal(SignalKind::interrupt()).map_err(|cause| Error::internal("listen for Ctrl-C", cause))
}

fn read_prompt() -> Result<String> {
    let mut bytes = Vec::new();
    // Enough to be over the limit even as UTF-16, without reading an endless input to its end.
    let most = 2 * PROMPT_BYTES + 8;
    std::io::stdin().take(most as u64).read_to_end(&mut bytes).map_err(|cause| Error::internal("read stdin", cause))?;
    match text::decode(&bytes) {
        (_, true) if bytes.len() < most => {
            Err(Error::invalid("the prompt on stdin is not UTF-8 text", "Convert it, for example with iconv."))
        }
        (prompt, _) => Ok(prompt),
    }
}

fn read_schema(file: &std::path::Path) -> Result<serde_json::Value> {
    let unreadable = |cause: &dyn std::fmt::Display| {
        Error::invalid(format!("cannot read {}: {cause}", file.display()), "Name a file that holds a JSON Schema.")
    };
    // Indentation and UTF-16 do not count towards the limit.
    let (mut bytes, most) = (Vec::new(), 16 * SCHEMA_BYTES);
    let read = std::fs::File::open(file).and_then(|file| file.take(most as u64).read_to_end(&mut bytes));
    if read.map_err(|cause| unreadable(&cause))? == most {
        return Err(crate::policy::schema::too_large());
    }
    serde_json::from_str(&text::decode(&bytes).0).map_err(|cause| unreadable(&cause))
}
