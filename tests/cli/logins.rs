//! The user's route and login are followed or refused, and never swapped.

use crate::support::*;

const GATEWAY: (&str, &str) = ("ANTHROPIC_BASE_URL", "http://gateway.invalid");
const TOKEN: (&str, &str) = ("ANTHROPIC_AUTH_TOKEN", "made-up-shell-token");
const KEY: (&str, &str) = ("ANTHROPIC_API_KEY", "made-up-shell-key");
const HEADERS: (&str, &str) = ("ANTHROPIC_CUSTOM_HEADERS", "x-team: blue");
const BEDROCK: (&str, &str) = ("CLAUDE_CODE_USE_BEDROCK", "1");

fn run(world: &World, provider: &str, prompt: &str, ambient: &[(&str, &str)]) -> Value {
    let mut command = world.command(&["run", "--json", "-p", provider, "-"]);
    finish(command.envs(ambient.iter().copied()), prompt.as_bytes()).json()
}

fn save_variables(world: &World, variables: &[(&str, &str)]) {
    let env: std::collections::BTreeMap<_, _> = variables.iter().copied().collect();
    world.write("~/.claude/settings.json", json!({"env": env}).to_string());
}

#[test]
fn a_name_in_pass_env_replaces_nothing_while_it_has_no_value() {
    for ambient in [&[][..], &[(TOKEN.0, ""), (KEY.0, "")]] {
        let world = World::new();
        save_variables(&world, &[GATEWAY, (TOKEN.0, "made-up-saved-token")]);
        world.configure("providers.claude_code.pass_env = ['ANTHROPIC_API_KEY', 'ANTHROPIC_AUTH_TOKEN']");
        assert_eq!(run(&world, "claude_code", "hi", ambient)["state"], "succeeded");
        assert_eq!(world.record()[0]["env"][TOKEN.0], "made-up-saved-token");
    }

    let world = World::new();
    save_variables(&world, &[("CLAUDE_CODE_USE_NEW_CLOUD", "1")]);
    world.configure("providers.claude_code.pass_env = ['CLAUDE_CODE_USE_NEW_CLOUD']");
    assert_error(&run(&world, "claude_code", "hi", &[]), "unsupported");
}

#[test]
fn a_gateway_is_refused_without_the_key_and_headers_in_the_shell() {
    let world = World::new();
    for (saved, keys, ambient, line) in [
        (&[GATEWAY][..], "", &[TOKEN, HEADERS][..], Some(r#"["ANTHROPIC_AUTH_TOKEN", "ANTHROPIC_CUSTOM_HEADERS"]"#)),
        (&[GATEWAY], "", &[KEY], Some(r#"["ANTHROPIC_API_KEY"]"#)),
        (&[GATEWAY, TOKEN], "allow_api_key = true", &[KEY, HEADERS], Some(r#"["ANTHROPIC_CUSTOM_HEADERS"]"#)),
        (
            &[],
            "pass_env = ['ANTHROPIC_BASE_URL']",
            &[GATEWAY, KEY],
            Some(r#"["ANTHROPIC_BASE_URL", "ANTHROPIC_API_KEY"]"#),
        ),
        (&[GATEWAY], "pass_env = ['ANTHROPIC_AUTH_TOKEN', 'ANTHROPIC_CUSTOM_HEADERS']", &[TOKEN, HEADERS], None),
        (&[GATEWAY], "env = { ANTHROPIC_AUTH_TOKEN = '', ANTHROPIC_CUSTOM_HEADERS = '' }", &[TOKEN, HEADERS], None),
        (&[GATEWAY, HEADERS], "", &[HEADERS], None),
        (&[(GATEWAY.0, "https://api.anthropic.com/")], "", &[TOKEN], None),
        (&[], "", &[TOKEN, KEY, HEADERS], None),
    ] {
        save_variables(&world, saved);
        world.configure(&format!("[providers.claude_code]\n{keys}"));
        let result = run(&world, "claude_code", "hi", ambient);
        match line {
            Some(line) => assert_holds(&assert_error(&result, "api_key_not_allowed"), &format!("pass_env = {line}")),
            None => assert_eq!(result["state"], "succeeded", "{saved:?} {keys}: {result}"),
        }
    }
}

#[test]
fn a_subscription_token_that_is_not_passed_gives_a_notice() {
    let world = World::new();
    let line = r#"pass_env = ["CLAUDE_CODE_OAUTH_TOKEN"]"#;
    for (keys, is_noticed) in [("", true), (line, false)] {
        world.configure(&format!("[providers.claude_code]\n{keys}"));
        let result = run(&world, "claude_code", "hi", &[("CLAUDE_CODE_OAUTH_TOKEN", "made-up-work-token")]);
        assert_eq!(result["state"], "succeeded");
        let log = world.errand(&["logs", result["task_id"].as_str().unwrap()]).ok().stdout;
        assert_eq!(log.contains(line), is_noticed, "{log}");
    }
}

#[test]
fn a_refused_cloud_or_gateway_ends_a_route() {
    let world = World::new();
    let routes = "routes.first.providers = ['claude_code', 'fake']\nroutes.last.providers = ['fake', 'claude_code']";
    world.configure(routes);
    assert_error(&run(&world, "first", "hi", &[BEDROCK]), "api_key_not_allowed");

    save_variables(&world, &[GATEWAY, TOKEN]);
    assert_error(&run(&world, "first", "hi", &[]), "api_key_not_allowed");

    save_variables(&world, &[BEDROCK]);
    let in_cloud = fake_options(&[("hello", json!({"account": {"apiProvider": "bedrock"}}))]);
    world.configure(&format!("{routes}\n[providers.claude_code]\n{in_cloud}"));
    assert_error(&run(&world, "first", "hi", &[]), "api_key_not_allowed");
    assert_eq!(world.prompts(), Vec::<String>::new());

    let result = run(&world, "last", "hi", &[BEDROCK]);
    assert_eq!((&result["provider"], &result["state"]), (&json!("fake"), &json!("succeeded")), "{result}");
}

#[test]
fn a_routes_settings_are_not_redacted_and_its_secrets_are() {
    let ambient = [
        ("AWS_PROFILE", "default"),
        ("AWS_REGION", "us-east-1"),
        ("AWS_SECRET_ACCESS_KEY", "made-up-secret"),
        ("AZURE_STORAGE_CONNECTION_STRING", "made-up-connection"),
        HEADERS,
        (GATEWAY.0, "http://me:made-up-password@gateway.invalid"),
        ("OTHER", "made-up-value"),
    ];
    let world = World::new();
    world.configure(&format!("providers.claude_code.pass_env = {}", json!(ambient.map(|(name, _)| name))));
    let script = json!([{"say": ambient.map(|(_, value)| value).join(" ")}]);
    assert_eq!(
        run(&world, "claude_code", &script.to_string(), &ambient)["output"],
        "default us-east-1 [redacted] [redacted] [redacted] http://me:[redacted]@gateway.invalid [redacted]"
    );
}
