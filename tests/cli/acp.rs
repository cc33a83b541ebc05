//! `errand acp`, with a bare client in front and an ACP fake that keeps its sessions behind.

use crate::support::*;

fn world_with(toml: &str) -> World {
    let world = World::new();
    configure(&world, toml);
    world
}

fn configure(world: &World, toml: &str) {
    let can = json!({
        "loadSession": true,
        "promptCapabilities": {"image": true},
        "sessionCapabilities": {"list": {}, "fork": {}},
    });
    let options = fake_options(&[("hello", json!({"agentCapabilities": can}))]);
    world.configure(&format!("{toml}\n[providers.fake]\nmax_access = 'write'\nefforts = ['low']\n{options}"));
}

struct Editor {
    rpc: Mcp,
    cwd: Value,
    session: Value,
}

impl Editor {
    fn connect(world: &World, provider: &str, flags: &[&str]) -> Self {
        let mut rpc = Mcp::spawn(world.command(&["acp", "-p", provider]).args(flags));
        let can = json!({"elicitation": {"form": {}}});
        let hello = json!({"protocolVersion": 1, "clientInfo": {"name": "editor"}, "clientCapabilities": can});
        assert_eq!(rpc.request("initialize", hello)["agentCapabilities"]["loadSession"], true);
        Self { rpc, cwd: json!(world.repo), session: Value::Null }
    }

    fn open(&mut self, how: &str, id: &Value) -> Value {
        let mut params = json!({"cwd": self.cwd, "mcpServers": []});
        if !id.is_null() {
            params["sessionId"] = id.clone();
        }
        let opened = self.rpc.request(&format!("session/{how}"), params);
        if opened["error"].is_null() {
            self.session = opened.get("sessionId").unwrap_or(id).clone();
        }
        opened
    }

    fn create(&mut self) -> Value {
        self.open("new", &Value::Null)
    }

    fn set(&mut self, option: &str, value: &str) -> Value {
        let id = self.begin_set(option, value);
        self.rpc.reply(id)
    }

    fn begin_set(&mut self, option: &str, value: &str) -> u64 {
        let params = json!({"sessionId": self.session, "configId": option, "value": value});
        self.rpc.begin("session/set_config_option", params)
    }

    fn begin(&mut self, script: impl Into<Value>) -> u64 {
        self.begin_with(script, json!({}))
    }

    fn begin_with(&mut self, script: impl Into<Value>, ours: Value) -> u64 {
        let script = script.into();
        let text = script.as_str().map_or_else(|| script.to_string(), String::from);
        let prompt = json!([{"type": "text", "text": text}]);
        self.rpc.meta = json!({"errand": ours});
        let id = self.rpc.begin("session/prompt", json!({"sessionId": self.session, "prompt": prompt}));
        self.rpc.meta = json!({});
        id
    }

    fn hang_up(&mut self) {
        drop(self.rpc.server.stdin.take());
        assert!(self.rpc.server.wait().unwrap().success());
    }

    fn prompt(&mut self, script: impl Into<Value>) -> Value {
        let id = self.begin(script);
        self.rpc.reply(id)
    }

    /// Takes the updates that have arrived.
    fn updates(&mut self) -> Vec<Value> {
        self.rpc.others.drain(..).map(|message| message["params"]["update"].clone()).collect()
    }

    fn said(&mut self, kind: &str) -> Vec<String> {
        let updates = self.updates().into_iter().filter(|update| update["sessionUpdate"] == kind);
        updates.map(|update| update["content"]["text"].as_str().unwrap().into()).collect()
    }

    fn asked(&mut self, id: &Value) -> Vec<String> {
        self.updates();
        assert_eq!(self.open("load", id)["error"], Value::Null);
        self.said("user_message_chunk")
    }
}

fn ours(message: &Value) -> &Value {
    &message["_meta"]["errand"]
}

fn current(response: &Value) -> Vec<&str> {
    let options = response["configOptions"].as_array().unwrap_or_else(|| panic!("{response}"));
    options.iter().map(|option| option["currentValue"].as_str().unwrap()).collect()
}

#[track_caller]
fn assert_failure(reply: &Value, number: i64, code: &str) {
    assert_eq!(reply["error"]["code"], number, "{reply}");
    assert_error(&json!({"error": reply["error"]["data"]}), code);
}

