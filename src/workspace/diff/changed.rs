//! Finds the changed files of one work tree, and which of them are only to be named.

use std::collections::BTreeSet;
use std::fs::File;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use futures::FutureExt;
use futures::future::BoxFuture;

use super::{DIFF, HiddenAround, comparison, diff_arguments, filters, patches};
use crate::host;
use crate::task::limits::{ATTACHED_FILE_BYTES, ATTACHED_FILES};
use crate::task::{Comparison, DiffContent, DiffFile, DiffTarget, FileStatus, Omission, Result};
use crate::workspace::files::{self, Below};
use crate::workspace::git::{Git, GitProgram, fields, path};
use crate::workspace::names;
use crate::workspace::tree::{self, DiffEntry, EntryMode, FileVersion};

pub(super) const UNTRACKED: [&str; 3] = ["ls-files", "--others", "--exclude-standard"];

/// The task's directory, or a submodule in it.
pub(super) struct Checkout<'a> {
    pub program: &'a GitProgram,
    pub git: Git,
    pub directory: PathBuf,
    /// From the task's directory to this one.
    pub prefix: PathBuf,
    pub comparison: Comparison,
    pub paths: Vec<String>,
    pub hidden_around: HiddenAround<'a>,
}

/// A changed file whose patch has not been read. Its paths start from the checkout's directory.
pub(super) struct ChangedFile {
    pub entry: DiffEntry,
    pub is_untracked: bool,
    pub bytes: Option<u64>,
    modified: Option<SystemTime>,
    pub omission: Option<Omission>,
}

