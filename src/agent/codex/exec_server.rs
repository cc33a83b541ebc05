//! Runs `codex exec-server` in the commands' room, where it does all that Codex's tools do.
//!
//! ```text
//! app-server ── WebSocket on loopback, with a secret ──> errand ── pipes ──> exec-server
//! ```
//!
//! A running app-server takes only a WebSocket, and the commands' room can be reached only by pipes.

use std::io;
use std::net::Ipv4Addr;
use std::os::fd::OwnedFd;
use std::process::Stdio;
use std::sync::Arc;
use std::time::Duration;

use futures::stream::FuturesUnordered;
use futures::{SinkExt, StreamExt};
use serde_json::{Value, json};
use subtle::ConstantTimeEq;
use tokio::io::AsyncReadExt;
use tokio::net::unix::pipe;
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::mpsc;
use tokio::time::{sleep, timeout};
use tokio_tungstenite::WebSocketStream;
use tokio_tungstenite::tungstenite::handshake::server::{ErrorResponse, Request, Response};
use tokio_tungstenite::tungstenite::protocol::WebSocketConfig;
use tokio_tungstenite::tungstenite::{Message, http};
use tokio_util::codec::{FramedRead, FramedWrite, LinesCodec};
use tokio_util::task::AbortOnDropHandle;

use super::project_rules::ProjectRules;
use super::rpc::{CodexRpc, SentCodexRequest};
use super::withheld;
use crate::agent::{self, Launcher, Link, Start};
use crate::host::process;
use crate::task::limits::EXCERPT_BYTES;
use crate::task::{Access, Code, Error, Result};

/// Codex's name for the server.
pub const ENVIRONMENT: &str = "errand";
/// With one request at a time, a wait for a command's output would hold up all else.
const ARGUMENTS: [&str; 3] = ["exec-server", "--listen=stdio", "--concurrent-requests=16"];
/// A message may hold a whole file.
const MESSAGE_BYTES: usize = 64 << 20;
/// Of connections that have not yet shown the secret.
const MOST_HANDSHAKES: usize = 32;
const HANDSHAKE_LIMIT: Duration = Duration::from_secs(5);
/// How long a process that has hung up gets to say why.
const LAST_WORDS_LIMIT: Duration = Duration::from_millis(500);

/// Dropping it closes the server's stdin, which ends the server and its commands.
pub struct ExecServerConnection {
    /// The `environment/add` that tells Codex of the server.
    pub registration: SentCodexRequest,
    _serving: AbortOnDropHandle<()>,
}

/// Starts the server with Codex's `program`. Should the connection break, the attempt ends.
pub async fn attach(
    program: &[String],
    launcher: &Arc<Launcher>,
    rpc: &mut CodexRpc,
    start: &Start,
    link: &Link,
) -> Result<ExecServerConnection> {
    let rules = ProjectRules::load(start, launcher, link).await?;
    let not_started = |cause| Error::internal("start `codex exec-server`", cause);
    let server = CodexExecServer::start(program, start).await.map_err(not_started)?;
    let registration = rpc.request("environment/add", server.registration().map_err(not_started)?);
    let link = link.clone();
    let serving = tokio::spawn(async move { link.send(agent::Message::Ended(Err(server.serve(rules).await))) });
    Ok(ExecServerConnection { registration, _serving: AbortOnDropHandle::new(serving) })
}

struct CodexExecServer {
    listener: TcpListener,
    secret: String,
    access: Access,
    stdin: pipe::Sender,
    stdout: pipe::Receiver,
    stderr: pipe::Receiver,
}

/// Who ended the connection.
enum HungUp {
    AppServer,
    ExecServer,
}

