//! The session and task that a run holds in DSH. Both count against its capacity until they are released.
//!
//! Each run notes them in a locked file, so that if it dies, a later run releases them. This needs nothing of the
//! adapter, unlike the `lease` extra, which ties a session to a connection.

use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use serde::de::IgnoredAny;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::client::DshClient;
use super::messages::DshListedSession;
use crate::config::Paths;
use crate::task::{Code, Error, Result};

pub struct SessionLease {
    path: PathBuf,
    note: File,
    ids: LeasedIds,
}

#[derive(Default, Serialize, Deserialize)]
struct LeasedIds {
    session: Option<String>,
    task: Option<String>,
}

impl SessionLease {
    /// Also releases what dead runs left behind.
    pub async fn begin(client: &DshClient) -> Result<Self> {
        let bridge = crate::task::text::digest(client.bridge.config_file.as_os_str().as_encoded_bytes());
        let folder = Paths::find()?.state.join("dsh-desktop").join(&bridge[..16]);
        for entry in std::fs::read_dir(&folder).into_iter().flatten().flatten() {
            if let Some(abandoned) = Self::adopt(entry.path()) {
                // After a failure, the note stays for the next run to try.
                let _ = abandoned.release(client).await;
            }
        }
        Self::create(&folder).map_err(unwritable)
    }

    fn create(folder: &Path) -> io::Result<Self> {
        std::fs::create_dir_all(folder)?;
        let path = folder.join(crate::host::random_id());
        let note = File::create_new(&path)?;
        note.lock()?;
        Ok(Self { path, note, ids: LeasedIds::default() })
    }

    /// An empty note may be one that its run is about to lock.
    fn adopt(path: PathBuf) -> Option<Self> {
        let note = File::open(&path).ok()?;
        note.try_lock().ok()?;
        Some(Self { ids: serde_json::from_reader(&note).ok()?, path, note })
    }

    pub fn add_session(&mut self, id: &str) -> Result<()> {
        self.ids.session = Some(id.into());
        self.save()
    }

    pub fn add_task(&mut self, id: &str) -> Result<()> {
        self.ids.task = Some(id.into());
        self.save()
    }

    /// Releases the task of the session's last turn, if there was one.
    pub async fn forget_task(&mut self, client: &DshClient) -> Result<()> {
        let Some(task) = &self.ids.task else { return Ok(()) };
        release(client, "forget_task", json!({"taskId": task})).await?;
        self.ids.task = None;
        self.save()
    }

    /// In place, since the lock is on this very file.
    fn save(&self) -> Result<()> {
        let ids = json!(self.ids).to_string();
        self.note.write_all_at(ids.as_bytes(), 0).map_err(unwritable)?;
        self.note.set_len(ids.len() as u64).map_err(unwritable)
    }

    /// Closing cancels a task that still runs, and waits for it; only then can the task be forgotten.
    pub async fn release(self, client: &DshClient) -> Result<()> {
        if let Some(session) = &self.ids.session {
            let task = match &self.ids.task {
                Some(task) => Some(task.clone()),
                // The reply to `submit_task` may have been lost.
                None => active_task(client, session).await,
            };
            release(client, "close_session", json!({"sessionId": session})).await?;
            if let Some(task) = task {
                release(client, "forget_task", json!({"taskId": task})).await?;
            }
        }
        std::fs::remove_file(&self.path).map_err(unwritable)
    }
}

async fn active_task(client: &DshClient, session: &str) -> Option<String> {
    let sessions: Vec<DshListedSession> = client.call("list_sessions", json!({})).await.ok()?;
    sessions.into_iter().find(|listed| listed.session_id == session)?.active_task_id
}

/// What DSH does not know is released already: by a restart, or by a call whose reply was lost.
async fn release(client: &DshClient, operation: &str, params: Value) -> Result<()> {
    match client.call::<IgnoredAny>(operation, params).await.map_err(Error::from) {
        Err(error) if error.code != Code::NotFound => Err(error),
        _ => Ok(()),
    }
}

fn unwritable(cause: io::Error) -> Error {
    Error::internal("note what the task holds in DSH", cause)
}
