//! `list`.

use jiff::Timestamp;
use jiff::tz::TimeZone;
use serde::Serialize;
use serde_json::json;

use super::args::List;
use super::output::{self, Output};
use super::screen::{DIM, PLAIN, Screen};
use super::{Exit, changes, tasks};
use crate::router::{Filter, Router};
use crate::task::{Result, Task, Unit, Usage, text};

const COLUMNS: [&str; 8] = ["ID", "STATE", "PROVIDER", "CREATED", "TOOK", "COST", "CHECK", "CHANGES"];
/// What gives way on a narrow terminal, in order, and unless how many columns are left over for the description.
const DISPENSABLE: [(&str, usize); 4] =
    [("TOOK", NARROWEST_DESCRIPTION + 2), ("CHECK", 0), ("CREATED", 0), ("COST", 0)];
const DESCRIPTION_BYTES: usize = 60;
/// With fewer columns left for them, descriptions get lines of their own.
const NARROWEST_DESCRIPTION: usize = 20;

#[derive(Serialize)]
struct ListedTask {
    #[serde(flatten)]
    task: Task,
    usage: Usage,
    changes: Option<ChangeTotals>,
}

#[derive(Serialize)]
struct ChangeTotals {
    files_changed: usize,
    added: u64,
    removed: u64,
}

pub fn list(router: &Router, list: List, output: Output) -> Result<Exit> {
    let List { state, provider, project, search, before, limit } = list;
    // A project that has been deleted still has its tasks.
    let project = project.map(|path| path.canonicalize().or_else(|_| std::path::absolute(&path)).unwrap_or(path));
    let project = project.map(|path| path.to_string_lossy().into_owned());
    let is_narrowed = state.is_some() || [&provider, &project, &search, &before].iter().any(|part| part.is_some());
    let tasks = router.records().list(&Filter { state, provider, project, search, before, limit: Some(limit) })?;
    if tasks.is_empty() && !output.json {
        output::advise(if is_narrowed {
            "No task matches."
        } else {
            "No tasks. `errand run -p demo hello` starts one."
        });
        return Ok(Exit::Success);
    }
    print(router, tasks, output)
}

fn print(router: &Router, tasks: Vec<Task>, output: Output) -> Result<Exit> {
    let records = router.records();
    let mut listed = Vec::new();
    for task in tasks {
        let changes = records.stored_changes(&task)?.map(|changes| ChangeTotals {
            files_changed: changes.files_changed,
            added: changes.added,
            removed: changes.removed,
        });
        listed.push(ListedTask { usage: records.usage(&task)?, changes, task });
    }
    output.report(&json!({"tasks": listed}), || table(&listed, Screen::stdout()))?;
    Ok(Exit::Success)
}

fn table(listed: &[ListedTask], screen: Screen) -> String {
    let lines = fitted(&listed.iter().map(|one| cells(one, screen)).collect::<Vec<_>>(), screen);
    let descriptions = ["TASK"].into_iter().chain(listed.iter().map(|one| one.task.description.as_str()));
    let describe = |(at, (line, description)): (usize, (&String, &str))| {
        let Some(width) = screen.width() else { return format!("{line}{}", text::cut(description, DESCRIPTION_BYTES)) };
        let description = screen.paint(if at == 0 { &DIM } else { &PLAIN }, description);
        match width.saturating_sub(console::measure_text_width(line)) {
            room @ NARROWEST_DESCRIPTION.. => format!("{line}{}", console::truncate_str(&description, room, "…")),
            _ if at == 0 => line.trim_end().to_owned(),
            _ => format!("{}\n  {}", line.trim_end(), console::truncate_str(&description, width.max(4) - 2, "…")),
        }
    };
    lines.iter().zip(descriptions).enumerate().map(describe).collect::<Vec<_>>().join("\n")
}

/// The header and the rows. A terminal gets the columns that say something and have room.
fn fitted(rows: &[[String; COLUMNS.len()]], screen: Screen) -> Vec<String> {
    let header = COLUMNS.map(|name| screen.paint(&DIM, name));
    let lay_out = |shown: &[usize]| {
        let pick = |row: &[String; COLUMNS.len()]| shown.iter().map(|at| row[*at].clone()).collect();
        output::aligned(&[&header].into_iter().chain(rows).map(pick).collect::<Vec<_>>())
    };
    let mut shown: Vec<usize> = (0..COLUMNS.len()).collect();
    if let Some(width) = screen.width() {
        shown.retain(|at| rows.iter().any(|row| !row[*at].is_empty()));
        for (name, spared) in DISPENSABLE {
            if lay_out(&shown).iter().any(|line| console::measure_text_width(line.trim_end()) + spared > width) {
                shown.retain(|at| COLUMNS[*at] != name);
            }
        }
    }
    lay_out(&shown)
}

fn cells(ListedTask { task, usage, changes }: &ListedTask, screen: Screen) -> [String; COLUMNS.len()] {
    let changes = changes.as_ref().map(|totals| match task.decision {
        Some(decision) => decision.to_string(),
        None if totals.files_changed == 0 => "none".into(),
        None => changes::line_counts(totals.added, totals.removed, screen),
    });
    [
        task.id.clone(),
        screen.state(task.state, task.check_state),
        task.provider.clone(),
        if screen.is_terminal() { short_time(task.created_at) } else { text::local_time(task.created_at) },
        task.duration_ms().map(tasks::duration).unwrap_or_default(),
        cost(usage),
        task.check_state.map(|check| screen.paint(&changes::check_style(check), check)).unwrap_or_default(),
        changes.unwrap_or_default(),
    ]
}

/// In the first unit that is known, with the signs of `errand usage`. Unknown is not zero.
fn cost(usage: &Usage) -> String {
    let known =
        [Unit::Credits, Unit::Usd, Unit::Tokens].into_iter().find_map(|unit| Some((unit, usage.spend.of(unit)?)));
    let Some((unit, count)) = known else { return "-".into() };
    let estimate = if unit == Unit::Usd && usage.usd_is_estimate { "~" } else { "" };
    format!("{estimate}{}{}", unit.show(count), if usage.incomplete { "+" } else { "" })
}

/// In the user's time zone, without what it shares with today.
fn short_time(moment: Timestamp) -> String {
    let then = moment.to_zoned_datetime(TimeZone::system());
    let now = Timestamp::now().to_zoned_datetime(TimeZone::system());
    let format = match (then.year() == now.year(), then.date() == now.date()) {
        (_, true) => "%H:%M",
        (true, false) => "%b %-d %H:%M",
        (false, false) => "%Y-%m-%d",
    };
    then.strftime(format).to_string()
}
