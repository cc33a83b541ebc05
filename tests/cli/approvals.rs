//! Approvals, questions and steering.

use std::io::{Read, Write};

use crate::http::client::Served;
use crate::support::*;

const ASK: &[&str] = &["--approvals", "ask"];

fn asks_to_fetch(url: &str) -> Value {
    json!({"ask": {"kind": "fetch", "input": {"url": url}}})
}

/// The id of the request that the task comes to wait on, once its detail holds this.
fn request(world: &World, id: &str, detail: &str) -> String {
    let pending = || world.json(&["show", id])["pending"][0].clone();
    wait_until(detail, || pending()["detail"].as_str().is_some_and(|shown| shown.contains(detail)));
    pending()["request_id"].as_str().unwrap().into()
}

/// Whether each request of the one agent was granted.
fn verdicts(world: &World) -> Vec<bool> {
    let verdict = |message: &Value| {
        let given = message["result"]["outcome"]["optionId"].as_str();
        given.or(message["response"]["response"]["behavior"].as_str()).map(|word| ["yes", "allow"].contains(&word))
    };
    world.record().iter().filter_map(verdict).collect()
}

#[test]
fn a_reply_counts_once_and_only_for_its_own_request() {
    for provider in FAKES {
        let world = World::new();
        let long = format!("{} && hidden\u{1b}[2K", "true ".repeat(100));
        let id = world.start(provider, json!([asks_to_fetch(&long), asks_to_fetch("second"), {"say": "Done"}]), ASK);
        let first = request(&world, &id, "&& hidden␛[2K");
        assert_eq!(world.state(&id), "waiting");

        let by_model = finish(world.command(&["approve", &id, &first, "--json"]).env("CLAUDECODE", "1"), b"");
        assert_error(&by_model.json(), "access_not_allowed");
        let by_tool = world.mcp(&[]).call("task_send", json!({"task_id": id, "request_id": first, "message": "yes"}));
        assert_error(&by_tool, "access_not_allowed");
        world.errand(&["approve", &id, &first]).ok();

        let second = request(&world, &id, "second");
        assert_error(&world.json(&["approve", &id, &first]), "too_late");
        let other = world.run("demo", json!("Hello"), &[]);
        assert_error(&world.json(&["approve", other["task_id"].as_str().unwrap(), &second]), "too_late");
        world.errand(&["deny", &id, &second]).ok();

        let result = world.json(&["wait", &id]);
        assert_eq!((&result["output"], &result["denied"][0]["detail"]), (&json!("Done"), &json!("second")));
        assert_eq!(verdicts(&world), [true, false]);
    }
}

#[test]
fn silence_is_a_rejection_and_no_stall() {
    let world = World::new();
    world.configure("[providers.fake]\napprovals = 'ask'\napproval_timeout = '4s'\nstall_timeout = '3s'");
    let finished =
        world.errand(&["run", "-p", "fake", &json!([asks_to_fetch("make"), {"say": "Done"}]).to_string()]).ok();
    assert_holds(&finished.stderr, "errand approve");
    assert_eq!(verdicts(&world), [false]);
}

#[test]
fn an_approved_call_is_no_violation_and_what_the_sandbox_would_not_honour_is_not_asked() {
    let world = World::new();
    let update = json!({"sessionUpdate": "tool_call_update", "toolCallId": "call-1", "status": "completed"});
    let completed = json!({"jsonrpc": "2.0", "method": "session/update", "params": {"update": update}});
    let own_login = json!({"ask": {"kind": "read", "path": world.path("~/.fake/login")}});
    let key = json!({"ask": {"kind": "read", "path": world.path("~/.ssh/id")}});
    let edit = json!({"ask": {"kind": "edit", "path": "{dir}/README.md"}});
    let own_shell = json!({"ask": {"kind": "execute", "input": {"command": "make"}}});
    let script =
        json!([asks_to_fetch("manual"), {"send": completed}, own_login, key, edit, own_shell, {"say": "Done"}]);
    let id = world.start("fake", script, ASK);
    world.errand(&["approve", &id, &request(&world, &id, "manual")]).ok();

    assert_eq!(world.json(&["wait", &id])["state"], "succeeded");
    assert_eq!(verdicts(&world), [true, false, false, false, false]);
}

