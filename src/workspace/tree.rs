//! Makes, compares and writes out git trees. No index is kept, so the cost follows the change.

use std::ffi::OsStr;
use std::fmt::Write;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use super::files::{self, At};
use super::git::{Git, failure, fields, path};
use crate::task::{FileStatus, Result};

/// One empty file is not the renaming of another.
pub const FIND_RENAMES: [&str; 2] = ["--find-renames", "--no-rename-empty"];
const SCRATCH_REF: &str = "refs/errand/scratch";

#[derive(Clone, Copy, Debug, PartialEq, strum::Display, strum::EnumString)]
pub enum EntryMode {
    #[strum(serialize = "100644")]
    Plain,
    #[strum(serialize = "100755")]
    Executable,
    #[strum(serialize = "120000")]
    Link,
    #[strum(serialize = "040000")]
    Folder,
    #[strum(serialize = "160000")]
    Submodule,
}

#[derive(Clone, Debug, PartialEq)]
pub struct FileVersion {
    pub path: PathBuf,
    pub mode: EntryMode,
    pub id: String,
}

/// One file's change, exactly.
#[derive(Clone, PartialEq)]
pub struct DiffEntry {
    pub before: Option<FileVersion>,
    pub after: Option<FileVersion>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Renames {
    Found,
    /// As a deletion and an addition.
    Split,
}

/// What is to change in a tree. The removals come first.
#[derive(Default)]
pub struct TreeEdits {
    pub removed: Vec<PathBuf>,
    pub written: Vec<FileVersion>,
}

impl FileVersion {
    pub fn is_link(&self) -> bool {
        self.mode == EntryMode::Link
    }

    /// Whatever their names and executable bits.
    pub fn has_same_contents(&self, other: &Self) -> bool {
        self.id == other.id && self.is_link() == other.is_link()
    }
}

impl DiffEntry {
    /// The file's name before and after, as far as it exists.
    pub fn paths(&self) -> impl Iterator<Item = &Path> {
        self.before.iter().chain(&self.after).map(|version| version.path.as_path())
    }

    /// Its latest name.
    pub fn path(&self) -> &Path {
        self.paths().last().expect("a change has a side")
    }

    /// Its earlier name, if it was renamed.
    pub fn old_path(&self) -> Option<&Path> {
        self.paths().next().filter(|first| *first != self.path())
    }

    pub fn status(&self) -> FileStatus {
        match (&self.before, &self.after) {
            (None, _) => FileStatus::Added,
            (_, None) => FileStatus::Deleted,
            _ if self.old_path().is_some() => FileStatus::Renamed,
            _ => FileStatus::Modified,
        }
    }
}

impl<'a> FromIterator<&'a DiffEntry> for TreeEdits {
    fn from_iter<Entries: IntoIterator<Item = &'a DiffEntry>>(entries: Entries) -> Self {
        let mut edits = Self::default();
        for entry in entries {
            edits.removed.extend(entry.before.iter().map(|version| version.path.clone()));
            edits.written.extend(entry.after.clone());
        }
        edits
    }
}

/// Stores the files and symlinks at these paths below the root.
pub async fn store(git: &Git, root: &Path, paths: &[PathBuf]) -> Result<Vec<FileVersion>> {
    identify(git, root, paths, &["-w"]).await
}

/// Likewise, but only works out their ids.
pub async fn hash(git: &Git, root: &Path, paths: &[PathBuf]) -> Result<Vec<FileVersion>> {
    identify(git, root, paths, &[]).await
}

async fn identify(git: &Git, root: &Path, paths: &[PathBuf], options: &[&str]) -> Result<Vec<FileVersion>> {
    if paths.is_empty() {
        return Ok(Vec::new());
    }
    let link_targets = files::scratch()?;
    let mut modes = Vec::new();
    let mut sources = String::new();
    for (number, path) in paths.iter().enumerate() {
        let mut source = root.join(path);
        let found = source.symlink_metadata().at(&source)?;
        if found.is_symlink() {
            let target = source.read_link().at(&source)?;
            source = link_targets.path().join(number.to_string());
            fs::write(&source, target.as_os_str().as_bytes()).at(&source)?;
        }
        modes.push(match found.permissions().mode() & 0o100 {
            _ if found.is_symlink() => EntryMode::Link,
            0 => EntryMode::Plain,
            _ => EntryMode::Executable,
        });
        sources += &quoted(source.as_os_str());
        sources.push('\n');
    }
    let arguments = [&["hash-object", "--no-filters", "--stdin-paths"], options].concat();
    let ids = git.lines(&arguments, sources.as_bytes()).await?;
    let version = |((path, mode), id): ((&PathBuf, _), _)| FileVersion { path: path.clone(), mode, id };
    Ok(paths.iter().zip(modes).zip(ids).map(version).collect())
}

