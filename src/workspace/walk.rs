//! Looks at every file of a folder once, and asks git only about the names that are new.

use std::ffi::{OsStr, OsString};
use std::fs::{self, Metadata};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{FileTypeExt, MetadataExt};
use std::path::{Path, PathBuf};
use std::{io, thread};

use foldhash::HashSet;
use serde::{Deserialize, Serialize};

use super::files::{self, At};
use super::git::Git;
use crate::host;
use crate::task::Result;

const NANOSECONDS: i64 = 1_000_000_000;
/// Between two batches a cancel is heard.
const BATCH: usize = 2048;
const LEAST_FOR_A_THREAD: usize = 16;

/// Changes whenever the file does. No program can set the time of the last change.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Stamp {
    inode: u64,
    pub bytes: u64,
    modified: i64,
    changed: i64,
}

impl Stamp {
    pub fn of(file: &Metadata) -> Self {
        let moment = |seconds: i64, rest: i64| seconds.wrapping_mul(NANOSECONDS).wrapping_add(rest);
        Self {
            inode: file.ino(),
            bytes: file.len(),
            modified: moment(file.mtime(), file.mtime_nsec()),
            changed: moment(file.ctime(), file.ctime_nsec()),
        }
    }

    /// A second change within one tick of the file system's clock would not show. Some count in seconds.
    pub fn is_settled(self) -> bool {
        let tick = if self.changed % NANOSECONDS == 0 { 2 * NANOSECONDS } else { NANOSECONDS / 50 };
        i128::from(self.changed) + i128::from(tick) < jiff::Timestamp::now().as_nanosecond()
    }
}

/// Tells a project's files from the ignored ones.
pub struct IgnoreRules<'a> {
    /// Over the root. It is not asked about the known files and their folders.
    git: &'a Git,
    files: HashSet<&'a OsStr>,
    folders: HashSet<&'a OsStr>,
    /// Whatever else is in these counts as ignored.
    set_apart: HashSet<&'a Path>,
}

impl<'a> IgnoreRules<'a> {
    pub fn new(
        git: &'a Git,
        files: impl IntoIterator<Item = &'a OsStr>,
        set_apart: impl IntoIterator<Item = &'a Path>,
    ) -> Self {
        let files: HashSet<&OsStr> = files.into_iter().collect();
        let mut folders = HashSet::default();
        for file in &files {
            let mut rest = file.as_bytes();
            while let Some(slash) = memchr::memrchr(b'/', rest) {
                rest = &rest[..slash];
                if !folders.insert(OsStr::from_bytes(rest)) {
                    break;
                }
            }
        }
        Self { git, files, folders, set_apart: set_apart.into_iter().collect() }
    }
}

#[derive(Clone, Copy, PartialEq)]
pub enum FolderOwner {
    /// Nothing is changed, and a repository inside is left to its own git.
    User,
    /// Closed files are opened, and pipes and sockets removed, since git could wait on one forever.
    Agent,
}

/// Its paths are from the root.
#[derive(Default)]
pub struct Walked {
    pub files: Vec<(OsString, Stamp)>,
    /// A folder stands for all that is in it.
    pub ignored: Vec<PathBuf>,
    /// What no tree can hold, such as `.git`.
    pub unrecordable: Vec<PathBuf>,
    pub work_trees: Vec<PathBuf>,
    pub unreadable: Vec<PathBuf>,
    pub empty_folders: Vec<PathBuf>,
}

#[derive(Default)]
struct FolderContents {
    settled: Walked,
    known_folders: Vec<PathBuf>,
    /// A folder has no stamp.
    unknown: Vec<(PathBuf, Option<Stamp>)>,
}

/// Without `rules`, nothing is ignored.
pub async fn walk(root: &Path, owner: FolderOwner, rules: Option<&IgnoreRules<'_>>) -> Result<Walked> {
    let mut walked = Walked::default();
    let mut pending = vec![PathBuf::new()];
    while !pending.is_empty() {
        let mut undecided = Vec::new();
        while !pending.is_empty() {
            let read = in_parallel(&pending, |folder| read_folder(root, folder, owner, rules)).await;
            for (folder, contents) in std::mem::take(&mut pending).into_iter().zip(read) {
                match contents {
                    Ok(FolderContents { settled, known_folders, unknown }) => {
                        let is_all_new = settled.files.is_empty() && known_folders.is_empty();
                        let new_file = (is_all_new && folder != Path::new("")).then(|| folder.join(host::random_id()));
                        walked.absorb(settled, Path::new(""));
                        pending.extend(known_folders);
                        if !unknown.is_empty() {
                            undecided.push(UndecidedFolder { folder, new_file, unknown });
                        }
                    }
                    Err(_) if owner == FolderOwner::User && folder != Path::new("") => walked.unreadable.push(folder),
                    Err(cause) => return Err(cause).at(&root.join(folder)),
                }
            }
        }
        if let Some(rules) = rules {
            pending = decide(undecided, rules.git, &mut walked).await?;
        }
    }
    Ok(walked)
}

struct UndecidedFolder {
    folder: PathBuf,
    /// A made-up name in a folder that has no known file, to learn whether all in it would be ignored.
    new_file: Option<PathBuf>,
    unknown: Vec<(PathBuf, Option<Stamp>)>,
}

