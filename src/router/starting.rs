use std::num::NonZeroU32;

use governor::clock::Clock;
use governor::{DefaultDirectRateLimiter, Quota, RateLimiter};

use super::{Router, lock};
use crate::host;
use crate::store::{Accepted, NewTask};
use crate::supervisor::Handle;
use crate::task::{Caller, Code, Error, Request, Result, Secrets, Task, text};

pub struct Limiter {
    per_minute: NonZeroU32,
    bucket: DefaultDirectRateLimiter,
}

impl Router {
    /// Accepts the task and returns at once. From then on it needs nothing of this process.
    pub async fn start(&self, request: Request, caller: &Caller) -> Result<Task> {
        let request = self.resolve(request, caller)?;
        let input = Request { description: None, ..request.clone() };
        let fingerprint = text::digest(serde_json::to_string(&input).expect("its paths are UTF-8").as_bytes());
        if let Some(id) = &request.id {
            let earlier = self.store()?.join(id, &fingerprint)?;
            if let Some(task) = earlier {
                return self.current(task);
            }
        }
        let planned = self.plan(&request, caller).await?;
        self.check_rate(&planned.plans[0].provider)?;
        if planned.plans.iter().any(|plan| !plan.terms.budgets.is_empty()) {
            // A dead task's reservation must not count against this one.
            self.notice_orphans()?;
        }

        drop(self.store()?);
        let id = request.id.clone().unwrap_or_else(host::random_id);
        let mut supervisor = Handle::spawn(&self.paths, &self.ambient)?;
        supervisor.prepare(&id, &planned.plans).await?;
        let secrets = Secrets::new(planned.plans.iter().flat_map(|plan| plan.launch.secrets.clone()));
        let title = request.description.as_deref().filter(|text| !text.trim().is_empty()).unwrap_or(&request.prompt);
        let accepted = self.store()?.accept(NewTask {
            id: &id,
            supervisor: &supervisor.id,
            fingerprint: &fingerprint,
            request: &request,
            description: &text::label(&secrets.scrub(text::cut(title.trim_start(), 4096))),
            parent: &text::label(&caller.name),
            plans: &planned.plans,
            is_route: planned.is_route,
            attempts: planned.passed_over,
        });
        drop(supervisor);
        match accepted? {
            Accepted::New(task) => Ok(task),
            Accepted::Joined(task) => self.current(task),
        }
    }

    /// Starts a finished task's request again, as a new task under today's config.
    pub async fn retry(&self, id: &str, caller: &Caller) -> Result<Task> {
        let task = self.find(id)?;
        if !task.state.is_final() {
            return Err(Error::invalid(
                format!("task {} is still {}", task.id, task.state),
                "Wait for it, or cancel it first.",
            ));
        }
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
