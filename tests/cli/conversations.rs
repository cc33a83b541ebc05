//! Follow-ups, forks, imports and images, on an ACP fake that keeps its sessions.

use crate::support::*;

const PNG: &[u8] = b"\x89PNG\r\n\x1a\n";

fn world_with(general: &str) -> World {
    let world = World::new();
    let can = json!({
        "loadSession": true,
        "promptCapabilities": {"image": true},
        "sessionCapabilities": {"list": {}, "fork": {}, "delete": {}},
    });
    let options = fake_options(&[("hello", json!({"agentCapabilities": can}))]);
    world.configure(&format!("{general}\n[providers.fake]\nmax_access = 'write'\n{options}"));
    world
}

#[track_caller]
fn turn(world: &World, script: impl Into<Value>, flags: &[&str]) -> Value {
    let result = world.run("fake", script.into(), flags);
    assert_eq!(result["state"], "succeeded", "{result}");
    result
}

fn id(result: &Value) -> &str {
    result["task_id"].as_str().unwrap()
}

fn conversation(result: &Value) -> &str {
    result["conversation_id"].as_str().unwrap()
}

fn shell(command: &str) -> Value {
    json!([{"run": ["sh", "-c", format!("cd {{dir}} && {command}")]}, {"say": "."}])
}

fn changed(result: &Value) -> Vec<&str> {
    result["changes"]["files"].as_array().unwrap().iter().map(|file| file["path"].as_str().unwrap()).collect()
}

/// The prompts in the history, which the fake has from its own file.
fn asked(world: &World, id: &str) -> Vec<String> {
    let history = world.json(&["history", id]);
    let events = history["events"].as_array().unwrap_or_else(|| panic!("{history}"));
    events
        .iter()
        .filter(|event| event["kind"] == "prompt")
        .map(|event| event["text"].as_str().unwrap().into())
        .collect()
}

fn calls(world: &World, method: &str) -> Vec<Value> {
    let messages = world.records().into_iter().flatten();
    messages.filter(|message| message["method"] == method).map(|message| message["params"].clone()).collect()
}

fn session_file(world: &World, result: &Value) -> std::path::PathBuf {
    let all = world.json(&["conversations"]);
    let mut all = all["conversations"].as_array().unwrap().iter();
    let own = all.find(|one| one["conversation_id"] == result["conversation_id"]).unwrap();
    world.path(&format!("~/.fake/{}.session", own["thread_id"].as_str().unwrap()))
}

#[test]
fn turns_stay_on_their_thread_with_their_settings_and_pay_only_for_themselves() {
    let world = world_with("");
    world.write("AGENTS.md", "Mind the reeds.");
    let heron = turn(&world, "heron 1", &["--keep", "--access", "none", "--model", "large"]);
    let crane = turn(&world, "crane 1", &["--keep"]);
    let again = ["--continue", id(&heron), "--id", "second"];
    let second = turn(&world, "heron 2", &again);
    turn(&world, "crane 2", &["--continue", conversation(&crane)]);
    assert_eq!((&second["output"], &second["model"]), (&json!("echo: heron 2"), &json!("large")));
    assert_eq!(
        (conversation(&second), &world.json(&["show", "second"])["access"]),
        (conversation(&heron), &json!("none"))
    );
    assert_eq!(asked(&world, id(&heron)), ["heron 1", "heron 2"]);
    assert_eq!(asked(&world, conversation(&crane)), ["crane 1", "crane 2"]);

    let told = std::fs::read_to_string(session_file(&world, &crane)).unwrap();
    assert_eq!(told.matches("Mind the reeds.").count(), 1, "a thread gets the notes once");

    // The fake says that each earlier turn cost a dollar.
    let flags = ["--continue", "second", "--model", "small", "--access", "read"];
    let third = turn(&world, json!([{"spend": {"usd": 2.25}}, {"say": "done"}]), &flags);
    assert_eq!((&third["usage"]["usd"], &third["model"]), (&json!(0.25), &json!("small")));
    assert_eq!(turn(&world, "heron 2", &again), second, "the same id and input join the task");
    let fourth = turn(&world, "heron 4", &["--continue", id(&heron)]);
    assert_eq!(world.json(&["show", id(&fourth)])["access"], "none", "the named turn had no more");

    let opened = [calls(&world, "session/new"), calls(&world, "session/load")].concat();
    let directories: std::collections::BTreeSet<_> = opened.iter().map(|params| params["cwd"].to_string()).collect();
    assert_eq!(directories.len(), 2, "one lasting directory for each conversation");
    assert_error(&world.run("claude_code", json!("x"), &["--continue", "second"]), "invalid_request");
    assert_error(&world.run("fake", json!("x"), &["--continue", "second", "--cwd", "/"]), "invalid_request");
    assert_error(&world.run("fake", json!("x"), &["--continue", "nothing"]), "not_found");
}

