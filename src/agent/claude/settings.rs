//! `--restricted` drops the user's own settings along with the repository's. This brings back the ones
//! that restrict or route, and none that run a program or hold a key. It also sets up the sandbox for Bash.

use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use crate::agent::items;
use crate::agent::settings::{Situation, read_json};
use crate::policy::confinement::{CACHES, Confinement};
use crate::policy::environment::NETWORK;
use crate::policy::{SCRATCH, VendorSetup};
use crate::task::Result;

const GUARD_FILE: &str = "require-sandbox.sh";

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
        chosen = json!({"sandbox": sandbox(confinement), "permissions": {"allow": ["Bash"]}});
        denied.extend(hidden_from_file_tools(confinement));
        setup.files.insert(GUARD_FILE.into(), guard());
        setup.env.insert("CLAUDE_ENV_FILE".into(), format!("{SCRATCH}/{GUARD_FILE}"));
    }
    if !denied.is_empty() {
        chosen["permissions"]["deny"] = json!(denied);
    }
    setup.args.extend((chosen != json!({})).then(|| format!("--settings={chosen}")));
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
