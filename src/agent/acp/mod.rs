//! Any agent that speaks the Agent Client Protocol.
//!
//! Replies and updates are read as plain JSON: the typed forms lose a whole message over one value
//! that is newer than the crate.

pub mod adapter;
pub mod copilot;
mod options;
mod threads;
mod turn;

use std::io;
use std::sync::{Arc, Mutex, MutexGuard};

use agent_client_protocol::v1::{ConnectionTo, Responder};
use agent_client_protocol::{self as acp, Agent, Client, ErrorCode, UntypedMessage};
use serde::de::IgnoredAny;
use serde_json::{Value, json};

use super::{Ask, Link, Start, Update, Wire, failure, items};
use crate::policy::{Handshake, Payer, Turn};
use crate::task::{Code, Error, Purpose, Result};
use threads::Abilities;
use turn::{Ending, TurnReader};

/// How often an agent whose turn was ended by a rejection is told to go on.
const MOST_CONTINUATIONS: usize = 2;

#[derive(Clone)]
struct Shared {
    link: Link,
    reader: Arc<Mutex<TurnReader>>,
    /// Why the agent's output ended, which the crate would reduce to "closed".
    wire_error: Arc<Mutex<Option<Error>>>,
}

#[derive(serde::Deserialize)]
struct Envelope {
    #[serde(rename = "jsonrpc")]
    _version: IgnoredAny,
    id: Option<IgnoredAny>,
    method: Option<String>,
    #[serde(default)]
    params: Value,
}

pub async fn drive(wire: Wire, start: Start, link: Link) -> Result<()> {
    start.toolbox.open().await?;
    let shared =
        Shared { reader: Arc::new(Mutex::new(TurnReader::new(link.clone()))), link, wire_error: Arc::default() };
    let for_requests = shared.clone();
    let outcome = Client
        .v1()
        .on_receive_request(
            async move |request: UntypedMessage, responder: Responder, connection: ConnectionTo<Agent>| {
                if request.method != "session/request_permission" {
                    return responder.respond_with_error(acp::Error::method_not_found());
                }
                let call = for_requests.reader().asked_call(&request.params["toolCall"]);
                let shared = for_requests.clone();
                connection.spawn(async move {
                    let option = |kinds: &[&str]| {
                        let options = items(&request.params["options"]);
                        kinds.iter().find_map(|kind| options.iter().find(|option| option["kind"] == *kind))
                    };
                    // Never `allow_always`: the next call must be judged too.
                    let ask = Ask::Permission(call.clone(), request.params["toolCall"]["rawInput"].clone());
                    let allowed = if shared.link.permits(ask).await { option(&["allow_once"]) } else { None };
                    if allowed.is_none() {
                        shared.reader().note_rejection(call);
                    }
                    let outcome = allowed.or(option(&["reject_once"])).map_or(
                        json!({"outcome": "cancelled"}),
                        |option| json!({"outcome": "selected", "optionId": option["optionId"]}),
                    );
                    responder.respond(json!({"outcome": outcome}))
                })
            },
            acp::on_receive_request!(),
        )
        .connect_with(shared.transport(wire), async |connection: ConnectionTo<Agent>| {
            let outcome = Session { connection, shared: &shared }.converse(&start).await;
            // The crate would wait for its queues to empty, and the result must not.
            shared.link.send(super::Message::Ended(outcome.clone()));
            Ok(outcome)
        })
        .await;
    outcome.unwrap_or_else(|_| Err(shared.closed()))
}

impl Shared {
    fn reader(&self) -> MutexGuard<'_, TurnReader> {
        self.reader.lock().expect("a panic ends the supervisor")
    }

    fn closed(&self) -> Error {
        self.wire_error.lock().expect("a panic ends the supervisor").clone().unwrap_or_else(failure::closed)
    }

    fn transport(&self, Wire { lines, writer }: Wire) -> impl acp::ConnectTo<Client> + use<> {
        let outgoing = futures::sink::unfold(writer, async |writer, line: String| {
            writer.send(line);
            io::Result::Ok(writer)
        });
        let incoming = futures::stream::unfold((lines, self.clone()), async |(mut lines, shared)| {
            loop {
                let line = match lines.next().await {
                    Ok(line) => line,
                    Err(error) => {
                        *shared.wire_error.lock().ok()? = Some(error);
                        return None;
                    }
                };
                match serde_json::from_str(&line) {
                    // Nearly all lines are updates, which the crate would parse and copy several more times.
                    Ok(Envelope { id: None, method: Some(method), params, .. }) if !method.starts_with("$/") => {
                        shared.reader().read(&method, params);
                    }
                    Ok(_) => return Some((Ok(line), (lines, shared))),
                    // The crate would echo it back to the agent.
                    Err(_) => lines.junk(line.as_bytes()),
                }
            }
        });
        acp::Lines::new(outgoing, incoming)
    }
}

