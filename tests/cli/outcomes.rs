//! An outcome is true: answers come back whole, and no failure reads as a success.

use crate::support::*;

#[test]
fn the_answer_alone_goes_to_stdout() {
    let world = World::new();
    for provider in FAKES {
        let script = json!([{"stderr": "noise\n"}, {"say": "four"}, {"say": "ty-two é"}]).to_string();
        let done = world.errand(&["run", "-p", provider, &script]).ok();
        assert_eq!((done.stdout.as_str(), done.stderr.as_str()), ("fourty-two é\n", ""));
    }
}

#[test]
fn a_result_has_the_public_shape() {
    let script =
        json!([{"spend": {"usd": 0.01}}, {"ask": {"kind": "fetch", "input": {"url": "make"}}}, {"say": "done"}]);
    assert_eq!(
        World::new().run("claude_code", script, &["--id", "shape"]),
        json!({
            "task_id": "shape", "provider": "claude_code", "model": "opus", "state": "succeeded", "trust": "untrusted",
            "output": "done", "truncated": false, "next_offset": null, "error": null, "changes": null,
            "denied": [{"tool": "WebFetch", "detail": "make"}],
            "usage": {"input_tokens": 100, "output_tokens": 10, "cached_tokens": null, "credits": null, "usd": 0.01, "usd_is_estimate": true, "incomplete": false},
        })
    );
}

#[test]
fn failures_that_look_like_success_are_typed_and_keep_the_partial_text() {
    let claude = |error: &str| json!([{"send": {"type": "assistant", "error": error, "message": {}}}, {"end": {"is_error": true, "result": "API Error"}}]);
    let acp = |code: i32, message: &str| json!([{"end": {"error": {"code": code, "message": message}}}]);
    let copilot = |data: Value| json!([{"send": {"jsonrpc": "2.0", "method": "github.com/copilot/sessionEvent", "params": {"type": "session.error", "data": data}}}]);
    let world = World::new();
    for (provider, ending, code) in [
        ("claude_code", claude("authentication_failed"), "not_logged_in"),
        ("claude_code", claude("rate_limit"), "rate_limited"),
        ("claude_code", claude("billing_error"), "quota_exhausted"),
        ("claude_code", claude("model_not_found"), "unknown_model"),
        ("claude_code", json!([{"end": {"subtype": "error_max_turns"}}]), "agent_error"),
        ("claude_code", json!([{"exit": 0}]), "agent_crashed"),
        ("fake", acp(-32000, "Authentication required"), "not_logged_in"),
        ("fake", acp(429, "Rate limit exceeded"), "rate_limited"),
        ("fake", acp(402, "Payment required"), "quota_exhausted"),
        ("fake", copilot(json!({"errorType": "rate_limit", "statusCode": 429, "message": "no"})), "rate_limited"),
        ("fake", copilot(json!({"errorType": "quota", "message": "no"})), "quota_exhausted"),
        ("fake", acp(-32603, "TypeError at /app/index.js:401:7"), "agent_error"),
        ("fake", acp(-32603, "Disk quota exceeded"), "agent_error"),
        ("fake", json!([{"end": {"stopReason": "max_tokens"}}]), "agent_error"),
        ("fake", json!([{"end": {"stopReason": "a_new_reason"}}]), "agent_error"),
        ("fake", copilot(json!({"errorType": "query", "statusCode": 404, "message": "no"})), "unknown_model"),
        ("fake", json!([{"exit": 0}]), "agent_crashed"),
    ] {
        let script = json!([vec![json!({"say": "so far"})], ending.as_array().unwrap().clone()].concat());
        let done = world.errand(&["run", "--json", "-p", provider, &script.to_string()]);
        let result = done.json();
        assert_error(&result, code);
        assert_eq!((done.code, &result["state"], &result["output"]), (1, &json!("failed"), &json!("so far")));
    }
}

#[test]
fn an_answer_that_talks_of_errors_is_a_success_and_a_blank_one_is_not() {
    let world = World::new();
    for provider in FAKES {
        assert_eq!(world.run(provider, json!([{"say": "Error: 429 quota exceeded"}]), &[])["state"], "succeeded");
        assert_error(&world.run(provider, json!([{"say": " \n"}]), &[]), "no_answer");
    }
}

#[test]
fn a_reader_that_leaves_does_not_turn_a_failure_into_success() {
    let world = World::new();
    let script = json!([{"say": ["line\n", 100_000]}, {"exit": 1}]).to_string();
    let mut client = world.spawn(&["run", "-p", "fake", &script]);
    drop(client.stdout.take());
    let done = Finished::of(client);
    assert!(done.code == 1 && done.stderr.contains("agent_crashed"), "{done:?}");
}

#[test]
fn an_empty_last_message_keeps_what_was_said_before() {
    let result = World::new().run("claude_code", json!([{"say": "the review"}, {"end": {"result": ""}}]), &[]);
    assert_error(&result, "no_answer");
    assert_eq!(result["output"], "the review");
}

#[test]
fn a_crash_names_the_status_and_the_last_words() {
    let result = World::new().run("fake", json!([{"stderr": "\u{1b}[31mout of memory\n"}, {"exit": 7}]), &[]);
    assert_holds(&assert_error(&result, "agent_crashed"), "(exit status: 7): out of memory");
}

