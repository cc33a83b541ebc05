//! `install`, `uninstall` and `doctor`'s parents, on files as people save them.

use std::collections::BTreeMap;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};

use crate::support::*;

const PARENTS: [&str; 8] = ["codex", "claude-code", "dsh", "copilot", "gemini", "cursor", "vscode", "dsh-desktop"];
const CODEX: &str = "~/.codex/config.toml";
const GEMINI: &str = "~/.gemini/settings.json";
const HEADLESS: &str = "~/.dsh/profiles/headless/cordis.patch.yml";
const PACKAGES: &str = "~/lib/node_modules/@deepseek-ai";
const SECRET: &str = "planted-secret-0123";

/// A parent, its file, and ways in which that file is found.
const SAVED: &[(&str, &str, &[&str])] = &[
    (
        "codex",
        CODEX,
        &[
            "",
            "model = 'café' # mine\n\n[mcp_servers.other]\ncommand = \"x\"\n\n[tui]\na.b = 1\nc = 2\na.d = 3\n# mine, last\n",
            "# mine\nmcp_servers = { other = { command = \"x\" } }\n",
            "# mine\nmcp_servers.other.command = \"x\"\n",
            "[mcp_servers] # mine\n",
        ],
    ),
    ("claude-code", "~/.claude.json", &["{}\n", "{\"mine\":1.50,\"mcpServers\":{\"other\":{\"command\":\"x\"}}}\n"]),
    ("claude-code", "~/.claude/settings.json", &["{\n    \"permissions\": {\"allow\": [\"mine\"], \"ask\": []}\n}\n"]),
    (
        "gemini",
        GEMINI,
        &[
            "\n",
            "// mine\n",
            "{\n\t// mine\n\t\"mcpServers\": {},\n\t\"ui\": {\"a\": \"\\u00e9\",}, /* mine */\n}\n",
            "{ \"mcpServers\": { \"other\": { \"command\": \"x\" } // mine\n} }\n",
        ],
    ),
    (
        "dsh",
        HEADLESS,
        &[
            "# mine\n[]\n",
            "---\n  - id: tool-web # mine\n    disabled: !!js process.platform === 'win32'\n...\n",
            "[{\"id\": \"mine\", \"disabled\": true}]\n",
            "- id: a\n  config:\n    text: |\n      mine\n- {id: b, disabled: true}\n",
        ],
    ),
];

/// A world with the files of an installed DSH.
fn world() -> World {
    let world = World::at("Zoë's home");
    world.write_program(&format!("{PACKAGES}/dsh/lib/bin.js"), "");
    let standard = "- id: tool-bash\n  name: bash\n  disabled: !!js process.platform === 'win32'\n";
    world.write(&format!("{PACKAGES}/dsh/config/agent-presets/standard/agent.cordis.yml"), standard);
    world.configure(&format!(
        "providers.dsh.command = ['{PACKAGES}/dsh/lib/bin.js']\nproviders.fake.pass_env = ['MY_TOKEN']"
    ));
    world
}

/// Every file and directory in the home, but for errand's state, the fakes' and the project.
fn snapshot(world: &World) -> BTreeMap<PathBuf, String> {
    let all = glob::glob(&format!("{}/**/*", world.home.display())).unwrap().map(Result::unwrap);
    let others = all.filter(|path| !["~/.local", "~/.fake", ""].iter().any(|name| path.starts_with(world.path(name))));
    others
        .map(|path| (path.clone(), String::from_utf8_lossy(&std::fs::read(path).unwrap_or_default()).into()))
        .collect()
}

fn mode(path: &Path) -> u32 {
    path.metadata().unwrap().permissions().mode() & 0o777
}

fn checkup(world: &World, parent: &str) -> Value {
    let report = world.json(&["doctor"]);
    report["parents"].as_array().unwrap().iter().find(|checkup| checkup["parent"] == parent).unwrap().clone()
}

fn codex_entry(world: &World) -> Value {
    toml_edit::de::from_str::<Value>(&world.read(CODEX)).unwrap()["mcp_servers"]["errand"].clone()
}

fn change(world: &World, file: &str, from: &str, to: &str) {
    assert_holds(&world.read(file), from);
    world.write(file, world.read(file).replace(from, to));
}

