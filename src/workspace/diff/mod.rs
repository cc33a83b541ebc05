//! The diff that a request attaches to its prompt: what the user's own git calls changed. Their repository is left
//! as it was.

mod changed;
mod comparison;
mod filters;
mod lines;
mod patches;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

pub use comparison::default_base;
pub use lines::reviewed_lines;

use super::git::{Git, GitProgram, fields};
use crate::host;
use crate::task::limits::{ATTACHED_DIFF_BYTES, NAMED_BESIDE_DIFF};
use crate::task::{AttachedDiff, Comparison, DiffContent, DiffFile, DiffTarget, Error, Omission, Result, text};
use changed::Checkout;

/// Looking inside a submodule would run git under that submodule's own config.
const DIFF: [&str; 8] = [
    "diff",
    "--no-ext-diff",
    "--no-textconv",
    "--no-color",
    "--ignore-submodules=dirty",
    "--submodule=short",
    "--no-abbrev",
    "--find-renames",
];
const MOST_COUNTED_FOLDERS: usize = 30;

/// For a file that must not be shown: what to name in its place, which may be a folder around it.
/// Both paths start from the task's directory.
pub type HiddenAround<'a> = &'a (dyn Fn(&Path) -> Option<PathBuf> + Sync);

pub struct DiffRequest<'a> {
    pub directory: &'a Path,
    pub revision: &'a str,
    /// The index stands in for the work tree.
    pub is_staged: bool,
    /// As git takes them, from the directory. With none, all of it counts.
    pub paths: &'a [String],
    pub hidden_around: HiddenAround<'a>,
}

pub async fn diff(program: &GitProgram, request: &DiffRequest<'_>) -> Result<AttachedDiff> {
    let git = program.open(request.directory).await.map_err(|error| error.field("cwd"))?;
    let comparison =
        comparison::resolve(&git, request.revision, request.is_staged).await.map_err(|error| error.field("diff"))?;
    let checkout = Checkout {
        program,
        git: git.clone(),
        directory: request.directory.to_owned(),
        prefix: PathBuf::new(),
        comparison: comparison.clone(),
        paths: request.paths.to_vec(),
        hidden_around: request.hidden_around,
    };
    let (files, (commits, older_commits), outside) = tokio::try_join!(
        checkout.changed_files(),
        comparison::commit_messages(&git, &comparison, request),
        count_outside(&git, &comparison, request),
    )?;
    check_paths(request, &files)?;
    let identify = |file: &DiffFile| format!("{} {}\n", file.path, file.patch().unwrap_or(&file.version));
    let digest = text::digest(files.iter().map(identify).chain(commits.clone()).collect::<String>().as_bytes());
    let (files, unnamed) = fit(files);
    let diff = AttachedDiff {
        against: request.revision.to_owned(),
        comparison,
        commits,
        older_commits,
        files,
        unnamed,
        outside,
        digest,
    };
    if diff.files.iter().all(|file| file.content == DiffContent::LeftOut(Omission::Hidden)) {
        return Err(no_changes(&diff, request));
    }
    Ok(diff)
}

/// A mistyped path would leave its file unreviewed in silence.
fn check_paths(request: &DiffRequest, files: &[DiffFile]) -> Result<()> {
    let is_known = |path: &&String| {
        let is_pattern = path.starts_with(':') || path.contains(['*', '?', '[']);
        let is_changed = files
            .iter()
            .any(|file| file.old_path.iter().chain([&file.path]).any(|name| Path::new(name).starts_with(path)));
        is_pattern || is_changed || request.directory.join(path).symlink_metadata().is_ok()
    };
    match request.paths.iter().find(|path| !is_known(path)) {
        Some(path) => {
            Err(Error::invalid(format!("there is no file or folder `{}`", text::label(path)), "Check its spelling.")
                .field("paths"))
        }
        None => Ok(()),
    }
}

/// The start of a `git diff` for the comparison.
fn diff_arguments(comparison: &Comparison) -> Vec<&str> {
    let mut arguments = DIFF.to_vec();
    match &comparison.to {
        DiffTarget::WorkTree => arguments.push(&comparison.from),
        DiffTarget::Index => arguments.extend(["--cached", &comparison.from]),
        DiffTarget::Commit(to) => arguments.extend([comparison.from.as_str(), to]),
    }
    arguments
}

/// Only a count, since the caller may be unable to read there.
async fn count_outside(git: &Git, comparison: &Comparison, request: &DiffRequest<'_>) -> Result<usize> {
    if host::is_work_tree(request.directory) || !request.paths.is_empty() {
        return Ok(0);
    }
    let elsewhere = ["-z", "--", ":/", ":(exclude)."];
    let tracked = [&diff_arguments(comparison)[..], &["--no-relative", "--name-only"], &elsewhere].concat();
    let mut git = git.clone();
    // A refresh would write the user's index.
    let _scratch = changed::use_scratch_index(&mut git).await?;
    let mut names = git.bytes(&tracked, &[]).await?;
    if comparison.to == DiffTarget::WorkTree {
        names.extend(git.bytes(&[&changed::UNTRACKED[..], &elsewhere].concat(), &[]).await?);
    }
    Ok(fields(&names).count())
}

/// Keeps the patches that have room, in the order given, and then the names that have room.
fn fit(mut files: Vec<DiffFile>) -> (Vec<DiffFile>, Vec<(String, usize)>) {
    let mut room = ATTACHED_DIFF_BYTES;
    for file in &mut files {
        match room.checked_sub(file.patch().map_or(0, str::len)) {
            Some(rest) => room = rest,
            None => file.content = DiffContent::LeftOut(Omission::NoRoom),
        }
    }
    let mut named = 0;
    let mut by_folder = BTreeMap::<String, usize>::new();
    files.retain(|file| {
        named += usize::from(file.patch().is_none());
        if file.patch().is_some() || named <= NAMED_BESIDE_DIFF {
            return true;
        }
        let folder = file.path.split_once('/').map_or(".", |(top, _)| top);
        let has_room = by_folder.len() < MOST_COUNTED_FOLDERS || by_folder.contains_key(folder);
        *by_folder.entry(if has_room { folder } else { "other folders" }.into()).or_default() += 1;
        false
    });
    files.sort_by(|one, other| one.path.cmp(&other.path));
    (files, by_folder.into_iter().collect())
}

fn no_changes(diff: &AttachedDiff, request: &DiffRequest) -> Error {
    let subject = if request.paths.is_empty() { "the directory has" } else { "those paths have" };
    let kind = if request.is_staged { "staged changes" } else { "changes" };
    let mut message = format!("{subject} no {kind} against {}", diff.against);
    if !diff.files.is_empty() {
        let names: Vec<&str> = diff.files.iter().map(|file| file.path.as_str()).collect();
        message += &format!(", except to {}, which errand hides", text::label(&names.join(", ")));
    }
    match diff.outside {
        0 => Error::invalid(message, "Name an earlier revision, such as HEAD~1 for the last commit.").field("diff"),
        files => {
            let hint = format!(
                "The work tree has changes to {} elsewhere. Name its root as `cwd`.",
                text::count(files, "file")
            );
            Error::invalid(message, hint).field("cwd")
        }
    }
}
