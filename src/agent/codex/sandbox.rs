//! Sets up Codex's own OS sandbox from a launch's confinement, and checks that it is in force.

use std::path::{Path, PathBuf};

use serde::Deserialize;
use serde_json::{Map, Value, json};

use super::messages::{CodexCommandExit, CodexSandboxPolicy, CodexSettings, CodexThreadEcho};
use super::thread::CodexThreadSetup;
use crate::agent::Start;
use crate::host;
use crate::task::{Access, Code, Error, Result};

pub const PROFILE: &str = "errand";
/// In a profile: the thread's directory.
const WORKSPACE: &str = ":workspace_roots";

/// The paths of a profile.
pub struct Entries {
    readable: Vec<PathBuf>,
    writable: Vec<PathBuf>,
    hidden: Vec<PathBuf>,
    /// An approved command is held only by the denials and by the sandbox around Codex, which must leave
    /// Codex's own folders writable. So each of those has to be denied as a whole.
    pub holds_approved_commands: bool,
}

impl Entries {
    pub fn new(start: &Start, codex_home: &Path) -> Self {
        let confinement = &start.launch.confinement;
        let opened = confinement.read_only.iter().filter(|path| path.exists()).chain([&start.directory]).cloned();
        let readable: Vec<PathBuf> = own_programs(start, codex_home).into_iter().chain(opened).collect();
        let writable = writable(start);
        let hidden = hidden(start, codex_home, &readable, &writable);
        let is_denied = |own: &PathBuf| !own.exists() || hidden.iter().any(|denied| own.starts_with(denied));
        let holds_approved_commands = confinement.state.iter().all(is_denied);
        Self { readable, writable, hidden, holds_approved_commands }
    }
}

/// Any `deny` entry also keeps the user's `allow` rules from running their commands outside the
/// sandbox, and Codex's login always gives one. Paths are resolved, since the sandbox cannot mount
/// over a symbolic link, and `~/.ssh` often is one.
pub fn profile(around: &CodexThreadSetup) -> Value {
    let Start { launch, directory, .. } = around.start;
    let confinement = &launch.confinement;
    let base = if reads_all_over(around.start) { ":root" } else { ":minimal" };
    let mut filesystem = json!({base: "read"});
    let Entries { readable, writable, hidden, .. } = &around.entries;
    let entries = [(readable, "read"), (writable, "write"), (hidden, "deny")];
    for (path, access) in entries.iter().flat_map(|(paths, access)| paths.iter().map(move |path| (path, access))) {
        // Written out, a name such as `[id]` would be taken for a pattern.
        let entry = match path.strip_prefix(directory).map(Path::to_string_lossy) {
            Ok(inside) => &mut filesystem[WORKSPACE][if inside.is_empty() { "." } else { &inside }],
            Err(_) => &mut filesystem[path.to_string_lossy().as_ref()],
        };
        *entry = json!(access);
    }
    add_users_denials(&mut filesystem, around.settings);
    json!({"filesystem": filesystem, "network": {"enabled": confinement.network}})
}

/// Builds need toolchains and caches from all over; reading a project needs only the system's programs.
fn reads_all_over(start: &Start) -> bool {
    start.launch.access == Access::Write && start.launch.confinement.unlisted.is_empty()
}

fn hidden(start: &Start, codex_home: &Path, readable: &[PathBuf], writable: &[PathBuf]) -> Vec<PathBuf> {
    let confinement = &start.launch.confinement;
    // Named by itself too, in case it is a link or comes later.
    let own = [codex_home.to_owned(), codex_home.join("auth.json")];
    // `:minimal` leaves those out already.
    let denied = confinement.hidden.iter().filter(|path| !confinement.unlisted.contains(path));
    let private = denied.chain(&confinement.state).chain(&own);
    // For an approved call, Codex would create each missing one, which the sandbox around it forbids.
    let is_wrapped = confinement.mechanism.is_some();
    // Each denial slows every turn, so a missing path gets one only where it could come into view.
    let is_in_view = |path: &Path| reads_all_over(start) || readable.iter().any(|open| path.starts_with(open));
    let is_needed = |path: &PathBuf| path.exists() || (!is_wrapped && is_in_view(path));
    let private = private.filter_map(|path| host::resolve(path)).filter(is_needed);
    let hidden: Vec<PathBuf> = private.flat_map(|path| hide_around(path, readable, writable)).collect();
    // The sandbox fails to start with a denial inside another, or of a missing path where commands may write.
    let can_hide = |path: &&PathBuf| {
        let is_ruled = |folder: &&Path| hidden.iter().chain(writable).any(|ruled| ruled == folder);
        let nearest = path.ancestors().skip(1).find(is_ruled);
        nearest.is_none_or(|folder| writable.iter().any(|root| root == folder) && path.exists())
    };
    hidden.iter().filter(can_hide).cloned().collect()
}

