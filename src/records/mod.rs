//! Reading and awaiting tasks. Whoever reads a task also notices that its supervisor has died.

mod changes;
mod projects;
mod scope;
mod this_project;

pub use changes::{DiffQuery, copy_of, gone};
pub use scope::TaskScope;

use crate::context::DoorContext;
use crate::store::{ChangeNotifier, Filter, Part, Span};
use crate::supervisor::{self, Watcher};
use crate::task::limits::{INLINE_DIFF_BYTES, TASKS_PER_WAIT};
use crate::task::{Changes, Error, Event, EventKind, Page, Pending, Request, Result, State, Task, TaskResult, Usage};

#[derive(Clone, Copy)]
pub struct TaskRecords<'a> {
    context: &'a DoorContext,
    scope: &'a TaskScope,
}

/// Some tasks, kept up to date.
pub struct Following<'a> {
    records: TaskRecords<'a>,
    watcher: Watcher,
    pub tasks: Vec<Task>,
}

impl Following<'_> {
    /// Waits until a task has changed or has new events. Safe to cancel.
    pub async fn advance(&mut self) -> Result<()> {
        self.watcher.changed().await;
        self.tasks = self.watcher.observe(&*self.records.context.store()?, &self.tasks)?;
        self.watcher.check_stored()
    }

    pub fn all_ended(&self) -> bool {
        self.tasks.iter().all(|task| task.state.is_final())
    }

    /// The requests that the tasks wait on.
    pub fn pending(&self) -> Result<Vec<(Task, Pending)>> {
        let mut all = Vec::new();
        for task in &self.tasks {
            all.extend(self.records.pending(task)?.into_iter().map(|request| (task.clone(), request)));
        }
        Ok(all)
    }

    /// Waits until the request has a reply from anywhere, or has run out. Safe to cancel.
    pub async fn until_closed(&mut self, request: &Pending) -> Result<()> {
        while self.pending()?.iter().any(|(_, open)| open.request_id == request.request_id) {
            self.advance().await?;
        }
        Ok(())
    }

    pub async fn until_ended(&mut self) -> Result<()> {
        while !self.all_ended() {
            self.advance().await?;
        }
        Ok(())
    }
}

impl<'a> TaskRecords<'a> {
    pub fn new(context: &'a DoorContext) -> Self {
        Self { context, scope: &TaskScope::Everything }
    }

    /// A task outside the scope is then neither found nor listed.
    pub fn within(self, scope: &'a TaskScope) -> Self {
        Self { scope, ..self }
    }

    /// The task with this id, with this unique start of an id, or that `last` stands for.
    pub fn find(self, id: &str) -> Result<Task> {
        let id = self.meant_id(id)?;
        let task = self.context.store()?.find(&id, &|task| self.scope.reaches(task))?;
        self.current(task)
    }

    /// A group's id stands for all its tasks.
    pub fn find_all(self, ids: &[String]) -> Result<Vec<Task>> {
        if ids.is_empty() || ids.len() > TASKS_PER_WAIT {
            return Err(Error::invalid(
                format!("{} task ids were given", ids.len()),
                format!("Give 1 to {TASKS_PER_WAIT}."),
            ));
        }
        let ids: Vec<String> = ids.iter().map(|id| self.meant_id(id)).collect::<Result<_>>()?;
        let store = self.context.store()?;
        let reaches = &|task: &_| self.scope.reaches(task);
        let mut tasks = Vec::new();
        for id in &ids {
            let group = store.group(id, reaches)?;
            tasks.extend(if group.is_empty() { vec![store.find(id, reaches)?] } else { group });
        }
        Ok(tasks)
    }

    /// The tasks that were started together under this id. Empty if it names no group.
    pub fn group(self, id: &str) -> Result<Vec<Task>> {
        let id = self.meant_id(id)?;
        let tasks = self.context.store()?.group(&id, &|task| self.scope.reaches(task))?;
        Ok(self.follow(&tasks)?.tasks)
    }

    /// The task with its other turns, forks and retries, oldest first.
    pub fn related(self, task: &Task) -> Result<Vec<Task>> {
        self.context.store()?.related(task)
    }

