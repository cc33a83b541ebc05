//! Who pays. Logged out, Codex would start a turn all the same, and fail only after its retries.

use serde_json::Value;

use crate::agent::text;
use crate::host::Environment;
use crate::policy::Payer;
use crate::task::{Code, Error, Result};

/// The name and settings of the model provider that the user defined and chose, if any.
fn gateway(settings: &Value) -> Option<(&str, &Value)> {
    let name = settings["model_provider"].as_str()?;
    Some((name, settings["model_providers"].get(name)?))
}

pub fn payer(login: &Value, settings: &Value, environment: &Environment) -> Result<Payer> {
    if let Some((name, gateway)) = gateway(settings) {
        match gateway["env_key"].as_str() {
            // errand's config named it, or it would not be there.
            Some(key) if environment.contains_key(key) => return Ok(Payer::Login(format!("{name}, with {key}"))),
            Some(key) => {
                return Err(Error::new(Code::NotLoggedIn, format!("Codex's model provider {name} needs {key}"))
                    .hint(format!("Set it, and add `pass_env = [\"{key}\"]` under `[providers.codex]`.")));
            }
            None if gateway["experimental_bearer_token"].is_string() => {
                return Ok(Payer::ApiKey(format!("the token of {name} in Codex's config")));
            }
            None => {}
        }
    }
    if login["requiresOpenaiAuth"] == false {
        return Ok(Payer::Login(format!("the model provider {}", text(&settings["model_provider"]))));
    }
    match login["authMethod"].as_str() {
        None => Err(Error::new(Code::NotLoggedIn, "Codex is not logged in")),
        Some(method) if method.to_lowercase().contains("apikey") => Ok(Payer::ApiKey("stored by `codex login`".into())),
        Some(method) if method.starts_with("chatgpt") => Ok(Payer::Subscription("ChatGPT subscription".into())),
        Some(method) => Ok(Payer::Login(method.into())),
    }
}
