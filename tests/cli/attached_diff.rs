//! The diff that goes with a prompt is what the user's own git calls changed, and leaves nothing out in silence.

use std::os::unix::fs::symlink;

use crate::support::*;

#[track_caller]
fn sent(world: &World, flags: &[&str]) -> String {
    world.prompt_of(&[&["run", "-p", "fake", "Review"], flags].concat())
}

fn refusal(world: &World, flags: &[&str]) -> String {
    assert_error(&world.run("fake", json!("Review"), flags), "invalid_request")
}

fn shell(world: &World, script: &str) {
    finish(world.program("sh").args(["-ec", script]), b"").ok();
}

/// On `topic`, with a main that has moved on.
fn branched() -> World {
    let world = World::new();
    shell(
        &world,
        "git switch -qc topic; echo on-topic > topic.txt; git add .; git commit -qm 'Add a discount' -m 'For spring.'
         git switch -q main; echo on-main > main.txt; git add .; git commit -qm 'Add a guard'
         git switch -q topic; echo uncommitted > draft.txt",
    );
    world
}

#[test]
fn a_branch_is_compared_with_where_it_left_and_a_range_stays_as_it_is() {
    let world = branched();
    let prompt = sent(&world, &["--diff", "main"]);
    for part in ["+on-topic", "+uncommitted", "Add a discount\n\nFor spring."] {
        assert_holds(&prompt, part);
    }
    assert!(!prompt.contains("on-main") && !prompt.contains("Add a guard"), "{prompt}");

    let literal = sent(&world, &["--diff", "main..topic"]);
    assert!(literal.contains("-on-main") && literal.contains("+on-topic") && !literal.contains("+uncommitted"));
    let three_dots = sent(&world, &["--diff", "main...topic"]);
    assert!(!three_dots.contains("on-main") && three_dots.contains("+on-topic"));

    shell(&world, "git merge -q --no-commit --no-ff main");
    assert!(!sent(&world, &["--diff", "main"]).contains("on-main"));
    shell(&world, "git merge --abort; git switch -q --orphan apart; git commit -q --allow-empty -m Apart");
    assert_holds(&refusal(&world, &["--diff", "main"]), "no commit in common");
}

#[test]
fn large_binary_and_generated_files_are_named_and_not_sent() {
    let world = World::new();
    let long: String = (0..60_000).map(|line| format!("line {line}\n")).collect();
    world.write("long.txt", &long);
    world.write("rewritten.txt", &long);
    world.write(".gitattributes", "api.ts linguist-generated\n");
    world.commit();
    world.write("long.txt", long.replace("line 777\n", "one edit\n"));
    world.write("rewritten.txt", "all gone\n");
    world.write("export.csv", "1,2,3\n".repeat(300_000));
    world.write("logo.png", b"\x89PNG\0\0");
    world.write("Cargo.lock", "pinned-text\n");
    world.write("api.ts", "pinned-text\n");
    world.write(".env", "TOKEN=pinned-text\n");
    let prompt = sent(&world, &["--diff=HEAD"]);
    for part in [
        "+one edit",
        "added export.csv (large, 1.72 MiB)",
        "modified rewritten.txt (large",
        "added logo.png (binary",
        "added Cargo.lock (generated",
        "added api.ts (generated",
        ".env (may hold keys or logins)",
    ] {
        assert_holds(&prompt, part);
    }
    assert!(prompt.len() < 4000 && !prompt.contains("pinned-text"), "{prompt}");
    assert_holds(&world.errand(&["run", "-p", "fake", "--diff=HEAD", "Review"]).ok().stderr, "added export.csv (large");
    assert_holds(&world.errand(&["run", "-p", "fake", "--diff=HEAD", "--dry-run", "Review"]).stdout, "added logo.png");
}

#[test]
fn a_diff_that_does_not_fit_is_cut_by_file_and_stray_files_crowd_nothing_out() {
    let world = World::new();
    world.write("README.md", "A changed line.\n".repeat(4000));
    for number in 0..6 {
        world.write(&format!("data/{number}.txt"), format!("{number} row\n").repeat(10_000) + "last row\n");
    }
    let prompt = sent(&world, &["--diff=HEAD"]);
    assert_eq!((prompt.matches("+last row").count(), prompt.matches("no room in the diff").count()), (2, 4));

    for number in 0..2000 {
        world.write(&format!("strays/{number}"), "stray\n");
    }
    let prompt = sent(&world, &["--diff=HEAD"]);
    assert_eq!(prompt.matches("+A changed line.").count(), 4000);
    let counted = |folder: &str| {
        let line = prompt.lines().find(|line| line.ends_with(&format!(" files more in {folder}")));
        line.map_or(0, |line| line.split(' ').next().unwrap().parse().unwrap())
    };
    let named = prompt.matches("+++ b/strays/").count() + prompt.matches("added strays/").count();
    assert_eq!(named + counted("strays"), 2000);
    assert_eq!(prompt.matches("added data/").count() + counted("data"), 6);
    assert!(prompt.len() < 300_000);
}