/// The tree that the edits make of `base`, or of nothing. Only the folders that they touch are read.
pub async fn edit(git: &Git, base: Option<&str>, edits: &TreeEdits) -> Result<String> {
    let mut script = format!("commit {SCRATCH_REF}\ncommitter errand <errand@localhost> 0 +0000\ndata 0\n");
    if let Some(base) = base {
        if edits.removed.is_empty() && edits.written.is_empty() {
            return Ok(base.to_owned());
        }
        let _ = writeln!(script, "M {} {base} \"\"", EntryMode::Folder);
    }
    for path in &edits.removed {
        let _ = writeln!(script, "D {}", quoted(path.as_os_str()));
    }
    for FileVersion { path, mode, id } in &edits.written {
        let _ = writeln!(script, "M {mode} {id} {}", quoted(path.as_os_str()));
    }
    // The reset keeps the ref from being written.
    let _ = writeln!(script, "ls \"\"\n\nreset {SCRATCH_REF}\n");
    let listed = git.lines(&["fast-import", "--quiet"], script.as_bytes()).await?.concat();
    let id = listed.strip_prefix("040000 tree ").ok_or_else(|| failure("fast-import", &listed))?;
    Ok(id.trim_end().to_owned())
}

/// The id of the tree with nothing in it, which every repository knows.
pub async fn empty(git: &Git) -> Result<String> {
    git.text(&["hash-object", "-t", "tree", "--stdin"]).await
}

/// The contents of each named blob, or `None` where the name is of something else or of nothing.
pub async fn read_objects(git: &Git, names: &[String]) -> Result<Vec<Option<Vec<u8>>>> {
    if names.is_empty() {
        return Ok(Vec::new());
    }
    let printed = git.bytes(&["cat-file", "--batch=%(objectsize) %(objecttype)"], names.join("\n").as_bytes()).await?;
    let mut rest = printed.as_slice();
    let mut next = || {
        let (header, body) = rest.split_at(memchr::memchr(b'\n', rest)? + 1);
        rest = body;
        let (size, kind) = str::from_utf8(header).ok()?.trim_end().rsplit_once(' ')?;
        let contents = body.get(..size.parse().ok().filter(|_| kind != "missing")?)?;
        rest = body.get(contents.len() + 1..)?;
        (kind == "blob").then(|| contents.to_vec())
    };
    Ok(names.iter().map(|_| next()).collect())
}

/// A tree of these files alone.
pub async fn of(git: &Git, written: Vec<FileVersion>) -> Result<String> {
    edit(git, None, &TreeEdits { removed: Vec::new(), written }).await
}

/// A tree of what the entries start from, and one of what they lead to.
pub async fn of_both_sides(git: &Git, entries: &[&DiffEntry]) -> Result<[String; 2]> {
    let before = entries.iter().filter_map(|entry| entry.before.clone()).collect();
    let after = entries.iter().filter_map(|entry| entry.after.clone()).collect();
    Ok(tokio::try_join!(of(git, before), of(git, after))?.into())
}

/// A name in git's C style, which holds any bytes.
pub fn quoted(name: &OsStr) -> String {
    let mut text = String::from('"');
    for byte in name.as_bytes() {
        if (b' '..=b'~').contains(byte) && !b"\"\\".contains(byte) {
            text.push(char::from(*byte));
        } else {
            let _ = write!(text, "\\{byte:03o}");
        }
    }
    text + "\""
}