fn update(update: Value) -> Value {
    json!({"send": {"jsonrpc": "2.0", "method": "session/update", "params": {"sessionId": "s", "update": update}}})
}

#[test]
fn a_session_and_its_options_outlive_the_process_and_an_unknown_one_fails_closed() {
    let world = world_with("");
    let mut editor = Editor::connect(&world, "fake", &[]);
    assert_eq!(current(&editor.create())[..3], ["default", "default", "read"]);
    editor.set("model", "large");
    assert_eq!(current(&editor.set("access", "none"))[..3], ["large", "default", "none"]);
    for (option, value) in [("effort", "huge"), ("access", "root"), ("model", "--yolo"), ("colour", "red")] {
        assert_failure(&editor.set(option, value), -32602, "invalid_request");
    }
    let id = editor.session.clone();

    let mut editor = Editor { session: id.clone(), ..Editor::connect(&world, "fake", &[]) };
    assert_failure(&editor.prompt("too early"), -32002, "not_found");
    assert_eq!(current(&editor.open("resume", &id))[..3], ["large", "default", "none"]);
    let first = editor.prompt("heron");
    assert_eq!((&first["stopReason"], &ours(&first)["result"]["model"]), (&json!("end_turn"), &json!("large")));
    let task = world.json(&["show", ours(&first)["taskId"].as_str().unwrap()]);
    assert_eq!((&task["access"], &task["parent"]), (&json!("none"), &json!("editor")));

    let fork = editor.open("fork", &id)["sessionId"].clone();
    assert_eq!(ours(&editor.prompt("crane"))["result"]["model"], "large");
    editor.set("model", "default");
    assert_ne!(ours(&editor.prompt("stork"))["result"]["model"], "large");
    let mut editor = Editor::connect(&world, "fake", &[]);
    assert_eq!(editor.asked(&fork), ["heron", "crane", "stork"]);
    assert_eq!(editor.asked(&id), ["heron"]);

    for unknown in [json!("c-nothing"), json!(""), json!("thread:nothing"), ours(&first)["taskId"].clone()] {
        assert_failure(&editor.open("load", &unknown), -32002, "not_found");
    }
    assert_failure(&Editor::connect(&world, "claude_code", &[]).open("resume", &id), -32002, "not_found");
    editor.cwd = json!(world.write("sub/file", "").parent());
    assert_failure(&editor.open("resume", &id), -32002, "not_found");
    editor.cwd = json!(world.home);
    assert_failure(&editor.create(), -32603, "directory_not_allowed");

    let thread = ours(&Editor::connect(&world, "fake", &[]).open("resume", &id))["threadId"].clone();
    std::fs::remove_file(world.path(&format!("~/.fake/{}.session", thread.as_str().unwrap()))).unwrap();
    assert_failure(&editor.prompt("lost"), -32603, "resume_failed");
    assert_eq!(world.prompts().len(), 3);
}