#[test]
fn each_parent_is_set_up_once_and_leaves_no_trace() {
    let world = world();
    // `doctor` starts the agent, which needs its folder.
    std::fs::create_dir_all(world.path("~/.claude")).unwrap();
    let before = snapshot(&world);
    for parent in PARENTS {
        let planned = world.json(&["install", parent, "--dry-run"]);
        assert_eq!(snapshot(&world), before);
        let done = world.json(&["install", parent]);
        assert_eq!((&done["changed"], &done["files"]), (&json!(true), &planned["files"]), "{done}");

        let installed = snapshot(&world);
        assert_eq!(world.json(&["install", parent])["changed"], false, "{parent}");
        assert_eq!(checkup(&world, parent)["status"], "ready", "{parent}");
        assert_eq!(world.json(&["uninstall", parent, "--dry-run"])["changed"], true);
        assert_eq!(snapshot(&world), installed);

        world.errand(&["uninstall", parent]).ok();
        assert_eq!(snapshot(&world).keys().collect::<Vec<_>>(), before.keys().collect::<Vec<_>>(), "{parent}");
        assert_eq!(world.json(&["uninstall", parent])["changed"], false);
    }
}

#[test]
fn a_file_keeps_its_style_and_comes_back_byte_for_byte() {
    let styles: [fn(&str) -> String; 4] = [
        str::to_owned,
        |text| format!("\u{feff}{}", text.replace('\n', "\r\n")),
        |text| text.replacen('\n', "\r\n", 1),
        |text| text.trim_end().to_owned(),
    ];
    let world = world();
    for (parent, file, texts) in SAVED {
        for saved in texts.iter().flat_map(|text| styles.map(|style| style(text))) {
            world.write(file, &saved);
            assert_eq!(world.json(&["install", parent])["changed"], true, "{saved:?}");
            world.errand(&["install", parent, "--wait", "20m"]).ok();
            let edited = world.read(file);
            assert_holds(&edited, "errand");
            assert_eq!(edited.matches("mine").count(), saved.matches("mine").count(), "{edited}");
            if saved.starts_with('\u{feff}') && saved.contains('\n') {
                assert!(edited.starts_with('\u{feff}') && !edited.replace("\r\n", "").contains('\n'), "{edited:?}");
            }
            assert_eq!(world.json(&["install", parent])["changed"], false, "{edited}");
            world.errand(&["uninstall", parent]).ok();
            assert_eq!(world.read(file), saved);
        }
    }
}

#[test]
fn uninstall_keeps_what_was_changed_meanwhile() {
    let world = world();
    let words = |text: &str| text.replace([' ', '\t', '\n', ',', '{', '}', '[', ']'], "");
    for (parent, file, texts) in SAVED {
        for saved in texts.iter().filter(|text| text.contains("mine")) {
            world.write(file, saved);
            world.errand(&["install", parent]).ok();
            change(&world, file, "mine", "yours");
            world.errand(&["uninstall", parent]).ok();
            // Without the receipt, a list or object that was empty before goes too.
            let expected = saved.replace("mine", "yours").replace("\"ask\": []", "").replace("\"mcpServers\": {},", "");
            assert_eq!(words(&world.read(file)), words(&expected));
            world.errand(&["install", parent, "--dry-run"]).ok();
        }
    }
    world.write(HEADLESS, "# mine\n[]\n");
    world.errand(&["install", "dsh"]).ok();
    std::fs::remove_dir_all(world.path("~/.local/state/errand")).unwrap();
    world.errand(&["uninstall", "dsh"]).ok();
    assert_eq!(world.read(HEADLESS), "# mine\n[]\n");
}

#[test]
fn an_entry_written_by_hand_is_completed() {
    let world = world();
    let entry = "[mcp_servers.errand]\ncommand = 'errand' # mine\nargs = ['mcp', '--wait=20m']\n";
    world.write(CODEX, format!("# above\n{entry}\n[mcp_servers.errand.env]\nMINE = '1'\n\n# below\n[tui]\n"));
    world.errand(&["install", "codex"]).ok();
    let entry = codex_entry(&world);
    assert_eq!([&entry["command"], &entry["env"]["MINE"]], [ERRAND, "1"]);
    assert_eq!((&entry["args"], &entry["tool_timeout_sec"]), (&json!(["mcp", "--wait", "20m"]), &json!(1260)));
    assert_holds(&world.read(CODEX), "# mine");
    world.errand(&["uninstall", "codex"]).ok();
    assert_eq!(world.read(CODEX), "# above\n\n# below\n[tui]\n");
}

