//! Puts an agent's requests to a person and brings back the replies, along with messages for the agent.

use std::path::PathBuf;

use jiff::Timestamp;
use serde_json::Value;
use tokio::sync::oneshot;

use super::calls::Calls;
use super::child::ChildTraits;
use super::clock::AwakeTime;
use super::transcript::Transcript;
use crate::agent::{Ask, Steering};
use crate::host;
use crate::policy::confinement::Confinement;
use crate::policy::{self, Plan, permission};
use crate::store::Store;
use crate::task::limits::{OPEN_REQUESTS, REQUEST_BYTES};
use crate::task::{EventKind, Pending, Reply, RequestKind, Result, ToolCall, text};

const MOST_OPTIONS: usize = 10;

pub struct TaskInbox<'a> {
    store: &'a Store,
    seq: i64,
    plan: &'a Plan,
    pub steering: Steering,
    confinement: std::sync::Arc<Confinement>,
    root: PathBuf,
    pub now: AwakeTime,
    /// Oldest first.
    open: Vec<OpenRequest>,
    messages_read: i64,
}

struct OpenRequest {
    id: String,
    call: ToolCall,
    expires_at: AwakeTime,
    agent: oneshot::Sender<Reply>,
}

impl<'a> TaskInbox<'a> {
    pub fn new(store: &'a Store, seq: i64, plan: &'a Plan, child: ChildTraits) -> Self {
        let ChildTraits { steering, confinement, root, .. } = child;
        Self { store, seq, plan, steering, confinement, root, now: AwakeTime::ZERO, open: Vec::new(), messages_read: 0 }
    }

    /// When the oldest open request runs out.
    pub fn expiry(&self) -> Option<AwakeTime> {
        self.open.first().map(|open| open.expires_at)
    }

    /// Grants the request, rejects it, or leaves it to a person. Dropping `agent` is a rejection.
    pub fn ask(
        &mut self,
        ask: Ask,
        agent: oneshot::Sender<Reply>,
        calls: &mut Calls,
        transcript: &mut Transcript,
    ) -> Result<()> {
        let (Ask::Permission(call, _) | Ask::Exception(call, _) | Ask::Question(call, ..)) = &ask;
        let paths = self.resolve(call);
        let (kind, may_ask, detail, question) = match &ask {
            Ask::Permission(..) if permission::grants(&self.plan.turn, &self.confinement, call.kind, &paths) => {
                let _ = agent.send(Reply::Approve);
                return Ok(());
            }
            Ask::Permission(_, input) | Ask::Exception(_, input) => {
                let may_ask = policy::approvals::may_ask(call.kind);
                (RequestKind::Permission, may_ask, arguments(call, input), &Default::default())
            }
            Ask::Question(_, asked) => (RequestKind::Question, true, asked.question.clone(), asked),
        };
        let has_room = self.open.len() < OPEN_REQUESTS && !self.steering.is_interrupted();
        let patience = match self.plan.turn.approval_timeout {
            Some(patience) if may_ask && has_room => patience,
            _ => {
                calls.deny(call, transcript);
                return Ok(());
            }
        };
        let shown = |said: &str| transcript.scrub(&text::visible(text::cut(said, 8 * REQUEST_BYTES)));
        let options = question.options.iter().take(MOST_OPTIONS);
        let mut request = Pending {
            request_id: host::random_id(),
            kind,
            call: transcript.label(&call.id),
            tool: transcript.label(&call.name),
            tool_kind: call.kind,
            detail: shown(&detail),
            options: options.clone().map(|option| transcript.label(&option.label)).collect(),
            option_descriptions: options.map(|option| shown(option.description.as_deref().unwrap_or(""))).collect(),
            multi_select: question.multi_select,
            expires_at: Timestamp::now() + patience.0,
        };
        request.bound(REQUEST_BYTES);
        self.store.add_request(self.seq, &request)?;
        transcript.note(EventKind::Asked, Some(&call.id), &format!("{} {}", request.tool, request.detail));
        let expires_at = self.now + patience.0;
        self.open.push(OpenRequest { id: request.request_id, call: call.clone(), expires_at, agent });
        Ok(())
    }