/// Inside a denied folder Codex opens a writable path again, but not a readable one, such as its own
/// program in `~/.codex/packages`. So such a folder is hidden entry by entry.
fn hide_around(path: PathBuf, readable: &[PathBuf], writable: &[PathBuf]) -> Vec<PathBuf> {
    let is_reopened = |open: &PathBuf| writable.iter().any(|root| root.starts_with(&path) && open.starts_with(root));
    if !readable.iter().any(|open| *open != path && open.starts_with(&path) && !is_reopened(open)) {
        return vec![path];
    }
    let entries = std::fs::read_dir(&path).into_iter().flatten().flatten().map(|entry| entry.path());
    let closed = entries.filter(|entry| !entry.is_symlink() && !readable.contains(entry) && !writable.contains(entry));
    closed.flat_map(|entry| hide_around(entry, readable, writable)).collect()
}

pub fn private_temporary(start: &Start) -> PathBuf {
    start.scratch.join("tmp")
}

fn writable(start: &Start) -> Vec<PathBuf> {
    let granted = start.launch.confinement.writable.iter().filter_map(|path| host::resolve(path));
    granted.chain([private_temporary(start)]).collect()
}

/// Codex runs itself inside its sandbox, and brings its own `rg`. The command may be a version
/// manager's shim, but the links that a running Codex keeps in its home lead to the real program.
fn own_programs(start: &Start, codex_home: &Path) -> Vec<PathBuf> {
    let home = glob::Pattern::escape(&codex_home.to_string_lossy());
    let links = glob::glob(&format!("{home}/tmp/arg0*/*/apply_patch")).into_iter().flatten().flatten();
    let programs = links.chain(start.launch.command().next().map(PathBuf::from));
    let with_tools = |program: PathBuf| [program.with_file_name("../codex-path"), program];
    let existing = |path: PathBuf| path.canonicalize().ok();
    programs.filter_map(existing).flat_map(with_tools).filter_map(existing).collect()
}

/// Carries over the `deny` entries of the user's default profile and of those that it extends.
fn add_users_denials(filesystem: &mut Value, settings: &CodexSettings) {
    let profiles = &settings.permissions;
    let named = |name: &Value| profiles.get(name.as_str()?);
    let chain = std::iter::successors(named(&settings.default_permissions), |profile| named(&profile["extends"]));
    // The bound ends a cycle.
    for profile in chain.take(profiles.as_object().map_or(0, Map::len)) {
        for (path, entry) in profile["filesystem"].as_object().into_iter().flatten() {
            if is_denial(entry) {
                filesystem[path] = entry.clone();
            }
            for (below, entry) in entry.as_object().into_iter().flatten().filter(|(_, entry)| is_denial(entry)) {
                if filesystem[path].is_string() {
                    filesystem[path] = json!({".": filesystem[path]});
                }
                filesystem[path][below] = entry.clone();
            }
        }
    }
}

fn is_denial(entry: &Value) -> bool {
    matches!(entry.as_str(), Some("deny" | "none"))
}

/// Codex passes over settings that it does not know, and an administrator's may override errand's.
pub fn check_echo(echo: &CodexThreadEcho, start: &Start) -> Result<()> {
    let profile = &echo.active_permission_profile;
    let (field, value) = if profile.as_ref().is_none_or(|profile| profile.id != PROFILE) {
        ("activePermissionProfile", json!(profile))
    } else if !is_within_limits(&echo.sandbox, start) {
        ("sandbox", echo.sandbox.clone())
    } else if echo.approvals_reviewer != "user" {
        ("approvalsReviewer", json!(echo.approvals_reviewer))
    } else {
        return Ok(());
    };
    Err(Error::new(Code::Unsupported, format!("Codex did not take errand's limits: its {field} is {value}"))
        .hint("Update Codex, and check whether an administrator's requirements.toml overrides its permissions."))
}

fn is_within_limits(sandbox: &Value, start: &Start) -> bool {
    let may_use_network = start.launch.confinement.network;
    match CodexSandboxPolicy::deserialize(sandbox) {
        Ok(CodexSandboxPolicy::ReadOnly { network_access }) => may_use_network || !network_access,
        Ok(CodexSandboxPolicy::WorkspaceWrite { network_access, exclude_slash_tmp, writable_roots }) => {
            let allowed = writable(start);
            let is_allowed = |root: &PathBuf| allowed.iter().any(|allowed| root.starts_with(allowed));
            (may_use_network || !network_access) && exclude_slash_tmp && writable_roots.iter().all(is_allowed)
        }
        Ok(CodexSandboxPolicy::Other) | Err(_) => false,
    }
}

/// A command that does nothing, in the sandbox. Codex would find out only when the model runs its first.
pub fn probe() -> Value {
    json!({"command": ["/bin/sh", "-c", ":"], "sandboxPolicy": {"type": "readOnly", "networkAccess": false}})
}

pub fn check_probe(reply: Result<CodexCommandExit>) -> Result<()> {
    let cause = match reply {
        Ok(reply) if reply.exit_code == 0 => return Ok(()),
        Ok(reply) => reply.stderr,
        Err(error) if error.code == Code::AgentCrashed => return Err(error),
        Err(error) => error.message,
    };
    Err(Error::new(Code::Unsupported, format!("Codex's sandbox does not work on this machine: {}", cause.trim()))
        .hint("On Linux it needs bubblewrap and unprivileged user namespaces. `--access none` needs no sandbox."))
}
