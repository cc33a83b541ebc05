//! Codex, over `codex app-server`.

mod account;
pub mod adapter;
mod catalog;
mod deny_rules;
mod environment;
mod errors;
mod exec_server;
mod history;
mod instructions;
mod launch;
mod login;
mod messages;
mod project_rules;
mod relay;
mod requests;
mod rpc;
mod thread;
mod tools;
mod turn;
mod usage;
pub(crate) mod withheld;

use std::sync::Arc;
use std::time::{Duration, SystemTime};

use futures::StreamExt;
use futures::stream::FuturesUnordered;
use serde::de::IgnoredAny;
use serde_json::json;

pub use deny_rules::deny_rules;
pub use instructions::adjust_instructions;
pub use launch::setup;

use super::{AgentProcess, Launcher, Link, Message, Start, Update};
use crate::policy::{self, Handshake, Turn, schema};
use crate::task::{Access, Position, Result};
use catalog::CodexCatalog;
use exec_server::ExecServerConnection;
use messages::{
    CodexAuthStatus, CodexConfigReply, CodexInput, CodexModel, CodexNotification, CodexPage, CodexServerInfo,
    CodexSkillFolder, CodexStartedTurn, CodexThreadEcho,
};
use requests::CodexResponder;
use rpc::{CodexIncoming, CodexRpc, SentCodexRequest};
use thread::{CodexThread, CodexThreadSetup};
use turn::CodexTurnReader;
use usage::EarlierUsage;

/// Notifications that repeat the prompt or whole outputs, which errand has no use for.
const UNWANTED: &[&str] = &["rawResponseItem/completed", "turn/diff/updated"];
/// The characters that Codex takes in one turn.
const MOST_INPUT: usize = 1 << 20;
/// A login that was looked at this recently is not looked at again.
const FRESH_LOGIN: Duration = Duration::from_secs(2);

pub async fn drive(process: AgentProcess, mut start: Start, link: Link) -> Result<()> {
    let AgentProcess { wire, launcher, permit } = process;
    let launcher = Arc::new(launcher);
    let mut rpc = CodexRpc::new(wire, link.clone());
    let greeting = greet(&mut rpc);
    if start.launch.purpose.is_history_query() {
        login::settle_at_start(&mut rpc, permit).await?;
        rpc.reply::<CodexServerInfo>(greeting).await?;
        return history::query_history(&mut rpc, &start, &link).await;
    }
    let needs_server = start.launch.access > Access::None && start.sandbox.is_some();
    let mut exec_server = None;
    if needs_server && let Some(program) = launch::unwrapped_program(&launcher) {
        exec_server = Some(exec_server::attach(&[program], &launcher, &mut rpc, &start, &link).await?);
    }
    let asked = SettingsRequests::send(&mut rpc, &start);
    let status = login::settle_at_start(&mut rpc, permit).await?;
    let mut login = CheckedLogin { status, checked_at: SystemTime::now() };
    let server: CodexServerInfo = rpc.reply(greeting).await?;
    if needs_server && exec_server.is_none() {
        let program = launch::behind_wrapper(&launcher, server.codex_home.as_deref());
        exec_server = Some(exec_server::attach(&program, &launcher, &mut rpc, &start, &link).await?);
    }
    start.toolbox.open().await?;
    let (handshake, catalog, thread) =
        prepare(&mut rpc, &mut start, &launcher, &server, &mut login, asked, exec_server.as_ref()).await?;
    let mut turn = link.ready(handshake).await?;
    login.keep_fresh(&mut rpc, &start).await?;
    catalog.check(&thread.model, turn.effort.as_deref())?;
    catalog.check_images(&thread.model, &turn.images)?;
    link.report(Update::Model(thread.model.clone()));
    let mut reader = CodexTurnReader::new(link.clone());
    loop {
        let mut outcome = run(&mut rpc, &thread, &mut reader, &turn, &start, &link).await;
        if let Some(worked_at) = reader.take_lost_login() {
            link.report(Update::Retrying("Codex could not renew its login, which another Codex may have done".into()));
            tokio::select! {
                biased;
                () = link.stopping() => {}
                () = login::wait_for_save(server.codex_home.as_deref(), worked_at) => {}
            }
            if !link.is_stopping() {
                login::reload(&mut rpc, &start.renewal).await?;
            }
            if !link.is_stopping() {
                turn = Turn { prompt: login::CONTINUATION.into(), images: Vec::new(), ..turn };
                outcome = run(&mut rpc, &thread, &mut reader, &turn, &start, &link).await;
            }
        }
        let Some(prompt) = link.next_prompt(outcome).await? else {
            // Dropping the command server wakes two processes, which must not get ahead of the result.
            link.send(Message::Ended(Ok(())));
            tokio::task::yield_now().await;
            return Ok(());
        };
        turn = Turn { prompt, images: Vec::new(), ..turn };
    }
}

