//! `install`, `uninstall`, and the parents' part of `doctor`.

use clap::Args;

use super::Exit;
use super::output::{self, Output};
use crate::parents::{Action, Change, InstallReport, Parent, ParentCheckup, Status};
use crate::router::Router;
use crate::task::{Interval, Result};

#[derive(Args)]
pub struct ParentArgs {
    pub parent: Parent,
    /// Show what would change, and write nothing
    #[arg(long)]
    pub dry_run: bool,
}

pub fn install(router: &Router, target: ParentArgs, wait: Option<Interval>, output: Output) -> Result<Exit> {
    let report = router.install(target.parent, wait, target.dry_run)?;
    show(&report, "is set up already", output)
}

pub fn uninstall(router: &Router, target: ParentArgs, output: Output) -> Result<Exit> {
    let report = router.uninstall(target.parent, target.dry_run)?;
    show(&report, "has nothing of errand's", output)
}

fn show(report: &InstallReport, if_unchanged: &str, output: Output) -> Result<Exit> {
    output.report(report, || {
        let mut lines: Vec<String> = report.files.iter().map(|change| describe(change, report.dry_run)).collect();
        if !report.changed {
            lines.push(format!("{} {if_unchanged}.", report.parent));
        }
        if !report.dry_run && !report.files.is_empty() {
            lines.push(report.next.clone());
        }
        lines.extend(report.warning.map(|warning| format!("warning: {warning}")));
        lines.join("\n")
    })?;
    Ok(Exit::Success)
}

fn describe(change: &Change, dry_run: bool) -> String {
    let (done, planned) = match change.action {
        Action::Create => ("created", "would create"),
        Action::Update => ("updated", "would update"),
        Action::Remove => ("removed", "would remove"),
        Action::Keep => ("kept", "would keep"),
    };
    if !dry_run {
        return format!("{done} {}", change.path.display());
    }
    let settings = change.settings.iter().flat_map(|settings| settings.lines());
    let indented: String = settings.map(|line| format!("\n    {line}")).collect();
    format!("{planned} {}{indented}", change.path.display())
}

pub fn describe_parents(checkups: &[ParentCheckup]) -> String {
    let row = |checkup: &ParentCheckup| {
        let details = match (checkup.status, &checkup.file) {
            (Status::Ready, Some(file)) => file.display().to_string(),
            _ => checkup.problem.iter().chain(&checkup.next).cloned().collect::<Vec<_>>().join("\n"),
        };
        [format!("  {}", checkup.parent), checkup.status.to_string(), details]
    };
    format!("parents:\n{}", output::table(&[], checkups.iter().map(row)))
}

/// Nobody uses every parent, so only those that were set up must work.
pub fn all_work(checkups: &[ParentCheckup]) -> bool {
    checkups.iter().all(|checkup| !checkup.installed || checkup.status == Status::Ready)
}
