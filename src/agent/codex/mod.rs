//! Codex, over `codex app-server`.

pub mod adapter;
mod account;
mod catalog;
mod errors;
mod history;
mod launch;
mod login;
mod relay;
mod requests;
mod rpc;
mod sandbox;
mod thread;
mod tools;
mod turn;
mod usage;

use std::time::{Duration, SystemTime};

use futures::StreamExt;
use futures::stream::FuturesUnordered;
use serde_json::{Value, json};

pub use launch::setup;

use super::{AgentProcess, Launcher, Link, Start, Update, text};
use crate::policy::{self, Handshake, Turn, schema};
use crate::task::{Access, Position, Result};
use catalog::Catalog;
use rpc::{Incoming, Rpc};
use thread::{Surroundings, Thread};
use turn::TurnReader;

/// Notifications that repeat the prompt or whole outputs, which errand has no use for.
const UNWANTED: &[&str] = &["rawResponseItem/completed", "turn/diff/updated"];
/// The characters that Codex takes in one turn.
const MOST_INPUT: usize = 1 << 20;
/// A login that was looked at this recently is not looked at again.
const FRESH_LOGIN: Duration = Duration::from_secs(2);

pub async fn drive(process: AgentProcess, start: Start, link: Link) -> Result<()> {
    let AgentProcess { wire, launcher, permit } = process;
    let mut rpc = Rpc::new(wire, link.clone());
    let server = greet(&mut rpc);
    let login = login::settle_at_start(&mut rpc, permit).await?;
    let renewed_at = SystemTime::now();
    let server = rpc.reply(server).await?;
    if start.launch.purpose.is_inquiry() {
        return history::inquire(&mut rpc, &start, &link).await;
    }
    start.toolbox.open().await?;
    rpc.earlier_usage = start.launch.purpose.thread().map(|_| history::EarlierUsage::default());
    let (handshake, catalog, thread) = prepare(&mut rpc, &start, &launcher, &server, &login).await?;
    let turn = link.ready(handshake).await?;
    // A spare's login may have gone stale since.
    if !renewed_at.elapsed().is_ok_and(|age| age < FRESH_LOGIN) {
        login::renew_if_stale(&mut rpc, &start.renewal.permit().await).await?;
    }
    catalog.check(&thread.model, turn.effort.as_deref())?;
    catalog.check_images(&thread.model, &turn.images)?;
    link.report(Update::Model(thread.model.clone()));
    let (mut reader, mut turn) = (TurnReader::new(link.clone(), &start), turn);
    while let Some(prompt) = link.next_prompt(run(&mut rpc, &thread, &mut reader, &turn, &start, &link).await).await? {
        turn = Turn { prompt, images: Vec::new(), ..turn };
    }
    Ok(())
}

fn greet(rpc: &mut Rpc) -> u64 {
    let client = json!({"name": "errand", "version": env!("CARGO_PKG_VERSION")});
    let capabilities = json!({"experimentalApi": true, "optOutNotificationMethods": UNWANTED});
    let server = rpc.request("initialize", json!({"clientInfo": client, "capabilities": capabilities}));
    rpc.notify("initialized");
    server
}

/// Everything that needs no task. Requests go out together, since Codex serves them side by side.
async fn prepare(
    rpc: &mut Rpc,
    start: &Start,
    launcher: &Launcher,
    server: &Value,
    login: &Value,
) -> Result<(Handshake, Catalog, Thread)> {
    let has_tools = start.launch.access > Access::None;
    // With a `cwd`, this would list the repository's servers too, and Codex refuses to disable one that it has not loaded.
    let settings = rpc.request("config/read", json!({}));
    let skills = rpc.request("skills/list", json!({"cwds": [start.directory]}));
    let models = rpc.request("model/list", json!({"includeHidden": true}));
    let probe = has_tools.then(|| rpc.request("command/exec", sandbox::probe()));
    let catalog_file = if has_tools { None } else { Some(catalog::write_without_tools(start, launcher).await?) };

    let version = version(server);
    // Before a thread opens in the repository, under settings that an older Codex would pass over.
    policy::version::require("Codex", version.as_deref(), start.launch.min_version.as_ref())?;
    let settings = rpc.reply(settings).await?;
    let payer = account::payer(login, &settings["config"], &start.launch.environment)?;
    let around = Surroundings {
        start,
        entries: sandbox::Entries::new(start, text(&server["codexHome"]).as_ref()),
        settings: &settings["config"],
        skills: rpc.reply(skills).await?,
        catalog_file,
    };
    let purpose = &start.launch.purpose;
    let (method, params) = history::opening(purpose, around.thread_params(), around.settings);
    let thread = rpc.request(method, params);
    // First, because a sandbox that cannot start may also fail the thread, with a message that says less.
    if let Some(probe) = probe {
        sandbox::check_probe(rpc.reply(probe).await)?;
    }
    let thread = around.verify(&rpc.reply(thread).await.map_err(|error| history::not_opened(purpose, error))?)?;
    let catalog = Catalog::new(&rpc.reply(models).await?, &settings);
    Ok((Handshake { version, payer, models: catalog.offered(&thread.model) }, catalog, thread))
}

