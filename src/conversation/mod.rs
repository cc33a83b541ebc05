//! Conversations: finding them, opening them, and looking into an agent's own history.

mod history;
mod lineage;
mod sessions;

use std::path::Path;

use jiff::Timestamp;

pub use lineage::FollowUp;

use crate::context::DoorContext;
use crate::planner::Planner;
use crate::policy::spec::{TaskPlace, TaskSpec};
use crate::records::{TaskRecords, TaskScope};
use crate::task::{Beginning, Caller, Conversation, Error, Result, Task, TaskOptions, TaskSites};
use crate::workspace::{self, Site};
use crate::{host, policy};

#[derive(Clone, Copy)]
pub struct Conversations<'a> {
    context: &'a DoorContext,
    scope: &'a TaskScope,
}

/// What an id names: a task, a conversation, or a turn of one.
struct TurnOrConversation {
    conversation: Option<Conversation>,
    /// For a conversation's own id, its latest turn.
    task: Option<Task>,
}

impl<'a> Conversations<'a> {
    pub fn new(context: &'a DoorContext) -> Self {
        Self { context, scope: &TaskScope::Everything }
    }

    /// An id then names only what is in the scope.
    pub fn within(self, scope: &'a TaskScope) -> Self {
        Self { scope, ..self }
    }

    /// The conversation with this id, or the one that this task is a turn of.
    pub fn find(self, id: &str) -> Result<Conversation> {
        self.named(id)?.conversation.ok_or_else(|| {
            Error::invalid(format!("task {id} was not kept"), "Start a task with `keep` to have a conversation.")
        })
    }

    /// The most recently used first.
    pub fn list(self, provider: Option<&str>, cwd: Option<&Path>) -> Result<Vec<Conversation>> {
        let cwd = cwd.map(|cwd| cwd.canonicalize().unwrap_or_else(|_| cwd.to_owned()));
        self.context.store()?.conversations(provider, cwd.as_deref())
    }

    /// Oldest first.
    pub fn turns(self, conversation: &Conversation) -> Result<Vec<Task>> {
        let turns = self.context.store()?.turns(&conversation.id)?;
        Ok(self.records().follow(&turns)?.tasks)
    }

    /// Makes the workspaces of forks, and takes them back if what they are for is refused.
    pub async fn with_copies<T>(self, specs: &[TaskSpec], accept: impl FnOnce() -> Result<T>) -> Result<T> {
        let mut copies = Vec::new();
        for spec in specs {
            if let TaskPlace::Forked(copy) = &spec.place {
                copies.push(copy);
            }
        }
        let attempt = async {
            for copy in &copies {
                let git = self.context.git()?;
                let turn = self.context.store()?.forked_from(copy, i64::MAX)?;
                Site::new(copy, &git).fork(turn.map(|(_, trees)| trees))?;
            }
            accept()
        };
        let outcome = attempt.await;
        if outcome.is_err() {
            for copy in copies {
                // The refusal matters more than a copy that is left behind.
                let _ = workspace::remove(copy);
            }
        }
        outcome
    }

    /// A conversation with no turn yet: a new one, or a fork if the options have `fork`. Each turn then continues it.
    async fn open(
        self,
        provider: Option<&str>,
        options: TaskOptions,
        follow_up: FollowUp,
        caller: &Caller,
    ) -> Result<Conversation> {
        let planner = Planner::new(self.context, caller)?;
        policy::check_options(&options)?;
        let mut options = TaskOptions { keep: true, ..options };
        if options.fork.is_none() {
            options = planner.with_directory(provider, options)?;
        }
        let lineage = self.lineage(&planner, provider, options, follow_up).await?;
        let specs = [planner.specify(lineage, None)?];
        let planned = planner.plan_all(&specs).await?;
        let [spec] = &specs;
        let mut conversation = spec.thread.conversation().expect("it is kept").clone();
        // The first turn settles which provider of a route it is.
        let route = spec.provider.clone().or(planner.config.general.default_provider.clone());
        conversation.provider = route.unwrap_or_else(|| planned[0].plans[0].provider.clone());
        self.with_copies(&specs, || self.context.store()?.add_conversation(conversation, "")).await
    }

    fn named(self, id: &str) -> Result<TurnOrConversation> {
        let conversation = self.context.store()?.conversation(id)?;
        if let Some(conversation) = conversation
            && self.reaches(&conversation)?
        {
            return Ok(TurnOrConversation { conversation: Some(conversation), task: self.latest_turn(id)? });
        }
        let task = self.records().find(id)?;
        let conversation = match &task.conversation_id {
            Some(id) => self.context.store()?.conversation(id)?,
            None => None,
        };
        Ok(TurnOrConversation { conversation, task: Some(task) })
    }

    fn reaches(self, conversation: &Conversation) -> Result<bool> {
        if self.scope.reaches(&TaskSites { cwd: conversation.cwd.clone(), started_from: None }) {
            return Ok(true);
        }
        self.context.store()?.has_reached_turn(&conversation.id, &|task| self.scope.reaches(task))
    }

    fn latest_turn(self, conversation: &str) -> Result<Option<Task>> {
        let latest = self.context.store()?.latest_turn(conversation)?;
        latest.map(|task| self.records().current(task)).transpose()
    }

    fn records(self) -> TaskRecords<'a> {
        TaskRecords::new(self.context).within(self.scope)
    }
}

fn new_conversation(provider: Option<&str>, options: &TaskOptions, beginning: Beginning) -> Conversation {
    let id = format!("c-{}", host::random_id());
    let empty_directory = crate::supervisor::scratch_directory(&id);
    Conversation {
        id,
        provider: provider.unwrap_or_default().into(),
        thread: None,
        title: String::new(),
        cwd: options.cwd.clone(),
        updated_at: Timestamp::now(),
        beginning: Beginning { options: options.handed_on(), empty_directory, ..beginning },
    }
}
