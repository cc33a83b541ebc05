//! A task's large texts, read a page at a time.

use std::io::Write;

use rusqlite::params;
use serde::de::DeserializeOwned;

use super::{Store, failure};
use crate::task::{Error, Page, Result, Task};

/// Part of the stored format: no piece is longer.
const PIECE_BYTES: usize = 64 * 1024;

#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
pub enum Part {
    Spec,
    /// The user's changes that went with the prompt, without secrets.
    AttachedDiff,
    /// The digest of those as they were taken, and what of them was only named.
    DiffSummary,
    /// For a kept turn, the digests of the instructions that its thread has.
    Told,
    Answer,
    /// As it is shown, without secrets and control characters.
    Diff,
    Changes,
    /// What those two were worked out from.
    ReviewBasis,
    Applies,
    Check,
    /// The earlier turns that were told again in the prompt.
    Replayed,
    /// Where its caller's sandbox let that caller do what.
    Places,
    /// Those of the secrets that a `write` task may have left in its workspace.
    Fingerprints,
}

impl Store {
    pub(super) fn put_text(&self, seq: i64, part: Part, text: &str) -> Result<()> {
        let part = <&str>::from(part);
        self.execute("DELETE FROM texts WHERE task = ? AND part = ?", params![seq, part])?;
        let sql = "INSERT INTO texts (task, part, start, body) VALUES (?, ?, ?, ?)";
        for (start, piece) in pieces(text) {
            self.execute(sql, params![seq, part, start, piece])?;
        }
        Ok(())
    }

    /// A text that holds JSON.
    pub(super) fn part<T: DeserializeOwned>(&self, seq: i64, part: Part) -> Result<Option<T>> {
        let sql = "SELECT body FROM texts WHERE task = ? AND part = ? ORDER BY start";
        let text = self.rows(sql, params![seq, <&str>::from(part)], |row| row.get::<_, Vec<u8>>(0))?.concat();
        (!text.is_empty()).then(|| serde_json::from_slice(&text).map_err(failure)).transpose()
    }

    /// Up to `most_bytes` from `offset`. A text that is not there yet is empty.
    pub fn page(&self, task: &Task, part: Part, offset: usize, most_bytes: usize) -> Result<Page> {
        let named = params![task.seq, <&str>::from(part)];
        let sql = "SELECT start + length(body) FROM texts WHERE task = ? AND part = ? ORDER BY start DESC LIMIT 1";
        let Some(length) = self.row(sql, named, |row| row.get::<_, u32>(0))? else { return Ok(Page::default()) };
        let page = read_page(length as usize, offset, most_bytes, |mut bytes| {
            let sql = "SELECT substr(body, max(?3 - start, 0) + 1) FROM texts \
                       WHERE task = ?1 AND part = ?2 AND start > ?3 - ?5 AND start < ?3 + ?4 ORDER BY start";
            let range = params![named[0], named[1], offset as i64, bytes.len() as i64, PIECE_BYTES as i64];
            // Each write fills the next bytes, and the last takes only what fits.
            self.rows(sql, range, |row| Ok(bytes.write(row.get_ref(0)?.as_bytes().unwrap_or_default())))?;
            if bytes.is_empty() { Ok(()) } else { Err(failure("a text was removed while it was read")) }
        })?;
        Ok(Page { truncated: page.truncated || (part == Part::Answer && task.outcome.answer_cut), ..page })
    }
}

/// Each with the offset at which it starts.
pub(super) fn pieces(text: &str) -> impl Iterator<Item = (i64, &[u8])> {
    (0..).step_by(PIECE_BYTES).zip(text.as_bytes().chunks(PIECE_BYTES))
}

/// Pages a text that is not stored, by the same rules.
pub fn page_of(text: &str, offset: usize, most_bytes: usize) -> Result<Page> {
    read_page(text.len(), offset, most_bytes, |bytes| {
        bytes.copy_from_slice(&text.as_bytes()[offset..offset + bytes.len()]);
        Ok(())
    })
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
    use crate::config::Paths;

    /// Characters of every width, and those that a C string or a decoder would drop.
    const TEXT: &str = "[aé€😀\0\r\n\u{feff}\u{fffd}]{0,60}";

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn pages_of_any_sizes_rebuild_the_text_exactly(text in TEXT, sizes in prop::collection::vec(4..24_usize, 1..4)) {
            let mut rebuilt = String::new();
            let mut next = Some(0);
            let mut sizes = sizes.into_iter().cycle();
            while let Some((offset, size)) = next.zip(sizes.next()) {
                let page = page_of(&text, offset, size)?;
                prop_assert!(page.output.len() <= size && (page.output.len() + 4 > size || !page.truncated));
                rebuilt += &page.output;
                prop_assert_eq!(page.truncated, rebuilt.len() < text.len());
                next = page.next_offset;
            }
            prop_assert_eq!(rebuilt, text);
        }

        #[test]
        fn an_offset_is_refused_unless_a_character_starts_there(text in TEXT, offset in 0..80_usize, size in 1..24_usize) {
            let output = page_of(&text, offset, size).ok().map(|page| page.output);
            prop_assert_eq!(output.as_deref(), text.get(offset..).map(|rest| crate::task::text::cut(rest, size)));
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig { cases: 16, ..crate::seeded() })]

        #[test]
        fn stored_pieces_join_wherever_characters_and_pages_fall(
            lead in PIECE_BYTES - 40..=PIECE_BYTES,
            seams in [TEXT, TEXT],
            size in prop_oneof![PIECE_BYTES - 4..PIECE_BYTES + 4, 5000..3 * PIECE_BYTES],
        ) {
            let state = tempfile::tempdir()?;
            let store = Store::open(&Paths { state: state.path().into(), ..Paths::find()? })?;
            let task = store.add_running_task()?;
            let text = seams.map(|seam| "x".repeat(lead) + &seam).concat();
            store.put_text(task.seq, Part::Answer, &text)?;
            let read = |offset| store.page(&task, Part::Answer, offset, size).unwrap();
            let pages = std::iter::successors(Some(read(0)), |page| page.next_offset.map(read));
            prop_assert!(pages.map(|page| page.output).collect::<String>() == text);
        }
    }
}
