//! Which variables reach an agent, and which of their values are secret.

use std::path::Path;

use super::network::{self, NetworkPlan};
use super::toolchains::{BUILD_CACHE_VARIABLES, BUILD_VARIABLES, SEARCH_VARIABLES, TOOLCHAIN_VARIABLES};
use super::{Facts, REAL_SHELL, SCRATCH, git_settings, login};
use crate::config::{Level, Provider, Setting};
use crate::host::Environment;
use crate::host::locate::Program;
use crate::sandbox::Backend;
use crate::task::text::without_url_credentials;

/// What any program needs to find its login and its locale.
pub const BASICS: &[&str] = &[
    "HOME",
    "USER",
    "LOGNAME",
    "SHELL",
    "LANG",
    "LANGUAGE",
    "TZ",
    "XDG_CONFIG_HOME",
    "XDG_DATA_HOME",
    "XDG_STATE_HOME",
    "XDG_CACHE_HOME",
    "VOLTA_HOME",
    "ASDF_DATA_DIR",
    "MISE_DATA_DIR",
];

/// What it needs to get through a company's network.
pub const NETWORK: &[&str] = &[
    "HTTP_PROXY",
    "HTTPS_PROXY",
    "ALL_PROXY",
    "NO_PROXY",
    "http_proxy",
    "https_proxy",
    "all_proxy",
    "no_proxy",
    "SSL_CERT_FILE",
    "SSL_CERT_DIR",
    "NODE_EXTRA_CA_CERTS",
    "NODE_USE_SYSTEM_CA",
    "NODE_USE_ENV_PROXY",
    "REQUESTS_CA_BUNDLE",
    "CURL_CA_BUNDLE",
];

/// The variables that name the authorities to trust.
pub const CERTIFICATES: &[&str] = &[
    "SSL_CERT_FILE",
    "SSL_CERT_DIR",
    "NODE_EXTRA_CA_CERTS",
    "REQUESTS_CA_BUNDLE",
    "CURL_CA_BUNDLE",
    "CARGO_HTTP_CAINFO",
    "GIT_SSL_CAINFO",
    "PIP_CERT",
];

/// What builds need.
pub fn build_variables() -> impl Iterator<Item = &'static str> {
    [TOOLCHAIN_VARIABLES, BUILD_CACHE_VARIABLES, SEARCH_VARIABLES, BUILD_VARIABLES].into_iter().flatten().copied()
}

const SECRET_WORDS: &[&str] = &[
    "KEY",
    "APIKEY",
    "TOKEN",
    "SECRET",
    "PASSWORD",
    "PASSWD",
    "PASS",
    "PASSPHRASE",
    "CREDENTIAL",
    "CREDENTIALS",
    "AUTH",
    "PAT",
    "COOKIE",
    "HEADERS",
];

/// Redacting anything shorter would damage ordinary words.
const SHORTEST_SECRET: usize = 6;
/// A passed value such as `development` is a setting.
const LONGEST_WORD: usize = 12;

/// What any program of the user's is given of errand's own environment.
pub fn for_programs(ambient: &Environment) -> Environment {
    let is_needed = |name: &str| is_basic(name) || name == "PATH" || build_variables().any(|known| known == name);
    let needed = ambient.iter().filter(|(name, _)| is_needed(name));
    let cleaned = needed.map(|(name, value)| (name.clone(), without_url_credentials(value)));
    cleaned.chain(git_settings::safe_directories(ambient)).collect()
}

/// For every command of the agent's, and for the check.
pub fn for_commands(
    provider: &Provider,
    ambient: &Environment,
    python_path: Option<&Path>,
    network: &NetworkPlan,
    backend: Option<Backend>,
    borrows_venv: bool,
) -> Environment {
    let mut environment = for_programs(ambient);
    environment.extend(
        ambient
            .iter()
            .filter(|(name, _)| CERTIFICATES.contains(&name.as_str()))
            .map(|(name, value)| (name.clone(), value.clone())),
    );
    environment.extend([("TERM".into(), "dumb".into()), ("TMPDIR".into(), "/tmp".into())]);
    if borrows_venv && !network.has_proxy() {
        // `uv run` would build the project anew, since the copy's files are newer, and ask a registry for the build's needs.
        environment.insert("UV_NO_SYNC".into(), "1".into());
    }
    environment.extend(configured_for_commands(provider, ambient));
    if backend.is_some_and(Backend::has_proxy) && network.has_proxy() {
        environment.extend(network::command_variables(ambient));
    } else if !network.allowed.is_off() {
        environment.extend(network.upstream.clone());
    }
    if backend.is_some_and(Backend::has_mounts) {
        // A writable folder of the work tree is a mount of its own.
        environment.insert("GIT_DISCOVERY_ACROSS_FILESYSTEM".into(), "1".into());
    } else {
        // The user's own could only be read.
        environment.retain(|name, _| !BUILD_CACHE_VARIABLES.contains(&name.as_str()));
    }
    if let Some(folder) = python_path {
        let rest = environment.get("PYTHONPATH").map(|rest| format!(":{rest}")).unwrap_or_default();
        environment.insert("PYTHONPATH".into(), format!("{}{rest}", folder.display()));
    }
    environment
}

