//! No process outlives its task, and no task dies with its client.

use rustix::process::Signal;

use crate::support::*;

/// Leaves a descendant that has its own session, no parent, a cleared environment and no ear for SIGTERM.
fn stubborn(last: Value) -> Value {
    json!([{"say": "so far"}, {"linger": "descendant"}, {"touch": "working"}, last])
}

fn agents(world: &World) -> Vec<Process> {
    world.processes().into_iter().filter(|process| process.command.contains("fake_agent")).collect()
}

#[test]
fn a_normal_end_leaves_no_process_and_no_file() {
    let world = World::new();
    assert_eq!(world.run("fake", stubborn(json!({"end": {}})), &[])["state"], "succeeded");
    world.wait_until_nothing_runs();
    for directory in [world.temporary(), world.path("~/.local/state/errand/run")] {
        assert_eq!(std::fs::read_dir(directory).unwrap().count(), 0);
    }
}

#[test]
fn cancel_returns_once_nothing_runs_whether_or_not_the_agent_listens() {
    for (provider, last) in [
        ("fake", json!({"await": "never"})),
        ("claude_code", json!({"await": "never"})),
        ("fake", json!({"freeze": true})),
    ] {
        let world = World::new();
        let id = world.start(provider, stubborn(last), &[]);
        world.wait_for("working");
        assert_eq!(agents(&world).len(), 2);
        let result = world.json(&["cancel", &id]);
        assert_eq!(agents(&world).len(), 0);
        assert_eq!((&result["state"], &result["output"]), (&json!("cancelled"), &json!("so far")));
        assert!(
            world
                .record()
                .iter()
                .any(|message| message["method"] == "session/cancel" || message["request"]["subtype"] == "interrupt")
        );
        assert_eq!(world.json(&["cancel", &id]), result);
    }
}

#[test]
fn the_deadline_applies_during_a_tool_and_before_the_handshake() {
    let world = World::new();
    let result = world.run(
        "fake",
        json!([{"linger": "descendant"}, {"tool": {"kind": "read"}}, {"await": "never"}]),
        &["--timeout", "1s"],
    );
    assert_error(&result, "timed_out");
    assert_eq!((&result["state"], agents(&world).len()), (&json!("timed_out"), 0));

    world.configure(&format!(
        "[providers.fake]\ntimeout = '200ms'\n{}",
        fake_options(&[("start", json!([{"freeze": true}]))])
    ));
    assert_error(&world.run("fake", json!("hi"), &[]), "timed_out");
    assert_eq!(agents(&world).len(), 0);
}

#[test]
fn the_stall_limit_pauses_during_a_tool() {
    let world = World::new();
    world.configure("[providers.fake]\nstall_timeout = '1500ms'");
    let busy = world.start(
        "fake",
        json!([{"tool": {"kind": "read"}}, {"touch": "busy"}, {"await": "go"}, {"say": "done"}]),
        &[],
    );
    world.wait_for("busy");
    // This one goes silent later, so once it has stalled, the other has been silent for longer than the limit.
    let silent = world.run("fake", json!([{"tool": {"kind": "read", "status": "completed"}}, {"await": "never"}]), &[]);
    assert_error(&silent, "stalled");
    assert_eq!(silent["state"], "timed_out");
    world.release("go");
    assert_eq!(world.json(&["wait", &busy])["state"], "succeeded");
}

/// Under `nohup`, a child would inherit that SIGHUP is ignored.
#[allow(unsafe_code, reason = "signal dispositions have no safe API")]
fn heeding_hangups(command: &mut std::process::Command) -> std::process::Child {
    use std::os::unix::process::CommandExt;
    // SAFETY: `signal` may be called between fork and exec.
    unsafe {
        command.pre_exec(|| {
            libc::signal(libc::SIGHUP, libc::SIG_DFL);
            Ok(())
        })
    };
    command.stdin(std::process::Stdio::null()).spawn().unwrap()
}

