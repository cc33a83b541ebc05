//! Finds the files in a project that must be masked. A spare scans ahead, and then rereads only changed folders.

use std::collections::{BTreeMap, HashMap};
use std::fs::FileType;
use std::os::unix::fs::{FileTypeExt, MetadataExt};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use crate::host;
use crate::policy::places::is_within;
use crate::policy::secrets::{self, DenyPatterns, SearchRoot, SecretSearch};
use crate::policy::tool_settings::git_config_without_credentials;
use crate::sandbox::{Exposure, View};

/// A folder's time is too coarse to show a second change this soon after the first.
const SETTLING_TIME: Duration = Duration::from_millis(50);

#[derive(Default)]
pub struct SecretScan {
    folders: HashMap<PathBuf, FolderListing>,
    /// What git was last asked, and those of them that it ignores.
    asked: Vec<PathBuf>,
    ignored: Vec<PathBuf>,
}

struct FolderListing {
    /// The folder's inode and the time of its last change. `None` if that was too recent to rely on.
    version: Option<(u64, i64, i64)>,
    entries: Vec<(PathBuf, EntryKind)>,
}

/// Only what matters is remembered of a folder.
#[derive(Clone, Copy, PartialEq)]
enum EntryKind {
    Folder,
    /// Only what lies directly in it can be suspect.
    GeneratedFolder,
    /// It is read only for what a deny rule may name.
    DeepInGenerated,
    /// It is hidden if git ignores it.
    SuspectFile,
    SuspectFolder,
    /// A deny rule names it, or it is a socket, behind which a program of the user's listens.
    Forbidden,
    Unwritable,
    Git,
}

#[derive(Default)]
struct ScanFindings {
    masks: View,
    suspects: Vec<PathBuf>,
}

impl SecretScan {
    /// `project` tells where a `.git` needs guarding.
    pub async fn masks(&mut self, search: &SecretSearch, project: &View) -> std::io::Result<View> {
        if search.roots.is_empty() {
            return Ok(View::default());
        }
        let mut walker = ProjectWalker {
            known: std::mem::take(&mut self.folders),
            rules: search.rules.compile(),
            project: project.clone(),
            findings: ScanFindings::default(),
        };
        let roots = search.roots.clone();
        // A large project must not hold up the agent's start, or a cancel.
        let walk = move || {
            roots.iter().for_each(|root| walker.walk(root));
            walker
        };
        let ProjectWalker { known, findings: ScanFindings { mut masks, mut suspects }, .. } =
            tokio::task::spawn_blocking(walk).await?;
        self.folders = known;

        suspects.retain(|path| !search.named.contains(path));
        suspects.sort();
        if suspects != self.asked {
            self.ignored = ignored_among(&suspects, search).await;
            self.asked = suspects;
        }
        masks.show(&self.ignored, &Exposure::Hidden);
        Ok(on_real_files(masks, &search.named))
    }
}

struct ProjectWalker {
    known: HashMap<PathBuf, FolderListing>,
    rules: DenyPatterns,
    project: View,
    findings: ScanFindings,
}

impl ProjectWalker {
    fn walk(&mut self, root: &SearchRoot) {
        let is_git_folder = root.path.join("HEAD").is_file() && root.path.join("objects").is_dir();
        let first = match root.path.symlink_metadata() {
            _ if is_git_folder => Some(EntryKind::Git),
            Ok(found) => self.classify(&root.path, found.file_type(), root),
            Err(_) => None,
        };
        let first = first.map(|kind| if kind == EntryKind::GeneratedFolder { EntryKind::Folder } else { kind });
        let mut pending = Vec::from_iter(first.map(|kind| (root.path.clone(), kind)));
        while let Some((path, kind)) = pending.pop() {
            match kind {
                EntryKind::Folder => pending.extend(self.list(&path, root)),
                EntryKind::GeneratedFolder | EntryKind::DeepInGenerated => {
                    let has_rules = self.rules.has_any() && !path.ends_with("node_modules");
                    for (entry, entry_kind) in self.list(&path, root) {
                        match entry_kind {
                            EntryKind::Folder | EntryKind::GeneratedFolder | EntryKind::SuspectFolder if has_rules => {
                                pending.push((entry, EntryKind::DeepInGenerated))
                            }
                            EntryKind::Folder | EntryKind::GeneratedFolder | EntryKind::SuspectFolder => {}
                            EntryKind::SuspectFile if kind == EntryKind::DeepInGenerated => {}
                            _ => pending.push((entry, entry_kind)),
                        }
                    }
                }
                EntryKind::SuspectFile => self.findings.suspects.push(path),
                EntryKind::SuspectFolder => {
                    pending.extend(self.list(&path, root));
                    self.findings.suspects.push(path);
                }
                EntryKind::Forbidden => {
                    self.findings.masks.0.insert(path, Exposure::Hidden);
                }
                EntryKind::Unwritable => {
                    pending.extend(self.list(&path, root));
                    self.findings.masks.0.insert(path, Exposure::ReadOnly);
                }
                EntryKind::Git => self.guard_git(path),
            }
        }
    }

