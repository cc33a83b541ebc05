//! Accepting tasks, and retrying them.

use std::num::NonZeroU32;

use governor::clock::Clock;
use governor::{DefaultDirectRateLimiter, Quota, RateLimiter};

use super::{Router, lock};
use crate::host;
use crate::store::{Accepted, NewTask};
use crate::task::{Caller, Code, Error, Request, Result, Secrets, State, Task, text};

pub struct Limiter {
    per_minute: NonZeroU32,
    bucket: DefaultDirectRateLimiter,
}

impl Router {
    /// Accepts a task for one provider or route. See [`Self::start_all`].
    pub async fn start(&self, request: Request, caller: &Caller) -> Result<Task> {
        if !request.providers.is_empty() {
            return Err(Error::invalid("`providers` cannot be used here", "Name one `provider`."));
        }
        Ok(self.start_all(request, caller).await?.remove(0))
    }

    /// Accepts the task, or one for each of its `providers`: all or none. From then on they need nothing
    /// of this process.
    pub async fn start_all(&self, request: Request, caller: &Caller) -> Result<Vec<Task>> {
        let (is_group, named) = (!request.providers.is_empty(), request.id.clone());
        let members = self.resolve_all(request, caller)?;
        let input: Vec<Request> = members.iter().map(|one| Request { description: None, ..one.clone() }).collect();
        let input = serde_json::to_string(&(is_group, input)).expect("its paths are UTF-8");
        let fingerprint = text::digest(input.as_bytes());
        if let Some(id) = &named {
            let earlier = self.store()?.join(id, &fingerprint)?;
            if !earlier.is_empty() {
                return Ok(self.follow(&earlier)?.tasks);
            }
        }
        let members = self.complete_all(members, caller).await?;
        let planned = self.plan_all(&members, caller).await?;
        planned.iter().try_for_each(|one| self.check_rate(&one.plans[0].provider))?;
        let plans = || planned.iter().flat_map(|one| &one.plans);
        if plans().any(|plan| !plan.terms.budgets.is_empty()) {
            // A dead task's reservation must not count against this one. A queued task has none.
            self.notice_orphans_among(|task| task.state != State::Queued)?;
        }

        drop(self.store()?);
        let id = named.unwrap_or_else(host::random_id);
        let mut supervisors = Vec::new();
        for (number, one) in (1..).zip(&planned) {
            let task_id = if is_group { format!("{id}-{number}") } else { id.clone() };
            let supervisor = self.supervisor_for(&task_id, &one.plans).await?;
            supervisors.push((task_id, supervisor));
        }
        let (secrets, parent) =
            (Secrets::new(plans().flat_map(|plan| plan.launch.secrets.clone())), text::label(&caller.name));
        let mut tasks = Vec::new();
        for ((request, one), (task_id, supervisor)) in members.iter().zip(&planned).zip(&supervisors) {
            let title =
                request.description.as_deref().filter(|text| !text.trim().is_empty()).unwrap_or(&request.prompt);
            tasks.push(NewTask {
                id: task_id,
                supervisor: &supervisor.id,
                group_id: is_group.then_some(&id),
                request,
                description: text::label(&secrets.scrub(text::cut(title.trim_start(), 4096))),
                parent: &parent,
                places: &caller.places,
                plans: &one.plans,
                is_route: one.is_route,
                attempts: one.passed_over.clone(),
            });
        }
        let accepted = self.with_copies(&members, || self.store()?.accept(&id, &fingerprint, tasks)).await;
        drop(supervisors);
        match accepted? {
            Accepted::New(tasks) => {
                planned.iter().zip(&tasks).for_each(|(one, task)| self.replace_spare(&one.plans[0], Some(task)));
                self.await_snapshot(&tasks).await.map(|()| tasks)
            }
            Accepted::Joined(tasks) => Ok(self.follow(&tasks)?.tasks),
        }
    }

    /// Starts a finished task's request again, as a new task under today's config.
    pub async fn retry(&self, id: &str, caller: &Caller) -> Result<Task> {
        let task = self.find(id)?;
        task.require_ended()?;
        let request = self.store()?.request(task.seq)?;
        // A provider that was picked for the user stays the same, so that the code goes to no other vendor.
        let was_route = !task.outcome.attempts.is_empty();
        let provider = request.provider.clone().or((!was_route).then_some(task.provider));
        self.start(Request { id: None, provider, ..request }, caller).await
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
