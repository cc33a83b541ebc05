//! The full-text index of tasks. It is filled when someone searches, and not as tasks run.

use rusqlite::params;
use serde::Deserialize;

use super::{Durability, Part, Store};
use crate::task::{Result, Task};

/// A transaction takes no more once it has this much, so that tasks can start and end in between.
const BATCH_BYTES: usize = 256 * 1024;
const BATCH_TASKS: u32 = 500;
/// How much of the index one transaction rewrites.
const MERGED_PAGES: i64 = 200;

/// The part of a stored spec that is searched.
#[derive(Default, Deserialize)]
struct SearchedSpec {
    head: SearchedHead,
}

#[derive(Default, Deserialize)]
struct SearchedHead {
    prompt: String,
}

impl Store {
    /// Indexes the tasks that have come, ended or changed provider since the last search.
    pub(super) fn update_search_index(&self) -> Result<()> {
        loop {
            // In order, since the highest number in the index stands for all below it.
            let behind = self.select(
                "WHERE seq IN (SELECT task FROM partly_indexed AS indexed CROSS JOIN tasks ON seq = task \
                               WHERE finished_at IS NOT NULL OR tasks.provider != indexed.provider \
                     UNION ALL SELECT * FROM (SELECT seq FROM tasks \
                               WHERE seq > coalesce((SELECT rowid FROM task_words ORDER BY rowid DESC LIMIT 1), 0) \
                               ORDER BY seq LIMIT ?)) ORDER BY seq",
                [BATCH_TASKS],
            )?;
            if behind.is_empty() {
                return Ok(());
            }
            let mut behind = behind.iter().peekable();
            while behind.peek().is_some() {
                let batch = self.read_batch(&mut behind)?;
                self.write(Durability::Buffered, || batch.iter().try_for_each(|(task, text)| self.index(task, text)))?;
            }
        }
    }

    /// No search finds the tasks any more, but their words stay until [`Self::purge_search_index`].
    pub(super) fn unindex(&self, tasks: &[i64]) -> Result<()> {
        tasks.iter().try_for_each(|seq| self.execute("DELETE FROM task_words WHERE rowid = ?", [seq]).map(drop))
    }

    /// Rewrites the index without the words of removed tasks, a part at a time. FTS5's `secure-delete` would
    /// do the same for each task in turn, and hold the write lock for seconds.
    pub(super) fn purge_search_index(&self) -> Result<()> {
        // A negative count begins a merge of everything, and a positive one carries it on.
        let mut pages = -MERGED_PAGES;
        loop {
            let before = self.connection.total_changes();
            let sql = "INSERT INTO task_words (task_words, rank) VALUES ('merge', ?)";
            self.write(Durability::Buffered, || self.execute(sql, [pages]))?;
            // The command itself counts as one change.
            if self.connection.total_changes() - before < 2 {
                return Ok(());
            }
            pages = MERGED_PAGES;
        }
    }

    fn read_batch<'a>(&self, tasks: &mut impl Iterator<Item = &'a Task>) -> Result<Vec<(&'a Task, String)>> {
        let mut batch = Vec::new();
        let mut bytes = 0;
        while bytes < BATCH_BYTES
            && let Some(task) = tasks.next()
        {
            let text = self.searched_text(task)?;
            bytes += text.len();
            batch.push((task, text));
        }
        Ok(batch)
    }

    fn searched_text(&self, task: &Task) -> Result<String> {
        let spec: SearchedSpec = self.part(task.seq, Part::Spec)?.unwrap_or_default();
        let answer = self.page(task, Part::Answer, 0, usize::MAX)?.output;
        let directory = task.cwd.as_deref().map(|cwd| cwd.to_string_lossy()).unwrap_or_default();
        let model = task.model.as_deref().unwrap_or_default();
        let parts = [&task.id, &task.provider, model, &directory, &task.description, &spec.head.prompt, &answer];
        Ok(spaced(&parts.join("\n")))
    }

    /// A task that `gc` has removed since it was read is left out.
    fn index(&self, task: &Task, text: &str) -> Result<()> {
        if !self.value::<bool>("SELECT count(*) FROM tasks WHERE seq = ?", [task.seq])? {
            return Ok(());
        }
        self.execute("INSERT OR REPLACE INTO task_words (rowid, text) VALUES (?, ?)", params![task.seq, text])?;
        if task.finished_at.is_some() {
            self.execute("DELETE FROM partly_indexed WHERE task = ?", [task.seq])?;
        } else {
            self.execute("INSERT OR REPLACE INTO partly_indexed VALUES (?, ?)", params![task.seq, task.provider])?;
        }
        Ok(())
    }
}

/// The FTS5 query for tasks that have every word of `search`, or a word that starts with it.
///
/// Each word becomes a quoted phrase, so that none is an operator, and the parts of a path or an id stay in order.
pub(super) fn words_query(search: &str) -> String {
    let phrase = |word: &str| {
        let parts = spaced(word).replace('"', " ");
        // `C++` is not the start of `cache`.
        let more = if word.ends_with(char::is_alphanumeric) { "*" } else { "" };
        format!("\"{parts}\"{more}")
    };
    let words = search.split_whitespace().filter(|word| word.contains(char::is_alphanumeric));
    let phrases: Vec<String> = words.map(phrase).collect();
    // An empty phrase matches nothing, and an empty query is an error.
    if phrases.is_empty() { "\"\"".into() } else { phrases.join(" ") }
}

/// SQLite splits words only at spaces and punctuation. In a script that has none between words, each character
/// is made a word, and a search finds any run of them as a phrase.
fn spaced(text: &str) -> String {
    let mut result = String::with_capacity(text.len());
    for character in text.chars() {
        match character {
            '\0' => result.push(' '),
            _ if is_written_without_spaces(character) => result.extend([' ', character, ' ']),
            _ => result.push(character),
        }
    }
    result
}

fn is_written_without_spaces(character: char) -> bool {
    matches!(
        character,
        '\u{0E00}'..='\u{0EFF}' // Thai and Lao
        | '\u{1000}'..='\u{109F}' // Burmese
        | '\u{1780}'..='\u{17FF}' // Khmer
        | '\u{2E80}'..='\u{9FFF}' // Kana and Han
        | '\u{AC00}'..='\u{D7AF}' // Hangul, which joins compounds and particles
        | '\u{F900}'..='\u{FAFF}' // Han, compatibility forms
        | '\u{FF66}'..='\u{FF9F}' // Half-width kana
        | '\u{20000}'..='\u{3FFFF}' // Rare Han
    )
}
