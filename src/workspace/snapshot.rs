//! Records what the user sees, without writing to their repository.

use std::fs;
use std::path::{Path, PathBuf};

use super::dependencies;
use super::files::{self, At, Below, unless_missing};
use super::git::{Git, GitProgram};
use super::index::{self, Index};
use super::site::{Site, Snapshot, has_snapshot};
use crate::host;
use crate::task::{Error, Result, Source, text};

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
                Some(revision) => Some(resolve(&git, revision).await?.ok_or_else(|| {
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

async fn resolve(git: &Git, revision: &str) -> Result<Option<String>> {
    let name = format!("{revision}^{{commit}}");
    let output = git.output(&["rev-parse", "--quiet", "--verify", "--end-of-options", &name], 1024).await?;
    match output.status.and_then(|status| status.code()) {
        Some(0) => Ok(Some(String::from_utf8_lossy(&output.stdout).trim().to_owned())),
        Some(1) => Ok(None),
        _ => Err(super::git::failure("rev-parse", &output.stderr)),
    }
}

impl Site<'_> {
    /// Takes the site's snapshot, unless a sibling has. Nothing under the `hidden` paths gets into it.
    pub async fn take_snapshot(&self, hidden: &[PathBuf]) -> Result<()> {
        self.reserve()?;
        let _lock = files::lock(&self.workspace.site).await?;
        if has_snapshot(self.workspace) {
            return Ok(());
        }
        // A sibling may have been cancelled halfway.
        files::remove_folder(&self.repository())?;
        let origin = if self.workspace.source == Source::Blank { None } else { self.workspace.origin.as_deref() };
        let user = match origin {
            Some(origin) if self.workspace.is_repository => Some(self.program.open(origin).await?),
            _ => None,
        };
        let (git, object_format) = self.init_from(user.as_ref()).await?;
        let staging = self.repository().join("staging");
        fs::create_dir(&staging).at(&staging)?;
        let origin = origin.unwrap_or(&staging);
        let is_export = matches!(self.workspace.source, Source::Commit(_));
        let index = Index::new(&git, if is_export { &staging } else { origin }, &self.repository().join("index"));

        let (listing, parent) = match (&user, &self.workspace.source) {
            (Some(user), Source::Commit(commit)) => {
                let ignored = self.list_work_tree(origin).await?.ignored;
                (Listing { files: self.export(user, origin, commit, &staging).await?, ignored }, Some(commit.clone()))
            }
            (Some(user), _) => (self.list_work_tree(origin).await?, resolve(user, "HEAD").await?),
            (None, _) => (list_plain_folder(&index).await?, None),
        };
        let mut hidden: Vec<PathBuf> = hidden.iter().filter_map(|path| host::resolve(path)).collect();
        hidden.extend(self.workspace.site.parent().filter(|all| all.starts_with(origin)).map(Path::to_owned));
        let mut excluded: Vec<PathBuf> =
            hidden.iter().filter_map(|path| Some(path.strip_prefix(origin).ok()?.to_str()?.into())).collect();
        let tree = index.record(listing.files, &excluded).await?;
        if self.workspace.is_in_place() {
            // They were there before, whatever happens to the ignore rules.
            excluded.extend(innermost(&listing.ignored).filter(|path| path.to_str().is_some()).cloned());
        }
        let mut lock_files = dependencies::lock_files_among(&listing.ignored, origin, &hidden);
        let mut dependencies = dependencies::among(listing.ignored, origin, &hidden);
        // The commit may track what is ignored today.
        let is_untracked = |path: &PathBuf| staging.join(path).symlink_metadata().is_err();
        dependencies.retain(is_untracked);
        lock_files.retain(is_untracked);
        excluded.extend(dependencies.iter().chain(&lock_files).cloned());
        let commit = commit(&git, &tree, parent).await?;
        files::remove_folder(&staging)?;
        self.publish(&Snapshot { tree, commit, object_format, dependencies, lock_files, excluded })
    }

    /// Makes errand's repository, with the user's history and ignore rules if there are any.
    async fn init_from(&self, user: Option<&Git>) -> Result<(Git, String)> {
        let repository = self.repository();
        let Some(user) = user else {
            let git = self.init(&repository, "sha1", &[]).await?;
            files::write(&repository.join("info/exclude"), DEFAULT_IGNORES)?;
            return Ok((git, "sha1".into()));
        };
        let list_refs =
            ["for-each-ref", "--format=%(objectname) %(refname)", "refs/heads", "refs/tags", "refs/remotes"];
        let (format, objects, refs) = tokio::try_join!(
            user.text(&["rev-parse", "--show-object-format"]),
            user.path("objects"),
            user.bytes(&list_refs, &[]),
        )?;
        let git = self.init(&repository, &format, &[objects.canonicalize().at(&objects)?]).await?;
        files::write(&repository.join("packed-refs"), refs)?;
        for name in ["info/exclude", "shallow"] {
            let file = objects.with_file_name(name);
            if file.symlink_metadata().is_ok_and(|found| found.is_file()) {
                files::write(&repository.join(name), fs::read(&file).at(&file)?)?;
            }
        }
        Ok((git, format))
    }

    /// Asks the work tree's own repository, and each one inside it.
    async fn list_work_tree(&self, root: &Path) -> Result<Listing> {
        let mut listing = Listing::default();
        let mut below = Below::new(root);
        let mut pending = vec![PathBuf::new()];
        while let Some(folder) = pending.pop() {
            let git = self.program.open(&root.join(&folder)).await?;
            let (files, ignored) = tokio::try_join!(
                index::list(&git, &["--cached", "--others", "--exclude-standard"]),
                list_ignored(&git),
            )?;
            listing.ignored.extend(ignored.iter().map(|path| folder.join(path)));
            for path in files.iter().map(|path| folder.join(path)) {
                if below.is_folder(&path)? && is_work_tree(&root.join(&path)) {
                    pending.push(path);
                } else {
                    listing.files.push(path);
                }
            }
        }
        Ok(listing)
    }

    /// Writes out a commit as a checkout would, line endings included, with the submodules that are at hand.
    async fn export(&self, git: &Git, origin: &Path, commit: &str, target: &Path) -> Result<Vec<PathBuf>> {
        let index_file = self.repository().join("export.index");
        unless_missing(fs::remove_file(&index_file)).at(&index_file)?;
        let index = Index::new(git, target, &index_file);
        index.check_out(commit).await?;
        let mut files = Vec::new();
        for entry in index::fields(&git.bytes(&["ls-tree", "-r", "-z", commit], &[]).await?) {
            let tab = entry.iter().position(|byte| *byte == b'\t').unwrap_or_default();
            let about = String::from_utf8_lossy(&entry[..tab]);
            let path = index::path(&entry[tab + 1..]);
            let Some(commit) = about.strip_prefix("160000 commit ") else {
                files.push(path);
                continue;
            };
            let origin = origin.join(&path);
            if is_work_tree(&origin) {
                let submodule = self.program.open(&origin).await?;
                if resolve(&submodule, commit).await?.is_some() {
                    let inside = Box::pin(self.export(&submodule, &origin, commit, &target.join(&path))).await?;
                    files.extend(inside.iter().map(|file| path.join(file)));
                }
            }
        }
        Ok(files)
    }
}

/// A folder that may be taken for dependencies is listed only if git would ignore a new file in it too.
async fn list_ignored(git: &Git) -> Result<Vec<PathBuf>> {
    let listed = index::list(git, &["--others", "--ignored", "--exclude-standard", "--directory"]).await?;
    let mut ignored = Vec::new();
    for (at, path) in listed.iter().enumerate() {
        if holds_next(&listed, at) && dependencies::has_known_name(path) {
            let new_file = Path::new(".").join(path).join(host::random_id());
            let ask = ["check-ignore", "--quiet", "--no-index", &new_file.to_string_lossy()];
            if !git.output(&ask, 0).await?.succeeded() {
                continue;
            }
        }
        ignored.push(path.clone());
    }
    Ok(ignored)
}

#[derive(Default)]
struct Listing {
    files: Vec<PathBuf>,
    /// A folder stands for all that is in it.
    ignored: Vec<PathBuf>,
}

async fn list_plain_folder(index: &Index) -> Result<Listing> {
    let files = index.untracked().await?;
    let sizes = files.iter().filter_map(|file| index.root.join(file).symlink_metadata().ok());
    if sizes.map(|found| found.len()).sum::<u64>() > LARGEST_PLAIN_FOLDER {
        return Err(Error::invalid(
            format!("{} is no git repository, and holds over 1 GiB", index.root.display()),
            "Name the project's own directory, or list what to leave out in a .gitignore.",
        ));
    }
    Ok(Listing { files, ignored: list_ignored(&index.git).await? })
}

/// git also lists a folder that merely has nothing but ignored files, followed by those.
fn holds_next(ignored: &[PathBuf], at: usize) -> bool {
    ignored.get(at + 1).is_some_and(|next| next.starts_with(&ignored[at]))
}

fn innermost(ignored: &[PathBuf]) -> impl Iterator<Item = &PathBuf> {
    (0..ignored.len()).filter(|at| !holds_next(ignored, *at)).map(|at| &ignored[at])
}

fn is_work_tree(folder: &Path) -> bool {
    host::work_tree(folder) == Some(folder)
}

/// A commit with this tree, so that an agent's `git diff` shows its own changes only.
async fn commit(git: &Git, tree: &str, parent: Option<String>) -> Result<String> {
    let mut arguments = vec!["commit-tree", "--no-gpg-sign", "-m", "Uncommitted files at the start of the task", tree];
    if let Some(parent) = &parent {
        if git.text(&["rev-parse", &format!("{parent}^{{tree}}")]).await? == tree {
            return Ok(parent.clone());
        }
        arguments.extend(["-p", parent]);
    }
    git.text(&arguments).await
}
