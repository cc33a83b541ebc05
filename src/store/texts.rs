//! A task's large texts, read a page at a time.

use rusqlite::params;

use super::{Json, Store};
use crate::task::{Error, Page, Request, Result, Task};

#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
pub enum Part {
    Request,
    Answer,
    /// As it is shown, which is not what is applied.
    Diff,
    Changes,
    Check,
    /// The earlier turns that were told again in the prompt.
    Replayed,
}

impl Store {
    pub(super) fn put_text(&self, seq: i64, part: Part, text: &str) -> Result<()> {
        let sql = "INSERT OR REPLACE INTO texts (task, part, body) VALUES (?, ?, ?)";
        self.execute(sql, params![seq, <&str>::from(part), text.as_bytes()]).map(drop)
    }

    pub fn request(&self, seq: i64) -> Result<Request> {
        Ok(self.value::<Json<Request>>("SELECT body FROM texts WHERE task = ? AND part = 'request'", [seq])?.0)
    }

    /// Up to `most_bytes` from `offset`. A text that is not there yet is empty.
    pub fn page(&self, task: &Task, part: Part, offset: usize, most_bytes: usize) -> Result<Page> {
        let sql = "SELECT rowid FROM texts WHERE task = ? AND part = ?";
        let Some(row) = self.rows(sql, params![task.seq, <&str>::from(part)], |row| row.get(0))?.pop() else {
            return Ok(Page::default());
        };
        let body = self.connection.blob_open(rusqlite::MAIN_DB, c"texts", c"body", row, true)?;
        let page = read_page(body.len(), offset, most_bytes, |bytes| Ok(body.read_at_exact(bytes, offset)?))?;
        Ok(Page { truncated: page.truncated || (part == Part::Answer && task.outcome.answer_cut), ..page })
    }
}

fn read_page(
    length: usize,
    offset: usize,
    most_bytes: usize,
    read: impl FnOnce(&mut [u8]) -> Result<()>,
) -> Result<Page> {
    let bad_offset =
        |problem| Error::invalid(format!("offset {offset} {problem}"), "Use the last page's `next_offset`, or 0.");
    let rest = length.checked_sub(offset).ok_or_else(|| bad_offset(format!("is past the end, at {length}")))?;
    let mut bytes = vec![0; rest.min(most_bytes)];
    read(&mut bytes)?;
    if let Err(cut) = std::str::from_utf8(&bytes) {
        if cut.error_len().is_some() {
            return Err(bad_offset("is inside a character".into()));
        }
        bytes.truncate(cut.valid_up_to());
    }
    let next_offset = (bytes.len() < rest).then_some(offset + bytes.len());
    let output = String::from_utf8(bytes).expect("checked above");
    Ok(Page { output, truncated: next_offset.is_some(), next_offset })
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn pages_rebuild_the_text_exactly(text in "\\PC{0,200}", size in 4..40_usize) {
            let (mut rebuilt, mut next) = (String::new(), Some(0));
            while let Some(offset) = next {
                let page = read_page(text.len(), offset, size, |bytes| {
                    bytes.copy_from_slice(&text.as_bytes()[offset..offset + bytes.len()]);
                    Ok(())
                })?;
                prop_assert!(page.output.len() <= size);
                rebuilt += &page.output;
                next = page.next_offset;
            }
            prop_assert_eq!(rebuilt, text);
        }
    }
}
