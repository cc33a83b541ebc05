//! The options that were chosen for a conversation's coming turns.

use rusqlite::params;

use super::{Durability, Json, Store, to_json};
use crate::task::{Access, OptionName, Result, TaskOptions};

impl Store {
    pub fn options(&self, conversation: &str) -> Result<Option<TaskOptions>> {
        let sql = "SELECT options FROM conversations WHERE id = ? AND options IS NOT NULL";
        self.row(sql, [conversation], |row| Ok(row.get::<_, Json<_>>(0)?.0))
    }

    pub fn put_options(&self, conversation: &str, options: &TaskOptions) -> Result<()> {
        self.write(Durability::Synced, || self.set_options(conversation, options))
    }

    fn set_options(&self, conversation: &str, options: &TaskOptions) -> Result<()> {
        let sql = "UPDATE conversations SET options = ? WHERE id = ?";
        self.execute(sql, params![to_json(options), conversation]).map(drop)
    }

    /// Changes one option in one transaction, so that no other process's choice is lost.
    pub fn change_option(
        &self,
        conversation: &str,
        name: OptionName,
        change: impl FnOnce(Option<TaskOptions>) -> Result<TaskOptions>,
    ) -> Result<()> {
        self.write(Durability::Synced, || {
            let options = change(self.options(conversation)?)?;
            self.set_options(conversation, &options)?;
            if name == OptionName::Access {
                self.execute("UPDATE conversations SET is_access_raised = 0 WHERE id = ?", [conversation])?;
            }
            Ok(())
        })
    }

    /// The most that a follow-up may inherit: the access that was chosen, unless a turn has asked for more since.
    pub fn access_ceiling(&self, conversation: &str) -> Result<Option<Access>> {
        let sql = "SELECT options FROM conversations WHERE id = ? AND options IS NOT NULL AND NOT is_access_raised";
        let options = self.row(sql, [conversation], |row| row.get::<_, Json<TaskOptions>>(0))?;
        Ok(options.and_then(|Json(options)| options.access))
    }

    /// The choice itself stays, since its client still shows it and must not get more than that.
    pub(super) fn note_named_access(&self, conversation: &str, named: Access) -> Result<()> {
        if self.access_ceiling(conversation)?.is_some_and(|ceiling| named > ceiling) {
            self.execute("UPDATE conversations SET is_access_raised = 1 WHERE id = ?", [conversation])?;
        }
        Ok(())
    }
}
