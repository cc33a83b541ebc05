//! Agents that a long-lived door starts ahead of their task, and their handover to one.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, Weak};

use jiff::{SignedDuration, Timestamp};
use tokio::task::JoinHandle;
use tokio_util::task::AbortOnDropHandle;

use super::Router;
use super::spare_keeper::{LikelyTask, SpareKeeper};
use super::start_files::{StartFiles, StartingPoint};
use crate::host::lock;
use crate::policy::Plan;
use crate::policy::early_start::SpareKind;
use crate::policy::spec::TaskSpec;
use crate::sandbox::Machine;
use crate::supervisor::Handle;
use crate::task::{Access, Caller, Purpose, Result, Task, TaskOptions, text};

/// A parent that has not delegated for this long gets no spare as it connects.
const HABIT_LASTS: SignedDuration = SignedDuration::from_hours(14 * 24);

pub struct SparePool {
    router: Weak<Router>,
    waiting: Mutex<HashMap<SpareSlot, WaitingSpare>>,
    keepers: Mutex<HashMap<SpareSlot, AbortOnDropHandle<()>>>,
}

/// It has room for one spare.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct SpareSlot {
    pub provider: String,
    kind: SpareKind,
}

impl SpareSlot {
    fn new(provider: &str, purpose: &Purpose, access: Access) -> Self {
        Self { provider: provider.into(), kind: SpareKind::of(purpose, access) }
    }

    fn of(plan: &Plan) -> Self {
        Self::new(&plan.provider, &plan.launch.purpose, plan.launch.access)
    }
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
    pub(super) fn with_spare<T>(&self, slot: &SpareSlot, look: impl FnOnce(&mut WaitingSpare) -> T) -> Option<T> {
        lock(&self.waiting).get_mut(slot).map(look)
    }

    /// The slot's earlier spare leaves.
    pub(super) fn put(&self, slot: &SpareSlot, spare: WaitingSpare) {
        lock(&self.waiting).insert(slot.clone(), spare);
    }

    /// No other is started until the task asks for one, since it would compete with the task's own start.
    fn take(&self, slot: &SpareSlot) -> Option<WaitingSpare> {
        lock(&self.keepers).remove(slot);
        lock(&self.waiting).remove(slot)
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
        // The answer is remembered, so the parent's first task need not wait for it.
        Machine::detect(config.general.sandbox);
        if config.general.spares.max == 0 {
            return;
        }
        let named = config.general.spares.at_connect.iter().map(|name| (name.clone(), TaskOptions::default()));
        for (provider, options) in named.chain(self.last_used_by(caller)) {
            let is_kept = || lock(&pool.keepers).keys().any(|slot| slot.provider == provider);
            if !is_kept()
                && let Ok(plan) = self.plan_without_task(&provider, options.clone(), caller).await
                && self.context.prepare_store().is_ok()
                && !is_kept()
            {
                self.keep_spare(&plan, LikelyTask::WithOptions(Box::new(options)), caller, None);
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
        let candidate = spec.candidates.first()?;
        let slot = SpareSlot::new(&candidate.provider.name, spec.thread.purpose(), candidate.access);
        let begin_check = |spare: &mut WaitingSpare| {
            let start = spare.start.clone();
            let earlier = spare.start_files.clone();
            let check = tokio::task::spawn_blocking(move || start.read_start_files(&earlier));
            EarlyWork::SpareCheck(spare.start.clone(), check)
        };
        if let Some(check) = self.spares.get().and_then(|pool| pool.with_spare(&slot, begin_check)) {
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
        if let Some(pool) = self.spares.get()
            && let Some(start) = self.starting_point(plan)
            && let Some(mut spare) = pool.take(&SpareSlot::of(plan))
            && start == *spare.start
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

    /// Has a spare started in the background: for the conversation's next turn, or else for a task like this one.
    pub(super) fn replace_spare(&self, plan: &Plan, spec: &TaskSpec, caller: &Caller, running: &Task) {
        let likely = match spec.thread.conversation() {
            Some(_) => LikelyTask::FollowUpOf(running.id.clone()),
            None => LikelyTask::WithOptions(Box::new(TaskOptions { images: Vec::new(), ..spec.options.clone() })),
        };
        self.keep_spare(plan, likely, caller, Some(running.supervisor.clone()));
    }

    fn keep_spare(&self, plan: &Plan, likely: LikelyTask, caller: &Caller, running: Option<String>) {
        let Some(pool) = self.spares.get() else { return };
        let Ok(config) = self.config() else { return };
        let limits = config.general.spares.clone();
        if limits.max == 0 {
            lock(&pool.keepers).clear();
            return lock(&pool.waiting).clear();
        }
        if let Some(router) = pool.router.upgrade()
            && let Some(start) = self.starting_point(plan)
        {
            let slot = SpareSlot::of(plan);
            // A next turn is on a thread that this one may have yet to make.
            let start = matches!(likely, LikelyTask::WithOptions(_)).then(|| Arc::new(start));
            let keeper = SpareKeeper { router, slot: slot.clone(), likely, caller: caller.clone(), limits, start };
            lock(&pool.keepers).insert(slot, AbortOnDropHandle::new(tokio::spawn(keeper.run(running))));
        }
    }

    pub(super) fn starting_point(&self, plan: &Plan) -> Option<StartingPoint> {
        let config = self.config().ok()?;
        StartingPoint::of(plan, config.provider(&plan.provider)?, &self.context.ambient, &self.context.paths)
    }
}
