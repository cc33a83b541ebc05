//! Finds the files in a project that must be masked. A spare scans ahead, and then rereads only changed folders.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::fs::FileType;
use std::os::unix::fs::FileTypeExt;
use std::path::{Path, PathBuf};

use crate::host;
use crate::policy::deny_rules::{DenyPatterns, RuledPath};
use crate::policy::secrets::{SearchRoot, SecretSearch};
use crate::policy::tool_settings::git_config_without_credentials;
use crate::sandbox::{Exposure, View};
use crate::workspace::{Stamp, names};

#[derive(Default)]
pub struct SecretScan {
    folders: HashMap<PathBuf, FolderListing>,
}

struct FolderListing {
    /// `None` if the folder's last change was too recent to rely on it.
    version: Option<Stamp>,
    entries: Vec<ScannedEntry>,
}

#[derive(Clone)]
struct ScannedEntry {
    path: PathBuf,
    kind: EntryKind,
    /// A deny rule keeps it, and all that is in it, from being changed.
    is_unwritable: bool,
}

/// Only what matters is remembered of a folder.
#[derive(Clone, Copy, PartialEq)]
enum EntryKind {
    Folder,
    /// Only what lies directly in it can be suspect.
    GeneratedFolder,
    /// It is read only for what a deny rule may name.
    DeepInGenerated,
    /// It is hidden if git ignores it, unless it holds only certificates. That may change while its folder does not.
    SuspectFile,
    /// It is hidden if git ignores it.
    InSecretFolder,
    SuspectFolder,
    /// A deny rule names it, or it is a socket, behind which a program of the user's listens.
    Forbidden,
    Git,
    /// Nothing in it is looked at.
    Plain,
}

