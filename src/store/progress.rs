//! What a supervisor writes as its task runs and ends.

use rusqlite::params;

use super::{Charges, Durability, NewEvent, Part, Store, now, to_json};
use crate::task::{Code, Denial, Error, Outcome, PlanWindow, Position, Result, State};

/// What has happened since the last write. Empty fields change nothing.
#[derive(Default)]
pub struct Progress {
    pub events: Vec<NewEvent>,
    pub model: Option<String>,
    pub pid: Option<u32>,
    pub position: Option<Position>,
    /// All denials so far.
    pub denied: Option<Vec<Denial>>,
    pub charges: Option<Charges>,
    /// With the account that they belong to.
    pub windows: Vec<(String, PlanWindow)>,
}

impl Store {
    pub fn record(&self, seq: i64, progress: &Progress) -> Result<()> {
        self.write(Durability::Buffered, || self.put_progress(seq, progress))
    }

    /// Returns false, having written nothing, if another process keeps the lock.
    pub fn try_record(&self, seq: i64, progress: &Progress) -> Result<bool> {
        self.try_write(|| self.put_progress(seq, progress))
    }

    /// Ends the task, with its answer, last events and settlement in one transaction. [`Self::sync`] must follow.
    pub fn finish(
        &self,
        seq: i64,
        progress: &Progress,
        answer: &str,
        answer_cut: bool,
        error: Option<Error>,
    ) -> Result<()> {
        self.write(Durability::Buffered, || {
            let task = self.task(seq)?;
            if task.state.is_final() {
                return Ok(());
            }
            self.put_progress(seq, progress)?;
            self.put_text(seq, Part::Answer, answer)?;
            self.settle(seq)?;
            let state = State::after(error.as_ref());
            let denied = progress.denied.clone().unwrap_or(task.outcome.denied);
            let outcome = to_json(&Outcome { error, answer_cut, denied, ..task.outcome });
            let sql = "UPDATE tasks SET state = ?, finished_at = ?, outcome = ? WHERE seq = ?";
            self.execute(sql, params![<&str>::from(state), now(), outcome, seq])?;
            self.note_state(seq, state)
        })
    }

    /// Ends a task whose supervisor is gone, with what it had said by then.
    pub fn orphan(&self, seq: i64) -> Result<()> {
        let error = Error::new(Code::Orphaned, "the task's supervisor died, and the agent was stopped")
            .hint("`errand retry` starts it again. If this recurs, `errand logs` may say why.");
        let (answer, is_cut) = self.streamed_text(seq)?;
        self.finish(seq, &Progress::default(), &answer, is_cut, Some(error))?;
        self.sync();
        Ok(())
    }

    /// Makes all that is committed survive a power cut. Apart from the commit, it need hold nobody up: a disk may take
    /// longer for it than an agent does to begin.
    pub fn sync(&self) {
        let log = self.directory.join("errand.db-wal");
        if let Err(cause) = crate::host::blocking(|| std::fs::File::open(log)?.sync_data()) {
            tracing::warn!("the store could not be synced to the disk: {cause}");
        }
    }

    fn put_progress(&self, seq: i64, progress: &Progress) -> Result<()> {
        self.add_events(seq, &progress.events)?;
        if progress.model.is_some() || progress.pid.is_some() || progress.denied.is_some() {
            self.execute(
                "UPDATE tasks SET model = coalesce(?1, model), pid = coalesce(?2, pid), \
                 outcome = iif(?3 IS NULL, outcome, json_set(outcome, '$.denied', json(?3))) WHERE seq = ?4",
                params![progress.model, progress.pid, progress.denied.as_ref().map(to_json), seq],
            )?;
        }
        if let Some(position) = &progress.position {
            self.bind(seq, position)?;
        }
        if let Some(charges) = &progress.charges {
            self.charge(seq, charges)?;
        }
        progress.windows.iter().try_for_each(|(account, window)| self.put_window(account, window))
    }
}
