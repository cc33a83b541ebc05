//! `last` for a task, and aliases for a provider.

use crate::support::*;
use crate::workspaces::{edit, world_with};

fn json_in(world: &World, directory: &str, arguments: &[&str]) -> Value {
    finish(world.command(arguments).arg("--json").current_dir(world.path(directory)), b"").json()
}

#[test]
fn last_is_the_newest_task_of_this_project() {
    let world = world_with("");
    world.git(&["clone", "-q", ".", "../other"]);
    world.write("src/a", "");
    assert_error(&world.json(&["show", "last"]), "not_found");
    world.run("fake", json!("older"), &["--id=older"]);
    edit(&world, "touch new", &["--id=mine"]);
    world.git(&["worktree", "add", "-q", "inner"]);
    json_in(&world, "inner", &["run", "-p", "fake", "--id=nested", "hi"]);
    json_in(&world, "~/other", &["run", "-p", "fake", "--id=theirs", "hi"]);

    for (directory, id) in
        [(".", "mine"), ("src", "mine"), ("inner", "nested"), ("~/other", "theirs"), ("~/", "theirs")]
    {
        assert_eq!(json_in(&world, directory, &["show", "last"])["task_id"], id, "{directory}");
    }
    for command in ["wait", "cancel", "diff", "apply"] {
        assert_eq!(world.json(&[command, "last"])["task_id"], "mine", "{command}");
    }
    assert!(world.path("new").exists());
    assert_holds(&assert_error(&world.json(&["approve", "last", "r"]), "too_late"), "task mine");
    assert_eq!(world.json(&["list", "--before", "last"])["tasks"][0]["task_id"], "older");
    assert_eq!(world.mcp(&[]).call("task_wait", json!({"task_ids": ["last"]}))["tasks"][0]["task_id"], "mine");
}

#[test]
fn a_follow_up_of_last_stays_with_the_task_that_was_meant() {
    let world = World::new();
    world.run("fake", json!("first"), &["--id=first"]);
    let follow_up = ["run", "--continue", "last", "--id=second", "more"];
    world.errand(&follow_up).ok();
    assert_eq!(world.json(&follow_up)["task_id"], "second");
    world.run("fake", json!("unrelated"), &[]);
    world.errand(&["retry", "second"]).ok();
    let retried = world.json(&["show", "last"]);
    assert_eq!([&retried["retry_of"], &retried["follows"]], ["second", "first"]);
}

#[test]
fn last_is_a_whole_group_and_never_one_of_it_by_chance() {
    let world = world_with("");
    let script = json!([crate::workspaces::shell("touch new")]);
    world.run("fake", script, &["-p", "fake", "--access=write", "--id=both"]);
    for command in ["show", "wait", "cancel"] {
        assert_eq!(world.json(&[command, "last"])["tasks"].as_array().map(Vec::len), Some(2), "{command}");
    }
    assert_holds(&assert_error(&world.json(&["apply", "last"]), "invalid_request"), "both-1, both-2");

    // A newer task that changed nothing does not make `last` reach past it.
    world.run("fake", json!("question"), &["--id=question"]);
    assert_holds(&assert_error(&world.json(&["discard", "last"]), "invalid_request"), "task question");
}

#[test]
fn a_task_that_is_named_last_keeps_the_name_in_its_own_project() {
    let world = World::new();
    world.git(&["clone", "-q", ".", "../other"]);
    world.run("fake", json!("named"), &["--id=last"]);
    world.run("fake", json!("newer"), &[]);
    assert_eq!(world.json(&["show", "last"])["task_id"], "last");
    assert_eq!(json_in(&world, "~/other", &["show", "last"])["task_id"], "last");
    json_in(&world, "~/other", &["run", "-p", "fake", "--id=theirs", "hi"]);
    assert_eq!(json_in(&world, "~/other", &["show", "last"])["task_id"], "theirs");
}

#[test]
fn an_alias_works_wherever_a_provider_is_named() {
    let world = World::new();
    world.configure(
        "default_provider = 'claude-code'\nspares.at_connect = ['claude']\nroutes.either.providers = ['claude', 'fake']\n\
         [providers.quick]\nextends = 'claude'\naliases = ['q']",
    );
    world.write("~/.config/errand/roles/deep.md", "---\nprovider: claude\nmodel: opus\n---\nThink.\n");
    for (flags, expected) in [
        (&[][..], json!(["claude_code", null])),
        (&["-p", "claude"], json!(["claude_code", null])),
        (&["-p", "claude-code:opus"], json!(["claude_code", "opus"])),
        (&["-p", "either"], json!(["claude_code", null])),
        (&["--role=deep"], json!(["claude_code", "opus"])),
        (&["--role=deep", "-p", "q"], json!(["quick", "opus"])),
    ] {
        let plan = world.json(&[&["run", "--dry-run", "hi"], flags].concat());
        assert_eq!(json!([plan["provider"], plan["model"]]), expected, "{flags:?}: {plan}");
    }
    world.run("claude", json!("hi"), &["--id=one", "--keep"]);
    assert_eq!(world.run("claude_code", json!("hi"), &["--id=one", "--keep"])["task_id"], "one");
    assert_eq!(world.run("claude-code", json!("more"), &["--continue=one", "--dry-run"])["provider"], "claude_code");
    assert_eq!(world.json(&["list", "-p", "claude"])["tasks"][0]["task_id"], "one");
    assert_eq!(world.json(&["conversations", "-p", "claude"])["conversations"][0]["provider"], "claude_code");
    assert_eq!(world.json(&["doctor", "-p", "claude"])["providers"][0]["provider"], "claude_code");
    assert_eq!(world.mcp(&[]).call("task_list", json!({"provider": "claude"}))["tasks"][0]["task_id"], "one");
}

#[test]
fn a_name_of_the_users_comes_before_an_alias() {
    let world = World::new();
    world.configure("[providers.claude]\nextends = 'fake'\n[routes.claude-code]\nproviders = ['fake']");
    assert_eq!(world.run("claude", json!("hi"), &["--dry-run"])["provider"], "claude");
    assert_eq!(world.run("claude-code", json!("hi"), &["--dry-run"])["provider"], "fake");
    for (config, advice) in [
        ("[providers.claude]\nmodel = 'opus'", "[providers.claude_code]"),
        ("[providers.fake]\naliases = ['claude']", "also an alias"),
    ] {
        world.configure(config);
        assert_holds(&assert_error(&world.json(&["config"]), "invalid_config"), advice);
    }
}
