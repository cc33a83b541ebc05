//! Letting tasks in: ids, the queue, quota and budgets, each decided within one transaction.

use std::path::{Path, PathBuf};

use rusqlite::params;

use super::{Durability, Json, NewEvent, Part, Store, StoredDiff, now, to_json};
use crate::planner::Planned;
use crate::policy::Plan;
use crate::policy::budget::{self, Grant, Shortage, Terms};
use crate::policy::spec::TaskSpec;
use crate::task::limits::QUEUED_PER_PROVIDER;
use crate::task::{Access, Attempt, Cap, Code, Error, EventKind, Outcome, RequestHead, Result, State, Task};

pub struct NewTask<'a> {
    pub id: &'a str,
    pub supervisor: &'a str,
    pub group_id: Option<&'a str>,
    pub retry_of: Option<&'a Task>,
    pub head: RequestHead,
    pub spec: &'a TaskSpec,
    pub description: String,
    pub parent: &'a str,
    pub started_from: Option<&'a Path>,
    pub places: &'a [(PathBuf, Access)],
    pub diff: Option<&'a StoredDiff>,
    /// Of its plans, the first that may start or queue is taken.
    pub planned: &'a Result<Planned>,
}

pub enum Accepted {
    New(Vec<Task>),
    /// The same request was accepted before.
    Joined(Vec<Task>),
}

/// What keeps a queued task from starting. Tasks are named by their `seq`.
#[derive(Debug, PartialEq)]
pub enum Obstacle {
    /// This task is just ahead of it in the queue.
    Queue(i64),
    /// It is at the head of the queue, and these tasks take all the slots.
    Slots(Vec<i64>),
    /// It has a slot, and waits for a budget.
    Budget(Shortage),
}

enum Admission {
    Granted(Cap),
    Blocked(Obstacle),
}

impl Store {
    /// The earlier task or group with this id, which must have had the same input. Empty if there is none.
    pub fn join(&self, id: &str, fingerprint: &str) -> Result<Vec<Task>> {
        let tasks = self.select("WHERE id = ?1 OR group_id = ?1 ORDER BY seq", [id])?;
        if let Some(task) = tasks.first()
            && self.value("SELECT fingerprint != ? FROM tasks WHERE seq = ?", params![fingerprint, task.seq])?
        {
            return Err(id_conflict(id));
        }
        Ok(tasks)
    }

    /// Stores a task, or all of a group, as running or queued. A refusal leaves nothing behind.
    /// A reviewer that cannot start is stored as failed, as long as another can.
    /// The fingerprint tells whether a second request with this id is the same one.
    /// [`Self::sync`] must follow before the caller is told.
    pub fn accept(&self, id: &str, fingerprint: &str, tasks: Vec<NewTask>) -> Result<Accepted> {
        self.write(Durability::Buffered, || {
            let earlier = self.join(id, fingerprint)?;
            if !earlier.is_empty() {
                return Ok(Accepted::Joined(earlier));
            }
            let tasks: Vec<Task> = tasks.into_iter().map(|new| self.insert(new, fingerprint)).collect::<Result<_>>()?;
            match tasks[0].outcome.error.clone() {
                Some(refusal) if tasks.iter().all(|task| task.state.is_final()) => Err(refusal),
                _ => Ok(Accepted::New(tasks)),
            }
        })
    }

    fn insert(&self, new: NewTask, fingerprint: &str) -> Result<Task> {
        if new.group_id.is_some() {
            // Fails if the id that a member is given is taken.
            self.join(new.id, fingerprint)?;
        }
        let cwd = new.spec.directory().map(|cwd| cwd.to_string_lossy());
        let started_from = new.started_from.map(|folder| folder.to_string_lossy());
        let is_review = new.spec.options.review.is_some();
        let seq = self.value(
            "INSERT INTO tasks \
             (id, supervisor, fingerprint, state, provider, access, cwd, description, parent, created_at, group_id, \
             started_from, is_review) VALUES (?, ?, ?, 'queued', '', 'none', ?, ?, ?, ?, ?, ?, ?) RETURNING seq",
            params![
                new.id,
                new.supervisor,
                fingerprint,
                cwd,
                new.description,
                new.parent,
                now(),
                new.group_id,
                started_from,
                is_review
            ],
        )?;
        self.put_spec(seq, RequestHead { provider: new.spec.provider.clone(), ..new.head }, new.spec.options.clone())?;
        if !new.places.is_empty() {
            self.put_text(seq, Part::Places, &to_json(&new.places))?;
        }
        self.take_turn(seq, new.spec)?;
        self.relate(seq, new.spec, new.retry_of)?;
        if let Some(diff) = new.diff {
            self.put_attached_diff(seq, diff)?;
        }
        let admitted = match new.planned {
            Ok(planned) => self.start_or_queue(seq, planned),
            Err(refusal) => Err(refusal.clone()),
        };
        match admitted {
            Err(refusal) if is_review && refusal.code != Code::StorageFailed => self.refuse(seq, new.spec, refusal)?,
            outcome => outcome?,
        }
        self.task(seq)
    }

