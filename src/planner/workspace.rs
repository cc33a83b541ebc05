//! Gathers the facts that policy needs to plan a `write` task's workspace.

use super::{Planner, WorkspaceSlot};
use crate::policy::spec::TaskSpec;
use crate::policy::workspace_plan::{self, CheckPlan, WorkspacePlan};
use crate::task::{Code, Error, Result};
use crate::{host, workspace};

impl Planner<'_> {
    /// Nothing is made yet.
    pub(super) async fn plan_workspace(&self, spec: &TaskSpec, slot: WorkspaceSlot<'_>) -> Result<WorkspacePlan> {
        let paths = &self.context.paths;
        let git = self.context.git()?;
        let origin = match spec.directory() {
            Some(cwd) if !spec.place.is_blank() => {
                Some(workspace::origin(&git, cwd, spec.place.revision(), &paths.home).await?)
            }
            _ => None,
        };
        let mut hidden = self.private_paths();
        let site = host::resolve(&paths.workspaces.join(slot.site)).ok_or_else(|| {
            Error::new(Code::StorageFailed, format!("{} leads nowhere", paths.workspaces.display()))
                .hint("Mend the link on the way to it, or set XDG_DATA_HOME.")
        })?;
        let workspace = match spec.place.workspace() {
            Some(earlier) => earlier.clone(),
            None => workspace_plan::workspace(spec, origin, site, slot.number, &paths.home, &hidden)?,
        };
        workspace_plan::check_copy(&workspace, self.caller)?;
        hidden.extend(self.caller.closed_places());
        let timeout = self.config.general.check_timeout;
        let check = spec.options.check.clone().map(|command| CheckPlan { command, timeout });
        Ok(WorkspacePlan { directory: workspace.counterpart(spec.directory()), workspace, git, hidden, check })
    }
}
