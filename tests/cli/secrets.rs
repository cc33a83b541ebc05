//! Planted secrets, which the agent gives back in every way that it can, reach no file of errand's and no door.

use rustix::process::Signal;

use crate::http::client::Served;
use crate::support::*;
use crate::workspaces::{WRITE, edit, id, shell, world_with};

// Any three bytes of a secret hold a `Q` or a `Z`. Scripts spell those as escapes, since prompts are stored.
const PASSED: &str = "Qp1Qp2Qp3Qp4";
const CONFIGURED: &str = "Zc1 Z\"cZ\\3Z";
const PROXY_PASSWORD: &str = "Qw1Qw2Qw3";
const AMBIENT: &str = "Za1Za2Za3";
/// Three bytes of a secret's start may show before a tool call.
const TELLING_BYTES: usize = 5;

/// Longer than a line that errand shows.
fn long_key() -> String {
    (0..100).map(|number| format!("Q{number:02}")).collect()
}

fn spelled(script: &Value) -> String {
    script.to_string().replace('Q', "\\u0051").replace('Z', "\\u005a")
}

fn acp_update(update: Value) -> Value {
    json!({"send": {"jsonrpc": "2.0", "method": "session/update", "params": {"sessionId": "s", "update": update}}})
}

fn leaks(secret: &str) -> Vec<Value> {
    let (start, end) = secret.split_at(secret.len() / 2);
    let output = |call: &str, parts: &[&str]| {
        let content: Vec<Value> = parts.iter().map(|text| json!({"content": {"text": text}})).collect();
        acp_update(
            json!({"sessionUpdate": "tool_call_update", "toolCallId": call, "status": "completed", "content": content}),
        )
    };
    let thought = |text: &str| acp_update(json!({"sessionUpdate": "agent_thought_chunk", "content": {"text": text}}));
    let titled =
        |title: String| acp_update(json!({"sessionUpdate": "tool_call", "toolCallId": secret, "title": title}));
    let read = |path: String| json!({"tool": {"kind": "read", "input": {"path": path}, "status": "failed"}});
    // Where a line is cut.
    let late = format!("{}{secret}", "x".repeat(193));
    vec![
        json!({"say": secret}),
        json!({"all": secret.chars().map(|c| json!({"say": format!("{c}\u{1b}[0m")})).collect::<Vec<_>>()}),
        json!({"say": json!({"quoted": secret}).to_string()}),
        json!({"all": [thought(start), read("between".into()), thought(end), thought(".")]}),
        json!({"all": [{"stderr": start}, {"stderr": end}, {"stderr": "\n"}, {"raw": format!("{secret}\n")}]}),
        json!({"all": [titled(late.clone()), output(secret, &[start, end]), read(secret.into()), read(late.clone())]}),
        // Where a tool's output is cut.
        output("long", &[&format!("{}{start}", "x".repeat(32 * 1024)), end]),
        json!({"ask": {"kind": "edit", "path": format!("/{late}")}}),
        json!({"say": "."}),
    ]
}

