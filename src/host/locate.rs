//! Finds agents and their `node`, also when a desktop parent gives errand a bare PATH.

use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use super::supervised::SUPERVISE;
use super::{Environment, shims};
use crate::config::Paths;

/// In a manifest's `command`: this binary.
pub const OWN_BINARY: &str = "{errand}";

const SYSTEM_DIRECTORIES: &[&str] = &["/usr/local/bin", "/usr/bin", "/bin"];

/// Where installers and Node version managers put programs.
const USUAL_DIRECTORIES: &[&str] = &[
    "~/.local/bin",
    "~/.npm-global/bin",
    "~/.volta/bin",
    "~/.bun/bin",
    "~/.cargo/bin",
    "~/.local/share/pnpm",
    "~/Library/pnpm",
    "~/.nvm/versions/node/*/bin",
    "~/.config/nvm/versions/node/*/bin",
    "~/.local/share/fnm/node-versions/*/installation/bin",
    "~/Library/Application Support/fnm/node-versions/*/installation/bin",
    "~/.local/share/mise/installs/node/*/bin",
    "~/.asdf/installs/nodejs/*/bin",
    "~/bin",
    "/opt/homebrew/bin",
    "/home/linuxbrew/.linuxbrew/bin",
];

#[derive(Clone, Debug)]
pub struct Program {
    pub path: PathBuf,
    /// A PATH under which it runs.
    pub search_path: String,
}

/// Tells a supervisor its door's [`own_binary`].
pub const BINARY_VARIABLE: &str = "ERRAND_DOORS_BINARY";

/// The path at which this binary was installed, where an upgrade has since put the new one. The kernel would give
/// the place to which the upgrade has moved the old file, so a door remembers it, and tells its supervisors.
pub fn own_binary() -> Option<&'static Path> {
    static PATH: LazyLock<Option<PathBuf>> = LazyLock::new(|| {
        let is_supervisor = std::env::args_os().nth(1).is_some_and(|argument| argument == SUPERVISE);
        let told = std::env::var_os(BINARY_VARIABLE).filter(|_| is_supervisor);
        told.map(PathBuf::from).or_else(|| std::env::current_exe().ok())
    });
    PATH.as_deref()
}

/// On Linux this stays the process's own version even after an upgrade has replaced the file.
pub const OWN_PROGRAM: &str = "/proc/self/exe";

pub fn running_binary() -> Option<&'static Path> {
    if cfg!(target_os = "linux") { Some(Path::new(OWN_PROGRAM)) } else { own_binary() }
}

/// `install_dirs` come before the usual places, and after PATH.
pub fn find(name: &str, install_dirs: &[String], environment: &Environment, paths: &Paths) -> Option<Program> {
    let mut directories = directories(environment.get("PATH").map_or("", String::as_str));
    let path = if name == OWN_BINARY {
        own_binary()?.to_owned()
    } else if !name.contains('/')
        && let Some(path) = search(&paths.expand(name), &directories)
    {
        path
    } else {
        let mut elsewhere: Vec<PathBuf> = install_dirs.iter().map(|directory| paths.expand(directory)).collect();
        elsewhere.extend(usual_directories(paths));
        let path = search(&paths.expand(name), &elsewhere)?;
        // A version manager keeps the matching `node` beside the program.
        let beside = path.parent()?.to_owned();
        directories.insert(if beside.join("node").exists() { 0 } else { directories.len() }, beside);
        path
    };
    if search(Path::new("node"), &directories).is_none() {
        let node = search(Path::new("node"), &usual_directories(paths));
        directories.extend(node.as_deref().and_then(Path::parent).map(Path::to_owned));
    }
    Some(Program { path, search_path: std::env::join_paths(directories).ok()?.into_string().ok()? })
}

/// A program on this PATH or in the system's own directories.
pub fn on_path(name: &str, search_path: &str) -> Option<PathBuf> {
    search(Path::new(name), &directories(search_path))
}

/// Like [`find`], for a program that errand runs by itself. It is no shim, and its PATH leads to none.
pub fn find_real(name: &str, environment: &Environment, paths: &Paths) -> Option<Program> {
    let on_path = directories(environment.get("PATH").map_or("", String::as_str));
    let path =
        search_real(Path::new(name), &on_path).or_else(|| search_real(Path::new(name), &usual_directories(paths)))?;
    let without_shims = on_path.iter().filter(|directory| !shims::holds_shims(directory));
    Some(Program { path, search_path: std::env::join_paths(without_shims).ok()?.into_string().ok()? })
}

/// Like [`on_path`], passing over shims. An absolute path stands for itself.
pub fn real_program(name: impl AsRef<Path>, search_path: &str) -> Option<PathBuf> {
    search_real(name.as_ref(), &directories(search_path))
}

fn directories(search_path: &str) -> Vec<PathBuf> {
    // A relative entry would find programs in the task's directory.
    let mut directories: Vec<_> =
        std::env::split_paths(search_path).filter(|directory| directory.is_absolute()).collect();
    for directory in SYSTEM_DIRECTORIES.iter().map(PathBuf::from) {
        if !directories.contains(&directory) {
            directories.push(directory);
        }
    }
    directories
}

fn search(name: &Path, directories: &[PathBuf]) -> Option<PathBuf> {
    which::which_in(name, Some(std::env::join_paths(directories).ok()?), "/").ok()
}

fn search_real(name: &Path, directories: &[PathBuf]) -> Option<PathBuf> {
    let mut found = which::which_in_all(name, Some(std::env::join_paths(directories).ok()?), "/").ok()?;
    found.find(|program| !shims::is_shim(program))
}

fn usual_directories(paths: &Paths) -> Vec<PathBuf> {
    let mut directories = Vec::new();
    for pattern in USUAL_DIRECTORIES {
        let Some((versions, inside)) = pattern.split_once("/*/") else {
            directories.push(paths.expand(pattern));
            continue;
        };
        let mut installed: Vec<_> = std::fs::read_dir(paths.expand(versions)).into_iter().flatten().flatten().collect();
        installed.sort_by_cached_key(|entry| {
            std::cmp::Reverse(semver::Version::parse(entry.file_name().to_string_lossy().trim_start_matches('v')).ok())
        });
        directories.extend(installed.iter().map(|entry| entry.path().join(inside)));
    }
    directories
}
