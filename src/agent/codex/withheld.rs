//! The requests that errand answers in place of the exec-server, since no setting stops Codex from making them.

use serde::Deserialize;
use serde_json::{Value, json};

use super::rpc::METHOD_NOT_FOUND;
use crate::task::Access;

pub(super) const INVALID_REQUEST: i64 = -32600;
const NOT_FOUND: i64 = -32004;
/// Where a repository keeps its skills.
const SKILLS_FOLDER: &str = "/.agents/skills";

#[derive(Deserialize)]
struct ExecServerRequest {
    id: Value,
    method: ExecServerMethod,
    /// Of any shape, since a request that cannot be read would be passed on.
    #[serde(default)]
    params: Value,
}

#[derive(Deserialize)]
enum ExecServerMethod {
    /// The look for a repository's skills, which `$name` in a prompt would bring in. Ten take fifty more requests.
    #[serde(rename = "fs/walk")]
    FindSkills,
    /// Each turn begins with one for the [`SKILLS_FOLDER`], and waits for the answer.
    #[serde(rename = "fs/getMetadata")]
    Inspect,
    /// Asks to be told when that folder appears.
    #[serde(rename = "fs/watchMissing")]
    WatchForSkills,
    /// Asks for MCP servers in the room's own Codex config, which any command can write.
    #[serde(rename = "environmentConfig/read")]
    ReadConfig,
    /// A step of a patch.
    #[serde(rename = "fs/writeFile", alias = "fs/createDirectory", alias = "fs/remove", alias = "fs/copy")]
    ChangeFile,
}

/// `None` for a message that goes to the server.
pub fn reply_to(message: &str, access: Access) -> Option<Value> {
    let ExecServerRequest { id, method, params } = serde_json::from_str(message).ok()?;
    let names_skills = params["path"].as_str().is_some_and(|path| path.ends_with(SKILLS_FOLDER));
    match method {
        ExecServerMethod::FindSkills => {
            Some(json!({"id": id, "result": {"entries": [], "errors": [], "truncated": false}}))
        }
        ExecServerMethod::Inspect if names_skills => Some(refusal(&id, NOT_FOUND, "not found")),
        ExecServerMethod::WatchForSkills => Some(json!({"id": id, "result": {"watching": false}})),
        ExecServerMethod::ReadConfig => Some(refusal(&id, METHOD_NOT_FOUND, "not supported")),
        // The sandbox would throw the change away, and the model would take it for made.
        ExecServerMethod::ChangeFile if access < Access::Write => {
            Some(refusal(&id, INVALID_REQUEST, "this task may not edit files"))
        }
        ExecServerMethod::Inspect | ExecServerMethod::ChangeFile => None,
    }
}

pub(super) fn refusal(id: &Value, code: i64, message: &str) -> Value {
    json!({"id": id, "error": {"code": code, "message": message}})
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_request_is_answered_or_passed_on() {
        for (method, params, is_answered) in [
            ("fs/getMetadata", json!({"path": "file:///project/.agents/skills"}), true),
            ("fs/getMetadata", json!({"path": "file:///project/.agents/skills/one/SKILL.md"}), false),
            ("fs/watchMissing", json!({"missing": ["file:///project/.agents/skills"]}), true),
            ("fs/readFile", json!({"path": "file:///project/file"}), false),
            // No shape of params gets a request past its refusal.
            ("fs/writeFile", json!({"path": {"uri": "file:///project/file"}}), true),
            ("environmentConfig/read", Value::Null, true),
        ] {
            let request = json!({"id": 1, "method": method, "params": params}).to_string();
            assert_eq!(reply_to(&request, Access::Read).is_some(), is_answered, "{request}");
        }
    }
}
