//! The sessions of an ACP fake whose `--hello` has `loadSession`. Each is a file `~/.fake/ID.session`
//! with its `cwd` and `prompts`, which tests write too.

use serde_json::{Value, json};

use crate::acp::update;
use crate::peer::{self, Peer, with};

/// The reply, if the request is about keeping sessions.
pub fn serve(request: &Value, peer: &Peer) -> Option<Value> {
    let (method, params) = (request["method"].as_str()?, &request["params"]);
    let (id, new_id) = (params["sessionId"].as_str().unwrap_or_default(), format!("s{}", std::process::id()));
    match (method, load(id)) {
        ("session/new", _) => Some(save(&new_id, &json!({"cwd": params["cwd"], "prompts": []}))),
        ("session/fork", Some(session)) => Some(save(&new_id, &session)),
        ("session/delete", Some(_)) => std::fs::remove_file(file(id)).ok().map(|()| json!({})),
        ("session/list", _) => Some(json!({"sessions": list()})),
        ("session/load", Some(session)) => {
            for prompt in session["prompts"].as_array()? {
                update(peer, json!({"sessionUpdate": "user_message_chunk", "content": {"text": prompt}}));
                update(peer, json!({"sessionUpdate": "agent_message_chunk", "content": {"text": "an old answer"}}));
            }
            let cost = json!({"amount": session["prompts"].as_array()?.len(), "currency": "USD"});
            update(peer, json!({"sessionUpdate": "usage_update", "cost": cost}));
            Some(json!({}))
        }
        ("session/set_model", _) => Some(json!({})),
        ("session/prompt", Some(mut session)) => {
            session["prompts"].as_array_mut()?.push(params["prompt"][0]["text"].clone());
            save(id, &session);
            None
        }
        _ => None,
    }
}

fn file(id: &str) -> std::path::PathBuf {
    peer::file(&format!("{id}.session"))
}

fn load(id: &str) -> Option<Value> {
    serde_json::from_slice(&std::fs::read(file(id)).ok()?).ok()
}

fn save(id: &str, session: &Value) -> Value {
    std::fs::write(file(id), session.to_string()).unwrap();
    json!({"sessionId": id})
}

/// Of every directory, by id.
fn list() -> Vec<Value> {
    let names = std::fs::read_dir(peer::file("")).unwrap().map(|entry| entry.unwrap().file_name());
    let mut ids: Vec<String> = names.filter_map(|name| Some(name.to_str()?.strip_suffix(".session")?.into())).collect();
    ids.sort();
    ids.iter().map(|id| with(json!({"sessionId": id}), &load(id).unwrap())).collect()
}
