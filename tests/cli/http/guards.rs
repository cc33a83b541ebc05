//! Who gets in, and how much they may send.

use std::os::unix::fs::PermissionsExt;

use super::client::{Served, ticket};
use crate::support::*;

/// Every operation of the OpenAPI document, with its placeholders filled.
fn operations(served: &Served) -> Vec<String> {
    let document = served.send("GET /openapi.json", &[], b"").json();
    let lines = document["paths"].as_object().unwrap().iter().flat_map(|(path, methods)| {
        let path = path.replace("{id}", "a").replace("{name}", "answer");
        methods.as_object().unwrap().keys().map(move |method| format!("{} {path}", method.to_uppercase()))
    });
    lines.chain(["POST /mcp", "GET /mcp", "DELETE /mcp"].map(String::from)).collect()
}

#[test]
fn every_data_route_needs_the_token() {
    let world = World::new();
    let served = Served::new(&world);
    let near_misses = [&served.secret[1..], &format!("{}x", served.secret), ""].map(|token| format!("Bearer {token}"));
    for line in operations(&served).iter().filter(|line| *line != "GET /health") {
        for offered in near_misses.iter().chain([&String::new(), &format!("Basic {}", served.secret)]) {
            served.send(line, &[("authorization", offered)], b"").refused(401, "unauthorized");
        }
    }
    assert_eq!(served.send("GET /health", &[("authorization", "")], b"").json()["status"], "ok");
}

#[test]
fn host_and_origin_are_checked_on_every_route() {
    let world = World::new();
    let served = Served::new(&world);
    let foreign = [
        ("host", "other.invalid"),
        ("host", "localhost.other.invalid"),
        ("host", ""),
        ("origin", "http://other.invalid"),
        ("origin", "http://127.0.0.1:1"),
        ("origin", "null"),
    ];
    let pages = ["GET /", "GET /agents", "GET /agents/main.js", "GET /openapi.json", "GET /nothing"].map(String::from);
    for line in operations(&served).iter().chain(&pages) {
        for header in foreign {
            served.send(line, &[header], b"").refused(403, "foreign_origin");
        }
    }
    let tunnelled = [("host", "localhost:8000"), ("origin", "http://localhost:8000")];
    assert_eq!(served.send("GET /api/agents/tasks", &tunnelled, b"").status, 200);
    let page = served.send("GET /agents", &[("authorization", "")], b"");
    assert_holds(page.header("content-security-policy"), "default-src 'none'; script-src 'self';");
    assert_holds(&page.text(), "/agents/main.js");
}

#[test]
fn the_token_is_private_random_and_rotates_at_once() {
    let (world, other) = (World::new(), World::new());
    let mut served = Served::new(&world);
    let token = served.secret.clone();
    assert_eq!(world.path("~/.local/state/errand/token").metadata().unwrap().permissions().mode() & 0o777, 0o600);
    assert!(token.len() >= 43 && token != other.errand(&["token"]).ok().stdout.trim());
    let mut stream = served.open("stream");
    served.sign_in(&world);

    let rotated = world.errand(&["token", "--rotate"]).ok().stdout;
    served.open("tasks").refused(401, "unauthorized");
    served.secret = token;
    served.open("tasks").refused(401, "unauthorized");
    served.secret = rotated.trim().into();
    assert_eq!(served.open("tasks").status, 200);
    world.run("fake", json!("hello"), &[]);
    assert!(std::iter::from_fn(|| stream.frame()).all(|frame| frame.name != "event"));
}

#[test]
fn the_variable_overrides_the_token_and_reaches_no_agent() {
    let world = World::new();
    let mut served = Served::start(&world, Served::command(&world).env("ERRAND_TOKEN", "made-up-0123456789\n"));
    served.open("tasks").refused(401, "unauthorized");
    served.secret = "made-up-0123456789".into();
    served.post("tasks", json!({"provider": "fake", "prompt": "hello", "cwd": world.repo, "id": "a"}));
    world.errand(&["wait", "a"]).ok();
    assert!(!json!(world.record()).to_string().contains("made-up-0123456789"));

    let weak = finish(Served::command(&World::new()).env("ERRAND_TOKEN", "short"), b"");
    assert_holds(&assert_error(&weak.json(), "invalid_config"), "ERRAND_TOKEN");
}

