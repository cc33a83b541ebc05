//! What a `write` task adds to a job: its workspace before the agent, and its changes and check after.

use super::check;
use super::job::{Job, cancelled};
use crate::host;
use crate::policy::Plan;
use crate::policy::workspace_plan::WorkspacePlan;
use crate::store::{NewEvent, Progress};
use crate::task::{Check, CheckState, Error, EventKind, Result, WorkspaceSecrets, text};
use crate::workspace::{Collected, Site};

impl Job<'_> {
    /// Before the wait in the queue, so that a copy holds what the user saw when they asked.
    pub(super) async fn take_snapshot(&mut self, workspace_plan: &WorkspacePlan) -> Result<()> {
        if !workspace_plan.workspace.is_in_place() {
            self.unless_cancelled(site(workspace_plan).take_snapshot(&workspace_plan.hidden)).await?;
            tracing::debug!("took the project's snapshot");
            self.bell.ring();
        }
        Ok(())
    }

    pub(super) async fn open_workspace(&mut self, plan: &Plan, workspace_plan: &WorkspacePlan) -> Result<()> {
        self.store_fingerprints(plan, workspace_plan)?;
        tracing::debug!("opening the workspace");
        let site = site(workspace_plan);
        // In place, what the user did during the wait is not the agent's doing.
        self.unless_cancelled(site.take_snapshot(&workspace_plan.hidden)).await?;
        self.unless_cancelled(site.check_out(&workspace_plan.directory)).await
    }

    /// Before the agent can write a secret down, so that any process can redact it. The site's earlier
    /// fingerprints are stored again, since `gc` may remove the task that a fork came from.
    fn store_fingerprints(&self, plan: &Plan, workspace_plan: &WorkspacePlan) -> Result<()> {
        let fingerprints = self.workspace_secrets(plan, workspace_plan)?.into_fingerprints(host::random_id);
        if fingerprints.is_empty() {
            return Ok(());
        }
        self.store.put_fingerprints(self.seq, &fingerprints)
    }

    fn workspace_secrets(&self, plan: &Plan, workspace_plan: &WorkspacePlan) -> Result<WorkspaceSecrets> {
        let fingerprints = self.store.fingerprints(&workspace_plan.workspace)?;
        Ok(WorkspaceSecrets { known: plan.launch.secrets.clone(), fingerprints })
    }

    /// Only once the agent has stopped.
    pub(super) async fn collect(&mut self, plan: &Plan, workspace_plan: &WorkspacePlan) -> Result<Collected> {
        tracing::debug!("collecting the changes");
        let hint =
            format!("The agent's work is in {}. `errand diff` tries again.", workspace_plan.workspace.root().display());
        let secrets = self.workspace_secrets(plan, workspace_plan).map_err(|error| error.hint(&hint))?;
        site(workspace_plan).collect(&secrets).await.map_err(|error| error.hint(hint))
    }

    /// Stores the changes, then checks them if the agent succeeded. Returns the task's error.
    pub(super) async fn close_workspace(
        &mut self,
        plan: &Plan,
        workspace_plan: &WorkspacePlan,
        collected: Result<Collected>,
        error: Option<Error>,
    ) -> Result<Option<Error>> {
        // The changes come first, so that nothing the check builds is among them.
        let seq = self.seq;
        let stored = match collected {
            Ok(collected) => {
                self.write_until_stored(|store| store.put_changes(seq, &collected)).await.map(|()| collected)
            }
            failed => failed,
        };
        let error = error.or(stored.as_ref().err().cloned());
        let Some(planned) = &workspace_plan.check else { return Ok(error) };
        self.write_until_stored(|store| store.put_check(seq, &Check::not_run(&planned.command))).await?;
        if error.is_some() {
            return Ok(error);
        }
        let Collected { changes, secrets, .. } = stored?;
        let Some(trees) = changes.trees else { return Ok(None) };
        let check = check::run(self, plan, planned, secrets.clone()).await?;
        self.write_until_stored(|store| store.put_check(seq, &check)).await?;
        if let Err(error) = site(workspace_plan).restore(&trees).await {
            self.notice(secrets.scrub(&format!("what the check wrote is still in the workspace: {error}")))?;
        }
        Ok((check.state == CheckState::Cancelled).then(cancelled))
    }

    pub(super) fn notice(&mut self, text: String) -> Result<()> {
        let event = NewEvent::new(EventKind::Notice, text::label(&text));
        self.store.record(self.seq, &Progress { events: vec![event], ..Progress::default() })?;
        self.bell.ring();
        Ok(())
    }
}

fn site(workspace_plan: &WorkspacePlan) -> Site<'_> {
    Site::new(&workspace_plan.workspace, &workspace_plan.git)
}
