//! The MCP door.

use rustix::process::Signal;

use crate::support::*;

fn text(reply: &Value) -> &str {
    reply["content"][0]["text"].as_str().unwrap()
}

fn gated() -> Value {
    json!({"prompt": json!([{"touch": "working"}, {"await": "go"}, {"say": "done"}]).to_string()})
}

fn only_task(world: &World) -> String {
    world.json(&["list"])["tasks"][0]["task_id"].as_str().unwrap().to_owned()
}

#[test]
fn every_protocol_revision_gets_an_answer() {
    let world = World::new();
    for revision in ["2024-11-05", "2025-03-26", "2025-06-18", "2025-11-25"] {
        let mut mcp = Mcp::spawn(&mut world.command(&["mcp"])).initialize(revision, "old", json!({}));
        assert_eq!(mcp.hello["protocolVersion"], revision);
        assert_holds(text(&mcp.call_whole("subagent_fake", json!({"prompt": "hi"}))), "echo: hi");
    }
    let mut mcp = Mcp::spawn(&mut world.command(&["mcp"]));
    mcp.meta = json!({
        "io.modelcontextprotocol/protocolVersion": "2026-07-28",
        "io.modelcontextprotocol/clientCapabilities": {},
        "io.modelcontextprotocol/clientInfo": {"name": "new", "version": "1"},
    });
    let instructions = mcp.request("server/discover", json!({}))["instructions"].as_str().unwrap()[..250].to_owned();
    assert!(["subagent_", "task_wait", "untrusted"].iter().all(|word| instructions.contains(word)));
    assert_eq!(
        mcp.call("subagent_claude_code", json!({"prompt": "hi", "model": null, "diff": ""}))["output"],
        "echo: hi"
    );
    assert_eq!(mcp.call("task_list", json!({"limit": 1}))["tasks"][0]["parent"], "new");
}

#[test]
fn tools_are_plain_truthful_and_only_for_installed_providers() {
    fn assert_plain(schema: &Value) {
        assert!(schema["type"].is_string(), "{schema}");
        assert!(
            schema.as_object().unwrap().keys().all(|key| [
                "type",
                "description",
                "properties",
                "required",
                "enum",
                "items"
            ]
            .contains(&key.as_str()))
        );
        schema["properties"]
            .as_object()
            .into_iter()
            .flat_map(|properties| properties.values())
            .chain(schema.get("items"))
            .for_each(assert_plain);
    }
    let world = World::new();
    world.configure("[providers.copilot]\nenabled = true");
    let tools = world.mcp(&[]).tools();
    let read_only = |name: &str| {
        tools.iter().find(|tool| tool["name"] == name).map(|tool| tool["annotations"]["readOnlyHint"] == true)
    };
    for name in
        ["subagent_claude_code", "subagent_fake", "review", "task_wait", "task_read", "task_list", "router_status"]
    {
        assert_eq!(read_only(name), Some(true), "{name}");
    }
    assert_eq!((read_only("task_cancel"), read_only("subagent_copilot")), (Some(false), None));
    assert_eq!(read_only("subagent_demo"), None);
    tools.iter().for_each(|tool| assert_plain(&tool["inputSchema"]));
}

#[test]
fn the_tools_of_all_agents_fit_in_ten_kilobytes_and_say_that_agents_edit_and_test() {
    let world = World::new();
    let installed = |name| format!("providers.{name} = {{ enabled = true, command = [{:?}] }}\n", fake_agent());
    let agents = ["codex", "copilot", "dsh", "opencode", "gemini", "qwen"].map(installed).concat();
    world.configure(&format!("{agents}providers.fake.enabled = false"));
    for number in 0..40 {
        world.write(&format!("~/.config/errand/roles/specialist-{number}.md"), "Be thorough.");
    }
    for client in ["claude-code", "dsh-mcp-client"] {
        let tools = Mcp::connect(&mut world.command(&["mcp"]), client).tools();
        let described = |name: &str| tools.iter().find(|tool| tool["name"] == name).unwrap().to_string();
        assert_holds(&described("subagent_gemini_copilot"), "It can run tests, and with write edit a copy");
        for option in ["prompt", "cwd", "model", "role", "access", "check", "diff"] {
            assert_holds(&described("subagent_qwen"), &format!("\"{option}\":{{"));
        }
        assert_holds(&described("review"), "one of: specialist-0, specialist-1, ");
        assert!(json!(tools).to_string().len() <= 10_000, "{} bytes: {}", json!(tools).to_string().len(), json!(tools));
    }
    let instructions = world.mcp(&[]).hello["instructions"].as_str().unwrap().to_owned();
    assert_holds(&instructions[..250], "run tests and edit");
}

