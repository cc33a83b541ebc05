//! Opening, listing and closing sessions.

use std::path::PathBuf;

use agent_client_protocol as acp;
use agent_client_protocol::v1::Responder;
use agent_client_protocol::v1::schema::ListSessionsRequest;
use serde::Deserialize;
use serde_json::{Value, json};

use super::servers::Supplied;
use super::updates::Updates;
use super::wire::{self, ErrandMeta, Peer, meta, parse};
use super::{Door, Session};
use crate::doors::arrival_order::Ticket;
use crate::task::{Conversation, EventKind, Result, Task, TaskOptions};

/// Starts the id of a thread that is listed before it is imported.
const THREAD: &str = "thread:";

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Opening {
    #[serde(default)]
    session_id: String,
    cwd: PathBuf,
    #[serde(default)]
    mcp_servers: Vec<Supplied>,
}

struct Opened {
    session: Session,
    response: Value,
}

impl Door {
    pub(super) async fn create(&self, params: Value) -> Result<Value> {
        let opening: Opening = parse(params)?;
        // An agent that is not ready leaves no conversation behind.
        self.models(&self.provider).await?;
        let options = TaskOptions { cwd: Some(opening.cwd.clone()), ..self.setup.options.clone() };
        let caller = self.caller(&opening.cwd);
        let conversation = self.router.conversations().open_session(&self.provider, options, &caller).await?;
        self.open_new(&conversation, opening).await
    }

    pub(super) async fn resume(&self, params: Value) -> Result<Value> {
        let opening = parse(params)?;
        Ok(self.open(&self.find(&opening).await?, opening).await?.response)
    }

    pub(super) async fn fork(&self, params: Value) -> Result<Value> {
        let turn = ErrandMeta::of(&params)?.task_id;
        let opening = parse(params)?;
        let fork =
            self.router.conversations().branch(&self.find(&opening).await?, turn, &self.caller(&opening.cwd)).await?;
        self.open_new(&fork, opening).await
    }

    pub(super) async fn load(
        &self,
        params: Value,
        ticket: Option<Ticket>,
        peer: &Peer,
        responder: Responder,
    ) -> acp::Result<()> {
        let (Opened { session, response }, running) = match self.replay(params, peer).await {
            Ok(opened) => opened,
            Err(error) => return responder.respond_with_error(wire::failure(error, None)),
        };
        responder.respond(response)?;
        drop(ticket);
        if let Some(task) = running {
            self.rejoin(&session, task, peer).await;
        }
        Ok(())
    }

    /// Also returns a running turn that nothing streams yet.
    async fn replay(&self, params: Value, peer: &Peer) -> Result<(Opened, Option<Task>)> {
        let opening: Opening = parse(params)?;
        let conversation = self.find(&opening).await?;
        // Before the history is read, so that the end of a turn cannot fall between the two.
        let mut running = self.router.conversations().running_turn(&conversation.id)?;
        running.take_if(|task| self.state().streamed.get(&opening.session_id) == Some(&task.id));
        let mut entries =
            self.router.conversations().history(&conversation.id, &self.caller(&opening.cwd)).await?.events;
        if running.is_some() {
            // That turn is streamed from its start.
            entries.truncate(entries.iter().rposition(|entry| entry.kind == EventKind::Prompt).map_or(0, |at| at + 1));
        }
        let opened = self.open(&conversation, opening).await?;
        let mut updates = Updates::new(peer, &opened.session.id, None);
        entries.into_iter().for_each(|entry| updates.send(&entry));
        updates.end_calls();
        Ok((opened, running))
    }

