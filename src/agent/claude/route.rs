//! Where the user's own Claude Code sends its requests, and with whose login. `--restricted` drops both with the
//! rest of the user's settings, which would leave every task to the personal subscription.

use serde_json::Value;

use super::messages::ClaudeUserSettings;
use crate::config::Provider;
use crate::host::Environment;
use crate::policy::environment::{NETWORK, is_secret_name};
use crate::policy::login::is_on;
use crate::task::{Code, Error, Result, text};

const ROUTE_SWITCH: &str = "CLAUDE_CODE_USE_";
/// Named like routes, and none.
const OTHER_SWITCHES: &[&str] = &["POWERSHELL_TOOL", "NATIVE_FILE_SEARCH", "COWORK_PLUGINS", "CCR_V2"];
const BASE_URL: &str = "ANTHROPIC_BASE_URL";
/// Claude's desktop app sets the variable to this.
const USUAL_BASE_URL: &str = "https://api.anthropic.com";

/// The starts of the variables that matter on any route.
const CONNECTION_VARIABLES: &[&str] = &[
    "ANTHROPIC_",
    "CLAUDE_CODE_CLIENT_",
    "CLAUDE_CODE_CERT_STORE",
    "CLAUDE_CODE_EXTRA_BODY",
    "CLAUDE_CODE_OAUTH_TOKEN",
    "CLAUDE_CODE_ENABLE_PROXY_AUTH_HELPER",
    "CLAUDE_CODE_DISABLE_EXPERIMENTAL_BETAS",
    "CLAUDE_CODE_MAX_OUTPUT_TOKENS",
    "CLAUDE_CODE_MAX_RETRIES",
    "API_TIMEOUT_MS",
];
/// The starts of the secrets that pay for nothing by use: a gateway's headers and certificate, and a subscription.
const FREE_SECRETS: &[&str] = &[
    "ANTHROPIC_CUSTOM_HEADERS",
    "CLAUDE_CODE_CLIENT_",
    "CLAUDE_CODE_OAUTH_TOKEN",
    "CLAUDE_CODE_SKIP_",
    "CLAUDE_CODE_ENABLE_",
];
/// Each takes the place of the subscription.
const KEY_VARIABLES: &[&str] = &["ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN"];
const KEY_HELPER: &str = "apiKeyHelper";

/// What a launch needs in order to go the user's way.
#[derive(Default)]
pub struct ClaudeRoute {
    pub env: Environment,
    /// Keys for `--settings`.
    pub helpers: Vec<(&'static str, String)>,
}

pub fn follow(settings: &ClaudeUserSettings, provider: &Provider, ambient: &Environment) -> Result<ClaudeRoute> {
    let as_text = |value: &Value| value.as_str().map_or_else(|| value.to_string(), String::from);
    let saved = settings.env.iter().flatten();
    let saved: Environment = saved.map(|(name, value)| (name.clone(), as_text(value))).collect();
    refuse_unknown_routes(saved.iter().chain(ambient), provider)?;

    // A login that errand's config names, or blanks, is the user's choice for errand.
    let has_own_login = provider.login_env.iter().any(|name| provider.names(name));
    let takes_saved_keys = provider.allows_api_key() && !has_own_login;
    if !has_own_login && !takes_saved_keys {
        refuse_saved_key(settings, &saved, provider)?;
    }

    let mut starts = CONNECTION_VARIABLES.to_vec();
    for (switch, companions) in &provider.route_env {
        starts.push(switch);
        if provider.env.get(switch).or(saved.get(switch)).map_or(provider.names(switch), |value| is_on(value)) {
            starts.extend(companions.iter().map(String::as_str));
        }
    }
    let mut route = ClaudeRoute::default();
    if ambient.get(BASE_URL).is_some_and(|url| url.trim_end_matches('/') == USUAL_BASE_URL) {
        route.env.insert(BASE_URL.into(), USUAL_BASE_URL.into());
    }
    for (name, value) in saved {
        let is_relevant = starts_with_any(&name, &starts) || NETWORK.contains(&name.as_str());
        let is_key = is_secret_name(&name) && !starts_with_any(&name, FREE_SECRETS);
        let is_replaced = has_own_login && provider.login_env.contains(&name);
        if is_relevant && !is_replaced && (!is_key || provider.allows_api_key()) {
            route.env.insert(name, value);
        }
    }

    let mut helpers = vec![
        ("customHeadersHelper", &settings.custom_headers_helper),
        ("proxyAuthHelper", &settings.proxy_auth_helper),
    ];
    if provider.allows_api_key() {
        helpers.push(("awsAuthRefresh", &settings.aws_auth_refresh));
        helpers.push(("awsCredentialExport", &settings.aws_credential_export));
        helpers.push(("gcpAuthRefresh", &settings.gcp_auth_refresh));
    }
    if takes_saved_keys {
        helpers.push((KEY_HELPER, &settings.api_key_helper));
    }
    for (helper, command) in helpers {
        if let Some(command) = command {
            route.add_helper(helper, command);
        }
    }
    Ok(route)
}

impl ClaudeRoute {
    /// The command travels in a secret variable, since it is often `echo` with a key. It runs in HOME, since in
    /// the task's directory a relative name would be the repository's program.
    fn add_helper(&mut self, setting: &'static str, command: &str) {
        let variable = format!("ERRAND_SECRET_{}", setting.to_ascii_uppercase());
        self.helpers.push((setting, format!(r#"cd "$HOME" && eval "${variable}""#)));
        self.env.insert(variable, command.into());
    }
}

fn refuse_unknown_routes<'a>(
    variables: impl Iterator<Item = (&'a String, &'a String)>,
    provider: &Provider,
) -> Result<()> {
    for (name, value) in variables {
        let Some(switch) = name.strip_prefix(ROUTE_SWITCH) else { continue };
        let is_known = OTHER_SWITCHES.contains(&switch) || provider.route_env.contains_key(name);
        if is_on(value) && !is_known && !provider.names(name) {
            let name = text::label(name);
            let message =
                format!("{name} may send Claude Code to another endpoint, and errand does not know that route");
            return Err(Error::new(Code::Unsupported, message).hint(format!(
                "Under `[providers.{}]` in errand's config, set `env.{name}` to \"1\" along with what that route \
                 needs, or to \"\" to do without it.",
                provider.name
            )));
        }
    }
    Ok(())
}

fn refuse_saved_key(settings: &ClaudeUserSettings, saved: &Environment, provider: &Provider) -> Result<()> {
    let variable = KEY_VARIABLES.iter().find(|name| saved.get(**name).is_some_and(|key| !key.is_empty()));
    let source = match variable {
        Some(variable) => variable,
        None if settings.api_key_helper.as_ref().is_some_and(|command| !command.is_empty()) => KEY_HELPER,
        None => return Ok(()),
    };
    let message = format!("Claude Code's settings pay with a key ({source}), and errand's config allows none");
    Err(Error::new(Code::ApiKeyNotAllowed, message).hint(format!(
        "Under `[providers.{}]` in errand's config, set `allow_api_key = true` to use that key, or \
         `env.ANTHROPIC_API_KEY = \"\"` to use your subscription.",
        provider.name
    )))
}

fn starts_with_any(name: &str, starts: &[&str]) -> bool {
    starts.iter().any(|start| name.starts_with(start))
}
