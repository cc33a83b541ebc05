//! `wait` without ids.

use std::io::{BufRead, BufReader};

use crate::support::*;

fn after(signal: &str, answer: &str) -> Value {
    json!([{"await": signal}, {"say": answer}])
}

#[test]
fn it_prints_each_task_of_the_project_as_it_ends() {
    let world = World::new();
    world.git(&["clone", "-q", ".", "../other"]);
    world.run("fake", json!("ended before"), &[]);
    let idle = world.errand(&["wait"]).ok();
    assert!(idle.stdout.is_empty() && idle.stderr.contains("No task of this project is running"), "{idle:?}");
    assert_eq!(world.json(&["wait"]), json!({"tasks": []}));

    let mut elsewhere = world.command(&["run", "--background", "-p", "fake", &after("never", "").to_string()]);
    finish(elsewhere.current_dir(world.path("~/other")), b"").ok();
    world.start("fake", json!([{"await": "slow"}, {"exit": 1}]), &["--id=slow", "--description=The slow one"]);
    let fetch = json!({"ask": {"kind": "fetch", "input": {"url": "a"}}});
    let script = json!([fetch, {"say": "Quick answer"}]);
    world.start("fake", script, &["--id=quick", "--description=The quick one", "--approvals=ask"]);

    let early = world.errand(&["wait", "--json", "--timeout=0s"]);
    assert_eq!((early.code, early.json()["tasks"].as_array().unwrap().len()), (1, 2));

    let mut waiter = world.spawn(&["wait"]);
    // The request shows that it waits by now.
    let mut notes = BufReader::new(waiter.stderr.take().unwrap()).lines().map(Result::unwrap);
    let reply = notes.find(|line| line.starts_with("Reply with")).unwrap();
    world.errand(&reply.split('`').nth(1).unwrap().split(' ').skip(1).collect::<Vec<_>>()).ok();
    let mut lines = BufReader::new(waiter.stdout.take().unwrap()).lines().map(Result::unwrap);
    assert_eq!(
        lines.by_ref().take(2).collect::<Vec<_>>(),
        ["== The quick one (quick, fake): succeeded", "Quick answer"]
    );
    world.release("slow");
    assert_eq!(lines.collect::<Vec<_>>(), ["== The slow one (slow, fake): failed"]);
    assert_eq!(waiter.wait().unwrap().code(), Some(1));
}

#[test]
fn a_review_is_printed_once_and_a_group_ends_with_its_comparison() {
    let world = World::new();
    world.write("README.md", "Changed.\n");
    let finding = json!({"path": "README.md", "line": 1, "severity": "high", "title": "Vague", "detail": "Say more."});
    let answer = json!({"summary": "Seen.", "findings": [finding]}).to_string();
    let focus = format!("Task:\n{}", after("go", &answer));
    world.errand(&["review", "--background", "--id=look", "-p", "fake", "-p", "fake", &focus]).ok();
    world.run("fake", after("go", "Same"), &["-p", "fake", "--background", "--id=both", "--description=Compare"]);

    let waiter = super::OnTerminal::start(world.command(&["wait"]), 100);
    wait_until("the live lines", || waiter.so_far().contains("both-2"));
    world.release("go");
    let shown = super::without_styles(&waiter.end());
    for part in ["README.md:1: high: Vague", "== Compare (both-1, fake)", "== Compare (both-2, fake)", "PROVIDER"] {
        assert_eq!(shown.matches(part).count(), 1, "{part} in {shown}");
    }
}
