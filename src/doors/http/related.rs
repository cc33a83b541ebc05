//! The other turns and tries of a task.

use axum::Json;
use axum::extract::State;
use serde::Serialize;
use utoipa::ToSchema;

use super::Shared;
use super::wire::Path;
use crate::task::{Result, Task};

#[derive(Serialize, ToSchema)]
pub struct RelatedTasks {
    /// Oldest first, with the task itself.
    tasks: Vec<Task>,
}

/// List the tasks that `follows` and `retry_of` connect with this one, up to 1,000.
#[utoipa::path(get, path = "/api/agents/tasks/{id}/related", params(("id" = String, Path)),
    responses((status = 200, description = "The turns, forks and retries", body = RelatedTasks)))]
pub async fn related(State(app): Shared, Path(id): Path<String>) -> Result<Json<RelatedTasks>> {
    let records = app.router.records();
    Ok(Json(RelatedTasks { tasks: records.related(&records.find(&id)?)? }))
}
