//! Turns an ACP session's notifications into updates, and judges how a prompt ended.

use std::collections::{HashSet, VecDeque};

use agent_client_protocol::v1::schema::{self, Cost, StopReason, ToolCallStatus};
use serde::Deserialize;
use serde::de::value::StrDeserializer;
use serde_json::Value;

use super::dialect::SpokenDialect;
use super::messages::{
    AcpToolCall, AcpUpdate, ApiErrorKind, ApiErrorNotification, OrNewer, PromptOutcome, ResponseUsageNotification,
    ToolOutputPart, UpdateNotification, parse_or_log,
};
use super::shell_calls;
use crate::agent::toolbox::Toolbox;
use crate::agent::{Link, Update, append, excerpt, failure, tool_detail};
use crate::policy::permission;
use crate::policy::tools::SHELL_CALL;
use crate::task::text::label;
use crate::task::{Code, Error, Result, Spend, ToolCall, ToolKind, Unit};

/// Updates and permission requests may leave out what an earlier message said of the call.
const REMEMBERED_CALLS: usize = 256;
const REMEMBERED_REJECTIONS: usize = 8;

pub enum PromptEnding {
    Done,
    /// A rejection ended the turn before an answer came. Lists the calls, for the agent.
    Rejected(String),
}

/// Of the call that a permission request is about.
pub enum CallStage {
    /// The agent reports it under another id or not at all, so no end will come.
    Unannounced,
    Open,
    /// The agent had queued the request.
    Ended,
}

