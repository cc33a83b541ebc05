//! A confinement in words: for the dry-run and `doctor`, and for the model.

use std::path::{Path, PathBuf};

use super::capabilities::ShellRoute;
use super::confinement::{Confinement, Shell};
use super::spec::Candidate;
use crate::sandbox::{Backend, Exposure, SandboxPlan};
use crate::task::{Access, NetworkGrant};

/// What enforces each limit.
pub fn for_people(confinement: &Confinement, candidate: &Candidate) -> Vec<String> {
    let mut lines = Vec::new();
    if let Some(sandbox) = &confinement.sandbox {
        lines.push(format!("errand's sandbox, by {}, shows {}", sandbox.backend, shown(sandbox)));
        let kept = paths_with(sandbox, Exposure::keeps_changes);
        if !kept.is_empty() {
            lines.push(format!("only changes to {kept} are kept"));
        }
        let covered = paths_with(sandbox, |exposure| matches!(exposure, Exposure::Copy(_)));
        if !covered.is_empty() {
            lines.push(format!("at {covered} it shows the workspace, and the user's own files there stay as they are"));
        }
        if let Some(obstacle) = &confinement.obstacle {
            lines.push(format!("{obstacle}, so commands have no loopback, no private /tmp and no throwaway changes"));
        }
        if sandbox.backend == Backend::Landlock && !kept.is_empty() {
            lines.push("no file can be added beside a hidden secret, or by a command beside your own `.git`".into());
        }
    }
    if candidate.access > Access::None {
        lines.push(commands(confinement, candidate));
    }
    lines
}

fn shown(sandbox: &SandboxPlan) -> String {
    let project = paths_with(sandbox, |_| true);
    if project.is_empty() {
        return "only the system, toolchains and the agent's own files".into();
    }
    format!("only the system, toolchains and {project}, without secrets; the agent's login is for its process alone")
}

fn paths_with(sandbox: &SandboxPlan, fits: impl Fn(&Exposure) -> bool) -> String {
    let paths = sandbox.project.0.iter().filter(|(_, exposure)| fits(exposure)).map(|(path, _)| path);
    let mut outermost: Vec<&PathBuf> = paths.collect();
    outermost.dedup_by(|inner, outer| inner.starts_with(outer));
    list(outermost.iter().map(|path| path.display()))
}

pub fn commands(confinement: &Confinement, candidate: &Candidate) -> String {
    let name = &candidate.provider.name;
    let is_outside = candidate.capabilities.shell_route == ShellRoute::Outside;
    let reach = reach(confinement);
    match confinement.shell {
        Shell::Off if candidate.provider.commands == Some(false) => {
            format!("commands are off, by `providers.{name}.commands`")
        }
        Shell::Off if is_outside => {
            format!("commands are off; `providers.{name}.commands = true` turns them on under `write`")
        }
        Shell::Off => "commands are off, since they cannot be sandboxed here".into(),
        Shell::Own if is_outside => "commands run where the agent runs, outside errand's sandbox".into(),
        Shell::Own => format!("commands run in errand's sandbox, with no login and {reach}"),
        Shell::Errands => {
            format!("commands run through errand's own shell tool in its sandbox, with no login and {reach}")
        }
    }
}

fn reach(confinement: &Confinement) -> String {
    let allowed = &confinement.network.allowed;
    let name = |grant: &NetworkGrant| match grant {
        NetworkGrant::All => "the internet".into(),
        NetworkGrant::Packages => "package registries".into(),
        host => host.to_string(),
    };
    if allowed.is_off() {
        "no network".into()
    } else {
        format!("network access only to {}", list(allowed.0.iter().map(name)))
    }
}

/// The task's directory, and what may be done there.
pub fn for_the_model(confinement: &Confinement, access: Access, directory: &Path, added: &[PathBuf]) -> String {
    let throws_away = confinement.relays_shells();
    let may = match (access, confinement.shell) {
        (Access::Write, Shell::Off) => "read and edit the files in it",
        (Access::Write, _) => "read and edit the files in it, and run commands there",
        (_, Shell::Off) => "read the files in it, and change nothing",
        _ if throws_away => {
            "read the files in it and run commands there, such as git and tests, but whatever they write is thrown away"
        }
        _ => "read the files in it and run commands there, but they can write only to $TMPDIR",
    };
    let mut words =
        format!("{}. You may {may}. Give tools absolute paths; that includes searches.", directory.display());
    if !added.is_empty() {
        words += &format!(" You may also read {}.", list(added.iter().map(|path| path.display())));
    }
    if confinement.shell != Shell::Off && confinement.sandbox.is_some() {
        words += &format!(
            " Commands run in a sandbox with {}, which hides secrets and the user's other files; if that stops you, say so.",
            reach(confinement)
        );
    }
    words
}

fn list(items: impl Iterator<Item = impl ToString>) -> String {
    items.map(|item| item.to_string()).collect::<Vec<_>>().join(", ")
}
