//! Where an agent departs from plain ACP, and which dialect an agent is taken to speak.

use std::time::SystemTime;

use agent_client_protocol::v1::schema::Meta;
use serde_json::Value;

use super::messages::AcpToolCall;
use super::{copilot, gemini, opencode};
use crate::agent::{Link, Start};
use crate::config::Dialect;
use crate::host::Environment;
use crate::policy::{Model, Payer, Turn};
use crate::task::{Result, Spend, ToolCall};

/// Each method's default is plain ACP.
pub trait Quirks: Send {
    /// Starts what errand must serve this agent beside ACP, each time that a session has been opened.
    fn attend(&mut self, _start: &Start, _link: &Link) -> Result<()> {
        Ok(())
    }

    /// Takes the first news of a call.
    fn note_announcement(&self, _call: &ToolCall, _input: &Value) {}

    /// Whether the agent, started at `since`, asks for a login only because it could not reach its vendor.
    fn is_login_unchecked(&self, _environment: &Environment, _since: SystemTime) -> bool {
        false
    }

    /// Who pays, once the session is open. An error keeps the task from the agent.
    fn payer(&self) -> Result<Payer> {
        Ok(Payer::Unknown)
    }

    /// Gives a model that the session offers the id by which a task chooses it.
    fn rename_model(&self, _model: &mut Model) {}

    /// Takes a notification that ACP does not have, from before the first prompt.
    fn read_greeting(&mut self, _method: &str, _params: Value, _link: &Link) {}

    /// Amends the task, once the session has said which models it offers. An error refuses it.
    fn prepare(&self, _turn: &mut Turn, _offered: &[Model]) -> Result<()> {
        Ok(())
    }

    /// The answer and its usage come in the dialect's own notifications, and not in ACP's chunks and reply.
    fn reports_answer_itself(&self) -> bool {
        false
    }

    /// What the agent said to earlier prompts is no part of the next answer.
    fn begin_answer(&mut self) {}

    /// Takes a notification that ACP does not have. Returns whether it held a final answer.
    fn read_notification(&mut self, _method: &str, _params: Value, _link: &Link) -> bool {
        false
    }

    /// Takes the usage in a prompt's reply. An error is the prompt's outcome, whatever its stop reason.
    fn end_prompt(&mut self, _usage: Option<Spend>, _is_rejected: bool, _link: &Link) -> Result<()> {
        Ok(())
    }

    /// Whether the agent wrote this itself, although its history shows it as the user's.
    fn is_own_prompt(&self, _text: &str) -> bool {
        false
    }

    /// Whether this message only says that the model has begun to write a call.
    fn is_placeholder(&self, _call: &AcpToolCall) -> bool {
        false
    }

    /// Whether a permission request may be all that the agent says of a call before it runs.
    fn announces_by_asking(&self) -> bool {
        false
    }

    /// What to show of a call in a permission request, in place of its title.
    fn asked_detail(&self, _asked: &AcpToolCall) -> Option<String> {
        None
    }

    /// The whole line of a permission request for the agent's own shell, if errand is to hold it to the deny rules.
    fn asked_command<'a>(&self, _asked: &'a AcpToolCall) -> Option<&'a str> {
        None
    }

    /// Why a call failed, if the agent tells that only in the call's raw output.
    fn failure_text(&self, _raw_output: Value) -> Option<String> {
        None
    }
}

struct PlainAcp;

impl Quirks for PlainAcp {}

/// The dialect in force. The manifest chooses it. Where it does not, as in a user's own table for a known agent,
/// the agent is recognised by the name that it gives, or by a notification that only it sends. Gemini CLI is not,
/// since its dialect takes the manifest's plugin.
pub struct SpokenDialect {
    dialect: Option<Dialect>,
    pub quirks: Box<dyn Quirks>,
}

impl SpokenDialect {
    pub fn new(dialect: Option<Dialect>) -> Self {
        let quirks: Box<dyn Quirks> = match dialect {
            Some(Dialect::Copilot) => Box::new(copilot::CopilotQuirks::default()),
            Some(Dialect::Gemini) => Box::new(gemini::GeminiQuirks::default()),
            Some(Dialect::Opencode) => Box::new(opencode::OpenCodeQuirks),
            None => Box::new(PlainAcp),
        };
        Self { dialect, quirks }
    }

    /// For the client's capabilities, which are sent before the agent has given its name.
    pub fn client_meta(&self) -> Option<Meta> {
        match self.dialect {
            Some(Dialect::Copilot) | None => Some(copilot::subscription()),
            Some(Dialect::Gemini | Dialect::Opencode) => None,
        }
    }

    pub fn note_agent_name(&mut self, name: &str) {
        match name {
            copilot::AGENT_NAME => self.recognise(Dialect::Copilot),
            opencode::AGENT_NAME => self.recognise(Dialect::Opencode),
            _ => {}
        }
    }

    pub fn note_notification(&mut self, method: &str) {
        if method == copilot::EVENT_METHOD {
            self.recognise(Dialect::Copilot);
        }
    }

    fn recognise(&mut self, dialect: Dialect) {
        if self.dialect.is_none() {
            *self = Self::new(Some(dialect));
        }
    }
}
