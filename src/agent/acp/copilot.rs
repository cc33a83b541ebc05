//! What Copilot adds to ACP. It ends every turn with `end_turn`, failed or not, and only its raw
//! events tell the answer, the errors and the credits apart.

use std::collections::BTreeSet;
use std::fs::{File, FileType, TryLockError};
use std::mem::take;
use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use super::turn::tokens;
use crate::agent::npm::{self, PROCESSOR, SYSTEM};
use crate::agent::settings::{Situation, read_json};
use crate::agent::{Link, Update, append, failure, items, take_at, take_text, text};
use crate::policy::{Model, Turn, VendorSetup};
use crate::task::{Code, Error, Purpose, Result, Spend};

pub const EVENT_METHOD: &str = "github.com/copilot/sessionEvent";

/// Other agents ignore it.
pub fn subscription() -> Value {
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
    json!({"github.com/copilot": {"events": events}})
}

#[derive(Default)]
pub struct RawEvents {
    /// The id of the message being streamed, and its text so far.
    message: Value,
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
}

impl RawEvents {
    /// Returns whether the event was a final answer.
    pub fn read(&mut self, mut event: Value, link: &Link) -> bool {
        let is_subagent = !event["agentId"].is_null();
        let mut data = take_at(&mut event, "/data");
        match event["type"].as_str().unwrap_or_default() {
            "assistant.usage" => {
                let model = take_text(&mut data, "/model");
                if !is_subagent {
                    model.iter().for_each(|model| link.report(Update::Model(model.clone())));
                    self.note_finish(&data);
                }
                link.report(Update::Spent { model, spend: spend(&data) });
            }
            "session.compaction_start" => self.open_compactions += 1,
            "session.compaction_complete" => {
                self.open_compactions = self.open_compactions.saturating_sub(1);
                let usage = &data["compactionTokensUsed"];
                if usage.is_object() {
                    link.report(Update::Spent {
                        model: usage["model"].as_str().map(String::from),
                        spend: spend(usage),
                    });
                } else {
                    link.report(Update::Uncounted);
                }
            }
            "model.call_failure" => match data["statusCode"].as_i64() {
                Some(status) => self.last_failure = format!("the API answered {status}"),
                None => {
                    self.last_failure = "the connection failed".into();
                    link.report(Update::Uncounted);
                }
            },
            "assistant.turn_retry" => link.report(Update::Retrying(take(&mut self.last_failure))),
            _ if is_subagent => {}
            "assistant.message_delta" => {
                self.enter(take_at(&mut data, "/messageId"), link);
                self.stream(take_text(&mut data, "/deltaContent").unwrap_or_default(), link);
            }
            "assistant.message" => {
                let content = take_text(&mut data, "/content").unwrap_or_default();
                self.has_answer = !content.trim().is_empty() && items(&data["toolRequests"]).is_empty();
                self.enter(take_at(&mut data, "/messageId"), link);
                self.complete(content, link);
                return self.has_answer;
            }
            "session.error" => {
                let message = text(&data["message"]);
                self.error = Some(match data["errorType"].as_str() {
                    Some("authentication") => Error::new(Code::NotLoggedIn, message),
                    Some("rate_limit" | "quota") => Error::new(Code::QuotaExhausted, message),
                    _ => failure::from_api(data["statusCode"].as_i64(), &message),
                });
            }
            _ => {}
        }
        false
    }

    /// A broken stream is retried as a new message, which takes its place.
    fn enter(&mut self, message: Value, link: &Link) {
        if self.message == message {
            return;
        }
        self.message = message;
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
        self.message = json!("completed");
        if !self.is_cut_off {
            let mut answer = take(&mut self.continued);
            append(&mut answer, take(&mut self.streamed));
            if !answer.is_empty() {
                link.report(Update::Answer(answer));
            }
        }
    }

    fn note_finish(&mut self, usage: &Value) {
        self.is_cut_off = usage["finishReason"] == "length";
        self.error = if usage["contentFilterTriggered"] == true {
            Some(failure::cut_short("a content filter blocked the response"))
        } else {
            self.is_cut_off.then(|| failure::cut_short("the model reached its output limit"))
        };
    }

    pub fn end(&mut self, usage: &Value, is_rejected: bool, link: &Link) -> Result<()> {
        if self.open_compactions > 0 {
            link.report(Update::Uncounted);
        }
        // The session's total makes up for events that were dropped.
        let total = tokens(usage);
        if total != Spend::default() {
            link.report(Update::SpentInAll { model: None, total });
        }
        match self.error.take() {
            Some(error) => Err(error),
            None if self.has_answer || is_rejected => Ok(()),
            None => Err(Error::new(Code::NoAnswer, "Copilot ended its turn without an answer")),
        }
    }
}