impl<'a> Checkout<'a> {
    /// Tracked files come first and small patches before large ones, so that stray files crowd out no change.
    pub fn changed_files(mut self) -> BoxFuture<'a, Result<Vec<DiffFile>>> {
        async move {
            let _scratch = use_scratch_index(&mut self.git).await?;
            let (mut changed, in_submodules) = tokio::try_join!(self.list(), self.changes_in_submodules())?;
            let hidden = self.take_hidden(&mut changed);
            filters::apply_attributes(&self, &mut changed).await?;
            changed.sort_by_key(|file| file.is_untracked);
            for file in changed.iter_mut().filter(|file| file.omission.is_none()).skip(ATTACHED_FILES) {
                file.omission = Some(Omission::NoRoom);
            }
            let contents = patches::read(&self, &mut changed).await?;

            let own =
                changed.iter().zip(contents).map(|(file, content)| (file.is_untracked, self.describe(file, content)));
            let mut files: Vec<_> =
                own.chain(in_submodules.into_iter().chain(hidden).map(|file| (false, file))).collect();
            files.sort_by_key(|(is_untracked, file)| (*is_untracked, file.patch().map_or(0, str::len)));
            Ok(files.into_iter().map(|(_, file)| file).collect())
        }
        .boxed()
    }

    async fn list(&self) -> Result<Vec<ChangedFile>> {
        let mut untracked = self.untracked().await?;
        let compared: Vec<ChangedFile> = untracked.extract_if(.., |file| file.omission.is_none()).collect();
        self.add_to_index(&compared).await?;
        let compared: BTreeSet<&Path> = compared.iter().map(|file| file.entry.path()).collect();

        let mut arguments = diff_arguments(&self.comparison);
        arguments.extend(["--relative", "--raw", "-z", "--"]);
        arguments.extend(self.paths.iter().map(String::as_str));
        let mut git = self.git.clone();
        // Without it, a file that was only touched is listed.
        git.set("diff.autoRefreshIndex", "true");
        let listed = match git.bytes(&arguments, &[]).await {
            // A partial clone may lack the old text by which a renamed and edited file is known.
            Err(_) => {
                arguments.insert(DIFF.len(), "--find-renames=100%");
                git.bytes(&arguments, &[]).await.map_err(|error| error.hint(self.fetching_hint()))?
            }
            Ok(listed) => listed,
        };
        let mut below = Below::new(&self.directory);
        let mut changed = Vec::new();
        for entry in tree::parse(&listed) {
            let is_untracked = entry.before.is_none() && compared.contains(entry.path());
            changed.push(self.inspect(entry, is_untracked, &mut below));
        }
        changed.extend(untracked);
        Ok(changed)
    }

    fn fetching_hint(&self) -> String {
        format!(
            "Check that `git diff --stat {}` works. In a partial clone, that also fetches what is missing.",
            self.comparison.from
        )
    }

    /// The smallest first.
    async fn untracked(&self) -> Result<Vec<ChangedFile>> {
        if self.comparison.to != DiffTarget::WorkTree {
            return Ok(Vec::new());
        }
        let mut arguments = [&UNTRACKED[..], &["-z", "--"]].concat();
        arguments.extend(self.paths.iter().map(String::as_str));
        let listed = self.git.bytes(&arguments, &[]).await?;
        let dropped = if listed.is_empty() { Vec::new() } else { self.dropped_from_index().await? };
        let dropped: BTreeSet<&[u8]> = fields(&dropped).collect();
        let mut below = Below::new(&self.directory);
        let mut untracked = Vec::new();
        for name in fields(&listed).filter(|name| !name.starts_with(b"../")) {
            let version = FileVersion { path: path(name), mode: EntryMode::Plain, id: String::new() };
            let mut file = self.inspect(DiffEntry { before: None, after: Some(version) }, true, &mut below);
            if name.ends_with(b"/") {
                file.omission = Some(Omission::Repository);
            } else if dropped.contains(name) {
                file.omission = Some(Omission::NoLongerTracked);
            }
            untracked.push(file);
        }
        untracked.sort_by_key(|file| file.bytes);
        for file in untracked.iter_mut().filter(|file| file.omission.is_none()).skip(ATTACHED_FILES) {
            file.omission = Some(Omission::NoRoom);
        }
        Ok(untracked)
    }

    /// Those that git calls deleted, whether or not they are on disk.
    async fn dropped_from_index(&self) -> Result<Vec<u8>> {
        let list = [
            "diff-index",
            "--cached",
            "--relative",
            "--name-only",
            "-z",
            "--diff-filter=D",
            &self.comparison.from,
            "--",
        ];
        self.git.bytes(&list, &[]).await
    }

    fn inspect(&self, entry: DiffEntry, is_untracked: bool, below: &mut Below) -> ChangedFile {
        let looked_up = below.file(entry.path());
        // git takes a file in a folder that it cannot enter for deleted.
        let is_out_of_reach = looked_up.is_err() && self.comparison.to == DiffTarget::WorkTree;
        let found = looked_up.ok().flatten().filter(|_| entry.after.is_some());
        let modified = found.as_ref().and_then(|found| found.modified().ok());
        let bytes = found.as_ref().map(|found| found.len());
        let is_read_from_disk =
            self.comparison.to == DiffTarget::WorkTree && found.is_some_and(|found| found.is_file());
        let omission =
            if is_out_of_reach || (is_read_from_disk && File::open(self.directory.join(entry.path())).is_err()) {
                Some(Omission::Unreadable)
            } else if entry.paths().any(|path| path.to_str().is_none()) {
                Some(Omission::OddName)
            } else if is_read_from_disk && entry.before.is_none() && bytes > Some(ATTACHED_FILE_BYTES as u64) {
                Some(Omission::Large)
            } else {
                None
            };
        ChangedFile { entry, is_untracked, bytes, modified, omission }
    }

    /// As empty files with no time, so that git reads each from the work tree. `git add` would refuse some.
    async fn add_to_index(&self, untracked: &[ChangedFile]) -> Result<()> {
        if untracked.is_empty() {
            return Ok(());
        }
        let empty = self.git.text(&["hash-object", "-w", "--stdin"]).await?;
        let root = host::work_tree(&self.directory).unwrap_or(&self.directory);
        let from_root = self.directory.strip_prefix(root).unwrap_or(Path::new(""));
        let version = |file: &ChangedFile| FileVersion {
            path: from_root.join(file.entry.path()),
            mode: EntryMode::Plain,
            id: empty.clone(),
        };
        tree::put_in_index(&self.git, &untracked.iter().map(version).collect::<Vec<_>>()).await
    }

    /// Takes out the hidden files, and each that was renamed to or from one, since its other name would show the
    /// same text. A file that looks like a secret, and that comes or goes, may be one that git was never meant to have.
    fn take_hidden(&self, changed: &mut Vec<ChangedFile>) -> Vec<DiffFile> {
        let hidden_around = |path: &Path| (self.hidden_around)(&self.prefix.join(path));
        let is_hidden = |file: &mut ChangedFile| {
            file.entry.paths().any(|path| hidden_around(path).is_some())
                || (file.entry.status() != FileStatus::Modified
                    && file.entry.paths().any(|path| names::looks_secret(&self.directory, path)))
        };
        let mut hidden = BTreeSet::new();
        for file in changed.extract_if(.., is_hidden) {
            hidden.extend(file.entry.paths().map(|path| hidden_around(path).unwrap_or(self.prefix.join(path))));
        }
        hidden.iter().map(|path| named_only(path, Omission::Hidden)).collect()
    }

    /// Their uncommitted work. A submodule's new commit is a change of the work tree around it.
    async fn changes_in_submodules(&self) -> Result<Vec<DiffFile>> {
        if self.comparison.to != DiffTarget::WorkTree {
            return Ok(Vec::new());
        }
        let staged = self.git.bytes(&["ls-files", "--stage", "-z"], &[]).await?;
        let links = fields(&staged).filter(|entry| entry.starts_with(EntryMode::Submodule.to_string().as_bytes()));
        let folders: BTreeSet<PathBuf> =
            links.filter_map(|entry| entry.splitn(2, |byte| *byte == b'\t').nth(1)).map(path).collect();
        let mut files = Vec::new();
        for folder in folders {
            let is_real = Below::new(&self.directory).is_folder(&folder)?;
            if let Some(paths) =
                self.paths_in(&folder).filter(|_| is_real && host::is_work_tree(&self.directory.join(&folder)))
            {
                let unreadable = |_| vec![named_only(&self.prefix.join(&folder), Omission::Unreadable)];
                files.extend(self.changes_in(&folder, paths).await.unwrap_or_else(unreadable));
            }
        }
        Ok(files)
    }

    async fn changes_in(&self, submodule: &Path, paths: Vec<String>) -> Result<Vec<DiffFile>> {
        let directory = self.directory.join(submodule);
        let git = self.program.open(&directory).await?;
        let comparison = comparison::resolve(&git, "HEAD", false).await?;
        Checkout { git, directory, prefix: self.prefix.join(submodule), comparison, paths, ..*self }
            .changed_files()
            .await
    }

    /// The request's paths as a submodule knows them. `None` if they leave it out.
    fn paths_in(&self, submodule: &Path) -> Option<Vec<String>> {
        if self.paths.is_empty() || self.paths.iter().any(|path| path == "." || submodule.starts_with(path)) {
            return Some(Vec::new());
        }
        let inside = self.paths.iter().filter_map(|path| Path::new(path).strip_prefix(submodule).ok()?.to_str());
        let inside: Vec<String> = inside.map(String::from).collect();
        (!inside.is_empty()).then_some(inside)
    }

    fn describe(&self, file: &ChangedFile, content: DiffContent) -> DiffFile {
        let show = |path: &Path| files::show(&self.prefix.join(path));
        let old_path = file.entry.old_path().map(show);
        let id = file.entry.after.as_ref().map(|after| after.id.trim_start_matches('0')).filter(|id| !id.is_empty());
        let version = id.map_or_else(|| format!("{:?} {:?}", file.bytes, file.modified), String::from);
        DiffFile {
            path: show(file.entry.path()),
            old_path,
            status: file.entry.status(),
            bytes: file.bytes,
            content,
            version,
        }
    }
}

fn named_only(path: &Path, omission: Omission) -> DiffFile {
    let content = DiffContent::LeftOut(omission);
    DiffFile {
        path: files::show(path),
        old_path: None,
        status: FileStatus::Modified,
        bytes: None,
        content,
        version: String::new(),
    }
}

/// Points git at a copy of the index and a new object folder, which last as long as the returned directory.
pub(super) async fn use_scratch_index(git: &mut Git) -> Result<tempfile::TempDir> {
    let (index, objects) = tokio::try_join!(git.path("index"), git.path("objects"))?;
    let scratch = files::scratch()?;
    files::write(&scratch.path().join("info/alternates"), objects.as_os_str().as_encoded_bytes())?;
    if index.exists() {
        files::copy_with_time(&index, &scratch.path().join("index"))?;
    }
    git.set_variable("GIT_INDEX_FILE", scratch.path().join("index"));
    git.set_variable("GIT_OBJECT_DIRECTORY", scratch.path());
    Ok(scratch)
}
