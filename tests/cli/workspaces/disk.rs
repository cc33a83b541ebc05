//! What a task costs on disk follows its change, and no task finds what another left in a shared copy.

use super::*;

fn kilobytes(world: &World, folder: &str) -> u64 {
    by_hand(world, &format!("cd ~/.local/share/errand/workspaces; du -skc {folder} | tail -1 | cut -f1"))
        .trim()
        .parse()
        .unwrap()
}

#[test]
fn ten_tasks_share_one_copy_and_hold_only_their_changes() {
    let world = world_with("");
    by_hand(&world, "head -c 4000000 /dev/urandom > data");
    world.commit();
    let results: Vec<Value> =
        (0..10).map(|n| edit(&world, &format!("[ {n} -lt 3 ] || echo {n} > new{n}"), &[])).collect();
    world.wait_until_nothing_runs();
    assert!(kilobytes(&world, ".") < 7000, "{} kB", kilobytes(&world, "."));
    assert_eq!(files(&root(&results[9]), "nothing"), [("new9".into(), false, b"9\n".into())]);

    world.errand(&["apply", id(&results[9])]).ok();
    world.errand(&["apply", id(&results[0])]).ok();
    let is_there: Vec<bool> = [0, 1, 8, 9].map(|n| root(&results[n]).exists()).into();
    assert_eq!(is_there, [false, false, true, false], "those that are empty or applied go by themselves");
    let disk = &world.json(&["doctor", "-p", "demo"])["disk"];
    assert_eq!(disk["idle_copies"], 1);
    assert!((4_000_000..5_000_000).contains(&disk["shared_bytes"].as_u64().unwrap()), "{disk}");

    (3..9).for_each(|n| drop(world.errand(&["discard", id(&results[n])]).ok()));
    world.errand(&["gc", "--older-than=0s"]).ok();
    assert_eq!(by_hand(&world, "find ~/.local/share/errand -type f"), "");
}

#[test]
fn a_borrowed_copy_holds_the_project_whatever_was_done_to_it() {
    let world = world_with("");
    by_hand(
        &world,
        "mkdir folder other; for name in same folder/a other/b gone; do echo 1 > $name; done; echo 'junk*' > .gitignore",
    );
    world.commit();
    let everything = "find . -name .git -prune -o -print | LC_ALL=C sort | xargs; cat same folder/a other/b";
    let spoil = "cp -p same junk; echo 2 > same; touch -r junk same; mkdir -p empty/inner; rm gone
                 rm -r folder; ln -s other folder; git init -q other; chmod 0 other";
    edit(&world, "touch new", &["--check", spoil]);
    assert_eq!(look(&world, everything, &[]), by_hand(&world, everything));

    by_hand(
        &world,
        "cp -p same old; echo 3 > same; touch -r old same; rm old; rm ~/.local/share/errand/workspaces/shared/*/idle/*/files/gone",
    );
    assert_eq!(look(&world, everything, &[]), by_hand(&world, everything));
}

#[test]
fn a_copy_is_recorded_anew_once_the_users_git_has_dropped_what_it_borrowed() {
    let world = world_with("");
    by_hand(&world, "seq 9 > draft; git add draft");
    edit(&world, "touch new", &[]);
    by_hand(&world, "git rm -q --cached draft; git gc -q --prune=now");
    let result = edit(&world, "echo 10 >> draft", &[]);
    assert_holds(&world.errand(&["diff", id(&result)]).ok().stdout, " 9\n+10\n");
}

#[test]
fn new_ignored_files_outlast_an_apply_and_gc_unless_a_build_made_them() {
    let world = world_with("");
    world.write(".gitignore", "reports\ntarget\n__pycache__\n");
    let script = "touch new; mkdir reports target __pycache__; touch reports/findings target/program __pycache__/a";
    let result = edit(&world, script, &[]);
    assert_eq!(result["changes"]["ignored"], json!(["reports/", "target/"]));
    world.errand(&["apply", id(&result)]).ok();
    assert_eq!(world.json(&["gc", "--older-than=0s"])["kept"], json!([id(&result)]));
    assert_eq!(["reports/findings", "target"].map(|path| root(&result).join(path).exists()), [true, false]);
    world.errand(&["discard", id(&result)]).ok();
    assert_eq!(world.json(&["gc", "--older-than=0s"])["removed"], 1);
}

#[test]
fn gc_takes_nothing_that_a_running_follow_up_needs() {
    let world = world_with("");
    let first = edit(&world, "touch one", &[]);
    world.write("later", "the user's");
    let script = json!([{"touch": "running"}, {"await": "go"}, shell("touch two; echo done")]);
    let second = world.start("fake", script, &["--continue", id(&first)]);
    world.wait_for("running");
    by_hand(&world, "find ~/.local/share/errand/workspaces/shared/*/git/objects -type f | xargs touch -t 200001010000");
    world.errand(&["gc"]).ok();
    world.release("go");
    assert_eq!(changed(&world.json(&["wait", &second])), ["added one", "added two"]);
}

#[test]
fn what_a_task_wrote_in_the_users_build_folder_is_named_and_stays_until_gc() {
    let world = world_with("");
    by_hand(&world, "echo build > .gitignore; mkdir build; touch build/old");
    let result = edit(&world, "echo 1 > build/report", &[]);
    assert_eq!(result["changes"]["ignored"], json!(["build/"]));
    assert!(root(&result).join("build/report").exists());
    assert_eq!(world.json(&["gc", "--older-than=0s"])["removed"], 1);
}
