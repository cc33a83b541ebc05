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
    let task = app.router.records().find(&id)?;
    let task = app.router.reply(&task, &request, &Reply::Approve, &caller)?;
    app.details(task).await.map(Json)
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
    let task = app.router.records().find(&id)?;
    let task = app.router.reply(&task, &request, &Reply::Deny, &caller)?;
    app.details(task).await.map(Json)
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
    let task = app.router.records().find(&id)?;
    let task = app.router.send(&task, steer, &caller)?;
    app.details(task).await.map(Json)
}
