//! Drives the machine with events and a made-up clock. No process runs, and no time passes.

use std::time::Duration;

use serde_json::json;
use tokio::sync::oneshot;

use super::AttemptEnd;
use super::machine::{AttemptEffect, AttemptEvent, AttemptMachine};
use crate::agent::{Ask, Message, Steering, Update};
use crate::config::{Metering, Paths};
use crate::policy::{Handshake, Payer, Plan, Turn};
use crate::store::Store;
use crate::supervisor::child::ChildTraits;
use crate::supervisor::structured::SchemaVerdict;
use crate::task::{Cap, Code, Error, Interval, Reply, Result, Spend, SteerMessage, Task, ToolCall, ToolKind, Unit};

const GRACE: Duration = Duration::from_secs(2);
const MINUTE: Duration = Duration::from_secs(60);

struct Fixture {
    _state: tempfile::TempDir,
    store: Store,
    task: Task,
    plan: Plan,
}

/// A task with a deadline of 30 minutes and a stall limit of 10.
fn fixture() -> Fixture {
    let state = tempfile::tempdir().unwrap();
    let store = Store::open(&Paths { state: state.path().into(), ..Paths::find().unwrap() }).unwrap();
    let task = store.add_running_task().unwrap();
    Fixture { _state: state, store, task, plan: crate::fuzzing::PLAN.clone() }
}

struct Driver<'a> {
    machine: AttemptMachine<'a>,
    now: Duration,
    effects: Vec<AttemptEffect>,
}

impl<'a> Driver<'a> {
    fn new(fixture: &'a Fixture) -> Self {
        let child = ChildTraits {
            confinement: Default::default(),
            root: "/".into(),
            pid: None,
            interrupt_grace: GRACE,
            steering: Steering::default(),
        };
        let machine = AttemptMachine::new(&fixture.store, &fixture.task, &fixture.plan, child);
        Self { machine, now: Duration::ZERO, effects: Vec::new() }
    }

    fn running(fixture: &'a Fixture, payer: Payer) -> Self {
        let mut driver = Self::new(fixture);
        let mut turn = driver.ready(payer);
        driver.pass(Duration::ZERO);
        assert!(turn.try_recv().is_ok());
        driver
    }

    fn send(&mut self, event: AttemptEvent) {
        self.effects.extend(self.machine.handle(event, self.now));
    }

    fn update(&mut self, update: Update) {
        self.send(AttemptEvent::Agent(Message::Update(update)));
    }

    fn ready(&mut self, payer: Payer) -> oneshot::Receiver<Turn> {
        let (reply, turn) = oneshot::channel();
        self.send(AttemptEvent::Agent(Message::Ready(Handshake { payer, ..Handshake::default() }, reply)));
        turn
    }

    fn end_turn(&mut self) -> oneshot::Receiver<Result<Option<String>>> {
        let (reply, prompt) = oneshot::channel();
        self.send(AttemptEvent::Agent(Message::TurnEnded(Ok(()), reply)));
        prompt
    }

    /// Fires each timer that falls due on the way.
    fn pass(&mut self, time: Duration) {
        let until = self.now + time;
        while !self.machine.is_over() && self.machine.next_timer() <= until {
            self.now = self.now.max(self.machine.next_timer());
            self.send(AttemptEvent::TimerDue);
        }
        self.now = until;
    }

    fn was_interrupted(&self) -> bool {
        self.effects.contains(&AttemptEffect::Interrupt)
    }

    fn end(mut self) -> AttemptEnd {
        if !self.machine.is_over() {
            self.send(AttemptEvent::Agent(Message::Ended(Ok(()))));
        }
        self.machine.end()
    }
}

fn response(tokens: i64) -> Update {
    Update::Spent {
        model: None,
        spend: Spend { input_tokens: Some(tokens), output_tokens: Some(0), ..Spend::default() },
    }
}

fn tool(kind: ToolKind) -> ToolCall {
    ToolCall { id: "call".into(), name: "tool".into(), kind, detail: String::new(), paths: Vec::new() }
}

fn cancel() -> AttemptEvent {
    AttemptEvent::MustStop(Error::new(Code::Cancelled, "cancelled"))
}

#[test]
fn the_agent_gets_the_task_only_once_the_ledger_has_its_row() {
    let fixture = fixture();
    let mut driver = Driver::new(&fixture);
    let mut turn = driver.ready(Payer::Unknown);
    assert!(turn.try_recv().is_err());
    driver.pass(Duration::ZERO);
    assert!(turn.try_recv().is_ok());
    assert!(fixture.store.usage(fixture.task.seq).unwrap().incomplete);
}

#[test]
fn a_stop_before_the_task_is_handed_over_needs_no_interrupt_and_charges_nothing() {
    let fixture = fixture();
    let mut driver = Driver::new(&fixture);
    let mut turn = driver.ready(Payer::Unknown);
    driver.send(cancel());
    assert!(driver.machine.is_over() && !driver.was_interrupted() && turn.try_recv().is_err());
    assert!(driver.end().progress.charges.is_none());
}

#[test]
fn the_first_reason_to_stop_wins_and_an_agent_that_does_not_confirm_is_given_up() {
    let mut fixture = fixture();
    fixture.plan.meter.insert(Unit::Tokens, Metering::PerResponse);
    fixture.plan.set_cap(Cap([(Unit::Tokens, 100)].into()));
    let mut driver = Driver::running(&fixture, Payer::Unknown);
    driver.update(response(100));
    driver.send(cancel());
    driver.update(response(7));
    assert!(driver.was_interrupted() && !driver.machine.is_over());
    driver.pass(GRACE);
    assert!(driver.machine.is_over());

    let end = driver.end();
    assert_eq!(end.error.unwrap().code, Code::CapReached);
    assert_eq!(end.progress.charges.unwrap().by_model[""].input_tokens, Some(107));
}

