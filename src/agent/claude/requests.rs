//! Answers Claude Code's requests. Every one gets a reply, so that nothing hangs.

use serde_json::{Map, Value, json};

use super::turn::tool_call;
use crate::agent::{Ask, Link, text};

pub async fn answer(link: &Link, is_asking: bool, message: Value) -> Value {
    let (id, request) = (&message["request_id"], &message["request"]);
    let response = match request["subtype"].as_str() {
        Some("can_use_tool") => Some(verdict(link, is_asking, request).await),
        _ => None,
    };
    let response = response.map_or(
        json!({"subtype": "error", "request_id": id, "error": "not supported"}),
        |response| json!({"subtype": "success", "request_id": id, "response": response}),
    );
    json!({"type": "control_response", "response": response})
}

async fn verdict(link: &Link, is_asking: bool, request: &Value) -> Value {
    let mut input = request["input"].clone();
    let call = tool_call(&request["tool_use_id"], &request["tool_name"], &input);
    if call.name == "AskUserQuestion" {
        let answers = link.answers(&call, &request["input"]["questions"]).await.into_iter();
        let answers: Map<_, _> = answers.map(|(asked, answer)| (text(&asked["question"]), answer.into())).collect();
        if answers.is_empty() {
            return json!({"behavior": "deny", "message": "Nobody answered. Go on as you think best."});
        }
        input["answers"] = answers.into();
    } else if !link.permits(if is_asking { Ask::Exception } else { Ask::Permission }(call, input.clone())).await {
        return json!({"behavior": "deny", "message": "This task's access does not allow that. Go on without it."});
    }
    json!({"behavior": "allow", "updatedInput": input})
}
