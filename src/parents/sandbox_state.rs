//! The sandbox that Codex, as a parent, describes with each call.

use std::path::{Path, PathBuf};

use serde::Deserialize;
use serde_with::{DefaultOnError, serde_as};

use crate::host;
use crate::task::Access;

/// Codex sends its sandbox, under this key of `_meta`, to a server that advertises the key.
pub const SANDBOX_STATE: &str = "codex/sandbox-state";

#[serde_as]
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct SandboxState {
    /// A `file:` URL.
    pub sandbox_cwd: Option<String>,
    #[serde_as(as = "DefaultOnError")]
    permission_profile: Option<PermissionProfile>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct PermissionProfile {
    #[serde(rename = "type")]
    kind: Restriction,
    file_system: Option<FileSystemProfile>,
}

#[serde_as]
#[derive(Default, Deserialize)]
#[serde(default)]
struct FileSystemProfile {
    #[serde(rename = "type")]
    kind: Restriction,
    /// One that cannot be read becomes a denial without a place.
    #[serde_as(as = "Option<Vec<DefaultOnError>>")]
    entries: Option<Vec<ProfileEntry>>,
}

#[derive(Default, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Restriction {
    #[serde(alias = "disabled", alias = "external")]
    Unrestricted,
    #[default]
    #[serde(other)]
    Restricted,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct ProfileEntry {
    access: EntryAccess,
    path: EntryPath,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "snake_case")]
enum EntryAccess {
    Write,
    Read,
    #[default]
    #[serde(other)]
    Denied,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct EntryPath {
    path: Option<PathBuf>,
    pattern: Option<PathBuf>,
    value: Option<SpecialPath>,
}

#[derive(Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
enum SpecialPath {
    Root,
    SlashTmp,
    Tmpdir,
    ProjectRoots {
        subpath: Option<PathBuf>,
    },
    #[serde(other)]
    SystemFiles,
}

impl SandboxState {
    /// The most that the parent may do anywhere. A sandbox that errand cannot make out counts as read-only.
    pub fn access(&self, places: &[(PathBuf, Access)]) -> Access {
        let is_unconfined = self.permission_profile.as_ref().is_some_and(|profile| {
            let files = profile.file_system.as_ref().map(|files| &files.kind);
            profile.kind == Restriction::Unrestricted || files == Some(&Restriction::Unrestricted)
        });
        let writes_somewhere = places.iter().any(|(_, access)| *access == Access::Write);
        if is_unconfined || writes_somewhere { Access::Write } else { Access::Read }
    }

    /// Where the parent may do what. Empty if that is not known.
    pub fn places(&self, workspace: Option<&Path>) -> Vec<(PathBuf, Access)> {
        let files = self.permission_profile.as_ref().and_then(|profile| profile.file_system.as_ref());
        let Some(entries) = files.and_then(|files| files.entries.as_ref()) else { return Vec::new() };
        let workspace = workspace.unwrap_or(Path::new("/"));
        let mut places = Vec::new();
        let mut denied_below = Vec::new();
        for entry in entries {
            let access = match entry.access {
                EntryAccess::Write => Access::Write,
                EntryAccess::Read => Access::Read,
                EntryAccess::Denied => Access::None,
            };
            let Some(path) = entry.path.locate(workspace) else {
                // A denial that errand cannot place may be anywhere.
                if access == Access::None {
                    denied_below.push("/".into());
                }
                continue;
            };
            let path = host::resolve(&path).unwrap_or(path);
            if entry.path.pattern.is_none() {
                places.push((path, access));
            } else if access == Access::None {
                denied_below.push(path);
            }
        }
        // A pattern may match in any directory below its fixed start.
        places.retain(|(path, _)| !denied_below.iter().any(|root| path.starts_with(root)));
        places.extend(denied_below.into_iter().map(|root| (root, Access::None)));
        // No places would mean that nothing is known, and this list is known to hold system files at most.
        if places.is_empty() {
            places.push(("/".into(), Access::None));
        }
        places
    }
}

impl EntryPath {
    /// Of a pattern, the directories before its first wildcard. `None` for system files.
    fn locate(&self, workspace: &Path) -> Option<PathBuf> {
        if let Some(pattern) = &self.pattern {
            let parts = pattern.iter().take_while(|part| !part.to_string_lossy().contains(['*', '?', '[', '{']));
            return Some(workspace.join(parts.collect::<PathBuf>()));
        }
        match &self.value {
            None => Some(workspace.join(self.path.as_ref()?)),
            Some(SpecialPath::Root) => Some("/".into()),
            Some(SpecialPath::SlashTmp) => Some("/tmp".into()),
            Some(SpecialPath::Tmpdir) => Some(std::env::temp_dir()),
            Some(SpecialPath::ProjectRoots { subpath }) => Some(workspace.join(subpath.clone().unwrap_or_default())),
            Some(SpecialPath::SystemFiles) => None,
        }
    }
}
