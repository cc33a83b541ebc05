//! The parents' config files, git's output and the journal of an apply.

use std::path::Path;

use serde_json::{Value, json};

use super::FuzzTarget;
use crate::parents::formats::{Fragment, patches};
use crate::parents::receipt::Receipt;
use crate::workspace::journal::Steps;
use crate::workspace::tree;

pub const TARGETS: &[FuzzTarget] = &[
    FuzzTarget {
        check: |saved| edits(&Fragment::Toml(json!({"servers": {"errand": server()}})), saved),
        seeds: &[
            "model = 'café' # mine\r\n\r\n[servers.other]\r\ncommand = \"x\"\r\n\r\n[tui]\r\na.b = [1, 2]\r\n",
            "servers = { other = { command = 'x' } }\n",
            "servers.other.command = 'x'\nservers.errand.command = 'old'\n",
            "[servers]\nerrand = { args = [] }\nother = 1\n",
            "# above\n[servers.errand]\ncommand = 'old'\n\n[servers.errand.env]\nMINE = '''\n1'''\n[[list]]\na = 1\n",
        ],
    },
    FuzzTarget {
        check: |saved| edits(&Fragment::Json(settings()), saved),
        seeds: &[
            "\u{feff}{\"n\":1.50,\"servers\":{\"other\":{\"a\":\"\\u00e9\"}},\"permissions\":{\"allow\":[\"mine\"]}}",
        ],
    },
    FuzzTarget {
        check: |saved| edits(&Fragment::Jsonc(settings()), saved),
        seeds: &["// mine\n", "{\n\t// mine\n\t\"servers\": {\"errand\": {\"args\": 1}, /* b */ \"c\": [],},\n}\n"],
    },
    FuzzTarget {
        check: |saved| edits(&Fragment::Patches(json!([{"insert": [{"id": "errand", "config": server()}]}])), saved),
        seeds: &[
            "# mine\n[]\n",
            "---\n  - id: a # mine\n    off: !!js a === 'b'\n...\n",
            "[{\"id\": \"mine\"}]\n",
            "- id: a\n  text: |\n    mine\n- {id: b}\n",
        ],
    },
    FuzzTarget { check: changed_files, seeds: &["a b\0é\nc", ":100644 100644 1 2 R90\0old\0new\0"] },
    FuzzTarget {
        check: journal,
        seeds: &[r#"{"removals":[{"Unix":[97,47,46,98]}],"additions":[[{"Unix":[255]},[1,2,3,4]]],"new_folders":[]}"#],
    },
];

fn server() -> Value {
    json!({"command": "/Zoë's \"home\"/errand", "args": ["mcp"], "env": {"A": "b"}})
}

fn settings() -> Value {
    json!({"servers": {"errand": server()}, "permissions": {"allow": ["mcp__errand"]}})
}

/// Installing is refused, or it takes effect once and keeps the user's settings, and so does uninstalling.
fn edits(fragment: &Fragment, saved: &[u8]) -> bool {
    let Ok(saved) = std::str::from_utf8(saved) else { return false };
    let Ok(before) = fragment.remove_from(saved) else { return false };
    let users = users_settings(fragment, saved);
    assert_eq!(users_settings(fragment, &before), users, "uninstall from {saved:?} gave {before:?}");
    let Ok(installed) = fragment.add_to(saved) else { return false };
    assert_eq!(fragment.add_to(&installed).as_ref(), Ok(&installed), "a second install on {saved:?}");
    assert_eq!(users_settings(fragment, &installed), users, "install on {saved:?} gave {installed:?}");
    let removed = fragment.remove_from(&installed).unwrap_or_else(|cause| panic!("{cause}: {installed:?}"));
    assert_eq!(users_settings(fragment, &removed), users, "uninstall from {installed:?} gave {removed:?}");
    let mut receipt = Receipt::default();
    receipt.remember(Some(saved), &installed);
    assert!(receipt.restore(&installed).is_none_or(|restored| restored == saved));
    true
}

/// Each value that is not errand's, with its keys. Null and what is empty say nothing.
fn users_settings(fragment: &Fragment, text: &str) -> Vec<String> {
    fn leaves(value: &Value, keys: &str) -> Vec<String> {
        match value {
            _ if value.is_null() || value == "mcp__errand" || keys == "/servers/errand" => Vec::new(),
            Value::Object(fields) => {
                fields.iter().flat_map(|(key, inner)| leaves(inner, &format!("{keys}/{key}"))).collect()
            }
            Value::Array(items) => items.iter().flat_map(|item| leaves(item, keys)).collect(),
            leaf => vec![format!("{keys} = {leaf}")],
        }
    }
    let document = fragment.read(text).unwrap_or_else(|cause| panic!("{cause}: {text:?}"));
    let Fragment::Patches(_) = fragment else { return leaves(&document, "") };
    let all = patches::parse(&text.trim_start_matches('\u{feff}').replace("\r\n", "\n")).unwrap();
    let own = document.as_array().unwrap();
    all.iter().filter(|patch| !own.contains(patch)).flat_map(|patch| leaves(patch, "")).collect()
}

/// Any bytes can be read as git's output, and any names in it come out as they went in.
fn changed_files(bytes: &[u8]) -> bool {
    tree::parse(bytes);
    let names: Vec<&[u8]> = bytes.split(|byte| *byte == 0).filter(|name| !name.is_empty()).collect();
    let record = |names: &[&[u8]]| {
        let about: &[u8] = if names.len() == 2 { b":100644 100755 1 2 R90" } else { b":000000 120000 0 2 A" };
        [&[about], names, &[b""]].concat().join(&0)
    };
    let entries = tree::parse(&names.chunks(2).flat_map(record).collect::<Vec<u8>>());
    let versions = entries.iter().flat_map(|entry| entry.before.iter().chain(&entry.after));
    assert_eq!(versions.map(|version| version.path.as_os_str().as_encoded_bytes()).collect::<Vec<_>>(), names);
    true
}

/// No step of a damaged journal leads out of the project.
fn journal(bytes: &[u8]) -> bool {
    let Some(Steps { removals, additions, new_folders }) = Steps::parse(bytes) else { return false };
    for path in additions.into_iter().map(|(path, _)| path).chain(removals).chain(new_folders) {
        let place = Path::new("/project").join(path);
        assert!(place.parent().unwrap().starts_with("/project") && place.iter().all(|part| part != ".."));
    }
    true
}
