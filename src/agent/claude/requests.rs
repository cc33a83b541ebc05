//! Answers Claude Code's requests. Every one gets a reply, so that nothing hangs.

use serde::Deserialize;
use serde_json::{Map, Value, json};

use super::messages::{self, ClaudeRequest, ToolUseRequest};
use super::turn::tool_call;
use crate::agent::asking::AgentQuestion;
use crate::agent::{Ask, Link, Update};
use crate::task::ToolCall;

pub async fn answer(link: &Link, id: Value, request: Value) -> Value {
    let refusal = |reason: &str| json!({"subtype": "error", "request_id": id, "error": reason});
    let response = match messages::parse("request", request) {
        Ok(ClaudeRequest::CanUseTool(request)) => {
            let verdict = verdict(link, request).await;
            json!({"subtype": "success", "request_id": id, "response": verdict})
        }
        Ok(ClaudeRequest::Unknown) => refusal("not supported"),
        Err(error) => {
            link.report(Update::Log(format!("{error}\n")));
            refusal(&error.message)
        }
    };
    json!({"type": "control_response", "response": response})
}

async fn verdict(link: &Link, request: ToolUseRequest) -> Value {
    let mut input = Value::Object(request.input);
    let call = tool_call(request.tool_use_id, request.tool_name, &input);
    if call.name == "AskUserQuestion" {
        let answers = answers_by_question(link, &call, &input["questions"]).await;
        if answers.is_empty() {
            return json!({"behavior": "deny", "message": "Nobody answered. Go on as you think best."});
        }
        input["answers"] = answers.into();
    } else if !link.permits(Ask::Permission(call, input.clone())).await {
        return json!({"behavior": "deny", "message": "This task's access does not allow that. Go on without it."});
    }
    json!({"behavior": "allow", "updatedInput": input})
}

/// Puts the questions one by one, up to the first that gets no answer.
async fn answers_by_question(link: &Link, call: &ToolCall, questions: &Value) -> Map<String, Value> {
    let mut answers = Map::new();
    for question in questions.as_array().into_iter().flatten() {
        let question = match AgentQuestion::deserialize(question) {
            Ok(question) => question,
            Err(cause) => {
                link.report(Update::Log(format!("cannot read the agent's question: {cause}\n")));
                break;
            }
        };
        let wording = question.question.clone();
        let Some(answer) = link.answer_to(call, question).await else { break };
        answers.insert(wording, answer.into());
    }
    answers
}
