//! Finds out which sandboxes work here.

use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use super::{Mechanism, Rules};
use crate::host::Environment;
use crate::task::text::label;

pub const INSTALL_HINT: &str = if cfg!(target_os = "macos") {
    "Run errand outside any other sandbox, where /usr/bin/sandbox-exec works."
} else {
    "Install bubblewrap (such as `apt install bubblewrap`), and allow it to make user namespaces."
};

/// Run as `sh -c SCRIPT sh FOLDER`. Its writes and its read must each go as the rules say.
const SELF_TEST: &str =
    r#"cd "$1" && echo > open/new && ! (echo > new) 2>/dev/null && ! cat hidden/key 2>/dev/null && echo held"#;

pub struct Machine<'a> {
    ambient: &'a Environment,
}

impl<'a> Machine<'a> {
    pub fn new(ambient: &'a Environment) -> Self {
        Self { ambient }
    }

    /// bubblewrap or Seatbelt, tested before its first use; or why it does not work.
    pub fn for_commands(&self) -> Result<Mechanism, String> {
        // A failure is not remembered, so that a long-lived door notices an install.
        static TESTED: OnceLock<Mechanism> = OnceLock::new();
        if let Some(mechanism) = TESTED.get() {
            return Ok(mechanism.clone());
        }
        let mechanism = if cfg!(target_os = "macos") {
            Mechanism::Seatbelt
        } else {
            Mechanism::Bubblewrap(self.program("bwrap").ok_or("bubblewrap is not installed")?)
        };
        self_test(&mechanism)
            .map_err(|cause| format!("the sandbox failed its self-test: {}", label(&cause.to_string())))?;
        Ok(TESTED.get_or_init(|| mechanism).clone())
    }

    fn program(&self, name: &str) -> Option<PathBuf> {
        let path = format!("{}:/usr/local/bin:/usr/bin:/bin", self.ambient.get("PATH").map_or("", String::as_str));
        // A relative entry would find programs in the task's directory.
        let directories = std::env::split_paths(&path).filter(|directory| directory.is_absolute());
        which::which_in(name, std::env::join_paths(directories).ok(), "/").ok()
    }
}

fn self_test(mechanism: &Mechanism) -> std::io::Result<()> {
    let folder = tempfile::Builder::new().prefix("errand-").tempdir()?;
    let (open, hidden) = (folder.path().join("open"), folder.path().join("hidden"));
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
