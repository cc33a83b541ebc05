//! Keeps the user's tables from taking a shipped manifest's safeguards away. An agent that is described from
//! nothing, without `extends`, has none to lose.

use figment::Figment;
use figment::providers::Serialized;
use figment::value::Dict;

/// Keys that say how an agent is held to its limits. A table may only repeat the manifest's value.
const FIXED_KEYS: &[&str] = &[
    "protocol",
    "launch_args",
    "refused",
    "start_in",
    "imports",
    "files",
    "vendor_settings",
    "dialect",
    "access",
    "ask_args",
    "mcp_args",
    "settings_dirs",
    "login_renewal",
    "route_env", "home_env", "skills",
    "meter",
    "cap_args",
];
/// Lists of what errand hides or watches. A table adds to the manifest's.
const GROWING_KEYS: &[&str] = &["state_dirs", "watched_settings", "keep_env"];
/// Lists whose words reach the agent as arguments or as names of variables.
const WORD_KEYS: &[&str] = &["command", "args", "model_args", "effort_args", "schema_args", "pass_env"];

/// A key of a table that would undo a safeguard.
pub struct Violation {
    pub key: &'static str,
    pub problem: String,
}

/// Holds one of the user's tables against the manifests that it lies over.
pub fn check(table: &Figment, manifests: &Figment) -> Result<(), Violation> {
    for &key in FIXED_KEYS {
        let Ok(value) = table.find_value(key) else { continue };
        if manifests.find_value(key).ok() != Some(value) {
            return Err(Violation { key, problem: "it is one of the built-in provider's safeguards".into() });
        }
    }
    let refused: Vec<String> = manifests.extract_inner("refused").unwrap_or_default();
    let variables = table.extract_inner::<Dict>("env").unwrap_or_default().into_keys().collect();
    let lists = WORD_KEYS.iter().map(|&key| (key, table.extract_inner::<Vec<String>>(key).unwrap_or_default()));
    for (key, words) in lists.chain([("env", variables)]) {
        let mut names = words.iter().map(|word| word.split_once('=').map_or(word.as_str(), |(flag, _)| flag));
        if let Some(name) = names.find(|name| *name == "--" || refused.iter().any(|refused| refused == name)) {
            let problem = format!("`{name}` would undo one of the built-in provider's safeguards");
            return Err(Violation { key, problem });
        }
    }
    Ok(())
}

/// Puts back the manifests' entries in each growing list that a table has replaced.
pub fn restore_lists(mut stack: Figment, table: &Figment, manifests: &Figment) -> Figment {
    for &key in GROWING_KEYS.iter().filter(|key| table.contains(key)) {
        let chosen: Vec<String> = stack.extract_inner(key).unwrap_or_default();
        let mut missing: Vec<String> = manifests.extract_inner(key).unwrap_or_default();
        missing.retain(|entry| !chosen.contains(entry));
        // Joining keeps the table as the list's source.
        stack = stack.adjoin(Serialized::default(key, missing));
    }
    stack
}
