//! Starts one slot's spare, and starts it anew when what its agent has read changes.

use std::sync::Arc;
use std::time::Duration;

use tokio::time::{Instant, sleep, timeout};

use super::Router;
use super::spares::{SparePool, SpareSlot, WaitingSpare};
use super::start_files::{StartFiles, StartingPoint};
use crate::config::Spares;
use crate::supervisor::{self, Handle};
use crate::task::{Caller, Interval, TaskOptions};

/// The next spare starts when the task's supervisor is gone, or after this long, so that it never
/// competes with a task's own start.
const HEAD_START: Duration = Duration::from_secs(3);
const BETWEEN_LOOKS: Duration = Duration::from_millis(500);
/// Between two tasks. A file that never stops changing must not keep a processor busy.
const MOST_RESTARTS: usize = 5;

/// What a spare is planned for.
pub enum LikelyTask {
    WithOptions(Box<TaskOptions>),
    /// The next turn of this task's conversation.
    FollowUpOf(String),
}

pub struct SpareKeeper {
    pub router: Arc<Router>,
    pub slot: SpareSlot,
    pub likely: LikelyTask,
    pub caller: Caller,
    pub limits: Spares,
    /// `None` if it is still to be planned.
    pub start: Option<Arc<StartingPoint>>,
}

impl SpareKeeper {
    /// `running` is the supervisor of the task that the spare follows.
    pub async fn run(mut self, running: Option<String>) {
        let paths = self.router.paths().clone();
        if let Some(running) = running
            && timeout(HEAD_START, supervisor::exited(&paths, &running)).await.is_err()
        {
            tokio::select! {
                () = supervisor::exited(&paths, &running) => {}
                // The spare of a long task may idle out before that ends.
                _ = self.keep() => supervisor::exited(&paths, &running).await,
            }
        }
        self.keep().await;
    }

    /// Returns once the spare has left. Without one, the next task only starts cold.
    async fn keep(&mut self) -> Option<()> {
        let idle_until = Instant::now() + self.limits.idle.0;
        self.start_unless_there(self.limits.idle).await?;
        for _ in 0..MOST_RESTARTS {
            self.staleness().await?;
            // What has changed may also have changed how the agent is started.
            self.start = None;
            self.start_unless_there(Interval(idle_until.checked_duration_since(Instant::now())?)).await?;
        }
        Some(())
    }

    async fn plan(&self) -> Option<Arc<StartingPoint>> {
        let Self { router, slot, caller, .. } = self;
        let plan = match &self.likely {
            LikelyTask::WithOptions(options) => {
                router.plan_without_task(&slot.provider, *options.clone(), caller).await
            }
            LikelyTask::FollowUpOf(task_id) => router.plan_follow_up(task_id, caller).await,
        };
        router.starting_point(&plan.ok()?).map(Arc::new)
    }

    async fn start_unless_there(&mut self, idle: Interval) -> Option<()> {
        if self.start.is_none() {
            self.start = self.plan().await;
        }
        let start = self.start.clone()?;
        let start_files = start.start_files(&StartFiles::default())?;
        let fits = |spare: &mut WaitingSpare| {
            spare.start == start && *spare.start_files == start_files && spare.supervisor.is_waiting()
        };
        if self.pool().with_spare(&self.slot, fits) == Some(true) {
            return Some(());
        }
        let context = &self.router.context;
        let mut supervisor = Handle::spawn(&context.paths, &context.ambient).await.ok()?;
        supervisor.warm(start.early.clone(), Spares { idle, ..self.limits.clone() }).await.ok()?;
        let spare = WaitingSpare { supervisor, start, start_files: Arc::new(start_files) };
        self.pool().put(&self.slot, spare);
        Some(())
    }

    /// Resolves once the spare's files have changed and come to rest. `None` if it has left.
    async fn staleness(&self) -> Option<()> {
        let start = self.start.as_ref()?;
        let mut last = self.pool().with_spare(&self.slot, |spare| spare.start_files.clone())?;
        loop {
            sleep(BETWEEN_LOOKS).await;
            let now = Arc::new(start.start_files(&last)?);
            let compare = |spare: &mut WaitingSpare| {
                let is_fresh = spare.start_files == now;
                if is_fresh {
                    // With the newest times, the task's own look reads no file again.
                    spare.start_files = now.clone();
                }
                spare.supervisor.is_waiting().then_some(is_fresh)
            };
            let is_fresh = self.pool().with_spare(&self.slot, compare)??;
            if !is_fresh && now == last {
                return Some(());
            }
            last = now;
        }
    }

    fn pool(&self) -> &SparePool {
        self.router.spares.get().expect("only a pool starts a keeper")
    }
}
