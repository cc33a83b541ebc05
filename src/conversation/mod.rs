//! Beginning, continuing and forking conversations. A turn is started like any other task.

use std::path::Path;

use jiff::Timestamp;

use super::{Part, Router};
use crate::policy::conversation::{self, Standing};
use crate::task::limits::PROMPT_BYTES;
use crate::task::{
    Access, Beginning, Caller, Conversation, Error, Exchange, Lookups, Request, Result, Settings, Source, Task,
    Workspace,
};
use crate::workspace::{self, Site};
use crate::{host, policy};

/// What an id names: a task, a conversation, or a turn of one.
pub(super) struct Named {
    pub conversation: Option<Conversation>,
    /// For a conversation's own id, its latest turn.
    pub task: Option<Task>,
}

impl Router {
    /// The conversation with this id, or the one that this task is a turn of.
    pub fn conversation(&self, id: &str) -> Result<Conversation> {
        self.named(id)?.conversation.ok_or_else(|| {
            Error::invalid(format!("task {id} was not kept"), "Start a task with `keep` to have a conversation.")
        })
    }

    /// The most recently used first.
    pub fn conversations(&self, provider: Option<&str>, cwd: Option<&Path>) -> Result<Vec<Conversation>> {
        let cwd = cwd.map(|cwd| cwd.canonicalize().unwrap_or_else(|_| cwd.to_owned()));
        self.store()?.conversations(provider, cwd.as_deref())
    }

    /// Oldest first.
    pub fn turns(&self, conversation: &Conversation) -> Result<Vec<Task>> {
        let turns = self.store()?.turns(&conversation.id)?;
        Ok(self.follow(&turns)?.tasks)
    }

    /// A conversation with no turn yet, for a door that needs its id first: a new one with the request's
    /// settings, or a fork if the request has `fork`. Each turn then continues that id.
    /// Of the request, only what follow-ups inherit is kept: provider, directory, access, model, effort and preset.
    pub async fn open_conversation(&self, request: Request, caller: &Caller) -> Result<Conversation> {
        let request = Request { prompt: Request::stand_in(None).prompt, keep: true, continue_from: None, ..request };
        let members = self.complete_all(self.resolve_all(request, caller)?, caller).await?;
        let request = &members[0];
        let planned = self.plan(request, caller).await?;
        if !request.lookups.replay.is_empty() {
            return Err(Error::invalid(
                "a task that was not kept is forked with a prompt",
                "Start the fork's first turn.",
            ));
        }
        let mut conversation = request.lookups.conversation.clone().expect("it is kept");
        // The first turn settles which provider of a route it is.
        let route = request.provider.clone().or(self.config()?.general.default_provider.clone());
        conversation.provider = route.unwrap_or_else(|| planned.plans[0].provider.clone());
        self.with_copies(&members[..1], || self.store()?.add_conversation(conversation, "")).await
    }

    /// Looks up what each request follows, and its images.
    pub(super) async fn complete_all(&self, members: Vec<Request>, caller: &Caller) -> Result<Vec<Request>> {
        let mut completed = Vec::new();
        for mut request in members {
            if let Some(id) = request.earlier().map(String::from) {
                request = self.recall(request, self.named(&id)?, caller).await?;
            } else if request.keep {
                begin(&mut request, Beginning::default())?;
            }
            request.lookups.images = self.images(&mut request, caller)?;
            completed.push(request);
        }
        Ok(completed)
    }

    /// Makes the workspaces of forks, and takes them back if what they are for is refused.
    pub(super) async fn with_copies<T>(&self, members: &[Request], accept: impl FnOnce() -> Result<T>) -> Result<T> {
        let new = members.iter().map(|request| &request.lookups).filter(|lookups| lookups.is_new_copy);
        let copies: Vec<&Workspace> = new.filter_map(|lookups| lookups.workspace.as_ref()).collect();
        let attempt = async {
            for copy in &copies {
                Site::new(copy, &self.git()?).fork().await?;
            }
            accept()
        };
        attempt.await.inspect_err(|_| copies.iter().for_each(|copy| drop(workspace::remove(copy))))
    }

    pub(super) fn named(&self, id: &str) -> Result<Named> {
        let conversation = self.store()?.conversation(id)?;
        if conversation.is_some() {
            return Ok(Named { conversation, task: self.latest_turn(id)? });
        }
        let task = self.find(id)?;
        let conversation =
            task.conversation_id.as_ref().map(|id| self.store()?.conversation(id)).transpose()?.flatten();
        Ok(Named { conversation, task: Some(task) })
    }

    pub(super) fn latest_turn(&self, conversation: &str) -> Result<Option<Task>> {
        let latest = self.store()?.latest_turn(conversation)?;
        latest.map(|task| self.current(task)).transpose()
    }

