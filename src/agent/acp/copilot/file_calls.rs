//! Closes the path gate before Copilot looks at a file tool's path.
//!
//! Copilot asks about no path that leads into its own folder or its skills, and a command can turn a link from there to
//! the login. So the gate closes when a file call is announced, and a hook keeps Copilot from going on before that.

use std::io::{self, Read};
use std::os::unix::net::UnixStream;
use std::path::Path;
use std::process::ExitCode;
use std::time::Duration;

use serde_json::{Value, json};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::UnixListener;
use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender, unbounded_channel};
use tokio_util::task::AbortOnDropHandle;

use crate::agent::Start;
use crate::host::{Environment, at_socket_address};
use crate::policy::{ERRAND_PROGRAM, SCRATCH, VendorSetup};
use crate::sandbox::PathGate;
use crate::task::{ToolCall, ToolKind, text};

/// The hidden subcommand that is the hook. Its argument is the plugin's folder.
pub(super) const AWAIT_GATE: &str = "__await-gate";

/// In the scratch directory.
const PLUGIN_FOLDER: &str = "plugin";
const PLUGIN_FILE: &str = "plugin/plugin.json";
const SOCKET: &str = "gate";
const FILE_TOOLS: &str = "view|grep|rg|glob|create|edit|apply_patch";
const CLOSED: u8 = 1;
/// Copilot lets a call go on once its hook has timed out, and denies it if the hook fails. So errand gives up first.
const HOOK_SECONDS: u32 = 86_400;
const ANNOUNCEMENT_LIMIT: Duration = Duration::from_secs(30);

pub(super) fn add_plugin(setup: &mut VendorSetup) {
    let folder = format!("{SCRATCH}/{PLUGIN_FOLDER}");
    let hook = json!({"matcher": FILE_TOOLS, "exec": ERRAND_PROGRAM, "args": [AWAIT_GATE, folder], "timeoutSec": HOOK_SECONDS});
    let plugin = json!({"name": "errand-path-gate", "hooks": {"preToolUse": [hook]}});
    setup.files.insert(PLUGIN_FILE.into(), plugin.to_string());
    setup.args.push(format!("--plugin-dir={folder}"));
}

/// The body of the hook. An error denies the call.
pub(super) fn await_gate(plugin: &Path) -> io::Result<ExitCode> {
    io::copy(&mut io::stdin(), &mut io::sink())?;
    at_socket_address(plugin, SOCKET, |address| UnixStream::connect(address))?.read_exact(&mut [0])?;
    Ok(ExitCode::SUCCESS)
}

/// errand's side of the hook.
pub(super) struct FileCalls {
    gate: PathGate,
    announced: UnboundedSender<String>,
    _answering: AbortOnDropHandle<()>,
}

impl FileCalls {
    /// `None` if Copilot was started without the plugin.
    pub fn attend(start: &Start, gate: &PathGate) -> io::Result<Option<Self>> {
        if !start.launch.files.contains_key(PLUGIN_FILE) {
            return Ok(None);
        }
        let plugin = start.scratch.join(PLUGIN_FOLDER);
        remove_data_folder(&plugin, &start.launch.environment);
        // An earlier agent of the task's route may have left one.
        let _ = std::fs::remove_file(plugin.join(SOCKET));
        let hooks = at_socket_address(&plugin, SOCKET, |address| UnixListener::bind(address))?;
        let (announced, calls) = unbounded_channel();
        let answering = tokio::spawn(answer_hooks(hooks, calls, gate.clone()));
        Ok(Some(Self { gate: gate.clone(), announced, _answering: AbortOnDropHandle::new(answering) }))
    }

    pub fn note_announcement(&self, call: &ToolCall, input: &Value) {
        if is_file_call(call, input) {
            self.gate.begin_closing_for(&call.id);
            // If nothing answers hooks any more, they fail.
            let _ = self.announced.send(call.id.clone());
        }
    }
}

/// Copilot makes an empty folder for each place from which it loads a plugin, and each task has another place.
fn remove_data_folder(plugin: &Path, environment: &Environment) {
    let source = format!(r#"{{"source":"local","path":{}}}"#, json!(plugin.to_string_lossy()));
    let Some(home) = super::home(environment) else { return };
    let _ = std::fs::remove_dir(home.join("plugin-data/_direct").join(text::digest(source.as_bytes())));
}

/// An announcement does not name its tool. Waiting for a command's output is a `read` there, and `rg` is `other`,
/// as is the search of the web.
fn is_file_call(call: &ToolCall, input: &Value) -> bool {
    let has = |key: &str| input.get(key).is_some();
    match call.kind {
        ToolKind::Edit => true,
        ToolKind::Read => !has("shellId") || has("path") || has("pattern"),
        _ => call.name == "other" && (!has("query") || has("pattern")),
    }
}

/// A hook is not told which call it is for, so each takes the oldest that no other has taken. Copilot announces all
/// the calls of a response before it runs one, so the gate stays closed until the last of them has ended.
async fn answer_hooks(hooks: UnixListener, mut calls: UnboundedReceiver<String>, gate: PathGate) {
    while let Ok((mut hook, _)) = hooks.accept().await {
        let is_closed = tokio::select! {
            biased;
            // A hook says nothing, so this is its end, as when its turn was cancelled.
            _ = hook.read_u8() => false,
            is_closed = close_for_next(&mut calls, &gate) => is_closed,
        };
        if is_closed {
            let _ = hook.write_all(&[CLOSED]).await;
        }
    }
}

async fn close_for_next(calls: &mut UnboundedReceiver<String>, gate: &PathGate) -> bool {
    while let Ok(Some(call)) = tokio::time::timeout(ANNOUNCEMENT_LIMIT, calls.recv()).await {
        if gate.awaits_end_of(&call) {
            return gate.close_for(&call).await;
        }
    }
    false
}
