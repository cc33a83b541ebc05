//! Finds out which back end works here.

use serde::{Deserialize, Serialize};

use super::Shortfall;
use crate::task::SandboxChoice;

pub const SANDBOX_HINT: &str = "`errand doctor` says how the user can turn the full sandbox on.";

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, strum::Display)]
pub enum Backend {
    #[strum(to_string = "Linux namespaces")]
    Namespaces,
    #[strum(to_string = "Landlock and seccomp")]
    Landlock,
    Seatbelt,
    /// It confines nothing: the container or VM around errand is the sandbox.
    #[strum(to_string = "external")]
    External,
}

impl Backend {
    /// With mounts come throwaway changes, a private `/tmp`, a network of the commands' own, and the relay of
    /// an agent's shell.
    pub fn has_mounts(self) -> bool {
        self == Self::Namespaces
    }

    /// Whether commands can be left errand's proxy as their only way out.
    pub fn has_proxy(self) -> bool {
        matches!(self, Self::Namespaces | Self::Seatbelt)
    }
}

#[derive(Clone)]
pub struct Machine {
    /// The best that works.
    pub backend: Option<Backend>,
    /// `None` with the full sandbox.
    pub shortfall: Option<Shortfall>,
}

impl Machine {
    pub fn detect(choice: SandboxChoice) -> Self {
        match choice {
            SandboxChoice::Errand => Self::probe(),
            SandboxChoice::External => {
                Self { backend: Some(Backend::External), shortfall: Some(Shortfall::of_external()) }
            }
        }
    }

    #[cfg(target_os = "linux")]
    fn probe() -> Self {
        use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

        use super::landlock;
        use super::shortfall::NamespaceObstacle;
        // A failure is not remembered, so that a long-lived door notices when it is mended.
        static HAS_NAMESPACES: AtomicBool = AtomicBool::new(false);
        static HAS_LANDLOCK: AtomicBool = AtomicBool::new(false);
        if !HAS_NAMESPACES.load(Relaxed)
            && let Err(cause) = super::namespaces::probe()
        {
            let obstacle = NamespaceObstacle::find(&cause);
            if !HAS_LANDLOCK.load(Relaxed)
                && let Err(cause) = landlock::probe()
            {
                return Self { backend: None, shortfall: Some(Shortfall::of_bare_linux(&obstacle, &cause)) };
            }
            HAS_LANDLOCK.store(true, Relaxed);
            return Self { backend: Some(Backend::Landlock), shortfall: Some(Shortfall::of_landlock(&obstacle)) };
        }
        HAS_NAMESPACES.store(true, Relaxed);
        Self { backend: Some(Backend::Namespaces), shortfall: None }
    }

    #[cfg(not(target_os = "linux"))]
    fn probe() -> Self {
        match super::seatbelt::probe() {
            Ok(()) => Self { backend: Some(Backend::Seatbelt), shortfall: Some(Shortfall::of_seatbelt()) },
            Err(cause) => Self { backend: None, shortfall: Some(Shortfall::of_bare_macos(&cause)) },
        }
    }
}
