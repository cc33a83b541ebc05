//! What stands between an agent and its commands: the sandbox's relay, Codex's exec-server and the rules for a line.

use serde_json::Value;

use super::FuzzTarget;
use crate::agent::codex::withheld;
use crate::policy::command_rules::{self, CommandPattern, CommandRule, CommandRuleList};
use crate::policy::deny_rules::RuleEffect;
use crate::task::Access;

pub const TARGETS: &[FuzzTarget] = &[
    #[cfg(target_os = "linux")]
    FuzzTarget {
        check: relay_request,
        seeds: &[
            r#"{"kind":"Ordinary","words":[{"Unix":[45,115,104]},{"Unix":[255]}],"directory":"/a","variables":{"TERM":"x"}}"#,
        ],
    },
    FuzzTarget {
        check: exec_server_request,
        seeds: &[
            r#"{"id":1,"method":"fs/writeFile","params":{"path":"file:///a","dataBase64":""}}"#,
            r#"{"id":"a","method":"fs/getMetadata","params":{"path":"file:///a/.agents/skills"}}"#,
        ],
    },
    FuzzTarget {
        check: command_line,
        seeds: &["if A=1 timeout -k 1 5 true; then echo \"é $(git 'push' 2>&1) `a`\" | (b \\\n c) & fi"],
    },
];

/// Any bytes on the socket end in a request or an error, and a request crosses it unchanged.
#[cfg(target_os = "linux")]
fn relay_request(body: &[u8]) -> bool {
    use std::io::Write;
    use std::os::unix::net::UnixStream;

    use crate::sandbox::namespaces::frames;
    use crate::sandbox::namespaces::relay::CommandRequest;

    // All of it fits in the socket, so that writing never blocks.
    let body = &body[..body.len().min(8 * 1024)];
    let receive = |bytes: &[u8]| {
        let (mut relay, server) = UnixStream::pair().unwrap();
        relay.write_all(bytes).unwrap();
        drop(relay);
        frames::receive::<CommandRequest>(&server).map(|(request, _)| request)
    };
    let _ = receive(body);
    let frame = [&(body.len() as u32).to_le_bytes(), body].concat();
    assert!(receive(&frame[..frame.len() - 1]).is_err(), "a torn frame is no request");
    let Ok(request) = receive(&frame) else { return false };
    let (relay, server) = UnixStream::pair().unwrap();
    frames::send(&relay, &request, &[]).unwrap();
    let (again, _): (CommandRequest, _) = frames::receive(&server).unwrap();
    assert_eq!(again.is_git(), request.is_git());
    assert_eq!(serde_json::json!(again), serde_json::json!(request));
    true
}

/// Without `write`, no request to change a file is passed on, and errand's own reply has the request's id.
fn exec_server_request(bytes: &[u8]) -> bool {
    withheld::reply_to(&String::from_utf8_lossy(bytes), Access::Write);
    let Ok(request @ Value::Object(_)) = serde_json::from_slice(bytes) else { return false };
    let changes_file = ["fs/writeFile", "fs/createDirectory", "fs/remove", "fs/copy"].map(Value::from);
    match withheld::reply_to(&request.to_string(), Access::Read) {
        Some(reply) => assert!(!(request["id"].is_i64() || request["id"].is_string()) || reply["id"] == request["id"]),
        None => assert!(request.get("id").is_none() || !changes_file.contains(&request["method"]), "{request}"),
    }
    true
}

/// Nothing that follows a forbidden command hides it, and no quoted text is taken for a command.
fn command_line(bytes: &[u8]) -> bool {
    let line = String::from_utf8_lossy(bytes);
    let rules = [CommandRuleList(vec![CommandRule {
        pattern: CommandPattern::Wildcard("git push *".into()),
        effect: RuleEffect::Deny,
    }])];
    let is_forbidden = |line: &str| command_rules::forbidding(&rules, line).is_some();
    let quoted = format!("echo '{}'", line.replace('\'', r"'\''"));
    assert!(is_forbidden(&format!("git push; {line}")), "{line:?}");
    assert!(is_forbidden(&format!("{quoted}; git push")) && !is_forbidden(&quoted), "{line:?}");
    is_forbidden(&line)
}
