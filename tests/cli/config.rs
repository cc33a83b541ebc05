//! The config file, as people really write and save it.

use crate::http::client::Served;
use crate::support::*;

const FILE: &str = "~/.config/errand/config.toml";

#[test]
fn a_config_that_already_uses_the_name_of_a_later_provider_keeps_its_meaning() {
    let world = World::new();
    let program = json!(fake_agent());
    for name in ["gemini", "qwen"] {
        let plan = |config: String| {
            world.write("~/.config/errand/config.toml", config);
            world.errand(&["run", "--dry-run", "--json", "-p", name, "Hello"]).json()
        };
        let own = plan(format!("providers.{name} = {{ protocol = 'acp', command = [{program}, '--acp'] }}"));
        assert_eq!((&own["command"], &own["starts_in"]), (&json!([program, "--acp"]), &json!(null)));
        assert!(!own["env_kept"].to_string().contains("NODE_OPTIONS"), "{own}");
        let extending = plan(format!("providers.{name}.extends = 'demo'"));
        assert!(!extending["command"].to_string().contains("--approval-mode"), "{extending}");
        assert_eq!(plan(format!("routes.{name}.providers = ['demo']"))["provider"], "demo");
        assert_eq!(plan(format!("providers.demo.aliases = ['{name}']"))["provider"], "demo");

        let adjusted = plan(format!("providers.{name}.command = [{program}]"));
        assert_holds(&adjusted["command"].to_string(), "--approval-mode=default");
    }
}

#[test]
fn a_mistake_stops_errand_and_names_the_file_and_key() {
    let world = World::new();
    for (config, key) in [
        ("[providers.claude_code]\ndaily_capp = { usd = 1 }", "daily_capp"),
        ("[providers.claude_code]\ndaily_cap = { dollars = 1 }", "providers.claude_code.daily_cap"),
        ("[providers.claude_code]\ntask_cap = { usd = -1 }", "providers.claude_code.task_cap"),
        ("[providers.claude_code]\ntask_cap = 5", "providers.claude_code.task_cap"),
        ("[providers.copilot]\ntimeout = 'soon'", "providers.copilot.timeout"),
        ("[providers.copilot]\ncheck_retries = 99", "providers.copilot.check_retries"),
        ("[providers.copilot]\nmax_concurrent = 0", "providers.copilot.max_concurrent"),
        ("[providers.copilot]\nmax_access = 'all'", "providers.copilot.max_access"),
        ("[providers.copilot]\ncommand = ['./copilot']", "providers.copilot.command"),
        ("[providers.claude]\ntask_cap = { usd = 1 }", "providers.claude"),
        ("[providers.'a.b']\nprotocol = 'acp'\ncommand = ['x']", "providers.a.b"),
        ("[providers.a]\nextends = 'b'\n[providers.b]\nextends = 'a'", "providers.a.extends"),
        ("[provider.copilot]\nmodel = 'x'", "provider"),
        ("default_provider = 'nobody'", "default_provider"),
        ("allowed_dirs = ['src']", "allowed_dirs"),
        ("[routes.r]\nproviders = ['nobody']", "routes.r"),
        ("\n[providers.copilot.env]\nKEY = a-secret-without-quotes", "line 3"),
        ("[providers.copilot]\nenv = 'KEY=a-secret'", "providers.copilot.env"),
        ("[providers.copilot]\npass_env = 'a-secret'", "providers.copilot.pass_env"),
        ("# “Mine”\ndefault_provider = “demo”", "curly quote"),
        ("\rdefault_provider =\u{a0}'demo'\r", "no-break"),
        ("default_provider\u{200b} = 'demo'", "invisible character"),
        ("```toml\ndefault_provider = 'demo'\n```", "code fence"),
        ("{\\rtf1\\ansi default_provider = 'demo'}", "plain text"),
        ("#\0\n\0", "UTF-8"),
    ] {
        world.write(FILE, config);
        let done = world.errand(&["run", "--json", "-p", "demo", "hi"]);
        let message = assert_error(&done.json(), "invalid_config");
        assert_holds(&message, key);
        assert_holds(&message, world.path(FILE).to_str().unwrap());
        assert!(done.code == 2 && !message.contains("a-secret"), "{done:?}");
    }
    for server in [&["mcp"][..], &["acp"], &["serve", "--port", "0"]] {
        let refused = world.errand(server);
        assert_eq!(refused.code, 2);
        assert_holds(&refused.stderr, "config.toml");
    }
}

