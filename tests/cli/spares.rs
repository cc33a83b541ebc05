//! Agents started ahead of their task.

use rustix::process::{Pid, Signal};

use crate::support::*;

fn world_with(config: &str) -> World {
    let world = World::new();
    world.configure(&format!("[spares]\nmax = 2\n{config}"));
    world
}

/// The live fakes that have been greeted and have no task.
pub fn spares(world: &World) -> Vec<u32> {
    let is_idle = |record: &Vec<Value>| record.len() > 1 && !json!(record).to_string().contains("Task:");
    let live = world.processes();
    let pids = world.records().into_iter().filter(is_idle).map(|record| record[0]["pid"].as_u64().unwrap() as u32);
    pids.filter(|pid| live.iter().any(|process| process.pid == *pid)).collect()
}

pub fn wait_for_spare(world: &World) -> u32 {
    let mut found = Vec::new();
    wait_until("one spare", || {
        found = spares(world);
        found.len() == 1
    });
    found[0]
}

/// Runs a task, and returns its agent's pid.
fn serve(mcp: &mut Mcp, provider: &str, mut arguments: Value) -> u32 {
    arguments["prompt"] = "hi".into();
    let result = mcp.call(&format!("subagent_{provider}"), arguments);
    assert_eq!(result["output"], "echo: hi", "{result}");
    mcp.call("task_list", json!({"limit": 1}))["tasks"][0]["pid"].as_u64().unwrap() as u32
}

#[test]
fn a_spare_serves_one_task_and_another_takes_its_place() {
    for provider in FAKES {
        let world = world_with("");
        let mut mcp = world.mcp(&[]);
        serve(&mut mcp, provider, json!({}));
        for _ in 0..2 {
            let spare = wait_for_spare(&world);
            world.write("AGENTS.md", format!("Notes for {spare}."));
            assert_eq!(serve(&mut mcp, provider, json!({})), spare);
            assert!(world.prompts().iter().any(|prompt| prompt.contains(&format!("Notes for {spare}."))));
        }
        assert_eq!(world.prompts().len(), 3);
    }
}

