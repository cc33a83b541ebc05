//! An agent's requests with their replies, and messages for it. Doors write here and ring the bell.
//! The released schema calls a message a letter.

use rusqlite::params;

use super::{Durability, Json, Store, to_json};
use crate::task::limits::STEER_MESSAGES_PER_TASK;
use crate::task::{Code, Error, Pending, Reply, Result, State, SteerMessage};

const IS_OPEN: &str = "reply IS NULL AND (SELECT state FROM tasks WHERE seq = task) = 'waiting'";

impl Store {
    /// Makes the task `waiting`.
    pub fn add_request(&self, seq: i64, request: &Pending) -> Result<()> {
        self.write(Durability::Buffered, || {
            let sql = "INSERT INTO requests (id, task, body, expires_at) VALUES (?, ?, ?, ?)";
            self.execute(sql, params![request.request_id, seq, to_json(request), request.expires_at.as_millisecond()])?;
            self.shift(seq, State::Running, State::Waiting)
        })
    }

    /// Oldest first. The supervisor closes those that run out, by a clock that does not jump.
    pub fn pending(&self, seq: i64) -> Result<Vec<Pending>> {
        let sql = format!("SELECT body FROM requests WHERE task = ? AND {IS_OPEN} ORDER BY rowid");
        self.rows(&sql, [seq], |row| Ok(row.get::<_, Json<_>>(0)?.0))
    }

    /// Returns whether the request was still open, and so took this reply.
    pub fn answer(&self, seq: i64, id: &str, reply: &Reply) -> Result<bool> {
        self.write(Durability::Buffered, || {
            let sql = format!("UPDATE requests SET reply = ? WHERE id = ? AND task = ? AND {IS_OPEN}");
            let was_open = self.execute(&sql, params![to_json(reply), id, seq])? > 0;
            if !self.value::<bool>("SELECT count(*) > 0 FROM requests WHERE task = ? AND reply IS NULL", [seq])? {
                self.shift(seq, State::Waiting, State::Running)?;
            }
            Ok(was_open)
        })
    }

    pub fn reply_to(&self, id: &str) -> Result<Option<Reply>> {
        Ok(self.value::<Option<Json<Reply>>>("SELECT reply FROM requests WHERE id = ?", [id])?.map(|reply| reply.0))
    }

    /// True only the first time.
    pub fn announce(&self, id: &str) -> Result<bool> {
        let sql = "UPDATE requests SET is_announced = 1 WHERE id = ? AND NOT is_announced";
        self.write(Durability::Buffered, || Ok(self.execute(sql, [id])? > 0))
    }

    fn shift(&self, seq: i64, from: State, to: State) -> Result<()> {
        let sql = "UPDATE tasks SET state = ? WHERE seq = ? AND state = ?";
        match self.execute(sql, params![<&str>::from(to), seq, <&str>::from(from)])? {
            0 => Ok(()),
            _ => self.note_state(seq, to),
        }
    }

    pub fn add_steer_message(&self, seq: i64, steer: &SteerMessage) -> Result<()> {
        self.write(Durability::Buffered, || {
            let sql = "SELECT takes_letters AND finished_at IS NULL AND state != 'cancelling' FROM tasks WHERE seq = ?";
            if !self.value::<bool>(sql, [seq])? {
                return Err(Error::new(Code::TooLate, "the agent has ended its turn, and did not get the message")
                    .hint("Send it as a follow-up: `errand run --continue`, or task_start with continue_from."));
            }
            if self.value::<i64>("SELECT count(*) FROM letters WHERE task = ?", [seq])? >= STEER_MESSAGES_PER_TASK {
                return Err(Error::new(
                    Code::QueueFull,
                    format!("the task has had {STEER_MESSAGES_PER_TASK} messages"),
                )
                .hint("Let it end, and continue it."));
            }
            self.execute("INSERT INTO letters (task, body) VALUES (?, ?)", params![seq, to_json(steer)]).map(drop)
        })
    }

    /// The task's messages in order, without the first `read`.
    pub fn steer_messages(&self, seq: i64, read: i64) -> Result<Vec<SteerMessage>> {
        let sql = "SELECT body FROM letters WHERE task = ? ORDER BY rowid LIMIT -1 OFFSET ?";
        self.rows(sql, [seq, read], |row| Ok(row.get::<_, Json<_>>(0)?.0))
    }

    /// Refuses messages from now on, unless one is unread. So none is taken and then lost.
    pub fn close_inbox(&self, seq: i64, read: i64) -> Result<bool> {
        let sql =
            "UPDATE tasks SET takes_letters = 0 WHERE seq = ?1 AND (SELECT count(*) FROM letters WHERE task = ?1) = ?2";
        self.write(Durability::Buffered, || Ok(self.execute(sql, [seq, read])? > 0))
    }
}