#[test]
fn a_cancel_withdraws_the_request() {
    let world = World::new();
    let id = world.start("fake", json!([asks_to_fetch("make"), {"await": "never"}]), ASK);
    let open = request(&world, &id, "make");
    assert_eq!(world.json(&["cancel", &id])["state"], "cancelled");
    assert_error(&world.json(&["approve", &id, &open]), "too_late");
    assert!(!verdicts(&world).contains(&true));
}

#[test]
fn a_terminal_asks_and_ignores_what_was_typed_before() {
    let world = World::new();
    let (mut screen, terminal) = open_terminal();
    let script = json!([asks_to_fetch("first"), asks_to_fetch("second"), {"say": "Done"}]).to_string();
    screen.write_all(b"y\n").unwrap();
    let mut command = world.command(&[&["run", "-p", "fake", &script], ASK].concat());
    let run = command.stdin(terminal.try_clone().unwrap()).stderr(terminal).spawn().unwrap();
    for typed in ["\n", "y\n"] {
        let mut shown = Vec::new();
        while !shown.ends_with(b"[y/N]") {
            shown.push(0);
            screen.read_exact(std::slice::from_mut(shown.last_mut().unwrap())).unwrap();
        }
        screen.write_all(typed.as_bytes()).unwrap();
    }
    assert_eq!(Finished::of(run).ok().stdout, "Done\n");
    assert_eq!(verdicts(&world), [false, true]);
}

#[test]
fn a_parents_user_is_asked_on_both_protocol_generations() {
    let prompt = json!([asks_to_fetch("first"), asks_to_fetch("second"), {"say": "Done"}]).to_string();
    let inputs =
        [json!({"action": "accept", "content": {"approve": true}}), json!({"action": "accept", "content": {}})];
    let can = json!({"elicitation": {"form": {}}});
    for is_modern in [false, true] {
        let world = World::new();
        world.configure("[providers.fake]\napprovals = 'ask'");
        let mut mcp = Mcp::spawn(&mut world.command(&["mcp"]));
        let mut call = json!({"name": "subagent_fake", "arguments": {"prompt": prompt}});
        let reply = if is_modern {
            mcp.meta = json!({
                "io.modelcontextprotocol/protocolVersion": "2026-07-28",
                "io.modelcontextprotocol/clientCapabilities": can,
                "io.modelcontextprotocol/clientInfo": {"name": "test", "version": "1"},
            });
            for input in &inputs {
                let form = mcp.request("tools/call", call.clone());
                assert_holds(&form["inputRequests"]["reply"]["params"]["message"].to_string(), "url: ");
                (call["requestState"], call["inputResponses"]) =
                    (form["requestState"].clone(), json!({"reply": input}));
            }
            let reply = mcp.request("tools/call", call.clone());
            assert_error(&mcp.request("tools/call", call)["structuredContent"], "too_late");
            reply
        } else {
            mcp = mcp.initialize("2025-11-25", "test", can.clone());
            let id = mcp.begin("tools/call", call);
            for input in &inputs {
                let form = mcp.next_where(|message| message["method"] == "elicitation/create");
                mcp.send(json!({"jsonrpc": "2.0", "id": form["id"], "result": input}));
            }
            mcp.reply(id)
        };
        assert_eq!(reply["structuredContent"]["output"], "Done");
        assert_eq!(verdicts(&world), [true, false]);
    }
}

