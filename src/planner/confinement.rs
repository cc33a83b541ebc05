//! Gathers the facts that policy needs to confine an agent.

use std::path::{Path, PathBuf};

use super::Router;
use crate::config::{Config, Provider};
use crate::host::{self, locate, locate::Program};
use crate::policy::confinement::{self, Confinement};
use crate::policy::dialogue;
use crate::policy::places::{Bounds, Places, Root, SYSTEM};
use crate::sandbox::{self, Machine};
use crate::task::{Access, Caller, Error, Result, Workspace};

/// The agent that is to be confined, and where and for whom it works.
pub(super) struct Subject<'a> {
    pub provider: &'a Provider,
    pub program: Option<&'a Program>,
    pub access: Access,
    pub directory: Option<&'a Path>,
    pub caller: &'a Caller,
    pub workspace: Option<&'a Workspace>,
}

impl Router {
    pub(super) fn confine(&self, config: &Config, subject: Subject) -> Result<Confinement> {
        let Subject { provider, program, access, directory, caller, workspace } = subject;
        let mut places = Places::of(config, provider, &self.ambient, &self.paths);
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
        let root = if caller.reads_only_listed() { root()? } else { Root::default() };
        places.bounds = Bounds::of(caller, &places.private, workspace, &root);
        places.programs = program.map(|program| self.program_files(provider, program)).unwrap_or_default();
        let needs = provider.level(access, true).needs;
        let machine = Machine::detect(&self.ambient, (access == Access::Write).then_some(&needs));
        confinement::confine(provider, access, directory, places, &machine)
    }

    /// Likewise, for an agent whose requests a person may grant.
    pub(super) fn confine_asking(&self, config: &Config, subject: Subject) -> Result<Confinement> {
        let Subject { provider, access, .. } = subject;
        let machine = Machine::detect(&self.ambient, Some(&[]));
        let commands_need_approval = dialogue::offers_commands(provider, access, &machine);
        let mut offering = provider.clone();
        offering.commands = provider.commands.or(commands_need_approval.then_some(true));
        let usual = self.confine(config, Subject { provider: &offering, ..subject })?;
        let mechanism = dialogue::outer_sandbox(provider, &machine).or(usual.mechanism);
        Ok(Confinement { mechanism, commands_need_approval, ..usual })
    }

    /// What is hidden from every agent: each path by its name, which git's history may know, and where it leads.
    pub(super) fn private_paths(&self, config: &Config) -> Vec<PathBuf> {
        let mut paths = confinement::private_paths(config, &self.ambient, &self.paths);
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
