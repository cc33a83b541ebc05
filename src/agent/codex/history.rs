//! Codex's stored threads: listing them, reading one, and why one does not open.

use std::path::Path;

use jiff::Timestamp;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::messages::{CodexItem, CodexListedThread, CodexPage, CodexPageParams, CodexStoredTurn};
use super::rpc::CodexRpc;
use super::turn::CodexTurnReader;
use crate::agent::{Link, Start, Update, failure};
use crate::task::limits::LISTED_THREADS;
use crate::task::{Code, Error, NativeThread, Purpose, Result};

/// All but the threads of Codex's own subagents.
const SOURCES: &[&str] = &["cli", "vscode", "exec", "appServer"];
/// Few enough that a page fits in one message.
const TURNS_PER_PAGE: usize = 4;

pub fn not_opened(purpose: &Purpose, error: Error) -> Error {
    match purpose.thread() {
        Some(thread) if error.message.contains("active writer") => failure::held(thread, "another Codex"),
        Some(thread) if error.code != Code::InvalidConfig => failure::not_resumed(thread, error),
        _ => error,
    }
}

pub async fn query_history(rpc: &mut CodexRpc, start: &Start, link: &Link) -> Result<()> {
    match &start.launch.purpose {
        Purpose::List(directory) => list(rpc, directory, link).await,
        purpose => read(rpc, start, link).await.map_err(|error| not_opened(purpose, error)),
    }
}

async fn list(rpc: &mut CodexRpc, directory: &Path, link: &Link) -> Result<()> {
    let query =
        json!({"cwd": directory, "sourceKinds": SOURCES, "modelProviders": [], "sortKey": "updated_at", "limit": 100});
    each_listed(rpc, "thread/list", &query, LISTED_THREADS, |thread: CodexListedThread| {
        link.report(Update::Listed(NativeThread {
            thread_id: thread.id,
            title: thread.name.unwrap_or(thread.preview),
            updated_at: Timestamp::from_second(thread.updated_at).ok(),
            conversation_id: None,
        }));
    })
    .await
}

async fn read(rpc: &mut CodexRpc, start: &Start, link: &Link) -> Result<()> {
    let thread = start.launch.purpose.thread();
    let query = json!({"threadId": thread, "sortDirection": "asc", "itemsView": "full", "limit": TURNS_PER_PAGE});
    let mut reader = CodexTurnReader::new(link.clone());
    each_listed(rpc, "thread/turns/list", &query, usize::MAX, |turn: CodexStoredTurn| {
        for item in turn.items {
            match item {
                CodexItem::UserMessage { content } => {
                    link.report(Update::Prompt(content.into_iter().filter_map(|part| part.text).collect()));
                }
                CodexItem::Reasoning { summary } => link.report(Update::Reasoning(summary.concat())),
                item => reader.replay(item),
            }
        }
    })
    .await
}

async fn each_listed<Entry: DeserializeOwned>(
    rpc: &mut CodexRpc,
    method: &'static str,
    query: &Value,
    most: usize,
    mut visit: impl FnMut(Entry),
) -> Result<()> {
    let mut count = 0;
    let mut cursor = None;
    loop {
        let request = rpc.request(method, json!(CodexPageParams { query, cursor }));
        let page: CodexPage<Entry> = rpc.reply(request).await?;
        count += page.data.len();
        page.data.into_iter().for_each(&mut visit);
        if count >= most || page.next_cursor.is_none() {
            return Ok(());
        }
        cursor = page.next_cursor;
    }
}
