//! Texts from agents, and the short values that callers send.

use std::path::Path;

use axum::http::header::{AUTHORIZATION, HOST, HeaderMap, HeaderValue, ORIGIN};
use serde_json::{Value, json};

use super::FuzzTarget;
use crate::agent::clip;
use crate::doors::http::guard;
use crate::doors::json_rpc::{self, ClientInput};
use crate::policy::environment::url_password;
use crate::policy::{self, schema};
use crate::router::spending;
use crate::task::limits::LABEL_BYTES;
use crate::task::{Cap, Interval, Request, Scrubber, Secrets, text};

pub const TARGETS: &[FuzzTarget] = &[
    FuzzTarget {
        check: clipping,
        seeds: &[r#"{"a":["é\"\\\n\u0001 a longer text 😀",1],"b":"\ud83d\ude00 and more"}"#],
    },
    FuzzTarget {
        check: headers,
        seeds: &["localhost:1\nhttp://localhost:1\nBearer abc", "[::1]\nhttp://[::1]\nbearer  x"],
    },
    FuzzTarget {
        check: |bytes| scrubbing(&lossy(bytes)),
        seeds: &["0123456789abcdefgh\0é 01234\u{1b}[0m5678\x009abcdefgh\n"],
    },
    FuzzTarget { check: |bytes| showing(&lossy(bytes)), seeds: &["at line 2\n “a”\u{1b}[31m\r\n\u{9b}\t"] },
    FuzzTarget { check: |bytes| cap(&lossy(bytes)), seeds: &[r#"{"usd":0.015,"credits":3,"tokens":1e6}"#] },
    FuzzTarget {
        check: |bytes| time(&lossy(bytes)),
        seeds: &["1h 30m", "0.5", "today", "2026-03-01", "2026-03-01T14:00"],
    },
    FuzzTarget { check: |bytes| id(&lossy(bytes)), seeds: &["review-1.a_b"] },
    FuzzTarget { check: |bytes| address(&lossy(bytes)), seeds: &["p%40ss:word"] },
    FuzzTarget { check: |bytes| answer(&lossy(bytes)), seeds: &["Here:\n```json\n[1]\n```\n", "So:\n\n[\"```\"]"] },
    FuzzTarget { check: client_message, seeds: &[r#"{"id":1,"method":"m","params":["\ud83d é \\ud83d",{"a":1e9}]}"#] },
];

fn lossy(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes).into_owned()
}

/// Clipping part of a line changes nothing, and what was JSON stays JSON, with the start of each string.
fn clipping(bytes: &[u8]) -> bool {
    fn starts(whole: &Value, kept: &Value) -> bool {
        match (whole, kept) {
            (Value::String(whole), Value::String(kept)) => whole.starts_with(kept) && kept.len() >= whole.len().min(4),
            (Value::Array(whole), Value::Array(kept)) => {
                whole.len() == kept.len() && whole.iter().zip(kept).all(|(whole, kept)| starts(whole, kept))
            }
            // Keys are cut too, and may then fall together.
            (Value::Object(_), Value::Object(_)) => true,
            _ => whole == kept,
        }
    }
    let mut whole = bytes.to_vec();
    let mut arriving = bytes[..bytes.len() / 2].to_vec();
    clip::clip(&mut whole, 16, 4);
    clip::clip_start(&mut arriving, 16, 4);
    arriving.extend(&bytes[bytes.len() / 2..]);
    clip::clip(&mut arriving, 16, 4);
    assert!(whole.len() <= bytes.len());
    let Ok(value) = serde_json::from_slice(bytes) else { return false };
    assert!(starts(&value, &serde_json::from_slice(&whole).unwrap()));
    assert_eq!(lossy(&arriving), lossy(&whole));
    true
}

/// Good JSON is taken as it is, and a request with any params is taken or refused under its id.
fn client_message(bytes: &[u8]) -> bool {
    if let ClientInput::Refused(error) = json_rpc::read([br#"{"id":7,"params":["#, bytes].concat()) {
        // The params may close their list, and give another id.
        assert!(error["id"] == 7 || lossy(bytes).contains(']'), "{error}");
    }
    let ClientInput::Json(message) = json_rpc::read(bytes.to_vec()) else { return false };
    assert!(serde_json::from_slice::<Value>(bytes).ok().is_none_or(|plain| plain == message));
    true
}

/// Only loopback gets in, as a browser's own parser reads the host, and a bearer is a part of its header.
fn headers(bytes: &[u8]) -> bool {
    let values = bytes.split(|byte| *byte == b'\n').map_while(|line| HeaderValue::from_bytes(line).ok());
    let headers: HeaderMap = [HOST, ORIGIN, AUTHORIZATION].into_iter().zip(values).collect();
    let header = |name| headers.get(name).map(|value| lossy(value.as_bytes()));
    let bearer = guard::bearer(&headers);
    assert!(bearer.is_empty() || header(AUTHORIZATION).is_some_and(|all| all[6..].trim() == bearer));
    if guard::check_origin(&headers).is_err() {
        return false;
    }
    let addresses = header(ORIGIN).into_iter().chain(header(HOST).map(|host| format!("http://{host}")));
    for address in addresses.filter_map(|address| url::Url::parse(&address).ok()) {
        assert!(matches!(address.host_str(), Some("localhost" | "127.0.0.1" | "[::1]")), "{address}");
    }
    !bearer.is_empty()
}

/// A secret, and then chunks, with NUL between them.
fn scrubbing(input: &str) -> bool {
    let Some((secret, chunks)) = input.split_once('\0').filter(|(secret, _)| (1..64).contains(&secret.len())) else {
        return false;
    };
    let secrets = Secrets::new([secret.to_owned()]);
    let mut scrubber = Scrubber::new(secrets.clone());
    let streamed = chunks.split('\0').map(|chunk| scrubber.push(chunk)).collect::<String>() + &scrubber.finish();
    assert_eq!(streamed, secrets.scrub(&chunks.replace('\0', "")));
    assert!(streamed.split("[redacted]").all(|shown| !shown.contains(secret)), "{streamed:?}");
    assert!(!streamed.contains(|c: char| c.is_control() && !"\n\r\t".contains(c)), "{streamed:?}");
    streamed.contains("[redacted]")
}

fn showing(said: &str) -> bool {
    let label = text::label(said);
    let visible = text::visible(said);
    assert!(label.len() <= LABEL_BYTES + '…'.len_utf8() && !label.contains(char::is_control));
    assert_eq!(visible.chars().count(), said.chars().count());
    assert!(!visible.replace("\r\n", "").contains(|c: char| c.is_control() && !"\n\t".contains(c)));
    let explained = text::explain_syntax(said, said);
    assert!(explained.starts_with(said));
    explained != said
}

/// A cap is stored and sent as JSON, and must come back as it was.
fn cap(json: &str) -> bool {
    let Ok(cap) = serde_json::from_str::<Cap>(json) else { return false };
    assert!(cap.iter().all(|(unit, count)| count >= 0 && !unit.show(count).contains(['-', 'N'])));
    assert_eq!(serde_json::from_value::<Cap>(json!(cap)).unwrap(), cap);
    true
}

fn time(written: &str) -> bool {
    let now = "2026-03-29T12:00[+01:00]".parse().unwrap();
    let [since, until] = [0, 1].map(|days_later| spending::moment(written, &now, days_later).ok());
    assert!(since.zip(until).is_none_or(|(since, until)| since <= until));
    let Ok(interval) = written.parse::<Interval>() else { return since.is_some() };
    assert_eq!(interval.to_string().parse(), Ok(interval));
    std::time::Instant::now().checked_add(interval.0).unwrap();
    true
}

/// A task's id goes into paths, addresses and command lines as it is.
fn id(id: &str) -> bool {
    let is_taken = policy::check_request(&Request {
        head: crate::task::RequestHead { id: Some(id.into()), prompt: "Go".into(), ..Default::default() },
        ..Request::default()
    })
    .is_ok();
    if is_taken {
        assert_eq!(Path::new(id).file_name(), Some(id.as_ref()));
        assert_eq!(url::Url::parse(&format!("http://localhost/{id}")).unwrap().path(), format!("/{id}"));
        assert!(shlex::split(id) == Some(vec![id.into()]) && !id.starts_with('-'));
    }
    is_taken
}

/// Whatever a proxy's password is, it is found.
fn address(password: &str) -> bool {
    url_password(password);
    let is_valid = !password.contains('/');
    for address in [format!("http://me:{password}@proxy/a@b"), format!("me:{password}@proxy:3128")] {
        assert!(!is_valid || url_password(&address) == Some(password), "{address}");
    }
    is_valid
}

/// What passes for a structured answer is the agent's own text, and fits.
fn answer(said: &str) -> bool {
    let Ok(json) = schema::conform(&json!({"type": "array"}), said) else { return false };
    assert!(said.contains(&json) && serde_json::from_str::<Value>(&json).unwrap().is_array());
    true
}
