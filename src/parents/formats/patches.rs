//! DSH's YAML lists. No YAML library keeps comments, so errand's patches stand between two marker lines.
//!
//! DSH's `!!js EXPRESSION` values are held as strings that start with `!!js `.

use std::ops::Range;

use serde_json::Value;
use yaml_serde::Value as Yaml;
use yaml_serde::value::{Tag, TaggedValue};

use super::EditResult;

const BEGIN: &str = "# errand: begin. `errand install` rewrites the lines up to the end mark.";
const END: &str = "# errand: end";
const EXPRESSION: &str = "!!js ";
/// yaml_serde keeps only tags with a single `!`.
const LOCAL_TAG: &str = "!errand-js ";

/// A whole YAML list. An empty file is an empty list.
pub fn parse(text: &str) -> EditResult<Vec<Value>> {
    let invalid = |cause: yaml_serde::Error| {
        // The library names every place but the very start.
        let start = if cause.location().is_some_and(|place| place.index() == 0) { " at line 1" } else { "" };
        format!("it is not valid YAML: {cause}{start}")
    };
    match yaml_serde::from_str(&text.replace(EXPRESSION, LOCAL_TAG)).map_err(invalid)? {
        Yaml::Null => Ok(Vec::new()),
        Yaml::Sequence(items) => Ok(items.iter().map(from_yaml).collect()),
        _ => Err("it does not hold a YAML list".into()),
    }
}

pub fn render(value: &Value) -> String {
    yaml_serde::to_string(&to_yaml(value)).expect("JSON values are YAML").replace(LOCAL_TAG, EXPRESSION)
}

pub(super) fn read_own(text: &str) -> EditResult<Value> {
    if text.contains('\r') {
        return Err("a line in it ends in a carriage return alone; save it with LF or CRLF".into());
    }
    let all = parse(text)?;
    let others = parse(&without_own(text)?)?;
    Ok(all.into_iter().filter(|patch| !others.contains(patch)).collect())
}

pub(super) fn add(text: &str, patches: &Value) -> EditResult<String> {
    let rest = without_own(text)?;
    let others = parse(&rest)?;
    let ours = patches.as_array().map_or(&[][..], Vec::as_slice);
    if let Some(id) = inserted_ids(ours).find(|id| inserted_ids(&others).any(|other| other == *id)) {
        return Err(format!("it has a row `{id}` outside errand's marks; remove that row"));
    }
    let (start, first) = first_content(&rest);
    let indent = &first[..first.len() - first.trim_start().len()];
    let is_flow = first.trim_start().starts_with('[');
    let body = if is_flow && !others.is_empty() {
        ours.iter().map(|patch| format!(" {},\n", flow(patch))).collect()
    } else {
        render(patches).split_inclusive('\n').map(|line| format!("{indent}{line}")).collect::<String>()
    };
    let block = format!("{BEGIN}\n{body}{END}\n");
    let edited = if is_flow && others.is_empty() {
        // DSH starts each patch file as `[]`, after which no list item can follow.
        let close = start + rest[start..].find(']').unwrap_or_default();
        let disabled = rest[start..close].replace('\n', "\n# ");
        format!("{}\n{block}", format!("{}# {disabled}{}", &rest[..start], &rest[close..]).trim_end_matches('\n'))
    } else if let Some(own) = own_lines(text)? {
        // Later patches may refer to errand's rows.
        [&text[..own.start], &block, &text[own.end..]].concat()
    } else if is_flow {
        let (opening, items) = rest.split_at(start + indent.len() + 1);
        format!("{opening}\n{block}{}", items.strip_prefix('\n').unwrap_or(items))
    } else {
        let end = rest.rfind("\n...").map_or(rest.len(), |marker| marker + 1);
        let gap = if end == 0 || rest[..end].ends_with('\n') { "" } else { "\n" };
        [&rest[..end], gap, &block, &rest[end..]].concat()
    };
    let others_then = parse(&edited).map(|all| all.into_iter().filter(|patch| !ours.contains(patch)).collect());
    if others_then != Ok(others) {
        return Err("errand cannot add to its list; write it with one `- ` item for each patch".into());
    }
    Ok(edited)
}

