//! What each tool does: read its arguments, ask the router, render the reply.

use std::time::Duration;

use rmcp::RoleServer;
use rmcp::model::{CallToolResponse, CallToolResult, JsonObject};
use rmcp::service::RequestContext;
use serde_json::json;
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;

use super::elicitation::{Forms, Returned};
use super::params::{
    BranchParams, ListParams, ReadParams, ReadablePart, SendParams, StatusParams, SubagentParams, TaskParams,
    WaitParams, parse,
};
use super::readings::ChangeReadings;
use super::render;
use super::tools::SUBAGENT_PREFIX;
use crate::router::{Filter, Following, Part, Router, TaskScope, UsageQuery};
use crate::task::limits::PAGE_BYTES;
use crate::task::{
    ApplyOptions, Caller, Error, Request, RequestHead, Result, ReviewRequest, SteerMessage, Task, TaskOptions,
    TaskResult,
};

/// What all the answers of one `task_wait` may take together. Parents cut or spill results not far above.
const WAIT_BYTES: usize = 2 * PAGE_BYTES;
const MOST_LISTED: u32 = 100;

pub struct Call<'a> {
    pub router: &'a Router,
    pub caller: Caller,
    pub context: &'a RequestContext<RoleServer>,
    pub wait: Duration,
    /// Fires when the client cancels this very call.
    pub cancelled: CancellationToken,
    /// Set if the client can put a form to its user.
    pub forms: Option<&'a Forms>,
    pub readings: &'a ChangeReadings,
}

