//! Turns a type's OpenAPI schema into a tool's, which every parent accepts: no references, combinators or type arrays.

use std::collections::HashMap;

use serde_json::{Map, Value, json};
use utoipa::ToSchema;

/// The keywords that a tool's schema keeps.
const PLAIN_KEYWORDS: [&str; 3] = ["enum", "items", "properties"];

pub fn plain_properties<T: ToSchema>() -> Value {
    let mut referenced = Vec::new();
    T::schemas(&mut referenced);
    let referenced = referenced.into_iter().map(|(name, schema)| (name, json!(schema))).collect();
    let schema = json!(T::schema());
    let properties = schema["properties"].as_object().into_iter().flatten();
    properties.map(|(name, property)| (name.clone(), plain(property, &referenced))).collect()
}

fn plain(property: &Value, referenced: &HashMap<String, Value>) -> Value {
    // An option is one of null and its value.
    let mut choices = property["oneOf"].as_array().into_iter().flatten();
    let field = choices.find(|choice| choice["type"] != "null").unwrap_or(property);
    let target = field["$ref"].as_str().and_then(|path| referenced.get(path.rsplit('/').next()?)).unwrap_or(field);
    let kind = match &target["type"] {
        Value::Array(kinds) => kinds.iter().find(|kind| **kind != "null"),
        kind => Some(kind),
    };
    let mut plain = Map::from_iter([("type".to_owned(), json!(kind))]);
    for keyword in PLAIN_KEYWORDS {
        plain.extend(target.get(keyword).map(|value| (keyword.to_owned(), value.clone())));
    }
    // The field's own words, since those of a type that it refers to are for people.
    plain.extend(field.get("description").map(|words| ("description".to_owned(), words.clone())));
    Value::Object(plain)
}
