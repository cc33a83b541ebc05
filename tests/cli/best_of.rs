//! One task given to several agents.

use crate::support::*;
use crate::workspaces::{WRITE, changed, checkout, id, root, shell, sites, world_with};

const TWO_AUTHORS: &str = "providers.fake.env.AUTHOR = 'first'\nproviders.claude_code.env.AUTHOR = 'second'";

/// A step that lets `wait_for` go on with the author's name. Only the agent's own process reaches that folder.
fn sign_in() -> Value {
    json!({"run": ["env", "-S", "touch ${HOME}/.fake/${AUTHOR}"]})
}

fn tasks(reply: &Value) -> &[Value] {
    reply["tasks"].as_array().unwrap_or_else(|| panic!("no tasks in {reply}"))
}

#[test]
fn attempts_run_side_by_side_from_one_snapshot_and_one_is_applied() {
    let world = world_with(TWO_AUTHORS);
    let script = json!([sign_in(), {"await": "go"}, shell("echo $AUTHOR >> README.md; cat README.md")]);
    let started = world.run("fake", script, &["-p", "claude_code", WRITE, "--background", "--id=fix"]);
    assert_eq!(tasks(&started).iter().map(id).collect::<Vec<_>>(), ["fix-1", "fix-2"]);
    for author in ["first", "second"] {
        world.wait_for(author);
    }
    let before = checkout(&world);
    world.release("go");

    let ended = world.json(&["wait", "fix"]);
    for (result, author) in tasks(&ended).iter().zip(["first", "second"]) {
        assert_eq!(
            (&result["output"], &result["group_id"]),
            (&json!(format!("A project.\n{author}\n")), &json!("fix"))
        );
        assert_eq!(changed(result), ["modified README.md"]);
        assert!(result["duration_ms"].is_u64());
    }
    assert_eq!((checkout(&world), sites(&world)), (before, 1));
    let table = world.errand(&["show", "fix"]).ok().stdout;
    let rows: Vec<String> =
        table.lines().map(|line| line.split_whitespace().take(7).collect::<Vec<_>>().join(" ")).collect();
    let expected = [
        "ID PROVIDER STATE CHECK CHANGES TOOK USAGE",
        "fix-1 fake succeeded - 1 file, +1",
        "fix-2 claude_code succeeded - 1 file, +1",
    ];
    assert_eq!(rows, expected);
    assert_holds(&world.errand(&["wait", "fix"]).stdout, &table);

    world.errand(&["discard", "fix-1"]).ok();
    assert!(!root(&tasks(&ended)[0]).exists());
    world.errand(&["apply", "fix-2"]).ok();
    assert_eq!(world.read("README.md"), "A project.\nsecond\n");
    world.errand(&["discard", "fix"]).ok();
    assert_eq!(sites(&world), 0);
}

#[test]
fn a_queued_sibling_starts_from_the_same_files() {
    let world = world_with("providers.fake.max_concurrent = 1");
    let script = json!([{"touch": "running"}, {"await": "go"}, shell("cat README.md")]);
    world.run("fake", script, &["-p", "fake", WRITE, "--background", "--id=both"]);
    world.wait_for("running");
    world.write("README.md", "Later.\n");
    world.release("go");
    let outputs: Vec<Value> =
        tasks(&world.json(&["wait", "both"])).iter().map(|result| result["output"].clone()).collect();
    assert_eq!(outputs, ["A project.\n"; 2]);
}

#[test]
fn one_refusal_starts_none() {
    let world = world_with("providers.claude_code.daily_cap.usd = 0");
    world.run("fake", json!("x"), &["--id=taken-2"]);
    for (flags, code) in [
        ("-p nobody", "unknown_provider"),
        ("-p demo --access=write --cwd=nowhere", "invalid_request"),
        ("-p claude_code --access=write", "budget_exhausted"),
        ("-p fake --access=write --in-place", "invalid_request"),
        ("-p fake --id=taken", "id_conflict"),
        ("-p fake --id=taken-2", "id_conflict"),
        (&["-p fake"; 16].join(" "), "invalid_request"),
    ] {
        assert_error(&world.run("fake", json!("x"), &flags.split(' ').collect::<Vec<_>>()), code);
    }
    world.wait_until_nothing_runs();
    assert_eq!((tasks(&world.json(&["list"])).len(), world.records().len(), sites(&world)), (1, 1, 0));
}

#[test]
fn a_parent_compares_answers_and_its_id_joins_the_group() {
    let world = world_with("");
    let mut mcp = world.mcp(&[]);
    let request = json!({"providers": FAKES, "prompt": "hello", "id": "ask"});
    assert_eq!(tasks(&mcp.call("task_start", request.clone())).len(), 2);
    let ended = mcp.call("task_wait", json!({"task_ids": ["ask"]}));
    for (result, provider) in tasks(&ended).iter().zip(FAKES) {
        assert_eq!(
            (&result["provider"], &result["output"], &result["changes"]),
            (&json!(provider), &json!("echo: hello"), &Value::Null)
        );
    }
    assert_eq!((mcp.call("task_start", request), world.records().len()), (ended, 2));
    assert_error(&mcp.call("task_start", json!({"provider": "fake", "prompt": "hello", "id": "ask"})), "id_conflict");
    assert_error(
        &mcp.call("task_start", json!({"provider": "fake", "providers": FAKES, "prompt": "x"})),
        "invalid_request",
    );
    assert_eq!(world.json(&["retry", "ask-2"])["provider"], "claude_code");
}

#[test]
fn ctrl_c_cancels_every_attempt() {
    let world = world_with(TWO_AUTHORS);
    let script = json!([shell("touch $AUTHOR"), sign_in(), {"await": "never"}]).to_string();
    let run = world.spawn(&["run", "--json", "-p", "fake", "-p", "claude_code", WRITE, &script]);
    for author in ["first", "second"] {
        world.wait_for(author);
    }
    signal(run.id(), rustix::process::Signal::INT);
    let finished = Finished::of(run);
    assert_eq!(finished.code, 1);
    for (result, author) in tasks(&finished.json()).iter().zip(["first", "second"]) {
        assert_eq!((&result["state"], changed(result)), (&json!("cancelled"), vec![format!("added {author}")]));
    }
}

#[test]
fn the_dry_run_has_a_plan_for_each_attempt() {
    let plans = world_with("").run("fake", json!("x"), &["-p", "claude_code", WRITE, "--dry-run"]);
    let [first, second] = tasks(&plans) else { panic!("{plans}") };
    assert_eq!([&first["provider"], &second["provider"]], FAKES);
    assert_ne!(first["workspace"], second["workspace"]);
}

#[test]
fn a_parent_is_pointed_at_the_group_and_cancels_it_whole() {
    let world = World::new();
    let mut mcp = world.mcp(&[]);
    let prompt = json!([{"await": "never"}]).to_string();
    let started = mcp.call("task_start", json!({"providers": FAKES, "prompt": prompt, "id": "both"}));
    assert_holds(tasks(&started)[0]["next"].as_str().unwrap(), r#"task_ids ["both"]"#);
    assert_holds(&assert_error(&mcp.call("task_read", json!({"task_id": "both"})), "invalid_request"), "a group");

    let cancelled = mcp.call("task_cancel", json!({"task_id": "both"}));
    assert_eq!(tasks(&cancelled).iter().map(|task| &task["state"]).collect::<Vec<_>>(), ["cancelled"; 2]);
}