#[test]
fn odd_files_and_the_users_diff_settings_change_nothing() {
    let world = World::new();
    world.write("link", "a file\n");
    world.write("old name.txt", "kept text\n".repeat(20));
    world.write("folder", "a file\n");
    world.write("touched.txt", "same\r\n");
    world.git(&["config", "core.autocrlf", "true"]);
    world.commit();
    shell(
        &world,
        "rm link folder; mkdir folder; echo inner > folder/file; mv 'old name.txt' 'new name.txt'
         touch -d 2001-01-01 touched.txt; chmod +x README.md; echo starred > '*.txt'; echo quoted > 'a\"b'
         git config diff.noprefix true; git config diff.context 0; git config diff.autoRefreshIndex false",
    );
    world.write("tab\tname", "tabbed\n");
    world.write("latin.txt", b"caf\xe9\n");
    symlink("README.md", world.path("link")).unwrap();
    let prompt = sent(&world, &["--diff=HEAD"]);
    for part in
        ["+inner", "rename to new name.txt", "new mode 100755", "+starred", "+quoted", "+tabbed", "+caf", "+README.md"]
    {
        assert_holds(&prompt, part);
    }
    assert!(!prompt.contains("touched.txt") && !prompt.contains("not in the diff"), "{prompt}");
}

#[test]
fn a_filtered_file_that_was_only_touched_is_no_change() {
    let world = World::new();
    let pointer = "sh -c 'printf \"oid sha256:%s\\n\" $(sha256sum | cut -c1-64)'";
    for (filter, clean) in [("lfs", pointer), ("git-crypt", "tr a-z n-za-m"), ("strip", "grep -v output")] {
        world.git(&["config", &format!("filter.{filter}.clean"), clean]);
    }
    world.write(".gitattributes", "*.bin filter=lfs\n*.enc filter=git-crypt\n*.nb filter=strip\n");
    for name in ["same.bin", "edited.bin", "keys.enc", "same.nb", "edited.nb"] {
        world.write(name, "plain words\noutput\n");
    }
    shell(&world, "touch -d 2001-01-01 *; git add .; git commit -qm Files; touch -d 2002-02-02 *");
    for name in ["edited.bin", "keys.enc", "edited.nb"] {
        world.write(name, format!("plain words\nnew in {name}\n"));
    }
    assert_eq!(world.git(&["--no-optional-locks", "status", "--short"]), " M edited.bin\n M edited.nb\n M keys.enc\n");
    let prompt = sent(&world, &["--diff=HEAD"]);
    for part in
        ["+new in edited.nb", "edited.bin (stored by LFS", "keys.enc (stored by LFS or encrypted", "same.nb (perhaps"]
    {
        assert_holds(&prompt, part);
    }
    assert!(!prompt.contains("same.bin") && !prompt.contains("+output") && !prompt.contains("new in keys"), "{prompt}");
}

#[test]
fn submodules_nested_repositories_and_sparse_checkouts_hide_no_change() {
    let world = World::new();
    shell(
        &world,
        "git clone -q . ../library; git -c protocol.file.allow=always submodule -q add ../library vendor/library
         mkdir kept away; echo a > kept/file; echo b > away/file; git add .; git commit -qm More
         git sparse-checkout set kept vendor; mkdir -p beside; echo outside-the-cone > beside/new
         echo in-submodule >> vendor/library/README.md; echo new-in-submodule > vendor/library/new; git init -q nested",
    );
    let prompt = sent(&world, &["--diff=HEAD"]);
    for part in
        ["+++ b/vendor/library/README.md", "+in-submodule", "+new-in-submodule", "+outside-the-cone", "nested/ (a repo"]
    {
        assert_holds(&prompt, part);
    }
    assert!(!prompt.contains("away/file"), "{prompt}");
    shell(&world, "git -C vendor/library commit -qam Edit");
    assert_holds(&sent(&world, &["--diff=HEAD"]), "+Subproject commit ");
}

