//! The text that the agent gets.

use std::path::Path;

use super::spec::{Candidate, TaskSpec};
use super::workspace_plan::WorkspacePlan;
use super::{Facts, check_loop, limits_in_words, notes, schema};
use crate::task::limits::PROMPT_BYTES;
use crate::task::text::fence;
use crate::task::{AttachedDiff, Code, DiffTarget, Error, Exchange, Placement, Result};

const DIRECTORY: &str = "The task's directory is ";
const REPLAY: &str = "This task follows earlier turns of yours, which went like this:";
const CHANGES: &str = "The changes against ";
const ROLE: &str = "Work in this role, which the user has defined:";
const TASK: &str = "Task:\n";
const STEERING: &str = "A message about the task. Take it into account, and end with your whole answer:\n";

/// The first line is always errand's, so that no agent reads the task's first word as a slash command.
pub fn compose(spec: &TaskSpec, candidate: &Candidate, directory: Option<&Path>, facts: &Facts) -> Result<String> {
    let task = spec.prompt.as_deref().unwrap_or_default();
    let changes = facts.diff.map(changes);
    let attached_bytes = task.len() + changes.as_ref().map_or(0, String::len);
    if attached_bytes > PROMPT_BYTES {
        return Err(Error::new(Code::InputTooLarge, "the prompt and the diff together are over 1 MiB")
            .hint("Shorten the prompt, or name a nearer revision or a subdirectory."));
    }
    let mut parts = Vec::new();
    if let Some(directory) = directory {
        let limits =
            limits_in_words::for_the_model(&facts.confinement, candidate.access, directory, &spec.options.add_dir);
        parts.push(format!("{DIRECTORY}{limits}"));
        if !spec.place.is_blank() {
            parts.extend(about_project(facts));
        }
    }
    parts.extend(facts.notes.in_words(facts.workspace_plan));
    parts.extend(replay(spec.thread.replay(), attached_bytes)?);
    parts.extend(changes);
    if let Some(role) =
        candidate.role.as_ref().filter(|role| !role.instructions.is_empty() && !spec.thread.was_told(|| role.digest()))
    {
        parts.push(format!("{ROLE}\n{}", fence("role", &role.instructions)));
    }
    parts.extend(facts.workspace_plan.and_then(|plan| plan.check.as_ref()).map(check_loop::announcement));
    parts.extend(spec.options.output_schema.as_ref().map(schema::instruction));
    parts.push(format!("{TASK}{task}"));
    Ok(parts.join("\n\n"))
}

/// What the workspace is a copy of.
fn about_project(facts: &Facts) -> Vec<String> {
    let copy = facts.workspace_plan.filter(|plan| !plan.workspace.is_in_place());
    let mut parts = Vec::new();
    if let Some(WorkspacePlan { workspace, furnishing, .. }) = copy
        && let Some(origin) = &workspace.origin
    {
        parts.push(match furnishing.placement {
            Placement::AtProject => "You work in your own copy of the project, shown at its usual path.".into(),
            Placement::Apart => format!(
                "{} is your own copy of {}. Where the task names a path in the original, use the same one in the copy.",
                workspace.root().display(),
                origin.display()
            ),
        });
    }
    parts
}

fn changes(diff: &AttachedDiff) -> String {
    let from = &diff.comparison.from;
    let (which, command) = match &diff.comparison.to {
        DiffTarget::WorkTree => ("with the uncommitted ones", format!("git diff {from}")),
        DiffTarget::Index => {
            ("as they are staged, from which the files may differ", format!("git diff --cached {from}"))
        }
        DiffTarget::Commit(to) => {
            ("as they are committed, from which the files may differ", format!("git diff {from} {to}"))
        }
    };
    let mut parts = vec![format!("{CHANGES}{}, {which}:", diff.against), fence("diff", &diff.patch())];
    let left_out = diff.left_out();
    if !left_out.is_empty() {
        parts.push(format!(
            "These have changed too, and are not in the diff. If you can, read what matters of them yourself: \
             a new file as it is, and another with `{command} -- FILE`."
        ));
        parts.push(fence("files", &left_out.join("\n")));
    }
    if !diff.commits.is_empty() {
        let older =
            if diff.older_commits > 0 { format!(", without the first {}", diff.older_commits) } else { String::new() };
        parts.push(format!("The messages of their commits, oldest first{older}:"));
        parts.push(fence("commits", &diff.commits.join("\n\n")));
    }
    parts.join("\n")
}

fn replay(earlier: &[Exchange], attached_bytes: usize) -> Result<Option<String>> {
    if earlier.is_empty() {
        return Ok(None);
    }
    let mut turns = Vec::new();
    for turn in earlier {
        turns.extend(turn.diff.as_ref().map(changes));
        turns.extend([fence("prompt", &turn.prompt), fence("answer", &turn.answer)]);
    }
    let told = turns.join("\n");
    if told.len() + attached_bytes > PROMPT_BYTES {
        return Err(Error::new(Code::InputTooLarge, "the earlier turns and the prompt together are over 1 MiB")
            .hint("Start a new task with what matters, and `keep` it."));
    }
    Ok(Some(format!("{REPLAY}\n{told}")))
}

/// A message for a running agent. As in a prompt, the first line is errand's.
pub fn steering(message: &str) -> String {
    format!("{STEERING}{message}")
}

/// The user's own words in a text that [`compose`] or [`steering`] may have made.
pub fn task_in(prompt: &str) -> &str {
    let has_preamble = [DIRECTORY, notes::USERS_NOTES, REPLAY, CHANGES, ROLE, schema::INSTRUCTION]
        .iter()
        .any(|opening| prompt.starts_with(opening));
    if has_preamble && let Some((_, task)) = prompt.split_once(&format!("\n\n{TASK}")) {
        return task;
    }
    prompt.strip_prefix(TASK).or(prompt.strip_prefix(STEERING)).unwrap_or(prompt)
}
