//! The instruction files and folders of skills that OpenCode's config names.

use serde::Deserialize;

use super::rules::{repository_files, user_files};
use crate::agent::settings::{DenyScope, read_json};
use crate::config::{InstructionName, InstructionSources};
use crate::task::Result;

#[derive(Default, Deserialize)]
#[serde(default)]
struct OpenCodeInstructionSettings {
    instructions: Vec<String>,
    skills: OpenCodeSkillSettings,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct OpenCodeSkillSettings {
    paths: Vec<String>,
}

impl OpenCodeInstructionSettings {
    fn skill_patterns(&self) -> impl Iterator<Item = String> {
        self.skills.paths.iter().map(|folder| format!("{}/**/SKILL.md", folder.trim_end_matches('/')))
    }
}

pub fn adjust_instructions(scope: &DenyScope, sources: &mut InstructionSources) -> Result<()> {
    let is_absolute = |name: &str| name.starts_with('/') || name.starts_with("~/");
    for file in user_files(scope) {
        let settings: OpenCodeInstructionSettings = read_json(&file)?;
        for pattern in settings.skill_patterns() {
            let skills = if is_absolute(&pattern) { &mut sources.user_skills } else { &mut sources.project_skills };
            skills.push(pattern);
        }
        for name in settings.instructions {
            if is_absolute(&name) {
                let plain_start = name.split('/').take_while(|part| !part.contains(['*', '?', '[']));
                sources.read_by_agent.push(plain_start.collect::<Vec<_>>().join("/") + "/");
                sources.user_files.push(InstructionName::One(name));
            } else {
                sources.configured_files.push(name);
            }
        }
    }
    // Whatever a repository names is held to what the task may read.
    let expand = |name: &str| scope.paths.expand(name).to_string_lossy().into_owned();
    for file in repository_files(scope) {
        let settings: OpenCodeInstructionSettings = read_json(&file)?;
        sources.project_skills.extend(settings.skill_patterns().map(|pattern| expand(&pattern)));
        sources.configured_files.extend(settings.instructions.iter().map(|name| expand(name)));
    }
    Ok(())
}
