//! Takes a request to its plans: `Request` → `TaskSpec` → `Plan`. It looks facts up, and policy decides.

mod agent_places;
mod confinement;
mod diff;
mod directory;
mod finder;
mod images;
mod instructions;
mod moved_git_settings;
mod project;
mod roles;
mod toolchains;
mod workspace;

use std::sync::Arc;

pub use agent_places::{SETTINGS_ENDINGS, has_ending};
pub use directory::{AllowedDirectories, existing_directory, project_of};
pub use roles::Roles;

use crate::agent::{self, Situation};
use crate::config::{Config, Provider, StartIn};
use crate::context::DoorContext;
use crate::host;
use crate::policy::failover::Failover;
use crate::policy::spec::{Candidate, TaskPlace, TaskSpec, TaskThread, WorkspaceStart};
use crate::policy::workspace_plan::{self, WorkspacePlan};
use crate::policy::{self, Facts, Plan};
use crate::sandbox::Machine;
use crate::task::{Access, AttachedDiff, Caller, Placement, Request, Result, Role, Secrets, TaskOptions, Workspace};
use confinement::Subject;

/// Works for one caller, under one reading of the config.
pub struct Planner<'a> {
    context: &'a DoorContext,
    pub config: Arc<Config>,
    pub caller: &'a Caller,
}

/// Where a task comes from: its options with all that it inherits, and the workspace and thread that it joins.
pub struct Lineage {
    pub provider: Option<String>,
    pub options: TaskOptions,
    pub place: TaskPlace,
    pub thread: TaskThread,
}

impl Lineage {
    /// Of a task that follows none and is not kept.
    pub fn fresh(provider: Option<&str>, options: TaskOptions) -> Result<Self> {
        Ok(Self {
            provider: provider.map(String::from),
            place: TaskPlace::Fresh(WorkspaceStart::of(&options)?),
            options,
            thread: TaskThread::OneShot { replay: Vec::new() },
        })
    }
}

/// The plans for a spec: one, or one for each usable provider of a route. There is at least one.
pub struct Planned {
    pub plans: Vec<Plan>,
    pub failover: Failover,
}

/// What planning makes of the specs of one request.
pub struct PlannedGroup {
    pub diff: Option<AttachedDiff>,
    pub members: Vec<Result<Planned>>,
}

/// Where a new workspace would go. The members of a group share a site, and so one snapshot.
#[derive(Clone, Copy)]
struct WorkspaceSlot<'a> {
    site: &'a str,
    number: usize,
}

impl<'a> Planner<'a> {
    pub fn new(context: &'a DoorContext, caller: &'a Caller) -> Result<Self> {
        context.check_depth()?;
        Ok(Self { context, config: context.config()?, caller })
    }

    /// One checked request for each task. The directory of one that follows no other is resolved.
    pub fn members(&self, request: Request) -> Result<Vec<Request>> {
        let mut members = Vec::new();
        for request in workspace_plan::members(request)? {
            policy::check_request(&request)?;
            let Request { mut head, mut options } = request;
            head.provider = head.provider.map(|name| self.config.full_name(&name).to_owned());
            if options.earlier().is_none() {
                if head.provider.is_none() {
                    head.provider = self.provider_of_role(options.role.as_deref())?;
                }
                options = self.with_directory(head.provider.as_deref(), options)?;
            }
            members.push(Request { head, options });
        }
        Ok(members)
    }

    /// The provider or route of a task that names none.
    pub fn default_provider(&self, role: Option<&str>) -> Result<String> {
        match self.provider_of_role(role)?.or(self.config.general.default_provider.clone()) {
            Some(named) => Ok(named),
            None => Ok(self.context.choose(None, &self.config)?.providers[0].name.clone()),
        }
    }

    fn provider_of_role(&self, name: Option<&str>) -> Result<Option<String>> {
        Ok(self.role(name)?.and_then(|role| role.provider))
    }

    pub fn role(&self, name: Option<&str>) -> Result<Option<Role>> {
        name.map(|name| Roles::find(&self.config, self.context).named(name)).transpose()
    }

    fn candidate(&self, provider: &Provider, options: &TaskOptions) -> Result<Candidate> {
        let role = self.role(options.role.as_deref().or(provider.role.as_deref()))?;
        Candidate::new(provider, agent::capabilities(provider), role, options, self.caller)
    }

    /// Those that the config gives to any provider.
    pub fn known_secrets(&self) -> Secrets {
        let providers = self.config.providers.iter();
        Secrets::new(
            providers.flat_map(|provider| policy::environment::configured_secrets(provider, &self.context.ambient)),
        )
    }

    pub fn specify(&self, lineage: Lineage, prompt: Option<String>) -> Result<TaskSpec> {
        let Lineage { provider, options, place, thread } = lineage;
        let options =
            TaskOptions { images: self.image_sources(&options), add_dir: self.added_paths(&options)?, ..options };
        let images = host::blocking(|| self.read_images(&options.images))?;
        let choice = self.context.choose(provider.as_deref(), &self.config)?;
        let candidate = |provider| self.candidate(provider, &options);
        let candidates = choice.providers.into_iter().map(candidate).collect::<Result<_>>()?;
        Ok(TaskSpec {
            provider,
            candidates,
            is_route: choice.is_route,
            prompt,
            options,
            spelled_directory: None,
            place,
            thread,
            images,
        })
    }

