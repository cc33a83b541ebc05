//! Deciding on what a `write` task changed.

use axum::extract::State;
use axum::{Extension, Json};
use serde::Deserialize;
use utoipa::IntoParams;

use super::Shared;
use super::tasks::TaskDetails;
use super::wire::{Body, Path, Query};
use crate::task::{Applied, ApplyOptions, Caller, Result};

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub struct ApplyQuery {
    /// Only find out whether it would apply.
    #[serde(default)]
    check: bool,
}

/// Bring a task's changes into its directory or onto a branch, or take them back.
#[utoipa::path(post, path = "/api/agents/tasks/{id}/apply", params(("id" = String, Path), ApplyQuery),
    request_body = Option<ApplyOptions>,
    responses((status = 200, description = "What was applied", body = Applied)))]
pub async fn apply(
    State(app): Shared,
    Extension(caller): Extension<Caller>,
    Path(id): Path<String>,
    Query(query): Query<ApplyQuery>,
    Body(options): Body<Option<ApplyOptions>>,
) -> Result<Json<Applied>> {
    let task = app.router.records().find(&id)?;
    let mut options = options.unwrap_or_default();
    options.check |= query.check;
    app.router.apply(&task, &caller, &options).await.map(Json)
}

/// Remove a task's workspace. Its result and diff stay.
#[utoipa::path(post, path = "/api/agents/tasks/{id}/discard", params(("id" = String, Path)),
    responses((status = 200, description = "The task", body = TaskDetails)))]
pub async fn discard(
    State(app): Shared,
    Extension(caller): Extension<Caller>,
    Path(id): Path<String>,
) -> Result<Json<TaskDetails>> {
    let records = app.router.records();
    app.router.discard(&[records.find(&id)?], &caller).await?;
    app.details(records.find(&id)?).await.map(Json)
}
