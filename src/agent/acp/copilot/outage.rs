//! Copilot checks its login with GitHub before it opens a session. It answers "Authentication required" whether
//! GitHub refused the login or was out of reach, and only its log tells which.

use std::fs::{DirEntry, File};
use std::io::{Read, Seek, SeekFrom};
use std::time::SystemTime;

use jiff::Timestamp;

use crate::host::Environment;

/// How much of a log's end is read.
const TAIL_BYTES: u64 = 64 * 1024;

/// Whether the last check that failed since then got no verdict from GitHub. Every Copilot of this user counts,
/// since a log is named by a process id that a sandbox hides.
pub fn is_github_unreachable(environment: &Environment, since: SystemTime) -> bool {
    let Some(folder) = super::home(environment).map(|home| home.join("logs")) else { return false };
    let Ok(earliest) = Timestamp::try_from(since) else { return false };
    let entries = std::fs::read_dir(folder).into_iter().flatten().flatten();
    let logs: Vec<String> = entries.filter_map(|entry| read_tail(&entry, since)).collect();
    let checks = logs.iter().flat_map(|log| log.lines()).filter_map(FailedLoginCheck::parse);
    checks.max_by_key(|check| check.at).is_some_and(|check| check.at >= earliest && check.is_outage)
}

/// `None` unless it is a file that has been written to since then.
fn read_tail(entry: &DirEntry, since: SystemTime) -> Option<String> {
    let metadata = entry.metadata().ok()?;
    if !metadata.is_file() || metadata.modified().ok()? < since {
        return None;
    }
    let mut file = File::open(entry.path()).ok()?;
    file.seek(SeekFrom::Start(metadata.len().saturating_sub(TAIL_BYTES))).ok()?;
    let mut tail = Vec::new();
    file.take(TAIL_BYTES).read_to_end(&mut tail).ok()?;
    Some(String::from_utf8_lossy(&tail).into_owned())
}

struct FailedLoginCheck {
    at: Timestamp,
    is_outage: bool,
}

impl FailedLoginCheck {
    /// The line is `TIME … Failed to fetch KIND user login`, then `: network fetch failed` or the status in brackets.
    fn parse(line: &str) -> Option<Self> {
        let (time, rest) = line.split_once(' ')?;
        let (_, subject) = rest.split_once("] Failed to fetch ")?;
        let (_, cause) = subject.split_once(" user login")?;
        let is_outage = [": network fetch failed", " (5"].iter().any(|start| cause.starts_with(start));
        Some(Self { at: time.parse().ok()?, is_outage })
    }
}
