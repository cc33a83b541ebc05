//! What a revision is compared with, and the commits in between.

use std::path::Path;

use super::DiffRequest;
use crate::task::limits::{COMMIT_MESSAGE_BYTES, MESSAGE_BYTES};
use crate::task::{Comparison, DiffTarget, Error, Result, text};
use crate::workspace::git::{Git, GitProgram, fields};
use crate::{host, workspace::tree};

const REMOTES: [&str; 2] = ["upstream", "origin"];
/// For a repository whose remote does not name its default branch.
const USUAL_BRANCHES: [&str; 4] = ["main", "master", "trunk", "develop"];
const MOST_COMMITS: &str = "--max-count=200";

/// A range stays as it is. One commit stands for the point at which the user's branch left it.
///
/// Each side must be a commit or the empty tree: a subtree or a blob, such as `HEAD:.ssh`, would show hidden files
/// under other names.
pub(super) async fn resolve(git: &Git, revision: &str, is_staged: bool) -> Result<Comparison> {
    let uncommitted = if is_staged { DiffTarget::Index } else { DiffTarget::WorkTree };
    if revision == "HEAD" {
        let from = match git.commit("HEAD").await? {
            Some(head) => head,
            None => tree::empty(git).await?,
        };
        return Ok(Comparison { from, to: uncommitted });
    }
    let objects = git.lines(&["rev-parse", "--revs-only", revision, "--"], &[]).await.map_err(|error| {
        error.hint("Name a branch, tag or commit that this repository has. A remote's branch is such as origin/main.")
    })?;
    let excluded = objects.iter().find_map(|object| object.strip_prefix('^'));
    let included: Vec<&String> = objects.iter().filter(|object| !object.starts_with('^')).collect();
    let refusal = || {
        let message = format!("`{}` is not a commit or a range of commits", text::label(revision));
        Error::invalid(message, "Name one such as HEAD, main or main..HEAD.")
    };
    let side = async |object: &str| match git.commit(object).await? {
        Some(commit) => Ok(commit),
        None if object == tree::empty(git).await? => Ok(object.to_owned()),
        None => Err(refusal()),
    };
    match (excluded, included.as_slice()) {
        (None, [only]) => {
            Ok(Comparison { from: merge_base(git, &side(only).await?, revision).await?, to: uncommitted })
        }
        (Some(_), [_, ..]) if is_staged => {
            Err(Error::invalid("a range of commits has no staged changes", "Name one commit, or leave `staged` out."))
        }
        (Some(from), [to, ..]) => Ok(Comparison { from: side(from).await?, to: DiffTarget::Commit(side(to).await?) }),
        _ => Err(refusal()),
    }
}

async fn merge_base(git: &Git, base: &str, named: &str) -> Result<String> {
    // In the middle of a merge, the files already hold what the other side brings.
    let (head, merging, is_commit) = tokio::try_join!(git.commit("HEAD"), git.commit("MERGE_HEAD"), git.commit(base))?;
    let Some(head) = head.filter(|_| is_commit.is_some()) else { return Ok(base.to_owned()) };
    let mut arguments = vec!["merge-base", base, &head];
    arguments.extend(merging.as_deref());
    git.answer(&arguments).await?.ok_or_else(|| {
        Error::invalid(
            format!("{} and HEAD have no commit in common", text::label(named)),
            format!("In a shallow clone, run `git fetch --unshallow`. `{named}..HEAD` compares the two as they are."),
        )
    })
}

/// The newest messages that have room, oldest first, and the number of the rest.
pub(super) async fn commit_messages(
    git: &Git,
    comparison: &Comparison,
    request: &DiffRequest<'_>,
) -> Result<(Vec<String>, usize)> {
    let tip = match &comparison.to {
        DiffTarget::Commit(to) => to,
        _ if request.revision == "HEAD" => return Ok((Vec::new(), 0)),
        _ => "HEAD",
    };
    let excluded = format!("^{}", comparison.from);
    let mut range = vec!["--no-merges", "--ignore-missing", tip, &excluded, "--"];
    range.extend(request.paths.iter().map(String::as_str));
    if request.paths.is_empty() && !host::is_work_tree(request.directory) {
        range.push(".");
    }
    // `git log` would run a configured program to show signatures.
    let list = [&["rev-list", MOST_COMMITS, "--encoding=UTF-8", "--format=%B%x00"], &range[..]].concat();
    let count = [&["rev-list", "--count"], &range[..]].concat();
    let (listed, count) = tokio::try_join!(git.bytes(&list, &[]), git.text(&count))?;

    let mut messages = Vec::new();
    let mut room = COMMIT_MESSAGE_BYTES;
    for message in fields(&listed).map(String::from_utf8_lossy).filter(|message| !message.trim().is_empty()) {
        let message = text::cut(message.trim(), 2 * MESSAGE_BYTES);
        let Some(rest) = room.checked_sub(message.len()) else { break };
        room = rest;
        messages.push(message.to_owned());
    }
    messages.reverse();
    let older = count.parse().unwrap_or(0_usize).saturating_sub(messages.len());
    Ok((messages, older))
}

/// The default branch, in whichever of its copies has the most of the user's branch. For a user who is on that
/// branch itself, it is the remote's copy, so that what is not pushed counts. With one branch alone, it is `HEAD`.
pub async fn default_base(program: &GitProgram, directory: &Path) -> Result<String> {
    let git = program.open(directory).await?;
    let remote_heads = REMOTES.map(|remote| format!("refs/remotes/{remote}/HEAD"));
    let list_heads =
        [&["for-each-ref", "--format=%(symref:lstrip=3)"], &remote_heads.each_ref().map(String::as_str)[..]].concat();
    let (mut names, configured, current) =
        tokio::try_join!(git.lines(&list_heads, &[]), git.answer(&["config", "init.defaultBranch"]), git.branch(),)?;
    names.extend(configured);
    names.extend(USUAL_BRANCHES.map(String::from));
    for name in names.iter().filter(|name| !name.is_empty() && !name.starts_with('-')) {
        let is_current = current.as_ref() == Some(name);
        let mut copies = Vec::from_iter((!is_current).then(|| name.clone()));
        copies.extend(REMOTES.map(|remote| format!("{remote}/{name}")));
        let distances = futures::future::join_all(copies.iter().map(|copy| commits_beyond(&git, copy))).await;
        let existing = copies.into_iter().zip(distances).filter_map(|(copy, distance)| Some((copy, distance?)));
        match existing.min_by_key(|(_, distance)| *distance) {
            Some((nearest, _)) => return Ok(nearest),
            None if is_current => return Ok("HEAD".into()),
            None => {}
        }
    }
    let others = git.lines(&["for-each-ref", "--count=2", "refs/heads", "refs/remotes"], &[]).await?;
    if others.len() > 1 {
        let hint = "Name the branch that yours will be merged into as `base`, or HEAD for the uncommitted work alone.";
        return Err(Error::invalid("errand cannot tell which branch is this repository's default", hint));
    }
    Ok("HEAD".into())
}

/// `None` if there is no such branch.
async fn commits_beyond(git: &Git, branch: &str) -> Option<u64> {
    git.text(&["rev-list", "--count", &format!("{branch}..HEAD"), "--"]).await.ok()?.parse().ok()
}
