//! Tells whether what an agent read at its start has changed since.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use serde_json::Value;
use serde_json::value::RawValue;
use walkdir::WalkDir;

use crate::config::{Paths, Provider, SkillSearch};
use crate::host::{self, Environment};
use crate::planner::{SETTINGS_ENDINGS, has_ending};
use crate::policy::early_start::EarlyStart;
use crate::policy::{Plan, places};
use crate::task::text;
use crate::workspace::Stamp;

/// Folders of settings, beside the files of settings.
const SETTINGS_FOLDERS: &[&str] =
    &["rules", "hooks", "agent", "agents", "plugin", "plugins", "managed-settings.d", "policy.d"];
/// A stranger's repository could lead the search for skills anywhere.
const MOST_SKILL_ENTRIES: usize = 20_000;

/// Larger files are programs and histories, which change by being replaced or growing.
const MOST_DIGESTED_BYTES: u64 = 256 * 1024;

#[derive(Default, PartialEq)]
pub struct StartFiles {
    files: BTreeMap<PathBuf, StartFile>,
    directory: Option<DirectoryIdentity>,
}

struct StartFile {
    stamp: Stamp,
    /// Of a file of settings. Copilot writes its own anew at every start, with the same contents.
    digest: Option<String>,
    /// If so, the same stamp later means the same contents.
    is_settled: bool,
}

impl PartialEq for StartFile {
    fn eq(&self, other: &Self) -> bool {
        self.digest == other.digest && (self.digest.is_some() || self.stamp == other.stamp)
    }
}

/// A directory is the same whatever happens in it.
#[derive(PartialEq)]
struct DirectoryIdentity {
    device: u64,
    inode: u64,
    created_at: Option<SystemTime>,
}

/// Everything on disk that an agent reads once, as it starts: its program, its settings and login,
/// and which directory it stands in. The task's files are read when the task asks for them.
#[derive(PartialEq)]
pub struct StartingPoint {
    pub early: EarlyStart,
    directory: Option<PathBuf>,
    /// The provider's `watched_settings` and `watched_keys`.
    watched: Vec<PathBuf>,
    watched_keys: BTreeMap<String, Vec<String>>,
    keyrings: [PathBuf; 3],
    skill_search: SkillSearch,
    paths: Paths,
}

impl StartingPoint {
    /// `None` if the plan's agent cannot start early.
    pub fn of(plan: &Plan, provider: &Provider, ambient: &Environment, paths: &Paths) -> Option<Self> {
        Some(Self {
            early: plan.early_start()?,
            directory: plan.turn.directory.clone(),
            watched: places::listed(&provider.watched_settings, provider, ambient, paths),
            watched_keys: provider.watched_keys.clone(),
            keyrings: places::keyrings(ambient, paths),
            skill_search: provider.skills.clone(),
            paths: paths.clone(),
        })
    }

    /// `None` if there is too much to keep track of. A slow disk holds up no other request.
    pub fn start_files(&self, earlier: &StartFiles) -> Option<StartFiles> {
        host::blocking(|| self.read_start_files(earlier))
    }

    /// It reads only the files that have changed since an earlier look.
    pub fn read_start_files(&self, earlier: &StartFiles) -> Option<StartFiles> {
        let launch = &self.early.launch;
        let mut files: BTreeSet<PathBuf> = launch.confinement.agents_files.iter().cloned().collect();
        files.extend(self.watched.iter().cloned());
        let folders = launch.confinement.login_places.iter().chain(&self.watched);
        files.extend(folders.flat_map(|place| settings_in(place)));
        files.extend(self.keyrings.iter().flat_map(|folder| host::entries(folder)));
        files.extend(launch.command().map(PathBuf::from).filter(|path| path.is_absolute()));
        files.extend(self.skills()?);
        let read = |path: PathBuf| self.read_file(&path, earlier.files.get(&path)).map(|file| (path, file));
        let directory = self.directory.as_deref().and_then(read_directory);
        Some(StartFiles { files: files.into_iter().filter_map(read).collect(), directory })
    }

    /// `None` for what is missing or no file.
    fn read_file(&self, path: &Path, earlier: Option<&StartFile>) -> Option<StartFile> {
        let found = path.metadata().ok().filter(|found| found.is_file())?;
        let stamp = Stamp::of(&found);
        let is_settled = stamp.is_settled();
        let digest = match earlier {
            Some(earlier) if earlier.is_settled && earlier.stamp == stamp => earlier.digest.clone(),
            _ => self.settings_of(path, stamp.bytes).map(|settings| text::digest(&settings)),
        };
        Some(StartFile { stamp, digest, is_settled })
    }

    /// What the agent takes from a file of settings.
    fn settings_of(&self, path: &Path, size: u64) -> Option<Vec<u8>> {
        let name = path.file_name()?.to_str()?;
        match self.watched_keys.get(name) {
            Some(keys) => values_at(&std::fs::read(path).ok()?, keys),
            None if has_ending(name, SETTINGS_ENDINGS) && size <= MOST_DIGESTED_BYTES => std::fs::read(path).ok(),
            None => None,
        }
    }

    fn skills(&self) -> Option<Vec<PathBuf>> {
        let SkillSearch { depth, project_dirs } = &self.skill_search;
        if *depth == 0 {
            return Some(Vec::new());
        }
        let projects = self.early.launch.directory.iter().flat_map(|directory| directory.ancestors());
        let mut owners: BTreeSet<_> =
            projects.flat_map(|folder| project_dirs.iter().map(|name| folder.join(name))).collect();
        owners.insert(self.paths.home.join(".agents"));
        owners.extend(self.early.launch.confinement.login_places.iter().chain(&self.watched).cloned());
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

/// Of a large file, only the named parts are parsed whole. `None` if it is no JSON object.
fn values_at(contents: &[u8], keys: &[String]) -> Option<Vec<u8>> {
    let fields: HashMap<String, &RawValue> = serde_json::from_slice(contents).ok()?;
    let value_at = |key: &String| {
        let mut names = key.split('.');
        let top: Value = serde_json::from_str(fields.get(names.next()?)?.get()).ok()?;
        names.try_fold(&top, |value, name| value.get(name)).cloned()
    };
    serde_json::to_vec(&keys.iter().map(value_at).collect::<Vec<_>>()).ok()
}

fn read_directory(path: &Path) -> Option<DirectoryIdentity> {
    let found = path.metadata().ok()?;
    Some(DirectoryIdentity { device: found.dev(), inode: found.ino(), created_at: found.created().ok() })
}

/// The place itself if it is a file of settings, or else those in it.
fn settings_in(place: &Path) -> impl Iterator<Item = PathBuf> {
    let folders = SETTINGS_FOLDERS.iter().map(|name| place.join(name)).chain([place.to_owned()]);
    let files = folders.flat_map(|folder| host::entries(&folder)).chain([place.to_owned()]);
    files.filter(|file| {
        let name = file.file_name().unwrap_or_default().to_string_lossy();
        has_ending(&name, SETTINGS_ENDINGS) && !name.contains("cache")
    })
}
