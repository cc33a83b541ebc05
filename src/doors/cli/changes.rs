//! `diff`, `apply` and `discard`, and how changes and the comparison of a group are shown.

use std::io::{IsTerminal, Write};
use std::path::PathBuf;

use console::Style;
use serde_json::json;

use super::output::{self, Output};
use super::screen::{BAD, BOLD, DIM, GOOD, NOTABLE, PLAIN, Screen, inert};
use super::{Exit, caller, pager, replies};
use crate::planner::existing_directory;
use crate::router::{DiffQuery, Router};
use crate::task::{
    ApplyOptions, Changes, Check, CheckState, Code, Error, FileChange, FileStatus, Result, TaskResult, text,
};

const LISTED_FILES: usize = 20;
const LISTED_OUTPUT_LINES: usize = 15;

#[derive(clap::Args)]
pub struct DiffArgs {
    /// Only list the files
    #[arg(long)]
    stat: bool,
    /// The exact bytes, binary files included, for `git apply`
    #[arg(long, conflicts_with = "stat")]
    patch: bool,
    /// Print to the terminal itself, not through $PAGER
    #[arg(long)]
    no_pager: bool,
    /// Where the project is now, if it has moved
    #[arg(long, value_name = "DIR")]
    cwd: Option<PathBuf>,
    /// Only these files and folders
    #[arg(value_name = "PATH")]
    paths: Vec<PathBuf>,
}

pub async fn diff(router: &Router, id: &str, args: DiffArgs, output: Output) -> Result<Exit> {
    let records = router.records();
    let task = records.find(id)?;
    let caller = caller();
    let moved = |cwd: &PathBuf| existing_directory(&router.paths().expand(cwd));
    let query = DiffQuery { cwd: args.cwd.as_ref().map(moved).transpose()?, ..DiffQuery::new(args.paths, &caller) };
    let print_diff = |diff: &str| {
        let painted = Screen::stdout().diff(diff);
        if args.no_pager { output::raw(painted) } else { pager::page(&painted) }
    };
    if args.patch {
        if output.json {
            return Err(Error::invalid("a patch is bytes, which JSON cannot hold", "Leave `--json` or `--patch` out."));
        }
        let patch = records.patch(&task, &query, &caller).await?;
        if std::io::stdout().is_terminal() {
            // There an agent's control characters could hide a part of it.
            print_diff(&text::visible(&String::from_utf8_lossy(&patch)))?;
        } else {
            output::bytes(&patch)?;
        }
        return Ok(Exit::Success);
    }
    let (changes, diff) = if query.is_plain() {
        let diff = records.diff(&task, &query, 0, if args.stat { 0 } else { usize::MAX }).await?.output;
        (records.changes(&task).await?, diff)
    } else {
        let description = records.narrowed(&task, &query).await?;
        (description.changes, description.diff)
    };
    let changes = Changes { trees: None, ..changes };
    let diff = (!args.stat).then_some(diff);
    match diff {
        _ if output.json => {
            output::json(&json!({"task_id": task.id, "trust": "untrusted", "changes": changes, "diff": diff}))?
        }
        None => output::data(list(&task.id, &changes, usize::MAX, Screen::stdout()))?,
        Some(diff) if diff.is_empty() => output::note(list(&task.id, &changes, LISTED_FILES, Screen::stderr())),
        Some(diff) => {
            print_diff(&diff)?;
            remarks(&changes, LISTED_FILES, Screen::stderr()).for_each(output::note);
        }
    }
    Ok(Exit::Success)
}

pub async fn apply(router: &Router, id: &str, mut options: ApplyOptions, output: Output) -> Result<Exit> {
    let task = router.records().find(id)?;
    let applied = loop {
        match router.apply(&task, &caller(), &options).await {
            Err(doubt) if doubt.code == Code::NeedsForce && !output.json && !options.check && is_confirmed(&doubt) => {
                options.force = true;
            }
            outcome => break outcome?,
        }
    };
    output.report(&applied, || {
        Screen::stdout().paint(&PLAIN, [vec![applied.summary()], applied.details()].concat().join("\n"))
    })?;
    Ok(Exit::success_if(applied.conflicts.is_empty()))
}

fn is_confirmed(doubt: &Error) -> bool {
    if !replies::is_person_at_terminal() {
        return false;
    }
    replies::discard_typed();
    let _ = write!(std::io::stderr(), "So far {}.\nApply it all the same? [y/N] ", inert(&doubt.message));
    let mut answer = String::new();
    std::io::stdin().read_line(&mut answer).is_ok() && replies::is_yes(&answer)
}

