//! A task's large texts, whole. They come from the store, so a name never reaches the file system.

use axum::Extension;
use axum::body::Body;
use axum::extract::State;
use axum::http::header;
use axum::response::{IntoResponse, Response};
use futures::StreamExt;
use serde::Deserialize;
use utoipa::ToSchema;

use super::Shared;
use super::wire::{Path, Query};
use crate::doors::log::LogPrinter;
use crate::router::{DiffQuery, Part, Span};
use crate::task::{Caller, Result};

const CHUNK_BYTES: usize = 256 * 1024;

#[derive(Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum FileName {
    Prompt,
    Answer,
    Diff,
    /// The exact bytes, for `git apply`.
    Patch,
    Log,
}

/// Download one of a task's texts. The answer is empty until the task has ended.
#[utoipa::path(get, path = "/api/agents/tasks/{id}/files/{name}",
    params(("id" = String, Path), ("name" = inline(FileName), Path),
        ("path" = Option<Vec<String>>, Query, description = "Narrows `diff` or `patch` to a file or folder; repeatable")),
    responses((status = 200, description = "Untrusted text", body = String, content_type = "text/plain")))]
pub async fn file(
    State(app): Shared,
    Extension(caller): Extension<Caller>,
    Path((id, name)): Path<(String, FileName)>,
    Query(parameters): Query<Vec<(String, String)>>,
) -> Result<Response> {
    let paths = parameters.into_iter().filter(|(name, _)| name == "path").map(|(_, path)| path.into());
    let query = DiffQuery::new(paths.collect(), &caller);
    let task = app.router.records().find(&id)?;
    let router = app.router.clone();
    let part = match name {
        FileName::Answer => Part::Answer,
        // This takes the diff if the supervisor could not, or says why there is none.
        FileName::Diff if query.is_plain() => router.records().changes(&task).await.map(|_| Part::Diff)?,
        FileName::Diff => return Ok(plain(router.records().narrowed(&task, &query).await?.diff.into())),
        FileName::Patch => return Ok(plain(router.records().patch(&task, &query, &caller).await?.into())),
        FileName::Prompt => return Ok(plain(router.records().request(&task)?.head.prompt.into())),
        FileName::Log => {
            let mut printer = LogPrinter::default();
            return Ok(chunked(0, move |cursor| {
                let events = router.records().events_in(Some(&task), Span::After(cursor), CHUNK_BYTES)?;
                Ok((events.iter().map(|event| printer.render(event)).collect(), events.last().map(|last| last.cursor)))
            }));
        }
    };
    Ok(chunked(0, move |offset| {
        router.records().read(&task, part, offset, CHUNK_BYTES).map(|page| (page.output, page.next_offset))
    }))
}

/// `read` gives the chunk at a place, and the next place. Other connections get their turn in between.
fn chunked<P: Send + 'static>(
    start: P,
    mut read: impl FnMut(P) -> Result<(String, Option<P>)> + Send + 'static,
) -> Response {
    let mut next = Some(start);
    let chunks = std::iter::from_fn(move || {
        Some(read(next.take()?).map(|(chunk, rest)| {
            next = rest;
            chunk
        }))
    });
    plain(Body::from_stream(futures::stream::iter(chunks).then(async |chunk| {
        tokio::task::yield_now().await;
        chunk
    })))
}

fn plain(body: Body) -> Response {
    ([(header::CONTENT_TYPE, "text/plain; charset=utf-8")], body).into_response()
}
