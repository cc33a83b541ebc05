//! Claude Code, over `stream-json`.

mod history;
mod settings;
mod turn;

use serde_json::{Value, json};

pub use history::inquire;
pub use settings::setup;

use super::{Link, Start, Wire, failure, items, text};
use crate::policy::{Handshake, Model, Payer};
use crate::task::{Code, Error, Result};
use history::Place;
use turn::TurnReader;

pub async fn drive(mut wire: Wire, start: Start, link: Link) -> Result<()> {
    let hello = control(&mut wire, json!({"subtype": "initialize"})).await;
    let place = Place::find(&mut wire, &start.launch.purpose, &hello).await?;
    let turn = link.ready(handshake(&hello?)?).await?;
    if turn.model.is_some() || turn.effort.is_some() {
        return Err(Error::new(Code::Unsupported, "Claude Code takes its model and effort as flags")
            .hint("Set `model_args` and `effort_args` for this provider, or let it extend claude_code."));
    }
    // Without `client_composed`, `@/path` would inline that file and `/command` would run.
    wire.send(&json!({"type": "user", "message": {"role": "user", "content": history::content(&turn)}, "client_composed": true}));

    let mut reader = TurnReader::new(link.clone());
    let mut is_interrupted = false;
    loop {
        tokio::select! {
            biased;
            () = link.stopping(), if !is_interrupted => {
                is_interrupted = true;
                request(&wire, json!({"subtype": "interrupt"}));
            }
            message = wire.receive() => {
                let mut message = message?;
                place.read(&mut message, &link);
                match message["type"].as_str() {
                    Some("result") => return reader.finish(message),
                    Some("control_request") => answer(&wire, &link, &message).await,
                    _ => reader.read(message),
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

/// Every request gets a reply, so that nothing hangs.
async fn answer(wire: &Wire, link: &Link, message: &Value) {
    let (id, request) = (&message["request_id"], &message["request"]);
    let response = if request["subtype"] == "can_use_tool" {
        let call = turn::tool_call(&request["tool_use_id"], &request["tool_name"], &request["input"]);
        let verdict = if link.permits(call).await {
            json!({"behavior": "allow", "updatedInput": request["input"]})
        } else {
            json!({"behavior": "deny", "message": "This task's access does not allow that. Go on without it."})
        };
        json!({"subtype": "success", "request_id": id, "response": verdict})
    } else {
        json!({"subtype": "error", "request_id": id, "error": "not supported"})
    };
    wire.send(&json!({"type": "control_response", "response": response}));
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
            Payer::Login(field("email").map_or(plan.into(), |email| format!("{plan} ({email})")))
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
