//! Turns Claude Code's events into updates, and its result into an outcome.

use std::collections::VecDeque;

use jiff::Timestamp;
use serde_json::Value;

use super::messages::{
    ApiStopReason, ApiStreamEvent, AssistantMessage, ClaudeErrorKind, ClaudeMessage, ClaudeTurnResult, MessageBlock,
    RateLimitInfo, SystemEvent, WindowFigures,
};
use crate::agent::{Link, Update, append, failure, tool_detail};
use crate::policy::schema;
use crate::task::{Code, Error, PlanWindow, Result, Spend, ToolCall, ToolKind, Unit};

/// A denial names only its call's id, and comes soon after the call.
const REMEMBERED_CALLS: usize = 64;
/// errand's shell tool, which reports its calls itself.
const SHELL_TOOL_NAME: &str = "mcp__errand__shell";

pub struct ClaudeTurnReader {
    link: Link,
    calls: VecDeque<ToolCall>,
    /// The model of the response being streamed.
    model: Option<String>,
    /// The id of the response whose stream has begun and not yet ended or been retried.
    streaming: Option<String>,
    /// The current response's text, from whole blocks.
    current: String,
    /// Responses that hit the output limit and are being continued. The result leaves them out.
    continued: String,
    is_streamed: bool,
    is_response_open: bool,
    refusals: failure::LoginRefusals,
    /// The kind of API failure, which only the assistant message carries.
    api_error: Option<ClaudeErrorKind>,
    /// Only this tells a used-up plan from a busy server: both fail as `rate_limit`.
    is_window_exhausted: bool,
}

impl ClaudeTurnReader {
    pub fn new(link: Link) -> Self {
        Self {
            link,
            calls: VecDeque::new(),
            model: None,
            streaming: None,
            current: String::new(),
            continued: String::new(),
            is_streamed: false,
            is_response_open: false,
            refusals: Default::default(),
            api_error: None,
            is_window_exhausted: false,
        }
    }

    /// An error ends the turn.
    pub fn read(&mut self, message: ClaudeMessage) -> Result<()> {
        self.link.report(Update::Alive);
        match message {
            ClaudeMessage::StreamEvent { event } => self.read_stream(event),
            ClaudeMessage::Assistant(assistant) => self.read_assistant(assistant),
            ClaudeMessage::User { message } => self.read_tool_results(message.content),
            ClaudeMessage::RateLimitEvent { rate_limit_info } => {
                let windows = windows(rate_limit_info);
                self.is_window_exhausted = windows.iter().any(|window| window.exhausted);
                for window in windows {
                    self.link.report(Update::Window(window));
                }
            }
            ClaudeMessage::System(SystemEvent::Init { model, .. }) => self.link.report(Update::Model(model)),
            ClaudeMessage::System(SystemEvent::PermissionDenied { tool_use_id, tool_name }) => {
                let known = self.calls.iter().find(|call| call.id == tool_use_id).cloned();
                let call = known.unwrap_or_else(|| tool_call(tool_use_id, tool_name, &Value::Null));
                self.link.report(Update::Denied(call));
            }
            ClaudeMessage::System(SystemEvent::ApiRetry { error_status, error }) => {
                return self.note_retry(error_status, &error);
            }
            _ => {}
        }
        Ok(())
    }

    fn note_retry(&mut self, status: Option<i64>, error: &str) -> Result<()> {
        let cause = match status {
            Some(status) => format!("the API answered {status} ({error})"),
            None => "the connection failed".into(),
        };
        if status.is_none() {
            self.link.report(Update::Uncounted);
        }
        self.restart_response(cause.clone());
        self.refusals.note_retry(failure::from_api(status, &cause))
    }

    fn restart_response(&mut self, cause: String) {
        self.streaming = None;
        self.is_streamed = false;
        self.link.report(Update::Retrying(cause));
        if self.continued.is_empty() {
            self.link.report(Update::NewMessage);
        }
    }

    /// After an error within a stream, Claude Code asks again and announces no retry. Only the new id shows it.
    fn note_response_id(&mut self, id: Option<&str>) {
        if id.is_some() && self.streaming.is_some() && id != self.streaming.as_deref() {
            self.restart_response("the response broke off".into());
        }
    }

    /// A response whose stream ends before its `message_delta` never tells its output.
    fn note_dropped_response(&mut self) {
        if std::mem::take(&mut self.is_response_open) {
            self.link.report(Update::Uncounted);
        }
    }

