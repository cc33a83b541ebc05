//! The text that the agent gets.

use std::path::Path;

use super::Facts;
use crate::task::limits::PROMPT_BYTES;
use crate::task::text::fence;
use crate::task::{Access, Code, Error, Request, Result};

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
            "The task's directory is {}. You may {may}. Give tools absolute paths; that includes searches.",
            directory.display()
        ));
        let copy = facts.writing.map(|writing| &writing.workspace).filter(|workspace| !workspace.is_in_place());
        if let Some((copy, origin)) =
            copy.and_then(|copy| Some((copy, copy.origin.as_ref()?))).filter(|_| !request.blank)
        {
            parts.push(format!(
                "{} is your own copy of {}. Where the task names a path in the original, use the same one in the copy.",
                copy.root().display(),
                origin.display()
            ));
        }
        for file in facts.instructions.iter().filter(|_| !request.blank) {
            parts.push(format!(
                "The project's notes for agents, from {}:\n{}",
                copy.map_or(file.path.clone(), |copy| copy.counterpart(Some(&file.path))).display(),
                fence("notes", &file.text)
            ));
        }
    }
    if let (Some(revision), Some(diff)) = (&request.diff, facts.diff) {
        parts.push(format!("The changes against {revision}:\n{}", fence("diff", diff)));
    }
    parts.push(format!("Task:\n{}", request.prompt));
    Ok(parts.join("\n\n"))
}
