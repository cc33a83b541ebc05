//! DSH's stored sessions, through the plugin's `threads` extra.

use serde_json::{Value, json};

use super::adapter::{Adapter, PLUGIN_HINT};
use super::client::Client;
use crate::agent::dsh::events::EventReader;
use crate::agent::{Link, Update, items, text};
use crate::task::{Code, Error, NativeThread, Position, Purpose, Result};

/// Protocol v1 cannot open a session again once it is closed.
pub fn check_support(adapter: &Adapter, purpose: &Purpose) -> Result<()> {
    if *purpose == Purpose::OneShot || adapter.has("threads") {
        return Ok(());
    }
    Err(Error::new(Code::Unsupported, "the adapter in DSH cannot keep, list or read conversations").hint(PLUGIN_HINT))
}

/// Adds to the params of `create_session`.
pub fn choose(purpose: &Purpose, params: &mut Value) {
    params["thread"] = json!(purpose.thread());
    if let Purpose::Fork { mark, .. } = purpose {
        params["fork"] = json!(true);
        params["mark"] = json!(mark.as_ref().and_then(|mark| mark.parse::<u64>().ok()));
    }
}

/// Only once the turn is over does it have a mark.
pub async fn report_position(client: &Client, session: &Value, is_over: bool, link: &Link) {
    let thread = text(&session["runtimeSessionId"]);
    let mark = if is_over { client.call("mark_thread", json!({"thread": thread})).await.ok() } else { None };
    link.report(Update::Position(Position { thread, mark: mark.map(|mark| mark.to_string()) }));
}

pub async fn inquire(client: &Client, purpose: &Purpose, link: &Link) -> Result<()> {
    if let Purpose::List(directory) = purpose {
        for listed in items(&client.call("list_threads", json!({"directory": directory})).await?) {
            link.report(Update::Listed(NativeThread {
                thread_id: text(&listed["thread"]),
                title: text(&listed["title"]),
                updated_at: text(&listed["updatedAt"]).parse().ok(),
                conversation_id: None,
            }));
        }
        return Ok(());
    }
    let mut reader = EventReader::new(link);
    for event in items(&client.call("read_thread", json!({"thread": purpose.thread()})).await?) {
        if event["type"] == "prompt" {
            link.report(Update::Prompt(text(&event["text"])));
        } else {
            reader.read(event.clone());
        }
    }
    Ok(())
}
