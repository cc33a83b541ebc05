//! Accepting tasks, and retrying them.

use std::num::NonZeroU32;
use std::path::PathBuf;
use std::time::Duration;

use governor::clock::Clock;
use governor::{DefaultDirectRateLimiter, Quota, RateLimiter};

use super::Router;
use crate::conversation::FollowUp;
use crate::host::lock;
use crate::planner::{Lineage, Planned, PlannedGroup, Planner};
use crate::policy::spec::TaskSpec;
use crate::policy::{self, DryRun, Plan};
use crate::store::{Accepted, NewTask, StoredDiff, id_conflict};
use crate::task::{
    Access, Attempt, Caller, Code, Conversation, Error, Request, RequestHead, Result, Secrets, State, Task,
    TaskOptions, text,
};
use crate::{host, workspace};

/// How long a start waits for the snapshot, so that an edit made right afterwards is not in it.
const SNAPSHOT_WAIT: Duration = Duration::from_secs(1);

pub struct Limiter {
    per_minute: NonZeroU32,
    bucket: DefaultDirectRateLimiter,
}

impl Router {
    /// Accepts a task for one provider or route. See [`Self::start_all`].
    pub async fn start(&self, request: Request, caller: &Caller) -> Result<Task> {
        if !request.head.providers.is_empty() {
            return Err(Error::invalid("`providers` cannot be used here", "Name one `provider`."));
        }
        Ok(self.start_all(request, caller).await?.remove(0))
    }

    /// Accepts the task, or one for each of its `providers`: all or none. From then on they need nothing
    /// of this process.
    pub async fn start_all(&self, request: Request, caller: &Caller) -> Result<Vec<Task>> {
        self.submit(request, FollowUp::Plain, None, caller).await
    }

    /// Starts the request as the conversation's next turn, with the conversation's options.
    pub async fn start_turn(&self, conversation: &Conversation, request: Request, caller: &Caller) -> Result<Task> {
        let options = self.conversations().next_turn(conversation, request.options.images, caller)?;
        let mut tasks = self.submit(Request { head: request.head, options }, FollowUp::InSession, None, caller).await?;
        Ok(tasks.remove(0))
    }

    /// For each task of the request, the very plans that it would run. It starts no agent and stores nothing.
    pub async fn dry_run_all(&self, request: Request, caller: &Caller) -> Result<Vec<(Vec<DryRun>, Vec<Attempt>)>> {
        let planner = Planner::new(&self.context, caller)?;
        let spelled = request.options.cwd.clone();
        let specs = self.specify_all(&planner, &planner.members(request)?, spelled, FollowUp::Plain).await?;
        let show = |Planned { plans, failover }| {
            (plans.iter().map(|plan| plan.dry_run(&self.context.ambient)).collect(), failover.passed_over)
        };
        Ok(planner.plan_all(&specs).await?.into_iter().map(show).collect())
    }

    /// How the provider would be launched for a task with these options.
    pub async fn dry_run_without_task(&self, provider: &str, options: TaskOptions, caller: &Caller) -> Result<DryRun> {
        Ok(self.plan_without_task(provider, options, caller).await?.dry_run(&self.context.ambient))
    }

    pub(super) async fn plan_without_task(
        &self,
        provider: &str,
        options: TaskOptions,
        caller: &Caller,
    ) -> Result<Plan> {
        let planner = Planner::new(&self.context, caller)?;
        policy::check_options(&options)?;
        let options = planner.with_directory(Some(provider), options)?;
        planner.plan_without_task(Lineage::fresh(Some(provider), options)?).await
    }

    /// How a follow-up of this task would be launched, if it named no option.
    pub(super) async fn plan_follow_up(&self, task_id: &str, caller: &Caller) -> Result<Plan> {
        let planner = Planner::new(&self.context, caller)?;
        let options = TaskOptions { continue_from: Some(task_id.into()), ..TaskOptions::default() };
        let lineage = self.conversations().lineage(&planner, None, options, FollowUp::Plain).await?;
        planner.plan_without_task(lineage).await
    }

