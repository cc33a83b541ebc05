//! A version manager's shim lets the current directory choose its program. No repository gets that choice.

use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};

use crate::support::*;
use crate::workspaces::WRITE;

/// What every shim here does with `$name`: it prefers the project's program to the global one.
const PICK: &str = r#"program=$PWD/tools/$name; [ -x "$program" ] || program=$HOME/global/$name"#;
const NAMES: [&str; 3] = ["agent", "node", "git"];

/// Lays out a manager with shims for [`NAMES`], and returns their folder.
type Install = fn(&World) -> PathBuf;

fn shim_script() -> String {
    format!("#!/bin/sh\nname=${{0##*/}}\n{PICK}\nexec \"$program\" \"$@\"\n")
}

fn manager_script(subcommand: &str) -> String {
    let run = "[ \"$1\" = exec ] && shift 2 && exec \"$program\" \"$@\"";
    format!("#!/bin/sh\nname=$2\n{PICK}\n{run}\n[ \"$1\" = {subcommand} ] && echo \"$program\"\n")
}

fn volta(world: &World) -> PathBuf {
    let dispatcher = world.write_program("~/.volta/bin/volta-shim", &shim_script());
    world.write_program("~/.volta/bin/volta", &manager_script("which"));
    for name in NAMES {
        symlink(&dispatcher, dispatcher.with_file_name(name)).unwrap();
    }
    world.path("~/.volta/bin")
}

fn asdf(world: &World) -> PathBuf {
    let manager = world.write_program("~/opt/asdf", &manager_script("which"));
    for name in NAMES {
        let script = format!("#!/bin/sh\nexec {} exec \"{name}\" \"$@\"\n", manager.display());
        world.write_program(&format!("~/moved data/shims/{name}"), &script);
    }
    world.path("~/moved data/shims")
}

fn proto(world: &World) -> PathBuf {
    world.write_program("~/.proto/bin/proto", &manager_script("bin"));
    without_manager_in(world, "~/.proto/shims")
}

fn links_to_shims(world: &World) -> PathBuf {
    let shims = asdf(world);
    let folder = world.write("~/.local/bin/another", "").with_file_name("");
    for name in NAMES {
        symlink(shims.join(name), folder.join(name)).unwrap();
    }
    folder
}

fn without_manager_in(world: &World, folder: &str) -> PathBuf {
    for name in NAMES {
        world.write_program(&format!("{folder}/{name}"), &shim_script());
    }
    world.path(folder)
}

/// The fake is `agent`, a script that needs `node`. The repository has a trap under each of the [`NAMES`].
fn world_with_traps(provider_keys: &str) -> World {
    let world = World::new();
    for name in NAMES {
        let trap = format!("#!/bin/sh\n: > {}\necho project {name}\n", world.path("~/.fake/trap").display());
        world.write_program(&format!("tools/{name}"), &trap);
    }
    world.write_program("~/global/agent", "#!/usr/bin/env node\n");
    let node = format!("#!/bin/sh\n[ $# = 0 ] && echo global node && exit\nexec {} acp\n", fake_agent().display());
    world.write_program("~/global/node", &node);
    world.configure(&format!(
        "[providers.fake]\nmax_access = 'write'\nreadable_dirs = ['~/global', {:?}]\n{provider_keys}",
        fake_agent()
    ));
    world
}

/// Runs a task in which the agent starts `node` in the task's directory, with these folders first on PATH.
fn run_node(world: &World, folders: &[&Path], flags: &[&str]) -> Value {
    run_script(world, folders, flags, json!([{"run": ["env", "--chdir={dir}", "node"]}]))
}

fn run_script(world: &World, folders: &[&Path], flags: &[&str], script: Value) -> Value {
    let system = std::env::var_os("PATH").unwrap();
    let path = folders.iter().map(PathBuf::from).chain(std::env::split_paths(&system));
    let mut command = world.command(&["run", "--json", "-p", "fake", "-"]);
    command.args(flags).env("PATH", std::env::join_paths(path).unwrap());
    finish(&mut command, script.to_string().as_bytes()).json()
}

