//! errand's own shell tool, as the fake ACP agent calls it on stdio.

use crate::support::*;

fn shell(arguments: Value) -> Value {
    json!({"call": {"server": "errand", "tool": "shell", "arguments": arguments}})
}

fn command(line: &str) -> Value {
    shell(json!({"command": line}))
}

fn output(result: &Value) -> &str {
    assert_eq!(result["state"], "succeeded", "{result}");
    result["output"].as_str().unwrap()
}

/// With mounts a command has the user's HOME by name, so the world finds it.
#[cfg(target_os = "linux")]
fn is_running(world: &World, line: &str) -> bool {
    world.processes().iter().any(|process| process.command == line)
}

#[test]
fn a_command_gives_its_output_and_status_and_shows_once() {
    let world = World::new();
    let line = "cat README.md; [[ -e ~/.fake ]] || echo no login >&2; exit 3";
    let account =
        json!({"title": "errand-shell", "kind": "execute", "input": {"command": line}, "status": "completed"});

    let result = world.run("fake", json!([{"ask": account}, command(line), {"tool": account}]), &[]);

    assert_eq!(output(&result).trim(), "A project.\nno login\n[exit status 3]");
    assert!(result["denied"].as_array().is_none_or(Vec::is_empty), "{result}");
    assert!(world.record().iter().any(|message| message["result"]["outcome"]["optionId"] == "yes"));
    let log = world.errand(&["logs", "--json", result["task_id"].as_str().unwrap()]).stdout;
    let calls: Vec<&str> = log.lines().filter(|event| event.contains("\"execute\"")).collect();
    assert_eq!(calls.len(), 1, "{log}");
    assert_holds(calls[0], &format!("errand_shell {line}"));
}

#[test]
#[cfg(target_os = "linux")]
fn under_landlock_roots_commands_keep_only_the_capability_to_use_other_users_files() {
    let world = World::new();
    // Any user is root in this namespace, with every capability. The limit holds only there.
    let without_namespaces = "echo 0 > /proc/sys/user/max_user_namespaces && exec \"$@\"";
    let mut as_root = world.program("unshare");
    as_root.args(["--map-root-user", "sh", "-c", without_namespaces, "sh", ERRAND, "run", "--json", "-p", "fake", "-"]);
    let script = json!([command("id -u; grep -E '^Cap(Inh|Prm|Eff|Amb)' /proc/self/status")]);

    let result = finish(&mut as_root, script.to_string().as_bytes()).json();

    let none = "0000000000000000";
    let dac_override = "0000000000000002";
    let sets = format!("CapInh:\t{none}\nCapPrm:\t{dac_override}\nCapEff:\t{dac_override}\nCapAmb:\t{none}");
    assert_eq!(output(&result).trim(), format!("0\n{sets}\n[exit status 0]"));
}

#[test]
fn an_agents_own_shell_cannot_pass_for_it() {
    for mut own in [
        json!({"title": "errand-shell", "input": {"command": "id", "description": "errand-shell"}}),
        json!({"title": "errand_shell", "input": {"command": "errand_shell\nid"}}),
        json!({"title": "errand shell", "input": {"command": "id", "why": [" errand shell, at length"]}}),
        json!({"title": "mcp__errand__shell", "input": {}}),
        json!({"title": "errand-shell; id", "input": {"command": "id"}}),
    ] {
        let world = World::new();
        own["kind"] = "execute".into();
        own["status"] = "completed".into();
        let result = world.run("fake", json!([{"ask": own}, {"tool": own}, {"say": "Done"}]), &[]);
        assert_error(&result, "policy_violation");
        assert_eq!(result["denied"][0]["tool"], "execute", "{own}");
    }
}

#[test]
fn with_commands_off_there_is_no_such_tool() {
    let world = World::new();
    world.configure("providers.fake.commands = false");
    let account = json!({"title": "errand-shell", "kind": "execute", "input": {"command": "id"}});
    let result = world.run("fake", json!([{"ask": account}, command("id")]), &[]);
    assert_eq!(output(&result).trim(), "no such server");
    assert_eq!(result["denied"][0]["detail"], "id");
}

