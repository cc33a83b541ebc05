//! Where an agent's own files are, and where the user's secrets are.

use std::path::{Path, PathBuf};

use crate::config::{Config, Paths, Provider};
use crate::host::Environment;

/// Keys and logins that no agent needs.
const CREDENTIALS: &[&str] = &[
    "~/.ssh",
    "~/.gnupg",
    "~/.aws",
    "~/.azure",
    "~/.oci",
    "~/.kube",
    "~/.config/gcloud",
    "~/.config/gh",
    "~/.config/github-copilot",
    "~/.config/git/credentials",
    "~/.git-credentials",
    "~/.docker/config.json",
    "~/.netrc",
    "~/.pgpass",
    "~/.pypirc",
    "~/.vault-token",
    "~/.cargo/credentials.toml",
    "~/.terraform.d/credentials.tfrc.json",
    "~/.password-store",
    "~/.local/share/keyrings",
    "~/.gemini",
];

/// Variables that move a usual place. The first that applies holds.
pub const MOVES: &[(&str, &str)] = &[
    ("CLAUDE_CONFIG_DIR", "~/.claude"),
    ("CODEX_HOME", "~/.codex"),
    ("COPILOT_HOME", "~/.copilot"),
    ("COPILOT_CACHE_HOME", "~/.cache/copilot"),
    ("DSH_HOME", "~/.dsh"),
    ("GH_CONFIG_DIR", "~/.config/gh"),
    ("GNUPGHOME", "~/.gnupg"),
    ("AWS_SHARED_CREDENTIALS_FILE", "~/.aws"),
    ("AZURE_CONFIG_DIR", "~/.azure"),
    ("CLOUDSDK_CONFIG", "~/.config/gcloud"),
    ("KUBECONFIG", "~/.kube"),
    ("DOCKER_CONFIG", "~/.docker"),
    ("CARGO_HOME", "~/.cargo"),
    ("XDG_CONFIG_HOME", "~/.config"),
    ("XDG_DATA_HOME", "~/.local/share"),
    ("XDG_STATE_HOME", "~/.local/state"),
    ("XDG_CACHE_HOME", "~/.cache"),
];

/// A provider's lists of paths, made absolute.
#[derive(Debug, Default)]
pub struct Places {
    pub home: PathBuf,
    pub state: Vec<PathBuf>,
    pub settings: Vec<PathBuf>,
    pub readable: Vec<PathBuf>,
    pub writable: Vec<PathBuf>,
    /// See [`private_paths`].
    pub private: Vec<PathBuf>,
    /// The files that the agent's process starts from.
    pub programs: Vec<PathBuf>,
}

impl Places {
    pub fn of(config: &Config, provider: &Provider, ambient: &Environment, paths: &Paths) -> Self {
        let find =
            |entries: &[String]| entries.iter().map(|entry| moved(entry, &[&provider.env, ambient], paths)).collect();
        Self {
            home: paths.home.clone(),
            state: find(&provider.state_dirs),
            settings: find(provider.settings_dirs.as_ref().unwrap_or(&provider.state_dirs)),
            readable: find(&provider.readable_dirs),
            writable: find(&provider.writable_dirs),
            private: private_paths(config, ambient, paths),
            programs: Vec::new(),
        }
    }
}

/// The user's keys, every agent's login and errand's own files: both where they usually are, and where
/// a variable has moved them.
pub fn private_paths(config: &Config, ambient: &Environment, paths: &Paths) -> Vec<PathBuf> {
    let mut private = vec![paths.state.clone(), paths.config_file.clone()];
    for entry in CREDENTIALS {
        private.extend([paths.expand(entry), moved(entry, &[ambient], paths)]);
    }
    for provider in &config.providers {
        for entry in &provider.state_dirs {
            private.extend([paths.expand(entry), moved(entry, &[ambient], paths)]);
            private.push(moved(entry, &[&provider.env, ambient], paths));
        }
    }
    // `KUBECONFIG=/dev/null` turns a file off, and with all of home hidden nothing would run.
    private.retain(|path| path != Path::new("/dev/null") && !paths.home.starts_with(path));
    private.sort();
    private.dedup();
    private
}

/// The first environment that sets a variable decides.
fn moved(entry: &str, environments: &[&Environment], paths: &Paths) -> PathBuf {
    let by = |(variable, usual): &(&str, &str)| {
        let rest = Path::new(entry).strip_prefix(usual).ok()?;
        let mut place = paths.expand(environments.iter().find_map(|environment| environment.get(*variable))?);
        place.extend(rest);
        place.is_absolute().then_some(place)
    };
    MOVES.iter().find_map(by).unwrap_or_else(|| paths.expand(entry))
}