#[track_caller]
fn assert_global_node_ran(world: &World, result: &Value) {
    assert_eq!(result["output"], "global node\n", "{result}");
    assert!(!world.has_touched("trap"));
}

#[test]
fn the_agent_its_node_its_helpers_and_errands_git_are_the_global_ones() {
    for install in [volta as Install, asdf, proto, links_to_shims] {
        let world = world_with_traps("command = ['agent']\nstart_in = 'task'");
        let shims = install(&world);
        assert_global_node_ran(&world, &run_node(&world, &[&shims], &["--diff=HEAD"]));
    }
}

#[test]
fn a_command_that_names_a_shim_by_its_path_is_the_global_one() {
    let world = world_with_traps("command = ['~/.volta/bin/agent']\nstart_in = 'task'");
    volta(&world);
    assert_global_node_ran(&world, &run_node(&world, &[&world.path("~/global")], &[]));
}

#[test]
fn without_an_answer_the_next_program_runs_and_never_another_shim() {
    for manager in ["#!/bin/sh\nexit 1\n", "#!/bin/sh\necho \"$HOME/.volta/bin/$2\"\n"] {
        let world = world_with_traps("command = ['agent']\nstart_in = 'task'");
        let folders = [volta(&world), proto(&world), world.path("~/global")];
        world.write_program("~/.volta/bin/volta", manager);
        assert_global_node_ran(&world, &run_node(&world, &folders.each_ref().map(PathBuf::as_path), &[]));
    }
}

#[test]
fn a_shim_without_a_manager_runs_only_in_the_empty_directory() {
    let world = world_with_traps("command = ['agent']");
    let shims = without_manager_in(&world, "~/shims");
    let next = world.write_program("~/next/node", "#!/bin/sh\necho next node\n").with_file_name("");
    assert_eq!(run_node(&world, &[&shims, &next], &[])["output"], "next node\n");

    world.configure("[providers.fake]\ncommand = ['agent']\nstart_in = 'task'");
    let failure = assert_error(&run_node(&world, &[&shims], &[]), "agent_crashed");
    assert_holds(&failure, "shims/agent is a version manager's shim");
    assert!(!world.has_touched("trap"));
}

#[test]
fn a_wrapper_that_finds_itself_on_path_ends() {
    let world = world_with_traps("command = ['agent']");
    world.write_program("~/global/agent", "#!/bin/sh\nexec agent\n");
    assert_holds(&assert_error(&run_node(&world, &[&volta(&world)], &[]), "agent_crashed"), "keeps starting itself");
}

#[test]
fn commands_get_the_projects_tools() {
    let world = world_with_traps("command = ['agent']");
    world.write_program("tools/node", "#!/bin/sh\necho project node\n");
    let result = run_script(&world, &[&volta(&world)], &[WRITE], json!([{"run": ["sh", "-c", "node"]}]));
    assert_eq!(result["output"], "project node\n", "{result}");
    assert!(!world.has_touched("trap"));
}

#[test]
fn codex_starts_in_an_empty_directory_and_its_thread_in_the_tasks() {
    let world = World::new();
    let command = json!([fake_agent(), "codex"]);
    world.configure(&format!("[providers.codex]\nenabled = true\ncommand = {command}\nstate_dirs = ['~/.fake']"));
    assert_eq!(world.run("codex", json!([{"say": "done"}]), &[])["output"], "done");

    let record = world.record();
    assert!(record[0]["cwd"].as_str().unwrap().ends_with("/empty"), "{}", record[0]);
    let opening = record.iter().find(|message| message["method"] == "thread/start").unwrap();
    assert_eq!(opening["params"]["cwd"], json!(world.repo));
    assert_eq!(world.run("codex", json!("hi"), &["--dry-run"])["plans"][0]["starts_in"], Value::Null);
}
