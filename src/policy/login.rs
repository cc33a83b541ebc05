//! The user's route and login are followed or refused, and never swapped for another.

use crate::config::Provider;
use crate::host::Environment;
use crate::task::{Code, Error, Result};

/// Refuses a launch that would drop a variable by which the user's own agent goes to another endpoint.
pub(super) fn check_route(provider: &Provider, ambient: &Environment, launched: &Environment) -> Result<()> {
    for (variable, companions) in &provider.route_env {
        if !ambient.get(variable).is_some_and(|value| is_on(value)) || launched.contains_key(variable) {
            continue;
        }
        let goes_with_it = |name: &&String| *name == variable || companions.iter().any(|start| name.starts_with(start));
        let follow = passing_line(provider, ambient.keys().filter(goes_with_it));
        let name = &provider.name;
        let message = format!("{variable} sends {name} to another endpoint, and errand's config does not pass it on");
        let hint = format!("To go there, {follow}. To use the agent's own login, add `env.{variable} = \"\"` there.");
        return Err(Error::new(Code::ApiKeyNotAllowed, message).hint(hint));
    }
    Ok(())
}

/// The names in `pass_env` that count as secret for being there. A route's variables are mostly settings, such as
/// a region, so each of those is secret only by its name.
pub(super) fn presumed_secrets(provider: &Provider) -> Vec<String> {
    provider.pass_env.iter().filter(|name| !is_of_route(provider, name)).cloned().collect()
}

fn is_of_route(provider: &Provider, name: &str) -> bool {
    provider.route_env.contains_key(name) || provider.route_env.values().flatten().any(|start| name.starts_with(start))
}

pub(super) fn is_login_or_route(provider: &Provider, name: &str) -> bool {
    is_of_route(provider, name) || provider.login_env.iter().chain(&provider.key_env).any(|known| known == name)
}

/// The value that errand's config gives a variable. A name in `pass_env` gives none while it is unset or empty.
pub fn configured_value<'a>(provider: &'a Provider, ambient: &'a Environment, name: &str) -> Option<&'a String> {
    let passed = ambient.get(name).filter(|value| provider.names(name) && !value.is_empty());
    provider.env.get(name).or(passed)
}

/// Whether a variable's value turns its setting on.
pub fn is_on(value: &str) -> bool {
    !matches!(value.trim().to_ascii_lowercase().as_str(), "" | "0" | "false" | "no" | "off")
}

/// The next step for an agent that has no login, or whose login was refused.
pub(super) fn hint(provider: &Provider, ambient: &Environment) -> String {
    let own_way = format!("Log in with {}'s own program.", provider.name);
    let log_in = provider.login_hint.as_ref().unwrap_or(&own_way);
    let is_in_use = |name: &&String| configured_value(provider, ambient, name).is_some_and(|value| !value.is_empty());
    if let Some(variable) = provider.login_env.iter().find(is_in_use) {
        return format!("The agent was given {variable}. Renew that, or take it out of errand's config. {log_in}");
    }
    match provider.login_env.iter().find(|name| ambient.contains_key(*name) && !provider.names(name)) {
        Some(variable) => {
            let pass = passing_line(provider, [variable].into_iter());
            format!("{variable} is set, and errand passes no login unasked. To use it, {pass}. Otherwise: {log_in}")
        }
        None => log_in.clone(),
    }
}

/// Tells of the one line that lets these variables through, beside those that are let through already.
pub fn passing_line<'a>(provider: &'a Provider, variables: impl Iterator<Item = &'a String>) -> String {
    let more = variables.filter(|name| !provider.names(name));
    let quoted: Vec<String> = provider.pass_env.iter().chain(more).map(|name| format!("{name:?}")).collect();
    format!("put `pass_env = [{}]` under `[providers.{}]` in errand's config", quoted.join(", "), provider.name)
}
