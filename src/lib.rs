//! errand hands a standalone task to another coding agent and returns a bounded, untrusted result.
//!
//! `docs/architecture.md` is the code map. The library exists for the binary and its tests, and
//! promises no stable API.

pub mod agent;
pub mod config;
pub mod doors;
#[cfg(any(test, fuzzing))]
pub mod fuzzing;
pub mod host;
pub mod parents;
pub mod policy;
pub mod router;
pub mod sandbox;
pub mod store;
pub mod supervisor;
pub mod task;
pub mod workspace;

/// Property tests run the same few hundred cases every time.
#[cfg(test)]
fn seeded() -> proptest::test_runner::Config {
    use proptest::test_runner::{Config, RngSeed};
    Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() }
}
