//! A check that fails goes back to the agent.

use crate::support::*;

fn world() -> World {
    let world = World::new();
    world.configure("[providers.fake]\nmax_access = 'write'\nown_shell = true");
    world
}

/// An agent that runs one command in each turn.
fn turns(commands: &[&str]) -> Value {
    let turn = |(at, command)| {
        [json!({"run": ["sh", "-c", command]}), json!({"say": format!("turn {at}")}), json!({"end": {}})]
    };
    (1..).zip(commands).flat_map(turn).collect()
}

fn write(world: &World, commands: &[&str], flags: &[&str]) -> Value {
    world.run("fake", turns(commands), &[&["--access", "write"], flags].concat())
}

fn changed(result: &Value) -> Vec<&str> {
    result["changes"]["files"].as_array().unwrap().iter().map(|file| file["path"].as_str().unwrap()).collect()
}

const IS_RIGHT: &str = "echo found $(cat answer); grep -q right answer";

#[test]
fn a_failure_goes_back_to_the_same_agent_until_the_check_passes() {
    let world = world();
    let result = write(&world, &["echo wrong > answer", "echo right > answer"], &["--check", IS_RIGHT]);
    assert_eq!((&result["check"]["state"], &result["check"]["tries"]), (&json!("passed"), &json!(2)), "{result}");
    assert_eq!((&result["output"], &result["check"]["output"]), (&json!("turn 2"), &json!("found right\n")));
    assert_holds(result["diff"].as_str().unwrap(), "+right");
    let [first, second] = world.prompts().try_into().unwrap();
    assert_eq!(world.records().len(), 1);
    assert_holds(&first, IS_RIGHT);
    assert_holds(&second, "exit status 1");
    assert_holds(&second, "found wrong");
}

#[test]
fn a_check_that_still_fails_is_no_success_at_any_door() {
    let world = world();
    let script = turns(&["echo wrong > answer"; 4]).to_string();
    let run = |flags: &[&str]| {
        world.errand(&[&["run", "-p", "fake", "--access=write", "--check", IS_RIGHT, &script], flags].concat())
    };
    let failed = run(&["--id", "failing"]);
    assert_eq!((failed.code, failed.stdout.as_str(), world.prompts().len()), (1, "turn 3\n", 3));
    assert_holds(&failed.stderr, "check: failed (exit 1) at try 3");
    assert_eq!(run(&["--check-retries", "0"]).stdout, "turn 1\n");
    assert_eq!(world.errand(&["wait", "failing"]).code, 1);
    assert_holds(&world.errand(&["list"]).stdout, "check failed");
    assert_eq!(world.json(&["list"])["tasks"][0]["check_state"], "failed");

    let reply =
        world.mcp(&[]).call_whole("subagent_fake", json!({"prompt": script, "access": "write", "check": IS_RIGHT}));
    assert_eq!(reply["isError"], true);
    assert_eq!(world.mcp(&[]).call_whole("task_wait", json!({"task_ids": ["failing"]}))["isError"], true);
    assert_holds(reply["content"][0]["text"].as_str().unwrap(), "(fake): check failed");
    assert_error(&world.run("fake", json!("r"), &["--access=write", "--check-retries=1"]), "invalid_request");
}

#[test]
fn what_a_check_writes_is_undone_before_the_agent_goes_on_and_at_the_end() {
    let world = world();
    world.write("tool.sh", "kept\n");
    world.write(".gitignore", "node_modules\n*.log\n");
    world.commit();
    // Large enough to be shown through an overlay.
    world.write("node_modules/library/index.js", "");
    let check = "mkdir reports && echo junk > reports/out && echo formatted >> answer && rm tool.sh && echo x > run.log \
                 && echo x > node_modules/cache && grep -q right answer";
    let result = write(
        &world,
        &["echo wrong > answer", "cat answer tool.sh > seen; ls >> seen; rm run.log; echo right >> answer"],
        &["--check", check],
    );
    assert_eq!((&result["check"]["state"], changed(&result)), (&json!("passed"), vec!["answer", "seen"]), "{result}");
    assert_eq!(result["changes"]["ignored"], json!([]));
    world.errand(&["apply", result["task_id"].as_str().unwrap()]).ok();
    assert_eq!(world.read("answer"), "wrong\nright\n");
    assert!(world.read("seen").starts_with("wrong\nkept\n") && !world.read("seen").contains("reports"));
}

#[cfg(target_os = "linux")]
#[test]
fn a_server_that_the_agent_left_running_is_gone_before_the_check() {
    let world = world();
    let serve = "echo done > answer; sleep 600 >/dev/null 2>&1 & echo $! > /tmp/server";
    let result = write(
        &world,
        &[serve],
        &["--check", "test -s /tmp/server && ! test -e /proc/$(cat /tmp/server)/exe", "--check-retries=0"],
    );
    assert_eq!(result["check"]["state"], "passed", "{result}");
}

#[test]
fn every_try_is_under_the_one_deadline_and_cap() {
    let world = world();
    let late = write(&world, &["echo work > answer"], &["--check", "echo junk > junk; sleep 600", "--timeout", "3s"]);
    assert_error(&late, "timed_out");
    assert_eq!(changed(&late), ["answer"]);

    let spend = json!({"spend": {}});
    let script = json!([spend, {"say": "one"}, {"end": {}}, spend, {"say": "two"}, {"end": {}}, {"say": "three"}]);
    let capped = world.run("claude_code", script, &["--access=write", "--check=false", "--cap=tokens=200"]);
    assert_error(&capped, "cap_reached");
    assert_eq!((&capped["check"]["state"], &capped["check"]["tries"]), (&json!("failed"), &json!(1)));
}

