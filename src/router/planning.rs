//! Gathers the facts that policy needs to turn a request into plans.

use std::path::{Path, PathBuf};

use super::Router;
use super::confining::Subject;
use crate::agent::{self, Situation};
use crate::config::{Config, Protocol, Provider, StartIn};
use crate::host::{self, locate};
use crate::policy::directory::{self, Surroundings};
use crate::policy::writing::{self, Writing};
use crate::policy::{self, DryRun, Facts, Plan};
use crate::task::{Access, Attempt, Caller, Code, Error, Request, Result};
use crate::workspace;

/// The plans for a request: one, or one for each usable provider of a route.
pub struct Planned {
    pub plans: Vec<Plan>,
    pub passed_over: Vec<Attempt>,
    pub is_route: bool,
}

impl Router {
    /// For each task of the request, the very plans that it would run. It starts no agent and stores nothing.
    pub async fn dry_run_all(&self, request: Request, caller: &Caller) -> Result<Vec<(Vec<DryRun>, Vec<Attempt>)>> {
        let members = self.complete_all(self.resolve_all(request, caller)?, caller).await?;
        let planned = self.plan_all(&members, caller).await?;
        let show = |one: Planned| (one.plans.iter().map(|plan| plan.dry_run(&self.ambient)).collect(), one.passed_over);
        Ok(planned.into_iter().map(show).collect())
    }

    /// Likewise, for a request with one provider or route.
    pub async fn dry_run(&self, request: Request, caller: &Caller) -> Result<(Vec<DryRun>, Vec<Attempt>)> {
        Ok(self.dry_run_all(request, caller).await?.remove(0))
    }

    /// One request for each task, resolved unless it follows another: [`Self::complete_all`] does those.
    pub(super) fn resolve_all(&self, request: Request, caller: &Caller) -> Result<Vec<Request>> {
        let resolve = |member: Request| match member.earlier() {
            Some(_) => policy::check_request(&member).map(|()| member),
            None => self.resolve(member, caller),
        };
        writing::members(request)?.into_iter().map(resolve).collect()
    }

    /// Checks the request, and makes its `cwd` canonical and known to be allowed.
    pub(super) fn resolve(&self, mut request: Request, caller: &Caller) -> Result<Request> {
        self.check_depth()?;
        policy::check_request(&request)?;
        let config = self.config()?;
        let providers = self.choose(&request, &config)?.providers;
        let reads =
            |provider: &&Provider| policy::access(&request, caller, provider).is_ok_and(|access| access > Access::None);
        let is_needed =
            request.cwd.is_some() || request.diff.is_some() || (!request.blank && providers.iter().any(reads));
        request.cwd = match self.directory(request.cwd.as_deref(), caller, &config) {
            Ok(directory) => Some(directory),
            Err(error) if is_needed => return Err(error),
            Err(_) => None,
        };
        Ok(request)
    }

    /// Plans a resolved request.
    pub(super) async fn plan(&self, request: &Request, caller: &Caller) -> Result<Planned> {
        self.plan_member(request, caller, &host::random_id(), 1).await
    }

    /// Plans resolved requests whose workspaces share one snapshot.
    pub(super) async fn plan_all(&self, members: &[Request], caller: &Caller) -> Result<Vec<Planned>> {
        let (site, mut planned) = (host::random_id(), Vec::new());
        for (slot, request) in (1..).zip(members) {
            planned.push(self.plan_member(request, caller, &site, slot).await?);
        }
        Ok(planned)
    }

