//! A session's model, effort and mode. Agents offer them as config options, or in the older `models` field.

use serde_json::{Value, json};

use super::Session;
use crate::agent::{items, text};
use crate::policy::{Model, Turn};
use crate::task::{Code, Error, Result};

const MODEL: &str = "model";
const EFFORT: &str = "thought_level";

pub fn models(session: &Value) -> Vec<Model> {
    let efforts: Vec<String> =
        option(session, EFFORT).into_iter().flat_map(choices).map(|choice| text(&choice["value"])).collect();
    let model = |id: &Value, name: &Value| Model {
        id: text(id),
        description: text(name),
        efforts: efforts.clone(),
        is_default: current_model(session) == id.as_str(),
    };
    match option(session, MODEL) {
        Some(option) => choices(option).map(|choice| model(&choice["value"], &choice["name"])).collect(),
        None => items(&session["models"]["availableModels"])
            .iter()
            .map(|entry| model(&entry["modelId"], &entry["name"]))
            .collect(),
    }
}

/// Sets what the turn asks for, or fails: a choice is never dropped. Returns the model in force.
pub async fn apply(agent: &Session<'_>, session: &Value, turn: &Turn) -> Result<Option<String>> {
    let id = &session["sessionId"];
    // Another model may come with other efforts.
    let mut offered = session.clone();
    if let Some(model) = &turn.model {
        let reply = match option(session, MODEL) {
            Some(option) => set(agent, id, option, model).await,
            None => agent.call("session/set_model", json!({"sessionId": id, "modelId": model})).await,
        };
        let reply = reply.map_err(|error| match error.code {
            Code::AgentError => {
                Error::new(Code::UnknownModel, format!("the agent did not accept the model `{model}`: {error}"))
            }
            _ => error,
        })?;
        if reply["configOptions"].is_array() {
            offered = reply;
        }
    }
    if let Some(effort) = &turn.effort {
        let option = option(&offered, EFFORT).ok_or_else(|| {
            Error::new(Code::Unsupported, "this agent and model take no effort").hint("Leave the effort out.")
        })?;
        set(agent, id, option, effort).await?;
    }
    Ok(turn.model.clone().or(current_model(session).map(String::from)))
}

/// A session comes back as it was left, perhaps by a person who had it stop asking for permission.
pub async fn restore_defaults(agent: &Session<'_>, session: &Value) -> Result<()> {
    let id = &session["sessionId"];
    let is_usual = |value: &&str| matches!(*value, "default" | "off") || value.ends_with("#agent");
    // In this order, since a mode may turn `allow_all` on.
    for option in ["mode", "allow_all"].into_iter().filter_map(|name| option(session, name)) {
        if let Some(usual) = choices(option).filter_map(|choice| choice["value"].as_str()).find(is_usual) {
            set(agent, id, option, usual).await?;
        }
    }
    let mut modes = items(&session["modes"]["availableModes"]).iter().filter_map(|mode| mode["id"].as_str());
    if let Some(usual) = modes.find(is_usual).filter(|_| option(session, "mode").is_none()) {
        agent.call("session/set_mode", json!({"sessionId": id, "modeId": usual})).await?;
    }
    Ok(())
}

async fn set(agent: &Session<'_>, session: &Value, option: &Value, value: &str) -> Result<Value> {
    agent
        .call("session/set_config_option", json!({"sessionId": session, "configId": option["id"], "value": value}))
        .await
}

fn current_model(session: &Value) -> Option<&str> {
    option(session, MODEL).map_or(&session["models"]["currentModelId"], |option| &option["currentValue"]).as_str()
}

fn option<'a>(session: &'a Value, category: &str) -> Option<&'a Value> {
    items(&session["configOptions"]).iter().find(|option| option["category"] == category || option["id"] == category)
}

/// An option's values, which may come in groups.
fn choices(option: &Value) -> impl Iterator<Item = &Value> {
    items(&option["options"])
        .iter()
        .flat_map(|entry| entry["options"].as_array().map_or(std::slice::from_ref(entry), Vec::as_slice))
}
