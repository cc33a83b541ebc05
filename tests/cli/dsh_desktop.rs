//! `dsh_desktop` against a plain v1 adapter, and against faults that a real DSH does not show on demand.

mod adapter;

use std::os::unix::fs::{PermissionsExt, symlink};

use rustix::process::Signal;

use crate::support::*;
use adapter::{Adapter, Fault};

const WHOLE_RUN: [&str; 7] =
    ["connection_info", "create_session", "submit_task", "get_task", "get_result", "close_session", "forget_task"];

fn set_up(allowed_tools: &[&str]) -> (World, Adapter) {
    let world = World::new();
    world.configure("providers.dsh_desktop.enabled = true");
    let adapter = Adapter::start(&world, allowed_tools);
    (world, adapter)
}

fn run(world: &World, flags: &[&str]) -> Value {
    world.run("dsh_desktop", "Do it.".into(), flags)
}

fn start_held(world: &World, adapter: &Adapter) -> String {
    adapter.state().task_state = "running";
    let id = world.start("dsh_desktop", "Do it.".into(), &[]);
    wait_until("the task to be polled", || !adapter.params("get_task").is_empty());
    id
}

fn end_of(world: &World, id: &str) -> Value {
    world.errand(&["wait", id]);
    world.json(&["show", id])
}

#[test]
fn a_task_runs_on_plain_v1_and_is_released() {
    let (world, adapter) = set_up(&[]);
    let result = run(&world, &[]);
    assert_eq!((&result["state"], &result["output"]), (&json!("succeeded"), &json!("The answer.")), "{result}");
    assert_eq!((&result["usage"]["input_tokens"], &result["usage"]["incomplete"]), (&Value::Null, &json!(true)));
    assert_eq!(adapter.operations(), WHOLE_RUN);
    assert_eq!(adapter.params("create_session"), [json!({})]);
    assert!(adapter.holds_nothing());
    assert_eq!(run(&world, &["--dry-run"])["cap"], json!({}));
}

#[test]
fn a_read_task_gets_a_worktree_of_a_listed_repository() {
    let (world, adapter) = set_up(&["read", "grep"]);
    assert_eq!(run(&world, &["--access=read", "--ref=main", "--preset=standard"])["state"], "succeeded");
    let asked = json!({"repository": world.repo, "ref": "main", "preset": "standard"});
    assert_eq!(adapter.params("create_session"), [asked]);
    assert_holds(adapter.params("submit_task")[0]["prompt"].as_str().unwrap(), "directory is /worktree.");
}

#[test]
fn what_v1_cannot_do_is_refused_before_a_session_exists() {
    let (world, adapter) = set_up(&["read"]);
    world.write("inner/file", "");
    for (config, flags, code, cause) in [
        ("", "--access=read --model=other", "unsupported", "choose a model"),
        ("", "--access=read --effort=low", "unsupported", "choose an effort"),
        ("task_cap.tokens = 1000", "--access=read", "unsupported", "no cap or budget"),
        ("daily_cap.tokens = 1000", "--access=read", "unsupported", "no cap or budget"),
        ("daily_cap.tokens = 1000", "--access=write --in-place", "unsupported", "no cap or budget"),
        ("", "--access=write --in-place", "unsupported", "edit"),
        ("", "--access=read --cwd=inner", "directory_not_allowed", "`repositories`"),
        ("", "--access=none", "access_not_allowed", "gives every task read"),
    ] {
        world.configure(&format!("[providers.dsh_desktop]\nenabled = true\n{config}"));
        let result = run(&world, &flags.split(' ').collect::<Vec<_>>());
        assert_holds(&assert_error(&result, code), cause);
        assert_eq!(result["usage"]["input_tokens"], 0);
    }
    assert_error(&world.run("dsh_desktop", "é".repeat(40_000).into(), &["--access=read"]), "input_too_large");
    for tools in [&["read", "bash"][..], &["read", "mcp__mail__send"], &[]] {
        adapter.state().allowed_tools = json!(tools);
        assert_holds(&assert_error(&run(&world, &["--access=read"]), "access_not_allowed"), "`allowedTools`");
    }
    assert_eq!(adapter.operations(), ["connection_info"]);
}

