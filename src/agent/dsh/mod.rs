//! DeepSeek Harness: headless, and through the socket of one that is running.
//!
//! errand's plugins in `providers/dsh-host` guard the tools and give the same events in both.

pub mod adapters;
mod desktop;
mod events;
mod headless;
mod messages;
mod overlay;
mod tools;

use serde_json::Value;

pub use desktop::{USUAL_CONFIG, bridge_config};

use super::Situation;
use crate::config::Protocol;
use crate::policy::VendorSetup;
use crate::task::Result;

pub fn setup(situation: &Situation) -> Result<VendorSetup> {
    match situation.provider.protocol {
        Protocol::DshDesktop => Ok(desktop::setup(situation)),
        _ => overlay::setup(situation),
    }
}

/// The plugins take a field that is absent, and refuse one that is null.
fn without_nulls(mut fields: Value) -> Value {
    if let Some(fields) = fields.as_object_mut() {
        fields.retain(|_, value| !value.is_null());
    }
    fields
}
