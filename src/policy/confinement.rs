//! What an agent and its commands may touch, whatever the agent itself decides.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::capabilities::{Hosting, PathCheck, ShellRoute};
use super::command_rules::CommandRuleList;
use super::deny_rules::DenyRules;
use super::network::{DNS_ADDRESS, NetworkPlan, PROXY_ADDRESS};
use super::places::is_within;
use super::secrets::{SearchRoot, SecretSearch};
use super::spec::Candidate;
use crate::host::Environment;
use crate::sandbox::{
    Backend, CommandRoom, CopyLayers, Exposure, Listeners, Machine, SANDBOX_HINT, SandboxPlan, Shortfall, View,
};
use crate::task::{Access, Code, Error, NetworkGrant, Placement, Result, SandboxChoice, Workspace};
use crate::workspace::{GitProgram, python_path};

const EXTERNAL_HINT: &str = "If errand runs in a container or VM that is the sandbox, the user can say so with \
    `sandbox = \"external\"` in errand's config.";

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Confinement {
    /// `None` for an agent that runs already, and whose task has no check.
    pub sandbox: Option<SandboxPlan>,
    /// What this machine's back end lacks.
    pub shortfall: Option<Shortfall>,
    pub shell: Shell,
    /// For errand's shell tool.
    pub denied_commands: Vec<CommandRuleList>,
    /// What the agent's file tools may read and, if it is [`Exposure::Writable`], edit.
    pub files: View,
    pub secrets: SecretSearch,
    pub network: NetworkPlan,
    /// The agent's own files, and the user's `readable_dirs`, where it may find a login too.
    pub login_places: Vec<PathBuf>,
    /// What else its process may read of the user's: its copied files, and those that its settings name.
    pub agents_files: Vec<PathBuf>,
    /// The folders of the user's repository that the task may read.
    pub git_folders: Vec<PathBuf>,
}

pub struct FileToolPaths {
    pub open: Vec<PathBuf>,
    /// What only the agent's own process should see in those.
    pub hidden: Vec<PathBuf>,
}

/// Which tool the model runs commands with.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub enum Shell {
    #[default]
    Off,
    Own,
    /// One that errand gives it.
    Errands,
}

/// What the planner has found on the machine. The paths have their symlinks resolved.
#[derive(Default)]
pub struct Places {
    pub home: PathBuf,
    pub system: Vec<PathBuf>,
    pub toolchains: Vec<PathBuf>,
    pub build_caches: Vec<PathBuf>,
    /// The settings of build tools, without their credentials.
    pub tool_settings: View,
    pub certificates: Vec<PathBuf>,
    pub agent: AgentPlaces,
    /// The user's project: its work tree or its directory. Empty for a task that sees none.
    pub project: Vec<PathBuf>,
    /// Its `.git`, and the folders that this leads to.
    pub git_folders: Vec<PathBuf>,
    /// Readable because the user or the request says so.
    pub added: Vec<PathBuf>,
    pub writable: Vec<PathBuf>,
    /// The user's skills among the agent's own files, where a sandbox without mounts can put no rule on its process.
    pub notes_in_state: Vec<PathBuf>,
    /// Keys, logins and errand's own files.
    pub private: Vec<PathBuf>,
    /// What deny rules name outside the project, where no mask covers it. The agent's own process still sees it,
    /// since it may be its login, or settings that restrict it.
    pub ruled_out: Vec<PathBuf>,
    /// What the caller's own sandbox denies it.
    pub closed: Vec<PathBuf>,
    /// Also if that sandbox names nothing, but shows only what it lists.
    pub is_caller_limited: bool,
    pub spellings: Vec<PathBuf>,
}

/// What only the agent's own process sees.
#[derive(Default)]
pub struct AgentPlaces {
    pub state: Vec<PathBuf>,
    pub copied: Vec<PathBuf>,
    /// The user's `readable_dirs`.
    pub borrowed: Vec<PathBuf>,
    pub installation: Vec<PathBuf>,
    /// What its settings and its variables name, and the way to the keyring.
    pub named: Vec<PathBuf>,
    pub search_path: String,
    pub withheld: Vec<String>,
    pub has_hooks: bool,
    pub room_files: BTreeMap<PathBuf, String>,
}

/// The task that is to be confined.
pub struct ConfinedTask<'a> {
    pub candidate: &'a Candidate,
    pub shell: Shell,
    /// In the workspace, if there is one.
    pub directory: Option<&'a Path>,
    pub workspace: Option<&'a Workspace>,
    pub placement: Placement,
    pub has_check: bool,
    pub network: NetworkPlan,
    pub environment: Environment,
    pub rules: DenyRules,
    pub git: Option<GitProgram>,
}

