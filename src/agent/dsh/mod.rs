//! DeepSeek Harness: headless, and through the socket of one that is running.

use super::{Link, Situation, Start, Wire};
use crate::config::{Paths, Provider};
use crate::host::Environment;
use crate::host::locate::Program;
use crate::policy::VendorSetup;
use crate::task::{Code, Error, Result};

pub fn setup(_: &Situation) -> Result<VendorSetup> {
    Err(Error::new(Code::Unsupported, "errand has no DSH adapter yet"))
}

pub fn locate_bridge(_: &Provider, _: &Environment, _: &Paths) -> Option<Program> {
    None
}

pub async fn drive_headless(_: Wire, _: Start, _: Link) -> Result<()> {
    Err(Error::new(Code::Unsupported, "errand has no DSH adapter yet"))
}

pub async fn drive_desktop(_: Start, _: Link) -> Result<()> {
    Err(Error::new(Code::Unsupported, "errand has no DSH adapter yet"))
}
