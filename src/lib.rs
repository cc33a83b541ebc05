//! errand hands a standalone task to another coding agent and returns a bounded, untrusted result.
//!
//! `docs/architecture.md` is the code map. The library exists for the binary, and its modules are
//! private so that the compiler finds dead code.

mod agent;
mod config;
mod context;
mod conversation;
mod doors;
#[cfg(any(test, fuzzing))]
pub mod fuzzing;
mod host;
mod logging;
mod parents;
mod planner;
mod policy;
mod proxy;
mod records;
mod router;
mod sandbox;
mod self_test;
mod store;
mod supervisor;
mod task;
mod workspace;

pub use doors::cli::main;

/// Property tests run the same few hundred cases every time.
#[cfg(test)]
fn seeded() -> proptest::test_runner::Config {
    use proptest::test_runner::{Config, RngSeed};
    Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() }
}
