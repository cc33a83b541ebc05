//! Who may bring a task's changes into the user's project, and when they must say so twice.

use std::path::PathBuf;

use crate::config::Config;
use crate::task::{Access, ApplyOptions, Caller, Changes, Check, CheckState, Code, Error, Result, State, Task, text};

/// Who may apply or discard a task's changes. `paths` are the files that it changed.
pub fn check_decision(caller: &Caller, config: &Config, paths: &[PathBuf]) -> Result<()> {
    let refuse = |message: &str, or: &str| {
        Err(Error::new(Code::AccessNotAllowed, message)
            .hint(format!("The user can run `errand apply` or `errand discard`{or}.")))
    };
    let mut accesses = paths.iter().map(|path| caller.access_in(Some(path))).chain([caller.access]).flatten();
    if accesses.any(|access| access < Access::Write) {
        return refuse("the caller may not write there itself, so it cannot apply or discard changes", "");
    }
    if caller.is_bound_by_config() && config.general.no_apply_for.contains(&caller.name) {
        return refuse(
            "applying and discarding are off for this parent",
            ", or set `no_apply_for = []` in errand's config",
        );
    }
    Ok(())
}

pub fn check_options(options: &ApplyOptions) -> Result<()> {
    let clash = match options {
        ApplyOptions { undo: true, branch: Some(_), .. } => "`undo` and `branch`",
        ApplyOptions { undo: true, paths, .. } if !paths.is_empty() => "`undo` and `paths`",
        ApplyOptions { merge: true, branch: Some(_), .. } => "`merge` and `branch`",
        _ => return Ok(()),
    };
    Err(Error::invalid(format!("{clash} exclude each other"), "Give one of them."))
}

/// What makes the work itself doubtful, wherever it lands.
pub fn doubts_about_work(task: &Task, check: Option<&Check>) -> Vec<String> {
    match check {
        _ if task.state != State::Succeeded => vec![format!("the task did not succeed ({})", task.state)],
        Some(check) if check.state != CheckState::Passed => vec![format!("its check did not pass: {check}")],
        _ => Vec::new(),
    }
}

/// The user's files, as far as they bear on whether the changes still belong there.
pub struct Destination {
    /// The branch at the task's start and now, if they differ. `None` is a detached HEAD.
    pub branch_change: Option<[Option<String>; 2]>,
    /// Another attempt at the same task that has been applied.
    pub applied_rival: Option<String>,
    /// For a task that was applied before and is no longer in the files: a later one that may have taken it out.
    pub applied_since: Option<String>,
}

pub fn doubts_about_files(changes: &Changes, destination: Destination) -> Vec<String> {
    let mut doubts = Vec::new();
    if let Some(branches) = destination.branch_change {
        let [then, now] = branches.map(|name| name.map_or("a detached HEAD".into(), |name| text::label(&name)));
        doubts.push(format!("it started on {then}, and the project is now on {now}"));
    }
    doubts.extend(destination.applied_rival.map(|id| format!("{id}, another attempt at it, is applied already")));
    doubts.extend(
        destination.applied_since.map(|id| format!("it was applied before, and {id} may have taken it out again")),
    );
    if changes.set_aside.iter().any(|name| name.starts_with("stash@")) {
        doubts
            .push("the agent left work in git's stash, which may include yours and which only `--branch` takes".into());
    }
    doubts
}

pub fn refuse_doubts(doubts: &[String], options: &ApplyOptions) -> Result<()> {
    if doubts.is_empty() || options.force {
        return Ok(());
    }
    Err(Error::new(Code::NeedsForce, format!("nothing was applied: {}", doubts.join("; ")))
        .hint("Read `errand diff`. If it is wanted all the same, add `--force`."))
}
