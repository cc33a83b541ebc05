//! The machine: its environment, programs and processes.

pub mod alarm;
mod exit_claims;
mod file_identity;
pub mod locate;
pub mod machine;
pub mod process;
pub mod shims;
pub mod signals;
mod socket;
pub mod supervised;
mod suspension;
mod symlinks;
mod thread_state;

use std::collections::BTreeMap;
use std::path::{Component, Path, PathBuf};
use std::sync::{Mutex, MutexGuard, PoisonError};

pub use exit_claims::ExitClaims;
pub use file_identity::FileIdentity;
pub use socket::at_socket_address;
pub use symlinks::{follow_links, links_along, resolve_under};
pub use thread_state::{ThreadState, is_exiting};

pub type Environment = BTreeMap<String, String>;

/// errand's own environment. Variables that are not text are never passed on. Nor are empty ones: that
/// is what a parent makes of an unset variable that it was told to forward.
pub fn environment() -> Environment {
    let text = |(name, value): (std::ffi::OsString, std::ffi::OsString)| {
        Some((name.into_string().ok()?, value.into_string().ok()?))
    };
    std::env::vars_os().filter_map(text).filter(|(_, value)| !value.is_empty()).collect()
}

pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Twelve random hex digits.
pub fn random_id() -> String {
    let mut bytes = [0; 6];
    getrandom::fill(&mut bytes).expect("the operating system provides randomness");
    base16ct::lower::encode_string(&bytes)
}

/// Where an absolute path leads, symlinks followed, even if its last parts do not exist yet.
/// `None` if that cannot be known, as behind a dangling link.
pub fn resolve(path: &Path) -> Option<PathBuf> {
    if symlinks::is_direct(path) {
        return Some(path.components().collect());
    }
    let existing = path.ancestors().find(|ancestor| ancestor.symlink_metadata().is_ok())?;
    let rest = path.strip_prefix(existing).ok()?;
    let mut resolved = existing.canonicalize().ok()?;
    resolved.extend(rest);
    rest.components().all(|part| matches!(part, Component::Normal(_))).then_some(resolved)
}

/// The root of the git work tree that holds the directory.
pub fn work_tree(directory: &Path) -> Option<&Path> {
    directory.ancestors().find(|ancestor| is_work_tree(ancestor))
}

/// Whether it is the root of one.
pub fn is_work_tree(folder: &Path) -> bool {
    let git = folder.join(".git");
    git.is_file() || git.join("HEAD").is_file()
}

/// Runs work that may block. A server's other requests move to another thread meanwhile. A command and a
/// supervisor have only one thing to do, and so only one thread.
pub fn blocking<T>(work: impl FnOnce() -> T) -> T {
    use tokio::runtime::{Handle, RuntimeFlavor};
    match Handle::try_current().map(|runtime| runtime.runtime_flavor()) {
        Ok(RuntimeFlavor::MultiThread) => tokio::task::block_in_place(work),
        _ => work(),
    }
}

/// Like [`blocking`], for work that also awaits.
pub async fn blocking_between_awaits<T>(work: impl Future<Output = T>) -> T {
    let mut work = std::pin::pin!(work);
    std::future::poll_fn(|context| blocking(|| work.as_mut().poll(context))).await
}

pub const BUS_VARIABLE: &str = "DBUS_SESSION_BUS_ADDRESS";

/// The sockets that may lead to the user's keyring.
pub fn session_bus(environment: &Environment) -> Vec<PathBuf> {
    let fields = environment.get(BUS_VARIABLE).into_iter().flat_map(|address| address.split([':', ',', ';']));
    let named = fields.filter_map(|field| field.strip_prefix("path=")).map(PathBuf::from);
    named.chain(environment.get("XDG_RUNTIME_DIR").map(|folder| Path::new(folder).join("bus"))).collect()
}

/// What is in a folder, if it can be read.
pub fn entries(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    std::fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path())
}

/// The paths that a glob matches below a folder, in order. The glob has no `**`.
///
/// `glob::glob` would look at each folder on the way two or three times, starting from the root.
pub fn matching(folder: &Path, pattern: &str) -> impl Iterator<Item = PathBuf> + use<> {
    let mut found = vec![folder.to_owned()];
    for part in pattern.split('/') {
        if glob::Pattern::escape(part) == part {
            found.iter_mut().for_each(|path| path.push(part));
            continue;
        }
        let names = glob::Pattern::new(part).unwrap_or_default();
        let entries = found.iter().filter_map(|folder| std::fs::read_dir(folder).ok()).flatten().flatten();
        let matches = entries.filter(|entry| names.matches(&entry.file_name().to_string_lossy()));
        found = matches.map(|entry| entry.path()).collect();
    }
    found.retain(|path| path.symlink_metadata().is_ok());
    found.sort();
    found.into_iter()
}

#[cfg(test)]
mod tests {
    use std::os::unix::fs::symlink;

    use super::*;

    fn folder_with(files: &[&str]) -> (tempfile::TempDir, PathBuf) {
        let folder = tempfile::tempdir().unwrap();
        let root = folder.path().canonicalize().unwrap();
        for file in files.iter().map(|name| root.join(name)) {
            std::fs::create_dir_all(file.parent().unwrap()).unwrap();
            std::fs::write(file, "").unwrap();
        }
        (folder, root)
    }

    #[test]
    fn a_path_resolves_through_links_as_far_as_it_exists() {
        let (_folder, root) = folder_with(&["real/file"]);
        symlink("real", root.join("link")).unwrap();
        symlink("missing", root.join("dangling")).unwrap();
        for (path, expected) in [
            ("real/./file", Some("real/file")),
            ("real/new/file", Some("real/new/file")),
            ("link", Some("real")),
            ("link/new/file", Some("real/new/file")),
            ("real/../link/file", Some("real/file")),
            ("new/../link", None),
            ("dangling", None),
            ("dangling/file", None),
        ] {
            assert_eq!(resolve(&root.join(path)), expected.map(|real| root.join(real)), "{path}");
        }
    }

    #[test]
    fn a_glob_matches_hidden_and_linked_folders_and_only_what_exists() {
        let (_folder, root) = folder_with(&["[a]/.hidden/etc/rc", "[a]/one/etc/rc", "[a]/two/etc/other", "[a]/file"]);
        let root = root.join("[a]");
        symlink("one", root.join("other")).unwrap();
        for (pattern, expected) in [
            ("*/etc/rc", &[".hidden/etc/rc", "one/etc/rc", "other/etc/rc"][..]),
            ("t*/*/other", &["two/etc/other"]),
            ("file", &["file"]),
            ("missing/*", &[]),
        ] {
            let expected: Vec<PathBuf> = expected.iter().map(|path| root.join(path)).collect();
            assert_eq!(matching(&root, pattern).collect::<Vec<_>>(), expected, "{pattern}");
        }
    }
}
