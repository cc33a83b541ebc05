//! Stopped processes, a locked or deleted store, and a binary that changes underfoot.
//! `tests/real/test_faults.py` has the faults that need a namespace.

use std::io::{BufRead, BufReader};

#[cfg(target_os = "linux")]
use rustix::process::Signal;

use crate::support::*;

const STATE: &str = "~/.local/state/errand";

/// Leaves a stubborn descendant, waits for `go`, and then takes these steps.
fn held(then: Value) -> Value {
    json!([{"say": "so far"}, {"linger": "descendant"}, {"touch": "working"}, {"await": "go"}, {"all": then}])
}

fn start_held(world: &World, then: Value, flags: &[&str]) -> String {
    let id = world.start("fake", held(then), flags);
    world.wait_for("working");
    id
}

/// Gives up before errand gives up on a lock, after 30 s, or a stop that waited for the lock would pass.
fn wait_until_no_agent_runs(world: &World) {
    let has_ended = || !world.processes().iter().any(|process| process.command.contains("fake_agent"));
    wait_at_most(std::time::Duration::from_secs(25), "the agent to end", has_ended);
}

fn open_store(world: &World) -> rusqlite::Connection {
    let store = rusqlite::Connection::open(world.path(&format!("{STATE}/errand.db"))).unwrap();
    store.busy_timeout(std::time::Duration::from_secs(60)).unwrap();
    store
}

/// In one step, so that nothing is half gone when errand looks.
fn delete_state(world: &World) {
    std::fs::rename(world.path(STATE), world.path("~/trash")).unwrap();
    std::fs::remove_dir_all(world.path("~/trash")).unwrap();
}

fn start_server(world: &World) -> std::process::Child {
    let mut server = world.command(&["serve", "--json", "--port=0"]).spawn().unwrap();
    BufReader::new(server.stdout.as_mut().unwrap()).read_line(&mut String::new()).unwrap();
    server
}

#[test]
#[cfg(target_os = "linux")]
fn a_stopped_supervisor_goes_on_without_its_guard_and_so_does_the_queue() {
    for to_guard in [Signal::STOP, Signal::KILL] {
        let world = World::new();
        world.configure("[providers.fake]\nmax_concurrent = 1");
        let first = start_held(&world, json!([]), &[]);
        let (guard, supervisor) = world.supervisors(&first);
        let queued = world.start("fake", json!("next"), &[]);
        signal(guard, to_guard);
        signal(supervisor, Signal::STOP);
        world.release("go");
        // Nobody reads a task meanwhile.
        world.wait_until_nothing_runs();
        for directory in [world.temporary(), world.path(&format!("{STATE}/run"))] {
            assert_eq!(std::fs::read_dir(directory).unwrap().count(), 0);
        }
        assert_eq!([world.state(&first), world.state(&queued)], ["succeeded"; 2]);
    }
}

#[test]
#[cfg(target_os = "linux")]
fn a_stopped_guard_still_ends_what_a_killed_supervisor_leaves() {
    let world = World::new();
    let id = start_held(&world, json!([]), &[]);
    let (guard, supervisor) = world.supervisors(&id);
    signal(guard, Signal::STOP);
    signal(supervisor, Signal::KILL);
    world.wait_until_nothing_runs();
    assert_eq!(world.state(&id), "orphaned");
}

#[test]
fn a_cancel_counts_although_its_door_died_before_it_rang() {
    let world = World::new();
    let id = start_held(&world, json!([]), &[]);
    open_store(&world).execute("UPDATE tasks SET state = 'cancelling'", []).unwrap();
    world.wait_until_nothing_runs();
    assert_eq!(world.state(&id), "cancelled");
}

#[test]
fn a_locked_store_holds_up_neither_the_cap_nor_a_cancel_and_loses_nothing() {
    for code in ["cap_reached", "cancelled"] {
        let world = World::new();
        world.configure("[providers.fake]\nmeter = { tokens = 'per_response' }");
        let usage =
            json!({"jsonrpc": "2.0", "method": "_errand/usage", "params": {"inputTokens": 59, "outputTokens": 1}});
        let responses = if code == "cap_reached" { 2 } else { 1 };
        let then = json!([{"say": ", and more"}, {"repeat": [responses, {"send": usage}]}, {"touch": "spent"}, {"await": "never"}]);
        let id = start_held(&world, then, &["--cap", "tokens=100"]);
        let store = open_store(&world);
        store.execute_batch("BEGIN IMMEDIATE").unwrap();
        world.release("go");
        world.wait_for("spent");
        let canceller = (code == "cancelled").then(|| world.command(&["cancel", &id]).spawn().unwrap());
        wait_until_no_agent_runs(&world);
        drop(store);
        canceller.map(Finished::of);
        world.wait_until_nothing_runs();
        let result = world.json(&["show", &id]);
        assert_error(&result, code);
        assert_eq!(result["usage"]["output_tokens"], responses);
        assert_eq!(result["output"], "so far, and more");
        assert_holds(&world.errand(&["logs", &id]).stdout, ", and more");
    }
}

