//! A queued task's wait for a slot, and for its share of the budgets.

use super::job::{Job, cancelled};
use super::{Watcher, bell};
use crate::config::LatestConfig;
use crate::policy::Plan;
use crate::policy::budget::{self, Terms};
use crate::store::{NewEvent, Obstacle, Progress};
use crate::task::{EventKind, Result, State, Task};

const BROKEN_CONFIG_NOTICE: &str = "errand's config is broken, so the task keeps the budgets that it was \
                                    accepted with; `errand config` says what is wrong";

/// The terms that a queued task is admitted under.
enum TermsInForce<'a> {
    /// With the budgets that the config has now.
    Renewed(Terms),
    /// As the task was accepted, since the config is broken.
    Accepted(&'a Terms),
}

impl TermsInForce<'_> {
    fn terms(&self) -> &Terms {
        match self {
            Self::Renewed(terms) => terms,
            Self::Accepted(terms) => terms,
        }
    }
}

impl Job<'_> {
    /// Returns the task once it is running.
    pub(super) async fn wait_for_turn(&mut self, plan: &Plan) -> Result<Task> {
        let mut config = LatestConfig::default();
        let mut watcher = Watcher::new(&self.context.paths);
        loop {
            let task = self.look()?;
            match task.state {
                State::Queued => {}
                State::Running => return Ok(task),
                _ => return Err(cancelled()),
            }
            // A spare could be stale by the time the turn comes.
            self.dismiss_spare().await;
            self.look()?;
            let obstacle = self.try_to_start(plan, &mut config)?;
            self.bell.ring();
            if let Some(obstacle) = obstacle {
                tracing::debug!(for_budget = matches!(obstacle, Obstacle::Budget(_)), "waiting in the queue");
                self.wait_for_change(&obstacle, plan, &mut config, &mut watcher).await?;
            }
        }
    }

    fn try_to_start(&self, plan: &Plan, config: &mut LatestConfig) -> Result<Option<Obstacle>> {
        let in_force = self.terms_in_force(plan, config)?;
        let admitted = self.store.admit(self.seq, in_force.terms(), plan.model.as_deref());
        let is_still_queued = matches!(admitted, Ok(Some(_)));
        if matches!(in_force, TermsInForce::Accepted(_)) && !is_still_queued {
            let events = vec![NewEvent::new(EventKind::Notice, BROKEN_CONFIG_NOTICE.into())];
            self.store.record(self.seq, &Progress { events, ..Progress::default() })?;
        }
        admitted
    }

    /// Returns once the obstacle is gone, or another has taken its place.
    async fn wait_for_change(
        &mut self,
        obstacle: &Obstacle,
        plan: &Plan,
        config: &mut LatestConfig,
        watcher: &mut Watcher,
    ) -> Result<()> {
        // No bell rings when a budget is raised or its period ends.
        let needs_patrol = matches!(obstacle, Obstacle::Budget(_));
        loop {
            watcher.observe(&self.store, &self.store.tasks_in_the_way(obstacle)?)?;
            // Only what is still in the way, now that its bell is heard, is sure to wake this task.
            let in_force = self.terms_in_force(plan, config)?;
            if !self.store.is_blocked_by(obstacle, self.seq, in_force.terms(), plan.model.as_deref()) {
                return Ok(());
            }
            tokio::select! {
                () = watcher.changed() => {}
                () = tokio::time::sleep(bell::PATROL), if needs_patrol => {}
                reason = self.cancellation() => return Err(reason),
            }
        }
    }

    fn terms_in_force<'a>(&self, plan: &'a Plan, config: &mut LatestConfig) -> Result<TermsInForce<'a>> {
        match config.get(&self.context.paths) {
            Ok(config) => budget::renewed_terms(plan, &config).map(TermsInForce::Renewed),
            Err(_) => Ok(TermsInForce::Accepted(&plan.terms)),
        }
    }
}