    /// The first plan for an agent that has no task yet.
    pub async fn plan_without_task(&self, lineage: Lineage) -> Result<Plan> {
        let mut planned = self.plan_all(&[self.specify(lineage, None)?]).await?;
        Ok(planned.remove(0).plans.remove(0))
    }

    pub async fn plan_all(&self, specs: &[TaskSpec]) -> Result<Vec<Planned>> {
        self.plan_each(specs).await?.members.into_iter().collect()
    }

    /// Plans specs that share one diff, and whose workspaces share one snapshot.
    pub async fn plan_each(&self, specs: &[TaskSpec]) -> Result<PlannedGroup> {
        let diff = self.diff(specs).await?;
        let site = host::random_id();
        let mut members = Vec::new();
        for (number, spec) in (1..).zip(specs) {
            members.push(self.plan(spec, WorkspaceSlot { site: &site, number }, diff.as_ref()).await);
        }
        Ok(PlannedGroup { diff, members })
    }

    async fn plan(&self, spec: &TaskSpec, slot: WorkspaceSlot<'_>, diff: Option<&AttachedDiff>) -> Result<Planned> {
        for candidate in &spec.candidates {
            workspace_plan::check_options(spec, candidate, self.caller, &self.config)?;
            policy::reach::check_options(&spec.options, candidate)?;
        }
        let most_access = spec.candidates.iter().map(|candidate| candidate.access).max();
        if most_access > Some(Access::None)
            && let Some(earlier) = spec.place.workspace()
        {
            workspace_plan::check_earlier_copy(earlier, &crate::workspace::left_out(earlier)?, self.caller)?;
        }
        // A turn that only reads sees what the earlier ones wrote.
        let has_copy = spec.place.workspace().is_some_and(|earlier| !earlier.is_in_place());
        let least_access = if has_copy { Access::Read } else { Access::Write };
        let workspace_plan =
            if most_access >= Some(least_access) { Some(self.plan_workspace(spec, slot).await?) } else { None };

        let outcomes = spec.candidates.iter().map(|candidate| {
            let workspace_plan = if candidate.access >= least_access { workspace_plan.clone() } else { None };
            (candidate.provider.name.as_str(), self.plan_candidate(spec, candidate, workspace_plan, diff))
        });
        let mut failover = Failover::new(spec.is_route);
        let plans = host::blocking(|| failover.keep_usable(outcomes))?;
        Ok(Planned { plans, failover })
    }

    fn plan_candidate(
        &self,
        spec: &TaskSpec,
        candidate: &Candidate,
        mut workspace_plan: Option<WorkspacePlan>,
        diff: Option<&AttachedDiff>,
    ) -> Result<Plan> {
        let Candidate { provider, access, .. } = candidate;
        let DoorContext { ambient, paths, .. } = self.context;
        let program = self.context.locate(provider);
        let machine = Machine::detect(self.config.general.sandbox);
        let workspace: Option<&Workspace> = workspace_plan.as_ref().map(|workspace_plan| &workspace_plan.workspace);
        let placement = workspace.map_or(Placement::Apart, |workspace| self.placement(workspace, candidate, &machine));
        let seen = workspace.map(|workspace| workspace.seen_path(spec.directory(), placement));
        let directory = seen.as_deref().or(spec.directory());
        let shell = policy::confinement::choose_shell(candidate, &machine)?;
        let starts_in_directory = *access > Access::None && provider.start_in != StartIn::Empty;
        let setup = agent::vendor_setup(&Situation {
            provider,
            program: program.as_ref(),
            directory: if starts_in_directory { directory } else { None },
            task_directory: if *access > Access::None { directory } else { None },
            deny_scope: if *access > Access::None { self.deny_scope(spec, candidate) } else { None },
            workspace: workspace.filter(|_| placement == Placement::Apart),
            purpose: spec.thread.purpose(),
            ambient,
            paths,
        })?;
        let notes = self.notes(spec, candidate, diff.map(AttachedDiff::patch).as_deref())?;
        let subject = Subject {
            notes: &notes,
            spec,
            candidate,
            program: program.as_ref(),
            setup: &setup,
            shell,
            directory,
            workspace,
            placement,
        };
        let confinement = self.confine(&subject, &machine)?;
        if let Some(WorkspacePlan { furnishing, check, .. }) = &mut workspace_plan {
            *check = self.plan_check(spec, candidate);
            furnishing.placement = placement;
            furnishing.named.clone_from(&confinement.secrets.named);
        }
        let facts = Facts {
            ambient,
            program,
            shell: host::locate::on_path("bash", "").unwrap_or("/bin/sh".into()),
            confinement,
            setup,
            directory,
            workspace_plan: workspace_plan.as_ref(),
            notes: &notes,
            diff,
        };
        policy::plan(spec, candidate, self.caller, &self.config, facts)
    }
}