#[test]
fn a_locked_store_holds_up_no_cancel_of_a_task_that_waits_for_approval() {
    let world = World::new();
    let script = json!([{"ask": {"kind": "fetch", "input": {}}}, {"await": "never"}]);
    let id = world.start("fake", script, &["--approvals=ask"]);
    wait_until("the request", || world.state(&id) == "waiting");
    let store = open_store(&world);
    store.execute_batch("BEGIN IMMEDIATE").unwrap();
    let canceller = world.command(&["cancel", &id]).spawn().unwrap();
    wait_until_no_agent_runs(&world);
    drop(store);
    Finished::of(canceller);
    world.wait_until_nothing_runs();
    let result = world.json(&["show", &id]);
    assert_error(&result, "cancelled");
    assert!(result["pending"].is_null(), "{result}");
}

#[test]
fn a_locked_store_holds_up_the_cancel_of_no_member_of_a_group() {
    let world = World::new();
    let script = json!([{"await": "never"}]).to_string();
    // With four, a wait for the lock between one and the next would outlast the test's patience.
    world.json(&[&["run", "--background", "--id", "group", &script][..], &["--provider=fake"; 4]].concat());
    wait_until("every prompt", || world.prompts().len() == 4);
    let store = open_store(&world);
    store.execute_batch("BEGIN IMMEDIATE").unwrap();
    let canceller = world.command(&["cancel", "group"]).spawn().unwrap();
    wait_until_no_agent_runs(&world);
    drop(store);
    Finished::of(canceller);
    world.wait_until_nothing_runs();
    for member in 1..=4 {
        assert_error(&world.json(&["show", &format!("group-{member}")]), "cancelled");
    }
}

#[test]
fn deleting_the_state_stops_its_tasks_and_a_door_starts_afresh() {
    let world = World::new();
    world.configure("[providers.fake]\nmax_concurrent = 1");
    let mut mcp = world.mcp(&[]);
    let call = mcp.begin_call("subagent_fake", json!({"prompt": held(json!([])).to_string()}));
    world.wait_for("working");
    world.start("fake", json!("queued"), &[]);
    delete_state(&world);
    // It gets the number that the first task had, and must not be taken for it.
    assert_eq!(mcp.call("subagent_fake", json!({"prompt": "after"}))["output"], "echo: after");
    assert_holds(&assert_error(&mcp.reply(call)["structuredContent"], "not_found"), "state directory");
    drop(mcp);
    world.wait_until_nothing_runs();
    assert!(!world.prompts().iter().any(|prompt| prompt.ends_with("queued")));
    assert_eq!(world.json(&["list"])["tasks"].as_array().unwrap().len(), 1);
}

#[test]
fn deleting_only_the_database_stops_its_tasks_too() {
    let world = World::new();
    start_held(&world, json!([]), &[]);
    // It keeps the old journal in use.
    let reader = open_store(&world);
    assert_eq!(reader.query_row("SELECT count(*) FROM tasks", [], |row| row.get(0)), Ok(1));
    std::fs::remove_file(world.path(&format!("{STATE}/errand.db"))).unwrap();
    assert_eq!(world.run("fake", json!("after"), &[])["output"], "echo: after");
    world.wait_until_nothing_runs();
}

#[test]
fn a_spare_from_before_a_deletion_gets_no_task() {
    let world = World::new();
    world.configure("spares = { max = 1, at_connect = ['fake'] }");
    let mut mcp = world.mcp(&[]);
    mcp.tools();
    wait_until("the spare", || world.records().len() == 1);
    delete_state(&world);
    assert_eq!(mcp.call("subagent_fake", json!({"prompt": "after"}))["output"], "echo: after");
}

#[test]
fn a_server_whose_state_is_deleted_says_so_and_ends() {
    let world = World::new();
    let server = start_server(&world);
    delete_state(&world);
    assert_holds(&assert_error(&Finished::of(server).json(), "storage_failed"), "deleted");
}

