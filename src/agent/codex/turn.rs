//! Turns Codex's notifications into updates, and the end of its turn into an outcome.

use std::collections::VecDeque;
use std::time::SystemTime;

use super::messages::{
    CodexCallStatus, CodexDelivery, CodexErrorKind, CodexItem, CodexNotification, CodexTokenCounts, CodexTurnEnd,
    CodexTurnError, CodexTurnStatus,
};
use super::{errors, tools, usage};
use crate::agent::{Link, Update, failure};
use crate::task::{PlanWindow, Result, Spend, ToolCall};

const MOST_OPEN_CALLS: usize = 64;

pub struct CodexTurnReader {
    link: Link,
    calls: VecDeque<OpenCodexCall>,
    /// Whether the current message is a question or an aside that Codex sends in passing.
    is_in_passing: bool,
    total: Spend,
    windows: Vec<PlanWindow>,
    refusals: failure::LoginRefusals,
    last_response_at: Option<SystemTime>,
    has_ended_unauthorized: bool,
}

/// A call that has started and not yet ended.
struct OpenCodexCall {
    call: ToolCall,
    has_output: bool,
}

impl CodexTurnReader {
    pub fn new(link: Link) -> Self {
        Self {
            link,
            calls: VecDeque::new(),
            is_in_passing: false,
            total: Spend::default(),
            windows: Vec::new(),
            refusals: failure::LoginRefusals::default(),
            last_response_at: None,
            has_ended_unauthorized: false,
        }
    }

    pub fn open_call(&self, id: &str) -> Option<&ToolCall> {
        self.calls.iter().map(|open| &open.call).find(|call| call.id == id)
    }

    /// An error ends the turn.
    pub fn read(&mut self, notification: CodexNotification) -> Result<()> {
        self.link.report(Update::Alive);
        match notification {
            CodexNotification::MessageDelta { delta } if !self.is_in_passing => self.link.report(Update::Text(delta)),
            CodexNotification::ReasoningDelta { delta } => self.link.report(Update::Reasoning(delta)),
            CodexNotification::CommandOutputDelta { item_id, delta } => {
                for open in self.calls.iter_mut().filter(|open| open.call.id == item_id) {
                    open.has_output = true;
                }
                self.link.report(Update::ToolOutput { call: item_id, text: delta });
            }
            CodexNotification::ItemStarted { item } => self.start_item(&item),
            CodexNotification::ItemCompleted { item } => self.end_item(item),
            CodexNotification::ResponseCompleted { usage } => {
                self.refusals.note_response();
                self.last_response_at = Some(SystemTime::now());
                self.charge(usage);
            }
            CodexNotification::TokenUsageUpdated { token_usage } => self.raise_total(usage::spend(token_usage.total)),
            CodexNotification::RateLimitsUpdated { rate_limits } => {
                self.windows = usage::windows(&rate_limits);
                for window in &self.windows {
                    self.link.report(Update::Window(window.clone()));
                }
            }
            CodexNotification::ModelRerouted { to_model } => self.link.report(Update::Model(to_model)),
            CodexNotification::RequestFailed { error, will_retry: true } => return self.note_retry(&error),
            _ => {}
        }
        Ok(())
    }

    /// Subagents are turned off. Should one run all the same, it costs, but does not speak for the turn.
    pub fn read_subagent(&self, notification: CodexNotification) {
        self.link.report(Update::Alive);
        if let CodexNotification::ResponseCompleted { usage } = notification {
            self.charge(usage);
        }
    }

    /// If the turn ended because a login that had worked could not be renewed: when it last worked.
    pub fn take_lost_login(&mut self) -> Option<SystemTime> {
        if std::mem::take(&mut self.has_ended_unauthorized) { self.last_response_at } else { None }
    }

