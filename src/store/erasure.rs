//! Takes what `gc` has removed out of the database's files.

use std::time::{Duration, Instant};

use super::Store;
use crate::task::{Code, Error, Result};

/// How long a reader may keep the log from being emptied.
const READER_PATIENCE: Duration = Duration::from_secs(10);
/// Writers get their turn between two tries.
const RETRY_AFTER: Duration = Duration::from_millis(100);

impl Store {
    /// To be called after the last removal.
    pub fn erase_removed(&self) -> Result<()> {
        self.purge_search_index()?;
        // First, since the rewrite needs room on a disk that may be full.
        self.rows("PRAGMA incremental_vacuum", [], |_| Ok(()))?;
        self.try_empty_log()?;
        // `secure_delete` misses the copies that SQLite leaves behind when it moves rows between pages.
        self.rows("VACUUM", [], |_| Ok(()))?;
        let give_up = Instant::now() + READER_PATIENCE;
        while !self.try_empty_log()? {
            if Instant::now() > give_up {
                let message = "the tasks are removed, but their text stays in errand.db while another program reads it";
                return Err(Error::new(Code::StorageFailed, message)
                    .hint("Close that program, such as an SQLite shell, and run `errand gc` again."));
            }
            std::thread::sleep(RETRY_AFTER);
        }
        Ok(())
    }

    /// Only briefly, since it holds up every writer while it waits for a reader.
    fn try_empty_log(&self) -> Result<bool> {
        let is_busy: bool = self.briefly(|| self.value("PRAGMA wal_checkpoint(TRUNCATE)", []))??;
        Ok(!is_busy)
    }
}