    pub(super) async fn list(&self, params: Value) -> Result<Value> {
        let cwd = parse::<Option<ListSessionsRequest>>(params)?.and_then(|request| request.cwd);
        let listed = |id: &str, cwd: Value, title: &str, updated_at: Value, thread: Option<&str>| {
            let title = Some(title).filter(|title| !title.is_empty());
            let ours = json!({"threadId": thread, "importable": id.starts_with(THREAD)});
            json!({"sessionId": id, "cwd": cwd, "title": title, "updatedAt": updated_at, "_meta": meta(ours)})
        };
        let conversations = self.router.conversations().list_with(&self.provider, cwd.as_deref())?;
        // An ACP session always has a directory.
        let mut sessions: Vec<Value> = (conversations.iter().filter(|one| one.cwd.is_some()))
            .map(|one| listed(&one.id, json!(one.cwd), &one.title, json!(one.updated_at), one.thread.as_deref()))
            .collect();
        let Some(cwd) = cwd else { return Ok(json!({"sessions": sessions})) };
        let found =
            match self.router.conversations().threads(Some(&self.provider), Some(&cwd), &self.caller(&cwd)).await {
                Ok(found) => found,
                Err(error) => return Ok(json!({"sessions": sessions, "_meta": meta(json!({"threadsError": error}))})),
            };
        for thread in found.threads.iter().filter(|thread| thread.conversation_id.is_none()) {
            let id = format!("{THREAD}{}", thread.thread_id);
            sessions.push(listed(
                &id,
                json!(found.cwd),
                &thread.title,
                json!(thread.updated_at),
                Some(&thread.thread_id),
            ));
        }
        Ok(json!({"sessions": sessions}))
    }

    pub(super) async fn close(&self, session: Result<Session>) -> Result<Value> {
        let session = session?;
        session.stop.cancel();
        self.state().sessions.remove(&session.id);
        self.state().streamed.remove(&session.id);
        if let Some(task) = self.router.conversations().running_turn(&session.conversation)? {
            self.router.cancel(task).await?;
        }
        Ok(json!({}))
    }

    /// The conversation that a session's id stands for. A listed thread is imported.
    async fn find(&self, Opening { session_id, cwd, .. }: &Opening) -> Result<Conversation> {
        let caller = self.caller(cwd);
        let Some(thread) = session_id.strip_prefix(THREAD) else {
            return self.router.conversations().reopen(session_id, &self.provider, cwd, &caller);
        };
        let imported = self.router.conversations().import_one(Some(&self.provider), Some(cwd), thread, &caller).await?;
        // It may be bound already, to another provider on the same account.
        self.router.conversations().reopen(&imported.id, &self.provider, cwd, &caller)
    }

    /// Only for a new session does the protocol's response have an id.
    async fn open_new(&self, conversation: &Conversation, opening: Opening) -> Result<Value> {
        let mut opened = self.open(conversation, Opening { session_id: conversation.id.clone(), ..opening }).await?;
        opened.response["sessionId"] = json!(conversation.id);
        Ok(opened.response)
    }

    async fn open(&self, conversation: &Conversation, opening: Opening) -> Result<Opened> {
        let Opening { session_id: id, cwd, mcp_servers } = opening;
        let mut caller = self.caller(&cwd);
        let options = self.config_options(conversation).await?;
        let running = self.router.conversations().running_turn(&conversation.id)?;
        let mut withheld = Vec::new();
        for supplied in mcp_servers {
            match supplied.on_stdio() {
                Some(server) if self.router.conversations().takes_server(conversation, &supplied.name, &caller)? => {
                    caller.mcp_servers.insert(supplied.name, server);
                }
                _ => withheld.push(supplied.name),
            }
        }
        let ours = json!({
            "conversationId": conversation.id,
            "provider": conversation.provider,
            "threadId": conversation.thread,
            "awaitsFork": conversation.thread.is_none() && conversation.beginning.fork.is_some(),
            "inPlace": self.router.conversations().edits_in_place(conversation, &caller)?,
            "runningTaskId": running.as_ref().map(|task| &task.id),
            "mcpServers": {"passed": caller.mcp_servers.keys().collect::<Vec<_>>(), "withheld": withheld},
        });
        let response = json!({"configOptions": options, "_meta": meta(ours)});
        let mut state = self.state();
        // A prompt from before it was opened again can still be cancelled.
        let stop = state.sessions.remove(&id).map(|earlier| earlier.stop).unwrap_or_default();
        let session = Session { id: id.clone(), conversation: conversation.id.clone(), caller, stop };
        state.sessions.insert(id, session.clone());
        Ok(Opened { session, response })
    }
}