#[test]
fn one_turn_runs_at_a_time_and_a_failed_resume_starts_no_thread() {
    let world = world_with("");
    let first = turn(&world, "first", &["--keep"]);
    let (follow, script) = (["--continue", id(&first)], json!([{"touch": "held"}, {"await": "never"}]));
    let racing: Vec<Value> = std::thread::scope(|scope| {
        let start = || world.run("fake", script.clone(), &[follow[0], follow[1], "--background"]);
        [(); 4].map(|()| scope.spawn(start)).map(|thread| thread.join().unwrap()).into()
    });
    let (accepted, refused): (Vec<_>, Vec<_>) = racing.iter().partition(|result| result["error"].is_null());
    assert_eq!(accepted.len(), 1, "{racing:?}");
    refused.into_iter().for_each(|result| drop(assert_error(result, "thread_busy")));
    world.wait_for("held");
    assert_eq!(world.json(&["history", id(&first)])["from_agent"], false, "a running turn's thread is left alone");
    world.errand(&["cancel", id(accepted[0])]).ok();

    let (file, away) = (session_file(&world, &first), world.path("~/away"));
    std::fs::rename(&file, &away).unwrap();
    assert_error(&world.run("fake", json!("lost"), &follow), "resume_failed");
    let fork = world.run("fake", json!("lost"), &["--fork", conversation(&first)]);
    assert_error(&fork, "resume_failed");
    std::fs::rename(&away, &file).unwrap();
    turn(&world, "forked", &["--continue", id(&fork)]);
    turn(&world, "found", &follow);
    assert_eq!(asked(&world, id(&first)), ["first", &script.to_string(), "found"]);
    assert_eq!(asked(&world, id(&fork)), ["first", &script.to_string(), "forked"]);
    assert_eq!(calls(&world, "session/new").len(), 1);
    assert_holds(&assert_error(&world.run("fake", json!("x"), &["--fork", id(&first)]), "unsupported"), "latest turn");
}

#[test]
fn a_task_that_was_not_kept_leaves_no_session_and_is_replayed() {
    let world = world_with("");
    let first = turn(&world, json!([{"say": "forty-two"}]), &[]);
    let second = turn(&world, "why?", &["--continue", id(&first)]);
    assert_eq!(
        (&first["replayed"], &second["replayed"], &second["conversation_id"]),
        (&Value::Null, &json!(true), &Value::Null)
    );
    assert_eq!(calls(&world, "session/delete").len(), 2);

    let third = turn(&world, "sure?", &["--continue", id(&second), "--keep"]);
    let told = std::fs::read_to_string(session_file(&world, &third)).unwrap();
    ["\\nforty-two\\n", "\\nwhy?\\n", "\\necho: why?\\n"].iter().for_each(|part| assert_holds(&told, part));
    assert!(turn(&world, "then", &["--continue", id(&third)])["replayed"].is_null());
    assert_eq!(asked(&world, id(&second))[1], "why?");
}

