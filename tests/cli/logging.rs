//! `ERRAND_LOG`, and the log that a supervisor leaves with its task.

use crate::support::*;
use crate::workspaces::{WRITE, world_with};

const LOGS: &str = "~/.local/state/errand/logs";
const HEADING: &str = "The supervisor's log:";

fn run_logged(world: &World, filter: &str, provider: &str, script: &str, flags: &[&str]) -> Finished {
    let mut command = world.command(&["run", "--json", "--id=logged", "-p", provider, "-"]);
    let run = finish(command.args(flags).env("ERRAND_LOG", filter), script.as_bytes());
    world.wait_until_nothing_runs();
    run
}

fn supervisor_log(world: &World, id: &str) -> String {
    let shown = world.errand(&["logs", id]).ok().stdout;
    shown.split_once(HEADING).unwrap_or_else(|| panic!("no log in:\n{shown}")).1.to_owned()
}

fn count_log_files(world: &World) -> usize {
    std::fs::read_dir(world.path(LOGS)).unwrap().count()
}

#[test]
fn debug_tells_each_step_of_a_task_and_none_of_its_words() {
    let world = world_with("");
    let script = json!([{"say": "heron"}]).to_string();
    let run = run_logged(&world, "debug", "fake", &script, &[WRITE, "--check=true"]).ok();
    assert_eq!(run.json()["output"], "heron");
    assert_holds(&run.stderr, "started a supervisor");
    let log = supervisor_log(&world, "logged");
    let mut rest = log.as_str();
    for step in [
        "took the task",
        "started a process",
        "the agent answered its handshake",
        "to=Running",
        "the turn ended",
        "the check ended",
        "closing the agent's stdin",
        "the task ended",
    ] {
        rest = rest.split_once(step).unwrap_or_else(|| panic!("`{step}` is missing or out of order:\n{log}")).1;
    }
    assert_holds(&log, "id=logged");
    assert!(!log.contains("heron"), "{log}");
    for line in world.errand(&["logs", "--json", "logged"]).ok().stdout.lines() {
        assert!(serde_json::from_str::<Value>(line).unwrap()["cursor"].is_number(), "{line}");
    }
}