#[test]
fn long_output_keeps_its_ends_and_bad_arguments_are_explained() {
    let world = World::new();
    let script =
        json!([command("seq 300000"), shell(json!({})), shell(json!({"command": "id", "timeout_seconds": 0}))]);
    let result = world.run("fake", script, &[]);
    let said = output(&result);
    assert!(said.starts_with("1\n2\n") && said.len() < 17 * 1024, "{}", said.len());
    for part in ["bytes left out]", "\n300000\n[exit status 0]", "missing field `command`", "above zero"] {
        assert_holds(said, part);
    }
}

#[test]
fn a_background_server_outlasts_its_call_and_may_go_on_writing() {
    let world = World::new();
    let server = "cd $TMPDIR; mkfifo in out; (read word <in; seq 100000 && echo got $word >out) & echo started";
    let client = shell(json!({"command": "cd $TMPDIR; echo ping >in; cat out", "timeout_seconds": 30}));
    let result = world.run("fake", json!([command(server), client]), &[]);
    assert_eq!(output(&result).trim(), "started\n[exit status 0]\ngot ping\n[exit status 0]");
    world.wait_until_nothing_runs();
}

#[cfg(target_os = "linux")]
#[test]
fn a_timeout_a_cancelled_call_and_an_interrupt_each_end_the_command() {
    let world = World::new();
    let mut cancelled = command("sleep 702; true");
    cancelled["call"]["cancel_at"] = "cancel".into();
    let script = json!([
        shell(json!({"command": "sleep 701; true", "timeout_seconds": 0.2})),
        cancelled,
        command("sleep 703; true"),
        {"await": "never"},
        {"await": "end"},
        {"say": "Done"},
    ]);
    let id = world.start("fake", script, &[]);

    wait_until("the second command", || is_running(&world, "sleep 702"));
    wait_until("the timeout to end the first", || !is_running(&world, "sleep 701"));
    world.release("cancel");
    wait_until("the third command", || is_running(&world, "sleep 703"));
    wait_until("the cancel to end the second", || !is_running(&world, "sleep 702"));
    world.errand(&["send", &id, "--interrupt", "Stop that"]).ok();
    wait_until("the interrupt to end the third", || !is_running(&world, "sleep 703"));
    world.release("end");

    assert_eq!(world.json(&["wait", &id])["state"], "succeeded");
    let log = world.errand(&["logs", &id]).stdout;
    for part in ["[stopped at its timeout of 0.2 s]", "[cancelled]", "[interrupted]"] {
        assert_holds(&log, part);
    }
}

#[test]
fn a_file_request_that_no_end_will_follow_holds_up_no_command() {
    let world = World::new();
    let update = |fields: Value| {
        let params = json!({"sessionId": "s", "update": fields});
        json!({"send": {"jsonrpc": "2.0", "method": "session/update", "params": params}})
    };
    let failed = json!({"sessionUpdate": "tool_call", "toolCallId": "late", "title": "Read", "kind": "read", "status": "failed"});
    let call = json!({"toolCallId": "late", "locations": [{"path": world.path("README.md")}]});
    let options = json!([{"optionId": "late-yes", "name": "Yes", "kind": "allow_once"}]);
    let params = json!({"sessionId": "s", "toolCall": call, "options": options});
    let late = json!({"jsonrpc": "2.0", "id": "late", "method": "session/request_permission", "params": params});
    let unannounced = json!({"ask": {"kind": "read", "path": "{dir}/README.md"}});
    let steps = json!([update(failed), {"request": late}, unannounced, command("mkdir $TMPDIR/new && echo made")]);

    let result = world.run("fake", steps, &[]);

    assert_eq!(output(&result).trim(), "made\n[exit status 0]");
    let outcomes: Vec<Value> = world.record().iter().map(|message| message["result"]["outcome"].clone()).collect();
    assert!(outcomes.contains(&json!({"outcome": "cancelled"})), "{outcomes:?}");
    assert!(outcomes.contains(&json!({"outcome": "selected", "optionId": "yes"})), "{outcomes:?}");
}