#[test]
fn silence_is_a_stall_unless_a_tool_runs_the_agent_retries_or_the_machine_has_slept() {
    let fixture = fixture();
    for (event, is_stalled) in [
        (AttemptEvent::StoreChanged, true),
        (AttemptEvent::Agent(Message::Update(Update::Log("noise".into()))), true),
        (AttemptEvent::Agent(Message::Update(Update::ToolStarted(tool(ToolKind::Read)))), false),
        (AttemptEvent::Agent(Message::Update(Update::Retrying("busy".into()))), false),
        (AttemptEvent::Woke, false),
    ] {
        let mut driver = Driver::running(&fixture, Payer::Unknown);
        driver.pass(9 * MINUTE);
        driver.send(event);
        driver.pass(9 * MINUTE);
        assert_eq!(driver.machine.error().map(|error| error.code), is_stalled.then_some(Code::Stalled));
    }
}

#[test]
fn the_deadline_ends_a_task_whose_tool_never_does_and_keeps_its_answer() {
    let fixture = fixture();
    let mut driver = Driver::running(&fixture, Payer::Unknown);
    driver.update(Update::Text("so far".into()));
    driver.update(Update::ToolStarted(tool(ToolKind::Read)));
    driver.pass(30 * MINUTE + GRACE);
    let end = driver.end();
    assert_eq!((end.error.unwrap().code, end.answer.as_str()), (Code::TimedOut, "so far"));
}

#[test]
fn the_wait_for_a_person_is_no_stall_and_silence_rejects() {
    let mut fixture = fixture();
    fixture.plan.turn.approval_timeout = Some(Interval(15 * MINUTE));
    let mut driver = Driver::running(&fixture, Payer::Unknown);
    let (reply, mut answer) = oneshot::channel();
    let question = Ask::Question(tool(ToolKind::Other), Default::default());
    driver.send(AttemptEvent::Agent(Message::Ask(question, reply)));
    driver.pass(14 * MINUTE);
    assert_eq!(fixture.store.pending(fixture.task.seq).unwrap().len(), 1);
    driver.pass(2 * MINUTE);
    assert_eq!(answer.try_recv(), Ok(Reply::Deny));
    assert!(!driver.was_interrupted());
}

#[test]
fn a_stop_leaves_the_usage_incomplete_only_in_the_middle_of_a_turn() {
    let mut fixture = fixture();
    fixture.plan.turn.output_schema = Some(json!({"type": "integer"}));
    for is_in_turn in [true, false] {
        let mut driver = Driver::running(&fixture, Payer::Unknown);
        driver.update(Update::Text("3".into()));
        driver.update(response(10));
        let _prompt = (!is_in_turn).then(|| driver.end_turn());
        driver.send(cancel());
        assert_eq!(driver.end().progress.charges.unwrap().incomplete, is_in_turn);
    }
}

#[test]
fn an_answer_that_misses_its_schema_gets_one_retry() {
    let mut fixture = fixture();
    fixture.plan.turn.output_schema = Some(json!({"type": "integer"}));
    let mut driver = Driver::running(&fixture, Payer::Unknown);
    let mut replies = Vec::new();
    for _ in 0..2 {
        driver.update(Update::Text("three".into()));
        let mut prompt = driver.end_turn();
        driver.send(AttemptEvent::Validated(SchemaVerdict::Misfits("it is not JSON".into())));
        replies.push(prompt.try_recv().unwrap().map(|prompt| prompt.is_some()).map_err(|error| error.code));
    }
    assert_eq!(replies, [Ok(true), Err(Code::SchemaMismatch)]);
}

#[test]
fn a_message_that_comes_while_the_answer_is_validated_is_the_next_prompt() {
    let mut fixture = fixture();
    fixture.plan.turn.output_schema = Some(json!({"type": "integer"}));
    let mut driver = Driver::running(&fixture, Payer::Unknown);
    driver.update(Update::Text("3".into()));
    let mut prompt = driver.end_turn();
    let steer = SteerMessage { message: "Make it four".into(), interrupt: false, request_id: None };
    fixture.store.add_steer_message(fixture.task.seq, &steer).unwrap();
    driver.send(AttemptEvent::StoreChanged);
    driver.send(AttemptEvent::Validated(SchemaVerdict::Fits("3".into())));
    assert!(prompt.try_recv().unwrap().unwrap().is_some_and(|prompt| prompt.contains("Make it four")));
}

#[test]
fn only_a_known_subscription_makes_dollars_an_estimate_and_a_dropped_response_makes_them_incomplete() {
    let fixture = fixture();
    for (payer, update, expected) in [
        (Payer::Subscription("Max".into()), Update::Alive, (true, false)),
        (Payer::Login("a gateway".into()), Update::Uncounted, (false, true)),
        (Payer::Unknown, Update::Retrying("busy".into()), (false, false)),
    ] {
        let mut driver = Driver::running(&fixture, payer);
        driver.update(update);
        driver.update(Update::Text("done".into()));
        driver.update(response(10));
        let end = driver.end();
        let charges = end.progress.charges.unwrap();
        assert_eq!(((charges.usd_is_estimate, charges.incomplete), end.answer.as_str()), (expected, "done"));
    }
}
