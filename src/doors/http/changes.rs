//! Deciding on what a `write` task changed.

use std::path::PathBuf;

use axum::extract::State;
use axum::{Extension, Json};
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

use super::Shared;
use super::tasks::TaskDetails;
use super::wire::{Body, Path, Query};
use crate::task::{Applied, ApplyOptions, ApplyRecord, Caller, PathForm, Result};

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub struct ApplyQuery {
    /// Only find out whether it would apply.
    #[serde(default)]
    check: bool,
    /// How `paths` are read.
    #[serde(default)]
    #[param(inline)]
    path_form: PathForm,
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
    options.path_form = query.path_form;
    app.router.apply(&task, &caller, &options).await.map(Json)
}

#[derive(Serialize, ToSchema)]
pub struct PastApplies {
    /// Oldest first. `undo` takes the last one back.
    applies: Vec<PastApply>,
}

#[derive(Serialize, ToSchema)]
pub struct PastApply {
    #[schema(value_type = String)]
    directory: PathBuf,
    /// Without one, it changed the working files.
    branch: Option<String>,
}

impl PastApply {
    /// `None` for what errand 0.1.0 applied, which cannot be taken back.
    fn of(record: ApplyRecord) -> Option<Self> {
        match record {
            ApplyRecord::Files(apply) => {
                let undo = apply.undo?;
                Some(Self { directory: undo.directory, branch: None })
            }
            ApplyRecord::Branch(apply) => {
                let asked_for = apply.branches.into_iter().next();
                Some(Self { directory: apply.directory, branch: asked_for.map(|branch| branch.name) })
            }
        }
    }
}

/// List the applies of a task that can be taken back.
#[utoipa::path(get, path = "/api/agents/tasks/{id}/applies", params(("id" = String, Path)),
    responses((status = 200, description = "The applies", body = PastApplies)))]
pub async fn applies(State(app): Shared, Path(id): Path<String>) -> Result<Json<PastApplies>> {
    let records = app.router.records();
    let applies = records.undoable_applies(&records.find(&id)?)?;
    Ok(Json(PastApplies { applies: applies.into_iter().filter_map(PastApply::of).collect() }))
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
