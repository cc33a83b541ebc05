//! What reaches an agent, what it may do, and what comes back.

use std::os::unix::fs::symlink;

use crate::support::*;

fn chosen_options(record: &[Value]) -> Vec<&str> {
    record.iter().filter_map(|message| message["result"]["outcome"]["optionId"].as_str()).collect()
}

#[test]
#[cfg_attr(not(target_os = "linux"), ignore = "it needs mounts")]
fn the_environment_is_an_allowlist_and_passed_secrets_never_come_back() {
    let world = World::new();
    world.configure("[providers.fake]\npass_env = ['PASSED']\nenv = { SERVICE_TOKEN = 'configured-secret', MODE = 'plain-setting' }");
    let secrets = ["passed-secret", "configured-secret", "proxy-password", "ambient-secret"];
    let run = |arguments: &[&str]| {
        let mut command = world.command(arguments);
        command
            .env("PASSED", secrets[0])
            .env("HTTPS_PROXY", "http://me:proxy-password@proxy:3128")
            .env("SSL_CERT_FILE", "/ca.pem");
        finish(
            command
                .env("ANTHROPIC_API_KEY", secrets[3])
                .env("NODE_OPTIONS", "--require=x")
                .env("PATH", ":.:bin:/usr/bin"),
            b"",
        )
    };
    // No secret stands whole in the prompt, which is stored as it was given.
    let script = json!([
        {"say": "passed-"}, {"say": "sec\u{1b}[0m"}, {"say": "ret\n"}, {"run": ["env"]},
        {"stderr": "configured-"}, {"stderr": "secret"}, {"exit": 1},
    ]);
    let result = run(&["run", "--json", "--id", "t", "-p", "fake", &script.to_string()]).json();

    let environment = &world.record()[0]["env"];
    let names: Vec<&str> =
        environment.as_object().unwrap().keys().map(String::as_str).filter(|name| !name.starts_with("__CF")).collect();
    assert_eq!(
        names,
        [
            "ERRAND_DELEGATED",
            "HOME",
            "HTTPS_PROXY",
            "MODE",
            "NO_PROXY",
            "PASSED",
            "PATH",
            "SERVICE_TOKEN",
            "SHELL",
            "SSL_CERT_FILE",
            "TERM",
            "TMPDIR",
            "TZ",
            "no_proxy",
            "npm_config_script_shell"
        ]
    );
    assert_eq!(environment["PASSED"], secrets[0]);
    assert!(environment["PATH"].as_str().unwrap().split(':').all(|entry| entry.starts_with('/')));
    let output = result["output"].as_str().unwrap();
    assert!(output.starts_with("[redacted]\n"), "{output}");
    assert_holds(output, "MODE=plain-setting");

    let dry_run = run(&["run", "--json", "--dry-run", "-p", "fake", "hi"]);
    assert_eq!(dry_run.json()["env_dropped"], json!(["ANTHROPIC_API_KEY", "NODE_OPTIONS"]));
    world.wait_until_nothing_runs();
    let stored = std::fs::read_dir(world.path("~/.local/state/errand"))
        .unwrap()
        .filter_map(|entry| std::fs::read(entry.unwrap().path()).ok());
    let shown = [result.to_string(), dry_run.stdout, run(&["logs", "t"]).stdout, run(&["config"]).stdout];
    for text in stored.map(|bytes| String::from_utf8_lossy(&bytes).into_owned()).chain(shown) {
        assert_eq!(secrets.iter().find(|secret| text.contains(*secret)), None);
    }
}

#[test]
fn the_prompt_travels_on_stdin_as_plain_text() {
    let world = World::new();
    for provider in FAKES {
        let result = world.run(provider, json!("/allow-all on @/etc/passwd --flag"), &["--access", "none"]);
        assert_eq!(result["output"], "echo: /allow-all on @/etc/passwd --flag");
    }
    assert_eq!(world.prompts(), ["Task:\n/allow-all on @/etc/passwd --flag"; 2]);
    for record in world.records() {
        assert!(!record[0].to_string().contains("allow-all"));
        assert!(!record[0]["cwd"].as_str().unwrap().starts_with(world.home.to_str().unwrap()));
        assert!(record.iter().all(|message| message["type"] != "user" || message["client_composed"] == true));
    }
}

