//! One agent's run of a task, held to its plan.

use std::time::Duration;

use tokio::sync::oneshot;
use tokio::time::{Instant, sleep_until};

use super::calls::Calls;
use super::child::Child;
use super::dialogue::Dialogue;
use super::inquiry::is_plain;
use super::job::Job;
use super::structured::Structured;
use super::transcript::{Transcript, scrub_error};
use crate::agent::{Message, Update};
use crate::host;
use crate::policy::meter::Meter;
use crate::policy::{Handshake, Payer, Plan, Turn};
use crate::store::{Charges, Progress, Store};
use crate::task::{Code, Error, EventKind, Position, Purpose, Result, Secrets, Task};

/// How long events gather before they are written.
const WRITE_DELAY: Duration = Duration::from_millis(25);
/// An agent that says nothing for this long has paused, and is not in the middle of a word.
const PAUSE: Duration = Duration::from_millis(500);

pub struct Ending {
    pub error: Option<Error>,
    pub answer: String,
    pub answer_cut: bool,
    /// What is not written yet.
    pub progress: Progress,
    pub child: Option<Child>,
}

impl Ending {
    pub fn without_agent(error: Error) -> Self {
        Self {
            error: Some(error),
            answer: String::new(),
            answer_cut: false,
            progress: Progress::default(),
            child: None,
        }
    }
}

pub async fn run(job: &mut Job<'_>, task: &Task, plan: &Plan) -> Ending {
    let mut child = match job.agent_for(&plan.launch).await {
        Ok(child) => child,
        Err(error) => return Ending::without_agent(plan.expects.advise(error)),
    };
    let dialogue = Dialogue::new(&job.store, job.seq, plan, child.steering.clone());
    let mut attempt = Attempt::new(task, plan, child.pid(), dialogue);
    let deadline = Instant::now() + plan.timeout.0;
    let mut write_at = Some(Instant::now() + WRITE_DELAY);
    let mut stall_at = Instant::now() + plan.stall_timeout.0;
    let (mut give_up_at, mut pause_at) = (None, None);
    let mut is_store_busy = false;

    let outcome = loop {
        let expiry = attempt.dialogue.expiry();
        let may_stall = attempt.calls.are_idle() && expiry.is_none();
        let is_stopping = give_up_at.is_some();
        let mut is_write_due = false;
        tokio::select! {
            biased;
            () = sleep_until(give_up_at.unwrap_or(deadline)), if is_stopping => break Ok(()),
            () = sleep_until(deadline), if !is_stopping => attempt.stop(timed_out(plan)),
            () = job.bell.rung() => match job.look() {
                Ok(_) => attempt.converse(|dialogue, calls, transcript| dialogue.look(calls, transcript)),
                Err(error) => attempt.stop(error),
            },
            () = sleep_until(expiry.unwrap_or(deadline)), if expiry.is_some() => {
                attempt.converse(|dialogue, calls, transcript| dialogue.settle(false, calls, transcript));
            }
            () = sleep_until(write_at.unwrap_or(deadline)), if write_at.is_some() => is_write_due = true,
            message = child.next() => {
                if !matches!(message, Message::Update(Update::Log(_))) {
                    let now = Instant::now();
                    (stall_at, pause_at) = (now + plan.stall_timeout.0, Some(now + PAUSE));
                }
                match message {
                    Message::Ready(handshake, reply) => attempt.begin(&handshake, reply),
                    Message::Update(update) => attempt.update(update),
                    Message::Ask(ask, reply) if attempt.stop_reason.is_none() => {
                        attempt.converse(|dialogue, calls, transcript| dialogue.ask(ask, reply, calls, transcript));
                    }
                    Message::Ask(..) => {}
                    Message::TurnEnded(outcome, reply) => drop(reply.send(attempt.next_prompt(outcome).await)),
                    Message::Ended(outcome) => break outcome,
                }
            }
            () = sleep_until(pause_at.unwrap_or(deadline)), if pause_at.is_some() => {
                pause_at = None;
                attempt.transcript.pause();
            }
            () = sleep_until(stall_at), if may_stall && !is_stopping => attempt.stop(stalled(plan)),
        }
        if attempt.dialogue.expiry() != expiry {
            // The wait for a person was no stall, and waiters must hear of it at once.
            (stall_at, is_write_due) = (Instant::now() + plan.stall_timeout.0, true);
        }
        if attempt.stop_reason.is_some() && !is_stopping {
            // No lock may delay the stop. The task's end closes its requests too.
            let _ = job
                .store
                .briefly(|| attempt.converse(|dialogue, calls, transcript| dialogue.settle(true, calls, transcript)));
            if attempt.payer.is_none() || attempt.held_turn.is_some() {
                break Ok(());
            }
            give_up_at = Some(Instant::now() + child.interrupt());
        }
        // Spend is written as it arrives, so that a crash loses none.
        if is_write_due || (attempt.has_new_spend && attempt.stop_reason.is_none() && !is_store_busy) {
            is_store_busy = !attempt.write(&job.store, job.seq);
            write_at = is_store_busy.then(|| Instant::now() + WRITE_DELAY);
            if !is_store_busy {
                job.bell.ring();
            }
        } else if write_at.is_none() && (attempt.transcript.has_pending() || attempt.has_new_spend) {
            write_at = Some(Instant::now() + WRITE_DELAY);
        }
    };

    attempt.converse(|dialogue, calls, transcript| dialogue.settle(true, calls, transcript));
    let outcome = match (attempt.stop_reason.take(), outcome) {
        (Some(reason), _) => Err((reason, true)),
        (None, Err(error)) => Err(child.explain(error).await).map_err(|error| {
            let is_interrupted = matches!(error.code, Code::AgentCrashed | Code::OutputTooLarge);
            (error, is_interrupted)
        }),
        (None, Ok(())) => Ok(()),
    };
    attempt.end(outcome, child)
}

