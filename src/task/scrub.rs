//! Removes terminal escapes and known secrets from an agent's text, wherever its chunks were cut.

use std::collections::BTreeSet;
use std::sync::Arc;

use aho_corasick::AhoCorasick;
use anstream::adapter::StripBytes;

const REDACTED: &str = "[redacted]";
/// This much of a key is redacted by itself, since agents and errand cut texts, and diffs split them into lines.
const FRAGMENT_BYTES: usize = 16;
/// Each ends an escape, so one that is never closed costs a line and not the rest of the answer.
const BREAKS: [char; 4] = ['\n', '\r', '\t', '\x0c'];
/// A pause shows up to this much of what may be a secret's start.
const HARMLESS_BYTES: usize = 3;

/// The secret values that errand passed to an agent.
#[derive(Clone)]
pub struct Secrets {
    /// Each in all its [`forms`].
    values: Arc<[String]>,
    finder: AhoCorasick,
}

impl Secrets {
    pub fn new(values: impl IntoIterator<Item = String>) -> Self {
        let values = values.into_iter().filter(|value| !value.is_empty()).flat_map(|value| forms(&value));
        let values: Arc<[String]> = values.collect::<BTreeSet<_>>().into_iter().collect();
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
        if self.values.is_empty() {
            return stretches;
        }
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

/// A secret as it is and as JSON writes it, and the fragments of each key in it.
fn forms(secret: &str) -> Vec<String> {
    // A path and the words of a name also stand in ordinary text. A key has digits or capitals all along.
    let top_folder = secret.strip_prefix('/').and_then(|rest| rest.split_once('/'));
    let is_path = top_folder.is_some_and(|(folder, _)| folder.chars().all(char::is_alphabetic));
    let words = secret.split(|c: char| !c.is_ascii_alphanumeric() && !"+/=_-".contains(c));
    let keys = words.filter(|word| !is_path && word.contains(|c: char| c.is_ascii_digit()));
    let fragments = keys.flat_map(|key| (FRAGMENT_BYTES..=key.len()).map(|end| &key[end - FRAGMENT_BYTES..end]));
    let fragments = fragments.filter(|part| part.contains(|c: char| c.is_ascii_digit() || c.is_ascii_uppercase()));
    [secret, &json_form(secret)].into_iter().chain(fragments).map(String::from).collect()
}

/// A text as it stands between the quotes of a JSON string.
pub(super) fn json_form(text: &str) -> String {
    let quoted = serde_json::Value::from(text).to_string();
    quoted[1..quoted.len() - 1].to_owned()
}

/// The length of a start of `text` that has nothing to strip. Finding it is far quicker than parsing for escapes.
fn plain_length(text: &str) -> usize {
    // In UTF-8, the control characters beyond ASCII start with 0xC2.
    let may_be_control = |byte| matches!(byte, 0..=0x1f | 0x7f | 0xc2) && !matches!(byte, b'\n' | b'\r' | b'\t');
    text.bytes().position(may_be_control).unwrap_or(text.len())
}

/// Scrubs one stream of chunks.
pub struct Scrubber {
    secrets: Secrets,
    escapes: StripBytes,
    /// Plain text that may be the start of a secret.
    held: String,
    /// How much of it has been given out all the same. The rest of such a secret is still redacted.
    shown: usize,
}

impl Scrubber {
    pub fn new(secrets: Secrets) -> Self {
        Self { secrets, escapes: StripBytes::new(), held: String::new(), shown: 0 }
    }

    /// Takes a chunk and returns the text that is now safe to show.
    pub fn push(&mut self, chunk: &str) -> String {
        // Escapes go first, or one placed inside a secret would hide it.
        let mut rest = chunk;
        while !rest.is_empty() {
            let is_in_escape = self.escapes != StripBytes::new();
            let (plain, other) = rest.split_at(if is_in_escape { 0 } else { plain_length(rest) });
            self.held.push_str(plain);
            let line = other.split_inclusive(BREAKS).next().unwrap_or_default();
            self.hold_stripped(line);
            rest = &other[line.len()..];
        }
        self.release(false)
    }

    fn hold_stripped(&mut self, line: &str) {
        let (content, ending) = line.split_at(line.strip_suffix(BREAKS).unwrap_or(line).len());
        for piece in self.escapes.strip_next(content.as_bytes()) {
            self.held.extend(String::from_utf8_lossy(piece).split(char::is_control));
        }
        if !ending.is_empty() {
            self.escapes = StripBytes::new();
            self.held.push_str(ending.trim_start_matches('\x0c'));
        }
    }

    /// Something else, or a silence, comes between two chunks. Returns what was held back, unless that would give a secret away.
    pub fn pause(&mut self) -> String {
        self.release(self.held.len() <= HARMLESS_BYTES)
    }

    /// Ends a text, and returns what was held back.
    pub fn finish(&mut self) -> String {
        self.escapes = StripBytes::new();
        self.release(true)
    }

    fn release(&mut self, is_whole: bool) -> String {
        let open = self.held.len() - self.secrets.open_end(&self.held);
        let mut until = if is_whole { self.held.len() } else { open };
        let mut safe = String::with_capacity(until);
        let mut done = self.shown;
        for (start, end) in self.secrets.stretches(&self.held).into_iter().filter(|(_, end)| *end > self.shown) {
            if end > until {
                until = until.min(start);
                break;
            }
            safe.push_str(&self.held[done..start.max(done)]);
            safe.push_str(REDACTED);
            done = end;
        }
        let shown = until.max(done);
        let settled = until.min(open);
        safe.push_str(&self.held[done..shown]);
        self.held = self.held.split_off(settled);
        self.shown = shown - settled;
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

    #[test]
    fn a_key_goes_also_when_it_is_cut_or_quoted_and_ordinary_words_stay() {
        let secrets = secrets(&[
            "sk-0123456789abcdefghij",
            "-----BEGIN KEY-----\nMIIEvQIBADANBgkqhkiG9w0B\nAQEFAASCBKcwgg5jAgEAAoIB\n-----END KEY-----",
            "pa\"ss\\word",
            "/home/user1/projects/app/key.json",
            "our-production-cluster",
            "acme-data-platform-482913",
            "/7MDENG/bPxRfiCYwJalrXUtnFEMI",
        ]);
        for (input, expected) in [
            ("sk-0123456789abcdef… and …456789abcdefghij", "[redacted]… and …[redacted]"),
            ("+MIIEvQIBADANBgkqhkiG9w0B\r\n+AQEFAASCBKcwgg5jAgEAAoIB\r\n", "+[redacted]\r\n+[redacted]\r\n"),
            ("/7MDENG/bPxRfiCYwJal… in acme-data-platform/src", "[redacted]… in acme-data-platform/src"),
            (r#"{"a":"pa\"ss\\word"}"#, r#"{"a":"[redacted]"}"#),
            (
                "/home/user1/projects/app/main.rs our-production-db",
                "/home/user1/projects/app/main.rs our-production-db",
            ),
        ] {
            assert_eq!(secrets.scrub(input), expected);
        }
    }

    /// Secrets that overlap themselves and each other, and a text made of their pieces, escapes and junk.
    fn secrets_and_chunks() -> impl Strategy<Value = (Vec<String>, Vec<String>)> {
        prop::collection::vec("[AB\né]{4,7}|[AB1]{17,22}", 1..4).prop_flat_map(|values| {
            let piece = (prop::sample::select(values.clone()), 0..8_usize, 0..30_usize)
                .prop_map(|(value, skipped, taken)| value.chars().skip(skipped / 4).take(taken).collect::<String>());
            let other = "[AB1é \n\r\u{7}\u{9b}]{0,3}|\u{1b}\\[1m|\u{1b}|\u{1b}\\]0;";
            let text = prop::collection::vec(prop_oneof![piece, other], 0..10).prop_map(|parts| parts.concat());
            let chunks = (text, prop::collection::vec(0..9_usize, 40)).prop_map(|(text, sizes)| {
                let mut rest = text.chars();
                sizes.into_iter().chain([usize::MAX]).map(|size| rest.by_ref().take(size).collect()).collect()
            });
            (Just(values), chunks)
        })
    }

    /// Blanks every occurrence of every form in the whole text, and then joins the blanks.
    fn slowly_redacted(secrets: &Secrets, text: &str) -> String {
        let plain = Secrets::new([]).scrub(text);
        let mut bytes = plain.clone().into_bytes();
        for (at, form) in (0..plain.len()).flat_map(|at| secrets.values.iter().map(move |form| (at, form))) {
            if plain.as_bytes()[at..].starts_with(form.as_bytes()) {
                bytes[at..at + form.len()].fill(0);
            }
        }
        String::from_utf8(bytes).unwrap().replace('\0', "")
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn exactly_the_secrets_go_wherever_chunks_are_cut((values, chunks) in secrets_and_chunks()) {
            let secrets = Secrets::new(values);
            let mut scrubber = Scrubber::new(secrets.clone());
            let streamed = chunks.iter().map(|chunk| scrubber.push(chunk)).collect::<String>() + &scrubber.finish();
            prop_assert_eq!(&streamed, &secrets.scrub(&chunks.concat()));
            prop_assert_eq!(streamed.replace(REDACTED, ""), slowly_redacted(&secrets, &chunks.concat()));
            prop_assert!(!streamed.contains(|c: char| c.is_control() && !"\n\r\t".contains(c)), "{:?}", streamed);
        }

        #[test]
        fn skipping_plain_text_changes_nothing(text in "(\\PC|[\\x00-\\xff]|\u{1b}[\\[\\]P]?|[\n\r\tm]){0,40}") {
            let mut parsed = Scrubber::new(secrets(&[]));
            text.split_inclusive(BREAKS).for_each(|line| parsed.hold_stripped(line));
            prop_assert_eq!(secrets(&[]).scrub(&text), parsed.finish());
        }

        #[test]
        fn no_pause_or_end_lets_a_secret_through_or_loses_text((values, chunks) in secrets_and_chunks(), ends: u64) {
            let secrets = Secrets::new(values);
            let chunks = chunks.iter().map(|chunk| chunk.replace('\u{1b}', ""));
            let mut scrubber = Scrubber::new(secrets.clone());
            let mut whole = String::new();
            let mut streamed = String::new();
            for (at, chunk) in chunks.enumerate() {
                streamed += &scrubber.push(&chunk);
                streamed += &if ends >> at & 1 == 1 { scrubber.finish() } else { scrubber.pause() };
                whole += &chunk;
            }
            streamed += &scrubber.finish();
            prop_assert!(!secrets.finder.is_match(&streamed), "{:?}", streamed);
            let mut shown = streamed.chars();
            prop_assert!(slowly_redacted(&secrets, &whole).chars().all(|kept| shown.any(|c| c == kept)), "{:?}", streamed);
        }
    }
}
