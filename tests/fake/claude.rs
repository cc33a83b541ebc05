//! Claude Code's `stream-json`.

use serde_json::{Value, json};

use crate::peer::{self, Peer, with};
use crate::script::{Ending, Script, Speaker};

#[derive(Default)]
struct Claude {
    said: String,
    usd: Option<f64>,
    calls: u64,
}

pub fn serve(peer: &mut Peer) {
    let mut agent = Claude::default();
    let mut script = Script::start(peer, &mut agent);
    loop {
        let message = peer.receive();
        if message["type"] == "control_request" {
            let hello = json!({
                "claude_code_version": "2.1.358",
                "account": {"subscriptionType": "Claude Max", "apiProvider": "firstParty"},
                "models": [{"value": "default", "description": "The usual"}, {"value": "haiku", "supportedEffortLevels": ["low"]}],
            });
            let reply = match message["request"]["subtype"].as_str() {
                Some("get_usage") => json!({"session": {"total_cost_usd": 0, "model_usage": {}}}),
                _ => with(hello, &peer::option("hello")),
            };
            let response = json!({"subtype": "success", "request_id": message["request_id"], "response": reply});
            peer.send(json!({"type": "control_response", "response": response}));
        } else if message["type"] == "user" {
            peer.send(json!({"type": "system", "subtype": "init", "model": "opus", "session_id": "session"}));
            let changes = match script.turn(message["message"]["content"].as_str().unwrap(), peer, &mut agent) {
                Ending::Done(changes) => changes,
                Ending::Cancelled => json!({"subtype": "error_during_execution", "is_error": true, "result": null}),
            };
            let usage = agent.usd.map(|usd| json!({"opus": {"inputTokens": 100, "outputTokens": 10, "costUSD": usd}}));
            let result = json!({"type": "result", "subtype": "success", "is_error": false, "result": std::mem::take(&mut agent.said), "modelUsage": usage});
            peer.send(with(result, &changes));
        }
    }
}

fn stream(peer: &Peer, event: Value) {
    peer.send(json!({"type": "stream_event", "event": event}));
}

impl Claude {
    fn describe(&mut self, call: &Value) -> (String, &'static str) {
        self.calls += 1;
        let name = match call["kind"].as_str() {
            Some("read") => "Read",
            Some("edit") => "Edit",
            Some("fetch") => "WebFetch",
            _ => "Bash",
        };
        (format!("call-{}", self.calls), name)
    }
}

impl Speaker for Claude {
    fn say(&mut self, peer: &Peer, text: &str) {
        // The result repeats the answer on one line, which has a limit.
        if self.said.len() < 20 << 20 {
            self.said += text;
        }
        stream(peer, json!({"type": "content_block_delta", "delta": {"type": "text_delta", "text": text}}));
    }

    fn tool(&mut self, peer: &Peer, call: &Value) {
        let (id, name) = self.describe(call);
        peer.send(json!({"type": "assistant", "session_id": "session", "message": {"content": [{"type": "tool_use", "id": id, "name": name, "input": call["input"]}]}}));
        if let Some(status) = call["status"].as_str() {
            let result =
                json!({"type": "tool_result", "tool_use_id": id, "content": "output", "is_error": status == "failed"});
            peer.send(json!({"type": "user", "message": {"content": [result]}}));
        }
    }

    fn ask(&mut self, peer: &Peer, call: &Value) {
        let (id, name) = self.describe(call);
        let input = with(json!({"file_path": call["path"]}), &call["input"]);
        let request = json!({"subtype": "can_use_tool", "tool_name": name, "tool_use_id": id, "input": input});
        peer.send(json!({"type": "control_request", "request_id": id, "request": request}));
        peer.receive_where(|message| message["response"]["request_id"] == id);
    }

    /// One response of 100 and 10 tokens. Its `usd` is told only in the result.
    fn spend(&mut self, peer: &Peer, usage: &Value) {
        self.usd = usage["usd"].as_f64().or(self.usd);
        stream(peer, json!({"type": "message_start", "message": {"model": "opus", "usage": {"input_tokens": 100}}}));
        stream(peer, json!({"type": "message_delta", "delta": {}, "usage": {"output_tokens": 10}}));
    }

    fn is_cancel(&self, message: &Value) -> bool {
        message["request"]["subtype"] == "interrupt"
    }
}
