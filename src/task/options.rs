//! What a client chooses for a conversation between its turns.

use serde::{Deserialize, Serialize};
use strum::{Display, EnumString};

use super::{Access, Approvals, Request};

/// `None` leaves the choice to the config and the agent.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Options {
    pub model: Option<String>,
    pub effort: Option<String>,
    pub access: Option<Access>,
    pub approvals: Option<Approvals>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Display, EnumString, strum::VariantArray)]
#[strum(serialize_all = "snake_case")]
pub enum OptionName {
    Model,
    Effort,
    Access,
    Approvals,
}

impl Options {
    pub fn of(request: Request) -> Self {
        Self { model: request.model, effort: request.effort, access: request.access, approvals: request.approvals }
    }

    pub fn onto(self, mut request: Request) -> Request {
        request.lookups.has_own_options = true;
        Request { model: self.model, effort: self.effort, access: self.access, approvals: self.approvals, ..request }
    }
}
