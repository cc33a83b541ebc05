//! Copilot's dialect of ACP. It ends every turn with `end_turn`, failed or not, and its plain chunks mix notices and
//! errors into the answer. Only its raw events tell the answer, the errors and the credits apart.

mod file_calls;
mod outage;
mod settings;
mod unasked;
mod user_hooks;

use std::ffi::OsString;
use std::mem::take;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::time::SystemTime;

use agent_client_protocol::v1::schema::Meta;
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::{Value, json};

pub use settings::{deny_rules, setup};

use super::dialect::Quirks;
use super::messages::{AcpTokenCounts, parse_or_log};
use crate::agent::{Link, Start, Update, append, failure};
use crate::host::Environment;
use crate::policy::{Model, Turn};
use crate::sandbox::hooks::RUN_HOOK;
use crate::task::{Code, Error, Result, Spend, ToolCall};
use file_calls::FileCalls;

pub(super) const AGENT_NAME: &str = "Copilot";
pub(super) const EVENT_METHOD: &str = "github.com/copilot/sessionEvent";

/// Runs errand's hook or one of the user's, if that is what this process was started for.
pub fn hook_main(arguments: &[OsString]) -> Option<ExitCode> {
    let outcome = match arguments {
        [_, first, plugin] if first == file_calls::AWAIT_GATE => file_calls::await_gate(plugin.as_ref()),
        [_, first, shell, rest @ ..] if first == RUN_HOOK => user_hooks::run_hook(shell, rest),
        _ => return None,
    };
    // Copilot takes this status as a denial, whatever the event.
    Some(outcome.unwrap_or(ExitCode::from(2)))
}

/// Asks for each [`CopilotEvent`]. Other agents ignore it.
pub(super) fn subscription() -> Meta {
    let events = [
        "assistant.message_delta",
        "assistant.message",
        "assistant.usage",
        "assistant.turn_retry",
        "model.call_failure",
        "session.compaction_start",
        "session.compaction_complete",
        "session.error",
    ];
    Meta::from_iter([("github.com/copilot".into(), json!({"events": events}))])
}

#[derive(Deserialize)]
#[serde(tag = "type")]
enum CopilotEvent {
    /// A piece of a message.
    #[serde(rename = "assistant.message_delta")]
    MessageDelta { data: CopilotDelta },
    /// A whole message.
    #[serde(rename = "assistant.message")]
    Message { data: CopilotMessage },
    /// What a model response cost, and how it ended.
    #[serde(rename = "assistant.usage")]
    Usage { data: CopilotUsage },
    /// The request that last failed is sent again.
    #[serde(rename = "assistant.turn_retry")]
    Retry,
    /// A model request failed.
    #[serde(rename = "model.call_failure")]
    CallFailure { data: CopilotCallFailure },
    /// A model begins to summarise the history.
    #[serde(rename = "session.compaction_start")]
    CompactionStart,
    /// It has finished, or failed.
    #[serde(rename = "session.compaction_complete")]
    CompactionComplete { data: CopilotCompaction },
    /// The turn has failed.
    #[serde(rename = "session.error")]
    Error { data: CopilotError },
    #[serde(other)]
    Unknown,
}

