//! The Codex adapter, on what the real Codex cannot be made to do.

use crate::support::*;

/// `echo` changes what the fake says of the thread that it starts.
fn world(echo: Value) -> World {
    let world = World::new();
    let command = json!([fake_agent(), "codex", format!("--hello={echo}")]);
    world.configure(&format!("[providers.codex]\nenabled = true\ncommand = {command}\nstate_dirs = ['~/.fake']"));
    world
}

fn notification(thread: &str, method: &str, mut params: Value) -> Value {
    params["threadId"] = thread.into();
    json!({"send": {"method": method, "params": params}})
}

#[test]
fn every_request_is_answered_even_with_the_id_of_one_of_errands() {
    let world = world(json!({}));
    let requests = [
        ("item/commandExecution/requestApproval", json!({"decision": "accept"})),
        ("item/fileChange/requestApproval", json!({"decision": "decline"})),
        ("item/permissions/requestApproval", json!({"permissions": {}, "scope": "turn"})),
        ("item/tool/requestUserInput", json!({"answers": {}})),
        ("mcpServer/elicitation/request", json!({"action": "decline"})),
        (
            "item/tool/call",
            json!({"success": false, "contentItems": [{"type": "inputText", "text": "This tool is not available."}]}),
        ),
        ("account/chatgptAuthTokens/refresh", Value::Null),
        ("not/yet/invented", Value::Null),
    ];
    let ask = |(at, (method, _)): (usize, &(&str, Value))| {
        let params = json!({
            "itemId": format!("call-{at}"), "questions": [{"id": "q", "question": "Which?"}], "serverName": "docs",
            "tool": "fetch", "arguments": {},
        });
        json!({"request": {"id": at + 1, "method": method, "params": params}})
    };
    let script: Vec<Value> = requests.iter().enumerate().map(ask).chain([json!({"say": "done"})]).collect();

    let result = world.run("codex", script.into(), &[]);

    assert_eq!(result["output"], "done", "{result}");
    assert_eq!(result["denied"].as_array().unwrap().len(), 5);
    let replies: Vec<Value> = world.record().into_iter().skip(1).filter(|line| line["method"].is_null()).collect();
    assert_eq!(
        replies.iter().map(|reply| &reply["result"]).collect::<Vec<_>>(),
        requests.each_ref().map(|(_, answer)| answer)
    );
    assert_eq!(replies[7]["error"]["code"], -32601);
}

#[test]
fn no_person_is_asked_to_let_a_command_onto_the_network() {
    let world = world(json!({}));
    let network = json!({"host": "example.invalid", "protocol": "https"});
    let params = json!({"itemId": "call", "command": "fetch", "networkApprovalContext": network});
    let request = json!({"id": 1, "method": "item/commandExecution/requestApproval", "params": params});
    let id = world.start("codex", json!([{"request": request}, {"say": "done"}]), &["--approvals=ask"]);

    let result = world.end_or_request(&id);
    assert_eq!((&result["state"], &result["denied"][0]["tool"]), (&json!("succeeded"), &json!("shell")), "{result}");
}

#[test]
fn a_subagent_is_charged_but_neither_it_nor_a_passing_question_gives_the_answer() {
    let question =
        json!({"item": {"type": "agentMessage", "delivery": "async", "phase": "final_answer", "text": "Well?"}});
    let usage = json!({"inputTokens": 7, "cachedInputTokens": 0, "outputTokens": 1});
    let script = json!([
        {"spend": {}},
        {"say": "the "},
        notification("other", "item/agentMessage/delta", json!({"delta": "subagent's "})),
        notification("other", "rawResponse/completed", json!({"usage": usage})),
        notification("other", "turn/completed", json!({"turn": {"status": "failed"}})),
        {"say": "answer"},
        {"spend": {}},
        notification("main", "item/started", question.clone()),
        {"say": "Well?"},
        notification("main", "item/completed", question),
    ]);

    let result = world(json!({})).run("codex", script, &[]);

    assert_eq!((&result["state"], &result["output"]), (&json!("succeeded"), &json!("the answer")), "{result}");
    assert_eq!((&result["usage"]["input_tokens"], &result["usage"]["output_tokens"]), (&json!(207), &json!(21)));
}

