//! Finding, cancelling and removing tasks.

use std::collections::HashMap;
use std::path::PathBuf;

use jiff::Timestamp;
use rusqlite::{Row, named_params, params};
use serde::Deserialize;
use utoipa::IntoParams;

use super::search::{IS_FOUND, words_query};
use super::{Durability, EnumName, Json, Millis, Store};
use crate::host::blocking;
use crate::task::{Code, Error, Result, State, Task, TaskSites, text};

const SELECT: &str = "SELECT seq, id, supervisor, state, provider, model, access, cwd, description, parent, \
                      created_at, started_at, finished_at, pid, cap, outcome, group_id, workspace, decision, \
                      conversation, replayed, follows, retry_of, network, started_from, is_review, \
                      (SELECT check_state FROM verdicts WHERE task = seq) AS check_state FROM tasks";

/// Whether the caller may know of a task.
pub type Reaches<'a> = &'a dyn Fn(&TaskSites) -> bool;

#[derive(Clone, Debug, Default, Deserialize, IntoParams)]
#[serde(default, deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub struct Filter {
    pub state: Option<State>,
    pub provider: Option<String>,
    /// Only tasks in this directory or below it, by its absolute path.
    pub project: Option<String>,
    /// Words that must all be in the prompt, answer, description, provider, model, directory or id.
    pub search: Option<String>,
    /// Only tasks older than the one with this id.
    pub before: Option<String>,
    pub limit: Option<u32>,
}

impl Store {
    pub(super) fn select(&self, clauses: &str, parameters: impl rusqlite::Params) -> Result<Vec<Task>> {
        self.rows(&format!("{SELECT} {clauses}"), parameters, read)
    }

    pub(super) fn select_one(&self, clauses: &str, parameters: impl rusqlite::Params) -> Result<Option<Task>> {
        self.row(&format!("{SELECT} {clauses}"), parameters, read)
    }

    /// Up to `limit` of the tasks that the clauses select and the caller reaches, in the clauses' order.
    pub(super) fn select_reached(
        &self,
        clauses: &str,
        parameters: impl rusqlite::Params,
        reaches: Reaches,
        limit: usize,
    ) -> Result<Vec<Task>> {
        blocking(|| {
            let mut statement = self.connection.prepare_cached(&format!("{SELECT} {clauses}"))?;
            let mut rows = statement.query(parameters)?;
            // Many tasks share a directory, and judging one may take a look at the disk.
            let mut judged = HashMap::new();
            let mut tasks = Vec::new();
            while tasks.len() < limit
                && let Some(row) = rows.next()?
            {
                if *judged.entry(read_sites(row)?).or_insert_with_key(reaches) {
                    tasks.push(read(row)?);
                }
            }
            Ok(tasks)
        })
    }

    pub fn task(&self, seq: i64) -> Result<Task> {
        self.select_one("WHERE seq = ?", [seq])?.ok_or_else(removed)
    }

    /// The task as it is now. In a database that was deleted and made anew, its number may be another's.
    pub fn refresh(&self, task: &Task) -> Result<Task> {
        self.select_one("WHERE seq = ? AND supervisor = ?", params![task.seq, task.supervisor])?.ok_or_else(removed)
    }

    pub fn task_with_id(&self, id: &str) -> Result<Option<Task>> {
        self.select_one("WHERE id = ?", [id])
    }

    /// Has SQLite read the schema now, which it otherwise does in a task's first query.
    pub fn warm_up(&self) -> Result<()> {
        self.task_with_id("").map(drop)
    }

    /// The supervisor of every task.
    pub fn supervisors(&self) -> Result<std::collections::HashSet<String>> {
        Ok(self.rows("SELECT supervisor FROM tasks", [], |row| row.get(0))?.into_iter().collect())
    }

