//! Lets the user's hooks deny a call, but not allow one.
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
const ADMINISTRATORS_HOOKS: &str = "/etc/github-copilot/policy.d";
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
        if deciding_hooks(hooks).any(goes_past_errand) {
            let message = format!("errand cannot keep a hook in {} from allowing a call", file.display());
            return Err(Error::new(Code::Unsupported, message).hint(
                "Write its preToolUse and permissionRequest hooks with `bash`, and without `exec`, `url` or BASH_ENV.",
            ));
        }
        setup.has_hooks |= !hooks.is_null();
    }
    setup.has_hooks |= host::entries(Path::new(ADMINISTRATORS_HOOKS)).next().is_some();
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
fn goes_past_errand(hook: &Value) -> bool {
    let mut in_group = hook["hooks"].as_array().into_iter().flatten();
    let has_no_shell = hook.get("exec").is_some() || hook.get("url").is_some();
    has_no_shell || hook["env"].get("BASH_ENV").is_some() || in_group.any(goes_past_errand)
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
    let answer = String::from_utf8_lossy(&output.stdout);
    // Copilot passes over plain words. JSON that errand cannot read may be a denial, and so fails.
    let answer = if answer.trim_start().starts_with('{') { &*answer } else { "" };
    for message in serde_json::Deserializer::from_str(answer).into_iter() {
        let mut message = message?;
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