impl Confinement {
    /// Whether each shell that the agent starts runs in the commands' room.
    pub fn relays_shells(&self) -> bool {
        self.sandbox.as_ref().is_some_and(|sandbox| sandbox.backend.has_mounts() && sandbox.commands.is_some())
    }

    /// Whether a tool that reads all of this folder, in the agent's own process, would come upon its login.
    pub fn has_login_in(&self, folder: &Path) -> bool {
        self.login_places.iter().any(|place| place.starts_with(folder))
    }

    /// [`Self::files`] for an agent that starts in the directory, and is told what else its file tools may use.
    pub fn file_tool_paths(&self, directory: &Path) -> FileToolPaths {
        let shown = self.files.0.iter().filter(|(_, exposure)| **exposure != Exposure::Hidden);
        let mut open: Vec<PathBuf> = shown.map(|(path, _)| path.clone()).collect();
        open.dedup_by(|inner, outer| inner.starts_with(outer));
        open.retain(|path| !path.starts_with(directory));
        let agents = self.sandbox.iter().flat_map(|sandbox| &sandbox.agent.0);
        let only_agents = agents.filter(|(path, exposure)| {
            let is_secret = !matches!(exposure, Exposure::Hidden | Exposure::Text(_)) && !self.files.shows(path);
            is_secret && (path.starts_with(directory) || is_within(path, &open))
        });
        let mut hidden: Vec<PathBuf> = only_agents.map(|(path, _)| path.clone()).collect();
        // A task in a folder such as `~/.claude/worktrees` must see its own files.
        hidden.retain(|path| !directory.starts_with(path));
        hidden.push(super::SCRATCH.into());
        FileToolPaths { open, hidden }
    }

    pub fn sandbox_choice(&self) -> SandboxChoice {
        match self.sandbox.as_ref().map(|sandbox| sandbox.backend) {
            Some(Backend::External) => SandboxChoice::External,
            _ => SandboxChoice::Errand,
        }
    }

    pub fn command_room(&self) -> Option<&CommandRoom> {
        self.sandbox.as_ref()?.commands.as_ref()
    }
}

/// Commands are on wherever they can be sandboxed.
pub fn choose_shell(candidate: &Candidate, machine: &Machine) -> Result<Shell> {
    let Candidate { provider, capabilities, access, .. } = candidate;
    if *access == Access::Read && provider.commands == Some(false) && capabilities.shell_route == ShellRoute::Server {
        let name = &provider.name;
        return Err(Error::new(Code::Unsupported, format!("{name} reads files only by commands, which are off")).hint(
            format!("Remove `providers.{name}.commands = false`, or ask for `none` access and attach the files."),
        ));
    }
    if *access == Access::None || provider.commands == Some(false) {
        return Ok(Shell::Off);
    }
    let is_insisted = provider.commands == Some(true);
    let has_mounts = machine.backend.is_some_and(Backend::has_mounts);
    match capabilities.shell_route {
        ShellRoute::Outside if is_insisted && *access == Access::Write => Ok(Shell::Own),
        ShellRoute::Outside => Ok(Shell::Off),
        ShellRoute::Server => Ok(Shell::Own),
        ShellRoute::Relay if provider.own_shell && has_mounts => Ok(Shell::Own),
        ShellRoute::Relay => Ok(Shell::Errands),
    }
}

pub fn confine(task: ConfinedTask, places: &Places, machine: &Machine) -> Result<Confinement> {
    let Candidate { provider, capabilities, access, .. } = task.candidate;
    check_places(&task, places, machine)?;
    let project = project_view(&task, places);
    let login_places = [&places.agent.state[..], &places.agent.borrowed].concat();
    let is_needed = capabilities.hosting == Hosting::StartedByErrand || task.has_check;
    let backend = match machine.backend {
        _ if !is_needed => {
            return Ok(Confinement { shell: task.shell, files: project, login_places, ..Confinement::default() });
        }
        None => {
            let refusal = unsupported(&format!("nothing on this machine can confine {}", provider.name), machine);
            return Err(refusal.hint(format!("{SANDBOX_HINT} {EXTERNAL_HINT}")));
        }
        Some(backend) => backend,
    };

    let mut agent = agent_view(places, &project);
    if backend.has_mounts() {
        agent.0.extend(places.agent.room_files.iter().map(|(path, text)| (path.clone(), Exposure::Text(text.clone()))));
    }
    let commands =
        if *access == Access::None { None } else { Some(command_room(&task, places, &project, backend, machine)?) };
    Ok(Confinement {
        shortfall: machine.shortfall.clone(),
        shell: task.shell,
        denied_commands: task.rules.commands.clone(),
        files: file_tools_view(*access, places, &project, &agent, backend),
        secrets: secret_search(&task, places),
        network: task.network,
        login_places,
        agents_files: [&places.agent.copied[..], &places.agent.named].concat(),
        git_folders: places.git_folders.clone(),
        sandbox: Some(SandboxPlan {
            backend,
            home: places.home.clone(),
            project,
            agent,
            agent_path: places.agent.search_path.clone(),
            withheld: places.agent.withheld.clone(),
            has_hooks: places.agent.has_hooks,
            commands,
            spellings: places.spellings.clone(),
        }),
    })
}

