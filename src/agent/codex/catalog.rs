//! Codex's models. Codex sends any model and effort on unchecked, and takes some tools from its catalog.

use std::io;
use std::os::fd::OwnedFd;
use std::path::PathBuf;
use std::process::Stdio;

use serde_json::{Value, json};
use tokio::io::AsyncReadExt;
use tokio::net::unix::pipe;

use crate::agent::{Launcher, Start, failure, items, text};

use crate::policy::Model;
use crate::task::limits::LINE_BYTES;
use crate::task::{Code, Error, Image, Result};

pub struct Catalog {
    listing: Value,
    /// A gateway has models of its own, and the default in the user's Codex config is theirs to choose.
    takes_unlisted: bool,
}

impl Catalog {
    pub fn new(reply: &Value, settings: &Value) -> Self {
        let is_gateway = settings["config"]["model_provider"].as_str().is_some_and(|name| name != "openai");
        let is_from_errand = settings["origins"]["model"]["name"]["type"] == "sessionFlags";
        Self { listing: reply["data"].clone(), takes_unlisted: is_gateway || !is_from_errand }
    }

    pub fn offered(&self, default: &str) -> Vec<Model> {
        let model = |entry: &Value| Model {
            id: text(&entry["model"]),
            description: text(&entry["description"]),
            efforts: efforts(entry),
            is_default: entry["model"] == default,
        };
        items(&self.listing).iter().filter(|entry| entry["hidden"] != true).map(model).collect()
    }

    /// Codex would drop them in silence.
    pub fn check_images(&self, model: &str, images: &[Image]) -> Result<()> {
        let entry = items(&self.listing).iter().find(|entry| entry["model"] == model);
        match entry.and_then(|entry| entry["inputModalities"].as_array()) {
            Some(kinds) if !images.is_empty() && !kinds.contains(&"image".into()) => {
                Err(failure::takes_no_images(model))
            }
            _ => Ok(()),
        }
    }

    pub fn check(&self, model: &str, effort: Option<&str>) -> Result<()> {
        let known = match items(&self.listing).iter().find(|entry| entry["model"] == model) {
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
}

fn efforts(entry: &Value) -> Vec<String> {
    items(&entry["supportedReasoningEfforts"]).iter().map(|level| text(&level["reasoningEffort"])).collect()
}

/// No setting removes the tools that the catalog gives a model, so `none` runs on a copy without them.
pub async fn write_without_tools(start: &Start, launcher: &Launcher) -> Result<PathBuf> {
    let printed = print(launcher).await.map_err(|cause| Error::internal("run `codex debug models`", cause))?;
    let mut catalog: Value = serde_json::from_slice(&printed).unwrap_or_default();
    let Some(models) = catalog.get_mut("models").and_then(Value::as_array_mut) else {
        return Err(Error::new(Code::AgentError, "`codex debug models` printed no catalog, which `none` access needs")
            .hint("Run that command to see why; a mistake in Codex's config.toml is the usual cause."));
    };
    for model in models.iter_mut().filter_map(Value::as_object_mut) {
        let without_tools = [
            ("tool_mode", Value::Null),
            ("apply_patch_tool_type", Value::Null),
            ("experimental_supported_tools", json!([])),
            ("supports_search_tool", json!(false)),
        ];
        model.extend(without_tools.map(|(key, value)| (key.to_owned(), value)));
    }
    let file = start.scratch.join("models.json");
    std::fs::write(&file, catalog.to_string()).map_err(|cause| Error::internal("write Codex's catalog", cause))?;
    Ok(file)
}

/// The supervisor reaps this process with the agent's, so only its output tells how it went.
async fn print(launcher: &Launcher) -> io::Result<Vec<u8>> {
    let mut words: Vec<String> = launcher.words.iter().take_while(|word| *word != "app-server").cloned().collect();
    words.extend(["debug".into(), "models".into()]);
    let mut command = launcher.command(&words)?;
    command.stdout(Stdio::piped()).stderr(Stdio::null());
    let stdout = OwnedFd::from(command.spawn()?.stdout.expect("it was piped"));
    let mut printed = Vec::new();
    pipe::Receiver::from_owned_fd(stdout)?.take(LINE_BYTES as u64).read_to_end(&mut printed).await?;
    Ok(printed)
}