#[test]
fn what_the_handshake_shows_stops_the_task_before_the_prompt() {
    let key = json!({"account": {"tokenSource": "claude.ai", "apiKeySource": "apiKeyHelper"}});
    let world = World::new();
    for (provider, option, code, advice) in [
        ("claude_code", ("hello", json!({"account": {"tokenSource": "none"}})), "not_logged_in", "claude auth login"),
        ("claude_code", ("hello", key.clone()), "api_key_not_allowed", "allow_api_key = true"),
        ("claude_code", ("hello", json!({"claude_code_version": "2.0.1"})), "unsupported_version", "2.1.248"),
        (
            "claude_code",
            ("start", json!([{"stderr": "error: unknown option '--restricted'"}, {"exit": 1}])),
            "unsupported_version",
            "--restricted",
        ),
        (
            "fake",
            ("hello", json!({"session": {"error": {"code": -32000, "message": "Log in"}}})),
            "not_logged_in",
            "fake",
        ),
    ] {
        world.configure(&format!("[providers.{provider}]\n{}", fake_options(&[option])));
        assert_holds(&assert_error(&world.run(provider, json!("hello"), &[]), code), advice);
    }
    assert_eq!(world.prompts(), Vec::<String>::new());

    for consent in ["allow_api_key = true", "pass_env = ['ANTHROPIC_API_KEY']"] {
        world.configure(&format!("[providers.claude_code]\n{consent}\n{}", fake_options(&[("hello", key.clone())])));
        let result = world.run("claude_code", json!([{"spend": {"usd": 1}}, {"say": "paid"}]), &[]);
        assert_eq!((&result["output"], &result["usage"]["usd_is_estimate"]), (&json!("paid"), &json!(false)));
    }
}

#[test]
fn junk_and_unknown_messages_are_survived_and_unknown_requests_answered() {
    let world = World::new();
    let unknown = [
        json!({"jsonrpc": "2.0", "id": "new", "method": "fs/read_text_file", "params": {"sessionId": "s", "path": "/"}}),
        json!({"type": "control_request", "request_id": "new", "request": {"subtype": "elicitation"}}),
    ];
    for (provider, request) in FAKES.into_iter().zip(unknown) {
        world.configure(&format!(
            "[providers.{provider}]\n{}",
            fake_options(&[("start", json!([{"raw": "Welcome!\n"}]))])
        ));
        let script = json!([
            {"raw": "{not json\n[1]\n\n{\"level\":\"info\"}\r\n\u{0}\n"}, {"raw": ["x", 40_000_000]}, {"raw": "\n"},
            {"send": {"jsonrpc": "2.0", "method": "session/update", "params": {"update": {"sessionUpdate": "new_kind"}}}},
            {"send": {"jsonrpc": "2.0", "method": "session/update", "params": {"update": 1}}},
            {"request": request}, {"say": "fine"},
        ]);
        let result = world.run(provider, script, &[]);
        assert_eq!((&result["state"], &result["output"]), (&json!("succeeded"), &json!("fine")), "{result}");
        assert_holds(&world.errand(&["logs", result["task_id"].as_str().unwrap()]).stdout, "Welcome!");
    }
    let is_refusal = |message: &&Value| message["error"]["code"] == -32601 || message["response"]["subtype"] == "error";
    assert_eq!(world.records().iter().flatten().filter(is_refusal).count(), 2);
}

#[test]
fn an_acp_agents_model_is_set_or_refused() {
    let world = World::new();
    assert_eq!(world.run("fake", json!("hi"), &["--model", "large"])["model"], "large");
    assert!(world.record().iter().any(|message| message["params"]["value"] == "large"));
    assert_error(&world.run("fake", json!("hi"), &["--model", "huge"]), "unknown_model");
    assert_error(&world.run("fake", json!("hi"), &["--effort", "high"]), "unsupported");
    assert_holds(
        &assert_error(&world.run("claude_code", json!("hi"), &["--effort", "hgih"]), "invalid_request"),
        "low, medium",
    );
    assert_eq!(world.prompts().len(), 1);
}

#[test]
fn a_guess_from_an_agents_words_never_moves_a_route() {
    let world = World::new();
    let failing = |message: &str| json!([{"end": {"error": {"code": -32603, "message": message}}}]);
    for (start, script, code) in [
        (json!([]), failing("TypeError at /app/index.js:401:7"), "agent_error"),
        (json!([]), failing("Disk quota exceeded"), "agent_error"),
        (json!([]), json!([{"stderr": "401 Unauthorized: rate limit"}, {"exit": 1}]), "agent_crashed"),
        (json!([{"stderr": "unrecognized token in a file"}, {"exit": 1}]), json!("hi"), "unsupported_version"),
    ] {
        let options = fake_options(&[("start", start)]);
        world.configure(&format!("routes.both.providers = ['fake', 'claude_code']\n[providers.fake]\n{options}"));
        let result = world.run("both", script, &[]);
        assert_error(&result, code);
        assert_eq!((&result["provider"], &result["attempts"]), (&json!("fake"), &Value::Null));
    }
}