#[test]
fn a_mistake_keeps_nobody_from_watching_or_stopping_tasks() {
    let world = World::new();
    let mut mcp = world.mcp(&[]);
    let served = Served::new(&world);
    for id in ["cli", "mcp", "rest"] {
        world.start("fake", json!([{"await": "never"}]), &["--id", id]);
    }
    world.write(FILE, "[providers.codex]\ndayly_cap = { tokens = 1 }");

    assert_eq!(world.json(&["list"])["tasks"][2]["task_id"], "cli");
    assert_eq!(world.state("cli"), "running");
    assert_eq!(world.json(&["cancel", "cli"])["state"], "cancelled");
    assert_eq!(world.json(&["wait", "cli"])["state"], "cancelled");
    assert_holds(&world.errand(&["logs", "cli"]).stdout, "cancelled");
    assert_error(&world.json(&["deny", "cli", "no-such-request"]), "too_late");
    assert_error(&world.json(&["retry", "cli"]), "invalid_config");

    assert_eq!(mcp.call("task_list", json!({}))["tasks"][1]["task_id"], "mcp");
    assert_eq!(mcp.call("task_cancel", json!({"task_id": "mcp"}))["state"], "cancelled");
    assert_eq!(mcp.call("task_wait", json!({"task_ids": ["mcp"]}))["tasks"][0]["state"], "cancelled");
    assert_error(&mcp.call("task_start", json!({"provider": "demo", "prompt": "hi"})), "invalid_config");

    assert_eq!(served.get("tasks")["tasks"][0]["task_id"], "rest");
    assert_eq!(served.post("tasks/rest/cancel", Value::Null).json()["state"], "cancelled");
    assert_eq!(served.get("tasks/rest")["state"], "cancelled");
    served.post("tasks/rest/retry", Value::Null).refused(500, "invalid_config");
}

#[test]
fn a_mistake_withholds_no_diff() {
    let world = World::new();
    world.configure("providers.fake.max_access = 'write'");
    let edit = json!({"run": ["sh", "-c", "echo Changed. > '{dir}/README.md'"]});
    world.run("fake", json!([edit, {"say": "done"}]), &["--access", "write", "--id", "ended"]);
    world.start("fake", json!([edit, {"touch": "edited"}, {"await": "never"}]), &["--access", "write", "--id", "lost"]);
    world.wait_for("edited");
    signal(world.supervisors("lost").1, rustix::process::Signal::KILL);
    world.write(FILE, "mistake = true");

    assert_holds(&world.errand(&["diff", "ended"]).stdout, "+Changed.");
    assert_eq!(world.json(&["wait", "lost"])["state"], "orphaned");
    assert_holds(&world.errand(&["diff", "lost"]).stdout, "+Changed.");
}

#[test]
fn line_endings_byte_order_marks_and_accents_change_nothing() {
    let world = World::new();
    std::os::unix::fs::symlink(fake_agent(), world.path("~/mon agent é")).unwrap();
    let plain =
        "# café\n[providers.mine]\nprotocol = 'acp'\ncommand = ['~/mon agent é', 'acp']\nstate_dirs = ['~/.fake']\n";
    let windows = format!("\u{feff}{}", plain.replace('\n', "\r\n"));
    let utf16 = [u16::to_le_bytes, u16::to_be_bytes].map(|order| windows.encode_utf16().flat_map(order).collect());
    for bytes in [plain.into(), plain.replace('\n', "\r"), windows].map(String::into_bytes).into_iter().chain(utf16) {
        world.write(FILE, bytes);
        assert_eq!(world.run("mine", json!("hi"), &[])["output"], "echo: hi");
    }
    world.write(FILE, b"# caf\xE9\n");
    assert_holds(&assert_error(&world.json(&["config"]), "invalid_config"), "UTF-8");
}

