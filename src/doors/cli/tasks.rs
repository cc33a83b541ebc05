//! `show`, `logs`, `cancel` and `gc`.

use serde_json::json;

use super::output::{self, Output};
use super::screen::{PLAIN, Screen};
use super::{Exit, caller, changes, markdown, results, review};
use crate::doors::log::LogPrinter;
use crate::router::{Router, Swept};
use crate::task::limits::PAGE_BYTES;
use crate::task::{Interval, Result, text};

pub async fn show(router: &Router, id: &str, output: Output) -> Result<Exit> {
    let records = router.records();
    // Looked up once, since another task may start in between.
    let id = &records.meant_id(id)?;
    let group = records.group(id)?;
    if let Some(review) = router.review_of(&group, usize::MAX, &caller()).await? {
        return review::report(&review, output).map(|_| Exit::Success);
    }
    let group = records.results(group, usize::MAX).await?;
    if !group.is_empty() {
        output.report(&json!({"tasks": group}), || changes::comparison(&group))?;
        if !output.json {
            results::print_next_step(&group);
        }
        return Ok(Exit::Success);
    }
    let task = records.find(id)?;
    let result = records.result(task.clone(), usize::MAX).await?;
    let mut value = rmcp::model::object(json!(result));
    value.extend(rmcp::model::object(json!(task)));
    let queue_notice = records.queue_notice(&task)?;
    if let Some(notice) = &queue_notice {
        value.insert("notice".into(), json!(notice));
    }
    output.report(&value, || {
        let lines = |lines: Vec<String>| lines.join("\n");
        let summary = output::fields([
            ("task", task.id.clone()),
            ("about", task.description.clone()),
            ("state", result.state_in_words()),
            ("notice", queue_notice.unwrap_or_default()),
            ("provider", task.provider.clone()),
            ("model", task.model.clone().unwrap_or_default()),
            ("passed over", lines(result.attempts.iter().map(|attempt| attempt.error.to_string()).collect())),
            ("access", task.access.to_string()),
            ("directory", task.cwd.as_ref().map(|cwd| cwd.display().to_string()).unwrap_or_default()),
            ("workspace", task.workspace.as_ref().map(|one| one.root().display().to_string()).unwrap_or_default()),
            ("group", task.group_id.clone().unwrap_or_default()),
            ("conversation", task.conversation_id.clone().unwrap_or_default()),
            ("follows", if task.replayed { "a task that was not kept, replayed as text" } else { "" }.into()),
            ("created", format!("{} by {}", text::local_time(task.created_at), task.parent)),
            ("took", task.duration_ms().map(duration).unwrap_or_default()),
            (
                "waits on",
                result.pending.iter().map(|request| super::replies::instructions(&task, request) + "\n").collect(),
            ),
            ("usage", result.usage.to_string()),
            (
                "denied",
                lines(result.denied.iter().map(|denial| format!("{} {}", denial.tool, denial.detail)).collect()),
            ),
            (
                "error",
                result
                    .error
                    .as_ref()
                    .map(|error| format!("{}: {error}\n{}", error.code, error.hint))
                    .unwrap_or_default(),
            ),
        ]);
        let screen = Screen::stdout();
        let answer = markdown::answer(result.page.output.trim_end(), screen);
        let parts = [summary, changes::summary(&result, screen), answer];
        parts.into_iter().filter(|part| !part.is_empty()).collect::<Vec<_>>().join("\n\n")
    })?;
    if !output.json
        && Screen::stderr().is_terminal()
        && let Some(step) = changes::next_step(&[result])
    {
        output::note("");
        output::advise(&step);
    }
    Ok(Exit::Success)
}

pub async fn logs(router: &Router, id: &str, follow: bool, output: Output) -> Result<Exit> {
    let records = router.records();
    let mut following = records.follow(&[records.find(id)?])?;
    let mut printer = LogPrinter::default();
    let mut cursor = 0;
    loop {
        let events = records.events(&following.tasks, cursor, 64 * PAGE_BYTES)?;
        let lines =
            events.iter().map(|event| if output.json { format!("{}\n", json!(event)) } else { printer.render(event) });
        if !output::offer(Screen::stdout().paint(&PLAIN, lines.collect::<String>()))? {
            return Ok(Exit::Success);
        }
        match events.last() {
            Some(last) => cursor = last.cursor,
            None if follow && !following.all_ended() => following.advance().await?,
            None => break,
        }
    }
    output::raw(if printer.is_mid_line { "\n" } else { "" })?;
    let log = records.supervisor_log(&following.tasks[0])?;
    if !log.is_empty() {
        let section = format!("\nThe supervisor's log:\n{}", log.trim_end());
        // Under `--json`, each line of stdout is an event.
        if output.json { output::note(section) } else { output::data(section)? }
    }
    Ok(Exit::Success)
}

pub async fn cancel(router: &Router, id: &str, output: Output) -> Result<Exit> {
    let records = router.records();
    let tasks = records.find_all(&[id.into()])?;
    let tasks = router.cancel_all(tasks).await?;
    let results = records.results(tasks, usize::MAX).await?;
    let lines: Vec<String> = results.iter().map(|result| format!("{} {}", result.task_id, result.state)).collect();
    output.report(&output::one_or_all(&results), || lines.join("\n"))?;
    Ok(Exit::success_if(results.iter().all(|result| result.state.is_final())))
}

pub async fn gc(router: &Router, age: Interval, is_dry_run: bool, output: Output) -> Result<Exit> {
    let Swept { before, removed, kept, strays } = router.gc(age.0, is_dry_run).await?;
    let verb = if is_dry_run { "Would remove" } else { "Removed" };
    let mut text = format!("{verb} {} that ended before {}.", text::count(removed, "task"), text::local_time(before));
    let mut value = json!({"removed": removed, "dry_run": is_dry_run});
    if !kept.is_empty() {
        text += &format!("\nKept until you apply or discard what they hold: {}", kept.join(" "));
        value["kept"] = json!(kept);
    }
    if strays.removed > 0 {
        text += &format!("\n{verb} {} without a task or any work.", text::count(strays.removed, "workspace"));
        value["removed_workspaces"] = json!(strays.removed);
    }
    if !strays.recovered.is_empty() {
        let verb = if is_dry_run { "Would recover" } else { "Recovered" };
        let ids = strays.recovered.join(" ");
        text += &format!("\n{verb} workspaces that had lost their task, for you to diff, apply or discard: {ids}");
        value["recovered"] = json!(strays.recovered);
    }
    if !strays.unknown.is_empty() {
        let folders: Vec<_> = strays.unknown.iter().map(|folder| folder.to_string_lossy()).collect();
        text += "\nNo task here has these workspaces. Unless another state directory uses them, \
                 take what you need and delete them:\n  ";
        text += &folders.join("\n  ");
        value["unknown_workspaces"] = json!(folders);
    }
    output.report(&value, || text)?;
    Ok(Exit::Success)
}

pub fn duration(milliseconds: u64) -> String {
    if milliseconds < 60_000 {
        format!("{:.1}s", milliseconds as f64 / 1000.0)
    } else {
        Interval(std::time::Duration::from_secs(milliseconds / 1000)).to_string()
    }
}
