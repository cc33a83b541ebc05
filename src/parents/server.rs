//! errand's entry in a parent's list of MCP servers: what it should say, and what it says now.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::time::Duration;

use serde_json::{Map, Value, json};

use super::manifest::{Forward, Manifest};
use super::{SetupContext, own_path};
use crate::config::{CONFIG_VARIABLE, STATE_VARIABLE};
use crate::host::supervised::MARK_VARIABLE;
use crate::logging::LOG_VARIABLE;
use crate::policy::environment::{BASICS, CERTIFICATES, NETWORK, build_variables};
use crate::policy::git_settings;
use crate::policy::places::MOVES;
use crate::task::{Code, Error, Interval, Result};

/// Short enough for a parent that gives a call one minute.
pub const DEFAULT_WAIT: Duration = Duration::from_secs(50);
/// Where the parent's timeout can be raised. Most tasks then take one call.
const LONG_WAIT: Duration = Duration::from_secs(600);
/// The least time between the end of errand's wait and the parent's timeout.
const LEAST_MARGIN: Duration = Duration::from_secs(5);
const USUAL_MARGIN: Duration = Duration::from_secs(60);
/// errand reads these itself, and gives them to no agent as they are.
const READ_BY_ERRAND: &[&str] = &[MARK_VARIABLE, LOG_VARIABLE, "DSH_DESKTOP_BRIDGE_CONFIG"];
/// Every parent passes these on.
const NEVER_STRIPPED: &[&str] = &["HOME", "USER", "SHELL"];

/// An entry that a parent's config holds.
pub struct ServerEntry {
    /// `None` for a server that is reached by its URL.
    pub command: Option<PathBuf>,
    pub timing: Timing,
    pub env: Map<String, Value>,
}

#[derive(Clone, Copy)]
pub struct Timing {
    pub wait: Duration,
    pub timeout: Duration,
}

impl ServerEntry {
    pub fn read(manifest: &Manifest, context: &SetupContext) -> Result<Option<Self>> {
        Ok(manifest.saved(&manifest.server, context)?.map(|entry| Self::parse(&entry, manifest)))
    }

    fn parse(entry: &Value, manifest: &Manifest) -> Self {
        let arguments = entry["args"].as_array().into_iter().flatten().filter_map(Value::as_str);
        let mut words = arguments.flat_map(|argument| argument.split('=')).skip_while(|word| *word != "--wait");
        let wait = words.nth(1).and_then(|wait| wait.parse::<Interval>().ok());
        let timeout = manifest.timeout.setting.as_ref().and_then(|setting| {
            Duration::try_from_secs_f64(entry[&setting.key].as_f64()? * setting.unit.0.as_secs_f64()).ok()
        });
        Self {
            command: entry["command"].as_str().map(PathBuf::from),
            timing: Timing {
                wait: wait.map_or(DEFAULT_WAIT, |wait| wait.0),
                timeout: timeout.unwrap_or(manifest.timeout.default.0),
            },
            env: entry["env"].as_object().cloned().unwrap_or_default(),
        }
    }
}

impl Timing {
    /// Whether errand answers before the parent gives up, which would cancel the task.
    pub fn fits(self) -> bool {
        self.wait + LEAST_MARGIN <= self.timeout
    }

    /// The wait that was asked for, else the installed one if it fits, else the default.
    pub fn choose(manifest: &Manifest, asked: Option<Interval>, installed: Option<&ServerEntry>) -> Result<Self> {
        let is_adjustable = manifest.timeout.setting.is_some();
        let fixed = manifest.timeout.default;
        let around = |wait| Self { wait, timeout: if is_adjustable { wait + USUAL_MARGIN } else { fixed.0 } };
        let Some(Interval(wait)) = asked else {
            let kept = installed.into_iter().flat_map(|entry| [entry.timing, around(entry.timing.wait)]);
            let default = around(if is_adjustable { LONG_WAIT } else { DEFAULT_WAIT });
            return Ok(kept.into_iter().find(|timing| timing.fits()).unwrap_or(default));
        };
        // JavaScript's timers overflow after 24 days.
        if wait > Duration::from_secs(86_400) || !around(wait).fits() {
            let longest = if is_adjustable { "24h".into() } else { Interval(fixed.0 - LEAST_MARGIN).to_string() };
            return Err(Error::invalid(
                format!("{} would give up on a call that waits {}", manifest.title, Interval(wait)),
                format!("Give a --wait of at most {longest}. A longer task is collected with task_wait."),
            ));
        }
        Ok(around(wait))
    }
}

/// The keys of the entry that depend on this machine.
pub fn settings(
    manifest: &Manifest,
    timing: Timing,
    installed: Option<&ServerEntry>,
    context: &SetupContext,
) -> Result<Map<String, Value>> {
    let literal = |path: &Path| {
        let is_expanded = matches!(&manifest.forward, Forward::Reference(form) if form.starts_with('$'));
        path.to_str().filter(|path| !(is_expanded && path.contains('$'))).map(Value::from).ok_or_else(|| {
            Error::new(Code::Unsupported, format!("{} cannot be given the path {}", manifest.title, path.display()))
                .hint("Use a path that is UTF-8 and has no `$`.")
        })
    };
    let mut env = Map::new();
    env.insert(CONFIG_VARIABLE.into(), literal(&context.paths.config_file)?);
    env.insert(STATE_VARIABLE.into(), literal(&context.paths.state_root)?);

    let mut entry = Map::new();
    entry.insert("command".into(), literal(&own_path::lasting(context)?)?);
    entry.insert("args".into(), json!(["mcp", "--wait", Interval(timing.wait)]));
    if let Some(setting) = &manifest.timeout.setting {
        entry.insert(setting.key.clone(), (timing.timeout.div_duration_f64(setting.unit.0).round() as u64).into());
    }
    let providers = || context.config.providers.iter().filter(|provider| provider.enabled);
    let passed: BTreeSet<&str> = providers()
        .flat_map(|provider| provider.pass_env.iter().chain(&provider.command_env))
        .map(String::as_str)
        .collect();
    let mut names: BTreeSet<&str> = providers().flat_map(|provider| &provider.keep_env).map(String::as_str).collect();
    names.extend(BASICS.iter().chain(NETWORK).chain(CERTIFICATES).chain(&passed).chain(READ_BY_ERRAND));
    for name in build_variables() {
        names.insert(name);
    }
    names.extend(providers().flat_map(|provider| provider.route_env.keys()).map(String::as_str));
    names.extend(context.config.providers.iter().flat_map(|provider| provider.home_env.keys()).map(String::as_str));
    names.extend(MOVES.iter().map(|(variable, _)| variable));
    let git_names = git_settings::variable_names();
    names.extend(git_names.iter().map(String::as_str));
    names.retain(|name| !NEVER_STRIPPED.contains(name));
    match &manifest.forward {
        Forward::List(key) => {
            entry.insert(key.clone(), json!(names));
        }
        Forward::Reference(form) => {
            // What a reference to an unset variable becomes differs by parent, so only those in use are named.
            for name in names.into_iter().filter(|name| name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')) {
                let earlier = installed.and_then(|entry| entry.env.get(name));
                let is_in_use = passed.contains(name) || context.ambient.contains_key(name);
                let value = earlier.cloned().or_else(|| is_in_use.then(|| form.replace("{}", name).into()));
                env.extend(value.map(|value| (name.to_owned(), value)));
            }
        }
    }
    entry.insert("env".into(), env.into());
    Ok(entry)
}
