//! A launch's sandbox while it runs: its rooms, the masks over the project's secrets, and its proxy.

use std::fs::DirBuilder;
use std::io;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use tokio_util::task::AbortOnDropHandle;

use super::SupervisorContext;
use super::secret_scan::SecretScan;
use crate::agent::{Link, Message};
use crate::host::supervised::MARK_VARIABLE;
use crate::policy::Launch;
use crate::policy::confinement::Confinement;
use crate::policy::network::NetworkPlan;
use crate::policy::places::is_within;
use crate::policy::secrets::{SearchRoot, SecretSearch};
use crate::proxy::{self, ProxySockets};
use crate::sandbox::{self, Backend, EarlyKeeper, Exposure, SANDBOX_HINT, Sandbox, SandboxPlan, View};
use crate::task::{Code, Error, Result, Workspace};
use crate::workspace::CopyExtras;

/// An entry of `state_dirs` with one of these names a file.
const FILE_ENDINGS: &[&str] = &["json", "jsonc", "toml", "yaml", "yml"];

pub struct RunningSandbox {
    pub rooms: Arc<dyn Sandbox>,
    scan: SecretScan,
    _proxy: AbortOnDropHandle<()>,
}

/// Adds what only a supervisor knows: its own folders, and its mark. Returns the directory of the agent's session.
pub fn settle(launch: &mut Launch, context: &SupervisorContext) -> Result<PathBuf> {
    let mut empty = vec![context.scratch.join("empty")];
    let directory = match (&launch.directory, &launch.empty_directory) {
        (Some(directory), _) => directory.clone(),
        (None, Some(lasting)) => super::guard::make_private(lasting)?,
        (None, None) => empty[0].clone(),
    };
    if launch.directory.is_none() {
        empty.push(directory.clone());
    }
    add_own_folders(&mut launch.confinement, context, &empty)
        .map_err(|cause| Error::internal("make the agent's folders", cause))?;
    Ok(directory)
}

/// Has the launch's sandbox built while the door stores its task. Nothing runs in it before that.
pub fn begin_sandbox(mut launch: Launch, context: &SupervisorContext) {
    // Only a stored conversation's directory is ever cleaned up.
    if launch.has_process()
        && launch.empty_directory.is_none()
        && settle(&mut launch, context).is_ok()
        && let Some(mut plan) = launch.confinement.sandbox
    {
        create_missing_folders(&mut plan);
        context.keeper.set(context.take_keeper().begin(plan, &context.scratch));
    }
}

/// `empty` are those in which an agent may start.
pub fn add_own_folders(
    confinement: &mut Confinement,
    context: &SupervisorContext,
    empty: &[PathBuf],
) -> io::Result<()> {
    let Some(plan) = &mut confinement.sandbox else { return Ok(()) };
    let temporary = context.scratch.join("tmp");
    plan.agent.0.insert(context.scratch.clone(), Exposure::ReadOnly);
    plan.agent.0.insert(temporary.clone(), Exposure::Writable);
    plan.agent.show(empty, &Exposure::Writable);
    confinement.files.show(empty.iter().chain([&context.scratch]), &Exposure::Hidden);
    if let Some(room) = &mut plan.commands {
        room.environment.insert(MARK_VARIABLE.into(), context.id.clone());
    }
    empty.iter().chain([&temporary]).try_for_each(std::fs::create_dir_all)
}

/// Landlock hides a file only by keeping the agent's tools from adding one beside it, so
/// what a deny rule hides stays out of the copy.
pub async fn kept_out_of_copy(confinement: &Confinement, workspace: &Workspace) -> Result<Vec<PathBuf>> {
    let is_landlock = confinement.sandbox.as_ref().is_some_and(|plan| plan.backend == Backend::Landlock);
    let Some(origin) = workspace.copied_from().filter(|_| is_landlock && confinement.secrets.rules.names_paths())
    else {
        return Ok(Vec::new());
    };
    let search = SecretSearch { roots: vec![SearchRoot::of_copy(origin, origin)], ..confinement.secrets.clone() };
    let masks = SecretScan::default().masks(&search, &View::default()).await.map_err(failure)?;
    Ok(masks.0.into_keys().collect())
}

