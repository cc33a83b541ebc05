//! One adapter for each wire protocol. Adapters know nothing of MCP, SQL or budgets.
//!
//! An adapter has two steps. It brings the agent up to where it knows nothing of the task and calls
//! [`Link::ready`]; that yields the [`Turn`], which it runs while it reports [`Update`]s. After each
//! prompt it asks [`Link::next_prompt`] for another.

mod acp;
mod asking;
mod authorities;
mod claude;
pub(crate) mod clip;
pub(crate) mod codex;
pub mod demo;
pub mod dsh;
mod failure;
mod launcher;
mod npm;
mod renewal;
mod settings;
mod steering;
pub mod toolbox;
mod wire;

use std::path::PathBuf;
use std::sync::Arc;

use futures::future::BoxFuture;
use tokio::sync::{SetOnce, mpsc, oneshot};
use tokio_util::sync::CancellationToken;

pub use acp::copilot::hook_main;
pub use asking::Ask;
pub use launcher::Launcher;
pub use renewal::{RenewalPermit, RenewalWatch};
pub use settings::{DenyScope, Situation, deny_rules, instruction_sources, vendor_setup};
pub use steering::Steering;
pub use wire::Wire;

use crate::config::{Paths, Protocol, Provider};
use crate::host::Environment;
use crate::host::locate::Program;
use crate::policy::capabilities::Capabilities;
use crate::policy::{Handshake, Launch, Turn};
use crate::sandbox::{PathGate, Sandbox};
use crate::task::limits::{ANSWER_BYTES, EXCERPT_BYTES};
use crate::task::{Code, Error, NativeThread, PlanWindow, Position, Purpose, Reply, Result, Spend, ToolCall};

/// How and where an agent was started.
pub struct Start {
    pub launch: Launch,
    pub directory: PathBuf,
    /// The supervisor's private directory.
    pub scratch: PathBuf,
    /// `None` for an agent that errand starts no process for.
    pub sandbox: Option<Arc<dyn Sandbox>>,
    pub toolbox: toolbox::Toolbox,
    pub renewal: RenewalWatch,
    /// For a spare whose launch has [`Purpose::NamedLater`].
    pub later_purpose: Arc<SetOnce<Purpose>>,
}

/// An agent's process, just started.
pub struct AgentProcess {
    pub wire: Wire,
    /// For any further program of the agent's that its adapter needs.
    pub launcher: Launcher,
    /// The agent may renew its login as it starts.
    pub permit: RenewalPermit,
}

impl Start {
    /// Returns once the launch says which thread to open.
    async fn await_thread(&mut self) {
        if self.launch.purpose == Purpose::NamedLater {
            self.launch.purpose = self.later_purpose.wait().await.clone();
        }
    }

    /// Where the agent's process starts. Its session is in [`Self::directory`] either way.
    pub fn process_directory(&self) -> PathBuf {
        self.launch.starts_in().map_or_else(|| self.empty_directory(), PathBuf::from)
    }

    pub fn empty_directory(&self) -> PathBuf {
        if self.launch.directory.is_some() { self.scratch.join("empty") } else { self.directory.clone() }
    }
}

/// All that the rest of errand knows of a protocol.
pub struct Adapter {
    capabilities: fn(&Provider) -> Capabilities,
    locate: fn(&Provider, &Environment, &Paths) -> Option<Program>,
    drive: fn(Start, Option<AgentProcess>, Link) -> BoxFuture<'static, Result<()>>,
}

fn adapter(protocol: Protocol) -> Adapter {
    match protocol {
        Protocol::Acp => acp::adapter::ADAPTER,
        Protocol::Claude => claude::adapter::ADAPTER,
        Protocol::Codex => codex::adapter::ADAPTER,
        Protocol::Dsh => dsh::adapters::HEADLESS,
        Protocol::DshDesktop => dsh::adapters::DESKTOP,
    }
}

pub fn capabilities(provider: &Provider) -> Capabilities {
    (adapter(provider.protocol).capabilities)(provider)
}

/// The provider's program, if it is installed.
pub fn locate(provider: &Provider, ambient: &Environment, paths: &Paths) -> Option<Program> {
    (adapter(provider.protocol).locate)(provider, ambient, paths)
}

/// Speaks to an agent until its turn is over. `Ok` means that the agent says it is done.
pub async fn drive(start: Start, process: Option<AgentProcess>, link: Link) -> Result<()> {
    (adapter(start.launch.protocol).drive)(start, process, link).await
}

fn locate_program(provider: &Provider, ambient: &Environment, paths: &Paths) -> Option<Program> {
    let search_path = provider.env.get("PATH").or(ambient.get("PATH"));
    let environment = search_path.map(|path| ("PATH".to_owned(), path.clone())).into_iter().collect();
    crate::host::locate::find(provider.command.first()?, &provider.install_dirs, &environment, paths)
}

/// For an adapter whose capabilities promise it a process.
fn started(process: Option<AgentProcess>) -> Result<AgentProcess> {
    process.ok_or_else(|| Error::internal("reach the agent", "its process was not started"))
}

