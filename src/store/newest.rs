//! A project's newest task, and those of its tasks that have not ended.

use super::{Reaches, Store};
use crate::task::{Result, Task};

impl Store {
    pub fn newest(&self, reaches: Reaches) -> Result<Option<Task>> {
        Ok(self.select_reached("ORDER BY seq DESC", [], reaches, 1)?.pop())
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
