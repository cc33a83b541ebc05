//! What a workspace adds to a job: a copy before the agent, and its changes after.

use super::confined;
use super::job::Job;
use super::spare::Spare;
use crate::policy::Plan;
use crate::policy::workspace_plan::WorkspacePlan;
use crate::task::{Access, Check, Error, Result, State, Task, WorkspaceSecrets};
use crate::workspace::{Collection, Description, Site, log_untidy};
use crate::{host, workspace};

/// One for all steps of a turn, which then ask git for its settings only once.
pub(super) struct TurnSite<'a> {
    workspace_plan: &'a WorkspacePlan,
    site: Site<'a>,
}

impl<'a> TurnSite<'a> {
    pub fn of(workspace_plan: &'a WorkspacePlan) -> Self {
        Self { workspace_plan, site: Site::new(&workspace_plan.workspace, &workspace_plan.git) }
    }
}

/// A turn's changes, and the copy in which they were found.
pub(super) struct TurnResult {
    pub description: Description,
    collection: Collection,
}

impl Job<'_> {
    /// Returns the task once it is running and has its workspace.
    pub(super) async fn open_workspace(&mut self, plan: &mut Plan, turn_site: &TurnSite<'_>) -> Result<Task> {
        let TurnSite { workspace_plan, site } = turn_site;
        site.put_label(&self.context.paths.state, &plan.provider)?;
        if workspace_plan.workspace.is_in_place() {
            let task = self.wait_for_turn(plan).await?;
            self.store_fingerprints(plan)?;
            // What the user did during the wait is not the agent's doing.
            self.unless_cancelled(site.take_snapshot(&workspace_plan.furnishing)).await?;
            return Ok(task);
        }
        if self.look()?.state == State::Queued {
            self.dismiss_spare().await;
        }
        let mut spare = self.spare.take();
        let site = site.with_spare_copy(spare.as_ref().and_then(Spare::copy));
        let opened = self.open_copy(plan, workspace_plan, &site).await;
        spare.iter_mut().for_each(|spare| spare.follow_copy(&workspace_plan.workspace));
        self.spare = spare;
        opened
    }

    async fn open_copy(&mut self, plan: &mut Plan, workspace_plan: &WorkspacePlan, site: &Site<'_>) -> Result<Task> {
        let WorkspacePlan { workspace, furnishing, directory, .. } = workspace_plan;
        let mut first_furnishing = furnishing.clone();
        first_furnishing.hidden.extend(confined::kept_out_of_copy(&plan.launch.confinement, workspace).await?);
        // Before the wait in the queue, so that a copy holds what the user saw when they asked.
        let mut mirror = self.unless_cancelled(site.take_snapshot(&first_furnishing)).await?;
        tracing::debug!("took the project's snapshot");
        self.bell.ring();
        if self.look()?.state == State::Queued {
            mirror.take().map_or(Ok(()), |mirror| site.hand_back(mirror))?;
        }
        let task = self.wait_for_turn(plan).await?;
        self.store_fingerprints(plan)?;
        tracing::debug!("opening the workspace");
        let layers = self.unless_cancelled(site.open(mirror, furnishing, directory.as_deref())).await?;
        confined::add_layers(&mut plan.launch.confinement, workspace, layers);
        tracing::debug!("opened the workspace");
        Ok(task)
    }

    /// Before the agent can write a secret down, so that any process can redact it. The site's earlier
    /// fingerprints are stored again, since `gc` may remove the task that a fork came from.
    fn store_fingerprints(&self, plan: &Plan) -> Result<()> {
        let fingerprints = self.workspace_secrets(plan)?.into_fingerprints(host::random_id);
        if fingerprints.is_empty() {
            return Ok(());
        }
        self.store.put_fingerprints(self.seq, &fingerprints)
    }

    pub(super) fn workspace_secrets(&self, plan: &Plan) -> Result<WorkspaceSecrets> {
        let fingerprints = match &plan.workspace_plan {
            Some(workspace_plan) => self.store.fingerprints(&workspace_plan.workspace)?,
            None => Vec::new(),
        };
        Ok(WorkspaceSecrets { known: plan.launch.secrets.clone(), fingerprints })
    }

    /// Only once the agent has stopped. A turn that only reads has no result, and gives its copy back at once.
    pub(super) async fn collect(&mut self, plan: &Plan, turn_site: &TurnSite<'_>) -> Option<Result<TurnResult>> {
        let TurnSite { workspace_plan, site } = turn_site;
        if plan.launch.access < Access::Write {
            put_away(site, None).await;
            return None;
        }
        tracing::debug!("collecting the changes");
        let workspace = &workspace_plan.workspace;
        let collect = async {
            let secrets = self.workspace_secrets(plan)?;
            let collection = site.collect().await.map_err(|error| secrets.scrub_error(error))?;
            let history = self.store.apply_history(workspace, self.seq)?;
            let description = site.describe_all(collection.changes.clone(), &history, &secrets).await?;
            Ok(TurnResult { description, collection })
        };
        let hint = format!("The agent's work is in {}. `errand diff` tries again.", workspace.root().display());
        Some(collect.await.map_err(|error: Error| error.hint(hint)))
    }

    /// Stores the changes, and gives the copy back.
    pub(super) async fn close_workspace(
        &mut self,
        task: &Task,
        turn_site: &TurnSite<'_>,
        result: Result<TurnResult>,
        check: Option<Check>,
    ) -> Result<()> {
        let TurnSite { workspace_plan, site } = turn_site;
        let seq = self.seq;
        if let Some(check) = check.or(workspace_plan.check.as_ref().map(|planned| Check::not_run(&planned.command))) {
            self.write_until_stored(|store| store.put_check(seq, &check)).await?;
        }
        let TurnResult { description, collection } = result?;
        self.write_until_stored(|store| store.put_changes(seq, &description)).await?;
        let changes = description.changes;
        put_away(site, Some(collection)).await;

        let is_untouched =
            changes.is_empty() && changes.trees.as_ref().is_some_and(|trees| trees.before == trees.after);
        // A conversation's next turn may want the packages that this one installed.
        let is_wanted = task.conversation_id.is_some() && site.has_leftovers();
        if is_untouched && !is_wanted && !changes.in_place {
            log_untidy(site.spend(&changes).await);
        }
        Ok(())
    }

    /// Once nobody waits for the task any more.
    pub(super) fn remove_surplus_copies(&self) {
        log_untidy(workspace::remove_surplus_copies(&self.context.paths.workspaces));
    }
}

/// A copy that stays lent loses nothing. The next turn or `gc` deals with it.
async fn put_away(site: &Site<'_>, collection: Option<Collection>) {
    log_untidy(site.put_away(collection).await);
    tracing::debug!("put the copy away");
}
