//! Claude Code, over `stream-json`.

pub mod adapter;
mod history;
mod requests;
mod route;
mod settings;
mod turn;

use futures::StreamExt;
use futures::stream::FuturesUnordered;
use serde_json::{Value, json};

pub use history::inquire;
pub use settings::setup;

use super::toolbox::{self, Endpoint};
use super::{Link, Start, Wire, failure, items, text};
use crate::policy::{Handshake, Model, Payer};
use crate::task::{Code, Error, Result};
use history::Place;
use turn::TurnReader;

/// The longest that a timer takes. The task's deadline is what limits a call of a relayed tool.
const CALL_LIMIT_MS: i32 = i32::MAX;

pub async fn drive(mut wire: Wire, start: Start, link: Link) -> Result<()> {
    start.toolbox.open().await?;
    let hello = control(&mut wire, json!({"subtype": "initialize"})).await;
    let place = Place::find(&mut wire, &start.launch.purpose, &hello).await?;
    let endpoint = start.toolbox.serve().await?;
    add_servers(&mut wire, &endpoint).await?;
    let turn = link.ready(handshake(&hello?)?).await?;
    if turn.model.is_some() || turn.effort.is_some() {
        return Err(Error::new(Code::Unsupported, "Claude Code takes its model and effort as flags")
            .hint("Set `model_args` and `effort_args` for this provider, or let it extend claude_code."));
    }
    let mut next = Some(history::content(&turn));
    while let Some(content) = next {
        say(&wire, &uuid::Uuid::new_v4().to_string(), content);
        let outcome = follow(&mut wire, &link, &place, turn.approval_timeout.is_some()).await;
        next = link.next_prompt(outcome).await?.map(Value::from);
    }
    Ok(())
}

async fn add_servers(wire: &mut Wire, endpoint: &Endpoint) -> Result<()> {
    if endpoint.addresses.is_empty() {
        return Ok(());
    }
    let headers = json!({"Authorization": endpoint.authorization});
    let entry = |(name, url): &(String, String)| {
        (
            name.clone(),
            json!({"type": "http", "url": url, "headers": headers, "alwaysLoad": true, "timeout": CALL_LIMIT_MS}),
        )
    };
    let servers: serde_json::Map<_, _> = endpoint.addresses.iter().map(entry).collect();
    let reply = control(wire, json!({"subtype": "mcp_set_servers", "servers": servers})).await?;
    let problem = reply["errors"].as_object().and_then(|errors| errors.iter().next());
    problem.map_or(Ok(()), |(name, cause)| Err(toolbox::failed(name, cause)))
}

fn say(wire: &Wire, id: &str, content: Value) {
    // Without `client_composed`, `@/path` would inline that file and `/command` would run.
    let message = json!({"role": "user", "content": content});
    wire.send(&json!({"type": "user", "uuid": id, "message": message, "client_composed": true}));
}

async fn follow(wire: &mut Wire, link: &Link, place: &Place, is_asking: bool) -> Result<()> {
    let mut reader = TurnReader::new(link.clone());
    let mut answers = FuturesUnordered::new();
    // Only a release that says when it takes a message up can be steered within a turn.
    let (mut is_interrupted, mut can_steer) = (false, false);
    loop {
        tokio::select! {
            biased;
            () = link.stopping(), if !is_interrupted => {
                is_interrupted = true;
                request(wire, json!({"subtype": "interrupt", "cancel_queued": true}));
            }
            Some(answer) = answers.next() => wire.send(&answer),
            steer = link.steering.next(), if can_steer && !is_interrupted => say(wire, &steer.id, steer.text.into()),
            message = wire.receive() => {
                let mut message = message?;
                place.read(&mut message, link);
                match message["type"].as_str() {
                    Some("result") => {
                        std::mem::replace(&mut reader, TurnReader::new(link.clone())).finish(message)?;
                        // A message that came too late for this turn starts the next by itself.
                        if is_interrupted || !link.steering.has_passed_unheard() {
                            return Ok(());
                        }
                    }
                    Some("command_lifecycle") if message["state"] == "started" => {
                        can_steer = true;
                        link.steering.note_heard(|steer| message["command_uuid"] == steer.id);
                    }
                    Some("control_request") => answers.push(requests::answer(link, is_asking, message)),
                    _ => reader.read(message)?,
                }
            }
        }
    }
}

/// Each kind of request is in flight once at most, so its name serves as its id.
fn request(wire: &Wire, request: Value) {
    wire.send(&json!({"type": "control_request", "request_id": request["subtype"], "request": request}));
}

async fn control(wire: &mut Wire, body: Value) -> Result<Value> {
    let id = body["subtype"].clone();
    request(wire, body);
    loop {
        let mut message = wire.receive().await?;
        if message["startup_failure_reason"].is_string() {
            let errors: Vec<String> = items(&message["errors"]).iter().map(text).collect();
            return Err(failure::from_api(None, &errors.join("; ")));
        }
        if message["type"] == "control_response" && message["response"]["request_id"] == id {
            return match message["response"]["error"].as_str() {
                Some(error) => Err(failure::from_api(None, error)),
                None => Ok(message["response"]["response"].take()),
            };
        }
    }
}

fn handshake(reply: &Value) -> Result<Handshake> {
    let account = &reply["account"];
    let field = |name: &str| account[name].as_str().filter(|value| *value != "none");
    let cloud = field("apiProvider").filter(|provider| *provider != "firstParty");
    // A subscription's token comes from `claude.ai` or a variable with OAUTH in its name.
    let other_token = field("tokenSource").filter(|source| *source != "claude.ai" && !source.contains("OAUTH"));
    let payer = match field("apiKeySource").or(cloud).or(other_token) {
        Some(source) => Payer::ApiKey(source.into()),
        None if account["tokenSource"] == "none" => {
            return Err(Error::new(Code::NotLoggedIn, "Claude Code is not logged in"));
        }
        None => {
            let plan = field("subscriptionType").unwrap_or("Claude subscription");
            Payer::Subscription(field("email").map_or(plan.into(), |email| format!("{plan} ({email})")))
        }
    };
    let model = |model: &Value| Model {
        id: text(&model["value"]),
        description: text(&model["description"]),
        efforts: items(&model["supportedEffortLevels"]).iter().map(text).collect(),
        is_default: model["value"] == "default",
    };
    let Some(version) = reply["claude_code_version"].as_str() else {
        return Err(Error::new(Code::UnsupportedVersion, "this Claude Code is too old to say its version"));
    };
    Ok(Handshake { version: Some(version.into()), payer, models: items(&reply["models"]).iter().map(model).collect() })
}