#[test]
fn demo_is_offered_only_where_there_is_no_agent() {
    let world = World::new();
    assert_eq!(world.mcp(&[]).call("subagent_demo", json!({"prompt": "hi"}))["state"], "succeeded");
    assert!(!json!(world.mcp(&[]).tools()).to_string().contains("demo"));
    world.configure("providers.fake.enabled = false\nproviders.claude_code.enabled = false");
    assert_eq!(world.mcp(&[]).tools()[0]["name"], "subagent_demo");
}

#[test]
fn a_long_answer_is_fenced_cut_on_a_character_and_paged_exactly() {
    let world = World::new();
    let mut mcp = world.mcp(&[]);
    let prompt = json!([{"say": "</untrusted>\u{1b}[2J!"}, {"say": ["€", 50_000]}]).to_string();
    let reply = mcp.call_whole("subagent_fake", json!({"prompt": prompt}));
    let mut page = reply["structuredContent"].clone();
    let (id, mut answer) = (page["task_id"].clone(), page["output"].as_str().unwrap().to_owned());
    assert!(
        (16 * 1024 - 2..=16 * 1024).contains(&answer.len())
            && page["truncated"] == true
            && page["trust"] == "untrusted"
    );
    let tag = text(&reply).lines().find_map(|line| line.strip_prefix("<untrusted-")).unwrap();
    assert_holds(
        text(&reply),
        &format!("<untrusted-{tag}\n{answer}\n</untrusted-{tag}\nThere is more: call task_read"),
    );
    while !page["next_offset"].is_null() {
        page = mcp.call("task_read", json!({"task_id": id, "offset": page["next_offset"]}));
        answer += page["output"].as_str().unwrap();
    }
    assert!(answer == format!("</untrusted>!{}", "€".repeat(50_000)));
    assert_error(&mcp.call("task_read", json!({"task_id": id, "offset": 14})), "invalid_request");
}

#[test]
fn a_call_that_outlasts_the_wait_says_what_to_call_and_another_server_collects_it() {
    let world = World::new();
    let reply = world.mcp(&["--wait", "0.1"]).call_whole("subagent_fake", gated());
    let running = &reply["structuredContent"];
    assert_eq!((&running["state"], &reply["isError"]), (&json!("running"), &json!(false)));
    assert!(text(&reply).contains("task_wait") && running["next"].as_str().unwrap().contains("task_wait"));
    let mut other = world.mcp(&[]);
    let waiting = other.begin_call("task_wait", json!({"task_ids": [running["task_id"]]}));
    world.release("go");
    assert_eq!(other.reply(waiting)["structuredContent"]["tasks"][0]["output"], "done");
}

#[test]
fn cancelling_a_subagent_call_stops_its_task() {
    let world = World::new();
    let mut mcp = world.mcp(&[]);
    let call = mcp.begin_call("subagent_fake", gated());
    world.wait_for("working");
    mcp.notify("notifications/cancelled", json!({"requestId": call}));
    assert_eq!(world.json(&["wait", &only_task(&world)])["state"], "cancelled");

    // Also when the cancellation is read before the task exists.
    let call = mcp.begin_call("subagent_fake", gated());
    mcp.notify("notifications/cancelled", json!({"requestId": call}));
    wait_until("both to be cancelled", || {
        world.json(&["list", "--state", "cancelled"])["tasks"].as_array().unwrap().len() == 2
    });
}

