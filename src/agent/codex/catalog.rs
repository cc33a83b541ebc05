//! Codex's models. Codex sends any model and effort on unchecked, and takes some tools from its catalog.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use super::messages::{CodexConfigLayer, CodexConfigReply, CodexModel, CodexSettings};
use crate::agent::{Launcher, Start, failure};
use crate::policy::Model;
use crate::task::{Code, Error, Image, Result};

pub struct CodexCatalog {
    models: Vec<CodexModel>,
    /// A gateway has models of its own, and the default in the user's Codex config is theirs to choose.
    takes_unlisted: bool,
}

impl CodexCatalog {
    pub fn new(models: Vec<CodexModel>, settings: &CodexConfigReply) -> Self {
        let is_gateway = settings.config.model_provider() != CodexSettings::OPENAI;
        let model_origin = settings.origins.model.as_ref();
        let is_from_errand = model_origin.is_some_and(|origin| origin.name == CodexConfigLayer::SessionFlags);
        Self { models, takes_unlisted: is_gateway || !is_from_errand }
    }

    pub fn offered(&self, default: &str) -> Vec<Model> {
        let model = |entry: &CodexModel| Model {
            id: entry.model.clone(),
            description: entry.description.clone(),
            efforts: efforts(entry),
            is_default: entry.model == default,
        };
        self.models.iter().filter(|entry| !entry.hidden).map(model).collect()
    }

    /// Codex would drop them in silence.
    pub fn check_images(&self, model: &str, images: &[Image]) -> Result<()> {
        let modalities = self.find(model).and_then(|entry| entry.input_modalities.as_ref());
        let takes_images = modalities.is_none_or(|kinds| kinds.iter().any(|kind| kind == "image"));
        if images.is_empty() || takes_images { Ok(()) } else { Err(failure::takes_no_images(model)) }
    }

    pub fn check(&self, model: &str, effort: Option<&str>) -> Result<()> {
        let known = match self.find(model) {
            Some(entry) => efforts(entry),
            None if self.takes_unlisted => return Ok(()),
            None => return Err(Error::new(Code::UnknownModel, format!("Codex has no model `{model}`"))),
        };
        match effort {
            Some(effort) if !known.iter().any(|known| known == effort) => Err(Error::invalid(
                format!("{model} has no effort `{effort}`"),
                format!("Leave it out, or choose one of: {}.", known.join(", ")),
            )),
            _ => Ok(()),
        }
    }

    fn find(&self, model: &str) -> Option<&CodexModel> {
        self.models.iter().find(|entry| entry.model == model)
    }
}

fn efforts(entry: &CodexModel) -> Vec<String> {
    entry.supported_reasoning_efforts.iter().map(|level| level.reasoning_effort.clone()).collect()
}

/// What `codex debug models` prints. Codex gets all of it back, so no field is dropped.
#[derive(Deserialize, Serialize)]
struct PrintedCodexCatalog {
    models: Vec<Map<String, Value>>,
    #[serde(flatten)]
    rest: Map<String, Value>,
}

/// No setting removes the tools that the catalog gives a model, so `none` runs on a copy without them.
pub async fn write_without_tools(start: &Start, launcher: &Launcher) -> Result<PathBuf> {
    let printed = super::launch::printed_by(launcher, ["debug".into(), "models".into()]).await;
    let printed = printed.map_err(|cause| Error::internal("run `codex debug models`", cause))?;
    let Ok(mut catalog) = serde_json::from_slice::<PrintedCodexCatalog>(&printed) else {
        return Err(Error::new(Code::AgentError, "`codex debug models` printed no catalog, which `none` access needs")
            .hint("Run that command to see why; a mistake in Codex's config.toml is the usual cause."));
    };
    for model in &mut catalog.models {
        let without_tools = [
            ("tool_mode", Value::Null),
            ("apply_patch_tool_type", Value::Null),
            ("experimental_supported_tools", json!([])),
            ("supports_search_tool", json!(false)),
        ];
        model.extend(without_tools.map(|(key, value)| (key.to_owned(), value)));
    }
    let file = start.scratch.join("models.json");
    std::fs::write(&file, json!(catalog).to_string())
        .map_err(|cause| Error::internal("write Codex's catalog", cause))?;
    Ok(file)
}