fn unsupported(problem: &str, machine: &Machine) -> Error {
    let cause = machine.shortfall.as_ref().map_or("", |shortfall| &shortfall.cause);
    Error::new(Code::Unsupported, format!("{problem}: {cause}"))
}

fn check_places(task: &ConfinedTask, places: &Places, machine: &Machine) -> Result<()> {
    let Candidate { provider, capabilities, access, .. } = task.candidate;
    if *access == Access::None {
        return Ok(());
    }
    let is_outside = capabilities.hosting == Hosting::AlreadyRunning || machine.backend == Some(Backend::External);
    if is_outside && places.is_caller_limited {
        let message =
            format!("{} runs outside errand's sandbox, and could read what the caller may not", provider.name);
        return Err(Error::new(Code::Unsupported, message).hint("Ask for `none` access, and attach the files."));
    }
    let mut asked = task.directory.into_iter().chain(places.added.iter().map(PathBuf::as_path));
    match asked.find(|path| places.private.iter().any(|private| private == path)) {
        Some(path) => Err(Error::new(Code::DirectoryNotAllowed, format!("{} holds keys or logins", path.display()))
            .hint("Choose another directory.")),
        None => Ok(()),
    }
}

/// What both rooms show of the user's files and of the workspace.
fn project_view(task: &ConfinedTask, places: &Places) -> View {
    let access = task.candidate.access;
    let mut view = View::default();
    if access == Access::None {
        return view;
    }
    let own = if access == Access::Write { Exposure::Writable } else { Exposure::Throwaway };
    let copy = task.workspace.filter(|workspace| !workspace.is_in_place());
    // Where changes are kept, one that went astray must fail and not vanish.
    let users = if access == Access::Write || copy.is_some() { Exposure::ReadOnly } else { Exposure::Throwaway };
    view.show(places.added.iter().filter(|path| !is_within(path, &places.project)), &Exposure::ReadOnly);
    view.show(&places.project, &users);
    view.show(places.git_folders.iter().filter(|folder| !is_within(folder, &places.project)), &users);
    view.show(places.writable.iter().filter(|path| !places.closed.contains(path)), &own);
    match (copy, task.directory) {
        (Some(Workspace { origin: Some(origin), .. }), _) if task.placement == Placement::AtProject => {
            let layers = CopyLayers { keeps_changes: access == Access::Write, ..CopyLayers::default() };
            view.0.insert(origin.clone(), Exposure::Copy(layers));
        }
        (Some(copy), _) => {
            view.show(&python_path(copy, task.placement), &Exposure::ReadOnly);
            view.0.insert(copy.root(), own);
        }
        (None, Some(directory)) if access == Access::Write => {
            view.0.insert(directory.to_owned(), Exposure::Writable);
            // git runs what its hooks and config name, later and outside any sandbox.
            view.show(places.git_folders.iter().filter(|folder| folder.starts_with(directory)), &Exposure::ReadOnly);
        }
        (None, _) => {}
    }
    view
}

fn agent_view(places: &Places, project: &View) -> View {
    let AgentPlaces { state, copied, borrowed, installation, named, .. } = &places.agent;
    let mut view = View::default();
    view.show(&places.system, &Exposure::ReadOnly);
    show_outside(&mut view, project, &places.toolchains, &Exposure::ReadOnly);
    view.0.extend(places.tool_settings.0.clone());
    view.show(state, &Exposure::Writable);
    view.show(copied, &Exposure::Copied);
    view.show(borrowed.iter().filter(|path| !is_within(path, state)), &Exposure::ReadOnly);
    hide_private(&mut view, project, places);
    for path in installation.iter().chain(&places.certificates).chain(named) {
        // A program in the project needs a mount of its own, since the agent's room runs nothing there.
        let is_shown = view.shows(path) || (project.shows(path) && !installation.contains(path));
        if !is_shown {
            view.0.insert(path.clone(), Exposure::ReadOnly);
        }
    }
    view
}

