//! Puts a waiting task's requests to the client's user.

use std::collections::HashMap;
use std::task::Poll;

use agent_client_protocol::v1::schema::{
    CreateElicitationResponse, ElicitationAction, ElicitationContentValue, RequestPermissionOutcome,
    RequestPermissionResponse,
};
use agent_client_protocol::{self as acp, UntypedMessage};
use futures::FutureExt;
use futures::future::{BoxFuture, Fuse};
use serde_json::{Value, json};

use super::updates::{Updates, shown};
use super::wire::{Peer, meta};
use crate::task::{Pending, Reply, RequestKind, Task, text};

const ALLOW: &str = "allow";

pub struct Requests<'a> {
    peer: &'a Peer,
    session: &'a str,
    shows_forms: bool,
    /// By request id. Dropping one withdraws it from the client.
    asked: HashMap<String, Fuse<BoxFuture<'static, Option<Reply>>>>,
}

impl<'a> Requests<'a> {
    pub fn new(peer: &'a Peer, session: &'a str, shows_forms: bool) -> Self {
        Self { peer, session, shows_forms, asked: HashMap::new() }
    }

    /// Asks those that are new, and withdraws those that are no longer open.
    pub fn show(&mut self, task: &Task, open: &[Pending], updates: &Updates) {
        self.asked.retain(|id, _| open.iter().any(|request| request.request_id == *id));
        for request in open {
            if !self.asked.contains_key(&request.request_id) {
                self.asked.insert(request.request_id.clone(), self.ask(task, request, updates).fuse());
            }
        }
    }

    /// The next reply, with its request's id. Safe to cancel.
    pub async fn next_reply(&mut self) -> (String, Reply) {
        std::future::poll_fn(|context| {
            let replied = self.asked.iter_mut().find_map(|(id, reply)| match reply.poll_unpin(context) {
                Poll::Ready(reply) => Some((id.clone(), reply?)),
                Poll::Pending => None,
            });
            replied.map_or(Poll::Pending, Poll::Ready)
        })
        .await
    }

    /// Without a reply, the request stays open for the terminal and the dashboard.
    fn ask(&self, task: &Task, request: &Pending, updates: &Updates) -> BoxFuture<'static, Option<Reply>> {
        let kind = request.kind;
        let described = request.describe(&task.provider);
        let (method, mut params) = match kind {
            RequestKind::Permission => ("session/request_permission", permission(request, &described, updates)),
            RequestKind::Question if self.shows_forms => ("elicitation/create", form(request, &described)),
            RequestKind::Question => {
                let command = format!("errand send {} --request {} ANSWER", task.id, request.request_id);
                updates.notice(&format!("{described}\n\nAnswer it with `{command}`."));
                return std::future::ready(None).boxed();
            }
        };
        params["sessionId"] = self.session.into();
        let response = self.peer.0.send_request(UntypedMessage { method: method.into(), params }).block_task();
        let reply = move |response: acp::Result<Value>| match response {
            Ok(response) => Some(reply_in(response, kind)),
            Err(error) if acp::is_incoming_transport_closed(&error) => None,
            Err(_) => Some(Reply::Deny),
        };
        response.map(reply).boxed()
    }
}

/// There is no `allow_always`: each call is judged by itself.
fn permission(request: &Pending, described: &str, updates: &Updates) -> Value {
    let Pending { call, tool, tool_kind, detail, .. } = request;
    json!({
        "toolCall": {
            "toolCallId": updates.call_id(call),
            "title": text::call_label(tool, detail),
            "kind": tool_kind,
            "content": shown(described),
            "rawInput": {"tool": tool, "detail": detail},
        },
        "options": [
            {"optionId": ALLOW, "name": "Allow once", "kind": "allow_once"},
            {"optionId": "reject", "name": "Reject", "kind": "reject_once"},
        ],
    })
}

fn form(request: &Pending, described: &str) -> Value {
    let fields = json!({"answer": {"type": "string", "title": "Answer"}});
    json!({
        "mode": "form",
        "message": described,
        "requestedSchema": {"type": "object", "properties": fields, "required": ["answer"]},
        "_meta": meta(json!({"question": request.detail, "options": request.options})),
    })
}

/// Whatever is not a clear yes or an answer is a refusal.
fn reply_in(response: Value, kind: RequestKind) -> Reply {
    let reply = match kind {
        RequestKind::Permission => approval_in(response),
        RequestKind::Question => answer_in(response),
    };
    reply.unwrap_or(Reply::Deny)
}

fn approval_in(response: Value) -> Option<Reply> {
    match serde_json::from_value::<RequestPermissionResponse>(response).ok()?.outcome {
        RequestPermissionOutcome::Selected(choice) if &*choice.option_id.0 == ALLOW => Some(Reply::Approve),
        _ => None,
    }
}

fn answer_in(response: Value) -> Option<Reply> {
    let ElicitationAction::Accept(form) = serde_json::from_value::<CreateElicitationResponse>(response).ok()?.action
    else {
        return None;
    };
    match form.content.unwrap_or_default().remove("answer") {
        Some(ElicitationContentValue::String(answer)) => Some(Reply::Answer(answer)),
        _ => Some(Reply::Answer(String::new())),
    }
}