pub async fn discard(router: &Router, ids: &[String], output: Output) -> Result<Exit> {
    let records = router.records();
    let tasks = records.follow(&records.find_all(ids)?)?.tasks;
    router.discard(&tasks, &caller()).await?;
    let ids: Vec<&str> = tasks.iter().map(|task| task.id.as_str()).collect();
    output.report(&json!({"discarded": ids}), || format!("Removed the workspace of {}.", ids.join(", ")))?;
    Ok(Exit::Success)
}

fn list(id: &str, changes: &Changes, most_files: usize, screen: Screen) -> String {
    let mut lines = vec![changes.decision.map_or(changes.to_string(), |decision| format!("{changes}; {decision}"))];
    let files = changes.files.iter().take(most_files);
    if screen.is_terminal() {
        let rows: Vec<_> = files.map(|file| file_row(file, screen)).collect();
        lines.extend(output::aligned(&rows).iter().map(|row| format!("  {}", row.trim_end())));
    } else {
        lines.extend(files.map(|file| format!("  {file}")));
    }
    if changes.files_changed > most_files {
        lines.push(format!("  and {} more", changes.files_changed - most_files));
    }
    if changes.commits > 0 {
        let commits = text::count(changes.commits, "commit");
        lines.push(screen.advice("  ", &format!("in {commits}, which `errand apply {id} --branch errand/{id}` keeps")));
    }
    lines.extend(remarks(changes, most_files, screen).map(|remark| format!("  {remark}")));
    lines.join("\n")
}

fn file_row(file: &FileChange, screen: Screen) -> Vec<String> {
    let style = match file.status {
        FileStatus::Added => GOOD,
        FileStatus::Deleted => BAD,
        FileStatus::Modified | FileStatus::Renamed => NOTABLE,
    };
    let from = file.old_path.as_ref().map(|old| format!("{old} → ")).unwrap_or_default();
    let size = file.added.zip(file.removed).map(|(added, removed)| line_counts(added, removed, screen));
    vec![
        screen.paint(&style, file.status),
        size.unwrap_or("binary".into()),
        screen.paint(&PLAIN, format_args!("{from}{}", file.path)),
    ]
}

pub fn line_counts(added: u64, removed: u64, screen: Screen) -> String {
    format!("{} {}", screen.paint(&GOOD, format_args!("+{added}")), screen.paint(&BAD, format_args!("-{removed}")))
}

fn remarks(changes: &Changes, most_names: usize, screen: Screen) -> impl Iterator<Item = String> {
    changes.remarks().map(move |(remark, names)| {
        screen.paint(&NOTABLE, format_args!("{remark}: {}", names[..names.len().min(most_names)].join(", ")))
    })
}

pub fn check_style(state: CheckState) -> Style {
    if state == CheckState::Passed { GOOD } else { BAD }
}

/// The verdict and, unless it passed, the last lines that it printed.
fn verdict(check: &Check, screen: Screen) -> String {
    let verdict = screen.paint(&check_style(check.state), check);
    if check.state == CheckState::Passed {
        return verdict;
    }
    let lines: Vec<&str> = check.output.lines().collect();
    let last = &lines[lines.len().saturating_sub(LISTED_OUTPUT_LINES)..];
    last.iter().fold(verdict, |text, line| format!("{text}\n  {}", screen.paint(&DIM, line)))
}

/// What a result says of its workspace. Empty if it has none.
pub fn summary(result: &TaskResult, screen: Screen) -> String {
    let labelled = |label: &str, text: String| format!("{} {text}", screen.paint(&BOLD, label));
    let changes = result.changes.iter().map(|changes| list(&result.task_id, changes, LISTED_FILES, screen));
    let check = result.check.iter().map(|check| labelled("check:", verdict(check, screen)));
    changes.map(|list| labelled("changes:", list)).chain(check).collect::<Vec<_>>().join("\n")
}

/// How to go on, if any of these has changes that await a decision.
pub fn next_step(results: &[TaskResult]) -> Option<String> {
    let open = results.iter().filter(|result| result.changes.as_ref().is_some_and(Changes::awaits_decision));
    let steps = |TaskResult { task_id: id, .. }: &TaskResult| {
        format!("`errand diff {id}`, then `errand apply {id}` or `errand discard {id}`.")
    };
    match &open.map(steps).collect::<Vec<_>>()[..] {
        [] => None,
        [steps] => Some(format!("The changes are in a copy. Next: {steps}")),
        several => Some(format!("The changes are in copies. Next:\n  {}", several.join("\n  "))),
    }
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
