//! One agent's run of a task, held to its plan.

use std::collections::{HashMap, HashSet};
use std::time::Duration;

use tokio::sync::oneshot;
use tokio::time::{Instant, sleep_until};

use super::child::Child;
use super::job::{Job, cancelled};
use super::transcript::{Transcript, scrub_error};
use crate::agent::{Message, Update};
use crate::host;
use crate::policy::meter::Meter;
use crate::policy::{Handshake, Payer, Plan, Turn, permission};
use crate::store::{Charges, Progress};
use crate::task::limits::DENIALS_PER_TASK;
use crate::task::{Code, Denial, Error, EventKind, Position, Purpose, Result, Secrets, State, Task, ToolCall};

/// How long events gather before they are written.
const WRITE_DELAY: Duration = Duration::from_millis(25);
/// Calls that are remembered at once, so that a flood of them costs no memory.
const MOST_CALLS: usize = 4096;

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
    let mut attempt = Attempt::new(task, plan, child.pid());
    let deadline = Instant::now() + plan.timeout.0;
    let mut write_at = Some(Instant::now() + WRITE_DELAY);
    let mut stall_at = Instant::now() + plan.stall_timeout.0;
    let mut give_up_at = None;

    let outcome = loop {
        let may_stall = attempt.open_calls.is_empty();
        let is_stopping = give_up_at.is_some();
        let mut is_write_due = false;
        tokio::select! {
            biased;
            () = sleep_until(give_up_at.unwrap_or(deadline)), if is_stopping => break Ok(()),
            () = sleep_until(deadline), if !is_stopping => attempt.stop(timed_out(plan)),
            () = job.bell.rung() => match job.store.task(job.seq) {
                Ok(task) if matches!(task.state, State::Running | State::Waiting) => {}
                Ok(_) => attempt.stop(cancelled()),
                Err(error) => attempt.stop(error),
            },
            () = sleep_until(write_at.unwrap_or(deadline)), if write_at.is_some() => is_write_due = true,
            message = child.next() => {
                if !matches!(message, Message::Update(Update::Log(_))) {
                    stall_at = Instant::now() + plan.stall_timeout.0;
                }
                match message {
                    Message::Ready(handshake, reply) => attempt.begin(&handshake, reply),
                    Message::Update(update) => attempt.update(update),
                    Message::Ask(call, reply) => drop(reply.send(attempt.judge(call))),
                    Message::Ended(outcome) => break outcome,
                }
            }
            () = sleep_until(stall_at), if may_stall && !is_stopping => attempt.stop(stalled(plan)),
        }
        if attempt.stop_reason.is_some() && !is_stopping {
            if attempt.payer.is_none() {
                break Ok(());
            }
            give_up_at = Some(Instant::now() + child.interrupt());
        }
        // Spend is written as it arrives, so that a crash loses none.
        if is_write_due || (attempt.has_new_spend && attempt.stop_reason.is_none()) {
            write_at = None;
            match job.store.record(job.seq, &attempt.take_progress(true)) {
                Ok(()) => job.bell.ring(),
                Err(error) => attempt.stop(error),
            }
        } else if write_at.is_none() && (attempt.transcript.has_pending() || attempt.has_new_spend) {
            write_at = Some(Instant::now() + WRITE_DELAY);
        }
    };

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
    /// Known once the agent has been given the task.
    payer: Option<Payer>,
    open_calls: HashMap<String, ToolCall>,
    ended_calls: HashSet<String>,
    denied_calls: HashSet<String>,
    denied: Vec<Denial>,
    unwritten: Progress,
    has_new_spend: bool,
    /// The first reason wins.
    stop_reason: Option<Error>,
}

impl<'a> Attempt<'a> {
    fn new(task: &Task, plan: &'a Plan, pid: Option<u32>) -> Self {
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
            open_calls: HashMap::new(),
            ended_calls: HashSet::new(),
            denied_calls: HashSet::new(),
            denied: Vec::new(),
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
        drop(reply.send(self.plan.turn.clone()));
    }

