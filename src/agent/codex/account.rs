//! Who pays. Logged out, Codex would start a turn all the same, and fail only after its retries.

use super::messages::{CodexAuthStatus, CodexSettings};
use crate::host::Environment;
use crate::policy::Payer;
use crate::task::{Code, Error, Result};

pub fn payer(login: &CodexAuthStatus, settings: &CodexSettings, environment: &Environment) -> Result<Payer> {
    let name = settings.model_provider();
    if let Some(gateway) = settings.gateway() {
        match &gateway.env_key {
            // errand's config named it, or it would not be there.
            Some(key) if environment.contains_key(key) => return Ok(Payer::Login(format!("{name}, with {key}"))),
            Some(key) => {
                return Err(Error::new(Code::ApiKeyNotAllowed, format!("Codex's model provider {name} needs {key}"))
                    .hint(format!("Set it, and add `pass_env = [\"{key}\"]` under `[providers.codex]`.")));
            }
            None if gateway.experimental_bearer_token.is_some() => {
                return Ok(Payer::ApiKey(format!("the token of {name} in Codex's config")));
            }
            None => {}
        }
    }
    if login.requires_openai_auth == Some(false) {
        return Ok(Payer::Login(format!("the model provider {name}")));
    }
    match login.auth_method.as_deref() {
        None => Err(Error::new(Code::NotLoggedIn, "Codex is not logged in")),
        Some(method) if method.to_lowercase().contains("apikey") => Ok(Payer::ApiKey("stored by `codex login`".into())),
        Some(method) if method.starts_with("chatgpt") => Ok(Payer::Subscription("ChatGPT subscription".into())),
        Some(method) => Ok(Payer::Login(method.into())),
    }
}