impl CodexExecServer {
    async fn start(program: &[String], start: &Start) -> io::Result<Self> {
        let sandbox = start.sandbox.as_ref().ok_or_else(|| io::Error::other("there is no sandbox to start it in"))?;
        let mut words = program.to_vec();
        words.extend(ARGUMENTS.map(String::from));
        let mut command = sandbox.agents_server(&words)?;
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        process::tie_to_parent(&mut command);
        // The supervisor reaps it.
        let child = command.spawn()?;
        Ok(Self {
            listener: TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await?,
            secret: uuid::Uuid::new_v4().simple().to_string(),
            access: start.launch.access,
            stdin: pipe::Sender::from_owned_fd(child.stdin.expect("it was piped").into())?,
            stdout: pipe::Receiver::from_owned_fd(child.stdout.expect("it was piped").into())?,
            stderr: pipe::Receiver::from_owned_fd(child.stderr.expect("it was piped").into())?,
        })
    }

    /// The params of `environment/add`. They go over the app-server's stdin, so no other process learns the secret.
    fn registration(&self) -> io::Result<Value> {
        let url = format!("ws://{}", self.listener.local_addr()?);
        Ok(json!({"environmentId": ENVIRONMENT, "execServerUrl": url, "authBearerToken": self.secret}))
    }

    /// Serves Codex's one connection. Returns only once Codex can no longer use its tools.
    async fn serve(self, rules: Option<ProjectRules>) -> Error {
        let Self { listener, secret, access, stdin, stdout, stderr } = self;
        let complaints = AbortOnDropHandle::new(tokio::spawn(start_of(stderr)));
        let not_connected = |cause| Error::internal("connect Codex to its exec-server", cause);
        // It stays open meanwhile, or Codex would report the server's end first, and without its cause.
        let mut socket = match accept(listener, &secret).await {
            Ok(socket) => socket,
            Err(cause) => return not_connected(cause),
        };
        match carry(&mut socket, access, rules.as_ref(), stdin, stdout).await {
            Ok(HungUp::ExecServer) => {
                let complaints = timeout(LAST_WORDS_LIMIT, complaints).await.ok().and_then(Result::ok);
                server_ended(&complaints.unwrap_or_default())
            }
            Ok(HungUp::AppServer) => {
                // If Codex itself has ended, that is the better report.
                sleep(LAST_WORDS_LIMIT).await;
                Error::new(Code::AgentCrashed, "Codex hung up on its exec-server")
            }
            Err(cause) => not_connected(cause),
        }
    }
}

fn server_ended(complaints: &str) -> Error {
    let message = format!("`codex exec-server` ended in errand's sandbox. {complaints}");
    Error::new(Code::AgentCrashed, message.trim_end())
        .hint("If it never started, set `providers.codex.command` to Codex's own program, and not to a wrapper.")
}

/// Reads to the end, so that the writer never blocks.
async fn start_of(mut stderr: pipe::Receiver) -> String {
    let mut start = Vec::new();
    let _ = (&mut stderr).take(EXCERPT_BYTES as u64).read_to_end(&mut start).await;
    let _ = tokio::io::copy(&mut stderr, &mut tokio::io::sink()).await;
    String::from_utf8_lossy(&start).into_owned()
}

/// Any local user can connect, so the port closes once someone has shown the secret.
async fn accept(listener: TcpListener, secret: &str) -> io::Result<WebSocketStream<TcpStream>> {
    let mut handshakes = FuturesUnordered::new();
    loop {
        tokio::select! {
            accepted = listener.accept(), if handshakes.len() < MOST_HANDSHAKES => match accepted {
                Ok((stream, _)) => handshakes.push(timeout(HANDSHAKE_LIMIT, shake_hands(stream, secret))),
                Err(cause) if cause.kind() == io::ErrorKind::ConnectionAborted => {}
                Err(cause) => return Err(cause),
            },
            Some(handshake) = handshakes.next() => {
                if let Ok(Some(socket)) = handshake {
                    return Ok(socket);
                }
            }
        }
    }
}

async fn shake_hands(stream: TcpStream, secret: &str) -> Option<WebSocketStream<TcpStream>> {
    stream.set_nodelay(true).ok()?;
    let check = |request: &Request, response: Response| {
        let shown = request.headers().get(http::header::AUTHORIZATION).map(|value| value.as_bytes());
        if shown.unwrap_or_default().ct_eq(format!("Bearer {secret}").as_bytes()).into() {
            return Ok(response);
        }
        let mut refusal = ErrorResponse::new(None);
        *refusal.status_mut() = http::StatusCode::UNAUTHORIZED;
        Err(refusal)
    };
    let limits = WebSocketConfig::default().max_message_size(Some(MESSAGE_BYTES)).max_frame_size(Some(MESSAGE_BYTES));
    tokio_tungstenite::accept_hdr_async_with_config(stream, check, Some(limits)).await.ok()
}