#[test]
#[cfg(target_os = "linux")]
fn a_door_and_its_task_outlive_their_binary() {
    let world = World::new();
    let binary = world.path("~/errand");
    // A file that this process wrote could still be open in another test's fork, and so not be runnable.
    finish(world.program("cp").arg(ERRAND).arg(&binary), b"").ok();
    let mut mcp = Mcp::connect(world.program(&binary).arg("mcp"), "test");
    let call = mcp.begin_call("subagent_fake", json!({"prompt": held(json!([])).to_string()}));
    world.wait_for("working");

    std::fs::rename(world.write_program("~/upgrade", "#!/bin/sh\nexit 9\n"), &binary).unwrap();
    assert_eq!(mcp.call("subagent_fake", json!({"prompt": "replaced"}))["output"], "echo: replaced");
    std::fs::remove_file(&binary).unwrap();
    assert_eq!(mcp.call("subagent_fake", json!({"prompt": "deleted"}))["output"], "echo: deleted");
    world.release("go");
    assert_eq!(mcp.reply(call)["structuredContent"]["state"], "succeeded");
}

#[test]
fn an_old_door_accepts_nothing_once_a_newer_errand_has_changed_the_store() {
    let world = World::new();
    let mut mcp = world.mcp(&[]);
    assert_eq!(mcp.call("subagent_fake", json!({"prompt": "before"}))["state"], "succeeded");
    let store = open_store(&world);
    store.pragma_update(None, "user_version", 1000).unwrap();
    assert!(mcp.call("task_start", json!({"provider": "fake", "prompt": "after"}))["error"].is_object());
    assert_eq!(store.query_row("SELECT count(*) FROM tasks", [], |row| row.get(0)), Ok(1));
}

#[test]
#[cfg(target_os = "linux")]
fn every_socket_and_workspace_works_under_a_long_home_with_spaces_and_accents() {
    let world = World::at(&format!("Zoë's home {0}/家 {0}/%20 #?", "ü".repeat(80)));
    world.configure("[providers.fake]\nmax_access = 'write'\nstart_in = 'task'");
    let mut server = start_server(&world);
    let script = json!([{"run": ["sh", "-c", "echo new > né.txt"]}, {"say": "done"}]);
    let written = world.run("fake", script, &["--access", "write"]);
    assert!(written["dashboard_url"].is_string(), "{written}");
    world.errand(&["apply", written["task_id"].as_str().unwrap()]).ok();
    assert_eq!(world.read("né.txt"), "new\n");
    let id = start_held(&world, json!([]), &[]);
    assert_eq!(world.json(&["cancel", &id])["state"], "cancelled");
    server.kill().unwrap();
    server.wait().unwrap();
    world.wait_until_nothing_runs();
}

#[test]
fn a_start_that_waits_for_a_locked_store_holds_up_no_other_call() {
    let world = World::new();
    let running = start_held(&world, json!([]), &[]);
    let mut mcp = world.mcp(&[]);
    let supervisors = || world.processes().iter().filter(|process| process.command.contains("__supervise")).count();
    let before = supervisors();
    let store = open_store(&world);
    store.execute_batch("BEGIN IMMEDIATE").unwrap();

    let start = mcp.begin_call("task_start", json!({"provider": "fake", "prompt": "hi"}));
    wait_until("the start to reach the store", || supervisors() > before);
    assert_eq!(mcp.request("ping", json!({})), json!({}));
    assert_eq!(mcp.call("task_list", json!({}))["tasks"][0]["task_id"], running);
    let cancel = mcp.begin_call("task_cancel", json!({"task_id": running}));
    wait_until_no_agent_runs(&world);
    assert!(mcp.others.iter().all(|message| message["id"] != start), "{:?}", mcp.others);

    drop(store);
    assert!(mcp.reply(start)["structuredContent"]["task_id"].is_string());
    assert_eq!(mcp.reply(cancel)["structuredContent"]["state"], "cancelled");
}

#[test]
fn an_old_door_writes_nothing_to_a_newer_store_and_a_running_task_still_ends() {
    let world = World::new();
    let id = start_held(&world, json!([]), &[]);
    let mut mcp = world.mcp(&[]);
    mcp.call("task_list", json!({}));
    let store = open_store(&world);
    store.pragma_update(None, "user_version", 1000).unwrap();

    let refusal = mcp.call("task_send", json!({"task_id": id, "message": "more"}));

    assert_holds(&assert_error(&refusal, "storage_failed"), "newer errand");
    world.release("go");
    assert_eq!(mcp.call("task_wait", json!({"task_ids": [id]}))["tasks"][0]["state"], "succeeded");
}

