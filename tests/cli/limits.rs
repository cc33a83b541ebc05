//! The stated limits on size and memory.

use crate::support::*;

const MIB: usize = 1 << 20;
/// More than a release build keeps of its code in memory.
#[cfg(target_os = "linux")]
const RELEASE_CODE: usize = 12 * MIB;

#[test]
fn a_prompt_of_one_mib_works_and_one_byte_more_is_refused() {
    let world = World::new();
    assert_eq!(world.run("fake", json!("x".repeat(MIB)), &[])["output"].as_str().unwrap().len(), "echo: ".len() + MIB);
    assert_error(&world.run("fake", json!("x".repeat(MIB + 1)), &[]), "input_too_large");
    assert_error(&world.run("fake", json!(" \n"), &[]), "invalid_request");
    let endless = world
        .command(&["run", "--json", "-p", "fake", "-"])
        .stdin(std::fs::File::open("/dev/zero").unwrap())
        .spawn()
        .unwrap();
    assert_error(&Finished::of(endless).json(), "input_too_large");
    assert_eq!(world.records().len(), 1);
}

#[test]
fn a_message_over_32_mib_fails_the_task() {
    let world = World::new();
    for provider in FAKES {
        let result = world.run(
            provider,
            json!([{"say": "so far"}, {"raw": "{\"a\":\""}, {"raw": ["x", 33 * MIB]}, {"freeze": true}]),
            &[],
        );
        assert_error(&result, "output_too_large");
        assert_eq!(result["output"], "so far");
    }
}

/// The most memory that the process has ever held, less its code, of which a debug build has tens of MiB.
#[cfg(target_os = "linux")]
fn peak_memory(pid: u32) -> usize {
    let status = std::fs::read_to_string(format!("/proc/{pid}/status")).unwrap();
    let kib = |field| {
        status
            .lines()
            .find_map(|line| line.strip_prefix(field)?.trim().strip_suffix(" kB")?.parse::<usize>().ok())
            .unwrap()
    };
    (kib("VmHWM:") - kib("RssFile:")) * 1024 + RELEASE_CODE
}

#[test]
#[cfg(target_os = "linux")]
fn two_hundred_megabytes_of_output_stay_under_64_mib_and_8_are_stored() {
    let envelopes = [
        (
            r#"{"jsonrpc":"2.0","method":"session/update","params":{"update":{"sessionUpdate":"agent_message_chunk","content":{"text":""#,
            "\"}}}}
",
        ),
        (
            r#"{"type":"stream_event","event":{"type":"content_block_delta","delta":{"text":""#,
            "\"}}}
",
        ),
    ];
    for (provider, (start, end)) in FAKES.into_iter().zip(envelopes) {
        let world = World::new();
        // Written raw, since an unoptimised fake would take long to encode this much.
        let message = |text: &str, times: usize| json!({"all": [{"raw": start}, {"raw": [text, times]}, {"raw": end}]});
        let script = json!([
            {"say": ["é", 4 * MIB + 1]}, {"repeat": [300, message("é", 30_000)]}, {"repeat": [6, message("x", 30 * MIB)]}, {"stderr": ["y", MIB]},
            {"tool": {"kind": "read", "status": "completed"}}, {"ask": {"kind": "execute"}}, {"say": "end"}, {"touch": "sent"}, {"await": "go"},
        ]);
        let id = world.start(provider, script, &[]);
        let supervisor = world.supervisors(&id).1;
        let mut mcp = world.mcp(&[]);
        world.wait_for("sent");
        assert!(peak_memory(supervisor) < 64 * MIB, "{provider}: {}", peak_memory(supervisor));
        world.release("go");
        assert_eq!(mcp.call("task_wait", json!({"task_ids": [id]}))["tasks"][0]["state"], "succeeded");
        assert!(peak_memory(mcp.server.id()) < 64 * MIB);

        let result = world.json(&["show", &id]);
        assert!(result["output"] == "é".repeat(4 * MIB));
        assert_eq!((&result["truncated"], &result["next_offset"]), (&json!(true), &Value::Null));
        let log = world.errand(&["logs", &id]).stdout;
        assert!(log.len() < 17 * MIB && log.contains("the transcript is full") && log.ends_with("succeeded\n"));
    }
}

#[test]
fn denials_are_bounded() {
    let asks =
        (0..80).map(|n| json!({"ask": {"kind": "execute", "input": {"command": format!("{n} {}", "x".repeat(2000))}}}));
    let result = World::new().run("fake", asks.chain([json!({"say": "done"})]).collect(), &[]);
    assert_eq!(result["denied"].as_array().unwrap().len(), 50);
    assert!(result.to_string().len() < 16 * 1024);
}

#[test]
fn a_full_queue_refuses() {
    let world = World::new();
    world.configure("[providers.fake]\nmax_concurrent = 1");
    let id = world.start("fake", json!([{"await": "never"}]), &[]);
    // Rows that share the running task's supervisor stand for a long queue, without its 500 processes.
    let database = rusqlite::Connection::open(world.path("~/.local/state/errand/errand.db")).unwrap();
    let copies = "WITH n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 255) \
                  INSERT INTO tasks (id, supervisor, fingerprint, state, provider, access, description, parent, created_at) \
                  SELECT i, supervisor, '', 'queued', provider, access, '', '', 0 FROM n, tasks WHERE id = ?";
    database.execute(copies, [id]).unwrap();
    assert_eq!(world.run("fake", json!("the last"), &["--background"])["state"], "queued");
    assert_error(&world.run("fake", json!("one too many"), &["--background"]), "queue_full");
}