    async fn plan_member(&self, request: &Request, caller: &Caller, site: &str, slot: usize) -> Result<Planned> {
        let config = self.config()?;
        let choice = self.choose(request, &config)?;
        let directory = request.cwd.as_deref();
        // A turn that only reads sees what the earlier ones wrote.
        let in_workspace = request.lookups.workspace.as_ref().map(|workspace| workspace.counterpart(directory));
        let diff = match directory.zip(request.diff.as_deref()) {
            Some((directory, _)) if in_workspace.as_deref().is_some_and(|copy| copy != directory) => {
                return Err(Error::invalid(
                    "this follow-up works in a copy, and `diff` would show your checkout",
                    "Leave it out, or put the output of `errand diff` in the prompt.",
                ));
            }
            Some((directory, revision)) => Some(self.attached_diff(directory, revision, caller, &config).await?),
            None => None,
        };
        let notes = |directory| self.attached_instructions(directory, caller, &config);
        let instructions = directory.map(notes).unwrap_or_default();
        let mut writing = None;
        for provider in &choice.providers {
            let access = policy::access(request, caller, provider)?;
            writing::check_options(request, caller, &config, provider, access)?;
            if let Some(earlier) = request.lookups.workspace.as_ref().filter(|_| access > Access::None) {
                writing::check_earlier_copy(earlier, &workspace::left_out(earlier)?, caller)?;
            }
            if access == Access::Write && writing.is_none() {
                writing = Some(self.plan_writing(request, caller, &config, site, slot).await?);
            }
        }

        let mut planned = Planned { plans: Vec::new(), passed_over: Vec::new(), is_route: choice.is_route };
        for provider in choice.providers {
            let plan = || {
                let program = self.locate(provider);
                let access = policy::access(request, caller, provider)?;
                let writing = writing.as_ref().filter(|_| access == Access::Write);
                let directory =
                    writing.map(|writing| writing.directory.as_path()).or(in_workspace.as_deref()).or(directory);
                let writable = writing.map(Writing::writable);
                let asks = policy::dialogue::asks(request, caller, provider, access)?;
                let workspace = writing.map(|writing| &writing.workspace).or(request.lookups.workspace.as_ref());
                let subject = Subject {
                    provider,
                    program: program.as_ref(),
                    access,
                    directory: writable.as_deref().or(directory),
                    caller,
                    workspace,
                };
                let confinement =
                    if asks { self.confine_asking(&config, subject) } else { self.confine(&config, subject) }?;
                let (ambient, paths) = (&self.ambient, &self.paths);
                let setup = agent::vendor_setup(&Situation {
                    provider,
                    program: program.as_ref(),
                    directory: directory.filter(|_| access > Access::None && provider.start_in != StartIn::Empty),
                    confinement: &confinement,
                    purpose: &request.lookups.purpose,
                    ambient,
                    paths,
                })?;
                let facts = Facts {
                    ambient,
                    program,
                    confinement,
                    setup,
                    directory,
                    writing,
                    instructions: &instructions,
                    diff: diff.as_deref(),
                };
                policy::plan(request, caller, &config, provider, facts)
            };
            match plan() {
                Ok(plan) => planned.plans.push(plan),
                Err(error) if choice.is_route && policy::may_fail_over(&error) => {
                    planned.passed_over.push(Attempt { provider: provider.name.clone(), error });
                }
                // The route ends here, and the providers before this one may still run.
                Err(error) if error.code == Code::ApiKeyNotAllowed && !planned.plans.is_empty() => {
                    planned.passed_over.push(Attempt { provider: provider.name.clone(), error });
                    break;
                }
                Err(error) => return Err(error),
            }
        }
        if planned.plans.is_empty() { Err(policy::no_provider_left(&planned.passed_over)) } else { Ok(planned) }
    }

    pub(super) fn choose<'a>(&self, request: &Request, config: &'a Config) -> Result<policy::Choice<'a>> {
        policy::choose(request.provider.as_deref(), config, |provider| self.locate(provider).is_some())
    }

    pub(super) fn locate(&self, provider: &Provider) -> Option<locate::Program> {
        if provider.protocol == Protocol::DshDesktop {
            return agent::dsh::locate_bridge(provider, &self.ambient, &self.paths);
        }
        let mut environment = host::Environment::new();
        environment
            .extend(provider.env.get("PATH").or(self.ambient.get("PATH")).map(|path| ("PATH".into(), path.clone())));
        locate::find(&provider.command[0], &environment, &self.paths)
    }

    pub(super) fn directory(&self, named: Option<&Path>, caller: &Caller, config: &Config) -> Result<PathBuf> {
        let hint = "Pass `cwd`, the absolute path of the project's directory.";
        let path = match (named.map(|path| self.paths.expand(path)), &caller.workspace) {
            (Some(path), _) if path.is_absolute() => path,
            (path, Some(workspace)) => workspace.join(path.unwrap_or_default()),
            (_, None) => return Err(Error::invalid("errand does not know which directory you work in", hint)),
        };
        let unusable =
            |cause: &dyn std::fmt::Display| Error::invalid(format!("cannot use {}: {cause}", path.display()), hint);
        let directory = path.canonicalize().map_err(|cause| unusable(&cause))?;
        if !directory.is_dir() || directory.to_str().is_none() {
            return Err(unusable(&"it is not a directory with a UTF-8 name"));
        }
        if !caller.is_person {
            let allowed = &config.general.allowed_dirs;
            let listed = allowed.iter().map(|entry| self.paths.expand(entry)).filter(|path| path.is_absolute());
            let around = Surroundings {
                home: &self.paths.home,
                workspace: caller.workspace.as_ref().and_then(|workspace| workspace.canonicalize().ok()),
                work_tree: host::work_tree(&directory),
                listed: listed.filter_map(|path| path.canonicalize().ok()).collect(),
            };
            directory::check(&directory, allowed, &around)?;
            directory::check_visible(&directory, caller)?;
        }
        Ok(directory)
    }
}