fn command_room(
    task: &ConfinedTask,
    places: &Places,
    project: &View,
    backend: Backend,
    machine: &Machine,
) -> Result<CommandRoom> {
    let mut view = View::default();
    view.show(&places.system, &Exposure::ReadOnly);
    show_outside(&mut view, project, &places.toolchains, &Exposure::Throwaway);
    if backend.has_mounts() {
        show_outside(&mut view, project, &places.build_caches, &Exposure::Throwaway);
    }
    view.0.extend(places.tool_settings.0.clone());
    show_outside(&mut view, project, &places.notes_in_state, &Exposure::ReadOnly);
    hide_private(&mut view, project, places);
    hide(&mut view, project, places.ruled_out.iter().collect());
    let has_server = task.candidate.capabilities.shell_route == ShellRoute::Server;
    let server = if has_server { &places.agent.installation[..] } else { &[] };
    for path in places.certificates.iter().chain(server) {
        if !project.with(&view).shows(path) {
            view.0.insert(path.clone(), Exposure::ReadOnly);
        }
    }

    let allowed = &task.network.allowed;
    let shares_network = !backend.has_proxy() && allowed.covers(&NetworkGrant::All);
    if !backend.has_proxy() && !shares_network && !allowed.is_off() {
        let refusal = unsupported("commands cannot be held to some hosts", machine);
        return Err(refusal.hint(format!("{SANDBOX_HINT} Or leave `network` out, or give `all`.")));
    }
    let listeners = Listeners {
        dns: DNS_ADDRESS,
        http: task.network.has_proxy().then_some(PROXY_ADDRESS),
        forwarded: allowed.forwarded_ports(),
    };
    let directory = task.directory.unwrap_or(&places.home).to_owned();
    let has_path_gate = task.candidate.capabilities.path_check == PathCheck::AheadOfUse;
    Ok(CommandRoom { view, environment: task.environment.clone(), directory, listeners, shares_network, has_path_gate })
}

/// A toolchain in the project or in `writable_dirs` is part of that.
fn show_outside(view: &mut View, project: &View, paths: &[PathBuf], exposure: &Exposure) {
    view.show(paths.iter().filter(|path| !project.shows(path)), exposure);
}

fn hide_private(view: &mut View, project: &View, places: &Places) {
    hide(view, project, places.private.iter().chain(&places.closed).collect());
}

/// Hides what would show only because a folder around it does.
fn hide(view: &mut View, project: &View, mut hidden: Vec<&PathBuf>) {
    hidden.sort();
    let mut whole = project.with(view);
    for path in hidden {
        if whole.shows(path) && !whole.0.contains_key(path) {
            whole.0.insert(path.clone(), Exposure::Hidden);
            view.0.insert(path.clone(), Exposure::Hidden);
        }
    }
}

/// The agent's room, less all that is there for its own process.
fn file_tools_view(access: Access, places: &Places, project: &View, agent: &View, backend: Backend) -> View {
    let mut view = View::default();
    if access == Access::None {
        return view;
    }
    if backend.has_mounts() {
        view.0.insert("/tmp".into(), Exposure::Writable);
        view.0.insert(places.home.clone(), Exposure::Hidden);
    }
    for (path, exposure) in &project.0 {
        view.0.insert(path.clone(), if exposure.keeps_changes() { Exposure::Writable } else { Exposure::ReadOnly });
    }
    for (path, exposure) in &agent.0 {
        let is_public = places.toolchains.contains(path) || (path.starts_with("/usr") && places.system.contains(path));
        let is_project = project.shows(path) && places.agent.installation.contains(path);
        let is_shown = *exposure == Exposure::ReadOnly && (is_public || is_project);
        view.0.insert(path.clone(), if is_shown { Exposure::ReadOnly } else { Exposure::Hidden });
    }
    show_outside(&mut view, project, &places.notes_in_state, &Exposure::ReadOnly);
    view.show(&places.ruled_out, &Exposure::Hidden);
    view
}

fn secret_search(task: &ConfinedTask, places: &Places) -> SecretSearch {
    if task.candidate.access == Access::None {
        return SecretSearch::default();
    }
    let outside = places.git_folders.iter().chain(&places.added).filter(|path| !is_within(path, &places.project));
    let covered = task.workspace.and_then(Workspace::copied_from).filter(|_| task.placement == Placement::AtProject);
    let users = places.project.iter().chain(outside).map(|path| SearchRoot {
        path: path.clone(),
        copy_of: None,
        only: (Some(path.as_path()) == covered).then(Vec::new),
    });
    let private = places.private.iter().chain(&places.closed).filter(|path| is_within(path, &places.project));
    SecretSearch {
        roots: users.collect(),
        private: private.cloned().collect(),
        named: places.added.clone(),
        rules: task.rules.clone(),
        git: task.git.clone(),
    }
}
