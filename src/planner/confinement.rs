//! Gathers the facts that policy needs to confine a task.

use std::path::{Path, PathBuf};

use super::agent_places::AgentSearch;
use super::finder::{PathFinder, outermost};
use super::instructions::NoteExposure;
use super::toolchains::{InstalledTools, ToolchainSearch};
use super::{Planner, project};
use crate::agent::{self, DenyScope};
use crate::host::locate::Program;
use crate::host::{self, Environment};
use crate::policy::confinement::{self, ConfinedTask, Confinement, Places, Shell};
use crate::policy::deny_rules::{DenyPatterns, DenyRules, RuledPath};
use crate::policy::environment::{self, CERTIFICATES};
use crate::policy::network::NetworkPlan;
use crate::policy::notes::Notes;
use crate::policy::places::{self, SYSTEM, SYSTEM_SECRETS, is_within};
use crate::policy::spec::{Candidate, TaskSpec};
use crate::policy::toolchains::{BroadFolders, SEARCH_VARIABLES};
use crate::policy::{VendorSetup, reach};
use crate::sandbox::{Backend, Machine};
use crate::task::{Access, Code, Error, Placement, Result, Workspace};
use crate::workspace::python_path;

/// One provider's run of a task.
pub(super) struct Subject<'a> {
    pub spec: &'a TaskSpec,
    pub candidate: &'a Candidate,
    pub program: Option<&'a Program>,
    pub setup: &'a VendorSetup,
    pub notes: &'a Notes,
    pub shell: Shell,
    /// In the workspace, if there is one.
    pub directory: Option<&'a Path>,
    pub workspace: Option<&'a Workspace>,
    pub placement: Placement,
}