#[test]
fn a_thread_that_is_not_tied_to_the_sandbox_gets_no_task() {
    let environment = |id: &str| json!({"environmentId": id, "cwd": "/"});
    for echo in [
        json!({"environments": null}),
        json!({"environments": []}),
        json!({"environments": [environment("local")]}),
        json!({"environments": [environment("errand"), environment("local")]}),
        json!({"sandboxPolicy": {"type": "readOnly"}}),
        json!({"approvalsReviewer": "auto_review"}),
    ] {
        let world = world(echo.clone());
        let message = assert_error(&world.run("codex", "hello".into(), &[]), "unsupported");
        assert_holds(&message, echo.as_object().unwrap().keys().next().unwrap());
        assert!(world.record().iter().all(|message| message["method"] != "turn/start"));
    }
}

#[test]
fn under_read_a_command_may_run_and_an_edit_that_succeeds_is_a_violation() {
    let world = world(json!({}));
    let command = json!({"tool": {"kind": "execute", "input": {"command": "cat README.md"}, "status": "completed"}});
    let result = world.run("codex", json!([command, {"say": "read"}]), &[]);
    assert_eq!((&result["state"], &result["denied"]), (&json!("succeeded"), &json!([])), "{result}");

    let edit = json!({"tool": {"kind": "edit", "path": world.path("README.md"), "status": "completed"}});
    assert_error(&world.run("codex", json!([edit, {"await": "never"}]), &[]), "policy_violation");
    assert!(world.records().iter().flatten().any(|message| message["method"] == "turn/interrupt"));
}

#[test]
fn responses_without_usage_do_not_lift_the_cap() {
    let script = json!([{"spend": {}}, {"repeat": [600, {"spend": {"silent": true}}]}, {"await": "never"}]);

    let result = world(json!({})).run("codex", script, &[]);

    assert_holds(&assert_error(&result, "cap_reached"), "unreported");
}

#[test]
fn responses_whose_usage_cannot_be_read_do_not_lift_the_cap() {
    let renamed = notification("main", "rawResponse/completed", json!({"usage": {"tokensIn": 100}}));
    let script = json!([{"spend": {}}, {"repeat": [600, renamed]}, {"await": "never"}]);

    let result = world(json!({})).run("codex", script, &[]);

    assert_holds(&assert_error(&result, "cap_reached"), "unreported");
}

#[test]
fn an_unreadable_notification_or_request_is_logged_and_the_turn_goes_on() {
    let world = world(json!({}));
    let script = json!([
        notification("main", "item/agentMessage/delta", json!({"fragment": "lost"})),
        notification("main", "item/started", json!({"item": {"type": "notYetInvented"}})),
        notification("main", "not/yet/invented", json!({"delta": 1})),
        {"request": {"id": 1, "method": "item/fileChange/requestApproval", "params": {}}},
        {"say": "done"},
    ]);

    let result = world.run("codex", script, &[]);

    assert_eq!((&result["state"], &result["output"]), (&json!("succeeded"), &json!("done")), "{result}");
    assert!(world.record().iter().any(|message| message["error"]["code"] == -32602));
    let log = world.errand(&["logs", result["task_id"].as_str().unwrap()]).stdout;
    assert_holds(&log, "`item/agentMessage/delta`: missing field `delta`");
    assert_holds(&log, "`item/fileChange/requestApproval`: missing field `itemId`");
    assert_eq!(log.matches("cannot read").count(), 2, "{log}");
}

#[test]
fn an_unreadable_reply_or_end_of_turn_is_an_error_that_names_it() {
    let result = world(json!({"thread": {"name": "main"}})).run("codex", "hello".into(), &[]);
    assert_holds(&assert_error(&result, "agent_error"), "reply to `thread/start`: missing field `id`");

    let end = notification("main", "turn/completed", json!({"turn": {"state": "completed"}}));
    let result = world(json!({})).run("codex", json!([end, {"await": "never"}]), &[]);
    assert_holds(&assert_error(&result, "agent_error"), "`turn/completed`: missing field `status`");
}