#[test]
fn a_conversation_keeps_its_worktree_and_a_fork_gets_a_copy() {
    let world = world_with("");
    let read = turn(&world, "look", &["--keep"]);
    let follow = ["--continue", conversation(&read)];
    let first = turn(&world, shell("echo 1 > first"), &[follow[0], follow[1], "--access", "write"]);
    let fork = turn(&world, shell("cat first; echo f > forked"), &["--fork", id(&first)]);
    assert_eq!((&fork["output"], changed(&fork)), (&json!("1\n."), vec!["first", "forked"]));
    assert!(!world.path("first").exists());
    world.errand(&["apply", id(&first)]).ok();

    let second = turn(&world, shell("echo 2 > first; echo 2 > second"), &follow);
    assert_eq!(second["changes"]["files"][0]["status"], "modified", "it counts from what was applied");
    assert_eq!(changed(&second), ["first", "second"]);
    let review = turn(&world, shell("cat first"), &[follow[0], follow[1], "--access", "read"]);
    assert_eq!(review["output"], "2\n.");
    let third = turn(&world, shell("echo 3 > third"), &[follow[0], follow[1], "--access", "write"]);
    assert_eq!(third["changes"]["workspace"], second["changes"]["workspace"]);

    assert_eq!(world.json(&["gc", "--older-than", "0s"])["removed"], 0, "both have work to decide on");
    assert_holds(&assert_error(&world.json(&["discard", id(&second)]), "invalid_request"), "follow-up");
    assert_error(&world.run("fake", json!("review"), &[follow[0], follow[1], "--diff", "HEAD"]), "invalid_request");
    world.errand(&["apply", id(&second)]).ok();
    assert_eq!(world.read("first"), "2\n", "what was applied before is no conflict");
    world.errand(&["discard", id(&third)]).ok();
    let fresh = turn(&world, shell("cat second"), &[follow[0], follow[1], "--access", "write"]);
    assert_eq!((&fresh["output"], changed(&fresh)), (&json!("2\n."), vec![]));

    assert_eq!(world.json(&["gc", "--older-than", "0s"])["removed"], 0, "the fork counts from the applied turn");
    let forks_next = turn(&world, "more", &["--continue", id(&fork)]);
    assert_eq!(changed(&forks_next), ["forked"]);

    let late = turn(&world, shell("touch late"), &follow);
    let late_fork = turn(&world, "more", &["--fork", id(&late)]);
    world.errand(&["discard", id(&late), id(&forks_next)]).ok();
    assert_eq!(world.json(&["gc", "--older-than", "0s"])["removed"], 9);
    assert_error(&world.run("fake", json!("x"), &follow), "not_found");
    assert_eq!(changed(&turn(&world, "more", &["--continue", id(&late_fork)])), ["late"]);
}

#[test]
fn a_fork_of_an_applied_turn_applies_only_what_is_new() {
    let world = world_with("");
    let first = turn(&world, shell("echo 1 > file"), &["--keep", "--access", "write"]);
    world.errand(&["apply", id(&first)]).ok();
    let fork = turn(&world, shell("echo 2 > file"), &["--fork", id(&first)]);
    world.errand(&["apply", id(&fork)]).ok();
    assert_eq!(world.read("file"), "2\n");
}

#[test]
fn threads_of_a_directory_are_imported_once_and_show_turns_added_elsewhere() {
    let world = world_with("");
    let plant = |id: &str, cwd: &std::path::Path, prompts: &[&str]| {
        let session = json!({"cwd": cwd, "title": format!("About\n{id}"), "updatedAt": "2026-03-01T12:00:00Z", "prompts": prompts});
        world.write(&format!("~/.fake/{id}.session"), session.to_string());
    };
    plant("heron-1", &world.repo, &["one"]);
    plant("heron-2", &world.repo, &[]);
    plant("other", &world.home, &[]);
    let import = |ids: &[&str]| world.json(&[&["import", "-p", "fake"], ids].concat());
    assert_error(&import(&["heron"]), "invalid_request");
    assert_error(&import(&["heron-1", "other"]), "not_found");
    assert_eq!(world.json(&["conversations"]), json!({"conversations": []}));

    let imported = import(&["heron-1"])["conversations"][0].take();
    let bound = conversation(&imported);
    let listed = |id: &str, bound: Option<&str>| json!({"thread_id": id, "title": format!("About {id}"), "updated_at": "2026-03-01T12:00:00Z", "conversation_id": bound});
    assert_eq!(
        world.json(&["threads", "-p", "fake"])["threads"],
        json!([listed("heron-1", Some(bound)), listed("heron-2", None)])
    );
    assert_eq!(conversation(&import(&["--all"])["conversations"][0]), bound);

    plant("heron-1", &world.repo, &["one", "two"]);
    turn(&world, "three", &["--continue", bound]);
    let history = world.errand(&["history", bound]).ok().stdout;
    assert_eq!(history, ["one", "two", "three"].map(|prompt| format!("> {prompt}\n\nan old answer\n")).join("\n"));

    let mut mcp = world.mcp(&[]);
    let listed = mcp.call("task_list", json!({"provider": "fake", "threads_in": world.repo, "limit": 1}));
    assert_eq!((listed["threads"].as_array().unwrap().len(), conversation(&listed["threads"][0])), (1, bound));
    assert_error(
        &mcp.call("task_list", json!({"provider": "fake", "threads_in": world.home})),
        "directory_not_allowed",
    );
    plant("crane", &world.repo, &["one"]);
    let started = mcp.call("task_start", json!({"provider": "fake", "thread_id": "crane", "prompt": "two"}));
    world.errand(&["wait", id(&started)]).ok();
    let page = mcp.call("task_read", json!({"task_id": id(&started), "part": "history", "offset": 22}));
    assert_eq!(page["output"], "> two\n\nan old answer");
}

