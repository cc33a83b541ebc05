//! What the MCP and ACP doors make of broken messages, and of a client that does not read.

use std::io::{BufRead, BufReader, Write};
use std::os::fd::AsFd;

use rustix::event::{PollFd, PollFlags, Timespec};

use crate::http::client::{MCP_HEADERS, Served};
use crate::support::*;

/// Half an emoji and a Latin-1 byte, and what the agent gets of them.
const TORN: &[u8] = b"cut \\ud83d caf\xe9 \\ud83d\\ude00";
const MENDED: &str = "cut \u{fffd} caf\u{fffd} 😀";

/// A request with the id 7, whose params have `bytes` in place of `@`.
fn request(method: &str, params: &Value, bytes: &[u8]) -> Vec<u8> {
    let line = json!({"jsonrpc": "2.0", "id": 7, "method": method, "params": params}).to_string();
    let (start, end) = line.split_once('@').unwrap();
    [start.as_bytes(), bytes, end.as_bytes(), b"\n"].concat()
}

fn torn_call(world: &World) -> Vec<u8> {
    request("tools/call", &json!({"name": "subagent_fake", "arguments": {"prompt": "@", "cwd": world.repo}}), TORN)
}

fn unreadable_requests() -> Vec<Vec<u8>> {
    let with = |params: &str| format!(r#"{{"jsonrpc":"2.0","id":7,"method":"ping","params":{params}}}"#) + "\n";
    let deep = "[".repeat(500) + &"]".repeat(500);
    let id_last = format!(r#"{{"method":"ping","params":{deep},"jsonrpc":"2.0","id":7}}"#) + "\n";
    let countless = json!(vec![0; 200_000]).to_string();
    [with(&deep), id_last, with("NaN"), with("1e999"), with("\"open"), with(&countless)].map(Vec::from).into()
}

fn exchange(client: &mut Mcp, line: &[u8]) -> Value {
    client.server.stdin.as_mut().unwrap().write_all(line).unwrap();
    client.reply(7)
}

fn acp(world: &World) -> Mcp {
    let mut client = Mcp::spawn(&mut world.command(&["acp", "-p", "claude_code"]));
    client.request("initialize", json!({"protocolVersion": 1}));
    client
}

#[test]
fn a_torn_text_is_mended_at_every_door() {
    let world = World::new();
    exchange(&mut world.mcp(&[]), &torn_call(&world));

    let mut editor = acp(&world);
    let session = editor.request("session/new", json!({"cwd": world.repo, "mcpServers": []}));
    let params = json!({"sessionId": session["sessionId"], "prompt": [{"type": "text", "text": "@"}]});
    let reply = exchange(&mut editor, &request("session/prompt", &params, TORN));
    assert_eq!(reply["stopReason"], "end_turn", "{reply}");

    let served = Served::new(&world);
    let session = served.mcp_session();
    served.send("POST /mcp", &[MCP_HEADERS, &[("mcp-session-id", &session)]].concat(), &torn_call(&world)).result();

    let prompts = world.prompts();
    assert!(prompts.len() == 3 && prompts.iter().all(|prompt| prompt.ends_with(MENDED)), "{prompts:?}");
}

#[test]
fn a_request_that_cannot_be_read_is_refused_under_its_id() {
    let world = World::new();
    let too_long = request("ping", &json!("@"), &vec![b'x'; 33 << 20]);
    for mut client in [world.mcp(&[]), acp(&world)] {
        for line in unreadable_requests().iter().chain([&too_long]) {
            assert_eq!(exchange(&mut client, line)["error"]["code"], -32700);
        }
        assert_eq!(client.request("unknown", json!({}))["error"]["code"], -32601, "the connection goes on");
        assert_eq!(client.others, [Value::Null; 0]);
    }
    assert_eq!(exchange(&mut world.mcp(&[]), b"{\"id\":7,\"method\":1}\n")["error"]["code"], -32600);

    let served = Served::new(&world);
    for body in unreadable_requests() {
        let refusal = served.send("POST /mcp", MCP_HEADERS, &body).json();
        assert_eq!((&refusal["id"], &refusal["error"]["code"]), (&json!(7), &json!(-32700)));
    }
}

#[test]
fn a_client_that_does_not_read_is_made_to_wait_and_loses_no_reply() {
    let world = World::new();
    let client = json!({"name": "test", "version": "1"});
    let hello = json!({"protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": client});
    for (door, hello) in [(&["mcp"][..], hello), (&["acp", "-p", "fake"], json!({"protocolVersion": 1}))] {
        let mut server = world.command(door).spawn().unwrap();
        let mut stdin = server.stdin.take().unwrap();
        writeln!(stdin, "{}", json!({"jsonrpc": "2.0", "id": 0, "method": "initialize", "params": hello})).unwrap();
        // A reply repeats its id, so each is this large. A pipe with any room takes a whole request.
        let padding = "x".repeat(4000);
        let patience = Timespec { tv_sec: 2, tv_nsec: 0 };
        let mut sent = 1;
        while rustix::event::poll(&mut [PollFd::new(&stdin.as_fd(), PollFlags::OUT)], Some(&patience)) == Ok(1) {
            let line = json!({"jsonrpc": "2.0", "id": format!("{sent}{padding}"), "method": "ping"}).to_string() + "\n";
            stdin.write_all(line.as_bytes()).unwrap();
            sent += 1;
            assert!(sent < 5000, "{door:?} holds 20 MB of replies, and reads on");
        }
        assert_eq!(BufReader::new(server.stdout.as_mut().unwrap()).lines().take(sent).flatten().count(), sent);
        drop(stdin);
        assert!(server.wait().unwrap().success());
    }
}