#[test]
fn trace_shows_the_wire_both_ways_bounded_and_without_a_secret() {
    // Any five bytes of it hold a `Q`, which the script spells as an escape, since prompts are stored.
    const SECRET: &str = "Qs1Qs2Qs3Qs4";
    for provider in FAKES {
        let world = World::new();
        world.configure(&format!("providers.{provider}.env = {{ A_TOKEN = '{SECRET}' }}"));
        let saved = json!({"config": {"args": ["Qu1"]}, "bearer_token": "Qu2", "headers": [{"value": "Qu3"}]});
        let script = json!([
            {"say": SECRET},
            {"all": SECRET.chars().map(|c| json!({"say": c})).collect::<Vec<_>>()},
            {"raw": format!("junk {SECRET}\n")},
            {"send": {"jsonrpc": "2.0", "method": "_saved", "params": saved}},
            {"stderr": SECRET},
            {"say": ["long ", 20_000]},
        ]);
        let run = run_logged(&world, "trace", provider, &script.to_string().replace('Q', "\\u0051"), &[]).ok();
        let log = supervisor_log(&world, "logged");
        let has_line = |start, part| log.lines().any(|line| line.contains(start) && line.contains(part));
        assert!(has_line(": to ", "Task:"), "{log}");
        assert!(has_line(": from ", r#""text":"[redacted]""#), "{log}");
        assert!(has_line(": from ", "junk [redacted]"), "{log}");
        assert!(has_line(": from ", "… [100000 bytes]"), "{log}");
        assert!(log.lines().all(|line| line.len() < 9 * 1024));
        // Three bytes of a secret's start may show, and the letters of a streamed one would follow each other.
        assert!(log.matches(r#""text":"Q""#).count() <= 1, "{log}");
        for leak in ["Qs1Qs", "Qs4", "Qu1", "Qu2", "Qu3"] {
            assert!(!log.contains(leak) && !run.stderr.contains(leak), "{leak} is in:\n{log}");
        }
    }
}

#[test]
fn a_server_logs_only_errands_own_lines_and_a_spares_log_goes_with_its_task() {
    let world = World::new();
    world.configure("spares.max = 1");
    let mut server = world.program("sh");
    server.args(["-c", r#"exec "$0" mcp 2>"$HOME/door.log""#, ERRAND]).env("ERRAND_LOG", "trace");
    let mut mcp = Mcp::connect(&mut server, "test");
    mcp.call("subagent_fake", json!({"prompt": "heron"}));
    wait_until("a spare", || world.records().iter().filter(|record| record.len() > 1).count() == 2);
    let result = mcp.call("subagent_fake", json!({"prompt": "heron"}));
    let log = supervisor_log(&world, result["task_id"].as_str().unwrap());
    assert_holds(log.split_once("took the task").unwrap().0, "initialize");

    let door_log = world.read("~/door.log");
    assert_holds(&door_log, "started a supervisor");
    assert!(door_log.lines().all(|line| line.contains(" errand::") && !line.contains("heron")), "{door_log}");
}

#[test]
fn a_warning_stays_with_its_task_without_the_variable_and_a_quiet_task_leaves_no_file() {
    let world = World::new();
    world.run("fake", json!("hi"), &["--id=quiet"]);
    world.wait_until_nothing_runs();
    assert_eq!(count_log_files(&world), 0);
    assert!(!world.errand(&["logs", "quiet"]).stdout.contains(HEADING));

    let id = world.start("fake", json!([{"await": "never"}]), &[]);
    signal(world.supervisors(&id).1, rustix::process::Signal::KILL);
    world.wait_until_nothing_runs();
    assert_holds(&supervisor_log(&world, &id), "the supervisor was killed by signal 9");
}

#[test]
fn gc_removes_a_log_with_its_task_and_those_that_have_none() {
    let world = World::new();
    run_logged(&world, "errand=debug", "fake", "hi", &[]).ok();
    finish(world.command(&["models", "-p", "fake"]).env("ERRAND_LOG", "debug"), b"").ok();
    world.wait_until_nothing_runs();
    assert_eq!(count_log_files(&world), 2);
    world.errand(&["gc"]).ok();
    assert_eq!(count_log_files(&world), 1);
    assert_holds(&supervisor_log(&world, "logged"), "the task ended");
    world.errand(&["gc", "--older-than=0s"]).ok();
    assert_eq!(count_log_files(&world), 0);
}

#[test]
fn a_bad_filter_is_refused_and_an_unset_one_is_not() {
    let world = World::new();
    let list = |filter| finish(world.command(&["list", "--json"]).env("ERRAND_LOG", filter), b"");
    for filter in ["debgu", "errand=loud", "rmcp=trace", "errand_other=trace"] {
        assert_holds(&assert_error(&list(filter).json(), "invalid_config"), &format!("ERRAND_LOG is `{filter}`"));
    }
    for filter in ["", "${ERRAND_LOG}", "off", "warn,errand::agent=trace"] {
        assert_eq!(list(filter).ok().stderr, "");
    }
}

#[test]
fn a_flooded_log_stops_growing_and_the_task_goes_on() {
    let world = World::new();
    let texts = vec!["x".repeat(2000); 4];
    let noise = json!({"send": {"jsonrpc": "2.0", "method": "_noise", "params": {"texts": texts}}});
    let script = json!([{"repeat": [4500, noise]}, {"say": "heron"}]).to_string();
    assert_eq!(run_logged(&world, "trace", "fake", &script, &[]).ok().json()["output"], "heron");
    let log = supervisor_log(&world, "logged");
    assert!(log.ends_with("The log is full, and only warnings follow.\n"));
    assert!(log.len() < 33 << 20, "{}", log.len());
}