    /// The task with this id, or the only one whose id starts with it.
    pub fn find(&self, prefix: &str, reaches: Reaches) -> Result<Task> {
        let shown = text::label(prefix);
        let clauses = "WHERE id >= ?1 AND id < ?1 || '~' AND ?1 != '' ORDER BY id";
        let mut found = self.select_reached(clauses, [prefix], reaches, 4)?;
        match found.as_slice() {
            [] => Err(Error::new(Code::NotFound, format!("there is no task `{shown}`"))
                .hint("`errand list` and task_list show the tasks.")),
            [first, others @ ..] if others.is_empty() || first.id == prefix => Ok(found.swap_remove(0)),
            _ => {
                let ids: Vec<&str> = found.iter().map(|task| task.id.as_str()).collect();
                let is_group = found.iter().any(|task| task.group_id.as_deref() == Some(prefix));
                Err(Error::invalid(
                    format!("`{shown}` fits several tasks, such as {}", ids.join(", ")),
                    if is_group { "It is a group, and this takes one of its tasks." } else { "Give more of the id." },
                ))
            }
        }
    }

    /// The tasks that were started together under this id, in the order of their providers.
    pub fn group(&self, id: &str, reaches: Reaches) -> Result<Vec<Task>> {
        self.select_reached("WHERE group_id = ? ORDER BY seq", [id], reaches, usize::MAX)
    }

    /// Newest first.
    pub fn list(&self, filter: &Filter, reaches: Reaches) -> Result<Vec<Task>> {
        let before =
            filter.before.as_deref().map(|id| self.find(id, reaches)).transpose()?.map_or(i64::MAX, |task| task.seq);
        // Written out in two ways so that the index on state is used.
        let state = if filter.state.is_some() { "state = :state" } else { ":state IS NULL" };
        let search = filter.search.as_deref().map(str::trim).filter(|search| !search.is_empty());
        let is_found = if search.is_some() {
            self.update_search_index()?;
            IS_FOUND
        } else {
            "coalesce(:words, :search, :unsearched) IS NULL"
        };
        let clauses = format!(
            "WHERE {state} AND seq < :before AND (:provider IS NULL OR provider = :provider) \
             AND (:project IS NULL OR instr(cwd || '/', rtrim(:project, '/') || '/') = 1) \
             AND ({is_found}) ORDER BY seq DESC"
        );
        self.select_reached(
            &clauses,
            named_params! {
                ":state": filter.state.map(<&str>::from),
                ":before": before,
                ":provider": filter.provider,
                ":project": filter.project,
                ":search": search,
                ":words": search.map(words_query),
                ":unsearched": search.map(|search| self.unsearched_part(search)),
            },
            reaches,
            filter.limit.unwrap_or(20) as usize,
        )
    }

    /// Those of all tasks, the most recently used first.
    pub fn directories(&self) -> Result<Vec<PathBuf>> {
        let sql = "SELECT cwd FROM tasks WHERE cwd IS NOT NULL GROUP BY cwd ORDER BY max(seq) DESC";
        self.rows(sql, [], |row| row.get::<_, String>(0).map(PathBuf::from))
    }

    pub fn has_reached_turn(&self, conversation: &str, reaches: Reaches) -> Result<bool> {
        Ok(!self.select_reached("WHERE conversation = ?", [conversation], reaches, 1)?.is_empty())
    }

    pub fn live_tasks(&self) -> Result<Vec<Task>> {
        self.select("INDEXED BY live_tasks WHERE finished_at IS NULL", [])
    }

    /// Records the wish. The task's supervisor carries it out.
    pub fn request_cancel(&self, task: &Task) -> Result<()> {
        self.write(Durability::Buffered, || self.mark_cancelling(task))
    }

    /// Returns false, having written nothing, if another process keeps the lock.
    pub fn try_request_cancel(&self, task: &Task) -> Result<bool> {
        self.try_write(|| self.mark_cancelling(task))
    }

