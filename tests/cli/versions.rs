//! Each built-in manifest's versions, against agents that state older, newer and unreadable ones.

use crate::support::*;

const STARTED: [&str; 6] = ["claude_code", "codex", "copilot", "gemini_copilot", "opencode", "dsh"];

/// A headless DSH that records like the fake agent.
const DSH: &str = r#"#!/bin/sh
echo "{\"type\": \"ready\", \"version\": \"$1\"}"
read -r plan && read -r prompt || exit
printf '%s\n' "$prompt" > ~/.fake/dsh.jsonl
echo '{"type": "text", "text": "Done"}'
echo '{"type": "end", "state": "completed"}'
read -r rest
"#;

/// The provider's own manifest, on a program that states this version.
fn world(provider: &str, version: &str, settings: &str) -> World {
    let world = World::new();
    let fake = |protocol, hello: Value| json!([fake_agent(), protocol, format!("--hello={hello}")]);
    let name = if provider == "opencode" { "OpenCode" } else { "Copilot" };
    let command = match provider {
        "claude_code" => fake("claude", json!({"claude_code_version": version})),
        "codex" => fake("codex", json!({"version": version})),
        "dsh" => json!([world.write_program("~/bin/dsh", DSH), version]),
        _ => fake("acp", json!({"agentInfo": {"name": name, "version": version}})),
    };
    world.configure(&format!(
        "[providers.{provider}]\nenabled = true\ncommand = {command}\nstate_dirs = ['~/.fake']\n{settings}"
    ));
    world
}

fn checkup(world: &World, provider: &str) -> Value {
    world.json(&["doctor", "-p", provider])["providers"][0].clone()
}

fn received(world: &World) -> String {
    json!(world.records()).to_string()
}

#[test]
fn an_older_or_unreadable_version_is_refused_before_it_learns_the_task() {
    for provider in STARTED {
        for (version, next_step) in [("0.1.0-rc.6", "npm install"), ("nightly", "min_version")] {
            let world = world(provider, version, "");
            let message = assert_error(&world.run(provider, "Find the heron".into(), &[]), "unsupported_version");
            assert_holds(&message, version);
            assert_holds(&message, next_step);
            assert_error(&checkup(&world, provider), "unsupported_version");
            // Codex opens its thread in the repository, which an older one might trust.
            assert!(!received(&world).contains("heron") && !received(&world).contains("thread/start"), "{provider}");
        }
    }
}

#[test]
fn a_newer_version_runs_and_doctor_calls_it_untested() {
    for provider in STARTED {
        let world = world(provider, "v99.0.0-beta.1", "");
        let result = world.run(provider, json!([{"say": "Done"}]), &[]);
        assert_eq!((&result["state"], &result["output"]), (&json!("succeeded"), &json!("Done")), "{result}");
        assert_holds(&world.errand(&["doctor", "-p", provider]).ok().stdout, "untested");
    }
}

#[test]
fn the_user_may_run_a_build_without_a_version() {
    let checkup = checkup(&world("opencode", "local", "min_version = '0.0.0'"), "opencode");
    assert_eq!((&checkup["ready"], &checkup["untested"]), (&json!(true), &json!(true)), "{checkup}");
}