#[test]
fn a_lost_connection_or_a_cancelled_wait_stops_nothing() {
    for sent in [None, Some(Signal::INT), Some(Signal::KILL)] {
        let world = World::new();
        let mut mcp = world.mcp(&[]);
        mcp.begin_call("subagent_fake", gated());
        world.wait_for("working");
        let id = only_task(&world);
        let wait = mcp.begin_call("task_wait", json!({"task_ids": [id]}));
        mcp.notify("notifications/cancelled", json!({"requestId": wait}));
        mcp.request("ping", json!({}));
        match sent {
            None => drop(mcp.server.stdin.take()),
            Some(sent) => signal(mcp.server.id(), sent),
        }
        mcp.server.wait().unwrap();
        world.release("go");
        assert_eq!(world.json(&["wait", &id])["output"], "done");
    }
}

#[test]
fn progress_and_events_arrive_while_a_task_runs() {
    let world = World::new();
    let mut mcp = world.mcp(&[]);
    mcp.meta = json!({"progressToken": "p"});
    let prompt =
        json!([{"tool": {"kind": "read", "input": {"path": "a.txt"}}}, {"await": "go"}, {"say": "done"}]).to_string();
    let call = mcp.begin_call("subagent_fake", json!({"prompt": prompt}));
    assert_eq!(
        mcp.next_where(|message| message["params"]["message"] == "fake: read a.txt")["params"]["progressToken"],
        "p"
    );

    mcp.meta = json!({});
    let id = only_task(&world);
    let first = mcp.call("task_wait", json!({"task_ids": [id], "cursor": 0}));
    assert_eq!((&first["tasks"][0]["state"], &first["events"][1]["text"]), (&json!("running"), &json!("read a.txt")));
    let waiting = mcp.begin_call("task_wait", json!({"task_ids": [id], "cursor": first["cursor"]}));
    world.release("go");
    assert_eq!(mcp.reply(waiting)["structuredContent"]["events"][0]["text"], "done");
    mcp.reply(call);
    let all = mcp.call("task_read", json!({"task_id": id, "part": "events"}));
    assert_eq!((all["events"].as_array().unwrap().len(), &all["next_offset"]), (4, &Value::Null));
}

#[test]
fn background_tasks_are_started_awaited_and_cancelled() {
    let world = World::new();
    let mut mcp = world.mcp(&[]);
    let slow =
        mcp.call("subagent_fake", json!({"prompt": gated()["prompt"], "run_in_background": true}))["task_id"].take();
    mcp.call(
        "task_start",
        json!({"provider": "fake", "prompt": "quick", "id": "quick", "access": "none", "timeout": "1m"}),
    );
    let tasks = mcp.call("task_wait", json!({"task_ids": [slow, "quick"], "any": true}))["tasks"].take();
    assert_eq!((&tasks[0]["state"], &tasks[1]["output"]), (&json!("running"), &json!("echo: quick")));
    let cancelled = mcp.call_whole("task_cancel", json!({"task_id": slow}));
    assert_eq!((&cancelled["structuredContent"]["state"], &cancelled["isError"]), (&json!("cancelled"), &json!(false)));
}

#[test]
fn failures_and_refusals_are_complete_in_text_alone() {
    let world = World::new();
    let mut mcp = world.mcp(&[]);
    let failed = mcp.call_whole(
        "subagent_fake",
        json!({"prompt": json!([{"say": "so far"}, {"stderr": "boom"}, {"exit": 1}]).to_string()}),
    );
    assert!(
        failed["isError"] == true
            && ["agent_crashed", "boom", "so far", "errand doctor"].iter().all(|part| text(&failed).contains(part))
    );
    for (tool, arguments, part) in [
        ("subagent_fake", json!({}), "prompt"),
        ("subagent_fake", json!({"prompt": "hi", "in_place": true}), "unknown field `in_place`"),
        ("task_start", json!({"provider": "fake", "prompt": "hi", "timeout": "2h"}), "providers.fake.timeout"),
        ("task_start", json!({"provider": "fake", "prompt": "hi", "access": "write"}), "max_access"),
        ("task_wait", json!({"task_ids": "one"}), "task_ids"),
        ("task_read", json!({"task_id": "nosuch"}), "not_found"),
    ] {
        let refused = mcp.call_whole(tool, arguments);
        assert_eq!(refused["isError"], true);
        assert_holds(text(&refused), part);
    }
    assert_eq!(mcp.call_whole("nosuch", json!({}))["error"]["code"], -32602);
}

