//! One agent's run of a task, held to its plan.
//!
//! [`machine::AttemptMachine`] makes every decision. The loop here only brings it events and carries out its effects.

mod event_log;
mod machine;
mod spending;
#[cfg(test)]
mod tests;
mod timers;

use futures::FutureExt;
use futures::future::{LocalBoxFuture, OptionFuture};
use tokio::task::JoinHandle;

use super::check::Checker;
use super::child::Child;
use super::clock::AwakeClock;
use super::job::Job;
use super::structured::{self, SchemaVerdict};
use crate::policy::Plan;
use crate::store::Progress;
use crate::task::{Check, Error, Task};
use machine::{AttemptEffect, AttemptEvent, AttemptMachine};

pub struct AttemptEnd {
    pub error: Option<Error>,
    /// The error before any crash was explained. That is a guess from the agent's last words, and moves no route.
    pub reported_error: Option<Error>,
    pub answer: String,
    pub answer_cut: bool,
    /// What is not written yet.
    pub progress: Progress,
    pub child: Option<Child>,
    pub checked: Option<Check>,
}

impl AttemptEnd {
    pub fn without_agent(error: Error) -> Self {
        Self {
            reported_error: Some(error.clone()),
            error: Some(error),
            answer: String::new(),
            answer_cut: false,
            progress: Progress::default(),
            child: None,
            checked: None,
        }
    }
}

pub async fn run(job: &mut Job<'_>, task: &Task, plan: &Plan) -> AttemptEnd {
    let secrets = match job.workspace_secrets(plan) {
        Ok(secrets) => secrets,
        Err(error) => return AttemptEnd::without_agent(error),
    };
    let mut child = match job.agent_for(&plan.launch).await {
        Ok(child) => child,
        Err(error) => return AttemptEnd::without_agent(plan.expects.advise(error)),
    };
    let mut machine = AttemptMachine::new(&job.store, task, plan, child.traits());
    let mut clock = AwakeClock::start();
    let mut validation: Option<JoinHandle<SchemaVerdict>> = None;
    let checker = Checker::new(job.context, plan, secrets, child.rooms());
    let mut checking: Option<LocalBoxFuture<AttemptEvent>> = None;

    while !machine.is_over() {
        child.is_reaping_held = checking.is_some();
        let event = tokio::select! {
            biased;
            () = clock.sleep_until(machine.next_timer()) => {
                if clock.take_sleep() { AttemptEvent::Woke } else { AttemptEvent::TimerDue }
            }
            () = job.bell.rung() => match job.look() {
                Ok(_) => AttemptEvent::StoreChanged,
                Err(reason) => AttemptEvent::MustStop(reason),
            },
            Some(verdict) = OptionFuture::from(validation.as_mut()) => {
                validation = None;
                AttemptEvent::Validated(verdict.unwrap_or(SchemaVerdict::TookTooLong))
            }
            Some(event) = OptionFuture::from(checking.as_mut()) => {
                checking = None;
                event
            }
            message = child.next() => AttemptEvent::Agent(message),
        };
        event_log::log_event(&event);
        for effect in machine.handle(event, clock.now()) {
            match effect {
                AttemptEffect::Interrupt => {
                    checking = None;
                    child.interrupt();
                }
                AttemptEffect::RunCheck => {
                    checking = checker.as_ref().map(|checker| checker.run().map(AttemptEvent::Checked).boxed_local());
                }
                AttemptEffect::UndoCheck => {
                    checking =
                        checker.as_ref().map(|checker| checker.undo().map(AttemptEvent::CheckUndone).boxed_local());
                }
                AttemptEffect::WakeWaiters => job.bell.ring(),
                AttemptEffect::Validate { schema, answer } => {
                    validation = Some(tokio::spawn(structured::validate(schema, answer)));
                }
            }
        }
    }

    drop(checking);
    let checked = checker.map(Checker::finish);
    let reported_error = machine.error().cloned();
    if let Some(error) = machine.agent_error() {
        *error = child.explain(error.clone()).await;
    }
    AttemptEnd { reported_error, child: Some(child), checked, ..machine.end() }
}
