//! `write` tasks on an agent that started before them, in a copy that has to catch up.

use super::*;
use crate::spares::{spares, wait_for_spare};

/// What a task sees of the project and its repository.
const SURVEY: &str = "find . -name .git -prune -o -name 'module-*' -o -name .env -o -print | sort
    cat a.txt; git status --short; git log --format=%s; git branch --show-current";

fn project(large_ignored_folder: bool) -> World {
    let world = world_with("[spares]\nmax = 2");
    world.write(".gitignore", "node_modules\n.env\n");
    world.write("a.txt", "first\n");
    world.write("sub/b.txt", "first\n");
    world.commit();
    if large_ignored_folder {
        by_hand(&world, "mkdir node_modules; cd node_modules; seq -f module-%g 600 | xargs touch; echo 1 > index.js");
    }
    world
}

/// The task's result, and its agent's pid.
fn write(mcp: &mut Mcp, script: &str, mut arguments: Value) -> (Value, u32) {
    arguments["prompt"] = json!([shell(&format!("{script}; echo done"))]).to_string().into();
    arguments["provider"] = "fake".into();
    arguments["access"] = "write".into();
    let started = mcp.call("task_start", arguments);
    let result = mcp.call("task_wait", json!({"task_ids": [id(&started)]}))["tasks"][0].take();
    assert_eq!(result["state"], "succeeded", "{result}");
    (result, mcp.call("task_list", json!({"limit": 1}))["tasks"][0]["pid"].as_u64().unwrap() as u32)
}

fn printed(result: &Value) -> &str {
    output(result).trim_end_matches("done\n")
}

fn sites_of_spares(world: &World) -> usize {
    let sites = world.path("~/.local/share/errand/workspaces").read_dir().unwrap().flatten();
    sites.filter(|site| site.file_name().to_string_lossy().starts_with("spare-")).count()
}

#[test]
#[cfg_attr(not(target_os = "linux"), ignore = "it needs mounts")]
fn the_task_sees_the_project_as_it_is_when_it_comes() {
    for has_large_ignored_folder in [false, true] {
        let world = project(has_large_ignored_folder);
        let mut mcp = world.mcp(&[]);
        write(&mut mcp, "true", json!({}));
        for change in [
            "echo second > a.txt; echo new > c.txt",
            "git add -A; git commit -qm later; git switch -qc topic",
            "rm -r sub; echo a file > sub; mkdir -p deep/er; git mv c.txt deep/er",
        ] {
            let spare = wait_for_spare(&world);
            by_hand(&world, change);
            let (result, pid) = write(&mut mcp, &format!("{SURVEY}; echo more >> a.txt"), json!({}));
            assert_eq!(printed(&result), by_hand(&world, SURVEY));
            assert_eq!((pid, changed(&result)), (spare, vec!["modified a.txt".to_owned()]));
        }
        assert_eq!(world.read("a.txt"), "second\n");
    }
}

#[test]
#[cfg_attr(not(target_os = "linux"), ignore = "it needs mounts")]
fn a_secret_that_came_after_the_agent_is_hidden() {
    let world = project(true);
    let mut mcp = world.mcp(&[]);
    write(&mut mcp, "true", json!({}));
    let spare = wait_for_spare(&world);
    world.write(".env", "KEY=made-up-secret");
    world.write("node_modules/.env", "KEY=made-up-secret");
    let (result, pid) = write(&mut mcp, "cat node_modules/index.js; grep -rs made-up-secret . || true", json!({}));
    assert_eq!((pid, printed(&result)), (spare, "1\n"));
}

#[test]
#[cfg_attr(not(target_os = "linux"), ignore = "it needs mounts")]
fn a_follow_up_and_an_older_commit_get_their_own_files() {
    let world = project(true);
    let mut mcp = world.mcp(&[]);
    let (first, _) =
        write(&mut mcp, "echo agent > a.txt; git commit -qam mine; echo 2 > node_modules/added.js", json!({}));
    by_hand(&world, "echo user > sub/b.txt; git commit -qam theirs");

    let spare = wait_for_spare(&world);
    let script = "cat a.txt sub/b.txt node_modules/*.js; git log -1 --format=%s; echo x > new.txt";
    let (second, pid) = write(&mut mcp, script, json!({"continue_from": id(&first)}));
    assert_eq!((pid, printed(&second)), (spare, "agent\nfirst\n2\n1\nmine\n"));
    assert_eq!(changed(&second), ["modified a.txt", "added new.txt"]);

    let spare = wait_for_spare(&world);
    let (older, pid) = write(&mut mcp, "cat a.txt sub/b.txt; ls node_modules/*.js", json!({"ref": "HEAD~"}));
    assert_eq!((pid, printed(&older)), (spare, "first\nfirst\nnode_modules/index.js\n"));
}

