//! Any agent that speaks the Agent Client Protocol.

pub mod adapter;
pub mod copilot;
mod dialect;
pub mod gemini;
mod messages;
pub mod opencode;
mod options;
mod shell_calls;
mod threads;
mod turn;

use std::io;
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::SystemTime;

use agent_client_protocol::schema::ProtocolVersion;
use agent_client_protocol::v1::schema::{
    AgentCapabilities, CancelNotification, ClientCapabilities, ContentBlock, EnvVariable, HttpHeader, ImageContent,
    Implementation, InitializeRequest, McpServer, McpServerHttp, McpServerStdio, PermissionOptionKind, PromptRequest,
    RequestPermissionOutcome, RequestPermissionResponse, SelectedPermissionOutcome, SessionId,
};
use agent_client_protocol::v1::{ConnectionTo, Responder};
use agent_client_protocol::{self as acp, Agent, Client, ErrorCode, JsonRpcMessage, UntypedMessage};
use serde::de::DeserializeOwned;
use serde_json::json;

use super::toolbox::{ToolboxEndpoint, stdio_bridge};
use super::{Ask, Link, Start, Update, Wire, failure};
use crate::policy::command_rules::{self, CommandRuleList};
use crate::policy::{Handshake, Turn, permission};
use crate::task::{Code, Error, Image, Purpose, Result, ToolCall, ToolKind};
use dialect::SpokenDialect;
use messages::{AcpEnvelope, AcpHello, AcpPermissionRequest, PromptOutcome};
use threads::AcpSession;
use turn::{AcpTurnReader, CallStage, PromptEnding};

/// How often an agent whose turn was ended by a rejection is told to go on.
const MOST_CONTINUATIONS: usize = 2;

/// What the transport, the handler of the agent's requests and the client share.
#[derive(Clone)]
struct AcpState {
    link: Link,
    reader: Arc<Mutex<AcpTurnReader>>,
    denied_commands: Arc<[CommandRuleList]>,
    /// Why the agent's output ended, which the crate would reduce to "closed".
    wire_error: Arc<Mutex<Option<Error>>>,
}

pub async fn drive(wire: Wire, mut start: Start, link: Link) -> Result<()> {
    start.toolbox.open().await?;
    let reader = AcpTurnReader::new(link.clone(), SpokenDialect::new(start.launch.dialect));
    let denied_commands = start.launch.confinement.denied_commands.as_slice().into();
    let state = AcpState { link, reader: Arc::new(Mutex::new(reader)), denied_commands, wire_error: Arc::default() };
    let for_requests = state.clone();
    let outcome = Client
        .v1()
        .on_receive_request(
            async move |request: UntypedMessage, responder: Responder, connection: ConnectionTo<Agent>| {
                if request.method != AcpPermissionRequest::METHOD {
                    return responder.respond_with_error(acp::Error::method_not_found());
                }
                let state = for_requests.clone();
                let asked =
                    messages::parse_or_log::<AcpPermissionRequest>(&request.method, request.params, &state.link);
                let Some(asked) = asked else { return responder.respond_with_error(acp::Error::invalid_params()) };
                let call = state.reader().note_request(&asked.tool_call);
                connection.spawn(async move { responder.respond(json!(state.verdict(call, asked).await)) })
            },
            acp::on_receive_request!(),
        )
        .connect_with(state.transport(wire), async |connection: ConnectionTo<Agent>| {
            let outcome =
                AcpClient { connection, state: &state, started_at: SystemTime::now() }.converse(&mut start).await;
            // The crate would wait for its queues to empty, and the result must not.
            state.link.send(super::Message::Ended(outcome.clone()));
            Ok(outcome)
        })
        .await;
    outcome.unwrap_or_else(|_| Err(state.closed()))
}

