//! Ids, and the queue that all errand processes share.

use rustix::process::Signal;

use crate::support::*;

fn gated(name: &str) -> Value {
    json!([{"touch": format!("{name} began")}, {"await": name}, {"say": name}])
}

#[test]
fn the_same_id_with_the_same_input_joins_and_other_input_is_refused() {
    let world = World::new();
    let script = gated("go").to_string();
    let clients: Vec<_> =
        (0..6).map(|_| world.spawn(&["run", "--json", "--id", "once", "-p", "fake", &script])).collect();
    world.release("go");
    for client in clients {
        assert_eq!(Finished::of(client).ok().json()["output"], "go");
    }
    assert_eq!(world.run("fake", gated("go"), &["--id", "once"])["output"], "go");
    assert_error(&world.run("fake", gated("other"), &["--id", "once"]), "id_conflict");
    assert_error(&world.run("fake", gated("go"), &["--id", "once", "--access", "none"]), "id_conflict");
    assert_error(&world.run("fake", gated("go"), &["--id", "../up"]), "invalid_request");
    world.wait_until_nothing_runs();
    assert_eq!(world.records().len(), 1);
}

#[test]
fn tasks_start_in_order_as_slots_are_freed_by_end_cancel_or_crash() {
    let world = World::new();
    world.configure("[providers.fake]\nmax_concurrent = 2");
    let names = ["a", "b", "c", "d", "e", "f", "g"];
    for name in names {
        world.start("fake", gated(name), &["--id", name]);
    }
    let states = || names.map(|name| world.state(name)[..1].to_owned()).concat();
    assert_eq!(states(), "rrqqqqq");
    assert_eq!(world.run("claude_code", json!("another provider"), &[])["state"], "succeeded");

    world.release("b");
    world.wait_for("c began");
    assert_eq!(states(), "rsrqqqq");

    assert_eq!(world.json(&["cancel", "d"])["state"], "cancelled");
    signal(world.supervisors("a").1, Signal::KILL);
    world.wait_for("e began");
    assert_eq!(states(), "osrcrqq");

    world.json(&["cancel", "c"]);
    world.wait_for("f began");
    assert_eq!(states(), "osccrrq");
    assert!(!world.has_touched("d began") && !world.has_touched("g began"));
}

#[test]
fn the_deadline_counts_from_launch_and_not_from_queueing() {
    let world = World::new();
    world.configure("[providers.fake]\nmax_concurrent = 1");
    world.start("fake", json!([{"await": "never"}]), &["--timeout", "4s"]);
    assert_eq!(world.run("fake", json!("hi"), &["--timeout", "3s"])["state"], "succeeded");
}

#[test]
fn many_simultaneous_starts_never_pass_the_limit_and_all_finish() {
    let world = World::new();
    world.configure("[providers.fake]\nmax_concurrent = 3");
    let clients: Vec<_> = (0..24).map(|_| world.spawn(&["run", "-p", "fake", "hi"])).collect();
    clients.into_iter().for_each(|client| drop(Finished::of(client).ok()));
    let tasks = world.json(&["list", "-n", "100"])["tasks"].as_array().unwrap().clone();
    let at = |task: &Value, field: &str| task[field].as_str().unwrap().parse::<jiff::Timestamp>().unwrap();
    for task in &tasks {
        let start = at(task, "started_at");
        assert!(
            tasks.iter().filter(|other| at(other, "started_at") <= start && start < at(other, "finished_at")).count()
                <= 3
        );
    }
    assert!(tasks.is_sorted_by_key(|task| std::cmp::Reverse(at(task, "started_at"))));
    assert_eq!((tasks.len(), world.records().len()), (24, 24));
}
