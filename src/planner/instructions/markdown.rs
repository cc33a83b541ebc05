//! What an instruction file says about itself: its imports, the paths that it is for, and a skill's name.

use std::path::Path;

use pulldown_cmark::{Event, Parser, Tag};
use serde::Deserialize;
use serde_with::{DefaultOnError, OneOrMany, serde_as};

use super::pattern::SKILL_FILE;
use crate::task::front_matter;

const ONLY_BY_NAME: &str = "Use it only if the task asks for it by name.";

/// A field that is of another type counts as missing.
#[serde_as]
#[derive(Default, Deserialize)]
#[serde(default)]
struct NoteFields {
    #[serde_as(as = "DefaultOnError<OneOrMany<_>>")]
    #[serde(alias = "applyTo")]
    paths: Vec<String>,
    #[serde_as(as = "DefaultOnError")]
    name: Option<String>,
    #[serde_as(as = "DefaultOnError")]
    description: Option<String>,
    #[serde_as(as = "DefaultOnError")]
    #[serde(rename = "disable-model-invocation")]
    is_only_by_name: bool,
}

/// A file whose front matter is broken still counts, as if it had none.
fn fields(text: &str) -> NoteFields {
    front_matter::parse(text).map(|(fields, _)| fields).unwrap_or_default()
}

/// The files that a rule is for. With none, it is for all.
pub(super) fn globs(text: &str) -> Vec<String> {
    let mut globs = fields(text).paths;
    globs.retain(|glob| !glob.trim().is_empty());
    let is_for_all = globs.iter().any(|glob| matches!(glob.trim(), "**" | "**/*"));
    if is_for_all { Vec::new() } else { globs }
}

/// A skill's name, and on one line when to use it.
pub(super) fn skill_summary(file: &Path, text: &str) -> (String, String) {
    let NoteFields { name, description, is_only_by_name, .. } = fields(text);
    let by_path = if file.ends_with(SKILL_FILE) { file.parent().and_then(Path::file_name) } else { file.file_stem() };
    let name = name.unwrap_or_else(|| by_path.unwrap_or_default().to_string_lossy().into_owned());
    let first_line = front_matter::split(text).1.lines().find(|line| !line.trim().is_empty());
    let description = if is_only_by_name { Some(ONLY_BY_NAME) } else { description.as_deref().or(first_line) };
    (name, description.unwrap_or_default().split_whitespace().collect::<Vec<_>>().join(" "))
}

/// What follows each `@` that starts a word, outside code and comments. Most of these are no file's name.
pub(super) fn imports(text: &str) -> Vec<String> {
    if !text.contains('@') {
        return Vec::new();
    }
    let body = front_matter::split(text).1;
    let is_quoted = |(event, range): &(Event, std::ops::Range<usize>)| match event {
        Event::Code(_) | Event::Start(Tag::CodeBlock(_)) => true,
        Event::InlineHtml(_) | Event::Start(Tag::HtmlBlock) => body[range.clone()].trim_start().starts_with("<!--"),
        _ => false,
    };
    let mut quoted = Parser::new(body).into_offset_iter().filter(is_quoted).map(|(_, range)| range).peekable();
    let mut imports = Vec::new();
    for (at, _) in body.match_indices('@') {
        while quoted.next_if(|range| range.end <= at).is_some() {}
        let starts_word = body[..at].chars().next_back().is_none_or(|c| c.is_whitespace() || "(*_".contains(c));
        if starts_word && !quoted.peek().is_some_and(|range| range.contains(&at)) {
            imports.extend(path_at_start(&body[at + 1..]));
        }
    }
    imports
}

/// Up to a space that has no backslash before it, without a `#section` or the sentence's punctuation.
fn path_at_start(text: &str) -> Option<String> {
    let text = crate::task::text::cut(text, libc::PATH_MAX as usize);
    let ends_it = |(at, c): &(usize, char)| *c == '#' || (c.is_whitespace() && !text[..*at].ends_with('\\'));
    let end = text.char_indices().find(ends_it).map_or(text.len(), |(at, _)| at);
    let path = text[..end].trim_end_matches(['.', ',', ';', ':', '!', '?', ')', '*', '_']);
    (!path.is_empty()).then(|| path.replace("\\ ", " "))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_import_starts_a_word_outside_code_and_comments() {
        let text = "See @a.md. (@b.md) **@c_d.md** @./e.md#part @f\\ g.md,\r\n- @~/h\n\n<rules>\n@i.md\n</rules>\n\n\
            me@host.md `x @code.md` <!-- @inline.md -->\n\n```\n@fenced.md\n```\n<!--\n@block.md\n-->\n@ @last";
        assert_eq!(imports(text), ["a.md", "b.md", "c_d.md", "./e.md", "f g.md", "~/h", "i.md", "last"]);
    }
}
