//! The changes come from git, for every ending, whatever the agent planted.

use rustix::process::Signal;

use super::*;

#[test]
fn every_kind_of_change_is_found_and_applied_exactly() {
    let world = world_with("");
    by_hand(
        &world,
        "seq 50 > moved; echo 1 > tool; echo 2 > deleted; echo 3 > to-folder; echo 4 > to-link; ln -s README.md link
         mkdir -p to-file/deep emptied; echo 5 > to-file/deep/inner; echo 6 > emptied/last; git config core.autocrlf true",
    );
    world.commit();
    let result = edit(
        &world,
        r#"mkdir far; mv moved far/away; chmod +x tool; rm -r deleted to-folder to-link link to-file emptied
           mkdir to-folder; echo 7 > to-folder/inner; echo 8 > to-file; ln -s /nowhere to-link; ln -s tool link
           printf '\0\1\377' > binary; printf 'a\r\nb' > crlf; : > empty; echo 9 > './-rf "é" *'; echo 10 > 'two
lines'"#,
        &[],
    );
    let expected = [
        "added -rf \"é\" *",
        "added binary",
        "added crlf",
        "deleted deleted",
        "deleted emptied/last",
        "added empty",
        "renamed far/away",
        "modified link",
        "added to-file",
        "deleted to-file/deep/inner",
        "deleted to-folder",
        "added to-folder/inner",
        "modified to-link",
        "modified tool",
        "added two␊lines",
    ];
    assert_eq!(changed(&result), expected);
    let listed = &result["changes"]["files"];
    assert_eq!(listed[1], json!({"path": "binary", "status": "added", "added": null, "removed": null}));
    assert_eq!(
        listed[6],
        json!({"path": "far/away", "status": "renamed", "old_path": "moved", "added": 0, "removed": 0})
    );

    let git_files = files(&world.path(".git"), "nothing");
    let mut in_workspace = files(&root(&result), ".git");
    assert_eq!(world.json(&["apply", id(&result)])["files_changed"], expected.len());
    in_workspace.push(("README.md".into(), false, b"A project.\n".into()));
    in_workspace.sort();
    assert_eq!(files(&world.repo, ".git"), in_workspace);
    assert_eq!(files(&world.path(".git"), "nothing"), git_files);
    assert!(!world.path("emptied").exists());
    assert_eq!(world.json(&["apply", id(&result)])["files_changed"], 0);
}

