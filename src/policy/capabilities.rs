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
    pub threads: ThreadOpening,
    pub history: HistorySource,
    pub can_ask: bool,
    pub shell_route: ShellRoute,
    pub path_check: PathCheck,
}

impl Capabilities {
    pub fn keeps_threads(&self) -> bool {
        self.threads != ThreadOpening::Never
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Hosting {
    /// errand starts and confines a process for each task.
    StartedByErrand,
    /// It runs already, outside errand's sandbox.
    AlreadyRunning,
}

/// When an agent is told which kept thread its turn is on.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum ThreadOpening {
    /// It keeps none.
    Never,
    /// By its command line.
    AtStart,
    /// By a message, once it runs.
    OnRequest,
}

/// Where an agent's own threads are listed and read.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum HistorySource {
    Unavailable,
    Agent,
    /// The adapter reads the agent's files, and needs no process for that.
    Files,
}

/// How the agent's own shell tool gets into errand's sandbox.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum ShellRoute {
    /// It starts `sh` or `bash`, in whose place mounts put errand's relay.
    Relay,
    /// Its adapter starts a server of the agent's own in the sandbox.
    Server,
    /// It cannot: the agent runs already.
    Outside,
}

/// When a file tool's path is held to the task's limits.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum PathCheck {
    /// The tool looks at the file that it has opened, or runs where no login is.
    AtUse,
    /// Before the tool runs, so commands must not change the path meanwhile.
    AheadOfUse,
}