    pub fn follow(self, tasks: &[Task]) -> Result<Following<'a>> {
        let mut watcher = Watcher::new(&self.context.paths);
        let tasks = watcher.observe(&*self.context.store()?, tasks)?;
        Ok(Following { records: self, watcher, tasks })
    }

    /// What the task's supervisor has logged so far.
    pub fn supervisor_log(self, task: &Task) -> Result<String> {
        supervisor::read_log(&self.context.paths, &task.supervisor)
    }

    /// The task as it is now; `orphaned`, if its supervisor has died.
    pub fn current(self, task: Task) -> Result<Task> {
        Ok(self.follow(&[task])?.tasks.remove(0))
    }

    pub fn notice_orphans(self) -> Result<()> {
        self.notice_orphans_among(|_| true)
    }

    /// It wakes each task that it looks at.
    pub fn notice_orphans_among(self, matters: impl Fn(&Task) -> bool) -> Result<()> {
        let live = self.context.store()?.live_tasks()?;
        live.into_iter().filter(matters).try_for_each(|task| self.current(task).map(drop))
    }

    /// The result, with at most `most_bytes` of the answer, and a part of that for changes and check.
    pub async fn result(self, mut task: Task, most_bytes: usize) -> Result<TaskResult> {
        task.outcome.error = task.outcome.error.map(|error| error.about(&task.id));
        for attempt in &mut task.outcome.attempts {
            attempt.error = attempt.error.clone().about(&task.id);
        }
        let page = if task.state.is_final() { self.read(&task, Part::Answer, 0, most_bytes)? } else { Page::default() };
        let usage = self.usage(&task)?;
        let mut pending = self.pending(&task)?;
        let share = most_bytes / pending.len().max(1);
        pending.iter_mut().for_each(|request| request.bound(share));
        let mut result = TaskResult {
            pending,
            not_attached: self.context.store()?.diff_summary(task.seq)?.left_out,
            dashboard_url: self.dashboard_page(&task),
            ..TaskResult::new(task.clone(), page, usage)
        };
        if task.state.is_final() && task.workspace.is_some() {
            self.add_changes(&mut result, &task, most_bytes).await?;
            result.check = self.context.store()?.check(task.seq)?;
        }
        if let Some(check) = &mut result.check {
            check.bound(most_bytes / 8);
        }
        Ok(result)
    }

    async fn add_changes(self, result: &mut TaskResult, task: &Task, most_bytes: usize) -> Result<()> {
        let is_known = task.state == State::Orphaned || self.context.store()?.changes(task.seq)?.is_some();
        if !is_known {
            return Ok(());
        }
        // A workspace that git cannot read must not withhold the answer. `errand diff` says what is wrong.
        let Ok(mut changes) = self.changes(task).await else { return Ok(()) };
        changes.trees = None;
        changes.bound(most_bytes / 4);
        if changes.files_changed > 0 && changes.decision.is_none() {
            let page = self.read(task, Part::Diff, 0, INLINE_DIFF_BYTES.min(most_bytes / 2))?;
            result.diff = (!page.truncated).then_some(page.output);
        }
        result.changes = Some(changes);
        Ok(())
    }

    pub async fn results(self, tasks: Vec<Task>, most_bytes: usize) -> Result<Vec<TaskResult>> {
        let mut results = Vec::new();
        for task in tasks {
            results.push(self.result(task, most_bytes).await?);
        }
        Ok(results)
    }

    pub fn read(self, task: &Task, part: Part, offset: usize, most_bytes: usize) -> Result<Page> {
        self.context.store()?.page(task, part, offset, most_bytes)
    }

    pub fn events(self, tasks: &[Task], after: i64, most_bytes: usize) -> Result<Vec<Event>> {
        self.context.store()?.events(&tasks.iter().map(|task| task.seq).collect::<Vec<_>>(), after, most_bytes)
    }

    /// A few words on what the task is doing.
    pub fn activity(self, task: &Task) -> Result<String> {
        Ok(match self.context.store()?.latest_activity(task.seq)? {
            Some((EventKind::Text, _)) => "writing".into(),
            Some((EventKind::Reasoning, _)) => "thinking".into(),
            Some((EventKind::Denied, text)) => format!("denied {text}"),
            Some((_, text)) => text,
            None => task.state.to_string(),
        })
    }

    /// The notice that a queued task gave last, such as that it waits for a budget.
    pub fn queue_notice(self, task: &Task) -> Result<Option<String>> {
        if task.state != State::Queued {
            return Ok(None);
        }
        match self.context.store()?.latest_activity(task.seq)? {
            Some((EventKind::Notice, text)) => Ok(Some(text)),
            _ => Ok(None),
        }
    }

    /// Newest first.
    pub fn list(self, filter: &Filter) -> Result<Vec<Task>> {
        self.notice_orphans()?;
        supervisor::remove_dead_sockets(&self.context.paths);
        let mut filter = filter.clone();
        filter.provider = filter.provider.map(|name| self.full_provider_name(&name));
        filter.before = filter.before.map(|id| self.meant_id(&id)).transpose()?;
        self.context.store()?.list(&filter, &|task| self.scope.reaches(task))
    }

    /// The provider's name, for one of its aliases. Under a broken config no alias is known, and lists still work.
    pub fn full_provider_name(self, name: &str) -> String {
        self.context.config().map_or_else(|_| name.to_owned(), |config| config.full_name(name).to_owned())
    }

    pub fn usage(self, task: &Task) -> Result<Usage> {
        self.context.store()?.usage(task.seq)
    }

    /// The task's changes when they were last worked out. Unlike [`Self::changes`], it never runs git.
    pub fn stored_changes(self, task: &Task) -> Result<Option<Changes>> {
        if task.workspace.is_none() {
            return Ok(None);
        }
        Ok(self.context.store()?.changes(task.seq)?.map(|changes| Changes { decision: task.decision, ..changes }))
    }

    /// The requests that the task waits on, oldest first.
    pub fn pending(self, task: &Task) -> Result<Vec<Pending>> {
        if task.state == State::Waiting { self.context.store()?.pending(task.seq) } else { Ok(Vec::new()) }
    }

    /// Where `errand serve` listens, if it runs.
    pub fn server_url(self) -> Option<String> {
        ChangeNotifier::url(&self.context.paths.state)
    }

    /// The address of the task's page, while `errand serve` runs.
    pub fn dashboard_page(self, task: &Task) -> Option<String> {
        self.server_url().map(|server| dashboard_url(&server, &format!("#/tasks/{}", task.id)))
    }

    /// The events of one task or of all, nearest to the span's cursor first.
    pub fn events_in(self, task: Option<&Task>, span: Span, most_bytes: usize) -> Result<Vec<Event>> {
        self.context.store()?.events_in(task.map(|task| std::slice::from_ref(&task.seq)), span, most_bytes)
    }

    pub fn cursor_before_answer(self, task: &Task) -> Result<i64> {
        self.context.store()?.cursor_before_answer(task.seq)
    }

    pub fn latest_cursor(self) -> Result<i64> {
        self.context.store()?.latest_cursor()
    }

    /// What the task was asked.
    pub fn request(self, task: &Task) -> Result<Request> {
        self.context.store()?.request(task.seq)
    }
}

/// A page of the dashboard, such as `#/usage`.
pub fn dashboard_url(server: &str, page: &str) -> String {
    format!("{server}/agents{page}")
}
