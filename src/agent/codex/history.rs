//! Codex's stored threads: opening one again, listing them, and reading one.

use std::path::Path;

use jiff::Timestamp;
use serde_json::{Value, json};

use super::rpc::Rpc;
use super::turn::TurnReader;
use crate::agent::{Link, Start, Update, deduct, failure, items, text};
use crate::task::limits::LISTED_THREADS;
use crate::task::{Code, Error, Image, NativeThread, Purpose, Result};

/// All but the threads of Codex's own subagents.
const SOURCES: &[&str] = &["cli", "vscode", "exec", "appServer"];
/// A thread that is resumed or forked takes none of these.
const ONLY_AT_START: &[&str] = &["ephemeral", "experimentalRawEvents", "dynamicTools", "environments"];
/// Few enough that a page fits in one message.
const TURNS_PER_PAGE: usize = 4;

/// Turns the params of `thread/start` into the request for this purpose. `settings` is the user's config.
pub fn opening(purpose: &Purpose, mut params: Value, settings: &Value) -> (&'static str, Value) {
    params["ephemeral"] = json!(*purpose == Purpose::OneShot);
    let Some(thread) = purpose.thread() else { return ("thread/start", params) };
    params.as_object_mut().expect("params are an object").retain(|name, _| !ONLY_AT_START.contains(&name.as_str()));
    params["threadId"] = json!(thread);
    params["excludeTurns"] = json!(true);
    // The thread would bring its own, and the payer was checked for these.
    params["model"] = settings["model"].clone();
    params["modelProvider"] = json!(settings["model_provider"].as_str().unwrap_or("openai"));
    let Purpose::Fork { mark, .. } = purpose else { return ("thread/resume", params) };
    params["lastTurnId"] = json!(mark);
    ("thread/fork", params)
}

pub fn not_opened(purpose: &Purpose, error: Error) -> Error {
    match purpose.thread() {
        Some(thread) if error.message.contains("active writer") => failure::held(thread, "another Codex"),
        Some(thread) if error.code != Code::InvalidConfig => failure::not_resumed(thread, error),
        _ => error,
    }
}

pub fn image(image: &Image) -> Value {
    json!({"type": "image", "url": format!("data:{};base64,{}", image.media_type, image.base64)})
}

pub async fn inquire(rpc: &mut Rpc, start: &Start, link: &Link) -> Result<()> {
    match &start.launch.purpose {
        Purpose::List(directory) => list(rpc, directory, link).await,
        purpose => read(rpc, start, link).await.map_err(|error| not_opened(purpose, error)),
    }
}

async fn list(rpc: &mut Rpc, directory: &Path, link: &Link) -> Result<()> {
    let params =
        json!({"cwd": directory, "sourceKinds": SOURCES, "modelProviders": [], "sortKey": "updated_at", "limit": 100});
    each_listed(rpc, "thread/list", params, LISTED_THREADS, |thread| {
        link.report(Update::Listed(NativeThread {
            thread_id: text(&thread["id"]),
            title: thread["name"].as_str().map_or_else(|| text(&thread["preview"]), String::from),
            updated_at: thread["updatedAt"].as_i64().and_then(|seconds| Timestamp::from_second(seconds).ok()),
            conversation_id: None,
        }));
    })
    .await
}

async fn read(rpc: &mut Rpc, start: &Start, link: &Link) -> Result<()> {
    let thread = start.launch.purpose.thread();
    let params = json!({"threadId": thread, "sortDirection": "asc", "itemsView": "full", "limit": TURNS_PER_PAGE});
    let mut reader = TurnReader::new(link.clone(), start);
    let texts =
        |parts: &Value| items(parts).iter().filter_map(|part| part["text"].as_str().or(part.as_str())).collect();
    each_listed(rpc, "thread/turns/list", params, usize::MAX, |turn| {
        for item in items(&turn["items"]) {
            match text(&item["type"]).as_str() {
                "userMessage" => link.report(Update::Prompt(texts(&item["content"]))),
                "reasoning" => link.report(Update::Reasoning(texts(&item["summary"]))),
                _ => reader.replay(item),
            }
        }
    })
    .await
}

async fn each_listed(
    rpc: &mut Rpc,
    method: &str,
    mut params: Value,
    most: usize,
    mut visit: impl FnMut(&Value),
) -> Result<()> {
    let mut count = 0;
    loop {
        let request = rpc.request(method, params.clone());
        let page = rpc.reply(request).await?;
        items(&page["data"]).iter().for_each(&mut visit);
        count += items(&page["data"]).len();
        if count >= most || !page["nextCursor"].is_string() {
            return Ok(());
        }
        params["cursor"] = page["nextCursor"].clone();
    }
}

/// What a thread had spent before this process ran a turn on it.
#[derive(Default)]
pub struct EarlierUsage {
    total: Option<Value>,
    has_turn_started: bool,
}

impl EarlierUsage {
    /// Takes the earlier turns out of a notification's total. Codex states their total as it resumes a
    /// thread, but not as it forks one. An interrupt has it repeat its last figures.
    pub fn deduct(&mut self, method: &str, params: &mut Value, is_interrupted: bool) {
        self.has_turn_started |= method == "turn/started";
        let Some(usage) = params.get_mut("tokenUsage").filter(|usage| usage.is_object()) else { return };
        if !self.has_turn_started || (is_interrupted && self.total.is_none()) {
            self.total = Some(usage["total"].take());
            // It must not pass for a report.
            return *params = json!({});
        }
        let earlier = self.total.get_or_insert_with(|| {
            let mut before_last = usage["total"].clone();
            deduct(&mut before_last, &usage["last"]);
            before_last
        });
        deduct(&mut usage["total"], earlier);
    }
}
