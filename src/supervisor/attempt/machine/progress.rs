//! When an attempt's events and charges go to the store.

use super::{AttemptEffect, AttemptMachine, Phase, WRITE_DELAY, answer_adapter};
use crate::store::Progress;
use crate::supervisor::attempt::timers::Timer;
use crate::task::Result;

impl AttemptMachine<'_> {
    pub(super) fn schedule_write(&mut self) {
        if self.is_write_urgent && !self.is_store_busy && !matches!(self.phase, Phase::Stopping(_)) {
            self.timers.set(Timer::Write, self.now);
        } else if self.is_write_urgent || self.is_store_busy || self.transcript.has_pending() {
            self.timers.set_unless_running(Timer::Write, self.now + WRITE_DELAY);
        }
    }

    /// What a locked store does not take is kept for the next write, since waiting for the lock would leave the
    /// agent without its deadline and cap.
    pub(super) fn write(&mut self) -> Result<()> {
        self.gather_progress();
        if std::mem::take(&mut self.is_write_urgent) {
            self.unwritten.charges = self.spending.charges_so_far();
        }
        let is_written = self.store.try_record(self.seq, &self.unwritten);
        self.is_store_busy = is_written != Ok(true);
        // An agent that has answered spends nothing, so a full disk need not cost it the check.
        let has_answered = self.is_checked || matches!(self.phase, Phase::Checking(_));
        if !is_written.or_else(|error| if has_answered { Ok(false) } else { Err(error) })? {
            self.timers.set(Timer::WriteRefused, self.now);
            return Ok(());
        }
        self.unwritten = Progress::default();
        self.effects.push(AttemptEffect::WakeWaiters);
        match std::mem::replace(&mut self.phase, Phase::Running) {
            Phase::AwaitingLedger(reply, turn) => answer_adapter(reply, *turn),
            other => self.phase = other,
        }
        Ok(())
    }

    pub(super) fn gather_progress(&mut self) {
        self.unwritten.events.append(&mut self.transcript.take_pending());
        if let Some(denials) = self.calls.take_denials() {
            self.unwritten.denied = Some(denials);
        }
    }
}
