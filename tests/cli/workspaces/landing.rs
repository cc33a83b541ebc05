//! The list of changes, the diff and `apply` agree, and changes land in each of the ways that people work.

use std::os::unix::fs::PermissionsExt;

use super::*;

fn follow(world: &World, earlier: &Value, script: &str) -> Value {
    edit(world, script, &["--continue", id(earlier)])
}

fn pending(world: &World, result: &Value) -> Vec<String> {
    changed(&world.json(&["show", id(result)]))
}

#[track_caller]
fn apply(world: &World, result: &Value, flags: &[&str]) -> Value {
    world.errand(&[&["apply", "--json", id(result)], flags].concat()).ok().json()
}

#[track_caller]
fn refusal(world: &World, result: &Value, flags: &[&str], code: &str) -> String {
    let before = checkout(world);
    let said = assert_error(&world.errand(&[&["apply", "--json", id(result)], flags].concat()).json(), code);
    assert_eq!(checkout(world), before);
    said
}

#[test]
fn a_follow_ups_changes_count_from_what_the_project_has() {
    let world = world_with("");
    let first = edit(&world, "echo 1 > guard", &[]);
    let second = follow(&world, &first, "rm guard; echo 2 > main");
    assert_eq!(pending(&world, &second), ["added main"]);
    apply(&world, &first, &[]);
    assert_eq!(pending(&world, &second), ["deleted guard", "added main"]);
    assert_holds(&world.errand(&["diff", id(&second)]).ok().stdout, "deleted file mode");

    // `gc` leaves the applied turn for as long as the later one counts from it.
    world.errand(&["gc", "--older-than=0s"]).ok();
    assert_eq!(apply(&world, &second, &[])["files_changed"], 2);
    assert_eq!(by_hand(&world, "ls | xargs"), "README.md main\n");
    assert_eq!(pending(&world, &second), ["deleted guard", "added main"], "what it brought");
}

#[test]
fn a_turn_that_the_user_backed_out_comes_again_with_its_follow_up() {
    let world = world_with("");
    let first = edit(&world, "echo 1 > library", &[]);
    let second = follow(&world, &first, "echo 2 > main");
    apply(&world, &first, &[]);
    assert_eq!(pending(&world, &second), ["added main"]);
    world.git(&["stash", "-uq"]);
    assert_eq!(pending(&world, &second), ["added library", "added main"]);
    apply(&world, &second, &[]);
    assert_eq!(by_hand(&world, "cat library main"), "1\n2\n");
}

#[test]
fn applying_again_changes_nothing() {
    let world = world_with("");
    by_hand(&world, "seq 20 > list");
    let first = edit(&world, "touch debug; sed -i s/^3/BAD/ list", &[]);
    apply(&world, &first, &[]);
    let second = follow(&world, &first, "rm debug; sed -i s/BAD/3/ list");
    apply(&world, &second, &[]);
    assert_holds(&refusal(&world, &first, &[], "needs_force"), "applied before");

    let third = edit(&world, "sed -i '10a import' list", &[]);
    apply(&world, &third, &[]);
    by_hand(&world, "sed -i /import/d list; echo import >> list");
    assert_eq!(apply(&world, &third, &[])["files_changed"], 0);
    assert_eq!(by_hand(&world, "ls | xargs; cat list"), by_hand(&world, "echo README.md list; seq 20; echo import"));
}

#[test]
fn a_file_that_moved_to_an_ignored_path_moves_there() {
    let world = world_with("");
    by_hand(
        &world,
        "printf 'archive\nbuild\n' > .gitignore; git add .; git commit -qm Rules; seq 3 > notes; seq 4 > plan; seq 5 > draft",
    );
    let script = "mkdir archive build; mv notes archive/old; echo 5 >> plan; mv plan archive; echo 6 >> draft; mv draft README.md build";
    apply(&world, &edit(&world, script, &[]), &[]);
    world.errand(&["gc", "--older-than=0s"]).ok();
    assert_eq!(
        by_hand(&world, "ls * | xargs; cat archive/old archive/plan build/draft | wc -l"),
        "archive: old plan build: draft\n14\n"
    );
}

