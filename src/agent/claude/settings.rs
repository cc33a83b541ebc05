//! `--restricted` drops the user's own settings along with the repository's. This brings back the ones
//! that restrict or route, and the repository's deny rules.

use std::collections::BTreeMap;
use std::path::Path;

use serde::Serialize;
use serde_json::value::RawValue;

use super::messages::ClaudeUserSettings;
use crate::agent::authorities::Authorities;
use crate::agent::settings::{Situation, inert_json, read_json};
use crate::host;
use crate::policy::{SCRATCH, VendorSetup};
use crate::task::{Code, Error, Result};

/// Linux takes 128 KiB in one argument.
const MOST_SETTINGS_BYTES: usize = 120 * 1024;

/// Two of Claude Code's built-in plugins, which slow each turn. errand sends AGENTS.md itself, and skills are off.
const NEEDLESS_PLUGINS: [&str; 2] = ["cc-plugin-agents-md@builtin", "cc-plugin-plugin-authoring@builtin"];

const STORE_VARIABLE: &str = "CLAUDE_CODE_CERT_STORE";
const EXTRA_VARIABLE: &str = "NODE_EXTRA_CA_CERTS";
const MANAGED_FOLDER: &str = "/etc/claude-code";
const ADDED_AUTHORITIES: &str = "added-authorities.pem";

/// The value of `--settings`.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct ClaudeFlagSettings {
    enabled_plugins: BTreeMap<&'static str, bool>,
    #[serde(skip_serializing_if = "Option::is_none")]
    permissions: Option<ClaudeFlagPermissions>,
    #[serde(flatten)]
    helpers: BTreeMap<&'static str, String>,
}

#[derive(Serialize)]
struct ClaudeFlagPermissions {
    deny: Box<RawValue>,
}

/// Claude Code would prefer errand's variables to these.
fn other_settings_choose_authorities(situation: &Situation, home: &Path) -> bool {
    let own = [situation.paths.home.join(".claude.json"), home.join(".claude.json"), home.join("remote-settings.json")];
    let managed = ["*.json", "managed-settings.d/*.json"].map(|files| host::matching(Path::new(MANAGED_FOLDER), files));
    let mut texts =
        own.into_iter().chain(managed.into_iter().flatten()).filter_map(|file| std::fs::read_to_string(file).ok());
    texts.any(|text| text.contains(EXTRA_VARIABLE) || text.contains(STORE_VARIABLE))
}

pub fn setup(situation: &Situation) -> Result<VendorSetup> {
    let home = &situation.home("CLAUDE_CONFIG_DIR", "~/.claude");
    let settings: ClaudeUserSettings = read_json(&home.join("settings.json"))?;
    let route = super::route::follow(&settings, situation.provider, situation.ambient)?;
    let mut setup = VendorSetup {
        env: route.env,
        login_notice: route.login_notice,
        effort: settings.effort_level,
        // Its own process runs git only for statistics, in the middle of each turn.
        withheld: vec!["git".into()],
        args: super::history::arguments(situation.purpose, home, situation.paths)?,
        loaded_thread: situation.purpose.thread().and_then(|thread| super::history::loaded_thread(home, thread)),
        ..VendorSetup::default()
    };
    setup.model = setup.env.remove("ANTHROPIC_MODEL").or(settings.model);

    if let Some(authorities) = Authorities::unless_chosen(&[STORE_VARIABLE, EXTRA_VARIABLE], situation, &setup)
        && !other_settings_choose_authorities(situation, home)
    {
        setup.files.insert(ADDED_AUTHORITIES.into(), authorities.beyond_mozillas());
        setup.env.insert(EXTRA_VARIABLE.into(), format!("{SCRATCH}/{ADDED_AUTHORITIES}"));
        setup.env.insert(STORE_VARIABLE.into(), "bundled".into());
    }

    let denied = super::rules::denied(situation, home)?;
    let permissions = if denied.is_empty() { None } else { Some(ClaudeFlagPermissions { deny: inert_json(&denied)? }) };
    let enabled_plugins = NEEDLESS_PLUGINS.into_iter().map(|plugin| (plugin, false)).collect();
    let chosen = ClaudeFlagSettings { enabled_plugins, permissions, helpers: route.helpers.into_iter().collect() };
    let json =
        serde_json::to_string(&chosen).map_err(|cause| Error::internal("write Claude Code's settings", cause))?;
    if json.len() > MOST_SETTINGS_BYTES {
        return Err(Error::new(Code::InvalidConfig, "Claude Code's deny and ask rules are over 120 KiB")
            .hint("Shorten them, in your settings and in the repository's `.claude` folder."));
    }
    setup.args.push(format!("--settings={json}"));
    Ok(setup)
}