#[cfg(target_os = "linux")]
#[test]
fn a_name_that_is_not_utf8_survives() {
    let world = world_with("");
    by_hand(&world, r#"seq 9 > "$(printf 'caf\351')""#);
    let result = edit(&world, "echo 10 | tee -a caf*", &[]);
    by_hand(&world, "sed -i 1d caf*");
    world.errand(&["apply", id(&result)]).ok();
    assert_eq!(by_hand(&world, "cat caf* | xargs"), "2 3 4 5 6 7 8 9 10\n");
}

#[test]
fn nothing_that_an_agent_plants_runs_or_hides_a_change() {
    let world = world_with("");
    let trap = world.write_program("~/trap", "#!/bin/sh\ntouch ~/sprung\n").display().to_string();
    let result = edit(
        &world,
        &format!(
            "cp -p README.md .old; echo 'B project.' > README.md; touch -r .old README.md; rm .old
             git update-index --assume-unchanged README.md; echo 1 > excluded; echo excluded >> .git/info/exclude
             git init -q nested; git init -q nested/deeper; echo 2 > nested/deeper/file; mkdir closed piped; echo 3 > closed/file
             echo '* -diff filter=trap' > .gitattributes; printf 'README.md\nignored\n' > .gitignore; echo 4 > ignored
             mkfifo piped/.gitignore
             for repository in . nested; do for key in core.fsmonitor filter.trap.clean diff.external; do
                 git -C $repository config $key {trap}; done; done; chmod 0 closed"
        ),
        &[],
    );
    let expected = [".gitattributes", ".gitignore", "README.md", "closed/file", "excluded", "nested/deeper/file"];
    assert_eq!(changed(&result).iter().map(|line| line.split(' ').nth(1).unwrap()).collect::<Vec<_>>(), expected);
    assert_eq!(result["changes"]["ignored"], json!(["ignored"]));
    assert_holds(&world.errand(&["diff", id(&result)]).ok().stdout, "-A project.\n+B project.\n");
    world.errand(&["apply", id(&result)]).ok();
    assert!(!world.path("~/sprung").exists() && !world.path("nested/.git").exists() && !world.path("ignored").exists());
}

#[test]
fn an_agents_commits_count_as_changes() {
    let world = world_with("");
    let result = edit(&world, "echo 1 > new; git add new; git commit -qm mine; git branch theirs", &[]);
    assert_eq!(changed(&result), ["added new"]);
    assert_eq!(world.git(&["branch", "--all"]), "* main\n");
}

#[test]
fn what_is_shown_is_scrubbed_and_what_is_applied_is_exact() {
    let world = world_with("providers.fake.env.MY_TOKEN = 's3cret-value'\nproviders.fake.command_env = ['MY_TOKEN']");
    let result =
        edit(&world, r#"printf '\033]0;hidden\007%s\rover\n' "$MY_TOKEN" > "$(printf '\033[2J')$MY_TOKEN""#, &[]);
    assert_eq!(changed(&result), ["added ␛[2J[redacted]"]);
    let diff = world.errand(&["diff", id(&result)]).ok().stdout;
    assert_holds(&diff, "+␛]0;hidden␇[redacted]␍over\n");
    assert!(!diff.contains("s3cret") && !diff.contains('\u{1b}'), "{diff}");
    world.errand(&["apply", id(&result)]).ok();
    assert_eq!(world.read("\u{1b}[2Js3cret-value"), "\u{1b}]0;hidden\u{7}s3cret-value\rover\n");
}

#[test]
fn every_ending_has_its_changes_and_gc_spares_them() {
    let world = world_with("providers.fake.env.MY_TOKEN = 's3cret-value'\nproviders.fake.command_env = ['MY_TOKEN']");
    let start =
        |last: Value| world.start("fake", json!([shell("echo $MY_TOKEN > work"), {"touch": "edited"}, last]), &[WRITE]);
    let mut ids = Vec::new();
    for ending in ["failed", "cancelled", "orphaned"] {
        let id = start(if ending == "failed" { json!({"exit": 3}) } else { json!({"await": "never"}) });
        world.wait_for("edited");
        std::fs::remove_file(world.path("~/.fake/edited")).unwrap();
        if ending != "failed" {
            assert_eq!(world.json(&["show", &id])["changes"], Value::Null);
            for verb in ["diff", "apply", "discard"] {
                assert_error(&world.json(&[verb, &id]), "invalid_request");
            }
        }
        match ending {
            "cancelled" => drop(world.errand(&["cancel", &id])),
            "orphaned" => signal(world.supervisors(&id).1, Signal::KILL),
            _ => {}
        }
        world.wait_until_nothing_runs();
        ids.push((id, ending));
    }
    let (idle, applied) = (edit(&world, "true", &[]), edit(&world, "touch taken", &[]));
    world.errand(&["apply", id(&applied)]).ok();

    let swept = world.json(&["gc", "--older-than=0s"]);
    assert_eq!((&swept["removed"], swept["kept"].as_array().unwrap().len(), sites(&world)), (&json!(2), 3, 3));
    assert!(!root(&idle).exists() && !root(&applied).exists());
    for (id, ending) in &ids {
        let result = world.json(&["show", id]);
        assert_eq!((&result["state"], changed(&result)), (&json!(ending), vec!["added work".into()]));
        world.errand(&["discard", id]).ok();
        assert_holds(&world.errand(&["diff", id]).ok().stdout, "+[redacted]\n");
        assert_error(&world.json(&["apply", id]), "not_found");
    }
    assert_eq!((sites(&world), &world.json(&["gc", "--older-than=0s"])["removed"]), (0, &json!(3)));
}

#[test]
fn the_diff_is_taken_after_the_agents_last_process_has_ended() {
    let world = world_with("");
    let result =
        edit(&world, "(while :; do echo line >> log; done) >/dev/null 2>&1 & until [ -s log ]; do :; done", &[]);
    let lines = std::fs::read_to_string(root(&result).join("log")).unwrap().lines().count();
    assert_eq!(result["changes"]["added"], lines);
}

#[test]
fn a_route_moves_on_only_if_nothing_was_changed() {
    let world = world_with("routes.r.providers = ['claude_code', 'fake']");
    let limit = json!({"type": "assistant", "error": "billing_error", "message": {}});
    let run = |first: Value| {
        world.run(
            "r",
            json!([first, {"say": "done"}, {"send": limit}, {"end": {"is_error": true, "result": "limit reached"}}]),
            &[WRITE],
        )
    };
    let untouched = run(shell("ls"));
    assert_eq!((&untouched["provider"], &untouched["state"]), (&json!("fake"), &json!("succeeded")), "{untouched}");
    let touched = run(shell("touch half-done"));
    assert_error(&touched, "quota_exhausted");
    assert_eq!((&touched["provider"], changed(&touched)), (&json!("claude_code"), vec!["added half-done".into()]));
}

#[test]
fn a_parent_gets_bounded_changes_and_pages_through_the_diff() {
    let world = world_with("");
    let mut mcp = world.mcp(&[]);
    let script = json!([shell("for n in $(seq 500); do echo $n > file$n; done; echo done")]).to_string();
    let started = mcp.call("task_start", json!({"provider": "fake", "access": "write", "prompt": script}));
    let reply = mcp.call_whole("task_wait", json!({"task_ids": [id(&started)]}));
    let changes = &reply["structuredContent"]["tasks"][0]["changes"];
    assert_eq!((&changes["files_changed"], &changes["truncated"]), (&json!(500), &json!(true)));
    assert!(reply.to_string().len() < 16 * 1024);
    for part in ["500 files, +500 -0", "[change] added file1 ", "task_apply"] {
        assert_holds(reply["content"][0]["text"].as_str().unwrap(), part);
    }

    let (mut diff, mut offset) = (String::new(), json!(0));
    while !offset.is_null() {
        let page = mcp.call("task_read", json!({"task_id": id(&started), "part": "diff", "offset": offset}));
        diff += output(&page);
        offset = page["next_offset"].clone();
    }
    assert_eq!(diff, world.errand(&["diff", id(&started)]).stdout);
    finish(world.program("git").args(["apply", "--check"]), diff.as_bytes()).ok();
    assert_eq!(changed(&world.json(&["show", id(&started)])).len(), 500);
}

#[test]
fn a_dead_follow_up_that_nobody_has_read_holds_no_workspace() {
    let world = world_with("");
    let first = edit(&world, "touch one", &[]);
    let follow = ["--continue", id(&first)];
    let dead = world.start("fake", json!([{"touch": "working"}, {"freeze": true}]), &follow);
    world.wait_for("working");
    assert_error(&world.run("fake", json!("hi"), &follow), "thread_busy");

    let (guard, supervisor) = world.supervisors(&dead);
    [guard, supervisor].into_iter().for_each(|pid| signal(pid, rustix::process::Signal::KILL));
    wait_until("a follow-up to be taken", || world.run("fake", json!("hi"), &follow)["state"] == "succeeded");
}
