//! The user's config on top of the embedded manifests. Nothing in a task's directory is ever read here.

mod instructions;
mod latest;
mod layers;
mod on_end;
mod paths;
mod provider;
mod safeguards;
mod shared_state;

use std::collections::BTreeMap;
use std::io::ErrorKind;
use std::path::Path;

use serde::{Deserialize, Serialize};

pub use instructions::{InstructionName, InstructionSources};
pub use latest::LatestConfig;
pub use layers::{Setting, default_task_cap};
pub use on_end::OnEnd;
pub use paths::{CONFIG_VARIABLE, Paths, STATE_VARIABLE};
pub use provider::{Dialect, Level, LoginRenewal, Metering, Protocol, Provider, SkillSearch, StartIn, Vendor};

use crate::task::limits::CHECK_RETRIES;
use crate::task::{Code, Error, Interval, Result, SandboxChoice, text};
use layers::Layers;

/// The commented config that `errand config --template` prints.
pub const TEMPLATE: &str = include_str!("../../config/config.toml");
/// The provider that calls no model.
pub const DEMO: &str = "demo";
/// In `allowed_dirs`: the directory that the parent works in.
pub const PARENT_WORKSPACE: &str = "@workspace";
/// In `allowed_dirs`: any git work tree.
pub const ANY_WORK_TREE: &str = "@git";

pub struct Config {
    pub general: General,
    /// Built-in providers first, in the order in which one is picked when none is named.
    pub providers: Vec<Provider>,
    /// The file's text, to tell whether it has changed since.
    source: String,
    layers: Layers,
}

#[derive(Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct General {
    pub default_provider: Option<String>,
    pub allowed_dirs: Vec<String>,
    pub routes: BTreeMap<String, Route>,
    pub sandbox: SandboxChoice,
    pub in_place: InPlace,
    /// The parents, by the name that they give over MCP, that may not use `task_apply`.
    pub no_apply_for: Vec<String>,
    pub check_timeout: Interval,
    pub on_end: Option<OnEnd>,
    pub spares: Spares,
    /// Each table is read on its own, over its manifest.
    #[serde(default, skip_serializing)]
    providers: BTreeMap<String, BTreeMap<String, serde::de::IgnoredAny>>,
}

/// Whether a parent model may ask for edits in the user's own files. A person always may.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum InPlace {
    Never,
    /// Where the parent is known to have write access itself.
    Inherit,
    Allow,
}

#[derive(Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Route {
    pub providers: Vec<String>,
}

/// Agents that `errand mcp` and `errand serve` start ahead of their task.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Spares {
    /// For this user, over all errand processes.
    pub max: usize,
    pub idle: Interval,
    /// Providers that get one before their first use.
    pub at_connect: Vec<String>,
}

impl Config {
    pub fn load(paths: &Paths) -> Result<Self> {
        let mut config = Self::parse(&paths.config_file, read(&paths.config_file)?)?;
        config.providers.iter_mut().for_each(|provider| provider.expand_home(paths));
        Ok(config)
    }

    pub fn is_current(&self, file: &Path) -> bool {
        read(file).is_ok_and(|source| source == self.source)
    }

    pub fn parse(file: &Path, source: String) -> Result<Self> {
        let layers = Layers::new(file, &source);
        let explain = |error: Error| Error { message: text::explain_syntax(&error.message, &source), ..error };
        let general: General = layers.general().map_err(explain)?;
        let mut names: Vec<&str> = layers.shipped().collect();
        let defined = general.providers.keys().map(String::as_str);
        let own: Vec<&str> = defined.filter(|name| !names.contains(name)).collect();
        names.extend(own);
        let mut providers: Vec<Provider> =
            names.into_iter().map(|name| layers.provider(name)).collect::<Result<_>>()?;
        share_home_variables(&mut providers);
        for provider in &mut providers {
            provider.default_access = provider.default_access.min(provider.max_access);
        }
        let mut config = Self { general, providers, source, layers };
        config.resolve_aliases();
        config.check().map_err(|(key, problem)| config.layers.invalid(&key, problem))?;
        Ok(config)
    }

    pub fn provider(&self, name: &str) -> Option<&Provider> {
        self.providers.iter().find(|provider| provider.name == name)
    }

    /// The name of the provider that has this alias. Any other name stays as it is, and so does that of a provider
    /// or a route.
    pub fn full_name<'a>(&'a self, name: &'a str) -> &'a str {
        if self.provider(name).is_some() || self.general.routes.contains_key(name) {
            return name;
        }
        let aliased = self.providers.iter().find(|provider| provider.aliases.iter().any(|alias| alias == name));
        aliased.map_or(name, |provider| &provider.name)
    }

    fn resolve_aliases(&mut self) {
        let resolve = |names: &[String]| names.iter().map(|name| self.full_name(name).to_owned()).collect();
        let General { default_provider, routes, spares, .. } = &self.general;
        let default_provider = default_provider.as_deref().map(|name| self.full_name(name).to_owned());
        let routes = routes.iter().map(|(name, route)| (name.clone(), Route { providers: resolve(&route.providers) }));
        let routes = routes.collect();
        self.general.spares.at_connect = resolve(&spares.at_connect);
        self.general.default_provider = default_provider;
        self.general.routes = routes;
        for at in 0..self.providers.len() {
            let base = self.providers[at].extends.as_deref().map(|name| self.full_name(name).to_owned());
            self.providers[at].extends = base;
        }
    }