    /// A relative path means what the agent's own directory makes of it.
    fn resolve(&self, call: &ToolCall) -> Vec<Option<PathBuf>> {
        let base = self.plan.launch.directory.as_deref();
        let resolve = |path: &PathBuf| {
            host::resolve_under(&self.root, &if path.is_absolute() { path.clone() } else { base?.join(path) })
        };
        call.paths.iter().map(resolve).collect()
    }

    /// Takes what doors have left in the store, and rejects the requests that have run out.
    pub fn look(&mut self, calls: &mut Calls, transcript: &mut Transcript) -> Result<()> {
        for steer in self.store.steer_messages(self.seq, self.messages_read)? {
            self.messages_read += 1;
            transcript.note_message(&steer.message);
            self.steering.push(policy::steering(&steer.message), steer.interrupt);
        }
        if self.steering.is_interrupted() {
            self.withdraw_requests(calls, transcript)
        } else {
            self.pass_replies(calls, transcript)
        }
    }

    /// Hands the agent the replies that have come, and rejects the requests that have run out.
    pub fn pass_replies(&mut self, calls: &mut Calls, transcript: &mut Transcript) -> Result<()> {
        for open in std::mem::take(&mut self.open) {
            let is_due = open.expires_at <= self.now;
            if is_due && self.store.answer(self.seq, &open.id, &Reply::Deny)? {
                open.close(Reply::Deny, "no reply in time", calls, transcript);
                continue;
            }
            match self.store.reply_to(&open.id)? {
                Some(Reply::Approve) => open.close(Reply::Approve, "approved", calls, transcript),
                Some(Reply::Answer(answer)) => open.close(Reply::Answer(answer.clone()), &answer, calls, transcript),
                None if !is_due => self.open.push(open),
                Some(Reply::Deny) | None => open.close(Reply::Deny, "denied", calls, transcript),
            }
        }
        Ok(())
    }

    /// Rejects every open request, since its turn is over.
    pub fn withdraw_requests(&mut self, calls: &mut Calls, transcript: &mut Transcript) -> Result<()> {
        for open in std::mem::take(&mut self.open) {
            self.store.answer(self.seq, &open.id, &Reply::Deny)?;
            open.close(Reply::Deny, "withdrawn", calls, transcript);
        }
        Ok(())
    }

    /// The messages that the agent has yet to hear, as a prompt.
    pub fn take_prompt(&mut self, calls: &mut Calls, transcript: &mut Transcript) -> Result<Option<String>> {
        self.look(calls, transcript)?;
        Ok(self.steering.take_prompt())
    }

    /// Has doors refuse messages from now on. False if one has just come.
    pub fn close(&self) -> Result<bool> {
        // A store that takes no writes takes no message either, and finished work must not fail for that.
        let is_all_read = |_| Ok(self.store.steer_messages(self.seq, self.messages_read)?.is_empty());
        self.store.close_inbox(self.seq, self.messages_read).or_else(is_all_read)
    }
}

impl OpenRequest {
    fn close(self, reply: Reply, outcome: &str, calls: &mut Calls, transcript: &mut Transcript) {
        transcript.note(EventKind::Replied, Some(&self.call.id), outcome);
        match reply {
            Reply::Approve => calls.approve(&self.call),
            Reply::Deny => calls.deny(&self.call, transcript),
            Reply::Answer(_) => {}
        }
        let _ = self.agent.send(reply);
    }
}

/// All that is known of a call, with what it does ahead of what may be long.
fn arguments(call: &ToolCall, input: &Value) -> String {
    let field = |(name, value): (&String, &Value)| match value {
        Value::Null => None,
        Value::String(text) => Some((name != "command", text.len(), format!("{name}: {text}"))),
        other => Some((true, other.to_string().len(), format!("{name}: {other}"))),
    };
    let mut fields: Vec<_> = input.as_object().into_iter().flatten().filter_map(field).collect();
    fields.sort();
    let is_named = |path: &String| fields.iter().any(|(.., line)| line.ends_with(&format!(": {path}")));
    let paths = call.paths.iter().map(|path| path.display().to_string()).filter(|path| !is_named(path));
    let lines: Vec<_> =
        paths.map(|path| format!("path: {path}")).chain(fields.iter().map(|(.., line)| line.clone())).collect();
    if lines.is_empty() { call.detail.clone() } else { lines.join("\n") }
}