#[test]
fn a_message_during_the_check_is_heard_and_its_work_is_checked_too() {
    let world = world();
    world.configure(&format!(
        "[providers.fake]\nmax_access = 'write'\nown_shell = true\nwritable_dirs = [{:?}]",
        world.path("~/gate")
    ));
    let gate = world.write("~/gate/folder", "").with_file_name("");
    let check = format!("touch {0}/checking; until test -e {0}/go; do sleep 0.02; done; cat answer", gate.display());
    let id =
        world.start("fake", turns(&["echo one > answer", "echo two > answer"]), &["--access=write", "--check", &check]);
    wait_until("the check", || gate.join("checking").exists());
    world.errand(&["send", &id, "Make it two"]).ok();
    world.write("~/gate/go", "");
    let result = world.json(&["wait", &id]);
    assert_eq!((&result["check"]["output"], &result["check"]["tries"]), (&json!("two\n"), &json!(2)), "{result}");
}

#[test]
fn a_follow_up_inherits_the_check_also_past_a_question() {
    let world = world();
    write(&world, &["echo wrong > answer"], &["--id", "first", "--check", IS_RIGHT, "--check-retries", "0"]);
    let question = world.run("fake", json!("Why?"), &["--id", "question", "--continue", "first", "--access", "read"]);
    assert_eq!((&question["state"], &question["check"]), (&json!("succeeded"), &Value::Null));
    let again = write(&world, &["echo still wrong > answer"], &["--id", "again", "--continue", "question"]);
    assert_eq!((&again["check"]["state"], &again["check"]["tries"]), (&json!("failed"), &json!(1)), "{again}");
    assert_eq!(
        world.run("fake", turns(&["echo right > answer"]), &["--continue", "again"])["check"]["state"],
        "passed"
    );
}

#[test]
fn usage_counts_passed_checks_and_applied_changes_beyond_gc() {
    let world = world();
    for (id, answer) in [("good", "right"), ("bad", "wrong"), ("undone", "right too")] {
        write(
            &world,
            &[&format!("echo {answer} > answer; mv answer {id}; ln -s {id} {id}.link")],
            &["--id", id, "--check", &format!("grep -q right {id}"), "--check-retries=0"],
        );
    }
    world.run("fake", json!("A question"), &[]);
    for command in
        [&["apply", "good"][..], &["apply", "undone"], &["apply", "undone", "--undo"], &["discard", "bad", "undone"]]
    {
        world.errand(command).ok();
    }
    assert_eq!(world.json(&["gc", "--older-than", "0s"])["removed"], 4);
    let row = world.json(&["usage"])["rows"][0].take();
    let figures =
        ["tasks", "checked", "checks_passed", "changed", "changes_applied"].map(|key| row[key].as_u64().unwrap());
    assert_eq!(figures, [4, 3, 2, 3, 1]);
    let table = world.errand(&["usage"]).stdout;
    assert!(
        table.lines().any(|line| line.starts_with("fake") && line.contains("2 of 3") && line.ends_with("1 of 3")),
        "{table}"
    );
}

#[test]
fn a_parent_fixes_in_two_calls_or_gets_a_branch() {
    let world = world();
    let mut mcp = world.mcp(&[]);
    let fix = json!({"prompt": turns(&["echo wrong > answer", "echo right > answer"]).to_string(), "access": "write", "check": IS_RIGHT});
    let reply = mcp.call_whole("subagent_fake", fix.clone());
    let text = reply["content"][0]["text"].as_str().unwrap();
    assert!(
        text.find("<untrusted-") < text.find("+right") && text.find("+right") < text.find("</untrusted-"),
        "{text}"
    );
    let id = &reply["structuredContent"]["task_id"];
    let branch = mcp.call("task_branch", json!({"task_id": id}))["branch"].take();
    assert_eq!(world.git(&["show", &format!("{}:answer", branch.as_str().unwrap())]), "right\n");
    assert!(!world.path("answer").exists());

    let id = mcp.call("subagent_fake", fix)["task_id"].take();
    assert_eq!(mcp.call("task_apply", json!({"task_id": id}))["applied"], true);
    assert_eq!(world.read("answer"), "right\n");
    let large =
        mcp.call("subagent_fake", json!({"prompt": turns(&["seq 9000 > many"]).to_string(), "access": "write"}));
    assert!(large["diff"].is_null() && large["next"].as_str().unwrap().contains("task_read"), "{large}");
    assert_error(
        &mcp.call("subagent_fake", json!({"prompt": "hi", "access": "write", "in_place": true})),
        "invalid_request",
    );
}

#[test]
fn a_private_file_that_a_check_touches_stays_private() {
    use std::os::unix::fs::PermissionsExt;
    let world = world();
    let check = "echo junk >> private; echo '* export-ignore' >> .gitattributes; test -e done";
    let result =
        write(&world, &["echo '' > .gitattributes; umask 077; echo mine > private", "touch done"], &["--check", check]);
    world.errand(&["apply", result["task_id"].as_str().unwrap()]).ok();
    assert_eq!(world.read("private"), "mine\n");
    assert_eq!(world.path("private").metadata().unwrap().permissions().mode() & 0o777, 0o600);
}

#[test]
fn an_agent_that_exits_in_the_loop_loses_no_work() {
    let world = world();
    let script = json!([{"run": ["sh", "-c", "echo wrong > answer"]}, {"say": "one"}, {"end": {}}, {"exit": 3}]);
    let result = world.run("fake", script, &["--access=write", "--check", "touch junk; false"]);
    assert_error(&result, "agent_crashed");
    assert_eq!((changed(&result), &result["check"]["state"]), (vec!["answer"], &json!("failed")));
}