    /// Every value in force, and where it came from.
    pub fn settings(&self) -> Result<Vec<Setting>> {
        self.layers.settings(self)
    }

    /// Finds the first key that parses and still cannot be right.
    fn check(&self) -> Result<(), (String, String)> {
        let require = |holds: bool, key: &str, problem: &str| holds.then_some(()).ok_or((key.into(), problem.into()));
        let General { default_provider, allowed_dirs, routes, .. } = &self.general;
        if let Some(name) = default_provider {
            let known = self.provider(name).is_some() || routes.contains_key(name);
            require(known, "default_provider", &format!("there is no provider or route `{name}`"))?;
        }
        require(!self.general.check_timeout.0.is_zero(), "check_timeout", "it must be above zero")?;
        let is_blank = self.general.on_end.as_ref().is_some_and(OnEnd::is_blank);
        require(!is_blank, "on_end", "it names no command; leave the key out to run none")?;
        for name in &self.general.spares.at_connect {
            require(self.provider(name).is_some(), "spares.at_connect", &format!("there is no provider `{name}`"))?;
        }
        for entry in allowed_dirs {
            let valid = is_anchored(entry) || [PARENT_WORKSPACE, ANY_WORK_TREE].contains(&entry.as_str());
            require(valid, "allowed_dirs", &format!("`{entry}` must start with / or ~/"))?;
        }
        for (name, route) in routes {
            let key = format!("routes.{name}");
            require(self.provider(name).is_none(), &key, "a provider has this name already")?;
            require(!route.providers.is_empty(), &key, "a route needs at least one provider")?;
            for member in &route.providers {
                require(self.provider(member).is_some(), &key, &format!("there is no provider `{member}`"))?;
            }
        }
        for provider in &self.providers {
            let key = |key: &str| format!("providers.{}.{key}", provider.name);
            for alias in &provider.aliases {
                require(layers::is_name(alias), &key("aliases"), layers::NAME_RULE)?;
                let mut others = self.providers.iter().filter(|other| other.name != provider.name);
                if let Some(other) = others.find(|other| other.aliases.contains(alias)) {
                    return Err((key("aliases"), format!("`{alias}` is also an alias of {}", other.name)));
                }
            }
            let program = provider.command.first().map_or("", String::as_str);
            let findable = !program.is_empty() && (!program.contains('/') || is_anchored(program));
            require(
                findable || !provider.protocol.starts_program(),
                &key("command"),
                "it must start with a program's name, or its path from / or ~/",
            )?;
            require(provider.timeout.is_none_or(|limit| !limit.0.is_zero()), &key("timeout"), "it must be above zero")?;
            require(
                provider.check_retries <= CHECK_RETRIES,
                &key("check_retries"),
                &format!("it must be 0 to {CHECK_RETRIES}"),
            )?;
            require(!provider.stall_timeout.0.is_zero(), &key("stall_timeout"), "it must be above zero")?;
            for (list, directories) in [
                ("watched_settings", &provider.watched_settings),
                ("state_dirs", &provider.state_dirs),
                ("role_dirs", &provider.role_dirs),
                ("add_dir", &provider.add_dir),
                ("readable_dirs", &provider.readable_dirs),
                ("writable_dirs", &provider.writable_dirs),
            ] {
                for directory in directories.iter().filter(|entry| !entry.starts_with('$')) {
                    require(is_anchored(directory), &key(list), &format!("`{directory}` must start with / or ~/"))?;
                }
            }
            for (list, names) in
                [("env", provider.env.keys().collect::<Vec<_>>()), ("pass_env", provider.pass_env.iter().collect())]
            {
                let valid = names.iter().all(|name| !name.is_empty() && !name.contains(['=', '\0', ' ', '*']));
                require(valid, &key(list), "it must hold exact names of environment variables")?;
            }
        }
        Ok(())
    }
}

/// A provider of the user's own may name another agent's folder, which that agent's variable moves.
fn share_home_variables(providers: &mut [Provider]) {
    let all: Vec<(String, String)> = providers.iter().flat_map(|provider| provider.home_env.clone()).collect();
    for provider in providers {
        for (variable, usual) in &all {
            if provider.state_dirs.iter().any(|folder| Path::new(folder).starts_with(usual)) {
                provider.home_env.entry(variable.clone()).or_insert(usual.clone());
            }
        }
    }
}

/// A relative path would depend on where errand happens to run.
fn is_anchored(path: &str) -> bool {
    path.starts_with('/') || Path::new(path).starts_with("~")
}

fn read(file: &Path) -> Result<String> {
    let unreadable = |cause: &str, hint: &str| {
        Error::new(Code::InvalidConfig, format!("cannot read {}: {cause}", file.display())).hint(hint)
    };
    match std::fs::read(file).map(|bytes| text::decode(&bytes)) {
        // TOML has no use for a carriage return alone, so it can only end a line.
        Ok((source, false)) => Ok(source.replace("\r\n", "\n").replace('\r', "\n")),
        Ok((_, true)) => Err(unreadable("it is not UTF-8 text", "Save the file as UTF-8.")),
        // A dangling link is a config that went missing, and its caps must not vanish with it.
        Err(cause) if cause.kind() == ErrorKind::NotFound && !file.is_symlink() => Ok(String::new()),
        Err(cause) => Err(unreadable(&cause.to_string(), "Make it a readable file, or remove it to use the defaults.")),
    }
}
