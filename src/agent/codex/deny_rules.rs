//! The `deny` entries of Codex's default permission profile, which errand's sandbox holds in place of Codex's own.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use glob::Pattern;
use serde::Deserialize;
use serde::de::DeserializeOwned;

use crate::agent::settings::{DenyScope, broken, read_text};
use crate::policy::deny_rules::{DenyRules, RuleList};
use crate::policy::places;
use crate::task::{Code, Error, Result};

/// A later file overrides an earlier one.
const USERS_FILES: [&str; 2] = ["/etc/codex/config.toml", "~/.codex/config.toml"];
const PROJECT_FILE: &str = ".codex/config.toml";
/// That one pattern may stand for, by its braces.
const MOST_ALTERNATIVES: usize = 256;

/// The keys of a config.toml that make up its permissions.
#[derive(Default, Deserialize)]
#[serde(default)]
struct CodexPermissions {
    default_permissions: Option<String>,
    permissions: BTreeMap<String, CodexProfile>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct CodexProfile {
    extends: Option<String>,
    /// Folders that count as a workspace beside the thread's own.
    workspace_roots: BTreeMap<String, bool>,
    filesystem: BTreeMap<String, CodexPathEntry>,
}

#[derive(Deserialize)]
#[serde(untagged, expecting = "an access such as \"deny\", or a table of them")]
enum CodexPathEntry {
    Access(CodexPathAccess),
    /// By paths and patterns below the entry's own.
    Below(BTreeMap<String, CodexPathAccess>),
    /// `glob_scan_max_depth`, which is no path.
    Depth(#[expect(dead_code, reason = "errand looks at any depth")] u64),
}

#[derive(Clone, Copy, Deserialize, PartialEq)]
#[serde(rename_all = "lowercase")]
enum CodexPathAccess {
    Read,
    Write,
    #[serde(alias = "none")]
    Deny,
}

/// A repository's file adds what is denied with it in force, and so can take back nothing.
pub fn deny_rules(scope: &DenyScope) -> Result<DenyRules> {
    let mut files = Vec::new();
    for file in users_files(scope) {
        files.extend(read(&file)?);
    }
    let mut unreadable = denied_patterns(&files, scope)?;
    let folders: Vec<&Path> = scope.way_up().collect();
    for folder in folders.into_iter().rev() {
        if let Some(file) = read(&folder.join(PROJECT_FILE))? {
            files.push(file);
            unreadable.extend(denied_patterns(&files, scope)?);
        }
    }
    unreadable.sort();
    unreadable.dedup();
    Ok(DenyRules { unreadable: unreadable.into_iter().map(RuleList::from).collect(), ..DenyRules::default() })
}

pub(super) fn users_files(scope: &DenyScope) -> Vec<PathBuf> {
    places::listed(&USERS_FILES.map(String::from), scope.provider, scope.ambient, scope.paths)
}

pub(super) fn read<T: DeserializeOwned>(file: &Path) -> Result<Option<T>> {
    let Some(source) = read_text(file)? else { return Ok(None) };
    // The whole error quotes the file, and a repository's may be a link to a secret.
    toml_edit::de::from_str(&source).map(Some).map_err(|cause| broken(file, cause.message()))
}

fn denied_patterns(files: &[CodexPermissions], scope: &DenyScope) -> Result<Vec<String>> {
    let mut roots = BTreeMap::new();
    let mut entries = BTreeMap::new();
    for profile in default_profiles(files) {
        roots.extend(&profile.workspace_roots);
        for (path, entry) in &profile.filesystem {
            match entry {
                CodexPathEntry::Access(access) => entries.extend([((path, "."), *access)]),
                CodexPathEntry::Below(below) => {
                    entries.extend(below.iter().map(|(below, access)| ((path, below.as_str()), *access)));
                }
                CodexPathEntry::Depth(_) => {}
            }
        }
    }
    // The user may start Codex in the task's directory, or at the top of its project.
    let mut workspaces = vec![scope.directory.to_owned(), scope.root.to_owned()];
    let added = roots.into_iter().filter(|(_, is_on)| **is_on);
    workspaces.extend(added.map(|(root, _)| scope.directory.join(scope.paths.expand(root))));

    let mut patterns = Vec::new();
    for ((path, below), _) in entries.into_iter().filter(|(_, access)| *access == CodexPathAccess::Deny) {
        for base in bases(path, &workspaces, &scope.paths.home) {
            let pattern: PathBuf = base.join(below).components().collect();
            // Codex opens the workspace inside a denied folder, and errand shows little else.
            if !scope.root.parent().is_some_and(|above| escaped(above).starts_with(&pattern)) {
                patterns.extend(without_braces(&pattern.to_string_lossy())?);
            }
        }
    }
    Ok(patterns)
}

/// Each file's part of the default profile and of those that it extends. A later one overrides an earlier one.
fn default_profiles(files: &[CodexPermissions]) -> Vec<&CodexProfile> {
    let parts = |name: &String| files.iter().filter_map(|file| file.permissions.get(name)).collect::<Vec<_>>();
    let mut names = Vec::new();
    let mut next = files.iter().rev().find_map(|file| file.default_permissions.as_ref());
    while let Some(name) = next
        && !names.contains(&name)
    {
        names.push(name);
        next = parts(name).into_iter().rev().find_map(|part| part.extends.as_ref());
    }
    names.into_iter().rev().flat_map(parts).collect()
}

/// The absolute patterns that a key of `filesystem` stands for.
fn bases(key: &str, workspaces: &[PathBuf], home: &Path) -> Vec<PathBuf> {
    let in_workspaces = |below: &str| workspaces.iter().map(|root| escaped(root).join(below)).collect();
    match key {
        ":workspace_roots" | ":project_roots" => in_workspaces("."),
        // The system and the temporary folders, of which the sandbox has its own view.
        _ if key.starts_with(':') => Vec::new(),
        _ => match Path::new(key).strip_prefix("~") {
            Ok(below) => vec![escaped(home).join(below)],
            Err(_) => in_workspaces(key),
        },
    }
}

fn escaped(folder: &Path) -> PathBuf {
    Pattern::escape(&folder.to_string_lossy()).into()
}

/// Codex takes `*.{pem,key}` for two patterns. The text as it stands is kept too, since a folder's name may have braces.
fn without_braces(pattern: &str) -> Result<Vec<String>> {
    let mut patterns = vec![pattern.to_owned()];
    let mut next = 0;
    while let Some(pattern) = patterns.get(next).cloned() {
        next += 1;
        let Some((start, rest)) = pattern.rsplit_once('{') else { continue };
        let Some((choices, end)) = rest.split_once('}') else { continue };
        let choices = choices.split(',').take(MOST_ALTERNATIVES);
        patterns.extend(choices.map(|choice| format!("{start}{choice}{end}")));
        if patterns.len() > MOST_ALTERNATIVES {
            return Err(Error::new(Code::InvalidConfig, "a `deny` pattern of Codex's has too many alternatives")
                .hint("Split it in Codex's config.toml."));
        }
    }
    Ok(patterns)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_config_is_read_however_it_is_saved_and_a_masked_one_is_empty() {
        let folder = tempfile::tempdir().unwrap();
        let file = folder.path().join("config.toml");
        let profile = || read::<CodexPermissions>(&file).unwrap().unwrap().default_permissions;
        let source = "\u{feff}default_permissions = 'strict'\r\n";
        for bytes in [source.as_bytes().to_vec(), source.encode_utf16().flat_map(u16::to_le_bytes).collect()] {
            std::fs::write(&file, bytes).unwrap();
            assert_eq!(profile().as_deref(), Some("strict"));
        }

        std::fs::remove_file(&file).unwrap();
        std::os::unix::fs::symlink("/dev/null", &file).unwrap();
        assert_eq!(profile(), None);
    }
}