#[test]
fn a_private_file_stays_private_and_a_link_into_the_copy_leads_into_the_project() {
    let world = world_with("");
    let script = "echo key > server.key; chmod 600 server.key; mkdir a b; touch b/file; ln -s \"$PWD/b/file\" a/link";
    apply(&world, &edit(&world, script, &["--blank"]), &[]);
    assert_eq!(world.path("server.key").metadata().unwrap().permissions().mode() & 0o777, 0o600);
    assert_eq!(world.path("a/link").read_link().unwrap(), Path::new("../b/file"));
}

#[test]
fn a_large_file_hides_no_other() {
    let world = world_with("");
    let result = edit(&world, "seq 1500000 > a-large; echo small > z-small", &[]);
    let diff = world.errand(&["diff", id(&result)]).ok().stdout;
    assert_holds(&diff, "b/a-large\n[This file's changes are too large to show.");
    assert!(diff.ends_with("+small\n") && diff.len() < 1000, "{diff}");
}

#[test]
fn doubtful_changes_need_force() {
    let world = world_with("");
    let checked = edit(&world, "touch checked", &["--check=false"]);
    let failed = world.run("fake", json!([shell("touch failed"), {"exit": 3}]), &[WRITE]);
    let stashed = edit(&world, "echo 1 >> README.md; git stash -q; touch stashed", &[]);
    let script = json!([shell("touch attempt$$$(date +%N); echo done")]);
    let group = world.run("fake", script, &[WRITE, "-p", "fake"]);
    apply(&world, &group["tasks"][0], &[]);
    world.git(&["checkout", "-qb", "topic"]);
    let elsewhere = edit(&world, "touch elsewhere", &[]);
    world.git(&["checkout", "-q", "main"]);
    for (result, why) in [
        (&checked, "its check did not pass: failed (exit 1)"),
        (&failed, "did not succeed"),
        (&stashed, "stash"),
        (&group["tasks"][1], "another attempt at it, is applied already"),
        (&elsewhere, "it started on topic, and the project is now on main"),
    ] {
        assert_holds(&refusal(&world, result, &[], "needs_force"), why);
        assert_eq!(apply(&world, result, &["--force"])["files_changed"], 1);
    }
}

#[test]
fn a_person_at_a_terminal_is_asked() {
    use std::io::{Read, Write};
    let world = world_with("");
    let result = edit(&world, "touch new", &["--check=false"]);
    for (answer, is_applied) in [("\n", false), ("y\n", true)] {
        let (mut screen, terminal) = open_terminal();
        let child = world
            .command(&["apply", id(&result)])
            .stdin(terminal.try_clone().unwrap())
            .stderr(terminal)
            .spawn()
            .unwrap();
        let mut shown = Vec::new();
        while !shown.ends_with(b"[y/N] ") {
            shown.push(0);
            screen.read_exact(shown.last_chunk_mut::<1>().unwrap()).unwrap();
        }
        screen.write_all(answer.as_bytes()).unwrap();
        assert_eq!((Finished::of(child).code == 0, world.path("new").exists()), (is_applied, is_applied));
    }
}

