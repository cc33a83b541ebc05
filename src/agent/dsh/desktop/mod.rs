//! A DSH that is already running, over the socket that `docs/dsh-protocol.md` describes.

mod adapter;
mod bridge;
mod client;
mod holding;
mod progress;
mod threads;

use std::path::Path;

use serde_json::{Value, json};

pub use bridge::{USUAL_CONFIG, bridge_config, locate_bridge};

use crate::agent::{Link, Situation, Start, Update, items, text};
use crate::config;
use crate::policy::{Turn, VendorSetup};
use crate::task::{Cap, Code, Error, Purpose, Result, Spend};
use adapter::Adapter;
use bridge::Bridge;
use client::{Client, Fault};
use holding::Holding;

/// A default cap in the manifest would turn away every adapter that reports no usage.
pub fn setup(situation: &Situation) -> VendorSetup {
    let bridge = situation.program.and_then(|program| Bridge::open(&program.path).ok());
    let is_metered = bridge.is_some_and(|bridge| items(&bridge.ready()["extras"]).contains(&"usage".into()));
    let task_cap = if is_metered { config::default_task_cap("dsh") } else { Cap::default() };
    VendorSetup { task_cap, ..VendorSetup::default() }
}

pub async fn drive(start: Start, link: Link) -> Result<()> {
    let config_file = start.launch.command().next().map_or("", String::as_str);
    let client = Client::new(Bridge::open(Path::new(config_file))?);
    let adapter = Adapter(client.call("connection_info", json!({})).await?);
    let purpose = &start.launch.purpose;
    threads::check_support(&adapter, purpose)?;
    if purpose.is_inquiry() {
        return threads::inquire(&client, purpose, &link).await;
    }
    let turn = link.ready(adapter.handshake()?).await?;

    let mut run = Run { client: &client, adapter: &adapter, link: &link, purpose, may_have_spent: false };
    let outcome = run.run(&turn).await;
    if !run.may_have_spent {
        // An unknown cost would stay reserved in a budget.
        let total = Spend { input_tokens: Some(0), output_tokens: Some(0), ..Spend::default() };
        link.report(Update::SpentInAll { model: None, total });
    }
    outcome
}

struct Run<'a> {
    client: &'a Client,
    adapter: &'a Adapter,
    link: &'a Link,
    purpose: &'a Purpose,
    may_have_spent: bool,
}

impl Run<'_> {
    async fn run(&mut self, turn: &Turn) -> Result<()> {
        let mut params = self.adapter.session_for(turn, &self.client.bridge)?;
        threads::choose(self.purpose, &mut params);
        self.link.report(Update::Model(turn.model.clone().unwrap_or_else(|| text(&self.adapter.0["defaultModel"]))));
        // If this process dies, the lease's connection closes, and the plugin stops the task at once.
        let lease = if self.adapter.has("lease") { Some(self.client.hold("hold_lease").await?) } else { None };
        params["leaseId"] = json!(lease.as_ref().map(|(lease, _)| &lease["leaseId"]));

        let mut holding = Holding::begin(self.client).await?;
        let outcome = self.run_in_session(turn, params, &mut holding).await;
        if let Err(error) = holding.release(self.client).await {
            self.link.report(Update::Notice(format!("the next task will release this one in DSH: {error}")));
        }
        outcome
    }

    async fn run_in_session(&mut self, turn: &Turn, params: Value, holding: &mut Holding) -> Result<()> {
        // The adapter does not recognise a repeat of this call.
        let session = self.client.call_once("create_session", params).await?;
        holding.add_session(&text(&session["sessionId"]))?;
        let prompt = self.prompt_in(turn, &text(&session["cwd"]));
        if self.link.is_stopping() {
            return Err(Error::new(Code::Cancelled, "the task was stopped before DSH got it"));
        }
        let mut next = Some(prompt);
        while let Some(prompt) = next {
            holding.forget_task(self.client).await?;
            next = self.link.next_prompt(self.submit(&session, prompt, holding).await).await?;
        }
        Ok(())
    }

    async fn submit(&mut self, session: &Value, prompt: String, holding: &mut Holding) -> Result<()> {
        let request = uuid::Uuid::new_v4().to_string();
        let submission = json!({"sessionId": session["sessionId"], "prompt": prompt, "requestId": request});
        let submitted = self.client.call("submit_task", submission).await;
        self.may_have_spent |= !matches!(submitted, Err(Fault::Refused(_)));
        let task = text(&submitted?["taskId"]);
        holding.add_task(&task)?;
        threads::report_position(self.client, session, false, self.link).await;
        let outcome = progress::follow(self.client, self.adapter, self.link, &task).await;
        if *self.purpose != Purpose::OneShot {
            threads::report_position(self.client, session, true, self.link).await;
        }
        outcome
    }

    /// The prompt's first line names the task's directory, and the agent may have a worktree in its place.
    fn prompt_in(&self, turn: &Turn, cwd: &str) -> String {
        match turn.directory.as_ref().and_then(|directory| directory.to_str()) {
            Some(directory) if directory != cwd => {
                let revision = turn.revision.as_deref().unwrap_or("HEAD");
                self.link
                    .report(Update::Notice(format!("DSH reads {revision}, without uncommitted changes, in {cwd}")));
                turn.prompt.replacen(directory, cwd, 1)
            }
            _ => turn.prompt.clone(),
        }
    }
}