/// A copy's layers are known only once it is made.
pub fn add_layers(confinement: &mut Confinement, workspace: &Workspace, layers: CopyExtras) {
    let Some(plan) = &mut confinement.sandbox else { return };
    for (project, exposure) in &mut plan.project.0 {
        let Exposure::Copy(copy) = exposure else { continue };
        copy.files = workspace.root();
        copy.scratch = workspace.layer_scratch();
        copy.borrowed.clone_from(&layers.borrowed);
        for only in confinement.secrets.roots.iter_mut().filter_map(|root| root.only.as_mut()) {
            only.extend(layers.borrowed.iter().map(|path| project.join(path)));
        }
    }
    if let Some(origin) = workspace.copied_from().filter(|_| confinement.secrets.rules.names_paths()) {
        confinement.secrets.roots.push(SearchRoot::of_copy(&workspace.root(), origin));
    }
    for folder in layers.linked {
        if !plan.project.shows(&folder) {
            plan.project.0.insert(folder, Exposure::Throwaway);
        }
    }
    if let Some(room) = &mut plan.commands {
        let programs = room.environment.get("PATH").into_iter().flat_map(std::env::split_paths);
        let needed: Vec<PathBuf> = programs.chain(plan.project.0.keys().cloned()).collect();
        let may_close = |path: &&PathBuf| plan.project.shows(path) && !needed.iter().any(|one| one.starts_with(path));
        room.view.show(layers.closed.iter().filter(may_close), &Exposure::Hidden);
    }
    // A stranger's repository could lead anywhere by its folder of objects.
    let is_errands = |history: &Path| workspace.site.parent().is_some_and(|all| history.starts_with(all));
    if let Some(history) =
        layers.history.filter(|history| is_errands(history) || is_within(history, &confinement.git_folders))
    {
        plan.project
            .0
            .insert(if plan.backend.has_mounts() { layers.history_link } else { history }, Exposure::ReadOnly);
    }
}

impl RunningSandbox {
    /// What the proxy refuses or asks goes to `link`, as does a failure of the commands' room.
    pub async fn start(confinement: &Confinement, scratch: &Path, early: EarlyKeeper, link: &Link) -> Result<Self> {
        let mut plan = confinement.sandbox.clone().ok_or_else(|| failure(io::Error::other("none was planned")))?;
        create_missing_folders(&mut plan);
        let mut scan = SecretScan::default();
        let masks = if plan.backend.has_mounts() {
            View::default()
        } else {
            scan.masks(&confinement.secrets, &plan.project).await.map_err(failure)?
        };
        let on_loopback = match &mut plan.commands {
            Some(room) if plan.backend == Backend::Seatbelt => {
                proxy::listen_on_shared_loopback(room).map_err(failure)?
            }
            _ => None,
        };
        let rooms: Arc<dyn Sandbox> =
            sandbox::start(plan, scratch, masks, early, &link.path_gate).await.map_err(failure)?.into();
        let proxy = tokio::spawn(serve_network(rooms.clone(), on_loopback, confinement.network.clone(), link.clone()));
        Ok(Self { rooms, scan, _proxy: AbortOnDropHandle::new(proxy) })
    }

    /// For a spare, so that little is left to read when its task comes.
    pub async fn scan_ahead(&mut self, confinement: &Confinement) {
        if let Some(plan) = &confinement.sandbox {
            let _ = self.scan.masks(&confinement.secrets, &plan.project).await;
        }
    }

    /// Hides the project's secrets as they are now. No tool may run before. False if that takes a new sandbox.
    pub async fn mask_secrets(&mut self, confinement: &Confinement) -> Result<bool> {
        let Some(plan) = confinement.sandbox.as_ref().filter(|plan| !plan.project.0.is_empty()) else {
            return Ok(true);
        };
        let masks = self.scan.masks(&confinement.secrets, &plan.project).await.map_err(failure)?;
        tracing::debug!(masks = masks.0.len(), "hiding the project's secrets");
        self.rooms.refresh(&masks).await.map_err(failure)
    }
}

async fn serve_network(rooms: Arc<dyn Sandbox>, on_loopback: Option<ProxySockets>, plan: NetworkPlan, link: Link) {
    let served = match rooms.room_sockets().await.map(|in_room| in_room.map(ProxySockets::from).or(on_loopback)) {
        Ok(Some(sockets)) => proxy::serve(sockets, plan, link.clone()).await,
        Ok(None) => Ok(()),
        Err(cause) => Err(cause),
    };
    if let Err(cause) = served {
        link.send(Message::Ended(Err(failure(cause))));
    }
}

fn failure(cause: io::Error) -> Error {
    if matches!(cause.kind(), io::ErrorKind::BrokenPipe | io::ErrorKind::ConnectionReset) {
        return Error::new(Code::AgentCrashed, "a process of errand's sandbox was killed").hint("Try the task again.");
    }
    Error::new(Code::Unsupported, format!("errand's sandbox could not be set up: {cause}")).hint(SANDBOX_HINT)
}

/// A sandbox can show only what exists. An agent that needs one of these reports the failure itself.
fn create_missing_folders(plan: &mut SandboxPlan) {
    let is_file = |path: &Path| path.extension().is_some_and(|end| FILE_ENDINGS.iter().any(|known| end == *known));
    for (path, exposure) in plan.agent.0.iter().chain(&plan.project.0) {
        if *exposure == Exposure::Writable && !is_file(path) {
            let _ = DirBuilder::new().recursive(true).mode(0o700).create(path);
        }
    }
    plan.project.0.retain(|path, _| path.exists());
}