impl Planner<'_> {
    pub(super) fn confine(&self, subject: &Subject, machine: &Machine) -> Result<Confinement> {
        let &Subject { spec, candidate, shell, directory, workspace, placement, .. } = subject;
        let ambient = &self.context.ambient;
        let has_mounts = machine.backend.is_some_and(Backend::has_mounts);
        let allowed = reach::network(&spec.options, candidate, self.caller)?;
        let network =
            NetworkPlan::new(allowed, candidate.asks && machine.backend.is_some_and(Backend::has_proxy), ambient);
        let environment = environment::for_commands(
            &candidate.provider,
            ambient,
            workspace.and_then(|workspace| python_path(workspace, placement)).as_deref(),
            &network,
            machine.backend,
            borrows_venv(subject),
        );
        let rules = self.deny_rules(spec, candidate)?;
        let patterns = rules.compile()?;
        check_readable(subject, &patterns)?;
        let places = self.find_places(subject, &environment, &patterns, has_mounts);
        let has_check = spec.options.check.is_some();
        let git = self.context.git().ok();
        let task = ConfinedTask {
            candidate,
            shell,
            directory,
            workspace,
            placement,
            has_check,
            network,
            environment,
            rules,
            git,
        };
        confinement::confine(task, &places, machine)
    }

    /// The user's and the repository's own rules for this agent.
    pub(super) fn deny_rules(&self, spec: &TaskSpec, candidate: &Candidate) -> Result<DenyRules> {
        self.deny_scope(spec, candidate).map_or(Ok(DenyRules::default()), |scope| agent::deny_rules(&scope))
    }

    pub(super) fn deny_scope<'s>(&'s self, spec: &'s TaskSpec, candidate: &'s Candidate) -> Option<DenyScope<'s>> {
        let directory = spec.directory()?;
        Some(DenyScope {
            provider: &candidate.provider,
            directory,
            root: project::root(directory, &self.context.paths.home),
            ambient: &self.context.ambient,
            paths: &self.context.paths,
        })
    }

    /// What is hidden from every agent: each path by its name, which git's history may know, and where it leads.
    pub(super) fn private_paths(&self) -> Vec<PathBuf> {
        let mut paths = places::private_paths(&self.config, &self.context.ambient, &self.context.paths);
        paths.extend(host::follow_links(&paths));
        paths.sort();
        paths.dedup();
        paths
    }

    fn find_places(
        &self,
        subject: &Subject,
        environment: &Environment,
        rules: &DenyPatterns,
        has_mounts: bool,
    ) -> Places {
        let Candidate { provider, access, .. } = subject.candidate;
        let ambient = &self.context.ambient;
        let paths = &self.context.paths;
        let finder = &mut PathFinder::default();
        let home = finder.resolved(&paths.home).unwrap_or(paths.home.clone());
        let system = outermost(finder.all_existing(SYSTEM));
        let mut private = host::follow_links(&places::private_paths(&self.config, ambient, paths));
        let is_readable = |path: &PathBuf| rustix::fs::access(path, rustix::fs::Access::READ_OK).is_ok();
        private.extend(
            SYSTEM_SECRETS.iter().map(PathBuf::from).filter(is_readable).filter_map(|path| host::resolve(&path)),
        );
        let mut closed: Vec<PathBuf> = self.caller.closed_places().collect();
        let is_caller_limited = !closed.is_empty() || self.caller.reads_only_listed();

        // They hold copies of other projects.
        private.extend(host::resolve(&paths.workspaces));
        let broad = BroadFolders { home: &home, guarded: private.clone() };
        let search = ToolchainSearch { environment, paths, system: &system, broad: &broad };
        let agent_search = AgentSearch {
            provider,
            program: subject.program,
            setup: subject.setup,
            notes: subject.notes,
            ambient,
            private: &private,
            toolchains: &search,
        };
        // These are most of a plan's time, and neither needs the other.
        let (agent, mut tool_settings, tools) = std::thread::scope(|scope| {
            let tools = scope.spawn(|| search.installed_tools());
            let agent = agent_search.places(finder);
            let tool_settings = search.settings(has_mounts, finder);
            (agent, tool_settings, tools.join().expect("the search does not panic"))
        });
        let InstalledTools { mut toolchains, build_caches, secrets, finder: PathFinder { spellings } } = tools;
        let searched = toolchains.clone();
        finder.spellings.extend(spellings);
        super::moved_git_settings::add_to(&mut tool_settings, &home, ambient);
        toolchains.extend(search.git_ignore_files(&tool_settings, finder));
        let certificates =
            finder.all_existing(CERTIFICATES.iter().filter_map(|name| provider.env.get(*name).or(ambient.get(*name))));

        let mut found = Places::default();
        if *access == Access::None {
            closed.extend(subject.directory.filter(|directory| !broad.contains(directory)).map(Path::to_owned));
        } else {
            found = self.project_places(subject, &search, &toolchains, finder);
            found.build_caches = build_caches;
            let in_project = subject
                .spec
                .directory()
                .into_iter()
                .flat_map(Path::ancestors)
                .filter(|folder| is_within(folder, &found.project));
            toolchains.extend(in_project.filter_map(|folder| search.python_of(folder, finder)));
            toolchains = outermost(toolchains);

            // Landlock can restrict a part of a folder only by forbidding new files in the rest.
            let unmaskable = if has_mounts { &[] } else { &agent.state[..] };
            let is_open = |path: &Path| self.caller.may_read(path) && !is_unreadable(path, rules);
            let NoteExposure { masked, plain } = NoteExposure::of(subject.notes, unmaskable, is_open, finder);
            found.added.extend(masked);
            found.notes_in_state = plain;
        }
        let further: Vec<PathBuf> = toolchains.iter().filter(|folder| !searched.contains(folder)).cloned().collect();
        let beside_programs = secrets.into_iter().chain(search.secrets_in(&further));
        private.extend(beside_programs.filter(|file| !is_within(file, &found.project) && !found.added.contains(file)));
        let is_open = |path: &PathBuf| {
            let is_private = private.contains(path) || is_unreadable(path, rules);
            self.caller.may_read(path) && !is_within(path, &closed) && !is_private
        };
        let mut ruled_out: Vec<PathBuf> = rules.bases().filter_map(|path| path.canonicalize().ok()).collect();
        ruled_out.retain(|path| !is_within(path, &found.project) && is_unreadable(path, rules));
        found.added.retain(|path| !is_unreadable(path, rules));
        found.writable.retain(|path| !is_unreadable(path, rules));
        toolchains.retain(is_open);
        found.build_caches.retain(is_open);
        let certificates =
            certificates.into_iter().filter(|path| !private.contains(path) && !broad.contains(path)).collect();
        let spellings = std::mem::take(&mut finder.spellings).into_iter().collect();
        Places {
            home,
            system,
            toolchains,
            tool_settings,
            certificates,
            agent,
            private,
            ruled_out,
            closed,
            is_caller_limited,
            spellings,
            ..found
        }
    }

    /// The user's folders that a task with tools sees.
    fn project_places(
        &self,
        subject: &Subject,
        search: &ToolchainSearch,
        toolchains: &[PathBuf],
        finder: &mut PathFinder,
    ) -> Places {
        let &Subject { spec, candidate: Candidate { provider, .. }, workspace, .. } = subject;
        let ambient = &self.context.ambient;
        let home = search.broad.home;
        let mut places = Places::default();
        if !spec.place.is_blank()
            && let Some(directory) = spec.directory()
        {
            let root =
                workspace.and_then(|workspace| workspace.origin.as_deref()).unwrap_or(project::root(directory, home));
            let way_up = directory.ancestors().take_while(|folder| folder.starts_with(root));
            let root = way_up.take_while(|folder| self.caller.may_read(folder)).last().unwrap_or(directory);
            places.project = project::parts(root, home, search.system);
            if !home.starts_with(root) {
                places.git_folders = project::git_folders(root, finder);
                places.git_folders.retain(|folder| self.caller.may_read(folder));
            }
        }

        let listed = |entries: &[String]| places::listed(entries, provider, ambient, search.paths);
        let named = finder.all_existing(spec.options.add_dir.iter().cloned().chain(listed(&provider.add_dir)));
        places.added = named.iter().flat_map(|path| project::parts(path, home, search.system)).collect();
        let configured = environment::configured_for_commands(provider, ambient);
        let variables = SEARCH_VARIABLES
            .iter()
            .copied()
            .chain(configured.keys().map(String::as_str).filter(|name| *name != "PATH"));
        let is_new = |path: &PathBuf| {
            let is_errands = path.starts_with(&search.paths.workspaces);
            !is_errands
                && !is_within(path, search.system)
                && !is_within(path, toolchains)
                && !is_within(path, &places.project)
        };
        let searched: Vec<PathBuf> = search.named_by(variables, finder).into_iter().filter(is_new).collect();
        places.added.extend(searched);
        places.added.retain(|path| self.caller.may_read(path));
        places.writable = listed(&provider.writable_dirs).iter().filter_map(|path| finder.resolved(path)).collect();
        places.writable.retain(|path| self.caller.may_read(path) && path != Path::new("/tmp"));
        places.writable = places.writable.iter().flat_map(|path| project::parts(path, home, search.system)).collect();

        let shown = [&places.project[..], &places.added].concat();
        let bases = self.caller.workspace.clone().into_iter().chain(ambient.get("PWD").map(PathBuf::from));
        let spelled = spec.spelled_directory.as_ref().map(|path| search.paths.expand(path)).unwrap_or_default();
        let told = bases.flat_map(|base| [base.join(&spelled), base]).chain([spelled.clone()]);
        let leads_there = |path: &PathBuf| {
            path.is_absolute()
                && path
                    .canonicalize()
                    .is_ok_and(|real| shown.iter().any(|part| real.starts_with(part) || part.starts_with(&real)))
        };
        finder.all_existing(told.filter(leads_there).chain(project::usual_spellings(&shown, home)));
        places
    }
}

