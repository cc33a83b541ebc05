//! Events, by the page and as they happen.
//!
//! Each stream reads the store from a cursor of its own whenever its client is ready for more. So
//! nothing is queued for a slow reader, and resuming is the same as starting.

use std::convert::Infallible;
use std::sync::Arc;

use axum::Json;
use axum::extract::State;
use axum::http::HeaderMap;
use axum::response::sse::{self, KeepAlive, Sse};
use futures::{Stream, StreamExt, stream};
use serde::{Deserialize, Serialize};
use tokio::sync::{OwnedSemaphorePermit, watch};
use utoipa::{IntoParams, ToSchema};

use super::wire::{Path, Query};
use super::{App, Shared, guard};
use crate::router::Span;
use crate::task::limits::{HTTP_PAGE_BYTES, HTTP_STREAMS};
use crate::task::{Code, Error, Event, Result, Task};

/// What a page needs besides its events.
const PAGE_ENVELOPE_BYTES: usize = 100;

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub struct PageQuery {
    /// Events after this one. The default is the start.
    cursor: Option<i64>,
    /// Instead, the last events before this one.
    before: Option<i64>,
    /// Instead, the events from the start of the agent's last text.
    #[serde(default)]
    from_answer: bool,
}

#[derive(Serialize, ToSchema)]
pub struct EventPage {
    /// Oldest first.
    events: Vec<Event>,
    /// Where to go on from, in the same direction.
    cursor: i64,
    /// More events in that direction are stored already.
    has_more: bool,
}

/// Read a task's transcript, at most 64 KiB at a time.
#[utoipa::path(get, path = "/api/agents/tasks/{id}/events", params(("id" = String, Path), PageQuery),
    responses((status = 200, description = "A page of events", body = EventPage)))]
pub async fn events(
    State(app): Shared,
    Path(id): Path<String>,
    Query(query): Query<PageQuery>,
) -> Result<Json<EventPage>> {
    let records = app.router.records();
    let task = records.find(&id)?;
    let (span, from): (fn(i64) -> Span, _) = match (query.cursor, query.before, query.from_answer) {
        (cursor, None, false) => (Span::After, cursor.unwrap_or(0)),
        (None, Some(before), false) => (Span::Before, before),
        (None, None, true) => (Span::After, records.cursor_before_answer(&task)?),
        _ => {
            return Err(Error::invalid("`cursor`, `before` and `from_answer` exclude each other", "Give one of them."));
        }
    };
    let mut events = records.events_in(Some(&task), span(from), HTTP_PAGE_BYTES)?;
    // The store counts plain text, and escaping makes that longer.
    let mut bytes = PAGE_ENVELOPE_BYTES;
    events.retain(|event| {
        bytes += to_json(event).len() + 1;
        bytes <= HTTP_PAGE_BYTES
    });
    let cursor = events.last().map_or(from, |event| event.cursor);
    let has_more = !records.events_in(Some(&task), span(cursor), 0)?.is_empty();
    events.sort_by_key(|event| event.cursor);
    Ok(Json(EventPage { events, cursor, has_more }))
}

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub struct StreamQuery {
    /// Events after this one. The default is now, and `Last-Event-ID` takes precedence.
    cursor: Option<i64>,
    /// Only this task's events.
    task_id: Option<String>,
}

/// Follow the events of all tasks, or of one.
///
/// `ready` comes first. Each `event` holds an Event, with its cursor as the id. Without `task_id`,
/// `changed` tells of a change that has no event, such as new spend or a removed task.
#[utoipa::path(get, path = "/api/agents/stream",
    params(StreamQuery, ("Last-Event-ID" = Option<i64>, Header, nullable = false)),
    responses((status = 200, description = "Server-sent events", body = String, content_type = "text/event-stream")))]
pub async fn stream(
    State(app): Shared,
    Query(query): Query<StreamQuery>,
    headers: HeaderMap,
) -> Result<Sse<impl Stream<Item = Result<sse::Event, Infallible>>>> {
    let cursor = match last_event_id(&headers)?.or(query.cursor) {
        Some(cursor) => cursor,
        None => app.router.records().latest_cursor()?,
    };
    let reader = Reader {
        cursor,
        task: query.task_id.map(|id| app.router.records().find(&id)).transpose()?,
        secret: guard::bearer(&headers).into(),
        changes: app.changes.clone(),
        is_behind: true,
        _place: app.streams.clone().try_acquire_owned().map_err(|_| {
            Error::new(Code::RateLimited, format!("{HTTP_STREAMS} streams are open"))
                .hint("Close some. One stream without `task_id` follows every task.")
        })?,
        app,
    };
    // Its id lets a client resume even if it loses the connection before any event.
    let ready = frame("ready", "{}").id(reader.cursor.to_string());
    let batches = stream::unfold(reader, async |mut reader| Some((stream::iter(reader.next().await?), reader)));
    Ok(Sse::new(stream::iter([ready]).chain(batches.flatten()).map(Ok)).keep_alive(KeepAlive::default()))
}

fn last_event_id(headers: &HeaderMap) -> Result<Option<i64>> {
    let Some(id) = headers.get("last-event-id") else { return Ok(None) };
    let cursor = id.to_str().ok().and_then(|id| id.parse().ok());
    cursor.map(Some).ok_or_else(|| Error::invalid("Last-Event-ID is not a cursor", "Send the id of the last event."))
}

struct Reader {
    app: Arc<App>,
    task: Option<Task>,
    cursor: i64,
    secret: String,
    changes: watch::Receiver<()>,
    /// The store may hold more than was read last.
    is_behind: bool,
    _place: OwnedSemaphorePermit,
}

impl Reader {
    /// `None` ends the stream. A client that comes back is then told why.
    async fn next(&mut self) -> Option<Vec<sse::Event>> {
        let was_behind = self.is_behind;
        if was_behind {
            // A long backlog takes turns with the other connections.
            tokio::task::yield_now().await;
        } else {
            self.changes.changed().await.ok()?;
        }
        let events =
            self.app.router.records().events_in(self.task.as_ref(), Span::After(self.cursor), HTTP_PAGE_BYTES).ok()?;
        self.is_behind = !events.is_empty();
        let Some(last) = events.last() else {
            let is_other_change = !was_behind && self.task.is_none();
            return Some(if is_other_change { vec![frame("changed", "{}")] } else { Vec::new() });
        };
        self.cursor = last.cursor;
        // A token that was rotated away reads no further.
        self.app.credentials.identify(&self.secret)?;
        Some(events.iter().map(|event| frame("event", &to_json(event)).id(event.cursor.to_string())).collect())
    }
}

fn frame(name: &str, json: &str) -> sse::Event {
    sse::Event::default().event(name).data(json)
}

fn to_json(event: &Event) -> String {
    serde_json::to_string(event).expect("plain data")
}