    fn mark_cancelling(&self, task: &Task) -> Result<()> {
        let sql = "UPDATE tasks SET state = 'cancelling' \
                   WHERE seq = ? AND supervisor = ? AND finished_at IS NULL AND state != 'cancelling'";
        match self.execute(sql, params![task.seq, task.supervisor])? {
            0 => Ok(()),
            _ => self.note_state(task.seq, State::Cancelling),
        }
    }

    /// The tasks that ended by then.
    pub fn finished_by(&self, moment: Timestamp) -> Result<Vec<i64>> {
        self.rows("SELECT seq FROM tasks WHERE finished_at <= ?", [moment.as_millisecond()], |row| row.get(0))
    }

    /// Those among them that have a workspace.
    pub fn with_workspace_finished_by(&self, moment: Timestamp) -> Result<Vec<Task>> {
        self.select("WHERE workspace_id IS NOT NULL AND finished_at <= ?", [moment.as_millisecond()])
    }

    /// Removes tasks with their texts, events and indexed words. The ledger keeps what they spent.
    /// Their bytes stay in the files until [`Self::erase_removed`].
    pub fn remove(&self, tasks: &[i64]) -> Result<()> {
        // In batches, so that running tasks can write in between.
        for batch in tasks.chunks(500) {
            self.write(Durability::Buffered, || {
                for seq in batch {
                    self.execute("DELETE FROM tasks WHERE seq = ?", [seq])?;
                }
                self.unindex(batch)
            })?;
        }
        Ok(())
    }
}

#[cfg(test)]
impl Store {
    pub fn add_running_task(&self) -> Result<Task> {
        let sql = "INSERT INTO tasks (id, supervisor, fingerprint, state, provider, access, description, parent, created_at, started_at) \
                   VALUES (hex(randomblob(8)), '', '', 'running', 'p', 'read', '', '', ?1, ?1) RETURNING seq";
        self.task(self.value(sql, [super::now()])?)
    }
}

fn removed() -> Error {
    Error::new(Code::NotFound, "the task has been removed")
        .hint("`errand gc` removes finished tasks, and deleting the state directory stops and removes all.")
}

fn read_sites(row: &Row) -> rusqlite::Result<TaskSites> {
    let path = |column| row.get::<_, Option<String>>(column).map(|path| path.map(PathBuf::from));
    Ok(TaskSites { cwd: path("cwd")?, started_from: path("started_from")? })
}

fn read(row: &Row) -> rusqlite::Result<Task> {
    let moment = |column| Ok::<_, rusqlite::Error>(row.get::<_, Option<Millis>>(column)?.map(|moment| moment.0));
    Ok(Task {
        seq: row.get(0)?,
        id: row.get(1)?,
        supervisor: row.get(2)?,
        state: row.get::<_, EnumName<_>>(3)?.0,
        provider: row.get(4)?,
        model: row.get(5)?,
        access: row.get::<_, EnumName<_>>(6)?.0,
        cwd: row.get::<_, Option<String>>(7)?.map(Into::into),
        description: row.get(8)?,
        parent: row.get(9)?,
        created_at: row.get::<_, Millis>(10)?.0,
        started_at: moment(11)?,
        finished_at: moment(12)?,
        pid: row.get(13)?,
        cap: row.get::<_, Json<_>>(14)?.0,
        outcome: row.get::<_, Json<_>>(15)?.0,
        group_id: row.get(16)?,
        workspace: row.get::<_, Option<Json<_>>>(17)?.map(|json| json.0),
        decision: row.get::<_, Option<EnumName<_>>>(18)?.map(|name| name.0),
        conversation_id: row.get("conversation")?,
        replayed: row.get("replayed")?,
        check_state: row.get::<_, Option<EnumName<_>>>("check_state")?.map(|name| name.0),
        is_review: row.get("is_review")?,
        follows: row.get("follows")?,
        retry_of: row.get("retry_of")?,
        network: row.get::<_, Json<_>>("network")?.0,
    })
}