#[test]
fn messages_that_wait_for_a_locked_store_keep_their_order() {
    let world = World::new();
    let id = start_held(&world, json!([]), &[]);
    let mut mcp = world.mcp(&[]);
    let store = open_store(&world);
    store.execute_batch("BEGIN IMMEDIATE").unwrap();
    let messages = ["1", "2", "3", "4", "5", "6"];

    let calls = messages.map(|message| mcp.begin_call("task_send", json!({"task_id": id, "message": message})));
    mcp.request("ping", json!({}));
    store.execute_batch("ROLLBACK").unwrap();

    for call in calls {
        assert_eq!(mcp.reply(call)["structuredContent"]["task_id"], id);
    }
    let mut query = store.prepare("SELECT body ->> 'message' FROM letters ORDER BY rowid").unwrap();
    let stored: Vec<String> = query.query_map([], |row| row.get(0)).unwrap().map(Result::unwrap).collect();
    assert_eq!(stored, messages);
}

#[test]
#[cfg(target_os = "linux")]
fn a_door_keeps_few_of_the_connections_that_a_burst_opened() {
    let world = World::new();
    world.run("fake", json!("first"), &[]);
    let mut mcp = world.mcp(&[]);
    let descriptors = format!("/proc/{}/fd", mcp.server.id());
    // SQLite keeps a closed connection's database open for the sake of its locks, but not its log.
    let connections = || {
        let files = std::fs::read_dir(&descriptors).unwrap().filter_map(|entry| entry.ok()?.path().read_link().ok());
        files.filter(|file| file.ends_with("errand.db-wal")).count()
    };
    let store = open_store(&world);
    store.execute_batch("BEGIN IMMEDIATE").unwrap();
    let calls = [(); 8].map(|()| mcp.begin_call("task_start", json!({"provider": "fake", "prompt": "hi"})));
    wait_until("the starts to reach the store", || connections() >= calls.len());

    drop(store);
    for call in calls {
        mcp.reply(call);
    }

    assert!(connections() <= 4, "{} are open", connections());
}

/// Runs a `write` task under this id, which adds `new.txt` to a project of the same name.
fn write_in_own_project(world: &World, id: &str) {
    world.configure("[providers.fake]\nmax_access = 'write'");
    let project = world.path(&format!("~/{id}"));
    let project = project.to_str().unwrap();
    world.git(&["clone", "-q", ".", project]);
    crate::workspaces::edit(world, "echo new > new.txt", &["--id", id, "--cwd", project]);
}

#[test]
fn applies_that_wait_for_a_locked_store_hold_up_no_other_call() {
    let world = World::new();
    write_in_own_project(&world, "one");
    write_in_own_project(&world, "two");
    let mut mcp = world.mcp(&[]);
    let store = open_store(&world);
    store.execute_batch("BEGIN IMMEDIATE").unwrap();

    let applies = ["one", "two"].map(|id| mcp.begin_call("task_apply", json!({"task_id": id})));
    wait_until("an apply's file", || world.path("~/one/new.txt").exists() || world.path("~/two/new.txt").exists());
    // Nothing shows when the other one has begun to wait.
    for _ in 0..20 {
        std::thread::sleep(std::time::Duration::from_millis(50));
        assert_eq!(mcp.request("ping", json!({})), json!({}));
    }

    drop(store);
    for apply in applies {
        assert_eq!(mcp.reply(apply)["structuredContent"]["applied"], true);
    }
}

#[test]
fn a_server_whose_client_has_gone_finishes_its_apply() {
    let world = World::new();
    write_in_own_project(&world, "one");
    let mut mcp = world.mcp(&[]);
    let store = open_store(&world);
    store.execute_batch("BEGIN IMMEDIATE").unwrap();
    mcp.begin_call("task_apply", json!({"task_id": "one"}));
    wait_until("the apply's file", || world.path("~/one/new.txt").exists());

    drop(mcp.server.stdin.take());
    // rmcp waits five seconds for its calls.
    std::thread::sleep(std::time::Duration::from_secs(7));
    drop(store);

    assert!(mcp.server.wait().unwrap().success());
    assert_eq!(world.json(&["show", "one"])["changes"]["decision"], "applied");
}