#[test]
fn a_branch_has_the_agents_commits_and_touches_nothing_else() {
    let world = world_with("");
    by_hand(
        &world,
        r"echo '*.txt eol=crlf' > .gitattributes; printf '%s\r\n' $(seq 9) > list.txt; echo dist > .gitignore",
    );
    world.commit();
    by_hand(&world, "sed -i s/1/mine/ list.txt; echo mine > draft; echo mine >> README.md");
    let trap = world.write_program("~/trap", "#!/bin/sh\ntouch ~/sprung\n");
    for hook in ["reference-transaction", "post-index-change", "pre-commit", "post-commit"] {
        world.write_program(&format!(".git/hooks/{hook}"), &std::fs::read_to_string(&trap).unwrap());
    }
    let script = "echo 1 > one; git add one; git commit -qm 'Add one'; echo 2 | tee two > dist; git add -f two dist
                  git commit -qm 'Add two'; sed -i s/9/nine/ list.txt";
    let result = edit(&world, script, &["--description=Count on"]);
    assert_eq!(result["changes"]["commits"], 2);
    let working = (files(&world.repo, ".git"), std::fs::read(world.path(".git/index")).unwrap());

    assert_eq!(apply(&world, &result, &["--branch=fix/count"])["branch"], "fix/count");

    assert!(!world.path("~/sprung").exists());
    assert_eq!((files(&world.repo, ".git"), std::fs::read(world.path(".git/index")).unwrap()), working);
    assert_eq!(world.git(&["log", "--format=%s", "main..fix/count"]), "Count on\nAdd two\nAdd one\n");
    assert_eq!(world.git(&["diff", "--name-only", "main", "fix/count"]), "dist\nlist.txt\none\ntwo\n");
    assert_eq!(world.git(&["show", "fix/count:list.txt"]), "1\n2\n3\n4\n5\n6\n7\n8\nnine\n");
    world.git(&["fsck", "--strict"]);
    assert_holds(&refusal(&world, &result, &["--branch=fix/count"], "invalid_request"), "exists already");
    assert_holds(&refusal(&world, &result, &["--branch=a..b"], "invalid_request"), "cannot be the name");

    let next = follow(&world, &result, "git log -1 --format=%s; cat two");
    assert_eq!(output(&next), "Add two\n2\ndone\n");
    assert_eq!(next["changes"]["commits"], 2, "they are still the task's");
    assert_eq!(apply(&world, &result, &["--undo"])["undone"], true);
    assert_eq!(world.git(&["branch"]), "* main\n");
}

#[test]
fn a_branch_ends_with_nothing_that_is_neither_in_the_diff_nor_named_as_the_users() {
    let world = world_with("");
    by_hand(&world, "echo mine > draft; echo secret > notes");
    let script = "mv notes $TMPDIR; echo other > notes; echo trap > unseen; touch new; git add .; git commit -qm All
                  rm unseen; mv $TMPDIR/notes .";
    let result = edit(&world, script, &[]);
    assert_eq!(changed(&result), ["added new"]);
    assert_eq!(apply(&world, &result, &["--branch=fix"])["merged"], json!(["draft"]));
    assert_eq!(world.git(&["diff", "--name-only", "main", "fix"]), "draft\nnew\n");
}

#[test]
fn a_task_stays_although_another_branch_happens_to_have_its_files() {
    let world = world_with("");
    let result = edit(&world, "git rm -q README.md; git commit -qm Drop", &[]);
    by_hand(&world, "git checkout -qb other; git rm -q README.md; git commit -qm Likewise");
    assert_eq!(pending(&world, &result), [""; 0]);
    assert_eq!(world.json(&["gc", "--older-than=0s"])["kept"], json!([id(&result)]));
}

#[test]
fn a_branch_takes_some_paths_and_no_file_that_needs_a_filter() {
    let world = world_with("");
    by_hand(&world, "echo '*.vault filter=crypt' > .gitattributes");
    world.commit();
    by_hand(&world, "echo mine > draft");
    let result = edit(&world, "echo plain > keys.vault; echo more >> draft; git mv README.md INTRO.md", &[]);
    assert_holds(&refusal(&world, &result, &["--branch=all"], "apply_conflict"), "keys.vault needs a filter");
    let applied = apply(&world, &result, &["--branch=part", "--", "draft", "INTRO.md"]);
    assert_eq!((&applied["remaining"], &applied["merged"]), (&json!(1), &json!(["draft"])));
    assert_eq!(
        by_hand(&world, "git ls-tree --name-only part | xargs; git show part:draft"),
        ".gitattributes INTRO.md draft\nmine\nmore\n"
    );
    assert_eq!(world.json(&["show", id(&result)])["changes"]["decision"], Value::Null);
}

#[test]
fn paths_narrow_the_diff_and_the_apply() {
    let world = world_with("");
    world.write("src/old", "");
    let result = edit(&world, "echo 1 > src/a; echo 2 > src/b; echo 3 > top", &[]);
    let in_source =
        |arguments: &[&str]| finish(world.command(arguments).current_dir(world.path("src")), b"").ok().stdout;
    assert_eq!(
        in_source(&["diff", "--stat", id(&result), "--", "a", "../top"]),
        "2 files, +2 -0\n  added src/a (+1 -0)\n  added top (+1 -0)\n"
    );
    assert_holds(&refusal(&world, &result, &["--", "nothing"], "invalid_request"), "no changes left at nothing");

    assert!(in_source(&["apply", id(&result), "--", "src/a"]).ends_with(". That leaves 2 files.\n"));
    world.write("src/a", "mine");
    assert_eq!(pending(&world, &result), ["added src/b", "added top"]);
    apply(&world, &result, &["--", "src", "top"]);
    assert_eq!(world.json(&["show", id(&result)])["changes"]["decision"], "applied");
    assert_eq!(by_hand(&world, "cat src/a src/b top"), "mine2\n3\n");
}