#[test]
fn a_lost_submission_is_resent_with_the_same_request_id() {
    let (world, adapter) = set_up(&[]);
    adapter.fail(&[("submit_task", Fault::HangUp), ("get_task", Fault::HangUp), ("close_session", Fault::HangUp)]);
    assert_eq!(run(&world, &[])["state"], "succeeded");
    let [first, second] = adapter.params("submit_task").try_into().unwrap();
    assert_eq!(first, second);
    assert!(adapter.holds_nothing());
}

#[test]
fn a_task_whose_id_never_arrives_is_still_released() {
    let (world, adapter) = set_up(&[]);
    adapter.state().task_state = "running";
    adapter.fail(&[("submit_task", Fault::HangUp); 4]);
    assert_error(&run(&world, &[]), "agent_crashed");
    assert!(adapter.holds_nothing());
}

#[test]
fn nothing_is_resent_to_another_instance_and_no_session_is_created_twice() {
    for (operation, fault) in [("submit_task", Fault::Restart), ("create_session", Fault::HangUp)] {
        let (world, adapter) = set_up(&[]);
        adapter.fail(&[(operation, fault)]);
        assert_error(&run(&world, &[]), "agent_crashed");
        assert_eq!(adapter.params(operation).len(), 1);
    }
}

#[test]
fn a_reply_that_lacks_a_field_is_an_error_that_names_it_and_leaks_nothing() {
    let (world, adapter) = set_up(&[]);
    for (operation, field) in [("submit_task", "taskId"), ("get_task", "state"), ("get_result", "output")] {
        adapter.fail(&[(operation, Fault::Omit(field))]);
        let message = assert_error(&run(&world, &[]), "agent_error");
        assert_holds(&message, &format!("reply to `{operation}`: missing field `{field}`"));
        assert!(adapter.holds_nothing());
    }
}

#[test]
fn a_full_adapter_keeps_no_session_of_ours() {
    let (world, adapter) = set_up(&[]);
    adapter.fail(&[("submit_task", Fault::Refuse("CAPACITY"))]);
    assert_holds(&assert_error(&run(&world, &[]), "queue_full"), "`maxTasks`");
    assert!(adapter.holds_nothing());
}

#[test]
fn a_task_that_did_not_complete_keeps_its_text_and_is_released() {
    let (world, adapter) = set_up(&[]);
    for (state, is_truncated, code) in [
        ("failed", false, "agent_error"),
        ("cancelled", false, "agent_error"),
        ("timed_out", false, "timed_out"),
        ("completed", true, "output_too_large"),
    ] {
        adapter.state().task_state = state;
        adapter.state().is_truncated = is_truncated;
        let result = run(&world, &[]);
        assert_error(&result, code);
        assert_eq!(result["output"], "The answer.");
        assert!(adapter.holds_nothing());
    }
}

#[test]
fn a_task_is_cancelling_until_dsh_has_settled() {
    let (world, adapter) = set_up(&[]);
    let id = start_held(&world, &adapter);
    let cancel = world.command(&["cancel", &id]).spawn().unwrap();
    wait_until("the cancel", || adapter.operations().ends_with(&["cancel_task".into(), "get_task".into()]));
    // Longer than a process is given to stop.
    let polls = adapter.params("get_task").len();
    wait_until("further polls", || adapter.params("get_task").len() > polls + 25);
    assert_eq!(world.state(&id), "cancelling");
    adapter.state().task_state = "cancelled";
    Finished::of(cancel);
    assert_eq!(end_of(&world, &id)["state"], "cancelled");
    assert!(adapter.holds_nothing());
}

#[test]
fn a_restart_during_the_task_is_a_crash() {
    let (world, adapter) = set_up(&[]);
    let id = start_held(&world, &adapter);
    adapter.state().restart();
    assert_holds(&assert_error(&end_of(&world, &id), "agent_crashed"), "restarted");
}

