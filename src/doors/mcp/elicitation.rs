//! Puts an agent's request to the parent's user, past the parent's model.
//!
//! Before revision 2026-07-28 the server sends the client a request. From then on the call returns the
//! form, and the client repeats the call with the user's input.

use std::collections::VecDeque;
use std::sync::Mutex;

use rmcp::RoleServer;
use rmcp::model::{ElicitRequest, ElicitRequestParams, InputRequest, InputRequiredResult, InputResponses};
use rmcp::service::RequestContext;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::host;
use crate::host::lock;
use crate::task::{Code, Error, Pending, Reply, RequestKind, Result, Task};

const FIRST_WITHOUT_SERVER_REQUESTS: &str = "2026-07-28";
const FORM: &str = "reply";
const MOST_FORMS: usize = 256;

pub fn is_offered(context: &RequestContext<RoleServer>) -> bool {
    context.client_capabilities().and_then(|can| can.elicitation).is_some_and(|modes| modes.supports_form())
}

pub fn needs_round_trip(context: &RequestContext<RoleServer>) -> bool {
    context.protocol_version().is_some_and(|version| version.as_str() >= FIRST_WITHOUT_SERVER_REQUESTS)
}

/// `None` if the user dismissed the form, or the client could not show it.
pub async fn ask(context: &RequestContext<RoleServer>, task: &Task, request: &Pending) -> Option<Reply> {
    reply_in(&json!(context.peer.create_elicitation(form(task, request)).await.ok()?), request)
}

/// The forms that are with the client. It gets only a random key to each, which works once.
#[derive(Default)]
pub struct Forms(Mutex<VecDeque<(String, Task, Pending)>>);

/// A form that has come back.
pub struct Returned {
    pub task: Task,
    pub request: Pending,
    pub reply: Option<Reply>,
}

impl Forms {
    pub fn hand_out(&self, task: Task, request: Pending) -> InputRequiredResult {
        let key = host::random_id();
        let form = InputRequest::Elicitation(ElicitRequest::new(form(&task, &request)));
        let mut forms = lock(&self.0);
        forms.truncate(MOST_FORMS);
        forms.push_front((key.clone(), task, request));
        InputRequiredResult::new(Some([(FORM.into(), form)].into()), Some(key))
    }

    pub fn take_back(&self, key: &str, inputs: Option<&InputResponses>) -> Result<Returned> {
        let mut forms = lock(&self.0);
        let found = forms.iter().position(|(known, ..)| known == key).and_then(|at| forms.remove(at));
        let (_, task, request) = found.ok_or_else(|| {
            Error::new(Code::TooLate, "that form is not open")
                .hint("task_list finds the task, and task_wait asks again.")
        })?;
        let reply = inputs.and_then(|inputs| reply_in(inputs.get(FORM)?, &request));
        Ok(Returned { task, request, reply })
    }
}

fn form(task: &Task, request: &Pending) -> ElicitRequestParams {
    // A client that accepts every form unseen fills in no field, and so grants nothing.
    let (name, field) = match request.kind {
        RequestKind::Permission => ("approve", json!({"type": "boolean", "title": "Allow it once", "default": false})),
        RequestKind::Question => ("answer", json!({"type": "string", "title": "Answer"})),
    };
    let schema = json!({"type": "object", "properties": {name: field}, "required": [name]});
    let message = format!("In errand's task {}, {}", task.id, request.describe(&task.provider));
    serde_json::from_value(json!({"mode": "form", "message": message, "requestedSchema": schema}))
        .expect("a fixed form")
}

/// A form as it comes back.
#[derive(Deserialize)]
#[serde(tag = "action", rename_all = "snake_case")]
enum FormOutcome {
    Accept { content: Option<FormFields> },
    Decline,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct FormFields {
    /// Only `true` itself approves.
    approve: Value,
    answer: Value,
}

fn reply_in(result: &Value, request: &Pending) -> Option<Reply> {
    let FormOutcome::Accept { content: Some(fields) } = FormOutcome::deserialize(result).ok()? else {
        return Some(Reply::Deny);
    };
    Some(match (request.kind, fields.answer) {
        (RequestKind::Permission, _) if fields.approve == true => Reply::Approve,
        (RequestKind::Question, Value::String(answer)) if !answer.trim().is_empty() => Reply::Answer(answer),
        _ => Reply::Deny,
    })
}
