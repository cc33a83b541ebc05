//! The SQLite database that all doors and supervisors share. All that is known of a task is in it.

mod admission;
mod applies;
mod attached_diff;
mod conversations;
mod erasure;
mod events;
mod inbox;
mod ledger;
mod newest;
mod notifier;
mod options;
mod other_hosts;
mod progress;
mod recovery;
mod relations;
mod report;
mod search;
mod spec;
mod tasks;
mod texts;
mod workspaces;

use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::str::FromStr;
use std::time::Duration;

use jiff::Timestamp;
use rusqlite::config::DbConfig;
use rusqlite::types::{FromSql, FromSqlError, FromSqlResult, ValueRef};
use rusqlite::{Connection, ErrorCode, OptionalExtension, Transaction, TransactionBehavior};
use rusqlite_migration::{M, Migrations};

pub use admission::{Accepted, NewTask, Obstacle, id_conflict};
pub use attached_diff::StoredDiff;
pub use events::{NewEvent, Span};
pub use ledger::Charges;
pub use notifier::ChangeNotifier;
pub use progress::Progress;
pub use report::{Grouping, Report, ReportRow};
pub use tasks::{Filter, Reaches};
pub use texts::{Part, page_of};

use crate::config::Paths;
use crate::host::{FileIdentity, blocking};
use crate::task::{Code, Error, Result};

/// The number of [`migrations`].
const VERSION: i64 = 3;
const BUSY_LIMIT: Duration = Duration::from_secs(30);
/// For a caller that has something more urgent to do than to wait for a lock.
const BRIEF_BUSY_LIMIT: Duration = Duration::from_millis(100);

pub struct Store {
    connection: Connection,
    directory: PathBuf,
    home: PathBuf,
    file: FileIdentity,
    is_for_door: bool,
}

/// Whether a write must survive a power cut. Every write survives a crash.
#[derive(Clone, Copy, PartialEq)]
enum Durability {
    Synced,
    Buffered,
}

impl Store {
    pub fn open(paths: &Paths) -> Result<Self> {
        let at_path =
            |error: Error| Error { message: format!("{}: {}", paths.state.display(), error.message), ..error };
        blocking(|| Self::open_in(paths)).map_err(at_path)
    }

    /// Its writes are refused once a newer errand has migrated the database. A supervisor's are not, since its
    /// task's answer and charges would be lost.
    pub fn open_for_door(paths: &Paths) -> Result<Self> {
        Ok(Self { is_for_door: true, ..Self::open(paths)? })
    }

    fn open_in(paths: &Paths) -> Result<Self> {
        paths.create_state().map_err(failure)?;
        other_hosts::check_unused(paths)?;
        let directory = std::fs::File::open(&paths.state).map_err(failure)?;
        if directory.metadata().map_err(failure)?.permissions().mode() & 0o077 != 0 {
            directory.set_permissions(PermissionsExt::from_mode(0o700)).map_err(failure)?;
        }
        if !paths.database().exists() {
            directory.lock().map_err(failure)?;
            remove_stale_journal(&paths.database());
        }
        let mut connection = Connection::open(paths.database())?;
        let file = FileIdentity::at(paths.database()).map_err(failure)?;
        connection.busy_timeout(BUSY_LIMIT)?;
        let version = known_version(&connection);
        // Short-lived processes would otherwise each pay for a checkpoint. But reading makes an empty log
        // where there was none, and a refused database must not be left with it.
        let has_log = || paths.database().with_extension("db-wal").metadata().is_ok_and(|log| log.len() > 0);
        connection.set_db_config(DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, version.is_ok() || has_log())?;
        let version = version?;
        if version < VERSION {
            // SQLite does not wait for its lock when it changes the journal mode.
            directory.lock().map_err(failure)?;
            connection.execute_batch("PRAGMA auto_vacuum = INCREMENTAL; PRAGMA journal_mode = WAL")?;
            migrations().to_latest(&mut connection).map_err(|cause| match cause {
                rusqlite_migration::Error::RusqliteError { err, .. } => err.into(),
                other => failure(other),
            })?;
        }
        connection.execute_batch(
            "PRAGMA foreign_keys = ON; PRAGMA wal_autocheckpoint = 250; PRAGMA journal_size_limit = 4194304",
        )?;
        // So that little of a removed text is left even if `gc` is stopped before it has rewritten the file.
        connection.pragma_update(None, "secure_delete", true)?;
        // On macOS a plain sync stops at the drive's cache.
        connection.pragma_update(None, "fullfsync", true)?;
        connection.set_prepared_statement_cache_capacity(64);
        // Otherwise SQLite compiles a statement anew whenever a value that it looks up in an index changes.
        connection.set_db_config(DbConfig::SQLITE_DBCONFIG_ENABLE_QPSG, true)?;
        Ok(Self { connection, directory: paths.state.clone(), home: paths.home.clone(), file, is_for_door: false })
    }

    /// Whether the database was deleted or replaced. Writes to it still succeed, and no new process sees them.
    pub fn is_gone(&self) -> bool {
        self.file.is_gone()
    }

    /// Runs `work` as one transaction, with the write lock taken up front.
    fn write<T>(&self, durability: Durability, work: impl FnOnce() -> Result<T>) -> Result<T> {
        blocking(|| self.complete(self.begin(durability)?, work))
    }

    /// Like [`Self::write`], but returns false, having done nothing, unless the lock is soon free.
    fn try_write(&self, work: impl FnOnce() -> Result<()>) -> Result<bool> {
        blocking(|| match self.briefly(|| self.begin(Durability::Buffered))? {
            Err(cause) if is_busy(&cause) => Ok(false),
            transaction => self.complete(transaction?, work).map(|()| true),
        })
    }

