//! What an agent's processes may touch, whatever the agent itself decides.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::capabilities::{Asking, Capabilities, Hosting};
use super::places::{Bounds, Places, is_within};
use crate::config::{Level, Provider};
use crate::host::Environment;
use crate::sandbox::{INSTALL_HINT, Machine, Mechanism, Permit, Rules, Sockets};
use crate::task::{Access, Code, Error, Result};

/// In the scratch directory: the build caches that are thrown away with the task.
pub const CACHES: &str = "tmp/caches";

/// Its paths have their symlinks resolved.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Confinement {
    /// The agent's own OS sandbox enforces this, set up by its adapter.
    pub own_sandbox: bool,
    /// Otherwise errand puts this around the agent's process, if it starts one.
    pub mechanism: Option<Mechanism>,
    /// The agent's own files. They are for its process, not for its tools.
    pub state: Vec<PathBuf>,
    /// The workspace and the user's `writable_dirs`. Empty below `write`.
    pub writable: Vec<PathBuf>,
    /// The user's `readable_dirs`, where it may find a login too.
    pub borrowed: Vec<PathBuf>,
    /// Not even readable. Some may not exist.
    pub hidden: Vec<PathBuf>,
    /// Those of `hidden` that lie outside the only folders that the caller may read.
    pub unlisted: Vec<PathBuf>,
    /// Readable and no more, though they lie in a hidden or a writable path.
    pub read_only: Vec<PathBuf>,
    /// The part of `state` in which nothing may be planted, since commands share the agent's sandbox.
    pub frozen: Vec<PathBuf>,
    /// Each build cache's variable, with the user's own cache if that is writable.
    pub caches: BTreeMap<String, Option<PathBuf>>,
    pub commands: bool,
    /// A person is asked about each.
    pub commands_need_approval: bool,
    /// Whether commands may reach the network.
    pub network: bool,
}

