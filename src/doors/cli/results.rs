//! How the results of tasks are printed.

use super::output::{self, Output};
use super::screen::{BOLD, CODE, DIM, NOTABLE, Screen};
use super::{Exit, caller, changes, markdown, review};
use crate::router::Router;
use crate::task::{Result, Task, TaskResult};

/// A person is shown a diff of up to this many lines with the result.
const INLINE_DIFF_LINES: usize = 40;

pub struct WatchedTasks {
    pub tasks: Vec<Task>,
    /// Their progress was shown meanwhile.
    pub was_live: bool,
}

pub async fn conclude(router: &Router, WatchedTasks { tasks, was_live }: WatchedTasks, output: Output) -> Result<Exit> {
    if let Some(review) = router.review_of(&tasks, usize::MAX, &caller()).await? {
        return review::report(&review, output);
    }
    let results = router.records().results(tasks, usize::MAX).await?;
    if output.json {
        output::json(&output::one_or_all(&results))?;
    } else {
        print_all(&results, was_live)?;
    }
    Ok(Exit::success_if(results.iter().all(TaskResult::is_success)))
}

fn print_all(results: &[TaskResult], was_live: bool) -> Result<()> {
    let is_several = results.len() > 1;
    for result in results {
        if is_several {
            print_heading(&format!("{} ({})", result.task_id, result.provider), &state(result, Screen::stdout()))?;
        }
        print_one(result, was_live)?;
    }
    if is_several && results.iter().all(|result| result.group_id.is_some()) {
        print_comparison(results)?;
    }
    print_next_step(results);
    Ok(())
}

/// Sets one of several results off. The state is painted already.
pub fn print_heading(title: &str, state: &str) -> Result<()> {
    let screen = Screen::stdout();
    let gap = if screen.is_terminal() { "\n" } else { "" };
    output::data(format_args!("{gap}{}: {state}", screen.paint(&BOLD, format_args!("== {title}"))))
}

pub fn print_comparison(results: &[TaskResult]) -> Result<()> {
    output::data(format_args!("\n{}", changes::comparison(results)))
}

pub fn print_next_step(results: &[TaskResult]) {
    if let Some(step) = changes::next_step(results) {
        output::advise(&step);
    }
}

pub fn state(result: &TaskResult, screen: Screen) -> String {
    screen.state(result.state, result.check.as_ref().map(|check| check.state))
}

/// The answer goes to stdout, and all else to stderr.
pub fn print_one(result: &TaskResult, was_live: bool) -> Result<()> {
    let answer = &result.page.output;
    if !answer.is_empty() {
        output::data(markdown::answer(answer.strip_suffix('\n').unwrap_or(answer), Screen::stdout()))?;
    }
    let screen = Screen::stderr();
    if screen.is_terminal() && Screen::stdout().is_terminal() && !answer.is_empty() {
        output::note("");
    }
    let warn = |line: String| output::note(screen.paint(&NOTABLE, line));
    result.attempts.iter().for_each(|attempt| warn(format!("passed over {}: {}", attempt.provider, attempt.error)));
    if !was_live {
        result.denied.iter().for_each(|denial| warn(format!("denied: {} {}", denial.tool, denial.detail)));
    }
    if let Some(note) = diff_note(result) {
        warn(note);
    }
    if let Some(notice) = result.sandbox_notice() {
        warn(notice.into());
    }
    if result.page.truncated {
        warn("The answer passed 8 MiB, and the rest was not stored.".into());
    }
    print_workspace(result, screen);
    if let Some(error) = &result.error {
        output::note(output::explain(error));
    }
    if result.replayed {
        output::note("The earlier task was not kept, so a fresh agent was told its prompt and answer.");
    }
    if let Some(conversation) = &result.conversation_id {
        let command = screen.paint(&CODE, format_args!("errand run --continue {conversation} PROMPT"));
        output::note(format_args!("To go on: {command}"));
    }
    if was_live || !result.is_success() {
        let task = screen.paint(&DIM, format_args!("task {} ({}):", result.task_id, result.provider));
        let usage = screen.paint(&DIM, format_args!("; {}", result.usage));
        output::note(format_args!("{task} {}{usage}", state(result, screen)));
    }
    Ok(())
}

fn print_workspace(result: &TaskResult, screen: Screen) {
    let summary = changes::summary(result, screen);
    if summary.is_empty() {
        return;
    }
    if screen.is_terminal()
        && result.group_id.is_none()
        && let Some(diff) = &result.diff
        && diff.lines().count() <= INLINE_DIFF_LINES
    {
        output::note(screen.diff(diff));
    }
    output::note(summary);
}

/// What the agent was not sent of the user's changes.
pub fn diff_note(result: &TaskResult) -> Option<String> {
    (!result.not_attached.is_empty())
        .then(|| format!("Named, and not sent in the diff:\n  {}", result.not_attached.join("\n  ")))
}
