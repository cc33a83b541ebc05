//! Letting tasks in: ids, the queue, quota and budgets, each decided within one transaction.

use std::path::PathBuf;

use rusqlite::params;

use super::{Durability, Json, Part, Store, now, to_json};
use crate::policy::budget::{self, Terms};
use crate::policy::{self, Plan};
use crate::task::limits::QUEUED_PER_PROVIDER;
use crate::task::{Access, Attempt, Code, Error, Outcome, Request, Result, State, Task};

pub struct NewTask<'a> {
    pub id: &'a str,
    pub supervisor: &'a str,
    pub group_id: Option<&'a str>,
    pub request: &'a Request,
    pub description: String,
    pub parent: &'a str,
    pub places: &'a [(PathBuf, Access)],
    /// The first that may start or queue is taken. Not empty.
    pub plans: &'a [Plan],
    pub is_route: bool,
    /// The route's providers that were passed over already.
    pub attempts: Vec<Attempt>,
}

pub enum Accepted {
    New(Vec<Task>),
    /// The same request was accepted before.
    Joined(Vec<Task>),
}

impl Store {
    /// The earlier task or group with this id, which must have had the same input. Empty if there is none.
    pub fn join(&self, id: &str, fingerprint: &str) -> Result<Vec<Task>> {
        let tasks = self.select("WHERE id = ?1 OR group_id = ?1 ORDER BY seq", [id])?;
        if let Some(task) = tasks.first()
            && self.value("SELECT fingerprint != ? FROM tasks WHERE seq = ?", params![fingerprint, task.seq])?
        {
            return Err(Error::new(Code::IdConflict, format!("the task `{id}` exists already, with other input"))
                .hint("Choose another id, or send the same input to join that task."));
        }
        Ok(tasks)
    }

    /// Stores a task, or all of a group, as running or queued. A refusal leaves nothing behind.
    /// The fingerprint tells whether a second request with this id is the same one.
    pub fn accept(&self, id: &str, fingerprint: &str, tasks: Vec<NewTask>) -> Result<Accepted> {
        self.write(Durability::Synced, || {
            // After an upgrade, this door's supervisors could not open the store.
            super::known_version(&self.connection)?;
            let earlier = self.join(id, fingerprint)?;
            if !earlier.is_empty() {
                return Ok(Accepted::Joined(earlier));
            }
            tasks.into_iter().map(|new| self.insert(new, fingerprint)).collect::<Result<_>>().map(Accepted::New)
        })
    }

    fn insert(&self, new: NewTask, fingerprint: &str) -> Result<Task> {
        if new.group_id.is_some() {
            // Fails if the id that a member is given is taken.
            self.join(new.id, fingerprint)?;
        }
        let cwd = new.request.cwd.as_deref().map(|cwd| cwd.to_string_lossy());
        let seq = self.value(
                "INSERT INTO tasks (id, supervisor, fingerprint, state, provider, access, cwd, description, parent, created_at, group_id) \
                 VALUES (?, ?, ?, 'queued', '', 'none', ?, ?, ?, ?, ?) RETURNING seq",
                params![new.id, new.supervisor, fingerprint, cwd, new.description, new.parent, now(), new.group_id],
            )?;
        self.put_text(seq, Part::Request, &to_json(new.request))?;
        if !new.places.is_empty() {
            self.put_text(seq, Part::Places, &to_json(&new.places))?;
        }
        self.take_turn(seq, &new.request.lookups)?;
        let mut outcome = Outcome { attempts: new.attempts, ..Outcome::default() };
        for plan in new.plans {
            self.assign(seq, plan, &outcome)?;
            match self.try_start(seq, plan) {
                Ok(has_started) => {
                    if !has_started {
                        self.check_queue(&plan.terms)?;
                        self.note_state(seq, State::Queued)?;
                    }
                    return self.task(seq);
                }
                Err(error) if new.is_route && policy::may_fail_over(&error) => {
                    outcome.attempts.push(Attempt { provider: plan.provider.clone(), error });
                }
                Err(error) => return Err(error),
            }
        }
        Err(policy::no_provider_left(&outcome.attempts))
    }

