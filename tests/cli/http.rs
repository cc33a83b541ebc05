//! `errand serve`: the REST API, its event stream, and MCP over HTTP.

pub mod client;
mod guards;
mod related;

use client::{MCP_HEADERS, Served};
use rustix::process::Signal;

use crate::support::*;

fn logged(world: &World, id: &str) -> Vec<Value> {
    let lines = world.errand(&["logs", "--json", id]).ok().stdout;
    lines.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

#[test]
fn the_committed_openapi_document_is_current() {
    let is_current =
        World::new().errand(&["serve", "--openapi"]).ok().stdout == include_str!("../../docs/openapi.json");
    assert!(is_current, "run `cargo run -- serve --openapi > docs/openapi.json`");
}

#[test]
fn a_task_is_planned_started_cancelled_retried_and_read() {
    let world = World::new();
    let served = Served::new(&world);
    let prompt =
        json!([{"say": "<b>so far\n"}, {"touch": "said"}, {"await": "go"}, {"spend": {"usd": 0.25}}]).to_string();
    let request = json!({"provider": "fake", "prompt": prompt, "cwd": world.repo, "id": "first"});
    assert_eq!(served.post("dry-run", request.clone()).json()["plans"][0]["access"], "read");
    assert_eq!(served.get("tasks"), json!({"tasks": []}));

    let started = served.post("tasks", request.clone());
    assert_eq!((started.status, &started.json()["state"]), (201, &json!("running")));
    assert_eq!(served.post("tasks", request).json()["task_id"], "first");
    served
        .post("tasks", json!({"provider": "demo", "prompt": "a", "access": "none", "id": "first"}))
        .refused(409, "id_conflict");
    world.wait_for("said");
    assert_eq!(served.post("tasks/first/cancel", Value::Null).json()["state"], "cancelled");

    world.release("go");
    let id = served.post("tasks/first/retry", Value::Null).json()["task_id"].as_str().unwrap().to_owned();
    let (common, mut shown) = (world.json(&["wait", &id]), served.get(&format!("tasks/{id}")));
    assert_eq!(shown.as_object_mut().unwrap().remove("task").unwrap()["parent"], "http");
    assert_eq!(shown, common);
    assert_eq!(served.get("tasks?state=cancelled")["tasks"][0]["task_id"], "first");
    assert_eq!(served.get("usage?by=model"), world.json(&["usage", "--by", "model"]));
    assert!(served.get("providers")["providers"].as_array().unwrap().iter().any(|one| one["name"] == "fake"));

    let file = |name: &str| served.open(&format!("tasks/{id}/files/{name}"));
    assert_eq!(file("answer").header("content-type"), "text/plain; charset=utf-8");
    assert_eq!([file("answer").text(), file("prompt").text()], ["<b>so far\n".into(), prompt]);
    assert_eq!(file("log").text(), world.errand(&["logs", &id]).stdout);
    file("diff").refused(400, "invalid_request");
}

#[test]
fn attempts_are_compared_and_one_applied() {
    let world = World::new();
    world.configure("providers.fake.max_access = 'write'");
    let served = Served::new(&world);
    let prompt = json!([{"run": ["sh", "-c", "echo Changed. > '{dir}/README.md'"]}, {"say": "done"}]).to_string();
    let request =
        json!({"providers": ["fake", "fake"], "prompt": prompt, "cwd": world.repo, "access": "write", "id": "g"});
    assert_eq!(served.post("tasks", request).json()["tasks"][1]["task_id"], "g-2");
    world.errand(&["wait", "g"]).ok();
    assert_eq!(served.get("groups/g")["tasks"][1]["changes"]["files"][0]["path"], "README.md");
    assert_holds(&served.open("tasks/g-1/files/diff").text(), "-A project.\n+Changed.\n");

    world.write("README.md", "Mine.\n");
    assert_holds(&served.post("tasks/g-1/apply", Value::Null).refused(409, "apply_conflict"), "README.md");
    world.write("README.md", "A project.\n");
    assert_eq!(served.post("tasks/g-1/apply?check=true", Value::Null).json()["applied"], false);
    assert_eq!(world.read("README.md"), "A project.\n");
    assert_holds(&served.open("tasks/g-1/files/patch?path=README.md").text(), "-A project.\n+Changed.\n");
    served.open("tasks/g-1/files/diff?path=README.md&path=other").refused(400, "invalid_request");
    assert_eq!(served.post("tasks/g-1/apply", json!({"branch": "fix"})).json()["branch"], "fix");
    assert_eq!(served.post("tasks/g-1/apply", json!({"paths": ["README.md"]})).json()["files_changed"], 1);
    assert_eq!(served.post("tasks/g-1/apply", json!({"undo": true})).json()["undone"], true);
    assert_eq!(served.post("tasks/g-1/apply", Value::Null).json()["files_changed"], 1);
    assert_eq!(world.read("README.md"), "Changed.\n");

    for (rule, code) in
        [("no_apply_for = ['http']", "access_not_allowed"), ("allowed_dirs = ['~/other']", "directory_not_allowed")]
    {
        world.configure(rule);
        for verb in ["apply", "discard"] {
            served.post(&format!("tasks/g-2/{verb}"), Value::Null).refused(403, code);
        }
    }
    world.configure("");

    let mut stream = served.open("stream");
    assert_eq!(stream.frame().unwrap().name, "ready");
    assert_eq!(served.post("tasks/g-2/discard", Value::Null).json()["changes"]["decision"], "discarded");
    assert_eq!(stream.frame().unwrap().name, "changed");
    served.post("tasks/g-2/apply", Value::Null).refused(404, "not_found");
}

#[test]
fn results_link_to_the_dashboard_only_while_it_runs() {
    let world = World::at(&"long".repeat(30));
    let served = Served::new(&world);
    let link = format!("http://{}/agents#/tasks/a", served.address);
    assert_eq!(world.run("fake", json!("hello"), &["--id", "a"])["dashboard_url"], link);
    let reply = world.mcp(&[]).call_whole("task_wait", json!({"task_ids": ["a"]}));
    assert_holds(reply["content"][0]["text"].as_str().unwrap(), &link);
    drop(served);
    assert_eq!(world.json(&["wait", "a"]).get("dashboard_url"), None);
}

#[test]
fn pages_of_events_stay_within_64_kib_in_both_directions() {
    let world = World::new();
    let served = Served::new(&world);
    let steps =
        json!([{"say": ["\"\n\\é", 40_000]}, {"repeat": [700, {"tool": {"kind": "read", "status": "completed"}}]}]);
    world.run("fake", steps, &["--id", "a"]);
    for (direction, mut cursor) in [("cursor", 0), ("before", i64::MAX)] {
        let mut pages = Vec::new();
        loop {
            let text = served.open(&format!("tasks/a/events?{direction}={cursor}")).text();
            assert!(text.len() <= 64 << 10);
            let page: Value = serde_json::from_str(&text).unwrap();
            pages.insert(
                if direction == "before" { 0 } else { pages.len() },
                page["events"].as_array().unwrap().clone(),
            );
            cursor = page["cursor"].as_i64().unwrap();
            if page["has_more"] == false {
                break;
            }
        }
        assert!(pages.len() > 5 && pages.concat() == logged(&world, "a"));
    }
}

#[test]
fn a_stream_resumes_with_no_gap_or_repeat_after_the_server_is_killed() {
    let world = World::new();
    let served = Served::new(&world);
    let mut stream = served.open("stream");
    let steps = json!([{"say": "one"}, {"await": "down"}, {"say": "two"}, {"touch": "said"}, {"await": "up"}, {"say": "three"}]);
    let request = json!({"provider": "fake", "prompt": steps.to_string(), "cwd": world.repo, "id": "a"});
    served.post("tasks", request);
    let mut events = stream.events_until("one");
    drop(served);
    world.release("down");
    world.wait_for("said");

    let served = Served::new(&world);
    let last = events.last().unwrap()["cursor"].to_string();
    let mut stream = served.send("GET /api/agents/stream?cursor=0", &[("last-event-id", &last)], b"");
    events.extend(stream.events_until("two"));
    world.release("up");
    events.extend(stream.events_until("succeeded"));
    assert_eq!(events, logged(&world, "a"));
}

#[test]
fn a_stream_tells_of_other_processes_tasks_and_of_their_death() {
    let world = World::new();
    let served = Served::new(&world);
    world.run("fake", json!("earlier"), &["--id", "earlier"]);
    let mut all = served.open("stream");
    let id = world.start("fake", json!([{"say": "working"}, {"await": "never"}]), &[]);
    let mut one = served.open(&format!("stream?cursor=0&task_id={id}"));
    assert_eq!(all.events_until("working"), one.events_until("working"));

    let (guard, supervisor) = world.supervisors(&id);
    [guard, supervisor].into_iter().for_each(|pid| signal(pid, Signal::KILL));
    assert_eq!(all.events_until("orphaned").last().unwrap()["task_id"], id);
}

#[test]
fn a_reader_that_has_stopped_delays_nobody_and_loses_nothing() {
    let world = World::new();
    let served = Served::new(&world);
    let (mut stopped, mut reading) = (served.open("stream"), served.open("stream"));
    // With its escapes, more than the sockets' buffers hold.
    world.start("fake", json!([{"say": ["\"", 7 << 20]}]), &[]);
    let events = reading.events_until("succeeded");
    assert_eq!(served.get("tasks")["tasks"][0]["state"], "succeeded");
    assert!(stopped.events_until("succeeded") == events);
}

#[test]
fn mcp_has_the_same_tools_and_no_workspace() {
    let world = World::new();
    let served = Served::new(&world);
    let session = served.mcp_session();
    let names = |tools: &[Value]| tools.iter().map(|tool| tool["name"].clone()).collect::<Vec<_>>();
    let listed = served.mcp(&session, "tools/list", json!({})).result();
    assert_eq!(names(listed["tools"].as_array().unwrap()), names(&world.mcp(&[]).tools()));

    let call = |arguments: Value| {
        let params = json!({"name": "subagent_fake", "arguments": arguments});
        served.mcp(&session, "tools/call", params).result()["structuredContent"].take()
    };
    assert_holds(&assert_error(&call(json!({"prompt": "hello"})), "invalid_request"), "`cwd`");
    assert_holds(call(json!({"prompt": "hello", "cwd": world.repo}))["output"].as_str().unwrap(), "echo: hello");
}

#[test]
fn a_lost_mcp_connection_stops_no_task_and_a_cancellation_does() {
    let world = World::new();
    let served = Served::new(&world);
    let params = |name: &str| {
        let prompt = json!([{"touch": name}, {"await": "go"}, {"say": "done"}]).to_string();
        json!({"name": "subagent_fake", "arguments": {"prompt": prompt, "description": name, "cwd": world.repo}})
    };
    let state = |name: &str| served.get(&format!("tasks?search={name}"))["tasks"][0]["state"].clone();

    let mut message = json!({"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params("stateless")});
    message["params"]["_meta"] = json!({
        "io.modelcontextprotocol/protocolVersion": "2026-07-28",
        "io.modelcontextprotocol/clientCapabilities": {},
    });
    let routing = [("mcp-protocol-version", "2026-07-28"), ("mcp-method", "tools/call"), ("mcp-name", "subagent_fake")];
    let stateless = served.begin("POST /mcp", &[MCP_HEADERS, &routing].concat(), message.to_string().as_bytes());
    let in_session = served.mcp(&served.mcp_session(), "tools/call", params("dropped"));
    ["stateless", "dropped"].into_iter().for_each(|name| world.wait_for(name));
    drop((stateless, in_session));

    let session = served.mcp_session();
    let _call = served.mcp(&session, "tools/call", params("unwanted"));
    world.wait_for("unwanted");
    served.mcp(&session, "notifications/cancelled", json!({"requestId": 1}));
    wait_until("the cancellation", || state("unwanted") == "cancelled");
    world.release("go");
    wait_until("both to succeed", || state("stateless") == "succeeded" && state("dropped") == "succeeded");
}

#[test]
fn an_mcp_client_whose_stream_broke_comes_back_for_a_reply_that_is_not_kept_long() {
    let world = World::new();
    let served = Served::new(&world);
    let session = served.mcp_session();
    let prompt = json!([{"touch": "working"}, {"await": "go"}, {"say": "done"}]).to_string();
    let params = json!({"name": "subagent_fake", "arguments": {"prompt": prompt, "cwd": world.repo}});
    let last = served.mcp(&session, "tools/call", params).first_event_id();
    world.wait_for("working");

    let headers = [MCP_HEADERS, &[("mcp-session-id", &*session), ("last-event-id", &last)]].concat();
    let resume = || served.send("GET /mcp", &headers, b"");
    let resumed = resume();
    world.release("go");
    assert_eq!(resumed.result()["structuredContent"]["output"], "done");
    // The library would keep it for a minute.
    let patience = std::time::Duration::from_secs(45);
    wait_at_most(patience, "the reply to be forgotten", || !resume().text().contains("done"));
}

#[test]
fn a_running_task_is_steered_and_an_ended_one_is_not() {
    let world = World::new();
    let served = Served::new(&world);
    let id = world.start("fake", json!([{"touch": "working"}, {"await": "never"}, {"say": "Steered"}]), &[]);
    world.wait_for("working");
    let send = |body: Value| served.post(&format!("tasks/{id}/send"), body);
    send(json!({"message": " "})).refused(400, "invalid_request");
    assert_eq!(send(json!({"message": "Stop that", "interrupt": true})).status, 200);
    assert_eq!(world.json(&["wait", &id])["output"], "Steered");
    assert!(world.prompts()[1].ends_with("\nStop that"));
    send(json!({"message": "More"})).refused(409, "too_late");
}