    fn update(&mut self, update: Update) {
        if matches!(update, Update::Text(_) | Update::Reasoning(_)) {
            self.meter.note_output();
        }
        match update {
            Update::Text(text) => self.transcript.stream(EventKind::Text, None, &text),
            Update::NewMessage => self.transcript.begin_message(),
            Update::Answer(answer) => self.transcript.replace_answer(&answer),
            Update::Reasoning(text) => self.transcript.stream(EventKind::Reasoning, None, &text),
            Update::ToolStarted(call) => self.start_call(call),
            Update::ToolOutput { call, text } => self.transcript.stream(EventKind::ToolOutput, Some(&call), &text),
            Update::ToolEnded { call, succeeded } => self.end_call(&call, succeeded),
            Update::Denied(call) => self.deny(&call),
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
            other => other.thread() != Some(&position.thread) && super::inquiry::is_plain(&position.thread),
        };
        if !is_expected {
            let message = format!("the agent opened the wrong thread, `{}`", self.transcript.label(&position.thread));
            return self.stop(Error::new(Code::ResumeFailed, message));
        }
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

    fn start_call(&mut self, call: ToolCall) {
        if self.ended_calls.contains(&call.id) && self.denied_calls.contains(&call.id) {
            self.ended_calls.remove(&call.id);
        } else if !self.open_calls.contains_key(&call.id) {
            if self.open_calls.is_empty() {
                self.meter.note_tool_round();
                self.check_cap();
            }
            self.transcript.note(EventKind::Tool, Some(&call.id), &format!("{} {}", call.name, call.detail));
        }
        if self.open_calls.len() >= MOST_CALLS {
            self.open_calls.clear();
        }
        self.open_calls.insert(call.id.clone(), call);
    }

    fn end_call(&mut self, id: &str, succeeded: bool) {
        let Some(call) = self.open_calls.remove(id) else { return };
        self.transcript.note(EventKind::ToolEnd, Some(id), if succeeded { "completed" } else { "failed" });
        if !permission::is_beyond(&self.plan.turn, call.kind) {
            return;
        }
        if succeeded {
            let message =
                format!("the agent went beyond `{}` access: {} {}", self.plan.turn.access, call.name, call.detail);
            self.stop(
                Error::new(Code::PolicyViolation, message)
                    .hint("Configure this agent to ask first, or to hide that tool."),
            );
        } else {
            // The agent had hidden the tool, and the model called it all the same.
            self.deny(&call);
        }
    }

    fn judge(&mut self, call: ToolCall) -> bool {
        let turn = &self.plan.turn;
        // A relative path means what the agent's own directory makes of it.
        let base = self.plan.launch.directory.as_deref();
        let resolve = |path: &std::path::PathBuf| {
            host::resolve(&if path.is_absolute() { path.clone() } else { base?.join(path) })
        };
        let is_granted = permission::grants(turn, call.kind, &call.paths.iter().map(resolve).collect::<Vec<_>>());
        if !is_granted {
            self.deny(&call);
        }
        is_granted && self.stop_reason.is_none()
    }

    fn deny(&mut self, call: &ToolCall) {
        // Not every agent ends a rejected call, and an open one would pause the stall limit for good.
        if self.ended_calls.len() < MOST_CALLS && self.open_calls.remove(&call.id).is_some() {
            self.ended_calls.insert(call.id.clone());
        }
        let denial = Denial { tool: self.transcript.label(&call.name), detail: self.transcript.label(&call.detail) };
        let is_known = self.denied.contains(&denial)
            || (!call.id.is_empty() && call.detail.is_empty() && self.denied_calls.contains(&call.id));
        if self.denied_calls.len() < MOST_CALLS {
            self.denied_calls.insert(call.id.clone());
        }
        if !is_known && self.denied.len() < DENIALS_PER_TASK {
            self.transcript.note(EventKind::Denied, Some(&call.id), &format!("{} {}", denial.tool, denial.detail));
            self.denied.push(denial);
            self.unwritten.denied = Some(self.denied.clone());
        }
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
        Progress { events: self.transcript.take_pending(), charges, ..std::mem::take(&mut self.unwritten) }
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
        // A request that the vendor refused outright cost nothing.
        let was_refused = error.is_some() && !self.meter.has_responded();
        let progress = self.take_progress(is_interrupted || !(self.meter.is_complete() || was_refused));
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
