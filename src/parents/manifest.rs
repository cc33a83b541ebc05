//! Each parent's set-up as data: the files in `config/parents/`.

use std::path::PathBuf;

use serde::Deserialize;
use serde_json::Value;

use super::formats::Fragment;
use super::plan::{Content, SetupPart};
use super::{Parent, SetupContext, disk, grants};
use crate::task::{Interval, Result};

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Manifest {
    pub title: String,
    /// What the user does after installing.
    pub next: String,
    /// A JSON pointer to errand's server entry in the first file. `server.rs` fills that entry in.
    pub server: String,
    /// Likewise to the table that the parent writes when errand is added as its plugin.
    pub plugin: Option<String>,
    pub timeout: Timeout,
    pub forward: Forward,
    files: Vec<File>,
}

/// How long the parent lets a tool call take.
#[derive(Deserialize)]
pub struct Timeout {
    pub default: Interval,
    #[serde(flatten)]
    pub setting: Option<TimeoutSetting>,
}

#[derive(Deserialize)]
pub struct TimeoutSetting {
    pub key: String,
    pub unit: Interval,
}

/// How the parent is told to pass a variable on.
#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Forward {
    /// The entry has a list of names under this key.
    List(String),
    /// The entry's `env` holds this, with the name in place of `{}`.
    Reference(String),
}

#[derive(Deserialize)]
struct File {
    path: Vec<String>,
    macos_path: Option<Vec<String>>,
    /// A JSON pointer to the setting that allows or approves tools. Empty if all of the file does.
    grant: Option<String>,
    #[serde(flatten)]
    content: FileContent,
}

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
enum FileContent {
    Whole(String),
    #[serde(untagged)]
    Shared(Fragment),
}

impl Manifest {
    /// `None` for what is not an MCP client.
    pub fn of(parent: Parent) -> Option<Self> {
        let source = match parent {
            Parent::Codex => include_str!("../../config/parents/codex.toml"),
            Parent::ClaudeCode => include_str!("../../config/parents/claude-code.toml"),
            Parent::Dsh => include_str!("../../config/parents/dsh.toml"),
            Parent::Copilot => include_str!("../../config/parents/copilot.toml"),
            Parent::Gemini => include_str!("../../config/parents/gemini.toml"),
            Parent::Cursor => include_str!("../../config/parents/cursor.toml"),
            Parent::Vscode => include_str!("../../config/parents/vscode.toml"),
            Parent::DshDesktop => return None,
        };
        Some(toml_edit::de::from_str(source).expect("the embedded manifests are valid"))
    }

    /// The file that holds the server entry, and errand's share of it.
    pub fn main_file(&self, context: &SetupContext) -> Result<(PathBuf, &Fragment)> {
        let FileContent::Shared(fragment) = &self.files[0].content else {
            unreachable!("a manifest's first file is the parent's own config")
        };
        Ok((self.files[0].locate(context)?, fragment))
    }

    /// What that file holds now at a JSON pointer.
    pub fn saved(&self, pointer: &str, context: &SetupContext) -> Result<Option<Value>> {
        let (path, fragment) = self.main_file(context)?;
        let Some(text) = disk::read(&path)? else { return Ok(None) };
        Ok(fragment.read(&text).map_err(|cause| disk::unusable(&path, cause))?.pointer(pointer).cloned())
    }

    /// All files, with the settings added to the server entry.
    pub fn parts(&self, settings: serde_json::Map<String, Value>, context: &SetupContext) -> Result<Vec<SetupPart>> {
        let (path, fragment) = self.main_file(context)?;
        let mut fragment = fragment.clone();
        let entry = fragment.value_mut().pointer_mut(&self.server).expect("the manifest has a server entry");
        let fixed = entry.as_object().into_iter().flatten().map(|(key, value)| (key.clone(), value.clone()));
        *entry = settings.into_iter().chain(fixed).collect();

        let mut parts = vec![SetupPart { path, content: Content::Shared(fragment) }];
        for file in &self.files[1..] {
            let content = match &file.content {
                FileContent::Whole(text) => Content::Whole(text.clone()),
                FileContent::Shared(fragment) => Content::Shared(fragment.clone()),
            };
            parts.push(SetupPart { path: file.locate(context)?, content });
        }
        Ok(parts)
    }

    pub fn keep_stricter_choices(&self, parts: Vec<SetupPart>, was_set_up: bool) -> Result<Vec<SetupPart>> {
        let respect = |(part, file): (SetupPart, &File)| match &file.grant {
            Some(grant) => grants::respect(part, grant, grant.starts_with(&self.server), was_set_up).transpose(),
            None => Some(Ok(part)),
        };
        parts.into_iter().zip(&self.files).filter_map(respect).collect()
    }
}

impl File {
    fn locate(&self, context: &SetupContext) -> Result<PathBuf> {
        match &self.macos_path {
            Some(macos_path) if cfg!(target_os = "macos") => context.first_path(macos_path),
            _ => context.first_path(&self.path),
        }
    }
}
