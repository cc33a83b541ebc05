//! Which tasks a parent reaches, and where it is taken to work.

use std::path::Path;

use crate::support::*;

fn listed(mcp: &mut Mcp) -> Vec<String> {
    let tasks = mcp.call("task_list", json!({}))["tasks"].take();
    tasks.as_array().unwrap().iter().map(|task| task["task_id"].as_str().unwrap().to_owned()).collect()
}

/// With the projects `project` and `other`, and a finished task of each name in it.
fn two_projects() -> World {
    let world = World::new();
    let can = json!({"agentCapabilities": {"loadSession": true}});
    world.configure(&format!("[providers.fake]\n{}", fake_options(&[("hello", can)])));
    world.git(&["clone", "-q", ".", "../other"]);
    for name in ["project", "other"] {
        let mut run = world.command(&["run", "-p", "fake", "--id", name, "--keep", "private words"]);
        finish(run.current_dir(world.home.join(name)), b"").ok();
    }
    world
}

fn answer_roots(mcp: &mut Mcp, roots: &[&Path]) {
    let asked = mcp.next_where(|message| message["method"] == "roots/list");
    let roots: Vec<Value> =
        roots.iter().map(|root| json!({"uri": url::Url::from_file_path(root).unwrap().as_str()})).collect();
    mcp.send(json!({"jsonrpc": "2.0", "id": asked["id"], "result": {"roots": roots}}));
}

#[test]
fn a_parents_report_names_no_other_project() {
    let world = two_projects();
    let third = world.write("~/third/file", "").with_file_name("");
    world.json(&["run", "-p", "fake", "--cwd", third.to_str().unwrap(), "private words"]);
    let usage = world.mcp(&[]).call("router_status", json!({"by": "project", "since": "1h"}))["usage"].take();
    let rows = usage["rows"].as_array().unwrap().iter().map(|row| json!([row["project"], row["tasks"]]));
    assert_eq!(rows.collect::<Value>(), json!([[world.repo, 1], ["(other projects)", 2]]));
    assert_eq!(usage["total"]["tasks"], 3);
}

#[test]
fn a_parent_reaches_no_task_of_another_project() {
    let world = two_projects();
    let conversation = world.json(&["show", "other"])["conversation_id"].take();
    world.write("src/deep/file", "");
    let mut mcp = Mcp::connect(world.command(&["mcp"]).current_dir(world.path("src/deep")), "test");
    assert_eq!(listed(&mut mcp), ["project"]);
    assert_eq!(mcp.call("task_read", json!({"task_id": "project"}))["output"], "echo: private words");
    for (tool, arguments) in [
        ("task_read", json!({"task_id": "other"})),
        ("task_read", json!({"task_id": "oth", "part": "events"})),
        ("task_read", json!({"task_id": "other", "part": "history"})),
        ("task_read", json!({"task_id": conversation, "part": "history"})),
        ("task_wait", json!({"task_ids": ["other"]})),
        ("task_cancel", json!({"task_id": "other"})),
        ("task_send", json!({"task_id": "other", "message": "hi"})),
        ("task_apply", json!({"task_id": "other"})),
        ("task_list", json!({"before": "other"})),
        ("task_start", json!({"prompt": "hi", "continue_from": "other"})),
        ("task_start", json!({"prompt": "hi", "fork": conversation})),
    ] {
        assert_error(&mcp.call(tool, arguments), "not_found");
    }
    let other = world.path("~/other");
    assert_error(&mcp.call("task_list", json!({"provider": "fake", "threads_in": other})), "directory_not_allowed");
    let same = json!({"provider": "fake", "prompt": "private words", "id": "other", "keep": true, "cwd": other});
    assert_error(&mcp.call("task_start", same), "id_conflict");
}

#[test]
fn a_parent_reaches_what_was_started_from_its_project() {
    let world = two_projects();
    let start = json!({"provider": "fake", "prompt": "hi", "id": "sent", "keep": true, "cwd": world.path("~/other")});
    let conversation = world.mcp(&[]).call("task_start", start)["conversation_id"].take();
    let mut later = world.mcp(&[]);
    assert_eq!(later.call("task_wait", json!({"task_ids": ["sent"]}))["tasks"][0]["output"], "echo: hi");
    assert_eq!(listed(&mut later), ["sent", "project"]);
    assert_eq!(
        later.call("task_start", json!({"prompt": "more", "continue_from": conversation}))["error"],
        Value::Null
    );
}

#[test]
fn a_parent_without_a_workspace_reaches_the_allowed_directories() {
    let world = two_projects();
    let mut at_home = Mcp::connect(world.command(&["mcp"]).current_dir(&world.home), "test");
    assert_eq!(listed(&mut at_home), ["other", "project"]);
    world.configure("allowed_dirs = ['~/other']");
    assert_eq!(listed(&mut at_home), ["other"]);
    assert_error(&at_home.call("task_read", json!({"task_id": "project"})), "not_found");
    let question = at_home.call("task_start", json!({"provider": "fake", "prompt": "hi", "access": "none"}));
    assert_eq!(at_home.call("task_wait", json!({"task_ids": [question["task_id"]]}))["tasks"][0]["output"], "echo: hi");
}

#[test]
fn an_editor_that_starts_the_server_at_home_names_its_workspace_by_roots() {
    let world = two_projects();
    world.configure("allowed_dirs = ['@workspace']");
    let spaced = world.write("~/my notes/file", "").with_file_name("");
    let mut editor = Mcp::spawn(world.command(&["mcp"]).current_dir(&world.home));
    editor = editor.initialize("2025-11-25", "editor", json!({"roots": {"listChanged": true}}));
    let call = editor.begin_call("subagent_fake", json!({"prompt": "hi"}));
    answer_roots(&mut editor, &[&world.repo, &spaced]);
    let id = editor.reply(call)["structuredContent"]["task_id"].take();
    assert_eq!(world.json(&["show", id.as_str().unwrap()])["cwd"], json!(world.repo));
    assert_eq!(editor.call("subagent_fake", json!({"prompt": "hi", "cwd": spaced}))["state"], "succeeded");
    assert!(!listed(&mut editor).contains(&"other".into()));

    editor.notify("notifications/roots/list_changed", json!({}));
    editor.next_where(|message| message["method"] == "notifications/tools/list_changed");
    let call = editor.begin_call("task_list", json!({}));
    answer_roots(&mut editor, &[&world.path("~/other")]);
    let tasks = editor.reply(call)["structuredContent"]["tasks"].take();
    assert_eq!((tasks.as_array().unwrap().len(), &tasks[0]["task_id"]), (1, &json!("other")));
}

#[test]
fn an_editor_reaches_nothing_until_it_has_named_its_roots() {
    let world = two_projects();
    let mut editor = Mcp::spawn(world.command(&["mcp"]).current_dir(&world.home));
    editor = editor.initialize("2025-11-25", "editor", json!({"roots": {}}));
    assert_holds(&assert_error(&editor.call("task_list", json!({})), "invalid_request"), "which folders");
    answer_roots(&mut editor, &[&world.repo]);
    wait_until("the roots to be heard", || editor.call("task_list", json!({}))["error"].is_null());
    assert_eq!(listed(&mut editor), ["project"]);
}
