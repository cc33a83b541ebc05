//! A DSH that is already running, over the socket that `docs/dsh-protocol.md` describes.

mod adapter;
mod bridge;
mod client;
mod lease;
mod messages;
mod progress;
mod threads;

use std::path::Path;

use serde_json::json;

pub use bridge::{USUAL_CONFIG, bridge_config, locate_bridge};

use crate::agent::{Link, Situation, Start, Update};
use crate::config;
use crate::policy::{Turn, VendorSetup};
use crate::task::{Cap, Code, Error, Purpose, Result, Spend};
use adapter::DshAdapter;
use bridge::Bridge;
use client::{DshCallFault, DshClient};
use lease::SessionLease;
use messages::{DshConnectionLease, DshExtra, DshSession, DshSessionParams, DshSubmittedTask};

/// A default cap in the manifest would turn away every adapter that reports no usage.
pub fn setup(situation: &Situation) -> VendorSetup {
    let bridge = situation.program.and_then(|program| Bridge::open(&program.path).ok());
    let is_metered = bridge.is_some_and(|bridge| bridge.announces(DshExtra::Usage));
    let task_cap = if is_metered { config::default_task_cap("dsh") } else { Cap::default() };
    VendorSetup { task_cap, ..VendorSetup::default() }
}

pub async fn drive(start: Start, link: Link) -> Result<()> {
    let config_file = start.launch.command().next().map_or("", String::as_str);
    let client = DshClient::new(Bridge::open(Path::new(config_file))?);
    let adapter = DshAdapter::meet(&client).await?;
    let purpose = &start.launch.purpose;
    threads::check_support(&adapter, purpose)?;
    if purpose.is_history_query() {
        return threads::query_history(&client, purpose, &link).await;
    }
    let turn = link.ready(adapter.handshake()).await?;

    let mut run = DshDesktopRun { client: &client, adapter: &adapter, link: &link, purpose, may_have_spent: false };
    let outcome = run.run(&turn).await;
    if !run.may_have_spent {
        // An unknown cost would stay reserved in a budget.
        let total = Spend { input_tokens: Some(0), output_tokens: Some(0), ..Spend::default() };
        link.report(Update::SpentInAll { model: None, total });
    }
    outcome
}

struct DshDesktopRun<'a> {
    client: &'a DshClient,
    adapter: &'a DshAdapter,
    link: &'a Link,
    purpose: &'a Purpose,
    may_have_spent: bool,
}

impl DshDesktopRun<'_> {
    async fn run(&mut self, turn: &Turn) -> Result<()> {
        let mut params = self.adapter.session_for(turn, &self.client.bridge)?;
        threads::choose(self.purpose, &mut params);
        self.link.report(Update::Model(self.adapter.info.catalog.model_for(turn.model.as_deref())));
        // If this process dies, this connection closes, and the plugin stops the task at once.
        let _connection = if self.adapter.has(DshExtra::Lease) {
            let (DshConnectionLease { lease_id }, connection) = self.client.hold("hold_lease").await?;
            params.lease_id = Some(lease_id);
            Some(connection)
        } else {
            None
        };

        let mut lease = SessionLease::begin(self.client).await?;
        let outcome = self.run_in_session(turn, params, &mut lease).await;
        if let Err(error) = lease.release(self.client).await {
            self.link.report(Update::Notice(format!("the next task will release this one in DSH: {error}")));
        }
        outcome
    }

    async fn run_in_session(
        &mut self,
        turn: &Turn,
        params: DshSessionParams<'_>,
        lease: &mut SessionLease,
    ) -> Result<()> {
        // The adapter does not recognise a repeat of this call.
        let session: DshSession = self.client.call_once("create_session", json!(params)).await?;
        lease.add_session(&session.session_id)?;
        let prompt = self.prompt_in(turn, &session.cwd);
        if self.link.is_stopping() {
            return Err(Error::new(Code::Cancelled, "the task was stopped before DSH got it"));
        }
        let mut next = Some(prompt);
        while let Some(prompt) = next {
            lease.forget_task(self.client).await?;
            next = self.link.next_prompt(self.submit(&session, prompt, lease).await).await?;
        }
        Ok(())
    }

    async fn submit(&mut self, session: &DshSession, prompt: String, lease: &mut SessionLease) -> Result<()> {
        let request = uuid::Uuid::new_v4().to_string();
        let submission = json!({"sessionId": session.session_id, "prompt": prompt, "requestId": request});
        let submitted = self.client.call::<DshSubmittedTask>("submit_task", submission).await;
        self.may_have_spent |= !matches!(submitted, Err(DshCallFault::Refused(_)));
        let task = submitted?.task_id;
        lease.add_task(&task)?;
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