    fn read_stream(&mut self, event: ApiStreamEvent) {
        match event {
            ApiStreamEvent::MessageStart { message } => {
                self.note_dropped_response();
                self.note_response_id(message.id.as_deref());
                self.streaming = message.id;
                self.is_response_open = true;
                self.refusals.note_response();
                self.model = message.model;
                self.current.clear();
                self.is_streamed = false;
                if self.continued.is_empty() {
                    self.link.report(Update::NewMessage);
                }
                let usage = message.usage.unwrap_or_default();
                let spend = input(usage.input_tokens, usage.cache_read_input_tokens, usage.cache_creation_input_tokens);
                self.link.report(Update::Spent { model: self.model.clone(), spend });
            }
            ApiStreamEvent::ContentBlockDelta { delta } => {
                if let Some(text) = delta.text {
                    self.is_streamed = true;
                    self.link.report(Update::Text(text));
                } else if let Some(text) = delta.thinking {
                    self.link.report(Update::Reasoning(text));
                }
            }
            ApiStreamEvent::MessageDelta { delta, usage } => {
                self.is_response_open = false;
                self.streaming = None;
                match delta.stop_reason {
                    Some(ApiStopReason::MaxTokens) => append(&mut self.continued, std::mem::take(&mut self.current)),
                    Some(ApiStopReason::ToolUse) => self.continued.clear(),
                    _ => self.current = String::new(),
                }
                let spend = Spend { output_tokens: usage.and_then(|usage| usage.output_tokens), ..Spend::default() };
                self.link.report(Update::Spent { model: self.model.clone(), spend });
            }
            ApiStreamEvent::Unknown => {}
        }
    }

    fn read_assistant(&mut self, assistant: AssistantMessage) {
        self.api_error = assistant.error;
        if self.api_error.is_some() {
            return;
        }
        self.note_response_id(assistant.message.id.as_deref());
        for block in assistant.message.content {
            match block {
                MessageBlock::ToolUse { id, name, input } => {
                    let call = tool_call(id, name, &input);
                    self.calls.truncate(REMEMBERED_CALLS);
                    self.calls.push_front(call.clone());
                    if call.name != SHELL_TOOL_NAME {
                        self.link.report(Update::ToolStarted(call));
                    }
                }
                MessageBlock::Text { text } if self.is_streamed => append(&mut self.current, text),
                // After a broken stream, Claude Code asks again without streaming.
                MessageBlock::Text { text } => self.link.report(Update::Text(text)),
                MessageBlock::ToolResult { .. } | MessageBlock::Unknown => {}
            }
        }
    }

    fn read_tool_results(&self, blocks: Vec<MessageBlock>) {
        for block in blocks {
            let MessageBlock::ToolResult { tool_use_id: call, content, is_error } = block else { continue };
            if self.calls.iter().any(|known| known.id == call && known.name == SHELL_TOOL_NAME) {
                continue;
            }
            let parts = content.into_iter().map(|part| part.into_text().unwrap_or_default());
            let text = parts.reduce(|all, part| all + "\n" + &part).unwrap_or_default();
            self.link.report(Update::ToolOutput { call: call.clone(), text });
            self.link.report(Update::ToolEnded { call, succeeded: is_error != Some(true) });
        }
    }

    pub fn finish(mut self, mut result: ClaudeTurnResult) -> Result<()> {
        self.note_dropped_response();
        self.report_totals(&result);
        for denial in result.permission_denials.drain(..) {
            self.link.report(Update::Denied(tool_call(denial.tool_use_id, denial.tool_name, &denial.tool_input)));
        }
        // An API failure has the subtype `success` too.
        if result.subtype != "success" || result.is_error || result.stop_reason == Some(ApiStopReason::Refusal) {
            return Err(self.failure(result));
        }
        append(&mut self.continued, result.result.unwrap_or_default());
        if self.continued.trim().is_empty() {
            return Err(Error::new(Code::NoAnswer, "Claude Code ended its turn with an empty message"));
        }
        // The model may answer in text, though it was given a schema.
        let answer = result.structured_output.map_or(self.continued, |structured| structured.to_string());
        self.link.report(Update::Answer(answer));
        Ok(())
    }

