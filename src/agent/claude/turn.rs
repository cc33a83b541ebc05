//! Turns Claude Code's events into updates, and its result into an outcome.

use std::collections::VecDeque;

use jiff::Timestamp;
use serde_json::Value;

use crate::agent::{Link, Update, append, failure, items, take_text, text, tool_detail};
use crate::policy::schema;
use crate::task::{Code, Error, PlanWindow, Result, Spend, ToolCall, ToolKind, Unit};

/// A denial names only its call's id, and comes soon after the call.
const REMEMBERED_CALLS: usize = 64;

pub struct TurnReader {
    link: Link,
    calls: VecDeque<ToolCall>,
    /// The model of the response being streamed.
    model: Option<String>,
    /// The current response's text, from whole blocks.
    current: String,
    /// Responses that hit the output limit and are being continued. The result leaves them out.
    continued: String,
    is_streamed: bool,
    is_response_open: bool,
    refusals: failure::LoginRefusals,
    /// The kind of API failure, which only the assistant message carries.
    api_error: Option<String>,
}

impl TurnReader {
    pub fn new(link: Link) -> Self {
        let (current, continued) = Default::default();
        Self {
            link,
            calls: VecDeque::new(),
            model: None,
            current,
            continued,
            is_streamed: false,
            is_response_open: false,
            refusals: Default::default(),
            api_error: None,
        }
    }

    /// An error ends the turn.
    pub fn read(&mut self, mut message: Value) -> Result<()> {
        self.link.report(Update::Alive);
        match (text(&message["type"]).as_str(), text(&message["subtype"]).as_str()) {
            ("stream_event", _) => self.read_stream(message["event"].take()),
            ("assistant", _) => self.read_assistant(message),
            ("user", _) => take_blocks(&mut message).into_iter().for_each(|block| self.read_tool_result(block)),
            ("rate_limit_event", _) => {
                windows(&message["rate_limit_info"]).for_each(|window| self.link.report(Update::Window(window)))
            }
            ("system", "init") => self.link.report(Update::Model(text(&message["model"]))),
            ("system", "permission_denied") => {
                let known = self.calls.iter().find(|call| message["tool_use_id"] == call.id).cloned();
                let call =
                    known.unwrap_or_else(|| tool_call(&message["tool_use_id"], &message["tool_name"], &Value::Null));
                self.link.report(Update::Denied(call));
            }
            ("system", "api_retry") => return self.note_retry(&message),
            _ => {}
        }
        Ok(())
    }

    fn note_retry(&mut self, retry: &Value) -> Result<()> {
        let status = retry["error_status"].as_i64();
        let cause = match status {
            Some(status) => format!("the API answered {status} ({})", text(&retry["error"])),
            None => "the connection failed".into(),
        };
        if status.is_none() {
            self.link.report(Update::Uncounted);
        }
        self.link.report(Update::Retrying(cause.clone()));
        self.refusals.note_retry(failure::from_api(status, &cause))
    }

    /// A response whose stream ends before its `message_delta` never tells its output.
    fn note_dropped_response(&mut self) {
        if std::mem::take(&mut self.is_response_open) {
            self.link.report(Update::Uncounted);
        }
    }

    fn read_stream(&mut self, mut event: Value) {
        match text(&event["type"]).as_str() {
            "message_start" => {
                self.note_dropped_response();
                self.is_response_open = true;
                self.refusals.note_response();
                self.model = take_text(&mut event, "/message/model");
                self.current.clear();
                self.is_streamed = false;
                if self.continued.is_empty() {
                    self.link.report(Update::NewMessage);
                }
                let usage = &event["message"]["usage"];
                let spend = input(
                    &usage["input_tokens"],
                    &usage["cache_read_input_tokens"],
                    &usage["cache_creation_input_tokens"],
                );
                self.link.report(Update::Spent { model: self.model.clone(), spend });
            }
            "content_block_delta" => {
                if let Some(text) = take_text(&mut event, "/delta/text") {
                    self.is_streamed = true;
                    self.link.report(Update::Text(text));
                } else if let Some(text) = take_text(&mut event, "/delta/thinking") {
                    self.link.report(Update::Reasoning(text));
                }
            }
            "message_delta" => {
                self.is_response_open = false;
                match event["delta"]["stop_reason"].as_str() {
                    Some("max_tokens") => append(&mut self.continued, std::mem::take(&mut self.current)),
                    Some("tool_use") => self.continued.clear(),
                    _ => self.current = String::new(),
                }
                let spend = Spend { output_tokens: event["usage"]["output_tokens"].as_i64(), ..Spend::default() };
                self.link.report(Update::Spent { model: self.model.clone(), spend });
            }
            _ => {}
        }
    }

    fn read_assistant(&mut self, mut message: Value) {
        // Its text is then the error's, not the model's.
        self.api_error = take_text(&mut message, "/error");
        if self.api_error.is_some() {
            return;
        }
        for mut block in take_blocks(&mut message) {
            if block["type"] == "tool_use" {
                let call = tool_call(&block["id"], &block["name"], &block["input"]);
                self.calls.truncate(REMEMBERED_CALLS);
                self.calls.push_front(call.clone());
                self.link.report(Update::ToolStarted(call));
            } else if let Some(text) = take_text(&mut block, "/text") {
                // After a broken stream, Claude Code asks again without streaming.
                if self.is_streamed { append(&mut self.current, text) } else { self.link.report(Update::Text(text)) }
            }
        }
    }

