//! Reading, awaiting and cancelling tasks.

use std::time::Duration;

use super::{Filter, Part, Router, dashboard_url};
use crate::supervisor::{self, Watcher};
use crate::task::limits::TASKS_PER_WAIT;
use crate::task::{Changes, Error, Event, EventKind, Page, Pending, Result, State, Task, TaskResult};

/// Well past the whole stop ladder.
const CANCEL_LIMIT: Duration = Duration::from_secs(15);

/// Some tasks, kept up to date.
pub struct Following<'a> {
    router: &'a Router,
    watcher: Watcher,
    pub tasks: Vec<Task>,
}

impl Following<'_> {
    /// Waits until a task has changed or has new events. Safe to cancel.
    pub async fn advance(&mut self) -> Result<()> {
        self.watcher.changed().await;
        self.tasks = self.watcher.observe(&*self.router.store()?, &self.tasks)?;
        self.watcher.check_stored()
    }

    pub fn all_ended(&self) -> bool {
        self.tasks.iter().all(|task| task.state.is_final())
    }

    /// The requests that the tasks wait on.
    pub fn pending(&self) -> Result<Vec<(Task, Pending)>> {
        let mut all = Vec::new();
        for task in &self.tasks {
            all.extend(self.router.pending(task)?.into_iter().map(|request| (task.clone(), request)));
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

impl Router {
    /// The task with this id, or with this unique start of an id.
    pub fn find(&self, id: &str) -> Result<Task> {
        let task = self.store()?.find(id)?;
        self.current(task)
    }

    /// A group's id stands for all its tasks.
    pub fn find_all(&self, ids: &[String]) -> Result<Vec<Task>> {
        if ids.is_empty() || ids.len() > TASKS_PER_WAIT {
            return Err(Error::invalid(
                format!("{} task ids were given", ids.len()),
                format!("Give 1 to {TASKS_PER_WAIT}."),
            ));
        }
        let store = self.store()?;
        let mut tasks = Vec::new();
        for id in ids {
            let group = store.group(id)?;
            tasks.extend(if group.is_empty() { vec![store.find(id)?] } else { group });
        }
        Ok(tasks)
    }

    /// The tasks that were started together under this id. Empty if it names no group.
    pub fn group(&self, id: &str) -> Result<Vec<Task>> {
        let tasks = self.store()?.group(id)?;
        Ok(self.follow(&tasks)?.tasks)
    }

    pub fn follow(&self, tasks: &[Task]) -> Result<Following<'_>> {
        let mut watcher = Watcher::new(&self.paths);
        let tasks = watcher.observe(&*self.store()?, tasks)?;
        Ok(Following { router: self, watcher, tasks })
    }

    /// What the task's supervisor has logged so far.
    pub fn supervisor_log(&self, task: &Task) -> Result<String> {
        supervisor::read_log(&self.paths, &task.supervisor)
    }

    /// The task as it is now; `orphaned`, if its supervisor has died.
    pub(super) fn current(&self, task: Task) -> Result<Task> {
        Ok(self.follow(&[task])?.tasks.remove(0))
    }

    pub(super) fn notice_orphans(&self) -> Result<()> {
        self.notice_orphans_among(|_| true)
    }

    /// It wakes each task that it looks at.
    pub(super) fn notice_orphans_among(&self, matters: impl Fn(&Task) -> bool) -> Result<()> {
        let live = self.store()?.live_tasks()?;
        live.into_iter().filter(matters).try_for_each(|task| self.current(task).map(drop))
    }

    /// The result, with at most `most_bytes` of the answer, and a part of that for changes and check.
    pub async fn result(&self, task: Task, most_bytes: usize) -> Result<TaskResult> {
        let page = if task.state.is_final() { self.read(&task, Part::Answer, 0, most_bytes)? } else { Page::default() };
        let usage = self.store()?.usage(task.seq)?;
        let mut pending = self.pending(&task)?;
        let share = most_bytes / pending.len().max(1);
        pending.iter_mut().for_each(|request| request.bound(share));
        let (mut changes, mut check) = (None, None);
        if task.state.is_final() && task.workspace.is_some() {
            // A workspace that git cannot read must not withhold the answer. `errand diff` says what is wrong.
            let is_known = task.state == State::Orphaned || self.store()?.changes(task.seq)?.is_some();
            changes = if is_known { self.changes(&task).await.ok() } else { None };
            changes = changes.map(|changes| Changes { trees: None, ..changes });
            changes.iter_mut().for_each(|changes| changes.bound(most_bytes / 4));
            check = self.store()?.check(task.seq)?;
            check.iter_mut().for_each(|check| check.bound(most_bytes / 8));
        }
        let dashboard_url = self.server_url().map(|server| dashboard_url(&server, &format!("#/tasks/{}", task.id)));
        Ok(TaskResult { changes, check, pending, dashboard_url, ..TaskResult::new(task, page, usage) })
    }

    pub async fn results(&self, tasks: Vec<Task>, most_bytes: usize) -> Result<Vec<TaskResult>> {
        let mut results = Vec::new();
        for task in tasks {
            results.push(self.result(task, most_bytes).await?);
        }
        Ok(results)
    }

    pub fn read(&self, task: &Task, part: Part, offset: usize, most_bytes: usize) -> Result<Page> {
        self.store()?.page(task, part, offset, most_bytes)
    }

    pub fn events(&self, tasks: &[Task], after: i64, most_bytes: usize) -> Result<Vec<Event>> {
        self.store()?.events(&tasks.iter().map(|task| task.seq).collect::<Vec<_>>(), after, most_bytes)
    }

    /// A few words on what the task is doing.
    pub fn activity(&self, task: &Task) -> Result<String> {
        Ok(match self.store()?.latest_activity(task.seq)? {
            Some((EventKind::Text, _)) => "writing".into(),
            Some((EventKind::Reasoning, _)) => "thinking".into(),
            Some((EventKind::Denied, text)) => format!("denied {text}"),
            Some((_, text)) => text,
            None => task.state.to_string(),
        })
    }

    /// The notice that a queued task gave last, such as that it waits for a budget.
    pub fn queue_notice(&self, task: &Task) -> Result<Option<String>> {
        if task.state != State::Queued {
            return Ok(None);
        }
        match self.store()?.latest_activity(task.seq)? {
            Some((EventKind::Notice, text)) => Ok(Some(text)),
            _ => Ok(None),
        }
    }

    /// Asks the task to stop, and returns it once its processes are gone. An ended task stays as it is.
    pub async fn cancel(&self, task: Task) -> Result<Task> {
        Ok(self.cancel_all(vec![task]).await?.remove(0))
    }

    pub async fn cancel_all(&self, tasks: Vec<Task>) -> Result<Vec<Task>> {
        // Neither a lock nor a full disk may keep an agent at work, so each is told before any write waits.
        let (mut asked, mut told) = (Vec::new(), Vec::new());
        for task in tasks {
            let is_recorded = self.store()?.try_request_cancel(&task) == Ok(true);
            if !is_recorded {
                told.push(supervisor::tell_to_stop(&self.paths, &task.supervisor));
            }
            asked.push(self.await_cancelled(task, is_recorded));
        }
        futures::future::try_join_all(asked).await
    }

    async fn await_cancelled(&self, task: Task, is_recorded: bool) -> Result<Task> {
        let recorded = if is_recorded { Ok(()) } else { self.store()?.request_cancel(&task) };
        // Following it rings its bell.
        let mut following = self.follow(&[task])?;
        tokio::time::timeout(CANCEL_LIMIT, following.until_ended()).await.unwrap_or(Ok(()))?;
        let task = following.tasks.remove(0);
        if task.state.is_final() { Ok(task) } else { recorded.map(|()| task) }
    }

    /// Newest first.
    pub fn list(&self, filter: &Filter) -> Result<Vec<Task>> {
        self.notice_orphans()?;
        supervisor::remove_dead_sockets(&self.paths);
        self.store()?.list(filter)
    }
}
