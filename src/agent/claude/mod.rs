//! Claude Code, over `stream-json`.

pub mod adapter;
mod history;
mod instructions;
mod messages;
mod requests;
mod route;
mod rules;
mod settings;
mod turn;

use futures::StreamExt;
use futures::stream::FuturesUnordered;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Map, Value, json};

pub use history::query_history;
pub use instructions::adjust_instructions;
pub use rules::deny_rules;
pub use settings::setup;

use super::toolbox::{self, ToolboxEndpoint};
use super::{Link, Start, Update, Wire, failure};
use crate::policy::{Handshake, Model, Payer, Turn};
use crate::task::{Code, Error, Result};
use history::EarlierTurns;
use messages::{
    ClaudeAccount, ClaudeHello, ClaudeMessage, ClaudeModel, ControlCommand, MessageLabel, SetServersReply,
    StartupFailure,
};
use turn::ClaudeTurnReader;

/// The longest that a timer takes. The task's deadline is what limits a call of a relayed tool.
const CALL_LIMIT_MS: i32 = i32::MAX;

pub async fn drive(mut wire: Wire, start: Start, link: Link) -> Result<()> {
    start.toolbox.open().await?;
    let purpose = &start.launch.purpose;
    // Claude Code opens the session before it answers.
    let hello = match (control(&mut wire, ControlCommand::Initialize).await, purpose.thread()) {
        (Ok(hello), _) => hello,
        (Err(error), Some(thread)) => return Err(failure::not_resumed(thread, error)),
        (Err(error), None) => return Err(error),
    };
    let earlier = EarlierTurns::ask(&mut wire, purpose).await?;
    let endpoint = start.toolbox.serve().await?;
    add_servers(&mut wire, &endpoint).await?;
    let handshake = handshake(hello)?;
    let is_subscription = matches!(handshake.payer, Payer::Subscription(_));
    let turn = link.ready(handshake).await?;
    if is_subscription && let Some(notice) = &turn.login_notice {
        link.report(Update::Notice(notice.clone()));
    }
    if turn.model.is_some() || turn.effort.is_some() {
        return Err(Error::new(Code::Unsupported, "Claude Code takes its model and effort as flags")
            .hint("Set `model_args` and `effort_args` for this provider, or let it extend claude_code."));
    }
    history::restore_default_model(&mut wire, &turn).await?;
    let mut next = Some(content(&turn));
    while let Some(content) = next {
        say(&wire, &uuid::Uuid::new_v4().to_string(), content);
        let outcome = follow(&mut wire, &link, &earlier).await;
        next = link.next_prompt(outcome).await?.map(Value::from);
    }
    Ok(())
}

async fn add_servers(wire: &mut Wire, endpoint: &ToolboxEndpoint) -> Result<()> {
    if endpoint.addresses.is_empty() {
        return Ok(());
    }
    let headers = json!({"Authorization": endpoint.authorization});
    let mut servers = Map::new();
    for (name, url) in &endpoint.addresses {
        let server =
            json!({"type": "http", "url": url, "headers": headers, "alwaysLoad": true, "timeout": CALL_LIMIT_MS});
        servers.insert(name.clone(), server);
    }
    let reply: SetServersReply = control(wire, ControlCommand::McpSetServers { servers }).await?;
    match reply.errors.iter().next() {
        Some((name, cause)) => Err(toolbox::failed(name, cause)),
        None => Ok(()),
    }
}

fn content(turn: &Turn) -> Value {
    if turn.images.is_empty() {
        return json!(turn.prompt);
    }
    let images = turn.images.iter().map(|image| {
        json!({"type": "image", "source": {"type": "base64", "media_type": image.media_type, "data": image.base64}})
    });
    images.chain([json!({"type": "text", "text": turn.prompt})]).collect()
}

fn say(wire: &Wire, id: &str, content: Value) {
    // Without `client_composed`, `@/path` would inline that file and `/command` would run.
    let message = json!({"role": "user", "content": content});
    wire.send(&json!({"type": "user", "uuid": id, "message": message, "client_composed": true}));
}