#[test]
fn no_secret_reaches_the_state_directory_or_any_door() {
    let key = long_key();
    let given = [PASSED, CONFIGURED, PROXY_PASSWORD, &key];
    let hello = json!({"agentInfo": {"version": PASSED}, "agentCapabilities": {"loadSession": true}});
    let table = |name: &str| {
        format!(
            "providers.{name}.pass_env = ['PASSED']\nproviders.{name}.env = {{ A_TOKEN = '{CONFIGURED}', A_KEY = '{key}' }}"
        )
    };
    let arguments = json!([format!("--hello={}", spelled(&hello))]);
    let world = world_with(&format!(
        "{}\n{}\nproviders.fake.args = {arguments}\nproviders.fake.command_env = ['PASSED', 'A_TOKEN', 'A_KEY']",
        table("fake"),
        table("claude_code")
    ));
    let command = |arguments: &[&str]| {
        let mut command = world.command(arguments);
        command.env("PASSED", PASSED).env("OTHER_API_KEY", AMBIENT);
        command.env("HTTPS_PROXY", format!("me:{PROXY_PASSWORD}@proxy.invalid:3128"));
        command
    };
    let mut shown = Vec::new();
    let mut cli = |arguments: &[&str]| {
        // A script is too long for a command line.
        let (script, words): (Vec<&str>, Vec<&str>) = arguments.iter().partition(|word| word.starts_with('['));
        let done = finish(command(&words).args(script.first().map(|_| "-")), script.concat().as_bytes());
        shown.push((arguments[0].to_owned(), format!("{}{}", done.stdout, done.stderr)));
        done
    };
    // While it runs, the log of writes keeps every version of each row.
    let served = Served::start(&world, &mut command(&["serve", "--json", "--port", "0"]));

    let mut steps: Vec<Value> = given.iter().flat_map(|secret| leaks(secret)).collect();
    steps.push(json!({"run": ["sh", "-c", "env; cat /proc/$PPID/environ"]}));
    let script = spelled(&json!(steps));
    let said = cli(&["run", "--json", "--keep", "-p", "fake", &script]).ok().json();
    assert_holds(said["output"].as_str().unwrap(), "PASSED=[redacted]\n");
    assert_eq!(world.record()[0]["env"]["A_TOKEN"], CONFIGURED);

    let write = spelled(&json!([shell("env > found; touch \"name $PASSED\"; echo done")]));
    let wrote = cli(&["run", "--json", "-p", "fake", WRITE, "--check", "cat found >&2; ls", &write]).ok().json();
    assert_holds(wrote["check"]["output"].as_str().unwrap(), "name [redacted]");
    assert_holds(&cli(&["diff", id(&wrote)]).stdout, "+A_KEY=[redacted]\n");

    let all = given.join(" ");
    let beyond = json!({"kind": "execute", "status": "completed", "input": {"command": all}});
    let mut tasks = vec![said.clone(), wrote.clone()];
    for (provider, script, code) in [
        ("fake", json!([{"end": {"error": {"code": -32603, "message": all, "data": all}}}]), "agent_error"),
        ("fake", json!([{"stderr": all}, {"exit": 1}]), "agent_crashed"),
        ("claude_code", json!([{"say": all}, {"end": {"is_error": true}}]), "agent_error"),
        ("claude_code", json!([{"tool": beyond}]), "policy_violation"),
    ] {
        tasks.push(cli(&["run", "--json", "-p", provider, &spelled(&script)]).json());
        assert_holds(&assert_error(tasks.last().unwrap(), code), "[redacted]");
    }
    assert_holds(&cli(&["doctor", "-p", "fake"]).stdout, "[redacted]");
    for line in ["run --dry-run -p fake hi", "run --dry-run --json -p claude_code hi", "list", "config", "usage"] {
        cli(&line.split(' ').collect::<Vec<_>>()).ok();
    }
    for task in &tasks {
        cli(&["show", id(task)]);
        cli(&["logs", id(task)]).ok();
    }

    let mut mcp = Mcp::connect(&mut command(&["mcp"]), "test");
    let ids: Vec<&str> = tasks.iter().map(id).collect();
    for (tool, arguments) in [
        ("subagent_fake", json!({"prompt": script})),
        ("task_wait", json!({"task_ids": ids})),
        ("task_read", json!({"task_id": id(&said), "part": "events"})),
        ("task_read", json!({"task_id": id(&said), "part": "history"})),
        ("task_read", json!({"task_id": id(&wrote), "part": "diff"})),
        ("router_status", json!({"provider": "fake"})),
    ] {
        let reply = mcp.call_whole(tool, arguments);
        assert_eq!(reply["isError"], false, "{reply}");
        shown.push((tool.into(), reply.to_string()));
    }

    let mut editor = Mcp::spawn(&mut command(&["acp", "-p", "fake"]));
    editor.request("initialize", json!({"protocolVersion": 1}));
    let session = editor.request("session/new", json!({"cwd": world.repo, "mcpServers": []}))["sessionId"].take();
    let prompt = json!({"sessionId": session, "prompt": [{"type": "text", "text": spelled(&json!([shell("env")]))}]});
    assert_eq!(editor.request("session/prompt", prompt)["stopReason"], "end_turn");
    shown.push(("acp".into(), json!(editor.others).to_string()));
    assert_holds(&shown.last().unwrap().1, "[redacted]");

    let of_tasks =
        ids.iter().flat_map(|id| ["", "/files/log", "/files/answer"].map(|part| format!("tasks/{id}{part}")));
    for path in of_tasks.chain(["tasks".into(), "providers".into(), format!("tasks/{}/files/diff", id(&wrote))]) {
        let reply = served.open(&path);
        assert_eq!(reply.status, 200, "{path}");
        shown.push((path, reply.text()));
    }
    shown.push((
        "dry-run".into(),
        served.post("dry-run", json!({"provider": "fake", "prompt": "hi", "cwd": world.repo})).text(),
    ));

    let state = glob::glob(&format!("{}/**/*", world.path("~/.local/state/errand").display())).unwrap();
    for file in state.flatten().filter(|file| file.is_file()) {
        let bytes = std::fs::read(&file).unwrap_or_default();
        shown.push((file.display().to_string(), String::from_utf8_lossy(&bytes).into_owned()));
    }
    assert!(shown.iter().any(|(place, text)| place.ends_with("-wal") && text.contains("[redacted]")));
    let pieces = given.iter().chain([&AMBIENT]).flat_map(|secret| secret.as_bytes().windows(TELLING_BYTES));
    let finder = aho_corasick::AhoCorasick::new(pieces).unwrap();
    for (place, text) in &shown {
        let around =
            |at: usize| &text[text.floor_char_boundary(at.saturating_sub(60))..text.floor_char_boundary(at + 60)];
        assert_eq!(finder.find(text).map(|found| around(found.start())), None, "in {place}");
    }
}

