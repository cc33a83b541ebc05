//! The user's `on_end` command.

use std::collections::BTreeMap;

use rustix::process::Signal;

use crate::support::*;
use crate::workspaces::{configure, edit};

/// Saves its environment under the task's id and state.
const SAVE: &str = r#"env > "draft-$$"; mv "draft-$$" "$ERRAND_TASK_ID.$ERRAND_TASK_STATE""#;

fn world_with_command(script: &str) -> World {
    let world = World::new();
    configure(&world, &format!("on_end = {}", json!(script)));
    world
}

fn saved(world: &World, name: &str) -> BTreeMap<String, String> {
    let file = format!("~/{name}");
    wait_until(name, || world.path(&file).exists());
    let text = world.read(&file);
    text.lines().filter_map(|line| line.split_once('=')).map(|(name, value)| (name.into(), value.into())).collect()
}

#[test]
fn it_gets_the_tasks_facts_as_variables_and_can_call_errand() {
    let world = world_with_command(&format!("'{ERRAND}' show \"$ERRAND_TASK_ID\" > shown; {SAVE}"));
    let description = "it's \"$(touch pasted)\" `touch pasted`; touch pasted";
    edit(&world, "seq 2 > new", &["--id=job", "--check=true", "--description", description]);
    let variables = saved(&world, "job.succeeded");
    let facts = ["DESCRIPTION", "PROVIDER", "DIRECTORY", "CHECK", "CHANGES", "ERROR", "PARENT"];
    assert_eq!(
        facts.map(|name| variables[&format!("ERRAND_TASK_{name}")].as_str()),
        [description, "fake", world.repo.to_str().unwrap(), "passed", "1 file, +2 -0", "", "cli"]
    );
    assert!(!world.path("~/pasted").exists() && !world.path("pasted").exists());
    assert_holds(&world.read("~/shown"), "succeeded");
    world.wait_until_nothing_runs();
}

#[test]
fn for_a_parents_task_it_finds_the_desktop_gets_no_key_and_outlives_the_parent() {
    let world = world_with_command(SAVE);
    let mut server = world.command(&["mcp"]);
    server.envs([("PARENTS_API_KEY", "made-up"), ("DISPLAY", ":77"), ("no_proxy", "example.invalid")]);
    let mut mcp = Mcp::connect(&mut server, "test");
    let prompt = json!([{"await": "go"}, {"exit": 1}]).to_string();
    mcp.call("task_start", json!({"provider": "fake", "id": "job", "prompt": prompt}));
    drop(mcp);
    world.release("go");
    let variables = saved(&world, "job.failed");
    assert_eq!(
        ["DISPLAY", "no_proxy", "ERRAND_TASK_ERROR"].map(|name| &variables[name]),
        [":77", "example.invalid", "agent_crashed"]
    );
    assert!(!variables.contains_key("PARENTS_API_KEY"));
}

#[test]
fn it_finds_no_program_in_the_tasks_project() {
    let world = world_with_command(SAVE);
    let path = format!("{}:node_modules/.bin:/usr/bin:/bin", world.path(".venv/bin").display());
    let ran = world.command(&["run", "-p", "demo", "--id=job", "hello"]).env("PATH", path).output().unwrap();
    assert!(ran.status.success());
    assert_eq!(saved(&world, "job.succeeded")["PATH"], "/usr/bin:/bin");
}

#[test]
fn it_runs_for_each_request_and_holds_up_nothing() {
    let world = world_with_command(&format!("{SAVE}; echo >> calls; until [ -e done ]; do sleep 0.05; done"));
    let script = json!([{"ask": {"kind": "fetch", "input": {"url": "a"}}}, {"say": "done"}]);
    world.start("fake", script, &["--id=job", "--approvals=ask"]);
    let request = saved(&world, "job.waiting")["ERRAND_TASK_REQUEST"].clone();
    world.errand(&["approve", "job", &request]).ok();
    assert_eq!(world.errand(&["wait", "job"]).ok().stdout, "done\n");
    assert_eq!(saved(&world, "job.succeeded")["ERRAND_TASK_REQUEST"], "");
    wait_until("the supervisor to exit", || world.processes().iter().all(|it| !it.command.contains("__supervise")));
    world.write("~/done", "");
    world.wait_until_nothing_runs();
    assert_eq!(world.read("~/calls"), "\n\n");
    assert!(!world.errand(&["logs", "job"]).stdout.contains("on_end"));
}

#[test]
fn it_runs_for_an_orphan_that_nobody_looks_at() {
    let world = world_with_command(SAVE);
    world.start("fake", json!([{"await": "never"}]), &["--id=job"]);
    let (guard, supervisor) = world.supervisors("job");
    [guard, supervisor].into_iter().for_each(|pid| signal(pid, Signal::KILL));
    assert_eq!(saved(&world, "job.orphaned")["ERRAND_TASK_ERROR"], "orphaned");
    world.wait_until_nothing_runs();
}

#[test]
fn it_runs_once_for_each_task_of_a_group_and_not_for_those_that_it_starts() {
    let world = world_with_command(&format!("echo $ERRAND_TASK_ID >> calls; '{ERRAND}' run -p fake --id=inner hi"));
    for _ in 0..2 {
        world.run("fake", json!("hi"), &["-p", "fake", "--id=g"]);
        world.wait_until_nothing_runs();
    }
    let mut calls: Vec<String> = world.read("~/calls").lines().map(String::from).collect();
    calls.sort();
    assert_eq!((calls, world.state("inner")), (vec!["g-1".into(), "g-2".into()], "succeeded".into()));
}

#[test]
fn its_failure_is_in_the_tasks_log_and_not_in_its_result() {
    let world = World::new();
    for (command, logged) in [
        (json!("echo no display >&2; exit 3"), "on_end failed: exit status: 3\nno display"),
        (json!(["~/absent", "argument"]), "absent` did not start"),
    ] {
        world.configure(&format!("on_end = {command}"));
        world.errand(&["run", "-p", "fake", "hi"]).ok();
        world.wait_until_nothing_runs();
        assert_holds(&world.errand(&["logs", "last"]).stdout, logged);
    }
    for mistake in ["[]", "' '", "true"] {
        world.configure(&format!("on_end = {mistake}"));
        assert_holds(&assert_error(&world.json(&["config"]), "invalid_config"), "`on_end`");
    }
}
