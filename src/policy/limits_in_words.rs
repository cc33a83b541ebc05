//! A confinement in words: for the dry-run and `doctor`, and for the model.

use std::path::{Path, PathBuf};

use super::capabilities::ShellRoute;
use super::confinement::{Confinement, Shell};
use super::spec::Candidate;
use crate::sandbox::{Backend, Exposure, SandboxPlan};
use crate::task::{Access, NetworkGrant, SandboxChoice};

/// What enforces each limit.
pub fn for_people(confinement: &Confinement, candidate: &Candidate) -> Vec<String> {
    let mut lines = Vec::new();
    if confinement.sandbox_choice() == SandboxChoice::External {
        lines.push("the sandbox is external: errand confines neither the agent nor its commands".into());
    } else if let Some(sandbox) = &confinement.sandbox {
        lines.push(format!("errand's sandbox, by {}, shows {}", sandbox.backend, shown(sandbox)));
        let kept = paths_with(sandbox, Exposure::keeps_changes);
        if !kept.is_empty() {
            lines.push(format!("only changes to {kept} are kept"));
        }
        let covered = paths_with(sandbox, |exposure| matches!(exposure, Exposure::Copy(_)));
        if !covered.is_empty() {
            lines.push(format!("at {covered} it shows the workspace, and the user's own files there stay as they are"));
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
        Shell::Off => {
            format!("commands are off; `providers.{name}.commands = true` turns them on under `write`")
        }
        Shell::Own if is_outside => "commands run where the agent runs, outside errand's sandbox".into(),
        _ if confinement.sandbox_choice() == SandboxChoice::External => {
            "commands run outside errand's sandbox, with none of the agent's variables".into()
        }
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
    let backend = confinement.sandbox.as_ref().map(|sandbox| sandbox.backend);
    let may = match (access, confinement.shell) {
        (Access::Write, Shell::Off) => "read and edit the files in it",
        (Access::Write, _) => "read and edit the files in it, and run commands there",
        (_, Shell::Off) => "read the files in it, and change nothing",
        _ if backend == Some(Backend::External) => {
            "read the files in it and run commands there that change nothing; build only in a copy in $TMPDIR"
        }
        _ if confinement.relays_shells() => {
            "read the files in it and run commands there, such as git and tests, but whatever they write is thrown away"
        }
        _ => "read the files in it and run commands there, but they can write only to $TMPDIR; build in a copy there",
    };
    let mut words =
        format!("{}. You may {may}. Give tools absolute paths; that includes searches.", directory.display());
    if !added.is_empty() {
        words += &format!(" You may also read {}.", list(added.iter().map(|path| path.display())));
    }
    let reach = reach(confinement);
    let lacks = match backend {
        _ if confinement.shell == Shell::Off => return words,
        None => return words,
        Some(Backend::External) => {
            return format!("{words} Work with {reach}, and leave secrets and other files alone.");
        }
        Some(Backend::Namespaces) => "",
        Some(Backend::Landlock) if confinement.network.allowed.is_off() => {
            " It has no loopback, and $TMPDIR in place of /tmp."
        }
        Some(Backend::Landlock | Backend::Seatbelt) => " It has $TMPDIR in place of /tmp.",
    };
    let beside_secrets = match backend {
        Some(Backend::Landlock) if access == Access::Write => {
            " If a file tool is refused a project's file, use a command."
        }
        _ => "",
    };
    format!(
        "{words} Commands run in a sandbox with {reach}, which hides secrets and the user's other files; \
         if that stops you, say so.{lacks}{beside_secrets}"
    )
}

fn list(items: impl Iterator<Item = impl ToString>) -> String {
    items.map(|item| item.to_string()).collect::<Vec<_>>().join(", ")
}