impl AcpState {
    fn reader(&self) -> MutexGuard<'_, AcpTurnReader> {
        self.reader.lock().expect("a panic ends the supervisor")
    }

    async fn verdict(&self, call: ToolCall, mut asked: AcpPermissionRequest) -> RequestPermissionResponse {
        let command = self.reader().dialect.quirks.asked_command(&asked.tool_call);
        let is_forbidden = command.is_some_and(|line| command_rules::forbidding(&self.denied_commands, line).is_some());
        let stage = matches!(call.kind, ToolKind::Read | ToolKind::Edit).then(|| self.reader().stage_of(&call));
        // Only a file call's end opens the gate again.
        let may_be_checked = match stage {
            Some(CallStage::Open) => self.link.path_gate.close_for(&call.id).await,
            Some(CallStage::Ended) => return RequestPermissionResponse::new(RequestPermissionOutcome::Cancelled),
            Some(CallStage::Unannounced) | None => true,
        };
        let is_permitted = permission::is_errands_shell(&call)
            || (!is_forbidden
                && may_be_checked
                && self.link.permits(Ask::Permission(call.clone(), asked.tool_call.raw_input.take())).await);
        // Never `allow_always`: the next call must be judged too.
        let mut chosen = if is_permitted { asked.option(PermissionOptionKind::AllowOnce) } else { None };
        if chosen.is_none() {
            self.reader().note_rejection(call);
            chosen = asked.option(PermissionOptionKind::RejectOnce);
        }
        RequestPermissionResponse::new(match chosen {
            Some(option) => RequestPermissionOutcome::Selected(SelectedPermissionOutcome::new(option)),
            None => RequestPermissionOutcome::Cancelled,
        })
    }

    fn closed(&self) -> Error {
        self.wire_error.lock().expect("a panic ends the supervisor").clone().unwrap_or_else(failure::closed)
    }

    fn transport(&self, Wire { lines, writer }: Wire) -> impl acp::ConnectTo<Client> + use<> {
        let outgoing = futures::sink::unfold(writer, async |writer, line: String| {
            writer.send(line);
            io::Result::Ok(writer)
        });
        let incoming = futures::stream::unfold((lines, self.clone()), async |(mut lines, state)| {
            loop {
                let line = match lines.next().await {
                    Ok(line) => line,
                    Err(error) => {
                        *state.wire_error.lock().ok()? = Some(error);
                        return None;
                    }
                };
                match serde_json::from_str(&line) {
                    // Nearly all lines are updates, which the crate would parse and copy several more times.
                    Ok(AcpEnvelope { id: None, method: Some(method), params, .. }) if !method.starts_with("$/") => {
                        state.reader().read(&method, params);
                    }
                    Ok(_) => return Some((Ok(line), (lines, state))),
                    // The crate would echo it back to the agent.
                    Err(_) => lines.junk(line.as_bytes()),
                }
            }
        });
        acp::Lines::new(outgoing, incoming)
    }
}

/// errand's side of the connection to one agent.
struct AcpClient<'a> {
    connection: ConnectionTo<Agent>,
    state: &'a AcpState,
    started_at: SystemTime,
}

