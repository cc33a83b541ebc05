//! A named way to work: instructions, and the settings that go with them.

use std::path::PathBuf;

use serde::Serialize;
use utoipa::ToSchema;

use super::Access;

#[derive(Clone, Debug, Serialize, ToSchema)]
pub struct Role {
    pub name: String,
    pub description: String,
    #[schema(value_type = String)]
    pub file: PathBuf,
    /// Its model and effort hold only for this one, if it is set.
    pub provider: Option<String>,
    pub model: Option<String>,
    pub effort: Option<String>,
    pub access: Option<Access>,
    #[serde(skip)]
    pub instructions: String,
}

impl Role {
    pub fn digest(&self) -> String {
        super::text::digest(self.instructions.as_bytes())
    }
}