/// Whether the task works in a copy of a project that has its `.venv` already.
fn borrows_venv(subject: &Subject) -> bool {
    let Some(origin) = subject.workspace.and_then(Workspace::copied_from) else { return false };
    let way_up = subject.spec.directory().into_iter().flat_map(Path::ancestors);
    way_up.take_while(|folder| folder.starts_with(origin)).any(|folder| folder.join(".venv").is_dir())
}

/// A task could do nothing with a folder of which it may read nothing.
fn check_readable(subject: &Subject, rules: &DenyPatterns) -> Result<()> {
    let &Subject { spec, candidate, .. } = subject;
    if candidate.access == Access::None || spec.place.is_blank() {
        return Ok(());
    }
    let mut asked = spec.directory().into_iter().chain(spec.options.add_dir.iter().map(PathBuf::as_path));
    let Some(path) = asked.find(|path| is_unreadable(path, rules)) else { return Ok(()) };
    let message = format!("a deny rule of {} forbids reading {}", candidate.provider.name, path.display());
    Err(Error::new(Code::DirectoryNotAllowed, message)
        .hint("Choose another directory, or have the user change the rule in that agent's settings."))
}

fn is_unreadable(path: &Path, rules: &DenyPatterns) -> bool {
    rules.has_any() && rules.forbids_reading(RuledPath::new(path, path.is_dir()))
}
