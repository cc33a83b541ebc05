//! `wait`: for the tasks that it names, or for those of the project.

use std::collections::HashSet;

use serde_json::json;
use tokio::time::Instant;

use super::live::Live;
use super::output::{self, Output};
use super::replies::Attendant;
use super::results::{self, WatchedTasks};
use super::screen::Screen;
use super::{Exit, caller, review};
use crate::router::{Following, Router};
use crate::task::{Interval, Result, Task, TaskResult};

pub async fn wait(router: &Router, ids: &[String], timeout: Option<Interval>, output: Output) -> Result<Exit> {
    let deadline = timeout.map(|limit| Instant::now() + limit.0);
    if ids.is_empty() {
        return wait_for_project(router, deadline, output).await;
    }
    let mut attendance = Attendance::new(router, &router.records().find_all(ids)?)?;
    attendance.until(deadline, Following::all_ended).await?;
    results::conclude(router, attendance.end(), output).await
}

async fn wait_for_project(router: &Router, deadline: Option<Instant>, output: Output) -> Result<Exit> {
    let tasks = router.records().unfinished()?;
    if tasks.is_empty() && !output.json {
        output::advise("No task of this project is running. `errand list` shows those that have ended.");
    }
    let mut attendance = Attendance::new(router, &tasks)?;
    let mut printer = EndingsPrinter { router, printed: HashSet::new() };
    let ended = |following: &Following| following.tasks.iter().filter(|task| task.state.is_final()).count();
    while !attendance.following.all_ended() {
        let ended_before = ended(&attendance.following);
        if !output.json {
            printer.print(&attendance, |task| task.state.is_final()).await?;
        }
        if !attendance.until(deadline, |following| ended(following) > ended_before).await? {
            break;
        }
    }
    if !output.json {
        printer.print(&attendance, |_| true).await?;
    }
    let results = router.records().results(attendance.end().tasks, usize::MAX).await?;
    if output.json {
        output::json(&json!({"tasks": results}))?;
    }
    Ok(Exit::success_if(results.iter().all(TaskResult::is_success)))
}

/// A person's wait for some tasks, with their progress shown and their requests brought up.
pub struct Attendance<'a> {
    router: &'a Router,
    pub following: Following<'a>,
    pub live: Live,
    attendant: Attendant,
}

impl<'a> Attendance<'a> {
    pub fn new(router: &'a Router, tasks: &[Task]) -> Result<Self> {
        Ok(Self { router, following: router.records().follow(tasks)?, live: Live::new(), attendant: Attendant::new() })
    }

    /// Returns false if the deadline came first.
    pub async fn until(&mut self, deadline: Option<Instant>, holds: impl Fn(&Following<'a>) -> bool) -> Result<bool> {
        let attend = async {
            loop {
                self.live.update(self.router, &self.following.tasks)?;
                if holds(&self.following) {
                    return Ok(true);
                }
                if !self.attendant.attend(self.router, &mut self.following, &self.live).await? {
                    self.following.advance().await?;
                }
            }
        };
        match deadline {
            Some(deadline) => tokio::time::timeout_at(deadline, attend).await.unwrap_or(Ok(false)),
            None => attend.await,
        }
    }

    /// Clears the live lines.
    pub fn end(self) -> WatchedTasks {
        WatchedTasks { was_live: self.live.is_shown(), tasks: self.following.tasks }
    }
}

/// Prints each task once, under its description.
struct EndingsPrinter<'a> {
    router: &'a Router,
    printed: HashSet<i64>,
}

impl EndingsPrinter<'_> {
    async fn print(&mut self, attendance: &Attendance<'_>, is_due: impl Fn(&Task) -> bool) -> Result<()> {
        let Attendance { following, live, .. } = attendance;
        for task in following.tasks.iter().filter(|task| is_due(task)) {
            let is_sibling =
                |other: &&Task| other.seq == task.seq || (task.group_id.is_some() && other.group_id == task.group_id);
            let group: Vec<Task> = following.tasks.iter().filter(is_sibling).cloned().collect();
            // A review's findings are merged, so it is printed as one.
            if self.printed.contains(&task.seq) || (task.is_review && !group.iter().all(&is_due)) {
                continue;
            }
            if let Some(review) = self.router.review_of(&group, usize::MAX, &caller()).await? {
                self.printed.extend(group.iter().map(|task| task.seq));
                let title = format!("{} ({})", task.description, review.review_id);
                let state = if review.has_ended() { "ended" } else { "running" };
                live.above(|| results::print_heading(&title, state).and_then(|()| review::print(&review)))?;
            } else {
                self.print_task(task, group, live).await?;
            }
        }
        Ok(())
    }

    /// The last of a group brings the comparison.
    async fn print_task(&mut self, task: &Task, group: Vec<Task>, live: &Live) -> Result<()> {
        let records = self.router.records();
        self.printed.insert(task.seq);
        let result = records.result(task.clone(), usize::MAX).await?;
        let is_last = group.iter().all(|sibling| self.printed.contains(&sibling.seq));
        let compared = if is_last { records.results(group, usize::MAX).await? } else { Vec::new() };
        live.above(|| {
            let title = format!("{} ({}, {})", task.description, task.id, task.provider);
            results::print_heading(&title, &results::state(&result, Screen::stdout()))?;
            results::print_one(&result, live.is_shown())?;
            if compared.len() > 1 {
                results::print_comparison(&compared)?;
            }
            results::print_next_step(&compared);
            Ok(())
        })
    }
}
