//! What an adapter can do. There is no default, so that a new protocol supports nothing by accident.

use serde::{Deserialize, Serialize};

/// What only some of a protocol's agents lack, its adapter refuses once it has met the agent.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Capabilities {
    pub hosting: Hosting,
    pub takes_images: bool,
    pub takes_mcp_servers: bool,
    pub takes_preset: bool,
    /// It checks a commit out by itself, so `ref` works under `read` too.
    pub checks_out_revisions: bool,
    pub keeps_threads: bool,
    pub history: HistorySource,
    pub asking: Asking,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Hosting {
    /// errand starts and confines a process for each task.
    StartedByErrand,
    /// It runs already, outside errand's sandbox.
    AlreadyRunning,
}

/// Where an agent's own threads are listed and read.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum HistorySource {
    Unavailable,
    Agent,
    /// The adapter reads the agent's files, and needs no process for that.
    Files,
}

/// What an agent asks before it acts.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Asking {
    /// It has no way to ask, so only a sandbox can keep its edits out of `.git`.
    Never,
    /// It asks about each command, so it can have a shell that a person watches.
    EachCommand,
    /// It asks for exceptions, and its own limits still hold for one that is granted.
    Exceptions,
    /// It asks in order to leave its own sandbox, so errand's must go around that.
    ToLeaveSandbox,
}