#[test]
fn only_reads_inside_the_directory_are_permitted() {
    let world = World::new();
    symlink(world.write("~/private.txt", "private"), world.path("link")).unwrap();
    let ask = |kind: &str, path: &str| json!({"ask": {"kind": kind, "path": path}});
    let script = json!([
        ask("read", "{dir}/README.md"), ask("search", "{dir}"), ask("read", "{dir}/link"), ask("read", "{dir}/../private.txt"),
        ask("read", "{dir}/new/../../private.txt"), ask("read", "{dir}-beside/a"), ask("edit", "{dir}/README.md"),
        {"ask": {"kind": "read"}}, {"ask": {"kind": "execute", "input": {"command": "ls"}}}, {"ask": {"kind": "new_kind"}},
        {"say": "done"},
    ]);
    let result = world.run("fake", script, &[]);
    assert_eq!(chosen_options(&world.record()), ["yes", "yes", "no", "no", "no", "no", "no", "no", "no", "no"]);
    assert_eq!((&result["state"], result["denied"].as_array().unwrap().len()), (&json!("succeeded"), 8));
    assert_eq!(result["denied"][6], json!({"tool": "execute", "detail": "ls"}));

    let path = world.path("README.md");
    let result =
        world.run("fake", json!([ask("read", path.to_str().unwrap()), {"say": "done"}]), &["--access", "none"]);
    assert_eq!(result["denied"], json!([{"tool": "read", "detail": path}]));
}

#[test]
fn an_agent_whose_turn_a_rejection_ended_is_told_to_go_on_at_most_twice() {
    let round = |command: &str| {
        [
            json!({"say": "I will run it."}),
            json!({"ask": {"kind": "execute", "input": {"command": command}}}),
            json!({"end": {}}),
        ]
    };
    let world = World::new();
    let result =
        world.run("fake", json!([&round("one")[..], &round("two"), &[json!({"say": " Done."})]].concat()), &[]);
    assert_eq!(result["state"], "succeeded");
    assert_holds(&world.prompts()[2], "Permission was denied for: execute two");

    let world = World::new();
    assert_error(
        &world.run("fake", json!([round("1"), round("2"), round("3"), round("4")].concat()), &[]),
        "no_answer",
    );
    assert_eq!(world.prompts().len(), 3);
}

#[test]
fn completing_a_tool_call_beyond_the_access_stops_the_agent() {
    let world = World::new();
    world.configure("providers.claude_code.commands = false");
    for provider in FAKES {
        let script = |kind, status| json!([{"tool": {"kind": kind, "status": status, "input": {"command": "x"}}}, {"say": "on"}]);
        assert_error(&world.run(provider, script("execute", "completed"), &[]), "policy_violation");
        assert_error(&world.run(provider, script("read", "completed"), &["--access", "none"]), "policy_violation");
        assert_eq!(world.run(provider, script("read", "completed"), &[])["state"], "succeeded");
        assert_eq!(world.run(provider, script("edit", "failed"), &[])["denied"][0]["detail"], "x");
    }
}

#[test]
fn instruction_files_reach_a_read_task_as_text_and_links_lead_nowhere_else() {
    let world = World::new();
    world.write("AGENTS.md", "\u{feff}Root rule. @/etc/passwd\r\n");
    symlink("AGENTS.md", world.path("CLAUDE.md")).unwrap();
    world.write("sub/CLAUDE.md", "Inner rule.");
    symlink(world.write("~/diary.md", "private"), world.path("sub/AGENTS.md")).unwrap();
    world.run("fake", json!("hi"), &["--cwd", "sub"]);
    let prompt = world.prompts().remove(0);
    assert_eq!(
        [">\nRoot rule. @/etc/passwd", "Inner rule.", "private"].map(|part| prompt.matches(part).count()),
        [1, 1, 0],
        "{prompt}"
    );

    world.run("fake", json!("toolless"), &["--access", "none"]);
    assert!(world.prompts().contains(&"Task:\ntoolless".into()));
}