#[test]
fn a_conflict_names_its_lines_and_merge_leaves_markers() {
    let world = world_with("");
    by_hand(&world, "seq 20 > list; touch kept");
    let result = edit(&world, "sed -i 's/^3$/theirs/; s/^1[56]$/theirs/' list; rm kept; touch new", &[]);
    by_hand(&world, "sed -i '1i first' list; sed -i 's/^3$/mine/; s/^1[56]$/mine/' list; echo mine > kept");
    let said = refusal(&world, &result, &[], "apply_conflict");
    ["list (changed on both sides at lines 4, 16-17)", " --merge`"].iter().for_each(|part| assert_holds(&said, part));
    assert_eq!(world.json(&["show", id(&result)])["changes"]["conflicts"].as_array().unwrap().len(), 2);

    let merged = world.errand(&["apply", id(&result), "--merge"]);
    assert_eq!(merged.code, 1, "{merged:?}");
    assert_holds(&merged.stdout, "for you to settle: kept (changed here, deleted by the task)");
    assert_holds(&world.read("list"), "2\n<<<<<<< yours\nmine\n=======\ntheirs\n>>>>>>> the task's\n4\n");
    assert_eq!(by_hand(&world, "cat kept new"), "mine\n");
}

#[test]
fn undo_takes_an_apply_back_and_keeps_later_edits() {
    let world = world_with("");
    by_hand(&world, "seq 10 > list; echo only > notes; chmod 600 notes");
    let result = edit(&world, "echo 11 >> list; rm notes; mkdir new; touch new/file", &[]);
    assert_holds(&refusal(&world, &result, &["--undo"], "invalid_request"), "no apply");
    apply(&world, &result, &[]);
    by_hand(&world, "sed -i 1d list; echo mine > new/file");
    assert_holds(&refusal(&world, &result, &["--undo"], "apply_conflict"), "new/file");
    by_hand(&world, ": > new/file");

    assert_eq!(apply(&world, &result, &["--undo"])["files_changed"], 3);

    assert_eq!(
        by_hand(&world, "ls | xargs; xargs < list; ls -l notes | cut -c1-10"),
        "README.md list notes\n2 3 4 5 6 7 8 9 10\n-rw-------\n"
    );
    assert_eq!(world.json(&["show", id(&result)])["changes"]["decision"], Value::Null);
    assert_eq!(output(&follow(&world, &result, "tail -1 list")), "11\ndone\n");
    assert_eq!(apply(&world, &result, &[])["files_changed"], 3);
}

#[test]
fn a_project_that_has_moved_can_be_named() {
    let world = world_with("");
    by_hand(&world, "git clone -q . ../first; mkdir ../first/sub; seq 3 > ../first/sub/list");
    let result = edit(&world, "echo 4 >> sub/list; echo more >> README.md", &["--cwd=~/first"]);
    by_hand(&world, "mv ../first ../second");
    assert_holds(&refusal(&world, &result, &[], "invalid_request"), "`--cwd`");
    assert_holds(&world.errand(&["diff", id(&result)]).ok().stdout, "+more");
    apply(&world, &result, &["--cwd=../second/sub", "--branch=fix"]);
    apply(&world, &result, &["--cwd=../second/sub"]);
    assert_eq!(by_hand(&world, "cd ../second; xargs < sub/list; git show fix:README.md | tail -1"), "1 2 3 4\nmore\n");
}

