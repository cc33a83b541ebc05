//! The ways in. A door translates and renders, and holds no rules.

pub mod acp;
mod arrival_order;
pub mod cli;
pub mod http;
pub(crate) mod json_rpc;
mod log;
pub mod mcp;
