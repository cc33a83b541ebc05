//! Generates `dashboard/types.js`, the OpenAPI document's schemas as JSDoc types.

use crate::support::*;

const FILE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/dashboard/types.js");
const COMMAND: &str = "UPDATE_TYPES=1 cargo test --test cli dashboard_types";

#[test]
fn the_committed_types_are_current() {
    let api = World::new().errand(&["serve", "--openapi"]).ok().json();
    let mut types = format!("// Generated from the OpenAPI document by `{COMMAND}`.\n\n");
    for (name, schema) in api["components"]["schemas"].as_object().unwrap() {
        types += &format!("/**\n * @typedef {{{}}} {name}\n */\n\n", type_of(schema).replace('\n', "\n * "));
    }
    types += "export {};\n";
    if std::env::var_os("UPDATE_TYPES").is_some() {
        std::fs::write(FILE, &types).unwrap();
    }
    assert!(std::fs::read_to_string(FILE).unwrap() == types, "run `{COMMAND}`");
}

fn type_of(schema: &Value) -> String {
    if let Some(reference) = schema["$ref"].as_str() {
        return reference.trim_start_matches("#/components/schemas/").into();
    }
    if let Some(values) = schema["enum"].as_array() {
        return join(values.iter().map(Value::to_string), " | ");
    }
    if let Some(choices) = schema["oneOf"].as_array() {
        return join(choices.iter().map(type_of), " | ");
    }
    if let Some(parts) = schema["allOf"].as_array() {
        return join(parts.iter().map(operand), " & ");
    }
    match &schema["type"] {
        Value::String(kind) => type_of_kind(kind, schema),
        Value::Array(kinds) => join(kinds.iter().map(|kind| type_of_kind(kind.as_str().unwrap(), schema)), " | "),
        _ => "unknown".into(),
    }
}

fn type_of_kind(kind: &str, schema: &Value) -> String {
    match kind {
        "string" | "number" | "boolean" | "null" => kind.into(),
        "integer" => "number".into(),
        "array" => format!("{}[]", operand(&schema["items"])),
        "object" => object_type(schema),
        other => panic!("no JSDoc type for `{other}`"),
    }
}

fn object_type(schema: &Value) -> String {
    let Some(properties) = schema["properties"].as_object() else { return map_type(schema) };
    let mut fields = String::new();
    for (name, property) in properties {
        let is_required = schema["required"].as_array().is_some_and(|required| required.contains(&json!(name)));
        let mark = if is_required { "" } else { "?" };
        fields += &format!("  {name}{mark}: {},\n", type_of(property).replace('\n', "\n  "));
    }
    if schema["additionalProperties"].is_object() {
        format!("{{\n{fields}}} & {}", map_type(schema))
    } else {
        format!("{{\n{fields}}}")
    }
}

fn map_type(schema: &Value) -> String {
    let keys = &schema["propertyNames"];
    let values = type_of(&schema["additionalProperties"]);
    if keys["enum"].is_array() {
        format!("Partial<Record<{}, {values}>>", type_of(keys))
    } else {
        format!("Record<string, {values}>")
    }
}

/// The type beside `[]` or `&`, which bind tighter than `|`.
fn operand(schema: &Value) -> String {
    let is_compound = ["enum", "oneOf", "allOf", "type"].iter().any(|keyword| schema[keyword].is_array());
    if is_compound { format!("({})", type_of(schema)) } else { type_of(schema) }
}

fn join(types: impl Iterator<Item = String>, operator: &str) -> String {
    types.collect::<Vec<_>>().join(operator)
}
