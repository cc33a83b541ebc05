//! Takes what an agent committed or stashed into errand's own repository.

use std::collections::HashSet;
use std::fs;
use std::path::Path;

use super::copy::Loan;
use super::files::{self, At};
use super::git::Git;
use super::site::{Site, Snapshot};
use crate::task::limits::NAMED_FILES;
use crate::task::{Result, SetAsideWork, text};

/// The commit and the name of a branch or tag.
const NAMED_COMMIT: &str =
    "--format=%(if)%(*objectname)%(then)%(*objectname)%(else)%(objectname)%(end) %(refname:lstrip=2)";

#[derive(Default)]
pub(super) struct AgentsCommits {
    /// Its HEAD, if that has commits of the task's.
    pub tip: Option<String>,
    pub count: usize,
    pub set_aside: Vec<SetAsideWork>,
}

impl AgentsCommits {
    /// It is named as work that was set aside, so that the workspace stays.
    fn unread(name: &str) -> Self {
        Self { set_aside: vec![SetAsideWork { name: name.into(), commit: None }], ..Self::default() }
    }
}

impl Site<'_> {
    /// `earlier_tip` is that of the turn before.
    pub(super) async fn collect_commits(
        &self,
        loan: &Loan,
        snapshot: &Snapshot,
        earlier_tip: Option<&str>,
    ) -> AgentsCommits {
        self.read_commits(loan, snapshot, earlier_tip).await.unwrap_or_else(|error| {
            tracing::warn!("the agent's repository cannot be read: {}", error.code);
            AgentsCommits::unread("its damaged repository")
        })
    }

    async fn read_commits(&self, loan: &Loan, snapshot: &Snapshot, earlier_tip: Option<&str>) -> Result<AgentsCommits> {
        let disarmed = self.disarm_agents_repository(loan)?;
        let root = self.workspace.root();
        let has_objects =
            files::files_at(&root, ".git/objects".as_ref()).any(|file| !file.starts_with(".git/objects/info"));
        if earlier_tip.is_none() && !has_objects {
            return Ok(AgentsCommits::default());
        }
        let Some(repository) = disarmed else { return Ok(AgentsCommits::unread("a repository of its own")) };
        let git = self.git_at(&repository).await?;
        let (head, named) = tokio::try_join!(git.commit("HEAD"), named_commits(&git, &repository))?;

        let first = fs::read_to_string(self.first_commits_file()).at(&self.first_commits_file())?;
        let known: String = first.lines().map(|commit| format!("^{commit}\n")).collect();
        let range = |tips: &[&str]| tips.iter().map(|tip| format!("{tip}\n")).collect::<String>() + &known;
        // The user may have dropped one of the commits that it began with.
        let list_new = ["rev-list", "--ignore-missing", "--parents", "--stdin"];
        let on_head = git.lines(&list_new, range(head.as_deref().as_slice()).as_bytes()).await?;
        let tips: Vec<&str> = named.iter().map(|(commit, _)| commit.as_str()).chain(head.as_deref()).collect();
        let new = git.lines(&list_new, range(&tips).as_bytes()).await?;
        if !new.is_empty() {
            // The agent wrote these objects, so each is checked on its way in.
            let list_objects = ["rev-list", "--ignore-missing", "--objects", "--no-object-names", "--stdin"];
            let objects = git.bytes(&list_objects, range(&tips).as_bytes()).await?;
            let pack = git.bytes(&["pack-objects", "--quiet", "--stdout"], &objects).await?;
            self.git().await?.bytes(&["index-pack", "--stdin", "--fsck-objects"], &pack).await?;
        }

        let ids = |lines: &[String]| -> HashSet<String> {
            lines.iter().filter_map(|line| line.split(' ').next()).map(String::from).collect()
        };
        // An agent that began a history of its own has no commits to put on the user's.
        let is_unrelated = !first.is_empty() && on_head.iter().any(|line| !line.contains(' '));
        let mut elsewhere = if is_unrelated { ids(&new) } else { &ids(&new) - &ids(&on_head) };
        let set_aside = named.iter().filter(|(commit, _)| elsewhere.remove(commit)).take(NAMED_FILES);
        let work =
            |(commit, name): &(String, String)| SetAsideWork { name: text::label(name), commit: Some(commit.clone()) };
        let mut commits = AgentsCommits { set_aside: set_aside.map(work).collect(), ..AgentsCommits::default() };
        // An earlier turn's commits are no longer new once the user has them on a branch.
        commits.tip = head.filter(|head| !is_unrelated && (!on_head.is_empty() || Some(head.as_str()) == earlier_tip));
        if let Some(tip) = &commits.tip {
            let since = snapshot.head.as_ref().map(|start| format!("^{start}"));
            let count = ["rev-list", "--count", "--first-parent", tip].into_iter().chain(since.as_deref());
            commits.count = git.text(&count.collect::<Vec<_>>()).await?.parse().unwrap_or(on_head.len());
        }
        Ok(commits)
    }

    /// Writes the commits that `base` lacks, with their files, into another repository's folder of objects.
    pub(super) async fn export_commits(&self, tips: &[String], base: Option<&str>, objects: &Path) -> Result<()> {
        let mut range: String = tips.iter().map(|tip| format!("{tip}\n")).collect();
        range.extend(base.map(|base| format!("^{base}\n")));
        let git = self.git().await?;
        let pack = git.bytes(&["pack-objects", "--quiet", "--revs", "--stdout"], range.as_bytes()).await?;
        let mut receiver = git.clone();
        receiver.set_variable("GIT_OBJECT_DIRECTORY", objects);
        receiver.bytes(&["unpack-objects", "-q"], &pack).await.map(drop)
    }
}

/// Each stash entry, branch and tag, and each detached HEAD that the agent has left, with a name.
async fn named_commits(git: &Git, repository: &Path) -> Result<Vec<(String, String)>> {
    let mut named = Vec::new();
    if git.commit("refs/stash").await?.is_some() {
        let stash = git.lines(&["rev-list", "--walk-reflogs", "refs/stash", "--"], &[]).await?;
        named.extend(stash.into_iter().enumerate().map(|(number, commit)| (commit, format!("stash@{{{number}}}"))));
    }
    let refs = git.lines(&["for-each-ref", NAMED_COMMIT, "refs/heads", "refs/tags"], &[]).await?;
    named
        .extend(refs.iter().filter_map(|line| line.split_once(' ')).map(|(commit, name)| (commit.into(), name.into())));
    let moves = fs::read(repository.join("logs/HEAD")).unwrap_or_default();
    for line in String::from_utf8_lossy(&moves).lines() {
        let left = line.split_once("\tcheckout: moving from ").and_then(|(_, rest)| rest.split(' ').next());
        if let Some(commit) = left.filter(|left| left.len() >= 40 && left.bytes().all(|byte| byte.is_ascii_hexdigit()))
        {
            named.push((commit.to_owned(), format!("detached {}", &commit[..7])));
        }
    }
    Ok(named)
}