#[derive(Default)]
struct ScanFindings {
    masks: View,
    unwritable: Vec<PathBuf>,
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
            rules: search.rules.compile().map_err(|error| std::io::Error::other(error.message))?,
            project: project.clone(),
            findings: ScanFindings::default(),
        };
        let roots = search.roots.clone();
        // A large project must not hold up the agent's start, or a cancel.
        let walk = move || {
            roots.iter().for_each(|root| walker.walk(root));
            walker
        };
        let ProjectWalker { known, findings: ScanFindings { mut masks, unwritable, mut suspects }, .. } =
            tokio::task::spawn_blocking(walk).await?;
        self.folders = known;

        suspects.retain(|path| !search.named.contains(path));
        masks.show(&ignored_among(&suspects, search).await, &Exposure::Hidden);
        let mut masks = on_real_files(masks, &search.named, project);
        protect(&mut masks, &unwritable, search, project);
        Ok(masks)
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
            _ if is_git_folder => {
                Some(ScannedEntry { path: root.path.clone(), kind: EntryKind::Git, is_unwritable: false })
            }
            Ok(found) => self.classify(root.path.clone(), found.file_type(), root, false),
            Err(_) => None,
        };
        let Some(mut first) = first else { return };
        if first.kind == EntryKind::GeneratedFolder {
            first.kind = EntryKind::Folder;
        }
        let mut pending = vec![first];
        while let Some(ScannedEntry { path, kind, is_unwritable }) = pending.pop() {
            // One mask on a folder does for all that is in it, which comes right after it.
            if is_unwritable && !self.findings.unwritable.last().is_some_and(|outer| path.starts_with(outer)) {
                self.findings.unwritable.push(path.clone());
            }
            match kind {
                EntryKind::Folder => pending.extend(self.list(&path, root)),
                EntryKind::GeneratedFolder | EntryKind::DeepInGenerated => {
                    if kind == EntryKind::GeneratedFolder && names::may_hold_clones(&path) {
                        host::matching(&path, "*/*/.git").for_each(|git| self.guard_git(git));
                    }
                    let goes_deeper = self.rules.has_any() && !path.ends_with("node_modules");
                    for mut entry in self.list(&path, root) {
                        entry.kind = match entry.kind {
                            EntryKind::Folder | EntryKind::GeneratedFolder | EntryKind::SuspectFolder => {
                                let is_wanted = goes_deeper || self.rules.starts_below(&entry.path);
                                if is_wanted { EntryKind::DeepInGenerated } else { EntryKind::Plain }
                            }
                            EntryKind::SuspectFile | EntryKind::InSecretFolder
                                if kind == EntryKind::DeepInGenerated =>
                            {
                                EntryKind::Plain
                            }
                            other => other,
                        };
                        pending.push(entry);
                    }
                }
                EntryKind::SuspectFile if names::is_certificate(&path) => {}
                EntryKind::SuspectFile | EntryKind::InSecretFolder => self.findings.suspects.push(path),
                EntryKind::SuspectFolder => {
                    pending.extend(self.list(&path, root));
                    self.findings.suspects.push(path);
                }
                EntryKind::Forbidden => {
                    self.findings.masks.0.insert(path, Exposure::Hidden);
                }
                EntryKind::Git => self.guard_git(path),
                EntryKind::Plain => {}
            }
        }
    }

    fn list(&mut self, folder: &Path, root: &SearchRoot) -> Vec<ScannedEntry> {
        let Ok(found) = folder.symlink_metadata() else { return Vec::new() };
        let version = Stamp::of(&found);
        if let Some(listing) = self.known.get(folder).filter(|listing| listing.version == Some(version)) {
            return listing.entries.clone();
        }
        let is_settled = version.is_settled();
        let mut folders = folder.strip_prefix(&root.path).into_iter().flatten();
        let is_secret = folders.any(|name| names::is_secret_folder_name(&name.to_string_lossy()));
        let classify = |entry: std::fs::DirEntry| self.classify(entry.path(), entry.file_type().ok()?, root, is_secret);
        let listed = if found.is_dir() { std::fs::read_dir(folder).ok() } else { None };
        let entries: Vec<_> = listed.into_iter().flatten().flatten().filter_map(classify).collect();
        self.known.insert(
            folder.to_owned(),
            FolderListing { version: is_settled.then_some(version), entries: entries.clone() },
        );
        entries
    }

    fn classify(
        &self,
        path: PathBuf,
        kind: FileType,
        root: &SearchRoot,
        is_in_secret_folder: bool,
    ) -> Option<ScannedEntry> {
        let shows = |shown: &PathBuf| path.starts_with(shown) || shown.starts_with(&path);
        if root.only.as_ref().is_some_and(|only| !only.iter().any(shows)) {
            return None;
        }
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        let is_copy = root.copy_of.is_some();
        let in_original =
            root.copy_of.as_ref().and_then(|origin| Some(origin.join(path.strip_prefix(&root.path).ok()?)));
        let ruled = RuledPath::new(in_original.as_deref().unwrap_or(&path), kind.is_dir());
        let is_unwritable = self.rules.forbids_writing(ruled);
        let kind = match &*name {
            _ if kind.is_socket() || self.rules.forbids_reading(ruled) => EntryKind::Forbidden,
            ".git" if is_copy => return None,
            ".git" => EntryKind::Git,
            name if kind.is_dir() && names::is_generated_folder_name(name) => EntryKind::GeneratedFolder,
            name if kind.is_dir() && !is_copy && names::is_secret_folder_name(name) => EntryKind::SuspectFolder,
            _ if kind.is_dir() => EntryKind::Folder,
            _ if !is_copy && is_in_secret_folder => EntryKind::InSecretFolder,
            name if !is_copy && names::is_secret_file_name(name) => EntryKind::SuspectFile,
            _ if is_unwritable => EntryKind::Plain,
            _ => return None,
        };
        Some(ScannedEntry { path, kind, is_unwritable })
    }

    fn guard_git(&mut self, folder: PathBuf) {
        for file in git_configs(&folder) {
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

/// A repository's config files, and its submodules' at any depth.
fn git_configs(folder: &Path) -> Vec<PathBuf> {
    let is_repository = folder.join("HEAD").is_file();
    let own = ["config", "config.worktree", "worktrees/*/config.worktree"];
    let mut files: Vec<PathBuf> = own.iter().flat_map(|pattern| host::matching(folder, pattern)).collect();
    files.retain(|file| file.is_file());
    let modules = if is_repository { folder.join("modules") } else { folder.to_owned() };
    let entries = std::fs::read_dir(modules).into_iter().flatten().flatten();
    for entry in entries.filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_dir())) {
        files.extend(git_configs(&entry.path()));
    }
    files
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

/// Adds the masks for what may not be changed.
fn protect(masks: &mut View, unwritable: &[PathBuf], search: &SecretSearch, project: &View) {
    for path in unwritable.iter().filter_map(|path| place_of(path, project)) {
        // A link may lead anywhere. And a build may go on writing where its changes are thrown away.
        let keeps_changes = project.around(&path).is_some_and(|(_, exposure)| exposure.keeps_changes());
        if keeps_changes && masks.around(&path).is_none() && !search.private.contains(&path) {
            let covered = search.private.iter().filter(|private| private.starts_with(&path) && private.exists());
            masks.show(covered, &Exposure::Hidden);
            masks.0.insert(path, Exposure::ReadOnly);
        }
    }
}

/// Where the sandbox shows what the path leads to.
fn place_of(path: &Path, project: &View) -> Option<PathBuf> {
    let real = path.canonicalize().ok()?;
    let in_copy = |(place, exposure): (&PathBuf, &Exposure)| match exposure {
        Exposure::Copy(copy) => Some(place.iter().chain(real.strip_prefix(&copy.files).ok()?).collect()),
        _ => None,
    };
    project.0.iter().find_map(in_copy).or(Some(real))
}

/// A mask belongs on what a link leads to, and none is needed inside a hidden folder.
fn on_real_files(masks: View, named: &[PathBuf], project: &View) -> View {
    let real = masks.0.into_iter().filter_map(|(path, mask)| Some((place_of(&path, project)?, mask)));
    let mut view = View(real.filter(|(path, _)| !named.contains(path)).collect());
    let hidden: HashSet<PathBuf> =
        view.0.iter().filter(|(_, mask)| **mask == Exposure::Hidden).map(|(path, _)| path.clone()).collect();
    view.0.retain(|path, _| !path.ancestors().skip(1).any(|folder| hidden.contains(folder)));
    view
}
