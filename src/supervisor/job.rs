//! A task from acceptance to its end: the wait for its turn, then each provider of its route.

use std::time::Duration;

use tokio::time::Instant;
use tracing::{debug, warn};

use super::SupervisorContext;
use super::attempt::{self, AttemptEnd};
use super::bell::{self, Bell};
use super::child::Child;
use super::spare::Spare;
use super::workspace_steps::TurnSite;
use crate::policy::{self, Launch, Plan};
use crate::store::Store;
use crate::task::{Attempt, Code, Error, Result, State, Task};

/// How long a task's end is kept in memory for a store that takes no writes.
const STORING_LIMIT: Duration = Duration::from_secs(3600);

pub struct Job<'a> {
    pub context: &'a SupervisorContext,
    pub store: Store,
    pub bell: Bell,
    pub seq: i64,
    pub spare: Option<Spare>,
}

impl Job<'_> {
    pub async fn run(mut self, task: Task, plans: Vec<Plan>) -> Result<()> {
        let seq = self.seq;
        let mut plans = plans.into_iter().skip_while(|plan| plan.provider != task.provider).peekable();
        while let Some(mut plan) = plans.next() {
            let workspace_plan = plan.workspace_plan.clone();
            let site = workspace_plan.as_ref().map(TurnSite::of);
            let prepared = match &site {
                Some(site) => self.open_workspace(&mut plan, site).await,
                None => self.wait_for_turn(&plan).await,
            };
            let mut ending = match prepared {
                Ok(task) => {
                    debug!(provider = %plan.provider, access = %plan.launch.access, "starting an attempt");
                    let cap_hint = policy::budget::cap_hint(&plan.terms.cap, &task.cap);
                    plan.set_cap(task.cap.clone());
                    let mut ending = attempt::run(&mut self, &task, &plan).await;
                    if let Some(error) = ending.error.as_mut().filter(|error| error.code == Code::CapReached) {
                        error.hint = cap_hint;
                    }
                    ending
                }
                Err(error) => AttemptEnd::without_agent(error),
            };
            // It is still there if the task ended before it needed an agent.
            self.dismiss_spare().await;
            // A success is told at once, and the agent winds down after, unless its workspace is to be read or its
            // thread to be taken over. Any other end is told only when no process is left.
            let is_taken_over = site.is_some() || task.conversation_id.is_some();
            match ending.child.take() {
                Some(child) if ending.error.is_some() => child.stop().await,
                Some(child) if is_taken_over => child.silence().await,
                winding_down => ending.child = winding_down,
            }
            let check = ending.checked.take();
            let mut collected = None;
            if let Some(site) = &site {
                let progress = std::mem::take(&mut ending.progress);
                self.write_until_stored(|store| store.record(seq, &progress)).await?;
                collected = self.collect(&plan, site).await;
            }
            let changes = collected.as_ref().map(|found| found.as_ref().map(|found| &found.description.changes));
            if let Some(reported) = &ending.reported_error
                && policy::failover::may_fail_over_after_launch(reported, changes)
                && let Some(error) = ending.error.clone()
                && let Some(next) = plans.peek()
            {
                debug!(error = %error.code, next = %next.provider, "failing over");
                let failed = Attempt { provider: plan.provider, error };
                // Waiters must not hear that a task is over when another agent is yet to run it.
                self.retry(|store| store.record(seq, &ending.progress), Bell::ring).await?;
                self.retry(|store| store.fail_over(seq, failed.clone(), next), Bell::ring).await?;
                self.bell.ring();
                continue;
            }
            if let Some(site) = &site
                && let Some(collected) = collected
            {
                let closed = self.close_workspace(&task, site, collected, check).await;
                ending.error = ending.error.or(closed.err());
            }
            self.finish(ending).await?;
            if site.is_some() {
                self.remove_surplus_copies();
            }
            break;
        }
        Ok(())
    }

    async fn finish(
        &mut self,
        AttemptEnd { error, answer, answer_cut, progress, child, .. }: AttemptEnd,
    ) -> Result<()> {
        let seq = self.seq;
        let finish = |store: &Store| store.finish(seq, &progress, &answer, answer_cut, error.clone());
        let is_stored = finish(&self.store).is_ok();
        let code = error.as_ref().map(|error| tracing::field::display(error.code));
        debug!(state = %State::after(error.as_ref()), error = code, is_stored, "the task ended");
        self.bell.ring();
        self.store.sync();
        if let Some(child) = child {
            child.stop().await;
        }
        if !is_stored {
            self.write_until_stored(finish).await?;
            self.store.sync();
        }
        Ok(())
    }

    /// Tries a write until the store takes it, so that a full disk loses neither an answer nor a charge.
    /// Only once the agent has stopped.
    pub(super) async fn write_until_stored(&mut self, write: impl Fn(&Store) -> Result<()>) -> Result<()> {
        self.retry(write, Bell::ring_unstored).await
    }

    async fn retry(&mut self, write: impl Fn(&Store) -> Result<()>, tell_waiters: fn(&mut Bell)) -> Result<()> {
        let give_up = Instant::now() + STORING_LIMIT;
        let mut has_warned = false;
        loop {
            match write(&self.store) {
                Err(error) if error.code == Code::StorageFailed && !self.is_cut_off() && Instant::now() < give_up => {
                    if !has_warned {
                        warn!("the store takes no writes, so the supervisor keeps trying: {error}");
                        has_warned = true;
                    }
                    tell_waiters(&mut self.bell);
                    tokio::time::sleep(bell::PATROL).await;
                }
                written => return written,
            }
        }
    }

    fn is_cut_off(&self) -> bool {
        self.store.is_gone() || !self.context.has_bell()
    }

    /// The task as it is now, unless it must stop.
    pub fn look(&self) -> Result<Task> {
        if self.is_cut_off() {
            // Its spending would count against no budget, and nobody could cancel it.
            return Err(Error::new(Code::StorageFailed, "errand's state was deleted while the task ran")
                .hint("Start the task again."));
        }
        let task = self.store.task(self.seq)?;
        if is_wanted(&task, &self.bell) { Ok(task) } else { Err(cancelled()) }
    }

    /// Resolves with the reason once the task must stop. Safe to cancel.
    pub async fn cancellation(&mut self) -> Error {
        loop {
            match self.look() {
                Ok(_) => self.bell.rung().await,
                Err(reason) => return reason,
            }
        }
    }

    /// The spare's agent if it is this very launch, or else a new one. Either way, the project's secrets are hidden.
    pub async fn agent_for(&mut self, launch: &Launch) -> Result<Child> {
        if let Some(spare) = self.spare.take()
            && let Some(child) = spare.take_for(launch).await
        {
            debug!("using the spare's agent");
            return Ok(child);
        }
        let mut child = self.unless_cancelled(Child::start(self.context, launch)).await?;
        if let Err(error) = self.unless_cancelled(child.mask_secrets(&launch.confinement)).await {
            child.stop().await;
            return Err(error);
        }
        Ok(child)
    }

    pub(super) async fn unless_cancelled<T>(&mut self, work: impl Future<Output = Result<T>>) -> Result<T> {
        tokio::select! {
            biased;
            reason = self.cancellation() => Err(reason),
            done = work => done,
        }
    }

    /// Ends what was started ahead of the task.
    pub(super) async fn dismiss_spare(&mut self) {
        drop(self.context.take_keeper());
        if let Some(spare) = self.spare.take() {
            spare.dismiss().await;
        }
    }
}

pub fn is_wanted(task: &Task, bell: &Bell) -> bool {
    !bell.is_told_to_stop && task.state != State::Cancelling && !task.state.is_final()
}

pub fn cancelled() -> Error {
    Error::new(Code::Cancelled, "the task was cancelled").hint("`errand retry` starts it again.")
}
