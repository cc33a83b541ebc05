//! `review`, and how findings are shown.

use std::path::{Path, PathBuf};

use super::output::{self, Output};
use super::{Exit, caller, dry_run, run};
use crate::router::Router;
use crate::task::text::{self, parse_name};
use crate::task::{Finding, Result, ReviewRequest, ReviewResult, Severity, TaskResult};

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
        let here = std::env::current_dir().unwrap_or_default();
        for finding in &review.findings {
            output::data(describe(finding, &relative(&review.directory.join(&finding.path), &here)))?;
        }
        closing_notes(review).into_iter().for_each(output::note);
    }
    Ok(Exit::success_if(review.tasks.iter().all(TaskResult::is_success)))
}

fn describe(finding: &Finding, path: &Path) -> String {
    let Finding { severity, title, detail, reviewers, .. } = finding;
    let mut lines = vec![format!("{}: {severity}: {title} [{}]", finding.place(path.display()), reviewers.join(", "))];
    match (&finding.code, finding.line) {
        (Some(code), Some(line)) => lines.push(format!("  {line} | {code}")),
        _ if !finding.anchored => lines.push("  (This place is not in the code that was reviewed.)".into()),
        _ => {}
    }
    lines.extend(detail.lines().map(|line| format!("  {line}")));
    for other in &finding.also {
        lines.push(format!("  Also {} ({}): {}", other.reviewer, other.severity, other.title));
        lines.extend(other.detail.lines().map(|line| format!("    {line}")));
    }
    lines.join("\n") + "\n"
}

fn closing_notes(review: &ReviewResult) -> Vec<String> {
    let mut notes: Vec<String> =
        review.summaries.iter().map(|one| format!("{}: {}", one.reviewer, one.summary)).collect();
    for TaskResult { task_id, provider, state, error, .. } in &review.tasks {
        match error {
            Some(error) => {
                notes.push(format!("{provider} gave no review (task {task_id}).\n{}", output::explain(error)))
            }
            None if !state.is_final() => notes.push(format!("{provider} is still {state} (task {task_id}).")),
            None => {}
        }
    }
    notes.extend(review.tasks.iter().find_map(run::diff_note));
    let by = text::count(review.tasks.len(), "reviewer");
    let by =
        if review.summaries.len() < review.tasks.len() { format!("{} of {by}", review.summaries.len()) } else { by };
    let more =
        if review.more_findings > 0 { format!(" (and {} not shown)", review.more_findings) } else { String::new() };
    let findings = text::count(review.findings.len(), "finding");
    notes.push(format!("Review {}: {findings}{more} by {by}, in {}.", review.review_id, review.reviewed));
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
