//! Which session a turn runs in, and the sessions that an agent has kept.

use std::path::Path;

use serde_json::{Value, json};

use super::{Session, options};
use crate::agent::{Start, Update, failure, items, text};
use crate::policy::conversation::REPLAY_HINT;
use crate::task::limits::LISTED_THREADS;
use crate::task::{Code, Error, Image, NativeThread, Position, Purpose, Result};

/// The agent's `agentCapabilities`.
pub struct Abilities<'a>(pub &'a Value);

impl Abilities<'_> {
    fn has(&self, name: &str) -> bool {
        if name == "load" { self.0["loadSession"] == true } else { self.0["sessionCapabilities"][name].is_object() }
    }

    /// The method for the first of these that the agent has.
    fn method(&self, names: &[&str], lack: &str, hint: &str) -> Result<String> {
        let name = names.iter().find(|name| self.has(name));
        name.map(|name| format!("session/{name}"))
            .ok_or_else(|| Error::new(Code::Unsupported, format!("this agent {lack}")).hint(hint))
    }

    pub fn image_blocks(&self, images: &[Image]) -> Result<Vec<Value>> {
        if !images.is_empty() && self.0["promptCapabilities"]["image"] != true {
            return Err(failure::takes_no_images("this agent"));
        }
        Ok(images
            .iter()
            .map(|image| json!({"type": "image", "mimeType": image.media_type, "data": image.base64}))
            .collect())
    }
}

impl Session<'_> {
    /// Takes the params of `session/new`, and returns the reply that opened the session, with its `sessionId`.
    pub(super) async fn open(&self, purpose: &Purpose, can: &Abilities<'_>, mut params: Value) -> Result<Value> {
        // Unlike `load`, `resume` does not send the whole history.
        let resume = || can.method(&["resume", "load"], "cannot keep a conversation", REPLAY_HINT);
        let method = match purpose {
            Purpose::Keep => resume().map(|_| "session/new".into()),
            Purpose::Resume(_) => resume(),
            Purpose::Fork { .. } => {
                resume().and(can.method(&["fork"], "cannot fork", "Continue the conversation instead."))
            }
            Purpose::Read(_) => {
                can.method(&["load"], "does not show its history", "Open the thread in the agent itself.")
            }
            Purpose::OneShot | Purpose::List(_) => Ok("session/new".into()),
        }?;
        let Some(thread) = purpose.thread() else { return self.call(&method, params).await };
        params["sessionId"] = json!(thread);
        let mut session = self.call(&method, params).await.map_err(|error| failure::not_resumed(thread, error))?;
        if !session.is_object() {
            session = json!({});
        }
        if !matches!(purpose, Purpose::Fork { .. }) {
            session["sessionId"] = json!(thread);
        }
        if !purpose.is_inquiry() {
            options::restore_defaults(self, &session).await?;
        }
        Ok(session)
    }

    /// Just before the prompt, since agents do not keep a session that has had none.
    pub(super) fn report_position(&self, session: &Value) {
        self.shared.link.report(Update::Position(Position { thread: text(&session["sessionId"]), mark: None }));
    }

    /// Takes a one-shot out of the history of an agent that can do that. The turn's outcome does not depend on it.
    pub(super) async fn forget(&self, can: &Abilities<'_>, session: &Value) {
        if can.has("delete")
            && let Err(error) = self.call("session/delete", json!({"sessionId": session["sessionId"]})).await
        {
            self.shared.link.report(Update::Notice(format!("the task stays in the agent's history: {error}")));
        }
    }

    pub(super) async fn inquire(&self, start: &Start, can: &Abilities<'_>) -> Result<()> {
        if let Purpose::List(directory) = &start.launch.purpose {
            return self.list(directory, can).await;
        }
        self.shared.reader().begin_replay();
        self.open(&start.launch.purpose, can, json!({"cwd": start.directory, "mcpServers": []})).await?;
        self.shared.reader().end_replayed_prompt();
        Ok(())
    }

    async fn list(&self, directory: &Path, can: &Abilities<'_>) -> Result<()> {
        let method = can.method(&["list"], "does not list its threads", "Start a task with `keep` instead.")?;
        let (mut params, mut count) = (json!({"cwd": directory}), 0);
        while count < LISTED_THREADS {
            let page = self.call(&method, params.clone()).await?;
            let sessions = items(&page["sessions"]);
            for session in sessions.iter().filter(|session| session["cwd"] == params["cwd"]) {
                self.shared.link.report(Update::Listed(NativeThread {
                    thread_id: text(&session["sessionId"]),
                    title: text(&session["title"]),
                    updated_at: text(&session["updatedAt"]).parse().ok(),
                    conversation_id: None,
                }));
            }
            if sessions.is_empty() || !page["nextCursor"].is_string() {
                break;
            }
            (params["cursor"], count) = (page["nextCursor"].clone(), count + sessions.len());
        }
        Ok(())
    }
}
