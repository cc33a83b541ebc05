//! errand's share of a TOML file, whose comments and layout stay.

use std::ops::Range;

use serde::Serialize;
use serde_json::Value;
use toml_edit::ser::ValueSerializer;
use toml_edit::{Document, Item, Table, TableLike};

use super::{EditResult, OWN_KEY, holds};

/// Longer lists get a line for each item.
const LONGEST_LIST_ON_A_LINE: usize = 4;

pub fn read(text: &str) -> EditResult<Value> {
    toml_edit::de::from_document(parse(text)?).map_err(|cause| cause.message().into())
}

/// Appends a table, which leaves every other byte alone, unless the file has defined it already.
pub fn add(text: &str, fragment: &Value) -> EditResult<String> {
    let merged = |text: &str| -> EditResult<String> {
        let mut document = parse(text)?.into_mut();
        merge(document.as_table_mut(), &read(text)?, fragment, 0)?;
        Ok(document.to_string())
    };
    let appended = format!("{text}{}{}", if text.is_empty() { "" } else { "\n" }, merged("")?);
    let edited = merged(text)?;
    Ok(if parse(&appended).is_ok() { appended } else { edited })
}

/// Works on lines, since toml_edit would take the comments above a table away with it.
pub fn remove(text: &str, fragment: &Value) -> EditResult<String> {
    let document = parse(text)?;
    let Some(section) = fragment.as_object().and_then(|sections| sections.keys().next()) else {
        return Ok(text.into());
    };
    let Some(servers) = document.get(section).filter(|servers| servers.get(OWN_KEY).is_some()) else {
        return Ok(text.into());
    };
    if servers.is_inline_table() {
        let mut document = document.into_mut();
        document[section].as_table_like_mut().map(|servers| servers.remove(OWN_KEY));
        return Ok(document.to_string());
    }
    let mut spans = Vec::new();
    collect_spans(&servers[OWN_KEY], &mut spans);
    let mut kept = String::new();
    let mut start = 0;
    for line in text.split_inclusive('\n') {
        if !spans.iter().any(|span| span.start < start + line.len() && start < span.end) {
            kept.push_str(line);
        } else if line.starts_with('[') && kept.ends_with("\n\n") {
            kept.pop();
        }
        start += line.len();
    }
    Ok(kept)
}

fn collect_spans(item: &Item, spans: &mut Vec<Range<usize>>) {
    let table = item.as_table();
    if table.is_none_or(|table| !table.is_implicit() && !table.is_dotted()) {
        spans.extend(item.span());
    }
    for (_, inner) in table.into_iter().flatten() {
        collect_spans(inner, spans);
    }
}

fn parse(text: &str) -> EditResult<Document<String>> {
    Document::parse(text.to_owned()).map_err(|cause| {
        let before = &text[..text.floor_char_boundary(cause.span().map_or(0, |span| span.start))];
        format!("it is not valid TOML: line {}: {}", before.matches('\n').count() + 1, cause.message())
    })
}

/// The section and errand's entry in it get headers; what is deeper is written inline.
fn merge(table: &mut dyn TableLike, current: &Value, fragment: &Value, depth: usize) -> EditResult<()> {
    for (key, wanted) in fragment.as_object().into_iter().flatten() {
        if holds(&current[key], wanted, true) {
            continue;
        }
        if depth < 2 && !table.contains_key(key) {
            let mut inner = Table::new();
            inner.set_implicit(true);
            table.insert(key, Item::Table(inner));
        }
        match table.get_mut(key) {
            Some(item) if wanted.is_object() => {
                let inner = item.as_table_like_mut().ok_or_else(|| format!("`{key}` is not a table"))?;
                merge(inner, &current[key], wanted, depth + 1)?;
            }
            Some(item) => {
                let mut value = value(wanted)?;
                *value.decor_mut() = item.as_value().map(|old| old.decor().clone()).unwrap_or_default();
                *item = value.into();
            }
            None => {
                table.insert(key, value(wanted)?.into());
            }
        }
    }
    Ok(())
}

fn value(wanted: &Value) -> EditResult<toml_edit::Value> {
    let mut value = wanted.serialize(ValueSerializer::new()).map_err(|cause| cause.to_string())?;
    if let Some(list) = value.as_array_mut().filter(|list| list.len() > LONGEST_LIST_ON_A_LINE) {
        list.iter_mut().for_each(|item| item.decor_mut().set_prefix("\n    "));
        list.set_trailing_comma(true);
        list.set_trailing("\n");
    }
    Ok(value)
}