/// What an agent does, in errand's terms. The texts are raw; the supervisor scrubs and bounds them.
#[derive(Debug)]
pub enum Update {
    /// More of the answer.
    Text(String),
    /// What was said so far was an aside or is void: the next text starts the answer afresh.
    NewMessage,
    /// The whole answer, as the agent itself names it. It replaces the streamed text.
    Answer(String),
    Reasoning(String),
    /// Again with the same id, it brings details that were missing.
    ToolStarted(ToolCall),
    ToolOutput {
        call: String,
        text: String,
    },
    ToolEnded {
        call: String,
        succeeded: bool,
    },
    /// The agent refused a call by itself.
    Denied(ToolCall),
    Model(String),
    /// What one model response cost. Without a model, it is the current one's.
    Spent {
        model: Option<String>,
        spend: Spend,
    },
    /// A running total for the turn. It may cover responses that were reported singly too.
    SpentInAll {
        model: Option<String>,
        total: Spend,
    },
    /// A response may have cost something that will never be reported, as when its stream was dropped.
    Uncounted,
    /// A model request failed for this reason, and the agent will send it again.
    Retrying(String),
    Window(PlanWindow),
    /// The turn has reached its thread, or has got further in it.
    Position(Position),
    /// In a history query: one of the directory's threads, or what the user asked in the thread being read.
    Listed(NativeThread),
    Prompt(String),
    Notice(String),
    Log(String),
    /// Nothing to show, but the agent is not stalled.
    Alive,
}

/// What an adapter tells its supervisor.
pub enum Message {
    Ready(Handshake, oneshot::Sender<Turn>),
    Update(Update),
    Ask(Ask, oneshot::Sender<Reply>),
    /// The reply is the next prompt, if there is one, or the error to end with.
    TurnEnded(Result<()>, oneshot::Sender<Result<Option<String>>>),
    Ended(Result<()>),
}

/// An adapter's line to its supervisor.
#[derive(Clone)]
pub struct Link {
    messages: mpsc::UnboundedSender<Message>,
    stop: CancellationToken,
    pub steering: Steering,
    pub path_gate: PathGate,
}

impl Link {
    /// The queue needs no bound: [`Wire`] yields to the supervisor, on the same thread, as it reads.
    pub fn new(stop: CancellationToken) -> (Self, mpsc::UnboundedReceiver<Message>) {
        let (messages, receiver) = mpsc::unbounded_channel();
        (Self { messages, stop, steering: Steering::default(), path_gate: PathGate::default() }, receiver)
    }

    pub fn send(&self, message: Message) {
        // A supervisor that no longer listens is about to end the adapter.
        let _ = self.messages.send(message);
    }

    pub fn report(&self, update: Update) {
        if let Update::ToolEnded { call, .. } | Update::Denied(ToolCall { id: call, .. }) = &update {
            self.path_gate.open_for(call);
        }
        self.send(Message::Update(update));
    }

    /// Ends the first step, and waits for the task.
    pub async fn ready(&self, handshake: Handshake) -> Result<Turn> {
        let (reply, turn) = oneshot::channel();
        self.send(Message::Ready(handshake, reply));
        turn.await.map_err(|_| Error::new(Code::Cancelled, "the agent was given no task"))
    }

    /// Tells how a turn ended. Returns a further prompt for the same session, if there is one.
    pub async fn next_prompt(&self, outcome: Result<()>) -> Result<Option<String>> {
        let (reply, prompt) = oneshot::channel();
        self.send(Message::TurnEnded(outcome, reply));
        prompt.await.unwrap_or(Ok(None))
    }

    /// Resolves when the turn must stop, for good or for a message. The adapter then cancels it through its protocol, and
    /// goes on reporting until the agent confirms, so that the last usage is not lost.
    pub async fn stopping(&self) {
        self.stop.run_until_cancelled(self.steering.interrupted()).await;
    }

    /// Whether it is for good.
    pub fn is_stopping(&self) -> bool {
        self.stop.is_cancelled()
    }
}

/// Grows a text to just past the limit for an answer, and no further.
fn append(text: &mut String, more: String) {
    if text.is_empty() {
        *text = more;
    } else if text.len() <= ANSWER_BYTES {
        text.push_str(crate::task::text::cut(&more, ANSWER_BYTES + 1024 - text.len()));
    }
}

/// The most telling argument of a tool call.
fn tool_detail(input: &serde_json::Value) -> Option<String> {
    let fields = ["command", "file_path", "filePath", "fileName", "url", "pattern", "path", "query"];
    fields.iter().find_map(|field| input[field].as_str()).map(excerpt)
}

/// The start of a text that will be shown on one line. Only the supervisor shortens it that far, once it has
/// removed secrets: cut or respaced first, they would not be recognised.
fn excerpt(text: &str) -> String {
    crate::task::text::cut(text.trim_start(), EXCERPT_BYTES).into()
}
