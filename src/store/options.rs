//! The options that were chosen for a conversation's coming turns.

use rusqlite::params;

use super::{Durability, Json, Store, to_json};
use crate::task::{Result, TaskOptions};

impl Store {
    pub fn options(&self, conversation: &str) -> Result<Option<TaskOptions>> {
        let sql = "SELECT options FROM conversations WHERE id = ? AND options IS NOT NULL";
        Ok(self.rows(sql, [conversation], |row| Ok(row.get::<_, Json<_>>(0)?.0))?.pop())
    }

    pub fn put_options(&self, conversation: &str, options: &TaskOptions) -> Result<()> {
        let sql = "UPDATE conversations SET options = ? WHERE id = ?";
        self.write(Durability::Synced, || self.execute(sql, params![to_json(options), conversation]).map(drop))
    }
}