#[test]
fn a_sign_in_link_works_once_and_briefly_and_the_token_buys_none() {
    let world = World::new();
    let mut served = Served::new(&world);
    let fresh = ticket(&world);
    served.post("sign-in", Value::Null).refused(401, "unauthorized");
    served.secret = fresh;
    served.open("tasks").refused(401, "unauthorized");
    assert_eq!(served.post("sign-in", Value::Null).status, 200);
    served.post("sign-in", Value::Null).refused(401, "unauthorized");

    served.secret = ticket(&world);
    let long_ago = std::time::SystemTime::now() - std::time::Duration::from_secs(121);
    std::fs::File::open(world.path("~/.local/state/errand/sign-in-ticket")).unwrap().set_modified(long_ago).unwrap();
    served.post("sign-in", Value::Null).refused(401, "unauthorized");
}

/// A server that was started with `--open`, and the link that the browser got.
fn opened(world: &World) -> (Served, String) {
    for opener in ["xdg-open", "open"] {
        world.write_program(&format!("~/bin/{opener}"), "#!/bin/sh\necho \"$1\" > \"$HOME/.fake/link\"\n");
    }
    let served = Served::start(world, Served::command(world).arg("--open").env("PATH", world.path("~/bin")));
    wait_until("the browser", || world.has_touched("link") && world.read("~/.fake/link").ends_with('\n'));
    (served, world.read("~/.fake/link"))
}

#[test]
fn open_hands_the_browser_a_ticket_and_no_lasting_secret() {
    let world = World::new();
    let (mut served, link) = opened(&world);
    assert!(!link.contains(&served.secret));
    served.secret = link.trim().replace(&format!("http://{}/agents#/sign-in/", served.address), "");
    assert!(!link.contains(served.post("sign-in", Value::Null).json()["key"].as_str().unwrap()));
}

#[test]
#[ignore = "it needs root, to connect as another user"]
fn another_user_cannot_spend_the_ticket_on_the_browsers_command_line() {
    const NOBODY: u32 = 65534;
    let world = World::new();
    let (mut served, link) = opened(&world);
    let url = format!("http://{}/api/agents/sign-in", served.address);
    let as_another_user = |ticket: &str| {
        let mut curl = world.program("curl");
        curl.args(["-qsXPOST", "--noproxy", "*", "--oauth2-bearer", ticket, &url]).current_dir("/");
        let output = std::os::unix::process::CommandExt::uid(&mut curl, NOBODY).output().unwrap();
        String::from_utf8(output.stdout).unwrap()
    };
    served.secret = link.trim().rsplit('/').next().unwrap().into();

    assert_holds(&as_another_user(&served.secret), "--link");
    assert_holds(&as_another_user(served.secret.trim_start_matches("own.")), "unauthorized");
    assert_eq!(served.post("sign-in", Value::Null).status, 200);
    assert_holds(&as_another_user(&ticket(&world)), "\"key\"");
}

#[test]
fn the_token_is_a_model_and_the_browser_a_person() {
    let world = World::new();
    let mut served = Served::new(&world);
    let outside = world.write("~/notes/a.txt", "").parent().unwrap().to_owned();
    let request = |cwd: Value| json!({"provider": "fake", "prompt": "hello", "cwd": cwd});
    // The server runs in the repository, which is still nobody's workspace.
    assert_holds(&served.post("tasks", request(Value::Null)).refused(400, "invalid_request"), "`cwd`");
    served.post("tasks", request(json!(outside))).refused(403, "directory_not_allowed");
    served.sign_in(&world);
    assert_eq!(served.post("tasks", request(json!(outside))).json()["task"]["parent"], "dashboard");
}

