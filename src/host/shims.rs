//! Recognises the shims of version managers. A shim picks its program by the current directory, so in a
//! stranger's repository it runs whatever that repository's `.tool-versions` or `package.json` names.

use std::ffi::{OsStr, OsString};
use std::fs::{self, File};
use std::io::Read;
use std::path::{Path, PathBuf};

use super::locate;

/// Programs that act as a shim when they are started through a link of another name, and each one's manager.
const DISPATCHERS: &[(&str, &str)] = &[("mise", "mise"), ("volta-shim", "volta"), ("aqua-proxy", "aqua")];
/// Managers whose shims may not name them, but lie in `NAME/shims` or `.NAME/shims`.
const FOLDER_OWNERS: &[&str] = &["mise", "asdf", "nodenv", "proto"];
/// Listing every folder of PATH would slow each start. So one with an ordinary name is listed only if one of
/// these programs, which agents start by themselves, is a shim there.
const PROBED_NAMES: &[&str] = &["node", "git", "rg"];
const MOST_LINKS: usize = 8;
const SCRIPT_BYTES: u64 = 4096;

/// A folder with shims in it.
pub struct ShimFolder {
    pub path: PathBuf,
    pub shims: Vec<OsString>,
    /// It also holds real programs, as `~/.local/bin` may.
    pub has_other_programs: bool,
}

/// The program that knows what a folder's shims stand for.
pub struct Manager {
    pub program: PathBuf,
    /// Given a shim's name, it prints the real program's path.
    pub subcommand: &'static str,
}

impl ShimFolder {
    pub fn read(path: &Path) -> Self {
        let entries = fs::read_dir(path).into_iter().flatten().flatten().map(|entry| entry.file_name());
        let (shims, others): (Vec<_>, Vec<_>) = entries.partition(|name| is_shim(&path.join(name)));
        Self { path: path.to_owned(), shims, has_other_programs: !others.is_empty() }
    }

    pub fn manager(&self, search_path: &str) -> Option<Manager> {
        let links = self.shims.iter().flat_map(|name| link_chain(&self.path.join(name)));
        let mut candidates = links.flat_map(|link| manager_candidates(&link));
        let program = candidates.find_map(|candidate| locate::real_program(&candidate, search_path))?;
        let subcommand = if program.ends_with("proto") { "bin" } else { "which" };
        Some(Manager { program, subcommand })
    }
}

pub fn is_shim(program: &Path) -> bool {
    let is_dispatched = |link: &Path| manager_of_dispatcher(link).is_some() && link.file_name() != program.file_name();
    link_chain(program).iter().any(|link| is_in_shims_folder(link) || is_dispatched(link))
}

pub fn holds_shims(folder: &Path) -> bool {
    folder.ends_with("shims")
        || folder.ends_with("aquaproj-aqua/bin")
        || PROBED_NAMES.iter().any(|name| is_shim(&folder.join(name)))
}

fn is_in_shims_folder(program: &Path) -> bool {
    program.parent().is_some_and(|folder| folder.ends_with("shims"))
}

/// The path, then each one that its links lead through.
fn link_chain(program: &Path) -> Vec<PathBuf> {
    let follow = |link: &PathBuf| Some(link.parent()?.join(link.read_link().ok()?));
    std::iter::successors(Some(program.to_owned()), follow).take(MOST_LINKS).collect()
}

fn manager_of_dispatcher(program: &Path) -> Option<&'static str> {
    let (_, manager) = DISPATCHERS.iter().find(|(dispatcher, _)| program.ends_with(dispatcher))?;
    Some(manager)
}

/// Where the manager may be, judging by one link of a shim's chain: paths, and names to look up on PATH.
fn manager_candidates(link: &Path) -> Vec<PathBuf> {
    if let Some(manager) = manager_of_dispatcher(link) {
        return vec![link.with_file_name(manager), manager.into()];
    }
    let mut candidates = Vec::new();
    if is_in_shims_folder(link) && !link.is_symlink() {
        candidates.extend(manager_in_script(link));
        if let Some((root, owner)) = owner_of_folder(link) {
            candidates.extend([root.join("bin").join(owner), owner.into()]);
        }
    }
    candidates
}

/// asdf, nodenv, pyenv and their like write scripts that end in `exec MANAGER exec NAME "$@"`.
fn manager_in_script(shim: &Path) -> Option<PathBuf> {
    let mut script = String::new();
    File::open(shim).ok()?.take(SCRIPT_BYTES).read_to_string(&mut script).ok()?;
    script.lines().filter_map(shlex::split).find_map(|words| match words.as_slice() {
        [first, manager, third, ..] if first == "exec" && third == "exec" => Some(manager.into()),
        _ => None,
    })
}

/// The folder above a shim's own, and the manager that it is named for.
fn owner_of_folder(shim: &Path) -> Option<(&Path, &str)> {
    let root = shim.parent()?.parent()?;
    let name = root.file_name().and_then(OsStr::to_str)?.trim_start_matches('.');
    FOLDER_OWNERS.contains(&name).then_some((root, name))
}