async fn follow(wire: &mut Wire, link: &Link, earlier: &EarlierTurns) -> Result<()> {
    let mut reader = ClaudeTurnReader::new(link.clone());
    let mut answers = FuturesUnordered::new();
    let mut is_interrupted = false;
    // Only a release that says when it takes a message up can be steered within a turn.
    let mut can_steer = false;
    loop {
        tokio::select! {
            biased;
            () = link.stopping(), if !is_interrupted => {
                is_interrupted = true;
                request(wire, &ControlCommand::Interrupt { cancel_queued: true });
            }
            Some(answer) = answers.next() => wire.send(&answer),
            steer = link.steering.next(), if can_steer && !is_interrupted => say(wire, &steer.id, steer.text.into()),
            message = receive(wire, link) => match message? {
                ClaudeMessage::Result(mut result) => {
                    earlier.deduct_from(&mut result);
                    reader.finish(*result)?;
                    // A message that came too late for this turn starts the next by itself.
                    if is_interrupted || !link.steering.has_passed_unheard() {
                        return Ok(());
                    }
                    reader = ClaudeTurnReader::new(link.clone());
                }
                ClaudeMessage::CommandLifecycle { state, command_uuid } if state == "started" => {
                    can_steer = true;
                    link.steering.note_heard(|steer| steer.id == command_uuid);
                }
                ClaudeMessage::ControlRequest { request_id, request } => {
                    answers.push(requests::answer(link, request_id, request));
                }
                message => {
                    if let Some(position) = history::position(&message) {
                        link.report(Update::Position(position));
                    }
                    reader.read(message)?;
                }
            },
        }
    }
}

/// The turn's next message. One that cannot be read is logged and counts as unknown, unless the turn ends with it.
/// Safe to cancel.
async fn receive(wire: &mut Wire, link: &Link) -> Result<ClaudeMessage> {
    let message = wire.receive().await?;
    let label = MessageLabel::of(&message);
    messages::parse(&label.describe(), message).or_else(|error| {
        link.report(Update::Log(format!("{error}\n")));
        if label.ends_turn() {
            link.report(Update::Uncounted);
            return Err(error);
        }
        Ok(ClaudeMessage::Unknown)
    })
}

/// Returns the request's id. Each kind is in flight once at most, so its name serves as that.
fn request(wire: &Wire, command: &ControlCommand) -> &'static str {
    let id: &str = command.into();
    wire.send(&json!({"type": "control_request", "request_id": id, "request": command}));
    id
}

async fn control<T: DeserializeOwned>(wire: &mut Wire, command: ControlCommand) -> Result<T> {
    let id = request(wire, &command);
    let what = format!("reply to `{id}`");
    loop {
        let message = wire.receive().await?;
        if let Ok(startup) = StartupFailure::deserialize(&message) {
            return Err(failure::from_api(None, &startup.errors.join("; ")));
        }
        if MessageLabel::of(&message).is_reply()
            && let ClaudeMessage::ControlResponse { response: reply } = messages::parse(&what, message)?
            && reply.request_id == id
        {
            return match reply.error {
                Some(error) => Err(failure::from_api(None, &error)),
                None => messages::parse(&what, reply.response),
            };
        }
    }
}

fn handshake(hello: ClaudeHello) -> Result<Handshake> {
    let payer = payer(hello.account)?;
    let Some(version) = hello.claude_code_version else {
        return Err(Error::new(Code::UnsupportedVersion, "this Claude Code is too old to say its version"));
    };
    let model = |model: ClaudeModel| Model {
        is_default: model.value == "default",
        id: model.value,
        description: model.description,
        efforts: model.supported_effort_levels,
    };
    Ok(Handshake { version: Some(version), payer, models: hello.models.into_iter().map(model).collect() })
}

fn payer(account: ClaudeAccount) -> Result<Payer> {
    let has_no_token = account.token_source.as_deref() == Some("none");
    let named = |field: Option<String>| field.filter(|value| value != "none");
    let cloud = named(account.api_provider).filter(|provider| provider != "firstParty");
    // A subscription's token comes from `claude.ai` or a variable with OAUTH in its name.
    let other_token = named(account.token_source).filter(|source| source != "claude.ai" && !source.contains("OAUTH"));
    if let Some(source) = named(account.api_key_source).or(cloud).or(other_token) {
        return Ok(Payer::ApiKey(source));
    }
    if has_no_token {
        return Err(Error::new(Code::NotLoggedIn, "Claude Code is not logged in"));
    }
    let plan = named(account.subscription_type).unwrap_or_else(|| "Claude subscription".into());
    Ok(Payer::Subscription(match named(account.email) {
        Some(email) => format!("{plan} ({email})"),
        None => plan,
    }))
}
