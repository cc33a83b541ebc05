//! Finds a task's secrets in its workspace after the process that knew them is gone.

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use super::scrub::json_form;
use super::{Error, Secrets};

/// A shorter line of a secret with several, such as the `},` of a JSON key file, also stands in ordinary text.
const SHORTEST_LINE: usize = 16;

/// Recognises one line of a secret without holding it. Only whole lines get one: with the fingerprints of
/// overlapping pieces, a key could be guessed a byte at a time.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Fingerprint {
    salt: String,
    length: usize,
    /// The sum of the bytes, which spares hashing at most places in a text.
    sum: u8,
    /// The first 32 bits of the salted SHA-256.
    digest: u32,
}

impl Fingerprint {
    fn new(line: &str, salt: String) -> Self {
        let bytes = line.as_bytes();
        Self { length: bytes.len(), sum: sum(bytes), digest: digest(&salt, bytes), salt }
    }

    /// Each stretch of the text that matches. One may match by chance, so the search never stops at the first.
    fn find_in<'a>(&self, text: &'a str) -> Vec<&'a str> {
        let bytes = text.as_bytes();
        let mut found = Vec::new();
        let Some(first_window) = bytes.get(..self.length) else { return found };
        let mut rolling_sum = sum(first_window);
        for (start, window) in bytes.windows(self.length).enumerate() {
            let end = start + self.length;
            if rolling_sum == self.sum && digest(&self.salt, window) == self.digest {
                found.extend(text.get(start..end));
            }
            if let Some(next) = bytes.get(end) {
                rolling_sum = rolling_sum.wrapping_sub(window[0]).wrapping_add(*next);
            }
        }
        found
    }
}

/// The secrets that may stand in a workspace's files.
pub struct WorkspaceSecrets {
    /// The values that this process has.
    pub known: Vec<String>,
    /// Those of every task that has worked there.
    pub fingerprints: Vec<Fingerprint>,
}

impl WorkspaceSecrets {
    /// The known secrets, and those that the fingerprints find in these texts.
    pub fn found_in(&self, texts: &[&str]) -> Secrets {
        let mut values = self.known.clone();
        for text in texts {
            let found = self.fingerprints.iter().flat_map(|fingerprint| fingerprint.find_in(text));
            values.extend(found.map(String::from));
        }
        values.sort_unstable();
        values.dedup();
        Secrets::new(values)
    }

    pub fn scrub(&self, text: &str) -> String {
        self.found_in(&[text]).scrub(text)
    }

    /// The complaints of git and of the file system name files.
    pub fn scrub_error(&self, error: Error) -> Error {
        Error { message: self.scrub(&error.message), ..error }
    }

    /// The fingerprints, with a new one for each line of a known secret that has none yet.
    pub fn into_fingerprints(self, new_salt: impl Fn() -> String) -> Vec<Fingerprint> {
        let mut fingerprints = self.fingerprints;
        for line in self.known.iter().flat_map(|secret| lines(secret)) {
            for form in [line.to_owned(), json_form(line)] {
                let is_covered = fingerprints.iter().any(|earlier| earlier.find_in(&form) == [&form]);
                if !is_covered {
                    fingerprints.push(Fingerprint::new(&form, new_salt()));
                }
            }
        }
        fingerprints
    }
}

/// A patch puts a sign before each line, so a secret with several never stands there whole.
fn lines(secret: &str) -> Vec<&str> {
    let shortest = if secret.contains('\n') { SHORTEST_LINE } else { 1 };
    secret.lines().map(str::trim).filter(|line| line.len() >= shortest).collect()
}

fn sum(bytes: &[u8]) -> u8 {
    bytes.iter().copied().fold(0, u8::wrapping_add)
}

fn digest(salt: &str, bytes: &[u8]) -> u32 {
    let hash = Sha256::new().chain_update(salt).chain_update(bytes).finalize();
    u32::from_be_bytes([hash[0], hash[1], hash[2], hash[3]])
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn fingerprints(secrets: &[&str], earlier: Vec<Fingerprint>) -> Vec<Fingerprint> {
        let known = secrets.iter().map(ToString::to_string).collect();
        WorkspaceSecrets { known, fingerprints: earlier }.into_fingerprints(|| "salt".into())
    }

    fn scrubbed_by_a_stranger(secret: &str, text: &str) -> String {
        WorkspaceSecrets { known: Vec::new(), fingerprints: fingerprints(&[secret], Vec::new()) }.scrub(text)
    }

    #[test]
    fn a_secret_is_found_by_lines_and_as_json_writes_it() {
        for (secret, text, expected) in [
            ("{\n  MIIEvQIBADANBgkqhkiG9w0B\r\n}", "+{\n+MIIEvQIBADANBgkqhkiG9w0B\n+}", "+{\n+[redacted]\n+}"),
            ("pa\"ss\\word", r#"{"a":"pa\"ss\\word"}"#, r#"{"a":"[redacted]"}"#),
            ("sk-0123456789abcdefghij", "sk-0123456789abcdefghij sk-0123456789abcdef…", "[redacted] [redacted]…"),
            ("secret", "terces, a permutation", "terces, a permutation"),
            ("longer than the text", "short", "short"),
        ] {
            assert_eq!(scrubbed_by_a_stranger(secret, text), expected);
        }
    }

    #[test]
    fn a_key_gets_one_fingerprint_however_many_tasks_have_it() {
        let first = fingerprints(&["sk-0123456789abcdefghij"], Vec::new());
        assert_eq!(first.len(), 1);
        assert_eq!(fingerprints(&["sk-0123456789abcdefghij"], first.clone()), first);
        assert_eq!(fingerprints(&["another-key"], first).len(), 2);
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn a_fingerprint_redacts_as_the_value_does(secret in "[ABé]{6,9}", around in ["[ABé \n]{0,20}", "[ABé \n]{0,20}"]) {
            let text = around.join(&secret);
            prop_assert_eq!(scrubbed_by_a_stranger(&secret, &text), Secrets::new([secret]).scrub(&text));
        }
    }
}
