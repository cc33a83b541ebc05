//! An attempt as a state machine. It knows no process and reads no clock.
//!
//! ```text
//! Starting ──> AwaitingLedger ──> Running <──> Validating ──> Checking ──> UndoingCheck ──> Running
//!     │              │               │             │                  │              │
//!     │              │               └─> Stopping <┴──────────────────┴──────────────┘
//!     └──────────────┴──────> Over <────────┘
//! ```

mod between_turns;
mod progress;

use std::time::Duration;

use serde_json::Value;
use tokio::sync::oneshot;
use tracing::debug;

use super::AttemptEnd;
use super::spending::Spending;
use super::timers::{Timer, Timers};
use crate::agent::{Message, Update};
use crate::policy::{Handshake, Plan, Turn};
use crate::store::{Progress, Store};
use crate::supervisor::calls::Calls;
use crate::supervisor::child::ChildTraits;
use crate::supervisor::clock::AwakeTime;
use crate::supervisor::history_query::is_plain;
use crate::supervisor::inbox::TaskInbox;
use crate::supervisor::structured::{SchemaReview, SchemaVerdict};
use crate::supervisor::transcript::{Transcript, scrub_error};
use crate::task::{Check, Code, Error, EventKind, PlanWindow, Position, Purpose, Result, Secrets, Task};

/// How long events gather before they are written.
const WRITE_DELAY: Duration = Duration::from_millis(25);
const PAUSE: Duration = Duration::from_millis(500);

pub enum AttemptEvent {
    Agent(Message),
    /// A door may have left a reply or a message.
    StoreChanged,
    /// The task was cancelled, or its store is gone.
    MustStop(Error),
    TimerDue,
    /// The machine has slept.
    Woke,
    Validated(SchemaVerdict),
    Checked(Check),
    CheckUndone(Result<()>),
}

#[derive(Debug, PartialEq)]
pub enum AttemptEffect {
    /// Has the adapter cancel the turn through its protocol.
    Interrupt,
    WakeWaiters,
    /// [`AttemptEvent::Validated`] must follow.
    Validate {
        schema: Value,
        answer: String,
    },
    /// [`AttemptEvent::Checked`] must follow, unless an interruption does.
    RunCheck,
    /// Likewise [`AttemptEvent::CheckUndone`].
    UndoCheck,
}

type PromptReply = oneshot::Sender<Result<Option<String>>>;

#[derive(strum::IntoStaticStr)]
enum Phase {
    Starting,
    /// Something may be spent from here on, so the ledger gets a row before the agent gets the task.
    AwaitingLedger(oneshot::Sender<Turn>, Box<Turn>),
    Running,
    /// The turn is over, and the adapter waits to hear whether its answer fits the schema.
    Validating(PromptReply),
    /// Or whether its work passes the check.
    Checking(PromptReply),
    /// It gets this prompt once the files are its own again.
    UndoingCheck(PromptReply, String),
    /// The agent has been interrupted, and may still report its last usage.
    Stopping(Error),
    Over(AttemptOutcome),
}

impl Phase {
    fn is_between_turns(&self) -> bool {
        matches!(self, Self::Validating(_) | Self::Checking(_) | Self::UndoingCheck(..))
    }
}

enum AttemptOutcome {
    Done,
    AgentFailed(Error),
    Stopped(Error),
}

pub struct AttemptMachine<'a> {
    store: &'a Store,
    seq: i64,
    plan: &'a Plan,
    interrupt_grace: Duration,
    phase: Phase,
    now: AwakeTime,
    timers: Timers,
    effects: Vec<AttemptEffect>,
    secrets: Secrets,
    transcript: Transcript,
    spending: Spending<'a>,
    calls: Calls,
    inbox: TaskInbox<'a>,
    schema_review: SchemaReview,
    /// The check has run since the agent's last turn.
    is_checked: bool,
    failed_checks: u32,
    /// A message began another turn, and the agent has said nothing since.
    owes_answer: bool,
    unwritten: Progress,
    /// Spend and a thread's position are written as they arrive, so that a crash loses none.
    is_write_urgent: bool,
    is_store_busy: bool,
}

