//! Tells whether what an agent read at its start has changed since.

use std::collections::BTreeSet;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use walkdir::WalkDir;

use crate::config::{Paths, Provider, SkillSearch};
use crate::host::{self, Environment};
use crate::planner::{SETTINGS_ENDINGS, has_ending, paths_named_in};
use crate::policy::{Launch, Plan, places};
use crate::task::text;

/// Folders of settings, beside the files of settings.
const SETTINGS_FOLDERS: &[&str] =
    &["rules", "hooks", "agent", "agents", "plugin", "plugins", "managed-settings.d", "policy.d"];
/// A stranger's repository could lead the search for skills anywhere.
const MOST_SKILL_ENTRIES: usize = 20_000;

/// Larger files are programs and histories, which change by being replaced or growing.
const MOST_DIGESTED_BYTES: u64 = 256 * 1024;

#[derive(PartialEq)]
pub struct StartFile {
    path: PathBuf,
    version: StartFileVersion,
}

#[derive(PartialEq)]
enum StartFileVersion {
    /// Of a file of settings. Copilot writes its own anew at every start, with the same contents.
    Digest(String),
    Metadata {
        device: u64,
        inode: u64,
        changed_at: (i64, i64),
        size: u64,
    },
    /// A directory is the same whatever happens in it.
    Directory {
        device: u64,
        inode: u64,
        created_at: Option<SystemTime>,
    },
}

/// Everything on disk that an agent reads once, as it starts: its program, its settings and login,
/// and which directory it stands in. The task's files are read when the task asks for them.
#[derive(PartialEq)]
pub struct StartingPoint {
    pub launch: Launch,
    directory: Option<PathBuf>,
    /// The provider's `watched_settings`. Only these are searched for paths, since any other file may be a login.
    watched: Vec<PathBuf>,
    keyrings: [PathBuf; 3],
    skill_search: SkillSearch,
    paths: Paths,
}

impl StartingPoint {
    pub fn of(plan: &Plan, provider: &Provider, ambient: &Environment, paths: &Paths) -> Self {
        Self {
            launch: plan.launch.clone(),
            directory: plan.turn.directory.clone(),
            watched: places::listed(&provider.watched_settings, provider, ambient, paths),
            keyrings: places::keyrings(ambient, paths),
            skill_search: provider.skills.clone(),
            paths: paths.clone(),
        }
    }

    /// `None` if there is too much to keep track of. A slow disk holds up no other request.
    pub fn start_files(&self) -> Option<Vec<StartFile>> {
        host::blocking(|| self.read_start_files())
    }

    pub fn read_start_files(&self) -> Option<Vec<StartFile>> {
        let launch = &self.launch;
        let mut files: BTreeSet<PathBuf> =
            self.watched.iter().flat_map(|file| paths_named_in(file, &self.paths)).collect();
        files.extend(self.watched.iter().cloned());
        let folders = launch.confinement.login_places.iter().chain(&self.watched);
        files.extend(folders.flat_map(|place| settings_in(place)));
        files.extend(self.keyrings.iter().flat_map(|folder| inside(folder)));
        files.extend(launch.command().map(PathBuf::from).filter(|path| path.is_absolute()));
        files.extend(self.skills()?);
        let files = files.iter().filter_map(|path| read_file(path));
        Some(files.chain(self.directory.as_deref().and_then(read_directory)).collect())
    }

    fn skills(&self) -> Option<Vec<PathBuf>> {
        let SkillSearch { depth, project_dirs } = &self.skill_search;
        if *depth == 0 {
            return Some(Vec::new());
        }
        let projects = self.launch.directory.iter().flat_map(|directory| directory.ancestors());
        let mut owners: BTreeSet<_> =
            projects.flat_map(|folder| project_dirs.iter().map(|name| folder.join(name))).collect();
        owners.insert(self.paths.home.join(".agents"));
        owners.extend(self.launch.confinement.login_places.iter().chain(&self.watched).cloned());
        let mut skills = Vec::new();
        let mut seen = 0;
        for owner in owners {
            let mut entries = WalkDir::new(owner.join("skills")).follow_links(true).max_depth(*depth).into_iter();
            while let Some(entry) = entries.next() {
                seen += 1;
                match entry {
                    _ if seen > MOST_SKILL_ENTRIES => return None,
                    Ok(entry) if entry.file_name() == "SKILL.md" => skills.push(entry.into_path()),
                    Ok(entry)
                        if entry.file_type().is_dir() && entry.file_name().as_encoded_bytes().starts_with(b".") =>
                    {
                        entries.skip_current_dir();
                    }
                    _ => {}
                }
            }
        }
        Some(skills)
    }
}

/// `None` for what is missing or no file.
fn read_file(path: &Path) -> Option<StartFile> {
    let found = path.metadata().ok().filter(|found| found.is_file())?;
    let is_settings = has_ending(&path.to_string_lossy(), SETTINGS_ENDINGS) && found.size() <= MOST_DIGESTED_BYTES;
    let contents = if is_settings { std::fs::read(path).ok() } else { None };
    let version = match contents {
        Some(contents) => StartFileVersion::Digest(text::digest(&contents)),
        None => StartFileVersion::Metadata {
            device: found.dev(),
            inode: found.ino(),
            changed_at: (found.ctime(), found.ctime_nsec()),
            size: found.size(),
        },
    };
    Some(StartFile { path: path.into(), version })
}

fn read_directory(path: &Path) -> Option<StartFile> {
    let found = path.metadata().ok()?;
    let version =
        StartFileVersion::Directory { device: found.dev(), inode: found.ino(), created_at: found.created().ok() };
    Some(StartFile { path: path.into(), version })
}

/// The place itself if it is a file of settings, or else those in it.
fn settings_in(place: &Path) -> impl Iterator<Item = PathBuf> {
    let folders = SETTINGS_FOLDERS.iter().map(|name| place.join(name)).chain([place.to_owned()]);
    let files = folders.flat_map(|folder| inside(&folder)).chain([place.to_owned()]);
    files.filter(|file| {
        let name = file.file_name().unwrap_or_default().to_string_lossy();
        has_ending(&name, SETTINGS_ENDINGS) && !name.contains("cache")
    })
}

fn inside(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    std::fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path())
}
