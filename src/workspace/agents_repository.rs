//! The `.git` of a copy: a repository of the agent's own, in the state of the user's, and with none of their hooks.

use std::collections::HashSet;
use std::fmt::Write;
use std::fs;
use std::path::{Path, PathBuf};

use super::copy::Loan;
use super::files::{self, At};
use super::git::{Git, fields, nul_separated};
use super::mirror::Mirror;
use super::project::UsersRepository;
use super::site::{self, ALTERNATES, Site, Snapshot};
use super::tree::{self, Renames};
use crate::task::{Result, Source, Trees, text};

/// The settings that say what the repository and its files are like. None names a program.
const DESCRIBING_SETTINGS: &str = "^(core\\.(autocrlf|eol|filemode|symlinks|ignorecase|precomposeunicode|\
    sparsecheckout|sparsecheckoutcone)|index\\.sparse|blame\\.ignorerevsfile|user\\.(name|email)|\
    remote\\..*\\.(url|fetch|promisor|partialclonefilter)|branch\\..*\\.(remote|merge)|submodule\\..*\\.(url|active))$";
/// A copy keeps each file's size and time, so with these the user's index is true of it too.
const OWN_SETTINGS: &str = "[core]\n\tcheckStat = minimal\n\ttrustctime = false\n[gc]\n\tauto = 0\n";
/// What is staged, and an operation in progress.
const WORK_TREE_STATE: &[&str] = &[
    "index",
    "sharedindex.*",
    "*_HEAD",
    "MERGE_MSG",
    "MERGE_MODE",
    "SQUASH_MSG",
    "AUTO_MERGE",
    "BISECT_*",
    "rebase-merge/*",
    "rebase-apply/*",
    "sequencer/*",
    "info/sparse-checkout",
];
/// The user's stash is not among them, so that each entry there is the agent's.
const REFS: &[&str] = &["refs/heads", "refs/tags", "refs/remotes", "refs/notes", "refs/bisect", "refs/rewritten"];

impl Site<'_> {
    /// Where it is between turns. There git does not find it from the workspace's files.
    pub(super) fn agents_repository(&self) -> PathBuf {
        self.workspace.folder().join(".errand-repository")
    }

    pub(super) fn has_agents_repository(&self) -> bool {
        files::is_real_folder(&self.agents_repository())
    }

    /// The commits that the agent's repository began with, one on a line.
    pub(super) fn first_commits_file(&self) -> PathBuf {
        self.workspace.folder().join(".errand-first-commits")
    }

    fn first_config_file(&self) -> PathBuf {
        self.workspace.folder().join(".errand-first-config")
    }

    /// `resumed` is the turn that a workspace without a repository goes on from. Otherwise the snapshot is new.
    pub(super) async fn make_agents_repository(
        &self,
        mirror: &Mirror,
        snapshot: &Snapshot,
        resumed: Option<&Trees>,
    ) -> Result<()> {
        let project = &mirror.project;
        let Some(user) = &project.user else { return Ok(()) };
        let draft = self.agents_repository().with_extension("draft");
        for earlier in [&draft, &self.agents_repository()] {
            files::remove(earlier)?;
        }
        let list_refs = [&["for-each-ref", "--format=%(objectname) %(refname)"], REFS].concat();
        let (settings, refs) = tokio::try_join!(describing_settings(&user.git), user.git.lines(&list_refs, &[]))?;
        for name in ["shallow", "info/attributes"] {
            user.shared_file(name).map_or(Ok(()), |contents| files::write(&draft.join(name), contents))?;
        }
        let first_commits = refs.iter().filter_map(|line| line.split(' ').next()).chain(snapshot.head.as_deref());
        files::write(&self.first_commits_file(), first_commits.collect::<Vec<_>>().join("\n"))?;

        let tip = resumed.and_then(|trees| trees.tip.as_ref());
        let commit = tip.or(snapshot.head.as_ref());
        let branch = snapshot.checked_out.as_ref().and_then(|checked_out| checked_out.branch.as_deref());
        let head = branch.map(|branch| format!("ref: refs/heads/{branch}")).or(commit.cloned()).unwrap_or_default();
        if let Some((branch, commit)) = branch.zip(commit) {
            files::write(&draft.join("refs/heads").join(branch), format!("{commit}\n"))?;
        }
        files::write(&draft.join("packed-refs"), refs.iter().map(|line| format!("{line}\n")).collect::<String>())?;
        // An older commit's rules may not cover what the user's do today.
        let of_today = if self.workspace.source == Source::Current { &[][..] } else { &mirror.ignored.all };
        files::write(&draft.join("info/exclude"), [project.ignore_rules(), ignore_rules(of_today).into()].concat())?;
        site::make_repository(&draft, project.object_format(), &(settings + OWN_SETTINGS), &head)?;
        site::borrow_objects(&draft, &mirror.pool.history_link())?;
        fs::copy(draft.join("config"), self.first_config_file()).at(&draft)?;

        if let Some(tip) = tip {
            self.export_commits(std::slice::from_ref(tip), snapshot.head.as_deref(), &draft.join("objects")).await?;
        }
        let git = self.git_at(&draft).await?.over(&self.copy_folder(), &draft.join("index"));
        let mut lacking = [&snapshot.excluded[..], &mirror.left_out].concat();
        if resumed.is_none() && self.workspace.source == Source::Current {
            copy_work_tree_state(user, &draft)?;
        } else if let Some(commit) = commit {
            git.text(&["read-tree", commit]).await?;
            if let Some(head) = snapshot.head.as_ref().filter(|_| user.own_folder.join("info/sparse-checkout").exists())
            {
                let differing = tree::compare(self.git().await?, head, &snapshot.tree, Renames::Split).await?;
                lacking.extend(
                    differing.iter().filter(|entry| entry.after.is_none()).map(|entry| entry.path().to_owned()),
                );
            }
        }
        overlook(&git, &lacking).await?;
        fs::rename(&draft, self.agents_repository()).at(&draft)
    }

    /// Takes all out of the lent copy's `.git` that could make git run a program or read another file.
    /// Returns its path, unless the agent has removed it, or has made it where errand made none.
    pub(super) fn disarm_agents_repository(&self, loan: &Loan) -> Result<Option<PathBuf>> {
        let repository = self.workspace.root().join(".git");
        if !files::is_real_folder(&repository) {
            return files::remove(&repository).map(|()| None);
        }
        let Some(pool) = loan.pool().filter(|_| self.first_config_file().exists()) else { return Ok(None) };
        files::open_up(&repository)?;
        let entries = walkdir::WalkDir::new(&repository).into_iter().flatten();
        let links: Vec<_> = entries.filter(|entry| entry.path_is_symlink()).map(|entry| entry.into_path()).collect();
        let own = ["config", "commondir", "hooks", "objects/info", "info/grafts"].map(|name| repository.join(name));
        links.iter().chain(&own).try_for_each(|path| files::remove(path))?;
        fs::copy(self.first_config_file(), repository.join("config")).at(&repository)?;
        files::write(&repository.join(ALTERNATES), pool.history_link().as_os_str().as_encoded_bytes())?;
        Ok(Some(repository))
    }
}

