//! The commands in hints run as they stand.

use crate::support::*;
use crate::workspaces::{edit, world_with};

/// Runs each command of errand's that the text quotes, and returns them. One may be refused, but not for its grammar.
#[track_caller]
fn run_quoted(world: &World, text: &str) -> Vec<String> {
    let commands: Vec<&str> = text.split('`').filter_map(|quoted| quoted.strip_prefix("errand ")).collect();
    for command in &commands {
        let ran = world.errand(&command.split(' ').collect::<Vec<_>>());
        assert!(!ran.stderr.contains("Usage:") && !ran.stderr.contains("there is no task"), "{command}: {ran:?}");
    }
    commands.into_iter().map(String::from).collect()
}

#[test]
fn a_tasks_error_names_the_task() {
    let world = World::new();
    let crashed = world.run("fake", json!([{"exit": 1}]), &["--id=crash"]);
    assert_eq!(run_quoted(&world, &assert_error(&crashed, "agent_crashed")), ["logs crash", "doctor -p fake"]);
    world.start("fake", json!([{"await": "go"}, {"say": "done"}]), &["--id=slow"]);
    world.errand(&["cancel", "slow"]).ok();
    world.release("go");
    let over_mcp = world.mcp(&[]).call("task_wait", json!({"task_ids": ["slow"]}));
    assert_eq!(run_quoted(&world, &assert_error(&over_mcp["tasks"][0], "cancelled")), ["retry slow"]);
}

#[test]
fn a_refusal_names_the_task() {
    let world = world_with("no_apply_for = ['test']");
    edit(&world, "touch new", &["--id=copy"]);
    edit(&world, "touch direct", &["--id=direct", "--in-place"]);
    let refused = world.mcp(&[]).call("task_branch", json!({"task_id": "copy"}));
    assert_holds(&assert_error(&refused, "access_not_allowed"), "`errand apply copy` or `errand discard copy`");
    for (arguments, hinted) in [
        (&["diff", "copy", "--", "absent"][..], "diff copy --stat"),
        (&["apply", "direct"], "diff direct"),
        (&["approve", "copy", "stale"], "show copy"),
        (&["send", "direct", "more"], "run --continue direct PROMPT"),
    ] {
        assert_eq!(run_quoted(&world, &world.errand(arguments).stderr), [hinted]);
    }
    world.errand(&["discard", "copy"]).ok();
    assert_eq!(run_quoted(&world, &world.errand(&["apply", "copy"]).stderr), ["retry copy"]);
}

#[test]
fn a_request_and_a_group_are_named_in_full() {
    let world = world_with("");
    let asks = json!([{"ask": {"kind": "fetch", "input": {"url": "a"}}}, {"say": "done"}]);
    world.start("fake", asks, &["--id=asks", "--approvals=ask"]);
    let request = world.end_or_request("asks")["pending"][0]["request_id"].as_str().unwrap().to_owned();
    let refused = world.errand(&["send", "asks", "--request", &request, "yes"]).stderr;
    assert_eq!(run_quoted(&world, &refused), [format!("approve asks {request}"), format!("deny asks {request}")]);

    let script = json!([crate::workspaces::shell("touch new; echo done")]).to_string();
    let both = world.errand(&["run", "-p", "fake", "-p", "fake", "--access=write", "--id=g", &script]).ok();
    assert_eq!(run_quoted(&world, &both.stderr)[3..], ["diff g-2", "apply g-2", "discard g-2"]);
}

#[test]
fn doctor_points_to_no_log_of_a_task_that_never_was() {
    let world = World::new();
    world.configure(&format!("[providers.fake]\n{}", fake_options(&[("start", json!([{"exit": 1}]))])));
    let hint = assert_error(&world.json(&["doctor", "-p", "fake"])["providers"][0], "agent_crashed");
    assert_eq!(run_quoted(&world, &hint), ["run -p fake hello", "logs last"]);
}

#[test]
fn a_narrow_terminal_breaks_no_command() {
    let world = World::new();
    world.run("fake", json!([{"exit": 1}]), &["--id=crash"]);
    for command in ["wait", "show"] {
        let shown = super::without_styles(&super::OnTerminal::start(world.command(&[command, "crash"]), 46).end());
        assert_holds(&shown, "`errand logs crash`");
        assert_holds(&shown, "`errand doctor -p fake`");
    }
}
