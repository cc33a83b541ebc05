//! Derives a tool's input schema from a type, in the plain form that every parent accepts: no references,
//! combinators or type arrays.

use std::collections::HashMap;

use rmcp::model::JsonObject;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use utoipa::ToSchema;

pub struct InputSchema {
    properties: Vec<(String, PlainProperty)>,
    pub required: Vec<String>,
}

#[derive(Default, Serialize)]
pub struct PlainProperty {
    #[serde(rename = "type")]
    kind: String,
    #[serde(rename = "enum", skip_serializing_if = "Option::is_none")]
    pub choices: Option<Vec<String>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    items: Option<Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    properties: Option<JsonObject>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub description: Option<String>,
}

/// As much of an OpenAPI schema as a tool's needs.
#[derive(Clone, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct OpenApiSchema {
    #[serde(rename = "type")]
    kind: Value,
    #[serde(rename = "$ref")]
    reference: Option<String>,
    one_of: Vec<OpenApiSchema>,
    #[serde(rename = "enum")]
    choices: Option<Vec<String>>,
    items: Option<Value>,
    properties: Option<JsonObject>,
    required: Vec<String>,
    description: Option<String>,
}

impl InputSchema {
    pub fn of<T: ToSchema>() -> Self {
        let mut referenced = Vec::new();
        T::schemas(&mut referenced);
        let referenced = referenced.into_iter().map(|(name, schema)| (name, OpenApiSchema::read(schema))).collect();
        let OpenApiSchema { properties, required, .. } = OpenApiSchema::read(T::schema());
        let plain = |(name, property)| (name, OpenApiSchema::read(property).into_plain(&referenced));
        Self { properties: properties.into_iter().flatten().map(plain).collect(), required }
    }

    /// With the fields of another type, none of which is required.
    pub fn and<T: ToSchema>(mut self) -> Self {
        self.properties.extend(Self::of::<T>().properties);
        self
    }

    pub fn property(&mut self, name: &str) -> &mut PlainProperty {
        let found = self.properties.iter_mut().find(|(known, _)| known == name);
        &mut found.expect("the tools name only their own fields").1
    }

    pub fn describe(&mut self, name: &str, description: &str) {
        self.property(name).description = Some(description.into());
    }

    /// For fields whose names say enough to a model.
    pub fn undescribe(&mut self, names: &[&str]) {
        names.iter().for_each(|name| self.property(name).description = None);
    }

    pub fn add_text(&mut self, name: &str, description: &str) {
        self.properties.push((name.into(), PlainProperty { kind: "string".into(), ..PlainProperty::default() }));
        self.describe(name, description);
    }

    pub fn remove(&mut self, names: &[&str]) {
        self.properties.retain(|(name, _)| !names.contains(&name.as_str()));
    }

    pub fn into_json(self) -> JsonObject {
        let properties: JsonObject = self.properties.into_iter().map(|(name, plain)| (name, json!(plain))).collect();
        let mut schema = rmcp::model::object(json!({"type": "object", "properties": properties}));
        if !self.required.is_empty() {
            schema.insert("required".into(), self.required.into());
        }
        schema
    }
}

impl OpenApiSchema {
    fn read(schema: impl Serialize) -> Self {
        serde_json::from_value(json!(schema)).expect("utoipa writes valid schemas")
    }

    fn into_plain(self, referenced: &HashMap<String, Self>) -> PlainProperty {
        // An option is one of null and its value.
        let field = self.one_of.iter().find(|choice| choice.kind != "null").unwrap_or(&self);
        let target = field.reference.as_ref().and_then(|path| referenced.get(path.rsplit('/').next()?));
        let Self { kind, choices, items, properties, .. } = target.unwrap_or(field).clone();
        let kinds = kind.as_array().map_or(std::slice::from_ref(&kind), Vec::as_slice);
        let kind = kinds.iter().filter_map(Value::as_str).find(|kind| *kind != "null").unwrap_or("object").into();
        // The field's own words, since those of a type that it refers to are for people.
        PlainProperty { kind, choices, items, properties, description: field.description.clone() }
    }
}
