//! Turns the plugins' events into updates, and a task's end into an outcome.

use std::collections::VecDeque;

use serde::Deserialize;
use serde_json::Value;

use super::messages::{DshErrorReport, DshEvent, DshEventTag, DshTaskState, DshTaskStatus, DshUsage, decode};
use super::tools;
use crate::agent::{Link, Update, excerpt, failure, tool_detail};
use crate::policy::tools::SHELL_CALL;
use crate::task::{Code, Error, Result, Spend, ToolCall};

/// A denial names only its call's id, and comes soon after the call.
const REMEMBERED_CALLS: usize = 64;

/// An event that cannot be read is logged. It is an error only if errand waits for it.
pub fn decode_event(event: Value, link: &Link) -> Result<DshEvent> {
    let Ok(DshEventTag { kind }) = DshEventTag::deserialize(&event) else { return Ok(DshEvent::Other) };
    decode(&format!("`{kind}` event"), event).or_else(|error| {
        link.report(Update::Log(format!("{error}\n")));
        match kind.as_str() {
            "ready" | "shell_call" | "file_call" | "end" => Err(error),
            // A request of unknown cost still counts towards the cap.
            "usage" => Ok(DshEvent::UnreportedUsage),
            _ => Ok(DshEvent::Other),
        }
    })
}

pub struct DshEventReader<'a> {
    link: &'a Link,
    calls: VecDeque<ToolCall>,
    /// The ids of the calls of errand's shell tool that have no result yet.
    shell_calls: Vec<String>,
}

impl<'a> DshEventReader<'a> {
    pub fn new(link: &'a Link) -> Self {
        Self { link, calls: VecDeque::new(), shell_calls: Vec::new() }
    }

    pub fn read(&mut self, event: DshEvent) {
        match event {
            DshEvent::Text { text } => self.link.report(Update::Text(text)),
            DshEvent::Reasoning { text } => self.link.report(Update::Reasoning(text)),
            // errand's shell tool reports its calls itself.
            DshEvent::ToolCall { call_id, name, .. } if name == SHELL_CALL => self.shell_calls.push(call_id),
            DshEvent::ToolResult { call_id, .. } if self.shell_calls.contains(&call_id) => {
                self.shell_calls.retain(|open| *open != call_id);
            }
            DshEvent::ToolCall { call_id, name, arguments } => {
                let call = tool_call(call_id, name, detail(&arguments));
                self.calls.truncate(REMEMBERED_CALLS);
                self.calls.push_front(call.clone());
                self.link.report(Update::ToolStarted(call));
            }
            DshEvent::Denied { call_id, name } => {
                let known = self.calls.iter().find(|call| call.id == call_id).cloned();
                self.link.report(Update::Denied(known.unwrap_or_else(|| tool_call(call_id, name, String::new()))));
            }
            DshEvent::ToolResult { call_id, is_error, output } => {
                self.link.report(Update::ToolOutput { call: call_id.clone(), text: output });
                self.link.report(Update::ToolEnded { call: call_id, succeeded: !is_error });
            }
            DshEvent::Retrying { cause } => self.link.report(Update::Retrying(failure::in_words(&cause))),
            DshEvent::Usage(usage) => self.end_request(spend(&usage), usage.model),
            DshEvent::UnreportedUsage => self.end_request(Spend::default(), None),
            DshEvent::Prompt { .. }
            | DshEvent::ShellCall { .. }
            | DshEvent::FileCall { .. }
            | DshEvent::Ready(_)
            | DshEvent::End(_)
            | DshEvent::Other => {
                self.link.report(Update::Alive);
            }
        }
    }

    /// Any text after a model request replaces what that request said.
    fn end_request(&self, spend: Spend, model: Option<String>) {
        self.link.report(Update::Spent { model, spend });
        self.link.report(Update::NewMessage);
    }
}

fn tool_call(id: String, name: String, detail: String) -> ToolCall {
    let kind = tools::kind(&name);
    ToolCall { id, name, kind, detail, paths: Vec::new() }
}

fn detail(arguments: &str) -> String {
    match serde_json::from_str(arguments) {
        Ok(input) => tool_detail(&input).unwrap_or_default(),
        // Long arguments arrive cut, and so are no longer JSON.
        Err(_) => excerpt(arguments),
    }
}

/// DSH counts cached input apart from the rest.
pub fn spend(usage: &DshUsage) -> Spend {
    let all_input = usage.input_tokens.saturating_add(usage.cache_read_tokens).saturating_add(usage.cache_write_tokens);
    Spend {
        input_tokens: Some(all_input),
        output_tokens: Some(usage.output_tokens),
        cached_tokens: Some(usage.cache_read_tokens),
        ..Spend::default()
    }
}

/// Takes a task that has ended.
pub fn outcome(task: &DshTaskStatus) -> Result<()> {
    match (&task.state, &task.error) {
        (DshTaskState::Completed, _) => Ok(()),
        (DshTaskState::Cancelled, _) => Err(failure::cut_short("the task was cancelled inside DSH")),
        (DshTaskState::TimedOut, _) => {
            Err(Error::new(Code::TimedOut, "DSH stopped the task at the bridge's own deadline")
                .hint("Narrow the task, or raise `taskTimeoutMs` in the bridge's config.json and restart DSH."))
        }
        (_, Some(DshErrorReport { code, message })) => match code.as_str() {
            "OUTPUT_LIMIT" | "RUNTIME_BLOCKED" => Err(failure::cut_short(message)),
            _ => Err(model_failure(&failure::in_words(message))),
        },
        (_, None) => Err(failure::cut_short("DSH gave no reason")),
    }
}

/// The message is `<DSH's code>: <text>`.
fn model_failure(message: &str) -> Error {
    let code = message.split_once(": ").map_or("", |(code, _)| code);
    match code {
        "AUTH" | "MISSING_CREDENTIAL" | "INVALID_CREDENTIAL" => Error::new(Code::NotLoggedIn, message),
        "QUOTA" => Error::new(Code::QuotaExhausted, message),
        "RATE_LIMIT" => Error::new(Code::RateLimited, message),
        "CONTEXT_WINDOW_EXCEEDED" => Error::new(Code::InputTooLarge, message),
        "UNKNOWN_MODEL" => Error::new(Code::UnknownModel, message),
        // How DeepSeek's API words it, with status 400.
        "INVALID_REQUEST" if message.contains("Model Not Exist") => Error::new(Code::UnknownModel, message),
        "UNSUPPORTED_REASONING_EFFORT" => Error::invalid(message, "DeepSeek's efforts are off, low, high and max."),
        _ => failure::from_api(code.strip_prefix("HTTP_").and_then(|status| status.parse().ok()), message),
    }
}