impl<'a> AttemptMachine<'a> {
    pub fn new(store: &'a Store, task: &Task, plan: &'a Plan, child: ChildTraits) -> Self {
        let secrets = Secrets::new(plan.launch.secrets.clone());
        let mut timers = Timers::default();
        timers.set(Timer::Deadline, plan.timeout.0);
        timers.set(Timer::Stall, plan.stall_timeout.0);
        timers.set(Timer::Write, WRITE_DELAY);
        Self {
            store,
            seq: task.seq,
            plan,
            interrupt_grace: child.interrupt_grace,
            phase: Phase::Starting,
            now: AwakeTime::ZERO,
            timers,
            effects: Vec::new(),
            transcript: Transcript::new(secrets.clone()),
            secrets,
            spending: Spending::new(task, plan),
            calls: Calls::default(),
            schema_review: SchemaReview::default(),
            is_checked: false,
            failed_checks: 0,
            owes_answer: false,
            unwritten: Progress { pid: child.pid, ..Progress::default() },
            is_write_urgent: false,
            is_store_busy: false,
            inbox: TaskInbox::new(store, task.seq, plan, child),
        }
    }

    pub fn is_over(&self) -> bool {
        matches!(self.phase, Phase::Over(_))
    }

    /// When [`AttemptEvent::TimerDue`] is wanted.
    pub fn next_timer(&self) -> AwakeTime {
        self.timers.earliest()
    }

    pub fn handle(&mut self, event: AttemptEvent, now: AwakeTime) -> Vec<AttemptEffect> {
        self.now = now;
        self.inbox.now = now;
        let from = <&str>::from(&self.phase);
        if let Err(reason) = self.react(event) {
            self.stop(reason);
        }
        let to = <&str>::from(&self.phase);
        if from != to {
            let error = self.error().map(|error| tracing::field::display(error.code));
            debug!(%from, %to, error, "the attempt's phase changed");
        }
        self.follow_requests();
        self.watch_for_stall();
        self.schedule_write();
        std::mem::take(&mut self.effects)
    }

    /// An error is a reason to stop the agent.
    fn react(&mut self, event: AttemptEvent) -> Result<()> {
        match event {
            AttemptEvent::Agent(message) => self.hear(message),
            // A message stays unread, which keeps the inbox from closing before it has become a prompt.
            AttemptEvent::StoreChanged if self.phase.is_between_turns() => {
                self.inbox.pass_replies(&mut self.calls, &mut self.transcript)
            }
            AttemptEvent::StoreChanged => self.inbox.look(&mut self.calls, &mut self.transcript),
            AttemptEvent::MustStop(reason) => Err(reason),
            AttemptEvent::TimerDue => self.timers.take_due(self.now).map_or(Ok(()), |timer| self.on_timer(timer)),
            AttemptEvent::Woke => {
                // The agent needs time to find out that its connections are dead.
                self.timers.clear(Timer::Stall);
                Ok(())
            }
            AttemptEvent::Validated(verdict) => {
                self.on_verdict(verdict);
                // A message that was left unread goes into the turn that corrects the answer.
                self.look_once_running()
            }
            AttemptEvent::Checked(check) => {
                self.on_check(&check);
                self.look_once_running()
            }
            AttemptEvent::CheckUndone(undone) => {
                match std::mem::replace(&mut self.phase, Phase::Running) {
                    Phase::UndoingCheck(reply, prompt) => answer_adapter(reply, undone.map(|()| Some(prompt))),
                    other => self.phase = other,
                }
                self.look_once_running()
            }
        }
    }

    fn look_once_running(&mut self) -> Result<()> {
        if self.phase.is_between_turns() {
            return Ok(());
        }
        self.inbox.look(&mut self.calls, &mut self.transcript)
    }