pub async fn compare(git: &Git, before: &str, after: &str, renames: Renames) -> Result<Vec<DiffEntry>> {
    if before == after {
        return Ok(Vec::new());
    }
    let renames = if renames == Renames::Found { &FIND_RENAMES[..] } else { &["--no-renames"] };
    Ok(parse(&git.bytes(&[&["diff-tree", "-r", "-z"], renames, &[before, after]].concat(), &[]).await?))
}

/// Every file and submodule in it.
pub async fn list(git: &Git, tree: &str) -> Result<Vec<FileVersion>> {
    let read = |entry: &[u8]| {
        let tab = entry.iter().position(|byte| *byte == b'\t')?;
        let about = str::from_utf8(&entry[..tab]).ok()?;
        let [mode, _, id] = about.split(' ').collect::<Vec<_>>().try_into().ok()?;
        Some(FileVersion { path: path(&entry[tab + 1..]), mode: mode.parse().ok()?, id: id.into() })
    };
    Ok(fields(&git.bytes(&["ls-tree", "-r", "-z", "--full-tree", tree], &[]).await?).filter_map(read).collect())
}

/// Reads `:MODE MODE ID ID STATUS`, then a path, or two for a rename.
pub fn parse(output: &[u8]) -> Vec<DiffEntry> {
    let mut fields = fields(output);
    let next = || {
        let about = String::from_utf8_lossy(fields.next()?.strip_prefix(b":")?);
        let [old_mode, new_mode, old_id, new_id, status] = about.split(' ').collect::<Vec<_>>().try_into().ok()?;
        let old_path = fields.next()?;
        let new_path = if status.starts_with('R') { fields.next()? } else { old_path };
        let version = |name, mode: &str, id: &str| {
            Some(FileVersion { path: path(name), mode: mode.parse().ok()?, id: id.into() })
        };
        Some(DiffEntry { before: version(old_path, old_mode, old_id), after: version(new_path, new_mode, new_id) })
    };
    std::iter::from_fn(next).collect()
}

/// Writes the files below a folder, over whatever is in their way.
pub async fn write_out(git: &Git, folder: &Path, versions: &[FileVersion]) -> Result<()> {
    if versions.is_empty() {
        return Ok(());
    }
    let scratch = files::scratch()?;
    let git = git.over(folder, &scratch.path().join("index"));
    put_in_index(&git, versions).await?;
    git.text(&["checkout-index", "--all", "--force"]).await.map(drop)
}

pub async fn put_in_index(git: &Git, versions: &[FileVersion]) -> Result<()> {
    let line = |FileVersion { path, mode, id }: &FileVersion| {
        [format!("{mode} {id}\t").as_bytes(), path.as_os_str().as_bytes(), b"\0"].concat()
    };
    let lines: Vec<u8> = versions.iter().flat_map(line).collect();
    git.bytes(&["update-index", "-z", "--index-info"], &lines).await.map(drop)
}

/// Turns a folder that holds one tree into one that holds another. Returns the paths that it wrote.
pub async fn switch(git: &Git, folder: &Path, from: &str, to: &str) -> Result<Vec<PathBuf>> {
    let edits: TreeEdits = compare(git, from, to, Renames::Split).await?.iter().collect();
    for path in &edits.removed {
        files::remove_with_empty_folders(folder, path)?;
    }
    write_out(git, folder, &edits.written).await?;
    Ok(edits.written.into_iter().map(|version| version.path).collect())
}

/// Packs what tells two trees apart into the repository itself. A borrowed object goes with the user's next
/// rebase and `git gc`, or with their project.
pub async fn keep(git: &Git, repository: &Path, before: &str, after: &str) -> Result<()> {
    let listed = git.bytes(&["diff-tree", "-r", "-t", "-z", "--no-renames", before, after], &[]).await?;
    let versions = parse(&listed).into_iter().flat_map(|entry| [entry.before, entry.after]).flatten();
    let ids = versions.map(|version| version.id).chain([before.to_owned(), after.to_owned()]);
    let ids: String = ids.map(|id| id + "\n").collect();
    let pack = repository.join("objects/pack/pack");
    git.bytes(&["pack-objects", "--quiet", "--window=0", &pack.to_string_lossy()], ids.as_bytes()).await.map(drop)
}
