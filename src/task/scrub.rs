//! Removes terminal escapes and known secrets from an agent's text, wherever its chunks were cut.

use std::sync::Arc;

use aho_corasick::AhoCorasick;
use anstream::adapter::StripBytes;

const REDACTED: &str = "[redacted]";

/// The secret values that errand passed to an agent.
#[derive(Clone)]
pub struct Secrets {
    values: Arc<[String]>,
    finder: AhoCorasick,
}

impl Secrets {
    pub fn new(values: impl IntoIterator<Item = String>) -> Self {
        let values: Arc<[String]> = values.into_iter().filter(|value| !value.is_empty()).collect();
        let finder = AhoCorasick::new(values.iter()).expect("an environment is far below the automaton's limits");
        Self { values, finder }
    }

    /// Scrubs a text that is already whole.
    pub fn scrub(&self, text: &str) -> String {
        let mut scrubber = Scrubber::new(self.clone());
        scrubber.push(text) + &scrubber.finish()
    }

    /// The length of the longest end of `text` that the next chunk could complete to a secret.
    fn open_end(&self, text: &str) -> usize {
        let longest = |secret: &String| {
            (1..secret.len().min(text.len() + 1)).rev().find(|&n| text.as_bytes().ends_with(&secret.as_bytes()[..n]))
        };
        self.values.iter().filter_map(longest).max().unwrap_or(0)
    }

    /// Where secrets stand, in order. Overlapping ones form one stretch, so that no part of either shows.
    fn stretches(&self, text: &str) -> Vec<(usize, usize)> {
        let mut stretches: Vec<(usize, usize)> = Vec::new();
        for found in self.finder.find_overlapping_iter(text) {
            let mut start = found.start();
            while let Some((earlier, _)) = stretches.pop_if(|(_, end)| *end > start) {
                start = start.min(earlier);
            }
            stretches.push((start, found.end()));
        }
        stretches
    }
}

/// Scrubs one stream of chunks.
pub struct Scrubber {
    secrets: Secrets,
    escapes: StripBytes,
    /// Plain text that may be the start of a secret.
    held: String,
}

impl Scrubber {
    pub fn new(secrets: Secrets) -> Self {
        Self { secrets, escapes: StripBytes::new(), held: String::new() }
    }

    /// Takes a chunk and returns the text that is now safe to show.
    pub fn push(&mut self, chunk: &str) -> String {
        // Escapes go first, or one placed inside a secret would hide it.
        for line in chunk.split_inclusive('\n') {
            let content = line.strip_suffix('\n');
            for piece in self.escapes.strip_next(content.unwrap_or(line).as_bytes()) {
                let piece = String::from_utf8_lossy(piece);
                self.held.extend(piece.split(|c: char| c.is_control() && !matches!(c, '\t' | '\r')));
            }
            if content.is_some() {
                // An escape that is never closed costs one line, not the rest of the answer.
                self.escapes = StripBytes::new();
                self.held.push('\n');
            }
        }
        self.release(self.held.len() - self.secrets.open_end(&self.held))
    }

    /// Ends the stream and returns what was held back.
    pub fn finish(&mut self) -> String {
        self.escapes = StripBytes::new();
        self.release(self.held.len())
    }

    fn release(&mut self, mut until: usize) -> String {
        let mut safe = String::with_capacity(until);
        let mut done = 0;
        for (start, end) in self.secrets.stretches(&self.held) {
            if end > until {
                until = until.min(start);
                break;
            }
            safe.push_str(&self.held[done..start]);
            safe.push_str(REDACTED);
            done = end;
        }
        safe.push_str(&self.held[done..until]);
        self.held = self.held.split_off(until);
        safe
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn secrets(values: &[&str]) -> Secrets {
        Secrets::new(values.iter().map(ToString::to_string))
    }

    #[test]
    fn escapes_and_secrets_go_and_the_rest_stays() {
        for (input, expected) in [
            ("\u{1b}[31mred\u{1b}[0m\tcafé\r\n", "red\tcafé\r\n"),
            ("key s3cr\u{1b}[1met-value!", "key [redacted]!"),
            ("s3cret-value-too", "[redacted]"),
            ("\u{1b}]0;never closed\nnext line", "\nnext line"),
            ("bell\u{7} c1\u{9b} s3cret", "bell c1 s3cret"),
        ] {
            assert_eq!(secrets(&["s3cret-value", "value-too"]).scrub(input), expected);
        }
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn chunking_changes_nothing(chunks in prop::collection::vec("(a|b|é|ab|\n|\u{1b}|\\[|m){0,4}", 0..20)) {
            let secrets = secrets(&["abab", "baé", "é\na"]);
            let mut scrubber = Scrubber::new(secrets.clone());
            let streamed = chunks.iter().map(|chunk| scrubber.push(chunk)).collect::<String>() + &scrubber.finish();
            prop_assert_eq!(&streamed, &secrets.scrub(&chunks.concat()));
            prop_assert!(!secrets.finder.is_match(&streamed) && !streamed.contains('\u{1b}'), "{:?}", streamed);
        }
    }
}
