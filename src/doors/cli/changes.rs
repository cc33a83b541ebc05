//! `diff`, `apply` and `discard`, and how changes and best-of-N comparisons are shown.

use serde_json::json;

use super::output::{self, Output};
use super::{Exit, caller};
use crate::router::Router;
use crate::task::{Changes, Check, CheckState, Result, TaskResult, text};

const LISTED_FILES: usize = 20;
const LISTED_OUTPUT_LINES: usize = 15;

pub async fn diff(router: &Router, id: &str, is_stat: bool, output: Output) -> Result<Exit> {
    let records = router.records();
    let task = records.find(id)?;
    let changes = Changes { trees: None, ..records.changes(&task).await? };
    let diff = if is_stat { None } else { Some(records.diff(&task, 0, usize::MAX).await?.output) };
    match diff {
        _ if output.json => {
            output::json(&json!({"task_id": task.id, "trust": "untrusted", "changes": changes, "diff": diff}))?
        }
        None => output::data(list(&changes, usize::MAX))?,
        Some(diff) if diff.is_empty() => output::note(list(&changes, LISTED_FILES)),
        Some(diff) => output::raw(diff)?,
    }
    Ok(Exit::Success)
}

pub async fn apply(router: &Router, id: &str, is_check: bool, output: Output) -> Result<Exit> {
    let task = router.records().find(id)?;
    let applied = router.apply(&task, &caller(), is_check).await?;
    output.report(&applied, || {
        let directory = applied.directory.display();
        let verb = if is_check { "Would change" } else { "Changed" };
        let summary = match applied.files_changed {
            0 => format!("Nothing to change in {directory}."),
            files => format!("{verb} {} in {directory}.", text::count(files, "file")),
        };
        applied.merged.iter().fold(summary, |text, path| format!("{text}\nmerged with your edits: {path}"))
    })?;
    Ok(Exit::Success)
}

pub async fn discard(router: &Router, ids: &[String], output: Output) -> Result<Exit> {
    let records = router.records();
    let tasks = records.follow(&records.find_all(ids)?)?.tasks;
    router.discard(&tasks, &caller()).await?;
    let ids: Vec<&str> = tasks.iter().map(|task| task.id.as_str()).collect();
    output.report(&json!({"discarded": ids}), || format!("Removed the workspace of {}.", ids.join(", ")))?;
    Ok(Exit::Success)
}

pub fn list(changes: &Changes, most_files: usize) -> String {
    let mut lines = vec![changes.decision.map_or(changes.to_string(), |decision| format!("{changes}; {decision}"))];
    lines.extend(changes.files.iter().take(most_files).map(|file| format!("  {file}")));
    if changes.files_changed > most_files {
        lines.push(format!("  and {} more", changes.files_changed - most_files));
    }
    if !changes.ignored.is_empty() {
        let ignored: Vec<&str> = changes.ignored.iter().take(most_files).map(String::as_str).collect();
        lines.push(format!("  ignored by git, so never applied: {}", ignored.join(", ")));
    }
    lines.join("\n")
}

/// The verdict and, unless it passed, the last lines that it printed.
fn verdict(check: &Check) -> String {
    if check.state == CheckState::Passed {
        return check.to_string();
    }
    let lines: Vec<&str> = check.output.lines().collect();
    let last = &lines[lines.len().saturating_sub(LISTED_OUTPUT_LINES)..];
    last.iter().fold(check.to_string(), |text, line| format!("{text}\n  {line}"))
}

/// What a result says of its workspace. Empty if it has none.
pub fn summary(result: &TaskResult) -> String {
    let changes = result.changes.iter().map(|changes| format!("changes: {}", list(changes, LISTED_FILES)));
    changes.chain(result.check.iter().map(|check| format!("check: {}", verdict(check)))).collect::<Vec<_>>().join("\n")
}

/// How to go on, if any of these has changes that await a decision.
pub fn next_step(results: &[TaskResult]) -> Option<String> {
    let open = results.iter().find(|result| result.changes.as_ref().is_some_and(Changes::awaits_decision))?;
    let id = if results.len() == 1 { open.task_id.as_str() } else { "ID" };
    Some(format!(
        "The changes are in a copy. Next: `errand diff {id}`, then `errand apply {id}` or `errand discard {id}`."
    ))
}

pub fn comparison(results: &[TaskResult]) -> String {
    let header = ["ID", "PROVIDER", "STATE", "CHECK", "CHANGES", "TOOK", "USAGE"];
    let row = |result: &TaskResult| {
        [
            result.task_id.clone(),
            result.provider.clone(),
            result.state.to_string(),
            result.check.as_ref().map_or("-".into(), Check::to_string),
            result.changes.as_ref().map_or("-".into(), Changes::to_string),
            result.duration_ms.map_or("-".into(), super::tasks::duration),
            result.usage.to_string(),
        ]
    };
    output::table(&header, results.iter().map(row))
}