    async fn specify_all(
        &self,
        planner: &Planner<'_>,
        members: &[Request],
        spelled_directory: Option<PathBuf>,
        follow_up: FollowUp,
    ) -> Result<Vec<TaskSpec>> {
        let scope = self.scope_of(planner.caller)?;
        let conversations = self.conversations().within(&scope);
        let mut specs = Vec::new();
        for Request { head, options } in members {
            let lineage = conversations.lineage(planner, head.provider.as_deref(), options.clone(), follow_up).await?;
            let spec = planner.specify(lineage, Some(head.prompt.clone()))?;
            specs.push(TaskSpec { spelled_directory: spelled_directory.clone(), ..spec });
        }
        Ok(specs)
    }

    async fn submit(
        &self,
        request: Request,
        follow_up: FollowUp,
        retry_of: Option<&Task>,
        caller: &Caller,
    ) -> Result<Vec<Task>> {
        let is_group = !request.head.providers.is_empty();
        let named_id = request.head.id.clone();
        let spelled = request.options.cwd.clone();
        let planner = Planner::new(&self.context, caller)?;
        let members = planner.members(request)?;
        let fingerprint = Request::fingerprint(is_group, &members);
        if let Some(id) = &named_id {
            let earlier = self.context.store()?.join(id, &fingerprint)?;
            if !earlier.is_empty() {
                let scope = self.scope_of(caller)?;
                self.records().within(&scope).find_all(std::slice::from_ref(id)).map_err(|_| id_conflict(id))?;
                self.check_same_diff(&planner, id, &earlier).await?;
                return Ok(self.records().follow(&earlier)?.tasks);
            }
        }
        let specs = self.specify_all(&planner, &members, spelled, follow_up).await?;
        let (mut early, planned) = tokio::join!(biased; self.early_work(&specs[0]), planner.plan_each(&specs));
        let PlannedGroup { diff, members: planned } = planned?;
        let planned = self.within_rates(planned, &specs[0])?;
        let plans = || planned.iter().flatten().flat_map(|one| &one.plans);
        if plans().any(|plan| !plan.terms.budgets.is_empty()) {
            // A dead task's reservation must not count against this one. A queued task has none.
            self.records().notice_orphans_among(|task| task.state != State::Queued)?;
        }

        self.context.prepare_store()?;
        let id = named_id.unwrap_or_else(host::random_id);
        let mut supervisors = Vec::new();
        for (number, one) in (1..).zip(&planned) {
            let task_id = if is_group { format!("{id}-{number}") } else { id.clone() };
            let supervisor = match one {
                Ok(one) => Some(self.supervisor_for(&task_id, &one.plans, early.take()).await?),
                Err(_) => None,
            };
            supervisors.push((task_id, supervisor));
        }
        let secrets = Secrets::new(plans().flat_map(|plan| plan.launch.secrets.clone()));
        let diff = diff.map(|diff| StoredDiff::new(diff, &secrets));
        let never_started = host::random_id();
        let parent = text::label(&caller.name);
        let started_from = caller.project_folders(&self.context.paths.home).next().and_then(host::resolve);
        let mut tasks = Vec::new();
        for (at, Request { head, .. }) in members.into_iter().enumerate() {
            let (task_id, supervisor) = &supervisors[at];
            tasks.push(NewTask {
                id: task_id,
                supervisor: supervisor.as_ref().map_or(&never_started, |supervisor| &supervisor.id),
                group_id: is_group.then_some(&id),
                retry_of,
                description: title(&head, &secrets),
                head,
                spec: &specs[at],
                parent: &parent,
                started_from: started_from.as_deref(),
                places: &caller.places,
                diff: diff.as_ref(),
                planned: &planned[at],
            });
        }
        let accepted =
            self.conversations().with_copies(&specs, || self.context.store()?.accept(&id, &fingerprint, tasks)).await;
        drop(supervisors);
        match accepted? {
            Accepted::New(tasks) => {
                self.context.store()?.sync();
                self.start_notifier(&tasks);
                for ((one, spec), task) in planned.iter().zip(&specs).zip(&tasks) {
                    one.iter().for_each(|one| self.replace_spare(&one.plans[0], spec, caller, task));
                }
                self.await_snapshot(&tasks).await?;
                Ok(tasks)
            }
            Accepted::Joined(tasks) => Ok(self.records().follow(&tasks)?.tasks),
        }
    }

