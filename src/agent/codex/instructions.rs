//! The names of instruction files that Codex's settings add, and the skills that they turn off.

use serde::Deserialize;

use super::deny_rules::{read, users_files};
use crate::agent::DenyScope;
use crate::config::{InstructionName, InstructionSources};
use crate::task::Result;

const USUAL_NAME: &str = "AGENTS.md";

#[derive(Default, Deserialize)]
#[serde(default)]
struct CodexInstructionSettings {
    project_doc_fallback_filenames: Vec<String>,
    skills: CodexSkillSettings,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct CodexSkillSettings {
    config: Vec<CodexSkillSwitch>,
}

#[derive(Deserialize)]
struct CodexSkillSwitch {
    path: Option<String>,
    enabled: Option<bool>,
}

pub fn adjust_instructions(scope: &DenyScope, sources: &mut InstructionSources) -> Result<()> {
    for file in users_files(scope) {
        let settings: CodexInstructionSettings = read(&file)?.unwrap_or_default();
        for name in &mut sources.project_files {
            if let InstructionName::FirstOf(choices) = name
                && choices.iter().any(|choice| choice == USUAL_NAME)
            {
                choices.extend(settings.project_doc_fallback_filenames.iter().cloned());
            }
        }
        let switched_off = settings.skills.config.into_iter().filter(|skill| skill.enabled == Some(false));
        for path in switched_off.filter_map(|skill| skill.path) {
            sources.turned_off.push(globset::escape(&scope.paths.expand(path).to_string_lossy()));
        }
    }
    Ok(())
}
