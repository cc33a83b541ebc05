//! Finds out which back end works here.

use serde::{Deserialize, Serialize};

pub const NAMESPACES_HINT: &str = if cfg!(target_os = "macos") {
    "Run errand outside any other sandbox, where /usr/bin/sandbox-exec works."
} else {
    "Allow errand to make user namespaces, on Linux 5.12 or later; docs/confinement.md says how."
};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, strum::Display)]
pub enum Backend {
    #[strum(to_string = "Linux namespaces")]
    Namespaces,
    #[strum(to_string = "Landlock and seccomp")]
    Landlock,
    Seatbelt,
}

impl Backend {
    /// With mounts come throwaway changes, a private `/tmp`, a network of the commands' own, and the relay of
    /// an agent's shell.
    pub fn has_mounts(self) -> bool {
        self == Self::Namespaces
    }
}

#[derive(Clone)]
pub struct Machine {
    /// The best that works.
    pub backend: Option<Backend>,
    /// Why there is no better one.
    pub obstacle: Option<String>,
}

impl Machine {
    #[cfg(target_os = "linux")]
    pub fn detect() -> Self {
        use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
        // A failure is not remembered, so that a long-lived door notices when it is mended.
        static HAS_NAMESPACES: AtomicBool = AtomicBool::new(false);
        if !HAS_NAMESPACES.load(Relaxed)
            && let Err(cause) = super::namespaces::probe()
        {
            let backend = super::landlock::is_available().then_some(Backend::Landlock);
            return Self { backend, obstacle: Some(format!("user namespaces do not work here ({cause})")) };
        }
        HAS_NAMESPACES.store(true, Relaxed);
        Self { backend: Some(Backend::Namespaces), obstacle: None }
    }

    #[cfg(not(target_os = "linux"))]
    pub fn detect() -> Self {
        match super::seatbelt::probe() {
            Ok(()) => Self { backend: Some(Backend::Seatbelt), obstacle: None },
            Err(cause) => Self { backend: None, obstacle: Some(format!("Seatbelt does not work here ({cause})")) },
        }
    }
}
