//! What each tool does: read its arguments, ask the router, render the reply.

use std::path::PathBuf;
use std::time::Duration;

use rmcp::RoleServer;
use rmcp::model::{CallToolResponse, CallToolResult, JsonObject};
use rmcp::service::RequestContext;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;

use super::elicitation::{Forms, Returned};
use super::render;
use super::tools::SUBAGENT_PREFIX;
use crate::router::{Filter, Following, Grouping, Part, Router, UsageQuery};
use crate::task::limits::PAGE_BYTES;
use crate::task::{Caller, Error, Interval, Letter, Request, RequestHead, Result, Task, TaskOptions, TaskResult};

/// What all the answers of one `task_wait` may take together. Parents cut or spill results not far above.
const WAIT_BYTES: usize = 2 * PAGE_BYTES;
pub(super) const MOST_LISTED: u32 = 100;

pub struct Call<'a> {
    pub router: &'a Router,
    pub caller: Caller,
    pub context: &'a RequestContext<RoleServer>,
    pub wait: Duration,
    /// Fires when the client cancels this very call.
    pub cancelled: CancellationToken,
    /// Set if the client can put a form to its user.
    pub forms: Option<&'a Forms>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct SubagentParams {
    prompt: String,
    description: Option<String>,
    cwd: Option<PathBuf>,
    model: Option<String>,
    diff: Option<String>,
    #[serde(default)]
    run_in_background: bool,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct WaitParams {
    task_ids: Vec<String>,
    #[serde(default)]
    any: bool,
    timeout: Option<Interval>,
    cursor: Option<i64>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct ReadParams {
    task_id: String,
    #[serde(default)]
    part: Readable,
    #[serde(default)]
    offset: usize,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Readable {
    #[default]
    Answer,
    Diff,
    Events,
    History,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct TaskParams {
    task_id: String,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct ApplyParams {
    task_id: String,
    #[serde(default)]
    check: bool,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct StatusParams {
    provider: Option<String>,
    cwd: Option<PathBuf>,
    since: Option<String>,
    until: Option<String>,
    by: Grouping,
}

impl Call<'_> {
    /// `None` for an unknown tool.
    pub async fn dispatch(
        &self,
        tool: &str,
        mut arguments: JsonObject,
        returned: Option<Returned>,
    ) -> Result<Option<CallToolResponse>> {
        let reply = match tool {
            "task_start" => self.task_start(self.start_request(arguments).await?).await?,
            "task_wait" => return self.task_wait(parse(arguments)?, returned).await.map(Some),
            "task_send" => {
                let TaskParams { task_id } = parse(arguments.remove_entry("task_id").into_iter().collect())?;
                let letter: Letter = parse(arguments)?;
                self.show(self.router.send(&self.router.records().find(&task_id)?, letter, &self.caller)?).await?
            }
            "task_read" => self.task_read(parse(arguments)?).await?,
            "task_apply" => {
                let ApplyParams { task_id, check } = parse(arguments)?;
                render::applied(&self.router.apply(&self.router.records().find(&task_id)?, &self.caller, check).await?)
            }
            "task_cancel" => {
                let tasks = self.router.records().find_all(&[parse::<TaskParams>(arguments)?.task_id])?;
                let mut reply = self.show_all(self.router.cancel_all(tasks).await?).await?;
                // The call did what was asked, whatever state the tasks are in.
                reply.is_error = Some(false);
                reply
            }
            "task_list" if arguments.get("threads_in").is_some_and(|path| !path.is_null() && path != "") => {
                self.list_threads(parse(arguments)?).await?
            }
            "task_list" => {
                let filter: Filter = parse(arguments)?;
                let filter = Filter { limit: filter.limit.map(|limit| limit.min(MOST_LISTED)), ..filter };
                CallToolResult::structured(json!({"tasks": self.router.records().list(&filter)?}))
            }
            "router_status" => self.router_status(parse(arguments)?).await?,
            _ => match tool.strip_prefix(SUBAGENT_PREFIX) {
                Some(provider) => return self.subagent(provider, parse(arguments)?, returned).await.map(Some),
                None => return Ok(None),
            },
        };
        Ok(Some(reply.into()))
    }

    async fn subagent(
        &self,
        provider: &str,
        params: SubagentParams,
        returned: Option<Returned>,
    ) -> Result<CallToolResponse> {
        let deadline = Instant::now() + self.wait;
        let SubagentParams { prompt, description, cwd, model, diff, run_in_background } = params;
        let request = Request {
            head: RequestHead { provider: Some(provider.into()), prompt, description, ..RequestHead::default() },
            options: TaskOptions { cwd, model, diff, ..TaskOptions::default() },
        };
        // With a form, the client repeats the call that has started the task.
        let task = match &returned {
            Some(returned) => returned.task.clone(),
            None => self.router.start(request, &self.caller).await?,
        };
        if run_in_background {
            return self.show(task).await.map(Into::into);
        }
        let mut following = self.router.records().follow(&[task])?;
        if let Some(form) =
            self.attend(&mut following, deadline, returned, |following| Ok(following.all_ended())).await?
        {
            return Ok(form.into());
        }
        let task = following.tasks.remove(0);
        self.show(if self.cancelled.is_cancelled() { self.router.cancel(task).await? } else { task })
            .await
            .map(Into::into)
    }

    async fn task_start(&self, request: Request) -> Result<CallToolResult> {
        self.show_all(self.router.start_all(request, &self.caller).await?).await
    }

    async fn task_wait(&self, params: WaitParams, returned: Option<Returned>) -> Result<CallToolResponse> {
        let deadline = Instant::now() + params.timeout.map_or(self.wait, |timeout| timeout.0.min(self.wait));
        let mut following = self.router.records().follow(&self.router.records().find_all(&params.task_ids)?)?;
        let events = |tasks: &[Task], bytes| {
            params.cursor.map(|cursor| self.router.records().events(tasks, cursor, bytes)).transpose()
        };
        let is_enough = |following: &Following| {
            let has_one_ended = params.any && following.tasks.iter().any(|task| task.state.is_final());
            Ok(following.all_ended()
                || has_one_ended
                || events(&following.tasks, 0)?.is_some_and(|events| !events.is_empty()))
        };
        if let Some(form) = self.attend(&mut following, deadline, returned, is_enough).await? {
            return Ok(form.into());
        }
        let events = events(&following.tasks, PAGE_BYTES / 2)?;
        Ok(render::several(&self.results(following.tasks).await?, events.as_deref().zip(params.cursor)).into())
    }

    async fn task_read(&self, params: ReadParams) -> Result<CallToolResult> {
        let find = || self.router.records().find(&params.task_id);
        Ok(match params.part {
            Readable::History => render::history(
                &self
                    .router
                    .conversations()
                    .read_history(&params.task_id, params.offset, PAGE_BYTES, &self.caller)
                    .await?,
            ),
            Readable::Answer => {
                let task = find()?;
                render::page(
                    &task,
                    Part::Answer,
                    &self.router.records().read(&task, Part::Answer, params.offset, PAGE_BYTES)?,
                )
            }
            Readable::Diff => {
                let task = find()?;
                render::page(&task, Part::Diff, &self.router.records().diff(&task, params.offset, PAGE_BYTES).await?)
            }
            Readable::Events => {
                let task = find()?;
                let (tasks, after) = (std::slice::from_ref(&task), i64::try_from(params.offset).unwrap_or(i64::MAX));
                let events = self.router.records().events(tasks, after, PAGE_BYTES)?;
                let last = events.last().map_or(after, |event| event.cursor);
                let has_more = !task.state.is_final() || !self.router.records().events(tasks, last, 0)?.is_empty();
                render::event_page(&task, &events, has_more.then_some(last))
            }
        })
    }

    async fn router_status(&self, params: StatusParams) -> Result<CallToolResult> {
        let StatusParams { provider, cwd, since, until, by } = params;
        let mut status = json!({
            "providers": self.router.providers()?,
            "routes": self.router.config()?.general.routes,
            "usage": self.router.usage(&UsageQuery { since, until, by })?,
        });
        if let Some(provider) = provider {
            status["checks"] = json!(self.router.check_up(std::slice::from_ref(&provider)).await?);
            let options = TaskOptions { cwd, ..TaskOptions::default() };
            status["dry_run"] = match self.router.dry_run_without_task(&provider, options, &self.caller).await {
                Ok(plan) => json!(plan),
                Err(error) => json!({"error": error}),
            };
        }
        Ok(CallToolResult::structured(status))
    }

    async fn show(&self, task: Task) -> Result<CallToolResult> {
        Ok(render::one(&self.router.records().result(task, PAGE_BYTES).await?))
    }

    /// A task, or the members of a group.
    async fn show_all(&self, tasks: Vec<Task>) -> Result<CallToolResult> {
        Ok(match self.results(tasks).await?.as_slice() {
            [result] if result.group_id.is_none() => render::one(result),
            results => render::several(results, None),
        })
    }

    async fn results(&self, tasks: Vec<Task>) -> Result<Vec<TaskResult>> {
        let share = PAGE_BYTES.min(WAIT_BYTES / tasks.len());
        self.router.records().results(tasks, share).await
    }
}

/// Models send null or "" for an option that they mean to leave out.
pub(super) fn parse<T: DeserializeOwned>(mut arguments: JsonObject) -> Result<T> {
    arguments.retain(|name, value| !value.is_null() && (name == "prompt" || value != ""));
    serde_path_to_error::deserialize(Value::Object(arguments))
        .map_err(|cause| Error::invalid(format!("bad arguments: {cause}"), "Follow the tool's schema."))
}
