//! How errand tells that a coding agent is its caller, and which one.

/// Coding agents set these for the commands that their model runs.
const SHELL_VARIABLES: &[&str] = &[
    "AI_AGENT",
    "CLAUDECODE",
    "CODEX_THREAD_ID",
    "COPILOT_CLI",
    "CURSOR_AGENT",
    "DSH_SHELL",
    "GEMINI_CLI",
    "OPENCODE",
    "QWEN_CODE",
];

/// In a tool's `_meta`. Claude Code would otherwise hide the tool behind a search.
pub const ALWAYS_LOAD: &str = "anthropic/alwaysLoad";

pub fn is_in_agents_shell() -> bool {
    SHELL_VARIABLES.iter().any(|name| std::env::var_os(name).is_some())
}

/// Whether this MCP client starts a server in the directory where it works. One server serves all of DSH's
/// sessions, from wherever DSH was launched.
pub fn starts_server_in_workspace(client: &str) -> bool {
    client != "dsh-mcp-client"
}

/// Whether this MCP client has a sandbox to tell of, even when a call says nothing of it.
pub fn has_sandbox(client: &str) -> bool {
    client == "codex-mcp-client"
}
