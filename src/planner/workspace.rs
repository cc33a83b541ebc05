//! Gathers the facts that policy needs to plan a `write` task's workspace.

use std::path::Path;

use super::{Planner, WorkspaceSlot, project};
use crate::policy::capabilities::Hosting;
use crate::policy::spec::{Candidate, TaskSpec};
use crate::policy::workspace_plan::{self, CheckPlan, WorkspacePlan};
use crate::sandbox::{Backend, Machine};
use crate::task::{Code, Error, Placement, Result, Workspace};
use crate::workspace::Furnishing;
use crate::{host, workspace};

impl Planner<'_> {
    /// Nothing is made yet.
    pub(super) async fn plan_workspace(&self, spec: &TaskSpec, slot: WorkspaceSlot<'_>) -> Result<WorkspacePlan> {
        let paths = &self.context.paths;
        let git = self.context.git()?;
        let origin = match spec.directory() {
            Some(cwd) if !spec.place.is_blank() && spec.place.workspace().is_none() => {
                Some(workspace::origin(&git, cwd, spec.place.revision(), &paths.home).await?)
            }
            _ => None,
        };
        let hidden = self.private_paths();
        let site = host::resolve(&paths.workspaces.join(slot.site)).ok_or_else(|| {
            Error::new(Code::StorageFailed, format!("{} leads nowhere", paths.workspaces.display()))
                .hint("Mend the link on the way to it, or set XDG_DATA_HOME.")
        })?;
        let workspace = match spec.place.workspace() {
            Some(earlier) => earlier.clone(),
            None => workspace_plan::workspace(spec, origin, site, slot.number, &paths.home, &hidden)?,
        };
        workspace_plan::check_copy(&workspace, self.caller)?;
        let furnishing = Furnishing { placement: Placement::Apart, hidden: self.hidden_paths().0, named: Vec::new() };
        Ok(WorkspacePlan { directory: spec.directory().map(Path::to_owned), workspace, git, furnishing, check: None })
    }

    pub(super) fn plan_check(&self, spec: &TaskSpec, candidate: &Candidate) -> Option<CheckPlan> {
        Some(CheckPlan {
            command: spec.options.check.clone()?,
            timeout: self.config.general.check_timeout,
            retries: spec.options.check_retries.unwrap_or(candidate.provider.check_retries),
        })
    }

    /// A copy covers its project only where nothing else of the sandbox's has to be mounted in there.
    pub(super) fn placement(&self, workspace: &Workspace, candidate: &Candidate, machine: &Machine) -> Placement {
        let is_in_sandbox = candidate.capabilities.hosting == Hosting::StartedByErrand;
        let is_plain_folder = |origin: &Path| {
            let mut own = self.private_paths().into_iter().chain([workspace.site.clone()]);
            project::is_shown_whole(origin, &self.context.paths.home) && !own.any(|path| path.starts_with(origin))
        };
        let can_cover = is_in_sandbox && machine.backend.is_some_and(Backend::has_mounts);
        if can_cover && workspace.copied_from().is_some_and(is_plain_folder) {
            Placement::AtProject
        } else {
            Placement::Apart
        }
    }
}