pub fn confine(
    provider: &Provider,
    capabilities: &Capabilities,
    access: Access,
    directory: Option<&Path>,
    places: Places,
    machine: &Machine,
) -> Result<Confinement> {
    let commands = access == Access::Write && has_commands(provider, capabilities, machine)?;
    let own_sandbox = provider.level(access, commands).own_sandbox;
    let is_wrapped = !own_sandbox && capabilities.hosting == Hosting::StartedByErrand;
    let edits_unasked = access == Access::Write && capabilities.asking == Asking::Never;
    let mechanism = match &machine.for_commands {
        _ if !is_wrapped => None,
        Ok(mechanism) if edits_unasked => Some(mechanism.clone()),
        _ if machine.has_landlock && !commands => Some(Mechanism::Landlock),
        Ok(mechanism) => Some(mechanism.clone()),
        Err(cause) => {
            let message = format!("nothing on this machine can confine {}: no Landlock, and {cause}", provider.name);
            let or = if cfg!(target_os = "linux") { " Or use Linux 6.2 or later, with Landlock on." } else { "" };
            return Err(Error::new(Code::Unsupported, message).hint(format!("{INSTALL_HINT}{or}")));
        }
    };

    let Places {
        home,
        state,
        settings,
        readable,
        mut writable,
        private: mut hidden,
        programs,
        certificates,
        caches,
        bounds,
    } = places;
    let Bounds { closed, unlisted, shown } = if access > Access::None { bounds } else { Bounds::default() };
    if capabilities.hosting == Hosting::AlreadyRunning && !closed.is_empty() {
        let message =
            format!("{} runs outside errand's sandbox, and could read what the caller may not", provider.name);
        return Err(Error::new(Code::Unsupported, message).hint("Ask for `none` access, or choose another provider."));
    }
    writable.retain(|path| !is_hidden(path, &closed, &[&shown]));
    hidden.extend(closed);
    hidden.retain(|path| !state.iter().chain(&readable).any(|open| open == path));
    if let Some(directory) =
        directory.filter(|directory| access > Access::None && hidden.iter().any(|path| path == directory))
    {
        return Err(Error::new(Code::DirectoryNotAllowed, format!("{} holds keys or logins", directory.display()))
            .hint(format!("Choose another directory, or add it to `providers.{}.readable_dirs`.", provider.name)));
    }
    let is_too_wide = |directory: &&Path| home.starts_with(directory);
    let mut wanted = readable.clone();
    match (access, directory) {
        (Access::None, Some(directory)) if !is_too_wide(&directory) && !state.iter().any(|own| own == directory) => {
            hidden.push(directory.to_owned());
        }
        (Access::Read, Some(directory)) => wanted.push(directory.to_owned()),
        (Access::Write, Some(directory)) => writable.insert(0, directory.to_owned()),
        _ => {}
    }
    writable.retain(|_| access == Access::Write);

    wanted.extend(programs.iter().filter_map(|program| installation(program, &hidden)).map(Path::to_owned));
    wanted.extend(certificates.into_iter().filter(|file| !hidden.contains(file)));
    // Only what would be hidden is listed, so that tasks in ordinary directories share one launch.
    let mut read_only: Vec<PathBuf> =
        wanted.into_iter().filter(|path| is_hidden(path, &hidden, &[&state, &writable])).collect();
    // An agent's own sandbox hides its state from its tools too.
    let is_needed = |path: &PathBuf| {
        is_hidden(path, &hidden, &[&state, &writable]) || (own_sandbox && is_hidden(path, &state, &[&writable]))
    };
    read_only.extend(shown.into_iter().filter(is_needed));
    let own_cache = |(variable, places): (&str, Vec<PathBuf>)| {
        (variable.to_owned(), places.into_iter().find(|place| is_within(place, &writable)))
    };
    let caches = if access == Access::Write { caches.into_iter().map(own_cache).collect() } else { Default::default() };
    let frozen = if commands && is_wrapped { settings } else { Vec::new() };
    // Landlock could spare `.git` only by forbidding new files beside it.
    if access == Access::Write && mechanism != Some(Mechanism::Landlock) {
        read_only.extend(directory.map(|directory| directory.join(".git")));
    }
    let is_covered = |path: &PathBuf| {
        path.parent().is_some_and(|parent| is_hidden(parent, &hidden, &[&state, &writable, &read_only]))
    };
    let hidden = hidden.iter().filter(|path| !is_covered(path)).cloned().collect();
    // A sandbox around the whole agent must let it reach its model.
    let network = commands && (provider.network || is_wrapped);
    Ok(Confinement {
        own_sandbox,
        mechanism,
        state,
        writable,
        borrowed: readable,
        hidden,
        unlisted,
        read_only,
        frozen,
        caches,
        commands,
        commands_need_approval: false,
        network,
    })
}

/// Unasked, commands are on only where the agent's own sandbox keeps them off the network.
fn has_commands(provider: &Provider, capabilities: &Capabilities, machine: &Machine) -> Result<bool> {
    let level = provider.level(Access::Write, true);
    match (provider.commands, obstacle(&level, machine)) {
        (Some(true), Some(_)) if capabilities.hosting == Hosting::AlreadyRunning => Ok(true),
        (Some(true), Some((cause, hint))) => {
            let name = &provider.name;
            Err(Error::new(Code::Unsupported, format!("the commands of {name} cannot be sandboxed: {cause}"))
                .hint(format!("{hint} Or set `providers.{name}.commands = false`.")))
        }
        (chosen, obstacle) => Ok(chosen.unwrap_or(level.own_sandbox && obstacle.is_none())),
    }
}

/// Why commands cannot be sandboxed at this level, and the next step.
fn obstacle(level: &Level, machine: &Machine) -> Option<(String, String)> {
    if level.own_sandbox && level.needs.is_empty() {
        return None;
    }
    if let Err(cause) = &machine.for_commands {
        return Some((cause.clone(), INSTALL_HINT.into()));
    }
    let program = level.needs.iter().find(|program| machine.lacks.contains(program))?;
    Some((format!("{program} is not installed"), format!("Install {program}.")))
}

