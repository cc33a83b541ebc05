//! What is stored of a task's spec: enough to show it, to follow it up and to run it again.

use rusqlite::{Transaction, params};
use rusqlite_migration::{HookError, HookResult};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use super::texts::pieces;
use super::{Part, Store, failure, to_json};
use crate::task::{Request, RequestHead, Result, TaskOptions};

/// A new option needs no new version, since a missing one is unset. A change of meaning does, with a migration.
const SPEC_VERSION: u32 = 2;

#[derive(Serialize, Deserialize)]
struct StoredSpec {
    version: u32,
    head: RequestHead,
    options: TaskOptions,
}

impl Store {
    pub(super) fn put_spec(&self, seq: i64, head: RequestHead, options: TaskOptions) -> Result<()> {
        self.put_text(seq, Part::Spec, &to_json(&StoredSpec { version: SPEC_VERSION, head, options }))
    }

    /// A request for the same task, with all that was resolved and inherited.
    pub fn request(&self, seq: i64) -> Result<Request> {
        match self.part(seq, Part::Spec)? {
            Some(StoredSpec { version: SPEC_VERSION, head, options }) => Ok(Request { head, options }),
            Some(_) => Err(failure("the task's spec has an unknown version")),
            None => Err(failure("the task's spec is missing")),
        }
    }
}

/// Part of the second migration. Version 1 stored the wire's flat request. It uses no type that may change.
pub(super) fn migrate_requests(transaction: &Transaction) -> HookResult {
    let mut tasks = transaction.prepare("SELECT DISTINCT task FROM texts WHERE part = 'request'")?;
    let tasks: Vec<i64> = tasks.query_map([], |row| row.get(0))?.collect::<Result<_, _>>()?;
    let mut read = transaction.prepare("SELECT body FROM texts WHERE task = ? AND part = 'request' ORDER BY start")?;
    let mut write = transaction.prepare("INSERT INTO texts (task, part, start, body) VALUES (?, 'spec', ?, ?)")?;
    for task in tasks {
        let request: Vec<Vec<u8>> = read.query_map([task], |row| row.get(0))?.collect::<Result<_, _>>()?;
        let mut options: Map<String, Value> = serde_json::from_slice(&request.concat())
            .map_err(|cause| HookError::Hook(format!("the request of task {task} is damaged: {cause}")))?;
        let head_fields = ["provider", "providers", "prompt", "description", "id"];
        let head: Map<_, _> = head_fields.iter().filter_map(|name| options.remove_entry(*name)).collect();
        let spec = json!({"version": 2, "head": head, "options": options}).to_string();
        for (start, piece) in pieces(&spec) {
            write.execute(params![task, start, piece])?;
        }
    }
    transaction.execute("DELETE FROM texts WHERE part = 'request'", [])?;
    Ok(())
}