    pub fn finish(&mut self, turn: CodexTurnEnd) -> Result<()> {
        self.has_ended_unauthorized =
            matches!(turn.error, Some(CodexTurnError { kind: Some(CodexErrorKind::Unauthorized), .. }));
        if let Some(CodexTurnError { kind: Some(CodexErrorKind::UsageLimitExceeded), .. }) = turn.error {
            for window in usage::exhausted(self.windows.clone()) {
                self.link.report(Update::Window(window));
            }
        }
        match (turn.status, turn.error) {
            (CodexTurnStatus::Completed, _) => Ok(()),
            (CodexTurnStatus::Failed, Some(error)) => Err(errors::from_turn(&error)),
            (CodexTurnStatus::Failed, None) => Err(failure::cut_short("failed")),
            (CodexTurnStatus::Other(status), _) => Err(failure::cut_short(&status)),
        }
    }

    /// An item of a stored turn.
    pub fn replay(&mut self, item: CodexItem) {
        self.start_item(&item);
        self.end_item(item);
    }

    fn start_item(&mut self, item: &CodexItem) {
        match item {
            CodexItem::AgentMessage { delivery, .. } => {
                self.is_in_passing = *delivery == Some(CodexDelivery::Async);
                if !self.is_in_passing {
                    self.link.report(Update::NewMessage);
                }
            }
            CodexItem::UserMessage { content } => {
                let heard = content.first().and_then(|part| part.text.as_ref());
                self.link.steering.note_heard(|steer| heard == Some(&steer.text));
            }
            _ => self.start_call(item),
        }
    }

    fn start_call(&mut self, item: &CodexItem) {
        let Some(call) = tools::call_of(item) else { return };
        self.link.report(Update::ToolStarted(call.clone()));
        self.calls.truncate(MOST_OPEN_CALLS);
        self.calls.push_front(OpenCodexCall { call, has_output: false });
    }

    fn end_item(&mut self, item: CodexItem) {
        match item {
            CodexItem::AgentMessage { text, delivery: Some(CodexDelivery::Async) } => {
                self.link.report(Update::Notice(text));
            }
            CodexItem::AgentMessage { text, .. } => self.link.report(Update::Answer(text)),
            CodexItem::CommandExecution { id, status, aggregated_output, .. } => {
                // A quick command's output comes only here.
                let was_streamed = self.calls.iter().any(|open| open.call.id == id && open.has_output);
                let output = if was_streamed { None } else { aggregated_output };
                self.end_call(id, status, output);
            }
            CodexItem::NamedToolCall { id, status, content_items, .. } => {
                let output = content_items.into_iter().flatten().filter_map(|part| part.text);
                self.end_call(id, status, output);
            }
            CodexItem::FileChange { id, status, .. } => self.end_call(id, status, None),
            CodexItem::ImageView { id, .. } | CodexItem::WebSearch { id, .. } => {
                self.end_call(id, CodexCallStatus::Completed, None);
            }
            CodexItem::UserMessage { .. } | CodexItem::Reasoning { .. } | CodexItem::Other => {}
        }
    }

    fn end_call(&mut self, id: String, status: CodexCallStatus, output: impl IntoIterator<Item = String>) {
        let Some(at) = self.calls.iter().position(|open| open.call.id == id) else { return };
        self.calls.remove(at);
        for text in output {
            self.link.report(Update::ToolOutput { call: id.clone(), text });
        }
        self.link.report(Update::ToolEnded { call: id, succeeded: status == CodexCallStatus::Completed });
    }

    /// Without counts, the response's cost is unknown.
    fn charge(&self, counts: Option<CodexTokenCounts>) {
        let spend = counts.map(usage::spend).unwrap_or_default();
        self.link.report(Update::Spent { model: None, spend });
    }

    /// Codex repeats its total after a response that had no usage, which must not pass for a report.
    fn raise_total(&mut self, total: Spend) {
        if total != self.total {
            self.total = total;
            self.link.report(Update::SpentInAll { model: None, total });
        }
    }

    fn note_retry(&mut self, cause: &CodexTurnError) -> Result<()> {
        let error = errors::from_turn(cause);
        if !errors::is_refusal(cause) {
            self.link.report(Update::Uncounted);
        }
        self.link.report(Update::Retrying(error.message.clone()));
        self.refusals.note_retry(error)
    }
}
