//! Looks up what a task follows: the options, the workspace and the thread that it takes over.

use super::{Conversations, TurnOrConversation, new_conversation};
use crate::planner::{Lineage, Planner};
use crate::policy::conversation::{self, Inheritance};
use crate::policy::spec::{KeptThread, TaskPlace, TaskThread, WorkspaceStart};
use crate::store::Part;
use crate::task::limits::PROMPT_BYTES;
use crate::task::{
    Access, Beginning, Caller, Conversation, Exchange, ForkPoint, Result, Source, Task, TaskOptions, Workspace,
};
use crate::{host, policy, workspace};

/// How a follow-up was asked for.
#[derive(Clone, Copy, PartialEq)]
pub enum FollowUp {
    /// It inherits each option that it leaves out.
    Plain,
    /// By a client that keeps the conversation's options, where an unset model or effort means the default.
    InSession,
    /// Likewise, as a branch that edits the user's files as its source does, and so takes no copy.
    BranchInPlace,
}

/// What is settled about a task before its thread is.
struct NextTurn<'a> {
    provider: Option<&'a str>,
    options: &'a TaskOptions,
    place: &'a TaskPlace,
    named_access: Option<Access>,
}

impl Conversations<'_> {
    /// The directory of a task that follows no other must be resolved already.
    pub async fn lineage(
        self,
        planner: &Planner<'_>,
        provider: Option<&str>,
        mut options: TaskOptions,
        follow_up: FollowUp,
    ) -> Result<Lineage> {
        // The request is stored, and for a retry `last` would be another task.
        for id in options.continue_from.iter_mut().chain(&mut options.fork) {
            *id = self.records().meant_id(id)?;
        }
        let Some(followed_id) = options.earlier() else {
            let mut lineage = Lineage::fresh(provider, options)?;
            if lineage.options.keep {
                let turn = NextTurn { provider, options: &lineage.options, place: &lineage.place, named_access: None };
                lineage.thread = begin(&turn, None, Vec::new())?;
            }
            return Ok(lineage);
        };
        let is_fork = options.fork.is_some();
        // What a role that is named now says, the follow-up has asked for.
        let role = planner.role(options.role.as_deref())?;
        let named_access = options.access.or(role.as_ref().and_then(|role| role.access));
        let TurnOrConversation { conversation: source, task: named_turn } = self.named(followed_id)?;
        let previous = match &source {
            Some(source) if !is_fork => self.latest_turn(&source.id)?,
            _ => named_turn.clone(),
        };
        if let Some(task) = previous.as_ref().filter(|task| !task.state.is_final()) {
            return Err(conversation::busy(task));
        }
        // Read again now that no turn runs, since one may have bound it a moment ago.
        let source = source.map(|source| self.find(&source.id)).transpose()?;

        let mut inherited = self.inheritance(source.as_ref(), previous.as_ref(), named_turn.as_ref())?;
        if follow_up != FollowUp::Plain || role.is_some_and(|role| role.model.is_some() || role.effort.is_some()) {
            inherited.options.model = None;
            inherited.options.effort = None;
        }
        inherited.workspace = match follow_up {
            FollowUp::BranchInPlace => None,
            _ => self.workspace_after(inherited.workspace, previous.as_ref(), is_fork).await?,
        };
        let options = inherit(planner, provider, TaskOptions { access: named_access, ..options }, &inherited)?;
        let place = match inherited.workspace {
            Some(copy) if is_fork => TaskPlace::Forked(copy),
            Some(workspace) => TaskPlace::Inherited(workspace),
            None => TaskPlace::Fresh(WorkspaceStart::of(&options)?),
        };
        let turn = NextTurn { provider: Some(&inherited.provider), options: &options, place: &place, named_access };
        let mut thread = self.thread_after(&turn, source, previous.as_ref(), planner.caller)?;
        if follow_up != FollowUp::Plain
            && let TaskThread::Kept(kept) = &mut thread
        {
            kept.restores_defaults = self.returns_to_default(kept, &options)?;
        }
        let lineage = Lineage { provider: Some(inherited.provider), options, place, thread };
        self.check_turn(&lineage)?;
        Ok(lineage)
    }

    fn inheritance(
        self,
        source: Option<&Conversation>,
        previous: Option<&Task>,
        named_turn: Option<&Task>,
    ) -> Result<Inheritance> {
        let mut inherited = match previous {
            Some(task) => Inheritance {
                provider: task.provider.clone(),
                cwd: task.cwd.clone(),
                options: TaskOptions { access: Some(task.access), ..self.context.store()?.request(task.seq)?.options },
                workspace: task.workspace.clone(),
            },
            None => {
                let Conversation { provider, cwd, beginning, .. } =
                    source.expect("an id names a task or a conversation").clone();
                Inheritance { provider, cwd, options: beginning.options, workspace: beginning.workspace }
            }
        };
        if let Some((task, workspace)) =
            previous.filter(|task| task.access < Access::Write).zip(inherited.workspace.as_ref())
        {
            // A question in between does not end the check.
            let turns = self.context.store()?.tasks_in(workspace)?;
            if let Some(writer) = turns.iter().rfind(|turn| turn.seq < task.seq && turn.access == Access::Write) {
                let TaskOptions { check, check_retries, .. } = self.context.store()?.request(writer.seq)?.options;
                inherited.options = TaskOptions { check, check_retries, ..inherited.options };
            }
        }
        let chosen = match source {
            Some(source) => self.context.store()?.access_ceiling(&source.id)?,
            None => None,
        };
        // Whoever names an earlier turn may not know that a later one had more, or that a client has lowered it since.
        let ceilings = [inherited.options.access, named_turn.map(|task| task.access), chosen];
        inherited.options.access = ceilings.into_iter().flatten().min();
        Ok(inherited)
    }

    fn thread_after(
        self,
        turn: &NextTurn,
        source: Option<Conversation>,
        previous: Option<&Task>,
        caller: &Caller,
    ) -> Result<TaskThread> {
        let Some(source) = source else {
            let replay = self.replay_of(previous.expect("an id names a task or a conversation"), caller)?;
            return if turn.options.keep { begin(turn, None, replay) } else { Ok(TaskThread::OneShot { replay }) };
        };
        let store = self.context.store()?;
        let latest_turn = previous.map(|task| task.seq);
        if turn.options.fork.is_some() {
            let reached = store.last_reached(&source.id, latest_turn.unwrap_or(0))?;
            let mut thread = begin(turn, conversation::fork_point(&source, reached)?, Vec::new())?;
            // An agent's copy of a thread remembers the directory in which that began.
            if let TaskThread::Kept(kept) = &mut thread {
                kept.conversation.beginning.empty_directory = source.beginning.empty_directory;
            }
            return Ok(thread);
        }
        let reached = store.last_reached(&source.id, i64::MAX)?.map(|(seq, _)| seq);
        Ok(TaskThread::Kept(Box::new(KeptThread {
            purpose: conversation::purpose(&source, reached.is_some())?,
            told: reached.map(|seq| store.told(seq)).transpose()?.unwrap_or_default(),
            restores_defaults: false,
            named_access: turn.named_access,
            conversation: source,
            latest_turn,
            replay: Vec::new(),
        })))
    }

    /// What was said in a task that was not kept, and in those that it followed.
    fn replay_of(self, task: &Task, caller: &Caller) -> Result<Vec<Exchange>> {
        let store = self.context.store()?;
        let mut said = vec![store.request(task.seq)?.head.prompt];
        said.extend(store.steer_messages(task.seq, 0)?.into_iter().map(|steer| steer.message));
        let answer = store.page(task, Part::Answer, 0, PROMPT_BYTES + 8)?.output;
        let mut replay = store.replayed(task.seq)?;
        replay.push(Exchange { prompt: said.join("\n\n"), answer, diff: store.attached_diff(task.seq)? });
        if !caller.reads_all_of(store.places(task.seq)?) {
            // Each was taken for a caller from whom less is hidden.
            replay.iter_mut().for_each(|exchange| exchange.diff = None);
        }
        Ok(replay)
    }

    /// A dead task must not hold the thread or the workspace. Looking for one wakes every live task.
    fn check_turn(self, lineage: &Lineage) -> Result<()> {
        let check = || self.context.store()?.check_turn(&lineage.thread, &lineage.place);
        if check().is_ok() {
            return Ok(());
        }
        self.records().notice_orphans()?;
        check()
    }

    /// The same workspace, or for a fork a new one that holds the files as that turn left them.
    /// After a discard, or once the project has all of it, there is none, and the next `write` turn gets a fresh one.
    async fn workspace_after(
        self,
        earlier: Option<Workspace>,
        turn: Option<&Task>,
        is_fork: bool,
    ) -> Result<Option<Workspace>> {
        let Some(workspace) = earlier else { return Ok(None) };
        let is_there = if is_fork { workspace::exists(&workspace) } else { workspace::goes_on(&workspace) };
        if !is_there {
            return Ok(None);
        }
        let mut tree = workspace.forked_at.clone();
        let turns = self.context.store()?.tasks_in(&workspace)?;
        let last = turn.map_or(0, |turn| turn.seq);
        if let Some(writer) = turns.iter().rfind(|task| task.seq <= last && task.access == Access::Write) {
            // Also the last chance to record an orphan's changes apart from the next turn's.
            tree = self.records().changes(writer).await?.trees.map(|trees| trees.after).or(tree);
        }
        if !is_fork {
            return Ok(Some(workspace));
        }
        let source = if workspace.is_in_place() { Source::Current } else { workspace.source.clone() };
        Ok(Some(Workspace { slot: host::random_id(), source, forked_at: tree, ..workspace }))
    }
}

fn inherit(
    planner: &Planner,
    named_provider: Option<&str>,
    asked: TaskOptions,
    earlier: &Inheritance,
) -> Result<TaskOptions> {
    let cwd = asked.cwd.as_deref().map(|cwd| planner.directory(Some(cwd))).transpose()?;
    let provider = policy::choose(Some(&earlier.provider), &planner.config, |_| true)?.providers[0];
    let options =
        conversation::inherit(named_provider, TaskOptions { cwd, ..asked }, earlier, planner.caller, provider)?;
    planner.with_directory(Some(&earlier.provider), options)
}

/// The thread of a new conversation's first turn.
fn begin(turn: &NextTurn, fork: Option<ForkPoint>, replay: Vec<Exchange>) -> Result<TaskThread> {
    let beginning = Beginning { fork, workspace: turn.place.workspace().cloned(), ..Beginning::default() };
    let conversation = new_conversation(turn.provider, turn.options, beginning);
    let purpose = conversation::purpose(&conversation, false)?;
    Ok(TaskThread::Kept(Box::new(KeptThread {
        conversation,
        purpose,
        latest_turn: None,
        told: Default::default(),
        restores_defaults: false,
        named_access: turn.named_access,
        replay,
    })))
}