#[test]
fn a_last_letter_that_could_start_a_secret_shows_while_the_agent_is_silent() {
    let world = World::new();
    world.configure("[providers.fake]\nenv = { API_KEY = 'f00d-made-up' }");
    let id = world.start("fake", json!([{"say": "Cut off"}, {"await": "go"}, {"say": "00d-made-up."}]), &[]);
    wait_until("the whole word", || world.errand(&["logs", &id]).stdout.contains("Cut off"));
    world.release("go");
    assert_eq!(world.json(&["wait", &id])["output"], "Cut off[redacted].");
}

/// A world whose fake is passed a key, where the shell has one, and can be continued.
fn world_that_passes_a_key() -> World {
    let capabilities = json!({"loadSession": true, "sessionCapabilities": {"fork": {}}});
    let options = fake_options(&[("hello", json!({"agentCapabilities": capabilities}))]);
    world_with(&format!(
        "providers.fake.pass_env = ['PASSED']\nproviders.fake.command_env = ['PASSED']\nproviders.fake.{options}"
    ))
}

/// From the only shell that has the key, starts a task that puts it in a file and in names, and then waits.
fn start_writing_the_key_down(world: &World) -> String {
    let write = "echo \"key=$PASSED\" > found; echo task > \"name $PASSED\"; touch \"$PASSED.log\"";
    let script = json!([shell(write), {"touch": "written"}, {"await": "go"}, {"say": "done"}]);
    world.write(".gitignore", "*.log\n");
    let mut command = world.command(&["run", "--json", "--background", "--keep", "-p", "fake", WRITE, "-"]);
    let started = finish(command.env("PASSED", PASSED), script.to_string().as_bytes()).ok().json();
    world.wait_for("written");
    id(&started).to_owned()
}

#[track_caller]
fn assert_key_is_not_stored(world: &World) {
    let state = glob::glob(&format!("{}/**/*", world.path("~/.local/state/errand").display())).unwrap();
    let contents: Vec<u8> = state.flatten().flat_map(|file| std::fs::read(file).unwrap_or_default()).collect();
    let contents = String::from_utf8_lossy(&contents);
    assert!(contents.contains("+key=[redacted]"));
    assert!(!contents.contains(PASSED));
}

#[test]
fn an_orphans_changes_are_redacted_in_a_shell_without_the_key() {
    for collector in ["diff", "discard", "gc"] {
        let world = world_that_passes_a_key();
        let id = start_writing_the_key_down(&world);
        signal(world.supervisors(&id).1, Signal::KILL);
        world.wait_until_nothing_runs();

        let argument = if collector == "gc" { "--older-than=0s" } else { &id };
        world.errand(&[collector, argument]).ok();

        assert_key_is_not_stored(&world);
        assert_holds(&world.errand(&["diff", &id]).ok().stdout, "+key=[redacted]\n");
        let changes = &world.json(&["show", &id])["changes"];
        assert_eq!(changes["files"][1]["path"], "name [redacted]");
        assert_eq!(changes["ignored"], json!(["[redacted].log"]));
    }
}

#[test]
fn later_turns_and_an_apply_redact_a_key_that_their_shell_lacks() {
    let world = world_that_passes_a_key();
    let first = start_writing_the_key_down(&world);
    world.release("go");
    world.errand(&["wait", &first]).ok();

    for follow in ["--fork", "--continue"] {
        let later = edit(&world, "touch more", &[follow, &first, "--check", "cat found"]);
        assert_eq!(later["check"]["output"], "key=[redacted]\n");
        assert_holds(&world.errand(&["diff", id(&later)]).ok().stdout, "+key=[redacted]\n");
    }

    world.write(&format!("name {PASSED}"), "the user's own\n");
    assert_holds(&assert_error(&world.json(&["apply", &first]), "apply_conflict"), "name [redacted]");
    assert_key_is_not_stored(&world);
}
