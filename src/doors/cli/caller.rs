//! Who is at the command line.

use crate::task::Caller;

/// Coding agents set these for the commands that their model runs.
const AGENT_VARIABLES: &[&str] = &[
    "AI_AGENT",
    "CLAUDECODE",
    "CODEX_THREAD_ID",
    "COPILOT_CLI",
    "CURSOR_AGENT",
    "DSH_SHELL",
    "GEMINI_CLI",
    "OPENCODE",
];

/// A parent model that reads of `--cap` or `errand approve` in a hint may well try it in its own shell.
pub fn person() -> Caller {
    let mut caller = if is_in_agents_shell() { Caller::agents_shell("cli") } else { Caller::person("cli") };
    caller.workspace = std::env::current_dir().ok();
    caller
}

fn is_in_agents_shell() -> bool {
    AGENT_VARIABLES.iter().any(|name| std::env::var_os(name).is_some())
}
