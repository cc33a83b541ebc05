//! What a sandbox shows, in terms that every back end understands.

use std::collections::BTreeMap;
use std::net::SocketAddrV4;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::Backend;
use crate::host::Environment;

/// Its paths have their symlinks resolved. What no view lists is absent.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct SandboxPlan {
    pub backend: Backend,
    /// Each room has a private one at this path.
    pub home: PathBuf,
    /// The very same files in both rooms. The agent's room runs none of them.
    pub project: View,
    pub agent: View,
    /// The agent's PATH, on which every shell must lead to the commands' room.
    pub agent_path: String,
    /// Programs on it that the agent itself must not run.
    pub withheld: Vec<String>,
    /// The user's hooks run in its room. They may write to a path in `/tmp` at which a command has put a symlink.
    pub has_hooks: bool,
    /// `None` for a task without tools.
    pub commands: Option<CommandRoom>,
    /// Other ways to write paths of the views. The symlinks along them exist inside too.
    pub spellings: Vec<PathBuf>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct CommandRoom {
    pub view: View,
    pub environment: Environment,
    /// Where a command starts, unless the agent starts it somewhere in this room.
    pub directory: PathBuf,
    pub listeners: Listeners,
    /// For a back end without a network of its own: commands share the machine's.
    pub shares_network: bool,
    /// Its renames and links wait at the [`super::PathGate`].
    pub has_path_gate: bool,
}

/// Where errand listens inside the commands' own network.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Listeners {
    pub dns: SocketAddrV4,
    pub http: Option<SocketAddrV4>,
    /// Ports of 127.0.0.1.
    pub forwarded: Vec<u16>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Exposure {
    /// A folder is empty, and a file says that it is hidden.
    Hidden,
    ReadOnly,
    /// Writable, but the changes go with the task. Without mounts it is read-only.
    Throwaway,
    Writable,
    /// A file of the room's own, with this text.
    Text(String),
    /// A file of the room's own, copied as the room is made. Without mounts it is the file itself.
    Copied,
    /// A workspace's copy, in place of the project that is at this path. It needs mounts.
    Copy(CopyLayers),
}

/// A plan has only `keeps_changes`, so that it is the same for every workspace. The supervisor adds the rest.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct CopyLayers {
    pub files: PathBuf,
    /// The project's paths that show through, from its root.
    pub borrowed: Vec<PathBuf>,
    /// A folder on the copy's file system.
    pub scratch: PathBuf,
    pub keeps_changes: bool,
}

impl Exposure {
    pub fn keeps_changes(&self) -> bool {
        matches!(self, Self::Writable | Self::Copy(CopyLayers { keeps_changes: true, .. }))
    }
}

/// The deepest path wins. A folder sorts before what it holds.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct View(pub BTreeMap<PathBuf, Exposure>);

impl View {
    /// Replaces what was said of these very paths.
    pub fn show<'a>(&mut self, paths: impl IntoIterator<Item = &'a PathBuf>, exposure: &Exposure) {
        self.0.extend(paths.into_iter().map(|path| (path.clone(), exposure.clone())));
    }

    /// The entry that decides about a path.
    pub fn around(&self, path: &Path) -> Option<(&PathBuf, &Exposure)> {
        path.ancestors().find_map(|ancestor| self.0.get_key_value(ancestor))
    }

    pub fn shows(&self, path: &Path) -> bool {
        self.around(path).is_some_and(|(_, exposure)| *exposure != Exposure::Hidden)
    }

    #[must_use]
    pub fn with(&self, other: &Self) -> Self {
        Self(self.0.clone().into_iter().chain(other.0.clone()).collect())
    }
}
