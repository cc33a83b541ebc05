//! One direction of a wire as lines of errand's log, scrubbed and bounded.

use std::collections::HashMap;
use std::sync::Mutex;

use serde_json::Value;

use crate::host;
use crate::policy::environment::is_secret_name;
use crate::task::{Scrubber, Secrets, text};

const LOGGED_LINE_BYTES: usize = 8 * 1024;
/// Less than a line, so that the fields after a long text still show.
const LOGGED_TEXT_BYTES: usize = 2 * 1024;
const MOST_FIELD_NAMES: usize = 1024;
const LONGEST_FIELD_NAME: usize = 64;
/// Fields whose names end so hold secrets that the launch does not know, such as the toolbox's token.
const PRIVATE_ENDINGS: &[&str] = &["env", "headers", "authorization", "key"];
/// In these an agent reports the user's saved settings, with whatever keys are in them.
const SETTINGS_FIELDS: &[&str] = &["config", "layers"];

#[derive(Clone, Copy, PartialEq, strum::Display)]
pub enum Direction {
    #[strum(to_string = "to")]
    ToAgent,
    #[strum(to_string = "from")]
    FromAgent,
}

pub struct WireLog {
    direction: Direction,
    pid: u32,
    secrets: Secrets,
    /// One for each field name, since a secret may be streamed in pieces over many lines.
    scrubbers: Mutex<HashMap<String, Scrubber>>,
}

impl WireLog {
    /// `None` unless wires are logged.
    pub fn new(direction: Direction, pid: u32, secrets: &Secrets) -> Option<Self> {
        if !tracing::enabled!(tracing::Level::TRACE) {
            return None;
        }
        Some(Self { direction, pid, secrets: secrets.clone(), scrubbers: Mutex::default() })
    }

    /// For a line that is cheap to parse.
    pub fn message(&self, line: &[u8]) {
        // Parsed first, since JSON's escapes can spell a secret in many ways.
        let Ok(mut message) = serde_json::from_slice::<Value>(line) else { return self.junk(line) };
        self.scrub_value("", &mut message, false);
        self.write(&message.to_string());
    }

    pub fn junk(&self, line: &[u8]) {
        if line.starts_with(b"{") {
            // Its private fields cannot be found.
            self.write(&format!("[{} bytes of unreadable JSON]", line.len()));
        } else {
            // The reader has cut it, perhaps within a secret, so its end must not show.
            self.write(&shorten(self.secrets.scrub(&String::from_utf8_lossy(line)), LOGGED_TEXT_BYTES));
        }
    }

    fn write(&self, line: &str) {
        let line = shorten(self.secrets.scrub(line).replace('\r', ""), LOGGED_LINE_BYTES);
        tracing::trace!("{} {}: {line}", self.direction, self.pid);
    }

    fn scrub_value(&self, field: &str, value: &mut Value, is_private: bool) {
        match value {
            Value::String(text) if is_private => *text = "[redacted]".into(),
            Value::String(text) => *text = shorten(self.scrub_text(field, text), LOGGED_TEXT_BYTES),
            Value::Array(items) => {
                for item in items {
                    self.scrub_value(field, item, is_private);
                }
            }
            Value::Object(fields) => {
                for (name, value) in fields {
                    self.scrub_value(name, value, is_private || self.is_private_field(name));
                }
            }
            Value::Null | Value::Bool(_) | Value::Number(_) => {}
        }
    }

    fn is_private_field(&self, name: &str) -> bool {
        let lowercase = name.to_ascii_lowercase();
        is_secret_name(name)
            || PRIVATE_ENDINGS.iter().any(|ending| lowercase.ends_with(ending))
            || (self.direction == Direction::FromAgent && SETTINGS_FIELDS.contains(&name))
    }

    /// An end that may be the start of a secret is held back until the next text of that field.
    fn scrub_text(&self, field: &str, text: &str) -> String {
        let mut scrubbers = host::lock(&self.scrubbers);
        let mut name = text::cut(field, LONGEST_FIELD_NAME);
        if scrubbers.len() >= MOST_FIELD_NAMES && !scrubbers.contains_key(name) {
            name = "";
        }
        let scrubber = scrubbers.entry(name.into()).or_insert_with(|| Scrubber::new(self.secrets.clone()));
        scrubber.push(text) + &scrubber.pause()
    }
}

/// Only for scrubbed text, since a cut could split a secret.
fn shorten(whole: String, most_bytes: usize) -> String {
    if whole.len() <= most_bytes {
        return whole;
    }
    format!("{}… [{} bytes]", text::cut(&whole, most_bytes), whole.len())
}