    fn refuse(&self, seq: i64, spec: &TaskSpec, refusal: Error) -> Result<()> {
        let outcome = to_json(&Outcome { error: Some(refusal), ..Outcome::default() });
        let sql =
            "UPDATE tasks SET state = 'failed', provider = ?, model = ?, outcome = ?, finished_at = ? WHERE seq = ?";
        self.execute(sql, params![spec.candidates[0].provider.name, spec.options.model, outcome, now(), seq])?;
        self.note_state(seq, State::Failed)
    }

    fn start_or_queue(&self, seq: i64, planned: &Planned) -> Result<()> {
        let mut failover = planned.failover.clone();
        for plan in &planned.plans {
            self.assign(seq, plan, Outcome { attempts: failover.passed_over.clone(), ..Outcome::default() })?;
            let admission = self.admission(seq, &plan.terms, plan.model.as_deref());
            let Some(admission) = failover.judge(&plan.provider, admission)? else { continue };
            if matches!(admission, Admission::Blocked(_)) {
                self.check_queue(&plan.terms)?;
                self.note_state(seq, State::Queued)?;
            }
            return self.record_admission(seq, &plan.terms, &admission);
        }
        Err(failover.exhausted())
    }

    /// Those of the caller that the task was confined for.
    pub fn places(&self, seq: i64) -> Result<Vec<(PathBuf, Access)>> {
        Ok(self.part(seq, Part::Places)?.unwrap_or_default())
    }

    /// Starts a queued task, or returns what is in its way. `None` means that it is queued no more.
    pub fn admit(&self, seq: i64, terms: &Terms, model: Option<&str>) -> Result<Option<Obstacle>> {
        self.write(Durability::Buffered, || {
            if self.task(seq)?.state != State::Queued {
                return Ok(None);
            }
            let admission = self.admission(seq, terms, model)?;
            self.record_admission(seq, terms, &admission)?;
            match admission {
                Admission::Granted(_) => Ok(None),
                Admission::Blocked(obstacle) => Ok(Some(obstacle)),
            }
        })
    }

    /// Whether [`Self::admit`] would find the same obstacle again. It takes no lock, so a task can ask often.
    pub fn is_blocked_by(&self, obstacle: &Obstacle, seq: i64, terms: &Terms, model: Option<&str>) -> bool {
        matches!(self.admission(seq, terms, model), Ok(Admission::Blocked(found)) if found == *obstacle)
    }

    /// Settles the failed launch, and queues the task for its route's next provider.
    pub fn fail_over(&self, seq: i64, failed: Attempt, next: &Plan) -> Result<()> {
        self.write(Durability::Buffered, || {
            self.settle(seq)?;
            let Json::<Outcome>(earlier) = self.value("SELECT outcome FROM tasks WHERE seq = ?", [seq])?;
            let outcome = Outcome { attempts: [earlier.attempts, vec![failed]].concat(), ..Outcome::default() };
            self.execute("UPDATE tasks SET state = 'queued' WHERE seq = ? AND state != 'cancelling'", [seq])?;
            self.assign(seq, next, outcome)
        })
    }

    /// The tasks whose start or end may remove the obstacle.
    pub fn tasks_in_the_way(&self, obstacle: &Obstacle) -> Result<Vec<Task>> {
        let tasks = match obstacle {
            Obstacle::Queue(previous) => to_json(&[previous]),
            Obstacle::Slots(running) => to_json(running),
            Obstacle::Budget(shortage) => to_json(&shortage.holders),
        };
        self.select("WHERE seq IN (SELECT value FROM json_each(?))", [tasks])
    }

