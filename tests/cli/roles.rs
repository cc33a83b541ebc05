//! Roles, and a model for each provider.

use crate::support::*;

const SECURITY: &str = "---\ndescription: Looks for holes\nprovider: claude_code\nmodel: opus\neffort: high\naccess: write\n---\nThink like an intruder.\n";

fn plans(world: &World, flags: &[&str]) -> Value {
    world.json(&[&["run", "--dry-run", "Go"], flags].concat())
}

#[track_caller]
fn settings(world: &World, flags: &[&str]) -> Value {
    let plan = plans(world, flags);
    let prompt = world.prompt_of(&[&["run", "Go"], flags].concat());
    json!([plan["provider"], plan["model"], plan["access"], prompt.contains("Think like an intruder.")])
}

#[test]
fn a_role_fills_in_what_the_request_leaves_out() {
    let world = World::new();
    world.configure("default_provider = 'fake'\n[providers.guard]\nextends = 'claude_code'\nrole = 'security'");
    world.write("~/.config/errand/roles/security.md", SECURITY);
    assert_eq!(settings(&world, &["--role=security"]), json!(["claude_code", "opus", "write", true]));
    assert_holds(&plans(&world, &["--role=security"])["command"].to_string(), "high");
    assert_eq!(
        settings(&world, &["--role=security", "--model=haiku", "--access=read"]),
        json!(["claude_code", "haiku", "read", true])
    );
    assert_eq!(settings(&world, &["--role=security", "-p=fake", "--access=none"]), json!(["fake", null, "none", true]));
    assert_eq!(settings(&world, &["-p=guard"]), json!(["guard", "opus", "write", true]));
    assert_error(&plans(&world, &["--role=security", "-p=fake"]), "access_not_allowed");
    assert_holds(&assert_error(&plans(&world, &["--role=../security"]), "invalid_request"), "Choose one of security.");
}

#[test]
fn the_users_agent_files_are_roles_and_a_repositorys_are_not() {
    let world = World::new();
    let agent = "---\nname: intruder\ndescription: Use it when: asked\ntools: Read, Grep\nmodel: sonnet\ncolor: red\n---\nThink like an intruder.";
    world.write("~/.claude/agents/team/hacker.md", agent);
    world.write("~/.claude/agents/plain.md", "---\nmodel: inherit\n---\nBe plain.");
    world.write(".claude/agents/strangers.md", "Be strange.");
    assert_eq!(settings(&world, &["--role=intruder"]), json!(["claude_code", "sonnet", "read", true]));
    assert_eq!(settings(&world, &["--role=plain"]), json!(["claude_code", null, "read", false]));
    assert_error(&plans(&world, &["--role=strangers"]), "invalid_request");
    assert_holds(&world.errand(&["roles"]).stdout, "Use it when: asked");

    let mut mcp = world.mcp(&[]);
    assert_holds(mcp.hello["instructions"].as_str().unwrap(), "plain, intruder");
    assert_eq!(mcp.call("router_status", json!({}))["roles"][1]["description"], "Use it when: asked");
    assert_eq!(mcp.call("subagent_fake", json!({"prompt": "hi", "role": "intruder"}))["state"], "succeeded");
    assert!(world.prompts().iter().any(|prompt| prompt.contains("Think like an intruder.") && prompt.ends_with("hi")));
}

#[test]
fn a_role_file_works_as_people_save_it_or_is_refused_by_name() {
    let world = World::new();
    let utf16 = [0xff, 0xfe].into_iter().chain(SECURITY.encode_utf16().flat_map(u16::to_le_bytes)).collect();
    for bytes in [
        format!("\u{feff}{}", SECURITY.replace('\n', "\r\n")).into_bytes(),
        format!("\n{SECURITY}").into_bytes(),
        utf16,
    ] {
        world.write("~/.config/errand/roles/Security.md", bytes);
        assert_eq!(settings(&world, &["--role=security"]), json!(["claude_code", "opus", "write", true]));
    }
    for (text, cause) in [
        (SECURITY.replace("access:", "acess:"), "the key `acess`"),
        (SECURITY.replace("write", "all"), "unknown variant `all`"),
        (SECURITY.replace("\n---\n", "\n"), "between two `---` lines"),
        (format!("---\n{SECURITY}"), "between two `---` lines"),
        (SECURITY.replacen("---\n", "", 1), "between two `---` lines"),
        ("x".repeat(70_000), "over 64 KiB"),
    ] {
        world.write("~/.config/errand/roles/Security.md", text);
        let said = assert_error(&plans(&world, &["--role=security"]), "invalid_config");
        assert!(said.contains(cause) && said.contains("Security.md"), "{said}");
    }
}

#[test]
fn a_follow_up_keeps_its_role_and_a_thread_hears_it_once() {
    let world = World::new();
    let can = json!({"agentCapabilities": {"loadSession": true}});
    world.configure(&format!("[providers.fake]\n{}", fake_options(&[("hello", can)])));
    world.write("~/.config/errand/roles/security.md", "Think like an intruder.");
    world.run("fake", json!("Go"), &["--role=security", "--id=once"]);
    world.run("fake", json!("Go"), &["--role=security", "--id=kept", "--keep"]);
    assert_eq!(
        [settings(&world, &["--continue=once"])[3].take(), settings(&world, &["--continue=kept"])[3].take()],
        [true, false]
    );
}

#[test]
fn each_provider_gets_its_own_model() {
    let world = World::new();
    let planned =
        plans(&world, &["-p", "claude_code:opus", "-p", "fake", "-p", "fake:local/qwen:7b", "--model", "shared"]);
    let models: Vec<_> =
        planned["tasks"].as_array().unwrap().iter().map(|plan| plan["model"].as_str().unwrap()).collect();
    assert_eq!(models, ["opus", "shared", "local/qwen:7b"]);
    assert_eq!(settings(&world, &["-p", "claude_code:haiku"])[1], "haiku");
    assert_error(&plans(&world, &["-p", "claude_code:--help"]), "invalid_request");
}

#[test]
fn a_role_that_a_follow_up_names_sets_its_access_and_model() {
    let world = World::new();
    world.write("~/.config/errand/roles/ask.md", "---\nprovider: claude_code:haiku\naccess: read\n---\n");
    world.write("~/.config/errand/roles/broken.md", "---\naccess: all\n---\n");
    world.run("claude_code", json!("Go"), &["--id=first", "--access=write", "--model=opus"]);
    assert_eq!(settings(&world, &["--continue=first", "--role=ask"]), json!(["claude_code", "haiku", "read", false]));
    assert_holds(&world.errand(&["roles"]).ok().stderr, "broken.md");
}

#[test]
fn a_thread_is_told_the_rules_that_have_changed_since_its_last_turn() {
    let world = World::new();
    let can = json!({"agentCapabilities": {"loadSession": true}});
    world.configure(&format!("[providers.fake]\n{}", fake_options(&[("hello", can)])));
    world.write("AGENTS.md", "The first rule.");
    world.run("fake", json!("Go"), &["--id=kept", "--keep"]);
    world.write("CLAUDE.md", "The second rule.");
    let told = || world.prompt_of(&["run", "--continue=kept", "Go"]);
    let prompt = told();
    assert!(prompt.contains("The second rule.") && !prompt.contains("The first rule."), "{prompt}");
    assert!(!told().contains(" rule."));
}
