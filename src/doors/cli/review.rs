//! `review`, and how findings are shown.

use std::path::{Path, PathBuf};

use super::output::{self, Output};
use super::screen::{BAD, BOLD, CODE, DIM, NOTABLE, PLAIN, Screen};
use super::{Exit, caller, dry_run, markdown, results, run};
use crate::router::Router;
use crate::task::text::{self, parse_name};
use crate::task::{Finding, Result, ReviewRequest, ReviewResult, ReviewSummary, Severity, TaskResult};

#[derive(clap::Args)]
pub struct ReviewArgs {
    #[command(flatten)]
    request: ReviewRequest,
    /// Exit with 1 if a finding is at least this severe: high, medium or low
    #[arg(long, value_name = "SEVERITY", value_parser = parse_name::<Severity>)]
    fail_on: Option<Severity>,
    /// Print the review's id and return at once; `errand wait ID` prints the findings
    #[arg(long, conflicts_with = "fail_on")]
    background: bool,
    /// Show what would run, and start nothing
    #[arg(long)]
    dry_run: bool,
}

pub async fn review(router: &Router, args: ReviewArgs, output: Output) -> Result<Exit> {
    let caller = caller();
    let request = router.review_request(args.request, &caller).await?;
    if args.dry_run {
        return dry_run::show(router, request, output).await;
    }
    let interrupts = run::interrupts()?;
    let mut tasks = router.start_all(request, &caller).await?;
    if !args.background {
        let Some(ended) = run::until_ended(router, &tasks, interrupts).await? else { return Ok(Exit::Failure) };
        tasks = ended.tasks;
    }
    let review = router.review_of(&tasks, usize::MAX, &caller).await?.expect("they were started as one");
    if args.background {
        return output.report(&review, || review.review_id.clone()).map(|()| Exit::Success);
    }
    let is_too_severe = |finding: &Finding| args.fail_on.is_some_and(|least| finding.severity >= least);
    let exit = report(&review, output)?;
    Ok(if review.findings.iter().any(is_too_severe) { Exit::Failure } else { exit })
}

/// It fails if a reviewer did, since a review that is incomplete must not pass for a clean one.
pub fn report(review: &ReviewResult, output: Output) -> Result<Exit> {
    if output.json {
        output::json(review)?;
    } else {
        print(review)?;
    }
    Ok(Exit::success_if(review.tasks.iter().all(TaskResult::is_success)))
}

pub fn print(review: &ReviewResult) -> Result<()> {
    let here = std::env::current_dir().unwrap_or_default();
    for finding in &review.findings {
        output::data(describe(finding, &relative(&review.directory.join(&finding.path), &here), Screen::stdout()))?;
    }
    closing_notes(review, Screen::stderr()).into_iter().for_each(output::note);
    Ok(())
}

fn describe(finding: &Finding, path: &Path, screen: Screen) -> String {
    let Finding { severity, title, detail, reviewers, .. } = finding;
    let heading = format!(
        "{}: {}: {} {}",
        screen.paint(&CODE, finding.place(path.display())),
        paint_severity(*severity, screen),
        screen.paint(&BOLD, title),
        screen.paint(&DIM, format_args!("[{}]", reviewers.join(", ")))
    );
    let mut lines = vec![heading];
    match (&finding.code, finding.line) {
        (Some(code), Some(line)) => {
            lines.push(format!("  {} {}", screen.paint(&DIM, format_args!("{line} |")), screen.paint(&PLAIN, code)));
        }
        _ if !finding.anchored => {
            lines.push(screen.paint(&DIM, "  (This place is not in the code that was reviewed.)"))
        }
        _ => {}
    }
    let prose = |text: &str, indent: &str| (!text.is_empty()).then(|| markdown::indented(text, indent, screen));
    lines.extend(prose(detail, "  "));
    for other in &finding.also {
        let severity = paint_severity(other.severity, screen);
        lines.push(format!("  Also {} ({severity}): {}", other.reviewer, screen.paint(&PLAIN, &other.title)));
        lines.extend(prose(&other.detail, "    "));
    }
    lines.join("\n") + "\n"
}

fn paint_severity(severity: Severity, screen: Screen) -> String {
    let style = match severity {
        Severity::High => BAD.bold(),
        Severity::Medium => NOTABLE,
        Severity::Low => PLAIN,
    };
    screen.paint(&style, severity)
}

fn closing_notes(review: &ReviewResult, screen: Screen) -> Vec<String> {
    let summary = |ReviewSummary { reviewer, summary }: &ReviewSummary| {
        screen.advice(&screen.paint(&BOLD, format_args!("{reviewer}: ")), summary)
    };
    let mut notes: Vec<String> = review.summaries.iter().map(summary).collect();
    for TaskResult { task_id, provider, state, error, .. } in &review.tasks {
        match error {
            Some(error) => {
                notes.push(format!("{provider} gave no review (task {task_id}).\n{}", output::explain(error)))
            }
            None if !state.is_final() => notes.push(format!("{provider} is still {state} (task {task_id}).")),
            None => {}
        }
    }
    notes.extend(review.tasks.iter().find_map(results::diff_note).map(|note| screen.paint(&NOTABLE, note)));
    notes.extend(review.tasks.iter().find_map(TaskResult::sandbox_notice).map(|note| screen.paint(&NOTABLE, note)));
    let by = text::count(review.tasks.len(), "reviewer");
    let by =
        if review.summaries.len() < review.tasks.len() { format!("{} of {by}", review.summaries.len()) } else { by };
    let more =
        if review.more_findings > 0 { format!(" (and {} not shown)", review.more_findings) } else { String::new() };
    let findings = text::count(review.findings.len(), "finding");
    let total = format!("Review {}: {findings}{more} by {by}, in {}.", review.review_id, review.reviewed);
    notes.push(screen.paint(&BOLD, total));
    notes
}

/// As an editor or a terminal can open it from here.
fn relative(path: &Path, here: &Path) -> PathBuf {
    let shared = path.iter().zip(here).take_while(|(one, other)| one == other).count();
    if shared <= 1 {
        return path.to_owned();
    }
    here.iter().skip(shared).map(|_| "..".as_ref()).chain(path.iter().skip(shared)).collect()
}