#[test]
fn whatever_an_agent_reads_at_its_start_makes_a_spare_stale() {
    let world = world_with("");
    world.write("~/.fake/.credentials.json", "first");
    let mut mcp = world.mcp(&[]);
    serve(&mut mcp, "claude_code", json!({}));
    let recreate = || {
        std::fs::rename(world.path("sub"), world.path("old")).unwrap();
        world.write("sub/a", "");
    };
    let changes: [(&dyn Fn(), Value); 9] = [
        (&|| drop(world.write("~/.fake/.credentials.json", "other")), json!({})),
        (&|| std::fs::remove_file(world.path("~/.fake/.credentials.json")).unwrap(), json!({})),
        (&|| drop(world.write("~/.fake/rules/new.rules", "")), json!({})),
        (&|| drop(world.write("~/.local/share/keyrings/login.keyring", "")), json!({})),
        (&|| drop(world.write("~/.claude/settings.json", r#"{"permissions": {"deny": ["Grep"]}}"#)), json!({})),
        (&|| world.configure("[spares]\nmax = 2\n[providers.claude_code]\nenv = { NEW = '1' }"), json!({})),
        (&|| drop(world.write("sub/a", "")), json!({"cwd": "sub"})),
        (&recreate, json!({"cwd": "sub"})),
        (&|| (), json!({"cwd": "sub", "model": "haiku"})),
    ];
    let mut stale = 0;
    for (change, arguments) in changes {
        wait_until("the stale spare to leave", || !spares(&world).contains(&stale));
        stale = wait_for_spare(&world);
        change();
        assert_ne!(serve(&mut mcp, "claude_code", arguments), stale);
    }
}

#[test]
fn so_does_a_login_that_it_borrows() {
    let world = world_with("[providers.fake]\nreadable_dirs = ['~/.config/gh']");
    world.write("~/.config/gh/hosts.yml", "first");
    let mut mcp = world.mcp(&[]);
    serve(&mut mcp, "fake", json!({}));
    let stale = wait_for_spare(&world);
    world.write("~/.config/gh/hosts.yml", "another");
    assert_ne!(serve(&mut mcp, "fake", json!({})), stale);
}

#[test]
fn a_secret_that_git_came_to_ignore_while_a_spare_waited_is_hidden() {
    let world = world_with("");
    world.write(".env", "KEY=made-up-secret");
    let mut mcp = world.mcp(&[]);
    serve(&mut mcp, "fake", json!({}));
    wait_for_spare(&world);
    world.write(".gitignore", ".env");
    let script = json!([{"run": ["sh", "-c", "cat {dir}/.env; echo done"]}]).to_string();
    let output = mcp.call("subagent_fake", json!({"prompt": script}))["output"].to_string();
    assert!(output.contains("done") && !output.contains("made-up-secret"), "{output}");
}

#[test]
fn a_key_that_joined_a_certificate_while_a_spare_waited_is_hidden() {
    let world = world_with("");
    world.write(".gitignore", "*.pem");
    world.write("certs/server.pem", "-----BEGIN CERTIFICATE-----\n");
    let mut mcp = world.mcp(&[]);
    let script = json!([{"run": ["sh", "-c", "cat {dir}/certs/server.pem"]}]).to_string();
    let mut read = || mcp.call("subagent_fake", json!({"prompt": script}))["output"].to_string();
    assert!(read().contains("BEGIN CERTIFICATE"));
    wait_for_spare(&world);
    world.write("certs/server.pem", "-----BEGIN CERTIFICATE-----\n-----BEGIN PRIVATE KEY-----\nmade-up-secret\n");
    let output = read();
    assert!(!output.contains("made-up-secret"), "{output}");
}

#[test]
fn a_spare_that_went_stale_while_a_task_ran_is_replaced_when_it_ends() {
    let world = world_with("");
    let mut mcp = world.mcp(&[]);
    let script = json!([{"touch": "working"}, {"await": "go"}, {"say": "done"}]).to_string();
    mcp.call("task_start", json!({"provider": "claude_code", "prompt": script}));
    world.wait_for("working");
    let stale = wait_for_spare(&world);
    world.write("~/.fake/.credentials.json", "renewed");
    world.release("go");
    wait_until("the stale spare to leave", || !spares(&world).contains(&stale));
    let fresh = wait_for_spare(&world);
    assert_eq!(serve(&mut mcp, "claude_code", json!({})), fresh);
}

#[test]
fn a_stale_spare_is_replaced_ahead_of_the_next_call() {
    let world = world_with("");
    let mut mcp = world.mcp(&[]);
    serve(&mut mcp, "claude_code", json!({}));
    let mut spare = wait_for_spare(&world);
    for model in ["one", "two"] {
        // It also changes the agent's command line.
        world.write("~/.claude/settings.json", json!({"model": model}).to_string());
        world.write("~/.fake/.credentials.json", model);
        wait_until("the stale spare to leave", || !spares(&world).contains(&spare));
        spare = wait_for_spare(&world);
    }
    assert_eq!(serve(&mut mcp, "claude_code", json!({})), spare);
}

#[test]
fn a_spare_is_replaced_only_five_times_between_two_tasks() {
    let world = world_with("");
    let mut mcp = world.mcp(&[]);
    serve(&mut mcp, "fake", json!({}));
    let mut spare = wait_for_spare(&world);
    for login in 0..5 {
        world.write("~/.fake/.credentials.json", login.to_string());
        wait_until("the stale spare to leave", || !spares(&world).contains(&spare));
        spare = wait_for_spare(&world);
    }
    world.write("~/.fake/.credentials.json", "one too many");
    // Another slot's replacement shows that there has been time for this one's.
    serve(&mut mcp, "claude_code", json!({}));
    wait_until("the other provider's spare", || spares(&world).len() == 2);
    let before = spares(&world);
    world.write("~/.claude/settings.json", r#"{"model": "other"}"#);
    wait_until("its replacement", || spares(&world).iter().any(|pid| !before.contains(pid)));
    assert!(spares(&world).contains(&spare));
    assert_ne!(serve(&mut mcp, "fake", json!({})), spare);
}

#[test]
fn a_parent_that_has_delegated_finds_its_last_provider_started() {
    let world = world_with("");
    world.run("fake", json!([{"say": "A person's task is not the parent's."}]), &[]);
    let mut first = world.mcp(&[]);
    first.tools();
    serve(&mut first, "claude_code", json!({"model": "haiku"}));
    drop(first);
    world.wait_until_nothing_runs();
    let is_fake = |record: &&Vec<Value>| json!(record).to_string().contains("session/new");
    assert_eq!(world.records().iter().filter(is_fake).count(), 1);

    let mut next = world.mcp(&[]);
    next.tools();
    let spare = wait_for_spare(&world);
    assert_eq!(serve(&mut next, "claude_code", json!({"model": "haiku"})), spare);
}

#[test]
fn a_dead_spare_costs_only_a_cold_start() {
    let world = world_with("");
    let mut mcp = world.mcp(&[]);
    serve(&mut mcp, "fake", json!({}));
    for is_agent in [true, false] {
        let agent = wait_for_spare(&world);
        let supervisor = world.processes().iter().find(|process| process.pid == agent).unwrap().parent;
        signal(if is_agent { agent } else { supervisor }, Signal::KILL);
        wait_until("it to be dead", || {
            rustix::process::test_kill_process(Pid::from_raw(agent as i32).unwrap()).is_err()
        });
        assert_ne!(serve(&mut mcp, "fake", json!({})), agent);
    }
}

#[test]
fn spares_die_with_their_owner_until_they_are_claimed() {
    let world = world_with("at_connect = ['fake', 'claude_code']");
    let mut mcp = world.mcp(&[]);
    mcp.tools();
    wait_until("both spares", || spares(&world).len() == 2);
    let script = json!([{"touch": "working"}, {"await": "go"}, {"say": "done"}]).to_string();
    mcp.call("task_start", json!({"provider": "fake", "prompt": script, "id": "claimed"}));
    world.wait_for("working");
    drop(mcp);
    wait_until("the unclaimed spare to leave", || spares(&world).is_empty());
    world.release("go");
    assert_eq!(world.json(&["wait", "claimed"])["output"], "done");
    world.wait_until_nothing_runs();
}

#[test]
fn the_oldest_spare_makes_way_across_processes() {
    let world = world_with("at_connect = ['fake']");
    let mut servers = Vec::new();
    let mut born = Vec::new();
    for _ in 0..3 {
        servers.push(world.mcp(&[]));
        servers.last_mut().unwrap().tools();
        wait_until("a new spare", || {
            spares(&world).into_iter().find(|pid| !born.contains(pid)).map(|pid| born.push(pid)).is_some()
        });
    }
    wait_until("the oldest to leave", || spares(&world).len() == 2);
    assert!(!spares(&world).contains(&born[0]));
    serve(&mut servers[0], "fake", json!({}));
}

#[test]
fn an_idle_spare_expires() {
    let world = world_with("at_connect = ['fake']\nidle = '500ms'");
    let mut mcp = world.mcp(&[]);
    mcp.tools();
    wait_until("a spare to start", || !world.records().is_empty());
    wait_until("only the server to be left", || world.processes().len() == 1);
    serve(&mut mcp, "fake", json!({}));
}

#[test]
fn spares_can_be_turned_off() {
    let world = World::new();
    world.configure("[spares]\nmax = 0\nat_connect = ['fake']");
    let mut mcp = world.mcp(&[]);
    mcp.tools();
    for tasks in 1..=2 {
        serve(&mut mcp, "fake", json!({}));
        wait_until("only the server to be left", || world.processes().len() == 1);
        assert_eq!(world.records().len(), tasks);
    }
}

#[test]
fn a_new_skill_drops_an_acp_agents_spare_and_a_log_that_its_config_names_does_not() {
    let world = world_with("[providers.fake]\nwatched_settings = ['~/agent.toml']");
    world.write("~/agent.toml", "log = '~/agent.log'\nnotes = 'notes.md'");
    let mut mcp = world.mcp(&[]);
    let mut last = serve(&mut mcp, "fake", json!({}));
    for (file, is_kept) in [("~/agent.log", true), ("~/notes.md", false), ("~/.agents/skills/new/SKILL.md", false)] {
        wait_until("the last spare to leave", || !spares(&world).contains(&last));
        last = wait_for_spare(&world);
        world.write(file, "");
        assert_eq!(serve(&mut mcp, "fake", json!({})) == last, is_kept, "{file}");
    }
}

#[test]
fn endless_skills_cost_only_the_spare() {
    let world = world_with("");
    let mut mcp = world.mcp(&[]);
    serve(&mut mcp, "fake", json!({}));
    let spare = wait_for_spare(&world);
    let skills = world.write("~/.agents/skills/README", "").with_file_name("");
    for number in 0..150 {
        world.write(&format!("~/many/.{number}"), "");
        std::os::unix::fs::symlink(world.path("~/many"), skills.join(number.to_string())).unwrap();
    }
    assert_ne!(serve(&mut mcp, "fake", json!({})), spare);
}
