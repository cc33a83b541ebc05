//! The SQLite database that all doors and supervisors share. It is the only state there is.

mod admission;
mod beacon;
mod conversations;
mod events;
mod inbox;
mod ledger;
mod options;
mod progress;
mod report;
mod tasks;
mod texts;
mod workspaces;

use std::fs::DirBuilder;
use std::os::unix::fs::{DirBuilderExt, PermissionsExt};
use std::path::PathBuf;
use std::str::FromStr;
use std::time::Duration;

use jiff::Timestamp;
use rusqlite::config::DbConfig;
use rusqlite::types::{FromSql, FromSqlError, FromSqlResult, ValueRef};
use rusqlite::{Connection, Transaction, TransactionBehavior};
use rusqlite_migration::{M, Migrations};

pub use admission::{Accepted, NewTask};
pub use beacon::Beacon;
pub use events::{NewEvent, Span};
pub use ledger::Charges;
pub use progress::Progress;
pub use report::{Grouping, Report, ReportRow};
pub use tasks::Filter;
pub use texts::Part;

use crate::config::Paths;
use crate::task::{Code, Error, Result};

/// Append only. A released one is never edited.
const MIGRATIONS: &[M] = &[M::up(include_str!("migrations/001.sql"))];

const BUSY_LIMIT: Duration = Duration::from_secs(30);

pub struct Store {
    connection: Connection,
    directory: PathBuf,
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
        Self::open_in(paths).map_err(at_path)
    }

    fn open_in(paths: &Paths) -> Result<Self> {
        DirBuilder::new().recursive(true).mode(0o700).create(paths.sockets()).map_err(failure)?;
        let directory = std::fs::File::open(&paths.state).map_err(failure)?;
        if directory.metadata().map_err(failure)?.permissions().mode() & 0o077 != 0 {
            directory.set_permissions(PermissionsExt::from_mode(0o700)).map_err(failure)?;
        }
        let mut connection = Connection::open(paths.database())?;
        connection.busy_timeout(BUSY_LIMIT)?;
        // Short-lived processes would otherwise each pay for a checkpoint.
        connection.set_db_config(DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, true)?;
        let version: i64 = connection.pragma_query_value(None, "user_version", |row| row.get(0))?;
        if version > MIGRATIONS.len() as i64 {
            return Err(Error::new(
                Code::StorageFailed,
                "the database was written by a newer errand, and was left untouched",
            )
            .hint("Upgrade errand."));
        }
        if version < MIGRATIONS.len() as i64 {
            // SQLite does not wait for its lock when it changes the journal mode.
            directory.lock().map_err(failure)?;
            connection.execute_batch("PRAGMA auto_vacuum = INCREMENTAL; PRAGMA journal_mode = WAL")?;
            Migrations::from_slice(MIGRATIONS).to_latest(&mut connection).map_err(failure)?;
        }
        connection.execute_batch(
            "PRAGMA foreign_keys = ON; PRAGMA wal_autocheckpoint = 250; PRAGMA journal_size_limit = 4194304",
        )?;
        connection.set_prepared_statement_cache_capacity(64);
        Ok(Self { connection, directory: paths.state.clone() })
    }

    /// Runs `work` as one transaction, with the write lock taken up front.
    fn write<T>(&self, durability: Durability, work: impl FnOnce() -> Result<T>) -> Result<T> {
        let level = if durability == Durability::Synced { "FULL" } else { "NORMAL" };
        self.connection.pragma_update(None, "synchronous", level)?;
        let transaction = Transaction::new_unchecked(&self.connection, TransactionBehavior::Immediate)?;
        let value = work()?;
        transaction.commit()?;
        beacon::announce(&self.directory);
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
        Ok(self.connection.prepare_cached(sql)?.query_map(parameters, read)?.collect::<Result<_, _>>()?)
    }

    fn value<T: FromSql>(&self, sql: &str, parameters: impl rusqlite::Params) -> Result<T> {
        Ok(self.connection.prepare_cached(sql)?.query_row(parameters, |row| row.get(0))?)
    }
}

fn failure(cause: impl std::fmt::Display) -> Error {
    Error::new(Code::StorageFailed, format!("errand's state cannot be read or written: {cause}"))
        .hint("Check that the state directory is yours to write and that the disk has room.")
}

impl From<rusqlite::Error> for Error {
    fn from(cause: rusqlite::Error) -> Self {
        failure(cause)
    }
}

fn now() -> i64 {
    Timestamp::now().as_millisecond()
}

fn to_json(value: &impl serde::Serialize) -> String {
    serde_json::to_string(value).expect("errand's own types have string keys")
}

/// A column that holds an enum's name.
struct Named<T>(T);
/// A column that holds JSON.
struct Json<T>(T);
/// A column that holds Unix milliseconds.
struct Millis(Timestamp);

impl<T: FromStr<Err = strum::ParseError>> FromSql for Named<T> {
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
