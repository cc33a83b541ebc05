//! `approve`, `deny` and `send`, and the questions that `run` and `wait` put on a terminal.

use std::collections::HashSet;
use std::io::{IsTerminal, Write};

use clap::Args;
use futures::FutureExt;
use tokio::io::{AsyncBufReadExt, BufReader, Lines, Stdin};

use super::live::Live;
use super::output::{self, Output};
use super::screen::inert;
use super::{Exit, caller};
use crate::router::{Following, Router};
use crate::task::{Pending, Reply, RequestKind, Result, SteerMessage, Task};

#[derive(Args)]
pub struct RequestArgs {
    /// A task's id, enough of its start to be unique, or `last`
    id: String,
    /// The request's id, as `errand show` gives it
    request: String,
}

#[derive(Args)]
pub struct Sending {
    /// A task's id, enough of its start to be unique, or `last`
    id: String,
    /// What the agent should know, or the answer to its question
    message: String,
    /// Stop what the agent is doing first; the conversation goes on
    #[arg(long)]
    interrupt: bool,
    /// Make the message the answer to this question
    #[arg(long, conflicts_with = "interrupt")]
    request: Option<String>,
}

pub async fn reply(router: &Router, named: RequestArgs, reply: Reply, output: Output) -> Result<Exit> {
    let task = router.records().find(&named.id)?;
    let task = router.reply(&task, &named.request, &reply, &caller())?;
    report(router, task, output).await
}

pub async fn send(router: &Router, sending: Sending, output: Output) -> Result<Exit> {
    let Sending { id, message, interrupt, request } = sending;
    let steer = SteerMessage { message, interrupt, request_id: request };
    let task = router.records().find(&id)?;
    let task = router.send(&task, steer, &caller())?;
    report(router, task, output).await
}

async fn report(router: &Router, task: Task, output: Output) -> Result<Exit> {
    let result = router.records().result(task, usize::MAX).await?;
    output.report(&result, || format!("task {}: {}", result.task_id, result.state)).map(|()| Exit::Success)
}

/// The request, and the commands that reply to it.
pub fn instructions(task: &Task, request: &Pending) -> String {
    let id = &task.id;
    let request_id = &request.request_id;
    let yes = match request.kind {
        RequestKind::Permission => format!("errand approve {id} {request_id}"),
        RequestKind::Question => format!("errand send {id} --request {request_id} ANSWER"),
    };
    format!("{}\nReply with `{yes}` or `errand deny {id} {request_id}`.", inert(&request.describe(&task.provider)))
}

/// Brings the requests of some tasks to the person who waits for them.
pub struct Attendant {
    keyboard: Option<Lines<BufReader<Stdin>>>,
    shown: HashSet<String>,
}

impl Attendant {
    pub fn new() -> Self {
        Self {
            keyboard: is_person_at_terminal().then(|| BufReader::new(tokio::io::stdin()).lines()),
            shown: HashSet::new(),
        }
    }

    /// Deals with one new request. Returns whether there was one.
    pub async fn attend(&mut self, router: &Router, following: &mut Following<'_>, live: &Live) -> Result<bool> {
        let Some((task, request)) =
            following.pending()?.into_iter().find(|(_, it)| self.shown.insert(it.request_id.clone()))
        else {
            return Ok(false);
        };
        let Some(keyboard) = &mut self.keyboard else {
            live.say(&instructions(&task, &request));
            return Ok(true);
        };
        live.pause();
        discard_typed();
        // The reader may hold some of it already.
        while let Some(Ok(Some(_))) = keyboard.next_line().now_or_never() {}
        let is_question = request.kind == RequestKind::Question;
        let cue = if is_question { "Answer (empty for none):" } else { "Allow it? [y/N]" };
        let _ = write!(std::io::stderr(), "{}\n{cue} ", inert(&request.describe(&task.provider)));
        tokio::select! {
            line = keyboard.next_line() => {
                let reply = match line.ok().flatten().unwrap_or_default().trim() {
                    answer if is_question && !answer.is_empty() => Reply::Answer(answer.into()),
                    yes if is_yes(yes) => Reply::Approve,
                    _ => Reply::Deny,
                };
                if let Err(error) = router.reply(&task, &request.request_id, &reply, &caller()) {
                    output::note(output::explain(&error));
                }
            }
            closed = following.until_closed(&request) => {
                closed?;
                output::note("\nThat request is no longer open.");
            }
        }
        live.resume();
        Ok(true)
    }
}

pub fn is_person_at_terminal() -> bool {
    std::io::stdin().is_terminal() && std::io::stderr().is_terminal() && caller().is_person()
}

pub fn is_yes(answer: &str) -> bool {
    ["y", "yes"].contains(&answer.trim().to_lowercase().as_str())
}

/// What was typed before a question was shown is no answer to it.
pub fn discard_typed() {
    let _ = rustix::termios::tcflush(std::io::stdin(), rustix::termios::QueueSelector::IFlush);
}
