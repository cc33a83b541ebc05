//! Gathers the facts that policy needs to plan a `write` task's workspace.

use super::{Planner, WorkspaceSlot};
use crate::policy::environment;
use crate::policy::places::{Bounds, Root};
use crate::policy::spec::TaskSpec;
use crate::policy::workspace_plan::{self, CheckPlan, WorkspacePlan};
use crate::sandbox::Mechanism;
use crate::task::{Code, Error, Result, Workspace};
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
        // A caller that reads only listed folders gets no check.
        let Bounds { closed, shown, .. } = Bounds::of(self.caller, &hidden, Some(&workspace), &Root::default());
        hidden.extend(closed);
        let check = spec.options.check.as_deref().map(|command| self.plan_check(command, &workspace)).transpose()?;
        Ok(WorkspacePlan { directory: workspace.counterpart(spec.directory()), workspace, git, hidden, shown, check })
    }

    fn plan_check(&self, command: &str, workspace: &Workspace) -> Result<CheckPlan> {
        Ok(CheckPlan {
            command: command.into(),
            timeout: self.config.general.check_timeout,
            sandbox: Mechanism::for_commands(&self.context.ambient)?,
            environment: environment::for_check(&self.context.ambient, workspace),
        })
    }
}