    fn on_timer(&mut self, timer: Timer) -> Result<()> {
        match timer {
            Timer::GiveUp => {
                debug!("the agent did not confirm the interruption");
                self.conclude(Ok(()));
            }
            Timer::Deadline => return Err(timed_out(self.plan)),
            Timer::RequestExpiry => self.inbox.pass_replies(&mut self.calls, &mut self.transcript)?,
            Timer::WriteRefused => self.timers.set(Timer::Write, self.now + WRITE_DELAY),
            Timer::Write => self.write()?,
            Timer::Pause => self.transcript.pause(),
            Timer::Stall => return Err(stalled(self.plan)),
        }
        Ok(())
    }

    fn hear(&mut self, message: Message) -> Result<()> {
        if !matches!(message, Message::Update(Update::Log(_))) {
            self.timers.clear(Timer::Stall);
            self.timers.set(Timer::Pause, self.now + PAUSE);
        }
        let is_stopping = matches!(self.phase, Phase::Stopping(_));
        match message {
            Message::Ready(handshake, reply) => self.on_ready(handshake, reply)?,
            Message::Update(update) => self.on_update(update)?,
            // Dropping the reply rejects the request, and tells the adapter that no prompt follows.
            Message::Ask(..) | Message::TurnEnded(..) if is_stopping => {}
            Message::Ask(ask, reply) => self.inbox.ask(ask, reply, &mut self.calls, &mut self.transcript)?,
            Message::TurnEnded(outcome, reply) => match self.close_turn(outcome) {
                Ok(()) => self.choose_next_prompt(reply),
                Err(error) => answer_adapter(reply, Err(error)),
            },
            Message::Ended(outcome) => self.conclude(outcome),
        }
        Ok(())
    }

    fn on_ready(&mut self, handshake: Handshake, reply: oneshot::Sender<Turn>) -> Result<()> {
        let version = handshake.version.as_deref().map(|version| self.transcript.label(version));
        debug!(version, "checking the handshake");
        self.plan.expects.check(&handshake)?;
        let mut turn = self.plan.turn.clone();
        if let Some(messages) = self.inbox.take_prompt(&mut self.calls, &mut self.transcript)? {
            turn.prompt = format!("{}\n\n{messages}", turn.prompt);
        }
        self.spending.payer = Some(handshake.payer);
        self.is_write_urgent = true;
        self.phase = Phase::AwaitingLedger(reply, Box::new(turn));
        Ok(())
    }

    fn on_update(&mut self, update: Update) -> Result<()> {
        if matches!(update, Update::Text(_) | Update::Reasoning(_)) {
            self.spending.meter.note_output();
        }
        if matches!(&update, Update::Text(text) | Update::Answer(text) if !text.trim().is_empty()) {
            self.owes_answer = false;
        }
        let transcript = &mut self.transcript;
        match update {
            Update::Text(text) => transcript.stream(EventKind::Text, None, &text),
            Update::NewMessage => transcript.begin_message(),
            Update::Answer(answer) => transcript.replace_answer(&answer),
            Update::Reasoning(text) => transcript.stream(EventKind::Reasoning, None, &text),
            Update::ToolStarted(call) => {
                if self.calls.start(call, transcript) {
                    self.spending.meter.note_tool_round();
                    return self.check_cap();
                }
            }
            Update::ToolOutput { call, text } => transcript.stream(EventKind::ToolOutput, Some(&call), &text),
            Update::ToolEnded { call, succeeded } => self.calls.end(&call, succeeded, &self.plan.turn, transcript)?,
            Update::Denied(call) => self.calls.deny(&call, transcript),
            Update::Model(model) if !model.is_empty() => {
                self.spending.model = transcript.label(&model);
                self.unwritten.model = Some(self.spending.model.clone());
            }
            Update::Spent { model, spend } => {
                let model = self.model_or_current(model);
                self.spending.meter.add(&model, spend);
                self.is_write_urgent = true;
                return self.check_cap();
            }
            Update::SpentInAll { model, total } => {
                let model = self.model_or_current(model);
                let before = self.spending.charges_so_far();
                self.spending.meter.raise_total(&model, total);
                // A total mostly repeats what the responses have reported.
                self.is_write_urgent |= self.spending.charges_so_far() != before;
                return self.check_cap();
            }
            Update::Uncounted => self.spending.has_uncounted = true,
            Update::Retrying(cause) => transcript.note(EventKind::Retry, None, &format!("retrying: {cause}")),
            Update::Window(window) => {
                let window = PlanWindow { name: transcript.label(&window.name), ..window };
                self.unwritten.windows.push((self.plan.terms.account.clone(), window));
                self.is_write_urgent = true;
            }
            Update::Notice(text) => transcript.note(EventKind::Notice, None, &text),
            Update::Log(text) => transcript.stream(EventKind::Log, None, &text),
            Update::Position(position) => self.on_position(position)?,
            Update::Model(_) | Update::Alive | Update::Prompt(_) | Update::Listed(_) => {}
        }
        Ok(())
    }

