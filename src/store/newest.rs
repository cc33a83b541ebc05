//! A project's or a parent's newest task, and a project's tasks that have not ended.

use super::{Reaches, Store};
use crate::task::{Result, Task};

impl Store {
    pub fn newest(&self, reaches: Reaches) -> Result<Option<Task>> {
        Ok(self.select_reached("ORDER BY seq DESC", [], reaches, 1)?.pop())
    }

    /// Among the last thousand, since a parent that has never delegated must not cost a look at every task.
    pub fn newest_of_parent(&self, parent: &str) -> Result<Option<Task>> {
        let newest = "WHERE seq > (SELECT max(seq) FROM tasks) - 1000 AND parent = ? ORDER BY seq DESC LIMIT 1";
        self.select_one(newest, [parent])
    }

    /// Whether a task or a group has exactly this id.
    pub fn has_id(&self, id: &str, reaches: Reaches) -> Result<bool> {
        Ok(!self.select_reached("WHERE id = ?1 OR group_id = ?1", [id], reaches, 1)?.is_empty())
    }

    /// Oldest first.
    pub fn unfinished(&self, reaches: Reaches) -> Result<Vec<Task>> {
        self.select_reached("INDEXED BY live_tasks WHERE finished_at IS NULL ORDER BY seq", [], reaches, usize::MAX)
    }
}