#[test]
fn the_next_task_releases_what_a_dead_supervisor_held_and_spares_a_live_one() {
    let (world, adapter) = set_up(&[]);
    let id = start_held(&world, &adapter);
    adapter.fail(&[("create_session", Fault::Refuse("CAPACITY"))]);
    assert_error(&run(&world, &[]), "queue_full");
    assert!(adapter.params("close_session").is_empty());

    world.processes().iter().for_each(|process| signal(process.pid, Signal::KILL));
    assert_eq!(end_of(&world, &id)["state"], "orphaned");
    adapter.state().task_state = "completed";
    assert_eq!(run(&world, &[])["state"], "succeeded");
    assert!(adapter.holds_nothing());
}

#[test]
fn files_that_others_can_reach_are_refused_before_the_token_is_sent() {
    let (world, adapter) = set_up(&[]);
    for name in ["work", "state", "state/config.json", "state/auth.token", "state/bridge.sock"] {
        let path = world.path(&format!("~/.dsh-mcp-{name}"));
        let private = path.metadata().unwrap().permissions();
        std::fs::set_permissions(&path, PermissionsExt::from_mode(private.mode() | 0o040)).unwrap();
        let refused = run(&world, &[]);
        assert_error(&refused, "invalid_config");
        assert_eq!(refused["error"]["hint"], format!("Run `chmod go= {}`.", path.display()));
        std::fs::set_permissions(&path, private).unwrap();
    }
    for name in ["work", "state", "state/config.json", "state/auth.token", "state/bridge.sock"] {
        let (path, moved) = (world.path(&format!("~/.dsh-mcp-{name}")), world.path("~/moved"));
        std::fs::rename(&path, &moved).unwrap();
        symlink(&moved, &path).unwrap();
        assert_error(&run(&world, &[]), "invalid_config");
        std::fs::remove_file(&path).unwrap();
        std::fs::rename(&moved, &path).unwrap();
    }
    assert!(adapter.operations().is_empty());
}

#[test]
fn each_gap_in_the_set_up_names_its_next_step() {
    let (world, _adapter) = set_up(&[]);
    world.write("~/.dsh-mcp-state/auth.token", format!("\u{feff}{}\r\n", "0".repeat(64)));
    assert_holds(&assert_error(&run(&world, &[]), "not_logged_in"), "Restart DSH");

    std::fs::remove_file(world.path("~/.dsh-mcp-state/bridge.sock")).unwrap();
    assert_holds(&assert_error(&run(&world, &[]), "not_running"), "Open DSH Desktop");
    world.configure("providers.dsh_desktop.enabled = true\nroutes.any.providers = ['dsh_desktop', 'fake']");
    assert_eq!(world.run("any", json!([{"say": "hello"}]), &[])["provider"], "fake");

    world.write("~/.dsh-mcp-state/auth.token", "short");
    assert_holds(&assert_error(&run(&world, &[]), "invalid_config"), "64 lowercase hex digits");

    std::fs::remove_dir_all(world.path("~/.dsh-mcp-state")).unwrap();
    assert_holds(&assert_error(&run(&world, &[]), "not_installed"), "errand install dsh-desktop");
}

#[test]
fn a_fault_between_two_turns_leaks_no_task() {
    for (fault, state) in [(Fault::HangUp, "succeeded"), (Fault::Refuse("INTERNAL"), "failed")] {
        let (world, adapter) = set_up(&[]);
        let id = start_held(&world, &adapter);
        adapter.fail(&[("forget_task", fault)]);
        world.errand(&["send", &id, "And this."]).ok();
        adapter.state().task_state = "completed";
        assert_eq!(end_of(&world, &id)["state"], state);
        assert!(adapter.holds_nothing());
    }
}

#[test]
fn a_newer_dsh_is_ready_and_untested() {
    let (world, _adapter) = set_up(&[]);
    let checkup = &world.json(&["doctor", "-p", "dsh_desktop"])["providers"][0];
    assert_eq!(
        ["ready", "version", "untested"].map(|field| &checkup[field]),
        [&json!(true), &json!("0.2.0"), &json!(true)]
    );
}
