//! OpenCode's dialect of ACP. Its usage and its errors come from errand's plugin, in notifications that are open to
//! every agent.

mod instructions;
mod rules;

pub use instructions::adjust_instructions;
pub use rules::{deny_rules, setup};

use super::dialect::Quirks;
use super::messages::AcpToolCall;
use crate::agent::{excerpt, tool_detail};

pub(super) const AGENT_NAME: &str = "OpenCode";

pub(super) struct OpenCodeQuirks;

impl Quirks for OpenCodeQuirks {
    /// OpenCode asks before it has announced the call's arguments.
    fn asked_detail(&self, asked: &AcpToolCall) -> Option<String> {
        if tool_detail(&asked.raw_input).is_some() {
            return None;
        }
        let location = asked.locations.as_ref()?.first()?;
        Some(excerpt(&location.path.to_string_lossy()))
    }
}