    fn on_position(&mut self, position: Position) -> Result<()> {
        let is_expected = match &self.plan.launch.purpose {
            Purpose::OneShot => return Ok(()),
            Purpose::Resume(thread) => *thread == position.thread,
            other => other.thread() != Some(&position.thread) && is_plain(&position.thread, &self.secrets),
        };
        if !is_expected {
            let message = format!("the agent opened the wrong thread, `{}`", self.transcript.label(&position.thread));
            return Err(Error::new(Code::ResumeFailed, message));
        }
        let mark = position.mark.filter(|mark| is_plain(mark, &self.secrets));
        self.unwritten.position = Some(Position { mark, ..position });
        self.is_write_urgent = true;
        Ok(())
    }

    fn model_or_current(&self, model: Option<String>) -> String {
        model.map_or_else(|| self.spending.model.clone(), |model| self.transcript.label(&model))
    }

    fn check_cap(&self) -> Result<()> {
        self.spending.cap_error().map_or(Ok(()), Err)
    }

    /// An error is what the adapter ends with.
    fn close_turn(&mut self, outcome: Result<()>) -> Result<()> {
        self.inbox.withdraw_requests(&mut self.calls, &mut self.transcript)?;
        self.calls.end_turn();
        let was_interrupted = self.inbox.steering.is_interrupted();
        match outcome {
            // That is how agents confirm an interruption.
            Err(error) if was_interrupted && matches!(error.code, Code::AgentError | Code::NoAnswer) => {}
            outcome => outcome?,
        }
        self.spending.has_uncounted |= was_interrupted;
        self.transcript.begin_message();
        Ok(())
    }

    /// The first reason wins.
    fn stop(&mut self, reason: Error) {
        match self.phase {
            Phase::Stopping(_) | Phase::Over(_) => return,
            Phase::Starting | Phase::AwaitingLedger(..) => return self.finish(AttemptOutcome::Stopped(reason)),
            Phase::Running => self.spending.has_uncounted = true,
            // Between two turns, the agent has reported all that it spent.
            Phase::Validating(_) | Phase::Checking(_) | Phase::UndoingCheck(..) => {}
        }
        debug!(reason = %reason.code, "interrupting the agent");
        // No lock may delay the stop. The task's end closes its requests too.
        let _ = self.store.briefly(|| self.inbox.withdraw_requests(&mut self.calls, &mut self.transcript));
        self.phase = Phase::Stopping(reason);
        self.timers.clear(Timer::Deadline);
        self.timers.set(Timer::GiveUp, self.now + self.interrupt_grace);
        self.effects.push(AttemptEffect::Interrupt);
    }

