//! The instruction files that Claude Code's settings turn off.

use serde::Deserialize;

use crate::agent::settings::{DenyScope, read_json};
use crate::config::InstructionSources;
use crate::task::Result;

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
struct ClaudeInstructionSettings {
    claude_md_excludes: Option<Vec<String>>,
}

pub fn adjust_instructions(scope: &DenyScope, sources: &mut InstructionSources) -> Result<()> {
    let mut files = vec![scope.home("CLAUDE_CONFIG_DIR", "~/.claude").join("settings.json")];
    for folder in scope.folders() {
        files.extend([".claude/settings.json", ".claude/settings.local.json"].map(|name| folder.join(name)));
    }
    for file in files {
        let settings: ClaudeInstructionSettings = read_json(&file)?;
        sources.turned_off.extend(settings.claude_md_excludes.into_iter().flatten());
    }
    Ok(())
}
