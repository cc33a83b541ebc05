//! `--restricted` drops the user's own settings along with the repository's. This brings back the ones
//! that restrict or route.

use std::path::Path;

use serde_json::{Map, Value};

use super::messages::ClaudeUserSettings;
use crate::agent::settings::{Situation, read_json};
use crate::policy::VendorSetup;
use crate::task::Result;

pub fn setup(situation: &Situation) -> Result<VendorSetup> {
    let home = &situation.home("CLAUDE_CONFIG_DIR", "~/.claude");
    let settings: ClaudeUserSettings = read_json(&home.join("settings.json"))?;
    let route = super::route::follow(&settings, situation.provider, situation.ambient)?;
    let mut setup = VendorSetup {
        env: route.env,
        login_notice: route.login_notice,
        effort: settings.effort_level,
        args: super::history::arguments(situation.purpose, home)?,
        ..VendorSetup::default()
    };
    setup.model = setup.env.remove("ANTHROPIC_MODEL").or(settings.model);

    let saved = settings.permissions.unwrap_or_default();
    let mut denied = Vec::new();
    // Nobody is there to ask, so a rule that asks must deny.
    for rule in saved.deny.into_iter().chain(saved.ask).flatten() {
        let from_root = anchored(&rule, home);
        denied.push(rule);
        denied.extend(from_root);
    }
    let mut chosen = Map::new();
    let mut permissions = Map::new();
    if !denied.is_empty() {
        permissions.insert("deny".into(), denied.into());
    }
    if !permissions.is_empty() {
        chosen.insert("permissions".into(), permissions.into());
    }
    for (setting, command) in route.helpers {
        chosen.insert(setting.into(), command.into());
    }
    if !chosen.is_empty() {
        setup.args.push(format!("--settings={}", Value::Object(chosen)));
    }
    Ok(setup)
}

/// A path with one leading slash is relative to the file that holds the rule, which is no longer that file.
fn anchored(rule: &str, home: &Path) -> Option<String> {
    let (tool, path) =
        rule.split_once("(/").filter(|(tool, path)| matches!(*tool, "Read" | "Edit") && !path.starts_with('/'))?;
    Some(format!("{tool}(/{}/{path}", home.display()))
}
