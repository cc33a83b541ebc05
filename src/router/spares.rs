//! Agents that a long-lived door starts ahead of their task.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use super::Router;
use super::start_files::{StartFile, StartingPoint};
use crate::context::lock;
use crate::policy::spec::TaskSpec;
use crate::policy::{Launch, Plan};
use crate::supervisor::{self, Handle};
use crate::task::{Caller, Result, Task, TaskOptions};

/// The next spare starts when the task's supervisor is gone, or after this long, so that it never
/// competes with a task's own start.
const HEAD_START: Duration = Duration::from_secs(3);

/// At most one for each provider.
pub type Pool = Arc<Mutex<HashMap<String, WaitingSpare>>>;

pub struct WaitingSpare {
    supervisor: Handle,
    launch: Launch,
    /// Taken before the agent started.
    start_files: Vec<StartFile>,
}

impl WaitingSpare {
    fn fits(&self, launch: &Launch, start_files: &[StartFile]) -> bool {
        self.launch == *launch && self.start_files == start_files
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

    /// A supervisor to start while the task is planned, unless a spare may serve it. If the task is refused, it exits.
    /// A failure is left for [`Self::supervisor_for`] to report, after planning has had its say.
    pub(super) async fn early_supervisor(&self, spec: &TaskSpec) -> Option<Handle> {
        let provider = &spec.candidates.first()?.provider.name;
        if self.spares.get().is_some_and(|pool| lock(pool).contains_key(provider)) {
            return None;
        }
        self.context.prepare_store().ok()?;
        Handle::spawn(&self.context.paths, &self.context.ambient).await.ok()
    }

    /// A supervisor that has been told the plans: the provider's spare if it fits them, or else `early` or a new one.
    pub(super) async fn supervisor_for(&self, task_id: &str, plans: &[Plan], early: Option<Handle>) -> Result<Handle> {
        let plan = &plans[0];
        if plan.launch.may_start_early()
            && let Some(mut spare) = self.spares.get().and_then(|pool| lock(pool).remove(&plan.provider))
            && let Some(start) = self.starting_point(plan)
            && start.start_files().is_some_and(|start_files| spare.fits(&start.launch, &start_files))
            && spare.supervisor.claim(task_id, plans).await
        {
            return Ok(spare.supervisor);
        }
        let mut supervisor = match early {
            Some(supervisor) => supervisor,
            None => Handle::spawn(&self.context.paths, &self.context.ambient).await?,
        };
        supervisor.prepare(task_id, plans).await?;
        Ok(supervisor)
    }

    /// Starts a spare like this plan's agent, in the background, once `running` has had its head start.
    pub(super) fn replace_spare(&self, plan: &Plan, running: Option<&Task>) {
        let Some(pool) = self.spares.get().cloned() else { return };
        let Ok(config) = self.config() else { return };
        let limits = config.general.spares.clone();
        if limits.max == 0 {
            return lock(&pool).clear();
        }
        if !plan.launch.may_start_early() {
            return;
        }
        let Some(start) = self.starting_point(plan) else { return };
        let paths = self.context.paths.clone();
        let ambient = self.context.ambient.clone();
        let provider = plan.provider.clone();
        let running = running.map(|task| task.supervisor.clone());
        tokio::spawn(async move {
            let launch = &start.launch;
            let ensure = async || {
                let Some(start_files) = start.start_files() else { return };
                let is_there = |spare: &WaitingSpare| spare.fits(launch, &start_files) && spare.supervisor.is_waiting();
                if lock(&pool).get(&provider).is_some_and(is_there) {
                    return;
                }
                // Without a spare, the next task only starts cold.
                let Ok(mut supervisor) = Handle::spawn(&paths, &ambient).await else { return };
                if supervisor.warm(launch.clone(), limits.clone()).await.is_ok() {
                    lock(&pool)
                        .insert(provider.clone(), WaitingSpare { supervisor, launch: launch.clone(), start_files });
                }
            };
            let Some(running) = running else { return ensure().await };
            let has_ended = tokio::time::timeout(HEAD_START, supervisor::exited(&paths, &running)).await.is_ok();
            ensure().await;
            if !has_ended {
                // The running agent may yet write its settings or renew its login, which makes the spare stale.
                supervisor::exited(&paths, &running).await;
                if lock(&pool).get(&provider).is_some_and(|spare| spare.launch == *launch) {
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