struct Session<'a> {
    connection: ConnectionTo<Agent>,
    shared: &'a Shared,
}

impl Session<'_> {
    async fn converse(&self, start: &Start) -> Result<()> {
        let link = &self.shared.link;
        let hello = json!({
            "protocolVersion": 1,
            "clientInfo": {"name": "errand", "version": env!("CARGO_PKG_VERSION")},
            "clientCapabilities": {"_meta": copilot::subscription()},
        });
        let agent = self.call("initialize", hello).await?;
        if agent["protocolVersion"] != 1 {
            let message =
                format!("the agent speaks ACP version {}, and errand speaks version 1", agent["protocolVersion"]);
            return Err(Error::new(Code::UnsupportedVersion, message));
        }
        self.shared.reader().identify(&agent["agentInfo"]);
        let (purpose, can) = (&start.launch.purpose, Abilities(&agent["agentCapabilities"]));
        if purpose.is_inquiry() {
            return self.inquire(start, &can).await;
        }
        self.shared.reader().note_relayed(&start.toolbox);
        let endpoint = start.toolbox.serve().await?;
        if !endpoint.addresses.is_empty() && can.0["mcpCapabilities"]["http"] != true {
            return Err(Error::new(
                Code::Unsupported,
                "this agent takes no MCP servers over HTTP, which is how errand relays them",
            )
            .hint("Remove its `mcp_servers`, or choose another provider."));
        }
        let headers = json!([{"name": "Authorization", "value": endpoint.authorization}]);
        let entry =
            |(name, url): &(String, String)| json!({"type": "http", "name": name, "url": url, "headers": headers});
        let servers: Vec<Value> = endpoint.addresses.iter().map(entry).collect();
        let session = self.open(purpose, &can, json!({"cwd": start.directory, "mcpServers": servers})).await?;
        let version = agent["agentInfo"]["version"].as_str().map(String::from);
        let mut turn =
            link.ready(Handshake { version, payer: Payer::Unknown, models: options::models(&session) }).await?;
        if agent["agentInfo"]["name"] == "Copilot" {
            copilot::insist_on_model(&mut turn, &options::models(&session));
        }
        let outcome = self.run(&session, &can, turn).await;
        if *purpose == Purpose::OneShot {
            self.forget(&can, &session).await;
        }
        outcome
    }

    async fn run(&self, session: &Value, can: &Abilities<'_>, turn: Turn) -> Result<()> {
        let link = &self.shared.link;
        let mut images = can.image_blocks(&turn.images)?;
        if let Some(model) = options::apply(self, session, &turn).await? {
            link.report(Update::Model(model));
        }
        self.report_position(session);
        let mut next = Some(turn.prompt);
        while let Some(prompt) = next {
            next = link.next_prompt(self.answer(session, prompt, std::mem::take(&mut images)).await).await?;
        }
        Ok(())
    }

    /// Sends a prompt, and has the agent go on where a rejection stops it.
    async fn answer(&self, session: &Value, mut prompt: String, mut images: Vec<Value>) -> Result<()> {
        let link = &self.shared.link;
        self.shared.reader().begin_answer();
        for _ in 0..=MOST_CONTINUATIONS {
            self.shared.reader().begin();
            let reply = self.prompt(&session["sessionId"], prompt, std::mem::take(&mut images)).await;
            let Ending::Rejected(calls) = self.shared.reader().end(reply)? else { return Ok(()) };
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

    async fn prompt(&self, session: &Value, text: String, mut blocks: Vec<Value>) -> Result<Value> {
        blocks.insert(0, json!({"type": "text", "text": text}));
        let reply = self.call("session/prompt", json!({"sessionId": session, "prompt": blocks}));
        tokio::pin!(reply);
        tokio::select! {
            biased;
            reply = &mut reply => reply,
            () = self.shared.link.stopping() => {
                let cancel = UntypedMessage { method: "session/cancel".into(), params: json!({"sessionId": session}) };
                self.connection.send_notification(cancel).map_err(|_| self.shared.closed())?;
                reply.await
            }
        }
    }

    async fn call(&self, method: &str, params: Value) -> Result<Value> {
        let reply = self.connection.send_request(UntypedMessage { method: method.into(), params }).block_task().await;
        reply.map_err(|error| {
            if acp::is_incoming_transport_closed(&error) || acp::is_connection_terminated(&error) {
                return self.shared.closed();
            }
            let detail = error.data.as_ref().filter(|data| !data.is_null() && **data != json!({}));
            let message = detail.map_or(error.message.clone(), |data| format!("{} ({data})", error.message));
            match error.code {
                ErrorCode::AUTH_REQUIRED => Error::new(Code::NotLoggedIn, message),
                _ => failure::from_api(
                    error.code.value().try_into().ok().filter(|code: &u16| *code < 600).map(i64::from),
                    &message,
                ),
            }
        })
    }
}
