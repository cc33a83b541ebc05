//! `errand serve` and a bare client. It speaks HTTP/1.0, so that a body is all the bytes until the end.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::process::{Child, Command};
use std::time::Duration;

use crate::support::*;

pub struct Served {
    pub process: Child,
    /// Such as `127.0.0.1:3101`.
    pub address: String,
    /// Sent as the bearer.
    pub secret: String,
}

impl Served {
    pub fn new(world: &World) -> Self {
        Self::start(world, &mut Self::command(world))
    }

    pub fn command(world: &World) -> Command {
        world.command(&["serve", "--json", "--port", "0"])
    }

    pub fn start(world: &World, command: &mut Command) -> Self {
        let mut process = command.spawn().unwrap();
        let line = BufReader::new(process.stdout.take().unwrap()).lines().next().unwrap().unwrap();
        let url = serde_json::from_str::<Value>(&line).unwrap()["url"].as_str().expect(&line).to_owned();
        let secret = world.errand(&["token"]).ok().stdout.trim().into();
        Self { process, address: url.replace("http://", ""), secret }
    }

    /// `line` is such as `GET /health`. A header replaces the default of its name, and an empty one removes it.
    pub fn begin(&self, line: &str, headers: &[(&str, &str)], body: &[u8]) -> TcpStream {
        let (bearer, length) = (format!("Bearer {}", self.secret), body.len().to_string());
        let defaults = [("host", &*self.address), ("authorization", &bearer), ("content-length", &length)];
        let all: std::collections::BTreeMap<_, _> = defaults.iter().chain(headers).copied().collect();
        let lines =
            all.iter().filter(|(_, value)| !value.is_empty()).map(|(name, value)| format!("{name}: {value}\r\n"));
        let mut socket = TcpStream::connect(&self.address).unwrap();
        socket.set_read_timeout(Some(Duration::from_secs(60))).unwrap();
        // A refusal may come before all of it is read.
        let _ = socket
            .write_all(&[format!("{line} HTTP/1.0\r\n{}\r\n", lines.collect::<String>()).as_bytes(), body].concat());
        socket
    }

    pub fn send(&self, line: &str, headers: &[(&str, &str)], body: &[u8]) -> Reply {
        let mut rest = BufReader::new(self.begin(line, headers, body));
        let head: Vec<_> = rest.by_ref().lines().map(Result::unwrap).take_while(|line| !line.is_empty()).collect();
        Reply { status: head[0].split(' ').nth(1).unwrap().parse().unwrap(), head, rest }
    }

    pub fn open(&self, path: &str) -> Reply {
        self.send(&format!("GET /api/agents/{path}"), &[], b"")
    }

    pub fn get(&self, path: &str) -> Value {
        self.open(path).json()
    }

    pub fn post(&self, path: &str, body: Value) -> Reply {
        self.send(&format!("POST /api/agents/{path}"), &[], body.to_string().as_bytes())
    }

    /// Sends one MCP message, in a session if `session` is not empty.
    pub fn mcp(&self, session: &str, method: &str, params: Value) -> Reply {
        let mut message = json!({"jsonrpc": "2.0", "method": method, "params": params});
        if !method.starts_with("notifications/") {
            message["id"] = 1.into();
        }
        self.send("POST /mcp", &[MCP_HEADERS, &[("mcp-session-id", session)]].concat(), message.to_string().as_bytes())
    }

    pub fn mcp_session(&self) -> String {
        let client = json!({"name": "test", "version": "1"});
        let hello = json!({"protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": client});
        let session = self.mcp("", "initialize", hello).header("mcp-session-id").to_owned();
        assert_eq!(self.mcp(&session, "notifications/initialized", json!({})).status, 202);
        session
    }

    /// Trades the ticket of a new sign-in link for the browser's key.
    pub fn sign_in(&mut self, world: &World) {
        self.secret = ticket(world);
        self.secret = self.post("sign-in", Value::Null).json()["key"].as_str().unwrap().into();
    }
}

pub const MCP_HEADERS: &[(&str, &str)] =
    &[("content-type", "application/json"), ("accept", "application/json, text/event-stream")];

pub fn ticket(world: &World) -> String {
    let link = world.json(&["serve", "--link"]);
    link["sign_in_url"].as_str().unwrap().split_once("/agents#/sign-in/").unwrap().1.into()
}

impl Drop for Served {
    fn drop(&mut self) {
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}

pub struct Reply {
    pub status: u16,
    head: Vec<String>,
    rest: BufReader<TcpStream>,
}

#[derive(Debug, Default)]
pub struct Frame {
    pub name: String,
    pub id: String,
    pub data: Value,
}

impl Reply {
    pub fn header(&self, name: &str) -> &str {
        self.head.iter().find_map(|line| line.strip_prefix(name)?.strip_prefix(": ")).unwrap_or_default()
    }

    pub fn text(mut self) -> String {
        let mut text = String::new();
        let length = self.header("content-length").parse().unwrap_or(u64::MAX);
        self.rest.by_ref().take(length).read_to_string(&mut text).unwrap();
        text
    }

    #[track_caller]
    pub fn json(self) -> Value {
        let text = self.text();
        serde_json::from_str(&text).unwrap_or_else(|_| panic!("not JSON: {text}"))
    }

    /// Returns the refusal's message and hint.
    #[track_caller]
    pub fn refused(self, status: u16, code: &str) -> String {
        let (actual, body) = (self.status, self.json());
        assert_eq!(actual, status, "{body}");
        assert_error(&body, code)
    }

    /// The next server-sent event that has data. `None` at the end.
    pub fn frame(&mut self) -> Option<Frame> {
        let mut frame = Frame::default();
        for line in self.rest.by_ref().lines().map(Result::unwrap) {
            match line.split_once(": ") {
                Some(("event", name)) => frame.name = name.into(),
                Some(("id", id)) => frame.id = id.into(),
                Some(("data", data)) if !data.is_empty() => frame.data = serde_json::from_str(data).unwrap(),
                None if line.is_empty() && !frame.data.is_null() => return Some(frame),
                _ => {}
            }
        }
        None
    }

    pub fn first_event_id(self) -> String {
        self.rest.lines().find_map(|line| Some(line.unwrap().strip_prefix("id: ")?.into())).expect("an event")
    }

    /// The task events up to and including the one with this text.
    pub fn events_until(&mut self, text: &str) -> Vec<Value> {
        let mut events: Vec<Value> = Vec::new();
        while events.last().is_none_or(|event| event["text"] != text) {
            let frame = self.frame().expect("the stream to go on");
            if frame.name == "event" {
                assert_eq!(frame.id, frame.data["cursor"].to_string());
                events.push(frame.data);
            }
        }
        events
    }

    /// The result of an MCP request.
    pub fn result(mut self) -> Value {
        std::iter::from_fn(|| self.frame()).find_map(|frame| frame.data.get("result").cloned()).expect("a result")
    }
}
