//! Starting a review, and reading its findings.

use axum::extract::State;
use axum::http::StatusCode;
use axum::{Extension, Json};

use super::wire::{Body, Path};
use super::{App, Shared};
use crate::task::limits::HTTP_PAGE_BYTES;
use crate::task::{Caller, Error, Result, ReviewRequest, ReviewResult, Task};

impl App {
    async fn review(&self, tasks: &[Task], caller: &Caller) -> Result<Json<ReviewResult>> {
        let review = self.router.review_of(tasks, HTTP_PAGE_BYTES, caller).await?;
        review.map(Json).ok_or_else(|| Error::invalid("that is no review", "Read it as a task or a group."))
    }
}

/// Start a review by each of `providers`, and return at once.
#[utoipa::path(post, path = "/api/agents/reviews", request_body = ReviewRequest,
    responses((status = 201, description = "The review, accepted or joined", body = ReviewResult)))]
pub async fn start_review(
    State(app): Shared,
    Extension(caller): Extension<Caller>,
    Body(review): Body<ReviewRequest>,
) -> Result<(StatusCode, Json<ReviewResult>)> {
    let tasks = app.router.start_all(app.router.review_request(review, &caller).await?, &caller).await?;
    Ok((StatusCode::CREATED, app.review(&tasks, &caller).await?))
}

/// Show the merged findings of the reviewers that have ended. A task's id gives that reviewer's alone.
#[utoipa::path(get, path = "/api/agents/reviews/{id}", params(("id" = String, Path)),
    responses((status = 200, description = "The review", body = ReviewResult)))]
pub async fn show_review(
    State(app): Shared,
    Extension(caller): Extension<Caller>,
    Path(id): Path<String>,
) -> Result<Json<ReviewResult>> {
    let records = app.router.records();
    app.review(&records.follow(&records.find_all(&[id])?)?.tasks, &caller).await
}