/// One message is one line. Each direction goes on while the other is blocked.
async fn carry(
    socket: &mut WebSocketStream<TcpStream>,
    access: Access,
    rules: Option<&ProjectRules>,
    stdin: pipe::Sender,
    stdout: pipe::Receiver,
) -> io::Result<HungUp> {
    let connection = rustix::io::fcntl_dupfd_cloexec(socket.get_ref(), 0)?;
    let (mut to_codex, mut from_codex) = socket.split();
    let mut to_server = FramedWrite::new(stdin, LinesCodec::new());
    let mut from_server = FramedRead::new(stdout, LinesCodec::new_with_max_length(MESSAGE_BYTES));
    let (own_replies, mut replies_to_send) = mpsc::channel(1);
    let requests = async {
        // A command may wait for a person's answer, and the other requests must not.
        let mut being_judged = FuturesUnordered::new();
        loop {
            let (own_reply, request) = tokio::select! {
                Some(judged) = being_judged.next() => judged,
                message = from_codex.next() => {
                    let Some(Ok(message)) = message else { return HungUp::AppServer };
                    acknowledge_now(&connection);
                    let Message::Text(request) = message else { continue };
                    if let Some(rules) = rules
                        && let Ok(process) = serde_json::from_str(&request)
                    {
                        being_judged.push(async move { (rules.refusal(process).await, request) });
                        continue;
                    }
                    (withheld::reply_to(&request, access), request)
                }
            };
            let is_passed_on = match own_reply {
                Some(reply) => own_replies.send(reply.to_string()).await.is_ok(),
                None => to_server.send(request.as_str()).await.is_ok(),
            };
            if !is_passed_on {
                return HungUp::ExecServer;
            }
        }
    };
    let replies = async {
        loop {
            let reply = tokio::select! {
                Some(reply) = replies_to_send.recv() => reply,
                line = from_server.next() => match line {
                    Some(Ok(line)) => line,
                    Some(Err(_)) | None => return HungUp::ExecServer,
                },
            };
            if to_codex.send(Message::text(reply)).await.is_err() {
                return HungUp::AppServer;
            }
        }
    };
    tokio::select! {
        biased;
        hung_up = requests => Ok(hung_up),
        hung_up = replies => Ok(hung_up),
    }
}

/// Codex holds a message back until its last is acknowledged, which Linux would put off for 40 ms.
#[cfg(target_os = "linux")]
fn acknowledge_now(connection: &OwnedFd) {
    let _ = rustix::net::sockopt::set_tcp_quickack(connection, true);
}

#[cfg(not(target_os = "linux"))]
fn acknowledge_now(_connection: &OwnedFd) {}

#[cfg(test)]
mod tests {
    use tokio_tungstenite::tungstenite::ClientRequestBuilder;

    use super::*;

    #[tokio::test]
    async fn only_the_secret_opens_the_connection_and_then_the_port_closes() {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await.unwrap();
        let address = listener.local_addr().unwrap();
        let is_let_in = async |header: &str, value: &str| {
            let url = format!("ws://{address}").parse().unwrap();
            let request = ClientRequestBuilder::new(url).with_header(header, value);
            tokio_tungstenite::client_async(request, TcpStream::connect(address).await.unwrap()).await.is_ok()
        };
        let clients = async {
            let _silent = TcpStream::connect(address).await.unwrap();
            assert!(!is_let_in("accept", "*/*").await);
            assert!(!is_let_in("authorization", "Bearer wrong").await);
            assert!(is_let_in("authorization", "Bearer right").await);
        };

        let (accepted, ()) = tokio::join!(accept(listener, "right"), clients);

        assert!(accepted.is_ok());
        assert!(TcpStream::connect(address).await.is_err());
    }
}
