//! Who is at the command line.

use crate::task::{Caller, Grants};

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

pub fn person() -> Caller {
    let workspace = std::env::current_dir().ok();
    // A parent model that reads of `--cap` in a hint may well try it in its own shell.
    let grants = Grants { raise_cap: !is_in_agents_shell(), ..Grants::default() };
    Caller { name: "cli".into(), is_person: true, workspace, grants, ..Caller::default() }
}

/// For what only a person may do. A parent model that is told of `errand approve` may well try it in its own shell.
pub fn person_unless_agent() -> Caller {
    Caller { is_person: !is_in_agents_shell(), ..person() }
}

fn is_in_agents_shell() -> bool {
    AGENT_VARIABLES.iter().any(|name| std::env::var_os(name).is_some())
}
