//! A diff or a patch is worked out for its first page and kept for the others. So the pages fit together, whatever
//! happens to the user's files between them.

use std::collections::VecDeque;
use std::path::PathBuf;
use std::sync::Mutex;

use rmcp::transport::common::http_header::HEADER_SESSION_ID;

use super::calls::Call;
use super::params::ReadablePart;
use crate::host::lock;
use crate::router::{DiffQuery, page_of};
use crate::task::limits::PAGE_BYTES;
use crate::task::{Error, Page, Result, Task};

/// The reading that was used last is kept whatever its size.
const KEPT_BYTES: usize = 32 << 20;
const KEPT_READINGS: usize = 64;

/// Over HTTP all clients share one, since a client without a session gets a new server for each call.
#[derive(Default)]
pub struct ChangeReadings {
    /// The one that was used last comes last.
    kept: Mutex<VecDeque<(ReadingKey, String)>>,
}

/// Who reads what.
#[derive(PartialEq)]
struct ReadingKey {
    session: Option<Vec<u8>>,
    caller: String,
    directory: Option<PathBuf>,
    task_id: String,
    part: ReadablePart,
    paths: Vec<PathBuf>,
}

impl Call<'_> {
    /// A page of the diff or the patch. Offset 0 starts a new reading.
    pub(super) async fn read_changes(
        &self,
        task: &Task,
        part: ReadablePart,
        paths: Vec<PathBuf>,
        offset: usize,
    ) -> Result<Page> {
        let request = self.context.extensions.get::<axum::http::request::Parts>();
        let session = request.and_then(|request| request.headers.get(HEADER_SESSION_ID));
        let key = ReadingKey {
            session: session.map(|id| id.as_bytes().to_vec()),
            caller: self.caller.name.clone(),
            directory: self.caller.workspace.clone(),
            task_id: task.id.clone(),
            part,
            paths: paths.clone(),
        };
        if offset == 0 {
            self.readings.forget(&key);
        } else if let Some(page) = self.readings.page(&key, offset) {
            return page;
        }
        let text = self.present_changes(task, part, &DiffQuery::new(paths, &self.caller)).await?;
        let page = page_of(&text, offset, PAGE_BYTES)?;
        if page.next_offset.is_some() {
            self.readings.keep(key, text);
        }
        Ok(page)
    }

    async fn present_changes(&self, task: &Task, part: ReadablePart, query: &DiffQuery) -> Result<String> {
        let records = self.router.records();
        if part == ReadablePart::Diff {
            return Ok(records.diff(task, query, 0, usize::MAX).await?.output);
        }
        String::from_utf8(records.patch(task, query, &self.caller).await?)
            .map_err(|_| Error::invalid("the patch is not UTF-8", "Read the diff, or call task_apply with `branch`."))
    }
}

impl ChangeReadings {
    fn page(&self, key: &ReadingKey, offset: usize) -> Option<Result<Page>> {
        let mut kept = lock(&self.kept);
        let place = kept.iter().position(|(other, _)| other == key)?;
        let (key, text) = kept.remove(place)?;
        let page = page_of(&text, offset, PAGE_BYTES);
        kept.push_back((key, text));
        Some(page)
    }

    fn keep(&self, key: ReadingKey, text: String) {
        let mut kept = lock(&self.kept);
        kept.retain(|(other, _)| *other != key);
        let mut bytes = text.len() + kept.iter().map(|(_, text)| text.len()).sum::<usize>();
        while (bytes > KEPT_BYTES || kept.len() >= KEPT_READINGS)
            && let Some((_, oldest)) = kept.pop_front()
        {
            bytes -= oldest.len();
        }
        kept.push_back((key, text));
    }

    fn forget(&self, key: &ReadingKey) {
        lock(&self.kept).retain(|(other, _)| other != key);
    }
}
