//! The further names for instruction files that the settings of Gemini CLI or Qwen Code give.

use std::path::{Path, PathBuf};

use serde::Deserialize;

use crate::agent::settings::{DenyScope, read_json};
use crate::config::{InstructionName, InstructionSources};
use crate::task::Result;

#[derive(Default, Deserialize)]
#[serde(default)]
struct ContextSettings {
    context: ContextFileSetting,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct ContextFileSetting {
    file_name: Option<InstructionName>,
}

pub fn adjust_instructions(scope: &DenyScope, sources: &mut InstructionSources) -> Result<()> {
    add_file_names(scope, &super::own_folder(scope.provider, scope.ambient, scope.paths), ".gemini", sources)
}

/// `folder` is the name of the agent's folder, in a repository and in the user's home.
pub(super) fn add_file_names(
    scope: &DenyScope,
    home: &Path,
    folder: &str,
    sources: &mut InstructionSources,
) -> Result<()> {
    let add = |list: &mut Vec<InstructionName>, name: String| {
        if !list.iter().any(|known| known.choices().contains(&name)) {
            list.push(InstructionName::One(name));
        }
    };
    for name in file_names(home.to_owned())? {
        add(&mut sources.user_files, format!("~/{folder}/{name}"));
        add(&mut sources.project_files, name);
    }
    for top in scope.folders() {
        for name in file_names(top.join(folder))? {
            add(&mut sources.project_files, name);
        }
    }
    Ok(())
}

fn file_names(folder: PathBuf) -> Result<Vec<String>> {
    let settings: ContextSettings = read_json(&folder.join("settings.json"))?;
    Ok(settings.context.file_name.map(|names| names.choices().to_vec()).unwrap_or_default())
}
