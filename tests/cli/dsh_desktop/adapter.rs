//! A plain v1 adapter: no extras, and as strict about a request as the protocol is.

use std::collections::{BTreeMap, BTreeSet};
use std::io::{BufRead, BufReader, Read, Write};
use std::os::unix::fs::PermissionsExt;
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard};

use uuid::Uuid;

use crate::support::*;

const TOKEN: &str = "0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef";

#[derive(Clone, Copy)]
pub enum Fault {
    /// Carries the call out, and gives no reply.
    HangUp,
    /// Likewise, and comes back as a new instance.
    Restart,
    Refuse(&'static str),
    /// Carries the call out, and leaves this field out of its result.
    Omit(&'static str),
}

pub struct Adapter(Arc<Mutex<State>>);

#[derive(Default)]
pub struct State {
    pub allowed_tools: Value,
    /// Of every task.
    pub task_state: &'static str,
    pub is_truncated: bool,
    ready_file: PathBuf,
    faults: Vec<(&'static str, Fault)>,
    calls: Vec<(String, Value)>,
    sessions: BTreeSet<String>,
    /// Each task's session. A task's id is its `requestId`.
    tasks: BTreeMap<String, String>,
}

impl Adapter {
    pub fn start(world: &World, allowed_tools: &[&str]) -> Self {
        let (directory, work) = (world.path("~/.dsh-mcp-state"), world.path("~/.dsh-mcp-work"));
        for folder in [&directory, &work] {
            std::fs::create_dir(folder).unwrap();
            set_mode(folder, 0o700);
        }
        let config = json!({
            "version": 1, "stateDir": directory, "workspaceRoot": work, "allowedTools": allowed_tools,
            "allowedPresets": ["standard"], "repositories": [world.repo], "maxSessions": 8, "maxTasks": 100,
            "maxPromptBytes": 65536, "maxOutputBytes": 262144, "taskTimeoutMs": 300000,
        });
        write_private(&directory.join("config.json"), &config.to_string());
        write_private(&directory.join("auth.token"), TOKEN);
        let listener = UnixListener::bind(directory.join("bridge.sock")).unwrap();
        set_mode(&directory.join("bridge.sock"), 0o600);

        let (allowed_tools, ready_file) = (json!(allowed_tools), directory.join("ready.json"));
        let mut state = State { allowed_tools, ready_file, task_state: "completed", ..State::default() };
        state.restart();
        let state = Arc::new(Mutex::new(state));
        let served = state.clone();
        std::thread::spawn(move || listener.incoming().flatten().for_each(|stream| drop(serve(&stream, &served))));
        Self(state)
    }

    pub fn state(&self) -> MutexGuard<'_, State> {
        self.0.lock().unwrap()
    }

    /// Each fault meets one call of its operation.
    pub fn fail(&self, faults: &[(&'static str, Fault)]) {
        self.state().faults.extend(faults);
    }

    /// In order, without repeats in a row.
    pub fn operations(&self) -> Vec<String> {
        let mut operations: Vec<_> = self.state().calls.iter().map(|(operation, _)| operation.clone()).collect();
        operations.dedup();
        operations
    }

    pub fn params(&self, operation: &str) -> Vec<Value> {
        self.state().calls.iter().filter(|(name, _)| name == operation).map(|(_, params)| params.clone()).collect()
    }

    pub fn holds_nothing(&self) -> bool {
        let state = self.state();
        state.sessions.is_empty() && state.tasks.is_empty()
    }
}

impl State {
    pub fn restart(&mut self) {
        (self.sessions, self.tasks) = Default::default();
        let ready = json!({"version": 1, "pid": 1, "instanceId": Uuid::new_v4().to_string(), "adapter": "dsh-v0.2.0"});
        write_private(&self.ready_file, &ready.to_string());
    }

    /// `None` hangs up.
    fn answer(&mut self, request: &Value) -> Option<Result<Value, &'static str>> {
        let (operation, params) = (request["operation"].as_str().unwrap(), &request["params"]);
        assert_eq!(*request, json!({"version": 1, "operation": operation, "params": params}));
        self.calls.push((operation.into(), params.clone()));
        let fault = self.faults.iter().position(|(name, _)| *name == operation).map(|at| self.faults.remove(at).1);
        if let Some(Fault::Refuse(code)) = fault {
            return Some(Err(code));
        }
        let mut result = self.carry_out(operation, params);
        if let (Some(Fault::Omit(field)), Ok(Value::Object(fields))) = (fault, &mut result) {
            fields.remove(field);
            return Some(result);
        }
        if let Some(Fault::Restart) = fault {
            self.restart();
        }
        fault.is_none().then_some(result)
    }

    fn carry_out(&mut self, operation: &str, params: &Value) -> Result<Value, &'static str> {
        let fields: &[&str] = match operation {
            "connection_info" | "list_sessions" => &[],
            "create_session" => &["preset", "repository", "ref"],
            "submit_task" => &["sessionId", "prompt", "requestId"],
            "close_session" => &["sessionId"],
            "get_task" | "get_result" | "cancel_task" | "forget_task" => &["taskId"],
            _ => return Err("INVALID_INPUT"),
        };
        let is_valid = |(name, value): (&String, &Value)| {
            let is_text = |text: &str| !name.ends_with("Id") || text.parse::<Uuid>().is_ok();
            fields.contains(&name.as_str()) && value.as_str().is_some_and(is_text)
        };
        if !params.as_object().is_some_and(|params| params.iter().all(is_valid)) {
            return Err("INVALID_INPUT");
        }
        let field = |name: &str| params[name].as_str().unwrap_or_default().to_owned();
        let (session, task) = (field("sessionId"), field("taskId"));
        if !(session.is_empty() || self.sessions.contains(&session))
            || !(task.is_empty() || self.tasks.contains_key(&task))
        {
            return Err("NOT_FOUND");
        }
        Ok(match operation {
            "connection_info" => json!({"protocol": 1, "adapter": "dsh-v0.2.0", "allowedTools": self.allowed_tools}),
            "list_sessions" => {
                self.tasks.iter().map(|(task, session)| json!({"sessionId": session, "activeTaskId": task})).collect()
            }
            "create_session" => {
                let session = Uuid::new_v4().to_string();
                self.sessions.insert(session.clone());
                json!({"sessionId": session, "runtimeSessionId": format!("session-{session}"), "cwd": "/worktree"})
            }
            "submit_task" => {
                self.tasks.insert(field("requestId"), session);
                json!({"taskId": field("requestId"), "state": "running"})
            }
            "close_session" => json!({"closed": self.sessions.remove(&session)}),
            "forget_task" if self.task_state == "running" && self.sessions.contains(&self.tasks[&task]) => {
                return Err("SESSION_BUSY");
            }
            "forget_task" => json!({"forgotten": self.tasks.remove(&task).is_some()}),
            "get_result" => json!({"state": self.task_state, "output": "The answer.", "truncated": self.is_truncated}),
            _ => {
                if operation == "cancel_task" {
                    self.task_state = "cancelling";
                }
                json!({"taskId": task, "state": self.task_state})
            }
        })
    }
}

fn serve(mut stream: &UnixStream, state: &Mutex<State>) -> std::io::Result<()> {
    let mut reader = BufReader::new(stream);
    let head: Vec<String> = reader.by_ref().lines().map_while(Result::ok).take_while(|line| !line.is_empty()).collect();
    let header = |name: &str| {
        let mut headers = head.iter().filter_map(|line| line.split_once(": "));
        headers.find(|(known, _)| known.eq_ignore_ascii_case(name)).map(|(_, value)| value)
    };
    let Some(length) = header("content-length") else { return Ok(()) };
    let mut body = vec![0; length.parse().unwrap()];
    reader.read_exact(&mut body)?;
    assert_eq!((head[0].as_str(), header("content-type")), ("POST /v1/call HTTP/1.1", Some("application/json")));
    assert!(header("host").is_some() && header("origin").is_none());

    let answer = if header("authorization") == Some(&format!("Bearer {TOKEN}")) {
        state.lock().unwrap().answer(&serde_json::from_slice(&body)?)
    } else {
        Some(Err("UNAUTHORIZED"))
    };
    let (status, reply) = match answer {
        None => return Ok(()),
        Some(Ok(result)) => (200, json!({"ok": true, "result": result})),
        Some(Err(code)) => {
            let status = if code == "UNAUTHORIZED" { 401 } else { 400 };
            (status, json!({"ok": false, "error": {"code": code, "message": "refused"}}))
        }
    };
    let reply = reply.to_string();
    write!(stream, "HTTP/1.1 {status} \r\ntransfer-encoding: chunked\r\n\r\n{:x}\r\n{reply}\r\n0\r\n\r\n", reply.len())
}

fn write_private(path: &Path, contents: &str) {
    std::fs::write(path, contents).unwrap();
    set_mode(path, 0o600);
}

fn set_mode(path: &Path, mode: u32) {
    std::fs::set_permissions(path, PermissionsExt::from_mode(mode)).unwrap();
}
