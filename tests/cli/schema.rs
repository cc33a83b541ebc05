//! Structured answers.

use crate::support::*;

const SCHEMA: &str = r#"{"type": "object", "properties": {"bugs": {"type": "integer"}}, "required": ["bugs"]}"#;

#[test]
fn an_answer_is_checked_retried_once_and_made_bare() {
    for provider in FAKES {
        let world = World::new();
        world.write("schema.json", format!("\u{feff}{SCHEMA}\r\n"));
        let run = |second: &str| {
            let script = json!([{"say": r#"{"bugs": "two"}"#}, {"end": {}}, {"say": second}, {"end": {}}, {"exit": 1}]);
            world.run(provider, script, &["--schema", "schema.json"])
        };

        let result = run("Sorry:\n```json\n{\"bugs\": 2}\n```");
        assert_eq!((&result["state"], &result["output"]), (&json!("succeeded"), &json!(r#"{"bugs": 2}"#)));
        let [task, retry] = world.prompts().try_into().unwrap();
        assert_holds(&task, r#""required":["bugs"]"#);
        assert_holds(&retry, r#"at `/bugs`: the value is not of type "integer""#);

        let result = run("{}");
        assert_holds(&assert_error(&result, "schema_mismatch"), r#""bugs" is a required property"#);
        assert_eq!(result["output"], "{}");
    }
}

#[test]
fn a_bad_schema_is_refused_before_anything_starts() {
    let world = World::new();
    let other = world.write("other.json", SCHEMA);
    for (schema, code) in [
        ("{".into(), "invalid_request"),
        ("[]".into(), "invalid_request"),
        (json!({"type": "text"}).to_string(), "invalid_request"),
        (json!({"$ref": format!("file://{}", other.display())}).to_string(), "invalid_request"),
        (json!({"description": "x".repeat(70_000)}).to_string(), "input_too_large"),
    ] {
        world.write("schema.json", schema);
        assert_error(&world.run("fake", json!("Hello"), &["--schema", "schema.json"]), code);
    }
    assert_holds(&assert_error(&world.run("fake", json!("Hi"), &["--schema", "none"]), "invalid_request"), "none");
    assert!(world.records().is_empty());
}

#[test]
fn a_parent_passes_a_schema_and_a_fitting_answer_needs_one_turn() {
    let world = World::new();
    let mut mcp = world.mcp(&[]);
    let schema = json!({"$ref": "#/$defs/list", "$defs": {"list": {"type": "array"}}});
    let prompt = json!([{"say": "[1]"}]).to_string();
    mcp.call("task_start", json!({"provider": "fake", "prompt": prompt, "output_schema": schema, "id": "t"}));
    assert_eq!(mcp.call("task_wait", json!({"task_ids": ["t"]}))["tasks"][0]["output"], "[1]");
    assert_eq!(world.prompts().len(), 1);
}
