//! Where an agent's own files are, and where the user's secrets are.

use std::path::{Component, Path, PathBuf};

use crate::config::{Config, LoginRenewal, Paths, Provider};
use crate::host::Environment;

const GNOME_KEYRINGS: &str = "~/.local/share/keyrings";
const KDE_WALLETS: &str = "~/.local/share/kwalletd";
const MACOS_KEYCHAINS: &str = "~/Library/Keychains";

/// Keys and logins. They stay hidden even inside a folder that is shown, such as a repository of dotfiles.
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
    "~/.npmrc",
    "~/.bash_history",
    "~/.zsh_history",
    "~/.m2/settings.xml",
    "~/.gradle/gradle.properties",
    "~/.gem/credentials",
    "~/.config/rclone",
    "~/.cargo/credentials",
    "~/.vault-token",
    "~/.cargo/credentials.toml",
    "~/.terraform.d/credentials.tfrc.json",
    "~/.password-store",
    GNOME_KEYRINGS,
    KDE_WALLETS,
    MACOS_KEYCHAINS,
    "~/.gemini",
    "~/.cursor",
    "~/.config/cursor",
];

/// What no program runs without.
pub const SYSTEM: &[&str] = &[
    "/bin",
    "/sbin",
    "/lib",
    "/lib32",
    "/lib64",
    "/usr",
    "/etc",
    "/opt",
    "/sys",
    "/snap",
    "/nix/store",
    "/gnu/store",
    "/run/current-system",
    "/var/lib/dpkg",
    "/var/lib/gems",
    "/var/lib/ghc",
    "/var/lib/texmf",
    "/var/lib/ca-certificates",
    "/var/cache/fontconfig",
    "/home/linuxbrew/.linuxbrew",
    "/System",
    "/Library",
    "/Applications/Xcode.app",
    "/var/db",
    "/var/select",
];

/// How a process with a network finds hosts and users.
pub const NAME_SERVICES: &[&str] =
    &["/etc/resolv.conf", "/run/systemd/resolve", "/run/systemd/userdb", "/run/nscd", "/var/lib/sss/pipes"];

/// What root could read there.
pub const SYSTEM_SECRETS: &[&str] = &[
    "/etc/shadow",
    "/etc/shadow-",
    "/etc/gshadow",
    "/etc/gshadow-",
    "/etc/environment",
    "/etc/krb5.keytab",
    "/etc/ssh",
    "/etc/ssl/private",
    "/etc/letsencrypt",
    "/etc/apt/auth.conf",
    "/etc/apt/auth.conf.d",
    "/etc/NetworkManager",
    "/etc/wireguard",
    "/etc/kubernetes",
    "/etc/rancher",
    "/Library/Keychains",
];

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
    ("GOPATH", "~/go"),
    ("GRADLE_USER_HOME", "~/.gradle"),
    ("XDG_CONFIG_HOME", "~/.config"),
    ("XDG_DATA_HOME", "~/.local/share"),
    ("XDG_STATE_HOME", "~/.local/state"),
    ("XDG_CACHE_HOME", "~/.cache"),
];

pub fn is_within(path: &Path, folders: &[PathBuf]) -> bool {
    folders.iter().any(|folder| path.starts_with(folder))
}

/// The user's keys, every agent's login and errand's own files: both where they usually are, and where
/// a variable has moved them.
pub fn private_paths(config: &Config, ambient: &Environment, paths: &Paths) -> Vec<PathBuf> {
    let mut private = vec![paths.state_root.clone(), paths.config_file.clone()];
    for entry in CREDENTIALS {
        private.extend([paths.expand(entry), moved(entry, &[ambient], paths)]);
    }
    for provider in &config.providers {
        for entry in provider.state_dirs.iter().filter(|entry| !entry.starts_with('$')) {
            private.extend([paths.expand(entry), moved_for(provider, entry, &[ambient], paths)]);
        }
        private.extend(listed(&provider.state_dirs, provider, ambient, paths));
    }
    // `KUBECONFIG=/dev/null` turns a file off, and with all of home hidden nothing would run.
    private.retain(|path| path != Path::new("/dev/null") && !paths.home.starts_with(path));
    private.sort();
    private.dedup();
    private
}

/// One of a provider's lists of paths, where they are for this user. An entry may start with `$NAME`, and then
/// counts only if that variable is set. One in `~/Library` counts only on macOS.
pub fn listed(entries: &[String], provider: &Provider, ambient: &Environment, paths: &Paths) -> Vec<PathBuf> {
    let place = |entry: &String| match entry.strip_prefix('$') {
        Some(entry) => {
            let (variable, rest) = entry.split_at(entry.find('/').unwrap_or(entry.len()));
            provider.env.get(variable).or(ambient.get(variable)).map(|start| format!("{start}{rest}").into())
        }
        None => Some(moved_for(provider, entry, &[&provider.env, ambient], paths)),
    };
    let is_for_this_system = |entry: &&String| cfg!(target_os = "macos") || !entry.starts_with("~/Library/");
    entries.iter().filter(is_for_this_system).filter_map(place).filter(|path| path.is_absolute()).collect()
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
    [GNOME_KEYRINGS, KDE_WALLETS, MACOS_KEYCHAINS].map(|entry| moved(entry, &[ambient], paths))
}

/// The first environment that sets a variable decides.
pub fn moved(entry: &str, environments: &[&Environment], paths: &Paths) -> PathBuf {
    moved_by(MOVES.iter().copied(), entry, environments, paths)
}

/// Likewise, for one of a provider's own places.
pub fn moved_for(provider: &Provider, entry: &str, environments: &[&Environment], paths: &Paths) -> PathBuf {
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
        let value = environments.iter().find_map(|environment| environment.get(variable))?;
        let rest = Path::new(entry).strip_prefix(usual).ok()?;
        let mut place = paths.expand(value);
        place.extend(rest);
        place.is_absolute().then_some(place)
    };
    moves.find_map(by).unwrap_or_else(|| paths.expand(entry))
}

/// Works `..` out from the words alone, as agents do.
pub fn without_dots(path: &Path) -> PathBuf {
    let mut plain = PathBuf::new();
    for step in path.components() {
        match step {
            Component::ParentDir => drop(plain.pop()),
            step => plain.push(step),
        }
    }
    plain
}
