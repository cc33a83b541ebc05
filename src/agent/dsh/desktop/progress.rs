//! Follows a submitted task until it has settled, also after a cancel.

use std::time::Duration;

use serde::de::{DeserializeOwned, IgnoredAny};
use serde_json::{Value, json};

use super::adapter::DshAdapter;
use super::client::{DshClient, crashed};
use super::messages::{DshEventPage, DshExtra, DshTaskResult};
use crate::agent::dsh::events::{DshEventReader, decode_event, outcome, spend};
use crate::agent::dsh::messages::{DshTaskState, DshTaskStatus};
use crate::agent::{Link, Update};
use crate::task::{Code, Error, Result};

const EVENT_WAIT_MS: u32 = 25_000;
/// Protocol v1 has no call that waits.
const POLL_INTERVAL: Duration = Duration::from_millis(100);

pub async fn follow(client: &DshClient, adapter: &DshAdapter, link: &Link, id: &str) -> Result<()> {
    let mut follower =
        DshTaskFollower { client, link, id, reader: DshEventReader::new(link), cursor: 0, has_gaps: false };
    let is_streamed = adapter.has(DshExtra::Streaming);
    let mut is_cancelled = false;
    let task = loop {
        let task = tokio::select! {
            biased;
            () = link.stopping(), if !is_cancelled => {
                is_cancelled = true;
                follower.ask::<IgnoredAny>("cancel_task").await?;
                continue;
            }
            task = async { if is_streamed { follower.read_events().await } else { follower.poll().await } } => task?,
        };
        if !matches!(task.state, DshTaskState::Running | DshTaskState::Cancelling) {
            break task;
        }
    };
    if is_streamed && !follower.has_gaps {
        return outcome(&task);
    }
    let result: DshTaskResult = follower.ask("get_result").await?;
    link.report(Update::Answer(result.output));
    outcome(&result.task)?;
    if result.truncated {
        return Err(Error::new(Code::OutputTooLarge, "the DSH bridge cut the answer; its start is kept")
            .hint("Ask for a shorter answer, or raise `maxOutputBytes` in the bridge's config.json and restart DSH."));
    }
    Ok(())
}

struct DshTaskFollower<'a> {
    client: &'a DshClient,
    link: &'a Link,
    id: &'a str,
    reader: DshEventReader<'a>,
    cursor: u64,
    /// The plugin dropped events before they were read, so the streamed text is not the whole answer.
    has_gaps: bool,
}

/// Each step returns the task as it is now, and is safe to cancel.
impl DshTaskFollower<'_> {
    async fn poll(&self) -> Result<DshTaskStatus> {
        tokio::time::sleep(POLL_INTERVAL).await;
        self.ask("get_task").await
    }

    async fn read_events(&mut self) -> Result<DshTaskStatus> {
        let params = json!({"taskId": self.id, "cursor": self.cursor, "waitMs": EVENT_WAIT_MS});
        let page: DshEventPage = self.call("read_events", params).await?;
        self.cursor = page.cursor;
        self.has_gaps |= page.dropped != 0;
        for event in page.events {
            self.reader.read(decode_event(event, self.link)?);
        }
        if self.has_gaps {
            let total = page.task.usage.as_ref().map(spend).unwrap_or_default();
            self.link.report(Update::SpentInAll { model: None, total });
        }
        Ok(page.task)
    }

    async fn ask<T: DeserializeOwned>(&self, operation: &str) -> Result<T> {
        self.call(operation, json!({"taskId": self.id})).await
    }

    async fn call<T: DeserializeOwned>(&self, operation: &str, params: Value) -> Result<T> {
        self.client.call(operation, params).await.map_err(|fault| match Error::from(fault) {
            // The task has begun, so a route must not take this for a DSH that never had it.
            error if matches!(error.code, Code::NotRunning | Code::NotFound | Code::NotLoggedIn) => {
                crashed(format!("DSH was closed or restarted during the task ({error})"))
            }
            error => error,
        })
    }
}
