//! What a machine's sandbox lacks beside the full one, and how the user gets that.

#[cfg(target_os = "linux")]
mod namespace_obstacle;

use std::io;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

#[cfg(target_os = "linux")]
pub use namespace_obstacle::NamespaceObstacle;

const NO_SANDBOX: &str = "There is no sandbox, so tasks are refused. If errand itself runs in a container or VM that \
    is the sandbox, put `sandbox = \"external\"` at the top of errand's config.";
const WITHOUT_MOUNTS: &[&str] = &[
    "Commands write only to $TMPDIR, their own home and the workspace. Under `read`, a build cannot write in the project.",
    "Toolchains, package caches and a copy's large ignored folders are read-only, and build caches start empty.",
    "A workspace is at a path of its own, and not at the project's.",
];

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Shortfall {
    /// Why there is no better sandbox. It starts in lower case, to fit into a sentence.
    pub cause: String,
    /// A sentence for each thing.
    pub missing: Vec<String>,
    /// How to turn the full sandbox on. It is empty if there is no way.
    pub remedy: String,
    /// The commands that `remedy` speaks of.
    pub commands: Vec<String>,
}

impl Shortfall {
    pub fn of_external() -> Self {
        Self {
            cause: "errand's config says `sandbox = \"external\"`".into(),
            missing: sentences(&[
                "errand confines nothing. Commands can read, change and reach all that the user can, also under `read`.",
                "That includes logins, secrets, files that deny rules name, and the network.",
            ]),
            remedy: "Remove that line to use errand's own sandbox.".into(),
            commands: Vec::new(),
        }
    }

    #[cfg(target_os = "linux")]
    pub fn of_landlock(obstacle: &NamespaceObstacle) -> Self {
        let mut missing = sentences(WITHOUT_MOUNTS);
        missing.extend(sentences(&[
            "Commands have no loopback, Unix sockets, terminal or shared memory, and `network` is off or `all`.",
            "In place, what is new or replaced beside a hidden secret is closed to the file tools, and may not run.",
            "Commands can list the names of all files, and the command lines of all processes.",
        ]));
        Self { missing, ..obstacle.in_words() }
    }

    #[cfg(target_os = "linux")]
    pub fn of_bare_linux(obstacle: &NamespaceObstacle, landlock_failure: &io::Error) -> Self {
        let Self { cause, remedy, commands, .. } = obstacle.in_words();
        let cause = format!("{cause}, and Landlock with seccomp does not work ({landlock_failure})");
        Self { cause, missing: sentences(&[NO_SANDBOX]), remedy, commands }
    }

    #[cfg(not(target_os = "linux"))]
    pub fn of_seatbelt() -> Self {
        let mut missing = sentences(WITHOUT_MOUNTS);
        missing.extend(sentences(&[
            "Commands share the machine's loopback. Only servers that ran before the first command are closed to them.",
            "A command cannot stop what an earlier one left running. That ends with the task.",
        ]));
        Self { cause: "macOS gives a sandbox no mounts".into(), missing, ..Self::default() }
    }

    #[cfg(not(target_os = "linux"))]
    pub fn of_bare_macos(failure: &io::Error) -> Self {
        Self {
            cause: format!("Seatbelt does not work here ({failure})"),
            missing: sentences(&[NO_SANDBOX]),
            remedy: "Run errand outside any other sandbox, where /usr/bin/sandbox-exec works.".into(),
            commands: Vec::new(),
        }
    }
}

fn sentences(texts: &[&str]) -> Vec<String> {
    texts.iter().map(|text| (*text).to_owned()).collect()
}
