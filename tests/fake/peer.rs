//! The fake's end of the pipes, and its record.

use std::io::{BufRead, Write};
use std::path::PathBuf;
use std::sync::mpsc::{Receiver, RecvTimeoutError, channel};
use std::time::Duration;

use serde_json::{Value, json};

pub struct Peer {
    incoming: Receiver<Value>,
}

/// A file in the fake's own folder, which tests read and write too.
pub fn file(name: &str) -> PathBuf {
    PathBuf::from(std::env::var("HOME").unwrap()).join(".fake").join(name)
}

/// The JSON after `--NAME=`, or null.
pub fn option(name: &str) -> Value {
    let value = std::env::args().find_map(|argument| Some(argument.strip_prefix(&format!("--{name}="))?.to_owned()));
    value.map_or(Value::Null, |value| serde_json::from_str(&value).unwrap())
}

/// `base`, with the top-level fields of `changes` in place of its own.
pub fn with(mut base: Value, changes: &Value) -> Value {
    base.as_object_mut().unwrap().extend(changes.as_object().cloned().unwrap_or_default());
    base
}

impl Peer {
    pub fn new() -> Self {
        let (sender, incoming) = channel();
        if std::env::args().nth(1).is_some_and(|mode| mode != "linger" && mode != "abandon") {
            let mut record = std::fs::File::create(file(&format!("{}.jsonl", std::process::id()))).unwrap();
            let launch = json!({
                "pid": std::process::id(),
                "args": std::env::args().skip(1).collect::<Vec<_>>(),
                "cwd": std::env::current_dir().unwrap(),
                "env": std::env::vars().collect::<std::collections::BTreeMap<_, _>>(),
            });
            record.write_all(format!("{launch}\n").as_bytes()).unwrap();
            std::thread::spawn(move || {
                for line in std::io::stdin().lock().lines().map_while(Result::ok) {
                    record.write_all(format!("{line}\n").as_bytes()).unwrap();
                    let _ = sender.send(serde_json::from_str(&line).unwrap());
                }
            });
        }
        Self { incoming }
    }

    pub fn send(&self, message: Value) {
        self.write(format!("{message}\n").as_bytes());
    }

    pub fn write(&self, bytes: &[u8]) {
        let mut stdout = std::io::stdout().lock();
        let _ = stdout.write_all(bytes).and_then(|()| stdout.flush());
    }

    /// The next message. The fake exits when stdin closes.
    pub fn receive(&self) -> Value {
        self.incoming.recv().unwrap_or_else(|_| std::process::exit(0))
    }

    pub fn receive_where(&self, is_wanted: impl Fn(&Value) -> bool) -> Value {
        std::iter::repeat_with(|| self.receive()).find(is_wanted).unwrap()
    }

    /// A message that arrives within a few milliseconds.
    pub fn poll(&self) -> Option<Value> {
        match self.incoming.recv_timeout(Duration::from_millis(5)) {
            Err(RecvTimeoutError::Disconnected) => std::process::exit(0),
            message => message.ok(),
        }
    }
}