#[test]
fn a_tilde_means_home_in_all_that_reaches_a_program() {
    let world = World::at("Zoë's home");
    let tools = "mcp_servers.docs = { command = ['~/docs', '~/a b'], env = { INDEX = '~/c' } }";
    world.configure(&format!(
        "[providers.fake]\nargs = ['~/é', 'a~/', '~b']\nenv.PLACE = '~/d'\n[providers.demo]\n{tools}"
    ));
    world.run("fake", json!("hi"), &[]);
    let launch = &world.record()[0];
    assert_eq!(
        (&launch["args"], &launch["env"]["PLACE"]),
        (&json!(["acp", world.path("~/é"), "a~/", "~b"]), &json!(world.path("~/d")))
    );
    let shown = world.errand(&["config", "providers.demo.mcp_servers"]).ok().stdout;
    assert!(shown.matches("Zoë's home/").count() > 3 && !shown.contains('~'), "{shown}");
}

#[test]
fn a_schema_or_a_prompt_is_read_as_saved_or_refused_with_the_cause() {
    let world = World::new();
    let run = |schema: &[u8], prompt: &[u8]| {
        world.write("schema.json", schema);
        let arguments = ["run", "--json", "--dry-run", "-p", "demo", "--schema", "schema.json", "-"];
        finish(&mut world.command(&arguments), prompt).json()
    };
    let utf16 = |text: &str| text.encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<u8>>();
    let clean = run("{\"title\": \"é\"}".as_bytes(), "hé".as_bytes())["prompt_bytes"].take();
    let saved = run(&utf16("\u{feff}{\r\n\"title\":\r\"é\"}"), &utf16("\u{feff}hé"))["prompt_bytes"].take();
    assert!(clean.is_number() && saved == clean);
    for (schema, prompt, cause) in [
        ("{\n“title”: 1}".as_bytes(), &b"hi"[..], "curly quote"),
        (b"{\"title\": \"caf\xe9\"}", b"hi", "UTF-8"),
        (b"{}", &utf16("hi"), "UTF-8"),
    ] {
        assert_holds(&assert_error(&run(schema, prompt), "invalid_request"), cause);
    }
}

#[test]
fn config_shows_each_value_with_its_source() {
    let world = World::new();
    world.write(FILE, "[providers.copilot]\ntimeout = '5m'\nmodel = 'mine'\n");
    world.write("config.toml", "default_provider = 'demo'");
    let shown = world.errand(&["config"]).ok().stdout;
    assert_holds(&shown, &format!("providers.gemini_copilot.timeout = \"5m\"  # {}\n", world.path(FILE).display()));
    assert_holds(&shown, "providers.gemini_copilot.model = \"gemini-3.6-flash\"  # gemini_copilot manifest\n");
    assert_holds(&shown, "providers.copilot.task_cap.credits = 500.0  # copilot manifest\n");
    assert_holds(&shown, "providers.copilot.max_concurrent = 4  # default\n");
    assert!(!shown.contains("default_provider"));
}

#[test]
fn the_template_is_valid_as_it_is_and_with_every_line_switched_on() {
    let world = World::new();
    let template = world.errand(&["config", "--template"]).ok().stdout;
    let switched_on: Vec<&str> = template
        .lines()
        .map(|line| line.strip_prefix('#').filter(|rest| !rest.starts_with(' ')).unwrap_or(line))
        .collect();
    world.write(FILE, &template);
    assert!(!world.errand(&["config"]).ok().stdout.contains("my_agent"));
    world.write(FILE, switched_on.join("\n"));
    assert_holds(&world.errand(&["config"]).ok().stdout, "providers.my_agent.protocol");
}