    /// Writes in `work` fail unless the lock is soon free.
    pub fn briefly<T>(&self, work: impl FnOnce() -> T) -> Result<T> {
        self.connection.busy_timeout(BRIEF_BUSY_LIMIT)?;
        let value = work();
        self.connection.busy_timeout(BUSY_LIMIT)?;
        Ok(value)
    }

    fn begin(&self, durability: Durability) -> rusqlite::Result<Transaction<'_>> {
        let level = if durability == Durability::Synced { "FULL" } else { "NORMAL" };
        self.connection.pragma_update(None, "synchronous", level)?;
        Transaction::new_unchecked(&self.connection, TransactionBehavior::Immediate)
    }

    fn complete<T>(&self, transaction: Transaction, work: impl FnOnce() -> Result<T>) -> Result<T> {
        if self.is_for_door {
            known_version(&self.connection)?;
        }
        let value = work()?;
        transaction.commit()?;
        notifier::notify(&self.directory);
        Ok(value)
    }

    fn execute(&self, sql: &str, parameters: impl rusqlite::Params) -> Result<usize> {
        Ok(self.connection.prepare_cached(sql)?.execute(parameters)?)
    }

    fn rows<T>(
        &self,
        sql: &str,
        parameters: impl rusqlite::Params,
        read: impl FnMut(&rusqlite::Row) -> rusqlite::Result<T>,
    ) -> Result<Vec<T>> {
        blocking(|| Ok(self.connection.prepare_cached(sql)?.query_map(parameters, read)?.collect::<Result<_, _>>()?))
    }

    /// For a row that an index finds. No writer holds up a reader, so this is quicker than a move to another thread.
    fn row<T>(
        &self,
        sql: &str,
        parameters: impl rusqlite::Params,
        read: impl FnOnce(&rusqlite::Row) -> rusqlite::Result<T>,
    ) -> Result<Option<T>> {
        Ok(self.connection.prepare_cached(sql)?.query_row(parameters, read).optional()?)
    }

    fn value<T: FromSql>(&self, sql: &str, parameters: impl rusqlite::Params) -> Result<T> {
        blocking(|| Ok(self.connection.prepare_cached(sql)?.query_row(parameters, |row| row.get(0))?))
    }
}

/// Append only. A released one is never edited.
fn migrations() -> Migrations<'static> {
    let steps: [M; VERSION as usize] = [
        M::up(include_str!("migrations/001.sql")),
        M::up_with_hook(include_str!("migrations/002.sql"), |transaction: &Transaction| {
            spec::migrate_requests(transaction)?;
            applies::migrate_decisions(transaction)
        }),
        M::up(include_str!("migrations/003.sql")),
    ];
    Migrations::new(steps.into())
}

/// A deleted database's journal may still be in use, and would spoil the next one.
fn remove_stale_journal(database: &Path) {
    if !database.exists() {
        ["db-wal", "db-shm"].into_iter().for_each(|ending| drop(std::fs::remove_file(database.with_extension(ending))));
    }
}

/// The number of migrations that the database has had, if this errand knows them all.
fn known_version(connection: &Connection) -> Result<i64> {
    let version = connection.pragma_query_value(None, "user_version", |row| row.get(0))?;
    if version > VERSION {
        return Err(Error::new(
            Code::StorageFailed,
            "the database was written by a newer errand, and was left untouched",
        )
        .hint("Upgrade errand, and restart whatever still runs the old one."));
    }
    Ok(version)
}

pub fn failure(cause: impl std::fmt::Display) -> Error {
    Error::new(Code::StorageFailed, format!("errand's state cannot be read or written: {cause}")).hint(
        "Check that the state directory is yours to write and that the disk has room. \
         In an agent's sandboxed shell, use errand's MCP tools.",
    )
}

impl From<rusqlite::Error> for Error {
    fn from(cause: rusqlite::Error) -> Self {
        match cause.sqlite_error_code() {
            Some(ErrorCode::DatabaseBusy) => failure(cause)
                .hint("Another program holds a lock on errand.db, such as an SQLite shell. Close it, and try again."),
            Some(ErrorCode::DatabaseCorrupt | ErrorCode::NotADatabase) => {
                Error::new(Code::StorageFailed, format!("errand.db is damaged: {cause}")).hint(
                    "Move errand.db out of the state directory, which starts the tasks and the budgets afresh. \
                     Then `errand gc` recovers the work that was not applied.",
                )
            }
            _ => failure(cause),
        }
    }
}

fn is_busy(cause: &rusqlite::Error) -> bool {
    cause.sqlite_error_code() == Some(ErrorCode::DatabaseBusy)
}

fn now() -> i64 {
    Timestamp::now().as_millisecond()
}

fn to_json(value: &impl serde::Serialize) -> String {
    serde_json::to_string(value).expect("errand's own types have string keys")
}

/// A column that holds an enum's name.
struct EnumName<T>(T);
/// A column that holds JSON.
struct Json<T>(T);
/// A column that holds Unix milliseconds.
struct Millis(Timestamp);

impl<T: FromStr<Err = strum::ParseError>> FromSql for EnumName<T> {
    fn column_result(value: ValueRef<'_>) -> FromSqlResult<Self> {
        value.as_str()?.parse().map(Self).map_err(FromSqlError::other)
    }
}

impl<T: serde::de::DeserializeOwned> FromSql for Json<T> {
    fn column_result(value: ValueRef<'_>) -> FromSqlResult<Self> {
        serde_json::from_slice(value.as_bytes()?).map(Self).map_err(FromSqlError::other)
    }
}

impl FromSql for Millis {
    fn column_result(value: ValueRef<'_>) -> FromSqlResult<Self> {
        Timestamp::from_millisecond(value.as_i64()?).map(Self).map_err(FromSqlError::other)
    }
}
