//! The fake as the client of an MCP server on stdio.

use std::io::{BufRead, BufReader, Write};
use std::process::{Command, Stdio};
use std::time::Duration;

use serde_json::{Value, json};

use crate::peer;

/// Starts the server for one call, and returns the text of its result or error. The call is cancelled once the
/// file `cancel_at` is in `~/.fake`.
pub fn call(server: &Value, call: &Value) -> String {
    let text = |value: &Value| value.as_str().unwrap().to_owned();
    let mut command = Command::new(text(&server["command"]));
    command.args(server["args"].as_array().unwrap().iter().map(text));
    command.envs(server["env"].as_array().unwrap().iter().map(|entry| (text(&entry["name"]), text(&entry["value"]))));
    let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    let mut stdin = child.stdin.take().unwrap();
    let mut send =
        move |message: Value| writeln!(stdin, "{}", peer::with(json!({"jsonrpc": "2.0"}), &message)).unwrap();
    let lines = BufReader::new(child.stdout.take().unwrap()).lines();
    let mut replies = lines.map(|line| serde_json::from_str::<Value>(&line.unwrap()).unwrap());

    let client = json!({"name": "fake", "version": "1"});
    let hello = json!({"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": client});
    send(json!({"id": 1, "method": "initialize", "params": hello}));
    assert!(replies.next().unwrap()["result"].is_object());
    send(json!({"method": "notifications/initialized"}));
    send(json!({"id": 2, "method": "tools/call", "params": {"name": call["tool"], "arguments": call["arguments"]}}));
    if let Some(name) = call["cancel_at"].as_str() {
        while !peer::file(name).exists() {
            std::thread::sleep(Duration::from_millis(2));
        }
        send(json!({"method": "notifications/cancelled", "params": {"requestId": 2}}));
    }
    let reply = replies.next().unwrap();
    drop(send);
    child.wait().unwrap();
    reply["error"]["message"].as_str().map_or_else(|| text(&reply["result"]["content"][0]["text"]), String::from)
}
