//! Structured answers: which schemas are taken, and whether an answer fits one.

use jsonschema::Validator;
use serde::de::IgnoredAny;
use serde_json::Value;

use crate::task::limits::{MESSAGE_BYTES, SCHEMA_BYTES};
use crate::task::{Code, Error, Result, text};

const LISTED_PROBLEMS: usize = 5;
pub(super) const INSTRUCTION: &str = "Your final answer must be ";
const ONLY_JSON: &str = "one JSON value that fits the schema, with no other text and no code fence";

/// The keywords that every vendor's structured output takes, besides those that hold further schemas.
const COMMON_KEYWORDS: &[&str] = &["type", "enum", "required", "title", "description"];
/// OpenAI's limits for a strict schema, as far as a small one can pass them.
const COMMON_DEPTH: usize = 5;
const COMMON_BYTES: usize = 8 * 1024;

pub fn compile(schema: &Value) -> Result<Validator> {
    let hint = "Give a JSON Schema as an object. A `$ref` may point only into the schema itself.";
    if !schema.is_object() {
        return Err(Error::invalid("the output schema is not a JSON object", hint));
    }
    if schema.to_string().len() > SCHEMA_BYTES {
        return Err(too_large());
    }
    jsonschema::options().offline().build(schema).map_err(|cause| {
        Error::invalid(format!("the output schema is not valid: {}", text::label(&cause.to_string())), hint)
    })
}

pub fn too_large() -> Error {
    Error::new(Code::InputTooLarge, "the output schema is over 64 KiB")
        .hint("Shorten its descriptions, or ask for less.")
}

/// The schema for a vendor's own structured output, if that is sure to take it: one that it rejects would
/// fail the task. A strict vendor also wants every property required and no others allowed.
pub fn for_vendor(schema: &Value, is_strict: bool) -> Option<Value> {
    let mut schema = schema.clone();
    schema.as_object_mut()?.remove("$schema");
    let fits = schema["type"] == "object" && schema.to_string().len() <= COMMON_BYTES;
    (fits && is_common(&schema, is_strict, COMMON_DEPTH)).then_some(schema)
}

fn is_common(schema: &Value, is_strict: bool, depth: usize) -> bool {
    let Some(keywords) = schema.as_object().filter(|keywords| keywords.contains_key("type")) else { return false };
    let is_inner = |inner: &Value| depth > 0 && is_common(inner, is_strict, depth - 1);
    let is_known = |(keyword, value): (&String, &Value)| match keyword.as_str() {
        "properties" => value.as_object().is_some_and(|properties| properties.values().all(is_inner)),
        "items" => is_inner(value),
        "additionalProperties" => value.is_boolean(),
        keyword => COMMON_KEYWORDS.contains(&keyword),
    };
    let has =
        |list: &Value, name: &str| list == name || list.as_array().is_some_and(|list| list.contains(&name.into()));
    let is_closed = schema["additionalProperties"] == false
        && schema["properties"].as_object().is_some_and(|properties| {
            schema["required"].as_array().map(Vec::len) == Some(properties.len())
                && properties.keys().all(|name| has(&schema["required"], name))
        });
    let is_exact = (is_closed || !has(&schema["type"], "object"))
        && (keywords.contains_key("items") || !has(&schema["type"], "array"));
    keywords.iter().all(is_known) && (is_exact || !is_strict)
}

pub(super) fn instruction(schema: &Value) -> String {
    format!("{INSTRUCTION}{ONLY_JSON}. The JSON Schema:\n{}", text::fence("schema", &schema.to_string()))
}

/// The bare JSON in an answer, or what is wrong with it.
pub fn conform(schema: &Value, answer: &str) -> Result<String, String> {
    let json = bare(answer);
    let value: Value = serde_json::from_str(json).map_err(|cause| format!("it is not JSON ({cause})"))?;
    let validator = compile(schema).map_err(|error| error.message)?;
    let describe = |problem: jsonschema::ValidationError| {
        format!("at `{}`: {}", problem.instance_path(), problem.masked_with("the value")).replace("at ``: ", "")
    };
    let problems: Vec<String> = validator.iter_errors(&value).take(LISTED_PROBLEMS).map(describe).collect();
    if problems.is_empty() { Ok(json.into()) } else { Err(text::cut(&problems.join("; "), MESSAGE_BYTES).into()) }
}

/// Models put JSON in a code fence or after a remark, whatever they are told.
fn bare(answer: &str) -> &str {
    let answer = answer.trim();
    let fenced = || Some(answer.rsplit_once("\n```")?.0.rsplit_once("```")?.1.split_once('\n')?.1);
    let last_paragraph = answer.rsplit_once("\n\n").map(|(_, last)| last).filter(|last| last.starts_with(['{', '[']));
    let mut candidates = [Some(answer), last_paragraph, fenced()].into_iter().flatten().map(str::trim);
    candidates.find(|text| serde_json::from_str::<IgnoredAny>(text).is_ok()).unwrap_or(answer)
}

pub fn correction(problem: &str) -> String {
    format!("Your answer does not fit the JSON Schema: {problem}\nAnswer again, with {ONLY_JSON}.")
}

pub fn mismatch(problem: &str) -> Error {
    Error::new(Code::SchemaMismatch, format!("the answer does not fit the output schema: {problem}"))
        .hint("What the agent said is kept. Choose another model or, if the schema is your own, simplify it.")
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn the_json_comes_out_as_it_was_written() {
        let json = r#"{"n": 1.10, "code": "```a\n```"}"#;
        for answer in [format!(" {json}\n"), format!("Let me look.\n\n{json}")] {
            assert_eq!(bare(&answer), json);
        }
        assert_eq!(bare("Here:\r\n```json\r\n[1,\r\n\r\n2]\r\n```\r\nDone."), "[1,\r\n\r\n2]");
        assert!(conform(&json!({"type": "integer"}), "The count is not\n\n3").is_err());
    }

    #[test]
    fn a_vendor_gets_only_what_it_is_sure_to_take() {
        let closed = |inner: Value| json!({"type": "object", "properties": {"a": inner}, "required": ["a"], "additionalProperties": false});
        for (schema, expected) in [
            (closed(json!({"type": "array", "items": closed(json!({"type": ["string", "null"]}))})), [true, true]),
            (closed(json!({"type": "object"})), [true, false]),
            (closed(json!({"type": "array"})), [true, false]),
            (closed(json!({"type": "string", "format": "path"})), [false, false]),
            (json!({"type": "array", "items": {"type": "string"}}), [false, false]),
        ] {
            assert_eq!([false, true].map(|is_strict| for_vendor(&schema, is_strict).is_some()), expected, "{schema}");
        }
    }
}