struct CheckedLogin {
    status: CodexAuthStatus,
    checked_at: SystemTime,
}

impl CheckedLogin {
    /// A spare's login may have gone stale while it waited.
    async fn keep_fresh(&mut self, rpc: &mut CodexRpc, start: &Start) -> Result<()> {
        if !self.checked_at.elapsed().is_ok_and(|age| age < FRESH_LOGIN) {
            login::renew_if_stale(rpc, &start.renewal.permit().await).await?;
            self.checked_at = SystemTime::now();
        }
        Ok(())
    }
}

fn greet(rpc: &mut CodexRpc) -> SentCodexRequest {
    let client = json!({"name": "errand", "version": env!("CARGO_PKG_VERSION")});
    let capabilities = json!({"experimentalApi": true, "optOutNotificationMethods": UNWANTED});
    let greeting = rpc.request("initialize", json!({"clientInfo": client, "capabilities": capabilities}));
    rpc.notify("initialized");
    greeting
}

/// What a thread's settings depend on. Codex answers these while it looks at its login.
struct SettingsRequests {
    settings: SentCodexRequest,
    skills: SentCodexRequest,
}

impl SettingsRequests {
    fn send(rpc: &mut CodexRpc, start: &Start) -> Self {
        Self {
            // With a `cwd`, this would list the repository's servers too, and Codex refuses to disable one that it has
            // not loaded.
            settings: rpc.request("config/read", json!({})),
            skills: rpc.request("skills/list", json!({"cwds": [start.directory]})),
        }
    }
}

/// Everything that needs no task. Requests go out together, since Codex serves them side by side.
async fn prepare(
    rpc: &mut CodexRpc,
    start: &mut Start,
    launcher: &Launcher,
    server: &CodexServerInfo,
    login: &mut CheckedLogin,
    asked: SettingsRequests,
    exec_server: Option<&ExecServerConnection>,
) -> Result<(Handshake, CodexCatalog, CodexThread)> {
    let has_tools = start.launch.access > Access::None;
    let models = rpc.request("model/list", json!({"includeHidden": true}));
    let catalog_file = if has_tools { None } else { Some(catalog::write_without_tools(start, launcher).await?) };

    let version = version(server);
    // Before a thread opens in the repository, under settings that an older Codex would pass over.
    policy::version::require("Codex", version.as_deref(), start.launch.min_version.as_ref())?;
    if server.codex_home.is_none() {
        return Err(messages::unreadable("reply to `initialize`", "missing field `codexHome`"));
    }
    let settings: CodexConfigReply = rpc.reply(asked.settings).await?;
    let payer = account::payer(&login.status, &settings.config, &start.launch.environment)?;
    let skills: CodexPage<CodexSkillFolder> = rpc.reply(asked.skills).await?;
    let mut contact = None;
    if let Some(exec_server) = exec_server {
        rpc.reply::<IgnoredAny>(exec_server.registration).await.map_err(environment::refused)?;
        // Without its server, Codex would start a turn all the same.
        contact = Some(rpc.request("environment/info", json!({"environmentId": exec_server::ENVIRONMENT})));
    }
    start.await_thread().await;
    login.keep_fresh(rpc, start).await?;
    if start.launch.purpose.thread().is_some() {
        rpc.earlier_usage = Some(EarlierUsage::default());
    }
    let setup = CodexThreadSetup { start, settings: &settings.config, skill_folders: skills.data, catalog_file };
    let (method, params) = setup.opening_request();
    let opening = rpc.request(method, params);
    let echo: CodexThreadEcho =
        rpc.reply(opening).await.map_err(|error| history::not_opened(&start.launch.purpose, error))?;
    environment::bind(rpc, start, &echo).await?;
    if let Some(contact) = contact {
        rpc.reply::<IgnoredAny>(contact).await.map_err(environment::refused)?;
    }
    let thread = CodexThread { id: echo.thread.id, model: echo.model };
    let models: CodexPage<CodexModel> = rpc.reply(models).await?;
    let catalog = CodexCatalog::new(models.data, &settings);
    Ok((Handshake { version, payer, models: catalog.offered(&thread.model) }, catalog, thread))
}

