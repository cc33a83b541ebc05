//! Codex's app server. `--hello` changes what it says of its thread, and its `version`.

use serde_json::{Value, json};

use crate::peer::{self, Peer, with};
use crate::script::{Ending, Script, Speaker};

const THREAD: &str = "main";

#[derive(Default)]
struct Codex {
    calls: u64,
    responses: u64,
}

pub fn serve(peer: &mut Peer) {
    let mut agent = Codex::default();
    let mut script = Script::start(peer, &mut agent);
    loop {
        let request = peer.receive_where(|message| message["id"].is_number() && message["method"].is_string());
        peer.send(json!({"id": request["id"], "result": result(&request)}));
        if request["method"] == "thread/settings/update" {
            let settings = json!({
                "environments": request["params"]["environments"],
                "sandboxPolicy": request["params"]["sandboxPolicy"],
                "approvalsReviewer": "user",
            });
            notify(peer, "thread/settings/updated", json!({"threadSettings": with(settings, &peer::option("hello"))}));
        }
        if request["method"] == "turn/start" {
            let changes = match script.turn(request["params"]["input"][0]["text"].as_str().unwrap(), peer, &mut agent) {
                Ending::Done(changes) => changes,
                Ending::Cancelled => json!({"status": "interrupted"}),
            };
            notify(peer, "turn/completed", json!({"turn": with(json!({"status": "completed"}), &changes)}));
        }
    }
}

fn result(request: &Value) -> Value {
    let hello = peer::option("hello");
    match request["method"].as_str().unwrap() {
        "initialize" => {
            let agent = format!("errand/{} (Fake)", hello["version"].as_str().unwrap_or("0.177.4"));
            json!({"userAgent": agent, "codexHome": peer::file("")})
        }
        "getAuthStatus" => json!({"authMethod": "chatgpt", "requiresOpenaiAuth": true}),
        "environment/info" => json!({"shell": {"name": "sh", "path": "/bin/sh"}}),
        "config/read" => json!({"config": {}, "origins": {}}),
        "skills/list" | "model/list" => json!({"data": []}),
        "thread/start" => {
            let thread = json!({"id": THREAD, "environments": request["params"]["environments"]});
            let echo = json!({"thread": thread, "model": "gpt"});
            with(echo, &hello)
        }
        "turn/start" => json!({"turn": {"id": "turn"}}),
        _ => json!({}),
    }
}

fn notify(peer: &Peer, method: &str, params: Value) {
    peer.send(json!({"method": method, "params": with(json!({"threadId": THREAD}), &params)}));
}

impl Codex {
    fn start_item(&mut self, peer: &Peer, call: &Value) -> Value {
        self.calls += 1;
        let item = match call["kind"].as_str() {
            Some("edit") => {
                let change = json!({"path": call["path"], "kind": {"type": "add"}, "diff": ""});
                json!({"type": "fileChange", "changes": [change]})
            }
            _ => json!({"type": "commandExecution", "command": call["input"]["command"]}),
        };
        let item = with(item, &json!({"id": format!("call-{}", self.calls), "status": "inProgress"}));
        notify(peer, "item/started", json!({"item": item}));
        item
    }
}

impl Speaker for Codex {
    fn say(&mut self, peer: &Peer, text: &str) {
        notify(peer, "item/agentMessage/delta", json!({"delta": text}));
    }

    fn tool(&mut self, peer: &Peer, call: &Value) {
        let item = self.start_item(peer, call);
        if call["status"].is_string() {
            notify(peer, "item/completed", json!({"item": with(item, &json!({"status": call["status"]}))}));
        }
    }

    fn ask(&mut self, peer: &Peer, call: &Value) {
        let item = self.start_item(peer, call);
        let method = format!("item/{}/requestApproval", item["type"].as_str().unwrap());
        peer.send(json!({"id": self.calls, "method": method, "params": {"threadId": THREAD, "itemId": item["id"]}}));
        peer.receive_where(|message| message["id"] == self.calls && message["method"].is_null());
    }

    /// One response of 100 and 10 tokens, unless it is `silent`, and then the thread's total.
    fn spend(&mut self, peer: &Peer, usage: &Value) {
        let counts = |responses: u64| json!({"inputTokens": 100 * responses, "cachedInputTokens": 0, "outputTokens": 10 * responses});
        let own = (usage["silent"] != true).then(|| counts(1));
        self.responses += u64::from(own.is_some());
        notify(peer, "rawResponse/completed", json!({"usage": own}));
        let thread_usage = json!({"total": counts(self.responses), "last": counts(1)});
        notify(peer, "thread/tokenUsage/updated", json!({"tokenUsage": thread_usage}));
    }

    fn is_cancel(&self, message: &Value) -> bool {
        message["method"] == "turn/interrupt" && message["params"]["turnId"] == "turn"
    }
}
