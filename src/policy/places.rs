//! Where an agent's own files are, and where the user's secrets are.

use std::path::{Path, PathBuf};

use crate::config::{Config, LoginRenewal, Paths, Provider};
use crate::host::Environment;
use crate::task::{Access, Caller, Workspace};
use crate::workspace::borrowed_folders;

const GNOME_KEYRINGS: &str = "~/.local/share/keyrings";
const KDE_WALLETS: &str = "~/.local/share/kwalletd";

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
    GNOME_KEYRINGS,
    KDE_WALLETS,
    "~/.gemini",
    "~/.cursor",
    "~/.config/cursor",
];

/// What no program runs without. It stays readable for the agent of a caller that reads only listed folders.
pub const SYSTEM: &[&str] = &[
    "/bin",
    "/sbin",
    "/lib",
    "/lib32",
    "/lib64",
    "/usr",
    "/etc",
    "/dev",
    "/proc",
    "/sys",
    "/nix/store",
    "/run/current-system",
    // Often a link into `/run`.
    "/etc/resolv.conf",
    "/System",
    "/Library",
    "/var/db",
];

/// Caches that a build writes even offline: the variable that moves each, and its usual name.
const BUILD_CACHES: &[(&str, &str)] = &[
    ("GOCACHE", "go-build"),
    ("GOLANGCI_LINT_CACHE", "golangci-lint"),
    ("STATICCHECK_CACHE", "staticcheck"),
    ("UV_CACHE_DIR", "uv"),
    ("CCACHE_DIR", "ccache"),
    ("SCCACHE_DIR", "sccache"),
    ("ZIG_GLOBAL_CACHE_DIR", "zig"),
    ("CRYSTAL_CACHE_DIR", "crystal"),
    ("CLANG_MODULE_CACHE_PATH", "clang/ModuleCache"),
];

