//! `--restricted` drops the user's own settings along with the repository's. This brings back the ones
//! that restrict or route, and none that run a program or hold a key. It also sets up the sandbox for Bash.

use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use crate::agent::items;
use crate::agent::settings::{Situation, read_json};
use crate::policy::VendorSetup;
use crate::policy::confinement::Confinement;
use crate::policy::environment::NETWORK;
use crate::task::Result;

const GATEWAY_VARIABLES: &[&str] = &[
    "CLAUDE_CODE_USE_BEDROCK",
    "CLAUDE_CODE_USE_VERTEX",
    "CLAUDE_CODE_USE_FOUNDRY",
    "CLAUDE_CODE_SKIP_BEDROCK_AUTH",
    "CLAUDE_CODE_SKIP_VERTEX_AUTH",
    "CLAUDE_CODE_DISABLE_EXPERIMENTAL_BETAS",
    "CLAUDE_CODE_MAX_OUTPUT_TOKENS",
    "ANTHROPIC_VERTEX_PROJECT_ID",
    "ANTHROPIC_FOUNDRY_RESOURCE",
    "CLOUD_ML_REGION",
    "AWS_REGION",
    "AWS_PROFILE",
    "API_TIMEOUT_MS",
];

pub fn setup(situation: &Situation) -> Result<VendorSetup> {
    let home = &situation.home("CLAUDE_CONFIG_DIR", "~/.claude");
    let settings = read_json(&home.join("settings.json"))?;
    let is_gateway = |name: &str| {
        let is_route = name.starts_with("ANTHROPIC_") && (name.ends_with("_BASE_URL") || name.ends_with("_MODEL"));
        is_route || GATEWAY_VARIABLES.contains(&name) || NETWORK.contains(&name)
    };
    let as_text = |value: &Value| value.as_str().map_or_else(|| value.to_string(), String::from);
    let variables = settings["env"].as_object().into_iter().flatten().filter(|(name, _)| is_gateway(name));
    let mut setup = VendorSetup {
        env: variables.map(|(name, value)| (name.clone(), as_text(value))).collect(),
        effort: settings["effortLevel"].as_str().map(String::from),
        args: super::history::arguments(situation.purpose, home)?,
        ..VendorSetup::default()
    };
    setup.model = setup.env.remove("ANTHROPIC_MODEL").or(settings["model"].as_str().map(String::from));

    // Nobody is there to ask, so a rule that asks must deny.
    let rules =
        ["deny", "ask"].into_iter().flat_map(|list| items(&settings["permissions"][list])).filter_map(Value::as_str);
    let mut denied: Vec<String> =
        rules.flat_map(|rule| [Some(rule.to_owned()), anchored(rule, home)]).flatten().collect();
    let confinement = situation.confinement;
    let mut chosen = json!({});
    if confinement.own_sandbox {
        chosen["sandbox"] = sandbox(confinement);
        denied.extend(hidden_from_file_tools(confinement));
    }
    if !denied.is_empty() {
        chosen["permissions"] = json!({"deny": denied});
    }
    setup.args.extend((chosen != json!({})).then(|| format!("--settings={chosen}")));
    Ok(setup)
}

/// No rule allows Bash. It is allowed only for being sandboxed, so a sandbox that is off runs nothing.
fn sandbox(confinement: &Confinement) -> Value {
    let domains: &[&str] = if confinement.network { &["*"] } else { &[] };
    json!({
        "enabled": true,
        "failIfUnavailable": true,
        "autoAllowBashIfSandboxed": true,
        "allowUnsandboxedCommands": false,
        "filesystem": {
            "denyRead": confinement.hidden.iter().chain(&confinement.state).collect::<Vec<_>>(),
            "allowRead": confinement.read_only,
            "allowWrite": confinement.writable,
            "denyWrite": confinement.read_only.iter().filter(|path| path.exists()).collect::<Vec<_>>(),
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
