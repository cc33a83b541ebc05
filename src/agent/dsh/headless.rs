//! A DSH of errand's own, through the lines of `providers/dsh-host/headless.mjs`.

use serde_json::{Value, json};

use super::events::{EventReader, outcome};
use super::{models, tools, without_nulls};
use crate::agent::{Link, Start, Update, Wire, failure, text};
use crate::policy::{Handshake, Payer};
use crate::task::{Code, Error, Result};

pub async fn drive(mut wire: Wire, start: Start, link: Link) -> Result<()> {
    let host = readiness(&mut wire).await?;
    let turn = link.ready(handshake(&host)?).await?;
    // Commands then run in errand's sandbox. DSH's own, inside it, would know nothing of `writable_dirs`.
    let is_held = start.launch.confinement.commands && start.launch.confinement.mechanism.is_some();
    let permission_mode = if is_held { "danger-full-access" } else { tools::permission_mode(&turn) };
    link.report(Update::Model(turn.model.clone().unwrap_or_else(|| text(&host["defaultModel"]))));
    wire.send(&without_nulls(json!({
        // DSH itself stays in an empty directory, since it loads the `.env` of the one where it starts.
        "cwd": turn.directory.as_ref().unwrap_or(&start.directory),
        "tools": tools::within(&turn),
        "permissionMode": permission_mode,
        "model": turn.model,
        "effort": turn.effort,
    })));

    let mut next = Some(turn.prompt);
    while let Some(prompt) = next {
        wire.send(&json!({"prompt": prompt}));
        next = link.next_prompt(follow(&mut wire, &link).await).await?;
    }
    Ok(())
}

async fn follow(wire: &mut Wire, link: &Link) -> Result<()> {
    let mut reader = EventReader::new(link);
    let mut is_cancelled = false;
    loop {
        tokio::select! {
            biased;
            () = link.stopping(), if !is_cancelled => {
                is_cancelled = true;
                wire.send(&json!({"type": "cancel"}));
            }
            event = wire.receive() => match event? {
                end if end["type"] == "end" => return outcome(&end),
                event => reader.read(event),
            }
        }
    }
}

async fn readiness(wire: &mut Wire) -> Result<Value> {
    loop {
        let message = wire.receive().await?;
        match message["type"].as_str() {
            Some("ready") => return Ok(message),
            Some("end") => return outcome(&message).and(Err(failure::closed())),
            _ => {}
        }
    }
}

fn handshake(host: &Value) -> Result<Handshake> {
    let (key, name) = (&host["key"], text(&host["key"]["name"]));
    let payer = match key["configured"].as_bool() {
        None => Payer::Unknown,
        Some(false) => return Err(Error::new(Code::NotLoggedIn, format!("DSH's credentials file has no {name}"))),
        Some(true) if key["source"] == "file" => Payer::Login(format!("the {name} that is saved in DSH")),
        Some(true) => Payer::ApiKey(name),
    };
    Ok(Handshake { version: host["version"].as_str().map(String::from), payer, models: models(host) })
}