#[test]
fn links_and_modes_stay() {
    let world = world();
    let kept = world.write("~/dotfiles/codex.toml", "model = 'm'\n");
    std::fs::set_permissions(&kept, PermissionsExt::from_mode(0o640)).unwrap();
    std::fs::create_dir(world.path("~/.codex")).unwrap();
    symlink("../dotfiles/codex.toml", world.path(CODEX)).unwrap();
    for (command, is_there) in [("install", true), ("uninstall", false)] {
        world.errand(&[command, "codex"]).ok();
        assert!(world.path(CODEX).is_symlink());
        assert_eq!((mode(&kept), world.read("~/dotfiles/codex.toml").contains("errand")), (0o640, is_there));
    }
    std::fs::set_permissions(&kept, PermissionsExt::from_mode(0o444)).unwrap();
    assert_holds(&assert_error(&world.json(&["install", "codex"]), "invalid_config"), "read-only");
    std::fs::remove_file(kept).unwrap();
    assert_holds(&assert_error(&world.json(&["install", "codex"]), "invalid_config"), "link");
}

#[test]
fn a_broken_file_is_refused_and_nothing_is_written() {
    let broken: &[(&str, &str, &[u8], &str)] = &[
        ("codex", CODEX, b"a = 1\nkey = 'planted-secret-0123\n", "line 2"),
        ("codex", CODEX, b"mcp_servers = 3\n", "`mcp_servers` is not a table"),
        ("codex", CODEX, b"[mcp_servers.errand]\nurl = 'http://localhost/mcp'\n", "not a local command"),
        ("codex", CODEX, b"# caf\xe9\n", "UTF-8"),
        ("gemini", GEMINI, b"\xff\xfe{\0}\0", "UTF-8"),
        ("gemini", GEMINI, b"{\n\"a\": 1\n\"b\": 2}", "line 2"),
        ("gemini", GEMINI, b"[]", "JSON object"),
        ("gemini", GEMINI, "{\n“key”: “planted-secret-0123”}".as_bytes(), "curly quote"),
        ("codex", CODEX, "a = 1\r\nb =\u{a0}2\r\n".as_bytes(), "no-break"),
        ("codex", CODEX, b"a = 1\rb = 2\r", "carriage return"),
        ("gemini", GEMINI, b"{\"mcpServers\": {}, \"mcpServers\": {}}", "twice"),
        ("claude-code", "~/.claude/settings.json", b"{\"permissions\": {\"ask\": 1}}", "`ask` is not a list"),
        ("copilot", "~/.copilot/hooks/errand.json", b"{}", "did not write"),
        ("dsh-desktop", "~/.dsh/cordis.patch.yml", b"- id: a\n\tb: 1\n", "line 2"),
        ("dsh", HEADLESS, b"# old\r- id: a\r", "carriage return"),
        ("dsh", HEADLESS, "- id:\u{a0}a\n  disabled: true\n".as_bytes(), "Line 1 has a no-break"),
        ("dsh", HEADLESS, b"```yaml\n[]\n```\n", "code fence"),
        ("dsh", HEADLESS, b"id: x\n", "YAML list"),
        ("dsh", HEADLESS, b"- id: [\n", "line 2"),
        ("dsh", HEADLESS, b"- insert: [{id: mcp-errand}]\n", "`mcp-errand`"),
        ("dsh", HEADLESS, b"[]\n# errand: end\n", "mark"),
    ];
    let world = world();
    for (parent, file, bytes, cause) in broken {
        let path = world.write(file, bytes);
        let before = snapshot(&world);
        let refused = world.errand(&["install", parent, "--json"]);
        let message = assert_error(&refused.json(), "invalid_config");
        assert_holds(&message, cause);
        assert_holds(&message, path.to_str().unwrap());
        assert!(refused.code == 2 && !message.contains(SECRET) && snapshot(&world) == before, "{refused:?}");
    }
}