/// Whether the deepest of these paths around it is a hidden one.
pub(super) fn is_hidden(path: &Path, hidden: &[PathBuf], open: &[&Vec<PathBuf>]) -> bool {
    let depth = |around: &[PathBuf]| {
        around.iter().filter(|outer| path.starts_with(outer)).map(|outer| outer.components().count()).max()
    };
    depth(hidden) > open.iter().filter_map(|around| depth(around)).max()
}

/// What a program needs of the folders around it: as much as is its own, and never all of a hidden one.
fn installation<'a>(program: &'a Path, hidden: &[PathBuf]) -> Option<&'a Path> {
    let packages = program.ancestors().filter(|folder| folder.ends_with("node_modules")).last();
    let prefix = program.parent().filter(|folder| folder.ends_with("bin")).and_then(Path::parent);
    let mut candidates = [packages, prefix, program.parent(), Some(program)].into_iter().flatten();
    candidates.find(|folder| !hidden.iter().any(|path| path.starts_with(folder)))
}

impl Confinement {
    /// The rules for [`Self::mechanism`]. `private` are the task's own temporary folders.
    pub fn rules(&self, private: &[PathBuf]) -> Rules {
        Rules::new(true, if self.commands && !self.own_sandbox { Sockets::None } else { Sockets::Keyring })
            .nesting(self.own_sandbox)
            .with(Permit::Write, self.state.iter().chain(&self.writable).chain(private))
            .with(Permit::Frozen, &self.frozen)
            .with(Permit::Read, &self.read_only)
            .with(Permit::Hidden, &self.hidden)
    }

    /// Sends each build cache that is not writable into the `private` folder.
    pub fn cache_variables(&self, private: &Path) -> Environment {
        let variable = |(name, own): (&String, &Option<PathBuf>)| {
            let place = own.clone().unwrap_or_else(|| private.join(name.to_lowercase()));
            (name.clone(), place.to_string_lossy().into_owned())
        };
        self.caches.iter().map(variable).collect()
    }

    /// What enforces each limit, for the dry-run and `doctor`.
    pub fn describe(&self, provider: &Provider, access: Access) -> Vec<String> {
        let list = |paths: &[&[PathBuf]]| -> String {
            paths.iter().copied().flatten().map(|path| format!("{}, ", path.display())).collect()
        };
        let state: Vec<PathBuf> = self.state.iter().filter(|path| !self.frozen.contains(path)).cloned().collect();
        let hides = match self.unlisted.is_empty() {
            true => "keys, other agents' logins and errand's state",
            false => "all but system files, the agent's own and the folders that the caller may read",
        };
        let mut lines = match &self.mechanism {
            Some(mechanism) => vec![
                format!(
                    "{mechanism} limits writes to {}a private temporary directory",
                    list(&[&self.writable, &state])
                ),
                format!("{mechanism} hides {hides}"),
            ],
            None if self.own_sandbox && access == Access::Write => vec![
                format!(
                    "the agent's own sandbox limits its tools' writes to {}a temporary directory",
                    list(&[&self.writable])
                ),
                format!("the agent's own sandbox hides {hides}"),
            ],
            None if self.own_sandbox => vec![format!("the agent's own sandbox stops writes, and hides {hides}")],
            None => Vec::new(),
        };
        lines.extend((access == Access::Write).then(|| self.describe_commands(provider)));
        lines.extend(self.commands_need_approval.then(|| "a person approves each command".into()));
        lines
    }

