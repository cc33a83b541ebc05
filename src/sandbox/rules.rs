//! A view as rights to the machine's own paths, for a back end without mounts.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

/// The strictest comes first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Permit {
    Hidden,
    Read,
    Write,
}

/// What a process may connect to. Behind the machine's Unix sockets are services that run programs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Reach {
    Nothing,
    Network,
    NetworkAndKeyring,
}

/// Nothing is readable unless a path says so. The deepest path wins.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Rules {
    /// A folder sorts before what it holds.
    pub paths: BTreeMap<PathBuf, Permit>,
    pub reach: Reach,
}

impl Rules {
    /// The entry that decides about a path.
    pub fn around(&self, path: &Path) -> Option<(&PathBuf, Permit)> {
        path.ancestors().find_map(|ancestor| self.paths.get_key_value(ancestor)).map(|(top, permit)| (top, *permit))
    }

    pub fn permit_at(&self, path: &Path) -> Permit {
        self.around(path).map_or(Permit::Hidden, |(_, permit)| permit)
    }
}
