//! Gives a task again to a workspace that has outlived its database.

use rusqlite::params;

use super::{Durability, Store, now, to_json};
use crate::task::{Access, Code, Error, Outcome, RequestHead, Result, TaskOptions};
use crate::workspace::WorkspaceLabel;

impl Store {
    /// Whether a task or a conversation has the workspace with this id.
    pub fn knows_workspace(&self, id: &str) -> Result<bool> {
        let sql = "SELECT EXISTS (SELECT 1 FROM tasks WHERE workspace_id = ?1) OR EXISTS (SELECT 1 FROM conversations \
                   WHERE (beginning ->> '$.workspace.site') || '/' || (beginning ->> '$.workspace.slot') = ?1)";
        self.value(sql, [id])
    }

    /// Adds an `orphaned` task with that workspace, unless another process just has.
    pub fn recover(&self, id: &str, label: &WorkspaceLabel) -> Result<()> {
        let error = Error::new(Code::Orphaned, "the task's record was lost, and only its workspace was recovered")
            .hint("`errand diff` shows the work. Keep it with `errand apply --force`, or run `errand discard`.");
        let outcome = to_json(&Outcome { error: Some(error), ..Outcome::default() });
        let WorkspaceLabel { workspace, provider, .. } = label;
        let cwd = workspace.origin.as_ref().map(|origin| origin.to_string_lossy());
        let sql = "INSERT INTO tasks (id, supervisor, fingerprint, state, provider, access, cwd, description, parent, \
                   created_at, finished_at, outcome, workspace, takes_letters) \
                   VALUES (?1, ?1, '', 'orphaned', ?2, 'write', ?3, 'Recovered work', '', ?4, ?4, ?5, ?6, 0) RETURNING seq";
        self.write(Durability::Synced, || {
            if self.knows_workspace(&workspace.id())? {
                return Ok(());
            }
            let seq = self.value(sql, params![id, provider, cwd, now(), outcome, to_json(workspace)])?;
            let head = RequestHead { provider: Some(provider.clone()), ..RequestHead::default() };
            self.put_spec(seq, head, TaskOptions { access: Some(Access::Write), ..TaskOptions::default() })
        })
    }
}