    /// Only a review goes on without one of its members.
    fn within_rates(&self, planned: Vec<Result<Planned>>, spec: &TaskSpec) -> Result<Vec<Result<Planned>>> {
        let refuse_early = |planned: &[Result<Planned>]| match planned.iter().find_map(|one| one.as_ref().err()) {
            Some(refusal) if spec.options.review.is_none() || planned.iter().all(Result::is_err) => {
                Err(refusal.clone())
            }
            _ => Ok(()),
        };
        refuse_early(&planned)?;
        let within_rate = |one: Planned| self.check_rate(&one.plans[0].provider).map(|()| one);
        let planned: Vec<_> = planned.into_iter().map(|one| one.and_then(within_rate)).collect();
        refuse_early(&planned).map(|()| planned)
    }

    /// The same words about other changes are other input.
    async fn check_same_diff(&self, planner: &Planner<'_>, id: &str, earlier: &[Task]) -> Result<()> {
        let Some(then) = self.context.store()?.diff_summary(earlier[0].seq)?.digest else { return Ok(()) };
        match planner.diff(&self.specs_of(planner, earlier)?).await {
            Ok(Some(now)) if now.digest == then => Ok(()),
            Err(error) if error.code != Code::InvalidRequest => Err(error),
            _ => {
                Err(Error { message: format!("the task `{id}` exists already, with another diff"), ..id_conflict(id) }
                    .hint(format!("Choose another id. `errand show {id}` has the earlier result.")))
            }
        }
    }

    /// Stored tasks as far as their diff depends on them.
    pub(super) fn specs_of(&self, planner: &Planner, tasks: &[Task]) -> Result<Vec<TaskSpec>> {
        let specify = |task: &Task| {
            let Request { head, options } = self.context.store()?.request(task.seq)?;
            let TaskOptions { cwd, diff, review, .. } = options;
            let options = TaskOptions { cwd, diff, review, access: Some(Access::None), ..TaskOptions::default() };
            planner.specify(Lineage::fresh(head.provider.as_deref(), options)?, None)
        };
        tasks.iter().map(specify).collect()
    }

    async fn await_snapshot(&self, tasks: &[Task]) -> Result<()> {
        let copies: Vec<_> =
            tasks.iter().filter_map(|task| task.workspace.as_ref().filter(|one| !one.is_in_place())).collect();
        if copies.is_empty() {
            return Ok(());
        }
        let mut following = self.records().follow(tasks)?;
        let taken = async {
            while !copies.iter().any(|copy| workspace::exists(copy)) && !following.all_ended() {
                following.advance().await?;
            }
            Ok(())
        };
        tokio::time::timeout(SNAPSHOT_WAIT, taken).await.unwrap_or(Ok(()))
    }

    /// Starts a finished task's request again, as a new task under today's config.
    pub async fn retry(&self, id: &str, caller: &Caller) -> Result<Task> {
        let task = self.records().find(id)?;
        task.require_ended()?;
        let Request { head, options } = self.context.store()?.request(task.seq)?;
        // A provider that was picked for the user stays the same, so that the code goes to no other vendor.
        let was_route = !task.outcome.attempts.is_empty();
        let provider = head.provider.clone().or((!was_route).then(|| task.provider.clone()));
        let request = Request { head: RequestHead { id: None, provider, ..head }, options };
        Ok(self.submit(request, FollowUp::Plain, Some(&task), caller).await?.remove(0))
    }

    /// Holds back a parent that is stuck in a loop. Counted in this process only.
    fn check_rate(&self, provider: &str) -> Result<()> {
        let Some(per_minute) = self.config()?.provider(provider).map(|provider| provider.launches_per_minute) else {
            return Ok(());
        };
        let mut limiters = lock(&self.limiters);
        if limiters.get(provider).is_none_or(|limiter| limiter.per_minute != per_minute) {
            limiters.insert(
                provider.into(),
                Limiter { per_minute, bucket: RateLimiter::direct(Quota::per_minute(per_minute)) },
            );
        }
        let bucket = &limiters[provider].bucket;
        bucket.check().map_err(|refusal| {
            let seconds = refusal.wait_time_from(bucket.clock().now()).as_secs() + 1;
            Error::new(Code::RateLimited, format!("{provider} is limited to {per_minute} launches a minute")).hint(
                format!(
                    "If this is not a loop, try again in {seconds} s, or have the user raise `launches_per_minute`."
                ),
            )
        })
    }
}

/// A few words for `errand list`.
fn title(head: &RequestHead, secrets: &Secrets) -> String {
    let described = head.description.as_deref().filter(|text| !text.trim().is_empty());
    let title = described.unwrap_or(&head.prompt).trim_start();
    text::label(&secrets.scrub(text::cut(title, 4096)))
}
