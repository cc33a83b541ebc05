//! Turns an ACP session's notifications into updates, and judges how a prompt ended.

use std::collections::VecDeque;

use serde_json::Value;

use super::copilot::{self, RawEvents};
use crate::agent::toolbox::Toolbox;
use crate::agent::{Link, Update, append, excerpt, failure, items, take_text, text, tool_detail};
use crate::task::text::label;
use crate::task::{Error, Result, Spend, ToolCall, ToolKind, Unit};

/// Updates and permission requests may leave out what an earlier message said of the call.
const REMEMBERED_CALLS: usize = 256;
const REMEMBERED_REJECTIONS: usize = 8;

/// ACP has usage only for a whole prompt. An agent, or a plugin in it, may send this after each model
/// response, with the same fields and `usd`.
const RESPONSE_USAGE_METHOD: &str = "_errand/usage";
/// Likewise after a model request that failed, with its `message`, its HTTP `status`, and `willRetry`.
const API_ERROR_METHOD: &str = "_errand/api_error";

pub enum Ending {
    Done,
    /// A rejection ended the turn before an answer came. Lists the calls, for the agent.
    Rejected(String),
}

pub struct TurnReader {
    link: Link,
    /// Present for Copilot, whose plain chunks mix notices and errors into the answer.
    raw_events: Option<RawEvents>,
    calls: VecDeque<ToolCall>,
    /// The running command whose output is passed on as it comes, and that output so far.
    live: Option<(String, String)>,
    /// The names under which agents know the tools that errand relays.
    relayed: Vec<String>,
    /// Rejected since the agent last said anything.
    rejected: Vec<String>,
    is_prompting: bool,
    has_spoken: bool,
    /// A tool call came between this text and the last.
    needs_break: bool,
    reports_each_response: bool,
    /// The model has said something since the last report of usage.
    is_response_open: bool,
    /// Of the last model request. It is the prompt's outcome, whatever the reply says.
    api_error: Option<Error>,
    /// What the session had cost before the turn, if the agent said so as it opened it.
    earlier_cost: f64,
    /// While a session's history is read: the pieces of the user's message so far.
    replayed_prompt: Option<String>,
}

impl TurnReader {
    pub fn new(link: Link) -> Self {
        let (calls, rejected) = Default::default();
        Self {
            link,
            raw_events: None,
            calls,
            live: None,
            relayed: Vec::new(),
            rejected,
            is_prompting: false,
            has_spoken: false,
            needs_break: false,
            reports_each_response: false,
            is_response_open: false,
            api_error: None,
            earlier_cost: 0.0,
            replayed_prompt: None,
        }
    }

    pub fn identify(&mut self, agent_info: &Value) {
        self.raw_events = (agent_info["name"] == "Copilot").then(RawEvents::default);
    }

    pub fn note_relayed(&mut self, toolbox: &Toolbox) {
        for (server, tools) in toolbox.tools() {
            let names = |tool: &Value| ['-', '_'].map(|joint| format!("{server}{joint}{}", text(&tool["name"])));
            self.relayed.extend(tools.iter().flat_map(names));
        }
    }

    /// What the agent said to earlier prompts is no part of the next answer.
    pub fn begin_answer(&mut self) {
        self.has_spoken = false;
        self.raw_events.iter_mut().for_each(|raw_events| *raw_events = RawEvents::default());
    }

    pub fn begin(&mut self) {
        self.is_prompting = true;
        self.rejected.clear();
    }

    /// What follows is the session's history, which Copilot too sends as plain chunks.
    pub fn begin_replay(&mut self) {
        (self.is_prompting, self.raw_events, self.replayed_prompt) = (true, None, Some(String::new()));
    }

    pub fn end_replayed_prompt(&mut self) {
        if let Some(prompt) = self.replayed_prompt.as_mut().filter(|prompt| !prompt.is_empty()) {
            self.link.report(Update::Prompt(std::mem::take(prompt)));
            self.has_spoken = false;
        }
    }