impl Call<'_> {
    /// `None` for an unknown tool.
    pub async fn dispatch(
        &self,
        tool: &str,
        arguments: JsonObject,
        returned: Option<Returned>,
    ) -> Result<Option<CallToolResponse>> {
        let reply = match tool {
            "task_start" => self.task_start(self.start_request(arguments).await?).await?,
            "task_wait" => return self.task_wait(parse(arguments)?, returned).await.map(Some),
            "review" => return self.review(parse(arguments)?, returned).await.map(Some),
            "task_branch" => self.task_branch(parse(arguments)?).await?,
            "task_send" => self.task_send(parse(arguments)?).await?,
            "task_read" => self.task_read(parse(arguments)?).await?,
            "task_apply" => self.task_apply(arguments).await?,
            "task_cancel" => self.task_cancel(parse(arguments)?).await?,
            "task_list" => self.task_list(parse(arguments)?).await?,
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
        let SubagentParams { prompt, description, cwd, model, effort, role, access, check, diff, run_in_background } =
            params;
        let request = Request {
            head: RequestHead { provider: Some(provider.into()), prompt, description, ..RequestHead::default() },
            options: TaskOptions { cwd, model, effort, role, access, check, diff, ..TaskOptions::default() },
        };
        // With a form, the client repeats the call that has started the task.
        let task = match &returned {
            Some(returned) => returned.task.clone(),
            None => self.router.start(request, &self.caller).await?,
        };
        if run_in_background {
            return self.show(task).await.map(Into::into);
        }
        self.see_through(&[task], deadline, returned).await
    }

    async fn review(&self, review: ReviewRequest, returned: Option<Returned>) -> Result<CallToolResponse> {
        let deadline = Instant::now() + self.wait;
        let tasks = match &returned {
            Some(returned) => self.find_all(returned.task.group_id.as_slice())?,
            None => {
                let request = self.router.review_request(review, &self.caller).await?;
                self.router.start_all(request, &self.caller).await?
            }
        };
        self.see_through(&tasks, deadline, returned).await
    }

    /// Waits for the tasks that this call has started. If the client cancels the call, they are cancelled too.
    async fn see_through(
        &self,
        tasks: &[Task],
        deadline: Instant,
        returned: Option<Returned>,
    ) -> Result<CallToolResponse> {
        let mut following = self.router.records().follow(tasks)?;
        if let Some(form) =
            self.attend(&mut following, deadline, returned, |following| Ok(following.all_ended())).await?
        {
            return Ok(form.into());
        }
        let tasks = if self.cancelled.is_cancelled() {
            self.router.cancel_all(following.tasks).await?
        } else {
            following.tasks
        };
        self.show_all(tasks).await.map(Into::into)
    }

    async fn task_start(&self, request: Request) -> Result<CallToolResult> {
        self.show_all(self.router.start_all(request, &self.caller).await?).await
    }

    async fn task_wait(&self, params: WaitParams, returned: Option<Returned>) -> Result<CallToolResponse> {
        let deadline = Instant::now() + params.timeout.map_or(self.wait, |timeout| timeout.0.min(self.wait));
        let records = self.router.records();
        let mut following = records.follow(&self.find_all(&params.task_ids)?)?;
        let events =
            |tasks: &[Task], bytes| params.cursor.map(|cursor| records.events(tasks, cursor, bytes)).transpose();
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
        if events.is_none()
            && let Some(review) = self.show_review(&following.tasks).await?
        {
            return Ok(review.into());
        }
        Ok(render::several(&self.results(following.tasks).await?, events.as_deref().zip(params.cursor)).into())
    }

    async fn task_send(&self, params: SendParams) -> Result<CallToolResult> {
        let SendParams { task_id, message, request_id, interrupt } = params;
        let task = self.find(&task_id)?;
        let task = self.router.send(&task, SteerMessage { message, interrupt, request_id }, &self.caller)?;
        self.show(task).await
    }

    async fn task_read(&self, params: ReadParams) -> Result<CallToolResult> {
        let ReadParams { task_id, part, offset, paths } = params;
        let records = self.router.records();
        Ok(match part {
            ReadablePart::History => {
                let scope = self.scope()?;
                let conversations = self.router.conversations().within(&scope);
                let page = conversations.read_history(&task_id, offset, PAGE_BYTES, &self.caller).await?;
                render::history(&page)
            }
            ReadablePart::Answer => {
                let task = self.find(&task_id)?;
                let page = records.read(&task, Part::Answer, offset, PAGE_BYTES)?;
                render::page(&task, part, &page)
            }
            ReadablePart::Diff | ReadablePart::Patch => {
                let task = self.find(&task_id)?;
                let page = self.read_changes(&task, part, paths, offset).await?;
                render::page(&task, part, &page)
            }
            ReadablePart::Events => {
                let task = self.find(&task_id)?;
                let tasks = std::slice::from_ref(&task);
                let after = i64::try_from(offset).unwrap_or(i64::MAX);
                let events = records.events(tasks, after, PAGE_BYTES)?;
                let last = events.last().map_or(after, |event| event.cursor);
                let has_more = !task.state.is_final() || !records.events(tasks, last, 0)?.is_empty();
                render::event_page(&task, &events, has_more.then_some(last))
            }
        })
    }

    async fn task_apply(&self, mut arguments: JsonObject) -> Result<CallToolResult> {
        let TaskParams { task_id } = parse(arguments.remove_entry("task_id").into_iter().collect())?;
        let task = self.find(&task_id)?;
        let applied = self.router.apply(&task, &self.caller, &parse(arguments)?).await?;
        Ok(render::applied(&applied))
    }

    /// errand chooses the name, since a parent calls this unasked.
    async fn task_branch(&self, params: BranchParams) -> Result<CallToolResult> {
        let task = self.find(&params.task_id)?;
        let options = ApplyOptions {
            branch: Some(format!("errand/{}", task.id)),
            force: params.force,
            ..ApplyOptions::default()
        };
        Ok(render::applied(&self.router.apply(&task, &self.caller, &options).await?))
    }

    async fn task_cancel(&self, params: TaskParams) -> Result<CallToolResult> {
        let tasks = self.find_all(&[params.task_id])?;
        let tasks = self.router.cancel_all(tasks).await?;
        let mut reply = self.show_all(tasks).await?;
        // The call did what was asked, whatever state the tasks are in.
        reply.is_error = Some(false);
        Ok(reply)
    }

    async fn task_list(&self, params: ListParams) -> Result<CallToolResult> {
        let ListParams { state, provider, search, before, limit, threads_in } = params;
        let limit = limit.map(|limit| limit.min(MOST_LISTED));
        let Some(directory) = threads_in else {
            let tasks = self.router.records().within(&self.scope()?).list(&Filter {
                state,
                provider,
                project: None,
                search,
                before,
                limit,
            })?;
            return Ok(CallToolResult::structured(json!({"tasks": tasks})));
        };
        if state.is_some() || search.is_some() || before.is_some() {
            return Err(Error::invalid(
                "threads cannot be filtered",
                "With `threads_in`, give only `provider` and `limit`.",
            ));
        }
        self.list_threads(provider.as_deref(), &directory, limit).await
    }

    async fn router_status(&self, params: StatusParams) -> Result<CallToolResult> {
        let StatusParams { provider, cwd, since, until, by } = params;
        let mut status = json!({
            "providers": self.router.providers()?,
            "routes": self.router.config()?.general.routes,
            "roles": self.router.roles()?,
            "usage": self.router.usage_within(&self.scope()?, &UsageQuery { since, until, by })?,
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

    pub(super) fn scope(&self) -> Result<TaskScope> {
        self.router.scope_of(&self.caller)
    }

    fn find(&self, id: &str) -> Result<Task> {
        self.router.records().within(&self.scope()?).find(id)
    }

    fn find_all(&self, ids: &[String]) -> Result<Vec<Task>> {
        self.router.records().within(&self.scope()?).find_all(ids)
    }

    async fn show(&self, task: Task) -> Result<CallToolResult> {
        Ok(render::one(&self.router.records().result(task, PAGE_BYTES).await?))
    }

    /// A task, or the members of a group.
    async fn show_all(&self, tasks: Vec<Task>) -> Result<CallToolResult> {
        if let Some(review) = self.show_review(&tasks).await? {
            return Ok(review);
        }
        Ok(match self.results(tasks).await?.as_slice() {
            [result] if result.group_id.is_none() => render::one(result),
            results => render::several(results, None),
        })
    }

    /// The findings stand in for the answers, which `task_read` has.
    async fn show_review(&self, tasks: &[Task]) -> Result<Option<CallToolResult>> {
        let Some(mut review) = self.router.review_of(tasks, PAGE_BYTES / tasks.len(), &self.caller).await? else {
            return Ok(None);
        };
        review.bound(PAGE_BYTES + PAGE_BYTES / 2);
        Ok(Some(render::review(review)))
    }

    async fn results(&self, tasks: Vec<Task>) -> Result<Vec<TaskResult>> {
        let share = PAGE_BYTES.min(WAIT_BYTES / tasks.len());
        self.router.records().results(tasks, share).await
    }
}
