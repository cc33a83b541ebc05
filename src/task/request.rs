//! What came over a wire, and nothing that errand has looked up.

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use utoipa::openapi::{RefOr, Schema};
use utoipa::{PartialSchema, ToSchema};

use super::{TaskOptions, text};

/// The fields of 0.1.0, in its order. That keeps the fingerprints that it stored valid.
const FIRST_FIELDS: &[&str] = &[
    "provider",
    "providers",
    "prompt",
    "description",
    "cwd",
    "model",
    "effort",
    "access",
    "diff",
    "timeout",
    "cap",
    "ref",
    "preset",
    "in_place",
    "blank",
    "check",
    "output_schema",
    "approvals",
    "id",
    "keep",
    "continue_from",
    "fork",
    "images",
];

/// What someone asks for. On the wire it is one flat object, the arguments of `task_start`.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(try_from = "Map<String, Value>")]
pub struct Request {
    #[serde(flatten)]
    pub head: RequestHead,
    #[serde(flatten)]
    pub options: TaskOptions,
}

/// The task, and who is to do it.
#[derive(Clone, Debug, Default, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct RequestHead {
    pub provider: Option<String>,
    /// Instead of provider: each does the task, to compare
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub providers: Vec<String>,
    /// The whole task; it sees nothing else
    pub prompt: String,
    pub description: Option<String>,
    /// Your own id. Sent again with the same input, it joins that task
    pub id: Option<String>,
}

impl Request {
    /// Tells whether a second request under one id is the same. An option that is not set leaves no trace in it,
    /// so a new option changes no stored fingerprint.
    pub fn fingerprint(is_group: bool, members: &[Self]) -> String {
        let members: Vec<_> = members.iter().map(Self::fingerprinted_fields).collect();
        text::digest(serde_json::json!([is_group, members]).to_string().as_bytes())
    }

    fn fingerprinted_fields(&self) -> Map<String, Value> {
        // Only a path that is not UTF-8 fails here. Planning refuses it, so this fingerprint is never stored.
        let Ok(Value::Object(mut fields)) = serde_json::to_value(self) else { return Map::new() };
        fields.insert("description".into(), Value::Null);
        let mut ordered: Map<_, _> = FIRST_FIELDS.iter().filter_map(|name| fields.remove_entry(*name)).collect();
        fields.retain(|_, value| is_set(value));
        fields.sort_keys();
        ordered.append(&mut fields);
        ordered
    }
}

fn is_set(value: &Value) -> bool {
    !(value.is_null() || *value == false || value.as_array().is_some_and(Vec::is_empty))
}

/// By hand, since serde's own flattening neither refuses an unknown field nor names a bad one.
impl TryFrom<Map<String, Value>> for Request {
    type Error = String;

    fn try_from(mut fields: Map<String, Value>) -> Result<Self, String> {
        let known: Vec<String> = object_schema::<Self>().properties.into_keys().collect();
        if let Some(unknown) = fields.keys().find(|name| !known.contains(name)) {
            return Err(format!("unknown field `{unknown}`, expected one of `{}`", known.join("`, `")));
        }
        let head_names = object_schema::<RequestHead>().properties.into_keys();
        let head = head_names.filter_map(|name| fields.remove_entry(&name)).collect();
        let options = parse_fields(fields)?;
        Ok(Self { head: parse_fields(head)?, options })
    }
}

fn parse_fields<T: DeserializeOwned>(fields: Map<String, Value>) -> Result<T, String> {
    serde_path_to_error::deserialize(Value::Object(fields)).map_err(|cause| cause.to_string())
}

impl PartialSchema for Request {
    fn schema() -> RefOr<Schema> {
        let mut schema = object_schema::<RequestHead>();
        schema.properties.extend(object_schema::<TaskOptions>().properties);
        schema.description = Some("What someone asks for. These are the fields of `task_start`.".into());
        Schema::Object(schema).into()
    }
}

impl ToSchema for Request {
    fn schemas(schemas: &mut Vec<(String, RefOr<Schema>)>) {
        TaskOptions::schemas(schemas);
    }
}

fn object_schema<T: PartialSchema>() -> utoipa::openapi::Object {
    match T::schema() {
        RefOr::T(Schema::Object(object)) => object,
        _ => unreachable!("a struct's schema is an object"),
    }
}