#[test]
fn paths_are_pinned_and_variables_go_by_name() {
    let world = world();
    world.write(GEMINI, json!({"mcpServers": {"other": {"env": {"KEY": SECRET}}}}).to_string());
    let with_variables = |arguments: &[&str]| {
        let mut command = world.command(arguments);
        command.env("MY_TOKEN", SECRET).env("HTTPS_PROXY", format!("http://me:{SECRET}@proxy.invalid"));
        finish(command.env("XDG_STATE_HOME", world.path("~/state")).env("CODEX_HOME", world.path("~/cx")), b"").ok()
    };
    for parent in PARENTS {
        assert!(!with_variables(&["install", parent, "--dry-run"]).stdout.contains(SECRET));
        with_variables(&["install", parent]);
    }
    let holders = snapshot(&world).into_iter().filter(|(_, text)| text.contains(SECRET));
    assert_eq!(holders.map(|(path, _)| path).collect::<Vec<_>>(), [world.path(GEMINI)]);

    let entry = &serde_json::from_str::<Value>(&world.read(GEMINI)).unwrap()["mcpServers"]["errand"];
    assert_eq!(entry["env"]["ERRAND_CONFIG"], json!(world.path("~/.config/errand/config.toml")));
    assert_eq!(entry["env"]["ERRAND_STATE_DIR"], json!(world.path("~/state/errand")));
    assert_eq!([&entry["env"]["MY_TOKEN"], &entry["env"]["HTTPS_PROXY"]], ["${MY_TOKEN}", "${HTTPS_PROXY}"]);
    assert_holds(&world.read("~/cx/config.toml"), "\"MY_TOKEN\"");
    assert_holds(&world.read(HEADLESS), "MY_TOKEN: !!js process.env.MY_TOKEN");
}

#[test]
fn doctor_names_each_fault_and_install_mends_it() {
    let world = world();
    assert_eq!(checkup(&world, "codex")["status"], "not_installed");
    world.errand(&["install", "codex"]).ok();
    for (from, to, status) in [
        (ERRAND, "/gone/errand", "stale_binary"),
        ("= 660", "= 60", "timeout_mismatch"),
        (".local/state", "elsewhere", "other_paths"),
        ("\"MY_TOKEN\",", "", "outdated"),
        ("\"prompt\"", "\"approve\"", "outdated"),
    ] {
        change(&world, CODEX, from, to);
        let found = checkup(&world, "codex");
        assert_eq!([&found["status"], &found["next"]], [status, "Run `errand install codex`."]);
        let text = world.errand(&["doctor"]);
        assert!(text.code == 1 && text.stdout.contains(status) && text.stdout.contains("install codex"), "{text:?}");
        world.errand(&["install", "codex"]).ok();
    }
    world.errand(&["doctor"]).ok();
    assert_holds(&assert_error(&world.json(&["install", "cursor", "--wait", "5m"]), "invalid_request"), "55s");
}

#[test]
fn a_folder_that_an_upgrade_leaves_is_refused_unless_a_link_on_path_leads_there() {
    let world = world();
    let archive = format!("errand-{}-x86_64-unknown-linux-gnu", env!("CARGO_PKG_VERSION"));
    let binary = world.path(&format!("~/{archive}/errand"));
    std::fs::create_dir(binary.parent().unwrap()).unwrap();
    // A copy that this process wrote could still be open in another test's child, and then would not run.
    finish(world.program("cp").arg(ERRAND).arg(&binary), b"").ok();
    let install = || finish(world.program(&binary).args(["install", "codex", "--json"]), b"");

    assert_holds(&assert_error(&install().json(), "unsupported"), "~/.local/bin");
    assert!(!world.path(CODEX).exists());

    let link = world.path("~/.local/bin/errand");
    std::fs::create_dir_all(link.parent().unwrap()).unwrap();
    symlink(&binary, &link).unwrap();
    finish(world.program(&binary).args(["install", "codex"]).env("PATH", link.parent().unwrap()), b"").ok();
    assert_eq!(codex_entry(&world)["command"], link.to_str().unwrap());
}