pub(super) fn remove(text: &str) -> EditResult<String> {
    let rest = without_own(text)?;
    if rest == text || !first_content(&rest).1.is_empty() {
        return Ok(rest);
    }
    // DSH refuses a file without a list.
    let mut lines: Vec<&str> = rest.lines().collect();
    match lines.iter().position(|line| *line == "# []") {
        Some(at) => lines[at] = "[]",
        None => lines.push("[]"),
    }
    Ok(lines.join("\n") + "\n")
}

fn without_own(text: &str) -> EditResult<String> {
    Ok(own_lines(text)?.map_or_else(|| text.into(), |own| [&text[..own.start], &text[own.end..]].concat()))
}

fn own_lines(text: &str) -> EditResult<Option<Range<usize>>> {
    let find = |mark| lines(text).find(|(_, line)| line.trim() == mark);
    match (find(BEGIN), find(END)) {
        (None, None) => Ok(None),
        (Some((start, _)), Some((end, line))) if start < end => Ok(Some(start..end + line.len())),
        _ => Err("one of the two `# errand:` marks is missing".into()),
    }
}

/// The first line that is part of the list, and where it starts.
fn first_content(text: &str) -> (usize, &str) {
    let is_content =
        |line: &str| !line.is_empty() && !["#", "%", "---", "..."].iter().any(|mark| line.starts_with(mark));
    lines(text).find(|(_, line)| is_content(line.trim())).unwrap_or_default()
}

fn lines(text: &str) -> impl Iterator<Item = (usize, &str)> {
    text.split_inclusive('\n').scan(0, |next, line| Some((std::mem::replace(next, *next + line.len()), line)))
}

fn inserted_ids(patches: &[Value]) -> impl Iterator<Item = &str> {
    patches.iter().filter_map(|patch| patch["insert"].as_array()).flatten().filter_map(|row| row["id"].as_str())
}

fn flow(value: &Value) -> String {
    match value {
        Value::Array(items) => format!("[{}]", items.iter().map(flow).collect::<Vec<_>>().join(", ")),
        Value::Object(members) => {
            let members = members.iter().map(|(key, value)| format!("{}: {}", Value::from(key.as_str()), flow(value)));
            format!("{{{}}}", members.collect::<Vec<_>>().join(", "))
        }
        _ => expression(value).map_or_else(|| value.to_string(), |code| format!("{EXPRESSION}{}", Value::from(code))),
    }
}

fn expression(value: &Value) -> Option<&str> {
    value.as_str()?.strip_prefix(EXPRESSION)
}

fn from_yaml(yaml: &Yaml) -> Value {
    match yaml {
        Yaml::Tagged(tagged) => match from_yaml(&tagged.value) {
            Value::String(code) => format!("{EXPRESSION}{code}").into(),
            other => other,
        },
        Yaml::Sequence(items) => items.iter().map(from_yaml).collect(),
        Yaml::Mapping(members) => {
            let name = |key: &Yaml| key.as_str().map_or_else(|| from_yaml(key).to_string(), String::from);
            members.iter().map(|(key, value)| (name(key), from_yaml(value))).collect()
        }
        Yaml::String(text) => text.replace(LOCAL_TAG, EXPRESSION).into(),
        scalar => serde_json::to_value(scalar).unwrap_or_default(),
    }
}

fn to_yaml(value: &Value) -> Yaml {
    match (value, expression(value)) {
        (_, Some(code)) => Yaml::Tagged(Box::new(TaggedValue { tag: Tag::new(LOCAL_TAG.trim()), value: code.into() })),
        (Value::Array(items), _) => items.iter().map(to_yaml).collect(),
        (Value::Object(members), _) => {
            Yaml::Mapping(members.iter().map(|(key, value)| (key.as_str().into(), to_yaml(value))).collect())
        }
        (scalar, _) => yaml_serde::to_value(scalar).unwrap_or_default(),
    }
}
