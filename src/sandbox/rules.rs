//! What a sandboxed process may touch, in terms that every mechanism understands.

use std::collections::BTreeMap;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use crate::host;

/// The strictest comes first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Permit {
    Hidden,
    Read,
    /// Nothing in it changes. Where the mechanism can, it takes new files and throws them away.
    Frozen,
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
    /// The process starts a sandbox of its own.
    pub(super) nests: bool,
}

impl Rules {
    pub fn new(network: bool, sockets: Sockets) -> Self {
        Self { paths: BTreeMap::new(), network, sockets, nests: false }
    }

    #[must_use]
    pub fn nesting(self, nests: bool) -> Self {
        Self { nests, ..self }
    }

    /// For a command that may write only to the workspace, though not to its `.git`, and to a private
    /// temporary directory. It has no network and no host socket.
    pub fn offline(workspace: &Path, hidden: &[PathBuf], temporary: &Path) -> Self {
        Self::new(false, Sockets::None)
            .with(Permit::Write, [workspace, temporary])
            .with(Permit::Read, [workspace.join(".git")])
            .with(Permit::Hidden, follow_links(hidden))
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
        self.paths.iter().fold(Self { paths: BTreeMap::new(), ..*self }, follow)
    }
}

/// Where private paths really are, along with the private files that links in them lead to, as when
/// a dotfile manager keeps `~/.ssh/id_ed25519` elsewhere, and with the copies that are kept beside them.
pub fn follow_links(private: &[PathBuf]) -> Vec<PathBuf> {
    let is_private_file =
        |path: &PathBuf| path.metadata().is_ok_and(|file| file.is_file() && file.permissions().mode() & 0o077 == 0);
    let entries = private.iter().filter_map(|path| std::fs::read_dir(path).ok()).flatten().flatten();
    let links = entries.filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_symlink())).map(|entry| entry.path());
    let all = private
        .iter()
        .cloned()
        .chain(links.filter(is_private_file))
        .chain(private.iter().flat_map(|path| copies(path)));
    let mut found: Vec<PathBuf> = all.filter_map(|path| host::resolve(&path)).collect();
    found.sort();
    found.dedup();
    found
}

/// The backups and drafts of a JSON file, such as `.claude.json.backup.1`. A lock is a folder, and holds nothing.
fn copies(file: &Path) -> Vec<PathBuf> {
    let Some(name) = file.to_str().filter(|name| name.ends_with(".json")) else { return Vec::new() };
    let found = glob::glob(&format!("{}.*", glob::Pattern::escape(name))).into_iter().flatten().flatten();
    found.filter(|copy| copy.is_file()).collect()
}
