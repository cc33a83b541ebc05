//! The full-text index of tasks. It is filled when someone searches, and not as tasks run.

use std::collections::BTreeSet;

use rusqlite::params;
use serde::Deserialize;

use super::{Durability, Part, Store};
use crate::task::{Result, Task};

/// A transaction takes no more once it has this much, so that tasks can start and end in between.
const BATCH_BYTES: usize = 256 * 1024;
const BATCH_TASKS: u32 = 500;
/// How much of the index one transaction rewrites.
const MERGED_PAGES: i64 = 200;

/// The SQL condition for a task that a search finds. The index knows only the starts of words, so any part of a
/// description, directory or id is found too. `:unsearched` is [`Store::unsearched_part`].
pub(super) const IS_FOUND: &str = "seq IN (SELECT rowid FROM task_words(:words)) \
    OR instr(lower(concat_ws(' ', description, replace(cwd, :unsearched, ''), id)), lower(:search))";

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
    /// Indexes the tasks that have come, ended, changed provider or been steered since the last search.
    pub(super) fn update_search_index(&self) -> Result<()> {
        let steered = "WHERE seq IN (SELECT task FROM partly_indexed AS indexed \
                       WHERE EXISTS (SELECT 1 FROM letters WHERE letters.task = indexed.task))";
        self.index_all(&self.select(steered, [])?)?;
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
            self.index_all(&behind)?;
        }
    }

    /// The home directory is in nearly every task's path, so only a search for a path looks at it.
    pub(super) fn unsearched_part(&self, search: &str) -> String {
        if search.contains('/') { String::new() } else { format!("{}/", self.home.display()) }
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

    fn index_all(&self, tasks: &[Task]) -> Result<()> {
        let mut tasks = tasks.iter().peekable();
        while tasks.peek().is_some() {
            let batch = self.read_batch(&mut tasks)?;
            self.write(Durability::Buffered, || batch.iter().try_for_each(|(task, text)| self.index(task, text)))?;
        }
        Ok(())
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
        let below_home = task.cwd.as_deref().map(|cwd| cwd.strip_prefix(&self.home).unwrap_or(cwd));
        let directory = below_home.map(|path| path.to_string_lossy()).unwrap_or_default();
        let steering = self.steer_messages(task.seq, 0)?;
        let model = task.model.as_deref().unwrap_or_default();
        let mut parts = vec![&task.id, &task.provider, model, &directory, &task.description, &spec.head.prompt];
        parts.extend(steering.iter().map(|steer| steer.message.as_str()));
        parts.push(&answer);
        Ok(with_parts_of_names(spaced(&parts.join("\n"))))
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
    let is_separator = |character: char| character.is_whitespace() || ",;，；、".contains(character);
    let words = search.split(is_separator).filter(|word| word.contains(char::is_alphanumeric));
    let phrases: Vec<String> = words.map(phrase).collect();
    // An empty phrase matches nothing, and an empty query is an error.
    if phrases.is_empty() { "\"\"".into() } else { phrases.join(" ") }
}

/// Adds `Lru Cache` for `LruCache`. The parts come last, so that a path with such a name still matches in order.
fn with_parts_of_names(text: String) -> String {
    let words = text.split(|character: char| !character.is_alphanumeric());
    let names: BTreeSet<&str> = words.filter(|word| word.chars().skip(1).any(char::is_uppercase)).collect();
    let parts: Vec<String> = names.into_iter().map(split_at_capitals).collect();
    format!("{text}\n{}", parts.join("\n"))
}

/// `parseHTTPHeader` becomes `parse HTTP Header`.
fn split_at_capitals(name: &str) -> String {
    let mut result = String::new();
    let mut follows_capital = false;
    let mut characters = name.chars().peekable();
    while let Some(character) = characters.next() {
        let precedes_small = characters.peek().is_some_and(|next| next.is_lowercase());
        if character.is_uppercase() && (!follows_capital || precedes_small) {
            result.push(' ');
        }
        result.push(character);
        follows_capital = character.is_uppercase();
    }
    result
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