#[test]
fn the_patch_is_exact() {
    let world = world_with("");
    by_hand(&world, "seq 10 > list; cp -r . ../patched");
    let script = r"printf '\033[1m\351\r\n' > escapes; printf '\0\1\377' > binary; echo 11 >> list; chmod +x README.md; ln -s list link";
    let result = edit(&world, script, &[]);
    by_hand(&world, "sed -i s/8/mine/ list ../patched/list");
    by_hand(&world, &format!("{ERRAND} diff --patch {} | git -C ../patched apply --whitespace=nowarn", id(&result)));
    apply(&world, &result, &[]);
    assert_eq!(files(&world.repo, ".git"), files(&world.path("~/patched"), ".git"));
}

#[test]
fn the_pages_of_one_reading_fit_together_and_the_next_reading_shows_the_present() {
    let world = world_with("");
    let result = edit(&world, "echo one > first; seq 9000 > second", &[]);
    let mut mcp = world.mcp(&[]);
    for (part, options) in [("diff", &[][..]), ("patch", &["--patch"])] {
        let present = || world.errand(&[&["diff", id(&result)], options].concat()).stdout;
        let mut read_while = |script: &str| {
            let mut page = mcp.call("task_read", json!({"task_id": id(&result), "part": part}));
            let mut text = output(&page).to_owned();
            by_hand(&world, script);
            while !page["next_offset"].is_null() {
                let next = json!({"task_id": id(&result), "part": part, "offset": page["next_offset"]});
                page = mcp.call("task_read", next);
                text += output(&page);
            }
            text
        };
        let with_both = present();
        assert_eq!(read_while("echo one > first"), with_both);
        let with_second = present();
        assert_ne!(with_second, with_both);
        assert_eq!(read_while("rm first"), with_second);
    }
}

#[test]
fn each_of_many_files_that_both_sides_changed_gets_its_own_merge() {
    let world = world_with("");
    by_hand(&world, r"for n in $(seq 270); do printf '%s\n' a b $n c d > $n.txt; done; printf '\0' > binary");
    world.commit();
    let each = |line: &str| format!(r"for n in $(seq 270); do printf '%s\n' {line} > $n.txt; done");
    let result = edit(&world, &format!("{}; echo theirs >> binary", each("theirs b $n c d")), &[]);
    by_hand(&world, &format!("{}; echo mine >> binary; echo mine > 7.txt", each("a b $n c mine")));
    let conflicts = world.json(&["show", id(&result)])["changes"]["conflicts"].clone();
    assert_eq!(
        conflicts,
        json!(["7.txt (changed on both sides at line 1)", "binary (changed on both sides, and not text)"])
    );

    by_hand(&world, "git checkout binary");
    world.errand(&["apply", "--merge", id(&result)]);
    let read = |number: usize| std::fs::read_to_string(world.path(&format!("{number}.txt"))).unwrap();
    assert_holds(&read(7), "<<<<<<< yours");
    for number in (1..=270).filter(|number| *number != 7) {
        assert_eq!(read(number), format!("theirs\nb\n{number}\nc\nmine\n"));
    }
}

#[test]
fn a_parent_has_the_same_ways_and_gets_no_secret_in_a_patch() {
    let world = world_with("providers.fake.env.MY_TOKEN = 's3cret-value'\nproviders.fake.command_env = ['MY_TOKEN']");
    let result = edit(&world, r"printf '\0' > binary; echo $MY_TOKEN > key", &["--check=false"]);
    let mut mcp = world.mcp(&[]);
    let mut call = |tool: &str, mut arguments: Value| {
        arguments["task_id"] = id(&result).into();
        mcp.call(tool, arguments)
    };
    assert_error(&call("task_read", json!({"part": "patch"})), "access_not_allowed");
    assert_holds(output(&call("task_read", json!({"part": "patch", "paths": ["binary"]}))), "GIT binary patch");
    assert!(output(&call("task_read", json!({"part": "diff", "paths": ["key"]}))).ends_with("+[redacted]\n"));
    assert_error(&call("task_apply", json!({})), "needs_force");
    assert_eq!(call("task_apply", json!({"force": true, "branch": "fix"}))["branch"], "fix");
    assert_eq!(call("task_apply", json!({"force": true, "paths": ["binary"]}))["remaining"], 1);
    assert!(world.path("binary").exists());
    assert_eq!(call("task_apply", json!({"undo": true}))["undone"], true);
    assert!(!world.path("binary").exists());
    assert_error(&call("task_apply", json!({"force": true, "cwd": "/usr"})), "directory_not_allowed");
}