/// Returns the folders that are to be read next.
async fn decide(undecided: Vec<UndecidedFolder>, git: &Git, walked: &mut Walked) -> Result<Vec<PathBuf>> {
    let names = |one: &UndecidedFolder| -> Vec<PathBuf> {
        one.unknown.iter().map(|(path, _)| path).chain(&one.new_file).cloned().collect()
    };
    let asked: Vec<PathBuf> = undecided.iter().flat_map(names).collect();
    let ignored: HashSet<PathBuf> = git.ignored_by_rules(&asked).await?.into_iter().collect();
    let mut folders = Vec::new();
    for one in undecided {
        if one.new_file.is_some() && names(&one).iter().all(|path| ignored.contains(path)) {
            walked.ignored.push(one.folder);
            continue;
        }
        for (path, stamp) in one.unknown {
            match stamp {
                _ if ignored.contains(&path) => walked.ignored.push(path),
                Some(stamp) => walked.files.push((path.into(), stamp)),
                None => folders.push(path),
            }
        }
    }
    Ok(folders)
}

fn read_folder(
    root: &Path,
    folder: &Path,
    owner: FolderOwner,
    rules: Option<&IgnoreRules>,
) -> io::Result<FolderContents> {
    let place = root.join(folder);
    let mut contents = FolderContents::default();
    let settled = &mut contents.settled;
    let is_new = folder != Path::new("") && rules.is_some_and(|known| !known.folders.contains(folder.as_os_str()));
    if owner == FolderOwner::Agent {
        files::give_owner_access(&place, &place.symlink_metadata()?)?;
    } else if is_new && host::is_work_tree(&place) {
        settled.work_trees.push(folder.to_owned());
        return Ok(contents);
    }
    let mut entries = fs::read_dir(&place)?.peekable();
    if entries.peek().is_none() {
        settled.empty_folders.push(folder.to_owned());
    }
    for entry in entries {
        let entry = entry?;
        let name = entry.file_name();
        // `join` would allocate twice.
        let mut path = PathBuf::with_capacity(folder.as_os_str().len() + 1 + name.len());
        path.extend([folder.as_os_str(), &name]);
        let Some(found) = files::unless_missing(entry.metadata())? else { continue };
        let kind = found.file_type();
        if owner == FolderOwner::Agent && (kind.is_fifo() || kind.is_socket()) {
            fs::remove_file(entry.path())?;
            continue;
        }
        if !is_recordable(&name, &found) {
            settled.unrecordable.push(path);
            continue;
        }
        if owner == FolderOwner::Agent && kind.is_file() && found.mode() & 0o400 == 0 {
            files::give_owner_access(&entry.path(), &found)?;
        }
        let stamp = (!kind.is_dir()).then(|| Stamp::of(&found));
        let Some(known) = rules else {
            match stamp {
                Some(stamp) => settled.files.push((path.into(), stamp)),
                None => contents.known_folders.push(path),
            }
            continue;
        };
        let is_listed = known.files.contains(path.as_os_str());
        // A submodule is listed as a file is.
        let is_submodule = is_listed && owner == FolderOwner::User;
        match stamp {
            Some(stamp) if is_listed => settled.files.push((path.into(), stamp)),
            None if is_submodule || known.folders.contains(path.as_os_str()) => contents.known_folders.push(path),
            _ if path.ancestors().any(|step| known.set_apart.contains(step)) => settled.ignored.push(path),
            _ => contents.unknown.push((path, stamp)),
        }
    }
    Ok(contents)
}

fn is_recordable(name: &OsStr, found: &Metadata) -> bool {
    let is_forbidden_link = found.is_symlink() && name.eq_ignore_ascii_case(".gitmodules");
    let is_ordinary = found.is_file() || found.is_dir() || found.is_symlink();
    is_ordinary && !is_forbidden_link && !name.eq_ignore_ascii_case(".git")
}

impl Walked {
    /// Takes in what was found in a folder below this one's root.
    pub fn absorb(&mut self, other: Self, folder: &Path) {
        let is_root = folder == Path::new("");
        let placed = |path: PathBuf| if is_root { path } else { folder.iter().chain(&path).collect() };
        self.files.extend(other.files.into_iter().map(|(path, stamp)| (placed(path.into()).into(), stamp)));
        self.ignored.extend(other.ignored.into_iter().map(placed));
        self.unrecordable.extend(other.unrecordable.into_iter().map(placed));
        self.work_trees.extend(other.work_trees.into_iter().map(placed));
        self.unreadable.extend(other.unreadable.into_iter().map(placed));
        self.empty_folders.extend(other.empty_folders.into_iter().map(placed));
    }
}

/// Does blocking work for each item on all cores, and keeps the order. No thread outlives a cancel.
pub async fn in_parallel<T: Sync, R: Send>(items: &[T], work: impl Fn(&T) -> R + Sync) -> Vec<R> {
    if items.len() <= LEAST_FOR_A_THREAD {
        return items.iter().map(work).collect();
    }
    let cores = thread::available_parallelism().map_or(1, usize::from);
    let mut results = Vec::with_capacity(items.len());
    for batch in items.chunks(BATCH) {
        thread::scope(|scope| {
            let shares = batch.chunks(batch.len().div_ceil(cores).max(LEAST_FOR_A_THREAD));
            let threads: Vec<_> =
                shares.map(|share| scope.spawn(|| share.iter().map(&work).collect::<Vec<R>>())).collect();
            results.extend(threads.into_iter().flat_map(|thread| thread.join().expect("the work does not panic")));
        });
        tokio::task::yield_now().await;
    }
    results
}
