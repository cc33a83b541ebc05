//! The self-test's agent. It has no model, and runs the command in its prompt as a real agent would: with errand's
//! shell tool if it is given that, and else with a shell of its own.

use std::io::{self, BufRead, BufReader, Write};
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::sync::OnceLock;

use agent_client_protocol::schema::ProtocolVersion;
use agent_client_protocol::v1::schema::{
    ContentBlock, ContentChunk, InitializeRequest, InitializeResponse, McpServer, McpServerStdio, NewSessionRequest,
    NewSessionResponse, PromptRequest, PromptResponse, SessionNotification, SessionUpdate, StopReason,
};
use agent_client_protocol::v1::{ConnectionTo, Responder};
use agent_client_protocol::{self as acp, Agent, ByteStreams, Client};
use serde_json::{Value, json};
use tokio_util::compat::{TokioAsyncReadCompatExt, TokioAsyncWriteCompatExt};

use crate::host::{self, process};
use crate::policy::tools::{SHELL_SERVER, SHELL_TOOL};

/// The hidden subcommand.
pub const SUBCOMMAND: &str = "__probing-agent";

/// errand puts its own words around a task's.
const COMMAND_START: &str = "Run: ";

struct ProbingSession {
    directory: PathBuf,
    shell_tool: Option<McpServerStdio>,
}

pub fn prompt_to_run(line: &str) -> String {
    format!("{COMMAND_START}{line}")
}

pub async fn serve() -> acp::Result<()> {
    static SESSION: OnceLock<ProbingSession> = OnceLock::new();
    let initialize = async |_: InitializeRequest, responder: Responder<_>, _| {
        responder.respond(InitializeResponse::new(ProtocolVersion::V1))
    };
    let new_session = async |request: NewSessionRequest, responder: Responder<_>, _| {
        SESSION.get_or_init(|| ProbingSession::new(request));
        responder.respond(NewSessionResponse::new(host::random_id()))
    };
    let prompt = async |request: PromptRequest, responder: Responder<_>, client: ConnectionTo<Client>| {
        let ran = match (SESSION.get(), command_in(&request)) {
            (Some(session), Some(line)) => session.run(line),
            _ => Err(io::ErrorKind::InvalidInput.into()),
        };
        let output = ran.unwrap_or_else(|cause| cause.to_string());
        let answer = SessionUpdate::AgentMessageChunk(ContentChunk::new(output.into()));
        client.send_notification(SessionNotification::new(request.session_id, answer))?;
        responder.respond(PromptResponse::new(StopReason::EndTurn))
    };
    Agent
        .v1()
        .on_receive_request(initialize, acp::on_receive_request!())
        .on_receive_request(new_session, acp::on_receive_request!())
        .on_receive_request(prompt, acp::on_receive_request!())
        .connect_to(ByteStreams::new(tokio::io::stdout().compat_write(), tokio::io::stdin().compat()))
        .await
}

fn command_in(request: &PromptRequest) -> Option<&str> {
    request.prompt.iter().find_map(|block| match block {
        ContentBlock::Text(block) => block.text.lines().find_map(|line| line.strip_prefix(COMMAND_START)),
        _ => None,
    })
}

impl ProbingSession {
    fn new(request: NewSessionRequest) -> Self {
        let shell_tool = request.mcp_servers.into_iter().find_map(|server| match server {
            McpServer::Stdio(server) if server.name == SHELL_SERVER => Some(server),
            _ => None,
        });
        Self { directory: request.cwd, shell_tool }
    }

    fn run(&self, line: &str) -> io::Result<String> {
        if let Some(server) = &self.shell_tool {
            return call_shell_tool(server, line);
        }
        let environment = host::environment();
        let shell = environment.get("SHELL").map_or("/bin/sh", String::as_str);
        let ran = process::command(shell, &environment, &self.directory).args(["-c", line]).output()?;
        Ok(String::from_utf8_lossy(&[ran.stdout, ran.stderr].concat()).into_owned())
    }
}

/// errand's server keeps no sessions, so it takes a call without a handshake.
fn call_shell_tool(server: &McpServerStdio, line: &str) -> io::Result<String> {
    let mut environment = host::environment();
    environment.extend(server.env.iter().map(|variable| (variable.name.clone(), variable.value.clone())));
    let mut command = process::command(&server.command, &environment, Path::new("."));
    let mut bridge = command.args(&server.args).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn()?;

    let params = json!({"name": SHELL_TOOL, "arguments": {"command": line}});
    let call = json!({"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params});
    writeln!(bridge.stdin.as_ref().expect("it was piped"), "{call}")?;
    let mut reply = String::new();
    BufReader::new(bridge.stdout.take().expect("it was piped")).read_line(&mut reply)?;
    bridge.wait()?;

    let message: Value = serde_json::from_str(&reply)?;
    Ok(message.pointer("/result/content/0/text").and_then(Value::as_str).map_or(reply, String::from))
}
