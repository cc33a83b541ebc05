//! Conversations, the threads that they are bound to, and whose turn it is.

use std::path::Path;

use jiff::Timestamp;
use rusqlite::{Row, params};

use super::{Durability, Json, Millis, Part, Store, now, to_json};
use crate::policy::Plan;
use crate::policy::conversation::{busy, fork_point_passed, overtaken};
use crate::policy::spec::{TaskPlace, TaskSpec, TaskThread};
use crate::task::{Conversation, Exchange, Position, Result, Task, Workspace};

const SELECT: &str = "SELECT id, provider, thread, title, cwd, updated_at, beginning FROM conversations";

impl Store {
    pub fn conversation(&self, id: &str) -> Result<Option<Conversation>> {
        self.row(&format!("{SELECT} WHERE id = ?"), [id], read)
    }

    pub fn conversation_on(&self, account: &str, thread: &str) -> Result<Option<Conversation>> {
        self.row(&format!("{SELECT} WHERE account = ? AND thread = ?"), [account, thread], read)
    }

    /// The most recently used first.
    pub fn conversations(&self, provider: Option<&str>, cwd: Option<&Path>) -> Result<Vec<Conversation>> {
        let filter = "WHERE (?1 IS NULL OR provider = ?1) AND (?2 IS NULL OR cwd = ?2) ORDER BY updated_at DESC";
        self.rows(&format!("{SELECT} {filter}"), params![provider, cwd.map(Path::to_string_lossy)], read)
    }

    /// Stores one that has no turn yet. If its thread is bound already, returns that conversation instead.
    pub fn add_conversation(&self, conversation: Conversation, account: &str) -> Result<Conversation> {
        self.write(Durability::Synced, || {
            if let Some(thread) = &conversation.thread
                && let Some(earlier) = self.conversation_on(account, thread)?
            {
                return Ok(earlier);
            }
            self.insert_conversation(&conversation, account)?;
            Ok(conversation)
        })
    }

    fn insert_conversation(&self, conversation: &Conversation, account: &str) -> Result<()> {
        let Conversation { id, provider, thread, title, cwd, beginning, .. } = conversation;
        let cwd = cwd.as_deref().map(Path::to_string_lossy);
        self.execute(
            "INSERT INTO conversations (id, provider, account, thread, title, cwd, updated_at, beginning) \
             VALUES (?, ?, ?, ?, ?, ?, ?, ?) ON CONFLICT (id) DO NOTHING",
            params![id, provider, account, thread, title, cwd, now(), to_json(beginning)],
        )
        .map(drop)
    }

    /// Oldest first.
    pub fn turns(&self, conversation: &str) -> Result<Vec<Task>> {
        self.select("WHERE conversation = ? ORDER BY seq", [conversation])
    }

    pub fn latest_turn(&self, conversation: &str) -> Result<Option<Task>> {
        self.select_one("WHERE conversation = ? ORDER BY seq DESC LIMIT 1", [conversation])
    }

    /// The last turn up to this one that got to the agent, and its mark.
    pub fn last_reached(&self, conversation: &str, seq: i64) -> Result<Option<(i64, Option<String>)>> {
        let sql = "SELECT seq, nullif(mark, '') FROM tasks WHERE conversation = ? AND seq <= ? AND mark IS NOT NULL \
                   ORDER BY seq DESC LIMIT 1";
        self.row(sql, params![conversation, seq], |row| Ok((row.get(0)?, row.get(1)?)))
    }

    /// The earlier turns that the task was told in its prompt.
    pub fn told(&self, seq: i64) -> Result<std::collections::BTreeSet<String>> {
        Ok(self.part(seq, Part::Told)?.unwrap_or_default())
    }

    pub fn replayed(&self, seq: i64) -> Result<Vec<Exchange>> {
        Ok(self.part(seq, Part::Replayed)?.unwrap_or_default())
    }

    /// Refuses a turn while another has its conversation or its workspace, or has had them since it was planned.
    pub fn check_turn(&self, thread: &TaskThread, place: &TaskPlace) -> Result<()> {
        let conversation = thread.conversation();
        let id = conversation.map(|conversation| &conversation.id);
        let unmade = conversation.filter(|conversation| conversation.thread.is_none());
        // A fork without a mark and the thread that it is about to copy exclude each other.
        let copy = unmade.and_then(|fork| fork.beginning.fork.as_ref()).filter(|fork| fork.mark.is_none());
        let live = self.select(
            "INDEXED BY live_tasks WHERE finished_at IS NULL AND (conversation IN (?1, ?2) OR workspace_id = ?3 OR EXISTS \
             (SELECT 1 FROM conversations AS fork WHERE fork.id = conversation AND thread IS NULL \
              AND beginning ->> '$.fork.conversation' = ?1 AND beginning ->> '$.fork.mark' IS NULL))",
            params![id, copy.map(|fork| &fork.conversation), place.workspace().map(Workspace::id)],
        )?;
        if let Some(task) = live.first() {
            return Err(busy(task));
        }
        let TaskThread::Kept(kept) = thread else { return Ok(()) };
        let conversation = &kept.conversation;
        if let Some(fork) = copy
            && self.last_reached(&fork.conversation, i64::MAX)?.map(|(turn, _)| turn) != fork.turn
        {
            return Err(fork_point_passed(&conversation.provider));
        }
        let latest = self.latest_turn(&conversation.id)?.map(|task| task.seq);
        if latest == kept.latest_turn { Ok(()) } else { Err(overtaken()) }
    }

