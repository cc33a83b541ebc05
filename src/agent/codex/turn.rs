//! Turns Codex's notifications into updates, and the end of its turn into an outcome.

use std::collections::VecDeque;

use serde_json::Value;

use super::tools::Tools;
use super::{errors, usage};
use crate::agent::{Link, Start, Update, failure, items, take_at, take_text, text};
use crate::task::limits::REQUEST_BYTES;
use crate::task::text::cut;
use crate::task::{PlanWindow, Result, Spend, ToolCall};

const MOST_OPEN_CALLS: usize = 64;

pub struct TurnReader {
    link: Link,
    tools: Tools,
    calls: VecDeque<OpenCall>,
    /// Whether the current message is a question or an aside that Codex sends in passing.
    is_in_passing: bool,
    total: Spend,
    windows: Vec<PlanWindow>,
    refusals: failure::LoginRefusals,
}

struct OpenCall {
    call: ToolCall,
    diff: String,
    has_output: bool,
}

impl TurnReader {
    pub fn new(link: Link, start: &Start) -> Self {
        let (calls, total, windows, refusals) = Default::default();
        Self { link, tools: Tools::new(start), calls, is_in_passing: false, total, windows, refusals }
    }

    /// An open call, with the changes that it would make.
    pub fn call(&self, id: &Value) -> Option<(ToolCall, String)> {
        self.calls.iter().find(|open| *id == open.call.id).map(|open| (open.call.clone(), open.diff.clone()))
    }

    /// An error ends the turn.
    pub fn read(&mut self, method: &str, mut params: Value) -> Result<()> {
        self.link.report(Update::Alive);
        let delta = take_text(&mut params, "/delta").unwrap_or_default();
        match method {
            "item/agentMessage/delta" if !self.is_in_passing => self.link.report(Update::Text(delta)),
            "item/reasoning/summaryTextDelta" | "item/reasoning/textDelta" => {
                self.link.report(Update::Reasoning(delta))
            }
            "item/commandExecution/outputDelta" => {
                let open = self.calls.iter_mut().filter(|open| params["itemId"] == open.call.id);
                open.for_each(|open| open.has_output = true);
                self.link.report(Update::ToolOutput { call: text(&params["itemId"]), text: delta });
            }
            "item/started" => self.start_item(&params["item"]),
            "item/completed" => self.end_item(take_at(&mut params, "/item")),
            "rawResponse/completed" => {
                self.refusals.note_response();
                self.charge(&params);
            }
            "thread/tokenUsage/updated" => self.raise_total(usage::spend(&params["tokenUsage"]["total"])),
            "account/rateLimits/updated" => {
                self.windows = usage::windows(&params["rateLimits"]);
                self.windows.iter().for_each(|window| self.link.report(Update::Window(window.clone())));
            }
            "model/rerouted" => self.link.report(Update::Model(text(&params["toModel"]))),
            "error" if params["willRetry"] == true => return self.note_retry(&params["error"]),
            _ => {}
        }
        Ok(())
    }

    /// Subagents are turned off. Should one run all the same, it costs, but does not speak for the turn.
    pub fn read_subagent(&self, method: &str, params: &Value) {
        self.link.report(Update::Alive);
        if method == "rawResponse/completed" {
            self.charge(params);
        }
    }

    pub fn finish(&self, turn: &Value) -> Result<()> {
        if turn["error"]["codexErrorInfo"] == "usageLimitExceeded" {
            usage::exhausted(self.windows.clone()).for_each(|window| self.link.report(Update::Window(window)));
        }
        match text(&turn["status"]).as_str() {
            "completed" => Ok(()),
            "failed" => Err(errors::from_turn(&turn["error"])),
            status => Err(failure::cut_short(status)),
        }
    }

    /// An item of a stored turn.
    pub fn replay(&mut self, item: &Value) {
        self.start_item(item);
        self.end_item(item.clone());
    }

    fn start_item(&mut self, item: &Value) {
        if item["type"] == "agentMessage" {
            self.is_in_passing = item["delivery"] == "async";
            if !self.is_in_passing {
                self.link.report(Update::NewMessage);
            }
        } else if item["type"] == "userMessage" {
            self.link.steering.note_heard(|steer| item["content"][0]["text"] == steer.text);
        } else if let Some(call) = self.tools.call(item) {
            self.link.report(Update::ToolStarted(call.clone()));
            self.calls.truncate(MOST_OPEN_CALLS);
            let diffs = items(&item["changes"]).iter().filter_map(|change| change["diff"].as_str());
            let diff = diffs.map(|diff| cut(diff, 2 * REQUEST_BYTES)).collect();
            self.calls.push_front(OpenCall { call, diff, has_output: false });
        }
    }

    fn end_item(&mut self, mut item: Value) {
        if item["type"] == "agentMessage" {
            let said = take_text(&mut item, "/text").unwrap_or_default();
            return self.link.report(if item["delivery"] == "async" {
                Update::Notice(said)
            } else {
                Update::Answer(said)
            });
        }
        let at = self.calls.iter().position(|open| item["id"] == open.call.id);
        let Some(OpenCall { call, has_output, .. }) = at.and_then(|at| self.calls.remove(at)) else { return };
        // A quick command's output comes only here.
        if let Some(text) = take_text(&mut item, "/aggregatedOutput").filter(|_| !has_output) {
            self.link.report(Update::ToolOutput { call: call.id.clone(), text });
        }
        for part in items(&item["contentItems"]) {
            self.link.report(Update::ToolOutput { call: call.id.clone(), text: text(&part["text"]) });
        }
        let succeeded = item["status"].as_str().is_none_or(|status| status == "completed");
        self.link.report(Update::ToolEnded { call: call.id, succeeded });
    }

    fn charge(&self, response: &Value) {
        self.link.report(Update::Spent { model: None, spend: usage::spend(&response["usage"]) });
    }

    /// Codex repeats its total after a response that had no usage, which must not pass for a report.
    fn raise_total(&mut self, total: Spend) {
        if total != self.total {
            self.total = total;
            self.link.report(Update::SpentInAll { model: None, total });
        }
    }

    fn note_retry(&mut self, cause: &Value) -> Result<()> {
        let error = errors::from_turn(cause);
        if !errors::is_refusal(cause) {
            self.link.report(Update::Uncounted);
        }
        self.link.report(Update::Retrying(error.message.clone()));
        self.refusals.note_retry(error)
    }
}