    fn read_tool_result(&self, mut block: Value) {
        let Some(call) = take_text(&mut block, "/tool_use_id") else { return };
        let parts: Vec<String> = items(&block["content"]).iter().map(|part| text(&part["text"])).collect();
        let text = take_text(&mut block, "/content").unwrap_or_else(|| parts.join("\n"));
        self.link.report(Update::ToolOutput { call: call.clone(), text });
        self.link.report(Update::ToolEnded { call, succeeded: block["is_error"] != true });
    }

    pub fn finish(mut self, mut result: Value) -> Result<()> {
        self.note_dropped_response();
        self.report_totals(&result);
        for denial in items(&result["permission_denials"]) {
            self.link.report(Update::Denied(tool_call(
                &denial["tool_use_id"],
                &denial["tool_name"],
                &denial["tool_input"],
            )));
        }
        let said = take_text(&mut result, "/result").unwrap_or_default();
        // An API failure has the subtype `success` too.
        if result["subtype"] == "success" && result["is_error"] != true && result["stop_reason"] != "refusal" {
            append(&mut self.continued, said);
            if self.continued.trim().is_empty() {
                return Err(Error::new(Code::NoAnswer, "Claude Code ended its turn with an empty message"));
            }
            // The model may answer in text all the same.
            let structured = result.get("structured_output").filter(|value| !value.is_null());
            self.link.report(Update::Answer(structured.map_or(self.continued, Value::to_string)));
            return Ok(());
        }
        let errors: Vec<String> = items(&result["errors"]).iter().map(text).collect();
        let message = [said, errors.join("; "), text(&result["subtype"])]
            .into_iter()
            .find(|text| !text.is_empty())
            .unwrap_or_default();
        Err(match self.api_error.as_deref() {
            _ if result["subtype"] == "error_max_budget_usd" => Error::new(Code::CapReached, message),
            _ if result["subtype"] == "error_max_structured_output_retries" => schema::mismatch(&message),
            _ if result["terminal_reason"] == "prompt_too_long" => Error::new(Code::InputTooLarge, message),
            _ if result["stop_reason"] == "refusal" => failure::cut_short("the model refused"),
            Some("authentication_failed") => Error::new(Code::NotLoggedIn, message),
            Some("rate_limit" | "billing_error") => Error::new(Code::QuotaExhausted, message),
            Some("model_not_found") => Error::new(Code::UnknownModel, message),
            _ => failure::from_api(result["api_error_status"].as_i64(), &message),
        })
    }

    /// `modelUsage` is the one count that is right after a budget stop.
    fn report_totals(&self, result: &Value) {
        let micro_usd = |cost: &Value| cost.as_f64().map(|usd| Unit::Usd.to_count(usd));
        let models = result["modelUsage"].as_object().filter(|models| !models.is_empty());
        for (model, usage) in models.into_iter().flatten() {
            let total = Spend {
                output_tokens: usage["outputTokens"].as_i64(),
                micro_usd: micro_usd(&usage["costUSD"]),
                ..input(&usage["inputTokens"], &usage["cacheReadInputTokens"], &usage["cacheCreationInputTokens"])
            };
            self.link.report(Update::SpentInAll { model: Some(model.clone()), total });
        }
        // Its total of zero is true only if no response had begun.
        if models.is_none() && self.model.is_none() && !self.link.is_stopping() {
            let total = Spend { micro_usd: micro_usd(&result["total_cost_usd"]), ..Spend::default() };
            self.link.report(Update::SpentInAll { model: None, total });
        }
    }
}

pub fn tool_call(id: &Value, name: &Value, input: &Value) -> ToolCall {
    let kind = match name.as_str().unwrap_or_default() {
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
    ToolCall { id: text(id), name: text(name), kind, detail: tool_detail(input).unwrap_or_default(), paths }
}

fn take_blocks(message: &mut Value) -> Vec<Value> {
    message.pointer_mut("/message/content").and_then(Value::as_array_mut).map(std::mem::take).unwrap_or_default()
}

/// The API counts cached input apart from the rest.
fn input(fresh: &Value, cache_read: &Value, cache_written: &Value) -> Spend {
    let input_tokens =
        [fresh, cache_read, cache_written].into_iter().filter_map(Value::as_i64).reduce(i64::saturating_add);
    Spend { input_tokens, cached_tokens: cache_read.as_i64(), ..Spend::default() }
}

fn windows(info: &Value) -> impl Iterator<Item = PlanWindow> {
    // A server that is only busy rejects too, and names no reset.
    let is_refused = info["status"] == "rejected" && info["resetsAt"].is_number() && info["isUsingOverage"] != true;
    let limiting = info["rateLimitType"].as_str().unwrap_or("plan");
    let window = move |name: &str, figures: &Value| PlanWindow {
        name: name.into(),
        used_percent: figures["utilization"].as_f64().map(|share| share * 100.0),
        resets_at: figures["resetsAt"].as_i64().and_then(|seconds| Timestamp::from_second(seconds).ok()),
        exhausted: is_refused && name == limiting,
        model: name.strip_prefix("seven_day_").filter(|word| matches!(*word, "opus" | "sonnet")).map(String::from),
    };
    let listed =
        info["unifiedWindows"].as_object().into_iter().flatten().map(move |(name, figures)| window(name, figures));
    let refusing =
        (is_refused && info["unifiedWindows"][limiting]["resetsAt"].is_null()).then(|| window(limiting, info));
    listed.chain(refusing)
}