/// Read beside the event, since flattening the two into one type would copy the event's text.
#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
struct CopilotEventLabel {
    #[serde(rename = "type")]
    kind: String,
    /// Set on a subagent's events.
    agent_id: Option<IgnoredAny>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct CopilotDelta {
    message_id: String,
    delta_content: String,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct CopilotMessage {
    message_id: String,
    content: String,
    tool_requests: Option<Vec<IgnoredAny>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct CopilotUsage {
    model: Option<String>,
    #[serde(flatten)]
    tokens: AcpTokenCounts,
    cache_read_tokens: Option<i64>,
    /// A model provider of the user's own charges no credits.
    copilot_usage: Option<CopilotCredits>,
    finish_reason: Option<String>,
    content_filter_triggered: Option<bool>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct CopilotCredits {
    total_nano_aiu: Option<f64>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct CopilotCallFailure {
    /// There is none if the connection failed.
    status_code: Option<i64>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct CopilotCompaction {
    compaction_tokens_used: Option<CopilotUsage>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct CopilotError {
    error_type: Option<String>,
    status_code: Option<i64>,
    message: String,
}

/// The raw output of a call that failed.
#[derive(Deserialize)]
struct CopilotToolFailure {
    message: String,
}

#[derive(Default)]
pub(super) struct CopilotQuirks {
    /// The id of the message being streamed, and its text so far.
    message: Option<String>,
    streamed: String,
    /// That message hit the output limit, so the next one continues it.
    is_cut_off: bool,
    /// The messages that it continues. Copilot's answer leaves them out.
    continued: String,
    has_answer: bool,
    /// Compactions run beside the turn, which may end first.
    open_compactions: usize,
    /// Why the last model request failed.
    last_failure: String,
    error: Option<Error>,
    file_calls: Option<FileCalls>,
}

impl Quirks for CopilotQuirks {
    fn attend(&mut self, start: &Start, link: &Link) -> Result<()> {
        let failure = |cause| Error::internal("listen for Copilot's hook", cause);
        self.file_calls = FileCalls::attend(start, &link.path_gate).map_err(failure)?;
        Ok(())
    }

    fn note_announcement(&self, call: &ToolCall, input: &Value) {
        if let Some(file_calls) = &self.file_calls {
            file_calls.note_announcement(call, input);
        }
    }

    /// Under ACP, Copilot takes its default model when the plan lacks the one that it was started with. Asked for
    /// that one by the protocol, it refuses. With a model provider of the user's own, it lists none.
    fn prepare(&self, turn: &mut Turn, offered: &[Model]) -> Result<()> {
        if let Some(launched) = &turn.launched_model
            && let Some(current) = offered.iter().find(|model| model.is_default)
            && current.id != *launched
        {
            turn.model = Some(launched.clone());
        }
        Ok(())
    }

    fn is_login_unchecked(&self, environment: &Environment, since: SystemTime) -> bool {
        outage::is_github_unreachable(environment, since)
    }

    fn reports_answer_itself(&self) -> bool {
        true
    }

    fn begin_answer(&mut self) {
        *self = Self { file_calls: self.file_calls.take(), ..Self::default() };
    }

    fn read_notification(&mut self, method: &str, params: Value, link: &Link) -> bool {
        if method != EVENT_METHOD {
            return false;
        }
        let label = CopilotEventLabel::deserialize(&params).unwrap_or_default();
        match parse_or_log(method, params, link) {
            Some(event) => return self.read(event, label.agent_id.is_some(), link),
            None if label.kind == "assistant.usage" => link.report(Update::Uncounted),
            None if label.kind == "session.error" => {
                self.error = Some(Error::new(Code::AgentError, "Copilot reported an error that errand cannot read"));
            }
            None => {}
        }
        false
    }

    fn end_prompt(&mut self, usage: Option<Spend>, is_rejected: bool, link: &Link) -> Result<()> {
        if self.open_compactions > 0 {
            link.report(Update::Uncounted);
        }
        // The session's total makes up for events that were dropped.
        let total = usage.unwrap_or_default();
        if total != Spend::default() {
            link.report(Update::SpentInAll { model: None, total });
        }
        match self.error.take() {
            Some(error) => Err(error),
            None if self.has_answer || is_rejected => Ok(()),
            None => Err(Error::new(Code::NoAnswer, "Copilot ended its turn without an answer")),
        }
    }

    fn failure_text(&self, raw_output: Value) -> Option<String> {
        let failure: CopilotToolFailure = serde_json::from_value(raw_output).ok()?;
        Some(failure.message)
    }
}

impl CopilotQuirks {
    /// Returns whether the event was a final answer.
    fn read(&mut self, event: CopilotEvent, is_subagent: bool, link: &Link) -> bool {
        match event {
            CopilotEvent::Usage { data: usage } => {
                if !is_subagent {
                    if let Some(model) = &usage.model {
                        link.report(Update::Model(model.clone()));
                    }
                    self.note_finish(&usage);
                }
                link.report(spent(usage));
            }
            CopilotEvent::CompactionStart => self.open_compactions += 1,
            CopilotEvent::CompactionComplete { data } => {
                self.open_compactions = self.open_compactions.saturating_sub(1);
                link.report(data.compaction_tokens_used.map_or(Update::Uncounted, spent));
            }
            CopilotEvent::CallFailure { data } => match data.status_code {
                Some(status) => self.last_failure = format!("the API answered {status}"),
                None => {
                    self.last_failure = "the connection failed".into();
                    link.report(Update::Uncounted);
                }
            },
            CopilotEvent::Retry => link.report(Update::Retrying(take(&mut self.last_failure))),
            _ if is_subagent => {}
            CopilotEvent::MessageDelta { data: delta } => {
                self.enter(delta.message_id, link);
                self.stream(delta.delta_content, link);
            }
            CopilotEvent::Message { data: message } => {
                let calls_tools = message.tool_requests.is_some_and(|calls| !calls.is_empty());
                self.has_answer = !message.content.trim().is_empty() && !calls_tools;
                self.enter(message.message_id, link);
                self.complete(message.content, link);
                return self.has_answer;
            }
            CopilotEvent::Error { data: mut error } => {
                error.message = failure::in_words(&error.message);
                self.error = Some(match error.error_type.as_deref() {
                    Some("authentication") => Error::new(Code::NotLoggedIn, error.message),
                    Some("quota") => Error::new(Code::QuotaExhausted, error.message),
                    Some("rate_limit") => Error::new(Code::RateLimited, error.message),
                    _ => failure::from_api(error.status_code, &error.message),
                });
            }
            CopilotEvent::Unknown => {}
        }
        false
    }

    /// A broken stream is retried as a new message, which takes its place.
    fn enter(&mut self, message: String, link: &Link) {
        if self.message.as_ref() == Some(&message) {
            return;
        }
        self.message = Some(message);
        let previous = take(&mut self.streamed);
        if take(&mut self.is_cut_off) {
            append(&mut self.continued, previous);
        }
        if self.continued.is_empty() {
            link.report(Update::NewMessage);
        }
    }

    fn stream(&mut self, text: String, link: &Link) {
        append(&mut self.streamed, text.clone());
        link.report(Update::Text(text));
    }

    fn complete(&mut self, content: String, link: &Link) {
        if self.streamed.is_empty() {
            self.stream(content, link);
        } else {
            // Deltas may have been dropped.
            self.streamed = content;
        }
        self.message = None;
        if !self.is_cut_off {
            let mut answer = take(&mut self.continued);
            append(&mut answer, take(&mut self.streamed));
            if !answer.is_empty() {
                link.report(Update::Answer(answer));
            }
        }
    }

    fn note_finish(&mut self, usage: &CopilotUsage) {
        self.is_cut_off = usage.finish_reason.as_deref() == Some("length");
        self.error = if usage.content_filter_triggered == Some(true) {
            Some(failure::cut_short("a content filter blocked the response"))
        } else {
            self.is_cut_off.then(|| failure::cut_short("the model reached its output limit"))
        };
    }
}

/// The folder of a Copilot that runs with these variables.
fn home(environment: &Environment) -> Option<PathBuf> {
    match environment.get("COPILOT_HOME").filter(|home| !home.is_empty()) {
        Some(home) => Some(home.into()),
        None => Some(Path::new(environment.get("HOME")?).join(".copilot")),
    }
}

fn spent(usage: CopilotUsage) -> Update {
    let nano_credits = usage.copilot_usage.and_then(|credits| credits.total_nano_aiu).map(|nano| nano as i64);
    let spend = Spend { nano_credits, cached_tokens: usage.cache_read_tokens, ..usage.tokens.spend() };
    Update::Spent { model: usage.model, spend }
}