    async fn recall(&self, mut request: Request, named: Named, caller: &Caller) -> Result<Request> {
        let (config, is_fork) = (self.config()?, request.fork.is_some());
        let previous = match &named.conversation {
            Some(conversation) if !is_fork => self.latest_turn(&conversation.id)?,
            _ => named.task.clone(),
        };
        if let Some(task) = previous.as_ref().filter(|task| !task.state.is_final()) {
            return Err(conversation::busy(task));
        }
        // Read again now that no turn runs, since one may have bound it a moment ago.
        let source = named.conversation.map(|source| self.conversation(&source.id)).transpose()?;
        let mut standing = self.standing(source.as_ref(), previous.as_ref())?;
        // Whoever names an earlier turn may not know that a later one had more.
        standing.settings.access = named.task.iter().map(|task| task.access).chain(standing.settings.access).min();
        if request.lookups.has_own_options {
            (standing.settings.model, standing.settings.effort) = (None, None);
        }
        standing.settings.workspace.take_if(|_| request.lookups.forks_in_place);
        standing.settings.workspace = self.workspace_after(&standing, previous.as_ref(), is_fork).await?;

        request.cwd = request.cwd.map(|cwd| self.directory(Some(&cwd), caller, &config)).transpose()?;
        let choice = policy::choose(Some(&standing.provider), &config, |_| true)?;
        let provider = choice.providers.first().ok_or_else(|| policy::no_provider_left(&[]))?;
        let mut request = self.resolve(conversation::inherit(request, &standing, caller, provider)?, caller)?;
        let workspace = standing.settings.workspace;
        request.lookups = Lookups { is_new_copy: is_fork, workspace, ..Lookups::default() };

        let (store, turn) = (self.store()?, previous.as_ref().map(|task| task.seq));
        match source {
            Some(source) if is_fork => {
                let fork = conversation::fork_point(&source, store.last_reached(&source.id, turn.unwrap_or(0))?)?;
                begin(&mut request, Beginning { fork, ..Beginning::default() })?;
            }
            Some(source) => {
                let reached = store.last_reached(&source.id, i64::MAX)?.map(|(seq, _)| store.task(seq)).transpose()?;
                request.lookups.has_notes = reached.as_ref().is_some_and(|task| task.access > Access::None);
                request.lookups.purpose = conversation::purpose(&source, reached.is_some())?;
                (request.lookups.conversation, request.lookups.latest_turn) = (Some(source), turn);
            }
            None => {
                let task = previous.expect("an id names a task or a conversation");
                let answer = store.page(&task, Part::Answer, 0, PROMPT_BYTES + 8)?.output;
                request.lookups.replay = store.replayed(task.seq)?;
                let messages = store.letters(task.seq, 0)?.into_iter().map(|letter| letter.message);
                let said: Vec<String> = [store.request(task.seq)?.prompt].into_iter().chain(messages).collect();
                request.lookups.replay.push(Exchange { prompt: said.join("\n\n"), answer });
                if request.keep {
                    begin(&mut request, Beginning::default())?;
                }
            }
        }
        drop(store);
        self.check_turn(&request.lookups).map(|()| request)
    }

    /// A dead task must not hold the thread or the workspace. Looking for one wakes every live task.
    fn check_turn(&self, lookups: &Lookups) -> Result<()> {
        if self.store()?.check_turn(lookups).is_ok() {
            return Ok(());
        }
        self.notice_orphans()?;
        self.store()?.check_turn(lookups)
    }

    fn standing(&self, conversation: Option<&Conversation>, previous: Option<&Task>) -> Result<Standing> {
        let Some(task) = previous else {
            let Conversation { provider, cwd, beginning, .. } = conversation.expect("there is no task").clone();
            return Ok(Standing { provider, cwd, settings: beginning.settings });
        };
        let request = self.store()?.request(task.seq)?;
        let settings = Settings { access: Some(task.access), workspace: task.workspace.clone(), ..settings(&request) };
        Ok(Standing { provider: task.provider.clone(), cwd: task.cwd.clone(), settings })
    }

    /// The same workspace, or for a fork a new one that holds the files as that turn left them.
    /// After a discard there is none, and the next `write` turn gets a fresh one.
    async fn workspace_after(
        &self,
        earlier: &Standing,
        turn: Option<&Task>,
        is_fork: bool,
    ) -> Result<Option<Workspace>> {
        let Some(workspace) = earlier.settings.workspace.clone() else { return Ok(None) };
        if !Site::new(&workspace, &self.git()?).exists() {
            return Ok(None);
        }
        let mut tree = workspace.forked_at.clone();
        let turns = self.store()?.tasks_in(&workspace)?;
        let last = turn.map_or(0, |turn| turn.seq);
        if let Some(writer) = turns.iter().rfind(|task| task.seq <= last && task.access == Access::Write) {
            // Also the last chance to record an orphan's changes apart from the next turn's.
            tree = self.changes(writer).await?.trees.map(|trees| trees.after).or(tree);
        }
        if !is_fork {
            return Ok(Some(workspace));
        }
        let source = if workspace.is_in_place() { Source::Current } else { workspace.source.clone() };
        Ok(Some(Workspace { slot: host::random_id(), source, forked_at: tree, ..workspace }))
    }
}

/// Makes the request the first turn of a new conversation.
fn begin(request: &mut Request, beginning: Beginning) -> Result<()> {
    let conversation = new_conversation(request, beginning);
    let purpose = conversation::purpose(&conversation, false)?;
    (request.lookups.purpose, request.lookups.conversation) = (purpose, Some(conversation));
    Ok(())
}

pub(super) fn new_conversation(request: &Request, beginning: Beginning) -> Conversation {
    let id = format!("c-{}", host::random_id());
    let empty_directory = crate::supervisor::scratch_directory(&id);
    Conversation {
        id,
        provider: request.provider.clone().unwrap_or_default(),
        thread: None,
        title: String::new(),
        cwd: request.cwd.clone(),
        updated_at: Timestamp::now(),
        beginning: Beginning { settings: settings(request), empty_directory, ..beginning },
    }
}

fn settings(request: &Request) -> Settings {
    Settings {
        access: request.access,
        model: request.model.clone(),
        effort: request.effort.clone(),
        preset: request.preset.clone(),
        workspace: request.lookups.workspace.clone(),
    }
}
