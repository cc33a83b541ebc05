//! Takes what an agent committed or stashed into errand's own repository.

use std::collections::HashSet;
use std::fs;
use std::path::Path;

use super::files::{self, At};
use super::site::Site;
use crate::task::limits::NAMED_FILES;
use crate::task::{Result, SetAsideWork, text};

#[derive(Default)]
pub(super) struct AgentsCommits {
    /// Its HEAD, if that has new commits.
    pub tip: Option<String>,
    pub count: usize,
    pub set_aside: Vec<SetAsideWork>,
}

impl Site<'_> {
    /// A repository that cannot be read is named as work that was set aside, so that the workspace stays.
    pub(super) async fn collect_commits(&self, are_files_unchanged: bool) -> AgentsCommits {
        let mut commits = self.read_commits().await.unwrap_or_else(|error| {
            tracing::warn!("the agent's repository cannot be read: {}", error.code);
            let unread = SetAsideWork { name: "its damaged repository".into(), commit: None };
            AgentsCommits { set_aside: vec![unread], ..AgentsCommits::default() }
        });
        // Whatever those commits did, the files no longer show it.
        if are_files_unchanged && commits.tip.is_some() {
            commits.set_aside.push(SetAsideWork { name: "HEAD".into(), commit: commits.tip.clone() });
        }
        commits
    }

    async fn read_commits(&self) -> Result<AgentsCommits> {
        let Some(repository) = self.disarm_agents_repository()? else { return Ok(AgentsCommits::default()) };
        let has_objects =
            files::files_at(&repository, "objects".as_ref()).any(|file| !file.starts_with("objects/info"));
        if !has_objects {
            return Ok(AgentsCommits::default());
        }
        let git = self.git_at(&repository).await?;
        let list_branches = ["for-each-ref", "--format=%(objectname) %(refname:lstrip=2)", "refs/heads"];
        let list_stash = ["rev-list", "--walk-reflogs", "refs/stash", "--"];
        let (head, branches, has_stash) =
            tokio::try_join!(git.commit("HEAD"), git.lines(&list_branches, &[]), git.commit("refs/stash"))?;
        let stash = if has_stash.is_some() { git.lines(&list_stash, &[]).await? } else { Vec::new() };
        let stash = stash.iter().enumerate().map(|(number, commit)| format!("{commit} stash@{{{number}}}"));
        let named: Vec<String> = stash.chain(branches).collect();
        let named: Vec<(&str, &str)> = named.iter().filter_map(|line| line.split_once(' ')).collect();

        let first = fs::read_to_string(self.first_commits_file()).at(&self.first_commits_file())?;
        let known: String = first.lines().map(|commit| format!("^{commit}\n")).collect();
        let range = |tips: &[&str]| tips.iter().map(|tip| format!("{tip}\n")).collect::<String>() + &known;
        let list_new = ["rev-list", "--ignore-missing", "--parents", "--stdin"];
        let on_head = git.lines(&list_new, range(head.as_deref().as_slice()).as_bytes()).await?;
        let tips: Vec<&str> = named.iter().map(|(commit, _)| *commit).chain(head.as_deref()).collect();
        let new = git.lines(&list_new, range(&tips).as_bytes()).await?;
        if new.is_empty() {
            return Ok(AgentsCommits::default());
        }

        // The agent wrote these objects, so each is checked on its way in.
        let list_objects = ["rev-list", "--ignore-missing", "--objects", "--no-object-names", "--stdin"];
        let objects = git.bytes(&list_objects, range(&tips).as_bytes()).await?;
        let pack = git.bytes(&["pack-objects", "--quiet", "--stdout"], &objects).await?;
        self.git().await?.bytes(&["index-pack", "--stdin", "--strict"], &pack).await?;

        let ids = |lines: &'_ [String]| -> HashSet<String> {
            lines.iter().filter_map(|line| line.split(' ').next()).map(String::from).collect()
        };
        // An agent that began a history of its own has no commits to put on the user's.
        let is_unrelated = !first.is_empty() && on_head.iter().any(|line| !line.contains(' '));
        let elsewhere = if is_unrelated { ids(&new) } else { &ids(&new) - &ids(&on_head) };
        let set_aside = named.iter().filter(|(commit, _)| elsewhere.contains(*commit)).take(NAMED_FILES);
        let work =
            |(commit, name): &(&str, &str)| SetAsideWork { name: text::label(name), commit: Some((*commit).into()) };
        let count = if is_unrelated { 0 } else { on_head.len() };
        Ok(AgentsCommits { tip: head.filter(|_| count > 0), count, set_aside: set_aside.map(work).collect() })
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
