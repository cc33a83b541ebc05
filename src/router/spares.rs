//! Agents that a long-lived door starts ahead of their task, and their handover to one.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, Weak};

use jiff::{SignedDuration, Timestamp};
use tokio::task::JoinHandle;
use tokio_util::task::AbortOnDropHandle;

use super::Router;
use super::spare_keeper::{SpareKeeper, SpareRecipe};
use super::start_files::{StartFiles, StartingPoint};
use crate::context::lock;
use crate::policy::Plan;
use crate::policy::spec::TaskSpec;
use crate::supervisor::Handle;
use crate::task::{Access, Caller, Result, Task, TaskOptions, text};

/// A parent that has not delegated for this long gets no spare as it connects.
const HABIT_LASTS: SignedDuration = SignedDuration::from_hours(14 * 24);

pub struct SparePool {
    router: Weak<Router>,
    /// Each is for a provider.
    waiting: Mutex<HashMap<String, WaitingSpare>>,
    keepers: Mutex<HashMap<String, AbortOnDropHandle<()>>>,
}

pub struct WaitingSpare {
    pub supervisor: Handle,
    pub start: Arc<StartingPoint>,
    /// As they were before the agent started.
    pub start_files: Arc<StartFiles>,
}

/// What is begun for a task while it is planned.
pub enum EarlyWork {
    /// If the task is refused, it exits.
    Supervisor(Handle),
    /// A look at what the provider's spare has read at its start.
    SpareCheck(Arc<StartingPoint>, JoinHandle<Option<StartFiles>>),
}

impl SparePool {
    pub(super) fn with_spare<T>(&self, provider: &str, look: impl FnOnce(&mut WaitingSpare) -> T) -> Option<T> {
        lock(&self.waiting).get_mut(provider).map(look)
    }

    /// The provider's earlier spare leaves.
    pub(super) fn put(&self, provider: &str, spare: WaitingSpare) {
        lock(&self.waiting).insert(provider.into(), spare);
    }

    /// No other is started until the task asks for one, since it would compete with the task's own start.
    fn take(&self, provider: &str) -> Option<WaitingSpare> {
        lock(&self.keepers).remove(provider);
        lock(&self.waiting).remove(provider)
    }
}

impl Router {
    /// Has this process keep spares from now on.
    pub fn keep_spares(self: &Arc<Self>) {
        let router = Arc::downgrade(self);
        self.spares.get_or_init(|| SparePool { router, waiting: Mutex::default(), keepers: Mutex::default() });
    }

    /// For a parent that connects: a spare of the provider that it used last, and those that the config names. One
    /// that cannot start is left out.
    pub async fn start_spares(&self, caller: &Caller) {
        let (Ok(config), Some(pool)) = (self.config(), self.spares.get()) else { return };
        if config.general.spares.max == 0 {
            return;
        }
        let named = config.general.spares.at_connect.iter().map(|name| (name.clone(), TaskOptions::default()));
        for (provider, options) in named.chain(self.last_used_by(caller)) {
            let recipe = SpareRecipe { provider, options, caller: caller.clone() };
            let is_kept = || lock(&pool.keepers).contains_key(&recipe.provider);
            if !is_kept()
                && let Ok(plan) = recipe.plan(self).await
                && self.context.prepare_store().is_ok()
                && !is_kept()
            {
                self.keep_spare(plan, recipe, None);
            }
        }
    }

    /// The provider of the parent's last task, with the options that it is likely to give again.
    fn last_used_by(&self, caller: &Caller) -> Option<(String, TaskOptions)> {
        if !self.context.paths.database().exists() {
            return None;
        }
        let store = self.context.store().ok()?;
        let task = store.newest_of_parent(&text::label(&caller.name)).ok()??;
        if task.created_at + HABIT_LASTS < Timestamp::now() {
            return None;
        }
        let TaskOptions { model, effort, access, .. } = store.request(task.seq).ok()?.options;
        let access = access.filter(|access| *access < Access::Write);
        Some((task.provider, TaskOptions { model, effort, access, ..TaskOptions::default() }))
    }

    /// A failure is left for [`Self::supervisor_for`] to report, after planning has had its say.
    pub(super) async fn early_work(&self, spec: &TaskSpec) -> Option<EarlyWork> {
        let provider = &spec.candidates.first()?.provider.name;
        let begin_check = |spare: &mut WaitingSpare| {
            let start = spare.start.clone();
            let earlier = spare.start_files.clone();
            let check = tokio::task::spawn_blocking(move || start.read_start_files(&earlier));
            EarlyWork::SpareCheck(spare.start.clone(), check)
        };
        if let Some(check) = self.spares.get().and_then(|pool| pool.with_spare(provider, begin_check)) {
            return Some(check);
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
            && let Some(mut spare) = self.spares.get().and_then(|pool| pool.take(&plan.provider))
            && self.starting_point(plan).as_ref() == Some(&spare.start)
        {
            let start_files = match &mut early {
                Some(EarlyWork::SpareCheck(start, check)) if Arc::ptr_eq(start, &spare.start) => {
                    check.await.ok().flatten()
                }
                _ => spare.start.start_files(&spare.start_files),
            };
            if start_files.as_ref() == Some(&spare.start_files) && spare.supervisor.claim(task_id, plans).await {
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

    /// Has a spare like this task's agent started in the background.
    pub(super) fn replace_spare(&self, plan: &Plan, spec: &TaskSpec, caller: &Caller, running: &Task) {
        if self.spares.get().is_some() && plan.may_start_early() {
            let options = TaskOptions { images: Vec::new(), ..spec.options.clone() };
            let recipe = SpareRecipe { provider: plan.provider.clone(), options, caller: caller.clone() };
            self.keep_spare(plan.clone(), recipe, Some(running.supervisor.clone()));
        }
    }

    fn keep_spare(&self, plan: Plan, recipe: SpareRecipe, running: Option<String>) {
        let (Ok(config), Some(pool)) = (self.config(), self.spares.get()) else { return };
        let limits = config.general.spares.clone();
        if limits.max == 0 {
            lock(&pool.keepers).clear();
            return lock(&pool.waiting).clear();
        }
        if plan.may_start_early()
            && let Some(router) = pool.router.upgrade()
            && let Some(start) = self.starting_point(&plan)
        {
            let keeper = SpareKeeper { router, recipe, limits, start: Arc::new(start) };
            let keeping = AbortOnDropHandle::new(tokio::spawn(keeper.run(running)));
            lock(&pool.keepers).insert(plan.provider, keeping);
        }
    }

    pub(super) fn starting_point(&self, plan: &Plan) -> Option<StartingPoint> {
        Some(StartingPoint::of(
            plan,
            self.config().ok()?.provider(&plan.provider)?,
            &self.context.ambient,
            &self.context.paths,
        ))
    }
}
