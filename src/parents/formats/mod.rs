//! Adds errand's settings to a config file's text, and takes them out. Nothing here touches the disk.
//!
//! Errors are causes, such as "line 3: …". They never quote the file, which may hold keys.

mod json;
pub mod patches;
mod toml;

use serde::Deserialize;
use serde_json::Value;

use crate::task::text::explain_syntax;

/// Everything under a key of this name is errand's. Elsewhere, errand only adds items to lists.
const OWN_KEY: &str = "errand";
const BYTE_ORDER_MARK: &str = "\u{feff}";

type EditResult<T> = std::result::Result<T, String>;

/// A document with only errand's settings, in the format of the file that they go into.
#[derive(Clone, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Fragment {
    Toml(Value),
    Json(Value),
    /// JSON with comments and trailing commas.
    Jsonc(Value),
    /// A YAML list of DSH patches.
    Patches(Value),
}

impl Fragment {
    pub fn value(&self) -> &Value {
        let (Self::Toml(value) | Self::Json(value) | Self::Jsonc(value) | Self::Patches(value)) = self;
        value
    }

    pub fn value_mut(&mut self) -> &mut Value {
        let (Self::Toml(value) | Self::Json(value) | Self::Jsonc(value) | Self::Patches(value)) = self;
        value
    }

    /// The document in a file of this format. Of a list of patches, only errand's.
    pub fn read(&self, saved: &str) -> EditResult<Value> {
        let text = &plain(saved);
        match self {
            Self::Toml(_) => toml::read(text),
            Self::Json(_) | Self::Jsonc(_) => json::read(text, self.allows_comments()),
            Self::Patches(_) => patches::read_own(text),
        }
        .map_err(|complaint| explain_syntax(&complaint, text))
    }

    pub fn add_to(&self, saved: &str) -> EditResult<String> {
        if holds(&self.read(saved)?, self.value(), matches!(self, Self::Patches(_))) {
            return Ok(saved.into());
        }
        let text = &plain(saved);
        let edited = match self {
            Self::Toml(value) => toml::add(text, value),
            Self::Json(value) | Self::Jsonc(value) => json::add(text, value, self.allows_comments()),
            Self::Patches(value) => patches::add(text, value),
        }?;
        if !self.read(&edited).is_ok_and(|document| holds(&document, self.value(), false)) {
            return Err("errand's settings would have no effect in it; is a key there twice?".into());
        }
        Ok(saved_like(saved, &edited))
    }

    pub fn remove_from(&self, saved: &str) -> EditResult<String> {
        self.read(saved)?;
        let text = &plain(saved);
        let edited = match self {
            Self::Toml(value) => toml::remove(text, value),
            Self::Json(value) | Self::Jsonc(value) => json::remove(text, value, self.allows_comments()),
            Self::Patches(_) => patches::remove(text),
        }?;
        self.read(&edited).map_err(|_| "errand's settings cannot be taken out of it without breaking it")?;
        Ok(if edited == *text { saved.into() } else { saved_like(saved, &edited) })
    }

    /// The settings as a file of their own.
    pub fn shown(&self) -> Option<String> {
        self.add_to("").ok()
    }

    fn allows_comments(&self) -> bool {
        matches!(self, Self::Jsonc(_))
    }
}

/// Whether the document has all that is wanted. errand's own lists must be equal; others may hold more.
fn holds(document: &Value, wanted: &Value, is_own: bool) -> bool {
    match (document, wanted) {
        (Value::Object(document), Value::Object(wanted)) => wanted
            .iter()
            .all(|(key, wanted)| document.get(key).is_some_and(|found| holds(found, wanted, is_own || key == OWN_KEY))),
        (Value::Array(document), Value::Array(wanted)) if !is_own => wanted.iter().all(|item| document.contains(item)),
        // Codex saves 660 as 660.0.
        (Value::Number(found), Value::Number(wanted)) => found.as_f64() == wanted.as_f64(),
        _ => document == wanted,
    }
}

fn plain(saved: &str) -> String {
    saved.trim_start_matches(BYTE_ORDER_MARK).replace("\r\n", "\n")
}

/// Gives edited text the file's byte-order mark and line endings. In a file that mixes endings, the
/// lines before and after the edit keep their own.
fn saved_like(saved: &str, edited: &str) -> String {
    let body = saved.trim_start_matches(BYTE_ORDER_MARK);
    let ending = if 2 * body.matches("\r\n").count() > body.matches('\n').count() { "\r\n" } else { "\n" };
    let old: Vec<&str> = body.split_inclusive('\n').collect();
    let new: Vec<&str> = edited.split_inclusive('\n').collect();
    let is_same = |(old, new): &(&&str, &&str)| plain(old) == **new;
    let head = old.iter().zip(&new).take_while(is_same).count();
    let tail = old[head..].iter().rev().zip(new[head..].iter().rev()).take_while(is_same).count();
    let middle = new[head..new.len() - tail].concat().replace('\n', ending);
    [&saved[..saved.len() - body.len()], &old[..head].concat(), &middle, &old[old.len() - tail..].concat()].concat()
}
