//! Keeps the user's tables from taking a shipped manifest's safeguards away. An agent that is described from
//! nothing, without `extends`, has none to lose.

use std::path::Path;

use figment::Figment;
use figment::providers::Serialized;
use figment::value::Dict;

use super::provider::USER_ARGUMENTS;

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
    "open_args",
    "hide_args",
    "launch_env",
    "own_shell",
    "web_search",
    "copied_files",
    "login_renewal",
    "route_env",
    "home_env",
    "skills",
    "meter",
    "cap_args",
];
/// Lists of what errand hides or watches. A table adds to the manifest's.
const GROWING_KEYS: &[&str] = &["state_dirs", "watched_settings", "keep_env"];
/// Lists whose words reach the agent as arguments or as names of variables.
const WORD_KEYS: &[&str] = &["args", "model_args", "effort_args", "schema_args", "pass_env"];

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
    let refused = words(manifests, "refused");
    let command = words(table, "command");
    let program = words(manifests, "command").into_iter().next().unwrap_or_default();
    let (wrapper, first_arguments) = split_command(&command, &program);

    // A wrapper has its own `--` and short flags. It may hand a long flag or a variable on.
    let handed_on: Vec<String> = wrapper.iter().filter(|word| !is_wrapper_syntax(word)).cloned().collect();
    check_words("command", &handed_on, &refused)?;
    check_words("command", first_arguments, &refused)?;
    for &key in WORD_KEYS {
        check_words(key, &words(table, key), &refused)?;
    }
    let variables: Vec<String> = table.extract_inner::<Dict>("env").unwrap_or_default().into_keys().collect();
    check_words("env", &variables, &refused)?;

    if let Some(subcommand) = subcommand(manifests) {
        for (key, arguments) in [("command", first_arguments), ("args", &words(table, "args"))] {
            if arguments.contains(&subcommand) {
                return Err(Violation { key, problem: format!("the built-in provider adds `{subcommand}` itself") });
            }
        }
    }
    Ok(())
}

fn words(layer: &Figment, key: &str) -> Vec<String> {
    layer.extract_inner(key).unwrap_or_default()
}

fn check_words(key: &'static str, words: &[String], refused: &[String]) -> Result<(), Violation> {
    for word in words {
        let name = word.split_once('=').map_or(word.as_str(), |(name, _)| name);
        if name == "--" || refused.iter().any(|refused| refused == name) {
            let problem = format!("`{name}` would undo one of the built-in provider's safeguards");
            return Err(Violation { key, problem });
        }
    }
    Ok(())
}

/// Splits `command` into the words that start the agent's program, and the arguments that it gets.
fn split_command<'a>(command: &'a [String], program: &str) -> (&'a [String], &'a [String]) {
    let is_program = |word: &str| Path::new(word).file_name().is_some_and(|name| name == program);
    let is_script_for_it = |word: &String| word.split_whitespace().any(is_program);
    let arguments_start = if command.first().is_some_and(|word| is_program(word)) {
        1
    } else if let Some(at) = command.iter().rposition(|word| is_program(word)) {
        // The last one, since `mise exec claude -- claude` names it twice.
        at + 1
    } else if command.iter().any(is_script_for_it) {
        command.len()
    } else {
        // The program has another name, so the flags at the end may be its own.
        command.iter().rposition(|word| !word.starts_with('-')).map_or(0, |at| at + 1)
    };
    command.split_at(arguments_start)
}

fn is_wrapper_syntax(word: &str) -> bool {
    word == "--" || (word.starts_with('-') && !word.starts_with("--"))
}

fn subcommand(manifests: &Figment) -> Option<String> {
    let first = words(manifests, "launch_args").into_iter().next();
    first.filter(|word| !word.starts_with('-') && word != USER_ARGUMENTS)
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

#[cfg(test)]
mod tests {
    use super::*;
    use crate::config::Config;

    fn check_table(provider: &str, keys: &str, culprit: Option<&str>) {
        let refusal = Config::parse(Path::new("/"), format!("[providers.{provider}]\n{keys}")).err();
        match (refusal, culprit) {
            (None, None) => {}
            (Some(error), Some(culprit)) => {
                assert!(error.message.contains(culprit) && error.hint.contains("only your own"), "{keys}: {error:?}");
            }
            (refusal, _) => panic!("{keys}: {refusal:?}"),
        }
    }

    #[test]
    fn a_wrapper_keeps_its_own_flags_and_the_agents_are_checked() {
        for (command, culprit) in [
            ("['/usr/bin/env', '--', 'claude']", None),
            ("['mise', 'exec', 'claude', '--', 'claude']", None),
            ("['op', 'run', '--', '/opt/bin/claude', '--debug']", None),
            ("['op', 'run', '--', 'claude-nightly']", None),
            ("['sh', '-c', 'exec claude \"$@\"', 'sh']", None),
            ("['sh', '-c', 'exec claude \"$@\"', '--']", None),
            ("['claude', '--', 'claude']", Some("`--`")),
            ("['claude-nightly', '--']", Some("`--`")),
            ("['claude-nightly', '-c', '--debug']", Some("`-c`")),
            ("['env', '--', 'claude', '--']", Some("`--`")),
            ("['env', '--', 'claude', '-r', 'thread']", Some("`-r`")),
            ("['env', 'CLAUDE_ENV_FILE=x', 'claude']", Some("`CLAUDE_ENV_FILE`")),
            ("['sh', '-c', 'exec claude \"$@\"', 'sh', '--tools=Bash']", Some("`--tools`")),
        ] {
            check_table("claude_code", &format!("command = {command}"), culprit);
        }
    }

    #[test]
    fn a_manifests_subcommand_is_not_given_twice() {
        for (provider, keys, culprit) in [
            ("codex", "args = ['app-server', '-cmodel=x']", Some("args`: the built-in provider adds `app-server`")),
            ("codex", "command = ['codex', 'app-server']", Some("command`: the built-in provider adds `app-server`")),
            ("codex", "args = ['-cmodel=x']", None),
            ("opencode", "args = ['acp']", Some("`acp`")),
            ("dsh", "args = ['--profile', 'headless']", Some("`--profile`")),
        ] {
            check_table(provider, keys, culprit);
        }
    }
}
