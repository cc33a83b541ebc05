//! Where the user's own Claude Code sends its requests, and with whose login. `--restricted` drops both with the
//! rest of the user's settings, which would leave every task to the personal subscription.

use serde_json::Value;

use super::messages::ClaudeUserSettings;
use crate::config::Provider;
use crate::host::Environment;
use crate::policy::REAL_SHELL;
use crate::policy::environment::{NETWORK, is_secret_name};
use crate::policy::login::{configured_value, is_on, passing_line};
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
const HEADERS: &str = "ANTHROPIC_CUSTOM_HEADERS";
const SUBSCRIPTION_TOKEN: &str = "CLAUDE_CODE_OAUTH_TOKEN";

/// What a launch needs in order to go the user's way.
#[derive(Default)]
pub struct ClaudeRoute {
    pub env: Environment,
    /// Keys for `--settings`.
    pub helpers: Vec<(&'static str, String)>,
    /// For a task that runs on the saved subscription, where the user's own Claude Code would use another.
    pub login_notice: Option<String>,
}

pub fn follow(settings: &ClaudeUserSettings, provider: &Provider, ambient: &Environment) -> Result<ClaudeRoute> {
    let as_text = |value: &Value| value.as_str().map_or_else(|| value.to_string(), String::from);
    let saved = settings.env.iter().flatten();
    let saved: Environment = saved.map(|(name, value)| (name.clone(), as_text(value))).collect();
    refuse_unknown_routes(&saved, provider, ambient)?;

    // A login that errand's config gives, or blanks, is the user's choice for errand.
    let has_own_login = provider.login_env.iter().any(|name| configured_value(provider, ambient, name).is_some());
    let takes_saved_keys = provider.allows_api_key() && !has_own_login;
    if !has_own_login && !takes_saved_keys {
        refuse_saved_key(settings, &saved, provider)?;
    }
    let is_login_chosen = has_own_login || saved_key_source(settings, &saved).is_some();
    refuse_dropped_gateway_variables(&saved, provider, ambient, is_login_chosen)?;

    let mut starts = CONNECTION_VARIABLES.to_vec();
    for (switch, companions) in &provider.route_env {
        starts.push(switch);
        if configured_value(provider, ambient, switch).or(saved.get(switch)).is_some_and(|value| is_on(value)) {
            starts.extend(companions.iter().map(String::as_str));
        }
    }
    let mut route = ClaudeRoute::default();
    if ambient.get(BASE_URL).is_some_and(|url| is_usual(url)) {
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

    if is_dropped(SUBSCRIPTION_TOKEN, provider, ambient) && !route.env.contains_key(SUBSCRIPTION_TOKEN) {
        let pass = passing_line(provider, [&SUBSCRIPTION_TOKEN.to_owned()].into_iter());
        route.login_notice = Some(format!("the saved login pays. To use {SUBSCRIPTION_TOKEN}, {pass}"));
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
        self.helpers.push((setting, format!(r#"{REAL_SHELL} -c 'cd "$HOME" && eval "${variable}"'"#)));
        self.env.insert(variable, command.into());
    }
}

fn refuse_unknown_routes(saved: &Environment, provider: &Provider, ambient: &Environment) -> Result<()> {
    for (name, value) in saved.iter().chain(ambient) {
        let Some(switch) = name.strip_prefix(ROUTE_SWITCH) else { continue };
        let is_known = OTHER_SWITCHES.contains(&switch) || provider.route_env.contains_key(name);
        if is_on(value) && !is_known && configured_value(provider, ambient, name).is_none() {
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
    let Some(source) = saved_key_source(settings, saved) else { return Ok(()) };
    let message = format!("Claude Code's settings pay with a key ({source}), and errand's config allows none");
    Err(Error::new(Code::ApiKeyNotAllowed, message).hint(format!(
        "Under `[providers.{}]` in errand's config, set `allow_api_key = true` to use that key, or \
         `env.ANTHROPIC_API_KEY = \"\"` to use your subscription.",
        provider.name
    )))
}

fn saved_key_source(settings: &ClaudeUserSettings, saved: &Environment) -> Option<&'static str> {
    let variable = KEY_VARIABLES.iter().find(|name| saved.get(**name).is_some_and(|key| !key.is_empty()));
    let has_helper = settings.api_key_helper.as_ref().is_some_and(|command| !command.is_empty());
    variable.copied().or(has_helper.then_some(KEY_HELPER))
}

/// Without the key and the headers in the user's shell, their gateway would be sent the subscription's token.
fn refuse_dropped_gateway_variables(
    saved: &Environment,
    provider: &Provider,
    ambient: &Environment,
    is_login_chosen: bool,
) -> Result<()> {
    let url = configured_value(provider, ambient, BASE_URL).or(saved.get(BASE_URL));
    let is_gateway = url.is_some_and(|url| !url.is_empty() && !is_usual(url));
    // The shell's variables are not meant for a gateway that only errand's config sets.
    if !is_gateway || provider.env.contains_key(BASE_URL) {
        return Ok(());
    }
    let mut needed = vec![HEADERS];
    if !is_login_chosen {
        needed.extend(KEY_VARIABLES);
    }
    needed.retain(|name| is_dropped(name, provider, ambient) && saved.get(*name).is_none_or(String::is_empty));
    if needed.is_empty() {
        return Ok(());
    }
    let follow = passing_line(provider, ambient.keys().filter(|name| needed.contains(&name.as_str())));
    let blanks: Vec<String> = needed.iter().map(|name| format!("`env.{name} = \"\"`")).collect();
    let message =
        format!("Claude Code goes to a gateway, and errand's config does not pass on {}", needed.join(" and "));
    Err(Error::new(Code::ApiKeyNotAllowed, message)
        .hint(format!("To go there as Claude Code does, {follow}. To do without, add {} there.", blanks.join(" and "))))
}

/// Whether the user's shell sets the variable, and errand's config says nothing of it.
fn is_dropped(name: &str, provider: &Provider, ambient: &Environment) -> bool {
    ambient.get(name).is_some_and(|value| !value.is_empty()) && !provider.names(name)
}

fn is_usual(url: &str) -> bool {
    url.trim_end_matches('/') == USUAL_BASE_URL
}

fn starts_with_any(name: &str, starts: &[&str]) -> bool {
    starts.iter().any(|start| name.starts_with(start))
}