#[test]
fn stricter_choices_are_kept_and_are_no_fault() {
    let world = world();
    for (parent, file, from, to) in [
        ("codex", CODEX, "\"approve\"", "\"prompt\""),
        ("codex", CODEX, "default_tools_approval_mode = \"prompt\"", "disabled_tools = [\"task_start\"]"),
        ("claude-code", "~/.claude/settings.json", "\"mcp__errand\"", "\"mcp__errand__task_list\""),
        ("copilot", "~/.copilot/mcp-config.json", "\"*\"", "\"task_list\""),
        ("copilot", "~/.copilot/hooks/errand.json", "subagent_.+|", ""),
    ] {
        world.errand(&["install", parent]).ok();
        change(&world, file, from, to);
        let chosen = world.read(file);
        assert_eq!(checkup(&world, parent)["status"], "ready", "{to}");
        for wait in ["2m", "10m"] {
            world.errand(&["install", parent, "--wait", wait]).ok();
        }
        assert_eq!(world.read(file), chosen);
    }
}

#[test]
fn dsh_web_gets_the_backend_plugin_with_the_enabled_providers() {
    let world = world();
    world.errand(&["install", "dsh"]).ok();
    let patch = world.read("~/.dsh/profiles/web/cordis.patch.yml");
    let row = &yaml_serde::from_str::<Value>(&patch).unwrap()[0]["insert"][0];
    assert_eq!(row["config"]["providers"], json!([{"id": "claude_code", "name": "Claude Code (Anthropic)"}]));
    let entry_point = world.read(row["name"].as_str().unwrap());

    let older = world.write("~/.dsh/errand-dsh-backend/older.mjs", entry_point);
    assert_eq!(checkup(&world, "dsh")["status"], "outdated");
    world.errand(&["install", "dsh"]).ok();
    assert!(!older.exists());
    let warning = "warning: DSH sessions on the Errand preset cannot go on";
    assert_holds(&world.errand(&["uninstall", "dsh", "--dry-run"]).ok().stdout, warning);
    assert_holds(&world.errand(&["uninstall", "dsh"]).ok().stdout, warning);
    assert_eq!(world.json(&["uninstall", "dsh"])["warning"], Value::Null);
    assert!(!world.path("~/.dsh").exists());
}

#[test]
fn the_dsh_preset_follows_the_installed_format() {
    let world = world();
    world.errand(&["install", "dsh"]).ok();
    let folder = world.read("~/.dsh/.agent-presets/errand/agent.cordis.yml");
    assert_holds(&folder, "disabled: !!js process.platform === 'win32'\n- id: mcp-errand\n");

    let standard = "- insert:\n  - id: preset-standard\n    name: '@deepseek-ai/dsh-agent-preset'\n    config:\n      \
        id: standard\n      plugins:\n      - {id: later, disabled: !!js 1 > 2}\n";
    world.write(&format!("{PACKAGES}/dsh-web-app/presets/standard.patch.yml"), standard);
    assert_eq!(checkup(&world, "dsh")["status"], "outdated");
    world.errand(&["install", "dsh"]).ok();
    assert!(!world.path("~/.dsh/.agent-presets").exists());
    let patch = world.read("~/.dsh/profiles/web/cordis.patch.yml");
    assert_holds(&patch, "disabled: !!js 1 > 2");
    let row = &yaml_serde::from_str::<Value>(&patch).unwrap()[0]["insert"][0];
    assert_eq!([&row["name"], &row["config"]["id"]], ["@deepseek-ai/dsh-agent-preset", "errand"]);
    assert_eq!([0, 1].map(|at| &row["config"]["plugins"][at]["id"]), ["later", "mcp-errand"]);

    std::fs::remove_dir_all(world.path("~/lib")).unwrap();
    world.errand(&["uninstall", "dsh"]).ok();
    assert!(!world.path("~/.dsh/profiles/web").exists());
    assert_error(&world.json(&["install", "dsh"]), "not_installed");
}

#[test]
fn the_desktop_state_is_private_and_what_exists_is_kept() {
    let world = world();
    let (token, config) = ("~/.dsh-mcp-state/auth.token", "~/.dsh-mcp-state/config.json");
    world.errand(&["install", "dsh-desktop"]).ok();
    let modes = ["~/.dsh-mcp-state", "~/.dsh-mcp-work", token, config].map(|name| mode(&world.path(name)));
    assert_eq!(modes, [0o700, 0o700, 0o600, 0o600]);
    assert_eq!(world.read(token).trim().len(), 64);
    change(&world, config, "3600000", "1000");
    world.write(token, "mine");
    for command in ["install", "uninstall"] {
        world.errand(&[command, "dsh-desktop"]).ok();
        assert!(world.read(token) == "mine" && world.read(config).contains(": 1000"));
    }

    let bundles = json!({"dsh": {"profile": {"bundles": ["codex-deepseek-harness-desktop-bridge"]}}});
    world.write("~/.dsh/profiles/desktop/package.json", bundles.to_string());
    let report = world.json(&["install", "dsh-desktop"]);
    assert_eq!(report["changed"], false);
    assert_holds(report["next"].as_str().unwrap(), "Another adapter");
}

