//! ACP. With `agentInfo.name` "Copilot" in `--hello`, it sends Copilot's raw events too.

use serde_json::{Value, json};

use crate::peer::{self, Peer, with};
use crate::script::{Ending, Script, Speaker};
use crate::sessions;

struct Acp {
    is_copilot: bool,
    calls: u64,
    servers: Value,
}

pub fn serve(peer: &mut Peer) {
    let hello = peer::option("hello");
    let mut agent = Acp { is_copilot: hello["agentInfo"]["name"] == "Copilot", calls: 0, servers: Value::Null };
    let mut script = Script::start(peer, &mut agent);
    let models = json!([{"value": "small", "name": "Small"}, {"value": "large", "name": "Large"}]);
    // As Copilot does, it begins with the model that it was started with.
    let launched = std::env::args().find_map(|argument| argument.strip_prefix("--model=").map(String::from));
    let current = launched.as_deref().unwrap_or("small");
    let options = json!([{"id": "model", "name": "Model", "category": "model", "type": "select", "currentValue": current, "options": models}]);
    loop {
        let request = peer.receive_where(|message| message["id"] != Value::Null && message["method"].is_string());
        let params = &request["params"];
        if params["mcpServers"].is_array() {
            agent.servers = params["mcpServers"].clone();
        }
        let kept = hello["agentCapabilities"]["loadSession"].as_bool().and_then(|_| sessions::serve(&request, peer));
        let mut result = match request["method"].as_str().unwrap() {
            _ if kept.is_some() => kept.unwrap(),
            "initialize" => {
                with(json!({"protocolVersion": 1, "agentInfo": {"name": "fake", "version": "1.2.3"}}), &hello)
            }
            "session/new" => with(json!({"sessionId": "s", "configOptions": options}), &hello["session"]),
            "session/set_config_option"
                if models.as_array().unwrap().iter().any(|model| model["value"] == params["value"]) =>
            {
                json!({})
            }
            "session/prompt" => match script.turn(params["prompt"][0]["text"].as_str().unwrap(), peer, &mut agent) {
                Ending::Done(changes) => with(json!({"stopReason": "end_turn"}), &changes),
                Ending::Cancelled => json!({"stopReason": "cancelled"}),
            },
            _ => json!({"error": {"code": -32602, "message": "Invalid params"}}),
        };
        peer.send(match result.as_object_mut().unwrap().remove("error") {
            Some(error) => json!({"jsonrpc": "2.0", "id": request["id"], "error": error}),
            None => json!({"jsonrpc": "2.0", "id": request["id"], "result": result}),
        });
    }
}

pub fn update(peer: &Peer, update: Value) {
    peer.send(json!({"jsonrpc": "2.0", "method": "session/update", "params": {"sessionId": "s", "update": update}}));
}

fn raw_event(peer: &Peer, kind: &str, data: Value) {
    let params = json!({"sessionId": "s", "type": kind, "data": data});
    peer.send(json!({"jsonrpc": "2.0", "method": "github.com/copilot/sessionEvent", "params": params}));
}

impl Acp {
    fn next_id(&mut self) -> String {
        self.calls += 1;
        format!("call-{}", self.calls)
    }
}

impl Speaker for Acp {
    fn say(&mut self, peer: &Peer, text: &str) {
        update(peer, json!({"sessionUpdate": "agent_message_chunk", "content": {"type": "text", "text": text}}));
        if self.is_copilot {
            raw_event(
                peer,
                "assistant.message",
                json!({"messageId": self.next_id(), "content": text, "toolRequests": []}),
            );
        }
    }

    fn tool(&mut self, peer: &Peer, call: &Value) {
        let id = self.next_id();
        update(
            peer,
            json!({"sessionUpdate": "tool_call", "toolCallId": id, "title": call["title"].as_str().unwrap_or("A call"), "kind": call["kind"], "rawInput": call["input"]}),
        );
        if call["status"].is_string() {
            update(peer, json!({"sessionUpdate": "tool_call_update", "toolCallId": id, "status": call["status"]}));
        }
    }

    fn ask(&mut self, peer: &Peer, call: &Value) {
        let id = self.next_id();
        let locations: Vec<Value> = call["path"].as_str().map(|path| json!({"path": path})).into_iter().collect();
        let input = with(json!({"path": call["path"]}), &call["input"]);
        let title = call["title"].as_str().unwrap_or("A request");
        let call =
            json!({"toolCallId": id, "title": title, "kind": call["kind"], "locations": locations, "rawInput": input});
        // Neither ids nor order say what an option does.
        let options = [("1", "allow_always"), ("no", "reject_once"), ("yes", "allow_once")]
            .map(|(id, kind)| json!({"optionId": id, "name": id, "kind": kind}));
        let params = json!({"sessionId": "s", "toolCall": call, "options": options});
        peer.send(json!({"jsonrpc": "2.0", "id": id, "method": "session/request_permission", "params": params}));
        peer.receive_where(|message| message["id"] == id);
    }

    /// `{"credits": N}` as Copilot reports a response, or `{"usd": N}` as a running total.
    fn spend(&mut self, peer: &Peer, usage: &Value) {
        if usage["usd"].is_number() {
            return update(
                peer,
                json!({"sessionUpdate": "usage_update", "used": 1, "size": 9, "cost": {"amount": usage["usd"], "currency": "USD"}}),
            );
        }
        let credits = usage["credits"].as_f64().map(|credits| json!({"totalNanoAiu": (credits * 1e9) as i64}));
        raw_event(
            peer,
            "assistant.usage",
            with(json!({"model": "small", "inputTokens": 100, "outputTokens": 10, "copilotUsage": credits}), usage),
        );
    }

    fn call(&mut self, peer: &Peer, call: &Value) {
        let server = self.servers.as_array().unwrap().iter().find(|server| server["name"] == call["server"]);
        let result = server.map_or("no such server".into(), |server| crate::mcp::call(server, call));
        self.say(peer, &format!("{result}\n"));
    }

    fn shell_tool(&mut self, line: &str) -> Option<String> {
        let server = self.servers.as_array()?.iter().find(|server| server["name"] == "errand")?;
        let told = crate::mcp::call(server, &json!({"tool": "shell", "arguments": {"command": line}}));
        Some(told.rsplit_once("[exit status ").map_or(&*told, |(output, _)| output).into())
    }

    fn is_cancel(&self, message: &Value) -> bool {
        message["method"] == "session/cancel"
    }
}
