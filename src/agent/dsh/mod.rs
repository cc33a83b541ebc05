//! DeepSeek Harness: headless, and through the socket of one that is running.
//!
//! errand's plugins in `providers/dsh-host` guard the tools and give the same events in both.

mod events;
mod headless;
mod overlay;
mod tools;

use serde_json::Value;

pub use headless::drive as drive_headless;
pub use overlay::setup;

use super::{Link, Start, items, text};
use crate::config::{Paths, Provider};
use crate::host::Environment;
use crate::host::locate::Program;
use crate::policy::Model;
use crate::task::{Code, Error, Result};

pub fn locate_bridge(_: &Provider, _: &Environment, _: &Paths) -> Option<Program> {
    None
}

pub async fn drive_desktop(_: Start, _: Link) -> Result<()> {
    Err(Error::new(Code::Unsupported, "errand has no DSH adapter yet"))
}

fn models(host: &Value) -> Vec<Model> {
    let model = |model: &Value| Model {
        id: text(&model["id"]),
        description: text(&model["name"]),
        is_default: model["id"] == host["defaultModel"],
        ..Model::default()
    };
    items(&host["models"]).iter().map(model).collect()
}

/// The plugins take a field that is absent, and refuse one that is null.
fn without_nulls(mut fields: Value) -> Value {
    if let Some(fields) = fields.as_object_mut() {
        fields.retain(|_, value| !value.is_null());
    }
    fields
}