    /// Those of the caller that the task was confined for.
    pub fn places(&self, seq: i64) -> Result<Vec<(PathBuf, Access)>> {
        Ok(self.part(seq, Part::Places)?.unwrap_or_default())
    }

    /// Starts a queued task if its turn has come.
    pub fn admit(&self, seq: i64, plan: &Plan) -> Result<Task> {
        self.write(Durability::Buffered, || {
            if self.task(seq)?.state == State::Queued {
                self.try_start(seq, plan)?;
            }
            self.task(seq)
        })
    }

    /// Settles the failed launch, and queues the task for its route's next provider.
    pub fn fail_over(&self, seq: i64, failed: Attempt, next: &Plan) -> Result<()> {
        self.write(Durability::Buffered, || {
            self.settle(seq)?;
            let Json::<Outcome>(earlier) = self.value("SELECT outcome FROM tasks WHERE seq = ?", [seq])?;
            let outcome = Outcome { attempts: [earlier.attempts, vec![failed]].concat(), ..Outcome::default() };
            self.execute("UPDATE tasks SET state = 'queued' WHERE seq = ? AND state != 'cancelling'", [seq])?;
            self.assign(seq, next, &outcome)
        })
    }

    /// What a queued task waits for: the one ahead of it, or at the head of the queue, any running one.
    pub fn ahead_of(&self, task: &Task) -> Result<Vec<Task>> {
        let live = "INDEXED BY live_tasks WHERE finished_at IS NULL AND provider = ?1 \
                    AND pool = (SELECT pool FROM tasks WHERE seq = ?2)";
        let parameters = params![task.provider, task.seq];
        let previous =
            self.select(&format!("{live} AND state = 'queued' AND seq < ?2 ORDER BY seq DESC LIMIT 1"), parameters)?;
        if previous.is_empty() {
            self.select(&format!("{live} AND state != 'queued' AND seq != ?2"), parameters)
        } else {
            Ok(previous)
        }
    }

    fn assign(&self, seq: i64, plan: &Plan, outcome: &Outcome) -> Result<()> {
        self.assign_conversation(seq, plan)?;
        let access = <&str>::from(plan.turn.access);
        let workspace = plan.writing.as_ref().map(|writing| to_json(&writing.workspace));
        self.execute(
            "UPDATE tasks SET provider = ?, pool = ?, model = ?, access = ?, outcome = ?, started_at = NULL, pid = NULL, \
             workspace = coalesce(?, workspace) WHERE seq = ?",
            params![plan.provider, plan.terms.pool, plan.model, access, to_json(outcome), workspace, seq],
        )
        .map(drop)
    }

    fn try_start(&self, seq: i64, plan: &Plan) -> Result<bool> {
        let terms = &plan.terms;
        if let Some(resets_at) = self.out_of_quota_until(&terms.account, plan.model.as_deref())? {
            return Err(budget::out_of_quota(terms, resets_at));
        }
        let has_turn: bool = self.value(
            "SELECT count(*) FILTER (WHERE state != 'queued') < ?3 AND count(*) FILTER (WHERE state = 'queued' AND seq < ?2) = 0 \
             FROM tasks INDEXED BY live_tasks WHERE finished_at IS NULL AND provider = ?1 AND pool = ?4",
            params![terms.provider, seq, terms.max_concurrent, terms.pool],
        )?;
        let mut standings = self.standings(&terms.account, &terms.budgets)?;
        if !has_turn {
            // Running tasks may hand back what they reserved before this one starts.
            standings.iter_mut().for_each(|standing| standing.reserved = 0);
            return budget::grant(terms, &standings).map(|_| false);
        }
        let (cap, launched_at) = (budget::grant(terms, &standings)?, now());
        self.reserve(seq, terms, &cap, launched_at)?;
        let sql = "UPDATE tasks SET state = 'running', started_at = ?, cap = ? WHERE seq = ?";
        self.execute(sql, params![launched_at, to_json(&cap), seq])?;
        self.note_state(seq, State::Running).map(|()| true)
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