    pub fn describe_commands(&self, provider: &Provider) -> String {
        let level = provider.level(Access::Write, true);
        match &self.mechanism {
            _ if !self.commands && provider.commands.is_none() && level.own_sandbox => {
                format!("commands are off, since their sandbox needs {} to work", level.needs.join(" and "))
            }
            _ if !self.commands => {
                format!("commands are off; `providers.{}.commands = true` turns them on", provider.name)
            }
            Some(mechanism) if !self.own_sandbox => format!(
                "commands run in {mechanism}, with the agent's network, its settings read-only and no host socket"
            ),
            None if !self.own_sandbox => "commands run where the agent runs, outside errand's sandbox".into(),
            _ if self.network => "commands run in the agent's own sandbox, with network".into(),
            _ => "commands run in the agent's own sandbox, without network".into(),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::config::Config;

    fn machine(has_landlock: bool, has_bubblewrap: bool, lacks: &[&str]) -> Machine {
        let for_commands =
            if has_bubblewrap { Ok(Mechanism::Bubblewrap("bwrap".into())) } else { Err("no bwrap".into()) };
        Machine { has_landlock, for_commands, lacks: lacks.iter().map(|name| name.to_string()).collect() }
    }

    fn outcome(name: &str, keys: &str, access: Access, machine: &Machine) -> String {
        let config = Config::parse(Path::new("/config.toml"), format!("[providers.{name}]\n{keys}")).unwrap();
        let provider = config.provider(name).unwrap();
        match confine(
            provider,
            &crate::agent::capabilities(provider),
            access,
            Some(Path::new("/work")),
            Places::default(),
            machine,
        ) {
            Ok(Confinement { mechanism, commands, network, .. }) => {
                let by = mechanism.map_or("own".into(), |mechanism| mechanism.to_string());
                format!("{by}{}{}", if commands { " commands" } else { "" }, if network { " network" } else { "" })
            }
            Err(error) => error.message,
        }
    }

    #[test]
    fn the_machine_decides_the_mechanism_and_whether_commands_are_on() {
        let full = machine(true, true, &[]);
        let bare = machine(true, false, &[]);
        let old = machine(false, true, &[]);
        let no_socat = machine(true, true, &["socat"]);
        let nothing = machine(false, false, &[]);
        let on = "commands = true";
        for (name, keys, access, machine, expected) in [
            ("claude_code", "", Access::Read, &full, "Landlock"),
            ("claude_code", "", Access::Read, &old, "bubblewrap"),
            ("claude_code", "", Access::Write, &full, "own commands"),
            ("claude_code", "network = true", Access::Write, &full, "own commands network"),
            ("claude_code", "commands = false", Access::Write, &full, "Landlock"),
            ("claude_code", "", Access::Write, &bare, "Landlock"),
            ("claude_code", "", Access::Write, &no_socat, "Landlock"),
            (
                "claude_code",
                on,
                Access::Write,
                &no_socat,
                "the commands of claude_code cannot be sandboxed: socat is not installed",
            ),
            ("copilot", "", Access::Write, &full, "Landlock"),
            ("copilot", on, Access::Read, &bare, "Landlock"),
            ("copilot", on, Access::Write, &full, "bubblewrap commands network"),
            ("copilot", on, Access::Write, &bare, "the commands of copilot cannot be sandboxed: no bwrap"),
            (
                "copilot",
                "",
                Access::None,
                &nothing,
                "nothing on this machine can confine copilot: no Landlock, and no bwrap",
            ),
        ] {
            assert_eq!(outcome(name, keys, access, machine), expected, "{name} {keys} {access}");
        }
    }

    #[test]
    fn a_program_opens_its_installation_and_never_a_whole_hidden_folder() {
        for (program, expected) in [
            ("/h/.x/local/node_modules/a/node_modules/b/cli.js", "/h/.x/local/node_modules"),
            ("/h/.x/runtime/bin/node", "/h/.x/runtime"),
            ("/h/.x/bin/agent", "/h/.x/bin"),
            ("/h/.x/agent", "/h/.x/agent"),
        ] {
            assert_eq!(installation(Path::new(program), &["/h/.x".into()]), Some(Path::new(expected)));
        }
    }
}
