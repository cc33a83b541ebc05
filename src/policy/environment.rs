//! Which variables reach an agent, and which of their values are secret.

use std::path::Path;

use super::confinement::CACHES;
use super::{Facts, SCRATCH};
use crate::config::{Level, Provider, Setting};
use crate::host::Environment;
use crate::host::locate::Program;
use crate::task::Workspace;
use crate::workspace::python_path;

/// In the scratch directory, if the agent's PATH has stand-ins for shims: a script that puts the shims back.
pub const RESTORE_PATH_FILE: &str = "restore-path.sh";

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

/// Where builds find their toolchains and package caches.
pub const TOOLCHAINS: &[&str] = &[
    "CARGO_HOME",
    "RUSTUP_HOME",
    "RUSTUP_TOOLCHAIN",
    "GOROOT",
    "GOPATH",
    "GOMODCACHE",
    "JAVA_HOME",
    "GRADLE_USER_HOME",
    "ANDROID_HOME",
    "DOTNET_ROOT",
    "NVM_DIR",
    "PNPM_HOME",
    "COREPACK_HOME",
    "BUN_INSTALL",
    "npm_config_cache",
    "NPM_CONFIG_CACHE",
    "PYENV_ROOT",
    "PYENV_VERSION",
    "VIRTUAL_ENV",
    "CONDA_PREFIX",
    "PIP_CACHE_DIR",
    "UV_CACHE_DIR",
    "GEM_HOME",
    "GEM_PATH",
    "RBENV_ROOT",
    "CC",
    "CXX",
    "PKG_CONFIG_PATH",
    "SDKROOT",
    "DEVELOPER_DIR",
];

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

/// What a build or a test run is given of errand's own environment.
pub fn for_commands(ambient: &Environment) -> Environment {
    let is_needed = |name: &str| is_basic(name) || TOOLCHAINS.contains(&name) || name == "PATH";
    ambient.iter().filter(|(name, _)| is_needed(name)).map(|(name, value)| (name.clone(), value.clone())).collect()
}

pub fn for_check(ambient: &Environment, workspace: &Workspace) -> Environment {
    let mut environment = for_commands(ambient);
    import_from(workspace, &mut environment);
    environment
}

fn is_basic(name: &str) -> bool {
    BASICS.contains(&name) || name.starts_with("LC_")
}

pub(super) fn for_agent(provider: &Provider, level: &Level, program: &Program, facts: &Facts) -> Environment {
    let is_harmless = |name: &String| {
        is_basic(name)
            || NETWORK.contains(&name.as_str())
            || (facts.confinement.commands && TOOLCHAINS.contains(&name.as_str()))
            || provider.keep_env.contains(name)
    };
    let fixed = [("PATH", program.search_path.clone()), ("TMPDIR", format!("{SCRATCH}/tmp")), ("TERM", "dumb".into())];
    let mut environment: Environment = fixed.into_iter().map(|(name, value)| (name.to_owned(), value)).collect();
    if !facts.confinement.unlisted.is_empty() {
        // git gives up on settings that it sees and may not read.
        environment.insert("GIT_CONFIG_GLOBAL".into(), "/dev/null".into());
    }
    // Later ones win.
    let harmless = facts.ambient.iter().filter(|(name, _)| is_harmless(name));
    let passed = facts.ambient.iter().filter(|(name, _)| provider.pass_env.contains(name));
    let passed = passed.filter(|(name, value)| !value.is_empty() || !facts.setup.env.contains_key(*name));
    let commands = facts.confinement.commands;
    let caches =
        if commands { facts.confinement.cache_variables(&Path::new(SCRATCH).join(CACHES)) } else { Default::default() };
    let chosen = harmless.chain(&caches).chain(&facts.setup.env).chain(passed).chain(&provider.env).chain(&level.env);
    environment.extend(chosen.map(|(name, value)| (name.clone(), value.clone())));
    if commands && let Some(workspace_plan) = facts.workspace_plan {
        import_from(&workspace_plan.workspace, &mut environment);
    }
    environment
}

/// Has Python take the project's code from the workspace, wherever it was installed from.
fn import_from(workspace: &Workspace, environment: &mut Environment) {
    if let Some(folder) = python_path(workspace) {
        let rest = environment.get("PYTHONPATH").map(|rest| format!(":{rest}")).unwrap_or_default();
        environment.insert("PYTHONPATH".into(), format!("{}{rest}", folder.display()));
    }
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
