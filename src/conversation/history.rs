//! Looking into an agent's own history: its threads, importing them, and what a conversation holds.

use std::path::Path;

use serde::Serialize;

use super::{Conversations, TurnOrConversation, new_conversation};
use crate::planner::{Lineage, Planner};
use crate::policy::spec::TaskThread;
use crate::policy::task_in;
use crate::store;
use crate::supervisor::{Findings, Handle};
use crate::task::limits::EVENT_BYTES_PER_TASK;
use crate::task::{
    Access, Beginning, Caller, Code, Conversation, Entry, Error, EventKind, History, NativeThread, Page, Purpose,
    Result, Task, TaskOptions, text,
};

/// The threads that one agent has for one directory.
#[derive(Debug, Serialize)]
pub struct Threads {
    pub provider: String,
    pub cwd: std::path::PathBuf,
    /// In the agent's own order.
    pub threads: Vec<NativeThread>,
    #[serde(skip)]
    account: String,
}

impl Conversations<'_> {
    /// Starts the agent to ask it, which costs no model request.
    pub async fn threads(self, provider: Option<&str>, cwd: Option<&Path>, caller: &Caller) -> Result<Threads> {
        let planner = Planner::new(self.context, caller)?;
        let cwd = planner.directory(cwd)?;
        self.scope.check_threads_in(&cwd)?;
        let choice = self.context.choose(provider, &planner.config)?;
        let ([provider], false) = (choice.providers.as_slice(), choice.is_route) else {
            return Err(Error::invalid("a route has no threads of its own", "Name one of its providers."));
        };
        let listing = TaskThread::Consulted { purpose: Purpose::List(cwd.clone()), conversation: None };
        let mut threads = self.consult(&provider.name, listing, caller).await?.threads;
        for thread in &mut threads {
            if let Some(bound) = self.context.store()?.conversation_on(provider.account(), &thread.thread_id)? {
                thread.conversation_id = Some(bound.id);
                thread.title = bound.title;
            }
        }
        Ok(Threads { provider: provider.name.clone(), cwd, threads, account: provider.account().into() })
    }

    /// Binds a conversation to each of these threads, named by their ids or unique starts of them.
    /// A thread that has one keeps it. If one is not in the list, none is imported.
    pub fn import(self, listed: &Threads, ids: &[String]) -> Result<Vec<Conversation>> {
        let chosen: Vec<&NativeThread> = ids.iter().map(|id| listed.find(id)).collect::<Result<_>>()?;
        let default_access = self.context.config()?.provider(&listed.provider).map(|provider| provider.default_access);
        let options = TaskOptions {
            cwd: Some(listed.cwd.clone()),
            access: default_access.min(Some(Access::Read)),
            ..TaskOptions::default()
        };
        let import = |thread: &NativeThread| {
            let new = new_conversation(
                Some(&listed.provider),
                &options,
                Beginning { is_imported: true, ..Beginning::default() },
            );
            let new = Conversation { thread: Some(thread.thread_id.clone()), title: thread.title.clone(), ..new };
            self.context.store()?.add_conversation(new, &listed.account)
        };
        chosen.into_iter().map(import).collect()
    }

    /// Lists the directory's threads and imports this one.
    pub async fn import_one(
        self,
        provider: Option<&str>,
        cwd: Option<&Path>,
        thread: &str,
        caller: &Caller,
    ) -> Result<Conversation> {
        let listed = self.threads(provider, cwd, caller).await?;
        Ok(self.import(&listed, &[thread.to_owned()])?.remove(0))
    }

    /// A page of [`Self::history`] as text.
    pub async fn read_history(self, id: &str, offset: usize, most_bytes: usize, caller: &Caller) -> Result<Page> {
        let text = self.history(id, caller).await?.to_string();
        store::page_of(&text, offset, most_bytes)
    }

    /// What was said in a conversation, or in the one that a task belongs to. The agent is asked, so turns
    /// added elsewhere are there. Where it cannot tell, or while a turn runs, errand's own record stands in.
    pub async fn history(self, id: &str, caller: &Caller) -> Result<History> {
        let TurnOrConversation { conversation, task } = self.named(id)?;
        let Some(conversation) = conversation else { return self.record_of(task.as_slice()) };
        let turns = self.turns(&conversation)?;
        if caller.is_bound_by_config()
            && let Some(cwd) = &conversation.cwd
        {
            Planner::new(self.context, caller)?.directory(Some(cwd))?;
        }
        let fork = conversation.beginning.fork.as_ref();
        match (&conversation.thread, fork) {
            (Some(thread), _) if turns.iter().all(|turn| turn.state.is_final()) => {
                let provider = conversation.provider.clone();
                let purpose = Purpose::Read(thread.clone());
                let reading = TaskThread::Consulted { purpose, conversation: Some(Box::new(conversation)) };
                match self.consult(&provider, reading, caller).await {
                    Err(error) if error.code == Code::Unsupported => self.record_of(&turns),
                    found => found.map(|found| without_preambles(found.history)),
                }
            }
            (_, Some(fork)) => {
                let mut earlier = self.context.store()?.turns(&fork.conversation)?;
                earlier.retain(|turn| Some(turn.seq) <= fork.turn);
                self.record_of(&[earlier, turns].concat())
            }
            _ => self.record_of(&turns),
        }
    }

    fn record_of(self, turns: &[Task]) -> Result<History> {
        let store = self.context.store()?;
        let mut history = History::default();
        for turn in turns {
            for earlier in store.replayed(turn.seq)? {
                history.push(EventKind::Prompt, None, earlier.prompt);
                history.push(EventKind::Text, None, earlier.answer);
            }
            history.push(EventKind::Prompt, None, store.request(turn.seq)?.head.prompt);
            let events = store.events(&[turn.seq], 0, 4 * EVENT_BYTES_PER_TASK)?;
            let mut messages = store.steer_messages(turn.seq, 0)?.into_iter().map(|steer| steer.message);
            for event in events {
                match event.kind {
                    EventKind::State | EventKind::Log => {}
                    EventKind::Retry => {
                        // What the model had said of the failed response is void.
                        let is_void = |entry: &mut Entry| matches!(entry.kind, EventKind::Text | EventKind::Reasoning);
                        while history.events.pop_back_if(is_void).is_some() {}
                        history.add(event.into());
                    }
                    // The event holds only the start of the message.
                    EventKind::Sent => history.push(event.kind, None, messages.next().unwrap_or(event.text)),
                    _ => history.add(event.into()),
                }
            }
        }
        Ok(history)
    }

    /// The agent gets no tools and no directory, so nothing of a repository is run.
    async fn consult(self, provider: &str, thread: TaskThread, caller: &Caller) -> Result<Findings> {
        self.context.prepare_store()?;
        let options = TaskOptions { access: Some(Access::None), ..TaskOptions::default() };
        let lineage = Lineage { thread, ..Lineage::fresh(Some(provider), options)? };
        let plan = Planner::new(self.context, caller)?.plan_without_task(lineage).await?;
        Handle::spawn(&self.context.paths, &self.context.ambient).await?.query_history(plan).await
    }
}

impl Threads {
    fn find(&self, id: &str) -> Result<&NativeThread> {
        let mut fitting = self.threads.iter().filter(|thread| !id.is_empty() && thread.thread_id.starts_with(id));
        let exact = self.threads.iter().find(|thread| thread.thread_id == id);
        let Self { provider, cwd, .. } = self;
        let shown = text::label(id);
        match (exact, fitting.next(), fitting.next()) {
            (Some(thread), ..) | (_, Some(thread), None) => Ok(thread),
            (_, Some(_), Some(_)) => {
                Err(Error::invalid(format!("`{shown}` fits several threads"), "Give more of the id."))
            }
            _ => Err(Error::new(Code::NotFound, format!("{provider} has no thread `{shown}` for {}", cwd.display()))
                .hint(format!("`errand threads -p {provider}` lists those of a directory."))),
        }
    }
}

fn without_preambles(mut history: History) -> History {
    for prompt in history.events.iter_mut().filter(|entry| entry.kind == EventKind::Prompt) {
        prompt.text = task_in(&prompt.text).to_owned();
    }
    history
}
