//! Lets the user's hooks deny a call, and do nothing else.
//!
//! They run in Copilot's room, where their scripts are and no command can stop them. That is no place for a hook that
//! follows a call, since a formatter or a test runs the project's code. And if a hook allowed a call, Copilot would not
//! ask errand about its path.

use std::ffi::OsString;
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};
use std::process::{ExitCode, Stdio};

use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::Value;

use super::settings::SHORT_BUNDLE;
use crate::agent::authorities::{FILE_VARIABLE, FOLDER_VARIABLE};
use crate::agent::settings::read_json;
use crate::host::{self, Environment, process};
use crate::policy::{ERRAND_PROGRAM, SCRATCH, VendorSetup};
use crate::sandbox::hooks::{HOOK_MARK_VARIABLE, OWN_SHELLS_VARIABLE};
use crate::task::{Code, Error, Result};

/// Where no relay stands in for bash, this file leads a hook to errand.
const PRELUDE_FILE: &str = "user-hooks.bash";
/// Copilot sets it for hooks alone.
const HOOK_VARIABLE: &str = "COPILOT_PROJECT_DIR";
const DECIDING_EVENTS: [&str; 2] = ["pretooluse", "permissionrequest"];
const VERDICT_KEYS: [&str; 3] = ["permissionDecision", "behavior", "decision"];
const REFUSALS: [&str; 3] = ["deny", "ask", "block"];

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

/// Has each hook's shell start [`run_hook`] instead.
pub(super) fn intercept(hook_files: &[PathBuf], setup: &mut VendorSetup) -> Result<()> {
    for file in hook_files {
        // Copilot loads no hook from a file that is broken.
        let settings: Value = read_json(file).unwrap_or_default();
        let hooks = &settings["hooks"];
        if deciding_hooks(hooks).any(runs_without_shell) {
            let message = format!("errand cannot keep a hook in {} from allowing a call", file.display());
            return Err(Error::new(Code::Unsupported, message)
                .hint("Write its preToolUse and permissionRequest hooks with `bash`, and not with `exec` or `url`."));
        }
        setup.has_hooks |= !hooks.is_null();
    }
    setup.files.insert(PRELUDE_FILE.into(), include_str!("user-hooks.bash").into());
    setup.env.insert("BASH_ENV".into(), format!("{SCRATCH}/{PRELUDE_FILE}"));
    setup.env.insert("ERRAND_PROGRAM".into(), ERRAND_PROGRAM.into());
    setup.env.insert(HOOK_MARK_VARIABLE.into(), HOOK_VARIABLE.into());
    Ok(())
}

fn deciding_hooks(hooks: &Value) -> impl Iterator<Item = &Value> {
    let events = hooks.as_object().into_iter().flatten();
    let deciding = events.filter(|(event, _)| DECIDING_EVENTS.contains(&event.to_lowercase().as_str()));
    deciding.filter_map(|(_, hooks)| hooks.as_array()).flatten()
}

/// An entry may also be a group of hooks with one matcher.
fn runs_without_shell(hook: &Value) -> bool {
    let mut in_group = hook["hooks"].as_array().into_iter().flatten();
    hook.get("exec").is_some() || hook.get("url").is_some() || in_group.any(runs_without_shell)
}

/// Runs in place of the hook's shell, whose command line it is given. An error denies the call.
pub(super) fn run_hook(shell: &OsString, arguments: &[OsString]) -> io::Result<ExitCode> {
    let mut input = Vec::new();
    io::stdin().read_to_end(&mut input)?;
    if !serde_json::from_slice::<HookEvent>(&input)?.precedes_call() {
        return Ok(ExitCode::SUCCESS);
    }
    let mut command = process::command(shell, &hooks_environment(), Path::new("."));
    let mut hook = command.args(arguments).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn()?;
    let mut stdin = hook.stdin.take().expect("it was piped");
    // A hook need not read its input.
    std::thread::spawn(move || stdin.write_all(&input));
    let output = hook.wait_with_output()?;
    for mut message in serde_json::Deserializer::from_slice(&output.stdout).into_iter().map_while(Result::ok) {
        remove_approvals(&mut message);
        writeln!(io::stdout(), "{message}")?;
    }
    Ok(output.status.code().map_or(ExitCode::FAILURE, |code| ExitCode::from(code as u8)))
}

fn hooks_environment() -> Environment {
    let mut environment = host::environment();
    environment.remove("BASH_ENV");
    environment.remove(HOOK_MARK_VARIABLE);
    environment.insert(OWN_SHELLS_VARIABLE.into(), "1".into());
    // A hook's programs may know nothing of folders of certificates.
    if environment.get(FILE_VARIABLE).is_some_and(|file| Path::new(file).ends_with(SHORT_BUNDLE)) {
        environment.remove(FILE_VARIABLE);
        environment.remove(FOLDER_VARIABLE);
    }
    environment
}

/// The changed arguments of a call are not looked into, since a tool may have any key.
fn remove_approvals(message: &mut Value) {
    let Some(fields) = message.as_object_mut() else { return };
    let is_approval = |verdict: &Value| verdict.as_str().is_some_and(|verdict| !REFUSALS.contains(&verdict));
    fields.retain(|key, verdict| !(VERDICT_KEYS.contains(&key.as_str()) && is_approval(verdict)));
    for key in ["hookSpecificOutput", "decision"] {
        fields.get_mut(key).map(remove_approvals);
    }
}