#[test]
fn a_task_stays_within_what_codex_may_do_in_its_directory() {
    let world = World::new();
    world.write("inner/file", "");
    let root = json!({"path": {"type": "special", "value": {"kind": "root"}}, "access": "read"});
    let at = |name, access| json!({"path": {"type": "path", "path": world.path(name)}, "access": access});
    let pattern = json!({"path": {"type": "glob_pattern", "pattern": world.path("~/**/*.env")}, "access": "deny"});
    let mut mcp = Mcp::connect(&mut world.command(&["mcp"]), "codex-mcp-client");
    for (entries, access, refusal) in [
        (json!([root, at("~/notes", "write")]), "write", Some("has `read` access itself")),
        (json!([root, at("", "write"), at("inner", "read")]), "write", Some("has `read` access itself")),
        (json!([at("~/notes", "write")]), "read", Some("hides")),
        (json!([root, at("inner/file", "deny")]), "read", Some("hides")),
        (json!([root, at("", "write"), pattern]), "read", Some("hides")),
        (json!([{"path": {"value": {"kind": "minimal"}}, "access": "read"}]), "read", Some("hides")),
        (json!([root, {"path": {"value": {"kind": "of_the_future"}}, "access": "deny"}]), "read", Some("hides")),
        (json!("a shape of the future"), "write", Some("has `read` access itself")),
        (json!([root, at("~/notes", "deny")]), "read", None),
    ] {
        let profile = json!({"type": "managed", "file_system": {"type": "restricted", "entries": entries}});
        let directory = url::Url::from_file_path(world.path("inner")).unwrap().to_string();
        mcp.meta = json!({"codex/sandbox-state": {"sandboxCwd": directory, "permissionProfile": profile}});
        let result = mcp.call("task_start", json!({"provider": "fake", "prompt": "hi", "access": access}));
        match refusal {
            Some(cause) => assert_holds(&assert_error(&result, "access_not_allowed"), cause),
            None => assert!(result["task_id"].is_string(), "{result}"),
        }
    }
}

#[test]
fn the_codex_plugin_says_what_install_says() {
    let world = World::new();
    let others = "codex copilot dsh dsh_desktop opencode gemini qwen".split(' ');
    world.configure(&others.map(|name| format!("providers.{name}.enabled = true\n")).collect::<String>());
    world.errand(&["install", "codex"]).ok();
    let mut installed = codex_entry(&world);
    // A plugin knows no paths of this machine, so it forwards the variables that may name them.
    installed["command"] = "errand".into();
    installed.as_object_mut().unwrap().remove("env");
    let mut plugin: Value =
        serde_json::from_str(include_str!("../../config/parents/codex-plugin/plugins/errand/.mcp.json")).unwrap();
    let names = plugin["mcpServers"]["errand"]["env_vars"].as_array_mut().unwrap();
    assert_eq!(names.drain(..2).collect::<Vec<_>>(), ["ERRAND_CONFIG", "ERRAND_STATE_DIR"]);
    assert_eq!(plugin["mcpServers"]["errand"], installed, "update .mcp.json in config/parents/codex-plugin");
}

#[test]
fn doctor_sees_the_codex_plugin_and_which_errand_it_would_run() {
    let world = world();
    let link = world.write("~/plugin-path/errand", "");
    let status = || {
        let report = finish(world.command(&["doctor", "--json"]).env("PATH", link.parent().unwrap()), b"").json();
        report["parents"][0]["status"].clone()
    };
    world.write(CODEX, "[plugins.\"errand@errand\"]\nenabled = true\n");
    assert_eq!(status(), "stale_binary");
    std::fs::remove_file(&link).unwrap();
    symlink(ERRAND, &link).unwrap();
    assert_eq!(status(), "ready");
    change(&world, CODEX, "true", "false");
    assert_eq!(status(), "not_installed");
}