fn spend(usage: &Value) -> Spend {
    let nano_credits = usage["copilotUsage"]["totalNanoAiu"].as_f64().map(|nano| nano as i64);
    Spend { nano_credits, cached_tokens: usage["cacheReadTokens"].as_i64(), ..tokens(usage) }
}

/// Under ACP, Copilot takes its default model when the plan lacks the one that it was started with. Asked for that
/// one by the protocol, it refuses. With a model provider of the user's own, it lists none.
pub fn insist_on_model(turn: &mut Turn, offered: &[Model]) {
    let current = offered.iter().find(|model| model.is_default);
    if turn.launched_model.is_some() && current.is_some_and(|model| Some(&model.id) != turn.launched_model.as_ref()) {
        turn.model = turn.launched_model.clone();
    }
}

/// Copilot has no switch for the user's MCP servers, so each is turned off by name, plugins' included.
pub fn setup(situation: &Situation) -> Result<VendorSetup> {
    let home = situation.home("COPILOT_HOME", "~/.copilot");
    if let Purpose::Resume(thread) = situation.purpose {
        check_free(&home, thread)?;
    }
    let mut servers = BTreeSet::new();
    collect_servers(&read_json(&home.join("mcp-config.json"))?, &mut servers);
    let pattern = format!("{}/installed-plugins/*/*", glob::Pattern::escape(&home.to_string_lossy()));
    for plugin in glob::glob(&pattern).into_iter().flatten().flatten() {
        let manifests =
            ["", ".plugin", ".github/plugin", ".claude-plugin"].map(|folder| plugin.join(folder).join("plugin.json"));
        let mut files = [".mcp.json", "mcp.json", ".github/mcp.json"].map(|name| plugin.join(name)).to_vec();
        // Copilot loads nothing from a plugin's file that is broken.
        for manifest in manifests.iter().filter_map(|file| read_json(file).ok()) {
            match &manifest["mcpServers"] {
                Value::String(file) => files.push(plugin.join(file)),
                Value::Array(several) => files.extend(several.iter().map(|file| plugin.join(text(file)))),
                inline => collect_servers(inline, &mut servers),
            }
        }
        files.iter().filter_map(|file| read_json(file).ok()).for_each(|config| collect_servers(&config, &mut servers));
    }
    // It saves a fifth of each start. It holds code, as that folder does, which no command may write to.
    let compile_cache = ("NODE_COMPILE_CACHE".into(), home.join("errand-compile-cache").to_string_lossy().into());
    Ok(VendorSetup {
        env: [compile_cache].into_iter().filter(|_| !situation.confinement.commands).collect(),
        program: situation.program.and_then(|program| behind_npm_launcher(&program.path)),
        args: servers.iter().map(|name| format!("--disable-mcp-server={name}")).collect(),
        ..VendorSetup::default()
    })
}

/// The launcher stays where it has a build for musl to choose too.
fn behind_npm_launcher(program: &Path) -> Option<PathBuf> {
    let build_for = |system: &str| {
        let native = format!("@github/copilot-{system}-{PROCESSOR}/copilot");
        npm::behind_launcher(program, "@github/copilot", "npm-loader.js", &native)
    };
    build_for(SYSTEM).filter(|_| build_for("linuxmusl").is_none())
}

/// Copilot would let two processes write one session. Each locks a file `inuse.PID.hold` while it has it open.
fn check_free(home: &Path, thread: &str) -> Result<()> {
    let holder = |entry: std::fs::DirEntry| {
        let pid = entry.file_name().to_str()?.strip_prefix("inuse.")?.strip_suffix(".hold")?.to_owned();
        entry.file_type().ok().filter(FileType::is_file)?;
        matches!(File::open(entry.path()).ok()?.try_lock(), Err(TryLockError::WouldBlock)).then_some(pid)
    };
    let mut entries = std::fs::read_dir(home.join("session-state").join(thread)).into_iter().flatten().flatten();
    entries
        .find_map(holder)
        .map_or(Ok(()), |pid| Err(failure::held(thread, &format!("another Copilot (process {pid})"))))
}

fn collect_servers(config: &Value, names: &mut BTreeSet<String>) {
    let servers = config.get("mcpServers").or(config.get("servers")).unwrap_or(config);
    names.extend(servers.as_object().into_iter().flatten().map(|(name, _)| name.clone()));
}
