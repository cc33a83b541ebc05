//! The text that the agent gets.

use std::path::Path;

use super::spec::TaskSpec;
use super::workspace_plan::WorkspacePlan;
use super::{Facts, limits_in_words, notes, schema};
use crate::task::limits::PROMPT_BYTES;
use crate::task::text::fence;
use crate::task::{Access, Code, Error, Exchange, Placement, Result};

const DIRECTORY: &str = "The task's directory is ";
const REPLAY: &str = "This task follows earlier turns of yours, which went like this:";
const CHANGES: &str = "The changes against ";
const TASK: &str = "Task:\n";
const STEERING: &str = "A message about the task. Take it into account, and end with your whole answer:\n";

/// The first line is always errand's, so that no agent reads the task's first word as a slash command.
pub fn compose(spec: &TaskSpec, access: Access, directory: Option<&Path>, facts: &Facts) -> Result<String> {
    let task = spec.prompt.as_deref().unwrap_or_default();
    let attached_bytes = task.len() + facts.diff.map_or(0, str::len);
    if attached_bytes > PROMPT_BYTES {
        return Err(Error::new(Code::InputTooLarge, "the prompt and the diff together are over 1 MiB")
            .hint("Shorten the prompt, or name a nearer revision or a subdirectory."));
    }
    let mut parts = Vec::new();
    if let Some(directory) = directory {
        let limits = limits_in_words::for_the_model(&facts.confinement, access, directory, &spec.options.add_dir);
        parts.push(format!("{DIRECTORY}{limits}"));
        if !spec.place.is_blank() {
            parts.extend(about_project(facts));
        }
    }
    parts.extend(facts.notes.in_words(facts.workspace_plan));
    parts.extend(replay(spec.thread.replay(), attached_bytes)?);
    if let (Some(revision), Some(diff)) = (&spec.options.diff, facts.diff) {
        parts.push(format!("{CHANGES}{revision}:\n{}", fence("diff", diff)));
    }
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

fn replay(earlier: &[Exchange], attached_bytes: usize) -> Result<Option<String>> {
    if earlier.is_empty() {
        return Ok(None);
    }
    let turns = earlier.iter().flat_map(|turn| [fence("prompt", &turn.prompt), fence("answer", &turn.answer)]);
    let told = turns.collect::<Vec<_>>().join("\n");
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
    let has_preamble = [DIRECTORY, notes::USERS_NOTES, REPLAY, CHANGES, schema::INSTRUCTION]
        .iter()
        .any(|opening| prompt.starts_with(opening));
    if has_preamble && let Some((_, task)) = prompt.split_once(&format!("\n\n{TASK}")) {
        return task;
    }
    prompt.strip_prefix(TASK).or(prompt.strip_prefix(STEERING)).unwrap_or(prompt)
}