#[test]
fn a_subdirectory_of_a_linked_work_tree_counts_what_lies_outside_it() {
    let world = branched();
    shell(&world, "git worktree add -q ../linked -b other topic; mkdir ../linked/api; echo beside > ../linked/note");
    world.write("~/linked/api/orders.py", "in-api\n");
    let prompt = sent(&world, &["--diff=main", "--cwd=~/linked/api"]);
    for part in ["+++ b/orders.py", "+in-api", "2 files outside the task's directory"] {
        assert_holds(&prompt, part);
    }
    assert!(!prompt.contains("on-topic"));
    std::fs::remove_file(world.path("~/linked/api/orders.py")).unwrap();
    assert_holds(&refusal(&world, &["--diff=main", "--cwd=~/linked/api"]), "2 files elsewhere");
}

#[test]
fn the_same_id_with_another_diff_is_other_input() {
    let world = branched();
    let run = || world.run("fake", json!("Review"), &["--id", "review", "--diff", "main"]);
    assert_eq!(run()["state"], "succeeded");
    shell(&world, "touch -d 2001-01-01 draft.txt topic.txt");
    assert_eq!((run()["state"].as_str(), world.records().len()), (Some("succeeded"), 1));
    world.write("draft.txt", "Uncommitted\n");
    assert_holds(&assert_error(&run(), "id_conflict"), "another diff");
}

#[test]
fn a_follow_up_knows_the_diff_that_was_reviewed() {
    let world = branched();
    world.run("fake", json!("Review"), &["--id", "first", "--diff", "main"]);
    world.write("draft.txt", "edited since\n");
    world.run("fake", json!("Why?"), &["--id", "second", "--continue", "first"]);
    let prompt = sent(&world, &["--continue", "second"]);
    assert_eq!((prompt.matches("+uncommitted").count(), prompt.contains("edited since")), (1, false));
}

#[test]
fn a_change_to_a_file_that_is_only_named_is_other_input_too() {
    let world = World::new();
    let run = || world.run("fake", json!("Review"), &["--id", "review", "--diff", "HEAD"]);
    shell(&world, "echo 1.2.4 > Cargo.lock; touch -d 2001-01-01 Cargo.lock");
    assert_eq!(run()["state"], "succeeded");
    world.write("Cargo.lock", "6.6.6\n");
    assert_error(&run(), "id_conflict");
}

#[test]
fn a_file_that_git_stops_tracking_is_a_change_and_a_secret_one_is_not_sent() {
    let world = World::new();
    shell(
        &world,
        "echo hunter2 > .env; git add .; git commit -qm Oops; git rm -q --cached .env README.md; echo .env > .gitignore",
    );
    shell(&world, "echo hunter3 > .env.local; git add -N .env.local");
    let prompt = sent(&world, &["--diff=HEAD"]);
    for part in ["-A project.", "README.md (no longer tracked", "\n.env (may hold", ".env.local (may hold"] {
        assert_holds(&prompt, part);
    }
    assert!(!prompt.contains("hunter"), "{prompt}");
}

#[test]
fn a_file_that_is_renamed_to_or_from_a_secret_one_is_not_sent() {
    for (old, new) in [(".env", ".env.example"), (".env.example", ".env")] {
        let world = World::new();
        shell(&world, &format!("(seq 20; echo TOKEN=hunter2) > {old}; git add .; git commit -qm Oops"));
        shell(&world, &format!("git mv {old} {new}; (seq 20; echo TOKEN=hunter3) > {new}; echo edit > README.md"));
        let prompt = sent(&world, &["--diff=HEAD"]);
        assert_holds(&prompt, "\n.env (may hold");
        assert!(!prompt.contains("hunter"), "{prompt}");
    }
}

#[test]
fn a_commit_is_sent_whatever_has_become_of_its_files() {
    let world = World::new();
    shell(&world, "echo small > data.txt; git add .; git commit -qm Add; seq 100000 > data.txt");
    assert_holds(&sent(&world, &["--diff=HEAD~1..HEAD"]), "+small");
}

#[test]
fn a_partial_clone_names_what_it_has_not_fetched() {
    let world = World::new();
    shell(
        &world,
        "seq 100 > old.txt; git add .; git commit -qm Old; git config uploadpack.allowFilter true
         git switch -qc topic; echo edited > README.md; git mv old.txt new.txt; echo 101 >> new.txt; echo fresh > fresh.txt
         git add .; git commit -qm Edit; git clone -q --filter=blob:none -b topic \"file://$PWD\" ../partial",
    );
    let flags = ["--diff=origin/main", "--cwd=~/partial"];
    let prompt = sent(&world, &flags);
    assert_holds(&prompt, "+fresh");
    assert_holds(&prompt, "modified README.md (this partial clone lacks its old text");
    world.git(&["-C", "../partial", "diff", "origin/main"]);
    assert_holds(&sent(&world, &flags), "+edited");
}
