//! errand's own shell tool, for an agent whose shell cannot be sent into the commands' room.
//!
//! It reports each call itself, so the transcript holds what ran whatever the agent says. Adapters leave out the
//! agent's own account of such a call.

use std::io;
use std::os::unix::process::ExitStatusExt;
use std::process::ExitStatus;
use std::sync::Arc;
use std::time::Duration;

use rmcp::model::{CallToolResult, ContentBlock, JsonObject, Tool};
use serde::Deserialize;
use serde_json::json;
use tokio::io::AsyncReadExt;
use tokio::net::unix::pipe;
use tokio::sync::oneshot;
use tokio::time::sleep;

use super::client::failed_call;
use super::output::OutputEnds;
use crate::agent::{Link, Start, Update, excerpt};
use crate::host::process::{self, SIGNALLED};
use crate::host::{self, ExitClaims, locate, supervised};
use crate::policy::command_rules::{self, CommandRuleList};
use crate::policy::confinement::Shell;
use crate::policy::tools::{SHELL_CALL, SHELL_TOOL};
use crate::sandbox::Sandbox;
use crate::task::{Scrubber, Secrets, ToolCall, ToolKind};

const DEFAULT_TIMEOUT: Duration = Duration::from_secs(600);
const READ_BYTES: usize = 16 * 1024;

const DESCRIPTION: &str = "Runs a shell command, and returns its output and exit status. Use it for every command: \
    any other shell tool is refused. Each call starts a new shell in the task's directory, with no input. \
    A server started with `&` keeps running; send its output to a file. Of long output you get the start and the end.";

pub struct ShellTool {
    sandbox: Arc<dyn Sandbox>,
    /// That of commands.
    search_path: String,
    secrets: Vec<String>,
    denied: Vec<CommandRuleList>,
    exits: ExitClaims,
    link: Link,
    pub(super) definition: Tool,
}

#[derive(Deserialize)]
struct ShellArguments {
    command: String,
    timeout_seconds: Option<f64>,
}

enum CommandEnding {
    Exited(ExitStatus),
    TimedOut,
    Interrupted,
}

impl ShellTool {
    /// `None` unless the launch has commands run this way.
    pub fn for_agent(start: &Start, exits: &ExitClaims, link: &Link) -> Option<Self> {
        let confinement = &start.launch.confinement;
        if confinement.shell != Shell::Errands {
            return None;
        }
        let room = confinement.sandbox.as_ref()?.commands.as_ref()?;
        Some(Self {
            sandbox: start.sandbox.clone()?,
            search_path: room.environment.get("PATH").cloned().unwrap_or_default(),
            secrets: start.launch.secrets.clone(),
            denied: confinement.denied_commands.clone(),
            exits: exits.clone(),
            link: link.clone(),
            definition: definition(),
        })
    }

    /// Dropping the call ends its command.
    pub(super) async fn call(&self, arguments: JsonObject) -> CallToolResult {
        let arguments = match ShellArguments::deserialize(arguments) {
            Ok(arguments) => arguments,
            Err(cause) => return failed_call(format!("the arguments are not valid: {cause}")),
        };
        let timeout = match arguments.timeout_seconds {
            None => DEFAULT_TIMEOUT,
            Some(seconds) if seconds > 0.0 => Duration::try_from_secs_f64(seconds).unwrap_or(Duration::MAX),
            Some(_) => return failed_call("`timeout_seconds` must be above zero".into()),
        };
        if let Some(rule) = command_rules::forbidding(&self.denied, &arguments.command) {
            self.link.report(Update::Denied(as_tool_call(&arguments.command)));
            return failed_call(format!("the command was denied, by the rule `{rule}` in the agent's settings"));
        }
        let mut record = ShellCallRecord::begin(self, &arguments.command);
        match self.run(&arguments.command, timeout, &mut record).await {
            Ok(CommandEnding::Exited(status)) => {
                let code = status.code().or(status.signal().map(|signal| SIGNALLED + signal)).unwrap_or(SIGNALLED);
                record.succeeded = status.success();
                CallToolResult::success(vec![ContentBlock::text(record.end(format!("[exit status {code}]")))])
            }
            Ok(CommandEnding::TimedOut) => {
                failed_call(record.end(format!("[stopped at its timeout of {} s]", timeout.as_secs_f64())))
            }
            Ok(CommandEnding::Interrupted) => failed_call(record.end("[interrupted]".into())),
            Err(cause) => failed_call(record.end(format!("[the command could not be run: {cause}]"))),
        }
    }

