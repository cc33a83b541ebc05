//! Codex, over `codex app-server`.

use super::{Link, Situation, Start, Wire};
use crate::policy::VendorSetup;
use crate::task::{Code, Error, Result};

pub fn setup(_: &Situation) -> Result<VendorSetup> {
    Err(Error::new(Code::Unsupported, "errand has no Codex adapter yet"))
}

pub async fn drive(_: Wire, _: Start, _: Link) -> Result<()> {
    Err(Error::new(Code::Unsupported, "errand has no Codex adapter yet"))
}
