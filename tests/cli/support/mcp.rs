//! A bare MCP client, so that tests see the very messages.

use std::io::{BufRead, BufReader, Write};
use std::process::{Child, Command};
use std::sync::mpsc::{Receiver, channel};
use std::time::Duration;

use serde_json::{Value, json};

pub struct Mcp {
    pub server: Child,
    incoming: Receiver<Value>,
    /// What arrived while a reply was awaited.
    pub others: Vec<Value>,
    /// Sent as `_meta` with every request.
    pub meta: Value,
    pub hello: Value,
    requests: u64,
}

impl Mcp {
    pub fn spawn(command: &mut Command) -> Self {
        let mut server = command.stderr(std::process::Stdio::inherit()).spawn().unwrap();
        let (lines, (sender, incoming)) = (BufReader::new(server.stdout.take().unwrap()).lines(), channel());
        std::thread::spawn(move || {
            lines.map_while(Result::ok).try_for_each(|line| sender.send(serde_json::from_str(&line).unwrap()))
        });
        Self { server, incoming, others: Vec::new(), meta: json!({}), hello: Value::Null, requests: 0 }
    }

    pub fn connect(command: &mut Command, client: &str) -> Self {
        Self::spawn(command).initialize("2025-11-25", client, json!({}))
    }

    pub fn initialize(mut self, revision: &str, client: &str, capabilities: Value) -> Self {
        let hello = json!({"protocolVersion": revision, "capabilities": capabilities, "clientInfo": {"name": client, "version": "1"}});
        self.hello = self.request("initialize", hello);
        self.notify("notifications/initialized", json!({}));
        self
    }

    pub fn send(&mut self, message: Value) {
        self.server.stdin.as_mut().unwrap().write_all(format!("{message}\n").as_bytes()).unwrap();
    }

    pub fn notify(&mut self, method: &str, params: Value) {
        self.send(json!({"jsonrpc": "2.0", "method": method, "params": params}));
    }

    /// Sends a request, and returns its id.
    pub fn begin(&mut self, method: &str, mut params: Value) -> u64 {
        self.requests += 1;
        params["_meta"] = self.meta.clone();
        self.send(json!({"jsonrpc": "2.0", "id": self.requests, "method": method, "params": params}));
        self.requests
    }

    pub fn begin_call(&mut self, tool: &str, arguments: Value) -> u64 {
        self.begin("tools/call", json!({"name": tool, "arguments": arguments}))
    }

    /// The first message, earlier or still to come, that fits.
    pub fn next_where(&mut self, fits: impl Fn(&Value) -> bool) -> Value {
        loop {
            if let Some(at) = self.others.iter().position(&fits) {
                return self.others.remove(at);
            }
            self.others.push(self.incoming.recv_timeout(Duration::from_secs(60)).expect("a message from errand"));
        }
    }

    /// The request's result, or the whole message if it failed.
    pub fn reply(&mut self, id: u64) -> Value {
        let message = self.next_where(|message| message["id"] == id && message["method"].is_null());
        message.get("result").unwrap_or(&message).clone()
    }

    pub fn request(&mut self, method: &str, params: Value) -> Value {
        let id = self.begin(method, params);
        self.reply(id)
    }

    pub fn tools(&mut self) -> Vec<Value> {
        self.request("tools/list", json!({}))["tools"].as_array().unwrap().clone()
    }

    pub fn call_whole(&mut self, tool: &str, arguments: Value) -> Value {
        let id = self.begin_call(tool, arguments);
        self.reply(id)
    }

    /// The call's `structuredContent`.
    pub fn call(&mut self, tool: &str, arguments: Value) -> Value {
        self.call_whole(tool, arguments)["structuredContent"].take()
    }
}

impl Drop for Mcp {
    fn drop(&mut self) {
        let _ = self.server.kill();
        let _ = self.server.wait();
    }
}