    pub fn read(&mut self, method: &str, mut params: Value) {
        // A greeting before the prompt is not part of the answer.
        if !self.is_prompting || !params.is_object() {
            self.earlier_cost = params["update"]["cost"]["amount"].as_f64().unwrap_or(self.earlier_cost);
            return;
        }
        self.link.report(Update::Alive);
        if method == "session/update" {
            self.read_update(params["update"].take());
        } else if method == RESPONSE_USAGE_METHOD {
            (self.reports_each_response, self.api_error) = (true, None);
            self.is_response_open = false;
            let micro_usd = params["usd"].as_f64().map(|usd| Unit::Usd.to_count(usd));
            self.link.report(Update::Spent { model: None, spend: Spend { micro_usd, ..tokens(&params) } });
        } else if method == API_ERROR_METHOD {
            self.api_error = Some(failure::from_api(params["status"].as_i64(), &text(&params["message"])));
            let will_retry = params["willRetry"] == true;
            if will_retry {
                self.link.report(Update::Retrying(text(&params["message"])));
            }
            // Without a status, nothing shows that the request was turned down.
            if self.is_response_open || (will_retry && params["status"].is_null()) {
                self.link.report(Update::Uncounted);
            }
            // A retry says it all again.
            self.link.report(Update::NewMessage);
            self.has_spoken = false;
        } else if method == copilot::EVENT_METHOD && self.raw_events.get_or_insert_default().read(params, &self.link) {
            self.rejected.clear();
        }
    }

    fn read_update(&mut self, mut update: Value) {
        match &mut self.replayed_prompt {
            Some(prompt) if update["sessionUpdate"] == "user_message_chunk" => {
                return append(prompt, text(&update["content"]["text"]));
            }
            _ => self.end_replayed_prompt(),
        }
        let kind = text(&update["sessionUpdate"]);
        self.is_response_open |= matches!(kind.as_str(), "agent_message_chunk" | "agent_thought_chunk");
        match kind.as_str() {
            "agent_message_chunk" if self.raw_events.is_none() => {
                let Some(text) = take_text(&mut update, "/content/text") else { return };
                if !text.trim().is_empty() {
                    self.rejected.clear();
                    if std::mem::take(&mut self.needs_break) && self.has_spoken {
                        self.link.report(Update::Text("\n\n".into()));
                    }
                    self.has_spoken = true;
                }
                self.link.report(Update::Text(text));
            }
            "agent_thought_chunk" => {
                self.link.report(Update::Reasoning(take_text(&mut update, "/content/text").unwrap_or_default()))
            }
            "tool_call" | "tool_call_update" => self.read_tool(update),
            "usage_update" => {
                // OpenCode says zero for a model whose price it does not know.
                let Some(amount) = update["cost"]["amount"].as_f64().filter(|amount| *amount > 0.0) else { return };
                let amount = if amount < self.earlier_cost { amount } else { amount - self.earlier_cost };
                let total = match text(&update["cost"]["currency"]).to_lowercase().as_str() {
                    "usd" => Spend { micro_usd: Some(Unit::Usd.to_count(amount)), ..Spend::default() },
                    "credits" => Spend { nano_credits: Some(Unit::Credits.to_count(amount)), ..Spend::default() },
                    _ => return,
                };
                self.link.report(Update::SpentInAll { model: None, total });
            }
            _ => {}
        }
    }

    fn read_tool(&mut self, mut update: Value) {
        self.needs_break = true;
        let call = self.describe(&update);
        self.calls.retain(|known| known.id != call.id);
        self.calls.truncate(REMEMBERED_CALLS);
        self.calls.push_front(call.clone());
        let (id, is_command) = (call.id.clone(), call.kind == ToolKind::Execute);
        self.link.report(Update::ToolStarted(call));
        if let Some(status @ ("completed" | "failed")) = update["status"].as_str() {
            let succeeded = status == "completed";
            let parts = update["content"].as_array_mut().into_iter().flatten();
            let shown = self.live.take_if(|(live, _)| *live == id).map(|(_, shown)| shown).unwrap_or_default();
            for mut text in parts.filter_map(|part| take_text(part, "/content/text")) {
                if text.starts_with(&shown) {
                    text.drain(..shown.len());
                }
                self.link.report(Update::ToolOutput { call: id.clone(), text });
            }
            // Copilot tells why a call failed only here.
            if let Some(text) = take_text(&mut update, "/rawOutput/message").filter(|_| !succeeded) {
                self.link.report(Update::ToolOutput { call: id.clone(), text });
            }
            self.link.report(Update::ToolEnded { call: id, succeeded });
        } else if is_command && update["sessionUpdate"] == "tool_call_update" && update["status"] != "pending" {
            self.read_live_output(id, update["content"][0]["content"]["text"].as_str().unwrap_or_default());
        }
    }

    /// Each update repeats the output so far. Of commands that run side by side, only the first is followed.
    fn read_live_output(&mut self, id: String, output: &str) {
        if output.is_empty() {
            return;
        }
        let (live, shown) = self.live.get_or_insert_with(|| (id.clone(), String::new()));
        if let Some(more) = output.strip_prefix(shown.as_str()).filter(|more| *live == id && !more.is_empty()) {
            *shown += more;
            self.link.report(Update::ToolOutput { call: id, text: more.into() });
        }
    }

