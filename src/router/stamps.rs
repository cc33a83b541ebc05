//! Tells whether what an agent read at its start has changed since.

use std::collections::BTreeSet;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use walkdir::{DirEntry, WalkDir};

use crate::config::Protocol;
use crate::policy::Launch;

/// The endings of files in which agents keep settings, instructions and logins.
const SETTINGS_ENDINGS: &[&str] = &[".json", ".jsonc", ".toml", ".yaml", ".yml", ".md", ".env", ".rules"];
/// Folders of such files, beside them.
const SETTINGS_FOLDERS: &[&str] = &["rules", "hooks", "agent", "agents"];
/// As far as Codex looks for skills, leaving out hidden folders.
const SKILL_DEPTH: usize = 7;
const SKILL_ENTRIES: usize = 20_000;

/// A file's identity and, where it matters, when it last changed. No file is opened.
#[derive(PartialEq)]
pub struct Stamp {
    path: PathBuf,
    identity: Option<(u64, u64, Option<SystemTime>)>,
    change: Option<(i64, i64, u64)>,
}

/// Everything on disk that an agent reads once, as it starts: its program, its settings and login,
/// and which directory it stands in. The task's files are read when the task asks for them.
pub fn stamps(launch: &Launch, directory: Option<&Path>, keyrings: &[PathBuf]) -> Vec<Stamp> {
    let stamp = |path: &Path, with_changes: bool| {
        let file = path.metadata().ok();
        Stamp {
            path: path.into(),
            identity: file.as_ref().map(|file| (file.dev(), file.ino(), file.created().ok())),
            change: file.filter(|_| with_changes).map(|file| (file.ctime(), file.ctime_nsec(), file.size())),
        }
    };
    let is_settings = |path: &PathBuf| {
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        SETTINGS_ENDINGS.iter().any(|ending| name.ends_with(ending)) && !name.contains("cache")
    };
    let inside = |folder: PathBuf| std::fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path());
    let mut files: Vec<_> = keyrings.iter().cloned().flat_map(inside).filter(|path| path.is_file()).collect();
    for state in launch.confinement.state.iter().chain(&launch.confinement.borrowed) {
        let folders = SETTINGS_FOLDERS.iter().map(|name| state.join(name)).chain([state.clone()]);
        files.extend(folders.flat_map(inside).chain([state.clone()]).filter(is_settings));
    }
    if launch.protocol == Protocol::Codex {
        files.extend(codex_skills(launch));
    }
    files.extend(launch.command().map(PathBuf::from).filter(|path| path.is_absolute() && path.is_file()));
    files.sort();
    files.iter().map(|path| stamp(path, true)).chain(directory.map(|path| stamp(path, false))).collect()
}

/// Codex is told at its start which skills to leave out, and would use one that came later.
fn codex_skills(launch: &Launch) -> impl Iterator<Item = PathBuf> {
    let home = launch.environment.get("HOME").map(|home| Path::new(home).join(".agents"));
    let projects = launch.directory.iter().flat_map(|directory| directory.ancestors());
    let in_projects = projects.flat_map(|folder| [".agents", ".codex"].map(|name| folder.join(name)));
    let owners: BTreeSet<PathBuf> = in_projects.chain(home).chain(launch.confinement.state.iter().cloned()).collect();
    let walk = |owner: PathBuf| {
        let entries = WalkDir::new(owner.join("skills")).follow_links(true).max_depth(SKILL_DEPTH).into_iter();
        entries.filter_entry(|entry| !entry.file_name().as_encoded_bytes().starts_with(b".")).take(SKILL_ENTRIES)
    };
    owners.into_iter().flat_map(walk).flatten().filter(|entry| entry.file_name() == "SKILL.md").map(DirEntry::into_path)
}
