//! DSH's stored sessions, through the plugin's `threads` extra.

use std::path::Path;

use serde_json::{Value, json};

use super::adapter::{DshAdapter, PLUGIN_HINT};
use super::client::DshClient;
use super::messages::{DshExtra, DshListedThread, DshSession, DshSessionParams};
use crate::agent::dsh::events::{DshEventReader, decode_event};
use crate::agent::dsh::messages::DshEvent;
use crate::agent::{Link, Update};
use crate::task::{Code, Error, NativeThread, Position, Purpose, Result};

/// Protocol v1 cannot open a session again once it is closed.
pub fn check_support(adapter: &DshAdapter, purpose: &Purpose) -> Result<()> {
    if *purpose == Purpose::OneShot || adapter.has(DshExtra::Threads) {
        return Ok(());
    }
    Err(Error::new(Code::Unsupported, "the adapter in DSH cannot keep, list or read conversations").hint(PLUGIN_HINT))
}

/// Adds to the params of `create_session`.
pub fn choose<'a>(purpose: &'a Purpose, params: &mut DshSessionParams<'a>) {
    params.thread = purpose.thread();
    if let Purpose::Fork { mark, .. } = purpose {
        params.fork = Some(true);
        params.mark = mark.as_ref().and_then(|mark| mark.parse().ok());
    }
}

/// Only once the turn is over does it have a mark.
pub async fn report_position(client: &DshClient, session: &DshSession, is_over: bool, link: &Link) {
    let thread = session.runtime_session_id.clone();
    let mark: Option<u64> =
        if is_over { client.call("mark_thread", json!({"thread": thread})).await.ok() } else { None };
    link.report(Update::Position(Position { thread, mark: mark.map(|mark| mark.to_string()) }));
}

pub async fn query_history(client: &DshClient, purpose: &Purpose, link: &Link) -> Result<()> {
    match purpose {
        Purpose::List(directory) => list(client, directory, link).await,
        _ => read(client, purpose, link).await,
    }
}

async fn list(client: &DshClient, directory: &Path, link: &Link) -> Result<()> {
    let threads: Vec<DshListedThread> = client.call("list_threads", json!({"directory": directory})).await?;
    for listed in threads {
        link.report(Update::Listed(NativeThread {
            thread_id: listed.thread,
            title: listed.title,
            updated_at: listed.updated_at.parse().ok(),
            conversation_id: None,
        }));
    }
    Ok(())
}

async fn read(client: &DshClient, purpose: &Purpose, link: &Link) -> Result<()> {
    let events: Vec<Value> = client.call("read_thread", json!({"thread": purpose.thread()})).await?;
    let mut reader = DshEventReader::new(link);
    for event in events {
        match decode_event(event, link)? {
            DshEvent::Prompt { text } => link.report(Update::Prompt(text)),
            event => reader.read(event),
        }
    }
    Ok(())
}
