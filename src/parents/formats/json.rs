//! errand's share of a JSON file, whose comments and layout stay.

use jsonc_parser::ParseOptions;
use jsonc_parser::cst::{CstInputValue, CstNode, CstObject, CstRootNode};
use serde_json::{Map, Value};

use super::{EditResult, OWN_KEY, holds};

pub fn read(text: &str, allows_comments: bool) -> EditResult<Value> {
    Ok(parse(text, allows_comments)?.to_serde_value().unwrap_or_default())
}

pub fn add(text: &str, fragment: &Value, allows_comments: bool) -> EditResult<String> {
    let root = parse(text, allows_comments)?;
    let object = root.object_value_or_create().ok_or("it does not hold a JSON object")?;
    merge(&object, fragment, false)?;
    Ok(root.to_string())
}

pub fn remove(text: &str, fragment: &Value, allows_comments: bool) -> EditResult<String> {
    let root = parse(text, allows_comments)?;
    if let Some(object) = root.object_value() {
        subtract(&object, fragment);
    }
    Ok(root.to_string())
}

fn parse(text: &str, allows_comments: bool) -> EditResult<CstRootNode> {
    let options = ParseOptions {
        allow_comments: allows_comments,
        allow_trailing_commas: allows_comments,
        allow_loose_object_property_names: false,
        allow_missing_commas: false,
        allow_single_quoted_strings: false,
        allow_hexadecimal_numbers: false,
        allow_unary_plus_numbers: false,
        allow_bare_decimal_point_numbers: false,
        allow_non_finite_numbers: false,
        allow_extended_string_escapes: false,
    };
    CstRootNode::parse(text, &options).map_err(|cause| format!("it is not valid JSON: {cause}"))
}

fn merge(object: &CstObject, fragment: &Value, is_own: bool) -> EditResult<()> {
    for (key, wanted) in members(fragment) {
        let Some(property) = object.get(key) else {
            object.append(key, input(wanted));
            continue;
        };
        let is_own = is_own || key == OWN_KEY;
        let found = property.to_serde_value().unwrap_or_default();
        match (wanted, property.object_value(), property.array_value()) {
            _ if holds(&found, wanted, is_own) => {}
            (Value::Object(_), Some(inner), _) => merge(&inner, wanted, is_own)?,
            _ if is_own || found.is_null() => property.set_value(input(wanted)),
            (Value::Array(items), _, Some(list)) => {
                for item in items.iter().filter(|item| !list.elements().iter().any(|node| is(node, item))) {
                    list.append(input(item));
                }
            }
            _ => return Err(format!("`{key}` is not {}", if wanted.is_array() { "a list" } else { "an object" })),
        }
    }
    Ok(())
}

/// Also removes the objects and lists that this leaves empty, unless they hold a comment.
fn subtract(object: &CstObject, fragment: &Value) {
    for (key, ours) in members(fragment) {
        let Some(property) = object.get(key) else { continue };
        let before = property.to_string();
        if let Some(inner) = property.object_value() {
            subtract(&inner, ours);
        }
        if let Some((list, items)) = property.array_value().zip(ours.as_array()) {
            list.elements()
                .into_iter()
                .filter(|node| items.iter().any(|item| is(node, item)))
                .for_each(CstNode::remove);
        }
        let is_blank = |node: CstNode| {
            node.children().iter().all(|part| !part.is_comment() && (part.is_trivia() || part.is_token()))
        };
        if key == OWN_KEY || (property.to_string() != before && property.value().is_some_and(is_blank)) {
            property.remove();
        }
    }
}

fn members(value: &Value) -> impl Iterator<Item = (&String, &Value)> {
    value.as_object().into_iter().flat_map(Map::iter)
}

fn is(node: &CstNode, value: &Value) -> bool {
    node.to_serde_value().as_ref() == Some(value)
}

fn input(value: &Value) -> CstInputValue {
    match value {
        Value::Null => CstInputValue::Null,
        Value::Bool(flag) => CstInputValue::Bool(*flag),
        Value::Number(number) => CstInputValue::Number(number.to_string()),
        Value::String(text) => CstInputValue::String(text.clone()),
        Value::Array(items) => CstInputValue::Array(items.iter().map(input).collect()),
        Value::Object(_) => {
            CstInputValue::Object(members(value).map(|(key, value)| (key.clone(), input(value))).collect())
        }
    }
}
