//! The session and task that a run holds in DSH. Both count against its capacity until they are released.
//!
//! Each run notes them in a locked file, so that if it dies, a later run releases them.

use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::client::Client;
use crate::agent::{items, text};
use crate::config::Paths;
use crate::task::{Code, Error, Result};

pub struct Holding {
    path: PathBuf,
    note: File,
    ids: Ids,
}

#[derive(Default, Serialize, Deserialize)]
struct Ids {
    session: Option<String>,
    task: Option<String>,
}

impl Holding {
    /// Also releases what dead runs left behind.
    pub async fn begin(client: &Client) -> Result<Self> {
        let bridge = crate::task::text::digest(client.bridge.config_file.as_os_str().as_encoded_bytes());
        let folder = Paths::find()?.state.join("dsh-desktop").join(&bridge[..16]);
        for entry in std::fs::read_dir(&folder).into_iter().flatten().flatten() {
            if let Some(abandoned) = Self::adopt(entry.path()) {
                // The note stays for the next run to try.
                drop(abandoned.release(client).await);
            }
        }
        Self::create(&folder).map_err(unwritable)
    }

    fn create(folder: &Path) -> io::Result<Self> {
        std::fs::create_dir_all(folder)?;
        let path = folder.join(crate::host::random_id());
        let note = File::create_new(&path)?;
        note.lock()?;
        Ok(Self { path, note, ids: Ids::default() })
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
    pub async fn forget_task(&mut self, client: &Client) -> Result<()> {
        let Some(task) = &self.ids.task else { return Ok(()) };
        release(client, "forget_task", json!({"taskId": task})).await?;
        self.ids.task = None;
        self.save()
    }

    /// In place, since the lock is on this very file.
    fn save(&self) -> Result<()> {
        let ids = json!(self.ids).to_string();
        self.note.write_all_at(ids.as_bytes(), 0).and_then(|()| self.note.set_len(ids.len() as u64)).map_err(unwritable)
    }

    /// Closing cancels a task that still runs, and waits for it; only then can the task be forgotten.
    pub async fn release(self, client: &Client) -> Result<()> {
        if let Some(session) = &self.ids.session {
            let mut task = self.ids.task.clone();
            if task.is_none() {
                // The reply to `submit_task` may have been lost.
                let sessions = client.call("list_sessions", json!({})).await.unwrap_or_default();
                let ours = items(&sessions).iter().find(|listed| listed["sessionId"] == *session);
                task = ours.and_then(|ours| ours.get("activeTaskId")).map(text);
            }
            release(client, "close_session", json!({"sessionId": session})).await?;
            if let Some(task) = task {
                release(client, "forget_task", json!({"taskId": task})).await?;
            }
        }
        std::fs::remove_file(&self.path).map_err(unwritable)
    }
}

/// What DSH does not know is released already: by a restart, or by a call whose reply was lost.
async fn release(client: &Client, operation: &str, params: Value) -> Result<()> {
    match client.call(operation, params).await.map_err(Error::from) {
        Err(error) if error.code != Code::NotFound => Err(error),
        _ => Ok(()),
    }
}

fn unwritable(cause: io::Error) -> Error {
    Error::internal("note what the task holds in DSH", cause)
}
