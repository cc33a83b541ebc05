//! The diff that a request attaches to its prompt.

use super::files;
use super::git::{Git, failure};
use crate::task::limits::PROMPT_BYTES;
use crate::task::{Code, Error, Result};

/// The directory's changes against a revision, untracked files included. The repository is left as it was.
pub async fn diff(mut git: Git, revision: &str) -> Result<String> {
    if revision.starts_with('-') {
        return Err(Error::invalid(format!("`{revision}` is not a revision"), "Name one such as HEAD or main."));
    }
    let _scratch = use_scratch_index(&mut git).await?;
    // It fails on a nested repository without commits, and still adds everything else.
    git.output(&["add", "--intent-to-add", "--ignore-errors", "--no-all", "."], usize::MAX).await?;

    let is_unborn = revision == "HEAD" && git.text(&["rev-parse", "--verify", "HEAD"]).await.is_err();
    let base = if is_unborn { git.text(&["hash-object", "-t", "tree", "--stdin"]).await? } else { revision.to_owned() };
    // Looking inside a submodule would run git under that submodule's own config.
    let safely = ["--no-ext-diff", "--no-textconv", "--no-color", "--ignore-submodules=dirty", "--submodule=short"];
    let output = git.output(&[&["diff"][..], &safely, &["--relative", &base, "--"]].concat(), PROMPT_BYTES).await?;
    match output.status {
        None => Err(Error::new(Code::InputTooLarge, format!("the diff against {revision} is over 1 MiB"))
            .hint("Name a nearer revision or a subdirectory, or have git ignore generated files.")),
        Some(status) if !status.success() => Err(failure("diff", &output.stderr)),
        Some(_) if output.stdout.is_empty() => Err(Error::invalid(
            format!("the directory has no changes against {revision}"),
            "Name an earlier revision, such as HEAD~1 for the last commit, or leave `diff` out.",
        )),
        Some(_) => Ok(String::from_utf8_lossy(&output.stdout).into_owned()),
    }
}

/// Points git at a copy of the index and a new object folder, which last as long as the returned directory.
async fn use_scratch_index(git: &mut Git) -> Result<tempfile::TempDir> {
    let (index, objects) = tokio::try_join!(git.path("index"), git.path("objects"))?;
    let scratch = tempfile::tempdir().map_err(|cause| Error::internal("copy git's index", cause))?;
    files::write(&scratch.path().join("info/alternates"), objects.as_os_str().as_encoded_bytes())?;
    if index.exists() {
        files::copy_index(&index, &scratch.path().join("index"))?;
    }
    git.set_variable("GIT_INDEX_FILE", scratch.path().join("index"));
    git.set_variable("GIT_OBJECT_DIRECTORY", scratch.path());
    Ok(scratch)
}
