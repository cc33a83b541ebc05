//! The commands around `run`.

use std::os::unix::fs::PermissionsExt;

use crate::support::*;

#[test]
fn the_demo_works_on_a_fresh_machine() {
    let world = World::new();
    std::fs::remove_dir_all(world.path("~/.config")).unwrap();
    let done =
        finish(world.command(&["run", "-p", "demo", "hello"]).current_dir(&world.home).env("MY_TOKEN", "secret"), b"")
            .ok();
    for part in ["calls no model", "> Task:\n> hello", "only: ERRAND_DELEGATED,", "errand rejected it"] {
        assert_holds(&done.stdout, part);
    }
    assert!(!done.stdout.contains("MY_TOKEN"));
    assert_eq!(done.stderr, "denied: execute touch demo.txt\n");
    assert_eq!(world.path("~/.local/state/errand").metadata().unwrap().permissions().mode() & 0o777, 0o700);
}

#[test]
#[cfg_attr(not(target_os = "linux"), ignore = "it needs mounts")]
fn a_dry_run_starts_nothing_and_shows_what_a_run_then_does() {
    let world = World::new();
    let flags = ["--model", "haiku", "--cap", "usd=0.5"];
    let plan = world.run("claude_code", json!("hi"), &[&flags[..], &["--dry-run"]].concat());
    assert!(world.records().is_empty() && !world.path("~/.local/state").exists());
    assert_eq!(
        (&plan["cwd"], &plan["access"], &plan["cap"], &plan["timeout"]),
        (&json!(world.repo), &json!("read"), &json!({"usd": 0.5}), &json!("30m"))
    );

    world.run("claude_code", json!("hi"), &flags);
    let launch = &world.record()[0];
    let scratch = world.temporary().join(format!("errand-{}", launch["env"]["ERRAND_DELEGATED"].as_str().unwrap()));
    let planned = json!(plan["command"].as_array().unwrap()[1..]).to_string();
    assert_eq!(planned.replace("{scratch}", scratch.to_str().unwrap()), launch["args"].to_string());
    assert_eq!(plan["starts_in"], launch["cwd"]);
    let names = launch["env"]
        .as_object()
        .unwrap()
        .keys()
        .filter(|name| *name != "ERRAND_DELEGATED" && !name.starts_with("__CF"));
    assert_eq!(plan["env_kept"], json!(names.collect::<Vec<_>>()));
    assert_holds(&world.errand(&["run", "--dry-run", "-p", "fake", "hi"]).stdout, "only the deadline applies");
}

#[test]
fn tasks_are_found_by_prefix_listed_retried_and_removed() {
    let world = World::new();
    world.run("fake", json!("first task"), &["--id", "review"]);
    world.run("fake", json!([{"exit": 1}]), &["--id", "review-2", "--description", "\u{1b}[31mbroken\none"]);
    let running = world.start("claude_code", json!([{"await": "never"}]), &[]);
    assert_eq!(world.json(&["show", "review"])["output"], "echo: first task");
    assert_eq!(world.json(&["show", "review-"])["description"], "broken one");
    assert_holds(&assert_error(&world.json(&["show", "rev"]), "invalid_request"), "review, review-2");
    assert_error(&world.json(&["show", "%"]), "not_found");

    let listed = |flags: &[&str]| {
        world.json(&[&["list"], flags].concat())["tasks"]
            .as_array()
            .unwrap()
            .iter()
            .map(|task| task["task_id"].clone())
            .collect::<Vec<_>>()
    };
    assert_eq!(listed(&[]), [&running, "review-2", "review"]);
    assert_eq!(listed(&["--state", "failed"]), ["review-2"]);
    assert_eq!(listed(&["-p", "fake", "--before", "review-2"]), ["review"]);
    assert_eq!(listed(&["--search", "FIRST"]), ["review"]);
    assert_holds(&world.errand(&["list"]).stdout, "broken one");

    let retried = world.json(&["retry", "review"]);
    assert!(retried["task_id"] != "review" && retried["output"] == "echo: first task");
    assert_error(&world.json(&["retry", &running]), "invalid_request");

    assert_eq!(world.json(&["gc"])["removed"], 0);
    assert_eq!(world.json(&["gc", "--older-than", "0s", "--dry-run"])["removed"], 3);
    assert_eq!(world.json(&["gc", "--older-than", "0s"])["removed"], 3);
    assert_eq!(listed(&[]), [running.as_str()]);
}

