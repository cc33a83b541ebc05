//! What an agent's processes may touch, whatever the agent itself decides.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::config::{Config, Paths, Provider};
use crate::host::Environment;
use crate::task::{Access, Result};

/// Keys and logins that no agent needs.
const CREDENTIALS: &[&str] = &[
    "~/.ssh",
    "~/.gnupg",
    "~/.aws",
    "~/.azure",
    "~/.kube",
    "~/.config/gcloud",
    "~/.docker/config.json",
    "~/.netrc",
    "~/.git-credentials",
];

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Confinement {
    /// The agent's own OS sandbox enforces this, set up by its adapter.
    pub own_sandbox: bool,
    /// The agent's own files. They are for its process, not for its tools.
    pub state: Vec<PathBuf>,
    /// The workspace and the user's `writable_dirs`. Empty below `write`.
    pub writable: Vec<PathBuf>,
    /// Not even readable. Some may not exist.
    pub hidden: Vec<PathBuf>,
    pub commands: bool,
    /// Whether commands may reach the network.
    pub network: bool,
}

pub fn confine(
    config: &Config,
    provider: &Provider,
    access: Access,
    directory: Option<&Path>,
    paths: &Paths,
) -> Result<Confinement> {
    let expand = |entries: &[String]| entries.iter().map(|entry| paths.expand(entry)).collect::<Vec<_>>();
    let own_sandbox = provider.access.get(&access).is_some_and(|level| level.own_sandbox);
    let state = expand(&provider.state_dirs);
    let mut hidden = private_paths(config, &Environment::new(), paths);
    hidden.retain(|path| !state.contains(path));
    let may_write = access == Access::Write;
    let writable = directory
        .map(Path::to_owned)
        .into_iter()
        .chain(expand(&provider.writable_dirs))
        .filter(|_| may_write)
        .collect();
    let commands = may_write && provider.commands.unwrap_or(own_sandbox);
    Ok(Confinement { own_sandbox, state, writable, hidden, commands, network: commands && provider.network })
}

/// The user's keys, every agent's login and errand's own files.
pub fn private_paths(config: &Config, _ambient: &Environment, paths: &Paths) -> Vec<PathBuf> {
    let logins = config.providers.iter().flat_map(|provider| &provider.state_dirs).map(String::as_str);
    let mut hidden: Vec<PathBuf> = CREDENTIALS.iter().copied().chain(logins).map(|entry| paths.expand(entry)).collect();
    hidden.extend([paths.state.clone(), paths.config_file.clone()]);
    hidden.sort();
    hidden.dedup();
    hidden
}
