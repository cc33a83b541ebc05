//! Agents that a long-lived door starts ahead of their task.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use super::Router;
use super::start_files::{Stamp, StartingPoint};
use crate::context::lock;
use crate::policy::{Launch, Plan};
use crate::supervisor::{self, Handle};
use crate::task::{Caller, Result, Task, TaskOptions};

/// The next spare starts when the task's supervisor is gone, or after this long, so that it never
/// competes with a task's own start.
const HEAD_START: Duration = Duration::from_secs(3);

/// At most one for each provider.
pub type Pool = Arc<Mutex<HashMap<String, Held>>>;

pub struct Held {
    supervisor: Handle,
    launch: Launch,
    /// Taken before the agent started.
    stamps: Vec<Stamp>,
}

impl Held {
    fn fits(&self, launch: &Launch, stamps: &[Stamp]) -> bool {
        self.launch == *launch && self.stamps == stamps
    }
}

impl Router {
    /// Has this process keep spares from now on.
    pub fn keep_spares(&self) {
        self.spares.get_or_init(Pool::default);
    }

    /// Starts the spares that the config wants as soon as a parent connects. One that cannot start is left out.
    pub async fn start_spares(&self, caller: &Caller) {
        let Ok(config) = self.config() else { return };
        for provider in &config.general.spares.at_connect {
            if let Ok(plan) = self.plan_without_task(provider, TaskOptions::default(), caller).await
                && self.context.prepare_store().is_ok()
            {
                self.replace_spare(&plan, None);
            }
        }
    }

    /// A supervisor that has been told the plans: the provider's spare if it fits them, or else a new one.
    pub(super) async fn supervisor_for(&self, task_id: &str, plans: &[Plan]) -> Result<Handle> {
        let plan = &plans[0];
        let pool = self.spares.get().filter(|_| plan.launch.may_start_early());
        if let Some(mut held) = pool.and_then(|pool| lock(pool).remove(&plan.provider))
            && let Some(start) = self.starting_point(plan)
            && start.stamps().await.is_some_and(|stamps| held.fits(&start.launch, &stamps))
            && held.supervisor.claim(task_id, plans).await
        {
            return Ok(held.supervisor);
        }
        let mut supervisor = Handle::spawn(&self.context.paths, &self.context.ambient).await?;
        supervisor.prepare(task_id, plans).await?;
        Ok(supervisor)
    }

    /// Starts a spare like this plan's agent, in the background, once `running` has had its head start.
    pub(super) fn replace_spare(&self, plan: &Plan, running: Option<&Task>) {
        let limits = self.config().map(|config| config.general.spares.clone());
        let (Some(pool), Ok(limits)) = (self.spares.get().cloned(), limits) else { return };
        if limits.max == 0 {
            return lock(&pool).clear();
        }
        let Some(start) = self.starting_point(plan).filter(|_| plan.launch.may_start_early()) else { return };
        let (paths, ambient, provider) =
            (self.context.paths.clone(), self.context.ambient.clone(), plan.provider.clone());
        let running = running.map(|task| task.supervisor.clone());
        tokio::spawn(async move {
            let launch = &start.launch;
            let ensure = async || {
                let Some(stamps) = start.stamps().await else { return };
                let is_there = |held: &Held| held.fits(launch, &stamps) && held.supervisor.is_waiting();
                if lock(&pool).get(&provider).is_some_and(is_there) {
                    return;
                }
                // Without a spare, the next task only starts cold.
                let Ok(mut supervisor) = Handle::spawn(&paths, &ambient).await else { return };
                if supervisor.warm(launch.clone(), limits.clone()).await.is_ok() {
                    lock(&pool).insert(provider.clone(), Held { supervisor, launch: launch.clone(), stamps });
                }
            };
            let Some(running) = running else { return ensure().await };
            let has_ended = tokio::time::timeout(HEAD_START, supervisor::exited(&paths, &running)).await.is_ok();
            ensure().await;
            if !has_ended {
                // The running agent may yet write its settings or renew its login, which makes the spare stale.
                supervisor::exited(&paths, &running).await;
                if lock(&pool).get(&provider).is_some_and(|held| held.launch == *launch) {
                    ensure().await;
                }
            }
        });
    }

    fn starting_point(&self, plan: &Plan) -> Option<StartingPoint> {
        Some(StartingPoint::of(
            plan,
            self.config().ok()?.provider(&plan.provider)?,
            &self.context.ambient,
            &self.context.paths,
        ))
    }
}
