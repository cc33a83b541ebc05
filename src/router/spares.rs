//! Agents that a long-lived door starts ahead of their task.

use std::collections::HashMap;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};
use std::time::{Duration, SystemTime};

use super::{Router, lock};
use crate::policy::{Launch, Plan};
use crate::supervisor::{self, Handle};
use crate::task::{Caller, Request, Result, Task};

/// The next spare starts when the task's supervisor is gone, or after this long, so that it never
/// competes with a task's own start.
const HEAD_START: Duration = Duration::from_secs(3);

/// The endings of files in which agents keep settings, instructions and logins.
const SETTINGS_ENDINGS: &[&str] = &[".json", ".jsonc", ".toml", ".yaml", ".yml", ".md", ".env", ".rules"];
/// Folders of such files, beside them.
const SETTINGS_FOLDERS: &[&str] = &["rules", "hooks", "agent", "agents"];

/// At most one for each provider.
pub type Pool = Arc<Mutex<HashMap<String, Held>>>;

pub struct Held {
    supervisor: Handle,
    launch: Launch,
    /// Taken before the agent started.
    stamps: Vec<Stamp>,
}

impl Router {
    /// Has this process keep spares from now on.
    pub fn keep_spares(&self) {
        self.spares.get_or_init(Pool::default);
    }

    /// Starts the spares that the config wants as soon as a parent connects. One that cannot start is left out.
    pub async fn start_spares(&self, caller: &Caller) {
        let Ok(config) = self.config() else { return };
        for provider in &config.general.spares.at_connect {
            let Ok(request) = self.resolve(Request::stand_in(Some(provider)), caller) else { continue };
            if let (Ok(planned), Ok(())) = (self.plan(&request, caller).await, self.store().map(drop)) {
                self.replace_spare(&planned.plans[0], None);
            }
        }
    }

    /// A supervisor that has been told the plans: the provider's spare if it fits them, or else a new one.
    pub(super) async fn supervisor_for(&self, task_id: &str, plans: &[Plan]) -> Result<Handle> {
        let launch = &plans[0].launch;
        let held = self
            .spares
            .get()
            .filter(|_| launch.may_start_early())
            .and_then(|pool| lock(pool).remove(&plans[0].provider));
        if let Some(mut held) = held
            .filter(|held| held.launch == *launch && held.stamps == stamps(launch, plans[0].turn.directory.as_deref()))
            && held.supervisor.claim(task_id, plans).await
        {
            return Ok(held.supervisor);
        }
        let mut supervisor = Handle::spawn(&self.paths, &self.ambient).await?;
        supervisor.prepare(task_id, plans).await?;
        Ok(supervisor)
    }

    /// Starts a spare like this plan's agent, in the background, once `running` has had its head start.
    pub(super) fn replace_spare(&self, plan: &Plan, running: Option<&Task>) {
        let limits = self.config().map(|config| config.general.spares.clone());
        let (Some(pool), Ok(limits)) = (self.spares.get().cloned(), limits) else { return };
        if limits.max == 0 {
            return lock(&pool).clear();
        }
        if !plan.launch.may_start_early() {
            return;
        }
        let (paths, ambient) = (self.paths.clone(), self.ambient.clone());
        let (provider, launch, directory) = (plan.provider.clone(), plan.launch.clone(), plan.turn.directory.clone());
        let running = running.map(|task| task.supervisor.clone());
        tokio::spawn(async move {
            let ensure = async || {
                let stamps = stamps(&launch, directory.as_deref());
                let is_there =
                    |held: &Held| held.launch == launch && held.stamps == stamps && held.supervisor.is_waiting();
                if lock(&pool).get(&provider).is_some_and(is_there) {
                    return;
                }
                // Without a spare, the next task only starts cold.
                let Ok(mut supervisor) = Handle::spawn(&paths, &ambient).await else { return };
                if supervisor.warm(launch.clone(), limits.clone()).await.is_ok() {
                    lock(&pool).insert(provider.clone(), Held { supervisor, launch: launch.clone(), stamps });
                }
            };
            let Some(running) = running else { return ensure().await };
            let has_ended = tokio::time::timeout(HEAD_START, supervisor::exited(&paths, &running)).await.is_ok();
            ensure().await;
            if !has_ended {
                // The running agent may yet write its settings or renew its login, which makes the spare stale.
                supervisor::exited(&paths, &running).await;
                if lock(&pool).get(&provider).is_some_and(|held| held.launch == launch) {
                    ensure().await;
                }
            }
        });
    }
}

/// A file's identity and, where it matters, when it last changed. No file is opened.
#[derive(PartialEq)]
struct Stamp {
    path: PathBuf,
    identity: Option<(u64, u64, Option<SystemTime>)>,
    change: Option<(i64, i64, u64)>,
}

/// Everything on disk that an agent reads once, as it starts: its program, its settings and login,
/// and which directory it stands in. The task's files are read when the task asks for them.
fn stamps(launch: &Launch, directory: Option<&Path>) -> Vec<Stamp> {
    let stamp = |path: &Path, with_changes: bool| {
        let file = path.metadata().ok();
        Stamp {
            path: path.into(),
            identity: file.as_ref().map(|file| (file.dev(), file.ino(), file.created().ok())),
            change: file.filter(|_| with_changes).map(|file| (file.ctime(), file.ctime_nsec(), file.size())),
        }
    };
    let is_settings = |path: &PathBuf| {
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        SETTINGS_ENDINGS.iter().any(|ending| name.ends_with(ending)) && !name.contains("cache")
    };
    let inside = |folder: PathBuf| std::fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path());
    let (mut files, home) = (Vec::new(), launch.environment.get("HOME").map(Path::new));
    for state in launch.confinement.state.iter().chain(&launch.confinement.borrowed) {
        let folders = SETTINGS_FOLDERS.iter().map(|name| state.join(name)).chain([state.clone()]);
        files.extend(folders.flat_map(inside).chain([state.clone()]).filter(is_settings));
    }
    // Codex is told at its start which skills to leave out, and would use one that came later.
    let projects = launch.directory.iter().flat_map(|directory| directory.ancestors()).chain(home);
    let owners = projects.map(|folder| folder.join(".agents")).chain(launch.confinement.state.iter().cloned());
    files.extend(owners.flat_map(|owner| inside(owner.join("skills"))).map(|skill| skill.join("SKILL.md")));
    files.extend(launch.command().map(PathBuf::from).filter(|path| path.is_absolute() && path.is_file()));
    files.sort();
    files.iter().map(|path| stamp(path, true)).chain(directory.map(|path| stamp(path, false))).collect()
}