#[test]
fn a_turn_streams_takes_attachments_and_is_cancelled() {
    let world = world_with("");
    let mut editor = Editor::connect(&world, "fake", &[]);
    editor.create();
    let text = |text: &str| json!({"type": "text", "text": text});
    let output = json!([{"type": "content", "content": text("line 1\n")}]);
    let turn = editor.begin(json!([
        update(json!({"sessionUpdate": "agent_thought_chunk", "content": text("Hm.")})),
        {"ask": {"kind": "execute", "input": {"command": "rm x"}}},
        {"tool": {"kind": "execute", "input": {"command": "make"}}},
        update(json!({"sessionUpdate": "tool_call_update", "toolCallId": "call-2", "content": output})),
        {"await": "never"},
    ]));
    let live = editor.rpc.next_where(|message| ours(&message["params"]["update"])["outputDelta"].is_string());
    assert_eq!(live["params"]["update"]["content"], output);
    assert_failure(&editor.prompt("meanwhile"), -32603, "thread_busy");
    editor.rpc.notify("session/cancel", json!({"sessionId": editor.session}));
    assert_eq!(editor.rpc.reply(turn)["stopReason"], "cancelled");
    let updates = editor.updates();
    let outline: Vec<_> =
        updates.iter().map(|one| json!([one["sessionUpdate"], one["status"], ours(one)["denied"]])).collect();
    let expected = json!([
        ["agent_thought_chunk", null, null],
        ["tool_call", "in_progress", null],
        ["tool_call_update", "failed", true],
        ["tool_call", "in_progress", null],
        ["tool_call_update", "failed", null],
    ]);
    assert_eq!(json!(outline), expected);

    // A cancel that overtakes the start still counts, and only for that prompt.
    let turn = editor.begin(json!([{"await": "never"}]));
    editor.rpc.notify("session/cancel", json!({"sessionId": editor.session}));
    assert_eq!(editor.rpc.reply(turn)["stopReason"], "cancelled");

    let mut send =
        |blocks: Value| editor.rpc.request("session/prompt", json!({"sessionId": editor.session, "prompt": blocks}));
    let image = |data: &str| json!({"type": "image", "mimeType": "image/png", "data": data});
    assert_failure(&send(json!([image("bm90IG9uZQ==")])), -32602, "invalid_request");
    assert_failure(&send(json!([{"type": "audio", "data": ""}])), -32602, "invalid_request");
    let resource = json!({"type": "resource", "resource": {"uri": "file:///a.txt", "text": "unsaved words"}});
    assert_eq!(send(json!([text("Look"), resource, image("iVBORw0KGgo=")]))["stopReason"], "end_turn");
    assert_holds(&editor.said("agent_message_chunk").concat(), "unsaved words");
    assert!(world.records().iter().flatten().any(|message| message["params"]["prompt"][1] == image("iVBORw0KGgo=")));
}

#[test]
fn a_lost_connection_stops_no_turn_and_a_load_rejoins_it() {
    let world = world_with("");
    let mut editor = Editor::connect(&world, "fake", &[]);
    let id = editor.create()["sessionId"].clone();
    editor.begin(json!([{"say": "before "}, {"touch": "held"}, {"await": "go"}, {"say": "after"}]));
    world.wait_for("held");
    editor.hang_up();

    let mut editor = Editor::connect(&world, "fake", &[]);
    let task = ours(&editor.open("load", &id))["runningTaskId"].as_str().unwrap().to_owned();
    world.release("go");
    let is_last = |message: &Value| {
        let update = &message["params"]["update"];
        update["content"]["text"].as_str().is_some_and(|text| text.ends_with("after"))
    };
    let last = editor.rpc.next_where(is_last);
    editor.rpc.others.push(last);
    assert_eq!(editor.said("agent_message_chunk").concat(), "before after");
    world.errand(&["wait", &task]).ok();

    editor.begin(json!([{"touch": "again"}, {"await": "never"}]));
    world.wait_for("again");
    let mut editor = Editor::connect(&world, "fake", &[]);
    let task = ours(&editor.open("resume", &id))["runningTaskId"].as_str().unwrap().to_owned();
    editor.rpc.notify("session/cancel", json!({"sessionId": id}));
    assert_eq!(world.json(&["wait", &task])["state"], "cancelled");
}

#[test]
fn a_directory_s_own_threads_are_listed_and_imported_once() {
    let world = world_with("");
    world.write("~/.fake/old.session", json!({"cwd": world.repo, "title": "Old", "prompts": ["heron"]}).to_string());
    let mut editor = Editor::connect(&world, "fake", &[]);
    let list = |editor: &mut Editor| {
        let listed = editor.rpc.request("session/list", json!({"cwd": editor.cwd}));
        let sessions = listed["sessions"].as_array().unwrap().iter();
        sessions.map(|one| json!([one["sessionId"], one["title"], ours(one)["importable"]])).collect::<Value>()
    };
    assert_eq!(list(&mut editor), json!([["thread:old", "Old", true]]));
    assert_eq!(editor.asked(&json!("thread:old")), ["heron"]);
    editor.prompt("crane");
    let id = ours(&editor.open("resume", &json!("thread:old")))["conversationId"].clone();
    assert_eq!(list(&mut editor), json!([[id, "Old", false]]));
    assert_eq!(editor.asked(&id), ["heron", "crane"]);
}