    fn assign(&self, seq: i64, plan: &Plan, outcome: Outcome) -> Result<()> {
        let outcome = &Outcome { sandbox: plan.launch.confinement.sandbox_choice(), ..outcome };
        self.assign_conversation(seq, plan)?;
        if !plan.told.is_empty() {
            self.put_text(seq, Part::Told, &to_json(&plan.told))?;
        }
        let access = <&str>::from(plan.turn.access);
        let workspace = plan.workspace_plan.as_ref().map(|workspace_plan| to_json(&workspace_plan.workspace));
        let network = to_json(&plan.launch.confinement.network.allowed);
        self.execute(
            "UPDATE tasks SET provider = ?, pool = ?, model = ?, access = ?, outcome = ?, started_at = NULL, pid = NULL, \
             workspace = coalesce(?, workspace), network = ? WHERE seq = ?",
            params![plan.provider, plan.terms.pool, plan.model, access, to_json(outcome), workspace, network, seq],
        )
        .map(drop)
    }

    /// Whether a queued task may start now. It writes nothing.
    fn admission(&self, seq: i64, terms: &Terms, model: Option<&str>) -> Result<Admission> {
        if let Some(resets_at) = self.out_of_quota_until(&terms.account, model)? {
            return Err(budget::out_of_quota(terms, resets_at));
        }
        let standings = self.standings(&terms.account, &terms.budgets)?;
        if let Some(obstacle) = self.obstacle_in_queue(seq, terms)? {
            budget::check_worth_queueing(terms, &standings)?;
            return Ok(Admission::Blocked(obstacle));
        }
        match budget::grant(terms, &standings)? {
            Grant::Now(cap) => Ok(Admission::Granted(cap)),
            Grant::Later(shortage) => Ok(Admission::Blocked(Obstacle::Budget(shortage))),
        }
    }

    fn obstacle_in_queue(&self, seq: i64, terms: &Terms) -> Result<Option<Obstacle>> {
        let in_pool = "FROM tasks INDEXED BY live_tasks WHERE finished_at IS NULL AND provider = ? AND pool = ?";
        let sql = format!("SELECT max(seq) {in_pool} AND state = 'queued' AND seq < ?");
        if let Some(previous) = self.value(&sql, params![terms.provider, terms.pool, seq])? {
            return Ok(Some(Obstacle::Queue(previous)));
        }
        let sql = format!("SELECT seq {in_pool} AND state != 'queued' ORDER BY seq");
        let running = self.rows(&sql, params![terms.provider, terms.pool], |row| row.get(0))?;
        if running.len() >= terms.max_concurrent as usize {
            return Ok(Some(Obstacle::Slots(running)));
        }
        Ok(None)
    }

    fn record_admission(&self, seq: i64, terms: &Terms, admission: &Admission) -> Result<()> {
        match admission {
            Admission::Granted(cap) => self.start_with_cap(seq, terms, cap),
            Admission::Blocked(Obstacle::Budget(shortage)) => self.note_once(seq, shortage.describe(&terms.account)),
            Admission::Blocked(Obstacle::Queue(_) | Obstacle::Slots(_)) => Ok(()),
        }
    }

    fn start_with_cap(&self, seq: i64, terms: &Terms, cap: &Cap) -> Result<()> {
        let launched_at = now();
        self.reserve(seq, terms, cap, launched_at)?;
        let sql = "UPDATE tasks SET state = 'running', started_at = ?, cap = ? WHERE seq = ?";
        self.execute(sql, params![launched_at, to_json(cap), seq])?;
        self.note_state(seq, State::Running)
    }

    /// Adds a notice, unless that is what the task said last.
    fn note_once(&self, seq: i64, notice: String) -> Result<()> {
        if self.latest_activity(seq)?.is_some_and(|(_, latest)| latest == notice) {
            return Ok(());
        }
        self.add_events(seq, &[NewEvent::new(EventKind::Notice, notice)])
    }

    fn check_queue(&self, terms: &Terms) -> Result<()> {
        let sql = "SELECT count(*) FROM tasks WHERE state = 'queued' AND provider = ?";
        if self.value::<i64>(sql, [&terms.provider])? > QUEUED_PER_PROVIDER {
            return Err(Error::new(
                Code::QueueFull,
                format!("{QUEUED_PER_PROVIDER} tasks are queued for {}", terms.provider),
            )
            .hint("Wait for some to end, or cancel some."));
        }
        Ok(())
    }
}

pub fn id_conflict(id: &str) -> Error {
    Error::new(Code::IdConflict, format!("the task `{id}` exists already, with other input"))
        .hint("Choose another id, or send the same input to join that task.")
}
