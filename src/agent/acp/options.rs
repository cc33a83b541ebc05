//! A session's model, effort and mode. Agents offer them as config options, or in the older `models` field.

use agent_client_protocol::UntypedMessage;
use agent_client_protocol::v1::schema::{
    SessionConfigId, SessionConfigKind, SessionConfigOption, SessionConfigOptionCategory, SessionConfigSelectOption,
    SessionConfigSelectOptions, SessionId, SetSessionConfigOptionRequest, SetSessionModeRequest,
};
use serde::de::IgnoredAny;
use serde_json::json;

use super::AcpClient;
use super::messages::SessionReply;
use super::threads::AcpSession;
use crate::policy::{Model, Turn};
use crate::task::{Code, Error, Result};

const MODEL: &str = "model";
const EFFORT: &str = "thought_level";
const MODE: &str = "mode";
const ALLOW_ALL: &str = "allow_all";

pub fn models(session: &SessionReply) -> Vec<Model> {
    let efforts = option(session, EFFORT).map(choices).unwrap_or_default();
    let current = current_model(session);
    let model = |id: &str, name: &str| Model {
        id: id.into(),
        description: name.into(),
        efforts: efforts.iter().map(|effort| effort.value.to_string()).collect(),
        is_default: current == Some(id),
    };
    match (option(session, MODEL), &session.models) {
        (Some(option), _) => choices(option).iter().map(|choice| model(&choice.value.0, &choice.name)).collect(),
        (None, Some(legacy)) => legacy.available_models.iter().map(|one| model(&one.model_id, &one.name)).collect(),
        (None, None) => Vec::new(),
    }
}

/// Sets what the turn asks for, or fails: a choice is never dropped. Returns the model in force.
pub async fn apply(client: &AcpClient<'_>, session: &AcpSession, turn: &Turn) -> Result<Option<String>> {
    let mut after_change = None;
    if let Some(model) = &turn.model {
        after_change = Some(set_model(client, session, model).await?);
    }
    if let Some(effort) = &turn.effort {
        let option = option(latest_offer(session, after_change.as_ref()), EFFORT).ok_or_else(|| {
            Error::new(Code::Unsupported, "this agent and model take no effort").hint("Leave the effort out.")
        })?;
        set(client, &session.id, &option.id, effort).await?;
    }
    Ok(turn.model.clone().or(current_model(&session.opened).map(String::from)))
}

pub fn has_choices(session: &SessionReply) -> bool {
    current_model(session).is_some() || current_value(session, EFFORT).is_some()
}

/// Gives a turn that names no model or no effort those of this session.
pub async fn fill_in(client: &AcpClient<'_>, session: &AcpSession, turn: &mut Turn) -> Result<()> {
    let mut after_change = None;
    match &turn.model {
        // Each model has a default effort of its own.
        Some(model) => after_change = Some(set_model(client, session, model).await?),
        None => turn.model = current_model(&session.opened).map(String::from),
    }
    if turn.effort.is_none() {
        turn.effort = current_value(latest_offer(session, after_change.as_ref()), EFFORT).map(String::from);
    }
    Ok(())
}

/// Another model may come with other efforts.
fn latest_offer<'a>(session: &'a AcpSession, after_change: Option<&'a SessionReply>) -> &'a SessionReply {
    after_change.filter(|reply| reply.offer.config_options.is_some()).unwrap_or(&session.opened)
}

async fn set_model(client: &AcpClient<'_>, session: &AcpSession, model: &str) -> Result<SessionReply> {
    let reply = match option(&session.opened, MODEL) {
        Some(option) => set(client, &session.id, &option.id, model).await,
        None => {
            let params = json!({"sessionId": session.id, "modelId": model});
            client.call(UntypedMessage { method: "session/set_model".into(), params }).await
        }
    };
    reply.map_err(|error| match error.code {
        Code::AgentError => {
            Error::new(Code::UnknownModel, format!("the agent did not accept the model `{model}`: {error}"))
        }
        _ => error,
    })
}

/// A session comes back as it was left, perhaps by a person who had it stop asking for permission.
pub async fn restore_defaults(client: &AcpClient<'_>, session: &AcpSession) -> Result<()> {
    let is_usual = |value: &str| matches!(value, "default" | "off") || value.ends_with("#agent");
    // In this order, since a mode may turn `allow_all` on.
    for name in [MODE, ALLOW_ALL] {
        if let Some(option) = option(&session.opened, name)
            && let Some(usual) = choices(option).into_iter().find(|choice| is_usual(&choice.value.0))
        {
            set(client, &session.id, &option.id, &usual.value.0).await?;
        }
    }
    if option(&session.opened, MODE).is_none()
        && let Some(modes) = &session.opened.offer.modes
        && let Some(usual) = modes.available_modes.iter().find(|mode| is_usual(&mode.id.0))
    {
        client.call::<IgnoredAny>(SetSessionModeRequest::new(session.id.clone(), usual.id.clone())).await?;
    }
    Ok(())
}

async fn set(
    client: &AcpClient<'_>,
    session: &SessionId,
    option: &SessionConfigId,
    value: &str,
) -> Result<SessionReply> {
    client.call(SetSessionConfigOptionRequest::new(session.clone(), option.clone(), value)).await
}

fn current_model(session: &SessionReply) -> Option<&str> {
    current_value(session, MODEL).or_else(|| session.models.as_ref()?.current_model_id.as_deref())
}

fn current_value<'a>(session: &'a SessionReply, name: &str) -> Option<&'a str> {
    match &option(session, name)?.kind {
        SessionConfigKind::Select(select) => Some(&select.current_value.0),
        _ => None,
    }
}

/// The option that has this name as its category or its id.
fn option<'a>(session: &'a SessionReply, name: &str) -> Option<&'a SessionConfigOption> {
    let mut options = session.offer.config_options.iter().flatten();
    options.find(|option| category(option) == Some(name) || &*option.id.0 == name)
}

fn category(option: &SessionConfigOption) -> Option<&str> {
    match option.category.as_ref()? {
        SessionConfigOptionCategory::Model => Some(MODEL),
        SessionConfigOptionCategory::ThoughtLevel => Some(EFFORT),
        SessionConfigOptionCategory::Mode => Some(MODE),
        SessionConfigOptionCategory::Other(name) => Some(name),
        _ => None,
    }
}

/// An option's values, which may come in groups.
fn choices(option: &SessionConfigOption) -> Vec<&SessionConfigSelectOption> {
    let SessionConfigKind::Select(select) = &option.kind else { return Vec::new() };
    match &select.options {
        SessionConfigSelectOptions::Ungrouped(choices) => choices.iter().collect(),
        SessionConfigSelectOptions::Grouped(groups) => groups.iter().flat_map(|group| &group.options).collect(),
        _ => Vec::new(),
    }
}