/// As the text of a config file, without the credentials in any address.
async fn describing_settings(user: &Git) -> Result<String> {
    let listed = user.output(&["config", "--null", "--get-regexp", DESCRIBING_SETTINGS], 1 << 20).await?.stdout;
    let escaped = |text: &str| text.replace('\\', "\\\\").replace('"', "\\\"").replace('\n', "\\n");
    let mut settings = String::new();
    for setting in fields(&listed).map(String::from_utf8_lossy) {
        let (key, value) = setting.split_once('\n').unwrap_or((&setting, "true"));
        let Some((scope, name)) = key.rsplit_once('.') else { continue };
        let section = match scope.split_once('.') {
            Some((section, subsection)) => format!("{section} \"{}\"", escaped(subsection)),
            None => scope.to_owned(),
        };
        let _ = writeln!(settings, "[{section}]\n\t{name} = \"{}\"", escaped(value));
    }
    Ok(text::without_url_credentials(&settings))
}

/// The paths as lines of an ignore file.
fn ignore_rules(paths: &[PathBuf]) -> String {
    let escape = |c: char| (!c.is_alphanumeric() && c != '/').then_some('\\').into_iter().chain([c]);
    let names = paths.iter().filter_map(|path| path.to_str()).filter(|name| !name.contains('\n'));
    names.map(|name| format!("\n/{}\n", name.chars().flat_map(escape).collect::<String>())).collect()
}

fn copy_work_tree_state(user: &UsersRepository, repository: &Path) -> Result<()> {
    let mut below = files::Below::new(&user.own_folder);
    for file in WORK_TREE_STATE.iter().flat_map(|pattern| crate::host::matching(&user.own_folder, pattern)) {
        // FETCH_HEAD names the remote by its whole address.
        let Some(name) = file.strip_prefix(&user.own_folder).ok().filter(|name| !name.ends_with("FETCH_HEAD")) else {
            continue;
        };
        if below.metadata(name)?.is_some_and(|found| found.is_file()) {
            files::copy_with_time(&file, &repository.join(name))?;
        }
    }
    Ok(())
}

/// Keeps git from taking the tracked files that a copy lacks for deleted.
async fn overlook(git: &Git, lacking: &[PathBuf]) -> Result<()> {
    if lacking.is_empty() {
        return Ok(());
    }
    let tracked = git.bytes(&["ls-files", "-z"], &[]).await?;
    let lacking: HashSet<&Path> = lacking.iter().map(PathBuf::as_path).collect();
    let is_lacking = |file: &PathBuf| file.ancestors().any(|step| lacking.contains(step));
    let files: Vec<PathBuf> = fields(&tracked).map(super::git::path).filter(is_lacking).collect();
    // It refuses a file that is in conflict, which then does show as deleted.
    let _ = git.bytes(&["update-index", "--skip-worktree", "-z", "--stdin"], &nul_separated(&files)).await;
    Ok(())
}
