//! `apply` is all or nothing, and keeps what the user did meanwhile.

use std::os::unix::fs::PermissionsExt;

use super::*;

#[test]
fn the_users_later_edits_are_merged_and_a_check_changes_nothing() {
    let world = world_with("");
    by_hand(&world, "seq 10 > both; seq 20 40 > moved; echo 1 > tool; chmod 600 both");
    let result = edit(&world, "echo 11 >> both; mv moved away; chmod +x tool", &[]);
    by_hand(&world, "(echo 0; seq 10) > both; echo 41 >> moved; echo 2 > tool; git add both; echo mine > README.md");
    let before = checkout(&world);
    let expected = |applied| json!({"task_id": id(&result), "applied": applied, "directory": world.repo, "files_changed": 3, "merged": ["away", "both", "tool"]});
    assert_eq!(world.json(&["apply", "--check", id(&result)]), expected(false));
    assert_eq!(checkout(&world), before);
    assert_eq!(world.json(&["show", id(&result)])["changes"]["decision"], Value::Null);

    assert_eq!(world.json(&["apply", id(&result)]), expected(true));
    assert_eq!(
        by_hand(&world, "xargs < both; tail -1 away; test -x tool; cat tool README.md"),
        "0 1 2 3 4 5 6 7 8 9 10 11\n41\n2\nmine\n"
    );
    assert_eq!(world.path("both").metadata().unwrap().permissions().mode() & 0o777, 0o600);
    assert_eq!(world.git(&["status", "--short"]), " M README.md\nAM both\n?? away\n?? tool\n");
    assert_eq!(world.json(&["show", id(&result)])["changes"]["decision"], "applied");
}

#[test]
fn a_conflict_changes_nothing_and_names_every_file() {
    let world = world_with("");
    by_hand(&world, r"for name in fine same-line edited removed; do echo $name > $name; done; printf '\0a' > binary");
    let result = edit(
        &world,
        r"for name in fine same-line removed twice folder; do echo theirs > $name; done; rm edited; printf '\0b' > binary
          mkdir file; touch file/inner",
        &[],
    );
    by_hand(
        &world,
        r"mkdir folder; for name in same-line edited twice file folder/inner; do echo mine > $name; done; rm removed; printf '\0c' > binary",
    );
    let before = checkout(&world);
    for flags in [&["--check"][..], &[]] {
        let refusal = world.errand(&[&["apply", "--json", id(&result)], flags].concat());
        let expected = "nothing was applied; conflicts: binary (changed on both sides, and not text), edited (changed here, deleted by the task), \
             file/inner (a file is in the way), folder (exists here already), removed (deleted here, changed by the task), \
             same-line (changed on both sides at line 1), twice (exists here already) ";
        assert_holds(&assert_error(&refusal.json(), "apply_conflict"), expected);
        assert_eq!((refusal.code, checkout(&world)), (2, before.clone()));
    }
}

#[test]
fn nothing_is_written_through_a_symlink_or_into_git() {
    let world = world_with("");
    by_hand(
        &world,
        "mkdir ../outside docs; echo 1 > docs/page; echo 1 > ../outside/page
         mv .git store; echo 'gitdir: store' > .git; printf 'ignored\nstore\n' > .gitignore",
    );
    let behind_a_link = edit(&world, ": > .gitignore; mkdir ignored; touch ignored/planted", &[]);
    let into_git = edit(&world, "mkdir -p moved/hooks; touch moved/hooks/pre-commit", &[]);
    let moved_since = edit(&world, "echo 2 > docs/page", &[]);
    by_hand(
        &world,
        "rm -r docs; ln -s ../outside docs; ln -s ../outside ignored; mv store moved; echo 'gitdir: moved' > .git",
    );
    let before = (checkout(&world), files(&world.path("~/outside"), "nothing"));
    for (result, why) in
        [(behind_a_link, "behind a symlink"), (into_git, "git's own files"), (moved_since, "docs/page")]
    {
        assert_holds(&assert_error(&world.json(&["apply", id(&result)]), "apply_conflict"), why);
    }
    assert_eq!((checkout(&world), files(&world.path("~/outside"), "nothing")), before);

    // A link that the task replaces with a folder is removed, not followed.
    let result = edit(&world, "rm docs; mkdir docs; echo 3 > docs/page", &[]);
    world.errand(&["apply", id(&result)]).ok();
    assert_eq!((world.read("docs/page"), world.read("~/outside/page")), ("3\n".into(), "1\n".into()));
}

#[test]
fn changes_still_apply_after_the_user_has_rewritten_history() {
    let world = world_with("");
    by_hand(&world, "mkdir deep; seq 10 > deep/list");
    world.commit();
    let result = edit(&world, "echo 11 >> deep/list", &[]);
    by_hand(
        &world,
        "seq 0 10 > deep/list; git commit -qa --amend -m other; git reflog expire --expire=all --all; git gc -q --prune=now",
    );
    world.errand(&["apply", id(&result)]).ok();
    assert_eq!(world.read("deep/list"), by_hand(&world, "seq 0 11"));
}

#[test]
fn the_terminal_says_what_changed_and_how_to_go_on() {
    let world = world_with("");
    let script = json!([shell("echo more >> README.md; echo done")]).to_string();
    let run = world.errand(&["run", "-p", "fake", WRITE, "--id=fix", &script]).ok();
    let expected = "changes: 1 file, +1 -0\n  modified README.md (+1 -0)\n\
                    The changes are in a copy. Next: `errand diff fix`, then `errand apply fix` or `errand discard fix`.\n";
    assert_eq!((&*run.stdout, &*run.stderr), ("done\n", expected));
    assert_eq!(world.errand(&["diff", "--stat", "fix"]).stdout, "1 file, +1 -0\n  modified README.md (+1 -0)\n");
    assert_eq!(world.errand(&["apply", "fix"]).stdout, format!("Changed 1 file in {}.\n", world.repo.display()));
}

#[test]
fn a_signal_waits_for_the_last_file_and_the_next_apply_mends_a_kill() {
    use rustix::process::Signal;
    const COUNT: usize = 500;
    let world = world_with("");
    let fill = |text| format!("mkdir -p many; for n in $(seq 1000 {}); do echo {text} > many/$n; done", 999 + COUNT);
    by_hand(&world, &fill("old"));
    let result = edit(&world, &fill("new"), &[]);
    let applied = || files(&world.path("many"), "nothing").iter().filter(|(_, _, bytes)| bytes == b"new\n").count();
    for ending in [Signal::INT, Signal::TERM, Signal::HUP, Signal::KILL] {
        by_hand(&world, &fill("old"));
        let mut apply = world.command(&["apply", id(&result)]).spawn().unwrap();
        // Without a pause, since the files change within milliseconds.
        let has_begun = || !std::fs::read(world.path("many/1000")).is_ok_and(|bytes| bytes == b"old\n");
        while apply.try_wait().unwrap().is_none() {
            if has_begun() {
                signal(apply.id(), ending);
                break;
            }
        }
        apply.wait().unwrap();
        if ending == Signal::KILL {
            world.errand(&["apply", id(&result)]).ok();
        }
        assert_eq!((applied(), by_hand(&world, "ls -A | grep -c errand || true")), (COUNT, "0\n".into()), "{ending:?}");
    }
}
