//! Which task follows which, and which runs another again.

use rusqlite::params;

use super::Store;
use crate::policy::spec::{TaskSpec, TaskThread};
use crate::task::{Result, Task};

const MOST_RELATED: u32 = 1000;

impl Store {
    /// Records where a task that is being accepted comes from. A task that `gc` has just removed is left out.
    pub(super) fn relate(&self, seq: i64, spec: &TaskSpec, retry_of: Option<&Task>) -> Result<()> {
        let follows = self.followed_turn(spec);
        if follows.is_none() && retry_of.is_none() {
            return Ok(());
        }
        let sql = "UPDATE tasks SET follows = (SELECT id FROM tasks WHERE seq = ?), \
                   retry_of = (SELECT id FROM tasks WHERE seq = ?) WHERE seq = ?";
        self.execute(sql, params![follows, retry_of.map(|task| task.seq), seq]).map(drop)
    }

    fn followed_turn(&self, spec: &TaskSpec) -> Option<i64> {
        let named = spec.options.earlier()?;
        match &spec.thread {
            TaskThread::Kept(kept) if kept.replay.is_empty() => {
                kept.latest_turn.or_else(|| kept.conversation.beginning.fork.as_ref()?.turn)
            }
            _ => self.find(named, &|_| true).ok().map(|task| task.seq),
        }
    }

    /// The task, and all that follow-ups and retries connect it with. Oldest first, and the nearest if they are many.
    pub fn related(&self, task: &Task) -> Result<Vec<Task>> {
        self.select(
            "WHERE id IN (WITH RECURSIVE family(member) AS ( \
                 SELECT ?1 \
                 UNION SELECT follows FROM tasks JOIN family ON id = member WHERE follows IS NOT NULL \
                 UNION SELECT retry_of FROM tasks JOIN family ON id = member WHERE retry_of IS NOT NULL \
                 UNION SELECT id FROM tasks JOIN family ON follows = member \
                 UNION SELECT id FROM tasks JOIN family ON retry_of = member \
                 LIMIT ?2 \
             ) SELECT member FROM family) ORDER BY seq",
            params![task.id, MOST_RELATED],
        )
    }
}