#[test]
fn an_agent_and_its_node_are_found_under_a_bare_path() {
    let world = World::new();
    world.configure("[providers.fake]\ncommand = ['some-npm-agent']");
    for version in ["v9.0.0", "v22.1.0"] {
        let bin = format!("~/.nvm/versions/node/{version}/bin");
        world.write_program(&format!("{bin}/some-npm-agent"), "#!/usr/bin/env node\n");
        world.write_program(
            &format!("{bin}/node"),
            &format!("#!/bin/sh\nexec '{}' acp {version}\n", fake_agent().display()),
        );
    }
    finish(world.command(&["run", "-p", "fake", "hi"]).env("PATH", "/usr/bin:/bin"), b"").ok();
    assert_eq!(world.record()[0]["args"], json!(["acp", "v22.1.0"]));
}

#[test]
fn the_demo_is_never_picked_for_the_user() {
    let world = World::new();
    assert_eq!(world.json(&["run", "hi"])["provider"], "claude_code");
    world.configure("[providers.claude_code]\ncommand = ['/nonexistent']\n[providers.fake]\nenabled = false");
    assert_error(&world.json(&["run", "hi"]), "not_installed");
    assert_holds(&assert_error(&world.run("claude_code", json!("hi"), &[]), "not_installed"), "npm install");
    assert_holds(&assert_error(&world.run("clod", json!("hi"), &[]), "unknown_provider"), "claude_code");
}

#[test]
fn a_table_adds_to_a_built_in_providers_safeguards_and_cannot_take_one_away() {
    let world = World::new();
    let reviewer = |keys: &str| world.configure(&format!("[providers.reviewer]\nextends = 'claude_code'\n{keys}"));
    for (keys, culprit) in [
        ("args = ['--dangerously-skip-permissions']", "reviewer.args`: `--dangerously-skip-permissions`"),
        ("args = ['--tools=Bash']", "reviewer.args`: `--tools`"),
        ("command = ['claude', '--']", "reviewer.command`: `--`"),
        ("env.CLAUDE_CODE_DISABLE_BACKGROUND_TASKS = '0'", "reviewer.env`"),
        ("launch_args = ['-p']", "reviewer.launch_args`"),
        ("refused = []", "reviewer.refused`"),
        ("access.read.own_sandbox = true", "reviewer.access`"),
        ("vendor_settings = 'dsh'", "reviewer.vendor_settings`"),
        ("cap_args.usd = []", "reviewer.cap_args`"),
    ] {
        reviewer(keys);
        assert_holds(&assert_error(&world.run("reviewer", json!("hi"), &[]), "invalid_config"), culprit);
    }

    reviewer("protocol = 'claude'\nargs = ['--append-system-prompt', 'Be strict.']");
    let command = world.run("reviewer", json!("hi"), &["--dry-run"])["command"].to_string();
    assert_holds(&command, r#""--append-system-prompt","Be strict.","-p","#);
    assert_holds(&command, "--restricted");
    let state = world.json(&["config", "providers.reviewer.state_dirs"])["settings"][0]["value"].clone();
    assert_eq!(state, json!(["~/.fake", "~/.claude", "~/.claude.json"]));
}

#[test]
fn a_provider_of_ones_own_finds_its_program_where_a_built_in_one_would() {
    let world = World::new();
    world.configure("[providers.mine]\nprotocol = 'acp'\ncommand = ['opencode', 'acp']\nstate_dirs = ['~/.fake']");
    let program = world.write_program("~/.opencode/bin/opencode", "#!/bin/sh\n");
    let mut dry_run = world.command(&["run", "--dry-run", "--json", "-p", "mine", "hi"]);
    dry_run.env("PATH", "/usr/bin:/bin");
    assert_holds(&finish(&mut dry_run, b"").ok().stdout, program.to_str().unwrap());
}
