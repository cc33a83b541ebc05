//! Finds out which sandboxes work here.

use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use super::{Mechanism, Rules};
use crate::host::{Environment, locate};
use crate::task::text::label;

pub const INSTALL_HINT: &str = if cfg!(target_os = "macos") {
    "Run errand outside any other sandbox, where /usr/bin/sandbox-exec works."
} else {
    "Install bubblewrap (such as `apt install bubblewrap`), and allow it to make user namespaces."
};

/// Run as `sh -c SCRIPT sh FOLDER`. Its writes and its read must each go as the rules say.
const SELF_TEST: &str =
    r#"cd "$1" && echo > open/new && ! (echo > new) 2>/dev/null && ! cat hidden/key 2>/dev/null && echo held"#;

pub struct Machine {
    pub has_landlock: bool,
    /// bubblewrap or Seatbelt, or why it does not work.
    pub for_commands: Result<Mechanism, String>,
    /// Those of the programs asked about that are not installed.
    pub lacks: Vec<String>,
}

impl Machine {
    /// `commands_need` is given if commands may run, and lists what an agent's own sandbox needs on Linux.
    /// Without it, Landlock is enough, and no self-test delays the task.
    pub fn detect(ambient: &Environment, commands_need: Option<&[String]>) -> Self {
        #[cfg(target_os = "linux")]
        let has_landlock = super::landlock::is_available();
        #[cfg(not(target_os = "linux"))]
        let has_landlock = false;
        let is_needed = commands_need.is_some() || !has_landlock;
        let is_lacking = |name: &&String| cfg!(target_os = "linux") && program(name, ambient).is_none();
        Self {
            has_landlock,
            for_commands: if is_needed { for_commands(ambient) } else { Err("it was not looked for".into()) },
            lacks: commands_need.into_iter().flatten().filter(is_lacking).cloned().collect(),
        }
    }
}

pub(super) fn for_commands(ambient: &Environment) -> Result<Mechanism, String> {
    // A failure is not remembered, so that a long-lived door notices an install.
    static TESTED: OnceLock<Mechanism> = OnceLock::new();
    if let Some(mechanism) = TESTED.get() {
        return Ok(mechanism.clone());
    }
    let mechanism = if cfg!(target_os = "macos") {
        Mechanism::Seatbelt
    } else {
        Mechanism::Bubblewrap(program("bwrap", ambient).ok_or("bubblewrap is not installed")?)
    };
    self_test(&mechanism)
        .map_err(|cause| format!("{mechanism} failed its self-test: {}", label(&cause.to_string())))?;
    Ok(TESTED.get_or_init(|| mechanism).clone())
}

fn program(name: &str, ambient: &Environment) -> Option<PathBuf> {
    locate::real_program(name, ambient.get("PATH").map_or("", String::as_str))
}

fn self_test(mechanism: &Mechanism) -> std::io::Result<()> {
    let folder = tempfile::Builder::new().prefix("errand-").tempdir()?;
    let open = folder.path().join("open");
    let hidden = folder.path().join("hidden");
    std::fs::create_dir(&open)?;
    std::fs::create_dir(&hidden)?;
    std::fs::write(hidden.join("key"), "")?;
    let arguments = ["/bin/sh", "-c", SELF_TEST, "sh", &folder.path().to_string_lossy()].map(String::from);
    let rules = Rules::offline(&open, &[hidden], &open);
    let output = mechanism.command(&rules, &arguments, &Environment::new(), Path::new("/"))?.output()?;
    match String::from_utf8_lossy(&output.stderr).trim() {
        _ if output.stdout == b"held\n" => Ok(()),
        "" => Err(std::io::Error::other("it did not hold")),
        complaint => Err(std::io::Error::other(complaint)),
    }
}
