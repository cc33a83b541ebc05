//! What the tasks of one project share: idle copies of it, and the git objects of its uncommitted files.

use std::collections::HashSet;
use std::fs::{self, File};
use std::os::unix::fs::{MetadataExt, symlink};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use serde::Serialize;

use super::files::{self, At};
use super::git::GitProgram;
use super::mirror::CopyManifest;
use super::project::Project;
use super::site::{self, Site};
use crate::config::Paths;
use crate::host;
use crate::task::{Result, text};

const SHARED: &str = "shared";
const IDLE: &str = "idle";
const MOST_IDLE_COPIES: usize = 4;
const IDLE_LIMIT: Duration = Duration::from_secs(7 * 24 * 3600);

pub(super) struct Pool {
    pub folder: PathBuf,
}

impl Site<'_> {
    /// Makes what is missing of the project's pool and of the site's repository, which borrows from it.
    /// Tasks that may see different parts of a project share nothing.
    pub(super) async fn join_pool(&self, project: &Project, excluded: &[PathBuf]) -> Result<Pool> {
        let users_objects = project.user.as_ref().map(|user| user.objects.clone());
        let key = format!("{:?}", (&project.root, &users_objects, project.object_format(), excluded));
        let shared = self.workspace.site.with_file_name(SHARED);
        let pool = Pool { folder: shared.join(&text::digest(key.as_bytes())[..16]) };
        fs::create_dir_all(&shared).at(&shared)?;
        let _lock = files::lock(&shared).await?;
        let idle = pool.folder.join(IDLE);
        fs::create_dir_all(&idle).at(&idle)?;
        for repository in [pool.repository(), self.repository()] {
            site::make_own_repository(&repository, project)?;
            users_objects.iter().try_for_each(|objects| site::borrow_objects(&repository, objects))?;
        }
        site::borrow_objects(&self.repository(), &pool.objects())?;
        if let Some(objects) = users_objects.filter(|_| !pool.history_link().is_symlink()) {
            symlink(objects, pool.history_link()).at(&pool.folder)?;
        }
        Ok(pool)
    }
}

impl Pool {
    pub fn repository(&self) -> PathBuf {
        self.folder.join("git")
    }

    pub fn objects(&self) -> PathBuf {
        self.repository().join("objects")
    }

    /// Leads to the user's objects, since in the sandbox a copy's `.git` may cover theirs.
    pub fn history_link(&self) -> PathBuf {
        self.folder.join("history")
    }

    /// Moves the copy that was used last to `place`, or makes an empty one there. The move is the lock.
    pub fn lend(&self, place: &Path) -> Result<()> {
        let is_taken = self.idle_copies().iter().any(|(_, copy)| fs::rename(copy, place).is_ok());
        if is_taken { Ok(()) } else { fs::create_dir(place).at(place) }
    }

    pub fn take_back(&self, copy: &Path) -> Result<()> {
        let place = self.folder.join(IDLE).join(host::random_id());
        File::open(copy).and_then(|folder| folder.set_modified(SystemTime::now())).at(copy)?;
        // The pool may have been deleted by hand.
        fs::rename(copy, place).or_else(|_| files::remove_folder(copy))
    }

    /// Each with the time of its last use, the latest first.
    fn idle_copies(&self) -> Vec<(SystemTime, PathBuf)> {
        let dated = |copy: PathBuf| Some((copy.metadata().ok()?.modified().ok()?, copy));
        let mut copies: Vec<_> = host::entries(&self.folder.join(IDLE)).filter_map(dated).collect();
        copies.sort_by(|one, other| other.cmp(one));
        copies
    }

    fn remove_copies_idle_since(&self, moment: SystemTime) -> Result<()> {
        let leaving = self.folder.join("leaving");
        for (rank, (used, copy)) in self.idle_copies().into_iter().enumerate() {
            if rank >= MOST_IDLE_COPIES || used <= moment {
                // First out of reach, so that no task borrows a copy that is being removed. One may have just now.
                fs::create_dir_all(&leaving).at(&leaving)?;
                let _ = fs::rename(copy, leaving.join(host::random_id()));
            }
        }
        files::remove_folder(&leaving)
    }
}

fn pools(workspaces: &Path) -> impl Iterator<Item = Pool> + use<> {
    host::entries(&workspaces.join(SHARED)).map(|folder| Pool { folder })
}

pub(super) fn sites(workspaces: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    host::entries(workspaces).filter(|folder| !folder.ends_with(SHARED))
}

/// Removes the copies beyond the few that a project keeps, and those that no task has wanted for a week.
pub fn remove_surplus_copies(workspaces: &Path) -> Result<()> {
    pools(workspaces).try_for_each(|pool| pool.remove_copies_idle_since(SystemTime::now() - IDLE_LIMIT))
}

/// For `gc`: removes the copies that have been idle since then, and the objects that nothing needs.
pub async fn sweep_shared(program: &GitProgram, workspaces: &Path, moment: SystemTime) -> Result<()> {
    let Ok(workspaces) = workspaces.canonicalize() else { return Ok(()) };
    for pool in pools(&workspaces) {
        pool.remove_copies_idle_since(moment)?;
        let lock = files::lock(&workspaces.join(SHARED)).await?;
        let borrowers: Vec<PathBuf> = sites(&workspaces).filter(|site| site::borrows(site, &pool.objects())).collect();
        let copies = pool.idle_copies();
        if borrowers.is_empty() && copies.is_empty() {
            files::remove_folder(&pool.folder)?;
            continue;
        }
        drop(lock);
        let mut needed: Vec<String> = borrowers.iter().flat_map(|site| site::borrowed_trees(site)).collect();
        needed.extend(copies.iter().filter_map(|(_, copy)| CopyManifest::read(copy)?.tree));
        let arguments = ["prune", "--expire=1.day.ago", "--"].into_iter().chain(needed.iter().map(String::as_str));
        // It fails, and removes nothing, once the user's repository is gone.
        program.open_own(&pool.repository()).await?.output(&arguments.collect::<Vec<_>>(), 0).await?;
    }
    Ok(())
}

/// What errand holds on disk.
#[derive(Serialize)]
pub struct DiskUse {
    pub state_bytes: u64,
    pub workspace_bytes: u64,
    pub idle_copies: usize,
    pub shared_bytes: u64,
}

pub fn disk_use(Paths { state, workspaces, .. }: &Paths) -> DiskUse {
    let mut seen = HashSet::new();
    let mut size = |folder: PathBuf| -> u64 {
        let entries =
            walkdir::WalkDir::new(folder).into_iter().flatten().flat_map(|entry| entry.path().symlink_metadata());
        entries.filter(|file| seen.insert(file.ino())).map(|file| file.blocks() * 512).sum()
    };
    DiskUse {
        state_bytes: size(state.clone()),
        workspace_bytes: sites(workspaces).map(&mut size).sum(),
        idle_copies: pools(workspaces).map(|pool| pool.idle_copies().len()).sum(),
        shared_bytes: pools(workspaces).map(|pool| size(pool.folder)).sum(),
    }
}