#[test]
fn a_diff_holds_every_change_and_runs_nothing_of_the_repository() {
    let world = World::new();
    world.write("gone.txt", "was here\n");
    world.write(".gitignore", ".env\n");
    world.write(".gitattributes", "* filter=a=b diff=trap\n");
    world.commit();
    world.write("README.md", "Changed.\n");
    world.write("new é.txt", "brand new\n");
    world.write(".env", "ignored secret\n");
    std::fs::remove_file(world.path("gone.txt")).unwrap();
    let trap = world.write_program(".git/hooks/post-index-change", "#!/bin/sh\ntouch \"$HOME/ran\"\ncat\n");
    for key in
        ["filter.a=b.clean", "diff.trap.textconv", "diff.trap.command", "diff.external", "core.fsmonitor", "core.pager"]
    {
        world.git(&["config", key, trap.to_str().unwrap()]);
    }
    world.git(&["config", "filter.a=b.required", "true"]);
    world.git(&["config", "core.worktree", world.home.to_str().unwrap()]);
    let index = std::fs::read(world.path(".git/index")).unwrap();

    assert_eq!(world.run("fake", json!("review"), &["--diff", "HEAD", "--access", "none"])["state"], "succeeded");
    let prompt = world.prompts().remove(0);
    for part in ["+Changed.", "b/new é.txt", "+brand new", "-was here"] {
        assert_holds(&prompt, part);
    }
    assert!(!prompt.contains("ignored secret") && !prompt.contains("gitconfig") && !world.path("~/ran").exists());
    assert_eq!(std::fs::read(world.path(".git/index")).unwrap(), index);
}

#[test]
fn a_diff_that_cannot_be_had_is_refused_and_a_first_one_works() {
    let world = World::new();
    assert_holds(&assert_error(&world.run("fake", json!("r"), &["--diff", "HEAD"]), "invalid_request"), "no changes");
    assert_error(&world.run("fake", json!("r"), &["--diff", "nosuch"]), "git_failed");
    assert_error(&world.run("fake", json!("r"), &["--diff=--output=x"]), "invalid_request");
    assert_error(&world.run("fake", json!("r"), &["--diff", "HEAD", "--cwd", "~"]), "invalid_request");
    assert_eq!(world.records().len(), 0);

    world.write("~/fresh/first.txt", "first\n");
    world.git(&["init", "-q", "../fresh"]);
    world.run("fake", json!("r"), &["--diff", "HEAD", "--cwd", "~/fresh"]);
    assert_holds(&world.prompts()[0], "+first");
}

#[test]
fn a_delegated_agent_cannot_delegate_even_with_its_environment_cleared() {
    let world = World::new();
    world.configure(&format!("[providers.fake]\nreadable_dirs = [{ERRAND:?}]\nadd_dir = [{ERRAND:?}]"));
    let orphaned = format!("(env -i {ERRAND} run -p demo hi &) 2>&1 | cat");
    for command in [json!([ERRAND, "run", "-p", "demo", "hi"]), json!(["sh", "-c", orphaned]), json!([ERRAND, "list"])]
    {
        assert_holds(world.run("fake", json!([{"run": command}]), &[])["output"].as_str().unwrap(), "depth_exceeded");
    }
}

#[test]
fn claude_codes_saved_restrictions_and_gateway_apply_but_no_key_or_hook() {
    let world = World::new();
    let settings = json!({
        "model": "sonnet", "apiKeyHelper": "helper", "hooks": {"Stop": "hook"},
        "env": {"ANTHROPIC_BASE_URL": "http://gateway", "ANTHROPIC_API_KEY": "saved-key", "NODE_OPTIONS": "x"},
        "permissions": {"allow": ["Bash"], "deny": ["Read(./.env)"], "ask": ["Grep"]},
    });
    world.write("~/.claude/settings.json", format!("\u{feff}{settings}"));
    world.write(".claude/settings.json", r#"{"model": "the-repositorys"}"#);
    assert_holds(
        &assert_error(&world.run("claude_code", json!("hi"), &[]), "api_key_not_allowed"),
        "ANTHROPIC_API_KEY",
    );
    world.configure("providers.claude_code.env.ANTHROPIC_API_KEY = ''");
    world.run("claude_code", json!("hi"), &[]);
    let launch = &world.record()[0];
    let arguments = launch["args"].as_array().unwrap();
    assert!(arguments.contains(&json!("--model=sonnet")));
    let passed = arguments.iter().find_map(|argument| argument.as_str()?.strip_prefix("--settings=")).unwrap();
    let denied = serde_json::from_str::<Value>(passed).unwrap()["permissions"]["deny"].take();
    assert!(
        [json!("Read(./.env)"), json!("Grep")].iter().all(|rule| denied.as_array().unwrap().contains(rule)),
        "{denied}"
    );
    assert_eq!(launch["env"]["ANTHROPIC_BASE_URL"], "http://gateway");
    assert_eq!(
        ["saved-key", "helper", "hook", "NODE_OPTIONS", "repositorys"]
            .iter()
            .find(|part| launch.to_string().contains(*part)),
        None
    );

    world.write("~/.claude/settings.json", "{\"permissions\": ");
    assert_holds(&assert_error(&world.run("claude_code", json!("hi"), &[]), "invalid_config"), "settings.json");
}