    fn list(&mut self, folder: &Path, root: &SearchRoot) -> Vec<(PathBuf, EntryKind)> {
        let Ok(found) = folder.symlink_metadata() else { return Vec::new() };
        let version = (found.ino(), found.ctime(), found.ctime_nsec());
        if let Some(listing) = self.known.get(folder).filter(|listing| listing.version == Some(version)) {
            return listing.entries.clone();
        }
        let is_settled = found.modified().is_ok_and(|time| time + SETTLING_TIME < SystemTime::now());
        let classify = |entry: std::fs::DirEntry| {
            let path = entry.path();
            let kind = self.classify(&path, entry.file_type().ok()?, root)?;
            Some((path, kind))
        };
        let listed = if found.is_dir() { std::fs::read_dir(folder).ok() } else { None };
        let entries: Vec<_> = listed.into_iter().flatten().flatten().filter_map(classify).collect();
        self.known.insert(
            folder.to_owned(),
            FolderListing { version: is_settled.then_some(version), entries: entries.clone() },
        );
        entries
    }

    fn classify(&self, path: &Path, kind: FileType, root: &SearchRoot) -> Option<EntryKind> {
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        let is_copy = root.copy_of.is_some();
        let in_original =
            root.copy_of.as_ref().and_then(|origin| Some(origin.join(path.strip_prefix(&root.path).ok()?)));
        let ruled = in_original.as_deref().unwrap_or(path);
        Some(match &*name {
            _ if kind.is_socket() || self.rules.forbids_reading(ruled) => EntryKind::Forbidden,
            ".git" if is_copy => return None,
            ".git" => EntryKind::Git,
            _ if self.rules.forbids_writing(ruled) => EntryKind::Unwritable,
            name if kind.is_dir() && secrets::is_generated_folder_name(name) => EntryKind::GeneratedFolder,
            name if kind.is_dir() && !is_copy && secrets::is_secret_folder_name(name) => EntryKind::SuspectFolder,
            _ if kind.is_dir() => EntryKind::Folder,
            name if !is_copy && secrets::is_secret_file_name(name) => EntryKind::SuspectFile,
            _ => return None,
        })
    }

    fn guard_git(&mut self, folder: PathBuf) {
        let escaped = glob::Pattern::escape(&folder.to_string_lossy());
        let patterns = [
            "config",
            "config.worktree",
            "worktrees/*/config.worktree",
            "modules/*/config",
            "modules/*/*/config",
            "modules/*/*/*/config",
        ];
        let files = patterns
            .iter()
            .flat_map(|pattern| glob::glob(&format!("{escaped}/{pattern}")).into_iter().flatten().flatten());
        for file in files.filter(|file| file.is_file()) {
            let text = std::fs::read(&file).unwrap_or_default();
            if let Some(cleaned) = git_config_without_credentials(&String::from_utf8_lossy(&text)) {
                self.findings.masks.0.insert(file, Exposure::Text(cleaned));
            }
        }
        // git runs what its hooks and config name, later and outside any sandbox.
        if self.project.around(&folder).is_some_and(|(_, exposure)| *exposure == Exposure::Writable) {
            self.findings.masks.0.insert(folder, Exposure::ReadOnly);
        }
    }
}

/// Where git cannot tell, all count as ignored.
async fn ignored_among(suspects: &[PathBuf], search: &SecretSearch) -> Vec<PathBuf> {
    let mut by_work_tree: BTreeMap<Option<&Path>, Vec<PathBuf>> = BTreeMap::new();
    for path in suspects {
        by_work_tree.entry(path.parent().and_then(host::work_tree)).or_default().push(path.clone());
    }
    let mut ignored = Vec::new();
    for (work_tree, paths) in by_work_tree {
        let answer = match (work_tree, &search.git) {
            (Some(root), Some(git)) => git.ignored_among(root, &paths).await.ok(),
            _ => None,
        };
        ignored.extend(answer.unwrap_or(paths));
    }
    ignored
}

/// A mask belongs on what a link leads to, and none is needed inside a hidden folder.
fn on_real_files(masks: View, named: &[PathBuf]) -> View {
    let real = masks.0.into_iter().filter_map(|(path, mask)| Some((path.canonicalize().ok()?, mask)));
    let mut view = View(real.filter(|(path, _)| !named.contains(path)).collect());
    let hidden: Vec<PathBuf> =
        view.0.iter().filter(|(_, mask)| **mask == Exposure::Hidden).map(|(path, _)| path.clone()).collect();
    view.0.retain(|path, _| !path.parent().is_some_and(|parent| is_within(parent, &hidden)));
    view
}
