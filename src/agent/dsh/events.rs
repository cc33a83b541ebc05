//! Turns the plugins' events into updates, and a task's end into an outcome.

use std::collections::VecDeque;

use serde_json::Value;

use super::tools;
use crate::agent::{Link, Update, excerpt, failure, take_text, text, tool_detail};
use crate::task::{Code, Error, Result, Spend, ToolCall};

/// A denial names only its call's id, and comes soon after the call.
const REMEMBERED_CALLS: usize = 64;

pub struct EventReader<'a> {
    link: &'a Link,
    calls: VecDeque<ToolCall>,
}

impl<'a> EventReader<'a> {
    pub fn new(link: &'a Link) -> Self {
        Self { link, calls: VecDeque::new() }
    }

    pub fn read(&mut self, mut event: Value) {
        let report = |update| self.link.report(update);
        match text(&event["type"]).as_str() {
            "text" => report(Update::Text(take_text(&mut event, "/text").unwrap_or_default())),
            "reasoning" => report(Update::Reasoning(take_text(&mut event, "/text").unwrap_or_default())),
            "tool_call" => {
                let call = tool_call(&event);
                self.calls.truncate(REMEMBERED_CALLS);
                self.calls.push_front(call.clone());
                report(Update::ToolStarted(call));
            }
            "denied" => {
                let known = self.calls.iter().find(|call| event["callId"] == call.id).cloned();
                report(Update::Denied(known.unwrap_or_else(|| tool_call(&event))));
            }
            "tool_result" => {
                let call = text(&event["callId"]);
                report(Update::ToolOutput { call: call.clone(), text: text(&event["output"]) });
                report(Update::ToolEnded { call, succeeded: event["isError"] != true });
            }
            "retrying" => report(Update::Retrying(text(&event["cause"]))),
            // Either one ends a model request, so any later text replaces what it said.
            "usage" | "unreported_usage" => {
                report(Update::Spent { model: take_text(&mut event, "/model"), spend: spend(&event) });
                report(Update::NewMessage);
            }
            _ => report(Update::Alive),
        }
    }
}

fn tool_call(event: &Value) -> ToolCall {
    let (name, arguments) = (text(&event["name"]), text(&event["arguments"]));
    // Long arguments arrive cut, and so are no longer JSON.
    let detail = serde_json::from_str(&arguments).map_or(Some(excerpt(&arguments)), |input| tool_detail(&input));
    let kind = tools::kind(&name);
    ToolCall { id: text(&event["callId"]), name, kind, detail: detail.unwrap_or_default(), paths: Vec::new() }
}

/// DSH counts cached input apart from the rest.
pub fn spend(usage: &Value) -> Spend {
    let inputs = ["inputTokens", "cacheReadTokens", "cacheWriteTokens"].map(|field| usage[field].as_i64());
    Spend {
        input_tokens: inputs.into_iter().flatten().reduce(i64::saturating_add),
        output_tokens: usage["outputTokens"].as_i64(),
        cached_tokens: usage["cacheReadTokens"].as_i64(),
        ..Spend::default()
    }
}

/// Reads the `state` and `error` of a task that has ended.
pub fn outcome(task: &Value) -> Result<()> {
    let message = text(&task["error"]["message"]);
    match (text(&task["state"]).as_str(), text(&task["error"]["code"]).as_str()) {
        ("completed", _) => Ok(()),
        ("cancelled", _) => Err(failure::cut_short("the task was cancelled inside DSH")),
        ("timed_out", _) => Err(Error::new(Code::TimedOut, "DSH stopped the task at the bridge's own deadline")
            .hint("Narrow the task, or raise `taskTimeoutMs` in the bridge's config.json and restart DSH.")),
        (_, "OUTPUT_LIMIT" | "RUNTIME_BLOCKED") => Err(failure::cut_short(&message)),
        _ => Err(model_failure(&message)),
    }
}

/// The message is `<DSH's code>: <text>`.
fn model_failure(message: &str) -> Error {
    let code = message.split_once(": ").map_or("", |(code, _)| code);
    match code {
        "AUTH" | "MISSING_CREDENTIAL" | "INVALID_CREDENTIAL" => Error::new(Code::NotLoggedIn, message),
        "QUOTA" | "RATE_LIMIT" => Error::new(Code::QuotaExhausted, message),
        "CONTEXT_WINDOW_EXCEEDED" => Error::new(Code::InputTooLarge, message),
        "UNKNOWN_MODEL" => Error::new(Code::UnknownModel, message),
        // How DeepSeek's API words it, with status 400.
        "INVALID_REQUEST" if message.contains("Model Not Exist") => Error::new(Code::UnknownModel, message),
        "UNSUPPORTED_REASONING_EFFORT" => Error::invalid(message, "DeepSeek's efforts are off, low, high and max."),
        _ => failure::from_api(code.strip_prefix("HTTP_").and_then(|status| status.parse().ok()), message),
    }
}
