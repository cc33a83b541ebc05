//! Tells an agent's account of a call of errand's shell tool from a call of its own shell.
//!
//! ACP gives a call no tool name, only a title. For an MCP tool an agent makes that of the server's and the tool's
//! names. For its own shell it takes the model's words, which could imitate them, but which are in the input too.

use serde_json::Value;

use super::messages::AcpToolCall;
use crate::policy::tools::{SHELL_CALL, SHELL_SERVER, SHELL_TOOL};
use crate::task::{ToolCall, ToolKind};

/// What agents put around the two names, as in `mcp__errand__shell` and `shell (errand MCP Server)`.
const FILLERS: &[&str] = &["mcp", "server", "tool"];

/// `known` is what earlier messages said of the call.
pub fn is_errands(fields: &AcpToolCall, known: Option<&ToolCall>) -> bool {
    if imitates_title(&fields.raw_input) {
        return false;
    }
    match known {
        Some(known) if known.kind != ToolKind::Other => known.name == SHELL_CALL,
        // Without the input, nothing shows that the model did not write the title.
        _ if fields.kind.as_deref() == Some("execute") && !fields.raw_input["command"].is_string() => false,
        _ => fields.title.as_deref().is_some_and(|title| are_the_names(&words(title).take(3).collect::<Vec<_>>())),
    }
}

/// An agent may shorten the model's words, so their start counts.
fn imitates_title(input: &Value) -> bool {
    match input {
        Value::String(text) => are_the_names(&words(text).take(2).collect::<Vec<_>>()),
        Value::Array(items) => items.iter().any(imitates_title),
        Value::Object(fields) => fields.values().any(imitates_title),
        _ => false,
    }
}

fn are_the_names(words: &[String]) -> bool {
    words == [SHELL_SERVER, SHELL_TOOL] || words == [SHELL_TOOL, SHELL_SERVER]
}

fn words(text: &str) -> impl Iterator<Item = String> {
    let words = text.split(|letter: char| !letter.is_alphanumeric()).map(str::to_lowercase);
    words.filter(|word| !word.is_empty() && !FILLERS.contains(&word.as_str()))
}
