//! Which session a turn runs in, and the sessions that an agent has kept.

use std::path::Path;
use std::time::Duration;

use agent_client_protocol::v1::schema::{
    AgentCapabilities, DeleteSessionRequest, ForkSessionRequest, ListSessionsRequest, ListSessionsResponse,
    LoadSessionRequest, McpServer, NewSessionRequest, ResumeSessionRequest, SessionId,
};
use serde::de::IgnoredAny;
use tokio::time::{Instant, sleep};

use super::messages::SessionReply;
use super::{AcpClient, options};
use crate::agent::{Start, Update, failure};
use crate::policy::Turn;
use crate::policy::conversation::REPLAY_HINT;
use crate::task::limits::LISTED_THREADS;
use crate::task::{Code, Error, NativeThread, Position, Purpose, Result};

/// How long an agent that cannot check its login is asked again. The whole handshake has a limit too.
const OUTAGE_LIMIT: Duration = Duration::from_secs(30);
const OUTAGE_PAUSE: Duration = Duration::from_secs(2);

pub struct AcpSession {
    pub id: SessionId,
    /// The reply that opened it.
    pub opened: SessionReply,
}

impl AcpClient<'_> {
    pub(super) async fn open(
        &self,
        start: &Start,
        can: &AgentCapabilities,
        servers: Vec<McpServer>,
    ) -> Result<AcpSession> {
        self.ride_out_outage(start, || self.open_once(start, can, servers.clone())).await
    }

    /// Repeats a step that the agent refuses because it could not reach its vendor to check the login.
    async fn ride_out_outage<T, F: Future<Output = Result<T>>>(
        &self,
        start: &Start,
        step: impl Fn() -> F,
    ) -> Result<T> {
        let is_unchecked =
            || self.state.reader().dialect.quirks.is_login_unchecked(&start.launch.environment, self.started_at);
        let cause = "the agent could not reach its vendor to check the login";
        let give_up = Instant::now() + OUTAGE_LIMIT;
        loop {
            match step().await {
                Err(error) if error.code == Code::NotLoggedIn && is_unchecked() => {}
                outcome => return outcome,
            }
            if Instant::now() >= give_up {
                return Err(Error::new(Code::AgentError, cause).hint("Check the network and any proxy, and try again."));
            }
            self.state.link.report(Update::Retrying(cause.into()));
            sleep(OUTAGE_PAUSE).await;
        }
    }

    async fn open_once(&self, start: &Start, can: &AgentCapabilities, servers: Vec<McpServer>) -> Result<AcpSession> {
        let purpose = &start.launch.purpose;
        let directory = &start.directory;
        check_ability(purpose, can)?;
        let Some(thread) = purpose.thread() else {
            return new_session(self.call(NewSessionRequest::new(directory).mcp_servers(servers)).await?);
        };
        let id = SessionId::from(thread.to_owned());
        let is_fork = matches!(purpose, Purpose::Fork { .. });
        let reply: Result<SessionReply> = if is_fork {
            self.call(ForkSessionRequest::new(id.clone(), directory).mcp_servers(servers)).await
        } else if can.session_capabilities.resume.is_some() && !purpose.is_history_query() {
            // Unlike `load`, `resume` does not send the whole history.
            self.call(ResumeSessionRequest::new(id.clone(), directory).mcp_servers(servers)).await
        } else {
            self.call(LoadSessionRequest::new(id.clone(), directory).mcp_servers(servers)).await
        };
        let opened = reply.map_err(|error| failure::not_resumed(thread, error))?;
        let session = if is_fork { new_session(opened)? } else { AcpSession { id, opened } };
        if !purpose.is_history_query() {
            options::restore_defaults(self, &session).await?;
        }
        Ok(session)
    }

    /// A session keeps its model and effort, and ACP has no way to unset them. A new one shows what the defaults are.
    pub(super) async fn choose_defaults(
        &self,
        start: &Start,
        can: &AgentCapabilities,
        session: &AcpSession,
        turn: &mut Turn,
    ) -> Result<()> {
        if !turn.restores_defaults || !options::has_choices(&session.opened) {
            return Ok(());
        }
        let fresh = new_session(self.call(NewSessionRequest::new(&start.directory)).await?)?;
        options::fill_in(self, &fresh, turn).await?;
        self.forget(can, &fresh).await;
        Ok(())
    }

    /// An agent may do most of its starting for its first session. It may also keep that, so none is opened in a
    /// directory of the user's. What fails here fails again for the real one.
    pub(super) async fn warm_up(&self, start: &Start, can: &AgentCapabilities) {
        if start.launch.directory.is_none()
            && let Ok(session) = self.call(NewSessionRequest::new(&start.directory)).await.and_then(new_session)
        {
            let _ = self.state.reader().dialect.quirks.attend(start, &self.state.link);
            self.forget(can, &session).await;
        }
    }

    /// Just before the prompt, since agents do not keep a session that has had none.
    pub(super) fn report_position(&self, session: &AcpSession) {
        self.state.link.report(Update::Position(Position { thread: session.id.to_string(), mark: None }));
    }

    /// Takes a one-shot out of the history of an agent that can do that. The turn's outcome does not depend on it.
    pub(super) async fn forget(&self, can: &AgentCapabilities, session: &AcpSession) {
        if can.session_capabilities.delete.is_some()
            && let Err(error) = self.call::<IgnoredAny>(DeleteSessionRequest::new(session.id.clone())).await
        {
            self.state.link.report(Update::Notice(format!("the task stays in the agent's history: {error}")));
        }
    }

    pub(super) async fn query_history(&self, start: &Start, can: &AgentCapabilities) -> Result<()> {
        if let Purpose::List(directory) = &start.launch.purpose {
            check_ability(&start.launch.purpose, can)?;
            return self.ride_out_outage(start, || self.list(directory)).await;
        }
        self.state.reader().begin_replay();
        self.open(start, can, Vec::new()).await?;
        self.state.reader().end_replayed_prompt();
        Ok(())
    }

    async fn list(&self, directory: &Path) -> Result<()> {
        let mut cursor = None;
        let mut count = 0;
        while count < LISTED_THREADS {
            let request = ListSessionsRequest::new().cwd(directory.to_owned()).cursor(cursor);
            let page: ListSessionsResponse = self.call(request).await?;
            let is_last = page.sessions.is_empty() || page.next_cursor.is_none();
            count += page.sessions.len();
            cursor = page.next_cursor;
            for session in page.sessions.into_iter().filter(|session| session.cwd == directory) {
                self.state.link.report(Update::Listed(NativeThread {
                    thread_id: session.session_id.to_string(),
                    title: session.title.unwrap_or_default(),
                    updated_at: session.updated_at.and_then(|time| time.parse().ok()),
                    conversation_id: None,
                }));
            }
            if is_last {
                break;
            }
        }
        Ok(())
    }
}

fn new_session(opened: SessionReply) -> Result<AcpSession> {
    match opened.session_id.clone() {
        Some(id) => Ok(AcpSession { id, opened }),
        None => Err(Error::new(Code::AgentError, "the agent opened a session and gave no `sessionId`")),
    }
}

fn check_ability(purpose: &Purpose, can: &AgentCapabilities) -> Result<()> {
    let lacks = |lack: &str, hint: &str| Err(Error::new(Code::Unsupported, format!("this agent {lack}")).hint(hint));
    let sessions = &can.session_capabilities;
    let can_resume = sessions.resume.is_some() || can.load_session;
    match purpose {
        Purpose::Keep | Purpose::Resume(_) | Purpose::Fork { .. } if !can_resume => {
            lacks("cannot keep a conversation", REPLAY_HINT)
        }
        Purpose::Fork { .. } if sessions.fork.is_none() => lacks("cannot fork", "Continue the conversation instead."),
        Purpose::Read(_) if !can.load_session => {
            lacks("does not show its history", "Open the thread in the agent itself.")
        }
        Purpose::List(_) if sessions.list.is_none() => {
            lacks("does not list its threads", "Start a task with `keep` instead.")
        }
        _ => Ok(()),
    }
}