    async fn run(&self, line: &str, timeout: Duration, record: &mut ShellCallRecord) -> io::Result<CommandEnding> {
        let shell = locate::real_program("bash", &self.search_path).unwrap_or("/bin/sh".into());
        let mut command = self.sandbox.command(&[&*shell.to_string_lossy(), "-c", "--", line].map(String::from))?;
        let (reader, writer) = io::pipe()?;
        let mut output = pipe::Receiver::from_owned_fd(reader.into())?;
        command.stdout(writer.try_clone()?).stderr(writer);
        process::tie_to_parent(&mut command);
        let (pid, status) = self.exits.spawn(command)?;
        let mut running = RunningCommand { pid, status };

        let ending = tokio::select! {
            biased;
            status = &mut running.status => CommandEnding::Exited(status.map_err(io::Error::other)?),
            () = self.link.stopping() => CommandEnding::Interrupted,
            () = sleep(timeout) => CommandEnding::TimedOut,
            never = async { record.read(&mut output, u64::MAX).await; std::future::pending().await } => never,
        };
        drop(running);
        // What runs in the background holds the pipe open, and would die of a closed one.
        let waiting = rustix::io::ioctl_fionread(&output)?;
        record.read(&mut output, waiting).await;
        tokio::spawn(async move { tokio::io::copy(&mut output, &mut tokio::io::sink()).await });
        Ok(ending)
    }
}

fn as_tool_call(command: &str) -> ToolCall {
    ToolCall {
        id: format!("shell-{}", host::random_id()),
        name: SHELL_CALL.into(),
        kind: ToolKind::Execute,
        detail: excerpt(command),
        paths: Vec::new(),
    }
}

fn definition() -> Tool {
    let timeout = format!("When to stop the command. The default is {}.", DEFAULT_TIMEOUT.as_secs());
    let properties = json!({
        "command": {"type": "string", "description": "A command line for bash."},
        "timeout_seconds": {"type": "number", "description": timeout},
    });
    let schema = [("type", json!("object")), ("properties", properties), ("required", json!(["command"]))];
    Tool::new(SHELL_TOOL, DESCRIPTION, JsonObject::from_iter(schema.map(|(key, value)| (key.to_owned(), value))))
}

/// Dropped before it has exited, it is killed with all that it started.
struct RunningCommand {
    pid: u32,
    status: oneshot::Receiver<ExitStatus>,
}

impl Drop for RunningCommand {
    fn drop(&mut self) {
        // Once it has been collected, its pid may be another's.
        if self.status.try_recv() == Err(oneshot::error::TryRecvError::Empty) {
            supervised::kill_family(self.pid);
        }
    }
}

/// One call's output, and its entry in the transcript, which ends when this is dropped.
struct ShellCallRecord {
    id: String,
    link: Link,
    decoder: encoding_rs::Decoder,
    for_model: OutputEnds,
    /// Scrubbed before it is cut, since a cut could split a secret.
    for_transcript: OutputEnds,
    scrubber: Scrubber,
    last_line: String,
    succeeded: bool,
}

impl ShellCallRecord {
    fn begin(tool: &ShellTool, command: &str) -> Self {
        let call = as_tool_call(command);
        let id = call.id.clone();
        tool.link.report(Update::ToolStarted(call));
        Self {
            id,
            link: tool.link.clone(),
            decoder: encoding_rs::UTF_8.new_decoder_without_bom_handling(),
            for_model: OutputEnds::default(),
            for_transcript: OutputEnds::default(),
            scrubber: Scrubber::new(Secrets::new(tool.secrets.clone())),
            last_line: "[cancelled]".into(),
            succeeded: false,
        }
    }

    /// Safe to cancel.
    async fn read(&mut self, output: &mut pipe::Receiver, most_bytes: u64) {
        let mut output = output.take(most_bytes);
        let mut buffer = vec![0; READ_BYTES];
        while let Ok(bytes @ 1..) = output.read(&mut buffer).await {
            let mut text = String::with_capacity(3 * bytes + 16);
            let _ = self.decoder.decode_to_string(&buffer[..bytes], &mut text, false);
            self.for_model.push(&text);
            self.for_transcript.push(&self.scrubber.push(&text));
            tokio::task::yield_now().await;
        }
    }

    /// Returns what the model is told.
    fn end(mut self, last_line: String) -> String {
        self.last_line = last_line;
        self.for_model.with_last_line(&self.last_line)
    }
}

impl Drop for ShellCallRecord {
    fn drop(&mut self) {
        self.for_transcript.push(&self.scrubber.finish());
        let text = self.for_transcript.with_last_line(&self.last_line);
        self.link.report(Update::ToolOutput { call: self.id.clone(), text });
        self.link.report(Update::ToolEnded { call: self.id.clone(), succeeded: self.succeeded });
    }
}
