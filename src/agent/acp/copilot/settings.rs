//! How Copilot is started, given what the user has set up in it.

use std::collections::BTreeSet;
use std::fs::{File, TryLockError};
use std::path::{Path, PathBuf};

use serde::Deserialize;
use serde_json::{Map, Value};

use crate::agent::authorities::{self, Authorities};
use crate::agent::failure;
use crate::agent::npm::{self, PROCESSOR, SYSTEM};
use crate::agent::settings::{DenyScope, Situation, read_json};
use crate::host;
use crate::policy::deny_rules::{DenyRules, PatternSyntax, RuleEffect, RuleList};
use crate::policy::{SCRATCH, VendorSetup};
use crate::task::{Purpose, Result};

pub(super) const SHORT_BUNDLE: &str = "errand-short-bundle.pem";

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
struct CopilotPluginManifest {
    mcp_servers: Option<PluginServers>,
    /// The hooks, or the files that have them.
    #[serde(default)]
    hooks: Value,
}

#[derive(Deserialize)]
#[serde(untagged)]
enum PluginServers {
    /// The file that lists them, from the plugin's folder.
    File(PathBuf),
    /// Several such files. Any other entry is passed over, so that it hides none of them.
    Files(Vec<Value>),
    /// The list itself.
    Inline(CopilotServerList),
}

/// Servers by name, under one of two keys or at the top.
#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
struct CopilotServerList {
    mcp_servers: Option<Map<String, Value>>,
    servers: Option<Value>,
    #[serde(flatten)]
    at_top: Map<String, Value>,
}

impl CopilotServerList {
    fn names(self) -> impl Iterator<Item = String> {
        let servers = match (self.mcp_servers, self.servers) {
            (Some(servers), _) | (None, Some(Value::Object(servers))) => servers,
            (None, _) => self.at_top,
        };
        servers.into_iter().map(|(name, _)| name)
    }
}

