//! `--restricted` drops the user's own settings along with the repository's. This brings back the ones
//! that restrict or route. It also sets up the sandbox for Bash.

use std::path::{Path, PathBuf};

use serde_json::{Map, Value, json};

use super::messages::ClaudeUserSettings;
use crate::agent::settings::{Situation, read_json};
use crate::config::Provider;
use crate::host::Environment;
use crate::policy::confinement::{CACHES, Confinement};
use crate::policy::environment::is_secret_name;
use crate::policy::{SCRATCH, VendorSetup};
use crate::task::Result;

const GUARD_FILE: &str = "require-sandbox.sh";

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
    let confinement = situation.confinement;
    let mut chosen = Map::new();
    let mut permissions = Map::new();
    if confinement.own_sandbox {
        chosen.insert("sandbox".into(), sandbox(confinement));
        permissions.insert("allow".into(), json!(["Bash"]));
        denied.extend(hidden_from_file_tools(confinement));
        let script = guard() + &unset_secrets(&setup.env, situation.provider);
        setup.files.insert(GUARD_FILE.into(), script);
        setup.env.insert("CLAUDE_ENV_FILE".into(), format!("{SCRATCH}/{GUARD_FILE}"));
    }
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

/// Runs before each command, and stops one that is outside the sandbox, as an administrator's settings
/// can arrange. Only the sandbox makes this file read-only. In the sandbox, a command gets the user's shims back.
fn guard() -> String {
    let refuse = "echo 'errand runs no command outside the sandbox, and managed settings turn it off' >&2; exit 126";
    let require_sandbox = format!("if (: >> \"{SCRATCH}/{GUARD_FILE}\") 2>/dev/null; then {refuse}; fi\n");
    let restore_path = format!("\"{SCRATCH}/{}\"", crate::policy::environment::RESTORE_PATH_FILE);
    format!("{require_sandbox}if [ -r {restore_path} ]; then . {restore_path}; fi\n")
}

/// Commands inherit Claude Code's environment, which holds what it logs in with.
fn unset_secrets(route: &Environment, provider: &Provider) -> String {
    let is_plain = |name: &&String| name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
    let secrets = route.keys().filter(|name| is_secret_name(name)).chain(&provider.login_env);
    secrets.filter(is_plain).map(|name| format!("unset {name}\n")).collect()
}

fn sandbox(confinement: &Confinement) -> Value {
    let mut read_only: Vec<PathBuf> = confinement.read_only.iter().filter(|path| path.exists()).cloned().collect();
    read_only.push(Path::new(SCRATCH).join(GUARD_FILE));
    let domains: &[&str] = if confinement.network { &["*"] } else { &[] };
    json!({
        "enabled": true,
        "failIfUnavailable": true,
        // This and the rule that allows Bash each cover commands that the other would refuse.
        "autoAllowBashIfSandboxed": true,
        "allowUnsandboxedCommands": false,
        "filesystem": {
            "denyRead": confinement.hidden.iter().chain(&confinement.state).collect::<Vec<_>>(),
            // The guard too, since a hidden folder around it is replaced by an empty, writable one.
            "allowRead": read_only,
            "allowWrite": confinement.writable.iter().chain([&Path::new(SCRATCH).join(CACHES)]).collect::<Vec<_>>(),
            "denyWrite": read_only,
        },
        "network": {"allowedDomains": domains},
    })
}

/// The file tools cannot leave the workspace, so only what is private in it needs a rule.
fn hidden_from_file_tools(confinement: &Confinement) -> impl Iterator<Item = String> {
    let is_reachable = |path: &&PathBuf| confinement.writable.iter().any(|open| path.starts_with(open));
    let private = confinement.hidden.iter().chain(&confinement.state).filter(is_reachable);
    private.flat_map(|path| ["Read", "Edit"].map(|tool| format!("{tool}(/{})", path.display())))
}

/// A path with one leading slash is relative to the file that holds the rule, which is no longer that file.
fn anchored(rule: &str, home: &Path) -> Option<String> {
    let (tool, path) =
        rule.split_once("(/").filter(|(tool, path)| matches!(*tool, "Read" | "Edit") && !path.starts_with('/'))?;
    Some(format!("{tool}(/{}/{path}", home.display()))
}