    fn failure(&self, result: ClaudeTurnResult) -> Error {
        let wordings = [result.result.unwrap_or_default(), result.errors.join("; "), result.subtype.clone()];
        let message = wordings.into_iter().find(|text| !text.is_empty()).unwrap_or_default();
        if result.subtype == "error_max_budget_usd" {
            return Error::new(Code::CapReached, message);
        }
        if result.subtype == "error_max_structured_output_retries" {
            return schema::mismatch(&message);
        }
        if result.terminal_reason.as_deref() == Some("prompt_too_long") {
            return Error::new(Code::InputTooLarge, message);
        }
        if result.stop_reason == Some(ApiStopReason::Refusal) {
            return failure::cut_short("the model refused");
        }
        match self.api_error {
            Some(ClaudeErrorKind::AuthenticationFailed) => Error::new(Code::NotLoggedIn, message),
            Some(ClaudeErrorKind::BillingError) => Error::new(Code::QuotaExhausted, message),
            Some(ClaudeErrorKind::RateLimit) if self.is_window_exhausted => Error::new(Code::QuotaExhausted, message),
            Some(ClaudeErrorKind::RateLimit) => Error::new(Code::RateLimited, message),
            Some(ClaudeErrorKind::ModelNotFound) => Error::new(Code::UnknownModel, message),
            Some(ClaudeErrorKind::Other) | None => failure::from_api(result.api_error_status, &message),
        }
    }

    /// `modelUsage` is the one count that is right after a budget stop.
    fn report_totals(&self, result: &ClaudeTurnResult) {
        let micro_usd = |cost: Option<f64>| cost.map(|usd| Unit::Usd.to_count(usd));
        let models = result.model_usage.as_ref().filter(|models| !models.is_empty());
        for (model, usage) in models.into_iter().flatten() {
            let total = Spend {
                output_tokens: Some(usage.output_tokens),
                micro_usd: micro_usd(usage.cost_usd),
                ..input(Some(usage.input_tokens), usage.cache_read_input_tokens, usage.cache_creation_input_tokens)
            };
            self.link.report(Update::SpentInAll { model: Some(model.clone()), total });
        }
        // Its total of zero is true only if no response had begun.
        if models.is_none() && self.model.is_none() && !self.link.is_stopping() {
            let total = Spend { micro_usd: micro_usd(result.total_cost_usd), ..Spend::default() };
            self.link.report(Update::SpentInAll { model: None, total });
        }
    }
}

pub fn tool_call(id: String, name: String, input: &Value) -> ToolCall {
    let kind = match name.as_str() {
        "Read" | "Glob" | "Grep" => ToolKind::Read,
        "Edit" | "Write" | "NotebookEdit" => ToolKind::Edit,
        "Bash" => ToolKind::Execute,
        "WebFetch" | "WebSearch" => ToolKind::Fetch,
        _ => ToolKind::Other,
    };
    let paths = ["file_path", "notebook_path", "path"]
        .iter()
        .filter_map(|field| input[field].as_str())
        .map(Into::into)
        .collect();
    ToolCall { id, name, kind, detail: tool_detail(input).unwrap_or_default(), paths }
}

/// The API counts cached input apart from the rest.
fn input(fresh: Option<i64>, cache_read: Option<i64>, cache_written: Option<i64>) -> Spend {
    let input_tokens = [fresh, cache_read, cache_written].into_iter().flatten().reduce(i64::saturating_add);
    Spend { input_tokens, cached_tokens: cache_read, ..Spend::default() }
}

fn windows(info: RateLimitInfo) -> Vec<PlanWindow> {
    // A server that is only busy rejects too, and names no reset.
    let is_refused =
        info.status == "rejected" && info.figures.resets_at.is_some() && info.is_using_overage != Some(true);
    let limiting = info.rate_limit_type.as_deref().unwrap_or("plan");
    let window = |name: &str, figures: &WindowFigures| PlanWindow {
        name: name.into(),
        used_percent: figures.utilization.map(|share| share * 100.0),
        resets_at: figures.resets_at.and_then(|seconds| Timestamp::from_second(seconds as i64).ok()),
        exhausted: is_refused && name == limiting,
        model: name.strip_prefix("seven_day_").filter(|word| matches!(*word, "opus" | "sonnet")).map(String::from),
    };
    let listed = info.unified_windows.unwrap_or_default();
    let mut windows: Vec<_> = listed.iter().map(|(name, figures)| window(name, figures)).collect();
    if is_refused && listed.get(limiting).is_none_or(|figures| figures.resets_at.is_none()) {
        windows.push(window(limiting, &info.figures));
    }
    windows
}
