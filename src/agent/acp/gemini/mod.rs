//! The dialect of Gemini CLI and of its fork Qwen Code, each with errand's plugin in it. The plugin holds the agent
//! to its tools, so an agent in which it has not spoken gets no task.

mod instructions;
mod policies;
pub mod qwen;

use std::path::PathBuf;
use std::time::SystemTime;

use serde::Deserialize;
use serde_json::Value;

pub use instructions::adjust_instructions;
pub use policies::deny_rules;

use super::dialect::Quirks;
use super::messages::{AcpToolCall, parse_or_log};
use crate::agent::settings::{inert_json, named_path};
use crate::agent::{Link, Situation, Update, excerpt, failure, tool_detail};
use crate::config::{Paths, Provider};
use crate::host::Environment;
use crate::policy::{Model, Payer, Turn, VendorSetup};
use crate::task::{Code, Error, Purpose, Result, ToolCall, ToolKind};

const EVENT_METHOD: &str = "_errand/plugin";
/// The plugin reads it. It lists what is denied by settings that the agent itself does not load.
const RULES_FILE: &str = "denials.json";

pub fn setup(situation: &Situation) -> Result<VendorSetup> {
    let mut setup = VendorSetup { settings_files: policies::policy_files(situation)?, ..VendorSetup::default() };
    let exclusions = situation.deny_scope.as_ref().map(policies::withheld_tools).transpose()?;
    setup.files.insert(RULES_FILE.into(), inert_json(&exclusions.unwrap_or_default())?.to_string());
    if *situation.purpose == Purpose::OneShot {
        setup.env.insert("ERRAND_ONE_SHOT".into(), "1".into());
    }
    Ok(setup)
}

/// The user's `.gemini`. The variable names the folder around it.
fn own_folder(provider: &Provider, ambient: &Environment, paths: &Paths) -> PathBuf {
    named_path("GEMINI_CLI_HOME", provider, ambient).unwrap_or_else(|| paths.home.clone()).join(".gemini")
}

#[derive(Deserialize)]
#[serde(tag = "type", rename_all = "snake_case", rename_all_fields = "camelCase")]
enum PluginEvent {
    /// The agent has taken up this login. Qwen Code has one for each model, and names that too.
    Login { payer: Payer, model: Option<String> },
    /// It could not, perhaps only because its vendor was out of reach.
    NoLogin { is_outage: bool },
    /// The model that answers.
    Model { name: String },
    /// A request that failed is sent again.
    Retry { cause: String },
    /// What the model has said in this step is void.
    Restart,
    /// A response may have cost more than was reported.
    Uncounted,
    /// The model called a tool that is hidden from it, or that the user's rules deny.
    Denied {
        name: String,
        #[serde(default)]
        input: Value,
    },
}

#[derive(Default)]
pub(super) struct GeminiQuirks {
    payer: Option<Payer>,
    model: Option<String>,
    is_outage: bool,
}

impl Quirks for GeminiQuirks {
    fn is_login_unchecked(&self, _environment: &Environment, _since: SystemTime) -> bool {
        self.is_outage
    }

    fn payer(&self) -> Result<Payer> {
        let unconfined = || Error::new(Code::UnsupportedVersion, "errand's plugin did not load in the agent");
        self.payer.clone().ok_or_else(unconfined)
    }

    /// Qwen Code adds the way of logging in to a model's id, as in `name(openai)` or `$runtime|openai|name(openai)`.
    /// Its flag takes only the name.
    fn rename_model(&self, model: &mut Model) {
        if let Some((name, _)) = model.id.strip_suffix(')').and_then(|id| id.rsplit_once('(')) {
            model.id = name.rsplit('|').next().unwrap_or(name).to_owned();
        }
    }

    /// Qwen Code takes its default model when its settings lack the one that it was started with.
    fn prepare(&self, turn: &mut Turn, _offered: &[Model]) -> Result<()> {
        // The launch has chosen the model. One that is set by the protocol, Qwen Code saves as the user's default.
        turn.restores_defaults = false;
        match (&turn.launched_model, &self.model) {
            (Some(launched), Some(taken)) if launched != taken => {
                Err(Error::new(Code::UnknownModel, format!("the agent would run `{taken}` in place of `{launched}`")))
            }
            _ => Ok(()),
        }
    }

    fn read_greeting(&mut self, method: &str, params: Value, link: &Link) {
        self.read_notification(method, params, link);
    }

    fn read_notification(&mut self, method: &str, params: Value, link: &Link) -> bool {
        if method == EVENT_METHOD
            && let Some(event) = parse_or_log(method, params, link)
        {
            self.read(event, link);
        }
        false
    }

    fn is_own_prompt(&self, text: &str) -> bool {
        ["<session_context>", "[Function Response: "].iter().any(|start| text.starts_with(start))
    }

    /// Qwen Code tells such a call's arguments only when it asks about it, or runs it.
    fn is_placeholder(&self, call: &AcpToolCall) -> bool {
        call.meta["phase"] == "preparing"
    }

    /// Gemini CLI gives no arguments, so its plugin makes the line the title.
    fn asked_command<'a>(&self, asked: &'a AcpToolCall) -> Option<&'a str> {
        let line = asked.raw_input["command"].as_str().or(asked.title.as_deref());
        line.filter(|_| asked.kind.as_deref() == Some("execute"))
    }

    fn announces_by_asking(&self) -> bool {
        true
    }
}

impl GeminiQuirks {
    fn read(&mut self, event: PluginEvent, link: &Link) {
        match event {
            PluginEvent::Login { payer, model } => *self = Self { payer: Some(payer), model, is_outage: false },
            PluginEvent::NoLogin { is_outage } => self.is_outage = is_outage,
            PluginEvent::Model { name } => link.report(Update::Model(name)),
            PluginEvent::Retry { cause } => link.report(Update::Retrying(failure::in_words(&cause))),
            PluginEvent::Restart => link.report(Update::NewMessage),
            PluginEvent::Uncounted => link.report(Update::Uncounted),
            PluginEvent::Denied { name, input } => link.report(Update::Denied(ToolCall {
                id: String::new(),
                name: excerpt(&name),
                kind: ToolKind::Other,
                detail: tool_detail(&input).unwrap_or_default(),
                paths: Vec::new(),
            })),
        }
    }
}
