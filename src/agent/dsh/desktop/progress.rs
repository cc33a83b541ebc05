//! Follows a submitted task until it has settled, also after a cancel.

use std::time::Duration;

use serde_json::{Value, json};

use super::adapter::Adapter;
use super::client::{Client, crashed};
use crate::agent::dsh::events::{EventReader, outcome, spend};
use crate::agent::{Link, Update, items, take_at, take_text};
use crate::task::{Code, Error, Result};

const EVENT_WAIT_MS: u32 = 25_000;
/// Protocol v1 has no call that waits.
const POLL_INTERVAL: Duration = Duration::from_millis(100);

pub async fn follow(client: &Client, adapter: &Adapter, link: &Link, id: &str) -> Result<()> {
    let mut progress = Progress { client, link, id, reader: EventReader::new(link), cursor: 0, has_gaps: false };
    let is_streamed = adapter.has("streaming");
    let mut is_cancelled = false;
    let task = loop {
        let task = tokio::select! {
            biased;
            () = link.stopping(), if !is_cancelled => {
                is_cancelled = true;
                progress.ask("cancel_task").await?;
                continue;
            }
            task = async { if is_streamed { progress.read_events().await } else { progress.poll().await } } => task?,
        };
        if !matches!(task["state"].as_str(), Some("running" | "cancelling")) {
            break task;
        }
    };
    if is_streamed && !progress.has_gaps {
        return outcome(&task);
    }
    let mut result = progress.ask("get_result").await?;
    link.report(Update::Answer(take_text(&mut result, "/output").unwrap_or_default()));
    outcome(&result)?;
    if result["truncated"] == true {
        return Err(Error::new(Code::OutputTooLarge, "the DSH bridge cut the answer; its start is kept")
            .hint("Ask for a shorter answer, or raise `maxOutputBytes` in the bridge's config.json and restart DSH."));
    }
    Ok(())
}

struct Progress<'a> {
    client: &'a Client,
    link: &'a Link,
    id: &'a str,
    reader: EventReader<'a>,
    cursor: u64,
    /// The plugin dropped events before they were read, so the streamed text is not the whole answer.
    has_gaps: bool,
}

/// Each step returns the task as it is now, and is safe to cancel.
impl Progress<'_> {
    async fn poll(&self) -> Result<Value> {
        tokio::time::sleep(POLL_INTERVAL).await;
        self.ask("get_task").await
    }

    async fn read_events(&mut self) -> Result<Value> {
        let params = json!({"taskId": self.id, "cursor": self.cursor, "waitMs": EVENT_WAIT_MS});
        let mut page = self.call("read_events", params).await?;
        self.cursor = page["cursor"].as_u64().unwrap_or(self.cursor);
        self.has_gaps |= page["dropped"] != 0;
        items(&page["events"]).iter().for_each(|event| self.reader.read(event.clone()));
        if self.has_gaps {
            self.link.report(Update::SpentInAll { model: None, total: spend(&page["task"]["usage"]) });
        }
        Ok(take_at(&mut page, "/task"))
    }

    async fn ask(&self, operation: &str) -> Result<Value> {
        self.call(operation, json!({"taskId": self.id})).await
    }

    async fn call(&self, operation: &str, params: Value) -> Result<Value> {
        self.client.call(operation, params).await.map_err(|fault| match Error::from(fault) {
            // The task has begun, so a route must not take this for a DSH that never had it.
            error if matches!(error.code, Code::NotRunning | Code::NotFound | Code::NotLoggedIn) => {
                crashed(format!("DSH was closed or restarted during the task ({error})"))
            }
            error => error,
        })
    }
}
