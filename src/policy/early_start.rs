//! Which part of a plan a spare can carry out before there is a task.

use std::path::Path;

use serde::{Deserialize, Serialize};

use super::capabilities::ThreadOpening;
use super::workspace_plan::WorkspacePlan;
use super::{Launch, Plan};
use crate::sandbox::SandboxPlan;
use crate::task::{Access, Placement, Purpose};
use crate::workspace::CopyRecipe;

/// A spare serves each task whose plan has the same one.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct EarlyStart {
    pub launch: Launch,
    pub copy: Option<CopyRecipe>,
}

/// A provider has one spare of each kind at most, so that a question between two edits costs neither its spare.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum SpareKind {
    Reader,
    Writer,
    /// For a turn of a kept conversation.
    KeptTurn,
}

impl SpareKind {
    pub fn of(purpose: &Purpose, access: Access) -> Self {
        match (purpose, access) {
            (Purpose::OneShot, Access::Write) => Self::Writer,
            (Purpose::OneShot, _) => Self::Reader,
            _ => Self::KeptTurn,
        }
    }
}

impl Plan {
    /// `None` if the agent must wait for its task.
    pub fn early_start(&self) -> Option<EarlyStart> {
        if !self.launch.has_process() {
            return None;
        }
        let copy = match self.workspace_plan.as_ref().filter(|planned| !planned.workspace.is_in_place()) {
            Some(workspace_plan) => Some(copy_recipe(workspace_plan, self.launch.confinement.sandbox.as_ref()?)?),
            None => None,
        };
        Some(EarlyStart { launch: self.launch.ahead_of_task(), copy })
    }
}

impl Launch {
    /// A spare leaves the thread closed where it can, since an open one would be locked against the user.
    #[must_use]
    pub fn ahead_of_task(&self) -> Self {
        let can_wait = self.purpose != Purpose::OneShot && self.capabilities.threads == ThreadOpening::OnRequest;
        Self { purpose: if can_wait { Purpose::NamedLater } else { self.purpose.clone() }, ..self.clone() }
    }
}

/// A copy can pass to another workspace only if the agent knows it by the project's path, and if no mount
/// lies in it, which an update could remove.
fn copy_recipe(workspace_plan: &WorkspacePlan, sandbox: &SandboxPlan) -> Option<CopyRecipe> {
    let WorkspacePlan { workspace, directory, git, furnishing, .. } = workspace_plan;
    let origin = workspace.copied_from().filter(|_| furnishing.placement == Placement::AtProject)?;
    let views = [&sandbox.project, &sandbox.agent].into_iter().chain(sandbox.commands.iter().map(|room| &room.view));
    let is_inside = |path: &Path| path != origin && path.starts_with(origin);
    if views.flat_map(|view| view.0.keys()).any(|path| is_inside(path)) {
        return None;
    }
    Some(CopyRecipe {
        workspaces: workspace.site.parent()?.to_owned(),
        origin: origin.to_owned(),
        is_repository: workspace.is_repository,
        directory: directory.clone(),
        git: git.clone(),
        furnishing: furnishing.clone(),
    })
}