/// What the provider's table gives, less all that may log the agent in. `command_env` says that a variable does not.
pub fn configured_for_commands(provider: &Provider, ambient: &Environment) -> Environment {
    let mut configured = ambient.clone();
    configured.retain(|name, _| provider.pass_env.contains(name) || provider.command_env.contains(name));
    configured.extend(provider.env.clone());
    configured.retain(|name, value| {
        let is_agents = login::is_login_or_route(provider, name)
            || provider.keep_env.contains(name)
            || NETWORK.contains(&name.as_str());
        let is_word = value.len() <= LONGEST_WORD && value.bytes().all(|byte| byte.is_ascii_lowercase());
        let may_be_key = !is_word && !secrets(&provider.pass_env, &[(name.clone(), value.clone())].into()).is_empty();
        let is_secret = is_secret_name(name) || may_be_key;
        !is_agents && (provider.command_env.contains(name) || !is_secret)
    });
    configured
}

fn is_basic(name: &str) -> bool {
    BASICS.contains(&name) || name.starts_with("LC_")
}

pub(super) fn for_agent(provider: &Provider, level: &Level, program: &Program, facts: &Facts) -> Environment {
    let is_harmless =
        |name: &String| is_basic(name) || NETWORK.contains(&name.as_str()) || provider.keep_env.contains(name);
    let fixed = [("PATH", program.search_path.clone()), ("TMPDIR", format!("{SCRATCH}/tmp")), ("TERM", "dumb".into())];
    let mut environment: Environment = fixed.into_iter().map(|(name, value)| (name.to_owned(), value)).collect();
    environment.extend(git_settings::safe_directories(facts.ambient));
    // Later ones win.
    let harmless = facts.ambient.iter().filter(|(name, _)| is_harmless(name));
    let passed = facts.ambient.iter().filter(|(name, _)| provider.pass_env.contains(name));
    let passed = passed.filter(|(name, value)| !value.is_empty() || !facts.setup.env.contains_key(*name));
    let chosen = harmless
        .chain(&facts.setup.env)
        .chain(passed)
        .chain(&provider.launch_env)
        .chain(&provider.env)
        .chain(&level.env);
    environment.extend(chosen.map(|(name, value)| (name.clone(), value.clone())));
    if facts.confinement.relays_shells() {
        // The user's own shell may be one that has no relay, and its settings are not in the sandbox anyway.
        environment.insert("SHELL".into(), facts.shell.to_string_lossy().into_owned());
        // npx starts a program through a shell, and that program is the agent.
        environment.insert("npm_config_script_shell".into(), REAL_SHELL.into());
    }
    environment
}

/// Hides the value of a setting that puts a secret in an environment.
pub fn redact(setting: Setting) -> Setting {
    let has_password = setting.value.as_str().and_then(url_password).is_some();
    let is_secret = setting.key.split_once(".env.").is_some_and(|(_, name)| is_secret_name(name) || has_password);
    if is_secret { Setting { value: "[redacted]".into(), ..setting } } else { setting }
}

/// The secrets that the config gives a provider and its MCP servers, out of this environment.
pub fn configured_secrets(provider: &Provider, ambient: &Environment) -> Vec<String> {
    let servers = provider.mcp_servers.values().map(|server| (&server.pass_env, &server.env));
    let mut found = Vec::new();
    for (pass_env, env) in servers.chain([(&provider.pass_env, &provider.env)]) {
        let mut environment = ambient.clone();
        environment.retain(|name, _| pass_env.contains(name) || NETWORK.contains(&name.as_str()));
        environment.extend(env.clone());
        found.extend(secrets(pass_env, &environment));
    }
    found
}

/// The values that must not come back in the agent's words.
pub(super) fn secrets(pass_env: &[String], environment: &Environment) -> Vec<String> {
    let mut secrets = Vec::new();
    for (name, value) in environment {
        // A value is passed through, and not written in the config, mostly because it is secret.
        let is_setting = value.starts_with('/') || value.contains("://") || name.ends_with("_MODEL");
        if is_secret_name(name) || (pass_env.contains(name) && !is_setting) {
            secrets.push(value.as_str());
        }
        secrets.extend(url_password(value));
    }
    secrets.into_iter().map(str::trim).filter(|secret| secret.len() >= SHORTEST_SECRET).map(String::from).collect()
}

pub fn is_secret_name(name: &str) -> bool {
    let name = name.to_ascii_uppercase();
    let is_secret = |word: &str| {
        SECRET_WORDS.contains(&word) || ["TOKEN", "SECRET", "PASSWORD"].iter().any(|end| word.ends_with(end))
    };
    name.split('_').any(is_secret) || name.ends_with("CONNECTION_STRING")
}

/// The password in `scheme://user:password@host`, or a token that stands alone before the `@`.
/// A proxy is also written without its scheme, though not without its port. `deploy@host:22` holds only a name.
pub fn url_password(value: &str) -> Option<&str> {
    let has_port = || value.rsplit_once(':').is_some_and(|(_, port)| port.trim_end_matches('/').parse::<u16>().is_ok());
    let address = value.split_once("://").map(|(_, address)| address).or_else(|| has_port().then_some(value))?;
    let authority = address.split('/').next()?;
    let credentials = authority.rsplit_once('@')?.0;
    credentials.split_once(':').map(|(_, password)| password).or(value.contains("://").then_some(credentials))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_before_a_host_is_a_token_only_in_a_url() {
        let found = ["https://t0ken@host/path", "me:s3cret@proxy:3128", "deploy@staging:22"].map(url_password);
        assert_eq!(found, [Some("t0ken"), Some("s3cret"), None]);
    }
}