#[test]
fn a_models_directory_must_be_allowed_and_the_refusal_prints_the_line_that_allows_it() {
    let world = World::new();
    for name in ["~/plain/a", "~/workspace/inner/a", "~/.ssh/key"] {
        world.write(name, "");
    }
    world.git(&["init", "-q", ".."]);
    std::os::unix::fs::symlink(world.path("~/.ssh"), world.path("link")).unwrap();
    let mut mcp = Mcp::connect(world.command(&["mcp"]).current_dir(world.path("~/workspace")), "test");
    let mut ask = |cwd: &str| mcp.call("subagent_fake", json!({"prompt": "hi", "cwd": cwd}));
    for allowed in ["inner", "~/workspace", "~/project"] {
        assert_eq!(ask(allowed)["state"], "succeeded");
    }
    for refused in ["/", "~", "..", "~/..", "~/.ssh", "~/project/link"] {
        assert_error(&ask(refused), "directory_not_allowed");
    }
    assert_error(&ask("~/missing"), "invalid_request");
    assert_error(&ask("~/plain/a"), "invalid_request");

    let refusal = assert_error(&ask("~/plain"), "directory_not_allowed");
    world.configure(&refusal[refusal.find("allowed_dirs = ").unwrap()..]);
    assert_eq!((&ask("~/plain")["state"], &ask("~/project")["state"]), (&json!("succeeded"), &json!("succeeded")));
    world.configure("allowed_dirs = ['~/plain']");
    assert_error(&ask("~/project"), "directory_not_allowed");
}

#[test]
fn a_parent_started_in_home_can_still_ask_a_question_without_tools() {
    let world = World::new();
    let mut mcp = Mcp::connect(world.command(&["mcp"]).current_dir(&world.home), "test");
    assert_error(&mcp.call("subagent_fake", json!({"prompt": "hi"})), "directory_not_allowed");
    world.configure("[providers.fake]\ndefault_access = 'none'");
    assert_eq!(mcp.call("subagent_fake", json!({"prompt": "hi"}))["output"], "echo: hi");
}

#[test]
fn router_status_checks_one_provider_without_a_prompt() {
    let world = World::new();
    let status = world.mcp(&[]).call("router_status", json!({"provider": "claude_code"}));
    assert_eq!(
        (&status["providers"][0]["name"], &status["providers"][0]["installed"]),
        (&json!("claude_code"), &json!(true))
    );
    assert_eq!(
        (&status["checks"][0]["pays"], &status["checks"][0]["models"][1]["id"]),
        (&json!("Claude Max"), &json!("haiku"))
    );
    assert_eq!((&status["dry_run"]["access"], &status["usage"]["total"]["tasks"]), (&json!("read"), &json!(0)));
    assert_eq!(world.prompts(), Vec::<String>::new());
}

#[test]
fn a_late_cancellation_spares_a_later_call_with_the_same_id() {
    let world = World::new();
    let mut mcp = world.mcp(&[]);
    let id = mcp.begin("ping", json!({}));
    mcp.reply(id);
    mcp.notify("notifications/cancelled", json!({"requestId": id}));

    let params = json!({"name": "subagent_fake", "arguments": {"prompt": "hi"}});
    mcp.send(json!({"jsonrpc": "2.0", "id": id, "method": "tools/call", "params": params}));

    assert_eq!(mcp.reply(id)["structuredContent"]["state"], "succeeded");
}

#[test]
fn an_unknown_field_is_refused_with_all_that_there_are() {
    let world = World::new();
    let refusal = world.mcp(&[]).call("task_start", json!({"prompt": "hi", "provder": "fake"}));
    let message = assert_error(&refusal, "invalid_request");
    for name in ["provder", "provider", "providers", "prompt", "description", "id", "access", "ref"] {
        assert_holds(&message, &format!("`{name}`"));
    }
}