async fn run(
    rpc: &mut CodexRpc,
    thread: &CodexThread,
    reader: &mut CodexTurnReader,
    turn: &Turn,
    start: &Start,
    link: &Link,
) -> Result<()> {
    let started = start_turn(rpc, thread, turn).await?;
    let mut answers = FuturesUnordered::new();
    let mut turn_id = None;
    let mut is_interrupted = false;
    loop {
        let is_running = turn_id.is_some() && !is_interrupted;
        tokio::select! {
            biased;
            () = link.stopping(), if is_running => {
                is_interrupted = true;
                rpc.request("turn/interrupt", json!({"threadId": thread.id, "turnId": turn_id}));
                // Its commands would go on.
                rpc.request("thread/backgroundTerminals/clean", json!({"threadId": thread.id}));
            }
            Some((id, answer)) = answers.next() => rpc.answer(&id, answer),
            steer = link.steering.next(), if is_running => {
                let input = [CodexInput::Text { text: &steer.text }];
                rpc.request("turn/steer", json!({"threadId": thread.id, "expectedTurnId": turn_id, "input": input}));
            }
            incoming = rpc.next() => match incoming? {
                CodexIncoming::Reply { id, result } if id == started.id => {
                    let reply: CodexStartedTurn = started.decode_reply(result?)?;
                    turn_id = Some(reply.turn.id);
                    link.report(Update::Position(Position { thread: thread.id.clone(), mark: turn_id.clone() }));
                }
                CodexIncoming::Reply { .. } => {}
                CodexIncoming::Request { id, request } => {
                    let announced = request.item_id().and_then(|item| reader.open_call(item)).cloned();
                    let responder = CodexResponder { link, toolbox: &start.toolbox, turn, announced };
                    answers.push(async move { (id, responder.answer(request).await) });
                }
                CodexIncoming::Notification { thread_id, notification } => {
                    let is_from_subagent = thread_id.is_some_and(|id| id != thread.id);
                    match notification {
                        _ if is_from_subagent => reader.read_subagent(notification),
                        CodexNotification::TurnCompleted { turn } => return reader.finish(turn),
                        CodexNotification::UnreadableTurnEnd(error) => return Err(error),
                        _ => reader.read(notification)?,
                    }
                }
            }
        }
    }
}

async fn start_turn(rpc: &mut CodexRpc, thread: &CodexThread, turn: &Turn) -> Result<SentCodexRequest> {
    let text = send_excess(rpc, thread, &turn.prompt).await?;
    let mut input = vec![CodexInput::Text { text }];
    for image in &turn.images {
        input.push(CodexInput::Image { url: format!("data:{};base64,{}", image.media_type, image.base64) });
    }
    let schema = turn.output_schema.as_ref().and_then(|wanted| schema::for_vendor(wanted, true));
    let params = json!({"threadId": thread.id, "input": input, "effort": turn.effort, "outputSchema": schema});
    Ok(rpc.request("turn/start", params))
}

/// errand's preamble can take a prompt past Codex's limit, so that much of its start goes ahead as a
/// message of its own. Returns the rest.
async fn send_excess<'a>(rpc: &mut CodexRpc, thread: &CodexThread, prompt: &'a str) -> Result<&'a str> {
    let (excess, rest) = prompt.split_at(prompt.ceil_char_boundary(prompt.len().saturating_sub(MOST_INPUT)));
    if !excess.is_empty() {
        let message = json!({"type": "message", "role": "user", "content": [{"type": "input_text", "text": excess}]});
        let injected = rpc.request("thread/inject_items", json!({"threadId": thread.id, "items": [message]}));
        rpc.reply::<IgnoredAny>(injected).await?;
    }
    Ok(rest)
}

fn version(server: &CodexServerInfo) -> Option<String> {
    let (_client, rest) = server.user_agent.split_once('/')?;
    rest.split(' ').next().map(String::from)
}