#[test]
fn write_edits_the_user_s_files_only_where_that_is_granted() {
    let world = world_with("");
    let write = |name: &str, flags: &[&str]| {
        let mut editor = Editor::connect(&world, "fake", &[&["--access", "write"], flags].concat());
        let in_place = ours(&editor.create())["inPlace"].clone();
        let ended = editor.prompt(json!([{"run": ["touch", format!("{{dir}}/{name}")]}, {"say": "Done."}]));
        assert_eq!((&ended["stopReason"], in_place), (&json!("end_turn"), json!(world.path(name).exists())));
        (editor, ours(&ended).clone())
    };
    let (mut editor, ended) = write("copied", &[]);
    let (said, task) = (editor.said("agent_message_chunk").concat(), ended["taskId"].as_str().unwrap());
    assert!(!world.path("copied").exists());
    assert_holds(&said, &format!("errand apply {task}"));
    assert_holds(&said, ended["result"]["changes"]["workspace"].as_str().unwrap());

    let (mut granted, _) = write("by-flag", &["--in-place"]);
    assert_eq!(ours(&granted.open("fork", &granted.session.clone()))["inPlace"], true);
    granted.prompt(json!([{"run": ["touch", "{dir}/by-fork"]}, {"say": "Done."}]));
    let mut editor = Editor::connect(&world, "fake", &[]);
    editor.open("resume", &granted.session);
    assert_failure(&editor.prompt("the grant is gone"), -32603, "access_not_allowed");
    configure(&world, "in_place = 'allow'");
    write("by-config", &[]);
    assert!(["by-flag", "by-fork", "by-config"].iter().all(|name| world.path(name).exists()));
}

#[test]
fn failures_carry_errand_s_error_and_a_route_settles_on_its_first_turn() {
    let world = world_with(
        "routes.either.providers = ['absent', 'fake']\nproviders.absent = {protocol = 'acp', command = ['/nonexistent']}",
    );
    assert_eq!(world.errand(&["acp", "-p", "nobody"]).code, 2);
    assert_failure(&Editor::connect(&world, "absent", &[]).create(), -32603, "not_installed");
    assert_eq!(world.json(&["conversations"])["conversations"], json!([]));

    let mut editor = Editor::connect(&world, "either", &[]);
    let id = editor.create()["sessionId"].clone();
    assert_eq!(ours(&editor.prompt("heron"))["result"]["provider"], "fake");
    assert_eq!(editor.updates().pop().unwrap()["sessionUpdate"], "config_option_update");
    assert_eq!(ours(&editor.open("resume", &id))["provider"], "fake");

    let logged_out = editor.prompt(json!([{"end": {"error": {"code": -32000, "message": "Authentication required"}}}]));
    assert_failure(&logged_out, -32000, "not_logged_in");
    assert_eq!(world.state(logged_out["error"]["data"]["task_id"].as_str().unwrap()), "failed");
    assert_eq!(editor.rpc.request("session/teleport", json!({}))["error"]["code"], -32601);
}

#[test]
fn requests_go_to_the_client_and_outlast_a_lost_connection() {
    let world = world_with("");
    let asks = |url: &str| json!({"ask": {"kind": "fetch", "input": {"url": url}}});
    let next = |editor: &mut Editor, command: &str| {
        let request = editor.rpc.next_where(|message| message["method"] == "session/request_permission");
        assert_holds(request["params"]["toolCall"]["rawInput"]["detail"].as_str().unwrap(), command);
        assert_eq!(request["params"]["toolCall"]["kind"], "fetch");
        request["id"].clone()
    };
    let choose = |editor: &mut Editor, command: &str, option: &str| {
        let (id, outcome) = (next(editor, command), json!({"outcome": "selected", "optionId": option}));
        editor.rpc.send(json!({"jsonrpc": "2.0", "id": id, "result": {"outcome": outcome}}));
    };
    let mut editor = Editor::connect(&world, "fake", &[]);
    let id = editor.create()["sessionId"].clone();
    assert_eq!(current(&editor.set("approvals", "ask"))[3], "ask");
    editor.begin(json!([asks("first"), asks("second"), asks("third"), asks("fourth"), {"say": "Done."}]));
    choose(&mut editor, "first", "allow");
    choose(&mut editor, "second", "allow_always");
    next(&mut editor, "third");
    editor.hang_up();

    let mut editor = Editor::connect(&world, "fake", &[]);
    let task = ours(&editor.open("load", &id))["runningTaskId"].as_str().unwrap().to_owned();
    choose(&mut editor, "third", "allow");
    let fourth = next(&mut editor, "fourth");
    world.errand(&["deny", &task, world.json(&["show", &task])["pending"][0]["request_id"].as_str().unwrap()]).ok();
    editor
        .rpc
        .next_where(|message| message["method"] == "$/cancel_request" && message["params"]["requestId"] == fourth);
    world.errand(&["wait", &task]).ok();
    let received = world.records().into_iter().flatten();
    let verdicts: Vec<Value> =
        received.filter_map(|message| message.pointer("/result/outcome/optionId").cloned()).collect();
    assert_eq!(verdicts, ["yes", "no", "yes", "no"]);
}

