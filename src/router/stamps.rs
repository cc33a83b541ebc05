//! Tells whether what an agent read at its start has changed since.

use std::collections::BTreeSet;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use walkdir::{DirEntry, WalkDir};

use crate::config::{Paths, Protocol, Provider};
use crate::host::Environment;
use crate::policy::{Launch, Plan, places};

/// The endings of files in which agents keep settings, instructions, plugins and logins.
const SETTINGS_ENDINGS: &[&str] = &[".json", ".jsonc", ".toml", ".yaml", ".yml", ".md", ".env", ".rules", ".js", ".ts"];
/// Folders of such files, beside them.
const SETTINGS_FOLDERS: &[&str] =
    &["rules", "hooks", "agent", "agents", "plugin", "plugins", "managed-settings.d", "policy.d"];
/// As far as Codex looks for skills, leaving out hidden folders.
const SKILL_DEPTH: usize = 7;
const SKILL_ENTRIES: usize = 20_000;

/// A file's identity and, where it matters, when it last changed.
#[derive(PartialEq)]
pub struct Stamp {
    path: PathBuf,
    identity: (u64, u64, Option<SystemTime>),
    change: Option<(i64, i64, u64)>,
}

/// Everything on disk that an agent reads once, as it starts: its program, its settings and login,
/// and which directory it stands in. The task's files are read when the task asks for them.
pub struct StartingPoint {
    pub launch: Launch,
    directory: Option<PathBuf>,
    /// The provider's `watched_settings`. Only the files listed here are opened, since any other may be a login.
    watched: Vec<PathBuf>,
    keyrings: [PathBuf; 3],
    paths: Paths,
}

impl StartingPoint {
    pub fn of(plan: &Plan, provider: &Provider, ambient: &Environment, paths: &Paths) -> Self {
        Self {
            launch: plan.launch.clone(),
            directory: plan.turn.directory.clone(),
            watched: places::watched_settings(provider, ambient, paths),
            keyrings: places::keyrings(ambient, paths),
            paths: paths.clone(),
        }
    }

    pub fn stamps(&self) -> Vec<Stamp> {
        let launch = &self.launch;
        let mut files: BTreeSet<PathBuf> = self.watched.iter().flat_map(|file| self.named_in(file)).collect();
        files.extend(self.watched.iter().cloned());
        let folders = launch.confinement.state.iter().chain(&launch.confinement.borrowed).chain(&self.watched);
        files.extend(folders.flat_map(|place| settings_in(place)));
        files.extend(self.keyrings.iter().flat_map(|folder| inside(folder)));
        files.extend(launch.command().map(PathBuf::from).filter(|path| path.is_absolute()));
        if launch.protocol == Protocol::Codex {
            files.extend(self.codex_skills());
        }
        let files = files.iter().filter_map(|path| stamp(path, true));
        files.chain(self.directory.iter().filter_map(|path| stamp(path, false))).collect()
    }

    /// Whatever in a config could be a path, such as that of a key or of instructions. Which keys take
    /// paths differs by agent and release, and a word that is no file's name gets no stamp.
    fn named_in(&self, config: &Path) -> BTreeSet<PathBuf> {
        let source = config.is_file().then(|| std::fs::read_to_string(config).ok()).flatten().unwrap_or_default();
        let values = source.split(['"', '\'', '{', '}', ',', '#', '\n']).filter_map(|piece| piece.rsplit(": ").next());
        let names = values.map(str::trim).filter(|value| value.contains(['/', '.', ':']));
        names.map(|name| config.with_file_name("").join(self.paths.expand(name.trim_start_matches("file:")))).collect()
    }

    /// Codex is told at its start which skills to leave out, and would use one that came later.
    fn codex_skills(&self) -> impl Iterator<Item = PathBuf> {
        let projects = self.launch.directory.iter().flat_map(|directory| directory.ancestors());
        let mut owners: BTreeSet<_> =
            projects.flat_map(|folder| [".agents", ".codex"].map(|name| folder.join(name))).collect();
        owners.insert(self.paths.home.join(".agents"));
        owners.extend(self.launch.confinement.state.iter().chain(&self.watched).cloned());
        let walk = |owner: PathBuf| {
            let entries = WalkDir::new(owner.join("skills")).follow_links(true).max_depth(SKILL_DEPTH).into_iter();
            entries.filter_entry(|entry| !entry.file_name().as_encoded_bytes().starts_with(b".")).take(SKILL_ENTRIES)
        };
        let entries = owners.into_iter().flat_map(walk).flatten();
        entries.filter(|entry| entry.file_name() == "SKILL.md").map(DirEntry::into_path)
    }
}

/// `None` for what is missing, and for a folder where a file's changes are wanted.
fn stamp(path: &Path, with_changes: bool) -> Option<Stamp> {
    let found = path.metadata().ok().filter(|found| found.is_file() || !with_changes)?;
    let change = with_changes.then(|| (found.ctime(), found.ctime_nsec(), found.size()));
    Some(Stamp { path: path.into(), identity: (found.dev(), found.ino(), found.created().ok()), change })
}

/// The place itself if it is a file of settings, or else those in it.
fn settings_in(place: &Path) -> impl Iterator<Item = PathBuf> {
    let folders = SETTINGS_FOLDERS.iter().map(|name| place.join(name)).chain([place.to_owned()]);
    let files = folders.flat_map(|folder| inside(&folder)).chain([place.to_owned()]);
    files.filter(|file| {
        let name = file.file_name().unwrap_or_default().to_string_lossy();
        SETTINGS_ENDINGS.iter().any(|ending| name.ends_with(ending)) && !name.contains("cache")
    })
}

fn inside(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    std::fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path())
}