#[test]
fn wait_reports_each_task_and_fails_if_one_did() {
    let world = World::new();
    let good = world.start("fake", json!([{"await": "go"}, {"say": "good"}]), &[]);
    let bad = world.start("fake", json!([{"exit": 1}]), &[]);
    let early = world.errand(&["wait", "--json", "--timeout", "0s", &good]);
    assert_eq!((early.code, &early.json()["state"]), (1, &json!("running")));
    world.release("go");
    let both = world.errand(&["wait", "--json", &good, &bad]);
    assert_eq!(
        (both.code, &both.json()["tasks"][0]["output"], &both.json()["tasks"][1]["state"]),
        (1, &json!("good"), &json!("failed"))
    );
    assert_eq!(world.errand(&["wait", &good]).ok().stdout, "good\n");
}

#[test]
fn logs_follow_a_task_to_its_end() {
    use std::io::BufRead;
    let world = World::new();
    let tool = json!({"tool": {"kind": "read", "status": "completed", "input": {"path": "a.txt"}}});
    let id = world.start("fake", json!([tool, {"await": "go"}, {"say": "done"}]), &[]);
    let mut follower = world.command(&["logs", "--follow", &id]).spawn().unwrap();
    let mut lines = std::io::BufReader::new(follower.stdout.take().unwrap())
        .lines()
        .map(|line| line.unwrap()["00:00:00 ".len()..].to_owned());
    assert_eq!(
        lines.by_ref().take(3).collect::<Vec<_>>(),
        ["state       running", "tool        read a.txt", "tool_end    completed"]
    );
    world.release("go");
    assert_eq!(lines.collect::<Vec<_>>(), ["text        done", "state       succeeded"]);
    Finished::of(follower).ok();
}

#[test]
fn on_a_terminal_run_shows_what_the_agent_is_doing() {
    use std::io::Read;
    let (mut screen, terminal) = open_terminal();
    let world = World::new();
    let script =
        json!([{"tool": {"kind": "read", "input": {"path": "a.txt"}}}, {"await": "go"}, {"say": "done"}]).to_string();
    let client = world
        .command(&["run", "-p", "fake", &script])
        .env("TERM", "xterm")
        .stdin(terminal.try_clone().unwrap())
        .stderr(terminal)
        .spawn()
        .unwrap();
    let mut shown = Vec::new();
    while !String::from_utf8_lossy(&shown).contains("→ read a.txt") {
        let mut bytes = [0; 1024];
        let count = screen.read(&mut bytes).unwrap();
        shown.extend(&bytes[..count]);
    }
    world.release("go");
    assert_eq!(Finished::of(client).ok().stdout, "done\n");
}

#[test]
fn doctor_and_models_stop_at_the_handshake() {
    let world = World::new();
    let newer = fake_options(&[("hello", json!({"claude_code_version": "9.0.0"}))]);
    world.configure(&format!("[providers.claude_code]\n{newer}\n[providers.copilot]\nenabled = true"));
    let report = world.errand(&["doctor", "--json"]).ok().json();
    let of = |name: &str| {
        report["providers"].as_array().unwrap().iter().find(|checkup| checkup["provider"] == name).unwrap()
    };
    let claude = of("claude_code");
    assert_eq!(
        (&claude["ready"], &claude["version"], &claude["pays"], &claude["untested"]),
        (&json!(true), &json!("9.0.0"), &json!("Claude Max"), &json!(true))
    );
    assert_error(of("copilot"), "not_installed");
    assert_eq!(world.errand(&["doctor", "-p", "copilot"]).code, 1);
    assert_holds(&world.errand(&["models", "-p", "fake"]).ok().stdout, "small *");

    world.configure(&format!(
        "[providers.claude_code]\n{}",
        fake_options(&[("hello", json!({"account": {"tokenSource": "none"}}))])
    ));
    let done = world.errand(&["doctor"]);
    assert!(
        done.code == 1
            && done.stdout.contains("claude_code: not_logged_in")
            && done.stdout.contains("claude auth login"),
        "{done:?}"
    );
    world.wait_until_nothing_runs();
    assert_eq!(world.prompts(), Vec::<String>::new());
}

#[test]
fn completions_name_the_commands() {
    for shell in ["bash", "zsh", "fish"] {
        assert_holds(&World::new().errand(&["completions", shell]).ok().stdout, "doctor");
    }
}

#[test]
fn an_unusable_temporary_directory_is_named_and_no_task_is_stored() {
    let world = World::new();
    let refused = finish(world.command(&["run", "--json", "-p", "fake", "hi"]).env("TMPDIR", world.path("gone")), b"");
    assert_holds(&assert_error(&refused.json(), "internal"), "Set TMPDIR");
    assert_eq!((refused.code, world.json(&["list"])), (2, json!({"tasks": []})));
}
