//! A DSH of errand's own, through the lines of `providers/dsh-host/headless.mjs`.

use futures::stream::FuturesUnordered;
use futures::{FutureExt, StreamExt};
use serde_json::{Value, json};

use super::events::{DshEventReader, decode_event, outcome};
use super::messages::{DshEvent, DshKey, DshReadiness};
use super::{tools, without_nulls};
use crate::agent::toolbox::Toolbox;
use crate::agent::{Link, Start, Update, Wire, failure};
use crate::policy::tools::{SHELL_CALL, SHELL_SERVER, SHELL_TOOL};
use crate::policy::{Handshake, Payer};
use crate::task::{Code, Error, Result};

pub async fn drive(mut wire: Wire, start: Start, link: Link) -> Result<()> {
    start.toolbox.open().await?;
    let host = readiness(&mut wire, &link).await?;
    let turn = link.ready(handshake(&host)?).await?;
    link.report(Update::Model(host.catalog.model_for(turn.model.as_deref())));
    wire.send(&without_nulls(json!({
        // DSH itself stays in an empty directory, since it loads the `.env` of the one where it starts.
        "cwd": turn.directory.as_ref().unwrap_or(&start.directory),
        "tools": tools::within(&turn),
        "shellTool": shell_tool(&start.toolbox),
        // errand's sandbox holds it. DSH's own, inside that, would know nothing of what errand shows.
        "permissionMode": "danger-full-access",
        "places": tools::places(&start.launch.confinement),
        "model": turn.model,
        "effort": turn.effort,
    })));

    let mut next = Some(turn.prompt);
    while let Some(prompt) = next {
        wire.send(&json!({"prompt": prompt}));
        let outcome = follow(&mut wire, &link, &start.toolbox).await;
        link.path_gate.open();
        next = link.next_prompt(outcome).await?;
    }
    Ok(())
}

/// As DSH's `tools.register` takes it. `None` if DSH's own shell tool leads into the sandbox, or commands are off.
fn shell_tool(toolbox: &Toolbox) -> Option<Value> {
    let (_, tools) = toolbox.tools().find(|(server, _)| *server == SHELL_SERVER)?;
    let tool = tools.first()?;
    Some(json!({"name": SHELL_CALL, "description": tool.description, "parameters": *tool.input_schema}))
}

async fn run_shell_call(toolbox: &Toolbox, id: u64, arguments: Value) -> Value {
    let result = toolbox.call(SHELL_SERVER, SHELL_TOOL, arguments).await;
    let text = result.as_ref().and_then(|result| result.content.first()?.as_text()).map(|block| &*block.text);
    reply(id, text.unwrap_or("[this task has no commands]"))
}

async fn begin_file_call(link: &Link, id: u64, call_id: String) -> Value {
    reply(id, link.path_gate.close_for(&call_id).await)
}

fn reply(id: u64, value: impl Into<Value>) -> Value {
    json!({"type": "reply", "id": id, "value": value.into()})
}

async fn follow(wire: &mut Wire, link: &Link, toolbox: &Toolbox) -> Result<()> {
    let mut replies = FuturesUnordered::new();
    let mut reader = DshEventReader::new(link);
    let mut is_cancelled = false;
    loop {
        tokio::select! {
            biased;
            () = link.stopping(), if !is_cancelled => {
                is_cancelled = true;
                wire.send(&json!({"type": "cancel"}));
            }
            Some(reply) = replies.next() => wire.send(&reply),
            event = wire.receive() => match decode_event(event?, link)? {
                DshEvent::ShellCall { id, arguments } => replies.push(run_shell_call(toolbox, id, arguments).boxed()),
                DshEvent::FileCall { id, call_id } => replies.push(begin_file_call(link, id, call_id).boxed()),
                DshEvent::End(end) => return outcome(&end),
                event => reader.read(event),
            }
        }
    }
}

async fn readiness(wire: &mut Wire, link: &Link) -> Result<DshReadiness> {
    loop {
        match decode_event(wire.receive().await?, link)? {
            DshEvent::Ready(host) => return Ok(host),
            DshEvent::End(end) => {
                outcome(&end)?;
                return Err(failure::closed());
            }
            _ => {}
        }
    }
}

fn handshake(host: &DshReadiness) -> Result<Handshake> {
    let payer = match &host.key {
        None => Payer::Unknown,
        Some(DshKey { name, configured: false, .. }) => {
            return Err(Error::new(Code::NotLoggedIn, format!("DSH's credentials file has no {name}")));
        }
        Some(DshKey { name, source: Some(source), .. }) if source == "file" => {
            Payer::Login(format!("the {name} that is saved in DSH"))
        }
        Some(DshKey { name, .. }) => Payer::ApiKey(name.clone()),
    };
    Ok(Handshake { version: Some(host.version.clone()), payer, models: host.catalog.offered() })
}
