//! What a sandboxed process may touch, in terms that every mechanism understands.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use crate::host;

/// The strictest comes first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Permit {
    Hidden,
    Read,
    Write,
}

/// Which of the host's Unix sockets can be reached. Behind them are services that run programs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Sockets {
    None,
    /// Those that lead to the user's keyring.
    Keyring,
}

/// Everything is readable and nothing writable, unless a path says otherwise. The deepest path wins.
#[derive(Clone, Debug)]
pub struct Rules {
    /// A folder sorts before what it holds.
    pub(super) paths: BTreeMap<PathBuf, Permit>,
    pub(super) network: bool,
    pub(super) sockets: Sockets,
}

impl Rules {
    pub fn new(network: bool, sockets: Sockets) -> Self {
        Self { paths: BTreeMap::new(), network, sockets }
    }

    /// For a command that may write only to the workspace, though not to its `.git`, and to a private
    /// temporary directory. It has no network and no host socket.
    pub fn offline(workspace: &Path, hidden: &[PathBuf], temporary: &Path) -> Self {
        Self::new(false, Sockets::None)
            .with(Permit::Write, [workspace, temporary])
            .with(Permit::Read, [workspace.join(".git")])
            .with(Permit::Hidden, hidden)
    }

    /// Of two permits for one path, the stricter holds.
    #[must_use]
    pub fn with(mut self, permit: Permit, paths: impl IntoIterator<Item = impl AsRef<Path>>) -> Self {
        for path in paths {
            let held = self.paths.entry(path.as_ref().to_owned()).or_insert(permit);
            *held = permit.min(*held);
        }
        self
    }

    /// The same rules with symlinks followed, since the kernel judges a file by where it really is.
    pub(super) fn resolved(&self) -> Self {
        let follow = |rules: Self, (path, permit): (&PathBuf, &Permit)| rules.with(*permit, host::resolve(path));
        self.paths.iter().fold(Self::new(self.network, self.sockets), follow)
    }
}
