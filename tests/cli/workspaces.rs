//! `write` tasks: what their workspace holds, what errand finds changed, and what becomes of it.

mod applying;
mod changes;
mod contents;
mod disk;
mod landing;
mod model;
mod permissions;
mod recovery;
mod repository;
mod spares;

use std::path::{Path, PathBuf};

use crate::support::*;

pub const WRITE: &str = "--access=write";

/// A world whose fakes may write, with more config. Top-level keys go first.
pub fn world_with(toml: &str) -> World {
    let world = World::new();
    configure(&world, toml);
    world
}

pub fn configure(world: &World, toml: &str) {
    world.configure(&format!("providers.fake.max_access = 'write'\nproviders.claude_code.max_access = 'write'\nproviders.claude_code.commands = false\n{toml}"));
}

/// A step that runs a shell script in the task's directory.
pub fn shell(script: &str) -> Value {
    json!({"run": ["sh", "-ec", format!("cd \"$0\"; {script}"), "{dir}"]})
}

/// Runs a `write` task that must succeed, and whose script must run to its end.
#[track_caller]
pub fn edit(world: &World, script: &str, flags: &[&str]) -> Value {
    let result = world.run("fake", json!([shell(&format!("{script}\necho done"))]), &[&[WRITE], flags].concat());
    assert!(result["state"] == "succeeded" && output(&result).ends_with("done\n"), "{result}");
    result
}

/// What a script prints in a new workspace.
#[track_caller]
fn look(world: &World, script: &str, flags: &[&str]) -> String {
    let result = edit(world, script, flags);
    assert_eq!(changed(&result), [""; 0]);
    output(&result).trim_end_matches("done\n").to_owned()
}

/// Runs a script as the user, in the repository.
#[track_caller]
fn by_hand(world: &World, script: &str) -> String {
    finish(world.program("sh").args(["-ec", script]), b"").ok().stdout
}

pub fn id(result: &Value) -> &str {
    result["task_id"].as_str().unwrap()
}

fn output(result: &Value) -> &str {
    result["output"].as_str().unwrap_or_default()
}

pub fn root(result: &Value) -> PathBuf {
    result["changes"]["workspace"].as_str().unwrap().into()
}

/// Each changed file as `STATUS PATH`.
#[track_caller]
pub fn changed(result: &Value) -> Vec<String> {
    let files = result["changes"]["files"].as_array().unwrap_or_else(|| panic!("no changes in {result}"));
    files
        .iter()
        .map(|file| format!("{} {}", file["status"].as_str().unwrap(), file["path"].as_str().unwrap()))
        .collect()
}

/// Every file below the folder, with its executable bit and its bytes or target.
pub fn files(folder: &Path, skipping: &str) -> Vec<(PathBuf, bool, Vec<u8>)> {
    use std::os::unix::fs::PermissionsExt;
    let (mut found, mut pending) = (Vec::new(), vec![folder.to_owned()]);
    while let Some(path) = pending.pop() {
        let (about, name) = (path.symlink_metadata().unwrap(), path.strip_prefix(folder).unwrap().to_owned());
        if name.ends_with(skipping) {
        } else if about.is_dir() {
            pending.extend(path.read_dir().unwrap().map(|entry| entry.unwrap().path()));
        } else if about.is_symlink() {
            found.push((name, false, format!("-> {:?}", path.read_link().unwrap()).into_bytes()));
        } else {
            found.push((name, about.permissions().mode() & 0o100 != 0, std::fs::read(path).unwrap()));
        }
    }
    found.sort();
    found
}

/// The whole checkout, git's own files included.
pub fn checkout(world: &World) -> Vec<(PathBuf, bool, Vec<u8>)> {
    files(&world.repo, "nothing")
}

pub fn sites(world: &World) -> usize {
    world
        .path("~/.local/share/errand/workspaces")
        .read_dir()
        .into_iter()
        .flatten()
        .flatten()
        .filter(|entry| entry.file_name() != "shared")
        .count()
}
