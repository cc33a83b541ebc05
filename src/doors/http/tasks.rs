//! Starting, finding and stopping tasks.

use axum::extract::State;
use axum::http::StatusCode;
use axum::{Extension, Json};
use serde::Serialize;
use utoipa::ToSchema;

use super::wire::{Body, Path, Query};
use super::{App, Shared};
use crate::policy::DryRun;
use crate::router::Filter;
use crate::task::limits::HTTP_PAGE_BYTES;
use crate::task::{Attempt, Caller, Request, Result, ReviewRequest, Task, TaskResult};

const MOST_LISTED: u32 = 500;

#[derive(Serialize, ToSchema)]
pub struct TaskList {
    tasks: Vec<Task>,
}

/// The common result, with what else is known of the task.
#[derive(Serialize, ToSchema)]
pub struct TaskDetails {
    #[serde(flatten)]
    result: TaskResult,
    task: Task,
}

#[derive(Serialize, ToSchema)]
pub struct Plans {
    plans: Vec<DryRun>,
    passed_over: Vec<Attempt>,
}

#[derive(Serialize, ToSchema)]
pub struct Group {
    tasks: Vec<TaskDetails>,
}

/// A group if the request named `providers`.
#[derive(Serialize, ToSchema)]
#[serde(untagged)]
pub enum Started {
    Task(Box<TaskDetails>),
    Group(Group),
}

impl App {
    pub(super) async fn details(&self, task: Task) -> Result<TaskDetails> {
        Ok(TaskDetails { result: self.router.records().result(task.clone(), HTTP_PAGE_BYTES).await?, task })
    }

    async fn plans(&self, request: Request, caller: &Caller) -> Result<Plans> {
        let (plans, passed_over): (Vec<_>, Vec<_>) =
            self.router.dry_run_all(request, caller).await?.into_iter().unzip();
        Ok(Plans { plans: plans.into_iter().flatten().collect(), passed_over: passed_over.concat() })
    }

    async fn group(&self, tasks: Vec<Task>) -> Result<Group> {
        Ok(Group { tasks: futures::future::try_join_all(tasks.into_iter().map(|task| self.details(task))).await? })
    }
}

/// List the tasks of every errand process, newest first, up to 500 at a time.
#[utoipa::path(get, path = "/api/agents/tasks", params(Filter),
    responses((status = 200, description = "A page of tasks", body = TaskList)))]
pub async fn list(State(app): Shared, Query(filter): Query<Filter>) -> Result<Json<TaskList>> {
    let filter = Filter { limit: filter.limit.map(|limit| limit.min(MOST_LISTED)), ..filter };
    Ok(Json(TaskList { tasks: app.scan(move |router| router.records().list(&filter)).await? }))
}

/// Start a task, or one for each of `providers`, and return at once.
#[utoipa::path(post, path = "/api/agents/tasks", request_body = Request,
    responses((status = 201, description = "The task, accepted or joined", body = Started)))]
pub async fn start(
    State(app): Shared,
    Extension(caller): Extension<Caller>,
    Body(request): Body<Request>,
) -> Result<(StatusCode, Json<Started>)> {
    let started = if request.head.providers.is_empty() {
        Started::Task(app.details(app.router.start(request, &caller).await?).await?.into())
    } else {
        Started::Group(app.group(app.router.start_all(request, &caller).await?).await?)
    };
    Ok((StatusCode::CREATED, Json(started)))
}

/// Show what starting a task would run, and start nothing.
#[utoipa::path(post, path = "/api/agents/dry-run", request_body = Request,
    responses((status = 200, description = "A plan for each provider", body = Plans)))]
pub async fn dry_run(
    State(app): Shared,
    Extension(caller): Extension<Caller>,
    Body(request): Body<Request>,
) -> Result<Json<Plans>> {
    app.plans(request, &caller).await.map(Json)
}

/// Show what starting a review would run, and start nothing.
#[utoipa::path(post, path = "/api/agents/dry-run/review", request_body = ReviewRequest,
    responses((status = 200, description = "A plan for each reviewer", body = Plans)))]
pub async fn dry_run_review(
    State(app): Shared,
    Extension(caller): Extension<Caller>,
    Body(review): Body<ReviewRequest>,
) -> Result<Json<Plans>> {
    let request = app.router.review_request(review, &caller).await?;
    app.plans(request, &caller).await.map(Json)
}

/// Show a task and its result, with the first 64 KiB of its answer.
#[utoipa::path(get, path = "/api/agents/tasks/{id}", params(("id" = String, Path)),
    responses((status = 200, description = "The task", body = TaskDetails)))]
pub async fn show(State(app): Shared, Path(id): Path<String>) -> Result<Json<TaskDetails>> {
    app.details(app.router.records().find(&id)?).await.map(Json)
}

/// Show the tasks that were started together, to compare them.
#[utoipa::path(get, path = "/api/agents/groups/{id}", params(("id" = String, Path)),
    responses((status = 200, description = "The group's tasks", body = Group)))]
pub async fn group(State(app): Shared, Path(id): Path<String>) -> Result<Json<Group>> {
    app.group(app.router.records().find_all(&[id])?).await.map(Json)
}

/// Stop a task, and return once its processes are gone.
#[utoipa::path(post, path = "/api/agents/tasks/{id}/cancel", params(("id" = String, Path)),
    responses((status = 200, description = "The task", body = TaskDetails)))]
pub async fn cancel(State(app): Shared, Path(id): Path<String>) -> Result<Json<TaskDetails>> {
    let task = app.router.records().find(&id)?;
    let task = app.router.cancel(task).await?;
    app.details(task).await.map(Json)
}

/// Run a finished task again, as a new task.
#[utoipa::path(post, path = "/api/agents/tasks/{id}/retry", params(("id" = String, Path)),
    responses((status = 201, description = "The new task", body = TaskDetails)))]
pub async fn retry(
    State(app): Shared,
    Extension(caller): Extension<Caller>,
    Path(id): Path<String>,
) -> Result<(StatusCode, Json<TaskDetails>)> {
    Ok((StatusCode::CREATED, Json(app.details(app.router.retry(&id, &caller).await?).await?)))
}