/// The user's `settings.json`. Copilot takes no denied paths from a repository's.
#[derive(Default, Deserialize)]
#[serde(default)]
struct CopilotSettings {
    sandbox: CopilotSandbox,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct CopilotSandbox {
    user_policy: CopilotSandboxPolicy,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct CopilotSandboxPolicy {
    filesystem: CopilotSandboxPaths,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct CopilotSandboxPaths {
    denied_paths: Vec<String>,
}

/// They count whether or not the settings turn Copilot's sandbox on, since a flag or a policy can.
pub fn deny_rules(scope: &DenyScope) -> Result<DenyRules> {
    let settings: CopilotSettings = read_json(&scope.home("COPILOT_HOME", "~/.copilot").join("settings.json"))?;
    let denied = settings.sandbox.user_policy.filesystem.denied_paths;
    let rules = denied.iter().map(|path| scope.path_rule(scope.directory, path, RuleEffect::Deny)).collect();
    Ok(DenyRules { unreadable: vec![RuleList { syntax: PatternSyntax::Glob, rules }], ..DenyRules::default() })
}

/// Copilot has no switch for the user's MCP servers, so each is turned off by name, plugins' included.
pub fn setup(situation: &Situation) -> Result<VendorSetup> {
    let home = situation.home("COPILOT_HOME", "~/.copilot");
    if let Purpose::Resume(thread) = situation.purpose {
        check_free(&home, thread)?;
    }
    let own: CopilotServerList = read_json(&home.join("mcp-config.json"))?;
    let mut servers: BTreeSet<String> = own.names().collect();
    let plugins: Vec<PathBuf> = host::matching(&home, "installed-plugins/*/*").collect();
    servers.extend(plugins.iter().flat_map(|plugin| plugin_servers(plugin)));
    let mut setup = VendorSetup {
        program: situation.program.and_then(|program| behind_npm_launcher(&program.path)),
        args: servers.iter().map(|name| format!("--disable-mcp-server={name}")).collect(),
        ..VendorSetup::default()
    };
    if situation.directory.is_none() {
        // It would run git five times as it starts, only to learn that its empty folder is no repository.
        setup.withheld.push("git".into());
    }
    if situation.task_directory.is_some() {
        setup.args.extend(super::unasked::denials(&home, situation.deny_scope.as_ref())?);
        super::user_hooks::intercept(&hook_files(&home, &plugins), &mut setup)?;
        if cfg!(target_os = "linux") {
            super::file_calls::add_plugin(&mut setup);
        }
    }
    if let Some(authorities) = Authorities::unless_chosen(&[], situation, &setup) {
        setup.files.insert(SHORT_BUNDLE.into(), authorities.short_bundle());
        setup.env.insert(authorities::FILE_VARIABLE.into(), format!("{SCRATCH}/{SHORT_BUNDLE}"));
        setup.env.insert(authorities::FOLDER_VARIABLE.into(), authorities::FOLDER.into());
    }
    // The cache saves a fifth of each start.
    setup.env.insert("NODE_COMPILE_CACHE".into(), home.join("errand-compile-cache").to_string_lossy().into());
    Ok(setup)
}

fn manifests_of(plugin: &Path) -> [PathBuf; 4] {
    ["", ".plugin", ".github/plugin", ".claude-plugin"].map(|folder| plugin.join(folder).join("plugin.json"))
}

/// The files that may have a key `hooks`.
fn hook_files(home: &Path, plugins: &[PathBuf]) -> Vec<PathBuf> {
    let mut files: Vec<PathBuf> = host::matching(home, "hooks/*.json").collect();
    files.extend(["settings.json", "config.json"].map(|name| home.join(name)));
    for plugin in plugins {
        files.extend(["hooks.json", "hooks/hooks.json"].map(|name| plugin.join(name)));
        for file in manifests_of(plugin) {
            let manifest: CopilotPluginManifest = read_json(&file).unwrap_or_default();
            let listed = manifest.hooks.as_array().into_iter().flatten().chain([&manifest.hooks]);
            files.extend(listed.filter_map(Value::as_str).map(|named| plugin.join(named)));
            files.push(file);
        }
    }
    files
}

/// Copilot loads nothing from a plugin's file that is broken.
fn plugin_servers(plugin: &Path) -> Vec<String> {
    let mut names = Vec::new();
    let mut files = [".mcp.json", "mcp.json", ".github/mcp.json"].map(PathBuf::from).to_vec();
    for file in manifests_of(plugin) {
        let manifest: CopilotPluginManifest = read_json(&file).unwrap_or_default();
        match manifest.mcp_servers {
            Some(PluginServers::File(file)) => files.push(file),
            Some(PluginServers::Files(several)) => {
                files.extend(several.iter().filter_map(Value::as_str).map(PathBuf::from))
            }
            Some(PluginServers::Inline(list)) => names.extend(list.names()),
            None => {}
        }
    }
    for file in files {
        let list: CopilotServerList = read_json(&plugin.join(file)).unwrap_or_default();
        names.extend(list.names());
    }
    names
}

/// The launcher stays where it has a build for musl to choose too.
fn behind_npm_launcher(program: &Path) -> Option<PathBuf> {
    let build_for = |system: &str| {
        let native = format!("@github/copilot-{system}-{PROCESSOR}/copilot");
        npm::behind_launcher(program, "@github/copilot", "npm-loader.js", &native)
    };
    if build_for("linuxmusl").is_some() {
        return None;
    }
    build_for(SYSTEM)
}

/// Copilot would let two processes write one session. Each locks a file `inuse.PID.hold` while it has it open.
fn check_free(home: &Path, thread: &str) -> Result<()> {
    let holder = |entry: std::fs::DirEntry| {
        let pid = entry.file_name().to_str()?.strip_prefix("inuse.")?.strip_suffix(".hold")?.to_owned();
        if !entry.file_type().ok()?.is_file() {
            return None;
        }
        matches!(File::open(entry.path()).ok()?.try_lock(), Err(TryLockError::WouldBlock)).then_some(pid)
    };
    let mut entries = std::fs::read_dir(home.join("session-state").join(thread)).into_iter().flatten().flatten();
    match entries.find_map(holder) {
        Some(pid) => Err(failure::held(thread, &format!("another Copilot (process {pid})"))),
        None => Ok(()),
    }
}