struct Attempt<'a> {
    plan: &'a Plan,
    project: String,
    secrets: Secrets,
    transcript: Transcript,
    meter: Meter,
    model: String,
    /// Known once the agent is ready for the task.
    payer: Option<Payer>,
    /// The task, until the ledger has its row.
    held_turn: Option<(oneshot::Sender<Turn>, Turn)>,
    calls: Calls,
    structured: Structured<'a>,
    dialogue: Dialogue<'a>,
    /// A turn was cut off by a message, so a response may have gone unreported.
    was_interrupted: bool,
    /// A message began another turn, and the agent has said nothing since.
    owes_answer: bool,
    unwritten: Progress,
    has_new_spend: bool,
    /// The first reason wins.
    stop_reason: Option<Error>,
}

impl<'a> Attempt<'a> {
    fn new(task: &Task, plan: &'a Plan, pid: Option<u32>, dialogue: Dialogue<'a>) -> Self {
        let project = task.cwd.as_deref().map(|cwd| host::work_tree(cwd).unwrap_or(cwd));
        let secrets = Secrets::new(plan.launch.secrets.clone());
        Self {
            plan,
            project: project.map(|path| path.to_string_lossy().into_owned()).unwrap_or_default(),
            transcript: Transcript::new(secrets.clone()),
            secrets,
            meter: Meter::new(plan.meter.clone()),
            model: plan.model.clone().unwrap_or_default(),
            payer: None,
            held_turn: None,
            calls: Calls::default(),
            dialogue,
            was_interrupted: false,
            owes_answer: false,
            structured: Structured::new(plan.turn.output_schema.as_ref()),
            unwritten: Progress { pid, ..Progress::default() },
            has_new_spend: false,
            stop_reason: None,
        }
    }

    fn stop(&mut self, reason: Error) {
        self.stop_reason.get_or_insert(reason);
    }

    fn begin(&mut self, handshake: &Handshake, reply: oneshot::Sender<Turn>) {
        if let Err(error) = self.plan.expects.check(handshake) {
            return self.stop(error);
        }
        // From here on something may be spent, so the ledger gets a row before the agent gets the task.
        (self.payer, self.has_new_spend) = (Some(handshake.payer.clone()), true);
        let mut turn = self.plan.turn.clone();
        if let Some(messages) = self.converse(|dialogue, calls, transcript| dialogue.take_prompt(calls, transcript)) {
            turn.prompt = format!("{}\n\n{messages}", turn.prompt);
        }
        self.held_turn = Some((reply, turn));
    }

