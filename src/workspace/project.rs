//! The user's directory and repository, which errand only reads.

use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use super::files::At;
use super::git::{Git, GitProgram, fields};
use super::names;
use super::walk::{self, FolderOwner, IgnoreRules, Walked};
use crate::host;
use crate::task::{Error, Result, Source, Workspace, text};

/// Where no repository says what to ignore.
const DEFAULT_IGNORES: &str = ".env\n.env.*\n!.env.example\nnode_modules/\n.venv/\nvenv/\n__pycache__/\n";
/// Above this, a folder that is no repository is more likely a mistake than a project.
const LARGEST_PLAIN_FOLDER: u64 = 1 << 30;

/// The user's directory that a workspace would stand for.
#[derive(Clone)]
pub struct Origin {
    pub root: PathBuf,
    pub is_repository: bool,
    /// The commit that the request's `ref` names now.
    pub commit: Option<String>,
}

/// The work tree that holds the directory, or else the directory alone.
pub async fn origin(program: &GitProgram, directory: &Path, revision: Option<&str>, home: &Path) -> Result<Origin> {
    // Dotfiles kept in git must not make all of home the project.
    if let Some(root) = host::work_tree(directory).filter(|root| !home.starts_with(root)) {
        let git = program.open(directory).await?;
        // Nothing in an ignored folder would be copied.
        if root == directory || !git.output(&["check-ignore", "--quiet", "."], 0).await?.succeeded() {
            let commit = match revision {
                Some(revision) => Some(git.commit(revision).await?.ok_or_else(|| {
                    let message = format!("`{}` names no commit in {}", text::label(revision), root.display());
                    Error::invalid(message, "Name a branch, tag or commit, or leave `ref` out.")
                })?),
                None => None,
            };
            return Ok(Origin { root: root.to_owned(), is_repository: true, commit });
        }
    }
    Ok(Origin { root: directory.to_owned(), is_repository: false, commit: None })
}

/// The root of the workspace's project, given a directory of it where it is now.
pub fn project_root<'a>(workspace: &Workspace, directory: &'a Path) -> &'a Path {
    host::work_tree(directory).filter(|_| workspace.is_repository).unwrap_or(directory)
}

pub(super) struct Project {
    program: GitProgram,
    /// `None` for a blank workspace.
    pub root: Option<PathBuf>,
    pub user: Option<UsersRepository>,
}

pub(super) struct UsersRepository {
    pub git: Git,
    pub object_format: String,
    /// This work tree's own files, such as its index.
    pub own_folder: PathBuf,
    /// What it shares with linked work trees.
    pub common_folder: PathBuf,
    pub objects: PathBuf,
    /// `None` before the first commit.
    pub head: Option<String>,
    pub branch: Option<String>,
}

impl UsersRepository {
    pub async fn open(program: &GitProgram, root: &Path) -> Result<Self> {
        let git = program.open(root).await?;
        let ask = ["rev-parse", "--show-object-format", "--git-dir", "--git-common-dir"];
        let (facts, head, branch) = tokio::try_join!(git.lines(&ask, &[]), git.commit("HEAD"), git.branch())?;
        let [object_format, own, common] =
            facts.try_into().map_err(|_| super::git::failure("rev-parse", "its folder's name has a line break"))?;
        let common_folder = root.join(common);
        let objects = common_folder.join("objects").canonicalize().at(&common_folder)?;
        Ok(Self { git, object_format, own_folder: root.join(own), common_folder, objects, head, branch })
    }

    /// One of git's shared files, unless it is missing or a link, which could lead to any file of the user's.
    pub fn shared_file(&self, name: &str) -> Option<Vec<u8>> {
        let file = self.common_folder.join(name);
        file.symlink_metadata().ok().filter(fs::Metadata::is_file).and_then(|_| fs::read(file).ok())
    }
}

impl Project {
    pub async fn open(program: &GitProgram, workspace: &Workspace) -> Result<Self> {
        let root = if workspace.source == Source::Blank { None } else { workspace.origin.clone() };
        let user = match &root {
            Some(root) if workspace.is_repository => Some(UsersRepository::open(program, root).await?),
            _ => None,
        };
        Ok(Self { program: program.clone(), root, user })
    }

    pub fn object_format(&self) -> &str {
        self.user.as_ref().map_or("sha1", |user| &user.object_format)
    }

    /// The ignore rules that stand in no `.gitignore`.
    pub fn ignore_rules(&self) -> Vec<u8> {
        self.user.as_ref().map_or(DEFAULT_IGNORES.into(), |user| user.shared_file("info/exclude").unwrap_or_default())
    }

    /// `own_git` has the ignore rules for a folder that is no repository. The `excluded` paths count as ignored.
    pub async fn list(&self, own_git: &Git, excluded: &[PathBuf]) -> Result<Walked> {
        let Some(root) = &self.root else { return Ok(Walked::default()) };
        let mut listing = match &self.user {
            Some(user) => list_work_tree(&user.git, root, excluded).await?,
            None => list_plain_folder(own_git, root, excluded).await?,
        };
        while let Some(folder) = listing.work_trees.pop() {
            let inner_root = root.join(&folder);
            let inside = excluded.iter().filter_map(|path| path.strip_prefix(&folder).ok());
            let excluded: Vec<PathBuf> = inside.map(Path::to_owned).collect();
            let list = async { list_work_tree(&self.program.open(&inner_root).await?, &inner_root, &excluded).await };
            match list.await {
                Ok(inner) => listing.absorb(inner, &folder),
                // Such as a work tree whose repository is gone. Nothing says which of its files are ignored.
                Err(_) => listing.unreadable.push(folder),
            }
        }
        Ok(listing)
    }
}

async fn list_work_tree(git: &Git, root: &Path, excluded: &[PathBuf]) -> Result<Walked> {
    let tracked = git.bytes(&["ls-files", "-z"], &[]).await?;
    let is_shown = |file: &&OsStr| !excluded.iter().any(|path| Path::new(file).starts_with(path));
    let tracked = fields(&tracked).map(OsStr::from_bytes).filter(is_shown);
    let rules = IgnoreRules::new(git, tracked, excluded.iter().map(PathBuf::as_path));
    walk::walk(root, FolderOwner::User, Some(&rules)).await
}

/// No git says which files belong to such a project, so each that looks like a secret counts as ignored.
async fn list_plain_folder(own_git: &Git, root: &Path, excluded: &[PathBuf]) -> Result<Walked> {
    let git = own_git.in_work_tree(root);
    let rules = IgnoreRules::new(&git, [], excluded.iter().map(PathBuf::as_path));
    let mut listing = walk::walk(root, FolderOwner::User, Some(&rules)).await?;
    let secrets = listing.files.extract_if(.., |(path, _)| names::looks_secret(root, path.as_ref()));
    listing.ignored.extend(secrets.map(|(path, _)| PathBuf::from(path)));
    if listing.files.iter().map(|(_, stamp)| stamp.bytes).sum::<u64>() > LARGEST_PLAIN_FOLDER {
        return Err(Error::invalid(
            format!("{} is no git repository, and holds over 1 GiB", root.display()),
            "Name the project's own directory, or list what to leave out in a .gitignore.",
        ));
    }
    Ok(listing)
}
