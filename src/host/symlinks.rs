//! Follows symlinks step by step, also as a process with another root would.

use std::os::unix::fs::PermissionsExt;
use std::path::{Component, Path, PathBuf};

/// As the kernel allows.
const MOST_LINKS: usize = 40;

/// Where an absolute path leads for a process whose root is `root`, even if its last parts do not exist yet.
/// `None` if that cannot be known.
pub fn resolve_under(root: &Path, path: &Path) -> Option<PathBuf> {
    walk(root, path, &mut Vec::new())
}

/// Each symlink that is passed on the way along an absolute path, with its target.
pub fn links_along(path: &Path) -> Vec<(PathBuf, PathBuf)> {
    let mut links = Vec::new();
    walk(Path::new("/"), path, &mut links);
    links
}

/// Whether an absolute path is known to pass no symlink and no `..`, as far as it exists. That takes one call, where
/// `canonicalize` takes one for each part.
#[cfg(target_os = "linux")]
pub(super) fn is_direct(path: &Path) -> bool {
    use rustix::fs::{CWD, Mode, OFlags, ResolveFlags, openat2};
    if !path.is_absolute() || path.components().any(|part| part == Component::ParentDir) {
        return false;
    }
    let opened = openat2(CWD, path, OFlags::PATH | OFlags::CLOEXEC, Mode::empty(), ResolveFlags::NO_SYMLINKS);
    matches!(opened, Ok(_) | Err(rustix::io::Errno::NOENT))
}

#[cfg(not(target_os = "linux"))]
pub(super) fn is_direct(_path: &Path) -> bool {
    false
}

fn walk(root: &Path, path: &Path, links: &mut Vec<(PathBuf, PathBuf)>) -> Option<PathBuf> {
    let mut reached = PathBuf::from("/");
    let mut rest = path.to_owned();
    loop {
        let mut parts = rest.components();
        let Some(part) = parts.next() else { return Some(reached) };
        let mut after = parts.as_path().to_owned();
        match part {
            Component::RootDir => reached = "/".into(),
            Component::ParentDir => {
                reached.pop();
            }
            Component::Normal(name) => reached.push(name),
            Component::CurDir | Component::Prefix(_) => {}
        }
        // Its links lead elsewhere for each process.
        if reached.starts_with("/proc") {
            return None;
        }
        match root.join(reached.strip_prefix("/").ok()?).read_link() {
            Ok(target) if links.len() < MOST_LINKS => {
                after = target.join(after);
                links.push((reached.clone(), target));
                reached.pop();
            }
            Err(cause) if matches!(cause.raw_os_error(), Some(libc::EINVAL | libc::ENOENT | libc::ENOTDIR)) => {}
            // A folder that is closed just now, or a path that is too long from here, may hide a link.
            _ => return None,
        }
        rest = after;
    }
}

/// Where private paths really are, along with the private files that links in them lead to, as when
/// a dotfile manager keeps `~/.ssh/id_ed25519` elsewhere, and with the copies that are kept beside them.
pub fn follow_links(private: &[PathBuf]) -> Vec<PathBuf> {
    let is_private_file =
        |path: &PathBuf| path.metadata().is_ok_and(|file| file.is_file() && file.permissions().mode() & 0o077 == 0);
    let entries = private.iter().filter_map(|path| std::fs::read_dir(path).ok()).flatten().flatten();
    let links = entries.filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_symlink())).map(|entry| entry.path());
    let all = private
        .iter()
        .cloned()
        .chain(links.filter(is_private_file))
        .chain(private.iter().flat_map(|path| copies(path)));
    let mut found: Vec<PathBuf> = all.filter_map(|path| super::resolve(&path)).collect();
    found.sort();
    found.dedup();
    found
}

/// The backups and drafts of a JSON file, such as `.claude.json.backup.1`. A lock is a folder, and holds nothing.
fn copies(file: &Path) -> Vec<PathBuf> {
    let name = file.file_name().unwrap_or_default().to_string_lossy();
    if !name.ends_with(".json") {
        return Vec::new();
    }
    let found = super::matching(&file.with_file_name(""), &format!("{}.*", glob::Pattern::escape(&name)));
    found.filter(|copy| copy.is_file()).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_path_leads_nowhere_if_a_step_cannot_be_looked_at() {
        let root = tempfile::tempdir().unwrap();
        std::os::unix::fs::symlink("/there", root.path().join("link")).unwrap();
        assert_eq!(resolve_under(root.path(), "/link/new".as_ref()), Some("/there/new".into()));
        assert_eq!(resolve_under(root.path(), &Path::new("/").join("x".repeat(5000))), None);
    }
}
