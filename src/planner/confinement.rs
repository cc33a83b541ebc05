//! Gathers the facts that policy needs to confine an agent.

use std::path::{Path, PathBuf};

use super::Planner;
use crate::agent;
use crate::config::Provider;
use crate::host::{self, locate, locate::Program};
use crate::policy::approvals;
use crate::policy::confinement::{self, Confinement};
use crate::policy::places::{self, Bounds, Places, Root, SYSTEM};
use crate::policy::spec::Candidate;
use crate::sandbox::{self, Machine};
use crate::task::{Access, Error, Result, Workspace};

/// The agent that is to be confined, and where it works.
pub(super) struct Subject<'a> {
    pub candidate: &'a Candidate,
    pub program: Option<&'a Program>,
    pub directory: Option<&'a Path>,
    pub workspace: Option<&'a Workspace>,
}

impl Planner<'_> {
    pub(super) fn confine(&self, subject: Subject) -> Result<Confinement> {
        if subject.candidate.asks { self.confine_asking(subject) } else { self.confine_rejecting(subject) }
    }

    /// How the provider's commands would be confined under `write`.
    pub fn describe_commands(&self, provider: &Provider) -> Result<String> {
        let capabilities = agent::capabilities(provider);
        let writer = Candidate { provider: provider.clone(), capabilities, access: Access::Write, asks: false };
        let confinement =
            self.confine(Subject { candidate: &writer, program: None, directory: None, workspace: None })?;
        Ok(confinement.describe_commands(provider))
    }

    fn confine_rejecting(&self, subject: Subject) -> Result<Confinement> {
        let Subject { candidate, program, directory, workspace } = subject;
        let &Candidate { ref provider, ref capabilities, access, .. } = candidate;
        let mut places = Places::of(&self.config, provider, &self.context.ambient, &self.context.paths);
        let lists = [
            &mut places.state,
            &mut places.settings,
            &mut places.readable,
            &mut places.writable,
            &mut places.certificates,
        ];
        for list in lists.into_iter().chain(places.caches.iter_mut().map(|(_, list)| list)) {
            *list = list.iter().filter_map(|path| host::resolve(path)).collect();
        }
        places.private = sandbox::follow_links(&places.private);
        let root = if self.caller.reads_only_listed() { root()? } else { Root::default() };
        places.bounds = Bounds::of(self.caller, &places.private, workspace, &root);
        places.programs = program.map(|program| self.program_files(provider, program)).unwrap_or_default();
        let needs = provider.level(access, true).needs;
        let machine = Machine::detect(&self.context.ambient, (access == Access::Write).then_some(&needs));
        confinement::confine(provider, capabilities, access, directory, places, &machine)
    }

    /// For an agent whose requests a person may grant.
    fn confine_asking(&self, subject: Subject) -> Result<Confinement> {
        let machine = Machine::detect(&self.context.ambient, Some(&[]));
        let commands_need_approval = approvals::offers_commands(subject.candidate, &machine);
        let mut offering = subject.candidate.clone();
        if commands_need_approval {
            offering.provider.commands = Some(true);
        }
        let usual = self.confine_rejecting(Subject { candidate: &offering, ..subject })?;
        let mechanism = approvals::outer_sandbox(&offering.capabilities, &machine).or(usual.mechanism);
        Ok(Confinement { mechanism, commands_need_approval, ..usual })
    }

    /// What is hidden from every agent: each path by its name, which git's history may know, and where it leads.
    pub(super) fn private_paths(&self) -> Vec<PathBuf> {
        let mut paths = places::private_paths(&self.config, &self.context.ambient, &self.context.paths);
        paths.extend(sandbox::follow_links(&paths));
        paths.sort();
        paths.dedup();
        paths
    }

    /// The program, its `node` and any script that its command names: each where it is found and,
    /// if that is a link, where it leads.
    fn program_files(&self, provider: &Provider, program: &Program) -> Vec<PathBuf> {
        let node = locate::on_path("node", &program.search_path);
        let scripts =
            provider.command.iter().skip(1).map(PathBuf::from).filter(|path| path.is_absolute() && path.is_file());
        let both = |file: PathBuf| {
            Some([file.parent()?.canonicalize().ok()?.join(file.file_name()?), file.canonicalize().ok()?])
        };
        [program.path.clone()].into_iter().chain(node).chain(scripts).filter_map(both).flatten().collect()
    }
}

fn root() -> Result<Root> {
    let entries = std::fs::read_dir("/").and_then(|entries| entries.map(|entry| Ok(entry?.path())).collect());
    let mut entries: Vec<PathBuf> = entries.map_err(|cause| Error::internal("list the root directory", cause))?;
    // A link is judged by where it leads.
    entries.retain(|entry| !entry.is_symlink());
    entries.sort();
    Ok(Root { entries, system: SYSTEM.iter().filter_map(|path| Path::new(path).canonicalize().ok()).collect() })
}