impl AcpClient<'_> {
    async fn converse(&self, start: &mut Start) -> Result<()> {
        let hello = self.initialize().await?;
        let can = hello.agent_capabilities.unwrap_or_default();
        let agent = hello.agent_info.unwrap_or_default();
        if let Some(name) = &agent.name {
            self.state.reader().dialect.note_agent_name(name);
        }
        if start.launch.purpose.is_history_query() {
            return self.query_history(start, &can).await;
        }
        self.state.reader().note_toolbox(&start.toolbox);
        let endpoint = start.toolbox.serve().await?;
        if start.launch.purpose == Purpose::NamedLater {
            self.warm_up(start, &can).await;
        }
        start.await_thread().await;
        let session = self.open(start, &can, offered_servers(&endpoint, &can, start)).await?;
        self.state.reader().dialect.quirks.attend(start, &self.state.link)?;
        let handshake = self.handshake(agent.version, &session)?;
        let models = handshake.models.clone();
        let mut turn = self.state.link.ready(handshake).await?;
        self.state.reader().dialect.quirks.prepare(&mut turn, &models)?;
        self.choose_defaults(start, &can, &session, &mut turn).await?;
        let outcome = self.run(&session, &can, turn).await;
        if start.launch.purpose == Purpose::OneShot {
            self.forget(&can, &session).await;
        }
        outcome
    }

    fn handshake(&self, version: Option<String>, session: &AcpSession) -> Result<Handshake> {
        let quirks = &self.state.reader().dialect.quirks;
        let mut models = options::models(&session.opened);
        models.iter_mut().for_each(|model| quirks.rename_model(model));
        Ok(Handshake { version, payer: quirks.payer()?, models })
    }

    async fn initialize(&self) -> Result<AcpHello> {
        let meta = self.state.reader().dialect.client_meta();
        let request = InitializeRequest::new(ProtocolVersion::V1)
            .client_info(Implementation::new("errand", env!("CARGO_PKG_VERSION")))
            .client_capabilities(ClientCapabilities::new().meta(meta));
        let hello: AcpHello = self.call(request).await?;
        if hello.protocol_version != ProtocolVersion::V1 {
            let version = hello.protocol_version.as_u16();
            let message = format!("the agent speaks ACP version {version}, and errand speaks version 1");
            return Err(Error::new(Code::UnsupportedVersion, message));
        }
        Ok(hello)
    }

    async fn run(&self, session: &AcpSession, can: &AgentCapabilities, turn: Turn) -> Result<()> {
        let link = &self.state.link;
        let mut images = image_blocks(&turn.images, can)?;
        if let Some(model) = options::apply(self, session, &turn).await? {
            link.report(Update::Model(model));
        }
        self.report_position(session);
        let mut next = Some(turn.prompt);
        while let Some(prompt) = next {
            let outcome = self.answer(&session.id, prompt, std::mem::take(&mut images)).await;
            next = link.next_prompt(outcome).await?;
        }
        Ok(())
    }

    /// Sends a prompt, and has the agent go on where a rejection stops it.
    async fn answer(&self, session: &SessionId, mut prompt: String, mut images: Vec<ContentBlock>) -> Result<()> {
        let link = &self.state.link;
        self.state.reader().begin_answer();
        for _ in 0..=MOST_CONTINUATIONS {
            self.state.reader().begin();
            let reply = self.prompt(session, prompt, std::mem::take(&mut images)).await;
            let PromptEnding::Rejected(calls) = self.state.reader().end(reply)? else { return Ok(()) };
            if link.is_stopping() || link.steering.is_interrupted() {
                break;
            }
            prompt = format!(
                "Permission was denied for: {calls}. Do not ask for it again. \
                 Go on without it, and end with your answer to the task, saying what you could not do."
            );
        }
        Err(Error::new(Code::NoAnswer, "the agent kept asking for what its access forbids, and gave no answer")
            .hint("See `denied`. Reword the task so that it fits the access, or give it more."))
    }

    async fn prompt(&self, session: &SessionId, text: String, mut blocks: Vec<ContentBlock>) -> Result<PromptOutcome> {
        blocks.insert(0, text.into());
        let reply = self.call(PromptRequest::new(session.clone(), blocks));
        tokio::pin!(reply);
        tokio::select! {
            biased;
            reply = &mut reply => reply,
            () = self.state.link.stopping() => {
                let cancel = CancelNotification::new(session.clone());
                self.connection.send_notification(cancel).map_err(|_| self.state.closed())?;
                reply.await
            }
        }
    }

    /// The caller names the reply's type, since the request's own would refuse whatever is newer than the crate.
    async fn call<T: DeserializeOwned>(&self, request: impl JsonRpcMessage) -> Result<T> {
        let untyped = request.to_untyped_message().map_err(|cause| Error::internal("write to the agent", cause))?;
        // A prompt's images are large, and its reply is long in coming.
        drop(request);
        let what = format!("reply to {}", untyped.method);
        match self.connection.send_request(untyped).block_task().await {
            Ok(reply) => messages::parse(&what, reply),
            Err(error) => Err(self.failure(&error)),
        }
    }

    fn failure(&self, error: &acp::Error) -> Error {
        if acp::is_incoming_transport_closed(error) || acp::is_connection_terminated(error) {
            return self.state.closed();
        }
        let message = match &error.data {
            Some(data) if !data.is_null() && *data != json!({}) => format!("{} ({data})", error.message),
            _ => error.message.clone(),
        };
        if error.code == ErrorCode::AUTH_REQUIRED {
            return Error::new(Code::NotLoggedIn, failure::in_words(&message));
        }
        // Some agents pass the model API's HTTP status on as the code.
        let code = i64::from(error.code.value());
        failure::from_api((0..600).contains(&code).then_some(code), &message)
    }
}

/// Every agent takes servers on stdio, but that costs a process for each.
fn offered_servers(endpoint: &ToolboxEndpoint, can: &AgentCapabilities, start: &Start) -> Vec<McpServer> {
    let errand = start.sandbox.as_ref().map(|sandbox| sandbox.own_program()).unwrap_or_default();
    let server = |(name, url): &(String, String)| {
        if can.mcp_capabilities.http {
            let authorization = HttpHeader::new("Authorization", &endpoint.authorization);
            return McpServer::Http(McpServerHttp::new(name, url).headers(vec![authorization]));
        }
        let authorization = EnvVariable::new(stdio_bridge::AUTHORIZATION_VARIABLE, &endpoint.authorization);
        let arguments = vec![stdio_bridge::SUBCOMMAND.into(), url.clone()];
        McpServer::Stdio(McpServerStdio::new(name, &errand).args(arguments).env(vec![authorization]))
    };
    endpoint.addresses.iter().map(server).collect()
}

fn image_blocks(images: &[Image], can: &AgentCapabilities) -> Result<Vec<ContentBlock>> {
    if !images.is_empty() && !can.prompt_capabilities.image {
        return Err(failure::takes_no_images("this agent"));
    }
    let block = |image: &Image| ContentBlock::Image(ImageContent::new(&image.base64, &image.media_type));
    Ok(images.iter().map(block).collect())
}