pub struct AcpTurnReader {
    link: Link,
    pub dialect: SpokenDialect,
    calls: VecDeque<ToolCall>,
    /// The ids of those that have ended, or whose prompt has.
    ended: HashSet<String>,
    /// The running command whose output is passed on as it comes, and that output so far.
    live: Option<(String, String)>,
    /// The names under which agents know the tools that errand relays.
    relayed: Vec<String>,
    has_shell_tool: bool,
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

impl AcpTurnReader {
    pub fn new(link: Link, dialect: SpokenDialect) -> Self {
        Self {
            link,
            dialect,
            calls: VecDeque::new(),
            ended: HashSet::new(),
            live: None,
            relayed: Vec::new(),
            has_shell_tool: false,
            rejected: Vec::new(),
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

    pub fn note_toolbox(&mut self, toolbox: &Toolbox) {
        self.has_shell_tool = toolbox.has_shell();
        for (server, tool) in toolbox.relayed_tool_names() {
            self.relayed.push(format!("{server}-{tool}"));
            self.relayed.push(format!("{server}_{tool}"));
        }
    }

    /// What the agent said to earlier prompts is no part of the next answer.
    pub fn begin_answer(&mut self) {
        self.has_spoken = false;
        self.dialect.quirks.begin_answer();
    }

    pub fn begin(&mut self) {
        self.is_prompting = true;
        self.rejected.clear();
    }

    /// What follows is the session's history, which comes as plain chunks in every dialect.
    pub fn begin_replay(&mut self) {
        self.is_prompting = true;
        self.replayed_prompt = Some(String::new());
    }

    pub fn end_replayed_prompt(&mut self) {
        if let Some(prompt) = self.replayed_prompt.as_mut().filter(|prompt| !prompt.is_empty()) {
            self.link.report(Update::Prompt(std::mem::take(prompt)));
            self.has_spoken = false;
        }
    }

    pub fn read(&mut self, method: &str, params: Value) {
        if !self.is_prompting {
            return self.read_greeting(method, params);
        }
        self.link.report(Update::Alive);
        match method {
            UpdateNotification::METHOD => {
                if let Some(UpdateNotification { update }) = parse_or_log(method, params, &self.link) {
                    self.read_update(update);
                }
            }
            ResponseUsageNotification::METHOD => match parse_or_log(method, params, &self.link) {
                Some(usage) => self.read_response_usage(usage),
                None => self.link.report(Update::Uncounted),
            },
            ApiErrorNotification::METHOD => {
                if let Some(error) = parse_or_log(method, params, &self.link) {
                    self.read_api_error(error);
                }
            }
            _ if self.replayed_prompt.is_some() => {}
            _ => {
                self.dialect.note_notification(method);
                let has_answered = self.dialect.quirks.read_notification(method, params, &self.link);
                if has_answered {
                    self.rejected.clear();
                }
            }
        }
    }

    /// What comes before the prompt is no part of the answer. Of ACP's own, only the session's cost so far matters.
    fn read_greeting(&mut self, method: &str, params: Value) {
        if method != UpdateNotification::METHOD {
            return self.dialect.quirks.read_greeting(method, params, &self.link);
        }
        if let Some(UpdateNotification { update }) = parse_or_log(method, params, &self.link)
            && let AcpUpdate::UsageUpdate { cost: Some(cost) } = update
        {
            // A new session that was opened beside it has cost nothing.
            self.earlier_cost = self.earlier_cost.max(cost.amount);
        }
    }

    fn read_response_usage(&mut self, usage: ResponseUsageNotification) {
        self.reports_each_response = true;
        self.api_error = None;
        self.is_response_open = false;
        let micro_usd = usage.usd.map(|usd| Unit::Usd.to_count(usd));
        self.link.report(Update::Spent { model: usage.model, spend: Spend { micro_usd, ..usage.tokens.spend() } });
    }

    fn read_api_error(&mut self, mut error: ApiErrorNotification) {
        error.message = failure::in_words(&error.message);
        // A response's last words can arrive after its failure, which is told again as the retry begins.
        let has_late_words = self.api_error.is_some() && self.has_spoken;
        self.api_error = Some(match error.kind {
            Some(ApiErrorKind::RateLimited) => Error::new(Code::RateLimited, &error.message),
            Some(ApiErrorKind::QuotaExhausted) => Error::new(Code::QuotaExhausted, &error.message),
            Some(ApiErrorKind::Other) | None => failure::from_api(error.status, &error.message),
        });
        let will_retry = error.will_retry == Some(true);
        if will_retry || has_late_words {
            self.link.report(Update::Retrying(error.message));
        }
        // Without a status, nothing shows that the request was turned down.
        if self.is_response_open || (will_retry && error.status.is_none()) {
            self.link.report(Update::Uncounted);
        }
        // A retry says it all again.
        self.link.report(Update::NewMessage);
        self.has_spoken = false;
    }

    fn read_update(&mut self, update: AcpUpdate) {
        if !matches!(update, AcpUpdate::UserMessageChunk { .. }) {
            self.end_replayed_prompt();
        }
        match update {
            AcpUpdate::UserMessageChunk { content } => {
                let text = content.text.unwrap_or_default();
                if let Some(prompt) = &mut self.replayed_prompt
                    && !self.dialect.quirks.is_own_prompt(&text)
                {
                    append(prompt, text);
                }
            }
            AcpUpdate::AgentMessageChunk { content } => {
                self.is_response_open = true;
                let is_answer = self.replayed_prompt.is_some() || !self.dialect.quirks.reports_answer_itself();
                if is_answer && let Some(text) = content.text {
                    self.read_answer(text);
                }
            }
            AcpUpdate::AgentThoughtChunk { content } => {
                self.is_response_open = true;
                self.link.report(Update::Reasoning(content.text.unwrap_or_default()));
            }
            AcpUpdate::ToolCall(fields) => self.read_tool(fields, false),
            AcpUpdate::ToolCallUpdate(fields) => self.read_tool(fields, true),
            AcpUpdate::UsageUpdate { cost: Some(cost) } => self.read_cost(&cost),
            AcpUpdate::UsageUpdate { cost: None } | AcpUpdate::Unknown => {}
        }
    }

    fn read_answer(&mut self, text: String) {
        if !text.trim().is_empty() {
            self.rejected.clear();
            if std::mem::take(&mut self.needs_break) && self.has_spoken {
                self.link.report(Update::Text("\n\n".into()));
            }
            self.has_spoken = true;
        }
        self.link.report(Update::Text(text));
    }

    fn read_cost(&self, cost: &Cost) {
        // Zero is what an agent says for a model whose price it does not know.
        if cost.amount <= 0.0 {
            return;
        }
        let amount = if cost.amount < self.earlier_cost { cost.amount } else { cost.amount - self.earlier_cost };
        let total = match cost.currency.to_lowercase().as_str() {
            "usd" => Spend { micro_usd: Some(Unit::Usd.to_count(amount)), ..Spend::default() },
            "credits" => Spend { nano_credits: Some(Unit::Credits.to_count(amount)), ..Spend::default() },
            _ => return,
        };
        self.link.report(Update::SpentInAll { model: None, total });
    }

    fn read_tool(&mut self, fields: AcpToolCall, is_update: bool) {
        self.needs_break = true;
        if self.dialect.quirks.is_placeholder(&fields) {
            return;
        }
        let call = self.describe(&fields);
        let was_reported = self.known(&call.id).is_some_and(|known| !permission::is_errands_shell(known));
        self.remember(call.clone());
        if !is_update {
            self.ended.remove(&call.id);
            self.dialect.quirks.note_announcement(&call, &fields.raw_input);
        }
        // The shell tool reports its calls itself.
        if permission::is_errands_shell(&call) {
            if was_reported {
                self.link.report(Update::ToolEnded { call: call.id, succeeded: true });
            }
            return;
        }
        let id = call.id.clone();
        let is_command = call.kind == ToolKind::Execute;
        if is_command && awaits_arguments(&fields) {
            return;
        }
        self.link.report(Update::ToolStarted(call));
        match fields.status {
            Some(OrNewer::Known(ToolCallStatus::Completed)) => self.end_tool(id, fields, true),
            Some(OrNewer::Known(ToolCallStatus::Failed)) => self.end_tool(id, fields, false),
            Some(OrNewer::Known(ToolCallStatus::Pending)) => {}
            _ if is_command && is_update => {
                let first = fields.content.into_iter().flatten().next();
                self.read_live_output(id, &first.and_then(ToolOutputPart::into_text).unwrap_or_default());
            }
            _ => {}
        }
    }

    fn remember(&mut self, call: ToolCall) {
        self.calls.retain(|known| known.id != call.id);
        if self.calls.len() > REMEMBERED_CALLS
            && let Some(oldest) = self.calls.pop_back()
        {
            self.ended.remove(&oldest.id);
        }
        self.calls.push_front(call);
    }

    fn end_tool(&mut self, id: String, fields: AcpToolCall, succeeded: bool) {
        let shown = self.live.take_if(|(live, _)| *live == id).map(|(_, shown)| shown).unwrap_or_default();
        for mut text in fields.content.into_iter().flatten().filter_map(ToolOutputPart::into_text) {
            if text.starts_with(&shown) {
                text.drain(..shown.len());
            }
            self.link.report(Update::ToolOutput { call: id.clone(), text });
        }
        if !succeeded && let Some(text) = self.dialect.quirks.failure_text(fields.raw_output) {
            self.link.report(Update::ToolOutput { call: id.clone(), text });
        }
        self.ended.insert(id.clone());
        self.link.report(Update::ToolEnded { call: id, succeeded });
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

    /// Returns the call that a permission request is about.
    pub fn note_request(&mut self, asked: &AcpToolCall) -> ToolCall {
        let call = self.asked_call(asked);
        if self.dialect.quirks.announces_by_asking() && self.known(&call.id).is_none() {
            self.remember(call.clone());
            self.link.report(Update::ToolStarted(call.clone()));
        }
        call
    }

    /// Whatever the tool, agents ask for an outside path as a read or as `other`, so the kind that was announced counts.
    fn asked_call(&self, asked: &AcpToolCall) -> ToolCall {
        let mut call = self.describe(asked);
        if let Some(detail) = self.dialect.quirks.asked_detail(asked) {
            call.detail = detail;
        }
        match self.known(&call.id) {
            // An earlier message cannot vouch for a request that is not about errand's shell tool.
            Some(known) if permission::is_errands_shell(known) => call,
            Some(known) if matches!(call.kind, ToolKind::Read | ToolKind::Other) && known.kind != ToolKind::Other => {
                ToolCall { kind: known.kind, name: known.name.clone(), ..call }
            }
            _ => call,
        }
    }

    pub fn stage_of(&self, call: &ToolCall) -> CallStage {
        match self.known(&call.id) {
            None => CallStage::Unannounced,
            Some(_) if self.ended.contains(&call.id) && !self.dialect.quirks.announces_by_asking() => CallStage::Ended,
            Some(_) => CallStage::Open,
        }
    }

    fn known(&self, id: &str) -> Option<&ToolCall> {
        self.calls.iter().find(|known| known.id == id)
    }

    fn describe(&self, fields: &AcpToolCall) -> ToolCall {
        let id = excerpt(&fields.tool_call_id);
        let known = self.known(&id);
        let is_errands_shell = self.has_shell_tool && shell_calls::is_errands(fields, known);
        // An agent may guess a relayed tool's kind from its name, so that is not believed.
        let (name, kind) = match (self.relayed_name(fields, known), &fields.kind, known) {
            _ if is_errands_shell => (SHELL_CALL.into(), ToolKind::Execute),
            (Some(relayed), _, _) => (relayed.clone(), ToolKind::Other),
            (None, Some(word), _) => (excerpt(word), tool_kind(word)),
            (None, None, Some(known)) if permission::is_errands_shell(known) => ("execute".into(), ToolKind::Execute),
            (None, None, Some(known)) => (known.name.clone(), known.kind),
            (None, None, None) => ("other".into(), ToolKind::Other),
        };
        let mut paths: Vec<_> = fields.locations.iter().flatten().map(|location| location.path.clone()).collect();
        if paths.is_empty() {
            paths = known.map(|known| known.paths.clone()).unwrap_or_default();
        }
        // A title is often the model's own wording, so the real argument comes first.
        let detail = tool_detail(&fields.raw_input)
            .or(known.map(|known| known.detail.clone()))
            .or(fields.title.as_deref().map(excerpt));
        ToolCall { id, name, kind, detail: detail.unwrap_or_default(), paths }
    }

    fn relayed_name(&self, fields: &AcpToolCall, known: Option<&ToolCall>) -> Option<&String> {
        // A shell call's title is the model's description, which could imitate a tool's name.
        let title = fields.title.as_deref().filter(|title| fields.raw_input["description"] != *title);
        let own_name = title.or(known.map(|known| known.name.as_str()))?;
        self.relayed.iter().find(|name| *name == own_name)
    }

    pub fn note_rejection(&mut self, call: ToolCall) {
        if self.rejected.len() < REMEMBERED_REJECTIONS {
            self.rejected.push(label(&format!("{} {}", call.name, call.detail)));
        }
        self.link.report(Update::Denied(call));
    }

    pub fn end(&mut self, reply: Result<PromptOutcome>) -> Result<PromptEnding> {
        self.link.path_gate.open();
        self.ended.extend(self.calls.iter().map(|call| call.id.clone()));
        let ending = reply.and_then(|reply| self.judge(reply));
        self.api_error.take().map_or(ending, Err)
    }

    fn judge(&mut self, reply: PromptOutcome) -> Result<PromptEnding> {
        let is_rejected = !self.rejected.is_empty();
        let usage = reply.usage.map(|tokens| tokens.spend());
        let is_counted = self.reports_each_response || self.dialect.quirks.reports_answer_itself();
        if !is_counted && let Some(spend) = usage {
            self.link.report(Update::Spent { model: None, spend });
        }
        self.dialect.quirks.end_prompt(usage, is_rejected, &self.link)?;
        match reply.stop_reason {
            OrNewer::Known(StopReason::EndTurn | StopReason::Cancelled) if is_rejected => {
                Ok(PromptEnding::Rejected(self.rejected.join("; ")))
            }
            OrNewer::Known(StopReason::EndTurn) => Ok(PromptEnding::Done),
            OrNewer::Known(reason) => Err(failure::cut_short(serde_json::json!(reason).as_str().unwrap_or_default())),
            OrNewer::Newer(reason) => Err(failure::cut_short(&reason)),
        }
    }
}

/// An agent may announce a call by its tool's name alone, while the model still writes the arguments.
fn awaits_arguments(fields: &AcpToolCall) -> bool {
    let is_pending = fields.status == Some(OrNewer::Known(ToolCallStatus::Pending));
    let has_bare_name = fields.title.as_ref().is_some_and(|title| !title.contains(' '));
    is_pending && has_bare_name && fields.raw_input.is_object() && tool_detail(&fields.raw_input).is_none()
}

fn tool_kind(word: &str) -> ToolKind {
    let word = StrDeserializer::<serde::de::value::Error>::new(word);
    match schema::ToolKind::deserialize(word).unwrap_or_default() {
        schema::ToolKind::Read | schema::ToolKind::Search => ToolKind::Read,
        schema::ToolKind::Edit | schema::ToolKind::Delete | schema::ToolKind::Move => ToolKind::Edit,
        schema::ToolKind::Execute => ToolKind::Execute,
        schema::ToolKind::Fetch => ToolKind::Fetch,
        schema::ToolKind::Think => ToolKind::Think,
        _ => ToolKind::Other,
    }
}
