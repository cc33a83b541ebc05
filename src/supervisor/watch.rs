//! Waiting for tasks to change, and noticing the ones whose supervisor has died.

use std::collections::HashMap;
use std::time::SystemTime;

use tokio::net::UnixStream;

use super::{SupervisorContext, bell, guard};
use crate::config::Paths;
use crate::host::supervised::SupervisedProcesses;
use crate::store::Store;
use crate::task::{Code, Error, Result, Task};

/// Listens to the bells of some tasks.
pub struct Watcher {
    paths: Paths,
    bells: HashMap<String, UnixStream>,
    /// A supervisor that has said that it cannot store its task's end.
    stuck: Option<String>,
}

impl Watcher {
    pub fn new(paths: &Paths) -> Self {
        Self { paths: paths.clone(), bells: HashMap::new(), stuck: None }
    }

    /// Listens to exactly these tasks from now on, and returns them as they are now.
    /// Any later change ends [`Self::changed`].
    pub fn observe(&mut self, store: &Store, tasks: &[Task]) -> Result<Vec<Task>> {
        let mut earlier = std::mem::take(&mut self.bells);
        let mut observe = |task: &Task| {
            if task.state.is_final() {
                return Ok(task.clone());
            }
            let bell = match earlier.remove(&task.supervisor) {
                Some(bell) => Some(bell),
                None => listen(&self.paths, &task.supervisor)
                    .map_err(|cause| Error::internal("reach the task's supervisor", cause))?,
            };
            let current = store.refresh(task)?;
            match bell {
                _ if current.state.is_final() => {}
                Some(bell) => {
                    self.bells.insert(task.supervisor.clone(), bell);
                }
                None => {
                    clean_up_after_dead_supervisor(&self.paths, &task.supervisor);
                    store.orphan(task.seq)?;
                    return store.task(task.seq);
                }
            }
            Ok(current)
        };
        tasks.iter().map(&mut observe).collect()
    }

    /// Resolves when an observed task may have changed. Safe to cancel.
    pub async fn changed(&mut self) {
        if self.bells.is_empty() {
            return std::future::pending().await;
        }
        loop {
            let _ = futures::future::select_all(self.bells.values().map(|bell| Box::pin(bell.readable()))).await;
            let mut is_rung = false;
            self.bells.retain(|supervisor, bell| {
                let mut news = [0; 1024];
                let read = bell.try_read(&mut news);
                if news.contains(&bell::UNSTORED) {
                    self.stuck = Some(supervisor.clone());
                }
                is_rung |= !read.as_ref().is_err_and(|cause| cause.kind() == std::io::ErrorKind::WouldBlock);
                bell::is_open(read)
            });
            if is_rung {
                return;
            }
        }
    }

    /// Fails if an observed task is over and the store does not take its end, which no wait would change.
    pub fn check_stored(&mut self) -> Result<()> {
        if !self.stuck.take().is_some_and(|supervisor| self.bells.contains_key(&supervisor)) {
            return Ok(());
        }
        Err(Error::new(
            Code::StorageFailed,
            "the task is over and its agent has stopped, but its result cannot be stored",
        )
        .hint("Make room on the disk, or end what locks errand.db, within an hour. `errand list` then has the result."))
    }
}

/// Resolves when the supervisor is gone.
pub async fn exited(paths: &Paths, supervisor: &str) {
    if let Ok(Some(mut bell)) = listen(paths, supervisor) {
        let _ = tokio::io::copy(&mut bell, &mut tokio::io::sink()).await;
    }
}

fn listen(paths: &Paths, supervisor: &str) -> std::io::Result<Option<UnixStream>> {
    let Some(stream) = bell::connect(paths, supervisor)? else { return Ok(None) };
    stream.set_nonblocking(true)?;
    UnixStream::from_std(stream).map(Some)
}

/// Does the guard's work, in case it was killed too. Processes are found by their mark, never by a stored pid.
pub(super) fn clean_up_after_dead_supervisor(paths: &Paths, supervisor: &str) {
    let scratch = guard::scratch_directory(supervisor);
    let context =
        SupervisorContext { id: supervisor.into(), paths: paths.clone(), scratch, keeper: Default::default() };
    crate::host::blocking(|| {
        SupervisedProcesses::marked(supervisor).kill();
        guard::clean_up(&context);
    });
}

/// Cleans up after supervisors that died without a task to show it.
pub fn remove_dead_sockets(paths: &Paths) {
    for entry in std::fs::read_dir(paths.sockets()).into_iter().flatten().flatten() {
        let supervisor = entry.file_name().to_string_lossy().into_owned();
        // A new socket exists for a moment before it listens.
        let age = |at: SystemTime| at.elapsed().unwrap_or_else(|ahead| ahead.duration());
        let is_old = entry.metadata().and_then(|socket| socket.modified()).is_ok_and(|at| age(at).as_secs() > 5);
        if is_old && matches!(bell::connect(paths, &supervisor), Ok(None)) {
            clean_up_after_dead_supervisor(paths, &supervisor);
        }
    }
}
