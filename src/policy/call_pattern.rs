//! A regular expression that an agent seeks in the JSON of a tool call's arguments, where each is between two NULs.

use regex::bytes::{Regex, RegexBuilder};

pub struct CallPattern(Regex);

impl CallPattern {
    /// As in RE2, classes and case are those of ASCII.
    pub fn new(pattern: &str) -> Result<Self, regex::Error> {
        RegexBuilder::new(pattern).unicode(false).build().map(Self)
    }

    /// Whether it matches the call that has only this argument.
    pub fn matches(&self, name: &str, value: &str) -> bool {
        self.0.is_match(format!("{}\"\0}}", call_up_to(name, value)).as_bytes())
    }

    /// Whether it matches however the argument's value goes on.
    pub fn matches_all_from(&self, name: &str, start: &str) -> bool {
        self.0.is_match(call_up_to(name, start).as_bytes())
    }
}

/// The call's text without the quote that ends the value.
fn call_up_to(name: &str, value: &str) -> String {
    let mut text = format!("{{\0\"{name}\":{}", serde_json::Value::from(value));
    text.pop();
    text
}