#[test]
fn a_parent_follows_up_and_attaches_images_only_where_it_is_allowed() {
    let world = world_with("allowed_dirs = ['~/project']");
    let outside = world.write("~/private/photo.png", PNG);
    world.write("photo.dat", PNG);
    world.write("huge.png", [PNG, &vec![0; 5 << 20]].concat());
    std::os::unix::fs::symlink(&outside, world.path("link.png")).unwrap();
    let private = turn(&world, "mine", &["--keep", "--cwd", "../private"]);
    let mut mcp = world.mcp(&[]);
    let mut start = |mut arguments: Value| {
        (arguments["provider"], arguments["prompt"]) = (json!("fake"), json!("see"));
        mcp.call("task_start", arguments)
    };
    assert_error(&start(json!({"continue_from": id(&private)})), "directory_not_allowed");
    for (image, code) in [
        ("link.png", "directory_not_allowed"),
        ("missing.png", "invalid_request"),
        ("README.md", "invalid_request"),
        ("data:image/png;base64,!", "invalid_request"),
        ("huge.png", "input_too_large"),
    ] {
        assert_error(&start(json!({"images": [image]})), code);
    }
    let first = start(json!({"keep": true}));
    world.errand(&["wait", id(&first)]).ok();
    let second =
        start(json!({"continue_from": id(&first), "images": ["photo.dat", "data:image/png;base64,iVBORw0KGgo="]}));
    world.errand(&["wait", id(&second)]).ok();
    let image = json!({"type": "image", "mimeType": "image/png", "data": "iVBORw0KGgo="});
    assert!(
        calls(&world, "session/prompt")
            .iter()
            .any(|params| params["prompt"][1] == image && params["prompt"][2] == image)
    );
}

#[test]
fn what_an_agent_cannot_do_is_refused_before_it_gets_a_prompt() {
    let world = World::new();
    world.write("photo.png", PNG);
    assert_holds(&assert_error(&world.run("fake", json!("x"), &["--keep"]), "unsupported"), "replays");
    assert_holds(&assert_error(&world.run("fake", json!("x"), &["--image", "photo.png"]), "unsupported"), "images");
    assert_error(&world.json(&["threads", "-p", "fake"]), "unsupported");
    assert!(world.prompts().is_empty());
}

#[test]
fn a_conversation_stays_with_the_provider_that_its_route_ended_on() {
    let world = world_with("[routes.any]\nproviders = ['claude_code', 'fake']");
    let out_of_quota = json!({"is_error": true, "api_error_status": 402, "result": "no quota"});
    let first = world.run("any", json!([{"say": "hello"}, {"end": out_of_quota}]), &["--keep"]);
    assert_eq!(
        (&first["provider"], &first["attempts"][0]["provider"]),
        (&json!("fake"), &json!("claude_code")),
        "{first}"
    );
    let second = world.json(&["run", "--continue", id(&first), "next"]);
    assert_eq!((&second["provider"], asked(&world, id(&first)).len()), (&json!("fake"), 2));
}

#[test]
fn a_retry_from_another_directory_finds_the_image() {
    let world = world_with("");
    world.write("photo.png", PNG);
    let first = turn(&world, "see", &["--image", "photo.png"]);
    finish(world.command(&["retry", id(&first)]).current_dir(&world.home), b"").ok();
    let images: Vec<Value> =
        calls(&world, "session/prompt").iter().map(|call| call["prompt"][1]["data"].clone()).collect();
    assert_eq!(images, ["iVBORw0KGgo="; 2]);
}

#[test]
fn errands_own_record_holds_a_steering_message_whole() {
    let world = World::new();
    let script = json!([{"touch": "working"}, {"await": "never"}, {"say": "Left alone"}]);
    let id = world.start("fake", script, &[]);
    world.wait_for("working");
    let long = "Leave the tests alone.".repeat(20);
    world.errand(&["send", &id, "--interrupt", &format!("{long}\nThanks")]).ok();
    world.errand(&["wait", &id]).ok();
    assert_holds(&world.errand(&["history", &id]).ok().stdout, &format!("\n> {long}\n> Thanks\n\nLeft alone"));
}
