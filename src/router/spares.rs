//! Agents that a long-lived door starts ahead of their task.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use tokio::task::JoinHandle;

use super::Router;
use super::start_files::{StartFile, StartingPoint};
use crate::context::lock;
use crate::policy::Plan;
use crate::policy::spec::TaskSpec;
use crate::supervisor::{self, Handle};
use crate::task::{Caller, Result, Task, TaskOptions};

/// The next spare starts when the task's supervisor is gone, or after this long, so that it never
/// competes with a task's own start.
const HEAD_START: Duration = Duration::from_secs(3);

/// At most one for each provider.
pub type Pool = Arc<Mutex<HashMap<String, WaitingSpare>>>;

pub struct WaitingSpare {
    supervisor: Handle,
    start: Arc<StartingPoint>,
    /// Taken before the agent started.
    start_files: Vec<StartFile>,
}

/// What is begun for a task while it is planned.
pub enum EarlyWork {
    /// If the task is refused, it exits.
    Supervisor(Handle),
    /// A look at what the provider's spare has read at its start.
    SpareCheck(Arc<StartingPoint>, JoinHandle<Option<Vec<StartFile>>>),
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

    /// A failure is left for [`Self::supervisor_for`] to report, after planning has had its say.
    pub(super) async fn early_work(&self, spec: &TaskSpec) -> Option<EarlyWork> {
        let provider = &spec.candidates.first()?.provider.name;
        if let Some(start) = self.spares.get().and_then(|pool| Some(lock(pool).get(provider)?.start.clone())) {
            let checked = start.clone();
            return Some(EarlyWork::SpareCheck(start, tokio::task::spawn_blocking(move || checked.read_start_files())));
        }
        self.context.prepare_store().ok()?;
        Handle::spawn(&self.context.paths, &self.context.ambient).await.ok().map(EarlyWork::Supervisor)
    }

    /// A supervisor that has been told the plans: the provider's spare if it fits them, or else an early or a new one.
    pub(super) async fn supervisor_for(
        &self,
        task_id: &str,
        plans: &[Plan],
        mut early: Option<EarlyWork>,
    ) -> Result<Handle> {
        let plan = &plans[0];
        if plan.may_start_early()
            && let Some(mut spare) = self.spares.get().and_then(|pool| lock(pool).remove(&plan.provider))
            && self.starting_point(plan).as_ref() == Some(&spare.start)
        {
            let start_files = match &mut early {
                Some(EarlyWork::SpareCheck(start, check)) if Arc::ptr_eq(start, &spare.start) => {
                    check.await.ok().flatten()
                }
                _ => spare.start.start_files(),
            };
            if start_files == Some(spare.start_files) && spare.supervisor.claim(task_id, plans).await {
                return Ok(spare.supervisor);
            }
        }
        let mut supervisor = match early {
            Some(EarlyWork::Supervisor(supervisor)) => supervisor,
            _ => Handle::spawn(&self.context.paths, &self.context.ambient).await?,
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
        if !plan.may_start_early() {
            return;
        }
        let Some(start) = self.starting_point(plan).map(Arc::new) else { return };
        let paths = self.context.paths.clone();
        let ambient = self.context.ambient.clone();
        let provider = plan.provider.clone();
        let running = running.map(|task| task.supervisor.clone());
        tokio::spawn(async move {
            let launch = &start.launch;
            let ensure = async || {
                let Some(start_files) = start.start_files() else { return };
                let is_there = |spare: &WaitingSpare| {
                    spare.start == start && spare.start_files == start_files && spare.supervisor.is_waiting()
                };
                if lock(&pool).get(&provider).is_some_and(is_there) {
                    return;
                }
                // Without a spare, the next task only starts cold.
                let Ok(mut supervisor) = Handle::spawn(&paths, &ambient).await else { return };
                if supervisor.warm(launch.clone(), limits.clone()).await.is_ok() {
                    lock(&pool)
                        .insert(provider.clone(), WaitingSpare { supervisor, start: start.clone(), start_files });
                }
            };
            let Some(running) = running else { return ensure().await };
            let has_ended = tokio::time::timeout(HEAD_START, supervisor::exited(&paths, &running)).await.is_ok();
            ensure().await;
            if !has_ended {
                // The running agent may yet write its settings or renew its login, which makes the spare stale.
                supervisor::exited(&paths, &running).await;
                if lock(&pool).get(&provider).is_some_and(|spare| spare.start.launch == *launch) {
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
