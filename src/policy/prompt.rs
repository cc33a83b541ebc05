//! The text that the agent gets.

use std::path::Path;

use super::{Facts, schema};
use crate::task::limits::PROMPT_BYTES;
use crate::task::text::fence;
use crate::task::{Access, Code, Error, Request, Result};

const DIRECTORY: &str = "The task's directory is ";
const REPLAY: &str = "This task follows earlier turns of yours, which went like this:";
const CHANGES: &str = "The changes against ";
const TASK: &str = "Task:\n";
const STEERING: &str = "A message about the task. Take it into account, and end with your whole answer:\n";

/// The first line is always errand's, so that no agent reads the task's first word as a slash command.
pub fn compose(request: &Request, access: Access, directory: Option<&Path>, facts: &Facts) -> Result<String> {
    if request.prompt.len() + facts.diff.map_or(0, str::len) > PROMPT_BYTES {
        return Err(Error::new(Code::InputTooLarge, "the prompt and the diff together are over 1 MiB")
            .hint("Shorten the prompt, or name a nearer revision or a subdirectory."));
    }
    let mut parts = Vec::new();
    if let Some(directory) = directory {
        let may = if facts.confinement.commands {
            "read and edit the files in it, and run commands there (`cd` to it first)"
        } else if access == Access::Write {
            "read and edit the files in it"
        } else {
            "read the files in it, and change nothing"
        };
        parts.push(format!(
            "{DIRECTORY}{}. You may {may}. Give tools absolute paths; that includes searches.",
            directory.display()
        ));
        let copy = facts.writing.map(|writing| &writing.workspace).or(request.lookups.workspace.as_ref());
        let copy = copy.filter(|workspace| !workspace.is_in_place());
        if let Some((copy, origin)) =
            copy.and_then(|copy| Some((copy, copy.origin.as_ref()?))).filter(|_| !request.blank)
        {
            parts.push(format!(
                "{} is your own copy of {}. Where the task names a path in the original, use the same one in the copy.",
                copy.root().display(),
                origin.display()
            ));
        }
        for file in facts.instructions.iter().filter(|_| !request.blank && !request.lookups.has_notes) {
            parts.push(format!(
                "The project's notes for agents, from {}:\n{}",
                copy.map_or(file.path.clone(), |copy| copy.counterpart(Some(&file.path))).display(),
                fence("notes", &file.text)
            ));
        }
    }
    parts.extend(replay(request, facts)?);
    if let (Some(revision), Some(diff)) = (&request.diff, facts.diff) {
        parts.push(format!("{CHANGES}{revision}:\n{}", fence("diff", diff)));
    }
    parts.extend(request.output_schema.as_ref().map(schema::instruction));
    parts.push(format!("{TASK}{}", request.prompt));
    Ok(parts.join("\n\n"))
}

fn replay(request: &Request, facts: &Facts) -> Result<Option<String>> {
    let earlier = &request.lookups.replay;
    let turns = earlier.iter().flat_map(|turn| [fence("prompt", &turn.prompt), fence("answer", &turn.answer)]);
    let told = turns.collect::<Vec<_>>().join("\n");
    if told.len() + request.prompt.len() + facts.diff.map_or(0, str::len) > PROMPT_BYTES {
        return Err(Error::new(Code::InputTooLarge, "the earlier turns and the prompt together are over 1 MiB")
            .hint("Start a new task with what matters, and `keep` it."));
    }
    Ok((!earlier.is_empty()).then(|| format!("{REPLAY}\n{told}")))
}

/// A message for a running agent. As in a prompt, the first line is errand's.
pub fn steering(message: &str) -> String {
    format!("{STEERING}{message}")
}

/// The user's own words in a text that [`compose`] or [`steering`] may have made.
pub fn task_in(prompt: &str) -> &str {
    let has_preamble =
        [DIRECTORY, REPLAY, CHANGES, schema::INSTRUCTION].iter().any(|opening| prompt.starts_with(opening));
    let after_preamble = || prompt.split_once(&format!("\n\n{TASK}")).filter(|_| has_preamble).map(|(_, task)| task);
    prompt.strip_prefix(TASK).or(prompt.strip_prefix(STEERING)).or_else(after_preamble).unwrap_or(prompt)
}