const CERTIFICATE_VARIABLES: &[&str] =
    &["SSL_CERT_FILE", "NODE_EXTRA_CA_CERTS", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE"];

/// Variables that move a usual place, beside the manifests' `home_env`. The first that applies holds.
pub const MOVES: &[(&str, &str)] = &[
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
    /// The authorities that it must trust to reach its model.
    pub certificates: Vec<PathBuf>,
    /// Each build cache's variable, and where the user may keep that cache.
    pub caches: Vec<(&'static str, Vec<PathBuf>)>,
    pub bounds: Bounds,
}

/// What a task's caller and its workspace add to what is hidden, and take from it.
#[derive(Debug, Default)]
pub struct Bounds {
    /// What the caller's own sandbox denies it.
    pub closed: Vec<PathBuf>,
    /// Those of them that it merely leaves out of its list.
    pub unlisted: Vec<PathBuf>,
    /// Readable, even inside a hidden folder.
    pub shown: Vec<PathBuf>,
}

/// The top of the file system, with symlinks resolved.
#[derive(Default)]
pub struct Root {
    pub entries: Vec<PathBuf>,
    /// What exists of [`SYSTEM`].
    pub system: Vec<PathBuf>,
}

impl Bounds {
    pub fn of(caller: &Caller, private: &[PathBuf], workspace: Option<&Workspace>, root: &Root) -> Self {
        let places = |is_closed: bool| {
            let chosen = caller.places.iter().filter(move |(_, access)| (*access == Access::None) == is_closed);
            // With the root itself hidden, nothing would run.
            chosen.map(|(path, _)| path.clone()).filter(|path| path.parent().is_some())
        };
        let denied: Vec<PathBuf> = places(true).collect();
        let is_unlisted = |entry: &&PathBuf| !caller.may_read(entry) && !root.system.contains(entry);
        let unlisted: Vec<PathBuf> = root.entries.iter().filter(is_unlisted).cloned().collect();
        let system = root.system.iter().filter(|path| is_within(path, &unlisted) && !is_within(path, &denied));
        let closed = [&denied[..], &unlisted].concat();
        // Of two entries for one path, the stricter holds.
        let reopened =
            places(false).filter(|path| is_within(path, &closed) && !is_within(path, private) && caller.may_read(path));
        let shown = reopened.chain(system.cloned()).chain(workspace.into_iter().flat_map(borrowed_folders)).collect();
        Self { closed, unlisted, shown }
    }
}

pub(super) fn is_within(path: &Path, folders: &[PathBuf]) -> bool {
    folders.iter().any(|folder| path.starts_with(folder))
}

impl Places {
    pub fn of(config: &Config, provider: &Provider, ambient: &Environment, paths: &Paths) -> Self {
        let find = |entries: &[String]| {
            entries.iter().map(|entry| moved_for(provider, entry, &[&provider.env, ambient], paths)).collect()
        };
        let variable =
            |name: &&str| provider.env.get(*name).or(ambient.get(*name)).filter(|path| path.starts_with('/'));
        let cache = |&(variable, name): &(&'static str, &str)| {
            let usual = ["~/.cache", "~/Library/Caches"].map(|all| moved(all, &[ambient], paths).join(name));
            (variable, ambient.get(variable).map_or(usual.into(), |place| vec![paths.expand(place)]))
        };
        Self {
            home: paths.home.clone(),
            state: find(&provider.state_dirs),
            settings: find(provider.settings_dirs.as_ref().unwrap_or(&provider.state_dirs)),
            readable: find(&provider.readable_dirs),
            writable: find(&provider.writable_dirs),
            private: private_paths(config, ambient, paths),
            programs: Vec::new(),
            certificates: CERTIFICATE_VARIABLES.iter().filter_map(variable).map(|path| paths.expand(path)).collect(),
            caches: BUILD_CACHES.iter().map(cache).collect(),
            bounds: Bounds::default(),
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
            private.extend([paths.expand(entry), moved_for(provider, entry, &[ambient], paths)]);
            private.push(moved_for(provider, entry, &[&provider.env, ambient], paths));
        }
    }
    // `KUBECONFIG=/dev/null` turns a file off, and with all of home hidden nothing would run.
    private.retain(|path| path != Path::new("/dev/null") && !paths.home.starts_with(path));
    private.sort();
    private.dedup();
    private
}

/// An entry may start with `$NAME`, and then counts only if that variable is set.
pub fn watched_settings(provider: &Provider, ambient: &Environment, paths: &Paths) -> Vec<PathBuf> {
    let place = |entry: &String| match entry.strip_prefix('$') {
        Some(entry) => {
            let (variable, rest) = entry.split_at(entry.find('/').unwrap_or(entry.len()));
            provider.env.get(variable).or(ambient.get(variable)).map(|start| format!("{start}{rest}").into())
        }
        None => Some(moved_for(provider, entry, &[&provider.env, ambient], paths)),
    };
    provider.watched_settings.iter().filter_map(place).filter(|path| path.is_absolute()).collect()
}

/// The provider's `login_renewal`, with its path where it is for this user.
pub fn login_renewal(provider: &Provider, ambient: &Environment, paths: &Paths) -> Option<LoginRenewal<PathBuf>> {
    let place = |entry: &str| moved_for(provider, entry, &[&provider.env, ambient], paths);
    Some(match provider.login_renewal.as_ref()? {
        LoginRenewal::OwnLock(lock) => LoginRenewal::OwnLock(place(lock)),
        LoginRenewal::OneAtATime(folder) => LoginRenewal::OneAtATime(place(folder)),
    })
}

/// The folders in which GNOME, KDE and macOS keep logins for any program.
pub fn keyrings(ambient: &Environment, paths: &Paths) -> [PathBuf; 3] {
    [GNOME_KEYRINGS, KDE_WALLETS, "~/Library/Keychains"].map(|entry| moved(entry, &[ambient], paths))
}

/// The first environment that sets a variable decides.
fn moved(entry: &str, environments: &[&Environment], paths: &Paths) -> PathBuf {
    moved_by(MOVES.iter().copied(), entry, environments, paths)
}

/// Likewise, for one of a provider's own places.
fn moved_for(provider: &Provider, entry: &str, environments: &[&Environment], paths: &Paths) -> PathBuf {
    let own = provider.home_env.iter().map(|(variable, usual)| (variable.as_str(), usual.as_str()));
    moved_by(own.chain(MOVES.iter().copied()), entry, environments, paths)
}

fn moved_by<'a>(
    mut moves: impl Iterator<Item = (&'a str, &'a str)>,
    entry: &str,
    environments: &[&Environment],
    paths: &Paths,
) -> PathBuf {
    let by = |(variable, usual): (&str, &str)| {
        let rest = Path::new(entry).strip_prefix(usual).ok()?;
        let mut place = paths.expand(environments.iter().find_map(|environment| environment.get(variable))?);
        place.extend(rest);
        place.is_absolute().then_some(place)
    };
    moves.find_map(by).unwrap_or_else(|| paths.expand(entry))
}