#[test]
fn a_question_is_a_form() {
    let world = world_with("");
    let mut editor = Editor::connect(&world, "claude_code", &["--approvals", "ask"]);
    editor.create();
    let input = json!({"questions": [{"question": "Which?", "options": [{"label": "Red"}]}]});
    let request =
        json!({"subtype": "can_use_tool", "tool_name": "AskUserQuestion", "tool_use_id": "q", "input": input});
    let turn = editor
        .begin(json!([{"request": {"type": "control_request", "request_id": "q", "request": request}}, {"say": "."}]));
    let form = editor.rpc.next_where(|message| message["method"] == "elicitation/create");
    assert_eq!(*ours(&form["params"]), json!({"question": "Which?", "options": ["Red"]}));
    serde_json::from_value::<agent_client_protocol::v1::schema::CreateElicitationRequest>(form["params"].clone())
        .unwrap();
    editor.rpc.send(
        json!({"jsonrpc": "2.0", "id": form["id"], "result": {"action": "accept", "content": {"answer": "Mauve"}}}),
    );
    assert_eq!(editor.rpc.reply(turn)["stopReason"], "end_turn");
    assert_holds(&json!(world.records()).to_string(), r#""Which?":"Mauve""#);
}

#[test]
fn a_cancel_or_a_close_counts_when_the_client_hangs_up_at_once() {
    let world = world_with("");
    for (name, method) in [("begun", "cancel"), ("starting", "cancel"), ("closed", "close")] {
        let mut editor = Editor::connect(&world, "fake", &["--access", "write"]);
        let session = json!({"sessionId": editor.create()["sessionId"]});
        editor.begin_with(json!([{"touch": name}, {"await": "never"}]), json!({"taskId": name}));
        if name != "starting" {
            world.wait_for(name);
        }
        match method {
            "cancel" => editor.rpc.notify("session/cancel", session),
            _ => drop(editor.rpc.begin("session/close", session)),
        }
        editor.hang_up();
        assert_eq!(world.json(&["wait", name])["state"], "cancelled", "{name}");
    }
}

#[test]
fn a_client_that_cannot_rejoin_has_its_turns_cancelled_when_it_goes() {
    let world = world_with("");
    let mut editor = Editor::connect(&world, "fake", &["--cancel-on-disconnect"]);
    editor.create();
    let ours = json!({"taskId": "left", "description": "A few words"});
    editor.begin_with(json!([{"touch": "held"}, {"await": "never"}]), ours);
    world.wait_for("held");

    editor.hang_up();

    assert_eq!(world.json(&["wait", "left"])["state"], "cancelled");
    assert_eq!(world.json(&["list"])["tasks"][0]["description"], "A few words");
}

#[test]
fn a_response_that_is_retried_is_retracted_and_left_out_of_errand_s_record() {
    let world = world_with("");
    let mut editor = Editor::connect(&world, "fake", &[]);
    let id = editor.create()["sessionId"].clone();
    let params = json!({"message": "busy", "willRetry": true});
    let retry = json!({"send": {"jsonrpc": "2.0", "method": "_errand/api_error", "params": params}});
    let usage = json!({"send": {"jsonrpc": "2.0", "method": "_errand/usage", "params": {}}});
    let script = json!([retry, {"say": "Void."}, retry, usage, {"say": "Kept."}, {"await": "go"}]);
    let turn = editor.begin(script);
    editor.rpc.next_where(|message| ours(&message["params"]["update"])["retracts"] == true);

    let history = world.json(&["history", id.as_str().unwrap()]);

    assert_eq!(history["from_agent"], false);
    assert!(!history["events"].as_array().unwrap().iter().any(|event| event["text"] == "Void."), "{history}");
    world.release("go");
    editor.rpc.reply(turn);
    assert!(!editor.updates().iter().any(|update| ours(update)["retracts"] == true));
}

#[test]
fn a_closed_session_has_stopped_and_can_be_loaded_again() {
    let world = world_with("");
    let mut editor = Editor::connect(&world, "fake", &[]);
    let id = editor.create()["sessionId"].clone();
    let turn = editor.begin_with(json!([{"touch": "held"}, {"await": "never"}]), json!({"taskId": "turn"}));
    world.wait_for("held");
    assert_eq!(editor.rpc.request("session/close", json!({"sessionId": id})), json!({}));
    assert_eq!(world.state("turn"), "cancelled");
    assert_eq!(editor.rpc.reply(turn)["stopReason"], "cancelled");
    assert_failure(&editor.prompt("too late"), -32002, "not_found");
    assert_failure(&editor.rpc.request("session/close", json!({"sessionId": id})), -32002, "not_found");
    assert_eq!(editor.asked(&id).len(), 1);
    assert_eq!(editor.prompt("heron")["stopReason"], "end_turn");
}

#[test]
fn models_are_listed_without_a_session() {
    let world = world_with("providers.absent = {protocol = 'acp', command = ['/nonexistent']}");
    let models = |provider| Editor::connect(&world, provider, &[]).rpc.request("_errand/models", json!({}));
    let haiku = &models("claude_code")["models"][1];
    assert_eq!((&haiku["id"], &haiku["efforts"]), (&json!("haiku"), &json!(["low"])));
    assert_failure(&models("absent"), -32603, "not_installed");
    assert_eq!(world.json(&["conversations"])["conversations"], json!([]));
}

#[test]
fn an_answer_that_was_not_streamed_is_sent_at_the_end_and_no_other_twice() {
    let world = world_with("");
    let mut editor = Editor::connect(&world, "claude_code", &[]);
    for (answer, expected) in [("Looking.", " Looking. "), ("A heron.", " Looking. \n\nA heron.")] {
        editor.create();
        editor.prompt(json!([{"say": " Looking. "}, {"end": {"result": answer}}]));
        assert_eq!(editor.said("agent_message_chunk").concat(), expected);
    }
}

#[test]
fn a_call_has_the_kind_that_errand_judged_it_by() {
    let world = world_with("");
    let mut editor = Editor::connect(&world, "fake", &[]);
    editor.create();
    editor
        .prompt(json!([{"tool": {"kind": "think", "status": "completed"}}, {"ask": {"kind": "delete"}}, {"say": "."}]));
    let calls = editor.updates().into_iter().filter(|update| update["sessionUpdate"] == "tool_call");
    assert_eq!(calls.map(|call| call["kind"].clone()).collect::<Value>(), json!(["think", "edit"]));
}

#[test]
fn a_turn_with_the_client_s_tools_holds_no_slot_that_its_subagents_need() {
    const SERVER: &str = r#"
        read -r initialize
        echo '{"jsonrpc": "2.0", "id": 0, "result": {"protocolVersion": "2025-06-18", "capabilities": {}, "serverInfo": {"name": "host", "version": "1"}}}'
        read -r initialized; read -r list
        echo '{"jsonrpc": "2.0", "id": 1, "result": {"tools": []}}'
        cat >/dev/null"#;
    let world = World::new();
    let hello = json!({"agentCapabilities": {"loadSession": true, "mcpCapabilities": {"http": true}}});
    world.configure(&format!("[providers.fake]\nmax_concurrent = 1\n{}", fake_options(&[("hello", hello)])));
    let mut editor = Editor::connect(&world, "fake", &["--allow-mcp", "host"]);
    let mut begin = |name: &str, depth: u32| {
        let servers = json!([{"name": "host", "command": "/bin/sh", "args": ["-c", SERVER]}]);
        let opened = editor.rpc.request("session/new", json!({"cwd": editor.cwd, "mcpServers": servers}));
        editor.session = opened["sessionId"].clone();
        editor.begin_with(
            json!([{"touch": format!("{name} began")}, {"await": name}, {"say": "."}]),
            json!({"taskId": name, "depth": depth}),
        )
    };
    begin("parent", 0);
    world.wait_for("parent began");
    begin("peer", 0);
    wait_until("the peer to be accepted", || world.errand(&["show", "peer"]).stdout.contains("queued"));

    begin("child", 1);
    world.wait_for("child began");
    assert_eq!(world.run("fake", json!("delegated"), &[])["state"], "succeeded");
    assert_eq!(world.state("peer"), "queued");
    world.release("parent");
    world.wait_for("peer began");

    let too_deep = begin("too-deep", 4);
    assert_failure(&editor.rpc.reply(too_deep), -32603, "depth_exceeded");
}

#[test]
fn the_demo_serves_several_turns_in_each_of_several_sessions() {
    let world = World::new();
    let mut editor = Editor::connect(&world, "demo", &[]);
    for _ in 0..2 {
        editor.create();
        for prompt in ["First words", "Second words"] {
            assert_eq!(editor.prompt(prompt)["stopReason"], "end_turn");
            assert_holds(&editor.said("agent_message_chunk").concat(), prompt);
        }
    }
}

#[test]
fn access_that_a_client_has_lowered_stays_low_in_every_door() {
    let world = world_with("");
    let mut editor = Editor::connect(&world, "fake", &["--access", "write"]);
    editor.create();
    let turn = ours(&editor.prompt("first"))["taskId"].as_str().unwrap().to_owned();
    assert_eq!(current(&editor.set("access", "read"))[2], "read");
    let session = editor.session.as_str().unwrap().to_owned();
    let access_of = |flags: &[&str]| world.json(&[&["run", "--dry-run", "next"], flags].concat())["access"].clone();

    for flags in [["--continue", &session], ["--continue", &turn], ["--fork", &session], ["--fork", &turn]] {
        assert_eq!(access_of(&flags), "read", "{flags:?}");
    }
    assert_eq!(access_of(&["--continue", &session, "--access", "write"]), "write");
    let started = world.mcp(&[]).call("task_start", json!({"prompt": "next", "continue_from": session}));
    world.errand(&["wait", started["task_id"].as_str().unwrap()]).ok();
    assert_eq!(world.json(&["list"])["tasks"][0]["access"], "read");
}

#[test]
fn a_turn_that_asks_for_more_access_hands_it_on_but_not_to_the_client() {
    let world = world_with("");
    let mut editor = Editor::connect(&world, "fake", &["--access", "read"]);
    editor.create();
    editor.prompt("first");
    let session = editor.session.as_str().unwrap().to_owned();
    let inherited = |how: &str| world.json(&["run", "--dry-run", "next", how, &session])["access"].clone();

    world.errand(&["run", "--continue", &session, "--access", "write", "second"]).ok();

    assert_eq!([inherited("--continue"), inherited("--fork")], ["write", "write"]);
    assert_eq!(current(&editor.set("model", "large"))[2], "read");
    assert_eq!(inherited("--continue"), "write");
    editor.set("access", "read");
    assert_eq!([inherited("--continue"), inherited("--fork")], ["read", "read"]);
}

#[test]
fn requests_that_are_sent_back_to_back_take_effect_in_order() {
    let world = world_with("");
    let mut editor = Editor::connect(&world, "fake", &["--access", "write"]);
    for _ in 0..5 {
        editor.create();
        editor.begin_set("access", "none");
        editor.begin_set("model", "large");
        editor.begin_set("access", "read");
        let prompt = editor.begin("hi");
        let last = editor.begin_set("access", "none");

        let reply = editor.rpc.reply(prompt);
        let task = world.json(&["show", ours(&reply)["taskId"].as_str().unwrap()]);
        assert_eq!([&task["access"], &task["model"]], ["read", "large"]);
        assert_eq!(current(&editor.rpc.reply(last))[..3], ["large", "default", "none"]);
    }
}

#[test]
fn a_greeting_with_odd_parts_is_accepted() {
    let world = world_with("");
    for hello in [
        json!({"protocolVersion": 1, "clientCapabilities": null}),
        json!({"protocolVersion": 1, "clientInfo": {"title": "Editor"}}),
    ] {
        let mut rpc = Mcp::spawn(&mut world.command(&["acp", "-p", "fake"]));
        assert_eq!(rpc.request("initialize", hello)["protocolVersion"], 1);
    }
}
