//! Sets up Codex's own OS sandbox from a launch's confinement, and checks that it is in force.

use std::path::{Path, PathBuf};

use serde_json::{Map, Value, json};

use super::thread::Surroundings;
use crate::agent::{Start, items, text};
use crate::task::{Access, Code, Error, Result};

pub const PROFILE: &str = "errand";

/// The entry for the longest path wins. Any `deny` entry also keeps the user's `allow` rules from
/// running their commands outside the sandbox, and Codex's home always gives one.
pub fn profile(around: &Surroundings) -> Value {
    let Start { launch, directory, .. } = around.start;
    let confinement = &launch.confinement;
    // Builds need toolchains and caches from all over; reading a project needs only the system's programs.
    let base = if launch.access == Access::Write { ":root" } else { ":minimal" };
    let mut filesystem = Map::from_iter([(base.to_owned(), json!("read"))]);
    let mut set = |path: &Path, access: &str| filesystem.insert(path.to_string_lossy().into_owned(), json!(access));
    for path in own_programs(around).iter().chain([directory]) {
        set(path, "read");
    }
    for path in writable(around.start) {
        set(&path, "write");
    }
    for path in confinement.hidden.iter().chain(&confinement.state).chain([&around.codex_home]) {
        set(path, "deny");
    }
    filesystem.extend(denied_by_user(around.settings));
    json!({"filesystem": filesystem, "network": {"enabled": confinement.network}})
}

pub fn private_temporary(start: &Start) -> PathBuf {
    start.scratch.join("tmp")
}

fn writable(start: &Start) -> Vec<PathBuf> {
    start.launch.confinement.writable.iter().cloned().chain([private_temporary(start)]).collect()
}

/// Codex runs itself inside its sandbox, and brings its own `rg`. The command may be a version
/// manager's shim, but the links that a running Codex keeps in its home lead to the real program.
fn own_programs(around: &Surroundings) -> Vec<PathBuf> {
    let home = glob::Pattern::escape(&around.codex_home.to_string_lossy());
    let links = glob::glob(&format!("{home}/tmp/arg0*/*/apply_patch")).into_iter().flatten().flatten();
    let programs = links.chain(around.start.launch.command().next().map(PathBuf::from));
    let with_tools = |program: PathBuf| [program.with_file_name("../codex-path"), program];
    let resolved = |path: PathBuf| path.canonicalize().ok();
    programs.filter_map(resolved).flat_map(with_tools).filter_map(resolved).collect()
}

/// The `deny` entries of the user's default profile and of those that it extends.
fn denied_by_user(settings: &Value) -> Map<String, Value> {
    let profiles = &settings["permissions"];
    let named = |name: &Value| profiles.get(name.as_str()?);
    let chain = std::iter::successors(named(&settings["default_permissions"]), |profile| named(&profile["extends"]));
    let mut denied = Map::new();
    // The bound ends a cycle.
    for profile in chain.take(profiles.as_object().map_or(0, Map::len)) {
        for (path, entry) in profile["filesystem"].as_object().into_iter().flatten() {
            if is_denial(entry) {
                denied.insert(path.clone(), entry.clone());
            }
            for (below, entry) in entry.as_object().into_iter().flatten().filter(|(_, entry)| is_denial(entry)) {
                if let Value::Object(entries) = denied.entry(path).or_insert(json!({})) {
                    entries.insert(below.clone(), entry.clone());
                }
            }
        }
    }
    denied
}

fn is_denial(entry: &Value) -> bool {
    matches!(entry.as_str(), Some("deny" | "none"))
}

/// Codex passes over settings that it does not know, and an administrator's may override errand's.
pub fn check_echo(echo: &Value, start: &Start) -> Result<()> {
    let sandbox = &echo["sandbox"];
    let allowed: Vec<PathBuf> =
        writable(start).iter().flat_map(|path| path.canonicalize().into_iter().chain([path.clone()])).collect();
    let is_allowed = |root: &Value| allowed.iter().any(|allowed| Path::new(&text(root)).starts_with(allowed));
    let writes_within = sandbox["excludeSlashTmp"] == true && items(&sandbox["writableRoots"]).iter().all(is_allowed);
    let checks = [
        ("activePermissionProfile", echo["activePermissionProfile"]["id"] == PROFILE),
        ("sandbox", sandbox["type"] == "readOnly" || (sandbox["type"] == "workspaceWrite" && writes_within)),
        ("sandbox", sandbox["networkAccess"] == false || start.launch.confinement.network),
        ("approvalsReviewer", echo["approvalsReviewer"] == "user"),
    ];
    let Some((field, _)) = checks.into_iter().find(|(_, holds)| !holds) else { return Ok(()) };
    Err(Error::new(Code::Unsupported, format!("Codex did not take errand's limits: its {field} is {}", echo[field]))
        .hint("Update Codex, and check whether an administrator's requirements.toml overrides its permissions."))
}

/// A command that does nothing, in the sandbox. Codex would find out only when the model runs its first.
pub fn probe() -> Value {
    json!({"command": ["/bin/sh", "-c", ":"], "sandboxPolicy": {"type": "readOnly", "networkAccess": false}})
}

pub fn check_probe(reply: Result<Value>) -> Result<()> {
    let cause = match reply {
        Ok(reply) if reply["exitCode"] == 0 => return Ok(()),
        Ok(reply) => text(&reply["stderr"]),
        Err(error) if error.code == Code::AgentCrashed => return Err(error),
        Err(error) => error.message,
    };
    Err(Error::new(Code::Unsupported, format!("Codex's sandbox does not work on this machine: {}", cause.trim()))
        .hint("On Linux it needs bubblewrap and unprivileged user namespaces. `--access none` needs no sandbox."))
}
