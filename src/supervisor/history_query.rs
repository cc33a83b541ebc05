//! An agent that is started only to be asked about its own history.

use serde::{Deserialize, Serialize};

use super::SupervisorContext;
use super::child::Child;
use super::transcript::scrub_error;
use crate::agent::{Message, Update};
use crate::policy::{Plan, task_in};
use crate::task::limits::{EVENT_BYTES, LISTED_THREADS};
use crate::task::{Entry, EventKind, History, NativeThread, Result, Secrets, text};

/// Scrubbed and bounded.
#[derive(Default, Serialize, Deserialize)]
pub struct Findings {
    pub threads: Vec<NativeThread>,
    pub history: History,
}

/// Returns once the agent has stopped, so that it holds no thread.
pub async fn run(context: &SupervisorContext, plan: &Plan) -> Result<Findings> {
    let secrets = Secrets::new(plan.launch.secrets.clone());
    let gather = async {
        let mut child = Child::start(context, &plan.launch).await?;
        let mut findings = Findings::default();
        let outcome = loop {
            match child.next().await {
                Message::Update(update) => findings.note(update),
                Message::Ended(Err(error)) => break Err(child.explain(error).await),
                Message::Ended(Ok(())) => break Ok(findings.scrubbed(&secrets)),
                _ => {}
            }
        };
        child.stop().await;
        outcome
    };
    gather.await.map_err(|error| plan.expects.advise(scrub_error(error, &secrets)))
}

impl Findings {
    fn note(&mut self, update: Update) {
        let history = &mut self.history;
        match update {
            Update::Listed(thread) if self.threads.len() < LISTED_THREADS => self.threads.push(thread),
            Update::Prompt(text) => history.push(EventKind::Prompt, None, text),
            Update::Text(text) | Update::Answer(text) => history.push(EventKind::Text, None, text),
            Update::Reasoning(text) => history.push(EventKind::Reasoning, None, text),
            Update::ToolStarted(call) => {
                let mut recent = history.events.iter().rev().take_while(|entry| entry.call.is_some());
                if !recent.any(|entry| entry.call.as_ref() == Some(&call.id)) {
                    let text = format!("{} {}", call.name, call.detail);
                    history.add(Entry { kind: EventKind::Tool, call: Some(call.id), tool_kind: Some(call.kind), text });
                }
            }
            Update::ToolOutput { call, text } => history.push(EventKind::ToolOutput, Some(call), text),
            Update::ToolEnded { call, succeeded } => {
                history.push(EventKind::ToolEnd, Some(call), if succeeded { "completed" } else { "failed" }.into());
            }
            _ => {}
        }
    }

    fn scrubbed(mut self, secrets: &Secrets) -> Self {
        self.threads.retain(|thread| is_plain(&thread.thread_id, secrets));
        for thread in &mut self.threads {
            thread.title = text::label(&secrets.scrub(task_in(&thread.title)));
        }
        for entry in &mut self.history.events {
            entry.call = entry.call.as_deref().map(|call| text::label(&secrets.scrub(call)));
            entry.text = secrets.scrub(&entry.text);
            if entry.kind == EventKind::ToolOutput {
                entry.text.truncate(text::cut(&entry.text, EVENT_BYTES).len());
            }
        }
        self.history.from_agent = true;
        self
    }
}

/// A thread's id is stored and shown as it is, and may become part of a path or a flag.
pub fn is_plain(id: &str, secrets: &Secrets) -> bool {
    !id.is_empty() && text::label(&secrets.scrub(id)) == id
}
