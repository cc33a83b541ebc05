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

pub fn person() -> Caller {
    Caller { name: "cli".into(), is_person: true, workspace: std::env::current_dir().ok(), ..Caller::default() }
}

/// For what only a person may do. A parent model that is told of `errand approve` may well try it in its own shell.
pub fn person_unless_agent() -> Caller {
    Caller { is_person: AGENT_VARIABLES.iter().all(|name| std::env::var_os(name).is_none()), ..person() }
}
