//! The options that a task was started with.

use axum::Json;
use axum::extract::State;

use super::Shared;
use super::wire::Path;
use crate::task::{Result, TaskOptions};

/// Show a task's options, with those that it inherited and without its images.
#[utoipa::path(get, path = "/api/agents/tasks/{id}/options", params(("id" = String, Path)),
    responses((status = 200, description = "The options", body = TaskOptions)))]
pub async fn options(State(app): Shared, Path(id): Path<String>) -> Result<Json<TaskOptions>> {
    let records = app.router.records();
    let options = records.request(&records.find(&id)?)?.options;
    Ok(Json(TaskOptions { images: Vec::new(), ..options }))
}