#[test]
fn a_delegated_agent_gets_neither_token_nor_link() {
    let world = World::new();
    world.configure(&format!("providers.fake.readable_dirs = [{ERRAND:?}]"));
    let served = Served::new(&world);
    let steps = json!([
        {"run": [ERRAND, "token"]},
        {"run": [ERRAND, "serve", "--link"]},
        {"run": ["cat", world.path("~/.local/state/errand/token"), world.path("~/.local/state/errand/browser-key")]},
    ]);
    let said = world.run("fake", steps, &[])["output"].as_str().unwrap().to_owned();
    assert_eq!(said.matches("depth_exceeded").count(), 2, "{said}");
    assert!(!said.contains(&served.secret) && !said.contains(world.read("~/.local/state/errand/browser-key").trim()));
}

#[test]
fn bad_input_gets_errands_own_error() {
    let world = World::new();
    let served = Served::new(&world);
    let id = world.run("fake", json!("hello"), &[])["task_id"].as_str().unwrap().to_owned();
    let post = |body: &[u8]| served.send("POST /api/agents/tasks", &[], body);
    post(b"{").refused(400, "invalid_request");
    post(b"{\"prompt\": \"\xff\"}").refused(400, "invalid_request");
    assert_holds(&post(br#"{"prompt": "a", "acess": "read"}"#).refused(400, "invalid_request"), "acess");
    post(br#"{"prompt": "a", "provider": "nobody"}"#).refused(422, "unknown_provider");
    post(&vec![b' '; (8 << 20) + 1]).refused(413, "input_too_large");
    assert_eq!(post(b"\xef\xbb\xbf{\"prompt\": \"a\", \"provider\": \"fake\", \"access\": \"none\"}\r\n").status, 201);

    assert_holds(&served.open("tasks?state=asleep").refused(400, "invalid_request"), "running");
    served.open("tasks/missing").refused(404, "not_found");
    served.open("stream?task_id=missing").refused(404, "not_found");
    served.send("GET /api/agents/stream", &[("last-event-id", "x")], b"").refused(400, "invalid_request");
    served.open(&format!("tasks/{id}/events?cursor=1&before=2")).refused(400, "invalid_request");
    for name in ["token", "..%2Ftoken", "%2E%2E"] {
        served.open(&format!("tasks/{id}/files/{name}")).refused(400, "invalid_request");
    }
    served.open(&format!("tasks/{id}/files/../../token")).refused(404, "not_found");
    served.send("GET /agents/../providers/defaults.js", &[], b"").refused(404, "not_found");
    assert_eq!(served.send("GET /health", &[("long", &"a".repeat(200_000))], b"").status, 431);
}

#[test]
fn streams_and_sessions_are_bounded_and_leave_room_for_others() {
    let world = World::new();
    let served = Served::new(&world);
    let mut streams: Vec<_> = (0..256).map(|_| served.open("stream")).collect();
    assert!(streams.iter().all(|stream| stream.status == 200));
    served.open("stream").refused(429, "rate_limited");
    assert_eq!(served.open("tasks").status, 200);
    streams.clear();
    wait_until("a free place", || served.open("stream").status == 200);

    let sessions: Vec<_> = (0..128).map(|_| served.mcp_session()).collect();
    let ping = |session: &str| served.mcp(session, "ping", json!({})).status;
    assert_eq!(ping(&sessions[0]), 200);
    served.mcp_session();
    assert_eq!([&sessions[0], &sessions[1], &sessions[2]].map(|session| ping(session)), [200, 404, 200]);
}

#[test]
fn a_second_server_says_where_the_first_is() {
    let (world, other) = (World::new(), World::new());
    let served = Served::new(&world);
    assert_holds(&assert_error(&world.json(&["serve", "--port", "0"]), "invalid_request"), &served.address);
    let port = served.address.split_once(':').unwrap().1;
    assert_holds(&assert_error(&other.json(&["serve", "--port", port]), "invalid_request"), "--port");
}
