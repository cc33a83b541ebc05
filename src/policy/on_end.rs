//! What the user's `on_end` command is given.

use std::path::Path;

use super::environment::{self, CERTIFICATES, NETWORK};
use crate::host::{BUS_VARIABLE, Environment};
use crate::task::{Changes, Pending, Task, Usage};

/// Set for the command. A task that the command starts does not run it again, which would never end.
pub const INSIDE_VARIABLE: &str = "ERRAND_ON_END";

/// What leads a notification to the user's screen.
const DESKTOP: &[&str] = &["DISPLAY", "WAYLAND_DISPLAY", "XAUTHORITY", "XDG_RUNTIME_DIR", BUS_VARIABLE, "TMUX"];
/// How a program of Windows is started from WSL.
const WSL: &[&str] = &["WSL_INTEROP", "WSL_DISTRO_NAME"];

/// An allowlist, since the door's environment may be a parent's, with that parent's keys in it.
pub fn inherited(ambient: &Environment) -> Environment {
    let mut inherited = environment::for_programs(ambient);
    for &name in [DESKTOP, WSL, NETWORK, CERTIFICATES, &["TMPDIR"]].into_iter().flatten() {
        inherited.extend(ambient.get(name).map(|value| (name.to_owned(), value.clone())));
    }
    inherited.insert(INSIDE_VARIABLE.into(), "1".into());
    inherited
}

/// The search path without the project's folders, where the agent may have written a program of any name.
pub fn path_outside(path: &str, project: &Path, home: &Path) -> String {
    let is_outside = |folder: &&str| home.starts_with(project) || !Path::new(folder).starts_with(project);
    path.split(':').filter(|folder| folder.starts_with('/')).filter(is_outside).collect::<Vec<_>>().join(":")
}

/// Why the command runs: a task has ended, or waits on a request.
pub struct Occasion<'a> {
    pub task: &'a Task,
    pub request: Option<&'a Pending>,
    pub usage: Usage,
    pub changes: Option<Changes>,
    pub dashboard_url: Option<String>,
}

/// Each is always set, and empty where it does not apply. None holds the agent's words.
pub fn facts(Occasion { task, request, usage, changes, dashboard_url }: Occasion) -> Environment {
    let facts = [
        ("ID", Some(task.id.clone())),
        ("STATE", Some(task.state.to_string())),
        ("DESCRIPTION", Some(task.description.clone())),
        ("PROVIDER", Some(task.provider.clone())),
        ("DIRECTORY", task.cwd.as_ref().map(|cwd| cwd.display().to_string())),
        ("PARENT", Some(task.parent.clone())),
        ("GROUP", task.group_id.clone()),
        ("SECONDS", task.duration_ms().map(|milliseconds| (milliseconds / 1000).to_string())),
        ("USAGE", Some(usage.to_string())),
        ("ERROR", task.outcome.error.as_ref().map(|error| error.code.to_string())),
        ("CHECK", task.check_state.map(|check| check.to_string())),
        ("CHANGES", changes.map(|changes| changes.to_string())),
        ("REQUEST", request.map(|request| request.request_id.clone())),
        ("URL", dashboard_url),
    ];
    facts.into_iter().map(|(name, value)| (format!("ERRAND_TASK_{name}"), value.unwrap_or_default())).collect()
}