    /// Makes a task that is being accepted the next turn of whatever it follows.
    pub(super) fn take_turn(&self, seq: i64, spec: &TaskSpec) -> Result<()> {
        let conversation = spec.thread.conversation();
        let replay = spec.thread.replay();
        if conversation.is_none() && replay.is_empty() {
            return Ok(());
        }
        self.check_turn(&spec.thread, &spec.place)?;
        if let Some(conversation) = conversation {
            self.insert_conversation(conversation, "")?;
            self.execute(
                "UPDATE conversations SET updated_at = created_at, title = iif(title = '', description, title), \
                 cwd = tasks.cwd FROM tasks WHERE seq = ? AND conversations.id = ?",
                params![seq, conversation.id],
            )?;
        }
        if let TaskThread::Kept(kept) = &spec.thread
            && let Some(named) = kept.named_access
        {
            self.note_named_access(&kept.conversation.id, named)?;
        }
        if !replay.is_empty() {
            self.put_text(seq, Part::Replayed, &to_json(&replay))?;
        }
        let id = conversation.map(|conversation| &conversation.id);
        let sql = "UPDATE tasks SET conversation = ?, workspace = ?, replayed = ? WHERE seq = ?";
        self.execute(sql, params![id, spec.place.workspace().map(to_json), !replay.is_empty(), seq]).map(drop)
    }

    /// A first turn takes its conversation along a route, and leaves behind the thread of a provider that failed.
    pub(super) fn assign_conversation(&self, seq: i64, plan: &Plan) -> Result<()> {
        self.execute("UPDATE tasks SET mark = NULL WHERE seq = ? AND mark IS NOT NULL", [seq])?;
        self.execute(
            "UPDATE conversations SET provider = ?1, account = ?2, thread = NULL \
             WHERE id = (SELECT conversation FROM tasks WHERE seq = ?3) AND (provider != ?1 OR thread IS NULL)",
            params![plan.provider, plan.terms.account, seq],
        )
        .map(drop)
    }

    /// A binding never changes, and a thread that is bound already is not bound again.
    pub(super) fn bind(&self, seq: i64, position: &Position) -> Result<()> {
        self.execute("UPDATE tasks SET mark = coalesce(?, '') WHERE seq = ?", params![position.mark, seq])?;
        self.execute(
            "UPDATE OR IGNORE conversations SET thread = ? \
             WHERE id = (SELECT conversation FROM tasks WHERE seq = ?) AND thread IS NULL",
            params![position.thread, seq],
        )
        .map(drop)
    }

    /// Every turn of the conversations that have one after this moment, or one among `kept`.
    pub fn turns_in_use(&self, moment: Timestamp, kept: &[i64]) -> Result<Vec<i64>> {
        self.rows(
            "SELECT seq FROM tasks WHERE conversation IN (SELECT conversation FROM tasks WHERE conversation IS NOT NULL \
             AND (finished_at IS NULL OR finished_at > ? OR seq IN (SELECT value FROM json_each(?))))",
            params![moment.as_millisecond(), to_json(&kept)],
            |row| row.get(0),
        )
    }

    /// Removes and returns the conversations that have no turn, and were last used by then.
    pub fn remove_idle_conversations(&self, moment: Timestamp) -> Result<Vec<Conversation>> {
        let sql = "DELETE FROM conversations WHERE updated_at <= ? \
                   AND NOT EXISTS (SELECT 1 FROM tasks WHERE conversation = conversations.id) \
                   RETURNING id, provider, thread, title, cwd, updated_at, beginning";
        self.write(Durability::Buffered, || self.rows(sql, [moment.as_millisecond()], read))
    }
}

fn read(row: &Row) -> rusqlite::Result<Conversation> {
    Ok(Conversation {
        id: row.get(0)?,
        provider: row.get(1)?,
        thread: row.get(2)?,
        title: row.get(3)?,
        cwd: row.get::<_, Option<String>>(4)?.map(Into::into),
        updated_at: row.get::<_, Millis>(5)?.0,
        beginning: row.get::<_, Json<_>>(6)?.0,
    })
}