    fn update(&mut self, update: Update) {
        if matches!(update, Update::Text(_) | Update::Reasoning(_)) {
            self.meter.note_output();
        }
        if matches!(&update, Update::Text(text) | Update::Answer(text) if !text.trim().is_empty()) {
            self.owes_answer = false;
        }
        match update {
            Update::Text(text) => self.transcript.stream(EventKind::Text, None, &text),
            Update::NewMessage => self.transcript.begin_message(),
            Update::Answer(answer) => self.transcript.replace_answer(&answer),
            Update::Reasoning(text) => self.transcript.stream(EventKind::Reasoning, None, &text),
            Update::ToolStarted(call) => {
                if self.calls.start(call, &mut self.transcript) {
                    self.meter.note_tool_round();
                    self.check_cap();
                }
            }
            Update::ToolOutput { call, text } => self.transcript.stream(EventKind::ToolOutput, Some(&call), &text),
            Update::ToolEnded { call, succeeded } => {
                let ended = self.calls.end(&call, succeeded, &self.plan.turn, &mut self.transcript);
                ended.unwrap_or_else(|violation| self.stop(violation));
            }
            Update::Denied(call) => self.calls.deny(&call, &mut self.transcript),
            Update::Model(model) if !model.is_empty() => {
                self.model = self.transcript.label(&model);
                self.unwritten.model = Some(self.model.clone());
            }
            Update::Spent { model, spend } => {
                self.meter.add(&self.model_or_current(model), spend);
                self.note_spend();
            }
            Update::SpentInAll { model, total } => {
                self.meter.raise_total(&self.model_or_current(model), total);
                self.note_spend();
            }
            Update::Window(window) => {
                let window = crate::task::PlanWindow { name: self.transcript.label(&window.name), ..window };
                self.unwritten.windows.push((self.plan.terms.account.clone(), window));
                self.has_new_spend = true;
            }
            Update::Notice(text) => self.transcript.note(EventKind::Notice, None, &text),
            Update::Log(text) => self.transcript.stream(EventKind::Log, None, &text),
            Update::Position(position) => self.note_position(position),
            Update::Model(_) | Update::Alive | Update::Prompt(_) | Update::Listed(_) => {}
        }
    }

    fn note_position(&mut self, position: Position) {
        let is_expected = match &self.plan.launch.purpose {
            Purpose::OneShot => return,
            Purpose::Resume(thread) => *thread == position.thread,
            other => other.thread() != Some(&position.thread) && is_plain(&position.thread, &self.secrets),
        };
        if !is_expected {
            let message = format!("the agent opened the wrong thread, `{}`", self.transcript.label(&position.thread));
            return self.stop(Error::new(Code::ResumeFailed, message));
        }
        let position = Position { mark: position.mark.filter(|mark| is_plain(mark, &self.secrets)), ..position };
        // That has it written at once.
        (self.unwritten.position, self.has_new_spend) = (Some(position), true);
    }

    fn model_or_current(&self, model: Option<String>) -> String {
        model.map_or_else(|| self.model.clone(), |model| self.transcript.label(&model))
    }

    fn note_spend(&mut self) {
        self.has_new_spend = true;
        self.check_cap();
    }

    fn check_cap(&mut self) {
        if let Some(reason) = self.meter.check(&self.plan.terms.cap) {
            self.stop(reason);
        }
    }

