//! The projects that tasks have run in, for a client to offer.

use std::path::PathBuf;

use axum::Json;
use axum::extract::State;
use serde::Serialize;
use utoipa::ToSchema;

use super::Shared;
use crate::router::Router;
use crate::task::Result;

#[derive(Serialize, ToSchema)]
pub struct Projects {
    projects: Vec<ListedProject>,
}

#[derive(Serialize, ToSchema)]
pub struct ListedProject {
    /// The git work tree that a task ran in, or else its directory.
    #[schema(value_type = String)]
    path: PathBuf,
    exists: bool,
}

/// List the projects that have tasks, the most recently used first.
#[utoipa::path(get, path = "/api/agents/projects",
    responses((status = 200, description = "The projects", body = Projects)))]
pub async fn projects(State(app): Shared) -> Result<Json<Projects>> {
    app.scan(find_projects).await.map(Json)
}

fn find_projects(router: &Router) -> Result<Projects> {
    let paths = router.records().projects()?;
    let projects = paths.into_iter().map(|path| ListedProject { exists: path.is_dir(), path }).collect();
    Ok(Projects { projects })
}