#[test]
fn a_parent_model_answers_a_question_and_cannot_turn_asking_on() {
    let world = World::new();
    let mut mcp = world.mcp(&[]);
    let start = json!({"provider": "claude_code", "prompt": "Hello", "approvals": "ask"});
    assert_error(&mcp.call("task_start", start), "access_not_allowed");

    world.configure("[providers.claude_code]\napprovals = 'ask'");
    let input = json!({"questions": [{"question": "Which?", "options": [{"label": "A"}]}]});
    let question = json!({"subtype": "can_use_tool", "tool_name": "AskUserQuestion", "input": input});
    let script =
        json!([{"request": {"type": "control_request", "request_id": "q", "request": question}}, {"say": "Done"}]);
    let waiting = mcp.call("subagent_claude_code", json!({"prompt": script.to_string()}));
    let (id, asked) = (&waiting["task_id"], &waiting["pending"][0]);
    assert_eq!((&waiting["state"], &asked["options"]), (&json!("waiting"), &json!(["A"])));

    mcp.call("task_send", json!({"task_id": id, "request_id": asked["request_id"], "message": "B"}));
    assert_eq!(mcp.call("task_wait", json!({"task_ids": [id]}))["tasks"][0]["output"], "Done");
    assert_holds(&json!(world.record()).to_string(), r#""answers":{"Which?":"B"}"#);
}

#[test]
fn a_message_follows_the_turn_or_interrupts_it_and_a_late_one_is_refused() {
    for provider in FAKES {
        let world = World::new();
        let script = json!([
            {"say": "One"}, {"touch": "first"}, {"await": "go"}, {"end": {}},
            {"touch": "second"}, {"await": "never"},
            {"say": "Three"},
        ]);
        let id = world.start(provider, script, &[]);
        world.wait_for("first");
        world.errand(&["send", &id, "/clear"]).ok();
        world.release("go");
        world.wait_for("second");
        world.mcp(&[]).call("task_send", json!({"task_id": id, "message": "Stop that", "interrupt": true}));

        let result = world.json(&["wait", &id]);
        assert_eq!((&result["state"], &result["output"]), (&json!("succeeded"), &json!("Three")));
        let [_, steer, interruption] = world.prompts().try_into().unwrap();
        assert!(steer.ends_with("\n/clear") && interruption.ends_with("\nStop that"));
        assert_error(&world.json(&["send", &id, "More"]), "too_late");
    }
}

#[test]
fn a_tool_server_that_fails_stops_the_task_and_errand_as_one_is_refused() {
    let world = World::new();
    let script = format!("echo \"key $DOCS_KEY\" >&2; {ERRAND} run -p demo Hello </dev/null >&2");
    let server = format!("command = {}\nenv = {{ DOCS_KEY = 'made-up-secret' }}", json!(["sh", "-c", script]));
    world.configure(&format!("[providers.fake.mcp_servers.docs]\n{server}"));

    let result = world.run("fake", json!("Hello"), &[]);

    assert_holds(&assert_error(&result, "tool_server_failed"), "docs");
    let log = world.errand(&["logs", result["task_id"].as_str().unwrap()]).stdout;
    assert_holds(&log, "key [redacted]");
    assert_holds(&log, "depth_exceeded");
    assert!(!json!(world.records()).to_string().contains("made-up-secret"));
    assert!(!world.errand(&["config"]).stdout.contains("made-up-secret"));
    assert_eq!(world.run("fake", json!("Hello"), &["--access", "none"])["state"], "succeeded");
}

#[test]
fn what_came_before_a_message_is_no_answer_to_it_and_a_replay_holds_the_message() {
    let world = World::new();
    let id = world.start("fake", json!([{"say": "I will start by"}, {"touch": "working"}, {"await": "never"}]), &[]);
    world.wait_for("working");
    world.errand(&["send", &id, "--interrupt", "Leave the tests alone"]).ok();
    assert_error(&world.json(&["wait", &id]), "no_answer");
    world.json(&["run", "--continue", &id, "Go on"]);
    assert!(world.prompts().iter().any(|prompt| prompt.contains("Leave the tests alone") && prompt.ends_with("Go on")));
}

#[test]
fn a_model_cannot_sign_a_browser_in() {
    let world = World::new();
    // With a server running, the command ends whether it refuses or not.
    let _served = Served::start(&world, &mut world.command(&["serve", "--json", "--port", "0"]));
    let link = finish(world.command(&["serve", "--link", "--json"]).env("CLAUDECODE", "1"), b"");
    assert_error(&link.json(), "access_not_allowed");
}