    /// Messages come first, since they may change the answer that the schema is to judge.
    async fn next_prompt(&mut self, outcome: Result<()>) -> Result<Option<String>> {
        if self.stop_reason.is_some() {
            return Ok(None);
        }
        let Self { dialogue, calls, transcript, .. } = self;
        dialogue.settle(true, calls, transcript)?;
        calls.end_turn();
        match outcome {
            // That is how agents confirm an interruption.
            Err(error)
                if dialogue.steering.is_interrupted() && matches!(error.code, Code::AgentError | Code::NoAnswer) => {}
            outcome => outcome?,
        }
        self.was_interrupted |= dialogue.steering.is_interrupted();
        transcript.begin_message();
        loop {
            if let Some(prompt) = dialogue.take_prompt(calls, transcript)? {
                self.owes_answer = true;
                return Ok(Some(prompt));
            }
            if self.owes_answer {
                return Err(Error::new(Code::NoAnswer, "the agent said nothing after the message that it was sent"));
            }
            let retry = self.structured.review(transcript).await?;
            if retry.is_some() || dialogue.close()? {
                return Ok(retry);
            }
        }
    }

    /// Runs a step of the dialogue, whose failure stops the task.
    fn converse<T: Default>(
        &mut self,
        step: impl FnOnce(&mut Dialogue, &mut Calls, &mut Transcript) -> Result<T>,
    ) -> T {
        step(&mut self.dialogue, &mut self.calls, &mut self.transcript).unwrap_or_else(|error| {
            self.stop(error);
            T::default()
        })
    }

    /// Returns false if the store did not take it. It is then kept for the next write, since waiting for
    /// a lock would leave the agent without its deadline and cap.
    fn write(&mut self, store: &Store, seq: i64) -> bool {
        let progress = self.take_progress(true);
        let is_written = store.try_record(seq, &progress).unwrap_or_else(|error| {
            self.stop(error);
            false
        });
        if !is_written {
            self.unwritten = progress;
        } else if let Some((reply, turn)) = self.held_turn.take() {
            drop(reply.send(turn));
        }
        is_written
    }

    fn take_progress(&mut self, incomplete: bool) -> Progress {
        let charges = self.payer.as_ref().filter(|_| self.has_new_spend).map(|payer| Charges {
            account: self.plan.terms.account.clone(),
            project: self.project.clone(),
            by_model: self.meter.by_model(&self.model),
            usd_is_estimate: !matches!(payer, Payer::ApiKey(_)),
            incomplete,
            unreported: self.meter.unreported(&self.plan.terms.cap),
        });
        self.has_new_spend = false;
        let mut earlier = std::mem::take(&mut self.unwritten);
        earlier.events.append(&mut self.transcript.take_pending());
        Progress {
            charges: charges.or(earlier.charges),
            denied: self.calls.take_denials().or(earlier.denied),
            ..earlier
        }
    }

    /// An error comes with whether it interrupted the agent, which leaves its usage incomplete.
    fn end(mut self, outcome: Result<(), (Error, bool)>, child: Child) -> Ending {
        let (answer, answer_cut) = self.transcript.finish();
        let is_interrupted = outcome.as_ref().is_err_and(|(_, is_interrupted)| *is_interrupted);
        let blank = || {
            answer.trim().is_empty().then(|| Error::new(Code::NoAnswer, "the agent ended its turn without an answer"))
        };
        let error = outcome.err().map(|(error, _)| error).or_else(blank);
        let error = error.map(|error| self.plan.expects.advise(scrub_error(error, &self.secrets)));
        self.has_new_spend = true;
        if self.held_turn.is_some() {
            (self.payer, self.unwritten.charges) = (None, None);
        }
        // A request that the vendor refused outright cost nothing.
        let was_refused = error.is_some() && !self.meter.has_responded();
        let progress =
            self.take_progress(is_interrupted || self.was_interrupted || !(self.meter.is_complete() || was_refused));
        Ending { error, answer, answer_cut, progress, child: Some(child) }
    }
}

fn timed_out(plan: &Plan) -> Error {
    Error::new(Code::TimedOut, format!("the task was stopped at its deadline of {}", plan.timeout))
        .hint("The answer so far is kept. Narrow the task, or raise `timeout`.")
}

fn stalled(plan: &Plan) -> Error {
    Error::new(Code::Stalled, format!("the agent did nothing for {}", plan.stall_timeout))
        .hint(format!("Try again. If it needs such pauses, raise `providers.{}.stall_timeout`.", plan.provider))
}