#[test]
fn ctrl_c_cancels_and_a_killed_client_does_not() {
    for (sent, state) in [(Signal::INT, "cancelled"), (Signal::KILL, "succeeded"), (Signal::HUP, "succeeded")] {
        let world = World::new();
        let script = json!([{"touch": "working"}, {"await": "go"}, {"say": "done"}]).to_string();
        let client = heeding_hangups(&mut world.command(&["run", "--id", "t", "-p", "fake", &script]));
        world.wait_for("working");
        rustix::process::kill_process_group(rustix::process::Pid::from_child(&client), sent).unwrap();
        assert_eq!(Finished::of(client).code, if sent == Signal::INT { 1 } else { -1 });
        world.release("go");
        assert_eq!(world.json(&["wait", "t"])["state"], state);
    }
}

#[test]
fn a_dead_supervisors_agent_stops_unprompted_and_the_task_reads_orphaned() {
    let world = World::new();
    let id = world.start("claude_code", stubborn(json!({"freeze": true})), &[]);
    world.wait_for("working");
    wait_until("the text to be stored", || world.errand(&["logs", &id]).stdout.contains("so far"));
    signal(world.supervisors(&id).1, Signal::KILL);
    world.wait_until_nothing_runs();
    let result = world.json(&["show", &id]);
    assert_error(&result, "orphaned");
    assert_eq!(
        (&result["state"], &result["output"], &result["usage"]["incomplete"]),
        (&json!("orphaned"), &json!("so far"), &json!(true))
    );
}

#[test]
fn a_waiter_learns_that_guard_and_supervisor_were_both_killed() {
    let world = World::new();
    let id = world.start(
        "fake",
        json!([{"run": ["sh", "-c", "sleep 120 >/dev/null 2>&1 &"]}, {"touch": "working"}, {"freeze": true}]),
        &[],
    );
    world.wait_for("working");
    let waiter = world.command(&["wait", "--json", &id]).spawn().unwrap();
    let (guard, supervisor) = world.supervisors(&id);
    signal(guard, Signal::KILL);
    signal(supervisor, Signal::KILL);
    assert_eq!(Finished::of(waiter).json()["state"], "orphaned");
    assert_eq!(world.processes().len(), 0);
    assert_eq!(std::fs::read_dir(world.temporary()).unwrap().count(), 0);
}

#[test]
fn a_task_survives_a_killed_guard_and_a_stopped_supervisor() {
    let world = World::new();
    let id = world.start("fake", json!([{"await": "go"}, {"say": "first"}, {"touch": "said"}, {"await": "end"}]), &[]);
    let (guard, supervisor) = world.supervisors(&id);
    signal(supervisor, Signal::STOP);
    world.release("go");
    wait_until("the supervisor to go on", || world.errand(&["logs", &id]).stdout.contains("first"));
    signal(guard, Signal::KILL);
    world.release("end");
    assert_eq!(world.json(&["wait", &id])["state"], "succeeded");
}

#[test]
fn an_agent_that_exits_while_a_child_holds_its_pipes_has_crashed() {
    let world = World::new();
    assert_error(&world.run("fake", stubborn(json!({"exit": 3})), &[]), "agent_crashed");
    assert_eq!(agents(&world).len(), 0);
}

#[test]
fn a_long_home_with_spaces_and_accents_works() {
    let world = World::at(&format!("Zoë's home {}", "ü".repeat(80)));
    assert_eq!(world.run("fake", json!("hi"), &[])["output"], "echo: hi");
}

#[test]
fn an_agent_may_write_last_words_after_its_turn() {
    let world = World::new();
    let script = r#"trap '' TERM; "$0" acp; echo bye && touch ~/.fake/heard"#;
    world.configure(&format!("[providers.fake]\ncommand = {}", json!(["sh", "-c", script, fake_agent()])));
    assert_eq!(world.run("fake", json!("hi"), &[])["state"], "succeeded");
    world.wait_until_nothing_runs();
    assert!(world.has_touched("heard"));
}