#[test]
#[cfg_attr(not(target_os = "linux"), ignore = "it needs mounts")]
fn a_spare_whose_sandbox_cannot_catch_up_makes_way() {
    let world = project(false);
    let mut mcp = world.mcp(&[]);
    write(&mut mcp, "true", json!({"cwd": "sub"}));
    for (change, script, expected) in [
        // The copy's folder is made anew with its only file.
        ("echo second > b.txt", "cat b.txt", "second\n"),
        ("mkdir node_modules; cd node_modules; seq 600 | xargs touch", "ls node_modules | wc -l", "600\n"),
    ] {
        wait_for_spare(&world);
        by_hand(&world, &format!("cd sub; {change}"));
        let (result, _) = write(&mut mcp, &format!("{script}; echo x > new.txt"), json!({"cwd": "sub"}));
        assert_eq!((printed(&result), changed(&result)), (expected, vec!["added sub/new.txt".to_owned()]));
    }
}

#[test]
#[cfg_attr(not(target_os = "linux"), ignore = "it needs mounts")]
fn a_question_between_two_edits_costs_neither_its_spare() {
    let world = project(false);
    let mut mcp = world.mcp(&[]);
    write(&mut mcp, "true", json!({}));
    let writer = wait_for_spare(&world);
    mcp.call("subagent_fake", json!({"prompt": "Why?"}));
    wait_until("a spare of each kind", || spares(&world).len() == 2);
    assert_eq!(write(&mut mcp, "true", json!({})).1, writer);
}

#[test]
fn a_task_in_place_uses_a_spare() {
    let world = world_with("in_place = 'allow'\n[spares]\nmax = 2");
    let mut mcp = world.mcp(&[]);
    write(&mut mcp, "true", json!({"in_place": true}));
    let spare = wait_for_spare(&world);
    world.write("users.txt", "mine");
    let (result, pid) = write(&mut mcp, "cp users.txt agents.txt", json!({"in_place": true}));
    assert_eq!((pid, changed(&result)), (spare, vec!["added agents.txt".to_owned()]));
}

#[test]
#[cfg_attr(not(target_os = "linux"), ignore = "it needs mounts")]
fn a_spares_copy_is_no_task_to_gc_and_goes_when_the_spare_does() {
    let world = project(false);
    let mut mcp = world.mcp(&[]);
    write(&mut mcp, "true", json!({}));
    let spare = wait_for_spare(&world);
    let report = world.errand(&["gc", "--older-than", "0s"]).ok();
    assert!(!(report.stdout + &report.stderr).contains("spare-") && sites_of_spares(&world) == 1);
    assert_eq!(write(&mut mcp, "git log -1 --format=%s >/dev/null; cat a.txt", json!({})).1, spare);

    wait_for_spare(&world);
    drop(mcp);
    world.wait_until_nothing_runs();
    assert_eq!(sites_of_spares(&world), 0);
    let idle = world.path("~/.local/share/errand/workspaces/shared/*/idle/*/files/a.txt");
    assert_eq!(glob::glob(idle.to_str().unwrap()).unwrap().count(), 1);
}

#[test]
#[cfg_attr(not(target_os = "linux"), ignore = "it needs mounts")]
fn a_spare_gives_up_its_copy_when_its_task_is_cancelled_or_its_server_exits() {
    for has_task in [true, false] {
        let world = project(false);
        let real = which::which("git").unwrap();
        let marker = world.path("~/copying");
        let sites = world.path("~/.local/share/errand/workspaces");
        let stuck_for_spare = format!(
            r#"#!/bin/sh
            if [ "$1" = ls-files ] && [ -d {sites:?}/spare-* ]; then touch {marker:?}; exec sleep 600; fi
            exec {real:?} "$@""#
        );
        world.write_program("~/bin/git", &stuck_for_spare);
        let path = format!("{}:/usr/bin:/bin", world.path("~/bin").display());
        let mut mcp = Mcp::connect(world.command(&["mcp"]).env("PATH", path), "parent");
        write(&mut mcp, "true", json!({}));
        wait_until("the spare to begin its copy", || marker.exists());
        if has_task {
            let started = mcp.call("task_start", json!({"provider": "fake", "prompt": "hi", "access": "write"}));
            assert_eq!(world.json(&["cancel", id(&started)])["state"], "cancelled");
        }
        drop(mcp);
        world.wait_until_nothing_runs();
        assert_eq!(sites_of_spares(&world), 0);
    }
}
