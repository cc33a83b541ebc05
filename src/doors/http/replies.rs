//! Replying to a task's requests, which its result lists under `pending`, and sending it messages.

use axum::extract::State;
use axum::{Extension, Json};

use super::Shared;
use super::tasks::TaskDetails;
use super::wire::{Body, Path};
use crate::task::{Caller, Reply, Result, SteerMessage};

/// Grant one pending request. Only the signed-in dashboard can; the token cannot.
#[utoipa::path(post, path = "/api/agents/tasks/{id}/requests/{request}/approve",
    params(("id" = String, Path), ("request" = String, Path)),
    responses((status = 200, description = "The task", body = TaskDetails)))]
pub async fn approve(
    State(app): Shared,
    Extension(caller): Extension<Caller>,
    Path((id, request)): Path<(String, String)>,
) -> Result<Json<TaskDetails>> {
    app.details(app.router.reply(&app.router.records().find(&id)?, &request, &Reply::Approve, &caller)?).await.map(Json)
}

/// Reject one pending request, or leave a question unanswered.
#[utoipa::path(post, path = "/api/agents/tasks/{id}/requests/{request}/deny",
    params(("id" = String, Path), ("request" = String, Path)),
    responses((status = 200, description = "The task", body = TaskDetails)))]
pub async fn deny(
    State(app): Shared,
    Extension(caller): Extension<Caller>,
    Path((id, request)): Path<(String, String)>,
) -> Result<Json<TaskDetails>> {
    app.details(app.router.reply(&app.router.records().find(&id)?, &request, &Reply::Deny, &caller)?).await.map(Json)
}

/// Steer or interrupt a running task, or answer its question.
#[utoipa::path(post, path = "/api/agents/tasks/{id}/send", params(("id" = String, Path)), request_body = SteerMessage,
    responses((status = 200, description = "The task", body = TaskDetails)))]
pub async fn send(
    State(app): Shared,
    Extension(caller): Extension<Caller>,
    Path(id): Path<String>,
    Body(steer): Body<SteerMessage>,
) -> Result<Json<TaskDetails>> {
    app.details(app.router.send(&app.router.records().find(&id)?, steer, &caller)?).await.map(Json)
}