    /// The adapter has ended, or is no longer waited for.
    fn conclude(&mut self, adapter_outcome: Result<()>) {
        let withdrawn = self.inbox.withdraw_requests(&mut self.calls, &mut self.transcript);
        let outcome = match (&self.phase, withdrawn, adapter_outcome) {
            (Phase::Stopping(reason), ..) => AttemptOutcome::Stopped(reason.clone()),
            (_, Err(reason), _) => {
                self.spending.has_uncounted = true;
                AttemptOutcome::Stopped(reason)
            }
            (.., Err(error)) => AttemptOutcome::AgentFailed(error),
            (.., Ok(())) => AttemptOutcome::Done,
        };
        self.finish(outcome);
    }

    fn finish(&mut self, outcome: AttemptOutcome) {
        if matches!(self.phase, Phase::AwaitingLedger(..)) {
            // The agent never got the task.
            self.spending.payer = None;
        }
        self.phase = Phase::Over(outcome);
    }

    /// Waiters must hear at once that a person is asked, or has replied.
    fn follow_requests(&mut self) {
        let expiry = self.inbox.expiry();
        if expiry == self.timers.get(Timer::RequestExpiry) {
            return;
        }
        match expiry {
            Some(expiry) => self.timers.set(Timer::RequestExpiry, expiry),
            None => self.timers.clear(Timer::RequestExpiry),
        }
        self.timers.set(Timer::Write, self.now);
    }

    /// A running tool or check and the wait for a person are no stall.
    fn watch_for_stall(&mut self) {
        let is_waiting = !self.calls.are_idle() || self.inbox.expiry().is_some() || self.phase.is_between_turns();
        if is_waiting || matches!(self.phase, Phase::Stopping(_)) {
            self.timers.clear(Timer::Stall);
        } else {
            self.timers.set_unless_running(Timer::Stall, self.now + self.plan.stall_timeout.0);
        }
    }

    pub fn error(&self) -> Option<&Error> {
        match &self.phase {
            Phase::Over(AttemptOutcome::AgentFailed(error) | AttemptOutcome::Stopped(error)) => Some(error),
            _ => None,
        }
    }

    /// The error, if it is the agent's own.
    pub fn agent_error(&mut self) -> Option<&mut Error> {
        match &mut self.phase {
            Phase::Over(AttemptOutcome::AgentFailed(error)) => Some(error),
            _ => None,
        }
    }

    pub fn end(mut self) -> AttemptEnd {
        let (answer, answer_cut) = self.transcript.finish();
        let is_cut_short = |error: &mut Error| matches!(error.code, Code::AgentCrashed | Code::OutputTooLarge);
        self.spending.has_uncounted |= self.agent_error().is_some_and(is_cut_short);
        let mut error = self.error().cloned();
        if error.is_none() && answer.trim().is_empty() {
            error = Some(Error::new(Code::NoAnswer, "the agent ended its turn without an answer"));
        }
        let error = error.map(|error| self.plan.expects.advise(scrub_error(error, &self.secrets)));
        self.gather_progress();
        let progress = Progress { charges: self.spending.final_charges(error.as_ref()), ..self.unwritten };
        AttemptEnd { error, reported_error: None, answer, answer_cut, progress, child: None, checked: None }
    }
}

/// An adapter that no longer waits has ended, and says so itself.
fn answer_adapter<T>(reply: oneshot::Sender<T>, answer: T) {
    let _ = reply.send(answer);
}

fn timed_out(plan: &Plan) -> Error {
    Error::new(Code::TimedOut, format!("the task was stopped at its deadline of {}", plan.timeout))
        .hint("The answer so far is kept. Narrow the task, or raise `timeout`.")
}

fn stalled(plan: &Plan) -> Error {
    Error::new(Code::Stalled, format!("the agent did nothing for {}", plan.stall_timeout))
        .hint(format!("Try again. If it needs such pauses, raise `providers.{}.stall_timeout`.", plan.provider))
}