async fn run(
    rpc: &mut Rpc,
    thread: &Thread,
    reader: &mut TurnReader,
    turn: &Turn,
    start: &Start,
    link: &Link,
) -> Result<()> {
    let mut input = vec![json!({"type": "text", "text": send_excess(rpc, thread, &turn.prompt).await?})];
    input.extend(turn.images.iter().map(history::image));
    let schema = turn.output_schema.as_ref().and_then(|wanted| schema::for_vendor(wanted, true));
    let params = json!({"threadId": thread.id, "input": input, "effort": turn.effort, "outputSchema": schema});
    let started = rpc.request("turn/start", params);
    let mut answers = FuturesUnordered::new();
    let (mut turn_id, mut is_interrupted) = (Value::Null, false);
    let mut protection = None;
    loop {
        tokio::select! {
            biased;
            () = link.stopping(), if !is_interrupted && !turn_id.is_null() => {
                is_interrupted = true;
                // Codex confirms only once a renewal that a refused token has set off is over.
                protection = Some(start.renewal.protection());
                rpc.request("turn/interrupt", json!({"threadId": thread.id, "turnId": turn_id}));
                // Its commands would go on.
                rpc.request("thread/backgroundTerminals/clean", json!({"threadId": thread.id}));
            }
            Some((id, answer)) = answers.next() => rpc.answer(&id, answer),
            steer = link.steering.next(), if !is_interrupted && !turn_id.is_null() => {
                let input = json!([{"type": "text", "text": steer.text}]);
                rpc.request("turn/steer", json!({"threadId": thread.id, "expectedTurnId": turn_id, "input": input}));
            }
            incoming = rpc.next() => match incoming? {
                Incoming::Reply(id, reply) if id == started => {
                    turn_id = reply?["turn"]["id"].clone();
                    link.report(Update::Position(Position { thread: thread.id.clone(), mark: Some(text(&turn_id)) }));
                }
                Incoming::Reply(..) => {}
                Incoming::Request { id, method, params } => {
                    let started = reader.call(&params["itemId"]);
                    let asked = requests::Asked { link, toolbox: &start.toolbox, thread, turn };
                    answers.push(async move { (id, requests::answer(asked, &method, &params, started).await) });
                }
                Incoming::Notification { method, params } => {
                    // An agent that goes on working is not waiting for its login.
                    protection.take_if(|_| method == "item/started");
                    if params["threadId"].as_str().is_some_and(|id| id != thread.id) {
                        reader.read_subagent(&method, &params);
                    } else if method == "turn/completed" {
                        return reader.finish(&params["turn"]);
                    } else {
                        reader.read(&method, params)?;
                    }
                }
            }
        }
    }
}

/// errand's preamble can take a prompt past Codex's limit, so that much of its start goes ahead as a
/// message of its own. Returns the rest.
async fn send_excess<'a>(rpc: &mut Rpc, thread: &Thread, prompt: &'a str) -> Result<&'a str> {
    let (excess, rest) = prompt.split_at(prompt.ceil_char_boundary(prompt.len().saturating_sub(MOST_INPUT)));
    if !excess.is_empty() {
        let message = json!({"type": "message", "role": "user", "content": [{"type": "input_text", "text": excess}]});
        let injected = rpc.request("thread/inject_items", json!({"threadId": thread.id, "items": [message]}));
        rpc.reply(injected).await?;
    }
    Ok(rest)
}

/// The user agent reads `errand/0.177.4 (Debian …`.
fn version(server: &Value) -> Option<String> {
    Some(server["userAgent"].as_str()?.split_once('/')?.1.split(' ').next()?.into())
}
