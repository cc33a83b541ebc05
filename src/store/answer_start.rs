//! Where a task's answer begins in its transcript.

use super::Store;
use crate::task::Result;

impl Store {
    /// The cursor that the agent's last text comes after. A line of its log does not part a text.
    pub fn cursor_before_answer(&self, seq: i64) -> Result<i64> {
        self.value(
            "SELECT coalesce(max(cursor), 0) FROM events WHERE task = ?1 AND kind NOT IN ('text', 'log') \
             AND cursor < (SELECT max(cursor) FROM events WHERE task = ?1 AND kind = 'text')",
            [seq],
        )
    }
}