    /// The call that a permission request is about. Whatever the tool, Copilot asks for an outside path as
    /// a read and OpenCode as `other`, so the kind that was announced counts.
    pub fn asked_call(&self, asked: &Value) -> ToolCall {
        let mut call = self.describe(asked);
        // OpenCode asks before it has announced the call's arguments.
        if let (None, Some(path)) = (tool_detail(&asked["rawInput"]), asked["locations"][0]["path"].as_str()) {
            call.detail = excerpt(path);
        }
        match self.calls.iter().find(|known| known.id == call.id) {
            Some(known) if matches!(call.kind, ToolKind::Read | ToolKind::Other) && known.kind != ToolKind::Other => {
                ToolCall { kind: known.kind, name: known.name.clone(), ..call }
            }
            _ => call,
        }
    }

    fn describe(&self, fields: &Value) -> ToolCall {
        let id = excerpt(&text(&fields["toolCallId"]));
        let known = self.calls.iter().find(|known| known.id == id);
        let named = fields["kind"].as_str().map(|name| {
            let kind = match name {
                "read" | "search" => ToolKind::Read,
                "edit" | "delete" | "move" => ToolKind::Edit,
                "execute" => ToolKind::Execute,
                "fetch" => ToolKind::Fetch,
                "think" => ToolKind::Think,
                _ => ToolKind::Other,
            };
            (excerpt(name), kind)
        });
        let (name, kind) =
            named.or(known.map(|known| (known.name.clone(), known.kind))).unwrap_or(("other".into(), ToolKind::Other));
        // Copilot guesses a relayed tool's kind from its name. A shell call's title is the model's description.
        let title = fields["title"].as_str().filter(|title| fields["rawInput"]["description"] != *title);
        let own_name = title.or(known.map(|known| known.name.as_str()));
        let relayed = self.relayed.iter().find(|name| own_name == Some(name));
        let (name, kind) = relayed.map_or((name, kind), |name| (name.clone(), ToolKind::Other));
        let mut paths: Vec<_> =
            items(&fields["locations"]).iter().filter_map(|place| place["path"].as_str()).map(Into::into).collect();
        if paths.is_empty() {
            paths = known.map(|known| known.paths.clone()).unwrap_or_default();
        }
        // A title is often the model's own wording, so the real argument comes first.
        let detail = tool_detail(&fields["rawInput"])
            .or(known.map(|known| known.detail.clone()))
            .or(fields["title"].as_str().map(excerpt));
        ToolCall { id, name, kind, detail: detail.unwrap_or_default(), paths }
    }

    pub fn note_rejection(&mut self, call: ToolCall) {
        if self.rejected.len() < REMEMBERED_REJECTIONS {
            self.rejected.push(label(&format!("{} {}", call.name, call.detail)));
        }
        self.link.report(Update::Denied(call));
    }

    pub fn end(&mut self, reply: Result<Value>) -> Result<Ending> {
        let ending = reply.and_then(|reply| self.judge(&reply));
        self.api_error.take().map_or(ending, Err)
    }

    fn judge(&mut self, reply: &Value) -> Result<Ending> {
        let (usage, is_rejected) = (&reply["usage"], !self.rejected.is_empty());
        match &mut self.raw_events {
            Some(raw_events) => raw_events.end(usage, is_rejected, &self.link)?,
            None if usage.is_object() && !self.reports_each_response => {
                self.link.report(Update::Spent { model: None, spend: tokens(usage) })
            }
            None => {}
        }
        match reply["stopReason"].as_str() {
            Some("end_turn" | "cancelled") if is_rejected => Ok(Ending::Rejected(self.rejected.join("; "))),
            Some("end_turn") => Ok(Ending::Done),
            reason => Err(failure::cut_short(reason.unwrap_or("no reason given"))),
        }
    }
}

/// Agents differ in whether cached input is part of `inputTokens`; their total settles it.
pub fn tokens(usage: &Value) -> Spend {
    let count = |field: &str| usage[field].as_i64();
    let output_tokens = count("outputTokens").map(|output| output.saturating_add(count("thoughtTokens").unwrap_or(0)));
    let by_total = count("totalTokens").zip(output_tokens).map(|(total, output)| total.saturating_sub(output));
    Spend {
        input_tokens: count("inputTokens").max(by_total),
        output_tokens,
        cached_tokens: count("cachedReadTokens"),
        ..Spend::default()
    }
}
