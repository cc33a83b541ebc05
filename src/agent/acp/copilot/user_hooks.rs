//! Runs those of the user's hooks that can deny a call, and no others.
//!
//! They run beside Copilot, where their scripts are and no command can stop or change them. That is no place for a
//! hook that follows a call, since a formatter or a test runs the project's code.

use std::io::{self, Read, Write};

use serde::Deserialize;
use serde::de::IgnoredAny;

use crate::policy::{OWN_PROGRAM, SCRATCH, VendorSetup};
use crate::sandbox::OWN_SHELL_VARIABLE;

/// The hidden subcommand that `user-hooks.bash` calls.
pub const SIFT_HOOK: &str = "__sift-hook";
const PRELUDE_FILE: &str = "user-hooks.bash";
/// Copilot sets it for hooks alone.
const HOOK_VARIABLE: &str = "COPILOT_PROJECT_DIR";

/// Copilot tells a hook its event in either of two spellings, but not always the event's name.
#[derive(Deserialize)]
struct HookEvent {
    #[serde(alias = "toolName")]
    tool_name: Option<IgnoredAny>,
    #[serde(alias = "toolResult")]
    tool_result: Option<IgnoredAny>,
    error: Option<IgnoredAny>,
}

impl HookEvent {
    fn precedes_call(&self) -> bool {
        self.tool_name.is_some() && self.tool_result.is_none() && self.error.is_none()
    }
}

pub(super) fn add_prelude(setup: &mut VendorSetup) {
    setup.files.insert(PRELUDE_FILE.into(), include_str!("user-hooks.bash").into());
    setup.env.insert("BASH_ENV".into(), format!("{SCRATCH}/{PRELUDE_FILE}"));
    setup.env.insert("ERRAND_PROGRAM".into(), OWN_PROGRAM.into());
    setup.env.insert(OWN_SHELL_VARIABLE.into(), HOOK_VARIABLE.into());
}

/// Copies a hook's input to stdout if the hook is to run.
pub fn sift_hook() -> io::Result<()> {
    let mut input = Vec::new();
    io::stdin().read_to_end(&mut input)?;
    let event: HookEvent = serde_json::from_slice(&input)?;
    if event.precedes_call() { io::stdout().write_all(&input) } else { Ok(()) }
}
