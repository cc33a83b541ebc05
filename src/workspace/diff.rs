//! The diff that a request attaches to its prompt.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use super::git::{Git, failure};
use super::{files, tree};
use crate::task::limits::PROMPT_BYTES;
use crate::task::{Code, Error, Result, text};

/// Looking inside a submodule would run git under that submodule's own config.
const DIFF: [&str; 7] = [
    "diff",
    "--no-ext-diff",
    "--no-textconv",
    "--no-color",
    "--ignore-submodules=dirty",
    "--submodule=short",
    "--relative",
];

/// For a file that a deny rule names: what to leave out for it, which may be a folder around it.
type DeniedAround<'a> = &'a (dyn Fn(&Path) -> Option<PathBuf> + Sync);

/// The directory's changes against a revision, untracked files included. The repository is left as it was.
/// The `hidden` and the `denied` paths, which start from the directory, are left out.
pub async fn diff(
    mut git: Git,
    revision: &str,
    hidden: &[PathBuf],
    denied: Option<DeniedAround<'_>>,
) -> Result<String> {
    let base = base(&git, revision).await?;
    let _scratch = use_scratch_index(&mut git).await?;
    // It fails on a nested repository without commits, and still adds everything else.
    git.output(&["add", "--intent-to-add", "--ignore-errors", "--no-all", "."], usize::MAX).await?;

    let left_out = hidden_changes(&git, &base, hidden, denied).await?;
    let excludes: Vec<String> = hidden.iter().chain(&left_out).map(|path| exclude(path)).collect();
    let mut arguments = DIFF.to_vec();
    arguments.extend([base.as_str(), "--", "."]);
    arguments.extend(excludes.iter().map(String::as_str));
    let output = git.output(&arguments, PROMPT_BYTES).await?;
    let Some(status) = output.status else {
        return Err(Error::new(Code::InputTooLarge, format!("the diff against {revision} is over 1 MiB"))
            .hint("Name a nearer revision or a subdirectory, or have git ignore generated files."));
    };
    if !status.success() {
        return Err(failure("diff", &output.stderr));
    }
    if output.stdout.is_empty() {
        return Err(no_changes(revision, &left_out));
    }
    let mut patch = String::from_utf8_lossy(&output.stdout).into_owned();
    if !left_out.is_empty() {
        patch += &format!("[errand left out the changes to {}, which may hold keys or logins.]\n", names(&left_out));
    }
    Ok(patch)
}

/// What `git diff` is to compare with. That must be made of commits, or be the empty tree: a subtree or a
/// blob, such as `HEAD:.ssh`, would show hidden files under names that no exclude matches.
async fn base(git: &Git, revision: &str) -> Result<String> {
    let refusal = || {
        let message = format!("`{}` is not a commit or a range of commits", text::label(revision));
        Error::invalid(message, "Name one such as HEAD, main or main..HEAD.")
    };
    if revision.starts_with('-') {
        return Err(refusal());
    }
    let empty_tree = || git.text(&["hash-object", "-t", "tree", "--stdin"]);
    if revision == "HEAD" {
        let is_unborn = git.text(&["rev-parse", "--verify", "HEAD"]).await.is_err();
        return if is_unborn { empty_tree().await } else { Ok(revision.to_owned()) };
    }
    let objects = git.text(&["rev-parse", "--revs-only", revision, "--"]).await?;
    for object in objects.lines() {
        let id = object.trim_start_matches('^');
        let is_commit = git.text(&["rev-parse", "--verify", &format!("{id}^{{commit}}")]).await.is_ok();
        if !is_commit && id != empty_tree().await? {
            return Err(refusal());
        }
    }
    Ok(revision.to_owned())
}

/// Those of the hidden paths that have changes, and each file that was renamed to or from one, since its
/// other name would show the same text.
async fn hidden_changes(
    git: &Git,
    base: &str,
    hidden: &[PathBuf],
    denied: Option<DeniedAround<'_>>,
) -> Result<BTreeSet<PathBuf>> {
    let mut changed = BTreeSet::new();
    if hidden.is_empty() && denied.is_none() {
        return Ok(changed);
    }
    let mut arguments = DIFF.to_vec();
    arguments.extend(["--raw", "-z", "--find-renames", base, "--"]);
    let hidden_around =
        |file: &Path| hidden.iter().find(|path| file.starts_with(path)).cloned().or_else(|| denied?(file));
    for entry in tree::parse(&git.bytes(&arguments, &[]).await?) {
        if entry.paths().any(|file| hidden_around(file).is_some()) {
            for file in entry.paths() {
                changed.insert(hidden_around(file).unwrap_or_else(|| file.to_owned()));
            }
        }
    }
    Ok(changed)
}

fn exclude(path: &Path) -> String {
    format!(":(exclude,literal){}", path.display())
}

fn names(paths: &BTreeSet<PathBuf>) -> String {
    let shown: Vec<String> = paths.iter().map(|path| files::show(path)).collect();
    shown.join(", ")
}

fn no_changes(revision: &str, left_out: &BTreeSet<PathBuf>) -> Error {
    let mut message = format!("the directory has no changes against {revision}");
    if !left_out.is_empty() {
        message += &format!(", except to {}, which errand hides", text::label(&names(left_out)));
    }
    Error::invalid(message, "Name an earlier revision, such as HEAD~1 for the last commit, or leave `diff` out.")
}

/// Points git at a copy of the index and a new object folder, which last as long as the returned directory.
async fn use_scratch_index(git: &mut Git) -> Result<tempfile::TempDir> {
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
