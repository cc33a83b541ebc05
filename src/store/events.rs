//! Tasks' transcripts.

use rusqlite::params;

use super::{EnumName, Millis, Store, now, to_json};
use crate::task::limits::ANSWER_BYTES;
use crate::task::{Event, EventKind, Result, State, ToolKind, text};

/// What an event costs in a page besides its text.
const ENVELOPE_BYTES: usize = 120;

#[derive(Debug)]
pub struct NewEvent {
    pub kind: EventKind,
    pub call: Option<String>,
    pub tool_kind: Option<ToolKind>,
    pub text: String,
}

impl NewEvent {
    pub fn new(kind: EventKind, text: String) -> Self {
        Self { kind, call: None, tool_kind: None, text }
    }
}

/// The events on one side of a cursor.
#[derive(Clone, Copy, Debug)]
pub enum Span {
    After(i64),
    Before(i64),
}

impl Store {
    pub(super) fn add_events(&self, seq: i64, events: &[NewEvent]) -> Result<()> {
        let at = now();
        for event in events {
            let sql = "INSERT INTO events (task, at, kind, call, tool_kind, text) VALUES (?, ?, ?, ?, ?, ?)";
            let tool_kind = event.tool_kind.map(<&str>::from);
            self.execute(sql, params![seq, at, <&str>::from(event.kind), event.call, tool_kind, event.text])?;
        }
        Ok(())
    }

    pub(super) fn note_state(&self, seq: i64, state: State) -> Result<()> {
        self.add_events(seq, &[NewEvent::new(EventKind::State, state.to_string())])
    }

    /// The events of these tasks after the cursor, in order: about `most_bytes` of them, and at least one.
    pub fn events(&self, tasks: &[i64], after: i64, most_bytes: usize) -> Result<Vec<Event>> {
        self.events_in(Some(tasks), Span::After(after), most_bytes)
    }

    /// Likewise, of all tasks if none are named, and with the nearest to the cursor first.
    pub fn events_in(&self, tasks: Option<&[i64]>, span: Span, most_bytes: usize) -> Result<Vec<Event>> {
        crate::host::blocking(|| self.select_events(tasks, span, most_bytes))
    }

    fn select_events(&self, tasks: Option<&[i64]>, span: Span, most_bytes: usize) -> Result<Vec<Event>> {
        let select = "SELECT cursor, id, at, kind, call, text, tool_kind FROM events JOIN tasks ON seq = task";
        // One task's events come out of the index in order; several need a sort.
        let (filter, tasks) = match tasks {
            None => ("?1 IS NULL", None),
            Some([task]) => ("task = ?1", Some(task.to_string())),
            Some(tasks) => ("task IN (SELECT value FROM json_each(?1))", Some(to_json(&tasks))),
        };
        let (side, cursor) = match span {
            Span::After(cursor) => ("cursor > ?2 ORDER BY cursor", cursor),
            Span::Before(cursor) => ("cursor < ?2 ORDER BY cursor DESC", cursor),
        };
        let sql = format!("{select} WHERE {filter} AND {side} LIMIT ?3");
        let mut statement = self.connection.prepare_cached(&sql)?;
        let mut rows = statement.query(params![tasks, cursor, (most_bytes / ENVELOPE_BYTES + 1) as i64])?;
        let mut events = Vec::new();
        let mut bytes = 0;
        while let Some(row) = rows.next()? {
            let text: String = row.get(5)?;
            bytes += text.len() + ENVELOPE_BYTES;
            if bytes > most_bytes && !events.is_empty() {
                break;
            }
            let at = row.get::<_, Millis>(2)?.0;
            let kind = row.get::<_, EnumName<_>>(3)?.0;
            let tool_kind = row.get::<_, Option<EnumName<_>>>(6)?.map(|named| named.0);
            events.push(Event {
                cursor: row.get(0)?,
                task_id: row.get(1)?,
                at,
                kind,
                call: row.get(4)?,
                tool_kind,
                text,
            });
        }
        Ok(events)
    }

    pub fn latest_cursor(&self) -> Result<i64> {
        self.value("SELECT coalesce(max(cursor), 0) FROM events", [])
    }

    /// The cursor that the agent's last text comes after. A line of its log does not part a text.
    pub fn cursor_before_answer(&self, seq: i64) -> Result<i64> {
        self.value(
            "SELECT coalesce(max(cursor), 0) FROM events WHERE task = ?1 AND kind NOT IN ('text', 'log') \
             AND cursor < (SELECT max(cursor) FROM events WHERE task = ?1 AND kind = 'text')",
            [seq],
        )
    }

    /// What the task did most recently, leaving out its log.
    pub fn latest_activity(&self, seq: i64) -> Result<Option<(EventKind, String)>> {
        let sql = "SELECT kind, text FROM events WHERE task = ? AND kind NOT IN ('log', 'tool_output', 'tool_end') \
                   ORDER BY cursor DESC LIMIT 1";
        self.row(sql, [seq], |row| Ok((row.get::<_, EnumName<_>>(0)?.0, row.get(1)?)))
    }

    /// Everything that the agent has said, and whether that passed the limit for an answer.
    pub(super) fn streamed_text(&self, seq: i64) -> Result<(String, bool)> {
        let sql = "SELECT coalesce(group_concat(text, ''), '') \
                   FROM (SELECT text FROM events WHERE task = ? AND kind = 'text' ORDER BY cursor)";
        let mut said: String = self.value(sql, [seq])?;
        let is_cut = said.len() > ANSWER_BYTES;
        said.truncate(text::cut(&said, ANSWER_BYTES).len());
        Ok((said, is_cut))
    }
}
